//! True numbers paired with predicted ones.

use std::sync::Arc;

use serde::Serialize;
use woodhen_core::{Dataset, Error, KFold, Note, Result, Splitter, role::Regress};
use woodhen_kernels::reduce;

use super::{Evidence, Scored, Truth, append_weights, pick};
use crate::metrics::{Metric, Needs, Rmse};

pub(crate) fn check_finite(what: &str, values: &[f64]) -> Result<()> {
    reduce::position(values, |value| !value.is_finite()).map_or(Ok(()), |row| {
        Err(Error::data(format!("the {what} of row {row} is {}; it must be finite", values[row])))
    })
}

fn finite(what: &str, values: impl IntoIterator<Item = f64>) -> Result<Vec<f64>> {
    let values: Vec<f64> = values.into_iter().collect();
    check_finite(what, &values).map(|()| values)
}

impl Truth<Vec<f64>> {
    /// Each row's true number.
    pub fn values(values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let targets = finite("true value", values)?;
        Ok(Self { n_rows: targets.len(), targets, weights: None })
    }

    /// Pairs the truth with each row's predicted number.
    pub fn predicted(self, values: impl IntoIterator<Item = f64>) -> Result<ValueEvidence> {
        let predicted = finite("prediction", values)?;
        self.check_length("prediction", predicted.len())?;
        Ok(ValueEvidence { truth: self.targets, predicted, weights: self.weights })
    }
}

/// Each row's true and predicted number, from [`Truth::values`] or a report.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ValueEvidence {
    truth: Vec<f64>,
    predicted: Vec<f64>,
    weights: Option<Vec<f64>>,
}

impl ValueEvidence {
    /// Each row's true number.
    pub fn truth(&self) -> &[f64] {
        &self.truth
    }

    /// Each row's predicted number.
    pub fn predicted(&self) -> &[f64] {
        &self.predicted
    }

    /// One row's true number less its predicted one.
    pub fn residual(&self, row: usize) -> f64 {
        self.truth[row] - self.predicted[row]
    }
}

impl Evidence for ValueEvidence {
    type Role = Regress;

    fn n_rows(&self) -> usize {
        self.truth.len()
    }

    fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    fn select(&self, rows: &[usize]) -> Self {
        let weights = self.weights().map(|weights| pick(weights, rows));
        Self { truth: pick(&self.truth, rows), predicted: pick(&self.predicted, rows), weights }
    }

    fn same_truth(&self, other: &Self) -> bool {
        self.truth == other.truth
    }

    fn append(&mut self, other: Self) -> Result<()> {
        append_weights(&mut self.weights, self.truth.len(), other.weights, other.truth.len());
        self.truth.extend(other.truth);
        self.predicted.extend(other.predicted);
        Ok(())
    }
}

impl Scored for Regress {
    type Evidence = ValueEvidence;
    type Totals = crate::ErrorTotals;

    fn default_metric() -> Arc<dyn Metric<Self>> {
        Arc::new(Rmse)
    }

    fn default_splitter() -> Arc<dyn Splitter> {
        Arc::new(KFold::new(5))
    }

    fn truth(data: &Dataset) -> Result<Truth<Vec<f64>>> {
        Ok(Truth::of(data.target_values()?, data))
    }

    fn strata(_: &Truth<Vec<f64>>) -> Option<&[u32]> {
        None
    }

    fn pair(
        truth: &Truth<Vec<f64>>,
        rows: &[usize],
        prediction: Vec<f64>,
        _: Needs,
    ) -> Result<(ValueEvidence, Vec<Note>)> {
        let weights = truth.weights.as_ref().map(|weights| pick(weights, rows));
        let tested = Truth { targets: pick(&truth.targets, rows), n_rows: rows.len(), weights };
        Ok((tested.predicted(prediction)?, Vec::new()))
    }

    fn pair_targets(truth: Truth<Vec<f64>>, predicted: Vec<f64>) -> Result<ValueEvidence> {
        truth.predicted(predicted)
    }

    fn loss(evidence: &ValueEvidence, row: usize) -> f64 {
        evidence.residual(row).powi(2)
    }

    fn bias_and_variance(rounds: &[ValueEvidence], row: usize) -> (f64, f64) {
        let residuals = || rounds.iter().map(|round| round.residual(row));
        let mean = residuals().sum::<f64>() / rounds.len() as f64;
        (
            mean * mean,
            residuals().map(|residual| (residual - mean).powi(2)).sum::<f64>() / rounds.len() as f64,
        )
    }
}
