//! The parts of a report that are about classes.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer};
use woodhen_core::{
    ClassScores, Result,
    display::{Table, number, quoted, write_notes},
    role::Classify,
};

use super::Report;
use crate::{
    Evidence,
    metrics::{Accuracy, BalancedAccuracy, ClassCounts, ConfusionMatrix, Kappa, Metric, RocAuc},
    score::{figure, figure_or_dash},
};

/// A row whose class was not predicted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Mistake<'a> {
    /// Where it stood in the table, counting from 0.
    pub row: usize,
    /// Its name, if the table had row names.
    pub row_name: Option<&'a str>,
    /// Its true class.
    pub actual: &'a str,
    /// The class that was predicted.
    pub predicted: &'a str,
    /// The probability given to the predicted class.
    pub confidence: f64,
}

impl Report<Classify> {
    /// The share of the test rows whose class was predicted.
    pub fn accuracy(&self) -> f64 {
        self.always(Accuracy)
    }

    /// The commonest class of the test rows, and the accuracy of always predicting it.
    pub fn baseline(&self) -> (&str, f64) {
        let totals: Vec<f64> = self.evidence().class_counts().iter().map(ClassCounts::actual).collect();
        let commonest = ClassScores::top(&totals);
        (&self.classes()[commonest], totals[commonest] / self.evidence().total_weight())
    }

    /// Every class that is true of a test row or known to the model.
    pub fn classes(&self) -> &[String] {
        self.evidence().classes()
    }

    /// How often each class was predicted for each true class.
    pub fn confusion_matrix(&self) -> ConfusionMatrix {
        self.evidence().confusion_matrix()
    }

    /// The rows that went wrong, the most confident first.
    pub fn mistakes(&self) -> Vec<Mistake<'_>> {
        let (evidence, classes) = (self.evidence(), self.classes());
        let wrong = evidence
            .probabilities()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|(at, _)| !evidence.is_right(*at));
        let mut mistakes = Vec::from_iter(wrong.map(|(at, shares)| Mistake {
            row: self.rows[at],
            row_name: self.row_names().and_then(|names| names.get(at)),
            actual: &classes[evidence.truth()[at] as usize],
            predicted: &classes[evidence.predicted()[at] as usize],
            confidence: shares[evidence.predicted()[at] as usize],
        }));
        mistakes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence).then(a.row.cmp(&b.row)));
        mistakes
    }

    /// The metrics that the report prints and serialises.
    pub fn headline_metrics(&self) -> Vec<Arc<dyn Metric<Classify>>> {
        let mut metrics: Vec<Arc<dyn Metric<Classify>>> =
            vec![Arc::new(Accuracy), Arc::new(BalancedAccuracy), Arc::new(Kappa)];
        if let [_, second] = self.classes() {
            metrics.push(Arc::new(RocAuc::of(second)));
        }
        metrics
    }
}

impl Serialize for Report<Classify> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_with(serializer, &self.headline_metrics())
    }
}

impl fmt::Display for Report<Classify> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_headline(f, &self.headline_metrics())?;
        let ((commonest, baseline), counts) = (self.baseline(), self.evidence().class_counts());
        write!(f, "\nBaseline: always predicting {} has accuracy {}.", quoted(commonest), figure(baseline))?;
        if let ([first, second], [_, counts]) = (self.classes(), &counts[..]) {
            let [sensitivity, specificity] = [counts.recall(), counts.specificity()].map(figure_or_dash);
            let (first, second) = (quoted(first), quoted(second));
            write!(
                f,
                "\nWith {second} as positive, sensitivity is {sensitivity} and specificity {specificity};"
            )?;
            write!(f, " for {first} they swap.")?;
        }
        let rows = self.classes().iter().zip(&counts).map(|(class, counts)| {
            let [precision, recall, f1] =
                [counts.precision(), counts.recall(), counts.f_score(1.0)].map(figure_or_dash);
            [class.clone(), precision, recall, f1, number(counts.actual())]
        });
        let size = if self.evidence().weights().is_some() { "weight" } else { "rows" };
        write!(f, "\n\n{}", Table::new(["class", "precision", "recall", "F1", size]).rows(rows))?;
        write!(f, "\n\n{}", self.confusion_matrix())?;
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        write_notes(f, &self.notes)
    }
}
