//! Smaller training sets that keep the classes in proportion.

use rand::seq::SliceRandom;
use woodhen_core::{DENSE_BUDGET_BYTES, Folds, Result, Split, check_budget, random};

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
            folds.data().monitor().check()?;
            let mut rows = split.train(n_rows);
            rows.shuffle(&mut random::stream(seed, index));
            Ok(strata.map_or_else(|| rows.clone(), |classes| interleaved(&rows, classes)))
        };
        Ok(Self { folds, orders: folds.splits().iter().zip(0..).map(order).collect::<Result<_>>()? })
    }

    /// The training rows of the split that has fewest.
    pub fn fewest_rows(&self) -> usize {
        self.orders.iter().map(Vec::len).min().unwrap_or(0)
    }

    /// The same test rows, with at most `size` training rows for each.
    pub fn folds(&self, size: usize) -> Result<Folds> {
        let shrink = |(split, order): (&Split, &Vec<usize>)| {
            self.folds.data().monitor().check()?;
            let mut train = order[..size.min(order.len())].to_vec();
            train.sort_unstable();
            Ok(Split::new(train, split.test().iter().copied()))
        };
        Folds::new(
            self.folds.data(),
            self.folds.splits().iter().zip(&self.orders).map(shrink).collect::<Result<Vec<_>>>()?,
        )
    }
}

/// Refuses splits whose training rows are too many to list, as under leave-one-out of a large table.
pub(crate) fn check_listable(folds: &Folds) -> Result<()> {
    let (splits, n_rows) = (folds.len(), folds.data().n_rows());
    // Each row is listed in an order, a subset, and the evidence about it.
    let (what, bytes) =
        (format_args!("{splits} splits of {n_rows} rows"), 32.0 * splits as f64 * n_rows as f64);
    check_budget(what, bytes, DENSE_BUDGET_BYTES, "use fewer splits")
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
