//! k-means of a source, with one pass for each iteration.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Dense, Matrix, Result, Schema, Source,
    passes::{Catalog, Census, Pass},
    random,
};

use super::{
    Geometry, KMeans, KMeansModel, LloydStep, Points, Run,
    lloyd::{self, Division},
};
use crate::rows::NONE;

/// Adds this crate's passes to `catalog`.
pub fn register_passes(catalog: Catalog) -> Catalog {
    catalog.register::<Sample>().register::<Assign>().register::<Farthest>().register::<Cost>()
}

pub(super) fn fit(settings: &KMeans, source: &Source) -> Result<KMeansModel> {
    let (k, geometry) = (settings.k, settings.geometry);
    let (census, sample) = match settings.start {
        Some(_) => (source.census()?, Vec::new()),
        None => source.ask(Sample { k, seed: settings.seed })?,
    };
    let inputs = census.inputs();
    settings.check(census.n_rows(), inputs.n_columns(), source.monitor())?;
    let start = start(settings, &inputs, sample, source)?;
    let task = source.monitor().task("k-means", settings.max_iter);
    let step = source.ask(Assign { centroids: start.clone(), geometry })?;
    let mut rows = Summed { source, k, geometry, step, ahead: None };
    let (centroids, iterations, converged) = lloyd::iterate(settings, &mut rows, start, &task)?;
    let LloydStep { sums, inertia } = rows.step;
    let sizes = Vec::from_iter((0..k).map(|cluster| (sums.count(cluster), sums.weight(cluster))));
    let run = Run { centroids, labels: Vec::new(), inertia, iterations, converged };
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

/// A source's rows, of which only each cluster's sum is known.
struct Summed<'a> {
    source: &'a Source,
    k: usize,
    geometry: Geometry,
    step: LloydStep,
    /// The centroids of `step`, if they have been worked out.
    ahead: Option<Dense>,
}

impl Summed<'_> {
    fn assign(&self, centroids: &Dense) -> Assign {
        Assign { centroids: centroids.clone(), geometry: self.geometry }
    }

    fn fill_empty(&mut self, current: &Dense) -> Result<()> {
        let farthest = self.source.ask(Farthest(self.assign(current)))?;
        if farthest.is_empty() {
            return Ok(());
        }
        let (matrix, weights) = Chosen::table(&farthest, current.n_columns());
        let points = Points::new(matrix, Some(&weights), self.geometry)?;
        let clusters = farthest.iter().map(|chosen| chosen.cluster).enumerate();
        for step in lloyd::refills(lloyd::counts(&self.step.sums, self.k), clusters) {
            points.record(&[step], &mut self.step.sums, self.source.monitor())?;
        }
        self.ahead = None;
        Ok(())
    }
}

impl Division for Summed<'_> {
    fn next_centroids(&mut self, current: &Dense) -> Result<Dense> {
        if self.has_empty_cluster() {
            self.fill_empty(current)?;
        }
        self.ahead.take().map_or_else(
            || lloyd::centroids(&self.step.sums, current, self.geometry, self.source.monitor()),
            Ok,
        )
    }

    fn inertia_and_weight(&self, current: &Dense, next: &Dense) -> Result<(f64, f64)> {
        let inertia = self.source.ask(Cost { assign: self.assign(current), measured_from: next.clone() })?;
        Ok((inertia, lloyd::total_weight(&self.step.sums, self.k)))
    }

    /// No row's cluster is kept, so the rows stayed if the centroids do.
    fn reassign(&mut self, centroids: &Dense) -> Result<bool> {
        self.step = self.source.ask(self.assign(centroids))?;
        let ahead = self.ahead.insert(lloyd::centroids(
            &self.step.sums,
            centroids,
            self.geometry,
            self.source.monitor(),
        )?);
        Ok(lloyd::shift(centroids, ahead) == 0.0)
    }

    fn has_empty_cluster(&self) -> bool {
        lloyd::counts(&self.step.sums, self.k).contains(&0)
    }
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

/// Draws distinct rows by a hash of their cells, so that the sample does not depend on the batches. Each
/// has the weight of all its copies.
#[derive(Serialize, Deserialize)]
struct Sample {
    k: usize,
    seed: u64,
}

impl Sample {
    fn size(&self, width: usize) -> usize {
        let ample = self.k.saturating_mul(64).max(1 << 14).min((1 << 23) / width);
        ample.max(self.k.saturating_mul(2))
    }
}

impl Pass for Sample {
    const TAG: &'static str = "woodhen.kmeans_sample";
    type Answer = (Census, Vec<Chosen>);

    fn answer(&self, batch: &Dataset) -> Result<Self::Answer> {
        let (census, matrix) = (Census::of(batch)?, batch.finite_matrix()?);
        let size = self.size(batch.n_columns());
        woodhen_core::check_dense_budget(size, batch.n_columns(), "use fewer clusters or columns")?;
        let rows = 0..batch.n_rows();
        let mut ranked =
            Vec::from_iter(rows.map(|row| (Reverse(random::of_row(self.seed, &matrix, row)), row)));
        ranked.sort_unstable();
        let choose = |copies: &[(Reverse<u64>, usize)]| {
            let weight = copies.iter().map(|copy| batch.weight(copy.1)).sum();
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
#[derive(Serialize, Deserialize)]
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
            Chosen::new(key.to_bits(), labels[row], batch.weight(row), points.matrix(), row)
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
