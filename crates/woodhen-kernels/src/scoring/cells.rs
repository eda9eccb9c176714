//! Visiting the cells that are not zero.

use crate::{
    matrix::{Float, Matrix},
    with_floats,
};

/// Calls `visit` with the column and value of each cell of a row that is not zero.
#[inline(always)]
pub fn visit_non_zero(matrix: &Matrix, row: usize, mut visit: impl FnMut(usize, f64)) {
    let unless_zero = |(column, value): (usize, f64)| {
        if value != 0.0 {
            visit(column, value);
        }
    };
    match matrix {
        Matrix::Sparse(matrix) => matrix.cells(row).for_each(unless_zero),
        Matrix::Dense(matrix) => with_floats!(matrix.values(), values => {
            let cells = &values[row * matrix.n_columns()..][..matrix.n_columns()];
            cells.iter().map(|cell| cell.to_f64()).enumerate().for_each(unless_zero)
        }),
    }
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
