//! Sums of the rows in each cluster, which rows can join and leave.

use serde::{Deserialize, Serialize};

use crate::{
    matrix::{Float, Matrix},
    memory, packed, reduce,
    simd::{self, Cpu},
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

/// Knuth's two-sum, with the product's own rounding where the CPU can tell it.
#[inline(always)]
fn add(cpu: Cpu, rounded: &mut f64, lost: &mut f64, factor: f64, value: f64) {
    let term = factor * value;
    let sum = *rounded + term;
    let taken = sum - *rounded;
    *lost += (*rounded - (sum - taken)) + (term - taken) + cpu.mul_add(factor, value, -term);
    *rounded = sum;
}

#[inline(always)]
fn add_row<T: Float>(cpu: Cpu, rounded: &mut [f64], lost: &mut [f64], factor: f64, row: &[T]) {
    let ((rounded, rounded_rest), (lost, lost_rest)) =
        (rounded.as_chunks_mut::<8>(), lost.as_chunks_mut::<8>());
    let (row, rest) = row.as_chunks::<8>();
    for ((rounded, lost), values) in rounded.iter_mut().zip(lost).zip(row) {
        let (mut sums, mut errors, values) = (*rounded, *lost, *values);
        for lane in 0..8 {
            add(cpu, &mut sums[lane], &mut errors[lane], factor, values[lane].to_f64());
        }
        (*rounded, *lost) = (sums, errors);
    }
    for ((rounded, lost), value) in rounded_rest.iter_mut().zip(lost_rest).zip(rest) {
        add(cpu, rounded, lost, factor, value.to_f64());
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
    pub fn apply(&mut self, moves: &[Move], rows: &Matrix, weights: Option<&[f64]>, scales: Option<&[f64]>) {
        let cells_per_row = match rows {
            Matrix::Dense(_) => self.width + 8,
            Matrix::Sparse(rows) => rows.values().len() / rows.n_rows().max(1) + 8,
        };
        // A task sets up and merges every sum, so it must have many cells for each.
        let task_moves = (32 * self.rounded.len()).max(1 << 16) / cells_per_row;
        let record = |sums: &mut Self, moves: &[Move]| {
            simd::vectorize(
                #[inline(always)]
                |cpu| sums.record(cpu, moves, rows, weights, scales),
            );
        };
        if moves.len() <= task_moves {
            return record(self, moves);
        }
        let task = |span| {
            let mut sums = Self::new(self.counts.len(), self.width);
            record(&mut sums, &moves[span]);
            sums
        };
        let changes = reduce::in_order(moves.len(), task_moves, task, |mut left, right| {
            left.merge(&right);
            left
        });
        self.merge(&changes);
    }

    #[inline(always)]
    fn record(
        &mut self,
        cpu: Cpu,
        moves: &[Move],
        rows: &Matrix,
        weights: Option<&[f64]>,
        scales: Option<&[f64]>,
    ) {
        let width = self.width;
        for (at, &Move { row, from, to }) in moves.iter().enumerate() {
            if let (Matrix::Dense(rows), Some(later)) = (rows, moves.get(at + 8)) {
                with_floats!(rows.row(later.row as usize), row => {
                    (0..width.min(64)).step_by(8).for_each(|at| simd::prefetch(row, at));
                });
            }
            let row = row as usize;
            for (cluster, sign) in [(from as usize, -1), (to as usize, 1)] {
                let Some(count) = self.counts.get_mut(cluster) else { continue };
                *count += sign;
                let weight = sign as f64 * weights.map_or(1.0, |weights| weights[row]);
                let factor = weight * scales.map_or(1.0, |scales| scales[row]);
                let span = cluster * (width + 1)..(cluster + 1) * (width + 1);
                let (rounded, lost) = (&mut self.rounded[span.clone()], &mut self.lost[span]);
                add(cpu, &mut rounded[width], &mut lost[width], weight, 1.0);
                match rows {
                    Matrix::Dense(rows) => with_floats!(rows.row(row), values => {
                        add_row(cpu, &mut rounded[..width], &mut lost[..width], factor, values)
                    }),
                    Matrix::Sparse(rows) => {
                        for (column, value) in rows.cells(row) {
                            add(cpu, &mut rounded[column], &mut lost[column], factor, value);
                        }
                    }
                }
            }
        }
    }

    /// Adds the rows that `other`, of the same shape, describes.
    pub fn merge(&mut self, other: &Self) {
        assert!(other.has_shape(self.counts.len(), self.width));
        self.counts
            .iter_mut()
            .zip(&other.counts)
            .for_each(|(ours, theirs)| *ours = ours.saturating_add(*theirs));
        self.lost.iter_mut().zip(&other.lost).for_each(|(ours, theirs)| *ours += theirs);
        simd::vectorize(
            #[inline(always)]
            |cpu| add_row(cpu, &mut self.rounded, &mut self.lost, 1.0, &other.rounded),
        );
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
