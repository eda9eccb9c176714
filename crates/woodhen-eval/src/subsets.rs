//! Smaller training sets that keep the classes in proportion.

use rand::seq::SliceRandom;
use woodhen_core::{Error, ErrorKind, Folds, Result, Split, random};

/// Each split's training rows, in an order of which every start is a stratified random sample.
pub(crate) struct Subsets<'a> {
    folds: &'a Folds,
    orders: Vec<Vec<usize>>,
}

impl<'a> Subsets<'a> {
    pub fn new(folds: &'a Folds, strata: Option<&[u32]>, seed: u64) -> Result<Self> {
        check_listable(folds)?;
        let n_rows = folds.data().n_rows();
        let order = |(split, index): (&Split, u64)| {
            let mut rows = split.train(n_rows);
            rows.shuffle(&mut random::stream(seed, index));
            strata.map_or_else(|| rows.clone(), |classes| interleaved(&rows, classes))
        };
        Ok(Self { folds, orders: folds.splits().iter().zip(0..).map(order).collect() })
    }

    /// The training rows of the split that has fewest.
    pub fn fewest_rows(&self) -> usize {
        self.orders.iter().map(Vec::len).min().unwrap_or(0)
    }

    /// The same test rows, with at most `size` training rows for each.
    pub fn folds(&self, size: usize) -> Result<Folds> {
        let shrink = |(split, order): (&Split, &Vec<usize>)| {
            let mut train = order[..size.min(order.len())].to_vec();
            train.sort_unstable();
            Split::new(train, split.test().iter().copied())
        };
        Folds::new(self.folds.data(), self.folds.splits().iter().zip(&self.orders).map(shrink))
    }
}

/// Refuses splits whose training rows are too many to list, as under leave-one-out of a large table.
pub(crate) fn check_listable(folds: &Folds) -> Result<()> {
    const MOST_ROWS: usize = 1 << 27;
    let (splits, n_rows) = (folds.len(), folds.data().n_rows());
    if splits.saturating_mul(n_rows) <= MOST_ROWS {
        return Ok(());
    }
    let size = format!("{splits} splits of {n_rows} rows are over the limit of {MOST_ROWS} in all");
    Err(Error::new(ErrorKind::Limit, format!("{size}; use fewer splits")))
}

/// One row of each class first, and then each class spread evenly.
fn interleaved(rows: &[usize], classes: &[u32]) -> Vec<usize> {
    let mut sizes = vec![0_usize; classes.iter().max().map_or(0, |&last| last as usize + 1)];
    rows.iter().for_each(|&row| sizes[classes[row] as usize] += 1);
    let mut seen = vec![0_usize; sizes.len()];
    let place = |&row: &usize| {
        let class = classes[row] as usize;
        seen[class] += 1;
        (if seen[class] == 1 { 0.0 } else { (seen[class] as f64 - 0.5) / sizes[class] as f64 }, row)
    };
    let mut placed: Vec<(f64, usize)> = rows.iter().map(place).collect();
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    placed.into_iter().map(|(_, row)| row).collect()
}
