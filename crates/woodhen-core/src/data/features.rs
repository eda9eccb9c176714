//! The feature columns of a table, and how transformers and readers put them together.

use std::ops::Range;

use super::{Block, Dataset, Kind, MAX_COLUMNS, Names, Notation, names::overlaps, part::Part, picks::Picks};
use crate::{Error, ErrorKind, Result, display::counted};

/// Finished feature columns.
#[derive(Debug)]
pub(crate) struct Table {
    pub names: Names,
    pub parts: Vec<Part>,
    /// The column after each part's last.
    pub ends: Vec<usize>,
}

impl Table {
    /// The part that holds a column, and the column's position within it.
    pub fn locate(&self, column: usize) -> (usize, usize) {
        let at = self.ends.partition_point(|&end| end <= column);
        (at, column - self.span(at).start)
    }

    pub fn span(&self, part: usize) -> Range<usize> {
        self.ends[part] - self.parts[part].columns.len()..self.ends[part]
    }
}

/// Collects feature columns from left to right, without copying cells.
///
/// ```
/// use woodhen_core::{Column, Dataset, Features};
///
/// let birds = Dataset::from_columns([("mass", Column::numeric([3750.0, 4200.0]))])?;
/// let mut features = Features::new();
/// features.keep(&birds, 0..1).push("heavy", Column::categorical([false, true]));
/// assert_eq!(birds.with_features(features)?.names(), ["mass", "heavy"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Features {
    pieces: Vec<(Names, Part)>,
}

impl Features {
    /// No columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one column.
    pub fn push(&mut self, name: impl Into<String>, column: impl Into<Block>) -> &mut Self {
        self.push_block(Names::new([name]), column)
    }

    /// Adds a block with a name for each of its columns.
    pub fn push_block(&mut self, names: Names, block: impl Into<Block>) -> &mut Self {
        self.push_part(names, Part::whole(block.into()))
    }

    pub(crate) fn push_part(&mut self, names: Names, part: Part) -> &mut Self {
        self.pieces.push((names, part));
        self
    }

    /// Says how the numbers of the block that was added last were written.
    pub fn written(&mut self, notation: Notation) -> &mut Self {
        if let Some((_, part)) = self.pieces.last_mut().filter(|(_, part)| part.kind() == Kind::Numeric) {
            part.notation = notation;
        }
        self
    }

    /// Adds a range of another table's columns as they are.
    pub fn keep(&mut self, data: &Dataset, columns: Range<usize>) -> &mut Self {
        let table = &data.table;
        for (at, within) in overlaps(&table.ends, columns) {
            let start = table.span(at).start;
            let names = table.names.slice(start + within.start..start + within.end);
            self.push_part(names, table.parts[at].with_columns(&Picks::Range(within)));
        }
        self
    }

    /// Adds the listed columns of another table as they are. They must exist.
    pub(crate) fn keep_listed(&mut self, data: &Dataset, columns: &[usize]) -> &mut Self {
        let table = &data.table;
        for run in columns.chunk_by(|&a, &b| table.locate(a).0 == table.locate(b).0) {
            let at = table.locate(run[0]).0;
            let within: Picks = run.iter().map(|column| column - table.span(at).start).collect();
            let spans = run.chunk_by(|&a, &b| a + 1 == b).map(|span| span[0]..span[0] + span.len());
            let names = Names::concat(spans.map(|span| table.names.slice(span)));
            self.push_part(names, table.parts[at].with_columns(&within));
        }
        self
    }

    /// The rows of the first column, if there is one.
    pub(crate) fn n_rows(&self) -> Option<usize> {
        self.pieces.first().map(|(_, part)| part.rows.len())
    }

    pub(crate) fn finish(mut self, n_rows: usize) -> Result<Table> {
        for (names, part) in &self.pieces {
            if names.len() != part.columns.len() {
                let (names, columns) = (counted(names.len(), "name"), counted(part.columns.len(), "column"));
                return Err(Error::new(
                    ErrorKind::Columns,
                    format!("got {names} for {columns}; give one each"),
                ));
            }
            if !names.is_empty() {
                super::check_length("cell", part.rows.len(), n_rows)
                    .map_err(|error| error.in_column(names.get(0)))?;
            }
        }
        self.pieces.retain(|(names, _)| !names.is_empty());
        let (names, parts): (Vec<Names>, Vec<Part>) = self.pieces.into_iter().unzip();
        let names = match <[Names; 1]>::try_from(names) {
            Ok([only]) => only,
            Err(several) => Names::concat(several),
        };
        if names.len() > MAX_COLUMNS {
            let message = format!("{} columns are over the limit of {MAX_COLUMNS}", names.len());
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let running_total = |end: &mut usize, part: &Part| {
            *end += part.columns.len();
            Some(*end)
        };
        Ok(Table { names, ends: parts.iter().scan(0, running_total).collect(), parts })
    }
}
