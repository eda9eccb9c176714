//! FasterPAM, on distances that are measured as they are needed.

use rayon::prelude::*;
use woodhen_core::{Error, Matrix, Monitor, Result, Task, random::Stream};
use woodhen_kernels::{
    distance::{Block, Metric},
    simd,
    watch::pace,
    weights::RowWeights,
};

use crate::kmeans::Lottery;

const BLOCK: usize = 256;
/// The candidates that one task measures and judges.
const TEAM: usize = 4;
/// The candidates that are judged side by side.
const ROUND: usize = 16 * TEAM;
/// A swap must gain more than this share of the cost, so that rounding cannot make swaps go round.
const LEAST_GAIN: f64 = 1e-12;

pub(super) struct Rows<'a> {
    matrix: &'a Matrix,
    metric: Metric,
    weights: Vec<f64>,
    blocks: Vec<Block>,
}

pub(super) struct Run {
    /// Ascending.
    pub medoids: Vec<usize>,
    pub clusters: Vec<u32>,
    pub cost: f64,
    pub passes: usize,
    pub converged: bool,
}

/// Some medoids, and where each row stands with them.
struct State {
    /// Each medoid's row and its distance from every row.
    medoids: Vec<(usize, Vec<f64>)>,
    clusters: Vec<u32>,
    nearest: Vec<f64>,
    /// Infinite if there is only one medoid.
    second: Vec<f64>,
    cost: f64,
}

impl State {
    /// Ranks the medoids anew for each row that `needs` it, given its place and its second distance.
    fn rank(&mut self, weights: &[f64], task: &Task, needs: impl Fn(usize, f64) -> bool) -> Result<()> {
        for row in 0..weights.len() {
            pace(task, row)?;
            if needs(row, self.second[row]) {
                let (mut cluster, mut nearest, mut second) = (0, f64::INFINITY, f64::INFINITY);
                for (at, (_, distances)) in (0..).zip(&self.medoids) {
                    second = second.min(distances[row].max(nearest));
                    if distances[row] < nearest {
                        (cluster, nearest) = (at, distances[row]);
                    }
                }
                (self.clusters[row], self.nearest[row], self.second[row]) = (cluster, nearest, second);
            }
        }
        self.cost = woodhen_kernels::linalg::dot(&self.nearest, weights);
        Ok(())
    }

    /// The medoid that a row at these distances would best replace, if that lowers the cost.
    fn best_swap(&self, distances: &[f64], weights: &[f64]) -> Option<usize> {
        // Rows nearer to the candidate go to it in any case. The others go only if their medoid does.
        let (mut gain, mut losses) = (0.0, vec![[0.0; 4]; self.medoids.len()]);
        simd::vectorize(
            #[inline(always)]
            |_| {
                let mut gains = [0.0; 8];
                for (first, distances) in (0..).step_by(BLOCK).zip(distances.chunks(BLOCK)) {
                    let mut changes = [[0.0; BLOCK]; 2];
                    let known =
                        self.nearest[first..].iter().zip(&self.second[first..]).zip(&weights[first..]);
                    let [gained, lost] = &mut changes;
                    let outs = gained.iter_mut().zip(lost.iter_mut());
                    for ((&distance, ((&nearest, &second), weight)), (gained, lost)) in
                        distances.iter().zip(known).zip(outs)
                    {
                        let change = weight * (if distance < second { distance } else { second } - nearest);
                        (*gained, *lost) = if change < 0.0 { (-change, 0.0) } else { (0.0, change) };
                    }
                    for gained in gained.as_chunks::<8>().0 {
                        gains.iter_mut().zip(gained).for_each(|(sum, gained)| *sum += gained);
                    }
                    // Four sums a cluster keep neighbouring rows from waiting for each other.
                    for (at, (&cluster, lost)) in self.clusters[first..].iter().zip(lost).enumerate() {
                        losses[cluster as usize][at % 4] += *lost;
                    }
                }
                gain = gains.iter().sum();
            },
        );
        let losses = losses.iter().map(|sums| sums.iter().sum::<f64>()).enumerate();
        let (medoid, loss) = losses.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (gain - loss > LEAST_GAIN * self.cost).then_some(medoid)
    }

    fn swap(
        &mut self,
        medoid: usize,
        row: usize,
        distances: Vec<f64>,
        weights: &[f64],
        task: &Task,
    ) -> Result<()> {
        let (_, old) = std::mem::replace(&mut self.medoids[medoid], (row, distances.clone()));
        self.rank(weights, task, |row, second| old[row].min(distances[row]) <= second)
    }
}

impl<'a> Rows<'a> {
    pub fn new(
        matrix: &'a Matrix,
        metric: Metric,
        weights: Option<&[f64]>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let n_rows = matrix.n_rows();
        let blocks = (0..n_rows)
            .into_par_iter()
            .step_by(BLOCK)
            .map(|first| monitor.check().map(|()| Block::new(matrix, (first..n_rows).take(BLOCK))));
        Ok(Self {
            matrix,
            metric,
            weights: weights.written_out(n_rows),
            blocks: blocks.collect::<Result<_>>()?,
        })
    }

    /// The distances from each of a few rows to every row.
    fn measure(&self, rows: &[usize], task: &Task) -> Result<Vec<Vec<f64>>> {
        let (ours, mut tile) = (Block::new(self.matrix, rows.iter().copied()), [0.0; TEAM * BLOCK]);
        let mut all: Vec<Vec<f64>> = rows.iter().map(|_| Vec::with_capacity(self.weights.len())).collect();
        for block in &self.blocks {
            task.advance(0)?;
            let tile = &mut tile[..rows.len() * block.len()];
            self.metric.distances(&ours, block, tile);
            all.iter_mut().zip(tile.chunks(block.len())).for_each(|(all, part)| all.extend_from_slice(part));
        }
        Ok(all)
    }

    /// Draws each medoid in proportion to the rows' cost so far.
    fn start(&self, k: usize, stream: &mut Stream, task: &Task) -> Result<State> {
        let n_rows = self.weights.len();
        let (mut medoids, mut costs) = (Vec::<(usize, Vec<f64>)>::new(), self.weights.clone());
        let mut is_medoid = vec![false; n_rows];
        while medoids.len() < k {
            let drawn =
                Lottery::new(n_rows, |row| if is_medoid[row] { 0.0 } else { costs[row] })?.draw(stream);
            let row = drawn
                .or_else(|| is_medoid.iter().position(|taken| !taken))
                .expect("no more medoids than rows");
            let distances = self.measure(&[row], task)?.remove(0);
            for ((cost, distance), weight) in costs.iter_mut().zip(&distances).zip(&self.weights) {
                *cost = if medoids.is_empty() { weight * distance } else { cost.min(weight * distance) };
            }
            is_medoid[row] = true;
            medoids.push((row, distances));
        }
        let zeros = vec![0.0; n_rows];
        let mut state =
            State { medoids, clusters: vec![0; n_rows], nearest: zeros.clone(), second: zeros, cost: 0.0 };
        state.rank(&self.weights, task, |_, _| true)?;
        if state.cost.is_finite() { Ok(state) } else { Err(Error::unsquarable()) }
    }

    pub fn run(&self, k: usize, max_passes: usize, stream: &mut Stream, task: &Task) -> Result<Run> {
        let (mut state, weights) = (self.start(k, stream, task)?, &self.weights[..]);
        let candidates: Vec<usize> = (0..weights.len()).collect();
        let (per_pass, mut rounds, mut fruitless) = (candidates.len().div_ceil(ROUND), 0, 0);
        for round in candidates.chunks(ROUND).cycle() {
            if fruitless == per_pass || rounds / per_pass == max_passes {
                break;
            }
            let judge = |team: &[usize]| {
                let measured = team.iter().copied().zip(self.measure(team, task)?);
                Ok(measured.filter(|(_, distances)| state.best_swap(distances, weights).is_some()).collect())
            };
            let hopeful: Vec<Vec<_>> = round.par_chunks(TEAM).map(judge).collect::<Result<_>>()?;
            (rounds, fruitless) = (rounds + 1, fruitless + 1);
            for (row, distances) in hopeful.into_iter().flatten() {
                task.advance(0)?;
                if let Some(medoid) = state.best_swap(&distances, weights) {
                    state.swap(medoid, row, distances, weights, task)?;
                    fruitless = 0;
                }
            }
            task.advance(usize::from(rounds % per_pass == 0))?;
        }
        state.medoids.sort_by_key(|(row, _)| *row);
        state.rank(weights, task, |_, _| true)?;
        let medoids = state.medoids.iter().map(|(row, _)| *row).collect();
        let (passes, converged) = (rounds.div_ceil(per_pass), fruitless == per_pass);
        Ok(Run { medoids, clusters: state.clusters, cost: state.cost, passes, converged })
    }
}
