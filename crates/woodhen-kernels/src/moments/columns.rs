use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use super::{Moment, Rows, dense, sparse};
use crate::{
    matrix::{Floats, Matrix},
    reduce,
    watch::{Cancelled, Unwatched, Watch},
    with_floats,
};

/// A [`Moment`] for each column of a matrix. It dereferences to a slice of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moments(pub(super) Vec<Moment>);

impl Moments {
    /// No rows of `n_columns` columns.
    pub fn empty(n_columns: usize) -> Self {
        Self(vec![Moment::EMPTY; n_columns])
    }

    /// The moments of the chosen rows. A cell that a sparse matrix does not store counts as zero.
    pub fn of(matrix: &Matrix, rows: Rows<'_>) -> Self {
        Self::watched(matrix, rows, &Unwatched).expect("nobody can cancel")
    }

    /// As [`of`](Self::of), unless `watch` cancels.
    pub fn watched(matrix: &Matrix, rows: Rows<'_>, watch: &dyn Watch) -> Result<Self, Cancelled> {
        match matrix {
            Matrix::Dense(matrix) => dense::moments(matrix.values(), matrix.n_columns(), rows, watch),
            Matrix::Sparse(matrix) => sparse::moments(matrix, rows, watch),
        }
    }

    /// The moments of a span of the chosen rows, on the calling thread.
    pub(super) fn of_span(
        matrix: &Matrix,
        rows: Rows<'_>,
        span: Range<usize>,
        watch: &dyn Watch,
    ) -> Result<Self, Cancelled> {
        match (matrix, matrix.n_columns()) {
            (_, 0) => Ok(Self::empty(0)),
            (Matrix::Dense(matrix), width) => {
                with_floats!(matrix.values(), values => dense::of_span(values, width, rows, span, watch))
            }
            (Matrix::Sparse(matrix), _) => sparse::of_span(matrix, rows, span, watch),
        }
    }

    /// The moments of the chosen rows of row-major values.
    pub fn of_slice(values: Floats<'_>, n_columns: usize, rows: Rows<'_>) -> Self {
        dense::moments(values, n_columns, rows, &Unwatched).expect("nobody can cancel")
    }

    /// The moments of each class; see [`Rows::map_classes`].
    pub fn by_class(
        matrix: &Matrix,
        rows: Rows<'_>,
        classes: &[u32],
        n_classes: usize,
        watch: &dyn Watch,
    ) -> Result<Vec<Self>, Cancelled> {
        assert_eq!(classes.len(), matrix.n_rows(), "one class for each row");
        if let Matrix::Sparse(_) = matrix {
            return rows
                .map_classes(classes, n_classes, |rows| Self::watched(matrix, rows, watch))
                .into_iter()
                .collect();
        }
        // Sorting a stretch of rows at a time runs in parallel, and lets the classes share its cache lines.
        let task_rows = ((1 << 17) / matrix.n_columns().max(1)).max(512 * n_classes);
        let task = |span| -> Result<Vec<Self>, Cancelled> {
            watch.advance(0)?;
            let members = rows.members(span, classes, n_classes);
            members
                .iter()
                .map(|members| Self::watched(matrix, Rows::only(members).weighted(rows.weights), watch))
                .collect()
        };
        let merge = |left: Vec<Self>, right| left.into_iter().zip(right).map(|(a, b)| a.merged(b)).collect();
        reduce::try_in_order(rows.len(classes.len()), task_rows, task, merge)
    }

    /// Adds the rows that `other` describes.
    pub fn merge(&mut self, other: &Self) {
        assert_eq!(self.len(), other.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| ours.merge(theirs));
    }

    pub(super) fn merged(mut self, other: Self) -> Self {
        self.merge(&other);
        self
    }

    /// The mean of each column.
    pub fn means(&self) -> Vec<f64> {
        self.iter().map(Moment::mean).collect()
    }

    /// The variance of each column.
    pub fn variances(&self) -> Vec<f64> {
        self.iter().map(Moment::variance).collect()
    }
}

impl Deref for Moments {
    type Target = [Moment];

    fn deref(&self) -> &[Moment] {
        &self.0
    }
}

impl From<Moments> for Vec<Moment> {
    fn from(moments: Moments) -> Self {
        moments.0
    }
}

impl FromIterator<Moment> for Moments {
    fn from_iter<I: IntoIterator<Item = Moment>>(columns: I) -> Self {
        Self(columns.into_iter().collect())
    }
}
