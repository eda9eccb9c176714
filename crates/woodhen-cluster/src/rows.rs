//! What every clusterer does with the rows that it is given.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Assignments, Dataset, Error, ErrorKind, Note, Result, Row, check_length, display::counted, settings,
};
use woodhen_kernels::distance::SparseRow;

/// Stands for no cluster where clusters are kept as `u32`.
pub(crate) const NONE: u32 = u32::MAX;

/// The rows of weight 0. They take no part in a fit, but keep their places in its assignments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Skipped(Vec<usize>);

impl Skipped {
    pub fn of(data: &Dataset) -> Self {
        let weights = data.weights().unwrap_or_default();
        Self((0..weights.len()).filter(|&row| weights[row] == 0.0).collect())
    }

    /// Where each of the `n_kept` other rows stood.
    pub fn kept(&self, n_kept: usize) -> impl Iterator<Item = usize> {
        let mut skipped = self.0.iter().peekable();
        (0..).filter(move |row| skipped.next_if_eq(&row).is_none()).take(n_kept)
    }

    /// The assignments of all rows, from the clusters of those that were kept.
    pub fn spread(&self, clusters: &[u32]) -> Assignments {
        let known = |&cluster: &u32| (cluster != NONE).then_some(cluster as usize);
        let mut all = woodhen_kernels::memory::with_capacity(clusters.len() + self.0.len());
        if self.0.is_empty() {
            clusters.par_iter().with_min_len(1 << 16).map(known).collect_into_vec(&mut all);
        } else {
            all.resize(clusters.len() + self.0.len(), None);
            self.kept(clusters.len()).zip(clusters).for_each(|(row, cluster)| all[row] = known(cluster));
        }
        all.into_iter().collect()
    }

    /// The reverse of [`spread`](Self::spread), for assignments that a user gave for all rows of `data`.
    pub fn gather(data: &Dataset, assignments: &Assignments) -> Result<Vec<u32>> {
        check_length("assignment", assignments.len(), data.n_rows())?;
        if assignments.n_clusters() > NONE as usize {
            return Err(Error::data("a cluster's number is too high; number the clusters from 0"));
        }
        Ok(data
            .weighted_positions()
            .map(|row| assignments.as_slice()[row].map_or(NONE, |cluster| cluster as u32))
            .collect())
    }
}

/// Buffers for the cells of one row that are not zero.
pub(crate) struct StoredCells(Vec<u32>, Vec<f64>);

impl StoredCells {
    pub fn new(width: usize) -> Self {
        Self(Vec::with_capacity(width.min(1 << 16)), Vec::with_capacity(width.min(1 << 16)))
    }

    pub fn of(&mut self, row: &Row) -> SparseRow<'_> {
        let Self(columns, values) = self;
        columns.clear();
        values.clear();
        for (column, value) in row.non_zero() {
            columns.push(column as u32);
            values.push(value);
        }
        (columns, values)
    }
}

/// Requires from one cluster to one for each row.
pub(crate) fn check_count(name: &str, clusters: usize, n_rows: usize) -> Result<()> {
    settings::at_least(name, clusters, 1)?;
    settings::require(
        clusters <= n_rows,
        name,
        format_args!("at most the {}", counted(n_rows, "row")),
        clusters,
    )
}

/// Renumbers clusters below `bound` from 0, in order of their first rows.
pub(crate) fn number_by_first_row(clusters: &mut [u32], bound: usize) {
    let (mut numbers, mut next) = (vec![NONE; bound], 0);
    for cluster in clusters.iter_mut().filter(|cluster| **cluster != NONE) {
        let number = &mut numbers[*cluster as usize];
        if *number == NONE {
            (*number, next) = (next, next + 1);
        }
        *cluster = *number;
    }
}

/// Rows, and the nodes of a dendrogram, are numbered in 32 bits.
pub(crate) fn check_size(n_rows: usize) -> Result<()> {
    const MOST: usize = i32::MAX as usize;
    if n_rows <= MOST {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Limit, format!("{n_rows} rows are over the limit of {MOST}; cluster a sample")))
}

pub(crate) fn weighted_sum(values: &[f64], weights: Option<&[f64]>) -> f64 {
    weights.map_or_else(|| values.iter().sum(), |weights| woodhen_kernels::linalg::dot(values, weights))
}

/// Says so if fewer clusters have rows than were asked for.
pub(crate) fn unused_clusters(profile: &crate::Profile, asked: usize) -> Option<Note> {
    let found = profile.n_clusters();
    let cause = "the data may have too few distinct rows";
    (found < asked).then(|| {
        Note::Other(format!("found only {} of {asked}; {cause}", counted(found, "distinct cluster")))
    })
}
