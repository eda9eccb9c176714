//! Mini-batch k-means: each centroid is the mean of all the rows that it has been given so far.

use rand::{Rng, seq::index};
use woodhen_core::{Dataset, Dense, Result, Task, random::Stream};

use super::{KMeans, LloydStep, Points, Run, lloyd, seeding};

/// It stops after this many batches in a row that bring no improvement.
const PATIENCE: usize = 10;
/// The start is chosen from at least this many rows for each cluster.
const SEED_ROWS: usize = 64;

pub(super) fn run(
    settings: &KMeans,
    batch_rows: usize,
    data: &Dataset,
    all: &Points<'_>,
    start: Option<Dense>,
    stream: &mut Stream,
    task: &Task,
) -> Result<Run> {
    let (n_rows, batch_rows) = (data.n_rows(), batch_rows.min(data.n_rows()));
    let mut centroids = match start {
        Some(start) => start,
        None => {
            let count = (3 * batch_rows).max(SEED_ROWS * settings.k).min(n_rows);
            let sample = data.select_rows(index::sample(stream, n_rows, count))?;
            seeding::plus_plus(
                &Points::new(sample.matrix()?, sample.weights(), all.geometry)?,
                settings.k,
                stream,
                task,
            )?
        }
    };
    let per_pass = n_rows.div_ceil(batch_rows);
    // The cost of one batch is noisy, so it is smoothed over about half a pass.
    let smoothing = (2.0 / (per_pass + 1) as f64).max(0.01);
    let mut seen: Option<LloydStep> = None;
    let (mut smoothed, mut least, mut fruitless, mut batches) = (0.0, f64::INFINITY, 0, 0);
    while batches / per_pass < settings.max_iter && fruitless < PATIENCE {
        let batch =
            data.select_rows((0..batch_rows).map(|_| stream.random_range(0..n_rows)).collect::<Vec<_>>())?;
        let step =
            LloydStep::over(&Points::new(batch.matrix()?, batch.weights(), all.geometry)?, &centroids, task)?;
        let cost = step.inertia / lloyd::total_weight(&step.sums, centroids.n_rows());
        let seen = match &mut seen {
            Some(seen) => {
                seen.merge(&step);
                seen
            }
            None => seen.insert(step),
        };
        centroids = lloyd::centroids(&seen.sums, &centroids, all.geometry, task)?;
        batches += 1;
        // The first batch measures only the start.
        smoothed = if batches <= 2 { cost } else { smoothed + smoothing * (cost - smoothed) };
        (least, fruitless) =
            if batches <= 2 || smoothed < least { (smoothed, 0) } else { (least, fruitless + 1) };
        task.advance(usize::from(batches % per_pass == 0))?;
    }
    let labels = all.nearest(&centroids, task)?;
    all.finish(centroids, labels, batches.div_ceil(per_pass), fruitless >= PATIENCE)
}
