//! Scoring rows against a model's parameters, a tile of rows at a time.

mod affine;
mod cells;
mod dots;
mod gaussian;
mod loss;
mod odds;
mod top;

pub use affine::Affine;
pub use cells::{add_non_zero, add_weighted_terms};
pub use dots::Dots;
pub use gaussian::Gaussians;
pub use loss::{Loss, Targets};
pub use odds::probabilities_and_log_odds;
pub use top::{all_finite, top_positions};
