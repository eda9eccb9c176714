//! Ward, centroid and median linkage from each cluster's centre and weight, in linear memory.

use rayon::prelude::*;
use woodhen_core::{Dense, Error, Matrix, Monitor, Result};
use woodhen_kernels::{
    distance::{Block, Metric},
    neighbors::{Index, Queries, Reach},
    simd,
};

use super::{
    Linkage,
    agglomerate::{Clusters, Nearest, nearest_in_parts},
    dendrogram::Link,
};

const BLOCK: usize = 128;
/// The queries that meet a block together.
const QUERIES: usize = 32;
/// With this many queries, an index repays its making.
const INDEXED: usize = 256;
/// How many of the nearest centres an index is asked for.
const SHORTLIST: usize = 8;

/// Some live clusters, laid out for tiles.
#[derive(Default)]
struct Shelf {
    clusters: Vec<u32>,
    slacks: Vec<f64>,
    block: Block,
}

pub(super) struct Centres {
    linkage: Linkage,
    width: usize,
    /// Measured from a point among the rows, so that means keep their precision.
    centres: Vec<f64>,
    /// Zero once a cluster has merged into another.
    weights: Vec<f64>,
    /// In order of cluster. Empty if they must all be made again.
    shelves: Vec<Shelf>,
    n_live: usize,
}

impl Centres {
    pub fn new(rows: Dense, weights: Option<&[f64]>, linkage: Linkage) -> Self {
        let (n_rows, width) = (rows.n_rows(), rows.n_columns());
        let median = |column: usize| {
            let mut sample: Vec<f64> =
                (0..n_rows).step_by(n_rows.div_ceil(31)).map(|row| rows.get(row, column)).collect();
            sample.sort_unstable_by(f64::total_cmp);
            sample[sample.len() / 2]
        };
        let origin: Vec<f64> = (0..width).map(median).collect();
        let mut centres = rows.into_vec();
        centres.iter_mut().zip(origin.iter().cycle()).for_each(|(value, origin)| *value -= origin);
        let weights = weights.map_or_else(|| vec![1.0; n_rows], <[f64]>::to_vec);
        Self { linkage, width, centres, weights, shelves: Vec::new(), n_live: n_rows }
    }

    /// The cost of a merge is the squared distance over the sum of the two clusters' slacks.
    fn slack(&self, cluster: u32) -> f64 {
        if self.linkage == Linkage::Ward { 0.5 / self.weights[cluster as usize] } else { 0.5 }
    }

    fn live(&self) -> Vec<u32> {
        (0..).zip(&self.weights).filter(|(_, weight)| **weight > 0.0).map(|(cluster, _)| cluster).collect()
    }

    fn shelf(&self, clusters: &[u32]) -> Shelf {
        let mut block = Block::default();
        block.load_values(&self.centres, self.width, clusters.iter().map(|&cluster| cluster as usize));
        Shelf {
            clusters: clusters.to_vec(),
            slacks: clusters.iter().map(|&cluster| self.slack(cluster)).collect(),
            block,
        }
    }

    /// Asks an index for the nearest centres. The cheapest of those is the answer if even the lightest
    /// cluster would cost more from just beyond them; otherwise the answer is left unknown.
    fn by_index(&self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        let live = self.live();
        let values =
            live.iter().flat_map(|&cluster| &self.centres[cluster as usize * self.width..][..self.width]);
        let matrix = Matrix::from(Dense::new(values.copied().collect(), live.len(), self.width));
        if matrix.first_non_finite().is_some() {
            return Err(Error::unsquarable());
        }
        let slacks: Vec<f64> = live.iter().map(|&cluster| self.slack(cluster)).collect();
        let (least, most) =
            slacks.iter().fold((f64::INFINITY, 0.0), |(least, most), &s| (s.min(least), s.max(most)));
        let places: Vec<u32> =
            queries.iter().map(|query| live.partition_point(|cluster| cluster < query) as u32).collect();
        let (index, mut nearest) = (
            Index::watched(matrix.clone(), Metric::Euclidean, monitor)?,
            vec![Nearest::UNKNOWN; queries.len()],
        );
        let reach = Reach::Nearest(if least == most { 2 } else { SHORTLIST });
        index.fill(Queries::rows_of(&matrix, &places), reach, monitor, &mut nearest, || {
            |query: usize, found: &[_], out: &mut [Nearest]| {
                let (own, mut best, mut farthest) = (places[query], Nearest::UNKNOWN, 0.0);
                for neighbor in found {
                    for &place in index.rows_of(neighbor).iter().filter(|&&place| place != own) {
                        let cost = neighbor.key / (slacks[own as usize] + slacks[place as usize]);
                        best.offer(queries[query], live[place as usize], cost);
                    }
                    farthest = neighbor.key;
                }
                if best.cost <= farthest / (slacks[own as usize] + most) {
                    out[0] = best;
                }
            }
        })?;
        Ok(nearest)
    }

    fn by_tiles(&mut self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        if self.shelves.is_empty() && !queries.is_empty() {
            self.shelves = self.live().par_chunks(BLOCK).map(|clusters| self.shelf(clusters)).collect();
        }
        let found = queries.par_chunks(QUERIES).map(|queries| {
            let ours = self.shelf(queries);
            let scan = |span: std::ops::Range<usize>| {
                monitor.check()?;
                let (mut nearest, mut tile) =
                    (vec![Nearest::UNKNOWN; queries.len()], vec![0.0; queries.len() * BLOCK]);
                for theirs in &self.shelves[span] {
                    let tile = &mut tile[..queries.len() * theirs.clusters.len()];
                    Metric::Euclidean.keys(&ours.block, &theirs.block, tile);
                    simd::vectorize(
                        #[inline(always)]
                        |_| offer_tile(&ours, theirs, tile, &mut nearest),
                    );
                }
                Ok(nearest)
            };
            let task_shelves = 1 + (1 << 18) / (BLOCK * self.width * 4);
            nearest_in_parts(queries, self.shelves.len(), task_shelves, scan)
        });
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }
}

#[inline(always)]
fn offer_tile(ours: &Shelf, theirs: &Shelf, tile: &[f64], nearest: &mut [Nearest]) {
    let queries = ours.clusters.iter().zip(&ours.slacks).zip(nearest);
    for (((&from, &slack), best), keys) in queries.zip(tile.chunks(theirs.clusters.len().max(1))) {
        // Multiplying is far cheaper than dividing, and the margin covers its rounding.
        let bound = best.cost * (1.0 + 4.0 * f64::EPSILON);
        let is_near = |key: f64, other: f64| key <= bound * (slack + other);
        if keys.iter().zip(&theirs.slacks).fold(false, |any, (&key, &other)| any | is_near(key, other)) {
            for ((&key, &other), &cluster) in keys.iter().zip(&theirs.slacks).zip(&theirs.clusters) {
                if is_near(key, other) && cluster != from {
                    best.offer(from, cluster, key / (slack + other));
                }
            }
        }
    }
}

impl Clusters for Centres {
    fn nearest(&mut self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        if queries.len() < INDEXED {
            return self.by_tiles(queries, monitor);
        }
        let mut nearest = self.by_index(queries, monitor)?;
        let unknown: Vec<usize> =
            (0..queries.len()).filter(|&at| nearest[at].cost == f64::INFINITY).collect();
        let found = self.by_tiles(&unknown.iter().map(|&at| queries[at]).collect::<Vec<_>>(), monitor)?;
        unknown.into_iter().zip(found).for_each(|(at, found)| nearest[at] = found);
        Ok(nearest)
    }

    fn merge(&mut self, pairs: &[Link], _: &Monitor) -> Result<()> {
        for [a, b] in pairs.iter().map(|pair| pair.rows.map(|row| row as usize)) {
            let added = std::mem::take(&mut self.weights[b]);
            self.weights[a] += added;
            let share = if self.linkage == Linkage::Median { 0.5 } else { added / self.weights[a] };
            let (before, after) = self.centres.split_at_mut(b * self.width);
            let cells = before[a * self.width..][..self.width].iter_mut().zip(after);
            cells.for_each(|(ours, theirs)| *ours += share * (*theirs - *ours));
        }
        self.n_live -= pairs.len();
        if 2 * pairs.len() >= self.shelves.len() || 2 * self.n_live < BLOCK * (self.shelves.len() - 1) {
            self.shelves.clear();
            return Ok(());
        }
        for cluster in pairs.iter().flat_map(|pair| pair.rows) {
            // A dead cluster may have left its shelf already, when that was made again for another.
            let at = self.shelves.partition_point(|shelf| shelf.clusters.last() < Some(&cluster));
            let Some(shelf) = self.shelves.get(at) else { continue };
            let is_live = |&cluster: &u32| self.weights[cluster as usize] > 0.0;
            let kept: Vec<u32> = shelf.clusters.iter().copied().filter(is_live).collect();
            if kept.is_empty() {
                self.shelves.remove(at);
            } else {
                self.shelves[at] = self.shelf(&kept);
            }
        }
        Ok(())
    }
}
