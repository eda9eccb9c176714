//! How a numeric column was written, where that was not as plain numbers.

use super::{ColumnRef, Dataset, Features, Kind};
use crate::{Error, Result};

/// How the cells of a numeric column were written. Models see only the numbers.
///
/// It follows a column through selections of rows and columns, and is lost when the numbers change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    /// As plain numbers.
    #[default]
    Plain,
    /// With a decimal comma, marks between thousands or a unit.
    Formatted,
    /// As dates. The numbers are seconds since the start of 1970 in UTC.
    Date,
}

impl Notation {
    /// Refuses to match numbers with categories or text that may hold their lost spelling.
    pub(super) fn check_convertible(self, kind: &Kind) -> Result<()> {
        let spelled =
            |name: &String| name.contains(|c: char| c.is_ascii_digit()) && name.parse::<f64>().is_err();
        if self == Self::Plain || kind.levels().is_some_and(|levels| !levels.iter().any(spelled)) {
            return Ok(());
        }
        let read = if self == Self::Date { "dates" } else { "numbers" };
        Err(Error::data(format!(
            "this was read as {read} but is {kind} in the model; read the file with `Csv::for_inputs`"
        )))
    }
}

impl Dataset {
    /// How a feature column was written.
    pub fn notation(&self, column: impl Into<ColumnRef>) -> Result<Notation> {
        let (part, _) = self.table.locate(self.names().position(column)?);
        Ok(self.table.parts[part].notation)
    }

    /// Marks numeric columns of seconds since 1970 as dates, which summaries and files then show.
    pub fn with_dates<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Result<Self> {
        let mut columns = self.positions(columns)?;
        columns.sort_unstable();
        columns.dedup();
        let (numeric, mut features, mut next) = (self.with_numeric(columns.clone())?, Features::new(), 0);
        for column in columns {
            features.keep(&numeric, next..column).keep(&numeric, column..column + 1).written(Notation::Date);
            next = column + 1;
        }
        features.keep(&numeric, next..self.n_columns());
        self.with_features(features)
    }
}
