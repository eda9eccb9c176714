//! Charts of plain numbers and names, laid out for any width. Nothing here knows about models.

pub mod axis;
pub mod canvas;
pub mod contour;
pub mod dendrogram;
mod facets;
pub mod histogram;
pub mod legend;
pub mod lines;
pub mod matrix;
pub mod pairs;
pub mod palette;
pub mod ranking;
pub mod scatter;
pub mod text;
pub mod tree;

/// The width of most charts, in pixels.
pub const USUAL_WIDTH: f64 = 480.0;
/// The widest that a chart asks to be.
pub const FULL_WIDTH: f64 = 960.0;

/// Something that can be drawn at any width.
pub trait Chart: Send + Sync {
    /// Draws below `top`, across the canvas, and returns where it ended.
    fn draw(&self, canvas: &canvas::Canvas<'_>, top: f64) -> f64;

    /// The width at which it looks best.
    fn width(&self) -> f64 {
        USUAL_WIDTH
    }
}
