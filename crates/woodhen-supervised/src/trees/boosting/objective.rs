//! The losses: where to start, each row's gradient and curvature, and each leaf's step.

use rayon::prelude::*;
use woodhen_core::Result;
use woodhen_kernels::{
    elementwise::{log_sum_exp, softmax},
    memory,
    sort::{self, Between},
    trees::{Demands, Packing, Sum, logistic_sums, scale_to},
    weights::RowWeights,
};

use crate::trees::{
    Loss,
    examples::{Examples, Target},
};

const CHUNK: usize = 1 << 13;
/// The longest step in log-odds. With no penalty, Newton's can be endless where the curvature vanishes.
const LONGEST_STEP: f64 = 20.0;

pub(super) struct Objective<'a> {
    examples: &'a Examples,
    loss: Loss,
    /// The rows' weights times a power of two that brings their mean near 1.
    weights: Option<Vec<f64>>,
    weight_scale: f64,
    /// For more than two classes, each row's probabilities in this round.
    probabilities: Vec<f64>,
}

impl<'a> Objective<'a> {
    /// `loss` matters only for a numeric target.
    pub fn new(examples: &'a Examples, loss: Loss) -> Self {
        let weight_scale = scale_to(examples.total_weight, examples.n_rows() as f64);
        let weights = examples
            .data
            .weights()
            .map(|weights| weights.iter().map(|weight| weight * weight_scale).collect());
        Self { examples, loss, weights, weight_scale, probabilities: vec![] }
    }

    #[inline]
    fn weight(&self, row: usize) -> f64 {
        self.weights.as_deref().of_row(row)
    }

    /// One observation, in the units of the curvature.
    pub fn observation(&self) -> f64 {
        self.examples.observation() * self.weight_scale
    }

    /// The best constant outputs for these rows.
    pub fn base(&self, rows: impl Iterator<Item = usize> + Clone) -> Vec<f64> {
        let total: f64 = rows.clone().map(|row| self.weight(row)).sum();
        match &self.examples.target {
            Target::Classes(classes, indices) => {
                let mut shares = vec![0.0; classes.len()];
                rows.for_each(|row| shares[indices[row] as usize] += self.weight(row));
                // A class can be held out whole for early stopping.
                let logs: Vec<f64> =
                    shares.iter().map(|share| (share / total).max(f64::EPSILON).ln()).collect();
                if let [first, second] = logs[..] { vec![second - first] } else { logs }
            }
            Target::Numbers { values, scale } if self.loss == Loss::Absolute => {
                vec![self.median(rows, |row| values[row]) / scale]
            }
            Target::Numbers { values, scale } => {
                let shift: f64 = rows.map(|row| self.weight(row) * (values[row] - values[0])).sum();
                vec![(values[0] + shift / total) / scale]
            }
        }
    }

    fn median(&self, rows: impl Iterator<Item = usize>, value: impl Fn(usize) -> f64) -> f64 {
        let (values, weights): (Vec<_>, Vec<_>) = rows.map(|row| (value(row), self.weight(row))).unzip();
        let weights = self.weights.is_some().then_some(&weights[..]);
        sort::quantiles(&values, weights, &[0.5], Between::Averaged).map_or(0.0, |middle| middle[0])
    }

    /// Readies a round, and gives the scales for its sums.
    pub fn start_round(&mut self, scores: &[f64]) -> Result<Packing> {
        let (n_rows, total) = (self.examples.n_rows(), self.examples.total_weight * self.weight_scale);
        Ok(match &self.examples.target {
            Target::Classes(classes, _) => {
                if classes.len() > 2 {
                    if self.probabilities.is_empty() {
                        self.probabilities = memory::zeroed(scores.len());
                    }
                    let chunk = CHUNK.next_multiple_of(classes.len());
                    self.probabilities.par_chunks_mut(chunk).zip(scores.par_chunks(chunk)).try_for_each(
                        |(out, scores)| {
                            out.copy_from_slice(scores);
                            softmax(out, classes.len());
                            self.examples.data.monitor().check()
                        },
                    )?;
                }
                Packing::new(n_rows, total, 0.25 * total)
            }
            Target::Numbers { .. } if self.loss == Loss::Absolute => Packing::new(n_rows, total, total),
            Target::Numbers { values, scale } => {
                let misses = |(scores, values): (&[f64], &[f64])| {
                    let bits = scores
                        .iter()
                        .zip(values)
                        .map(|(score, value)| (score * scale - value).abs().to_bits());
                    bits.max().unwrap_or(0)
                };
                let worst = scores.par_chunks(CHUNK).zip(values.par_chunks(CHUNK)).map(misses).max();
                Packing::new(n_rows, total * f64::from_bits(worst.unwrap_or(0)), total)
            }
        })
    }

    /// Writes each row's gradient and curvature for one output.
    pub fn fill(&self, scores: &[f64], output: usize, packing: Packing, sums: &mut [Sum]) {
        sums.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, sums)| {
            let rows = chunk * CHUNK..chunk * CHUNK + sums.len();
            match &self.examples.target {
                Target::Classes(classes, indices) if classes.len() == 2 => {
                    let weights = self.weights.as_ref().map(|weights| &weights[rows.clone()]);
                    logistic_sums(packing, &scores[rows.clone()], &indices[rows], weights, sums);
                }
                Target::Classes(classes, indices) => {
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        let (weight, chance) =
                            (self.weight(row), self.probabilities[row * classes.len() + output]);
                        let miss = chance - f64::from(indices[row] as usize == output);
                        *sum = packing.pack(weight * miss, weight * chance * (1.0 - chance));
                    }
                }
                Target::Numbers { values, scale } => {
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        let (weight, miss) = (self.weight(row), scores[row] * scale - values[row]);
                        let slope = if self.loss == Loss::Squared {
                            miss
                        } else {
                            f64::from(miss > 0.0) - f64::from(miss < 0.0)
                        };
                        *sum = packing.pack(weight * slope, weight);
                    }
                }
            }
        });
    }

    /// The full step of a leaf.
    pub fn step(
        &self,
        scores: &[f64],
        demands: Demands,
        sum: Sum,
        rows: &mut dyn Iterator<Item = usize>,
    ) -> f64 {
        let newton = -demands.packing.gradient(sum) / (demands.packing.curvature(sum) + demands.l2);
        match &self.examples.target {
            Target::Classes(..) => newton.clamp(-LONGEST_STEP, LONGEST_STEP),
            Target::Numbers { values, scale } if self.loss == Loss::Absolute => {
                self.median(rows, |row| values[row] - scores[row] * scale) / scale
            }
            Target::Numbers { scale, .. } => newton / scale,
        }
    }

    /// The weighted mean loss of some rows. For the squared error it is the root of that.
    pub fn mean_loss(&self, scores: &[f64], rows: &[usize]) -> f64 {
        let loss = |row: usize| match &self.examples.target {
            Target::Classes(classes, indices) => {
                let pair = [0.0, scores[row]];
                let scores =
                    if classes.len() == 2 { &pair } else { &scores[row * classes.len()..][..classes.len()] };
                log_sum_exp(scores) - scores[indices[row] as usize]
            }
            Target::Numbers { values, scale } if self.loss == Loss::Absolute => {
                (scores[row] * scale - values[row]).abs()
            }
            Target::Numbers { values, scale } => (scores[row] * scale - values[row]).powi(2),
        };
        let total: f64 = rows.iter().map(|&row| self.weight(row)).sum();
        let mean = rows.iter().map(|&row| self.weight(row) * loss(row)).sum::<f64>() / total;
        match self.examples.target {
            Target::Classes(..) => mean,
            Target::Numbers { scale, .. } if self.loss == Loss::Absolute => mean / scale,
            Target::Numbers { scale, .. } => mean.sqrt() / scale,
        }
    }
}
