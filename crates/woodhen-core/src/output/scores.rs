//! A number for each row and class, and a classifier's whole answer.

use std::{fmt, ops::Deref};

use ndarray::{Array2, ArrayView1};
use serde::Serialize;

use crate::{
    Error, Labels, Levels, Result,
    display::{Table, counted, listed, quoted},
};

/// A number for each row and class, with the classes' names. It derefs to the array of numbers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    classes: Levels,
    values: Array2<f64>,
}

/// [`ClassScores`] whose rows each add up to 1.
pub type Probabilities = ClassScores;

impl ClassScores {
    /// Names the columns of `values`, of which there must be one for each class and at least one.
    pub fn new(classes: Levels, values: Array2<f64>) -> Result<Self> {
        if values.ncols() != classes.len() || classes.is_empty() {
            let (columns, classes) = (counted(values.ncols(), "column"), counted(classes.len(), "class"));
            return Err(Error::data(format!("got {columns} of scores for {classes}; give one for each")));
        }
        let values =
            if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned() };
        Ok(Self { classes, values })
    }

    /// Like [`new`](Self::new), from the numbers row after row.
    pub fn from_rows(classes: Levels, values: Vec<f64>) -> Result<Self> {
        let shape = (values.len() / classes.len().max(1), classes.len());
        let ragged = |_| Error::data("the scores do not make whole rows; give one for each row and class");
        Self::new(classes, Array2::from_shape_vec(shape, values).map_err(ragged)?)
    }

    /// The class of each column.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The classes, in the shared form that a model keeps.
    pub fn levels(&self) -> &Levels {
        &self.classes
    }

    /// Each row's number for the named class.
    pub fn of(&self, class: &str) -> Result<ArrayView1<'_, f64>> {
        let absent =
            || format!("there is no class {}; the classes are {}", quoted(class), listed(self.classes()));
        let column = self.classes.find(class).ok_or_else(|| Error::data(absent()).with_value(class))?;
        Ok(self.values.column(column))
    }

    /// Each row's numbers.
    pub fn iter_rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.as_slice().expect("row-major since construction").chunks_exact(self.classes.len())
    }

    /// Each row's class of highest score, the first if several tie.
    pub fn top_classes(&self) -> Labels {
        Labels {
            classes: self.classes.clone(),
            indices: self.iter_rows().map(|row| Self::top(row) as u32).collect(),
        }
    }

    /// The position of the highest of one row's scores, the first if several tie.
    #[inline]
    pub fn top(scores: &[f64]) -> usize {
        let Some((&first, others)) = scores.split_first() else { return 0 };
        let (mut best, mut highest) = (0, first);
        for (class, &score) in (1..).zip(others) {
            best = std::hint::select_unpredictable(score > highest, class, best);
            highest = if score > highest { score } else { highest };
        }
        best
    }

    /// The numbers, row after row.
    pub fn into_rows(self) -> Vec<f64> {
        let length = self.values.len();
        // An array that was sliced in place still owns the cells around it.
        let (mut values, offset) = self.values.into_raw_vec_and_offset();
        values.drain(..offset.unwrap_or(0));
        values.truncate(length);
        values
    }

    /// The numbers, with a row for each row and a column for each class.
    pub fn into_array(self) -> Array2<f64> {
        self.values
    }
}

impl Deref for ClassScores {
    type Target = Array2<f64>;

    fn deref(&self) -> &Array2<f64> {
        &self.values
    }
}

impl fmt::Display for ClassScores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |(row, scores): (usize, &[f64])| {
            [row.to_string()]
                .into_iter()
                .chain(scores.iter().map(|score| format!("{score:.4}")))
                .collect::<Vec<_>>()
        };
        let header = ["row"].into_iter().chain(self.classes.iter().map(String::as_str));
        Table::new(header).rows(self.iter_rows().enumerate().map(cells)).fmt(f)
    }
}

/// Everything that a classifier says about some rows, from one pass over them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Classification {
    labels: Labels,
    probabilities: Probabilities,
    scores: Option<ClassScores>,
}

impl Classification {
    /// Predicts the most probable class, the first if several tie, and ranks by probability.
    pub fn new(probabilities: Probabilities) -> Self {
        Self { labels: probabilities.top_classes(), probabilities, scores: None }
    }

    /// For a model with its own rule for ties: each row's index must be a most probable class.
    pub fn with_labels(probabilities: Probabilities, indices: Vec<u32>) -> Result<Self> {
        if indices.len() != probabilities.nrows() {
            return Err(Error::data("there must be one label for each row of probabilities"));
        }
        Ok(Self { labels: Labels::new(probabilities.classes.clone(), indices)?, probabilities, scores: None })
    }

    /// Ranks by these scores, row after row, which do not saturate as probabilities do.
    pub fn with_scores(self, scores: Vec<f64>) -> Result<Self> {
        if scores.len() != self.probabilities.len() {
            return Err(Error::data("there must be one score for each probability"));
        }
        Ok(Self { scores: Some(ClassScores::from_rows(self.probabilities.classes.clone(), scores)?), ..self })
    }

    /// The predicted classes.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// The probability of each class.
    pub fn probabilities(&self) -> &Probabilities {
        &self.probabilities
    }

    /// Scores for ranking: within a class's column, a higher score means a likelier member.
    pub fn scores(&self) -> &ClassScores {
        self.scores.as_ref().unwrap_or(&self.probabilities)
    }

    /// The predicted classes, the probabilities, and the scores if they are not the probabilities.
    pub fn into_parts(self) -> (Labels, Probabilities, Option<ClassScores>) {
        (self.labels, self.probabilities, self.scores)
    }

    /// The predicted classes alone.
    pub fn into_labels(self) -> Labels {
        self.labels
    }

    /// The probabilities alone.
    pub fn into_probabilities(self) -> Probabilities {
        self.probabilities
    }

    /// The scores alone.
    pub fn into_scores(self) -> ClassScores {
        self.scores.unwrap_or(self.probabilities)
    }
}
