use std::ops::Range;

use faer::MatRef;

/// A borrowed matrix: row-major values, perhaps transposed or cut down to a block.
#[derive(Clone, Copy)]
pub struct View<'a, T>(pub(super) MatRef<'a, T>);

impl<'a, T> View<'a, T> {
    /// Views exactly `n_rows * n_columns` row-major values.
    #[inline]
    pub fn new(values: &'a [T], n_rows: usize, n_columns: usize) -> Self {
        Self(MatRef::from_row_major_slice(values, n_rows, n_columns))
    }

    /// Views rows that start `stride` values apart.
    #[inline]
    pub fn strided(values: &'a [T], n_rows: usize, n_columns: usize, stride: usize) -> Self {
        Self(MatRef::from_row_major_slice_with_stride(values, n_rows, n_columns, stride))
    }

    /// The transpose.
    #[inline]
    pub fn t(self) -> Self {
        Self(self.0.transpose())
    }

    /// Some of the rows.
    #[inline]
    pub fn rows(self, span: Range<usize>) -> Self {
        Self(self.0.subrows(span.start, span.len()))
    }

    /// Some of the columns.
    #[inline]
    pub fn columns(self, span: Range<usize>) -> Self {
        Self(self.0.subcols(span.start, span.len()))
    }

    /// The number of rows.
    #[inline]
    pub fn n_rows(&self) -> usize {
        self.0.nrows()
    }

    /// The number of columns.
    #[inline]
    pub fn n_columns(&self) -> usize {
        self.0.ncols()
    }
}
