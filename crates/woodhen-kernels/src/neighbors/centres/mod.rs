//! Searches among a few moving centres for many fixed rows, as k-means does.

mod nearest;
mod screen;
mod sparse;

use std::{borrow::Cow, sync::OnceLock};

pub use nearest::{CentreFinder, nearest_centres};
use rayon::prelude::*;

use self::{
    nearest::Labeller,
    screen::Screen,
    sparse::{AllProducts, Products},
};
use super::{
    Sites,
    sketch::{BATCH, Bounds, CodedRows},
};
use crate::{
    cluster::Move,
    dispatch,
    distance::Metric,
    matrix::{Dense, Floats, Matrix},
    memory,
    simd::set_bits,
    watch::{Cancelled, Watch},
    weights::RowWeights,
};

const TASK_ROWS: usize = 1024;
/// With no more columns and centres than this, searching afresh beats bounds until few rows move.
const FEW: usize = 64;
/// After this many such searches it is worth sketching the rows for bounds.
const FRESH_SEARCHES: usize = 24;

fn widened(centres: &Dense) -> Cow<'_, [f64]> {
    match centres.values() {
        Floats::F64(values) => values.into(),
        Floats::F32(values) => values.iter().map(|&value| f64::from(value)).collect(),
    }
}

/// Finite rows made ready to find their nearest centres, by Euclidean or cosine distance.
///
/// Dense rows get exactly the centre of least key, and of several the first. Keys of sparse rows come from
/// products unless those would cancel, and agree with the dense ones to about twelve digits.
pub struct CentreSearch {
    sites: Sites,
    coded: OnceLock<Option<CodedRows>>,
}

impl CentreSearch {
    /// The most candidates that [`gains`](Self::gains) takes.
    pub const MAX_CANDIDATES: usize = BATCH;

    /// It costs nothing at first. Where that pays, dense rows are later sketched in two bytes a cell, or
    /// four off x86.
    ///
    /// # Panics
    /// If the metric is another, or there are more than `u32::MAX` rows.
    pub fn new(matrix: Matrix, metric: Metric) -> Self {
        assert!(
            matches!(metric, Metric::Euclidean | Metric::Cosine) && u32::try_from(matrix.n_rows()).is_ok()
        );
        Self {
            sites: Sites { matrix, metric, copies: Default::default(), rows: None },
            coded: OnceLock::new(),
        }
    }

    fn coded(&self, watch: &dyn Watch) -> Result<Option<&CodedRows>, Cancelled> {
        // Not made inside `get_or_init`: while that waits, rayon may run a task on this thread that asks again.
        let is_wanted = self.coded.get().is_none() && matches!(self.sites.matrix, Matrix::Dense(_));
        let made = if is_wanted { CodedRows::new(&self.sites, watch)? } else { None };
        Ok(self.coded.get_or_init(|| made).as_ref())
    }

    /// The rows.
    pub fn matrix(&self) -> &Matrix {
        &self.sites.matrix
    }

    /// Starts with no row in any cluster.
    pub fn tracker(&self) -> CentreTracker<'_> {
        let mut labels = memory::with_capacity(self.sites.len());
        labels.resize(self.sites.len(), u32::MAX);
        CentreTracker { search: self, labels, bounds: None, fresh_searches: FRESH_SEARCHES, meetings: 0 }
    }

    /// The key from each row to the centre that `label` names for it.
    pub fn keys(&self, centres: &Dense, label: impl Fn(usize) -> u32 + Sync) -> Vec<f64> {
        let mut keys = memory::zeroed(self.sites.len());
        self.write_keys(centres, label, &mut keys);
        keys
    }

    /// As [`keys`](Self::keys), but a row whose label is past the last centre keeps the key that it has.
    pub fn write_keys(&self, centres: &Dense, label: impl Fn(usize) -> u32 + Sync, keys: &mut [f64]) {
        let (metric, count) = (&self.sites.metric, centres.n_rows());
        let pairs = |task: usize, len: usize| {
            let (mut pairs, mut kept) = (vec![[0; 2]; len], 0);
            for row in task * TASK_ROWS..task * TASK_ROWS + len {
                let centre = label(row);
                pairs[kept] = [row as u32, centre];
                kept += usize::from((centre as usize) < count);
            }
            pairs.truncate(kept);
            pairs
        };
        let tasks = keys.par_chunks_mut(TASK_ROWS).enumerate();
        match self.matrix() {
            Matrix::Dense(rows) => {
                let centres = widened(centres);
                tasks.for_each(|(task, keys)| {
                    let (pairs, mut found) = (pairs(task, keys.len()), [0.0; TASK_ROWS]);
                    metric.keys_of_pairs(rows, &centres, &pairs, &mut found);
                    pairs
                        .iter()
                        .zip(&found)
                        .for_each(|(pair, &key)| keys[pair[0] as usize % TASK_ROWS] = key);
                });
            }
            Matrix::Sparse(rows) => {
                let products = Products::new(centres, metric);
                tasks.for_each(|(task, keys)| {
                    for [row, centre] in pairs(task, keys.len()) {
                        keys[row as usize % TASK_ROWS] =
                            products.key(rows.row(row as usize), centre as usize);
                    }
                });
            }
        }
    }

    /// By how much each candidate would lower the weighted sum of `keys`, were each row to take it where
    /// it is nearer. Each row's entry in `takers` gets a bit for each candidate that it would take.
    pub fn gains(
        &self,
        candidates: &Dense,
        keys: &[f64],
        weights: Option<&[f64]>,
        takers: &mut [u16],
        watch: &dyn Watch,
    ) -> Result<Vec<f64>, Cancelled> {
        let (metric, count, cells) = (&self.sites.metric, candidates.n_rows(), widened(candidates));
        assert!((1..=BATCH).contains(&count));
        let is_sparse = matches!(self.matrix(), Matrix::Sparse(_));
        let products = is_sparse.then(|| AllProducts::new(candidates, metric, watch)).transpose()?;
        let screen =
            (!is_sparse && candidates.n_columns() <= FEW).then(|| Screen::new(candidates, metric)).flatten();
        let coded = if screen.is_none() { self.coded(watch)? } else { None };
        let coded = coded.map(|coded| (coded, coded.panel(candidates, &Vec::from_iter(0..count as u32))));
        let task = |(task, takers): (usize, &mut [u16])| {
            watch.advance(0)?;
            let (first, len, mut gains) = (task * TASK_ROWS, takers.len(), [0.0; BATCH]);
            // The rows and candidates that are not ruled out, and their keys.
            let (mut pairs, mut found, mut done) = (Vec::with_capacity(len), Vec::new(), 0);
            if let (Some(screen), Matrix::Dense(rows)) = (&screen, self.matrix()) {
                done = screen.within(rows, first, &keys[first..][..len], &mut pairs);
            } else if let Some((coded, panel)) = &coded {
                dispatch!(simd => coded.each_within(simd, first, &keys[first..][..len], panel, takers));
                for (row, &bits) in (first..).zip(&*takers) {
                    pairs.extend(set_bits(bits.into()).map(|candidate| [row as u32, candidate as u32]));
                }
                done = len;
            }
            for row in first + done..first + len {
                pairs.extend((0..count).map(|candidate| [row as u32, candidate as u32]));
            }
            found.resize(pairs.len(), 0.0);
            match self.matrix() {
                Matrix::Dense(rows) => metric.keys_of_pairs(rows, &cells, &pairs, &mut found),
                Matrix::Sparse(rows) => {
                    let products = products.as_ref().expect("made for sparse rows");
                    dispatch!(simd => for (at, found) in found.chunks_mut(count).enumerate() {
                        products.keys(simd, rows.row(first + at), found);
                    });
                }
            }
            takers.fill(0);
            for (&[row, candidate], key) in pairs.iter().zip(found) {
                let (row, gain) = (row as usize, (keys[row as usize] - key).max(0.0));
                gains[candidate as usize] += gain * weights.of_row(row);
                takers[row - first] |= u16::from(gain > 0.0) << candidate;
            }
            Ok(gains)
        };
        let gains: Vec<[f64; BATCH]> =
            takers.par_chunks_mut(TASK_ROWS).enumerate().map(task).collect::<Result<_, _>>()?;
        Ok((0..count).map(|candidate| gains.iter().map(|gains| gains[candidate]).sum()).collect())
    }
}

/// Each row's nearest centre, kept up to date more cheaply than by searching again.
pub struct CentreTracker<'a> {
    search: &'a CentreSearch,
    labels: Vec<u32>,
    bounds: Option<Bounds>,
    /// How many more updates may go without bounds.
    fresh_searches: usize,
    meetings: usize,
}

impl CentreTracker<'_> {
    /// Keeps bounds from the next update on, however few the columns and centres. The labels are the same.
    pub fn keep_bounds(&mut self) {
        self.fresh_searches = 0;
    }

    /// Gives each row its nearest centre, and lists the rows that moved, in order. There must be at least
    /// one centre, and as many each time.
    pub fn update(&mut self, centres: &Dense, watch: &dyn Watch) -> Result<Vec<Move>, Cancelled> {
        let sites = &self.search.sites;
        if self.fresh_searches > 0 && centres.n_rows().max(centres.n_columns()) <= FEW {
            self.fresh_searches -= 1;
        } else if let Some(coded) = self.search.coded(watch)? {
            let bounds = self.bounds.get_or_insert_with(|| Bounds::new(sites, coded, centres));
            let (moves, meetings) = bounds.update(sites, coded, centres, &mut self.labels, watch)?;
            self.meetings += meetings;
            return Ok(joined(&moves));
        }
        let labeller = Labeller::new(&sites.matrix, centres, &sites.metric, watch)?;
        let task_rows = labeller.task_rows();
        let task = |(task, labels): (usize, &mut [u32])| {
            watch.advance(0)?;
            let before = labels.to_vec();
            labeller.label(task * task_rows, labels);
            // Which rows moved cannot be predicted, so they are found without a branch.
            let n_moved = before.iter().zip(&*labels).filter(|(from, to)| from != to).count();
            let (mut moves, mut len) = (vec![Move { row: 0, from: 0, to: 0 }; n_moved + 1], 0);
            for (at, (&from, &to)) in before.iter().zip(&*labels).enumerate() {
                moves[len] = Move { row: (task * task_rows + at) as u32, from, to };
                len += usize::from(from != to);
            }
            moves.pop();
            Ok(moves)
        };
        let moves: Vec<_> =
            self.labels.par_chunks_mut(task_rows).enumerate().map(task).collect::<Result<_, _>>()?;
        Ok(joined(&moves))
    }

    /// Puts a row in another cluster until the next update.
    pub fn put(&mut self, row: usize, to: u32) -> Move {
        self.bounds.iter_mut().for_each(|bounds| bounds.forget(row));
        Move { row: row as u32, from: std::mem::replace(&mut self.labels[row], to), to }
    }

    /// Each row's centre.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// Each row's centre, without a copy.
    pub fn into_labels(self) -> Vec<u32> {
        self.labels
    }

    /// How often a sketched row has been compared with a set of up to 32 centres: the work that the
    /// bounds did not spare.
    pub fn meetings(&self) -> usize {
        self.meetings
    }
}

fn joined(parts: &[Vec<Move>]) -> Vec<Move> {
    let mut all = memory::with_capacity(parts.iter().map(Vec::len).sum());
    parts.iter().for_each(|moves| all.extend_from_slice(moves));
    all
}
