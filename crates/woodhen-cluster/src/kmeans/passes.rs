//! k-means of a source, with one pass for each iteration.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Dense, Matrix, Result, Schema, Source,
    passes::{Catalog, Census, Pass},
    random,
};
use woodhen_kernels::{cluster::Move, distance::Metric};

use super::{Geometry, KMeans, KMeansModel, LloydStep, Points, Run, lloyd};
use crate::rows::NONE;

/// Adds this crate's passes to `catalog`.
pub fn register_passes(catalog: Catalog) -> Catalog {
    catalog.register::<Sample>().register::<Assign>().register::<Farthest>().register::<Cost>()
}

pub(super) fn fit(settings: &KMeans, source: &Source) -> Result<KMeansModel> {
    let (k, geometry) = (settings.k, settings.geometry);
    let (census, sample) = source.ask(Sample { k, seed: settings.seed, wanted: settings.start.is_none() })?;
    let inputs = census.inputs();
    settings.check(census.n_rows(), inputs.n_columns(), source.monitor())?;
    let mut current = Assign { centroids: start(settings, &inputs, sample, source)?, geometry };
    let task = source.monitor().task("k-means", settings.max_iter);
    let mut step = source.ask(current.clone())?;
    let (mut iterations, mut converged, mut small_shift) = (0, false, 0.0);
    while iterations < settings.max_iter && !converged {
        fill_empty(source, &current, &mut step)?;
        let next = Assign { centroids: lloyd::centroids(&step.sums, &current.centroids, geometry), geometry };
        if iterations == 0 && settings.tolerance > 0.0 {
            let inertia =
                source.ask(Cost { assign: current.clone(), measured_from: next.centroids.clone() })?;
            small_shift = settings.tolerance * inertia / (step.weight(k) * inputs.n_columns() as f64);
        }
        let shift = |from: &Dense, to: &Dense| Metric::Euclidean.key(from.values(), to.values());
        let moved = shift(&current.centroids, &next.centroids);
        step = source.ask(next.clone())?;
        let no_row_moved =
            shift(&next.centroids, &lloyd::centroids(&step.sums, &next.centroids, geometry)) == 0.0;
        let keeps_every_cluster = (0..k).all(|cluster| step.sums.count(cluster) > 0);
        converged = moved == 0.0 || (no_row_moved || moved <= small_shift) && keeps_every_cluster;
        (current, iterations) = (next, iterations + 1);
        task.advance(1)?;
    }
    let sizes = Vec::from_iter((0..k).map(|cluster| (step.sums.count(cluster), step.sums.weight(cluster))));
    let run = Run {
        centroids: current.centroids,
        labels: Vec::new(),
        inertia: step.inertia,
        iterations,
        converged,
    };
    Ok(KMeansModel::without_assignments(inputs, geometry, run, &sizes))
}

/// The given centroids, or else those of k-means on the sample.
fn start(settings: &KMeans, inputs: &Schema, sample: Vec<Chosen>, source: &Source) -> Result<Dense> {
    let (k, width) = (settings.k, inputs.n_columns());
    if let Some(given) = &settings.start {
        return super::centroids(given.view(), k, width);
    }
    let (matrix, weights) = Chosen::table(&sample, width);
    let data = Dataset::from(matrix.clone()).with_weights(weights)?.with_monitor(source.monitor().clone());
    let found =
        KMeans { k: k.min(sample.len()), ..settings.clone() }.best_run(&data, matrix)?.centroids.into_vec();
    // With too few distinct rows, the other clusters repeat some and stay empty.
    Ok(Dense::new(found.iter().copied().cycle().take(k * width).collect(), k, width))
}

/// Gives each empty cluster one of the rows that are farthest from their centroids, while there are any.
fn fill_empty(source: &Source, current: &Assign, step: &mut LloydStep) -> Result<()> {
    let (k, width) = (current.centroids.n_rows(), current.centroids.n_columns());
    let mut empty: Vec<usize> = (0..k).rev().filter(|&cluster| step.sums.count(cluster) == 0).collect();
    if empty.is_empty() {
        return Ok(());
    }
    let farthest = source.ask(Farthest(current.clone()))?;
    if farthest.is_empty() {
        return Ok(());
    }
    let (matrix, weights) = Chosen::table(&farthest, width);
    let points = Points::new(matrix, Some(&weights), current.geometry)?;
    for (chosen, row) in farthest.iter().zip(0..) {
        if step.sums.count(chosen.cluster as usize) > 1
            && let Some(cluster) = empty.pop()
        {
            points.record(&[Move { row, from: chosen.cluster, to: cluster as u32 }], &mut step.sums);
        }
    }
    Ok(())
}

/// A row that is brought back whole. Those of highest rank are kept.
#[derive(Serialize, Deserialize)]
struct Chosen {
    rank: u64,
    cluster: u32,
    weight: f64,
    #[serde(with = "woodhen_kernels::packed")]
    cells: Vec<f64>,
}

impl Chosen {
    fn new(rank: u64, cluster: u32, weight: f64, matrix: &Matrix, row: usize) -> Self {
        let mut cells = vec![0.0; matrix.n_columns()];
        matrix.read_row(row, &mut cells);
        Self { rank, cluster, weight, cells }
    }

    fn table(rows: &[Self], width: usize) -> (Matrix, Vec<f64>) {
        let cells = rows.iter().flat_map(|row| &row.cells).copied().collect();
        (Dense::new::<f64>(cells, rows.len(), width).into(), rows.iter().map(|row| row.weight).collect())
    }
}

fn weight(batch: &Dataset, row: usize) -> f64 {
    batch.weights().map_or(1.0, |weights| weights[row])
}

/// Draws distinct rows by a hash of their cells, so that the sample does not depend on the batches. Each
/// has the weight of all its copies.
#[derive(Serialize, Deserialize)]
struct Sample {
    k: usize,
    seed: u64,
    wanted: bool,
}

impl Sample {
    fn size(&self, width: usize) -> usize {
        let ample = self.k.saturating_mul(64).max(1 << 14).min((1 << 23) / width);
        if self.wanted { ample.max(self.k.saturating_mul(2)) } else { 0 }
    }
}

impl Pass for Sample {
    const TAG: &'static str = "woodhen.kmeans_sample";
    type Answer = (Census, Vec<Chosen>);

    fn answer(&self, batch: &Dataset) -> Result<Self::Answer> {
        let (census, matrix) = (Census::of(batch)?, batch.finite_matrix()?);
        let size = self.size(batch.n_columns());
        woodhen_core::check_dense_budget(size, batch.n_columns(), "use fewer clusters or columns")?;
        let rows = (0..batch.n_rows()).filter(|_| self.wanted);
        let mut ranked =
            Vec::from_iter(rows.map(|row| (Reverse(random::of_row(self.seed, &matrix, row)), row)));
        ranked.sort_unstable();
        let choose = |copies: &[(Reverse<u64>, usize)]| {
            let weight = copies.iter().map(|copy| weight(batch, copy.1)).sum();
            Chosen::new(copies[0].0.0, NONE, weight, &matrix, copies[0].1)
        };
        Ok((census, ranked.chunk_by(|a, b| a.0 == b.0).take(size).map(choose).collect()))
    }

    fn merge(&self, (census, rows): &mut Self::Answer, theirs: Self::Answer) -> Result<()> {
        rows.extend(theirs.1);
        rows.sort_by_key(|row| Reverse(row.rank));
        rows.dedup_by(|next, kept| {
            kept.weight += if next.rank == kept.rank { next.weight } else { 0.0 };
            next.rank == kept.rank
        });
        rows.truncate(rows.first().map_or(0, |row| self.size(row.cells.len())));
        census.merge(&theirs.0)
    }
}

/// Sums the rows that are nearest to each centroid.
#[derive(Clone, Serialize, Deserialize)]
struct Assign {
    centroids: Dense,
    geometry: Geometry,
}

impl Assign {
    fn points<'a>(&self, batch: &'a Dataset) -> Result<Points<'a>> {
        if batch.n_columns() != self.centroids.n_columns() {
            return Err(woodhen_core::Error::data("the columns changed between two passes"));
        }
        Points::new(batch.finite_matrix()?, batch.weights(), self.geometry)
    }
}

impl Pass for Assign {
    const TAG: &'static str = "woodhen.kmeans_step";
    type Answer = LloydStep;

    fn answer(&self, batch: &Dataset) -> Result<LloydStep> {
        LloydStep::over(&self.points(batch)?, &self.centroids, batch.monitor())
    }

    fn merge(&self, ours: &mut LloydStep, theirs: LloydStep) -> Result<()> {
        ours.merge(&theirs);
        Ok(())
    }
}

/// The inertia of the clusters of one set of centroids, around another.
#[derive(Serialize, Deserialize)]
struct Cost {
    assign: Assign,
    measured_from: Dense,
}

impl Pass for Cost {
    const TAG: &'static str = "woodhen.kmeans_cost";
    type Answer = f64;

    fn answer(&self, batch: &Dataset) -> Result<f64> {
        let points = self.assign.points(batch)?;
        points.inertia(&self.measured_from, &points.nearest(&self.assign.centroids, batch.monitor())?)
    }

    fn merge(&self, ours: &mut f64, theirs: f64) -> Result<()> {
        *ours += theirs;
        Ok(())
    }
}

/// The rows that are farthest from their centroids, as many as there are clusters.
#[derive(Serialize, Deserialize)]
struct Farthest(Assign);

impl Pass for Farthest {
    const TAG: &'static str = "woodhen.kmeans_farthest";
    type Answer = Vec<Chosen>;

    fn answer(&self, batch: &Dataset) -> Result<Vec<Chosen>> {
        let points = self.0.points(batch)?;
        let labels = points.nearest(&self.0.centroids, batch.monitor())?;
        // Positive numbers are in the order of their bits.
        let choose = |(row, key): (usize, f64)| {
            Chosen::new(key.to_bits(), labels[row], weight(batch, row), points.matrix(), row)
        };
        Ok(points.farthest(&self.0.centroids, &labels).into_iter().map(choose).collect())
    }

    fn merge(&self, ours: &mut Vec<Chosen>, theirs: Vec<Chosen>) -> Result<()> {
        ours.extend(theirs);
        ours.sort_by_key(|row| Reverse(row.rank));
        ours.truncate(self.0.centroids.n_rows());
        Ok(())
    }
}
