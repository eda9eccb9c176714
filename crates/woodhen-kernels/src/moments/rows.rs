use std::ops::Range;

use rayon::prelude::*;

use crate::weights::RowWeights;

/// Which rows of a matrix count, and how much.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rows<'a> {
    pub(super) subset: Option<&'a [usize]>,
    pub(super) weights: Option<&'a [f64]>,
}

impl<'a> Rows<'a> {
    /// Every row, with weight 1.
    pub fn all() -> Self {
        Self::default()
    }

    /// Only these rows. One that is listed twice counts twice.
    pub fn only(rows: &'a [usize]) -> Self {
        Self { subset: Some(rows), weights: None }
    }

    /// Gives each row of the whole matrix a finite weight that is not negative. A row of weight 0 is
    /// ignored, whatever it holds.
    pub fn weighted(self, weights: Option<&'a [f64]>) -> Self {
        Self { weights, ..self }
    }

    /// How many rows are chosen from a matrix of `n_rows`.
    pub(super) fn len(self, n_rows: usize) -> usize {
        assert!(self.weights.is_none_or(|weights| weights.len() == n_rows), "one weight for each row");
        self.subset.map_or(n_rows, <[_]>::len)
    }

    /// The row of the matrix that is chosen `at`-th.
    #[inline(always)]
    pub(super) fn row(self, at: usize) -> usize {
        self.subset.map_or(at, |subset| subset[at])
    }

    #[inline(always)]
    pub(super) fn weight(self, row: usize) -> f64 {
        self.weights.of_row(row)
    }

    /// Runs `work` on the chosen rows of each class, in parallel. `classes` has an entry for each row
    /// of the whole matrix; one of `n_classes` or more is in no class.
    pub fn map_classes<R: Send>(
        self,
        classes: &[u32],
        n_classes: usize,
        work: impl Fn(Rows<'_>) -> R + Sync,
    ) -> Vec<R> {
        let members = self.members(0..self.len(classes.len()), classes, n_classes);
        members.par_iter().map(|rows| work(Rows::only(rows).weighted(self.weights))).collect()
    }

    /// The rows of each class among a span of the chosen ones.
    pub(super) fn members(self, span: Range<usize>, classes: &[u32], n_classes: usize) -> Vec<Vec<usize>> {
        let rows = span.map(|at| self.row(at));
        let mut sizes = vec![0; n_classes + 1];
        rows.clone().for_each(|row| sizes[n_classes.min(classes[row] as usize)] += 1);
        let mut members: Vec<Vec<usize>> = sizes.into_iter().map(crate::memory::with_capacity).collect();
        rows.for_each(|row| members[n_classes.min(classes[row] as usize)].push(row));
        members.truncate(n_classes);
        members
    }
}
