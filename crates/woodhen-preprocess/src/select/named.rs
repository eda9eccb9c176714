//! Keeping or dropping the columns that the user names.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{ColumnRef, Dataset, Error, Result, Training, Transformer, display::listed};

use super::kept::{Kept, keeps_columns};

/// Keeps or drops named columns, as a step that is saved with its pipeline. No cell is copied, and the
/// kept columns stay in the table's order.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::SelectColumns;
///
/// let birds = Dataset::from_columns([("ring", Column::numeric([17.0])), ("mass", Column::numeric([3750.0]))])?;
/// assert_eq!(SelectColumns::drop(["ring"]).fit_transform(&birds)?.names(), ["mass"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "DropColumns", alias = "KeepColumns", alias = "Remove")]
pub struct SelectColumns {
    columns: Vec<ColumnRef>,
    keeps: bool,
}

impl SelectColumns {
    /// Keeps only these columns.
    pub fn keep<C: Into<ColumnRef>>(columns: impl IntoIterator<Item = C>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), keeps: true }
    }

    /// Keeps all but these columns.
    pub fn drop<C: Into<ColumnRef>>(columns: impl IntoIterator<Item = C>) -> Self {
        Self { keeps: false, ..Self::keep(columns) }
    }
}

impl Transformer for SelectColumns {
    type Model = SelectColumnsModel;

    fn fit(&self, data: &Dataset) -> Result<SelectColumnsModel> {
        let inputs = Training::unsupervised(data)?.inputs;
        let named = self.columns.iter().map(|column| inputs.names().position(column.clone()));
        let mut kept = Kept::new(inputs.clone(), named.collect::<Result<Vec<_>>>()?);
        if !self.keeps {
            kept = Kept::new(inputs.clone(), (0..inputs.n_columns()).filter(|&column| !kept.holds(column)));
        }
        if kept.columns().is_empty() {
            return Err(Error::setting("SelectColumns would leave no column; keep at least one"));
        }
        Ok(SelectColumnsModel { kept })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

/// A fitted [`SelectColumns`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SelectColumnsModel {
    kept: Kept,
}

impl SelectColumnsModel {
    fn is_sound(&self) -> bool {
        self.kept.is_sound()
    }
}

keeps_columns!(SelectColumnsModel, "woodhen.select_columns");

impl fmt::Display for SelectColumnsModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SelectColumns: {}: {}", self.kept.summary(), listed(self.kept.names()))
    }
}
