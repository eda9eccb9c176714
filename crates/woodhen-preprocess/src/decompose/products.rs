//! A table times a narrow matrix, in `f64` whatever its storage.

use std::ops::Range;

use woodhen_core::{Dense, Matrix, Monitor, Result, Sparse};
use woodhen_kernels::{
    linalg::{View, axpy_with, product},
    matrix::{Floats, transposed},
    memory, reduce,
    scoring::{Affine, Dots},
    simd::{self, Cpu},
    tasks::for_chunks,
};

/// The rows of a dense table that fit in cache together.
pub fn tile_rows(n_columns: usize) -> usize {
    ((1 << 16) / n_columns).clamp(16, 1024)
}

/// The table's transpose times `right`, whose rows have `width` entries.
pub fn transposed_times(table: &Dense, right: &[f64], width: usize, monitor: &Monitor) -> Result<Vec<f64>> {
    let right = View::new(right, table.n_rows(), width);
    let of_tile = |rows: Range<usize>| {
        Ok(product(tile(table, rows.clone(), &mut Vec::new()).t(), right.rows(rows))
            .to_vec_watched(monitor)?)
    };
    reduce::try_in_order(table.n_rows(), tile_rows(table.n_columns()).max(64), of_tile, reduce::added)
}

/// The table times `right`, whose rows have `width` entries. A dense table has any `centre` subtracted.
pub fn times(
    table: &Matrix,
    centre: &[f64],
    right: &[f64],
    width: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    match table {
        Matrix::Dense(table) => dense_times(table, centre, right, width, monitor),
        Matrix::Sparse(table) => sparse_times(table, right, width, monitor),
    }
}

/// As [`times`], for a dense table.
pub fn dense_times(
    table: &Dense,
    centre: &[f64],
    right: &[f64],
    width: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    // Tiles of one height, and an even number of them, keep the threads busy to the end.
    let n_tiles = table.n_rows().div_ceil(tile_rows(table.n_columns()));
    let height = table.n_rows().div_ceil(if n_tiles > 1 { n_tiles.next_multiple_of(2) } else { 1 }).max(1);
    let centred =
        (!centre.is_empty()).then(|| Affine::new(centre.to_vec(), right.to_vec(), vec![0.0; width]));
    let (whole, right) = (Matrix::Dense(table.clone()), View::new(right, table.n_columns(), width));
    let mut out = memory::zeroed(table.n_rows() * width);
    for_chunks(&mut out, height * width, |at, out| {
        let rows = at * height..at * height + out.len() / width;
        match &centred {
            Some(affine) => affine.write_rows(&whole, rows, out),
            None => product(tile(table, rows, &mut Vec::new()), right).write(out),
        }
        monitor.check()
    })?;
    Ok(out)
}

/// A symmetric matrix times each of a few vectors, which lie one after another.
pub fn symmetric_times(matrix: &[f64], size: usize, vectors: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
    let (count, zeros, mut out) = (vectors.len() / size, vec![0.0; size], vec![0.0; vectors.len()]);
    let (dots, height) =
        (Dots { centre: &zeros, by_output: vectors, offsets: &zeros[..count] }, tile_rows(size) / 4 * 4);
    for_chunks(&mut out, height * count, |at, out| {
        dots.write(&matrix[at * height * size..], out);
        monitor.check()
    })?;
    Ok(transposed(&out, count))
}

/// Some rows as `f64`.
fn tile<'a>(table: &'a Dense, rows: Range<usize>, buffer: &'a mut Vec<f64>) -> View<'a, f64> {
    let (width, cells) = (table.n_columns(), rows.start * table.n_columns()..rows.end * table.n_columns());
    let values = match table.values() {
        Floats::F64(values) => &values[cells],
        Floats::F32(values) => {
            buffer.clear();
            simd::vectorize(
                #[inline(always)]
                |_| buffer.extend(values[cells].iter().map(|&cell| f64::from(cell))),
            );
            buffer
        }
    };
    View::new(values, rows.len(), width)
}

/// The table times `right`, whose rows have `width` entries.
pub fn sparse_times(table: &Sparse, right: &[f64], width: usize, monitor: &Monitor) -> Result<Vec<f64>> {
    let height = ((1 << 15) * table.n_rows() / (table.values().len() + 1)).clamp(1, 4096);
    let mut out = memory::zeroed(table.n_rows() * width);
    for_chunks(&mut out, height * width, |at, out| {
        simd::vectorize(
            #[inline(always)]
            |cpu| sparse_rows(cpu, table, at * height, right, width, out),
        );
        monitor.check()
    })?;
    Ok(out)
}

#[inline(always)]
fn sparse_rows(cpu: Cpu, table: &Sparse, first: usize, right: &[f64], width: usize, out: &mut [f64]) {
    for (row, mut out) in (first..).zip(out.chunks_exact_mut(width)) {
        table.prefetch_past(row);
        // The sums of a strip of the row stay in registers.
        while !out.is_empty() {
            let (row, right) = (table.row(row), &right[width - out.len()..]);
            out = match out.len() {
                16.. => strip::<16, 1>(cpu, row, right, width, out),
                8.. => strip::<8, 2>(cpu, row, right, width, out),
                4.. => strip::<4, 4>(cpu, row, right, width, out),
                2.. => strip::<2, 4>(cpu, row, right, width, out),
                _ => strip::<1, 4>(cpu, row, right, width, out),
            };
        }
    }
}

/// Fills the first `N` entries of `out`, and gives the rest.
#[inline(always)]
fn strip<'a, const N: usize, const WAYS: usize>(
    cpu: Cpu,
    line: (&[u32], &[f64]),
    right: &[f64],
    stride: usize,
    out: &'a mut [f64],
) -> &'a mut [f64] {
    out[..N].copy_from_slice(&line_times::<N, WAYS>(cpu, line, right, stride));
    &mut out[N..]
}

/// One sparse line times the first `N` entries of the rows of `right`. It keeps `WAYS` sums of each, so that no
/// addition waits for the one before.
#[inline(always)]
pub fn line_times<const N: usize, const WAYS: usize>(
    cpu: Cpu,
    (columns, values): (&[u32], &[f64]),
    right: &[f64],
    stride: usize,
) -> [f64; N] {
    let mut sums = [[0.0; N]; WAYS];
    let ((columns, last_columns), (values, last_values)) =
        (columns.as_chunks::<WAYS>(), values.as_chunks::<WAYS>());
    for (columns, values) in columns.iter().zip(values) {
        for way in 0..WAYS {
            axpy_with(cpu, &mut sums[way], values[way], &right[columns[way] as usize * stride..][..N]);
        }
    }
    let mut total = sums[0];
    sums[1..].iter().for_each(|sums| axpy_with(cpu, &mut total, 1.0, sums));
    for (&column, &value) in last_columns.iter().zip(last_values) {
        axpy_with(cpu, &mut total, value, &right[column as usize * stride..][..N]);
    }
    total
}
