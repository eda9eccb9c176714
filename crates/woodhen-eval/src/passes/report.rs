//! How well a model did on a source.

use std::fmt;

use serde::Serialize;
use woodhen_core::{
    Note, Result,
    display::{Table, counted, write_notes},
    role::{Classify, Regress},
};

use super::{Tested, Totals};
use crate::{
    Score, Scored,
    metrics::{
        Accuracy, BalancedAccuracy, ConfusionMatrix, Kappa, MeanAbsoluteError, Metric, RSquared, Rmse,
    },
    score::figure_or_dash,
};

/// How well a model did on the rows of a source, from [`cross_validate_in_passes`](super::cross_validate_in_passes)
/// or [`evaluate_in_passes`](super::evaluate_in_passes).
///
/// It keeps each fold's [`Totals`] and no predictions. It prints the usual figures, and serialises with serde.
#[derive(Clone, Debug, Serialize)]
#[serde(bound = "")]
pub struct TotalsReport<R: Scored> {
    totals: R::Totals,
    folds: Vec<R::Totals>,
    n_rows: usize,
    notes: Vec<Note>,
}

impl<R: Scored> TotalsReport<R> {
    pub(super) fn new(tests: Vec<Tested<R::Totals>>, missing_targets: usize) -> Result<Self> {
        let rows = missing_targets + tests.iter().map(|test| test.missing_targets).sum::<usize>();
        let skipped = (rows > 0).then_some(Note::MissingTargets { rows });
        let notes = Note::merged(skipped.into_iter().chain(tests.iter().flat_map(|test| test.notes.clone())));
        let n_rows = tests.iter().map(|test| test.n_rows).sum();
        let folds: Vec<R::Totals> = tests.into_iter().filter_map(|test| test.totals).collect();
        let mut totals = folds.first().ok_or_else(crate::validate::nothing_to_test)?.clone();
        folds[1..].iter().try_for_each(|fold| totals.merge(fold))?;
        Ok(Self { totals, folds, n_rows, notes })
    }

    /// A metric's value over all folds and on each. If it has none, the error says why.
    pub fn score(&self, metric: impl Metric<R>) -> Result<Score> {
        Score::of_folds(&metric, self.folds.iter().map(|fold| fold.score(&metric)), || {
            self.totals.score(&metric)
        })
    }

    /// The totals of all the test rows.
    pub fn totals(&self) -> &R::Totals {
        &self.totals
    }

    /// The totals of each fold.
    pub fn folds(&self) -> &[R::Totals] {
        &self.folds
    }

    /// The number of rows that were tested.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// What the fits and the tests want the user to know.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    fn write_headline(&self, f: &mut fmt::Formatter<'_>, metrics: &[&dyn Metric<R>]) -> fmt::Result {
        let (rows, width) = (counted(self.n_rows, "row"), if self.folds.len() == 1 { 2 } else { 3 });
        match self.folds.len() {
            1 => write!(f, "Tested on {rows}")?,
            folds => write!(f, "Cross-validated on {rows} in {folds} folds")?,
        }
        let line = |metric: &&dyn Metric<R>| {
            let score = self.score(metric).ok();
            let [value, deviation] =
                [score.as_ref().map(|score| score.value), score.and_then(|score| score.deviation())]
                    .map(figure_or_dash);
            [metric.name(), value, deviation].into_iter().take(width)
        };
        let mut table = Table::new(["", "value", "sd over folds"].into_iter().take(width));
        write!(f, "\n\n{}", table.rows(metrics.iter().map(line)))
    }
}

impl TotalsReport<Classify> {
    /// The share of the test rows whose class was predicted.
    pub fn accuracy(&self) -> f64 {
        self.totals.score(&Accuracy).unwrap_or(f64::NAN)
    }

    /// How often each class was predicted for each true class.
    pub fn confusion_matrix(&self) -> ConfusionMatrix {
        self.totals.clone()
    }
}

impl fmt::Display for TotalsReport<Classify> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_headline(f, &[&Accuracy, &BalancedAccuracy, &Kappa])?;
        write!(f, "\n\n{}", self.totals)?;
        write_notes(f, &self.notes)
    }
}

impl fmt::Display for TotalsReport<Regress> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_headline(f, &[&Rmse, &MeanAbsoluteError, &RSquared])?;
        write_notes(f, &self.notes)
    }
}
