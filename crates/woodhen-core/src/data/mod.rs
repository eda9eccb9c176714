//! [`Dataset`] and what it is made of.

mod align;
mod categorical;
mod coder;
mod column;
mod construct;
mod features;
mod levels;
mod matrix;
mod names;
mod notation;
mod part;
mod picks;
mod roles;
mod schema;
mod select;
mod summary;
mod texts;
mod training;
mod value;

use std::{fmt, sync::Arc};

pub use categorical::Categorical;
pub(crate) use categorical::{greatest, tally};
use column::parse_number;
pub use column::{Column, Kind};
pub use features::Features;
pub use levels::Levels;
pub(crate) use matrix::not_finite;

pub use names::{MAX_COLUMNS, Names};
pub use notation::Notation;
pub use part::Block;
pub use schema::Schema;
pub use summary::{ColumnSummary, Contents, Summary};
pub use texts::Texts;
pub use training::{ClassWeights, Training};
pub use value::{ColumnRef, Label, LabelKey, Quantity, Value};

use crate::{Error, Monitor, Result, display::counted};

/// How a fitted model finds its columns in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// By name, ignoring other columns.
    ByName,
    /// By position, with the width checked: the names are placeholders, as for an array.
    ByPosition,
    /// By name, where names are the indices of a sparse file and an absent index is all zeros.
    ByIndex,
}

/// A table of named feature columns, with an optional target, row weights, groups and row names.
///
/// Columns are numeric (dense `f32` or `f64`, or sparse), ordinal, categorical or text, and any cell
/// may be missing. Cloning it and selecting rows or columns share the cells instead of copying them.
/// It prints as a summary of each column.
///
/// ```
/// use woodhen_core::{Column, Dataset};
///
/// let birds = Dataset::from_columns([
///     ("species", Column::categorical(["Adelie", "Gentoo", "Adelie"])),
///     ("mass", Column::numeric([Some(3750.0), Some(5200.0), None])),
/// ])?
/// .with_target("species")?;
/// assert_eq!((birds.n_rows(), birds.n_columns()), (3, 1));
/// assert_eq!(birds.labels()?.classes(), ["Adelie", "Gentoo"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    table: Arc<features::Table>,
    matching: Matching,
    /// Each row's position before any selection, for messages and reports.
    source_rows: picks::Picks,
    target: Option<Arc<(String, Column)>>,
    weights: Option<Arc<Vec<f64>>>,
    groups: Option<Categorical>,
    row_names: Option<Texts>,
    monitor: Monitor,
    inside_pipeline: bool,
}

impl Dataset {
    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.source_rows.len()
    }

    /// The number of feature columns. The target is not one.
    pub fn n_columns(&self) -> usize {
        self.table.names.len()
    }

    /// The names of the feature columns. Unnamed columns are `x0`, `x1` and so on.
    pub fn names(&self) -> &Names {
        &self.table.names
    }

    /// What a feature column holds.
    pub fn kind(&self, column: impl Into<ColumnRef>) -> Result<Kind> {
        let (part, _) = self.table.locate(self.names().position(column)?);
        Ok(self.table.parts[part].kind())
    }

    /// The cells of one feature column. To visit many, [`blocks`](Self::blocks) is faster.
    pub fn column(&self, column: impl Into<ColumnRef>) -> Result<Column> {
        let (part, within) = self.table.locate(self.names().position(column)?);
        Ok(self.table.parts[part].column(within))
    }

    /// The position and kind of each column that is not numeric.
    pub fn non_numeric(&self) -> impl Iterator<Item = (usize, Kind)> {
        let kinds = self.table.parts.iter().zip(&self.table.ends).map(|(part, end)| (end - 1, part.kind()));
        kinds.filter(|(_, kind)| *kind != Kind::Numeric)
    }

    /// The dense numeric columns in which every cell is missing.
    fn empty_columns(&self) -> impl Iterator<Item = usize> {
        let parts = self.table.parts.iter().enumerate();
        parts.flat_map(move |(at, part)| {
            part.empty_columns().map(move |within| self.table.span(at).start + within)
        })
    }

    /// Whether any column is stored sparse.
    pub fn is_sparse(&self) -> bool {
        self.table.parts.iter().any(|part| matches!(part.block, Block::Sparse(_)))
    }

    /// How a fitted model finds its columns here.
    pub fn matching(&self) -> Matching {
        self.matching
    }

    /// Says how a fitted model should find its columns here. Readers and constructors set this.
    pub fn with_matching(self, matching: Matching) -> Self {
        Self { matching, ..self }
    }

    /// Where a row stood before any rows were selected, counting from 0.
    pub fn source_row(&self, row: usize) -> usize {
        self.source_rows.get(row)
    }

    /// A row as messages name it: by its row name, else by its position before any selection.
    pub fn describe_row(&self, row: usize) -> String {
        match self.row_names.as_ref().and_then(|names| names.get(row)) {
            Some(name) => format!("row {}", crate::display::quoted(name)),
            None => format!("row {} (counting from 0)", self.source_row(row)),
        }
    }

    /// Has all work on this data, and on whatever is made from it, report to `monitor`.
    pub fn with_monitor(self, monitor: Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Where work on this data reports its progress and learns that it is cancelled.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Whether a pipeline's earlier steps were fitted on these very rows, so that none of them is truly unseen.
    pub fn is_inside_pipeline(&self) -> bool {
        self.inside_pipeline
    }

    pub(crate) fn inside_pipeline(&self, after_steps: bool) -> Self {
        Self { inside_pipeline: self.inside_pipeline || after_steps, ..self.clone() }
    }

    /// The same rows, target, weights, groups and row names with other feature columns.
    pub fn with_features(&self, features: Features) -> Result<Self> {
        let matching =
            if self.matching == Matching::ByPosition { Matching::ByPosition } else { Matching::ByName };
        Ok(Self { table: Arc::new(features.finish(self.n_rows())?), matching, ..self.clone() })
    }
}

/// Refuses a `length` of things, each called `what`, that is not one for each of `n_rows` rows.
pub fn check_length(what: &str, length: usize, n_rows: usize) -> Result<()> {
    if length == n_rows {
        return Ok(());
    }
    let (given, rows) = (counted(length, what), counted(n_rows, "row"));
    Err(Error::data(format!("got {given} for {rows}; give one for each row")))
}

impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(f)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset")
            .field("n_rows", &self.n_rows())
            .field("columns", self.names())
            .field("target", &self.target_name())
            .finish_non_exhaustive()
    }
}
