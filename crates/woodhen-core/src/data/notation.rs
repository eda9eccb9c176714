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

/// The day in which a number of seconds since 1970 falls, as `2021-04-03`.
pub(super) fn day(seconds: f64) -> String {
    if seconds.abs() > 1e12 {
        return crate::display::number(seconds);
    }
    // Counting from 1 March of year 0 puts each leap day at the end of a year, century or 400-year era.
    let days = (seconds / 86_400.0).floor() as i64 + 719_468;
    let (era, of_era) = (days.div_euclid(146_097), days.rem_euclid(146_097));
    let year = (of_era - of_era / 1460 + of_era / 36_524 - of_era / 146_096) / 365;
    let of_year = of_era - (365 * year + year / 4 - year / 100);
    let month = (5 * of_year + 2) / 153;
    let day = of_year - (153 * month + 2) / 5 + 1;
    format!("{:04}-{:02}-{day:02}", era * 400 + year + i64::from(month >= 10), (month + 2) % 12 + 1)
}
