//! Minimises `loss + l1 |w| + l2 |w|² / 2` over the weights `w` and free offsets of a linear model.
//!
//! The optimiser works on centred columns, and is preconditioned by each output's average curvature
//! times the columns' covariances. So units, offsets and correlations cost it few iterations.

use std::collections::BTreeMap;

use woodhen_core::{Monitor, Note, Result, trial};
use woodhen_kernels::{
    linalg::{Cholesky, View, axpy, dot, product},
    moments::{CoMoments, Moments},
    scoring::{Affine, Loss},
};

use super::{
    leading::Leading,
    quasi_newton::{Limits, Minimum, Norm, Smooth, minimise},
};
use crate::statistics::Origin;

/// The scales that give a matrix a unit diagonal, and the factor of the scaled matrix.
type Factor = (Vec<f64>, Cholesky);

/// A penalised problem, apart from its loss.
pub(super) struct Descent<'a> {
    pub name: &'static str,
    pub columns: &'a Moments,
    /// The co-moments of some of the rows, if there is room for them.
    pub sample: Option<&'a CoMoments>,
    pub n_outputs: usize,
    pub l1: f64,
    pub l2: f64,
    pub limits: Limits,
}

pub(super) struct Solution {
    pub model: Affine,
    /// The weights, and then the outputs at the columns' means.
    pub point: Vec<f64>,
    pub iterations: usize,
    pub notes: Vec<Note>,
}

impl Descent<'_> {
    pub fn solve(
        &self,
        start: Vec<f64>,
        monitor: &Monitor,
        loss: impl FnMut(Affine) -> Result<Loss>,
    ) -> Result<Solution> {
        let origin = Origin::of(self.columns);
        let norm = Norm { weight: self.l1, len: if self.l1 > 0.0 { self.n_weights() } else { 0 } };
        let leading = match self.sample {
            Some(sample) if self.l1 == 0.0 && self.l2 > 0.0 => Leading::of(sample, monitor)?,
            _ => None,
        };
        let (variances, factors) = (self.columns.variances(), BTreeMap::new());
        let mut objective = Objective {
            problem: self,
            origin,
            loss,
            variances,
            curvatures: Vec::new(),
            leading,
            factors,
            monitor,
        };
        let task = monitor.task(self.name, self.limits.max_iter);
        let Minimum { point, iterations, converged } =
            minimise(&mut objective, norm, start, self.limits, &task)?;
        // A cancelled search may have gone without its factors.
        monitor.check()?;
        let notes = Vec::from_iter((!converged).then(|| not_converged(self.name, iterations)));
        Ok(Solution { model: objective.model(&point), point, iterations, notes })
    }

    fn n_weights(&self) -> usize {
        self.columns.len() * self.n_outputs
    }

    /// Factors `curvature` times the covariances plus the L2 term, at unit diagonal. The sample gives the
    /// correlations, and all the rows the variances.
    fn factor(&self, sample: &CoMoments, curvature: f64) -> Option<Factor> {
        let width = self.columns.len();
        let scales: Vec<f64> = self
            .columns
            .iter()
            .map(|column| self.diagonal(column.variance(), curvature).sqrt().recip())
            .collect();
        let share = |column: usize| match sample.scatter()[column * (width + 1)] {
            own if own > 0.0 => {
                (curvature * self.columns[column].variance()).sqrt() * scales[column] / own.sqrt()
            }
            _ => 0.0,
        };
        let shares: Vec<f64> = (0..width).map(share).collect();
        let mut matrix = sample.scatter().to_vec();
        for (at, row) in matrix.chunks_exact_mut(width).enumerate() {
            row[..at].iter_mut().zip(&shares).for_each(|(entry, share)| *entry *= share * shares[at]);
            // The excess outweighs the rounding of single-precision products.
            row[at] = 1.0 + 1e-5;
        }
        Some((scales, Cholesky::new(&matrix, width).ok()?))
    }

    fn diagonal(&self, variance: f64, curvature: f64) -> f64 {
        let diagonal = curvature * variance + self.l2;
        if (f64::MIN_POSITIVE..=f64::MAX).contains(&diagonal) { diagonal } else { 1.0 }
    }
}

pub(super) fn not_converged(model: &str, iterations: usize) -> Note {
    Note::NotConverged { model: model.into(), iterations, cure: "raise `max_iter` or penalise more".into() }
}

/// The exponent of the nearest power of 4.
fn rung(curvature: f64) -> i32 {
    (0.5 * curvature.log2()).round() as i32
}

struct Objective<'a, F> {
    problem: &'a Descent<'a>,
    origin: Origin,
    loss: F,
    variances: Vec<f64>,
    curvatures: Vec<f64>,
    leading: Option<Leading>,
    /// Factors for curvatures that are powers of 4, which outputs and iterations share.
    factors: BTreeMap<i32, Option<Factor>>,
    monitor: &'a Monitor,
}

impl<F> Objective<'_, F> {
    fn model(&self, point: &[f64]) -> Affine {
        let (weights, at_means) = point.split_at(self.problem.n_weights());
        self.origin.affine(weights.to_vec(), at_means.to_vec())
    }

    /// Preconditions the weights of `outputs`, whose curvatures are near that of `factor`.
    fn solve(&self, (scales, factor): &Factor, curvature: f64, outputs: &[usize], weights: &mut [f64]) {
        let n_outputs = self.problem.n_outputs;
        let mut vectors = Vec::with_capacity(outputs.len() * scales.len());
        for &output in outputs {
            let entries = weights[output..].iter().step_by(n_outputs);
            vectors.extend(entries.zip(scales).map(|(entry, scale)| entry * scale));
        }
        factor.solve(&mut vectors);
        for (&output, solved) in outputs.iter().zip(vectors.chunks_exact(scales.len())) {
            let (entries, ratio) =
                (weights[output..].iter_mut().step_by(n_outputs), curvature / self.curvatures[output]);
            entries
                .zip(solved)
                .zip(scales)
                .for_each(|((entry, solved), scale)| *entry = solved * scale * ratio);
        }
    }

    /// Adding one vector to every class's weights changes no probability, and an L2 term is least when
    /// they sum to zero. Steps that keep to that avoid the flattest directions.
    fn balance(&self, vector: &mut [f64]) {
        let n_outputs = self.problem.n_outputs;
        if n_outputs > 1 {
            let first = if self.problem.l1 > 0.0 { self.problem.n_weights() } else { 0 };
            for row in vector[first..].chunks_exact_mut(n_outputs) {
                let mean = row.iter().sum::<f64>() / n_outputs as f64;
                row.iter_mut().for_each(|entry| *entry -= mean);
            }
        }
    }
}

impl<F: FnMut(Affine) -> Result<Loss>> Smooth for Objective<'_, F> {
    fn evaluate(&mut self, point: &[f64]) -> Result<(f64, Vec<f64>)> {
        let (model, Descent { l2, n_outputs, columns, .. }) = (self.model(point), self.problem);
        let Loss { value, mut gradient, curvatures } = (self.loss)(model)?;
        let (of_weights, of_offsets) = gradient.split_at_mut(self.problem.n_weights());
        let folded = View::new(&self.origin.folded, columns.len(), 1);
        product(folded, View::new(of_offsets, 1, *n_outputs)).scaled(-1.0).add_to(of_weights);
        let weights = &point[..of_weights.len()];
        axpy(of_weights, *l2, weights);
        if value.is_finite() {
            let least = f64::EPSILON * columns[0].weight();
            self.curvatures = curvatures.into_iter().map(|curvature| curvature.max(least)).collect();
        }
        Ok((value + if *l2 > 0.0 { 0.5 * l2 * dot(weights, weights) } else { 0.0 }, gradient))
    }

    fn precondition(&mut self, vector: &mut [f64]) {
        let (problem, n_outputs) = (self.problem, self.problem.n_outputs);
        self.balance(vector);
        let (weights, offsets) = vector.split_at_mut(problem.n_weights());
        offsets.iter_mut().zip(&self.curvatures).for_each(|(offset, curvature)| *offset /= curvature);
        if let Some(leading) =
            self.leading.as_ref().filter(|leading| leading.suits(&self.curvatures, problem.l2))
        {
            leading.solve(&self.curvatures, problem.l2, weights);
            return self.balance(vector);
        }
        let groups = trial::groups(&self.curvatures, |&a, &b| rung(a) == rung(b));
        let mut known = std::mem::take(&mut self.factors);
        for outputs in groups {
            let rung = rung(self.curvatures[outputs[0]]);
            // Holding some weights at zero changes how the others should move, so L1 takes the diagonal.
            let sample = problem.sample.filter(|_| problem.l1 == 0.0 && self.monitor.check().is_ok());
            let factor = known.remove(&rung).unwrap_or_else(|| problem.factor(sample?, 4_f64.powi(rung)));
            match &factor {
                Some(factor) => self.solve(factor, 4_f64.powi(rung), &outputs, weights),
                None if n_outputs == 1 => {
                    let (entries, curvature) = (weights.iter_mut().zip(&self.variances), self.curvatures[0]);
                    entries.for_each(|(entry, &variance)| *entry /= problem.diagonal(variance, curvature));
                }
                None => {
                    for (row, &variance) in weights.chunks_exact_mut(n_outputs).zip(&self.variances) {
                        outputs
                            .iter()
                            .for_each(|&at| row[at] /= problem.diagonal(variance, self.curvatures[at]));
                    }
                }
            }
            self.factors.insert(rung, factor);
        }
        self.balance(vector);
    }
}
