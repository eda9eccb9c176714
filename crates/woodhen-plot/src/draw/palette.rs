//! Colours that people with any common colour blindness can tell apart, and shapes to go with them.

use plotters::style::colors::colormaps::ViridisRGB;
pub use plotters::style::{Color, RGBColor, WHITE};

pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub const MUTED: RGBColor = RGBColor(0x5f, 0x6b, 0x7a);
pub const GREY: RGBColor = RGBColor(0xa9, 0xb1, 0xbb);
pub const GRID: RGBColor = RGBColor(0xe6, 0xe9, 0xed);
pub const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
pub const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
pub const VERMILION: RGBColor = RGBColor(0xd5, 0x5e, 0x00);

/// Okabe and Ito's palette, less its yellow, which is faint on white.
pub const COLOURS: [RGBColor; 7] = [
    BLUE,
    ORANGE,
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x56, 0xb4, 0xe9),
    VERMILION,
    RGBColor(0x33, 0x33, 0x33),
];

const MARKERS: [Marker; 4] = [Marker::Circle, Marker::Triangle, Marker::Square, Marker::Diamond];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    Circle,
    Triangle,
    Square,
    Diamond,
}

/// How one class or cluster is drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Look {
    pub colour: RGBColor,
    pub marker: Marker,
}

impl Look {
    /// The numbers of colours and markers share no factor, so every pair comes up before any repeats.
    pub const DISTINCT: usize = COLOURS.len() * MARKERS.len();
    /// For noise, and for whatever is lumped together.
    pub const REST: Self = Self { colour: GREY, marker: Marker::Circle };

    pub fn nth(index: usize) -> Self {
        Self { colour: COLOURS[index % COLOURS.len()], marker: MARKERS[index % MARKERS.len()] }
    }

    /// For groups that have an order, from dark to light.
    pub fn ranked(index: usize, count: usize) -> Self {
        let share = 0.88 * index as f64 / (count.max(2) - 1) as f64;
        Self { colour: ViridisRGB::get_color(share), ..Self::nth(index) }
    }
}

/// The opaque colour that lies `strength` of the way from white to `colour`.
pub fn tint(colour: RGBColor, strength: f64) -> RGBColor {
    let channel = |full: u8| (255.0 - (255.0 - f64::from(full)) * strength.clamp(0.0, 1.0)).round() as u8;
    RGBColor(channel(colour.0), channel(colour.1), channel(colour.2))
}
