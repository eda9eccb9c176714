//! The inner loops of clustering. Searches for the nearest centre and for spanning trees are in
//! [`neighbors`](crate::neighbors).

mod gaussian;
mod sets;
mod silhouette;
mod sums;

pub use gaussian::{Gaussian, GaussianSums, Mixture, Whitener};
pub use sets::DisjointSets;
pub use silhouette::silhouettes;
pub use sums::{CentreSums, Move};
