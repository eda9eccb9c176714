//! Lloyd's iterations.

use rayon::prelude::*;
use woodhen_core::{Dense, Result, Task};
use woodhen_kernels::{
    cluster::{CentreSums, Move},
    distance::Metric,
    linalg::dot,
    memory,
    neighbors::CentreTracker,
    watch::Watch,
};

use super::{Geometry, KMeans, Points, Run};

/// The centroid of each cluster. One with no rows keeps its `previous` place.
pub(super) fn centroids(
    sums: &CentreSums,
    previous: &Dense,
    geometry: Geometry,
    watch: &dyn Watch,
) -> Result<Dense> {
    let width = previous.n_columns();
    let mut values = memory::zeroed(previous.n_rows() * width);
    let clusters = values.par_chunks_mut(width).enumerate().with_min_len(1 + (1 << 14) / width);
    clusters.try_for_each(|(cluster, centroid)| {
        previous.read_row(cluster, centroid);
        sums.write_mean(cluster, centroid);
        let length = if geometry == Geometry::Cosine { dot(centroid, centroid).sqrt() } else { 0.0 };
        if length > 0.0 {
            centroid.iter_mut().for_each(|value| *value /= length);
        }
        watch.advance(0)
    })?;
    Ok(Dense::new(values, previous.n_rows(), width))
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
        self.points.record(&std::mem::take(&mut self.moves), &mut self.sums, self.task)?;
        if self.has_empty_cluster() {
            let labels = self.tracker.labels();
            let farthest =
                self.points.farthest(current, labels).into_iter().map(|(row, _)| (row, labels[row]));
            for step in refills(counts(&self.sums, self.k), farthest) {
                self.points.record(
                    &[self.tracker.put(step.row as usize, step.to)],
                    &mut self.sums,
                    self.task,
                )?;
            }
        }
        centroids(&self.sums, current, self.points.geometry, self.task)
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
