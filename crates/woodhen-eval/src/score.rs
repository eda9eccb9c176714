//! A metric's value over several folds.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{ErrorKind, Result, display::number};

use crate::{
    Evidence, Scored,
    metrics::{Metric, Needs, Scale},
};

/// A metric's value over the folds of a cross-validation, and on each.
///
/// The value comes from all the test rows pooled, which stays right when a fold has few rows of a class
/// (Forman and Scholz, 2010). A ranking metric such as ROC AUC is instead the mean over the folds on which
/// it has a value, because two models' scores are not comparable; it is pooled only if no fold has one,
/// as under leave-one-out, which biases it downwards. A total counts the table once, however often it is tested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The metric's name.
    pub metric: String,
    /// Whether a higher value is better.
    pub higher_is_better: bool,
    /// The value over all folds.
    pub value: f64,
    /// The value on each fold that has one.
    pub folds: Vec<Option<f64>>,
}

impl Score {
    pub(crate) fn new<R: Scored>(metric: &dyn Metric<R>, tested: &Pooled<R::Evidence>) -> Result<Self> {
        let passes = if metric.scale() == Scale::Total { tested.passes() } else { 1.0 };
        let folds = tested.folds().map(|fold| fold.score(metric));
        Self::of_folds(metric, folds, || Ok(tested.evidence.score(metric)? / passes))
    }

    /// From the metric's value on each fold, and on all their rows `pooled`.
    pub(crate) fn of_folds<R: Scored>(
        metric: &dyn Metric<R>,
        folds: impl Iterator<Item = Result<f64>>,
        pooled: impl FnOnce() -> Result<f64>,
    ) -> Result<Self> {
        let if_defined = |value: Result<f64>| match value {
            Err(error) if error.kind() == ErrorKind::Undefined => Ok(None),
            value => value.map(Some),
        };
        let folds: Vec<Option<f64>> = folds.map(if_defined).collect::<Result<_>>()?;
        let value = match mean(&defined(&folds)) {
            Some(mean) if metric.needs() == Needs::Ranking || folds.len() == 1 => mean,
            _ => pooled()?,
        };
        Ok(Self { metric: metric.name(), higher_is_better: metric.higher_is_better(), value, folds })
    }

    /// The standard deviation over the folds, if at least two have a value.
    pub fn deviation(&self) -> Option<f64> {
        variance(&defined(&self.folds)).map(f64::sqrt)
    }

    /// The number of folds on which the metric has no value.
    pub fn n_undefined_folds(&self) -> usize {
        self.folds.iter().filter(|fold| fold.is_none()).count()
    }

    /// The value, negated if lower is better, so that the highest merit is always the best.
    pub fn merit(&self) -> f64 {
        if self.higher_is_better { self.value } else { -self.value }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.metric, figure(self.value))?;
        if let Some(deviation) = self.deviation() {
            write!(f, " (sd {} over folds)", figure(deviation))?;
        }
        match self.n_undefined_folds() {
            0 => Ok(()),
            count if count == self.folds.len() => f.write_str(" (pooled, since no fold has a value alone)"),
            count => write!(f, " (no value on {count} of {} folds)", self.folds.len()),
        }
    }
}

/// The test rows of every fold, one fold after another.
#[derive(Clone, Debug)]
pub(crate) struct Pooled<E> {
    pub evidence: E,
    /// The row after each fold's last.
    pub ends: Vec<usize>,
    table_rows: usize,
}

impl<E: Evidence> Pooled<E> {
    /// There is at least one fold.
    pub fn new(folds: Vec<E>, table_rows: usize) -> Result<Self> {
        let mut folds = folds.into_iter();
        let mut evidence = folds.next().expect("at least one fold");
        let mut ends = vec![evidence.n_rows()];
        for fold in folds {
            evidence.append(fold)?;
            ends.push(evidence.n_rows());
        }
        Ok(Self { evidence, ends, table_rows })
    }

    /// How many times over the table was tested, and at least once.
    pub fn passes(&self) -> f64 {
        (self.evidence.n_rows() as f64 / self.table_rows as f64).max(1.0)
    }

    pub fn spans(&self) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> {
        (0..self.ends.len())
            .map(|fold| fold.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[fold])
    }

    pub fn folds(&self) -> impl ExactSizeIterator<Item = E> {
        self.spans().map(|span| self.evidence.select(&Vec::from_iter(span)))
    }
}

pub(crate) fn defined(values: &[Option<f64>]) -> Vec<f64> {
    values.iter().flatten().copied().collect()
}

pub(crate) fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The sample variance, if there are at least two values and it is a number.
pub(crate) fn variance(values: &[f64]) -> Option<f64> {
    // Measuring from the first value keeps the variance of equal values exactly zero.
    let shifted: Vec<f64> = values.iter().map(|value| value - values[0]).collect();
    let mean = mean(&shifted)?;
    let variance =
        shifted.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64;
    variance.is_finite().then_some(variance)
}

/// A score as tables print it: four decimals where those say enough, so that columns line up.
pub fn figure(value: f64) -> String {
    if value == 0.0 || (0.001..10.0).contains(&value.abs()) {
        format!("{:.4}", value + 0.0)
    } else {
        number(value)
    }
}

pub(crate) fn figure_or_dash(value: Option<f64>) -> String {
    value.map_or_else(|| "-".into(), figure)
}
