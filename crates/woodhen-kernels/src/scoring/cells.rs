//! Sums over cells in which zeros count for nothing.

use std::ops::Range;

use crate::{
    linalg::{View, product},
    matrix::{Float, Matrix, Sparse},
    simd, with_floats,
};

/// For some rows, adds `term(cell)` times its column's row of `weights` to the row's `scores`.
/// `term(0)` must be zero.
pub fn add_weighted_terms(
    matrix: &Matrix,
    rows: Range<usize>,
    term: impl Fn(f64) -> f64 + Copy,
    weights: &[f64],
    scores: &mut [f64],
) {
    #[inline(always)]
    fn write_terms<T: Float>(cells: &[T], term: impl Fn(f64) -> f64, out: &mut [f64]) {
        out.iter_mut().zip(cells).for_each(|(out, cell)| *out = term(cell.to_f64()));
    }
    if weights.is_empty() {
        return;
    }
    let (width, n_outputs) = (matrix.n_columns(), weights.len() / matrix.n_columns());
    match matrix {
        Matrix::Sparse(matrix) if n_outputs == 2 => add_few::<2>(matrix, rows, term, weights, scores),
        Matrix::Sparse(matrix) if n_outputs == 3 => add_few::<3>(matrix, rows, term, weights, scores),
        Matrix::Sparse(matrix) if n_outputs == 4 => add_few::<4>(matrix, rows, term, weights, scores),
        Matrix::Sparse(matrix) => {
            for (row, scores) in rows.zip(scores.chunks_exact_mut(n_outputs)) {
                for (column, cell) in matrix.cells(row) {
                    let (term, weights) = (term(cell), &weights[column * n_outputs..]);
                    scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += term * weight);
                }
            }
        }
        Matrix::Dense(matrix) => {
            let tile_rows = tile_rows(width, rows.len());
            let mut tile = vec![0.0; tile_rows * width];
            for (first, scores) in rows.step_by(tile_rows).zip(scores.chunks_mut(tile_rows * n_outputs)) {
                let n_rows = scores.len() / n_outputs;
                let tile = &mut tile[..n_rows * width];
                with_floats!(matrix.values(), values => {
                    simd::vectorize(#[inline(always)] |_| write_terms(&values[first * width..], term, tile))
                });
                product(View::new(tile, n_rows, width), View::new(weights, width, n_outputs)).add_to(scores);
            }
        }
    }
}

/// [`add_weighted_terms`] for so few outputs that their sums stay in registers.
fn add_few<const N: usize>(
    matrix: &Sparse,
    rows: Range<usize>,
    term: impl Fn(f64) -> f64,
    weights: &[f64],
    scores: &mut [f64],
) {
    let weights = weights.as_chunks::<N>().0;
    for (row, scores) in rows.zip(scores.as_chunks_mut::<N>().0) {
        matrix.prefetch_past(row);
        let mut sums = *scores;
        for (column, cell) in matrix.cells(row) {
            let term = term(cell);
            sums.iter_mut().zip(weights[column]).for_each(|(sum, weight)| *sum += term * weight);
        }
        *scores = sums;
    }
}

/// How many of `n_rows` dense rows to hold in cache at once.
pub(super) fn tile_rows(width: usize, n_rows: usize) -> usize {
    ((1 << 15) / width.max(1)).clamp(16, 256).min(n_rows).max(1)
}

/// Adds `weight * term(cell)` for each cell of a row to its column's sum. `term(0)` must be zero.
#[inline(always)]
pub fn add_non_zero(matrix: &Matrix, row: usize, weight: f64, term: impl Fn(f64) -> f64, sums: &mut [f64]) {
    match matrix {
        Matrix::Sparse(matrix) => matrix.cells(row).for_each(|(at, cell)| sums[at] += weight * term(cell)),
        Matrix::Dense(matrix) => with_floats!(matrix.values(), values => {
            let cells = &values[row * sums.len()..][..sums.len()];
            sums.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += weight * term(cell.to_f64()))
        }),
    }
}

/// Calls `visit` for the ascending `cells` and, with a value of zero, for each of the ascending columns
/// `always` that they lack.
#[inline(always)]
pub(crate) fn visit_with(
    cells: impl Iterator<Item = (usize, f64)>,
    mut always: &[usize],
    mut visit: impl FnMut(usize, f64),
) {
    for (column, value) in cells {
        while let [next, rest @ ..] = always
            && *next <= column
        {
            if *next < column {
                visit(*next, 0.0);
            }
            always = rest;
        }
        visit(column, value);
    }
    always.iter().for_each(|&column| visit(column, 0.0));
}
