//! Ward, centroid and median linkage from each cluster's centre and weight, in linear memory.

use rayon::prelude::*;
use woodhen_core::{Dense, Error, Matrix, Monitor, Result};
use woodhen_kernels::{
    dispatch,
    distance::{Block, Metric},
    memory,
    neighbors::{Index, Queries, Reach},
    simd::{
        fearless_simd::{f64x8, prelude::*},
        set_bits,
    },
    watch::pace,
    weights::RowWeights,
};

use super::{
    Linkage,
    agglomerate::{Clusters, Nearest, nearest_in_parts, repays_an_index},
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
struct Shelf {
    clusters: Vec<u32>,
    slacks: [f64; BLOCK],
    block: Block,
}

pub(super) struct Centres {
    linkage: Linkage,
    width: usize,
    /// Measured from a point among the rows, so that means keep their precision.
    centres: Vec<f64>,
    /// Zero once a cluster has merged into another.
    weights: Vec<f64>,
    /// The live clusters, in no order. All but the last shelf are full.
    shelves: Vec<Shelf>,
    /// Where on the shelves each live cluster is.
    places: Vec<u32>,
}

impl Centres {
    pub fn new(rows: Dense, weights: Option<&[f64]>, linkage: Linkage, monitor: &Monitor) -> Result<Self> {
        let (n_rows, width) = (rows.n_rows(), rows.n_columns());
        let median = |column: usize| {
            let mut sample: Vec<f64> =
                (0..n_rows).step_by(n_rows.div_ceil(31)).map(|row| rows.get(row, column)).collect();
            sample.sort_unstable_by(f64::total_cmp);
            sample[sample.len() / 2]
        };
        let origin: Vec<f64> = (0..width).map(median).collect();
        let mut centres = memory::zeroed(n_rows * width);
        for (row, centre) in centres.chunks_exact_mut(width).enumerate() {
            pace(monitor, row)?;
            rows.read_row(row, centre);
            centre.iter_mut().zip(&origin).for_each(|(value, origin)| *value -= origin);
        }
        drop(rows);
        let weights = weights.written_out(n_rows);
        let mut all =
            Self { linkage, width, centres, weights, shelves: vec![], places: (0..n_rows as u32).collect() };
        let shelf = |clusters| monitor.check().map(|()| all.shelf(clusters));
        all.shelves = all.places.par_chunks(BLOCK).map(shelf).collect::<Result<_>>()?;
        Ok(all)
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
        let slacks = std::array::from_fn(|at| clusters.get(at).map_or(0.0, |&cluster| self.slack(cluster)));
        Shelf { clusters: clusters.to_vec(), slacks, block }
    }

    fn centre(&self, cluster: u32) -> &[f64] {
        &self.centres[cluster as usize * self.width..][..self.width]
    }

    fn n_live(&self) -> usize {
        self.shelves.last().map_or(0, |last| (self.shelves.len() - 1) * BLOCK + last.clusters.len())
    }

    /// Puts a cluster, as it now is, at a place on the shelves.
    fn shelve(&mut self, cluster: u32, place: u32) {
        let (slack, at) = (self.slack(cluster), place as usize % BLOCK);
        let shelf = &mut self.shelves[place as usize / BLOCK];
        shelf.block.set_row(at, &self.centres[cluster as usize * self.width..][..self.width]);
        (shelf.clusters[at], shelf.slacks[at], self.places[cluster as usize]) = (cluster, slack, place);
    }

    /// Takes a cluster off the shelves, and gives its place to the last.
    fn unshelve(&mut self, cluster: u32) {
        let Some(shelf) = self.shelves.last_mut() else { return };
        let last = shelf.clusters.pop();
        shelf.block.pop();
        self.shelves.pop_if(|shelf| shelf.clusters.is_empty());
        if let Some(last) = last.filter(|&last| last != cluster) {
            self.shelve(last, self.places[cluster as usize]);
        }
    }

    /// Asks an index for the nearest centres. The cheapest of those is the answer if even the lightest
    /// cluster would cost more from just beyond them; otherwise the answer is left unknown.
    fn by_index(&self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        let live = self.live();
        let mut values = memory::with_capacity(live.len() * self.width);
        for (step, &cluster) in live.iter().enumerate() {
            pace(monitor, step)?;
            values.extend_from_slice(self.centre(cluster));
        }
        let matrix = Matrix::from(Dense::new(values, live.len(), self.width));
        if matrix.first_non_finite().is_some() {
            return Err(Error::unsquarable());
        }
        let slacks: Vec<f64> = live.iter().map(|&cluster| self.slack(cluster)).collect();
        let (least, most) =
            slacks.iter().fold((f64::INFINITY, 0.0), |(least, most), &s| (s.min(least), s.max(most)));
        let place = |(step, query)| {
            pace(monitor, step).map(|()| live.partition_point(|cluster| cluster < query) as u32)
        };
        let places = queries.iter().enumerate().map(place).collect::<Result<Vec<u32>, _>>()?;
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

    fn by_tiles(&self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        if queries.len() > QUERIES {
            let found = queries.par_chunks(QUERIES).map(|queries| self.by_tiles(queries, monitor));
            return Ok(found.collect::<Result<Vec<_>>>()?.concat());
        }
        let scan = |span: std::ops::Range<usize>| {
            monitor.check()?;
            let (mut nearest, mut keys) = (vec![Nearest::UNKNOWN; queries.len()], [0.0; BLOCK]);
            for shelf in &self.shelves[span] {
                for (&from, best) in queries.iter().zip(&mut nearest) {
                    Metric::Euclidean.keys_from(
                        self.centre(from),
                        &shelf.block,
                        &mut keys[..shelf.block.len()],
                    );
                    dispatch!(simd => offer_shelf(simd, from, self.slack(from), shelf, &keys, best));
                }
            }
            Ok(nearest)
        };
        let task_shelves = 1 + (1 << 16) / (BLOCK * self.width);
        nearest_in_parts(queries, self.shelves.len(), task_shelves, scan)
    }
}

#[inline(always)]
fn offer_shelf<S: Simd>(
    simd: S,
    from: u32,
    slack: f64,
    shelf: &Shelf,
    keys: &[f64; BLOCK],
    best: &mut Nearest,
) {
    let vectors = keys.as_chunks::<8>().0.iter().zip(shelf.slacks.as_chunks::<8>().0);
    for ((keys, others), clusters) in vectors.zip(shelf.clusters.chunks(8)) {
        // Multiplying is far cheaper than dividing, and the margin covers its rounding.
        let limits = (f64x8::load_array_ref(simd, others) + slack) * (best.cost * (1.0 + 4.0 * f64::EPSILON));
        for lane in set_bits(f64x8::load_array_ref(simd, keys).simd_le(limits).to_bitmask()) {
            if let Some(&cluster) = clusters.get(lane).filter(|&&cluster| cluster != from) {
                best.offer(from, cluster, keys[lane] / (slack + others[lane]));
            }
        }
    }
}

impl Clusters for Centres {
    fn nearest(&mut self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        if queries.len() < INDEXED || !repays_an_index(self.n_live(), self.width) {
            return self.by_tiles(queries, monitor);
        }
        let mut nearest = self.by_index(queries, monitor)?;
        let unknown: Vec<usize> =
            (0..queries.len()).filter(|&at| nearest[at].cost == f64::INFINITY).collect();
        let found = self.by_tiles(&unknown.iter().map(|&at| queries[at]).collect::<Vec<_>>(), monitor)?;
        unknown.into_iter().zip(found).for_each(|(at, found)| nearest[at] = found);
        Ok(nearest)
    }

    fn merge(&mut self, pairs: &[Link], monitor: &Monitor) -> Result<()> {
        for (step, [a, b]) in pairs.iter().map(|pair| pair.rows.map(|row| row as usize)).enumerate() {
            pace(monitor, step)?;
            let added = std::mem::take(&mut self.weights[b]);
            self.weights[a] += added;
            let share = if self.linkage == Linkage::Median { 0.5 } else { added / self.weights[a] };
            let (before, after) = self.centres.split_at_mut(b * self.width);
            let cells = before[a * self.width..][..self.width].iter_mut().zip(after);
            cells.for_each(|(ours, theirs)| *ours += share * (*theirs - *ours));
            self.shelve(a as u32, self.places[a]);
            self.unshelve(b as u32);
        }
        Ok(())
    }
}
