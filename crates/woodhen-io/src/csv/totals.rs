//! A last row that totals the others.

use woodhen_core::{Column, Dataset, Result, Value};

use super::split::Dialect;
use crate::malformed;

/// Where the last row that is not blank starts. It is the end if there is none, or if the text is malformed,
/// so that an open quote cannot take the rest of a file with it.
pub(super) fn last_row_start(bytes: &[u8], dialect: Dialect) -> usize {
    let Ok(text) = simdutf8::basic::from_utf8(bytes) else { return bytes.len() };
    let marks = [dialect.delimiter, dialect.quote].map(char::from);
    let filled = text.trim_end_matches(|letter: char| letter.is_whitespace() || marks.contains(&letter));
    let start = dialect.cut(filled.as_bytes()).unwrap_or(0);
    let row = [&bytes[start..], b"\n"].concat();
    if !filled.is_empty() && dialect.cut(&row) == Some(row.len()) { start } else { bytes.len() }
}

/// Refuses a last row that is labelled as a total and adds up a column.
pub(super) fn check_no_totals(data: &Dataset) -> Result<()> {
    let Some(last) = data.n_rows().checked_sub(1).filter(|&last| last > 1) else { return Ok(()) };
    let is_total = |cell: Value<'_>| {
        let word = cell.to_string().to_lowercase();
        ["total", "totals", "grand total", "sum"].contains(&word.trim_end_matches(':'))
    };
    let labelled = |(column, _)| data.column(column).is_ok_and(|cells| is_total(cells.get(last)));
    if !data.non_numeric().take(3).any(labelled) {
        return Ok(());
    }
    let adds_up = |column: usize| match data.column(column) {
        Ok(Column::Numeric(cells)) => {
            let sum: f64 = cells[..last].iter().filter(|cell| !cell.is_nan()).sum();
            // The cells and the total may each have been rounded for show.
            sum != 0.0 && (sum - cells[last]).abs() <= sum.abs() * 0.005
        }
        _ => false,
    };
    match (0..data.n_columns()).find(|&column| adds_up(column)) {
        Some(column) => {
            let message = "the last row totals the others; leave it out with `totals_row(true)`, or keep it with `totals_row(false)`";
            Err(malformed(message).in_column(data.names().get(column)))
        }
        None => Ok(()),
    }
}
