//! A matrix with each value replaced by the number of its bin.

use std::ops::Range;

use rayon::prelude::*;

use crate::{
    matrix::{Dense, Float, Matrix, Sparse},
    memory,
    watch::{Cancelled, Watch},
    with_floats,
};

/// The most bins for a column's values. One more holds its missing cells.
pub const MOST_BINS: usize = 255;

/// The columns whose histograms fit the first-level cache together.
pub(super) const TILE: usize = 8;

/// How one column's values become bins.
#[derive(Clone, Debug, PartialEq)]
pub enum Coding {
    /// A number's bin is how many of these ascending cuts it is above.
    Cuts(Vec<f64>),
    /// The bin of each category.
    Table(Vec<u8>),
}

impl Coding {
    /// The bin of missing cells, which is the last.
    fn missing(&self) -> u8 {
        let bins = match self {
            Self::Cuts(cuts) => cuts.len() + 1,
            Self::Table(bins) => bins.iter().max().map_or(0, |&last| usize::from(last) + 1),
        };
        u8::try_from(bins).expect("at most MOST_BINS bins")
    }

    /// Bins several values side by side. No bin is past `missing`.
    #[inline(always)]
    fn code<const N: usize>(&self, missing: u8, values: [f64; N]) -> [u8; N] {
        let mut bins = [0; N];
        match self {
            Self::Cuts(cuts) if cuts.is_empty() => {}
            Self::Cuts(cuts) => {
                let mut size = cuts.len();
                while size > 1 {
                    let half = size / 2;
                    for (bin, &value) in bins.iter_mut().zip(&values) {
                        // SAFETY: `bin + size` never passes the number of cuts, and `half` is below `size`.
                        let above = value > unsafe { *cuts.get_unchecked(*bin + half) };
                        *bin = std::hint::select_unpredictable(above, *bin + half, *bin);
                    }
                    size -= half;
                }
                bins.iter_mut().zip(values).for_each(|(bin, value)| *bin += usize::from(value > cuts[*bin]));
            }
            Self::Table(table) => {
                bins = values.map(|code| table.get(code as usize).map_or(missing, |&bin| bin).into())
            }
        }
        std::array::from_fn(|at| if values[at].is_nan() { missing } else { bins[at] as u8 })
    }
}

pub(super) enum Cells {
    /// Every bin twice: by row for histograms, padded to whole tiles, and by column for partitions.
    Dense { by_row: Vec<u8>, by_column: Vec<u8> },
    /// For each stored value, its bin's place in a histogram.
    Sparse { matrix: Sparse, places: Vec<u32>, zeros: Vec<u8> },
}

/// The bins of a matrix. A histogram has a place for each bin of each column, column after column.
pub struct Binned {
    /// Every bin is below the number that `starts` gives its column, which histograms rely on for safety.
    pub(super) cells: Cells,
    pub(super) starts: Vec<usize>,
    n_rows: usize,
}

impl Binned {
    /// Bins each column by its coding. There must be fewer than 2^32 bins in all.
    pub fn new(matrix: &Matrix, codings: &[Coding], watch: &dyn Watch) -> Result<Self, Cancelled> {
        assert_eq!(codings.len(), matrix.n_columns());
        let missing: Vec<u8> = codings.iter().map(Coding::missing).collect();
        let mut starts = vec![0];
        missing.iter().for_each(|&last| starts.push(starts[starts.len() - 1] + usize::from(last) + 1));
        assert!(u32::try_from(starts[codings.len()]).is_ok());
        let cells = match matrix {
            Matrix::Dense(matrix) => dense(matrix, codings, &missing, watch)?,
            Matrix::Sparse(matrix) => {
                let bin = |column: usize, value: f64| codings[column].code(missing[column], [value])[0];
                let place = |(&column, &value): (&u32, &f64)| {
                    starts[column as usize] as u32 + u32::from(bin(column as usize, value))
                };
                let mut places = memory::zeroed(matrix.values().len());
                places.par_chunks_mut(4096).enumerate().try_for_each(|(piece, out)| {
                    let cells = matrix.columns()[piece * 4096..].iter().zip(&matrix.values()[piece * 4096..]);
                    out.iter_mut().zip(cells).for_each(|(out, cell)| *out = place(cell));
                    watch.advance(0)
                })?;
                let zeros = (0..codings.len()).map(|column| bin(column, 0.0)).collect();
                Cells::Sparse { matrix: matrix.clone(), places, zeros }
            }
        };
        Ok(Self { cells, starts, n_rows: matrix.n_rows() })
    }

    /// The places in a histogram.
    pub fn n_bins(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// One column's places in a histogram. The last is for missing cells.
    #[inline]
    pub fn bins(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    /// Moves the rows whose bin in `column` goes left to the front, keeping the order of both sides, and
    /// counts them.
    pub fn partition(
        &self,
        rows: &mut [u32],
        spare: &mut [u32],
        column: usize,
        goes_right: &[bool; 256],
    ) -> usize {
        match &self.cells {
            Cells::Dense { by_column, .. } => {
                let bins = &by_column[column * self.n_rows..][..self.n_rows];
                stable_partition(rows, spare, |row| goes_right[usize::from(bins[row])])
            }
            Cells::Sparse { matrix, places, zeros } => stable_partition(rows, spare, |row| {
                let found = matrix.row(row).0.binary_search(&(column as u32));
                let stored = |at: usize| places[matrix.starts()[row] + at] as usize - self.starts[column];
                goes_right[found.map_or(zeros[column].into(), stored)]
            }),
        }
    }
}

#[inline(always)]
fn stable_partition(rows: &mut [u32], spare: &mut [u32], goes_right: impl Fn(usize) -> bool) -> usize {
    let (spare, mut n_right) = (&mut spare[..rows.len()], 0);
    for at in 0..rows.len() {
        let row = rows[at];
        // SAFETY: `n_right` is at most `at`, which is below the length of both slices.
        unsafe { (*rows.get_unchecked_mut(at - n_right), *spare.get_unchecked_mut(n_right)) = (row, row) };
        n_right += usize::from(goes_right(row as usize));
    }
    let n_left = rows.len() - n_right;
    rows[n_left..].copy_from_slice(&spare[..n_right]);
    n_left
}

fn dense(matrix: &Dense, codings: &[Coding], missing: &[u8], watch: &dyn Watch) -> Result<Cells, Cancelled> {
    const SIDE_BY_SIDE: usize = 8;
    const PIECE: usize = 512;
    let (n_rows, width, padded) = (matrix.n_rows(), codings.len(), codings.len().next_multiple_of(TILE));
    let (mut by_row, mut by_column) = (memory::zeroed(n_rows * padded), memory::zeroed(n_rows * width));
    let mut pieces: Vec<Vec<&mut [u8]>> = (0..n_rows.div_ceil(PIECE)).map(|_| vec![]).collect();
    for column in by_column.chunks_mut(n_rows) {
        pieces.iter_mut().zip(column.chunks_mut(PIECE)).for_each(|(piece, bins)| piece.push(bins));
    }
    by_row.par_chunks_mut(PIECE * padded).zip(pieces).enumerate().try_for_each(
        |(piece, (rows, columns))| {
            let last = rows.len() / padded - 1;
            for (column, out) in columns.into_iter().enumerate() {
                with_floats!(matrix.values(), values => {
                    let values = &values[piece * PIECE * width + column..];
                    for (first, out) in (0..).step_by(SIDE_BY_SIDE).zip(out.chunks_mut(SIDE_BY_SIDE)) {
                        let group = std::array::from_fn(|at| values[(first + at).min(last) * width].to_f64());
                        let bins: [u8; SIDE_BY_SIDE] = codings[column].code(missing[column], group);
                        for (at, (out, bin)) in out.iter_mut().zip(bins).enumerate() {
                            (*out, rows[(first + at) * padded + column]) = (bin, bin);
                        }
                    }
                });
            }
            watch.advance(0)
        },
    )?;
    Ok(Cells::Dense { by_row, by_column })
}
