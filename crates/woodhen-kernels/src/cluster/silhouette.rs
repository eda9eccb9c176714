//! Each row's silhouette, measuring each pair once, in memory linear in the rows.
//!
//! Rows are put in order of cluster. Bands of them then sweep over the rows from themselves onwards, so
//! that every row hears of the clusters in order, and needs only one running sum.

use std::ops::Range;

use rayon::prelude::*;

use crate::{
    dispatch,
    distance::{Block, Metric},
    linalg::{axpy_with, dot_with},
    matrix::Matrix,
    simd::{Cpu, fearless_simd::Simd},
    watch::{Cancelled, Watch},
    weights::RowWeights,
};

const BLOCK: usize = 128;
/// A band meets a block this many rows at a time, so that the tile stays in the nearest cache.
const STRIP: usize = 16;
const TASK_BLOCKS: usize = 8;

/// What a row has heard so far.
#[derive(Clone)]
struct Heard {
    /// The weighted sum of its distances to its own cluster.
    own: f64,
    /// Its least mean distance to another.
    other: f64,
}

/// The rows in order of cluster.
struct Sorted {
    clusters: Vec<u32>,
    weights: Vec<f64>,
    totals: Vec<f64>,
}

impl Sorted {
    /// Each run of one cluster in `span`, and whether that cluster ends there.
    fn runs(&self, span: Range<usize>) -> impl Iterator<Item = (Range<usize>, bool)> {
        let mut start = span.start;
        self.clusters[span].chunk_by(|a, b| a == b).map(move |run| {
            start += run.len();
            (start - run.len()..start, self.clusters.get(start) != Some(&run[0]))
        })
    }

    /// Tells the rows from `first` that their running sums now cover the cluster of the row `of`.
    #[inline(always)]
    fn close(&self, of: usize, first: usize, sums: &mut [f64], heard: &mut [Heard]) {
        let cluster = self.clusters[of];
        let inverse = self.totals[cluster as usize].recip();
        for ((sum, heard), &own) in sums.iter_mut().zip(heard).zip(&self.clusters[first..]) {
            if own == cluster {
                heard.own = *sum;
            } else {
                heard.other = heard.other.min(*sum * inverse);
            }
            *sum = 0.0;
        }
    }
}

/// The silhouette of each row, or NaN for a row whose cluster is `n_clusters` or more, or whose distances
/// overflow. Weights are positive and count as repetitions. At least two clusters must have rows.
/// `watch` hears of each row in a cluster.
pub fn silhouettes(
    matrix: &Matrix,
    metric: &Metric,
    clusters: &[u32],
    n_clusters: usize,
    weights: Option<&[f64]>,
    watch: &dyn Watch,
) -> Result<Vec<f64>, Cancelled> {
    let mut rows: Vec<usize> =
        (0..clusters.len()).filter(|&row| (clusters[row] as usize) < n_clusters).collect();
    rows.sort_by_key(|&row| clusters[row]);
    let mut sorted = Sorted {
        clusters: rows.iter().map(|&row| clusters[row]).collect(),
        weights: rows.iter().map(|&row| weights.of_row(row)).collect(),
        totals: vec![0.0; n_clusters],
    };
    sorted.clusters.iter().zip(&sorted.weights).for_each(|(&c, weight)| sorted.totals[c as usize] += weight);
    let blocks: Vec<Block> =
        rows.par_chunks(BLOCK).map(|rows| Block::new(matrix, rows.iter().copied())).collect();
    let (mut sums, mut heard) =
        (vec![0.0; rows.len()], vec![Heard { own: 0.0, other: f64::INFINITY }; rows.len()]);
    for (band, members) in rows.chunks(BLOCK).enumerate() {
        let first = band * BLOCK;
        let strips: Vec<Block> =
            members.chunks(STRIP).map(|rows| Block::new(matrix, rows.iter().copied())).collect();
        let sweep =
            Sweep { sorted: &sorted, metric, strips: &strips, band: first..first + members.len(), watch };
        let states = sums[first..]
            .par_chunks_mut(TASK_BLOCKS * BLOCK)
            .zip(heard[first..].par_chunks_mut(TASK_BLOCKS * BLOCK));
        let tasks = states.zip(blocks[band..].par_chunks(TASK_BLOCKS)).enumerate();
        let tasks = tasks.map(|(task, ((sums, heard), blocks))| {
            let start = first + task * TASK_BLOCKS * BLOCK;
            dispatch!(simd => sweep.run(simd, start, blocks, sums, heard))
        });
        let partials: Vec<Vec<Partial>> = tasks.collect::<Result<_, _>>()?;
        let (sums, heard) = (&mut sums[sweep.band.clone()], &mut heard[sweep.band]);
        for partial in partials.iter().flatten() {
            sums.iter_mut().zip(&partial.sums).for_each(|(sum, more)| *sum += more);
            if partial.ends {
                sorted.close(partial.row, first, sums, heard);
            }
        }
        watch.advance(members.len())?;
    }
    let mut values = vec![f64::NAN; clusters.len()];
    for (at, (&row, heard)) in rows.iter().zip(heard).enumerate() {
        let others = sorted.totals[sorted.clusters[at] as usize] - sorted.weights[at].min(1.0);
        let (within, between) = (heard.own / others, heard.other);
        let is_neutral = others <= 0.0 || within == 0.0 && between == 0.0;
        values[row] = if is_neutral { 0.0 } else { (between - within) / between.max(within) };
    }
    Ok(values)
}

/// The sums from each row of a band to a run of rows of one cluster.
struct Partial {
    row: usize,
    ends: bool,
    sums: [f64; BLOCK],
}

struct Sweep<'a> {
    sorted: &'a Sorted,
    metric: &'a Metric,
    strips: &'a [Block],
    band: Range<usize>,
    watch: &'a dyn Watch,
}

impl Sweep<'_> {
    /// Tells the rows of `blocks`, which begin at `start`, of the band, and gives what the band learns.
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        start: usize,
        blocks: &[Block],
        sums: &mut [f64],
        heard: &mut [Heard],
    ) -> Result<Vec<Partial>, Cancelled> {
        let Sorted { clusters, weights, .. } = self.sorted;
        let (mut partials, mut tile, mut runs) = (Vec::<Partial>::new(), [0.0; STRIP * BLOCK], Vec::new());
        let states = sums.chunks_mut(BLOCK).zip(heard.chunks_mut(BLOCK));
        for ((first, block), (sums, heard)) in (start..).step_by(BLOCK).zip(blocks).zip(states) {
            runs.clear();
            for (run, ends) in self.sorted.runs(first..first + block.len()) {
                match partials.last_mut() {
                    Some(open) if !open.ends => open.ends = ends,
                    _ => partials.push(Partial { row: run.start, ends, sums: [0.0; BLOCK] }),
                }
                runs.push((run, partials.len() - 1));
            }
            for (top, strip) in self.band.clone().step_by(STRIP).zip(self.strips) {
                self.watch.advance(0)?;
                let tile = &mut tile[..strip.len() * block.len()];
                self.metric.distances(strip, block, tile);
                for (row, distances) in (top..).zip(tile.chunks_exact_mut(block.len())) {
                    if first == self.band.start {
                        // Under some metrics a row can be at a distance from itself.
                        distances[row - first] = 0.0;
                    } else {
                        axpy_with(Cpu::of(simd), sums, weights[row], distances);
                        if clusters[row + 1] != clusters[row] {
                            self.sorted.close(row, first, sums, heard);
                        }
                    }
                    for (run, partial) in &runs {
                        let distances = &distances[run.start - first..run.end - first];
                        partials[*partial].sums[row - self.band.start] +=
                            dot_with(simd, distances, &weights[run.clone()]);
                    }
                }
            }
        }
        Ok(partials)
    }
}
