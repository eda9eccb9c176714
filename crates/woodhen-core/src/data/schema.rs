//! What a fitted model remembers of its training table.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Dataset, Kind, Levels, Matching, Names};
use crate::{Error, ErrorKind, Note, Result};

/// Stops a column of IDs from filling memory as batches are united.
const MOST_CATEGORIES: usize = 1 << 20;

/// The columns that a model was fitted on: their names, kinds and categories. Cheap to clone.
///
/// [`align`](Self::align) finds them in any other table.
///
/// ```
/// use woodhen_core::{Column, Dataset, Schema};
///
/// let column = |number: f64| Column::numeric([number]);
/// let inputs = Schema::of(&Dataset::from_columns([("a", column(1.0)), ("b", column(2.0))])?);
/// let other = Dataset::from_columns([("b", column(20.0)), ("id", column(7.0)), ("a", column(10.0))])?;
/// assert_eq!(inputs.align(&other)?.to_array()?.as_slice(), Some(&[10.0, 20.0][..]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct Schema {
    names: Names,
    /// In column order. Numeric columns are left out because there may be millions.
    non_numeric: Arc<[(usize, Kind)]>,
    /// Ascending. These are numeric only for want of a cell that says otherwise.
    empty: Arc<[usize]>,
    positional: bool,
    target: Option<String>,
    missing_targets: usize,
    /// Ascending. Absent if every column is needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    needed: Option<Arc<[usize]>>,
}

impl Schema {
    /// The columns of `data` as they are. A model takes its schema from [`Training`](crate::Training).
    pub fn of(data: &Dataset) -> Self {
        Self {
            names: data.names().clone(),
            non_numeric: data.non_numeric().collect(),
            empty: data.empty_columns().collect(),
            positional: data.matching() == Matching::ByPosition,
            target: data.target_name().map(str::to_owned),
            missing_targets: 0,
            needed: None,
        }
    }

    /// Counts more training rows as left out for having no target.
    pub fn with_missing_targets(self, rows: usize) -> Self {
        Self { missing_targets: self.missing_targets.saturating_add(rows), ..self }
    }

    /// Says that the model reads only these columns. A table with names may then lack the others, or hold
    /// anything in them. A position past the last column is ignored.
    pub fn needing_only(self, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut needed: Vec<usize> =
            columns.into_iter().filter(|&column| column < self.n_columns()).collect();
        needed.sort_unstable();
        needed.dedup();
        Self { needed: Some(needed.into()), ..self }
    }

    /// Needs no more than `first` does, if that is a model of the same columns that alone reads them.
    pub(crate) fn needing_as(self, first: &Self) -> Self {
        match first.needed.is_some() && self.names == first.names {
            true => Self { needed: first.needed.clone(), ..self },
            false => self,
        }
    }

    /// The columns of two batches of one table together, with the categories of both.
    pub fn union(&self, other: &Self) -> Result<Self> {
        let refuse = |problem: &str| {
            let cure = "give every batch the same columns, of the same kinds, in the same order";
            Error::new(ErrorKind::Columns, format!("{problem}; {cure}"))
        };
        if self.names != other.names {
            return Err(refuse("the batches have different columns"));
        }
        let mut columns: Vec<usize> =
            self.non_numeric.iter().chain(&*other.non_numeric).map(|entry| entry.0).collect();
        columns.sort_unstable();
        columns.dedup();
        let unite = |column: usize| match (self.kind(column), other.kind(column)) {
            (Kind::Categorical(a), Kind::Categorical(b)) => match a.union(b) {
                both if both.len() > MOST_CATEGORIES => {
                    let message =
                        format!("the batches hold over {MOST_CATEGORIES} categories; drop it if it is an ID");
                    Err(Error::new(ErrorKind::Limit, message).in_column(self.names.get(column)))
                }
                both => Ok((column, Kind::Categorical(both))),
            },
            (a, b) if a == b => Ok((column, a.clone())),
            _ => Err(refuse("the batches hold this in different ways").in_column(self.names.get(column))),
        };
        let non_numeric = columns.into_iter().map(unite).collect::<Result<_>>()?;
        let empty = self.empty.iter().copied().filter(|&column| other.was_empty(column)).collect();
        Ok(Self { non_numeric, empty, ..self.clone() }.with_missing_targets(other.missing_targets))
    }

    /// The same columns, with `categories` for each unordered categorical one.
    pub(crate) fn with_categories(&self, categories: impl Fn(usize) -> Levels) -> Self {
        let replace = |(column, kind): &(usize, Kind)| match kind {
            Kind::Categorical(_) => (*column, Kind::Categorical(categories(*column))),
            other => (*column, other.clone()),
        };
        Self { non_numeric: self.non_numeric.iter().map(replace).collect(), ..self.clone() }
    }

    /// The number of columns.
    pub fn n_columns(&self) -> usize {
        self.names.len()
    }

    /// The names of the columns.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// What one column holds.
    pub fn kind(&self, column: usize) -> &Kind {
        self.slot(column).map_or(&Kind::Numeric, |slot| &self.non_numeric[slot].1)
    }

    /// The position and kind of each column that is not numeric, in order.
    pub fn non_numeric(&self) -> &[(usize, Kind)] {
        &self.non_numeric
    }

    /// The positions given to [`needing_only`](Self::needing_only), ascending, if there were any.
    pub fn needed(&self) -> Option<&[usize]> {
        self.needed.as_deref()
    }

    /// Whether the model reads this column.
    pub fn needs(&self, column: usize) -> bool {
        self.needed().is_none_or(|needed| needed.binary_search(&column).is_ok())
    }

    /// The error for asking about a column of the wrong kind, ending in "so" and the `consequence`.
    pub fn wrong_kind(&self, column: usize, consequence: &str) -> Error {
        let message = format!("this column is {}, so {consequence}", self.kind(column));
        Error::new(ErrorKind::Columns, message).in_column(self.names.get(column))
    }

    /// The name of the training table's target.
    pub fn target_name(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// Whether the columns had no names, and so match by position.
    pub fn is_positional(&self) -> bool {
        self.positional
    }

    /// Whether the two have the same names, kinds and categories, in the same order.
    pub fn same_columns(&self, other: &Self) -> bool {
        self.names == other.names && self.non_numeric == other.non_numeric
    }

    /// A column's position among those that are not numeric.
    #[inline]
    pub(crate) fn slot(&self, column: usize) -> Option<usize> {
        self.non_numeric.binary_search_by_key(&column, |entry| entry.0).ok()
    }

    /// A cell of a numeric column as a number. Words are an error, unless the column was empty in training:
    /// it may always have been one of words, and then they are as good as missing.
    pub(crate) fn number(&self, column: usize, text: &str) -> Result<f64> {
        match super::parse_number(text) {
            Err(_) if self.was_empty(column) => Ok(f64::NAN),
            parsed => parsed,
        }
    }

    pub(super) fn was_empty(&self, column: usize) -> bool {
        self.empty.binary_search(&column).is_ok()
    }

    pub(crate) fn note(&self) -> Option<Note> {
        (self.missing_targets > 0).then_some(Note::MissingTargets { rows: self.missing_targets })
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(remote = "Schema")]
        struct Unchecked {
            names: Names,
            non_numeric: Arc<[(usize, Kind)]>,
            empty: Arc<[usize]>,
            positional: bool,
            target: Option<String>,
            missing_targets: usize,
            #[serde(default)]
            needed: Option<Arc<[usize]>>,
        }
        let schema = Unchecked::deserialize(deserializer)?;
        let placed = |(column, kind): &(usize, Kind)| *column < schema.n_columns() && *kind != Kind::Numeric;
        let needed = schema.needed().unwrap_or_default();
        let valid = schema.non_numeric.iter().all(placed)
            && schema.non_numeric.is_sorted_by(|a, b| a.0 < b.0)
            && needed.is_sorted_by(|a, b| a < b)
            && needed.iter().all(|&column| column < schema.n_columns());
        if valid { Ok(schema) } else { Err(de::Error::custom("the column kinds do not fit the columns")) }
    }
}
