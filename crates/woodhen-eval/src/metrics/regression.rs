//! Metrics of predicted numbers.

use woodhen_core::{Result, role::Regress};
use woodhen_kernels::reduce;

use super::{Failure, Metric, NO_ROWS, Scale, impl_metric, ratio, undefined};
use crate::{
    Evidence, ValueEvidence,
    evidence::{check_finite, check_length},
};

/// Borrowed true and predicted numbers.
#[derive(Clone, Copy)]
struct Pairs<'a> {
    truth: &'a [f64],
    predicted: &'a [f64],
    weights: Option<&'a [f64]>,
    total_weight: f64,
}

impl<'a> Pairs<'a> {
    fn of(evidence: &'a ValueEvidence) -> Self {
        let (truth, predicted) = (evidence.truth(), evidence.predicted());
        Self { truth, predicted, weights: evidence.weights(), total_weight: evidence.total_weight() }
    }

    fn mean(self, term: impl Fn(f64, f64) -> f64 + Copy + Sync) -> Result<f64, Failure> {
        ratio(reduce::sum_pairs(self.truth, self.predicted, self.weights, term), self.total_weight, NO_ROWS)
    }

    fn squared_error(self) -> Result<f64, Failure> {
        self.mean(|truth, predicted| (truth - predicted) * (truth - predicted))
    }

    fn absolute_error(self) -> Result<f64, Failure> {
        self.mean(|truth, predicted| (truth - predicted).abs())
    }

    fn variance(self) -> Option<f64> {
        // Measuring from one of the values keeps a constant target's variance exactly zero.
        let first = self.weights.map_or(Some(0), |weights| weights.iter().position(|&weight| weight > 0.0));
        let origin = *self.truth.get(first?)?;
        let mean = self.mean(move |truth, _| truth - origin).ok()?;
        self.mean(move |truth, _| (truth - origin - mean) * (truth - origin - mean)).ok()
    }

    fn r_squared(self) -> Result<f64, Failure> {
        Ok(1.0 - ratio(self.squared_error()?, self.variance().unwrap_or(0.0), "the target never varies")?)
    }
}

fn of_slices<'a>(
    metric: impl Metric<Regress>,
    truth: &'a [f64],
    predicted: &'a [f64],
    formula: impl FnOnce(Pairs<'a>) -> Result<f64, Failure>,
) -> Result<f64> {
    check_length("prediction", predicted.len(), truth.len())?;
    let value = formula(Pairs { truth, predicted, weights: None, total_weight: truth.len() as f64 });
    // A number that is not finite spoils the result, so only then is there any need to look for one.
    if !value.as_ref().is_ok_and(|value| value.is_finite()) {
        check_finite("true value", truth)?;
        check_finite("prediction", predicted)?;
    }
    match value.map_err(|failure| failure.into_error(&metric.name()))? {
        value if value.is_nan() => Err(undefined(&metric.name(), "it came out as NaN")),
        value => Ok(value),
    }
}

/// The [`MeanSquaredError`] of two slices of finite numbers.
pub fn mean_squared_error(truth: &[f64], predicted: &[f64]) -> Result<f64> {
    of_slices(MeanSquaredError, truth, predicted, Pairs::squared_error)
}

/// The [`Rmse`] of two slices of finite numbers.
pub fn rmse(truth: &[f64], predicted: &[f64]) -> Result<f64> {
    of_slices(Rmse, truth, predicted, Pairs::squared_error).map(f64::sqrt)
}

/// The [`MeanAbsoluteError`] of two slices of finite numbers.
pub fn mean_absolute_error(truth: &[f64], predicted: &[f64]) -> Result<f64> {
    of_slices(MeanAbsoluteError, truth, predicted, Pairs::absolute_error)
}

/// The [`RSquared`] of two slices of finite numbers. The order of the two matters.
///
/// ```
/// assert_eq!(woodhen_eval::metrics::r_squared(&[1.0, 3.0], &[1.0, 2.0])?, 0.5);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn r_squared(truth: &[f64], predicted: &[f64]) -> Result<f64> {
    of_slices(RSquared, truth, predicted, Pairs::r_squared)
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
    Pairs::of(evidence).squared_error(),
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
    Pairs::of(evidence).squared_error().map(f64::sqrt),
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
    Pairs::of(evidence).absolute_error(),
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
    Pairs::of(evidence).r_squared(),
    totals =
        |totals| (totals.variance() > 0.0).then(|| 1.0 - totals.mean_squared_error() / totals.variance())
);

impl ValueEvidence {
    /// The variance of the true values, which is the squared error of always predicting their mean.
    pub fn variance(&self) -> Option<f64> {
        Pairs::of(self).variance()
    }
}
