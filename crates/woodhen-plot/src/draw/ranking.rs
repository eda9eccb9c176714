//! Named values, one to a line, as bars or as dots with intervals.

use super::{
    Chart,
    axis::{Axis, Scale, is_drawable},
    canvas::{Canvas, Font, Rect},
    palette::{BLUE, GREY, GRID, INK, MUTED, Marker, tint},
};

pub struct Entry {
    pub name: String,
    /// NaN if there is none.
    pub value: f64,
    pub interval: Option<(f64, f64)>,
    /// The value in words.
    pub text: String,
    pub stands_out: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Bar,
    Dot,
}

/// Lists of entries, each under its heading and on its own axis.
pub struct Ranking {
    pub axis: String,
    pub mark: Mark,
    pub panels: Vec<(String, Vec<Entry>)>,
}

impl Ranking {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.panels.iter().flat_map(|(_, entries)| entries)
    }

    fn axis(&self, entries: &[Entry], title: &str) -> Axis {
        let ends = entries.iter().filter_map(|entry| entry.interval).flat_map(<[f64; 2]>::from);
        let values = entries.iter().map(|entry| entry.value).chain(ends);
        match self.mark {
            Mark::Dot => Axis::around(title, Scale::Linear, values),
            Mark::Bar => Axis::tight(title, Scale::Linear, values.chain([0.0])),
        }
    }

    fn draw_mark(&self, canvas: &Canvas<'_>, axis: &Axis, area: Rect, y: f64, entry: &Entry) {
        if entry.value.is_nan() || (self.mark == Mark::Dot && !is_drawable(entry.value)) {
            return;
        }
        let x = axis.x(area, entry.value);
        let interval = entry.interval.filter(|(low, high)| is_drawable(*low) && is_drawable(*high));
        let whisker = interval.map(|(low, high)| [(axis.x(area, low), y), (axis.x(area, high), y)]);
        if self.mark == Mark::Bar {
            let (zero, colour) = (axis.x(area, 0.0), if entry.stands_out { tint(BLUE, 0.8) } else { GREY });
            canvas.fill(Rect::new(zero.min(x), y - 6.5, (x - zero).abs().max(0.6), 13.0), colour);
            whisker.into_iter().for_each(|ends| canvas.line(ends, INK, 1.2));
        } else {
            let colour = if entry.stands_out { BLUE } else { MUTED };
            whisker.into_iter().for_each(|ends| canvas.line(ends, tint(colour, 0.5), 2.5));
            canvas.marker((x, y), Marker::Circle, 4.5, colour);
        }
    }
}

impl Chart for Ranking {
    fn draw(&self, canvas: &Canvas<'_>, mut top: f64) -> f64 {
        let names = Font::LABEL.bold(true).widest(self.entries().map(|entry| &entry.name));
        let values = Font::LABEL.widest(self.entries().map(|entry| &entry.text)) + 16.0;
        // Long names go above their marks, where they have the whole width.
        let stacked = names > canvas.width * 0.44;
        let (left, pitch) = if stacked { (6.0, 36.0) } else { (names + 12.0, 24.0) };
        for (at, (heading, entries)) in self.panels.iter().enumerate() {
            if !heading.is_empty() {
                canvas.text(heading, (0.0, top + 12.0), Font::LABEL.size(13.0).bold(true), canvas.width);
                top += 24.0;
            }
            let axis = self.axis(entries, if at + 1 == self.panels.len() { &self.axis } else { "" });
            let area = Rect::new(left, top, canvas.width - left - values, pitch * entries.len() as f64 + 4.0);
            if !stacked {
                axis.draw_columns(canvas, area);
            }
            for (line, entry) in entries.iter().enumerate() {
                let y = top + pitch * (line + 1) as f64 - 11.0;
                let font = Font::LABEL.bold(entry.stands_out && self.mark == Mark::Dot);
                if stacked {
                    canvas.text(&entry.name, (left, y - 15.0), font, canvas.width - left);
                    canvas.line([(left, y), (area.right(), y)], GRID, 1.0);
                } else {
                    canvas.text(&entry.name, (left - 10.0, y), font.ending(), names);
                }
                self.draw_mark(canvas, &axis, area, y, entry);
                canvas.text(&entry.text, (canvas.width - 1.0, y), font.ending(), values);
            }
            top = axis.draw_below(canvas, area) + 4.0;
        }
        top
    }
}
