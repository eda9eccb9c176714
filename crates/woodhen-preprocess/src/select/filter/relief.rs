//! ReliefF and RReliefF.
//!
//! Both come to the same thing. Each pair of a row and a near neighbour has a weight as *apart* in the
//! target and a weight as *alike*. A column's score is its mean difference over the first, less that over
//! the second.

use rayon::prelude::*;
use woodhen_core::{Dataset, Distance, Kind, Matrix, Result, Schema, Space, random, settings};
use woodhen_kernels::{
    moments::{Moment, Moments, Rows},
    neighbors::{Index, Neighbor, Queries, Reach},
    weights::RowWeights,
};

use crate::target::Target;

/// The rows whose neighbours are held at once. With many ties, a row has many.
const BATCH: usize = 256;

/// Settings for [`FeatureFilter::relief_f`](super::FeatureFilter::relief_f), which scores a column by how
/// much more it differs between near rows of different classes than between near rows of one class.
///
/// Rows are near by Gower's distance over all the columns, so it finds columns that matter only together,
/// needs no scaling, and takes categories and missing cells. A score is from -1 to 1, and a useless column
/// gets about 0 or less. For a numeric target it is RReliefF. More [`neighbors`](Self::neighbors) are
/// steadier, and fewer see finer patterns.
///
/// It compares each [`sample`](Self::sample) row with every row, and holds one copy of the table.
/// Robnik-Šikonja and Kononenko, "Theoretical and empirical analysis of ReliefF and RReliefF" (2003).
///
/// ```
/// use woodhen_core::Dataset;
/// use woodhen_preprocess::{FeatureFilter, ReliefF};
///
/// // The class says whether the first two columns differ. The third is noise.
/// let rows = (0..8).map(|row| [row & 1, row >> 1 & 1, row >> 2].map(f64::from));
/// let data = Dataset::from_rows(rows)?.with_labels((0..8).map(|row| (row ^ row >> 1) & 1))?;
/// let ranking = FeatureFilter::relief_f(ReliefF::new().neighbors(1)).rank(&data)?;
/// assert!(ranking.iter().map(|feature| feature.score).eq([0.5, 0.5, -1.0]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "RReliefF", alias = "Relief")]
pub struct ReliefF {
    neighbors: usize,
    sample: Option<usize>,
    seed: u64,
}

impl Default for ReliefF {
    fn default() -> Self {
        Self::new()
    }
}

impl ReliefF {
    /// Ten neighbours of each of at most 2,000 rows.
    pub fn new() -> Self {
        Self { neighbors: 10, sample: Some(2000), seed: 0 }
    }

    /// How many neighbours a row has in each class. All rows that tie with the last one count too.
    pub fn neighbors(self, neighbors: usize) -> Self {
        Self { neighbors, ..self }
    }

    /// The most rows whose neighbours are looked at, drawn at random, or `None` for all.
    pub fn sample(self, rows: impl Into<Option<usize>>) -> Self {
        Self { sample: rows.into(), ..self }
    }

    /// Seeds the sample. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub(super) fn scores(&self, data: &Dataset, target: &Target) -> Result<Vec<f64>> {
        settings::at_least("ReliefF::neighbors", self.neighbors, 1)?;
        settings::at_least("ReliefF::sample", self.sample.unwrap_or(1), 1)?;
        let (n_rows, inputs) = (data.n_rows(), Schema::of(data));
        let (space, matrix) = Space::fit(Distance::Gower, data)?;
        let sample = self.sample.map_or(n_rows, |rows| rows.min(n_rows));
        let drawn = rand::seq::index::sample(&mut random::stream(self.seed, 0), n_rows, sample);
        let mut sample: Vec<u32> = drawn.into_iter().map(|row| row as u32).collect();
        sample.sort_unstable();

        let (neighbors, at_once) = (self.neighbors.min(n_rows), BATCH.min(sample.len()));
        let bytes = (2 * at_once * size_of::<Pair>()) as f64 * neighbors as f64;
        data.monitor().check_memory(format_args!("{neighbors} neighbours a row"), bytes, "use fewer")?;
        let contrast = Contrast::new(data, target);
        let task = data.monitor().task("ReliefF", sample.len() * contrast.pools.len());
        let mut sums = Sums::new(&matrix, &inputs, &Moments::watched(&matrix, Rows::all(), &task)?);
        for (pool, members) in contrast.pools.iter().enumerate() {
            let index = Index::watched(
                data.select_rows(members.iter().copied())?.coded_matrix()?,
                space.metric(&inputs),
                data.monitor(),
            )?;
            let (own, others) =
                sample.iter().partition::<Vec<u32>, _>(|&&row| contrast.pool(row as usize) == pool);
            // In its own pool a row finds itself as well.
            for (rows, extra) in [(own, 1), (others, 0)] {
                let reach = Reach::Nearest(self.neighbors.saturating_add(extra).min(members.len()));
                for batch in rows.chunks(BATCH) {
                    let pairs = index.map(
                        Queries::rows_of(&matrix, batch),
                        reach,
                        data.monitor(),
                        |query, found| contrast.pairs(batch[query] as usize, pool, &index, found),
                    )?;
                    for pairs in pairs.concat().chunks(4096) {
                        task.advance(0)?;
                        sums.add(pairs);
                    }
                    task.advance(batch.len())?;
                }
            }
        }
        Ok(sums.scores())
    }
}

/// Two near rows, with their weight as apart and as alike.
#[derive(Clone, Copy)]
struct Pair {
    rows: [u32; 2],
    weights: [f64; 2],
}

/// Which rows are searched together, and how far apart two rows' targets are.
struct Contrast<'a> {
    target: &'a Target,
    weights: Option<&'a [f64]>,
    /// The rows of each class, or all rows for a numeric target.
    pools: Vec<Vec<usize>>,
    /// The weight of each class.
    totals: Vec<f64>,
    /// The weight of all classes, or half the range of a numeric target.
    whole: f64,
}

impl<'a> Contrast<'a> {
    fn new(data: &'a Dataset, target: &'a Target) -> Self {
        let (totals, whole) = match target {
            Target::Classes(labels) => {
                let totals = labels.totals(data.weights());
                (totals.clone(), totals.iter().sum())
            }
            Target::Numbers(values) => {
                let range = Moment::of(values, Rows::all());
                (Vec::new(), range.max() / 2.0 - range.min() / 2.0)
            }
        };
        let pools = vec![Vec::new(); totals.len().max(1)];
        let mut contrast = Self { target, weights: data.weights(), pools, totals, whole };
        for row in 0..data.n_rows() {
            let pool = contrast.pool(row);
            contrast.pools[pool].push(row);
        }
        contrast
    }

    fn pool(&self, row: usize) -> usize {
        if let Target::Classes(labels) = self.target { labels.indices()[row] as usize } else { 0 }
    }

    /// A row's neighbours in one pool share its weight. Identical neighbours make one pair.
    fn pairs(&self, row: usize, pool: usize, index: &Index, found: &[Neighbor]) -> Vec<Pair> {
        let weight = |row: usize| self.weights.of_row(row);
        let (members, own) = (&self.pools[pool], self.pool(row));
        let contrast = |other: usize| match self.target {
            Target::Classes(_) if own == pool => [0.0, 1.0],
            Target::Classes(_) => {
                [self.totals[pool] / (self.whole - self.totals[own]).max(self.totals[pool]), 0.0]
            }
            Target::Numbers(values) => {
                let apart =
                    (values[row] / 2.0 - values[other] / 2.0).abs() / self.whole.max(f64::MIN_POSITIVE);
                [apart, 1.0 - apart]
            }
        };
        let (mut pairs, mut total) = (Vec::new(), 0.0);
        for neighbor in found {
            let mut pair =
                Pair { rows: [row as u32, members[neighbor.row as usize] as u32], weights: [0.0; 2] };
            for other in
                index.rows_of(neighbor).iter().map(|&at| members[at as usize]).filter(|&other| other != row)
            {
                total += weight(other);
                pair.weights
                    .iter_mut()
                    .zip(contrast(other))
                    .for_each(|(sum, share)| *sum += weight(other) * share);
            }
            pairs.push(pair);
        }
        pairs.retain(|pair| pair.weights != [0.0; 2]);
        pairs.iter_mut().for_each(|pair| pair.weights = pair.weights.map(|sum| sum / total * weight(row)));
        pairs
    }
}

/// Each column's weighted differences over the pairs, as apart and as alike.
struct Sums<'a> {
    matrix: &'a Matrix,
    /// What divides each column's differences, which then count up to 1.
    ranges: Vec<f64>,
    columns: Vec<[f64; 2]>,
    totals: [f64; 2],
}

impl<'a> Sums<'a> {
    fn new(matrix: &'a Matrix, inputs: &Schema, moments: &Moments) -> Self {
        let range = |(column, moment): (usize, &Moment)| match inputs.kind(column) {
            Kind::Categorical(_) => 1.0,
            _ => moment.max() - moment.min(),
        };
        let ranges = moments.iter().enumerate().map(range).collect();
        Self { matrix, ranges, columns: vec![[0.0; 2]; matrix.n_columns()], totals: [0.0; 2] }
    }

    /// A missing cell differs from nothing.
    fn add(&mut self, pairs: &[Pair]) {
        let add = |sums: &mut [f64; 2], difference: f64, range: f64, pair: &Pair| {
            let difference = difference.abs() / range;
            let difference = if difference.is_nan() { 0.0 } else { difference.min(1.0) };
            *sums = [0, 1].map(|side| sums[side] + pair.weights[side] * difference);
        };
        pairs.iter().for_each(|pair| add(&mut self.totals, 1.0, 1.0, pair));
        let ranges = &self.ranges;
        match self.matrix {
            // Each column is summed in the order of the pairs, however the columns are shared out.
            Matrix::Dense(matrix) => self.columns.par_chunks_mut(32).enumerate().for_each(|(group, sums)| {
                for pair in pairs {
                    for (sums, column) in sums.iter_mut().zip(group * 32..) {
                        let [a, b] = pair.rows.map(|row| matrix.get(row as usize, column));
                        add(sums, a - b, ranges[column], pair);
                    }
                }
            }),
            Matrix::Sparse(matrix) => pairs.iter().for_each(|pair| {
                let [a, b] = pair.rows.map(|row| row as usize);
                let only_in_b =
                    matrix.cells(b).filter(|cell| matrix.row(a).0.binary_search(&(cell.0 as u32)).is_err());
                let in_a = matrix.cells(a).map(|(column, value)| (column, value - matrix.get(b, column)));
                in_a.chain(only_in_b).for_each(|(at, by)| add(&mut self.columns[at], by, ranges[at], pair));
            }),
        }
    }

    fn scores(&self) -> Vec<f64> {
        let [apart, alike] = self.totals;
        let mean = |sum: f64, total: f64| if total > 0.0 { sum / total } else { 0.0 };
        let score = |sums: &[f64; 2]| if apart > 0.0 { sums[0] / apart - mean(sums[1], alike) } else { 0.0 };
        self.columns.iter().map(score).collect()
    }
}
