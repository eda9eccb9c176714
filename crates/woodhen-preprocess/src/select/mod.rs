//! Choosing which columns to keep.

mod filter;
mod kept;
mod named;
mod wrapper;

pub use filter::{FeatureFilter, FeatureFilterModel, RankedFeature, Ranking, ReliefF};
pub use named::{SelectColumns, SelectColumnsModel};
pub use wrapper::{BackwardElimination, ForwardSelection, SelectionModel, SelectionStep};
