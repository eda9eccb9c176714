//! Finds rows that occur many times, so that a search meets each of them once.

use std::{hash::BuildHasher, ops::Range};

use foldhash::{HashMap, quality::FixedState};
use rayon::prelude::*;

use crate::{
    matrix::Matrix,
    watch::{Cancelled, Watch},
    with_floats,
};

/// Fewer copies than this cost less to search than to look up.
const LEAST: u32 = 8;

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

/// The rows that occur twice among one in 32, as any row with a few hundred copies will. None if no
/// row occurs three times there, since copies are then too rare to repay a pass over all the rows.
fn repeated_in_sample(matrix: &Matrix) -> Vec<usize> {
    let step = (matrix.n_rows() / 64).clamp(1, 32);
    let row_of = |part: usize| part * step + hash(part) as usize % step;
    let parts = (0..matrix.n_rows() / step).into_par_iter().with_min_len(512);
    let mut sample: Vec<(u64, usize)> =
        parts.map(row_of).map(|row| (hash(bytes_of(matrix, row)), row)).collect();
    sample.sort_unstable();
    let runs = || sample.chunk_by(|a, b| a.0 == b.0);
    let is_worthwhile = runs().any(|run| run.len() >= 3);
    runs().filter(|run| is_worthwhile && run.len() >= 2).map(|run| run[0].1).collect()
}

impl Copies {
    /// The groups, and if there are any, the rows that are not a later copy in one.
    pub fn find(matrix: &Matrix, watch: &dyn Watch) -> Result<(Self, Option<Vec<u32>>), Cancelled> {
        let (mut copies, repeated) = (Self::default(), repeated_in_sample(matrix));
        if repeated.is_empty() {
            return Ok((copies, None));
        }
        // Each row gets the number of the repeated row that it equals, or the next number.
        let numbers: HashMap<_, u32> = repeated.iter().map(|&row| bytes_of(matrix, row)).zip(0..).collect();
        let number_of =
            |row| numbers.get(&bytes_of(matrix, row)).map_or(repeated.len() as u32, |&number| number);
        let mut numbered = vec![0; matrix.n_rows()];
        numbered.par_chunks_mut(512).enumerate().try_for_each(|(piece, numbers)| {
            numbers.iter_mut().zip(piece * 512..).for_each(|(number, row)| *number = number_of(row));
            watch.advance(0)
        })?;
        let mut sizes = vec![0; repeated.len() + 1];
        numbered.iter().for_each(|&number| sizes[number as usize] += 1);
        sizes[repeated.len()] = 0;
        let mut n_members = 0;
        let mut span_of = |size: u32| {
            n_members += size;
            n_members - size..n_members
        };
        let mut unfilled: Vec<_> =
            sizes.iter().map(|&size| span_of(if size >= LEAST { size } else { 0 })).collect();
        copies.members = vec![0; n_members as usize];
        let mut distinct = Vec::new();
        for (row, number) in (0..=u32::MAX).zip(numbered) {
            let span = &mut unfilled[number as usize];
            let is_first = span.len() == sizes[number as usize] as usize && span.start < span.end;
            if is_first {
                copies.groups.insert(row, span.clone());
            }
            let place = span.next().inspect(|&place| copies.members[place as usize] = row);
            if is_first || place.is_none() {
                distinct.push(row);
            }
        }
        Ok((copies, (n_members > 0).then_some(distinct)))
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
