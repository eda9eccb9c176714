//! Platt scaling: a sigmoid fitted to scores by Newton's method (Lin, Lin and Weng, 2007).

use serde::{Deserialize, Serialize};

use super::calibration::Example;
use woodhen_core::{Monitor, Result};

/// The probability `1 / (1 + exp(-(slope * score + intercept)))`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Sigmoid {
    pub slope: f64,
    pub intercept: f64,
}

impl Sigmoid {
    pub fn probability(&self, score: f64) -> f64 {
        1.0 / (1.0 + (-(self.slope * score + self.intercept)).exp())
    }

    /// Minimises the log loss against Platt's targets, which are pulled in from 0 and 1 by one imagined
    /// row of each class, so that separable scores still give a finite slope.
    pub fn fit(examples: &[Example], monitor: &Monitor) -> Result<Self> {
        let sum = |term: &dyn Fn(&Example) -> f64| {
            examples.iter().map(|example| example.weight * term(example)).sum::<f64>()
        };
        let (positives, negatives) =
            (sum(&|example| f64::from(example.positive)), sum(&|example| f64::from(!example.positive)));
        let target = |example: &Example| {
            if example.positive { (positives + 1.0) / (positives + 2.0) } else { 1.0 / (negatives + 2.0) }
        };
        let loss = |fit: Self| {
            sum(&|example| {
                let margin = fit.slope * example.score + fit.intercept;
                margin.max(0.0) + (-margin.abs()).exp().ln_1p() - target(example) * margin
            })
        };
        let mean_target = sum(&target) / (positives + negatives);
        let mut fit = Self { slope: 0.0, intercept: (mean_target / (1.0 - mean_target)).ln() };
        if examples.iter().all(|example| example.score == examples[0].score) {
            return Ok(fit);
        }
        for _ in 0..100 {
            monitor.check()?;
            let residual = |example: &Example| fit.probability(example.score) - target(example);
            let curvature =
                |example: &Example| fit.probability(example.score) * (1.0 - fit.probability(example.score));
            // About this centre the Hessian is diagonal.
            let total = sum(&curvature);
            let centre = sum(&|example| curvature(example) * example.score) / total;
            let spread = sum(&|example| curvature(example) * (example.score - centre).powi(2));
            let slope_step = sum(&|example| residual(example) * (example.score - centre)) / spread;
            let intercept_step = sum(&residual) / total - slope_step * centre;
            let before = loss(fit);
            let stepped = |halvings: i32| {
                let length = 0.5_f64.powi(halvings);
                Self {
                    slope: fit.slope - length * slope_step,
                    intercept: fit.intercept - length * intercept_step,
                }
            };
            match (0..20)
                .take_while(|_| monitor.check().is_ok())
                .map(stepped)
                .find(|&next| loss(next) < before)
            {
                Some(next) => fit = next,
                None => break,
            }
        }
        monitor.check().map(|()| fit)
    }
}
