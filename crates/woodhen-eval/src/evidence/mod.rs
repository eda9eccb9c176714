//! True targets paired with predictions: what every metric is computed from.

mod classes;
mod values;

use std::{fmt::Debug, sync::Arc};

pub use classes::ClassEvidence;
use serde::Serialize;
pub use values::ValueEvidence;
pub(crate) use values::check_finite;
use woodhen_core::{Dataset, Error, Note, Result, Splitter, display::counted, role::Role, settings};
use woodhen_kernels::weights::RowWeights;

use crate::{
    Totals,
    metrics::{Metric, Needs},
};

/// The true targets of some rows. Pair them with predictions to get something that metrics can score.
///
/// The two sides go in through differently named calls, so they cannot be swapped by accident.
///
/// ```
/// use woodhen_eval::prelude::*;
///
/// let evidence = Truth::labels([1, 1, 1, 0])?.predicted([1, 0, 0, 0])?;
/// assert_eq!(evidence.score(Precision::of("1"))?, 1.0);
/// assert_eq!(evidence.score(Recall::of("1"))?, 1.0 / 3.0);
/// assert_eq!(Truth::values([1.0, 2.0])?.predicted([1.0, 4.0])?.score(MeanAbsoluteError)?, 1.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Truth<Y> {
    targets: Y,
    n_rows: usize,
    weights: Option<Vec<f64>>,
}

impl<Y> Truth<Y> {
    /// Gives each row a weight, which every metric honours.
    pub fn weights(self, weights: impl IntoIterator<Item = f64>) -> Result<Self> {
        let weights: Vec<f64> = weights.into_iter().collect();
        self.check_length("weight", weights.len())?;
        weights.iter().try_for_each(|&weight| settings::non_negative("a weight", weight))?;
        Ok(Self { weights: Some(weights), ..self })
    }

    fn of(targets: Y, data: &Dataset) -> Self {
        Self { targets, n_rows: data.n_rows(), weights: data.weights().map(<[f64]>::to_vec) }
    }

    fn check_length(&self, what: &str, length: usize) -> Result<()> {
        check_length(what, length, self.n_rows)
    }
}

pub(crate) fn check_length(what: &str, length: usize, n_rows: usize) -> Result<()> {
    if length == n_rows {
        return Ok(());
    }
    let (given, rows) = (counted(length, what), counted(n_rows, "true value"));
    Err(Error::data(format!("got {given} for {rows}; give one for each")))
}

/// True targets paired with predictions: [`ClassEvidence`] or [`ValueEvidence`].
pub trait Evidence: Clone + Debug + Serialize + Send + Sync {
    /// The role of the model that made the predictions.
    type Role: Scored<Evidence = Self>;

    /// The number of rows.
    fn n_rows(&self) -> usize;

    /// Each row's weight, if any were set.
    fn weights(&self) -> Option<&[f64]>;

    /// These rows, in this order. A row may repeat.
    ///
    /// # Panics
    /// If there is no such row.
    fn select(&self, rows: &[usize]) -> Self;

    /// Whether the two are about the same true targets, row by row.
    fn same_truth(&self, other: &Self) -> bool;

    /// Adds the rows of other evidence about the same target.
    fn append(&mut self, other: Self) -> Result<()>;

    /// One row's weight.
    #[inline]
    fn weight(&self, row: usize) -> f64 {
        self.weights().of_row(row)
    }

    /// The sum of the weights.
    fn total_weight(&self) -> f64 {
        self.weights().total(self.n_rows())
    }

    /// The value of a metric. If it has none here, the error is of kind `Undefined` and says why.
    fn score(&self, metric: impl Metric<Self::Role>) -> Result<f64> {
        match metric.measure(self)? {
            value if value.is_nan() => Err(crate::metrics::undefined(&metric.name(), "it came out as NaN")),
            value => Ok(value),
        }
    }
}

/// A role whose predictions can be scored: `Classify` or `Regress`.
pub trait Scored: Role {
    /// Targets paired with predictions.
    type Evidence: Evidence<Role = Self>;
    /// Sums over such pairs.
    type Totals: Totals<Role = Self>;

    /// Accuracy, or the root mean squared error.
    fn default_metric() -> Arc<dyn Metric<Self>>;

    /// Five folds, stratified for a classifier.
    fn default_splitter() -> Arc<dyn Splitter>;

    /// The targets and weights of a table in which every row has a target.
    fn truth(data: &Dataset) -> Result<Truth<Self::Targets>>;

    /// Each row's class, if there are classes.
    fn strata(truth: &Truth<Self::Targets>) -> Option<&[u32]>;

    /// Pairs some of the rows with their prediction, keeping what a metric `needs` of it. The notes name
    /// any classes that the model could not have predicted.
    fn pair(
        truth: &Truth<Self::Targets>,
        rows: &[usize],
        prediction: Self::Prediction,
        needs: Needs,
    ) -> Result<(Self::Evidence, Vec<Note>)>;

    /// Pairs every row with a predicted class or number, and nothing else.
    fn pair_targets(truth: Truth<Self::Targets>, predicted: Self::Targets) -> Result<Self::Evidence>;

    /// The loss on one row: 0-1 or squared.
    fn loss(evidence: &Self::Evidence, row: usize) -> f64;

    /// From several predictions for one row: the loss of their mode or mean, and their mean loss against it.
    fn bias_and_variance(rounds: &[Self::Evidence], row: usize) -> (f64, f64);
}

fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

/// Appends weights where either side may have none.
fn append_weights(weights: &mut Option<Vec<f64>>, n_rows: usize, more: Option<Vec<f64>>, n_more: usize) {
    if weights.is_some() || more.is_some() {
        weights.get_or_insert_with(|| vec![1.0; n_rows]).extend(more.unwrap_or_else(|| vec![1.0; n_more]));
    }
}
