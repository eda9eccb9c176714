//! Isotonic regression by pooling adjacent violators.

use serde::{Deserialize, Serialize};
use woodhen_core::{Monitor, Result};
use woodhen_kernels::{sort, watch::pace};

use super::calibration::Example;

/// A rising broken line through pairs of score and probability, flat beyond its ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Staircase(Vec<(f64, f64)>);

/// Neighbouring scores that share one probability.
struct Pool {
    first: f64,
    last: f64,
    positives: f64,
    total: f64,
}

impl Staircase {
    /// The rising function nearest the examples in squared error.
    pub fn fit(mut examples: Vec<Example>, monitor: &Monitor) -> Result<Self> {
        sort::by(&mut examples, &|a, b| a.score.total_cmp(&b.score), monitor)?;
        let mut pools: Vec<Pool> = Vec::new();
        for (step, tied) in examples.chunk_by(|a, b| a.score == b.score).enumerate() {
            pace(monitor, step)?;
            let positives =
                tied.iter().filter(|example| example.positive).fold(0.0, |sum, example| sum + example.weight);
            let total = tied.iter().map(|example| example.weight).sum();
            let mut pool = Pool { first: tied[0].score, last: tied[0].score, positives, total };
            while let Some(lower) =
                pools.pop_if(|lower| lower.positives / lower.total >= pool.positives / pool.total)
            {
                pool = Pool {
                    first: lower.first,
                    last: pool.last,
                    positives: lower.positives + pool.positives,
                    total: lower.total + pool.total,
                };
            }
            pools.push(pool);
        }
        let ends = |pool: &Pool| [pool.first, pool.last].map(|score| (score, pool.positives / pool.total));
        let mut corners: Vec<(f64, f64)> = pools.iter().flat_map(ends).collect();
        corners.dedup();
        Ok(Self(corners))
    }

    pub fn probability(&self, score: f64) -> f64 {
        let next = self.0.partition_point(|corner| corner.0 <= score);
        let (low, high) = (self.0[next.saturating_sub(1)], self.0[next.min(self.0.len() - 1)]);
        if low.0 == high.0 { low.1 } else { low.1 + (high.1 - low.1) * (score - low.0) / (high.0 - low.0) }
    }

    pub fn n_corners(&self) -> usize {
        self.0.len()
    }
}
