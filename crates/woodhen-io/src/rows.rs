//! The cells that a parser has read, before they become a table.

use std::ops::Range;

use woodhen_core::{Dataset, Dense, Features, Names, Result, Sparse, Texts};
use woodhen_kernels::memory;

use crate::coded::Coded;

/// Cells grouped by how they are stored. A format uses the groups that it needs.
#[derive(Default)]
pub(crate) struct Rows {
    pub len: usize,
    /// Dense numbers, row after row.
    pub numbers: Vec<f64>,
    pub sparse: SparseRows,
    pub categories: Vec<Coded>,
    pub texts: Vec<Texts>,
    /// The rows that have a weight, in order.
    pub weights: Vec<(usize, f64)>,
    /// The columns with a cell that did not fit the kind that was guessed for them.
    pub misfits: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct SparseRows {
    /// Where each row starts, and then where the last ends. Empty if there are no sparse rows.
    pub starts: Vec<usize>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl SparseRows {
    /// Closes a row, which must hold no column twice. Returns the column that it does.
    pub fn end_row(&mut self) -> Result<(), u32> {
        if self.starts.is_empty() {
            self.starts.push(0);
        }
        let row = &self.columns[self.starts[self.starts.len() - 1]..];
        self.starts.push(self.columns.len());
        if row.is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let mut sorted = row.to_vec();
        sorted.sort_unstable();
        sorted.windows(2).find(|pair| pair[0] == pair[1]).map_or(Ok(()), |pair| Err(pair[0]))
    }

    #[inline]
    pub fn push(&mut self, column: usize, value: f64) {
        self.columns.push(column as u32);
        self.values.push(value);
    }

    fn append(&mut self, other: &Self, rows: Range<usize>) {
        let Some(starts) = other.starts.get(rows.start..rows.end + 1) else { return };
        let (cells, base) = (starts[0]..starts[rows.len()], self.columns.len());
        let wanted = &starts[usize::from(!self.starts.is_empty())..];
        self.starts.extend(wanted.iter().map(|start| start - cells.start + base));
        self.columns.extend_from_slice(&other.columns[cells.clone()]);
        self.values.extend_from_slice(&other.values[cells]);
    }

    pub fn finish(mut self, n_columns: usize) -> Result<Sparse> {
        self.starts.resize(self.starts.len().max(1), 0);
        Sparse::new(n_columns, fitted(self.starts), fitted(self.columns), fitted(self.values))
            .map_err(|fault| crate::malformed(format!("the sparse rows are malformed: {fault}")))
    }
}

impl Rows {
    /// No rows, with this many columns of categories and of text. Buffers are kept.
    pub fn reset(&mut self, (categories, texts): (usize, usize)) {
        self.len = 0;
        self.numbers.clear();
        self.sparse.starts.clear();
        self.sparse.columns.clear();
        self.sparse.values.clear();
        self.categories.resize_with(categories, Coded::default);
        self.categories.iter_mut().for_each(Coded::clear);
        self.texts.resize_with(texts, Texts::default);
        self.texts.iter_mut().for_each(Texts::clear);
        self.weights.clear();
        self.misfits.clear();
    }

    /// Gives empty rows room for `times` as many cells as `sample` has, since growing would hold two copies at once.
    pub fn reserve_like(&mut self, sample: &Self, times: f64) {
        fn room<T>(sample: &[T], times: f64, margin: f64) -> Vec<T> {
            // A margin that is never touched costs no memory, but the system refuses an absurd request.
            let (expected, gigabyte) = (sample.len() as f64 * times, ((1 << 30) / size_of::<T>()) as f64);
            memory::with_capacity((expected + (expected * margin).min(gigabyte)).min(4.0 * gigabyte) as usize)
        }
        self.numbers = room(&sample.numbers, times, 1.0);
        self.sparse.columns = room(&sample.sparse.columns, times, 1.0);
        self.sparse.values = room(&sample.sparse.values, times, 1.0);
        for (column, sample) in self.categories.iter_mut().zip(&sample.categories) {
            column.codes = room(&sample.codes, times, 0.25);
        }
        self.texts = sample.texts.iter().map(|sample| Texts::with_room_like(sample, 1.25 * times)).collect();
    }

    /// Adds some of another's rows.
    pub fn append(&mut self, other: &Self, rows: Range<usize>) {
        let width = other.numbers.len() / other.len.max(1);
        self.numbers.extend_from_slice(&other.numbers[rows.start * width..rows.end * width]);
        self.sparse.append(&other.sparse, rows.clone());
        for (column, other) in self.categories.iter_mut().zip(&other.categories) {
            column.append(other, rows.clone());
        }
        for (column, other) in self.texts.iter_mut().zip(&other.texts) {
            column.extend(rows.clone().map(|row| other.get(row)));
        }
        let weighted = &other.weights[other.weights.partition_point(|&(row, _)| row < rows.start)..];
        let weighted = weighted.iter().take_while(|&&(row, _)| row < rows.end);
        self.weights.extend(weighted.map(|&(row, weight)| (row - rows.start + self.len, weight)));
        self.len += rows.len();
    }
}

/// Dense numbers as a table whose columns can be shared out among the other columns of a file.
pub(crate) fn dense_table(numbers: Vec<f64>, n_rows: usize, names: Names) -> Result<Dataset> {
    let (matrix, mut features) = (Dense::new(fitted(numbers), n_rows, names.len()), Features::new());
    features.push_block(names, matrix);
    Dataset::new(n_rows, features)
}

fn fitted<T>(mut cells: Vec<T>) -> Vec<T> {
    cells.shrink_to_fit();
    cells
}
