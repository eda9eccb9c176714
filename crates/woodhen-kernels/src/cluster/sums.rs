//! Sums of the rows in each cluster, which rows can join and leave.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    dispatch,
    distance::formula::load,
    matrix::{Float, Matrix},
    memory,
    number::two_sum,
    packed, reduce,
    simd::{self, Cpu},
    watch::{Cancelled, Watch},
    weights::RowWeights,
    with_floats,
};

/// A row that changed cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The row.
    pub row: u32,
    /// The cluster that it left, or `u32::MAX` for none.
    pub from: u32,
    /// The cluster that it joined.
    pub to: u32,
}

/// For each cluster, its number of rows, their weight and their weighted sum.
///
/// Sums carry twice the usual precision. A large offset therefore costs no accuracy, an outlier that
/// passes through a cluster leaves no trace, and the mean of equal rows is that row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CentreSums {
    width: usize,
    counts: Vec<i64>,
    /// For each cluster, a sum for each column and then the weight.
    #[serde(with = "packed")]
    rounded: Vec<f64>,
    /// What rounding took from each of those.
    #[serde(with = "packed")]
    lost: Vec<f64>,
}

/// Adds a product, with its own rounding too where the CPU can tell that.
#[inline(always)]
fn add<S: Simd>(simd: S, rounded: &mut f64, lost: &mut f64, factor: f64, value: f64) {
    let (sum, error) = two_sum(*rounded, factor * value);
    (*rounded, *lost) = (sum, *lost + (error + Cpu::of(simd).mul_add(factor, value, -(factor * value))));
}

#[inline(always)]
fn add_row<S: Simd, T: Float>(simd: S, rounded: &mut [f64], lost: &mut [f64], factor: f64, row: &[T]) {
    let ((rounded, rounded_rest), (lost, lost_rest)) =
        (rounded.as_chunks_mut::<8>(), lost.as_chunks_mut::<8>());
    let (row, rest) = row.as_chunks::<8>();
    for ((rounded, lost), values) in rounded.iter_mut().zip(lost).zip(row) {
        let values = load(simd, values);
        let (sum, error) = two_sum(f64x8::load_array_ref(simd, rounded), values * factor);
        sum.store_array(rounded);
        (f64x8::load_array_ref(simd, lost) + (error + values.mul_sub(factor, values * factor)))
            .store_array(lost);
    }
    for ((rounded, lost), value) in rounded_rest.iter_mut().zip(lost_rest).zip(rest) {
        add(simd, rounded, lost, factor, value.to_f64());
    }
}

/// The rows that move.
#[derive(Clone, Copy)]
struct Source<'a> {
    rows: &'a Matrix,
    weights: Option<&'a [f64]>,
    scales: Option<&'a [f64]>,
}

impl Source<'_> {
    /// Adds a row to one cluster's sums, or with a `sign` of -1 takes it away.
    #[inline(always)]
    fn add<S: Simd>(self, simd: S, row: u32, sign: i64, rounded: &mut [f64], lost: &mut [f64]) {
        let (row, width) = (row as usize, rounded.len() - 1);
        let weight = sign as f64 * self.weights.of_row(row);
        let factor = weight * self.scales.map_or(1.0, |scales| scales[row]);
        add(simd, &mut rounded[width], &mut lost[width], weight, 1.0);
        match self.rows {
            Matrix::Dense(rows) => with_floats!(rows.row(row), values => {
                add_row(simd, &mut rounded[..width], &mut lost[..width], factor, values)
            }),
            Matrix::Sparse(rows) => {
                for (column, value) in rows.cells(row) {
                    add(simd, &mut rounded[column], &mut lost[column], factor, value);
                }
            }
        }
    }
}

impl CentreSums {
    /// Empty clusters.
    pub fn new(n_clusters: usize, width: usize) -> Self {
        let zeros = || memory::zeroed(n_clusters * (width + 1));
        Self { width, counts: vec![0; n_clusters], rounded: zeros(), lost: zeros() }
    }

    /// Whether it has this many clusters and columns. Ask after loading one.
    pub fn has_shape(&self, n_clusters: usize, width: usize) -> bool {
        let len = width.checked_add(1).and_then(|stride| stride.checked_mul(n_clusters));
        (self.counts.len(), self.width) == (n_clusters, width)
            && [self.rounded.len(), self.lost.len()].map(Some) == [len; 2]
    }

    /// Records some moves, in parallel. A row is first multiplied by its entry in `scales`, if given.
    pub fn apply(
        &mut self,
        moves: &[Move],
        rows: &Matrix,
        weights: Option<&[f64]>,
        scales: Option<&[f64]>,
        watch: &dyn Watch,
    ) -> Result<(), Cancelled> {
        /// More sums than this are too many to copy for each task, or to keep in the nearest caches.
        const FEW: usize = 1 << 14;
        let source = Source { rows, weights, scales };
        if self.rounded.len() > FEW {
            return self.apply_by_cluster(moves, source, watch);
        }
        let (n_clusters, stride) = (self.counts.len(), self.width + 1);
        let task = |span: Range<usize>| {
            watch.advance(0)?;
            let (mut sums, moves) = (Self::new(n_clusters, self.width), &moves[span]);
            dispatch!(simd => for (at, step) in moves.iter().enumerate() {
                rows.prefetch_row(moves.get(at + 24).unwrap_or(step).row as usize);
                for (cluster, sign) in [(step.from as usize, -1), (step.to as usize, 1)] {
                    if cluster < n_clusters {
                        let span = cluster * stride..(cluster + 1) * stride;
                        sums.counts[cluster] += sign;
                        source.add(simd, step.row, sign, &mut sums.rounded[span.clone()], &mut sums.lost[span]);
                    }
                }
            });
            Ok(sums)
        };
        let changes =
            reduce::try_in_order(moves.len(), (32 * n_clusters).max(2048), task, |mut left, right| {
                left.merge(&right);
                left
            })?;
        self.merge(&changes);
        Ok(())
    }

    fn apply_by_cluster(
        &mut self,
        moves: &[Move],
        source: Source<'_>,
        watch: &dyn Watch,
    ) -> Result<(), Cancelled> {
        let mut changes = vec![Vec::new(); self.counts.len()];
        for step in moves {
            for (cluster, sign) in [(step.from, -1), (step.to, 1)] {
                changes
                    .get_mut(cluster as usize)
                    .into_iter()
                    .for_each(|changes| changes.push((step.row, sign)));
            }
        }
        let (rounded, lost) =
            (self.rounded.par_chunks_mut(self.width + 1), self.lost.par_chunks_mut(self.width + 1));
        let clusters = (&mut self.counts, rounded, lost, changes).into_par_iter();
        clusters.try_for_each(|(count, rounded, lost, changes)| {
            for changes in changes.chunks(1024) {
                watch.advance(0)?;
                dispatch!(simd => for (at, &(row, sign)) in changes.iter().enumerate() {
                    source.rows.prefetch_row(changes.get(at + 2).map_or(row, |later| later.0) as usize);
                    *count += sign;
                    source.add(simd, row, sign, rounded, lost);
                });
            }
            Ok(())
        })
    }

    /// Adds the rows that `other`, of the same shape, describes.
    pub fn merge(&mut self, other: &Self) {
        assert!(other.has_shape(self.counts.len(), self.width));
        self.counts
            .iter_mut()
            .zip(&other.counts)
            .for_each(|(ours, theirs)| *ours = ours.saturating_add(*theirs));
        self.lost.iter_mut().zip(&other.lost).for_each(|(ours, theirs)| *ours += theirs);
        dispatch!(simd => add_row(simd, &mut self.rounded, &mut self.lost, 1.0, &other.rounded));
    }

    /// How many rows a cluster has.
    pub fn count(&self, cluster: usize) -> usize {
        self.counts[cluster].max(0) as usize
    }

    /// Their total weight.
    pub fn weight(&self, cluster: usize) -> f64 {
        let at = cluster * (self.width + 1) + self.width;
        if self.count(cluster) > 0 { self.rounded[at] + self.lost[at] } else { 0.0 }
    }

    /// Writes a cluster's weighted mean, unless it has no rows.
    pub fn write_mean(&self, cluster: usize, out: &mut [f64]) {
        if self.count(cluster) == 0 {
            return;
        }
        let start = cluster * (self.width + 1);
        let (rounded, lost) =
            (&self.rounded[start..=start + self.width], &self.lost[start..=start + self.width]);
        let weight = self.weight(cluster);
        let weight_lost = (rounded[self.width] - weight) + lost[self.width];
        simd::vectorize(
            #[inline(always)]
            |cpu| {
                for ((out, &rounded), &lost) in out.iter_mut().zip(rounded).zip(lost) {
                    let rough = (rounded + lost) / weight;
                    let left = cpu.mul_add(-rough, weight, rounded) + (lost - rough * weight_lost);
                    *out = rough + left / weight;
                }
            },
        );
    }
}
