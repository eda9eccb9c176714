//! Ways to divide rows into training and test sets.

mod column;
mod deal;
mod fixed;
mod random;

use std::{fmt::Debug, sync::Arc};

pub use column::FoldColumn;
pub use fixed::{LeaveOneOut, TimeOrdered};
pub use random::{HoldOut, KFold};
use serde::Serialize;

use crate::{Categorical, Dataset, Error, Result};

/// A way to divide a table's rows. If the table has groups, the built-in ones keep each group on one side.
pub trait Splitter: Debug + Send + Sync {
    /// Divides the rows of `data`.
    fn split(&self, data: &Dataset) -> Result<Folds>;

    /// This splitter, if it is a [`FoldColumn`], which alone can divide a [`Source`](crate::Source).
    fn as_fold_column(&self) -> Option<&FoldColumn> {
        None
    }
}

impl<S: Splitter + ?Sized> Splitter for &S {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        S::split(self, data)
    }

    fn as_fold_column(&self) -> Option<&FoldColumn> {
        S::as_fold_column(self)
    }
}

impl<S: Splitter + ?Sized> Splitter for Arc<S> {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        S::split(self, data)
    }

    fn as_fold_column(&self) -> Option<&FoldColumn> {
        S::as_fold_column(self)
    }
}

/// The positions of some test rows, and of the rows to train on for them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Split {
    /// Ascending.
    test: Vec<usize>,
    /// `None` for all the others, which keeps leave-one-out linear in memory.
    train: Option<Vec<usize>>,
}

impl Split {
    /// Tests on these rows and trains on all the others.
    pub fn leaving_out(test: impl IntoIterator<Item = usize>) -> Self {
        let mut test: Vec<usize> = test.into_iter().collect();
        test.sort_unstable();
        test.dedup();
        Self { test, train: None }
    }

    /// Trains on the first rows and tests on the second.
    pub fn new(train: impl IntoIterator<Item = usize>, test: impl IntoIterator<Item = usize>) -> Self {
        Self { train: Some(train.into_iter().collect()), ..Self::leaving_out(test) }
    }

    /// The test rows, ascending.
    pub fn test(&self) -> &[usize] {
        &self.test
    }

    /// Whether it trains on every row that it does not test on.
    pub fn trains_on_the_rest(&self) -> bool {
        self.train.is_none()
    }

    /// The training rows, in a table of `n_rows`.
    pub fn train(&self, n_rows: usize) -> Vec<usize> {
        self.train.clone().unwrap_or_else(|| {
            let mut tested = self.test.iter().peekable();
            (0..n_rows).filter(|row| tested.next_if_eq(&row).is_none()).collect()
        })
    }

    fn fault(&self, n_rows: usize) -> Option<&'static str> {
        let listed = self.train.as_deref().unwrap_or_default();
        if self.test.iter().chain(listed).any(|&row| row >= n_rows) {
            Some("names a row that the data lacks")
        } else if self.test.is_empty() {
            Some("has no test rows")
        } else if self.train.as_ref().map_or(self.test.len() == n_rows, Vec::is_empty) {
            Some("has no training rows")
        } else if listed.iter().any(|row| self.test.binary_search(row).is_ok()) {
            Some("trains on a row that it tests on")
        } else {
            None
        }
    }
}

/// A table and its splits. Cheap to clone.
///
/// ```
/// use woodhen_core::{Dataset, KFold, Splitter, ndarray::Array2};
///
/// let folds = KFold::new(3).split(&Dataset::from(Array2::<f64>::zeros((6, 2))))?;
/// let (train, test) = folds.tables(0)?;
/// assert_eq!((folds.len(), train.n_rows(), test.n_rows()), (3, 4, 2));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Folds {
    data: Dataset,
    splits: Arc<[Split]>,
}

impl Folds {
    /// Checks that there is a split, and that each has training and test rows, none in both.
    pub fn new(data: &Dataset, splits: impl IntoIterator<Item = Split>) -> Result<Self> {
        let splits: Arc<[Split]> = splits.into_iter().collect();
        if splits.is_empty() {
            return Err(Error::data("there are no rows to split"));
        }
        for (index, split) in splits.iter().enumerate() {
            if let Some(fault) = split.fault(data.n_rows()) {
                return Err(Error::data(format!("split {index} {fault}; use more rows or other splits")));
            }
        }
        Ok(Self { data: data.clone(), splits })
    }

    /// The same splits of another table with as many rows, such as a choice of this one's columns.
    pub fn with_data(&self, data: Dataset) -> Result<Self> {
        if data.n_rows() != self.data.n_rows() {
            let (made, given) = (self.data.n_rows(), data.n_rows());
            return Err(Error::data(format!("the splits were made for {made} rows, not {given}")));
        }
        Ok(Self { data, splits: self.splits.clone() })
    }

    /// The table that was split.
    pub fn data(&self) -> &Dataset {
        &self.data
    }

    /// The splits.
    pub fn splits(&self) -> &[Split] {
        &self.splits
    }

    /// The number of splits.
    pub fn len(&self) -> usize {
        self.splits.len()
    }

    /// Whether there are no splits, which is never so.
    pub fn is_empty(&self) -> bool {
        self.splits.is_empty()
    }

    /// The training and test rows of one split, sharing the table's cells.
    pub fn tables(&self, split: usize) -> Result<(Dataset, Dataset)> {
        let split =
            self.splits.get(split).ok_or_else(|| Error::data(format!("there is no split {split}")))?;
        let train = self.data.select_rows(split.train(self.data.n_rows()))?;
        Ok((train, self.data.select_rows(split.test.iter().copied())?))
    }
}

/// One split for each of `count` folds, given each row's fold. A fold with no rows is skipped.
fn splits_by_fold(fold_of: impl Iterator<Item = usize>, count: usize) -> impl Iterator<Item = Split> {
    let mut tests = vec![Vec::new(); count];
    fold_of.enumerate().for_each(|(row, fold)| tests[fold].push(row));
    tests.into_iter().filter(|test| !test.is_empty()).map(|test| Split { test, train: None })
}

fn by_category(categories: &Categorical) -> impl Iterator<Item = Split> {
    splits_by_fold(categories.codes().iter().map(|&code| code as usize), categories.levels().len())
}

/// Refuses `count` lists of `length` rows that would pass the memory limit.
fn check_lists(data: &Dataset, count: usize, length: f64) -> Result<()> {
    let bytes = count as f64 * (length * size_of::<usize>() as f64 + size_of::<Split>() as f64);
    data.monitor().check_memory(
        format_args!("the rows of {count} splits"),
        bytes,
        "use fewer folds or repeats",
    )
}
