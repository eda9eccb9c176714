//! What a fit or an evaluation wants its user to know.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::display::{counted, listed, quoted};

/// Something that did not stop the work but bears on its result. Reports print their notes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Note {
    /// Rows were left out because their target is missing.
    MissingTargets {
        /// How many.
        rows: usize,
    },
    /// A solver stopped at its limit.
    NotConverged {
        /// What was being fitted.
        model: String,
        /// The iterations that it ran.
        iterations: usize,
        /// What to change.
        cure: String,
    },
    /// A column had no value in any training row.
    EmptyColumn {
        /// Its name.
        column: String,
    },
    /// Test rows held categories that no training row did.
    UnseenCategories {
        /// The column that held them.
        column: String,
        /// Their names.
        categories: Vec<String>,
    },
    /// Test rows held a class that no training row did, so it could not be predicted.
    UnseenClass {
        /// Its name.
        class: String,
    },
    /// Anything else, as a phrase.
    Other(String),
}

impl Note {
    /// Merges repeats, as from several folds, keeping the order of first appearance.
    pub fn merged(notes: impl IntoIterator<Item = Note>) -> Vec<Note> {
        let mut merged: Vec<Note> = Vec::new();
        for note in notes {
            if !merged.iter_mut().any(|kept| kept.absorb(&note)) {
                merged.push(note);
            }
        }
        for note in &mut merged {
            if let Self::UnseenCategories { categories, .. } = note {
                categories.sort();
                categories.dedup();
            }
        }
        merged
    }

    fn absorb(&mut self, other: &Note) -> bool {
        match (self, other) {
            (
                Self::UnseenCategories { column, categories },
                Self::UnseenCategories { column: other, categories: more },
            ) if column == other => {
                categories.extend_from_slice(more);
                true
            }
            (Self::NotConverged { model, .. }, Self::NotConverged { model: other, .. }) => model == other,
            (this, other) => this == other,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingTargets { rows } => write!(f, "left out {} with no target", counted(*rows, "row")),
            Self::NotConverged { model, iterations, cure } => {
                write!(f, "{model} did not converge in {}; {cure}", counted(*iterations, "iteration"))
            }
            Self::EmptyColumn { column } => write!(f, "column {} was empty in training", quoted(column)),
            Self::UnseenCategories { column, categories } => {
                let (column, categories) = (quoted(column), listed(categories));
                write!(f, "column {column} has categories that were absent from training: {categories}")
            }
            Self::UnseenClass { class } => {
                write!(f, "class {} was tested but absent from training", quoted(class))
            }
            Self::Other(text) => f.write_str(text),
        }
    }
}
