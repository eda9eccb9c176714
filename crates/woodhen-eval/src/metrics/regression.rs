//! Metrics of predicted numbers.

use woodhen_core::role::Regress;

use super::{Failure, Scale, impl_metric, ratio, weighted_mean};
use crate::{Evidence, ValueEvidence};

fn mean_of(evidence: &ValueEvidence, loss: fn(f64) -> f64) -> Result<f64, Failure> {
    weighted_mean(evidence, (0..evidence.n_rows()).map(|row| loss(evidence.residual(row))))
}

fn squared_error(evidence: &ValueEvidence) -> Result<f64, Failure> {
    mean_of(evidence, |residual| residual * residual)
}

/// The mean of the squared errors.
#[derive(Clone, Copy, Debug)]
pub struct MeanSquaredError;
impl_metric!(
    MeanSquaredError,
    Regress,
    |_this, evidence| "mean squared error",
    higher = false,
    Labels,
    Scale::POSITIVE,
    squared_error(evidence),
    totals = |totals| Some(totals.mean_squared_error())
);

/// The root of the mean squared error, in the target's own unit.
#[derive(Clone, Copy, Debug)]
pub struct Rmse;
impl_metric!(
    Rmse,
    Regress,
    |_this, evidence| "RMSE",
    higher = false,
    Labels,
    Scale::POSITIVE,
    squared_error(evidence).map(f64::sqrt),
    totals = |totals| Some(totals.mean_squared_error().sqrt())
);

/// The mean size of the errors.
#[derive(Clone, Copy, Debug)]
pub struct MeanAbsoluteError;
impl_metric!(
    MeanAbsoluteError,
    Regress,
    |_this, evidence| "mean absolute error",
    higher = false,
    Labels,
    Scale::POSITIVE,
    mean_of(evidence, f64::abs),
    totals = |totals| Some(totals.mean_absolute_error())
);

/// The share of the target's variance that the predictions explain. It is 0 for the mean and may be negative.
#[derive(Clone, Copy, Debug)]
pub struct RSquared;
impl_metric!(
    RSquared,
    Regress,
    |_this, evidence| "R2",
    higher = true,
    Labels,
    Scale::Between(f64::NEG_INFINITY, 1.0),
    {
        Ok(1.0
            - ratio(squared_error(evidence)?, evidence.variance().unwrap_or(0.0), "the target never varies")?)
    },
    totals =
        |totals| (totals.variance() > 0.0).then(|| 1.0 - totals.mean_squared_error() / totals.variance())
);

impl ValueEvidence {
    /// The variance of the true values, which is the squared error of always predicting their mean.
    pub fn variance(&self) -> Option<f64> {
        // Measuring from one of the values keeps a constant target's variance exactly zero.
        let origin = self.truth()[(0..self.n_rows()).find(|&row| self.weight(row) > 0.0)?];
        let shifted = || self.truth().iter().map(|value| value - origin);
        let mean = weighted_mean(self, shifted()).ok()?;
        weighted_mean(self, shifted().map(|value| (value - mean).powi(2))).ok()
    }
}
