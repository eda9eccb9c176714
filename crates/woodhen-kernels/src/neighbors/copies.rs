//! Finds rows that occur many times, so that a search meets each of them once.

use std::{hash::BuildHasher, ops::Range};

use foldhash::{HashMap, quality::FixedState};
use rayon::prelude::*;

use crate::{matrix::Matrix, with_floats};

/// Fewer copies than this cost less to search than to look up.
const LEAST: usize = 8;

#[derive(Default)]
pub(super) struct Copies {
    /// Where in `members` the group that each first row leads is.
    groups: HashMap<u32, Range<u32>>,
    members: Vec<u32>,
}

fn bytes_of(matrix: &Matrix, row: usize) -> (&[u8], &[u8]) {
    match matrix {
        Matrix::Dense(dense) => (&[], with_floats!(dense.row(row), values => bytemuck::cast_slice(values))),
        Matrix::Sparse(sparse) => {
            let (columns, values) = sparse.row(row);
            (bytemuck::cast_slice(columns), bytemuck::cast_slice(values))
        }
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Whether one row in 32 shows a row three times, as it will if some row has a few hundred copies.
fn sample_repeats(matrix: &Matrix) -> bool {
    let step = (matrix.n_rows() / 64).clamp(1, 32);
    let row_of = |part: usize| part * step + hash(part) as usize % step;
    let parts = (0..matrix.n_rows() / step).into_par_iter().with_min_len(512);
    let mut hashes: Vec<u64> = parts.map(|part| hash(bytes_of(matrix, row_of(part)))).collect();
    hashes.sort_unstable();
    hashes.windows(3).any(|three| three[0] == three[2])
}

impl Copies {
    /// The groups, and if there are any, the rows that are not a later copy in one.
    pub fn find(matrix: &Matrix) -> (Self, Option<Vec<u32>>) {
        let mut copies = Self::default();
        if !sample_repeats(matrix) {
            return (copies, None);
        }
        let rows = (0..matrix.n_rows()).into_par_iter();
        let mut hashed: Vec<u64> = rows.map(|row| hash(bytes_of(matrix, row)) << 32 | row as u64).collect();
        hashed.par_sort_unstable();
        let mut is_later = vec![false; matrix.n_rows()];
        for run in hashed.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|run| run.len() >= LEAST) {
            let bytes = |entry: &u64| bytes_of(matrix, *entry as u32 as usize);
            // Rows that only share a hash are parted here; a run of true copies is already in order.
            run.sort_unstable_by_key(|entry| (bytes(entry), *entry));
            for group in run.chunk_by(|a, b| bytes(a) == bytes(b)).filter(|group| group.len() >= LEAST) {
                let start = copies.members.len() as u32;
                copies.members.extend(group.iter().map(|&entry| entry as u32));
                copies.groups.insert(group[0] as u32, start..copies.members.len() as u32);
                group[1..].iter().for_each(|&entry| is_later[entry as u32 as usize] = true);
            }
        }
        drop(hashed);
        let distinct = || (0..matrix.n_rows() as u32).filter(|&row| !is_later[row as usize]).collect();
        let distinct = (!copies.groups.is_empty()).then(distinct);
        (copies, distinct)
    }

    /// The group that `row` leads.
    #[inline]
    pub fn group(&self, row: u32) -> Option<&[u32]> {
        self.groups.get(&row).map(|span| &self.members[span.start as usize..span.end as usize])
    }

    /// How many rows `row` stands for.
    #[inline(always)]
    pub fn count(&self, row: u32) -> u32 {
        if self.members.is_empty() { 1 } else { self.group(row).map_or(1, |group| group.len() as u32) }
    }

    pub fn groups(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = self.members.as_slice();
        std::iter::from_fn(move || rest.split_off(..self.count(*rest.first()?) as usize))
    }
}
