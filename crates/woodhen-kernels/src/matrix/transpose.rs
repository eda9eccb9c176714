//! Rows as columns.

use rayon::prelude::*;

use super::Float;
use crate::{
    memory,
    watch::{Cancelled, Unwatched, Watch},
};

/// The transpose of a row-major matrix whose rows have `width` cells.
///
/// ```
/// let columns = woodhen_kernels::matrix::transposed(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3);
/// assert_eq!(columns, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
/// ```
pub fn transposed<T: Float>(values: &[T], width: usize) -> Vec<T> {
    transposed_watched(values, width, &Unwatched).expect("nobody can cancel")
}

/// As [`transposed`], unless `watch` cancels.
pub fn transposed_watched<T: Float>(
    values: &[T],
    width: usize,
    watch: &dyn Watch,
) -> Result<Vec<T>, Cancelled> {
    const BAND: usize = 16;
    const BLOCK: usize = 128;
    const TASK_CELLS: usize = 1 << 16;
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let (n_rows, mut cells) = (values.len() / width, memory::zeroed(values.len()));
    let bands =
        cells.par_chunks_mut(BAND * n_rows).enumerate().with_min_len(TASK_CELLS.div_ceil(BAND * n_rows));
    bands.try_for_each(|(band, columns)| {
        for (block, rows) in values.chunks(BLOCK * width).enumerate() {
            watch.advance(0)?;
            for (column, at) in columns.chunks_exact_mut(n_rows).zip(BAND * band..) {
                let cells = column[BLOCK * block..].iter_mut().zip(rows.chunks_exact(width));
                cells.for_each(|(cell, row)| *cell = row[at]);
            }
        }
        Ok(())
    })?;
    Ok(cells)
}
