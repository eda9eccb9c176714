//! The fitted logistic regression.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Levels, Model, Note, Result, Row, Schema,
    display::{counted, write_notes},
    ndarray::{Array1, ArrayView2},
};
use woodhen_kernels::scoring::Affine;

use crate::{
    saving::saved_whole,
    scoring::{self, Kept, classify_by_log_scores},
};

/// Two classes need only the log-odds of the second.
pub(super) fn n_outputs(n_classes: usize) -> usize {
    if n_classes == 2 { 1 } else { n_classes }
}

/// A fitted [`LogisticRegression`](super::LogisticRegression). Its ranking scores are log-odds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct LogisticRegressionModel {
    pub(super) inputs: Schema,
    pub(super) classes: Levels,
    pub(super) scores: Affine,
    pub(super) iterations: usize,
    pub(super) notes: Vec<Note>,
}

impl LogisticRegressionModel {
    /// Each class's (rows) weight on each column. With two classes there is one row, for the log-odds of
    /// the second.
    pub fn coefficients(&self) -> ArrayView2<'_, f64> {
        scoring::by_output(self.scores.weights(), self.scores.shape().1)
    }

    /// The intercept of each row of [`coefficients`](Self::coefficients).
    pub fn intercepts(&self) -> Array1<f64> {
        self.scores.intercepts().into()
    }

    /// The iterations that the solver took.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Whether it stopped within its tolerance.
    pub fn converged(&self) -> bool {
        !self.notes.iter().any(|note| matches!(note, Note::NotConverged { .. }))
    }

    /// The classes that have no output of their own, and score zero.
    fn n_reference(&self) -> usize {
        self.classes.len() - self.scores.shape().1
    }

    fn is_consistent(&self) -> bool {
        self.scores.shape() == (self.inputs.n_columns(), n_outputs(self.classes.len()))
    }

    fn log_scores<K: Kept>(&self, data: &Dataset) -> Result<Vec<K>> {
        scoring::affine_scores(&self.scores, self.classes.len(), &self.inputs, data)
    }

    fn row_scorer(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        |row, scores| scoring::affine_row(&self.scores, row, scores)
    }
}

classify_by_log_scores!(LogisticRegressionModel);
saved_whole!(LogisticRegressionModel, classifier, "woodhen.logistic_regression");

impl fmt::Display for LogisticRegressionModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = scoring::weight_table(&self.scores, &self.inputs, &self.classes[self.n_reference()..]);
        write!(f, "Logistic regression, after {}\n{table}", counted(self.iterations, "iteration"))?;
        write_notes(f, &self.notes())
    }
}
