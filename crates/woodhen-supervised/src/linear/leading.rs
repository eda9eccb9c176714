//! A preconditioner for few rows of many columns, where solving with all the covariances would cost more
//! than a pass over the rows. It keeps their leading directions, and takes the others to be alike.

use woodhen_core::{Monitor, Result};
use woodhen_kernels::{
    linalg::{View, axpy, dot, product, symmetric_eigen},
    moments::CoMoments,
};

const RANK: usize = 32;
/// How many times the L2 term the curvature may be in a direction that was left out.
const MAX_SPREAD: f64 = 256.0;

pub(super) struct Leading {
    /// Orthonormal directions, one after another.
    directions: Vec<f64>,
    /// The variance along each, greatest first. The last stands for every other direction.
    variances: Vec<f64>,
}

impl Leading {
    /// A rough guess by subspace iteration, or `None` if the table's shape does not call for one.
    pub fn of(sample: &CoMoments, monitor: &Monitor) -> Result<Option<Self>> {
        let width = sample.columns().len();
        if width < 8 * RANK || sample.columns()[0].count() > 4 * width {
            return Ok(None);
        }
        let scatter = View::new(sample.scatter(), width, width);
        let rows =
            (0..RANK).map(|at| &sample.scatter()[(2 * at + 1) * width / (2 * RANK) * width..][..width]);
        let (mut basis, mut image) = (Vec::new(), rows.collect::<Vec<_>>().concat());
        for _ in 0..3 {
            monitor.check()?;
            basis = orthonormal(&image, width);
            image = product(View::new(&basis, basis.len() / width, width), scatter).to_vec();
        }
        let rank = basis.len() / width;
        let basis = View::new(&basis, rank, width);
        let within =
            product(View::new(&image, rank, width), basis.t()).scaled(sample.weight().recip()).to_vec();
        // With fewer directions than were asked for, the last may not stand for the others.
        Ok(symmetric_eigen(&within, rank, monitor)?.filter(|_| 2 * rank > RANK).map(|eigen| Self {
            directions: product(View::new(&eigen.vectors, rank, rank), basis).to_vec(),
            variances: eigen.values.iter().map(|variance| variance.max(0.0)).collect(),
        }))
    }

    fn rest(&self) -> f64 {
        self.variances[self.variances.len() - 1]
    }

    /// Whether the L2 term evens out the directions that were left out.
    pub fn suits(&self, curvatures: &[f64], l2: f64) -> bool {
        curvatures.iter().all(|curvature| curvature * self.rest() <= MAX_SPREAD * l2)
    }

    /// Divides each output's weights by its curvature times the covariances, plus `l2`.
    pub fn solve(&self, curvatures: &[f64], l2: f64, weights: &mut [f64]) {
        let (rank, n_outputs) = (self.variances.len(), curvatures.len());
        let width = weights.len() / n_outputs;
        let directions = View::new(&self.directions, rank, width);
        let mut along = product(directions, View::new(weights, width, n_outputs)).to_vec();
        let plain: Vec<f64> =
            curvatures.iter().map(|curvature| (curvature * self.rest() + l2).recip()).collect();
        for (row, variance) in along.chunks_exact_mut(n_outputs).zip(&self.variances) {
            for ((entry, curvature), plain) in row.iter_mut().zip(curvatures).zip(&plain) {
                *entry *= (curvature * variance + l2).recip() - plain;
            }
        }
        for row in weights.chunks_exact_mut(n_outputs) {
            row.iter_mut().zip(&plain).for_each(|(entry, plain)| *entry *= plain);
        }
        product(directions.t(), View::new(&along, rank, n_outputs)).add_to(weights);
    }
}

/// An orthonormal basis of `vectors`, without those that the earlier ones nearly span.
fn orthonormal(vectors: &[f64], width: usize) -> Vec<f64> {
    let mut basis = Vec::with_capacity(vectors.len());
    for vector in vectors.chunks_exact(width) {
        let mut rest = vector.to_vec();
        // A second sweep removes what the first left by rounding.
        for earlier in basis.chunks_exact(width).chain(basis.chunks_exact(width)) {
            let overlap = dot(&rest, earlier);
            axpy(&mut rest, -overlap, earlier);
        }
        let square = dot(&rest, &rest);
        if square.is_normal() && square > 1e-12 * dot(vector, vector) {
            basis.extend(rest.iter().map(|entry| entry / square.sqrt()));
        }
    }
    basis
}
