//! Folds that a column decides.

use serde::{Deserialize, Serialize};

use super::{Folds, Splitter, by_category};
use crate::{
    Categorical, Column, ColumnRef, Dataset, Error, Levels, Result, display::quoted, random::scramble,
    settings,
};

/// Takes each row's fold from a column, which is then not used as a feature.
///
/// A row's fold depends on that cell alone, so this is the splitter for a [`Source`](crate::Source).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FoldColumn {
    column: ColumnRef,
    /// The number of folds, if the cells are hashed.
    hashed: Option<usize>,
    seed: u64,
}

impl FoldColumn {
    /// The most folds that are dealt, or read in passes.
    pub(crate) const MOST_FOLDS: usize = 1000;

    /// Each different value in this column is one fold.
    pub fn new(column: impl Into<ColumnRef>) -> Self {
        Self { column: column.into(), hashed: None, seed: 0 }
    }

    /// Deals the values of a column of IDs into `k` folds at random. Rows with the same ID stay together.
    pub fn hashed(column: impl Into<ColumnRef>, k: usize) -> Self {
        Self { hashed: Some(k), ..Self::new(column) }
    }

    /// Seeds the dealing of [`hashed`](Self::hashed). The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub(crate) fn column(&self) -> &ColumnRef {
        &self.column
    }

    /// Each row's fold.
    pub(crate) fn folds(&self, data: &Dataset) -> Result<Categorical> {
        let column = data.names().position(self.column.clone())?;
        let refuse = |message: String| Err(Error::data(message).in_column(data.names().get(column)));
        let folds = match self.hashed {
            Some(k) => self.dealt(data.column(column)?, k)?,
            None => data.column(column)?.into_categories(),
        };
        if let Some(row) = folds.codes().iter().position(|&fold| fold == Categorical::MISSING) {
            return refuse(format!("{} has no fold; give every row one", data.describe_row(row)));
        }
        if let Some(groups) = data.groups() {
            let mut homes = vec![None; groups.levels().len()];
            for (&group, &fold) in groups.codes().iter().zip(folds.codes()) {
                if *homes[group as usize].get_or_insert(fold) != fold {
                    let group = quoted(&groups.levels()[group as usize]);
                    return refuse(format!(
                        "group {group} is in two folds; put it in one, or drop the groups"
                    ));
                }
            }
        }
        Ok(folds)
    }

    fn dealt(&self, cells: Column, k: usize) -> Result<Categorical> {
        settings::between("the number of folds", k, 2, Self::MOST_FOLDS)?;
        let fold = |bits: u64| (scramble(bits ^ scramble(self.seed)) % k as u64) as u32;
        let codes = match cells {
            // Adding zero turns -0 into 0.
            Column::Numeric(ids) => ids
                .iter()
                .map(|id| if id.is_nan() { Categorical::MISSING } else { fold((id + 0.0).to_bits()) })
                .collect(),
            other => {
                let ids = other.into_categories();
                let folds =
                    Vec::from_iter(ids.levels().iter().map(|id| fold(crc32fast::hash(id.as_bytes()).into())));
                ids.codes()
                    .iter()
                    .map(|&id| folds.get(id as usize).copied().unwrap_or(Categorical::MISSING))
                    .collect()
            }
        };
        Categorical::new(codes, Levels::distinct((0..k).map(|fold| fold.to_string()).collect()))
    }

    /// The rows of the named fold if it is `tested`, and else those of the others.
    pub(crate) fn side(&self, data: &Dataset, fold: &str, tested: bool) -> Result<Dataset> {
        let folds = self.folds(data)?;
        let (codes, fold) = (folds.codes(), folds.levels().iter().position(|name| name == fold));
        let rows = (0..data.n_rows()).filter(|&row| (Some(codes[row] as usize) == fold) == tested);
        data.drop_columns([self.column.clone()])?.select_rows(rows)
    }
}

impl Splitter for FoldColumn {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        let folds = self.folds(data)?;
        Folds::new(&data.drop_columns([self.column.clone()])?, by_category(&folds))
    }

    fn as_fold_column(&self) -> Option<&FoldColumn> {
        Some(self)
    }
}
