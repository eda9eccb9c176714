//! Splitters with no randomness.

use foldhash::HashSet;

use super::{Folds, Split, Splitter, by_category, check_lists, splits_by_fold};
use crate::{Dataset, Error, Result, display::counted, settings};

/// Tests on each row in turn, or on each group if the data has groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeaveOneOut;

impl Splitter for LeaveOneOut {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        match data.groups() {
            Some(groups) => Folds::new(data, by_category(groups)),
            None => Folds::new(data, splits_by_fold(0..data.n_rows(), data.n_rows())),
        }
    }
}

/// For rows in order of time: tests on each of the last `k` blocks after training on earlier rows only.
///
/// A block has `rows / (k + 1)` rows. If the data has groups, rows of a tested group are not trained on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeOrdered {
    k: usize,
    gap: usize,
    window: Option<usize>,
}

impl TimeOrdered {
    /// Tests on `k` blocks, each after training on all rows before it.
    pub fn new(k: usize) -> Self {
        Self { k, gap: 0, window: None }
    }

    /// Leaves this many rows unused just before each test block.
    pub fn gap(self, rows: usize) -> Self {
        Self { gap: rows, ..self }
    }

    /// Trains on at most this many of the latest rows.
    pub fn window(self, rows: usize) -> Self {
        Self { window: Some(rows), ..self }
    }
}

impl Splitter for TimeOrdered {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        settings::at_least("the test blocks of TimeOrdered", self.k, 1)?;
        settings::at_least("TimeOrdered::window", self.window.unwrap_or(1), 1)?;
        let n_rows = data.n_rows();
        if n_rows <= self.k {
            let (rows, k) = (counted(n_rows, "row"), self.k);
            return Err(Error::data(format!(
                "{rows} cannot make {k} test blocks and one before; use fewer blocks"
            )));
        }
        let block = n_rows / (self.k + 1);
        check_lists(data, self.k, (block + self.window.unwrap_or(n_rows).min(n_rows / 2)) as f64)?;
        let group = |row: usize| data.groups().map(|groups| groups.codes()[row]);
        let split = |start: usize| {
            data.monitor().check()?;
            let (test, end) = (start..start + block, start.saturating_sub(self.gap));
            let tested: HashSet<u32> = test.clone().filter_map(group).collect();
            let earlier = end.saturating_sub(self.window.unwrap_or(end))..end;
            Ok(Split::new(
                earlier.filter(|&row| group(row).is_none_or(|group| !tested.contains(&group))),
                test,
            ))
        };
        let splits = (1..=self.k).rev().map(|blocks_left| split(n_rows - blocks_left * block));
        Folds::new(data, splits.collect::<Result<Vec<_>>>()?)
    }
}
