//! Any linkage from a triangle of all distances, updated by the formulas of Lance and Williams.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use woodhen_core::{Matrix, Monitor, Result};
use woodhen_kernels::{
    distance::{Block, Metric},
    memory,
    simd::prefetch,
};

use super::{
    Linkage,
    agglomerate::{Clusters, Nearest, nearest_in_parts},
    dendrogram::Link,
};
use crate::rows::{NONE, out_of_range};

/// A cost that threads share. No two of them ever use the same cell at once.
type Cell = AtomicU64;

#[inline(always)]
fn get(cell: &Cell) -> f64 {
    f64::from_bits(cell.load(Relaxed))
}

#[inline(always)]
fn set(cell: &Cell, cost: f64) {
    cell.store(cost.to_bits(), Relaxed);
}

/// The cells that one task should have, at least.
const TASK_CELLS: usize = 1 << 13;
/// How far ahead a scattered cell is fetched.
const AHEAD: usize = 24;

pub(super) struct Pairs {
    linkage: Linkage,
    /// For each row, its costs with the rows after it.
    cells: Vec<Cell>,
    weights: Vec<f64>,
    live: Vec<u32>,
}

/// A cluster as it comes out of a round of merges.
#[derive(Clone, Copy)]
struct Joined {
    first: u32,
    /// The cluster that joins it, if one does.
    second: u32,
    cost: f64,
}

impl Pairs {
    /// The memory for so many rows.
    pub fn bytes(n_rows: usize) -> f64 {
        n_rows as f64 * (n_rows as f64 - 1.0) / 2.0 * size_of::<Cell>() as f64
    }

    fn zeroed(n_rows: usize, weights: Option<&[f64]>, linkage: Linkage) -> Self {
        let weights = weights.map_or_else(|| vec![1.0; n_rows], <[f64]>::to_vec);
        Self {
            linkage,
            cells: memory::zeroed_atomics(n_rows * (n_rows - 1) / 2),
            weights,
            live: (0..n_rows as u32).collect(),
        }
    }

    /// Measures every pair of rows.
    pub fn measured(
        matrix: &Matrix,
        metric: &Metric,
        weights: Option<&[f64]>,
        linkage: Linkage,
        monitor: &Monitor,
    ) -> Result<Self> {
        const BAND: usize = 16;
        const BLOCK: usize = 256;
        let n_rows = matrix.n_rows();
        let pairs = Self::zeroed(n_rows, weights, linkage);
        let block = |first: usize, len: usize| Block::new(matrix, first..n_rows.min(first + len));
        let blocks: Vec<Block> =
            (0..n_rows).into_par_iter().step_by(BLOCK).map(|first| block(first, BLOCK)).collect();
        (0..n_rows).into_par_iter().step_by(BAND).try_for_each(|top| {
            let (band, mut tile) = (block(top, BAND), [0.0; BAND * BLOCK]);
            for (first, block) in (0..).step_by(BLOCK).zip(&blocks).skip(top / BLOCK) {
                monitor.check()?;
                let tile = &mut tile[..band.len() * block.len()];
                metric.distances(&band, block, tile);
                if tile.iter().fold(false, |any, distance| any | !distance.is_finite()) {
                    return Err(out_of_range());
                }
                for (row, distances) in (top..).zip(tile.chunks(block.len())) {
                    let start = first.max(row + 1);
                    let cells = pairs.row(row as u32)[start - row - 1..].iter();
                    cells.zip(&distances[start - first..]).for_each(|(cell, &distance)| set(cell, distance));
                }
            }
            Ok(())
        })?;
        Ok(pairs)
    }

    /// Takes the distance of each row from each later one.
    pub fn given(
        n_rows: usize,
        weights: Option<&[f64]>,
        linkage: Linkage,
        distance: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Self {
        let pairs = Self::zeroed(n_rows, weights, linkage);
        (0..n_rows).into_par_iter().for_each(|row| {
            for (other, cell) in (row + 1..).zip(pairs.row(row as u32)) {
                let (distance, weights) = (distance(row, other), &pairs.weights);
                let slacks =
                    if linkage == Linkage::Ward { 0.5 / weights[row] + 0.5 / weights[other] } else { 1.0 };
                set(cell, if linkage.is_geometric() { distance * distance / slacks } else { distance });
            }
        });
        pairs
    }

    #[inline(always)]
    fn start(&self, row: u32) -> usize {
        let row = row as usize;
        row * (2 * self.weights.len() - row - 1) / 2
    }

    /// The cells of a row with those after it.
    #[inline(always)]
    fn row(&self, row: u32) -> &[Cell] {
        &self.cells[self.start(row)..self.start(row + 1)]
    }

    #[inline(always)]
    fn place(&self, a: u32, b: u32) -> usize {
        (self.start(a.min(b)) + a.abs_diff(b) as usize).wrapping_sub(1)
    }

    /// The cost between what `joined` becomes and a cluster of the weight `other`, from that cluster's
    /// costs with the two parts.
    #[inline(always)]
    fn combine(&self, joined: Joined, other: f64, [a, b]: [f64; 2]) -> f64 {
        let weights = || [joined.first, joined.second].map(|cluster| self.weights[cluster as usize]);
        let share = || weights()[1] / (weights()[0] + weights()[1]);
        match self.linkage {
            Linkage::Single => a.min(b),
            Linkage::Complete => a.max(b),
            Linkage::Average => a + share() * (b - a),
            Linkage::Weighted => a + 0.5 * (b - a),
            Linkage::Centroid => (a + share() * (b - a) - share() * (1.0 - share()) * joined.cost).max(0.0),
            Linkage::Median => (a + 0.5 * (b - a) - 0.25 * joined.cost).max(0.0),
            Linkage::Ward => {
                let [first, second] = weights();
                (((first + other) * a + (second + other) * b - other * joined.cost)
                    / (first + second + other))
                    .max(0.0)
            }
        }
    }

    /// The cost between a cluster as it was and what `joined` becomes.
    #[inline(always)]
    fn cost_to(&self, cluster: u32, joined: Joined) -> f64 {
        let cost = |part: u32| get(&self.cells[self.place(cluster, part)]);
        match joined.second {
            NONE => cost(joined.first),
            second => {
                self.combine(joined, self.weights[cluster as usize], [cost(joined.first), cost(second)])
            }
        }
    }

    /// Writes the costs between `ours` and each of `later`. It reads only cells between their parts.
    fn renew(&self, ours: Joined, later: &[Joined]) {
        let weight = |cluster: u32| self.weights.get(cluster as usize).copied().unwrap_or(0.0);
        for (at, &theirs) in later.iter().enumerate() {
            let cost = if ours.second == NONE {
                if let Some(ahead) = later.get(at + AHEAD) {
                    prefetch(&self.cells, self.place(ours.first, ahead.second));
                }
                self.cost_to(ours.first, theirs)
            } else {
                if let Some(ahead) = later.get(at + AHEAD) {
                    prefetch(&self.cells, self.place(ours.second, ahead.first));
                }
                let costs = [self.cost_to(ours.first, theirs), self.cost_to(ours.second, theirs)];
                self.combine(ours, weight(theirs.first) + weight(theirs.second), costs)
            };
            set(&self.cells[self.place(ours.first, theirs.first)], cost);
        }
    }
}

impl Clusters for Pairs {
    fn nearest(&mut self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        let scan = |span: std::ops::Range<usize>| {
            monitor.check()?;
            let mut nearest = vec![Nearest::UNKNOWN; queries.len()];
            for at in span {
                let (cluster, row) = (self.live[at], self.row(self.live[at]));
                let cost = |other: u32| get(&row[(other - cluster - 1) as usize]);
                let later = queries.partition_point(|&query| query <= cluster);
                for (&query, best) in queries[later..].iter().zip(&mut nearest[later..]) {
                    best.offer(query, cluster, cost(query));
                }
                if later > 0 && queries[later - 1] == cluster {
                    let mut best = nearest[later - 1];
                    self.live[at + 1..].iter().for_each(|&other| best.offer(cluster, other, cost(other)));
                    nearest[later - 1] = best;
                }
            }
            Ok(nearest)
        };
        let task_rows = (TASK_CELLS / queries.len().max(1)).max(self.live.len() / 32);
        nearest_in_parts(queries, self.live.len(), task_rows, scan)
    }

    fn merge(&mut self, pairs: &[Link], monitor: &Monitor) -> Result<()> {
        let joined = |pair: &Link| Joined { first: pair.rows[0], second: pair.rows[1], cost: pair.height };
        let merged: Vec<Joined> = pairs.iter().map(joined).collect();
        let mut gone: Vec<u32> = merged.iter().map(|joined| joined.second).collect();
        gone.sort_unstable();
        let (mut gone, mut next) = (gone.iter().peekable(), merged.iter().copied().peekable());
        self.live.retain(|cluster| gone.next_if_eq(&cluster).is_none());
        let alone = |first| Joined { first, second: NONE, cost: 0.0 };
        let all: Vec<Joined> = self
            .live
            .iter()
            .map(|&first| next.next_if(|joined| joined.first == first).unwrap_or(alone(first)))
            .collect();
        let tasks = all.par_chunks(1 + TASK_CELLS / pairs.len()).enumerate();
        tasks.try_for_each(|(nth, part)| {
            for (at, &ours) in (nth * (1 + TASK_CELLS / pairs.len())..).zip(part) {
                let later = merged.partition_point(|joined| joined.first <= ours.first);
                self.renew(ours, if ours.second == NONE { &merged[later..] } else { &all[at + 1..] });
            }
            monitor.check()
        })?;
        merged
            .iter()
            .for_each(|joined| self.weights[joined.first as usize] += self.weights[joined.second as usize]);
        Ok(())
    }
}
