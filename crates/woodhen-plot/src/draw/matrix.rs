//! A table of counts, shaded by each cell's share of its row.

use super::{
    Chart, FULL_WIDTH, USUAL_WIDTH,
    canvas::{Canvas, Font, Rect},
    legend::{self, Glyph, Key},
    palette::{BLUE, GRID, INK, VERMILION, WHITE, tint},
    text::amount,
};

/// The most rows or columns that stay legible.
pub const MOST_NAMES: usize = 40;

pub struct Cell {
    pub row: usize,
    pub column: usize,
    pub count: f64,
    pub share: f64,
    pub is_right: bool,
}

pub struct Matrix {
    pub row_title: String,
    pub rows: Vec<String>,
    pub column_title: String,
    pub columns: Vec<String>,
    /// Those that are not empty.
    pub cells: Vec<Cell>,
    /// What the two colours mean.
    pub right_and_wrong: [&'static str; 2],
}

impl Chart for Matrix {
    fn width(&self) -> f64 {
        let names = Font::LABEL.widest(&self.rows).min(200.0);
        (names + 40.0 + 30.0 * self.columns.len() as f64).clamp(USUAL_WIDTH, FULL_WIDTH)
    }

    fn draw(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        let (n_rows, n_columns) = (self.rows.len().max(1) as f64, self.columns.len().max(1) as f64);
        let names = Font::LABEL.widest(&self.rows).min(canvas.width * 0.3).min(200.0);
        let width = ((canvas.width - names - 32.0) / n_columns).min(190.0);
        let height = (294.0 / n_rows).max(22.0).min(width).clamp(12.0, 147.0);
        let area = Rect::new(names + 30.0, top + 6.0, width * n_columns, height * n_rows);
        let cell_at = |row: usize, column: usize| {
            Rect::new(area.left + column as f64 * width, area.top + row as f64 * height, width, height)
        };

        let counts = Font::LABEL.size(1.0).widest(self.cells.iter().map(|cell| amount(cell.count)));
        let size = ((width - 4.0) / counts).min(height * 0.5).min(16.0).floor();
        canvas.fill(area, tint(GRID, 0.35));
        for cell in &self.cells {
            // The root keeps a few mistakes visible beside many right answers.
            let strength = 0.08 + 0.92 * cell.share.sqrt();
            let rect = cell_at(cell.row, cell.column);
            canvas.fill(rect, tint(if cell.is_right { BLUE } else { VERMILION }, strength));
            if size >= 8.0 {
                let ink = if cell.is_right && strength > 0.72 { WHITE } else { INK };
                canvas.text(
                    &amount(cell.count),
                    rect.centre(),
                    Font::LABEL.size(size).colour(ink).centred(),
                    width,
                );
            }
        }

        let gap = if width < 20.0 { 0.6 } else { 1.5 };
        for (row, name) in self.rows.iter().enumerate() {
            let rect = cell_at(row, 0);
            let font = Font::LABEL.size(height.min(13.0) - 1.0).ending();
            canvas.line([(area.left, rect.top), (area.right(), rect.top)], WHITE, gap);
            canvas.text(name, (area.left - 7.0, rect.centre().1), font, names);
        }
        let font = Font::LABEL.size((width - 1.0).min(12.0));
        let longest = font.widest(&self.columns);
        let level = longest <= width - 1.0 || width >= 100.0;
        let depth = if level { 12.0 } else { longest.min(150.0) };
        for (column, name) in self.columns.iter().enumerate() {
            let rect = cell_at(0, column);
            canvas.line([(rect.left, area.top), (rect.left, area.bottom())], WHITE, gap);
            if level {
                canvas.text(name, (rect.centre().0, area.bottom() + 12.0), font.centred(), width - 1.0);
            } else {
                canvas.text(name, (rect.centre().0, area.bottom() + 6.0), font.ending().upright(), depth);
            }
        }

        let (bottom, font) = (area.bottom() + depth + 19.0, Font::LABEL.centred());
        canvas.text(&self.row_title, (7.0, area.centre().1), font.upright(), area.height + 12.0);
        canvas.text(&self.column_title, (area.centre().0, bottom), font, area.width);
        let [right, wrong] = self.right_and_wrong;
        let keys =
            [Key::new(Glyph::Swatch(BLUE), right), Key::new(Glyph::Swatch(tint(VERMILION, 0.6)), wrong)];
        legend::draw(canvas, bottom + 9.0, &keys)
    }
}
