//! Every pair of some columns, with each column's histogram on the diagonal.

use super::{
    Chart, FULL_WIDTH, USUAL_WIDTH,
    axis::{AXIS_HEIGHT, Axis, Frame},
    canvas::{Canvas, Rect},
    histogram::{Bins, Histogram},
    legend::{self, Glyph},
    palette::GRID,
    scatter::{Cloud, Groups},
};

/// In each panel.
pub const MOST_MARKERS: usize = 1000;
const GUTTER: f64 = 12.0;

pub struct Variable {
    pub axis: Axis,
    pub cells: Vec<f64>,
    pub histogram: Histogram,
}

pub struct Pairs {
    pub variables: Vec<Variable>,
    pub groups: Groups,
}

impl Chart for Pairs {
    fn width(&self) -> f64 {
        (60.0 + 170.0 * self.variables.len() as f64).clamp(USUAL_WIDTH, FULL_WIDTH)
    }

    fn draw(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        let count = self.variables.len() as f64;
        let height = ((canvas.width - 60.0) / count * 0.85 - GUTTER).max(64.0);
        let left = self.variables[1..].iter().map(|y| y.axis.left_margin(height)).fold(0.0, f64::max);
        let width = (canvas.width - left - 6.0 + GUTTER) / count - GUTTER;
        for (row, y) in self.variables.iter().enumerate() {
            for (column, x) in self.variables[..=row].iter().enumerate() {
                let corner =
                    (left + column as f64 * (width + GUTTER), top + 6.0 + row as f64 * (height + GUTTER));
                let area = Rect::new(corner.0, corner.1, width, height);
                let frame = Frame { area, x: &x.axis, y: &y.axis };
                if column < row {
                    frame.draw_grid(canvas);
                    Cloud { xs: &x.cells, ys: &y.cells, groups: &self.groups }.draw(
                        canvas,
                        &frame,
                        MOST_MARKERS,
                    );
                } else if let Bins::Ranges(bins) = &x.histogram.bins {
                    let [from, to] = [0.0, 1.0].map(|end| x.axis.x(area, bins.value(end)));
                    let bars = Rect::new(from, area.top, to - from, height);
                    x.histogram.draw_stacks(canvas, bars, &x.histogram.heights(""), &self.groups);
                }
                canvas.outline(area, GRID);
                if column == 0 && row > 0 {
                    y.axis.draw_left(canvas, area, 0.0);
                }
                if row + 1 == self.variables.len() {
                    x.axis.draw_below(canvas, area);
                }
            }
        }
        let bottom = top + 6.0 + count * (height + GUTTER) - GUTTER + AXIS_HEIGHT;
        legend::draw(canvas, bottom, &self.groups.keys(Glyph::Marker))
    }
}
