//! Row-major matrices, dense or sparse, that are cheap to clone and immutable.
//!
//! A fitted model can keep one without copying the user's data. Loading one validates its shape.

mod dense;
mod gather;
mod map;
mod sparse;
mod transpose;

pub use dense::{Dense, Float, Floats};
pub use map::CELLS_PER_TASK;
use serde::{Deserialize, Serialize};
pub use sparse::{CsrFault, Sparse, SparseBuilder};
pub use transpose::{transposed, transposed_watched};

use crate::{simd::prefetch_lines, with_floats};

/// A matrix in either storage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Matrix {
    /// Every cell is stored.
    Dense(Dense),
    /// Cells that are not stored are zero.
    Sparse(Sparse),
}

impl Matrix {
    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.n_rows(),
            Self::Sparse(matrix) => matrix.n_rows(),
        }
    }

    /// The number of columns.
    pub fn n_columns(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.n_columns(),
            Self::Sparse(matrix) => matrix.n_columns(),
        }
    }

    /// Writes one row into `out`, which has a place for every column.
    pub fn read_row(&self, row: usize, out: &mut [f64]) {
        match self {
            Self::Dense(matrix) => matrix.read_row(row, out),
            Self::Sparse(matrix) => matrix.read_row(row, out),
        }
    }

    /// Asks for the first cells of one row, for a loop that visits rows in no order.
    #[inline(always)]
    pub fn prefetch_row(&self, row: usize) {
        match self {
            Self::Dense(matrix) => with_floats!(matrix.row(row), cells => prefetch_lines(cells)),
            Self::Sparse(matrix) => {
                let (columns, values) = matrix.row(row);
                prefetch_lines(columns);
                prefetch_lines(values);
            }
        }
    }

    /// The row, column and value of the first cell that is NaN or infinite.
    pub fn first_non_finite(&self) -> Option<(usize, usize, f64)> {
        match self {
            Self::Dense(matrix) => matrix.first_non_finite(),
            Self::Sparse(matrix) => matrix.find(|value| !value.is_finite()),
        }
    }

    /// The row, column and value of the first stored cell that passes `test`.
    pub fn find(&self, test: impl Fn(f64) -> bool + Sync) -> Option<(usize, usize, f64)> {
        match self {
            Self::Dense(matrix) => matrix.find(test),
            Self::Sparse(matrix) => matrix.find(test),
        }
    }
}

impl From<Dense> for Matrix {
    fn from(matrix: Dense) -> Self {
        Self::Dense(matrix)
    }
}

impl From<Sparse> for Matrix {
    fn from(matrix: Sparse) -> Self {
        Self::Sparse(matrix)
    }
}

/// The position of the first value that passes `test`, searched in parallel.
fn position<T: Float>(values: &[T], test: impl Fn(f64) -> bool + Sync) -> Option<usize> {
    crate::reduce::position(values, |value| test(value.to_f64()))
}
