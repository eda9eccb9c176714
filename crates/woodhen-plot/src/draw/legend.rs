//! The key under a chart.

use super::{
    canvas::{Canvas, Font, Rect},
    palette::{INK, Look, MUTED, RGBColor},
};

const GLYPH_WIDTH: f64 = 22.0;
const GAP: f64 = 16.0;
const LINE_HEIGHT: f64 = 18.0;

#[derive(Clone, Copy)]
pub enum Glyph {
    Marker(Look),
    Swatch(RGBColor),
    Line(RGBColor),
    MarkedLine(Look),
    Dashes,
    Ring,
}

#[derive(Clone)]
pub struct Key {
    glyph: Glyph,
    label: String,
    /// Follows the label, and is never shortened.
    detail: String,
}

impl Key {
    pub fn new(glyph: Glyph, label: impl Into<String>) -> Self {
        Self { glyph, label: label.into(), detail: String::new() }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    fn detail_width(&self) -> f64 {
        if self.detail.is_empty() { 0.0 } else { Font::SMALL.width(&self.detail) + 6.0 }
    }

    fn width(&self) -> f64 {
        GLYPH_WIDTH + Font::LABEL.width(&self.label) + self.detail_width() + GAP
    }

    fn draw(&self, canvas: &Canvas<'_>, left: f64, y: f64, room: f64) {
        let (centre, stroke) = ((left + 9.0, y), [(left + 1.0, y), (left + 17.0, y)]);
        match self.glyph {
            Glyph::Marker(look) => canvas.marker(centre, look.marker, 4.2, look.colour),
            Glyph::Swatch(colour) => canvas.fill(Rect::new(left + 4.0, y - 5.5, 11.0, 11.0), colour),
            Glyph::Line(colour) => canvas.line(stroke, colour, 2.0),
            Glyph::MarkedLine(look) => {
                canvas.line(stroke, look.colour, 2.0);
                canvas.marker(centre, look.marker, 3.5, look.colour);
            }
            Glyph::Dashes => canvas.dashed(stroke, MUTED, 1.2),
            Glyph::Ring => canvas.ring(centre, 5.0, INK),
        }
        let room = room - GLYPH_WIDTH - self.detail_width() - GAP;
        let end = left + GLYPH_WIDTH + canvas.text(&self.label, (left + GLYPH_WIDTH, y), Font::LABEL, room);
        canvas.text(&self.detail, (end + 6.0, y), Font::SMALL, f64::INFINITY);
    }
}

/// Sets the keys on one centred line if they fit, and else in columns. Returns where they ended.
pub fn draw(canvas: &Canvas<'_>, top: f64, keys: &[Key]) -> f64 {
    if keys.is_empty() {
        return top;
    }
    let (first_line, total) = (top + 15.0, keys.iter().map(Key::width).sum::<f64>());
    let room = canvas.width + GAP;
    if total <= room {
        let mut left = (room - total) / 2.0;
        for key in keys {
            key.draw(canvas, left, first_line, key.width());
            left += key.width();
        }
        return first_line + 9.0;
    }
    let widest = keys.iter().map(Key::width).fold(0.0, f64::max);
    let widest = if keys.len() > 8 { widest.min(room / 2.0).min(240.0) } else { widest };
    let rows = keys.len().div_ceil(((room / widest) as usize).max(1));
    let columns = keys.len().div_ceil(rows) as f64;
    let width = (room / columns).min(widest + 2.0 * GAP);
    for (at, key) in keys.iter().enumerate() {
        let left = (room - columns * width) / 2.0 + (at / rows) as f64 * width;
        key.draw(canvas, left, first_line + (at % rows) as f64 * LINE_HEIGHT, width);
    }
    first_line + (rows - 1) as f64 * LINE_HEIGHT + 9.0
}
