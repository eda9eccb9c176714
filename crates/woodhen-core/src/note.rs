//! What a fit or an evaluation wants its user to know.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::display::{counted, listed, quoted};

/// Something that did not stop the work but bears on its result. Reports print their notes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
        let (mut merged, mut places) = (Vec::new(), foldhash::HashMap::default());
        for note in notes {
            let place = *places.entry(note.subject()).or_insert(merged.len());
            match (merged.get_mut(place), note) {
                (None, note) => merged.push(note),
                (
                    Some(Self::UnseenCategories { categories, .. }),
                    Self::UnseenCategories { categories: more, .. },
                ) => categories.extend(more),
                _ => {}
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

    /// The note without the details in which its repeats may differ.
    fn subject(&self) -> Self {
        match self {
            Self::UnseenCategories { column, .. } => {
                Self::UnseenCategories { column: column.clone(), categories: Vec::new() }
            }
            Self::NotConverged { model, .. } => {
                Self::NotConverged { model: model.clone(), iterations: 0, cure: String::new() }
            }
            other => other.clone(),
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
