//! A table times a narrow matrix, in `f64` whatever its storage.

use std::ops::Range;

use rayon::prelude::*;
use woodhen_core::{Dense, Matrix, Monitor, Result, Sparse};
use woodhen_kernels::{
    linalg::{View, axpy_with, product},
    matrix::{Float, Floats},
    memory, reduce,
    simd::{self, Cpu},
    with_floats,
};

/// The rows of a dense table that fit in cache together.
pub fn tile_rows(n_columns: usize) -> usize {
    ((1 << 16) / n_columns).clamp(16, 1024)
}

/// A table that can be multiplied from either side.
pub enum TwoSided {
    Dense(Dense),
    /// The table and its transpose.
    Sparse(Sparse, Sparse),
}

impl TwoSided {
    pub fn new(table: &Matrix) -> Self {
        match table {
            Matrix::Dense(table) => Self::Dense(table.clone()),
            Matrix::Sparse(table) => Self::Sparse(table.clone(), table.transposed()),
        }
    }

    /// The table times `right`, whose rows have `width` entries.
    pub fn times(&self, right: &[f64], width: usize, monitor: &Monitor) -> Result<Vec<f64>> {
        match self {
            Self::Dense(table) => dense_times(table, &[], right, width, monitor),
            Self::Sparse(table, _) => sparse_times(table, right, width, monitor),
        }
    }

    /// The table's transpose times `right`, whose rows have `width` entries.
    pub fn transposed_times(&self, right: &[f64], width: usize, monitor: &Monitor) -> Result<Vec<f64>> {
        let table = match self {
            Self::Dense(table) => table,
            Self::Sparse(_, transposed) => return sparse_times(transposed, right, width, monitor),
        };
        let right = View::new(right, table.n_rows(), width);
        let of_tile = |rows: Range<usize>| {
            Ok(product(tile(table, rows.clone(), &[], &mut Vec::new()).t(), right.rows(rows))
                .to_vec_watched(monitor)?)
        };
        reduce::in_order(table.n_rows(), tile_rows(table.n_columns()).max(64), of_tile, |a, b| {
            Ok(reduce::added(a?, b?))
        })
    }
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

fn dense_times(
    table: &Dense,
    centre: &[f64],
    right: &[f64],
    width: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    // Tiles of one height, and an even number of them, keep the threads busy to the end.
    let n_tiles = table.n_rows().div_ceil(tile_rows(table.n_columns()));
    let height = table.n_rows().div_ceil(if n_tiles > 1 { n_tiles.next_multiple_of(2) } else { 1 }).max(1);
    let right = View::new(right, table.n_columns(), width);
    let mut out = memory::zeroed(table.n_rows() * width);
    out.par_chunks_mut(height * width).enumerate().try_for_each_init(Vec::new, |buffer, (at, out)| {
        product(tile(table, at * height..at * height + out.len() / width, centre, buffer), right).write(out);
        monitor.check()
    })?;
    Ok(out)
}

/// Some rows as `f64`, less `centre` unless that is empty.
fn tile<'a>(table: &'a Dense, rows: Range<usize>, centre: &[f64], buffer: &'a mut Vec<f64>) -> View<'a, f64> {
    let width = table.n_columns();
    let cells = rows.start * width..rows.end * width;
    if let (Floats::F64(values), []) = (table.values(), centre) {
        return View::new(&values[cells], rows.len(), width);
    }

    with_floats!(table.values(), values => simd::vectorize(#[inline(always)] |_| widen(&values[cells], centre, buffer)));
    View::new(buffer, rows.len(), width)
}

#[inline(always)]
fn widen<T: Float>(cells: &[T], centre: &[f64], out: &mut Vec<f64>) {
    out.resize(cells.len(), 0.0);
    if centre.is_empty() {
        return out.iter_mut().zip(cells).for_each(|(out, cell)| *out = cell.to_f64());
    }
    for (out, row) in out.chunks_exact_mut(centre.len()).zip(cells.chunks_exact(centre.len())) {
        for ((out, cell), mean) in out.iter_mut().zip(row).zip(centre) {
            *out = cell.to_f64() - mean;
        }
    }
}

/// The table times `right`, whose rows have `width` entries.
pub fn sparse_times(table: &Sparse, right: &[f64], width: usize, monitor: &Monitor) -> Result<Vec<f64>> {
    let height = ((1 << 15) * table.n_rows() / (table.values().len() + 1)).clamp(1, 4096);
    let mut out = memory::zeroed(table.n_rows() * width);
    out.par_chunks_mut(height * width).enumerate().try_for_each(|(at, out)| {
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

/// Fills the first `N` entries of `out`, and gives the rest. It keeps `WAYS` sums of each, so that no
/// addition waits for the one before.
#[inline(always)]
fn strip<'a, const N: usize, const WAYS: usize>(
    cpu: Cpu,
    (columns, values): (&[u32], &[f64]),
    right: &[f64],
    stride: usize,
    out: &'a mut [f64],
) -> &'a mut [f64] {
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
    out[..N].copy_from_slice(&total);
    &mut out[N..]
}
