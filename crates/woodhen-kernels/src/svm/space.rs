//! Kernel functions, and rows converted to the form in which a kernel reads them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Precision;
use crate::{
    distance::SparseRow,
    linalg::dot,
    matrix::{Float, Matrix},
    simd,
    watch::{Cancelled, Watch, pace},
    with_floats,
};

/// How alike two rows `x` and `z` are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kernel {
    /// `exp(-gamma |x - z|²)`.
    Rbf {
        /// The inverse of the squared width.
        gamma: f64,
    },
    /// `(gamma x·z + coef0)^degree`.
    Polynomial {
        /// The factor of the inner product.
        gamma: f64,
        /// The constant.
        coef0: f64,
        /// The power, at least 1.
        degree: u32,
    },
    /// `tanh(gamma x·z + coef0)`.
    Sigmoid {
        /// The factor of the inner product.
        gamma: f64,
        /// The constant.
        coef0: f64,
    },
}

impl Kernel {
    /// The factor of the squared distance or inner product.
    pub fn gamma(self) -> f64 {
        let (Self::Rbf { gamma } | Self::Polynomial { gamma, .. } | Self::Sigmoid { gamma, .. }) = self;
        gamma
    }

    /// Whether it depends on distances rather than inner products.
    pub fn is_radial(self) -> bool {
        matches!(self, Self::Rbf { .. })
    }
}

/// A kernel, and how rows are laid out and rounded for it.
#[derive(Clone)]
pub struct Space {
    pub(super) kernel: Kernel,
    pub(super) width: usize,
    pub(super) sparse: bool,
    /// What is left of gamma once the rows are scaled.
    pub(super) factor: f64,
    /// Subtracted from each dense row, which is then multiplied by the number.
    frame: Option<(Vec<f64>, f64)>,
    /// Whether dense distances come from inner products, which takes half the arithmetic. Each row is
    /// then followed by its sum of squares and a 1.
    pub(super) expands: bool,
}

impl Space {
    /// Leaves rows as they are, in the layout that suits `matrix`. For `f64`.
    pub fn exact(kernel: Kernel, matrix: &Matrix) -> Self {
        let width = matrix.n_columns();
        let sparse = match matrix {
            Matrix::Sparse(matrix) => {
                width > 32 && matrix.values().len() * 6 / width < matrix.n_rows().max(1)
            }
            Matrix::Dense(_) => false,
        };
        Self { kernel, width, sparse, factor: kernel.gamma(), frame: None, expands: false }
    }

    /// The space for `f32`, and roughly the greatest error there of a kernel value between rows of `matrix`.
    ///
    /// Dense rows are scaled by the root of gamma, after losing `means` if that leaves the kernel unchanged.
    pub fn rounded(
        mut self,
        matrix: &Matrix,
        means: &[f64],
        watch: &dyn Watch,
    ) -> Result<(Self, f64), Cancelled> {
        if !self.sparse {
            let centre = if self.kernel.is_radial() { means.to_vec() } else { vec![0.0; self.width] };
            (self.frame, self.factor) = (Some((centre, self.kernel.gamma().sqrt())), 1.0);
        }
        let (mut points, mut greatest) = (Points::<f64>::new(), 0.0_f64);
        for row in 0..matrix.n_rows() {
            pace(watch, row)?;
            points.clear();
            points.push(&self, matrix, row);
            let square = if self.sparse { points.squares[0] } else { dot(&points.dense, &points.dense) };
            greatest = greatest.max(self.factor * square);
        }
        // The expansion cancels, so it is only for rows within a few kernel widths of the centre.
        self.expands = self.kernel.is_radial() && !self.sparse && self.width > 8 && greatest <= 16.0;
        let roundings = match self.kernel {
            Kernel::Rbf { .. } if self.sparse => 1.0,
            Kernel::Rbf { .. } => 1.0 + greatest.sqrt(),
            Kernel::Polynomial { coef0, degree, .. } => (greatest + coef0.abs()).powi(degree as i32),
            Kernel::Sigmoid { coef0, .. } => 1.0 + greatest + coef0.abs(),
        };
        Ok((self, roundings * f64::from(f32::EPSILON) / 2.0))
    }

    /// Whether a kernel value costs about as little as reading it from memory.
    pub fn is_cheap(&self) -> bool {
        !self.sparse && self.width <= 48
    }

    /// Whether only the cells that are not zero are kept.
    pub fn is_sparse(&self) -> bool {
        self.sparse
    }

    /// The numbers stored for a dense row.
    pub(super) fn dense_width(&self) -> usize {
        self.width + 2 * usize::from(self.expands)
    }

    /// These rows of `matrix`, which may have either storage.
    pub fn points<T: Precision>(&self, matrix: &Matrix, rows: impl IntoIterator<Item = usize>) -> Points<T> {
        let (mut points, rows) = (Points::new(), rows.into_iter());
        points.dense.reserve(if self.sparse { 0 } else { rows.size_hint().0 * self.dense_width() });
        rows.for_each(|row| points.push(self, matrix, row));
        points
    }
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Space").field("kernel", &self.kernel).finish_non_exhaustive()
    }
}

/// Rows in a [`Space`], one after another.
#[derive(Clone, Debug)]
pub struct Points<T> {
    pub(super) len: usize,
    pub(super) dense: Vec<T>,
    /// In a sparse space: where each row starts, the cells' columns and values, and each row's sum of squares.
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    pub(super) squares: Vec<f64>,
}

impl<T: Precision> Points<T> {
    fn new() -> Self {
        Self {
            len: 0,
            dense: Vec::new(),
            starts: vec![0],
            columns: Vec::new(),
            values: Vec::new(),
            squares: Vec::new(),
        }
    }

    /// No rows, with room for one of up to 65,536 cells.
    pub fn with_room(space: &Space) -> Self {
        let mut points = Self::new();
        points.push_cells(space, (0..space.width.min(1 << 16)).map(|column| (column, 1.0)));
        points.clear();
        points
    }

    /// Forgets the rows and keeps their memory.
    pub fn clear(&mut self) {
        self.len = 0;
        self.dense.clear();
        self.starts.truncate(1);
        self.columns.clear();
        self.values.clear();
        self.squares.clear();
    }

    /// Adds the row with these cells, whose columns ascend. The others are zero.
    pub fn push_cells(&mut self, space: &Space, cells: impl Iterator<Item = (usize, f64)>) {
        if space.sparse {
            self.len += 1;
            for (column, value) in cells.filter(|cell| cell.1 != 0.0) {
                self.columns.push(column as u32);
                self.values.push(value);
            }
            self.starts.push(self.values.len());
            self.squares.push(self.cells(self.len - 1).1.iter().map(|value| value * value).sum());
            return;
        }
        let start = self.dense.len();
        match &space.frame {
            Some((centre, scale)) => {
                self.dense.extend(centre.iter().map(|centre| T::from_f64(-centre * scale)));
                cells.for_each(|(at, value)| {
                    self.dense[start + at] = T::from_f64((value - centre[at]) * scale)
                });
            }
            None => {
                self.dense.resize(start + space.width, T::zeroed());
                cells.for_each(|(at, value)| self.dense[start + at] = T::from_f64(value));
            }
        }
        self.end_dense_row(space);
    }

    fn push(&mut self, space: &Space, matrix: &Matrix, row: usize) {
        match matrix {
            Matrix::Sparse(matrix) => self.push_cells(space, matrix.cells(row)),
            Matrix::Dense(matrix) => with_floats!(matrix.values(), values => {
                self.push_slice(space, &values[row * space.width..][..space.width])
            }),
        }
    }

    fn push_slice<F: Float>(&mut self, space: &Space, row: &[F]) {
        #[inline(always)]
        fn write_framed<F: Float, T: Float>(row: &[F], centre: &[f64], scale: f64, out: &mut [T]) {
            for ((out, value), centre) in out.iter_mut().zip(row).zip(centre) {
                *out = T::from_f64((value.to_f64() - centre) * scale);
            }
        }
        let (values, start) = (row.iter().map(|value| value.to_f64()), self.dense.len());
        match &space.frame {
            _ if space.sparse => return self.push_cells(space, values.enumerate()),
            Some((centre, scale)) => {
                self.dense.resize(start + row.len(), T::zeroed());
                simd::vectorize(
                    #[inline(always)]
                    |_| write_framed(row, centre, *scale, &mut self.dense[start..]),
                );
            }
            None => self.dense.extend(values.map(T::from_f64)),
        }
        self.end_dense_row(space);
    }

    fn end_dense_row(&mut self, space: &Space) {
        self.len += 1;
        if space.expands {
            let row = &self.dense[self.dense.len() - space.width..];
            self.dense.extend([dot(row, row), T::from_f64(1.0)]);
        }
    }

    #[inline]
    pub(super) fn cells(&self, point: usize) -> SparseRow<'_> {
        let span = self.starts[point]..self.starts[point + 1];
        (&self.columns[span.clone()], &self.values[span])
    }
}
