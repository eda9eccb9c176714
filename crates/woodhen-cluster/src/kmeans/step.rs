//! One step of Lloyd's algorithm, over rows that come in batches.

use serde::{Deserialize, Serialize};
use woodhen_core::{Dense, Result};
use woodhen_kernels::{
    cluster::{CentreSums, Move},
    watch::Watch,
};

use super::Points;
use crate::rows::NONE;

/// What some rows say about a set of centroids: for each, the sum of the rows nearest to it.
///
/// Sums have twice the usual precision, so how the rows were divided affects at most the last bit of a centroid.
#[derive(Serialize, Deserialize)]
pub(super) struct LloydStep {
    pub sums: CentreSums,
    /// The weighted cost of the rows, measured from the centroids that they were assigned to.
    pub inertia: f64,
}

impl LloydStep {
    pub fn over(points: &Points<'_>, centroids: &Dense, watch: &dyn Watch) -> Result<Self> {
        let mut sums = CentreSums::new(centroids.n_rows(), centroids.n_columns());
        let labels = points.nearest(centroids, watch)?;
        let moves = labels.iter().enumerate().map(|(row, &to)| Move { row: row as u32, from: NONE, to });
        points.record(&Vec::from_iter(moves), &mut sums, watch)?;
        Ok(Self { sums, inertia: points.inertia(centroids, &labels)? })
    }

    /// Adds the rows of another step from the same centroids.
    pub fn merge(&mut self, other: &Self) {
        self.sums.merge(&other.sums);
        self.inertia += other.inertia;
    }
}
