//! Mixtures of Gaussians, fitted by EM.

mod covariances;
mod model;
mod parameters;

pub use covariances::Covariances;
pub use model::GaussianMixtureModel;
use parameters::Parameters;
use rand::Rng;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Assignments, Clusterer, Dataset, Dense, Error, Matrix, Monitor, Result, Task, Training,
    check_dense_copies, random, settings,
};
use woodhen_kernels::{
    cluster::Mixture,
    moments::{Moments, Rows},
};

use crate::{
    KMeans,
    rows::{Skipped, check_count},
};

const DENSE_CURE: &str = "reduce the columns with `TruncatedSvd`, or use `KMeans`";

/// The shape of a mixture's components.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Covariance {
    /// Each has a covariance matrix of its own.
    #[default]
    Full,
    /// Each has a variance for each column, and no correlations.
    Diagonal,
    /// All share one covariance matrix.
    Tied,
    /// Each has one variance for all columns.
    Spherical,
}

impl Covariance {
    fn is_diagonal(self) -> bool {
        matches!(self, Self::Diagonal | Self::Spherical)
    }

    /// How many numbers are kept for each component.
    fn stored(self, width: usize) -> usize {
        if self.is_diagonal() { width } else { width.saturating_mul(width) }
    }

    /// How far apart the variances lie among those numbers.
    fn diagonal_step(self, width: usize) -> usize {
        if self.is_diagonal() { 1 } else { width + 1 }
    }
}

/// Soft clustering by a mixture of Gaussians.
///
/// It climbs to a local maximum of the weighted log-likelihood by expectation-maximisation. The setting
/// that matters most is the number of components, which [`ChooseClusters::by_bic`](crate::ChooseClusters::by_bic)
/// can pick. With `n` rows, `d` columns and `k` components an iteration takes `O(n k d²)` time and
/// `O(k d²)` memory, or `d` in place of `d²` for diagonal and spherical covariances.
///
/// ```
/// use woodhen_cluster::GaussianMixture;
/// use woodhen_core::{Clusterer, Dataset};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]])?;
/// let model = GaussianMixture::new(2).fit(&data)?;
/// assert!(model.weights().iter().all(|weight| (weight - 0.5).abs() < 1e-9));
/// let between = model.memberships(&Dataset::from_rows([[6.0]])?)?;
/// assert!((between[[0, 0]] - 0.5).abs() < 1e-6);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Dempster, Laird and Rubin (1977), "Maximum likelihood from incomplete data via the EM algorithm".
#[derive(Clone, Debug, PartialEq)]
pub struct GaussianMixture {
    components: usize,
    covariance: Covariance,
    start: Option<Assignments>,
    restarts: usize,
    max_iter: usize,
    tolerance: f64,
    variance_floor: f64,
    seed: u64,
}

/// Where one run of EM ended.
struct Run {
    parameters: Parameters,
    iterations: usize,
    converged: bool,
}

impl GaussianMixture {
    /// A mixture of this many components with full covariances, started from k-means.
    pub fn new(components: usize) -> Self {
        Self {
            components,
            covariance: Covariance::Full,
            start: None,
            restarts: 1,
            max_iter: 300,
            tolerance: 1e-4,
            variance_floor: 1e-6,
            seed: 0,
        }
    }

    /// The shape of the components.
    pub fn covariance(self, covariance: Covariance) -> Self {
        Self { covariance, ..self }
    }

    /// Starts once, from these clusters of the training rows. Rows in no cluster join at the first step.
    pub fn initial_assignments(self, assignments: Assignments) -> Self {
        Self { start: Some(assignments), ..self }
    }

    /// How many times to start from k-means, keeping the likeliest result. The default is 1.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    /// The most iterations of one start. The default is 300.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter, ..self }
    }

    /// Stops once the mean log-likelihood of a row changes by less than this. The default is 1e-4.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The share of each column's variance that is added to every component's, so that none collapses
    /// onto a few rows. The default is 1e-6.
    pub fn variance_floor(self, variance_floor: f64) -> Self {
        Self { variance_floor, ..self }
    }

    /// The seed of the starts.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn check(&self, data: &Dataset) -> Result<()> {
        check_count("the components of GaussianMixture", self.components, data.n_rows())?;
        settings::at_least("GaussianMixture::restarts", self.restarts, 1)?;
        settings::at_least("GaussianMixture::max_iter", self.max_iter, 1)?;
        settings::non_negative("GaussianMixture::tolerance", self.tolerance)?;
        settings::non_negative("GaussianMixture::variance_floor", self.variance_floor)?;
        let cure = "use `Covariance::Diagonal`, or fewer columns or components";
        check_dense_copies(4, self.components, self.covariance.stored(data.n_columns()), cure)
    }

    fn given_start(&self, given: &Dataset) -> Result<Option<Vec<u32>>> {
        let Some(start) = &self.start else { return Ok(None) };
        let clusters = Skipped::gather(given, start)?;
        let mut used = vec![false; self.components];
        clusters.iter().for_each(|&cluster| used.get_mut(cluster as usize).map_or((), |used| *used = true));
        if start.n_clusters() > self.components || used.contains(&false) {
            let last = self.components - 1;
            let message =
                format!("the initial assignments must use each cluster from 0 to {last} and no other");
            return Err(Error::setting(message));
        }
        Ok(Some(clusters))
    }

    fn run(
        &self,
        data: &Dataset,
        rows: &Dense,
        columns: &Moments,
        start: &[u32],
        task: &Task,
    ) -> Result<Run> {
        let (weights, origin, variances) = (data.weights(), columns.means(), self.variances(columns)?);
        let floors: Vec<f64> = variances.iter().map(|variance| variance * self.variance_floor).collect();
        let matrix = Matrix::Dense(rows.clone());
        let groups = Moments::by_class(&matrix, Rows::all().weighted(weights), start, self.components, task)?;
        let offsets = groups.iter().flat_map(|group| group.iter().zip(&origin));
        let offsets =
            offsets.map(|(moment, &origin)| if moment.count() > 0 { -moment.deviation(origin) } else { 0.0 });
        let mut parameters =
            Parameters::around(self.covariance, origin.clone(), offsets.collect(), &variances, task)?;
        parameters.update(
            &mixture(&parameters, data.monitor())?.sums(rows, weights, Some(start), task)?.1,
            &floors,
            task,
        )?;
        let (mut before, mut iterations, mut converged) = (f64::NEG_INFINITY, 0, false);
        while iterations < self.max_iter && !converged {
            let (log_likelihood, sums) =
                mixture(&parameters, data.monitor())?.sums(rows, weights, None, task)?;
            if !log_likelihood.is_finite() {
                return Err(Error::unsquarable());
            }
            parameters.update(&sums, &floors, task)?;
            let mean = log_likelihood / columns[0].weight();
            (converged, before, iterations) = ((mean - before).abs() < self.tolerance, mean, iterations + 1);
            task.advance(1)?;
        }
        Ok(Run { parameters, iterations, converged })
    }

    /// Each column's variance. A constant column has no scale of its own, so it borrows the least.
    fn variances(&self, columns: &Moments) -> Result<Vec<f64>> {
        let varying = columns.iter().filter(|column| !column.is_constant()).map(|column| column.variance());
        if !varying.clone().all(f64::is_normal) {
            return Err(Error::unsquarable());
        }
        let least = varying.reduce(f64::min).unwrap_or(1.0);
        Ok(columns
            .iter()
            .map(|column| if column.is_constant() { least } else { column.variance() })
            .collect())
    }
}

fn mixture(parameters: &Parameters, monitor: &Monitor) -> Result<Mixture> {
    let cure = "raise `variance_floor`, or use fewer components";
    parameters
        .mixture(monitor)?
        .ok_or_else(|| Error::data(format!("a component's covariance is singular; {cure}")))
}

impl Clusterer for GaussianMixture {
    type Model = GaussianMixtureModel;

    fn fit(&self, given: &Dataset) -> Result<GaussianMixtureModel> {
        let training = Training::unsupervised(given)?;
        let data = &training.data;
        self.check(data)?;
        let (start, rows) = (self.given_start(given)?, data.finite_dense(DENSE_CURE)?);
        let columns =
            Moments::watched(&rows.clone().into(), Rows::all().weighted(data.weights()), data.monitor())?;
        let restarts = if start.is_some() { 1 } else { self.restarts };
        let task = data.monitor().task("Gaussian mixture", restarts.saturating_mul(self.max_iter));
        let mut best: Option<GaussianMixtureModel> = None;
        for restart in 0..restarts {
            let seed = random::stream(self.seed, restart as u64).random();
            let start = match &start {
                Some(start) => start.clone(),
                None => KMeans::new(self.components).seed(seed).partition(data, rows.clone().into())?,
            };
            let run = self.run(data, &rows, &columns, &start, &task)?;
            let model = GaussianMixtureModel::new(&training, &Skipped::of(given), &rows, run)?;
            if best.as_ref().is_none_or(|best| model.log_likelihood() > best.log_likelihood()) {
                best = Some(model);
            }
        }
        Ok(best.expect("there is at least one start"))
    }
}
