//! The section that says how well a model did.

use std::{collections::BTreeSet, sync::Arc};

use woodhen_core::display::quoted;
use woodhen_eval::{
    ClassificationReport, Evidence, RegressionReport, Report, Scored, figure, metrics::Metric,
};

use super::Section;
use crate::{
    Plot, calibration,
    draw::text::{aligned, amount, percent},
    plots::capitalised,
    precision_recall, residuals, roc,
};

const WORST_ROWS: usize = 8;
/// Past this many rows, an interval that needs a thousand resamples is left out.
const MOST_RESAMPLED_ROWS: usize = 20_000;

/// The report of a classifier or of a regressor.
pub trait Evaluation {
    /// What [`Section::evaluation`] gives.
    fn to_section(&self) -> Section;
}

impl Section {
    /// A report's scores with their intervals, its baseline, its notes, its figures and its worst rows.
    pub fn evaluation(report: &impl Evaluation) -> Self {
        report.to_section()
    }
}

fn headline<R: Scored>(report: &Report<R>, metrics: &[Arc<dyn Metric<R>>]) -> Section {
    let mut section = Section::new("How well it predicts").text(format!("{}.", report.title()));
    let is_quick = report.evidence().n_rows() <= MOST_RESAMPLED_ROWS || report.n_folds() > 1;
    for metric in metrics {
        let value = report.score(metric).map_or("undefined".into(), |score| figure(score.value));
        let interval = is_quick.then(|| report.interval(metric, 0.95).ok()).flatten();
        let interval = interval.map(|found| format!("95%: {} to {}", figure(found.low), figure(found.high)));
        section = section.fact(capitalised(&metric.name()), value, interval.unwrap_or_default());
    }
    section
}

fn row_label(row: usize, name: Option<&str>) -> String {
    name.map_or_else(|| row.to_string(), str::to_owned)
}

fn row_heading<R: Scored>(report: &Report<R>) -> &'static str {
    if report.row_names().is_some() { "Row" } else { "Row, from 0" }
}

impl Evaluation for ClassificationReport {
    fn to_section(&self) -> Section {
        let ((commonest, baseline), counts) = (self.baseline(), self.evidence().class_counts());
        let classes = self.classes().iter().zip(&counts).map(|(class, counts)| {
            let [precision, recall, f1] = [counts.precision(), counts.recall(), counts.f_score(1.0)]
                .map(|value| value.map_or("-".into(), figure));
            [class.clone(), precision, recall, f1, amount(counts.actual())]
        });
        let size = if self.evidence().weights().is_some() { "Weight" } else { "Rows" };
        let section = headline(self, &self.headline_metrics())
            .fact("Baseline accuracy", figure(baseline), format!("always {}", quoted(commonest)))
            .warnings(self.notes())
            .figure(self.plot())
            .attempts([
                ("ROC curve", roc(self)),
                ("precision-recall curve", precision_recall(self)),
                ("calibration curve", calibration(self)),
            ])
            .table("Each class", ["Class", "Precision", "Recall", "F1", size], classes);

        let mut mistakes = self.mistakes();
        // Repeated folds test a row more than once.
        let mut seen = BTreeSet::new();
        mistakes.retain(|mistake| seen.len() < WORST_ROWS && seen.insert(mistake.row));
        let rows = mistakes.iter().map(|mistake| {
            [
                row_label(mistake.row, mistake.row_name),
                mistake.actual.into(),
                mistake.predicted.into(),
                percent(mistake.confidence),
            ]
        });
        match mistakes.is_empty() {
            true => section,
            false => section.table(
                "The most confident mistakes",
                [row_heading(self), "True", "Predicted", "Confidence"],
                rows,
            ),
        }
    }
}

impl Evaluation for RegressionReport {
    fn to_section(&self) -> Section {
        let mut seen = BTreeSet::new();
        let worst = self.residuals().into_iter().filter(|found| seen.insert(found.row)).take(WORST_ROWS);
        let rmse = self.rmse();
        let rows = worst.map(|found| {
            let [actual, predicted, error] = [found.actual, found.predicted, found.actual - found.predicted]
                .map(|value| aligned(value, rmse));
            [row_label(found.row, found.row_name), actual, predicted, error]
        });
        headline(self, &self.headline_metrics())
            .fact("Baseline RMSE", figure(self.baseline()), "always the mean")
            .warnings(self.notes())
            .figure(self.plot())
            .figure(residuals(self))
            .table("The largest errors", [row_heading(self), "True", "Predicted", "Error"], rows)
    }
}
