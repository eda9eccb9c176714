//! Metrics of predicted probabilities.

use woodhen_core::{role::Classify, settings};

use super::{Failure, Scale, impl_metric, weighted_mean};
use crate::ClassEvidence;

fn log_loss(evidence: &ClassEvidence, floor: f64) -> Result<f64, Failure> {
    let rows = evidence.probabilities()?.zip(evidence.truth());
    weighted_mean(evidence, rows.map(|(shares, &class)| -shares[class as usize].max(floor).ln()))
}

/// The mean of minus the natural logarithm of the probability given to the true class.
///
/// It is infinite if any true class was given probability 0. [`floored`](Self::floored) avoids that.
#[derive(Clone, Copy, Debug)]
pub struct LogLoss;
impl_metric!(
    LogLoss,
    Classify,
    |_this, evidence| "log loss",
    higher = false,
    Probabilities,
    Scale::POSITIVE,
    log_loss(evidence, 0.0)
);

impl LogLoss {
    /// The log loss with each probability raised to at least `floor`, for models such as trees that give 0.
    pub fn floored(floor: f64) -> FlooredLogLoss {
        FlooredLogLoss(floor)
    }
}

/// [`LogLoss`] with a floor under the probabilities.
#[derive(Clone, Copy, Debug)]
pub struct FlooredLogLoss(f64);
impl_metric!(
    FlooredLogLoss,
    Classify,
    |this, evidence| "floored log loss",
    higher = false,
    Probabilities,
    Scale::POSITIVE,
    {
        settings::proper_share("LogLoss::floored", this.0)?;
        log_loss(evidence, this.0)
    }
);

/// The mean squared distance between the probabilities and the truth, summed over classes. With two
/// classes it is halved, which gives the usual score of one class's probability.
#[derive(Clone, Copy, Debug)]
pub struct Brier;
impl_metric!(
    Brier,
    Classify,
    |_this, evidence| "Brier score",
    higher = false,
    Probabilities,
    Scale::Between(0.0, 2.0),
    {
        let distance = |(shares, &actual): (&[f64], &u32)| {
            shares
                .iter()
                .zip(0..)
                .map(|(share, class)| (share - f64::from(class == actual)).powi(2))
                .sum::<f64>()
        };
        let mean = weighted_mean(evidence, evidence.probabilities()?.zip(evidence.truth()).map(distance))?;
        Ok(if evidence.classes().len() == 2 { mean / 2.0 } else { mean })
    }
);
