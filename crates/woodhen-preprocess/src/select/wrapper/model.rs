//! The chosen columns, and the way to them.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Model, Note, Result,
    display::{Table, number, write_notes},
};
use woodhen_eval::Score;

use super::search::Direction;
use crate::select::kept::{Kept, keeps_columns};

/// The best set of columns that a search found at one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SelectionStep {
    /// How many columns there were after this step.
    pub n_columns: usize,
    /// The position among the model's inputs of the column that was added or removed. The first step of
    /// an elimination scores all the columns, and has none.
    pub column: Option<usize>,
    /// The cross-validated score after this step.
    pub score: Score,
    /// False for a last step that was not good enough, and so ended the search.
    pub taken: bool,
}

/// A fitted [`ForwardSelection`](super::ForwardSelection) or [`BackwardElimination`](super::BackwardElimination).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SelectionModel {
    pub(super) kept: Kept,
    pub(super) direction: Direction,
    pub(super) steps: Vec<SelectionStep>,
    pub(super) notes: Vec<Note>,
}

impl SelectionModel {
    /// The score at each number of columns, in the order of the search.
    pub fn steps(&self) -> &[SelectionStep] {
        &self.steps
    }

    /// The cross-validated score of the kept columns. It is optimistic, because they were chosen for it.
    pub fn score(&self) -> &Score {
        &self.steps.iter().rfind(|step| step.taken).unwrap_or(&self.steps[0]).score
    }

    fn is_sound(&self) -> bool {
        let exists = |step: &SelectionStep| step.column.is_none_or(|at| at < self.kept.inputs.n_columns());
        self.kept.is_sound() && !self.steps.is_empty() && self.steps.iter().all(exists)
    }
}

keeps_columns!(
    SelectionModel,
    "woodhen.feature_selection",
    fn own_notes(&self) -> Vec<Note> {
        self.notes.clone()
    }
);

impl fmt::Display for SelectionModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = if self.direction == Direction::Forward { "added" } else { "removed" };
        let mut table = Table::new([change, "columns", &self.score().metric, "sd", ""]).left(4);
        table.rows(self.steps.iter().map(|step| {
            [
                step.column
                    .map_or("(none)".into(), |column| self.kept.inputs.names().get(column).into_owned()),
                step.n_columns.to_string(),
                number(step.score.value),
                step.score.deviation().map_or("-".into(), number),
                if step.taken { "" } else { "not taken" }.into(),
            ]
        }));
        write!(f, "{}: {}\n{table}", self.direction, self.kept.summary())?;
        write_notes(f, &self.notes())
    }
}
