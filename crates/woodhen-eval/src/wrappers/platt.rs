//! Platt scaling: a sigmoid fitted to scores by Newton's method (Lin, Lin and Weng, 2007).

use std::ops::Range;

use serde::{Deserialize, Serialize};
use woodhen_core::{Monitor, Result};
use woodhen_kernels::{elementwise, reduce};

use super::calibration::Example;

/// The examples that one task handles.
const CHUNK: usize = 4096;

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
        let mut totals = [0.0; 2];
        examples.iter().for_each(|example| totals[usize::from(example.positive)] += example.weight);
        let [negatives, positives] = totals;
        let targets = [1.0 / (negatives + 2.0), (positives + 1.0) / (positives + 2.0)];
        let mean_target = (negatives * targets[0] + positives * targets[1]) / (positives + negatives);
        let mut fit = Self { slope: 0.0, intercept: (mean_target / (1.0 - mean_target)).ln() };
        if examples.iter().all(|example| example.score == examples[0].score) {
            return Ok(fit);
        }
        let measure = |fit: Self| {
            let part =
                |span: Range<usize>| monitor.check().map(|()| Local::of(fit, &examples[span], targets));
            reduce::try_in_order(examples.len(), CHUNK, part, |a, b| a.merged(b))
        };
        let mut here = measure(fit)?;
        'steps: for _ in 0..100 {
            let slope_step = here.tilt / here.spread;
            let intercept_step = here.residual / here.curvature - slope_step * here.centre;
            let stepped = |length: f64| Self {
                slope: fit.slope - length * slope_step,
                intercept: fit.intercept - length * intercept_step,
            };
            // So small a gain is lost in the rounding of the loss, and one whole step removes it.
            let gain = here.tilt * slope_step + here.residual * here.residual / here.curvature;
            if gain <= 1e-12 * here.loss {
                return Ok(stepped(1.0));
            }
            for next in (0..20).map(|halvings| stepped(0.5_f64.powi(halvings))) {
                let there = measure(next)?;
                if there.loss < here.loss {
                    (fit, here) = (next, there);
                    continue 'steps;
                }
            }
            break;
        }
        Ok(fit)
    }
}

/// The loss of a sigmoid on some examples, and its derivatives about the score where the Hessian is diagonal.
#[derive(Clone, Copy, Default)]
struct Local {
    loss: f64,
    centre: f64,
    /// The first and second derivatives along the intercept.
    residual: f64,
    curvature: f64,
    /// The same along the slope.
    tilt: f64,
    spread: f64,
}

impl Local {
    fn of(fit: Sigmoid, examples: &[Example], targets: [f64; 2]) -> Self {
        let margin = |example: &Example| fit.slope * example.score + fit.intercept;
        let mut odds: Vec<f64> = examples.iter().map(|example| -margin(example).abs()).collect();
        elementwise::exp(&mut odds);
        let (mut local, mut terms) = (Self::default(), Vec::with_capacity(examples.len()));
        for (example, odds) in examples.iter().zip(odds) {
            let (margin, target) = (margin(example), targets[usize::from(example.positive)]);
            let likelier = (1.0 + odds).recip();
            let residual = example.weight * (if margin > 0.0 { likelier } else { odds * likelier } - target);
            let curvature = example.weight * odds * likelier * likelier;
            local.loss += example.weight * (margin.max(0.0) - target * margin + odds.ln_1p());
            local.residual += residual;
            local.curvature += curvature;
            local.centre += curvature * example.score;
            terms.push((residual, curvature));
        }
        local.centre /= local.curvature.max(f64::MIN_POSITIVE);
        for (example, (residual, curvature)) in examples.iter().zip(terms) {
            local.tilt += residual * (example.score - local.centre);
            local.spread += curvature * (example.score - local.centre).powi(2);
        }
        local
    }

    fn merged(self, other: Self) -> Self {
        let curvature = self.curvature + other.curvature;
        let share = other.curvature / curvature.max(f64::MIN_POSITIVE);
        let centre = self.centre + share * (other.centre - self.centre);
        let tilt = |part: Self| part.tilt + part.residual * (part.centre - centre);
        let spread = |part: Self| part.spread + part.curvature * (part.centre - centre).powi(2);
        Self {
            loss: self.loss + other.loss,
            centre,
            residual: self.residual + other.residual,
            curvature,
            tilt: tilt(self) + tilt(other),
            spread: spread(self) + spread(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_chunks_of_sorted_scores_reach_a_point_of_no_slope() {
        let example = |at: usize| Example {
            score: at as f64 / 500.0 - 3.0,
            positive: at * 7919 % (3 * CHUNK) < at,
            weight: (1 + at % 3) as f64,
        };
        let examples: Vec<Example> = (0..3 * CHUNK).map(example).collect();
        let fit = Sigmoid::fit(&examples, &Monitor::new()).unwrap();
        let total =
            |positive| examples.iter().filter(|e| e.positive == positive).map(|e| e.weight).sum::<f64>();
        let targets = [1.0 / (total(false) + 2.0), 1.0 - 1.0 / (total(true) + 2.0)];
        for power in [0, 1] {
            let error = |e: &Example| fit.probability(e.score) - targets[usize::from(e.positive)];
            let slope: f64 = examples.iter().map(|e| e.weight * error(e) * e.score.powi(power)).sum();
            assert!(slope.abs() < 1e-6, "{slope}");
        }
    }
}
