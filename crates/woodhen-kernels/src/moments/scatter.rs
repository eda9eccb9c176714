use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Moment, Moments, Rows, deviations::scatter_of};
use crate::{
    linalg,
    matrix::Matrix,
    memory, packed, reduce,
    watch::{Cancelled, Watch},
};

/// The precision in which [`CoMoments`] multiplies deviations. Sums are always kept in `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    /// In `f64`. Choose this if the matrix will be inverted.
    Double,
    /// In `f32` if every cell is stored so: twice as fast, with errors near 1e-7 of the diagonal.
    AsStored,
}

/// The [`Moments`] of some columns, and the weighted sums of products of their deviations.
///
/// A missing cell makes its column's row and column of the scatter matrix NaN.
///
/// ```
/// use woodhen_kernels::{matrix::Dense, moments::{CoMoments, Products, Rows}, watch::Unwatched};
///
/// let x = Dense::new(vec![1.0, 2.0, 3.0], 3, 1).into();
/// let y = Dense::new(vec![2.0, 4.0, 6.0], 3, 1).into();
/// let both = CoMoments::of(&[x, y], Rows::all(), Products::Double, &Unwatched).unwrap();
/// assert_eq!(both.scatter(), [2.0, 4.0, 4.0, 8.0]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct CoMoments {
    columns: Moments,
    #[serde(with = "packed")]
    scatter: Vec<f64>,
}

#[derive(Deserialize)]
struct Unchecked {
    columns: Moments,
    #[serde(with = "packed")]
    scatter: Vec<f64>,
}

impl TryFrom<Unchecked> for CoMoments {
    type Error = &'static str;

    fn try_from(Unchecked { columns, scatter }: Unchecked) -> Result<Self, Self::Error> {
        let is_square = columns.len().checked_pow(2) == Some(scatter.len());
        is_square.then_some(Self { columns, scatter }).ok_or("a scatter matrix does not fit its columns")
    }
}

impl CoMoments {
    /// No rows of `n_columns` columns.
    pub fn empty(n_columns: usize) -> Self {
        Self { columns: Moments::empty(n_columns), scatter: memory::zeroed(n_columns * n_columns) }
    }

    /// The co-moments of the chosen rows of matrices laid side by side, such as features and a target.
    /// `watch` hears of each row once. For one result per class, see [`Rows::map_classes`].
    ///
    /// Each thread holds a few matrices of the result's size. Sparse rows cost as much as dense ones.
    pub fn of(
        parts: &[Matrix],
        rows: Rows<'_>,
        products: Products,
        watch: &dyn Watch,
    ) -> Result<Self, Cancelled> {
        let n_rows = parts.first().map_or(0, Matrix::n_rows);
        assert!(parts.iter().all(|part| part.n_rows() == n_rows), "parts of equal height");
        let width: usize = parts.iter().map(Matrix::n_columns).sum();
        if width == 0 {
            return Ok(Self::empty(0));
        }
        let single = products == Products::AsStored
            && parts.iter().all(|part| matches!(part, Matrix::Dense(part) if part.is_f32()));
        let task = |span: Range<usize>| {
            watch.advance(0)?;
            let mut columns = Moments::empty(0);
            for part in parts {
                columns.0.extend(Moments::of_span(part, rows, span.clone(), watch)?.0);
            }
            let scatter_of = if single { scatter_of::<f32> } else { scatter_of::<f64> };
            Ok(Self { scatter: scatter_of(parts, rows, span, &columns, watch)?, columns })
        };
        let merge = |left: Result<Self, _>, right: Result<Self, _>| {
            let mut left = left?;
            let right = right?;
            watch.advance(0)?;
            left.merge(&right);
            Ok(left)
        };
        // A task's rows stay in cache between its two passes, and outweigh the cost of a merge.
        let (n_chosen, mut task_rows) = (rows.len(n_rows), ((1 << 17) / width).max(5 * width).min(1 << 14));
        // Rows that would make one long task are worth a merge sooner.
        if n_chosen >= 2 * width && n_chosen * width * width >= 1 << 24 {
            task_rows = task_rows.min(n_chosen.div_ceil(2));
        }
        let mut all = reduce::in_order(n_chosen, task_rows, task, merge)?;
        watch.advance(0)?;
        linalg::mirror_lower(&mut all.scatter, width);
        Ok(all)
    }

    /// Adds the rows that `other` describes.
    pub fn merge(&mut self, other: &Self) {
        assert_eq!(self.columns.len(), other.columns.len());
        if other.weight() == 0.0 {
            return;
        }
        linalg::axpy(&mut self.scatter, 1.0, &other.scatter);
        self.columns.add_gap_scatter(&other.columns, &mut self.scatter);
        self.columns.merge(&other.columns);
    }

    /// The mean, variance and range of each column.
    pub fn columns(&self) -> &Moments {
        &self.columns
    }

    /// The sum of the rows' weights.
    pub fn weight(&self) -> f64 {
        self.columns.iter().map(Moment::weight).fold(0.0, f64::max)
    }

    /// The symmetric scatter matrix. Dividing it by the weight gives the covariance.
    pub fn scatter(&self) -> &[f64] {
        &self.scatter
    }

    /// The scatter matrix, without a copy.
    pub fn into_scatter(self) -> Vec<f64> {
        self.scatter
    }
}

impl Moments {
    /// Adds to a scatter matrix what the gap between these means and the other's brings when the two
    /// sets of rows are merged.
    pub fn add_gap_scatter(&self, other: &Self, scatter: &mut [f64]) {
        let [ours, theirs] =
            [self, other].map(|columns| columns.iter().map(Moment::weight).fold(0.0, f64::max));
        if ours == 0.0 || theirs == 0.0 {
            return;
        }
        // The root goes on both factors, so that the matrix stays exactly symmetric.
        let root = (ours * (theirs / (ours + theirs))).sqrt();
        let gaps: Vec<_> = self.iter().zip(&**other).map(|(a, b)| a.mean_minus(b) * root).collect();
        scatter.chunks_exact_mut(gaps.len()).zip(&gaps).for_each(|(row, &gap)| linalg::axpy(row, gap, &gaps));
    }
}
