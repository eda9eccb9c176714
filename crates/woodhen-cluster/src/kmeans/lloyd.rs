//! Lloyd's iterations.

use rayon::prelude::*;
use woodhen_core::{Dense, Error, Matrix, Result, Task};
use woodhen_kernels::{
    cluster::{CentreSums, Move},
    distance::Metric,
    linalg::dot,
    neighbors::{CentreSearch, CentreTracker, nearest_centres},
    watch::Watch,
};

use super::{Geometry, KMeans};
use crate::rows::{check_size, weighted_sum};

/// Rows made ready for k-means.
pub(super) struct Points<'a> {
    pub search: CentreSearch,
    pub weights: Option<&'a [f64]>,
    pub geometry: Geometry,
    /// For cosine distance, what gives each row length 1, or 0 for a row of zeros.
    scales: Option<Vec<f64>>,
}

/// Where one start ended. Each row's label is its nearest centroid.
pub(super) struct Run {
    pub centroids: Dense,
    pub labels: Vec<u32>,
    pub inertia: f64,
    pub iterations: usize,
    pub converged: bool,
}

impl<'a> Points<'a> {
    pub fn new(matrix: Matrix, weights: Option<&'a [f64]>, geometry: Geometry) -> Result<Self> {
        check_size(matrix.n_rows())?;
        let scales = (geometry == Geometry::Cosine).then(|| unit_scales(&matrix)).transpose()?;
        Ok(Self { search: CentreSearch::new(matrix, geometry.metric()), weights, geometry, scales })
    }

    pub fn matrix(&self) -> &Matrix {
        self.search.matrix()
    }

    /// Whether a row has a place in this geometry, as a row of zeros has no direction.
    pub fn is_placed(&self, row: usize) -> bool {
        self.scales.as_ref().is_none_or(|scales| scales[row] > 0.0)
    }

    /// A row with a key no larger than this is at its centroid, as far as rounding can tell.
    pub fn negligible_key(&self) -> f64 {
        match self.geometry {
            Geometry::Euclidean => 0.0,
            Geometry::Cosine => 32.0 * f64::EPSILON,
        }
    }

    pub fn record(&self, moves: &[Move], sums: &mut CentreSums) {
        sums.apply(moves, self.matrix(), self.weights, self.scales.as_deref());
    }

    /// Each row's nearest centroid. A row so far away that its keys overflow has none.
    pub fn nearest(&self, centroids: &Dense, watch: &dyn Watch) -> Result<Vec<u32>> {
        nearest_centres(self.matrix(), centroids, &self.geometry.metric(), watch)?
            .ok_or_else(Error::unsquarable)
    }

    /// The key from each row to its centroid.
    pub fn keys(&self, centroids: &Dense, labels: &[u32]) -> Vec<f64> {
        self.search.keys(centroids, |row| labels[row])
    }

    /// The rows that are farthest from their centroids, with their keys. Each cluster withholds at most its last
    /// row from an empty one, so as many rows as there are clusters are enough.
    pub fn farthest(&self, centroids: &Dense, labels: &[u32]) -> Vec<(usize, f64)> {
        let is_astray = |&(row, key): &(usize, f64)| key > self.negligible_key() && self.is_placed(row);
        let mut rows: Vec<_> =
            self.keys(centroids, labels).into_iter().enumerate().filter(is_astray).collect();
        let farther = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if rows.len() > centroids.n_rows() {
            rows.select_nth_unstable_by(centroids.n_rows(), farther);
            rows.truncate(centroids.n_rows());
        }
        rows.sort_unstable_by(farther);
        rows
    }

    pub fn inertia(&self, centroids: &Dense, labels: &[u32]) -> Result<f64> {
        let inertia = weighted_sum(&self.keys(centroids, labels), self.weights);
        if inertia.is_finite() { Ok(inertia) } else { Err(Error::unsquarable()) }
    }

    pub fn finish(
        &self,
        centroids: Dense,
        labels: Vec<u32>,
        iterations: usize,
        converged: bool,
    ) -> Result<Run> {
        let inertia = self.inertia(&centroids, &labels)?;
        if let (Matrix::Dense(rows), Geometry::Euclidean) = (self.matrix(), self.geometry) {
            let vanished = |(row, &label): (usize, &u32)| {
                let (row, centroid) = (rows.row(row), centroids.row(label as usize));
                Metric::Euclidean.key(row, centroid) == 0.0 && Metric::Chebyshev.key(row, centroid) > 0.0
            };
            if !inertia.is_normal() && labels.iter().enumerate().any(vanished) {
                return Err(Error::unsquarable());
            }
        }
        Ok(Run { centroids, labels, inertia, iterations, converged })
    }
}

/// What gives a row length 1, or 0 for a row of zeros.
pub(super) fn unit_scale(values: &[f64]) -> Result<f64> {
    match dot(values, values) {
        norm if norm.is_normal() => Ok(norm.sqrt().recip()),
        _ if values.iter().all(|&value| value == 0.0) => Ok(0.0),
        _ => Err(Error::unsquarable()),
    }
}

fn unit_scales(matrix: &Matrix) -> Result<Vec<f64>> {
    let scale = |buffer: &mut Vec<f64>, row: usize| {
        let values = match matrix {
            Matrix::Sparse(matrix) => matrix.row(row).1,
            Matrix::Dense(matrix) => {
                buffer.resize(matrix.n_columns(), 0.0);
                matrix.read_row(row, buffer);
                buffer
            }
        };
        unit_scale(values)
    };
    (0..matrix.n_rows()).into_par_iter().with_min_len(1024).map_init(Vec::new, scale).collect()
}

/// The centroid of each cluster. One with no rows keeps its `previous` place.
pub(super) fn centroids(sums: &CentreSums, previous: &Dense, geometry: Geometry) -> Dense {
    let (mut values, width) = (previous.clone().into_vec(), previous.n_columns());
    let clusters = values.par_chunks_mut(width).enumerate().with_min_len(1 + (1 << 14) / width);
    clusters.for_each(|(cluster, centroid)| {
        sums.write_mean(cluster, centroid);
        let length = if geometry == Geometry::Cosine { dot(centroid, centroid).sqrt() } else { 0.0 };
        if length > 0.0 {
            centroid.iter_mut().for_each(|value| *value /= length);
        }
    });
    Dense::new(values, previous.n_rows(), width)
}

/// Rows that are divided among the clusters, whether they are in memory or read in passes.
pub(super) trait Division {
    /// The centroids of the clusters that `current` made, once the empty ones have been filled.
    fn next_centroids(&mut self, current: &Dense) -> Result<Dense>;

    /// The inertia of those clusters around `next`, and their total weight.
    fn inertia_and_weight(&self, current: &Dense, next: &Dense) -> Result<(f64, f64)>;

    /// Gives each row to its nearest centroid, and says whether every row stayed.
    fn reassign(&mut self, centroids: &Dense) -> Result<bool>;

    fn has_empty_cluster(&self) -> bool;
}

/// Iterates from rows that are divided by `start`. Gives the centroids, the iterations and whether they converged.
pub(super) fn iterate(
    settings: &KMeans,
    rows: &mut impl Division,
    start: Dense,
    task: &Task,
) -> Result<(Dense, usize, bool)> {
    let (mut current, mut iterations, mut converged, mut small_shift) = (start, 0, false, 0.0);
    while iterations < settings.max_iter && !converged {
        let next = rows.next_centroids(&current)?;
        if iterations == 0 && settings.tolerance > 0.0 {
            let (inertia, weight) = rows.inertia_and_weight(&current, &next)?;
            small_shift = settings.tolerance * inertia / (weight * next.n_columns() as f64);
        }
        let shift = shift(&current, &next);
        let is_settled = rows.reassign(&next)? || shift <= small_shift;
        converged = shift == 0.0 || is_settled && !rows.has_empty_cluster();
        (current, iterations) = (next, iterations + 1);
        task.advance(1)?;
    }
    Ok((current, iterations, converged))
}

/// The sum of the squared distances that the centroids moved.
pub(super) fn shift(from: &Dense, to: &Dense) -> f64 {
    Metric::Euclidean.key(from.values(), to.values())
}

pub(super) fn counts(sums: &CentreSums, k: usize) -> Vec<usize> {
    (0..k).map(|cluster| sums.count(cluster)).collect()
}

pub(super) fn total_weight(sums: &CentreSums, k: usize) -> f64 {
    (0..k).map(|cluster| sums.weight(cluster)).sum()
}

/// Gives each empty cluster one of the `farthest` rows, which come with their clusters, while there are any.
pub(super) fn refills(mut counts: Vec<usize>, farthest: impl Iterator<Item = (usize, u32)>) -> Vec<Move> {
    let empty = Vec::from_iter((0..counts.len()).filter(|&cluster| counts[cluster] == 0));
    let spare = farthest.filter(|&(_, from)| {
        let count = &mut counts[from as usize];
        *count = count.saturating_sub(1);
        *count > 0
    });
    spare.zip(empty).map(|((row, from), to)| Move { row: row as u32, from, to: to as u32 }).collect()
}

/// Rows in memory. Only those that change cluster are added up again.
struct Tracked<'a> {
    points: &'a Points<'a>,
    tracker: CentreTracker<'a>,
    sums: CentreSums,
    /// What `sums` does not yet hold.
    moves: Vec<Move>,
    k: usize,
    task: &'a Task,
}

impl Division for Tracked<'_> {
    fn next_centroids(&mut self, current: &Dense) -> Result<Dense> {
        self.points.record(&std::mem::take(&mut self.moves), &mut self.sums);
        if self.has_empty_cluster() {
            let labels = self.tracker.labels();
            let farthest =
                self.points.farthest(current, labels).into_iter().map(|(row, _)| (row, labels[row]));
            for step in refills(counts(&self.sums, self.k), farthest) {
                self.points.record(&[self.tracker.put(step.row as usize, step.to)], &mut self.sums);
            }
        }
        Ok(centroids(&self.sums, current, self.points.geometry))
    }

    fn inertia_and_weight(&self, _current: &Dense, next: &Dense) -> Result<(f64, f64)> {
        Ok((self.points.inertia(next, self.tracker.labels())?, total_weight(&self.sums, self.k)))
    }

    fn reassign(&mut self, centroids: &Dense) -> Result<bool> {
        self.moves = self.tracker.update(centroids, self.task)?;
        Ok(self.moves.is_empty())
    }

    fn has_empty_cluster(&self) -> bool {
        let mut counts = counts(&self.sums, self.k);
        for step in &self.moves {
            counts[step.to as usize] += 1;
            counts[step.from as usize] -= 1;
        }
        counts.contains(&0)
    }
}

pub(super) fn run(settings: &KMeans, points: &Points<'_>, start: Dense, task: &Task) -> Result<Run> {
    let (k, mut tracker) = (settings.k, points.search.tracker());
    let moves = tracker.update(&start, task)?;
    let mut rows = Tracked { points, tracker, sums: CentreSums::new(k, start.n_columns()), moves, k, task };
    let (centroids, iterations, converged) = iterate(settings, &mut rows, start, task)?;
    points.finish(centroids, rows.tracker.into_labels(), iterations, converged)
}
