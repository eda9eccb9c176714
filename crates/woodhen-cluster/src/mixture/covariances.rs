//! The components' covariance matrices, read in place.

use std::ops::Index;

use woodhen_core::{Result, check_dense_copies, ndarray::Array3};

use super::parameters::Parameters;

/// A mixture's covariances, indexed by `[component, row, column]`. The zeros of a diagonal one take no memory.
///
/// ```
/// use woodhen_cluster::{Covariance, GaussianMixture};
/// use woodhen_core::{Clusterer, Dataset};
///
/// let data = Dataset::from_rows([[0.0, 0.0], [2.0, 4.0]])?;
/// let model = GaussianMixture::new(1).covariance(Covariance::Diagonal).variance_floor(0.0).fit(&data)?;
/// assert_eq!(model.covariances()[[0, 1, 1]], 4.0);
/// assert_eq!(model.covariances().to_array()?.sum(), 5.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Covariances<'a>(pub(super) &'a Parameters);

impl<'a> Covariances<'a> {
    /// The number of components, and that of columns twice.
    pub fn dim(self) -> (usize, usize, usize) {
        (self.0.weights.len(), self.0.origin.len(), self.0.origin.len())
    }

    /// Every cell, one component after another and row by row.
    pub fn iter(self) -> impl Iterator<Item = &'a f64> {
        let (count, width, _) = self.dim();
        (0..count * width).flat_map(move |line| (0..width).map(move |column| self.cell(line, column)))
    }

    /// A copy of every cell, unless it would pass the limit for dense matrices.
    pub fn to_array(self) -> Result<Array3<f64>> {
        let (count, width, _) = self.dim();
        check_dense_copies(count, width, width, "use `variances`")?;
        Ok(Array3::from_shape_fn(self.dim(), |(component, row, column)| self[[component, row, column]]))
    }

    /// `line` counts the rows of all the components.
    fn cell(self, line: usize, column: usize) -> &'a f64 {
        let (spreads, width) = (&self.0.spreads, self.0.origin.len());
        match self.0.covariance.is_diagonal() {
            true if line % width == column => &spreads[line],
            true => &0.0,
            false => &spreads[line * width + column],
        }
    }
}

impl Index<[usize; 3]> for Covariances<'_> {
    type Output = f64;

    fn index(&self, [component, row, column]: [usize; 3]) -> &f64 {
        let (count, width, _) = self.dim();
        assert!(component < count && row.max(column) < width, "the index is past {:?}", self.dim());
        self.cell(component * width + row, column)
    }
}
