//! The result of an evaluation, with its evidence.

mod classes;
mod interval;
mod values;

use std::{fmt, sync::Arc};

pub use classes::Mistake;
pub use interval::Interval;
use serde::{Serializer, ser::SerializeStruct};
pub use values::Residual;
use woodhen_core::{
    Dataset, Folds, Monitor, Note, Result, Split, Texts,
    display::{Table, counted, quoted},
    role::{Classify, Regress},
};

use crate::{
    Evidence, Score, Scored,
    metrics::Metric,
    score::{Pooled, figure, figure_or_dash},
};

/// How well a classifier did.
pub type ClassificationReport = Report<Classify>;

/// How well a regressor did.
pub type RegressionReport = Report<Regress>;

/// How well a model did on rows that it had not seen, from [`cross_validate`](crate::cross_validate) or
/// [`evaluate`](crate::evaluate).
///
/// It keeps every test prediction, so any metric can be asked for afterwards. It prints the usual
/// figures, and serialises with serde.
#[derive(Clone)]
pub struct Report<R: Scored> {
    tested: Pooled<R::Evidence>,
    /// For each test row, where it stood in the user's table.
    rows: Vec<usize>,
    row_names: Option<Texts>,
    groups: Option<Vec<u32>>,
    distinct_rows: usize,
    /// The mean number of training rows, unless the model came fitted.
    training_rows: Option<f64>,
    target: String,
    notes: Vec<Note>,
    /// That of the data, which can cancel resampling.
    monitor: Monitor,
}

impl<R: Scored> Report<R> {
    pub(crate) fn of_folds(folds: &Folds, tested: Pooled<R::Evidence>, notes: Vec<Note>) -> Self {
        let (splits, n_rows) = (folds.splits(), folds.data().n_rows());
        let size = |split: &Split| {
            if split.trains_on_the_rest() { n_rows - split.test().len() } else { split.train(n_rows).len() }
        };
        let training_rows = Some(splits.iter().map(size).sum::<usize>() as f64 / splits.len() as f64);
        let rows: Vec<usize> = splits.iter().flat_map(Split::test).copied().collect();
        Self { training_rows, ..Self::new(folds.data(), &rows, tested, notes) }
    }

    pub(crate) fn of_test_set(data: &Dataset, tested: Pooled<R::Evidence>, notes: Vec<Note>) -> Self {
        Self::new(data, &Vec::from_iter(0..data.n_rows()), tested, notes)
    }

    fn new(data: &Dataset, rows: &[usize], tested: Pooled<R::Evidence>, notes: Vec<Note>) -> Self {
        let mut seen = vec![false; data.n_rows()];
        Self {
            tested,
            rows: rows.iter().map(|&row| data.source_row(row)).collect(),
            row_names: data.row_names().map(|names| rows.iter().map(|&row| names.get(row)).collect()),
            groups: data.groups().map(|groups| rows.iter().map(|&row| groups.codes()[row]).collect()),
            distinct_rows: rows.iter().filter(|&&row| !std::mem::replace(&mut seen[row], true)).count(),
            training_rows: None,
            target: data.target_name().unwrap_or_default().to_owned(),
            notes,
            monitor: data.monitor().clone(),
        }
    }

    /// A metric's value over all folds and on each. If it has none, the error says why.
    pub fn score(&self, metric: impl Metric<R>) -> Result<Score> {
        Score::new(&metric, &self.tested)
    }

    /// The truth and the out-of-fold prediction of every test row, one fold after another.
    pub fn evidence(&self) -> &R::Evidence {
        &self.tested.evidence
    }

    /// The evidence of each fold.
    pub fn folds(&self) -> impl ExactSizeIterator<Item = R::Evidence> {
        self.tested.folds()
    }

    /// The number of folds, which is 1 for a test set.
    pub fn n_folds(&self) -> usize {
        self.tested.ends.len()
    }

    /// For each row of the [`evidence`](Self::evidence), where it stood in the table before any rows were
    /// selected, counting from 0.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// For each row of the [`evidence`](Self::evidence), its name, if the table had row names.
    pub fn row_names(&self) -> Option<&Texts> {
        self.row_names.as_ref()
    }

    /// The name of what was predicted.
    pub fn target_name(&self) -> &str {
        &self.target
    }

    /// What the fits and the tests want the user to know.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// What was tested and how, as a phrase.
    pub fn title(&self) -> String {
        let (target, rows) = (quoted(&self.target), counted(self.distinct_rows, "row"));
        match self.n_folds() {
            1 => format!("Predicting {target}: tested on {rows}"),
            folds => format!("Predicting {target}: cross-validated on {rows} in {folds} folds"),
        }
    }

    /// The rows tested in a fold for each row trained on, which is how much the folds' models overlap.
    pub(crate) fn test_to_training_ratio(&self) -> Option<f64> {
        Some(self.rows.len() as f64 / self.n_folds() as f64 / self.training_rows?)
    }

    /// Whether a fold is large enough for its own score to mean something.
    pub(crate) fn has_fold_scores(&self) -> bool {
        self.n_folds() > 1 && self.rows.len() >= 2 * self.n_folds()
    }

    /// For each fold, the rows of the evidence that it tested.
    pub(crate) fn spans(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.tested.spans()
    }

    fn write_headline(&self, f: &mut fmt::Formatter<'_>, metrics: &[Arc<dyn Metric<R>>]) -> fmt::Result {
        let columns = if self.has_fold_scores() { &[0, 1, 2, 3][..] } else { &[0, 1, 3] };
        let pick = |cells: [String; 4]| columns.iter().map(move |&column| cells[column].clone());
        let mut rows = vec![["", "value", "sd over folds", "95% interval"].map(String::from)];
        for metric in metrics {
            let score = self.score(metric).ok();
            let interval = score.as_ref().and_then(|score| self.quick_interval(metric, score, 0.95));
            let (value, deviation) =
                (score.as_ref().map(|score| score.value), score.as_ref().and_then(Score::deviation));
            let interval =
                interval.map(|interval| format!("{} to {}", figure(interval.low), figure(interval.high)));
            rows.push([
                metric.name(),
                figure_or_dash(value),
                figure_or_dash(deviation),
                interval.unwrap_or_default(),
            ]);
        }
        if rows[1..].iter().all(|row| row[3].is_empty()) {
            rows[0][3].clear();
        }
        let mut table = Table::new(pick(rows.remove(0)));
        write!(f, "{}\n\n{}", self.title(), table.rows(rows.into_iter().map(pick)))
    }

    fn serialize_with<S: Serializer>(
        &self,
        serializer: S,
        metrics: &[Arc<dyn Metric<R>>],
    ) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Report", 8)?;
        fields.serialize_field("target", &self.target)?;
        let with_interval = |metric: &Arc<dyn Metric<R>>| {
            let score = self.score(metric).ok()?;
            Some((self.quick_interval(metric, &score, 0.95), score))
        };
        let (intervals, scores): (Vec<_>, Vec<_>) = metrics.iter().filter_map(with_interval).unzip();
        fields.serialize_field("scores", &scores)?;
        fields.serialize_field("intervals_95", &intervals)?;
        fields.serialize_field("notes", &self.notes)?;
        fields.serialize_field("rows", &self.rows)?;
        fields.serialize_field("row_names", &self.row_names().map(|names| Vec::from_iter(names.iter())))?;
        fields.serialize_field("fold_ends", &self.tested.ends)?;
        fields.serialize_field("evidence", self.evidence())?;
        fields.end()
    }

    /// For a metric that has a value on any rows, as a report always has some.
    fn always(&self, metric: impl Metric<R>) -> f64 {
        self.evidence().score(metric).unwrap_or(f64::NAN)
    }
}

impl<R: Scored> fmt::Debug for Report<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report")
            .field("title", &self.title())
            .field("notes", &self.notes)
            .finish_non_exhaustive()
    }
}
