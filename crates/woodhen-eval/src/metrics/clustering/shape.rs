//! How tight and how well separated clusters are. Noise is left out, and weights count as repetitions.

use rayon::prelude::*;
use woodhen_core::{
    Assignments, Dataset, Dense, Distance, Matrix, Result, Schema, Space, check_dense_budget, check_length,
};
use woodhen_kernels::{
    cluster,
    distance::Metric,
    moments::{Moment, Moments, Rows},
    neighbors::CentreSearch,
};

use super::compacted;
use crate::metrics::undefined;

const ONE_CLUSTER: &str = "there are fewer than two clusters";

/// The rows that are in a cluster and have weight, with the clusters numbered afresh.
struct Clustered {
    data: Dataset,
    rows: Vec<usize>,
    clusters: Vec<u32>,
    n_clusters: usize,
}

impl Clustered {
    fn new(data: &Dataset, assignments: &Assignments) -> Result<Self> {
        check_length("assignment", assignments.len(), data.n_rows())?;
        let (assignments, weights) = (assignments.as_slice(), data.weights());
        let counts =
            |&row: &usize| assignments[row].is_some() && weights.is_none_or(|weights| weights[row] > 0.0);
        let rows: Vec<usize> = (0..data.n_rows()).filter(counts).collect();
        let (numbers, clusters) = compacted(rows.iter().filter_map(|&row| assignments[row]));
        Ok(Self { data: data.select_rows(rows.iter().copied())?, rows, clusters, n_clusters: numbers.len() })
    }

    fn require_clusters(&self, metric: &str) -> Result<()> {
        match self.n_clusters {
            ..2 => Err(undefined(metric, ONE_CLUSTER)),
            _ if self.data.n_columns() == 0 => Err(undefined(metric, "there are no feature columns")),
            _ => Ok(()),
        }
    }

    /// The rows, and the moments of each cluster.
    fn moments(&self) -> Result<(Matrix, Vec<Moments>)> {
        let cells = self.data.n_columns() * size_of::<Moment>() / size_of::<f64>();
        check_dense_budget(self.n_clusters, cells, "use fewer columns or clusters, or the silhouette")?;
        let (_, matrix) = Space::fit(Distance::Euclidean, &self.data)?;
        let moments = Moments::by_class(
            &matrix,
            Rows::all().weighted(self.data.weights()),
            &self.clusters,
            self.n_clusters,
            self.data.monitor(),
        )?;
        Ok((matrix, moments))
    }

    fn scatter(&self) -> Result<Scatter> {
        let ((_, clusters), mut all) = (self.moments()?, Moments::empty(self.data.n_columns()));
        clusters.iter().for_each(|cluster| all.merge(cluster));
        let columns = || clusters.iter().flat_map(|cluster| cluster.iter().zip(all.iter()));
        Ok(Scatter {
            within: columns().map(|(own, _)| own.scatter()).sum(),
            between: columns().map(|(own, all)| own.weight() * own.mean_minus(all).powi(2)).sum(),
        })
    }

    fn silhouettes(&self, distance: Distance) -> Result<Vec<f64>> {
        self.require_clusters("the silhouette")?;
        let (data, (space, matrix)) = (&self.data, Space::fit(distance, &self.data)?);
        let (metric, task) =
            (space.metric(&Schema::of(data)), data.monitor().task("silhouette", data.n_rows()));
        let values =
            cluster::silhouettes(&matrix, &metric, &self.clusters, self.n_clusters, data.weights(), &task)?;
        match values.iter().any(|value| value.is_nan()) {
            true => Err(undefined("the silhouette", "the sums of distances overflow")),
            false => Ok(values),
        }
    }
}

/// The mean of the Euclidean [`silhouettes`], from -1 to 1. Higher is better.
///
/// ```
/// use woodhen_core::Dataset;
///
/// let data = Dataset::from_rows([[0.0], [0.0], [5.0], [5.0]])?;
/// assert_eq!(woodhen_eval::metrics::silhouette(&data, &[0, 0, 1, 1].into_iter().collect())?, 1.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn silhouette(data: &Dataset, clusters: &Assignments) -> Result<f64> {
    silhouette_by(data, clusters, Distance::Euclidean)
}

/// The [`silhouette`] by another distance.
pub fn silhouette_by(data: &Dataset, clusters: &Assignments, distance: Distance) -> Result<f64> {
    let clustered = Clustered::new(data, clusters)?;
    Ok(Moment::of(&clustered.silhouettes(distance)?, Rows::all().weighted(clustered.data.weights())).mean())
}

/// For each row, `(b - a) / max(a, b)`, where `a` is its mean distance from the rest of its cluster and `b`
/// the least mean distance from another (Rousseeuw, 1987). A row alone gets 0, and noise `None`.
///
/// It takes time quadratic, and memory linear, in the rows.
pub fn silhouettes(data: &Dataset, clusters: &Assignments, distance: Distance) -> Result<Vec<Option<f64>>> {
    let (clustered, mut all) = (Clustered::new(data, clusters)?, vec![None; data.n_rows()]);
    clustered
        .rows
        .iter()
        .zip(clustered.silhouettes(distance)?)
        .for_each(|(&row, value)| all[row] = Some(value));
    Ok(all)
}

/// Weighted sums of squared Euclidean distances. Together they make that of the rows from their mean.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scatter {
    /// From each row to the mean of its cluster.
    pub within: f64,
    /// From the mean of each row's cluster to the mean of all.
    pub between: f64,
}

/// The scatter within and between clusters.
pub fn scatter(data: &Dataset, clusters: &Assignments) -> Result<Scatter> {
    let clustered = Clustered::new(data, clusters)?;
    if clustered.n_clusters == 0 {
        Err(undefined("the scatter", "no row is in a cluster"))
    } else {
        clustered.scatter()
    }
}

/// The scatter between clusters over that within them, each per degree of freedom (Caliński and Harabasz,
/// 1974). Higher is better; it is infinite if distinct clusters have no spread.
pub fn calinski_harabasz(data: &Dataset, clusters: &Assignments) -> Result<f64> {
    const NAME: &str = "the Calinski-Harabasz index";
    let clustered = Clustered::new(data, clusters)?;
    clustered.require_clusters(NAME)?;
    let (Scatter { within, between }, k) = (clustered.scatter()?, clustered.n_clusters as f64);
    // However light a row is, it is still one observation.
    let n: f64 = (0..clustered.rows.len()).map(|row| clustered.data.weight(row).max(1.0)).sum();
    let index = (between / (k - 1.0)) / (within / (n - k));
    if index.is_nan() { Err(undefined(NAME, "every row is alone, or all are equal")) } else { Ok(index) }
}

/// The mean, over clusters, of the worst ratio of two clusters' mean radii to the distance between their
/// means (Davies and Bouldin, 1979). Lower is better; it is infinite if two clusters share a mean.
pub fn davies_bouldin(data: &Dataset, clusters: &Assignments) -> Result<f64> {
    let clustered = Clustered::new(data, clusters)?;
    clustered.require_clusters("the Davies-Bouldin index")?;
    let ((matrix, moments), k) = (clustered.moments()?, clustered.n_clusters);
    let means = Dense::new(moments.iter().flat_map(Moments::means).collect(), k, data.n_columns());
    let keys = CentreSearch::new(matrix, Metric::Euclidean).keys(&means, |row| clustered.clusters[row]);
    let mut radii = vec![0.0; k];
    for (row, (key, &cluster)) in keys.iter().zip(&clustered.clusters).enumerate() {
        radii[cluster as usize] +=
            key.sqrt() * clustered.data.weight(row) / moments[cluster as usize][0].weight();
    }
    let worst = |a: usize| {
        data.monitor().check()?;
        let ratio = |b: usize| match Metric::Euclidean.key(means.row(a), means.row(b)) {
            0.0 => f64::INFINITY,
            key => (radii[a] + radii[b]) / key.sqrt(),
        };
        Ok((0..k).filter(|&b| b != a).map(ratio).fold(0.0, f64::max))
    };
    Ok((0..k).into_par_iter().map(worst).collect::<Result<Vec<f64>>>()?.iter().sum::<f64>() / k as f64)
}
