//! How far to shrink the pooled covariance, when the user has not said.
//!
//! The oracle-approximating share (Chen, Wiesel, Eldar and Hero, 2010) brings the matrix itself nearest to
//! the truth, so its largest eigenvalues decide it. A discriminant uses the inverse, where the smallest
//! count most, and with about as many rows as columns those are mostly noise. Then the share of a prior
//! worth a row for each column does far better, unless the classes really differ along those directions.
//! So both are tried, with one between them, and judged by the errors to expect on new rows.

use woodhen_core::{Monitor, Result};
use woodhen_kernels::linalg::{View, dot, product};

use crate::statistics::Whitening;

/// What is known of the classes before any shrinking.
pub(super) struct Evidence<'a> {
    pub covariances: &'a [f64],
    /// The diagonal to shrink towards, which also replaces that of `covariances`.
    pub variances: &'a [f64],
    /// Each class's mean, measured from a common origin.
    pub means: &'a [f64],
    /// How many rows each class counts as.
    pub sizes: &'a [f64],
    pub priors: &'a [f64],
}

/// The covariance shrunk by some share, and the classes' means in its terms.
pub(super) struct Shrunk {
    pub share: f64,
    pub whitening: Whitening,
    pub centroids: Vec<f64>,
}

impl Evidence<'_> {
    pub fn shrunk(&self, share: f64, monitor: &Monitor) -> Result<Shrunk> {
        let width = self.variances.len();
        let mut matrix: Vec<f64> =
            self.covariances.iter().map(|covariance| covariance * (1.0 - share)).collect();
        matrix
            .iter_mut()
            .step_by(width + 1)
            .zip(self.variances)
            .for_each(|(entry, variance)| *entry = *variance);
        let whitening = Whitening::of(&matrix, width, monitor)?;
        let centroids = whitening.coordinates(self.means, self.sizes.len(), monitor)?;
        Ok(Shrunk { share, whitening, centroids })
    }

    pub fn automatic(&self, monitor: &Monitor) -> Result<Shrunk> {
        let n_varying = self.variances.iter().filter(|&&variance| variance > 0.0).count() as f64;
        let (least, most) = (self.oracle_share(), n_varying / (n_varying + self.n_rows()));
        let mut best = self.shrunk(least, monitor)?;
        if least < most {
            let mut fewest = self.errors(&best, monitor)?;
            for share in [(least * most).sqrt(), most] {
                let next = self.shrunk(share, monitor)?;
                let errors = self.errors(&next, monitor)?;
                // The margin keeps rounding from deciding a tie.
                if errors < fewest * (1.0 - 1e-6) {
                    (best, fewest) = (next, errors);
                }
            }
        }
        Ok(best)
    }

    fn n_rows(&self) -> f64 {
        self.sizes.iter().sum()
    }

    fn oracle_share(&self) -> f64 {
        let width = self.variances.len();
        let scale = |&variance: &f64| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
        let scales: Vec<f64> = self.variances.iter().map(scale).collect();
        let mut between = 0.0;
        for (at, (row, own)) in self.covariances.chunks_exact(width).zip(&scales).enumerate() {
            let squares = row[..at].iter().zip(&scales).map(|(entry, other)| (entry * own * other).powi(2));
            between += 2.0 * squares.sum::<f64>();
        }
        let size = scales.iter().filter(|&&scale| scale > 0.0).count() as f64;
        match between > 0.0 {
            true => ((between + size + size * size) / ((self.n_rows() + 1.0) * between)).min(1.0),
            false => 1.0,
        }
    }

    /// A bound on how often new normal rows would cross the boundary of each pair of classes, added up.
    ///
    /// On the training rows a pair looks further apart than it is, by the noise in its means, and less spread
    /// out, by the share of the degrees of freedom that the inverse has used. Both are corrected.
    fn errors(&self, Shrunk { share, whitening, centroids }: &Shrunk, monitor: &Monitor) -> Result<f64> {
        let (width, rank, n_classes) = (whitening.width, whitening.rank, self.sizes.len());
        let rows = whitening.basis.chunks_exact(rank).zip(self.variances);
        let used = rank as f64 - share * rows.map(|(row, variance)| variance * dot(row, row)).sum::<f64>();
        let freedom = self.n_rows() - n_classes as f64;
        let (unused, unbias) = (1.0 - used / freedom, self.n_rows() / freedom / (1.0 - share));
        // Each class's coefficients, on columns of unit variance.
        let mut weights =
            product(View::new(centroids, n_classes, rank), whitening.view().t()).to_vec_watched(monitor)?;
        for row in weights.chunks_exact_mut(width) {
            row.iter_mut().zip(self.variances).for_each(|(weight, variance)| *weight *= variance.sqrt());
        }
        let mut errors = 0.0;
        for a in 0..n_classes {
            monitor.check()?;
            for b in 0..a {
                let gap = squared_gap(centroids, rank, a, b);
                let noise = (self.sizes[a].recip() + self.sizes[b].recip()) * used * unbias;
                let spread = ((gap - share * squared_gap(&weights, width, a, b)) * unbias).sqrt();
                let margin = ((gap * unused - noise) / spread / 2.0).max(0.0);
                errors += (self.priors[a] + self.priors[b]) * (-margin * margin / 2.0).exp();
            }
        }
        Ok(errors)
    }
}

fn squared_gap(vectors: &[f64], width: usize, a: usize, b: usize) -> f64 {
    let pairs = vectors[a * width..][..width].iter().zip(&vectors[b * width..]);
    pairs.map(|(a, b)| (a - b) * (a - b)).sum()
}
