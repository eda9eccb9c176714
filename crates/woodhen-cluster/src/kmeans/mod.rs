//! k-means.

mod lloyd;
mod mini_batch;
mod model;
mod passes;
mod points;
mod seeding;
mod step;

pub use model::KMeansModel;
pub use passes::register_passes;
use points::{Points, Run};
pub(crate) use seeding::Lottery;
use serde::{Deserialize, Serialize};
use step::LloydStep;
use woodhen_core::{
    Clusterer, Dataset, Dense, Error, Matrix, Monitor, Result, Source, Training, check_dense_budget,
    ndarray::{Array2, ArrayView2},
    random, settings,
};
use woodhen_kernels::distance::Metric;

use crate::rows::{Skipped, check_count};

/// The distances for which a mean is the best centre.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Geometry {
    /// A row costs its squared distance from its centroid.
    #[default]
    Euclidean,
    /// Only a row's direction counts. It costs one minus the cosine, and centroids have length 1.
    Cosine,
}

impl Geometry {
    fn metric(self) -> Metric {
        match self {
            Self::Euclidean => Metric::Euclidean,
            Self::Cosine => Metric::Cosine,
        }
    }
}

/// Groups rows around `k` centroids.
///
/// It descends to a local minimum of the *inertia*, the weighted sum of squared distances from each row to
/// its centroid. The setting that matters most is `k`, which [`ChooseClusters`](crate::ChooseClusters) can
/// pick. With `n` rows of `d` columns an iteration takes at most `O(n k d)` time, and bounds spare most of
/// that without changing its result. Memory is `O(n d + k d)`, and sparse rows stay sparse.
///
/// ```
/// use woodhen_cluster::KMeans;
/// use woodhen_core::{Assigner, ClusterModel, Clusterer, Dataset};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]])?;
/// let model = KMeans::new(2).fit(&data)?;
/// assert_eq!((model.assignments().sizes()?, model.inertia()), (vec![3, 3], 4.0));
/// let new = model.assign(&Dataset::from_rows([[9.0]])?)?;
/// assert_eq!(new.as_slice()[0], model.assignments().as_slice()[3]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Lloyd (1982), "Least squares quantization in PCM"; Arthur and Vassilvitskii (2007), "k-means++"; Ding
/// and others (2015), "Yinyang k-means"; Sculley (2010), "Web-scale k-means clustering".
#[derive(Clone, Debug, PartialEq)]
pub struct KMeans {
    k: usize,
    geometry: Geometry,
    start: Option<Array2<f64>>,
    restarts: usize,
    max_iter: usize,
    tolerance: f64,
    batch: Option<usize>,
    seed: u64,
}

impl KMeans {
    /// `k` clusters, started once from greedy k-means++.
    pub fn new(k: usize) -> Self {
        let geometry = Geometry::Euclidean;
        Self { k, geometry, start: None, restarts: 1, max_iter: 300, tolerance: 1e-4, batch: None, seed: 0 }
    }

    /// Clusters by direction, as suits documents; see [`Geometry::Cosine`].
    pub fn cosine(self) -> Self {
        Self { geometry: Geometry::Cosine, ..self }
    }

    /// Starts once, from a row of `centroids` for each cluster.
    pub fn initial_centroids(self, centroids: Array2<f64>) -> Self {
        Self { start: Some(centroids), ..self }
    }

    /// How many times to start, keeping the result of least inertia. The default is 1.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    /// The most iterations of one start, or with mini-batches the most passes' worth. The default is 300.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter, ..self }
    }

    /// Stops once the centroids' squared moves add up to no more than this share of a column's variance
    /// within the first clusters. The default is 1e-4. With 0 it goes on until no row moves.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Moves the centroids after each random batch of this many rows, until ten batches in a row bring no
    /// improvement. On very many rows that is faster, for a slightly higher inertia.
    pub fn mini_batch(self, rows: usize) -> Self {
        Self { batch: Some(rows), ..self }
    }

    /// The seed of the starts and batches.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn check(&self, n_rows: usize, n_columns: usize, monitor: &Monitor) -> Result<()> {
        check_count("the k of KMeans", self.k, n_rows)?;
        settings::at_least("KMeans::restarts", self.restarts, 1)?;
        settings::at_least("KMeans::max_iter", self.max_iter, 1)?;
        settings::non_negative("KMeans::tolerance", self.tolerance)?;
        self.batch
            .map_or(Ok(()), |rows| settings::between("KMeans::mini_batch", rows, 1, u32::MAX as usize))?;
        let cure = "use fewer clusters or columns";
        check_dense_budget(self.k, n_columns, cure)?;
        // Fitting holds four copies.
        monitor.check_memory("the centroids", 32.0 * self.k as f64 * n_columns as f64, cure)
    }

    /// Each row's cluster, for a model that starts from k-means. `matrix` holds the cells of `data`.
    pub(crate) fn partition(&self, data: &Dataset, matrix: Matrix) -> Result<Vec<u32>> {
        Ok(self.best_run(data, matrix)?.labels)
    }

    fn best_run(&self, data: &Dataset, matrix: Matrix) -> Result<Run> {
        self.check(data.n_rows(), data.n_columns(), data.monitor())?;
        let given =
            self.start.as_ref().map(|start| centroids(start.view(), self.k, data.n_columns())).transpose()?;
        let points = Points::new(matrix, data.weights(), self.geometry)?;
        let restarts = if given.is_some() { 1 } else { self.restarts };
        let task = data.monitor().task("k-means", restarts.saturating_mul(self.max_iter));
        let mut best: Option<Run> = None;
        for restart in 0..restarts {
            let stream = &mut random::stream(self.seed, restart as u64);
            let run = match (self.batch, given.clone()) {
                (Some(rows), start) => mini_batch::run(self, rows, data, &points, start, stream, &task)?,
                (None, Some(start)) => lloyd::run(self, &points, start, &task)?,
                (None, None) => {
                    lloyd::run(self, &points, seeding::plus_plus(&points, self.k, stream, &task)?, &task)?
                }
            };
            if best.as_ref().is_none_or(|best| run.inertia < best.inertia) {
                best = Some(run);
            }
        }
        Ok(best.expect("there is at least one start"))
    }
}

/// Checks centroids that a user gave.
fn centroids(given: ArrayView2<'_, f64>, k: usize, width: usize) -> Result<Dense> {
    let (rows, columns) = given.dim();
    if (rows, columns) != (k, width) {
        let cure = "give a row for each cluster and a column for each feature";
        return Err(Error::setting(format!(
            "the centroids are {rows} x {columns}, not {k} x {width}; {cure}"
        )));
    }
    given.iter().try_for_each(|&value| settings::finite("each cell of the centroids", value))?;
    Ok(Dense::new(given.iter().copied().collect(), k, width))
}

impl Clusterer for KMeans {
    type Model = KMeansModel;

    fn fit(&self, given: &Dataset) -> Result<KMeansModel> {
        let training = Training::unsupervised(given)?;
        let run = self.best_run(&training.data, training.data.finite_matrix()?)?;
        Ok(KMeansModel::new(training, &Skipped::of(given), self.geometry, run))
    }

    /// Starts from k-means on a sample, unless it has initial centroids. The model has no `assignments`.
    fn fit_in_passes(&self, source: &Source) -> Result<KMeansModel> {
        passes::fit(self, source)
    }
}
