//! Rows as k-means measures them.

use rayon::prelude::*;
use woodhen_core::{Dense, Error, Matrix, Result};
use woodhen_kernels::{
    cluster::{CentreSums, Move},
    distance::Metric,
    linalg::dot,
    neighbors::{CentreSearch, nearest_centres},
    watch::Watch,
};

use super::Geometry;
use crate::rows::{check_size, weighted_sum};

/// Rows made ready for k-means.
pub(super) struct Points<'a> {
    pub search: CentreSearch,
    pub weights: Option<&'a [f64]>,
    pub geometry: Geometry,
    /// For cosine distance, what gives each row length 1, or 0 for a row of zeros.
    scales: Option<Vec<f64>>,
}

/// Where one start ended. Each row's label is its nearest centroid.
pub(super) struct Run {
    pub centroids: Dense,
    pub labels: Vec<u32>,
    pub inertia: f64,
    pub iterations: usize,
    pub converged: bool,
}

impl<'a> Points<'a> {
    pub fn new(matrix: Matrix, weights: Option<&'a [f64]>, geometry: Geometry) -> Result<Self> {
        check_size(matrix.n_rows())?;
        let scales = (geometry == Geometry::Cosine).then(|| unit_scales(&matrix)).transpose()?;
        Ok(Self { search: CentreSearch::new(matrix, geometry.metric()), weights, geometry, scales })
    }

    pub fn matrix(&self) -> &Matrix {
        self.search.matrix()
    }

    /// Whether a row has a place in this geometry, as a row of zeros has no direction.
    pub fn is_placed(&self, row: usize) -> bool {
        self.scales.as_ref().is_none_or(|scales| scales[row] > 0.0)
    }

    /// A row with a key no larger than this is at its centroid, as far as rounding can tell.
    pub fn negligible_key(&self) -> f64 {
        match self.geometry {
            Geometry::Euclidean => 0.0,
            Geometry::Cosine => 32.0 * f64::EPSILON,
        }
    }

    pub fn record(&self, moves: &[Move], sums: &mut CentreSums, watch: &dyn Watch) -> Result<()> {
        Ok(sums.apply(moves, self.matrix(), self.weights, self.scales.as_deref(), watch)?)
    }

    /// Each row's nearest centroid. A row so far away that its keys overflow has none.
    pub fn nearest(&self, centroids: &Dense, watch: &dyn Watch) -> Result<Vec<u32>> {
        nearest_centres(self.matrix(), centroids, &self.geometry.metric(), watch)?
            .ok_or_else(Error::unsquarable)
    }

    /// The key from each row to its centroid.
    pub fn keys(&self, centroids: &Dense, labels: &[u32]) -> Vec<f64> {
        self.search.keys(centroids, |row| labels[row])
    }

    /// The rows that are farthest from their centroids, with their keys. Each cluster withholds at most its last
    /// row from an empty one, so as many rows as there are clusters are enough.
    pub fn farthest(&self, centroids: &Dense, labels: &[u32]) -> Vec<(usize, f64)> {
        let is_astray = |&(row, key): &(usize, f64)| key > self.negligible_key() && self.is_placed(row);
        let mut rows: Vec<_> =
            self.keys(centroids, labels).into_iter().enumerate().filter(is_astray).collect();
        let farther = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if rows.len() > centroids.n_rows() {
            rows.select_nth_unstable_by(centroids.n_rows(), farther);
            rows.truncate(centroids.n_rows());
        }
        rows.sort_unstable_by(farther);
        rows
    }

    pub fn inertia(&self, centroids: &Dense, labels: &[u32]) -> Result<f64> {
        let inertia = weighted_sum(&self.keys(centroids, labels), self.weights);
        if inertia.is_finite() { Ok(inertia) } else { Err(Error::unsquarable()) }
    }

    pub fn finish(
        &self,
        centroids: Dense,
        labels: Vec<u32>,
        iterations: usize,
        converged: bool,
    ) -> Result<Run> {
        let inertia = self.inertia(&centroids, &labels)?;
        if let (Matrix::Dense(rows), Geometry::Euclidean) = (self.matrix(), self.geometry) {
            let vanished = |(row, &label): (usize, &u32)| {
                let (row, centroid) = (rows.row(row), centroids.row(label as usize));
                Metric::Euclidean.key(row, centroid) == 0.0 && Metric::Chebyshev.key(row, centroid) > 0.0
            };
            if !inertia.is_normal() && labels.iter().enumerate().any(vanished) {
                return Err(Error::unsquarable());
            }
        }
        Ok(Run { centroids, labels, inertia, iterations, converged })
    }
}

/// What gives a row length 1, or 0 for a row of zeros.
pub(super) fn unit_scale(values: &[f64]) -> Result<f64> {
    match dot(values, values) {
        norm if norm.is_normal() => Ok(norm.sqrt().recip()),
        _ if values.iter().all(|&value| value == 0.0) => Ok(0.0),
        _ => Err(Error::unsquarable()),
    }
}

fn unit_scales(matrix: &Matrix) -> Result<Vec<f64>> {
    let scale = |buffer: &mut Vec<f64>, row: usize| {
        let values = match matrix {
            Matrix::Sparse(matrix) => matrix.row(row).1,
            Matrix::Dense(matrix) => {
                buffer.resize(matrix.n_columns(), 0.0);
                matrix.read_row(row, buffer);
                buffer
            }
        };
        unit_scale(values)
    };
    (0..matrix.n_rows()).into_par_iter().with_min_len(1024).map_init(Vec::new, scale).collect()
}
