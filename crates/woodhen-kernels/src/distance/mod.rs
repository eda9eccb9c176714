//! Distances between rows: one pair with [`Metric`], many pairs with [`Block`].
//!
//! Each metric has one `f64` formula with a fixed order of operations. A pair of rows therefore gets
//! the same bits in either order, dense or sparse, alone or in a tile, and at every SIMD level, so
//! a tie is a tie everywhere.
//!
//! The formula yields a *key*, which orders pairs as their distances do. It is the square of a
//! Euclidean distance, and any other distance itself.

pub(crate) mod formula;
mod pair;
mod tile;

use std::sync::Arc;

pub use tile::Block;

use self::formula::with_formula;
use crate::{
    dispatch,
    matrix::{Dense, Floats, Matrix},
    with_floats,
};

/// A way to measure how far apart two rows are. Values must be finite, except that Gower's
/// distance takes NaN for a missing cell.
#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    /// The root of the sum of squared differences.
    Euclidean,
    /// The sum of absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// The `p`-th root of the sum of `p`-th powers of absolute differences, for a finite `p > 0`.
    /// No power overflows or vanishes. [`Metric::minkowski`] picks a faster equal where there is one.
    Minkowski(f64),
    /// One minus the cosine of the angle. A row of zeros is at distance 1 from every row.
    Cosine,
    /// The share of columns that differ.
    Hamming,
    /// The mean, over the columns present in both rows, of each column's own distance. Rows with
    /// no column in common are at distance 1.
    Gower(Gower),
}

/// How one column enters Gower's distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GowerColumn {
    /// The absolute difference divided by this range. A range of zero gives no distance.
    Range(f64),
    /// Whole-number codes: 0 if they are equal, otherwise 1.
    Category,
}

/// The columns of Gower's distance. Collect it from one [`GowerColumn`] for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Gower {
    scales: Arc<[f64]>,
    caps: Arc<[f64]>,
}

impl FromIterator<GowerColumn> for Gower {
    fn from_iter<I: IntoIterator<Item = GowerColumn>>(columns: I) -> Self {
        let (scales, caps): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .map(|column| match column {
                GowerColumn::Range(range) if range > 0.0 => (range.recip().min(f64::MAX), f64::INFINITY),
                GowerColumn::Range(_) => (0.0, 0.0),
                GowerColumn::Category => (1.0, 1.0),
            })
            .unzip();
        Self { scales: scales.into(), caps: caps.into() }
    }
}

/// The stored columns of a sparse row, ascending, and their values.
pub type SparseRow<'a> = (&'a [u32], &'a [f64]);

impl Metric {
    /// Minkowski's distance of order `p`, which may be infinite.
    pub fn minkowski(p: f64) -> Self {
        match p {
            1.0 => Self::Manhattan,
            2.0 => Self::Euclidean,
            f64::INFINITY => Self::Chebyshev,
            _ => Self::Minkowski(p),
        }
    }

    /// The key of two dense rows of one length.
    ///
    /// ```
    /// use woodhen_kernels::{distance::Metric, matrix::Floats};
    ///
    /// let key = Metric::Euclidean.key(Floats::F64(&[0.0, 0.0]), Floats::F32(&[3.0, 4.0]));
    /// assert_eq!((key, Metric::Euclidean.distance(key)), (25.0, 5.0));
    /// ```
    pub fn key(&self, a: Floats<'_>, b: Floats<'_>) -> f64 {
        match (a, b) {
            (Floats::F64(a), Floats::F64(b)) => pair::key(self, &pair::DensePair(a, b)),
            (Floats::F32(a), Floats::F32(b)) => pair::key(self, &pair::DensePair(a, b)),
            (Floats::F64(a), Floats::F32(b)) | (Floats::F32(b), Floats::F64(a)) => {
                pair::key(self, &pair::DensePair(a, b))
            }
        }
    }

    /// For each pair, writes the key of that row of `rows` and that of `others`, which is row-major. It
    /// costs less than a call for each.
    pub(crate) fn keys_of_pairs(&self, rows: &Dense, others: &[f64], pairs: &[[u32; 2]], keys: &mut [f64]) {
        let width = rows.n_columns();
        with_floats!(rows.values(), values => with_formula!(self, formula => dispatch!(simd => {
            for (key, &[row, other]) in keys.iter_mut().zip(pairs) {
                let (row, other) = (&values[row as usize * width..], &others[other as usize * width..]);
                *key = pair::dense(simd, formula, &row[..width], &other[..width]);
            }
        })));
        if matches!(self, Self::Minkowski(_)) {
            for (key, &[row, other]) in keys.iter_mut().zip(pairs).filter(|(key, _)| key.is_nan()) {
                let other = &others[other as usize * width..][..width];
                *key = self.key(rows.row(row as usize), Floats::F64(other));
            }
        }
    }

    /// The key of two sparse rows that are `width` columns wide.
    pub fn sparse_key(&self, a: SparseRow<'_>, b: SparseRow<'_>, width: usize) -> f64 {
        pair::key(self, &pair::SparsePair { a, b, width })
    }

    /// The key of two rows of one matrix.
    pub fn key_within(&self, matrix: &Matrix, a: usize, b: usize) -> f64 {
        match matrix {
            Matrix::Dense(matrix) => self.key(matrix.row(a), matrix.row(b)),
            Matrix::Sparse(matrix) => self.sparse_key(matrix.row(a), matrix.row(b), matrix.n_columns()),
        }
    }

    /// The distance that a key stands for.
    #[inline]
    pub fn distance(&self, key: f64) -> f64 {
        if matches!(self, Self::Euclidean) { key.sqrt() } else { key }
    }

    /// The largest key whose [`distance`](Self::distance) is at most `distance`.
    pub fn largest_key(&self, distance: f64) -> f64 {
        if !(matches!(self, Self::Euclidean) && distance > 0.0 && distance.is_finite()) {
            return distance;
        }
        let mut key = (distance * distance).next_up().next_up();
        while key.sqrt() > distance {
            key = key.next_down();
        }
        key
    }
}
