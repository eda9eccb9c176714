//! Searches among a few moving centres for many fixed rows, as k-means does.

mod plain;

use rayon::prelude::*;

use self::plain::Plain;
use super::{
    Sites,
    sketch::{BATCH, Bounds, CodedRows},
};
use crate::{
    cluster::Move,
    dispatch,
    distance::Metric,
    matrix::{Dense, Matrix},
    simd::set_bits,
    watch::{Cancelled, Watch},
};

const TASK_ROWS: usize = 1024;

/// Finite rows made ready to find their nearest centres, by Euclidean or cosine distance.
///
/// Dense rows get exactly the centre of least key, and of several the first. Keys of sparse rows come from
/// products unless those would cancel, and agree with the dense ones to about twelve digits.
pub struct CentreSearch {
    sites: Sites,
    coded: Option<CodedRows>,
}

impl CentreSearch {
    /// The most candidates that [`gains`](Self::gains) takes.
    pub const MAX_CANDIDATES: usize = BATCH;

    /// Prepares the rows, in parallel. Dense ones are sketched in two bytes a cell, or four off x86.
    ///
    /// # Panics
    /// If the metric is another, or there are more than `u32::MAX` rows.
    pub fn new(matrix: Matrix, metric: Metric) -> Self {
        let Self { sites, .. } = Self::unsketched(matrix, metric);
        let coded = matches!(sites.matrix, Matrix::Dense(_)).then(|| CodedRows::new(&sites)).flatten();
        Self { sites, coded }
    }

    /// As [`new`](Self::new), but free. It gives the same answers, and only [`keys`](Self::keys) as fast.
    pub fn unsketched(matrix: Matrix, metric: Metric) -> Self {
        assert!(
            matches!(metric, Metric::Euclidean | Metric::Cosine) && u32::try_from(matrix.n_rows()).is_ok()
        );
        Self { sites: Sites { matrix, metric, copies: Default::default(), rows: None }, coded: None }
    }

    /// The rows.
    pub fn matrix(&self) -> &Matrix {
        &self.sites.matrix
    }

    /// Starts with no row in any cluster.
    pub fn tracker(&self) -> CentreTracker<'_> {
        CentreTracker { search: self, labels: vec![u32::MAX; self.sites.len()], bounds: None, meetings: 0 }
    }

    /// The key from each row to the centre that `label` names for it.
    pub fn keys(&self, centres: &Dense, label: impl Fn(usize) -> u32 + Sync) -> Vec<f64> {
        let mut keys = crate::memory::zeroed(self.sites.len());
        self.write_keys(centres, label, &mut keys);
        keys
    }

    /// As [`keys`](Self::keys), but a row whose label is past the last centre keeps the key that it has.
    pub fn write_keys(&self, centres: &Dense, label: impl Fn(usize) -> u32 + Sync, keys: &mut [f64]) {
        let (plain, count) = (Plain::new(&self.sites, centres), centres.n_rows());
        keys.par_iter_mut().enumerate().with_min_len(TASK_ROWS).for_each(|(row, key)| {
            let centre = label(row) as usize;
            if centre < count {
                *key = plain.key(row, centre);
            }
        });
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
        let (plain, count) = (Plain::new(&self.sites, candidates), candidates.n_rows());
        assert!((1..=BATCH).contains(&count));
        let coded = self
            .coded
            .as_ref()
            .map(|coded| (coded, coded.panel(candidates, &Vec::from_iter(0..count as u32))));
        let across = if coded.is_none() { plain.across() } else { vec![] };
        let task = |(task, takers): (usize, &mut [u16])| {
            watch.advance(0)?;
            let (first, mut gains) = (task * TASK_ROWS, [0.0; BATCH]);
            let mut offer = |row: usize, candidate: usize, key: f64| {
                let gain = (keys[row] - key).max(0.0);
                gains[candidate] += gain * weights.map_or(1.0, |weights| weights[row]);
                u16::from(gain > 0.0) << candidate
            };
            if let Some((coded, panel)) = &coded {
                dispatch!(simd => coded.each_within(simd, first, &keys[first..][..takers.len()], panel, takers));
                for (row, taker) in (first..).zip(takers) {
                    for candidate in set_bits(std::mem::take(taker).into()) {
                        *taker |= offer(row, candidate, plain.key(row, candidate));
                    }
                }
            } else {
                let found = &mut [0.0; BATCH][..count];
                for (row, taker) in (first..).zip(takers) {
                    plain.keys(row, &across, found);
                    *taker = found
                        .iter()
                        .enumerate()
                        .fold(0, |bits, (candidate, &key)| bits | offer(row, candidate, key));
                }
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
    meetings: usize,
}

impl CentreTracker<'_> {
    /// Gives each row its nearest centre, and lists the rows that moved, in order. There must be at least
    /// one centre, and as many each time.
    pub fn update(&mut self, centres: &Dense, watch: &dyn Watch) -> Result<Vec<Move>, Cancelled> {
        let CentreSearch { sites, coded } = self.search;
        if let Some(coded) = coded {
            let bounds = self.bounds.get_or_insert_with(|| Bounds::new(sites, coded, centres));
            let (moves, meetings) = bounds.update(sites, coded, centres, &mut self.labels, watch)?;
            self.meetings += meetings;
            return Ok(moves);
        }
        let plain = Plain::new(sites, centres);
        let across = plain.across();
        let task = |(task, labels): (usize, &mut [u32])| {
            watch.advance(0)?;
            let (mut keys, mut moves) = (vec![0.0; centres.n_rows()], Vec::new());
            for (row, label) in (task * TASK_ROWS..).zip(labels) {
                plain.keys(row, &across, &mut keys);
                let least = keys.iter().copied().fold(f64::INFINITY, f64::min);
                let to = keys.iter().position(|&key| key == least).unwrap_or(0) as u32;
                if to != *label {
                    moves.push(Move { row: row as u32, from: std::mem::replace(label, to), to });
                }
            }
            Ok(moves)
        };
        let moves: Vec<_> =
            self.labels.par_chunks_mut(TASK_ROWS).enumerate().map(task).collect::<Result<_, _>>()?;
        Ok(moves.concat())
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
