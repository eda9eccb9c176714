//! A mixture's weights, means and covariances, and the M step that makes them.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};
use woodhen_kernels::{
    cluster::{Gaussian, GaussianSums, Mixture, Whitener},
    linalg::{Cholesky, mirror_lower},
    memory::repeated,
    packed,
};

use super::Covariance;
use woodhen_core::{Monitor, Result, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parameters {
    pub covariance: Covariance,
    #[serde(with = "packed")]
    pub origin: Vec<f64>,
    #[serde(with = "packed")]
    pub weights: Vec<f64>,
    /// Each component's mean, less the origin.
    #[serde(with = "packed")]
    pub offsets: Vec<f64>,
    /// Each component's covariance matrix, or its diagonal if the rest is zero.
    #[serde(with = "packed")]
    pub spreads: Vec<f64>,
}

impl Parameters {
    /// Components of equal weight at `offsets`, each with the given variances.
    pub fn around(
        covariance: Covariance,
        origin: Vec<f64>,
        offsets: Vec<f64>,
        variances: &[f64],
        task: &Task,
    ) -> Result<Self> {
        let (width, count) = (origin.len(), offsets.len() / origin.len());
        let mut spread = vec![0.0; covariance.stored(width)];
        spread
            .iter_mut()
            .step_by(covariance.diagonal_step(width))
            .zip(variances)
            .for_each(|(cell, v)| *cell = *v);
        Ok(Self {
            covariance,
            origin,
            weights: vec![1.0 / count as f64; count],
            offsets,
            spreads: repeated(&spread, count, task)?,
        })
    }

    pub fn has_shape(&self, width: usize) -> bool {
        let count = self.weights.len();
        (count > 0 && width > 0 && self.origin.len() == width)
            && count.checked_mul(width) == Some(self.offsets.len())
            && count.checked_mul(self.covariance.stored(width)) == Some(self.spreads.len())
    }

    /// The form that the kernel takes, unless a covariance is singular.
    pub fn mixture(&self, monitor: &Monitor) -> Result<Option<Mixture>> {
        let width = self.origin.len();
        let spreads = self.spreads.chunks_exact(self.covariance.stored(width));
        let component = |((weight, mean), spread): ((&f64, &[f64]), &[f64])| {
            let (whitener, log_determinant) = if self.covariance.is_diagonal() {
                let scales = spread.iter().map(|variance| variance.sqrt().recip()).collect();
                (Whitener::diagonal(scales), spread.iter().map(|variance| variance.ln()).sum())
            } else {
                let Some(factor) = Cholesky::watched(spread, width, monitor)? else { return Ok(None) };
                (Whitener::triangular(&factor.inverse_lower(monitor)?, width), factor.log_determinant())
            };
            let log_peak = weight.ln() - 0.5 * (width as f64 * TAU.ln() + log_determinant);
            Ok(log_determinant.is_finite().then(|| Gaussian { mean: mean.to_vec(), whitener, log_peak }))
        };
        let components =
            self.weights.iter().zip(self.offsets.chunks_exact(width)).zip(spreads).map(component);
        let components = components.collect::<Result<Option<_>>>()?;
        Ok(components.map(|components| Mixture { origin: self.origin.clone(), components }))
    }

    /// The M step, from sums taken about the present means. `floors` are added to the variances. A
    /// component with no rows keeps its place and shape, with weight 0.
    pub fn update(&mut self, sums: &[GaussianSums], floors: &[f64], task: &Task) -> Result<()> {
        let (width, covariance) = (self.origin.len(), self.covariance);
        let total: f64 = sums.iter().map(|sums| sums.weight).sum();
        let places =
            self.offsets.chunks_exact_mut(width).zip(self.spreads.chunks_exact_mut(covariance.stored(width)));
        for ((sums, weight), (offset, spread)) in sums.iter().zip(&mut self.weights).zip(places) {
            *weight = sums.weight / total;
            if !sums.weight.is_normal() {
                *weight = 0.0;
                continue;
            }
            let shift: Vec<f64> = sums.deviations.iter().map(|sum| sum / sums.weight).collect();
            offset.iter_mut().zip(&shift).for_each(|(offset, shift)| *offset += shift);
            for (line, (cells, products)) in
                spread.chunks_mut(width).zip(sums.products.chunks(width)).enumerate()
            {
                task.advance(0)?;
                for (column, (cell, product)) in cells.iter_mut().zip(products).enumerate() {
                    let row = if covariance.is_diagonal() { column } else { line };
                    *cell = product / sums.weight - shift[row] * shift[column];
                    if row == column {
                        *cell = cell.max(0.0) + floors[row];
                    }
                }
            }
            match covariance {
                Covariance::Full | Covariance::Tied => mirror_lower(spread, width),
                Covariance::Spherical => spread.fill(spread.iter().sum::<f64>() / width as f64),
                Covariance::Diagonal => {}
            }
        }
        if covariance == Covariance::Tied {
            let mut pooled = vec![0.0; width * width];
            for (spread, weight) in self.spreads.chunks_exact(width * width).zip(&self.weights) {
                task.advance(0)?;
                pooled.iter_mut().zip(spread).for_each(|(pooled, cell)| *pooled += weight * cell);
            }
            self.spreads = repeated(&pooled, self.weights.len(), task)?;
        }
        Ok(())
    }

    /// How many numbers are free to vary.
    pub fn n_free(&self) -> usize {
        let (count, width) = (self.weights.len(), self.origin.len());
        let shapes = match self.covariance {
            Covariance::Full => count * width * (width + 1) / 2,
            Covariance::Tied => width * (width + 1) / 2,
            Covariance::Diagonal => count * width,
            Covariance::Spherical => count,
        };
        shapes + count * width + count - 1
    }
}
