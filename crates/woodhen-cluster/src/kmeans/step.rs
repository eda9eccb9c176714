//! One step of Lloyd's algorithm, over rows that come in batches.

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Dense, Error, Result,
    ndarray::{Array2, ArrayView2},
    settings,
};
use woodhen_kernels::{cluster::CentreSums, watch::Watch};

use super::{Geometry, Points, lloyd};

/// What some rows say about a set of centroids: for each, the sum of the rows nearest to it.
///
/// Steps over separate batches, threads or machines [`merge`](Self::merge) into the step over all their
/// rows, and serde can carry them. Sums have twice the usual precision, so how the rows were divided
/// affects at most the last bit of a centroid.
///
/// ```
/// use woodhen_cluster::{Geometry, LloydStep};
/// use woodhen_core::{Dataset, ndarray::array};
///
/// let start = array![[0.0], [10.0]];
/// let step = |rows| LloydStep::new(&Dataset::from(rows), start.view(), Geometry::Euclidean);
/// let mut all = step(array![[1.0], [12.0]])?;
/// all.merge(&step(array![[3.0]])?)?;
/// assert_eq!((all.next_centroids(start.view())?, all.inertia()), (array![[2.0], [12.0]], 14.0));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct LloydStep {
    geometry: Geometry,
    shape: (usize, usize),
    sums: CentreSums,
    inertia: f64,
}

#[derive(Deserialize)]
struct Unchecked {
    geometry: Geometry,
    shape: (usize, usize),
    sums: CentreSums,
    inertia: f64,
}

impl TryFrom<Unchecked> for LloydStep {
    type Error = &'static str;

    fn try_from(Unchecked { geometry, shape, sums, inertia }: Unchecked) -> Result<Self, Self::Error> {
        let fits = shape.1 > 0 && sums.has_shape(shape.0, shape.1);
        fits.then_some(Self { geometry, shape, sums, inertia }).ok_or("the sums do not fit the centroids")
    }
}

impl LloydStep {
    /// Assigns each row of `batch`, which may have none, to the nearest row of `centroids`. Columns match
    /// by position.
    pub fn new(batch: &Dataset, centroids: ArrayView2<'_, f64>, geometry: Geometry) -> Result<Self> {
        settings::at_least("the number of centroids", centroids.nrows(), 1)?;
        settings::at_least("the number of columns", batch.n_columns(), 1)?;
        let (centroids, batch) =
            (super::centroids(centroids, centroids.nrows(), batch.n_columns())?, batch.weighted_rows()?);
        Self::over(
            &Points::new(batch.finite_matrix()?, batch.weights(), geometry)?,
            &centroids,
            batch.monitor(),
        )
    }

    pub(super) fn over(points: &Points<'_>, centroids: &Dense, watch: &dyn Watch) -> Result<Self> {
        let shape = (centroids.n_rows(), centroids.n_columns());
        let (mut tracker, mut sums) = (points.search.tracker(), CentreSums::new(shape.0, shape.1));
        points.record(&tracker.update(centroids, watch)?, &mut sums);
        Ok(Self {
            geometry: points.geometry,
            shape,
            sums,
            inertia: points.inertia(centroids, tracker.labels())?,
        })
    }

    /// Adds the rows of another step from the same centroids.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if (self.shape, self.geometry) != (other.shape, other.geometry) {
            return Err(Error::data(
                "the steps differ in shape or geometry; make both from the same centroids",
            ));
        }
        self.sums.merge(&other.sums);
        self.inertia += other.inertia;
        Ok(())
    }

    /// The centroid of each cluster's rows. A cluster with none keeps its row of `previous`.
    pub fn next_centroids(&self, previous: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        let next = self.next(&super::centroids(previous, self.shape.0, self.shape.1)?);
        Ok(Array2::from_shape_vec(self.shape, next.into_vec()).expect("as many as before"))
    }

    pub(super) fn next(&self, previous: &Dense) -> Dense {
        lloyd::centroids(&self.sums, previous, self.geometry)
    }

    /// The weighted cost of the rows, measured from the centroids that they were assigned to.
    pub fn inertia(&self) -> f64 {
        self.inertia
    }

    /// How many rows each cluster has.
    pub fn sizes(&self) -> Vec<usize> {
        (0..self.shape.0).map(|cluster| self.sums.count(cluster)).collect()
    }

    /// The total weight of each cluster's rows.
    pub fn weights(&self) -> Vec<f64> {
        (0..self.shape.0).map(|cluster| self.sums.weight(cluster)).collect()
    }
}
