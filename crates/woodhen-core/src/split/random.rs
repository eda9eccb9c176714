//! Splitters that shuffle.

use super::{Folds, Split, Splitter, check_lists, deal, splits_by_fold};
use crate::{Dataset, Error, Result, display::counted, random, settings};

const MAX_REPEATS: usize = 10_000;

/// Deals the rows into `k` folds, and tests on each in turn after training on the others.
///
/// Rows are shuffled with a seed. If the data has groups, each group stays in one fold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KFold {
    k: usize,
    stratified: bool,
    repeats: usize,
    seed: Option<u64>,
}

impl KFold {
    /// Folds whose sizes differ by at most one row.
    pub fn new(k: usize) -> Self {
        Self { k, stratified: false, repeats: 1, seed: Some(0) }
    }

    /// Folds that also have each class in proportion, or each decile of a continuous target.
    pub fn stratified(k: usize) -> Self {
        Self { stratified: true, ..Self::new(k) }
    }

    /// Seeds the shuffle. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Keeps the rows in order: plain folds are consecutive blocks, and stratified ones take turns.
    pub fn unshuffled(self) -> Self {
        Self { seed: None, ..self }
    }

    /// Deals this many times, with another shuffle each time.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    fn deal(&self, data: &Dataset, strata: Option<&[u32]>, repeat: usize) -> Result<Vec<usize>> {
        let (n_rows, k) = (data.n_rows(), self.k);
        let mut stream = self.seed.map(|seed| random::stream(seed, repeat as u64));
        if let Some(groups) = data.groups() {
            return deal::by_group(groups, strata, &vec![1.0 / k as f64; k], stream.as_mut(), data.monitor());
        }
        let mut fold_of = vec![0; n_rows];
        for (place, row) in deal::order(n_rows, strata, stream.as_mut()).into_iter().enumerate() {
            fold_of[row] = if self.stratified { place % k } else { place * k / n_rows };
        }
        Ok(fold_of)
    }
}

impl Splitter for KFold {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        settings::at_least("the folds of KFold", self.k, 2)?;
        settings::between("KFold::repeats", self.repeats, 1, MAX_REPEATS)?;
        settings::require(
            self.seed.is_some() || self.repeats == 1,
            "KFold::repeats",
            "1 when unshuffled",
            self.repeats,
        )?;
        if data.n_rows() < self.k {
            let (rows, k) = (counted(data.n_rows(), "row"), self.k);
            return Err(Error::data(format!("{rows} cannot fill {k} folds; use fewer folds or more rows")));
        }
        let strata = self.stratified.then(|| deal::strata(data)).transpose()?;
        check_lists(data, self.k.saturating_mul(self.repeats), data.n_rows() as f64 / self.k as f64)?;
        let mut splits = Vec::new();
        for repeat in 0..self.repeats {
            data.monitor().check()?;
            splits.extend(splits_by_fold(self.deal(data, strata.as_deref(), repeat)?.into_iter(), self.k));
        }
        Folds::new(data, splits)
    }
}

/// Sets a random share of the rows aside for testing.
///
/// If the data has groups, each group stays on one side, and the share is met as nearly as they allow.
///
/// ```
/// use woodhen_core::{Dataset, HoldOut, ndarray::Array2};
///
/// let data = Dataset::from(Array2::<f64>::zeros((8, 2))).with_labels([0, 0, 0, 0, 1, 1, 1, 1])?;
/// let (train, test) = HoldOut::stratified(0.25).train_test(&data)?;
/// assert_eq!(train.n_rows(), 6);
/// assert_eq!(test.labels()?, ["0", "1"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct HoldOut {
    test_share: f64,
    stratified: bool,
    repeats: usize,
    seed: u64,
}

impl HoldOut {
    /// Tests on this share of the rows, rounded so that each side has at least one.
    pub fn new(test_share: f64) -> Self {
        Self { test_share, stratified: false, repeats: 1, seed: 0 }
    }

    /// Also keeps each class in proportion, or each decile of a continuous target.
    pub fn stratified(test_share: f64) -> Self {
        Self { stratified: true, ..Self::new(test_share) }
    }

    /// Seeds the shuffle. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Draws this many independent splits.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    /// The training rows and the test rows of the first split.
    pub fn train_test(&self, data: &Dataset) -> Result<(Dataset, Dataset)> {
        self.split(data)?.tables(0)
    }
}

impl Splitter for HoldOut {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        settings::proper_share("the test share of HoldOut", self.test_share)?;
        settings::between("HoldOut::repeats", self.repeats, 1, MAX_REPEATS)?;
        let (n_rows, share) = (data.n_rows(), self.test_share);
        if n_rows < 2 {
            return Err(Error::data(format!("{} cannot be split in two", counted(n_rows, "row"))));
        }
        let strata = self.stratified.then(|| deal::strata(data)).transpose()?;
        check_lists(data, self.repeats, n_rows as f64 * share)?;
        let draw = |repeat: usize| {
            data.monitor().check()?;
            let mut stream = random::stream(self.seed, repeat as u64);
            if let Some(groups) = data.groups() {
                let side = deal::by_group(
                    groups,
                    strata.as_deref(),
                    &[1.0 - share, share],
                    Some(&mut stream),
                    data.monitor(),
                )?;
                return Ok(Split::leaving_out((0..n_rows).filter(|&row| side[row] == 1)));
            }
            let count = ((n_rows as f64 * share).round() as usize).clamp(1, n_rows - 1);
            let order = deal::order(n_rows, strata.as_deref(), Some(&mut stream));
            Ok(Split::leaving_out(deal::evenly_spaced(&order, count, &mut stream)))
        };
        Folds::new(data, (0..self.repeats).map(draw).collect::<Result<Vec<_>>>()?)
    }
}
