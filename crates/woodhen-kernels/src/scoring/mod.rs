//! Scoring rows against a fitted model's parameters, a tile of rows at a time.

mod cells;
mod gaussian;
mod odds;

pub use cells::{add_non_zero, visit_non_zero};
pub use gaussian::Gaussians;
pub use odds::probabilities_and_log_odds;
