//! Any linkage from a triangle of all distances, updated by the formulas of Lance and Williams.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use woodhen_core::{Error, Monitor, Result};
use woodhen_kernels::{
    distance::Block,
    memory,
    simd::{self, prefetch},
    weights::RowWeights,
};

use super::{
    Linkage,
    agglomerate::{Clusters, Nearest, nearest_in_parts},
    dendrogram::Link,
    early::Groups,
};
use crate::rows::NONE;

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
    /// The second's share of their weight.
    share: f64,
}

/// Takes one more row's `distances` into `costs`: the greater of each, or else their sum by the row's share.
#[inline(always)]
fn fold(greatest: bool, costs: &mut [f64], share: f64, distances: &[f64]) {
    for (cost, &distance) in costs.iter_mut().zip(distances) {
        *cost = match greatest {
            true if distance > *cost => distance,
            true => *cost,
            false => *cost + share * distance,
        };
    }
}

impl Pairs {
    /// The memory for so many rows.
    pub fn bytes(n_rows: usize) -> f64 {
        n_rows as f64 * (n_rows as f64 - 1.0) / 2.0 * size_of::<Cell>() as f64
    }

    fn zeroed(n_rows: usize, weights: Option<&[f64]>, linkage: Linkage, monitor: &Monitor) -> Result<Self> {
        let cure = "use Ward or single linkage on the rows themselves, or cluster a sample";
        monitor.check_memory(
            format_args!("the distances between {n_rows} clusters"),
            Self::bytes(n_rows),
            cure,
        )?;
        let weights = weights.written_out(n_rows);
        Ok(Self {
            linkage,
            cells: memory::zeroed_atomics(n_rows * (n_rows - 1) / 2),
            weights,
            live: (0..n_rows as u32).collect(),
        })
    }

    /// Measures the cost between each two of some `clusters`, which are then named by their places there.
    /// Under Ward, centroid and median linkage they must be single rows.
    pub fn between(groups: &Groups<'_>, clusters: &[u32], monitor: &Monitor) -> Result<Self> {
        const BAND: usize = 8;
        const BLOCK: usize = 128;
        let weights: Vec<f64> = clusters.iter().map(|&cluster| groups.weights[cluster as usize]).collect();
        let pairs = Self::zeroed(clusters.len(), Some(&weights), groups.linkage, monitor)?;
        // The rows in order of cluster, each after its cluster's place.
        let members = |(at, &cluster): (usize, &u32)| {
            groups.members[cluster as usize].iter().map(move |&row| (at, row as usize))
        };
        let rows: Vec<(usize, usize)> = clusters.iter().enumerate().flat_map(members).collect();
        let block = |rows: &[(usize, usize)]| Block::new(groups.matrix, rows.iter().map(|row| row.1));
        let blocks: Vec<Block> = rows
            .par_chunks(BLOCK)
            .map(|rows| monitor.check().map(|()| block(rows)))
            .collect::<Result<_>>()?;
        let is_complete = groups.linkage == Linkage::Complete;
        (0..clusters.len()).into_par_iter().step_by(BAND).try_for_each(|top| {
            let [first, end] = [top, top + BAND].map(|cluster| rows.partition_point(|row| row.0 < cluster));
            let (band, skipped) = (block(&rows[first..end]), first / BLOCK * BLOCK);
            let (mut tile, mut costs) =
                (vec![0.0; band.len() * BLOCK], vec![[0.0; BAND]; clusters.len() - rows[skipped].0]);
            for (theirs, block) in rows[skipped..].chunks(BLOCK).zip(&blocks[first / BLOCK..]) {
                monitor.check()?;
                let tile = &mut tile[..band.len() * block.len()];
                groups.metric.distances(&band, block, tile);
                simd::vectorize(
                    #[inline(always)]
                    |_| {
                        let mut to_rows = [[0.0; BLOCK]; BAND];
                        for (&(cluster, row), distances) in
                            rows[first..end].iter().zip(tile.chunks(block.len()))
                        {
                            fold(is_complete, &mut to_rows[cluster - top], groups.shares[row], distances);
                        }
                        for (at, &(cluster, row)) in (0..BLOCK).zip(theirs) {
                            let from_band: [f64; BAND] = std::array::from_fn(|own| to_rows[own][at]);
                            fold(
                                is_complete,
                                &mut costs[cluster - rows[skipped].0],
                                groups.shares[row],
                                &from_band,
                            );
                        }
                    },
                );
            }
            for own in top..clusters.len().min(top + BAND) {
                let later = (own + 1..).zip(&costs[own + 1 - rows[skipped].0..]);
                for (cell, (other, costs)) in pairs.row(own as u32).iter().zip(later) {
                    set(cell, pairs.cost_at(own, other, costs[own - top]));
                }
            }
            if costs.as_flattened().iter().all(|cost| cost.is_finite()) {
                Ok(())
            } else {
                Err(Error::unsquarable())
            }
        })?;
        Ok(pairs)
    }

    /// Takes the distance of each row from each later one.
    pub fn given(
        n_rows: usize,
        weights: Option<&[f64]>,
        linkage: Linkage,
        monitor: &Monitor,
        distance: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Result<Self> {
        let pairs = Self::zeroed(n_rows, weights, linkage, monitor)?;
        (0..n_rows).into_par_iter().try_for_each(|row| {
            for (other, cell) in (row + 1..).zip(pairs.row(row as u32)) {
                set(cell, pairs.cost_at(row, other, distance(row, other)));
            }
            monitor.check()
        })?;
        Ok(pairs)
    }

    /// The cost between two clusters, before any merge here, that are a `distance` apart.
    #[inline(always)]
    fn cost_at(&self, a: usize, b: usize, distance: f64) -> f64 {
        match self.linkage {
            Linkage::Ward => distance * distance / (0.5 / self.weights[a] + 0.5 / self.weights[b]),
            Linkage::Centroid | Linkage::Median => distance * distance,
            _ => distance,
        }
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
        let share = joined.share;
        match self.linkage {
            Linkage::Single => a.min(b),
            Linkage::Complete => a.max(b),
            Linkage::Average => a + share * (b - a),
            Linkage::Weighted => a + 0.5 * (b - a),
            Linkage::Centroid => (a + share * (b - a) - share * (1.0 - share) * joined.cost).max(0.0),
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
            let mut nearest = vec![Nearest::UNKNOWN; queries.len()];
            for at in span {
                monitor.check()?;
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
        // Each part starts its search afresh, so there are few. How it is divided changes no answer.
        let n_parts = 3 * rayon::current_num_threads();
        let task_rows = (TASK_CELLS / queries.len().max(1)).max(self.live.len().div_ceil(n_parts));
        nearest_in_parts(queries, self.live.len(), task_rows, scan)
    }

    fn merge(&mut self, pairs: &[Link], monitor: &Monitor) -> Result<()> {
        let joined = |&Link { rows: [first, second], height }: &Link| {
            let [ours, theirs] = [first, second].map(|cluster| self.weights[cluster as usize]);
            Joined { first, second, cost: height, share: theirs / (ours + theirs) }
        };
        let merged: Vec<Joined> = pairs.iter().map(joined).collect();
        let mut gone: Vec<u32> = merged.iter().map(|joined| joined.second).collect();
        gone.sort_unstable();
        let (mut gone, mut next) = (gone.iter().peekable(), merged.iter().copied().peekable());
        self.live.retain(|cluster| gone.next_if_eq(&cluster).is_none());
        let alone = |first| Joined { first, second: NONE, cost: 0.0, share: 0.0 };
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
