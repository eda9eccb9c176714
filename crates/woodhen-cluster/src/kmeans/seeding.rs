//! Greedy k-means++.

use rand::Rng;
use rayon::prelude::*;
use woodhen_core::{Dense, Error, Matrix, Result, Task, random::Stream};
use woodhen_kernels::{neighbors::CentreSearch, weights::RowWeights};

use super::Points;
use crate::rows::NONE;

/// Draws rows in proportion to their chances.
pub(crate) struct Lottery<F> {
    chance: F,
    n_rows: usize,
    /// The total chance of each run of rows and all before it.
    totals: Vec<f64>,
}

impl<F: Fn(usize) -> f64 + Sync> Lottery<F> {
    const RUN: usize = 128;

    pub fn new(n_rows: usize, chance: F) -> Result<Self> {
        let run = |run: usize| (run * Self::RUN..n_rows).take(Self::RUN).map(&chance).sum();
        let mut totals: Vec<f64> =
            (0..n_rows.div_ceil(Self::RUN)).into_par_iter().with_min_len(128).map(run).collect();
        (1..totals.len()).for_each(|run| totals[run] += totals[run - 1]);
        if totals.iter().all(|total| total.is_finite()) {
            Ok(Self { chance, n_rows, totals })
        } else {
            Err(Error::unsquarable())
        }
    }

    /// None if no row has a chance.
    pub fn draw(&self, stream: &mut Stream) -> Option<usize> {
        let total = *self.totals.last().filter(|&&total| total > 0.0)?;
        let mut ticket = (stream.random::<f64>() * total).min(total.next_down());
        let run = self.totals.partition_point(|&before| before <= ticket);
        ticket -= run.checked_sub(1).map_or(0.0, |before| self.totals[before]);
        let mut winner = None;
        for row in (run * Self::RUN..self.n_rows).take(Self::RUN) {
            let chance = (self.chance)(row);
            if chance > 0.0 && ticket >= 0.0 {
                (winner, ticket) = (Some(row), ticket - chance);
            }
        }
        winner
    }
}

fn gather(matrix: &Matrix, rows: &[usize]) -> Dense {
    let width = matrix.n_columns();
    let mut values = vec![0.0; rows.len() * width];
    rows.iter().zip(values.chunks_mut(width)).for_each(|(&row, out)| matrix.read_row(row, out));
    Dense::new(values, rows.len(), width)
}

/// Takes, `k` times, the best of a few rows drawn in proportion to their cost so far. Once every row is at
/// a centroid, the rest repeat the first.
pub(super) fn plus_plus(points: &Points<'_>, k: usize, stream: &mut Stream, task: &Task) -> Result<Dense> {
    let (matrix, n_rows) = (points.matrix(), points.matrix().n_rows());
    let weight = |row: usize| {
        if points.is_placed(row) { points.weights.of_row(row) } else { 0.0 }
    };
    let mut chosen = vec![Lottery::new(n_rows, weight)?.draw(stream).unwrap_or(0)];
    let (mut keys, mut takers) = (points.search.keys(&gather(matrix, &chosen), |_| 0), vec![0; n_rows]);
    let trials = (2 + (k as f64).ln() as usize).min(CentreSearch::MAX_CANDIDATES);
    while chosen.len() < k {
        let cost =
            |row: usize| if keys[row] > points.negligible_key() { keys[row] * weight(row) } else { 0.0 };
        let lottery = Lottery::new(n_rows, cost)?;
        let Some(candidates) = (0..trials).map(|_| lottery.draw(stream)).collect::<Option<Vec<_>>>() else {
            break;
        };
        let gains =
            points.search.gains(&gather(matrix, &candidates), &keys, points.weights, &mut takers, task)?;
        let best = woodhen_core::ClassScores::top(&gains);
        chosen.push(candidates[best]);
        let takes = |row: usize| if takers[row] >> best & 1 == 1 { 0 } else { NONE };
        points.search.write_keys(&gather(matrix, &candidates[best..=best]), takes, &mut keys);
    }
    chosen.resize(k, chosen[0]);
    Ok(gather(matrix, &chosen))
}
