use std::{fmt, ops::Range, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    memory, packed, reduce,
    watch::{Cancelled, Unwatched, Watch},
};

#[derive(Deserialize)]
struct Csr {
    n_columns: usize,
    starts: Vec<usize>,
    #[serde(with = "packed")]
    columns: Vec<u32>,
    #[serde(with = "packed")]
    values: Vec<f64>,
}

/// Why arrays do not describe a matrix in compressed sparse row form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CsrFault {
    /// The width does not fit a `u32`.
    TooWide,
    /// There is not one column index for each value.
    Lengths,
    /// The row starts do not rise from zero to the number of values.
    Starts,
    /// This row has a column index past the width.
    OutOfRange(usize),
    /// This row has a column index twice.
    Repeated(usize),
}

impl fmt::Display for CsrFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooWide => write!(f, "the width is over the limit of {}", u32::MAX),
            Self::Lengths => f.write_str("there must be one column index for each value"),
            Self::Starts => f.write_str("the row starts must rise from 0 to the number of values"),
            Self::OutOfRange(row) => write!(f, "row {row} has a column index past the width"),
            Self::Repeated(row) => write!(f, "row {row} has the same column index twice"),
        }
    }
}

/// A matrix in compressed sparse row form. Each row's column indices ascend. A stored value may be
/// zero or NaN.
#[derive(Clone)]
pub struct Sparse {
    pattern: Arc<Pattern>,
    values: Arc<Vec<f64>>,
}

/// Which cells are stored. Matrices that differ only in their values share it.
struct Pattern {
    n_columns: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
}

impl Csr {
    fn into_matrix(self) -> Sparse {
        let Self { n_columns, starts, columns, values } = self;
        Sparse { pattern: Arc::new(Pattern { n_columns, starts, columns }), values: Arc::new(values) }
    }
}

/// Whether every row ascends and stays within the width. Rows are too short to vectorise one by one, so this
/// counts the descents in all the columns, and asks whether those between rows account for them.
fn is_in_order(n_columns: usize, starts: &[usize], columns: &[u32]) -> bool {
    let task = |rows: Range<usize>| {
        let (starts, end) = (&starts[rows.start..=rows.end], starts[rows.end]);
        let Some(next) = columns.get(starts[0] + 1..end) else { return true };
        let mut descents = reduce::count_pairs(&columns[starts[0]..end - 1], next, |a, b| a >= b);
        for last in starts.windows(2).filter(|span| span[0] < span[1]).map(|span| span[1] - 1) {
            if columns[last] as usize >= n_columns {
                return false;
            }
            descents -= usize::from(last + 1 < end && columns[last] >= columns[last + 1]);
        }
        descents == 0
    };
    let n_rows = starts.len() - 1;
    reduce::in_order(n_rows, n_rows.div_ceil(1 + (columns.len() >> 17)), task, |a, b| a && b)
}

impl Sparse {
    /// Takes the three arrays without copying them, sorting any row that is out of order.
    pub fn new(
        n_columns: usize,
        starts: Vec<usize>,
        mut columns: Vec<u32>,
        mut values: Vec<f64>,
    ) -> Result<Self, CsrFault> {
        if u32::try_from(n_columns).is_err() {
            return Err(CsrFault::TooWide);
        }
        if columns.len() != values.len() {
            return Err(CsrFault::Lengths);
        }
        if starts.first() != Some(&0) || starts.last() != Some(&values.len()) || !starts.is_sorted() {
            return Err(CsrFault::Starts);
        }
        if is_in_order(n_columns, &starts, &columns) {
            return Ok(Csr { n_columns, starts, columns, values }.into_matrix());
        }
        let ascend = |row: &[u32]| row.windows(2).fold(true, |all, pair| all & (pair[0] < pair[1]));
        for (row, span) in starts.windows(2).enumerate() {
            let (columns, values) = (&mut columns[span[0]..span[1]], &mut values[span[0]..span[1]]);
            if !ascend(columns) {
                let mut cells: Vec<_> = columns.iter().copied().zip(values.iter().copied()).collect();
                cells.sort_unstable_by_key(|cell| cell.0);
                for (at, cell) in cells.into_iter().enumerate() {
                    (columns[at], values[at]) = cell;
                }
                if !ascend(columns) {
                    return Err(CsrFault::Repeated(row));
                }
            }
            if columns.last().is_some_and(|&last| last as usize >= n_columns) {
                return Err(CsrFault::OutOfRange(row));
            }
        }
        Ok(Csr { n_columns, starts, columns, values }.into_matrix())
    }

    /// A matrix with nothing stored.
    pub fn zeros(n_rows: usize, n_columns: usize) -> Self {
        Csr { n_columns, starts: vec![0; n_rows + 1], columns: vec![], values: vec![] }.into_matrix()
    }

    /// The number of rows.
    #[inline]
    pub fn n_rows(&self) -> usize {
        self.pattern.starts.len() - 1
    }

    /// The number of columns.
    #[inline]
    pub fn n_columns(&self) -> usize {
        self.pattern.n_columns
    }

    /// Where each row starts in [`columns`](Self::columns) and [`values`](Self::values), then their length.
    #[inline]
    pub fn starts(&self) -> &[usize] {
        &self.pattern.starts
    }

    /// The column of each stored value.
    #[inline]
    pub fn columns(&self) -> &[u32] {
        &self.pattern.columns
    }

    /// The stored values.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The columns and values stored for one row.
    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let span = self.pattern.starts[row]..self.pattern.starts[row + 1];
        (&self.pattern.columns[span.clone()], &self.values[span])
    }

    /// The stored cells of one row, as column and value.
    #[inline]
    pub fn cells(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone {
        let (columns, values) = self.row(row);
        columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    /// One cell.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let (columns, values) = self.row(row);
        columns.binary_search(&(column as u32)).map_or(0.0, |at| values[at])
    }

    /// Writes one row into `out`, which has a place for every column.
    pub fn read_row(&self, row: usize, out: &mut [f64]) {
        out.fill(0.0);
        self.cells(row).for_each(|(column, value)| out[column] = value);
    }

    /// The row, column and value of the first stored cell that passes `test`.
    pub fn find(&self, test: impl Fn(f64) -> bool + Sync) -> Option<(usize, usize, f64)> {
        let at = super::position(self.values(), test)?;
        let row = self.starts().partition_point(|&start| start <= at) - 1;
        Some((row, self.columns()[at] as usize, self.values()[at]))
    }

    /// The same cells holding other values, one for each of [`values`](Self::values).
    pub fn with_values(&self, values: Vec<f64>) -> Self {
        assert_eq!(values.len(), self.values().len());
        Self { pattern: self.pattern.clone(), values: Arc::new(values) }
    }

    /// The transpose, whose rows are this matrix's columns.
    pub fn transposed(&self) -> Self {
        self.transposed_watched(&Unwatched).expect("nobody can cancel")
    }

    /// As [`transposed`](Self::transposed), unless `watch` cancels.
    pub fn transposed_watched(&self, watch: &dyn Watch) -> Result<Self, Cancelled> {
        let mut starts = vec![0; self.n_columns() + 1];
        for columns in self.columns().chunks(1 << 16) {
            watch.advance(0)?;
            columns.iter().for_each(|&column| starts[column as usize + 1] += 1);
        }
        (1..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
        let mut next = starts.clone();
        let mut columns = memory::zeroed(self.values().len());
        let mut values = memory::zeroed(self.values().len());
        let mut ask_at = 0;
        for row in 0..self.n_rows() {
            // Few cells at a time, since each of the first can touch a new page.
            if self.starts()[row] >= ask_at {
                watch.advance(0)?;
                ask_at = self.starts()[row] + 128;
            }
            for (column, value) in self.cells(row) {
                (columns[next[column]], values[next[column]]) = (row as u32, value);
                next[column] += 1;
            }
        }
        Ok(Csr { n_columns: self.n_rows(), starts, columns, values }.into_matrix())
    }
}

/// Builds a [`Sparse`] matrix row by row.
pub struct SparseBuilder(Csr);

impl SparseBuilder {
    /// Starts a matrix with room for `capacity` values.
    pub fn new(n_columns: usize, capacity: usize) -> Self {
        let (columns, values) = (memory::with_capacity(capacity), memory::with_capacity(capacity));
        Self(Csr { n_columns, starts: vec![0], columns, values })
    }

    /// Adds a cell to the current row, in any order. A zero is not stored.
    #[inline]
    pub fn push(&mut self, column: usize, value: f64) {
        if value != 0.0 {
            self.0.columns.push(column as u32);
            self.0.values.push(value);
        }
    }

    /// Closes the current row.
    #[inline]
    pub fn end_row(&mut self) {
        self.0.starts.push(self.0.values.len());
    }

    /// The matrix of the closed rows.
    ///
    /// # Panics
    /// If a row is still open, or has a column twice or past the width.
    pub fn finish(self) -> Sparse {
        let Csr { n_columns, starts, columns, values } = self.0;
        Sparse::new(n_columns, starts, columns, values).expect("well-formed rows")
    }
}

impl fmt::Debug for Sparse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sparse({} x {}, {} stored)", self.n_rows(), self.n_columns(), self.values().len())
    }
}

impl Serialize for Sparse {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Csr<'a> {
            n_columns: usize,
            starts: &'a [usize],
            #[serde(with = "packed")]
            columns: &'a [u32],
            #[serde(with = "packed")]
            values: &'a [f64],
        }
        let Pattern { n_columns, starts, columns } = &*self.pattern;
        Csr { n_columns: *n_columns, starts, columns, values: &self.values }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Sparse {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Csr { n_columns, starts, columns, values } = Csr::deserialize(deserializer)?;
        Self::new(n_columns, starts, columns, values).map_err(de::Error::custom)
    }
}
