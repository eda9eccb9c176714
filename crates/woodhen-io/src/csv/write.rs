//! Writing delimited text.

use std::{io::Write, path::Path};

use woodhen_core::{Dataset, Error, ErrorKind, Names, Result, Value, display::is_formula, display::listed};

use super::{
    reading::{Missing, Presence},
    split::Cell,
};
use crate::{
    date, number,
    output::{self, write_method},
};

/// Writes tables as delimited text in UTF-8.
///
/// A row holds its name, its features, its weight, its group and its target, as far as it has them.
/// Numbers keep every bit, dates are ISO 8601 and a missing cell is empty. Text that a spreadsheet would
/// run as a formula gets an apostrophe before it, which [`Csv`](super::Csv) removes again.
///
/// ```
/// use woodhen_core::{display::is_formula, Column, Dataset};
///
/// let notes = Dataset::from_columns([("x", Column::numeric([-0.5])), ("note", Column::text(["=1+1"]))])?;
/// let mut text = Vec::new();
/// woodhen_io::CsvWriter::new().write_to(&mut text, &notes)?;
/// assert_eq!(text, b"x,note\n-0.5,\"'=1+1\"\n");
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CsvWriter {
    delimiter: u8,
    header: bool,
    guard_formulas: bool,
}

impl Default for CsvWriter {
    fn default() -> Self {
        Self { delimiter: b',', header: true, guard_formulas: true }
    }
}

/// Whether text would be read as something else without quotes, by us or by a program with another delimiter.
pub(crate) fn needs_quotes(text: &str, delimiter: u8) -> bool {
    text.bytes().any(|byte| byte == delimiter || matches!(byte, b',' | b';' | b'|' | b'"' | ..b' '))
        || text.trim().len() < text.len()
        || text.starts_with(['#', '\u{feff}'])
        || is_formula(text)
        || Missing::USUAL.presence(&Cell { text: text.into(), quoted: false }) != Presence::Present
}

/// With no delimiter in the file, a reader might take spaces for one.
pub(super) fn could_be_columns(text: &str, width: usize) -> bool {
    width == 1 && text.contains(' ')
}

/// Appends text in quotes.
pub(crate) fn push_quoted(out: &mut String, text: &str, guard_formulas: bool) {
    out.push_str(if guard_formulas && is_formula(text) { "\"'" } else { "\"" });
    let mut start = 0;
    for quote in memchr::memchr_iter(b'"', text.as_bytes()) {
        // The quote ends this piece and starts the next, which doubles it.
        out.push_str(&text[std::mem::replace(&mut start, quote)..=quote]);
    }
    out.push_str(&text[start..]);
    out.push('"');
}

impl CsvWriter {
    /// A writer of comma-separated text with a header.
    pub fn new() -> Self {
        Self::default()
    }

    /// The byte between fields: a comma, semicolon, tab or pipe.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter, ..self }
    }

    /// Whether the first row names the columns.
    pub fn header(self, header: bool) -> Self {
        Self { header, ..self }
    }

    /// Whether text that starts with `=`, `+`, `-` or `@`, and is no number, gets an apostrophe before it.
    pub fn guard_formulas(self, guard_formulas: bool) -> Self {
        Self { guard_formulas, ..self }
    }

    write_method!();

    /// Writes to any sink of bytes.
    pub fn write_to(&self, out: impl Write, data: &Dataset) -> Result<()> {
        self.write_batches_to(out, [Ok(data.clone())])
    }

    /// Writes tables with the same columns to one file, holding one at a time. A failure, or an error among
    /// the batches, leaves any old file whole.
    pub fn write_batches(
        &self,
        path: impl AsRef<Path>,
        batches: impl IntoIterator<Item = Result<Dataset>>,
    ) -> Result<()> {
        output::write_file(path.as_ref(), |out| self.write_batches_to(out, batches))
    }

    /// Like [`write_batches`](Self::write_batches), to any sink of bytes.
    pub fn write_batches_to(
        &self,
        mut out: impl Write,
        batches: impl IntoIterator<Item = Result<Dataset>>,
    ) -> Result<()> {
        if !b",;\t|".contains(&self.delimiter) {
            return Err(Error::setting("`delimiter` must be a comma, semicolon, tab or pipe"));
        }
        let mut first: Option<Names> = None;
        for batch in batches {
            let table = output::flattened(&batch?, true)?;
            match &first {
                None if table.n_columns() == 0 => {
                    return Err(Error::data("the data has no columns to write"));
                }
                None if self.header => out.write_all(self.header_line(&table)?.as_bytes())?,
                Some(names) if names != table.names() => {
                    let message = format!(
                        "a batch has other columns than the first, which has {}",
                        listed(names.iter())
                    );
                    return Err(Error::new(ErrorKind::Columns, message));
                }
                _ => {}
            }
            first.get_or_insert_with(|| table.names().clone());
            self.write_rows(&mut out, &table)?;
        }
        Ok(out.flush()?)
    }

    fn push_text(&self, out: &mut String, text: &str, always_quoted: bool) {
        match always_quoted || needs_quotes(text, self.delimiter) {
            true => push_quoted(out, text, self.guard_formulas),
            false => out.push_str(text),
        }
    }

    fn header_line(&self, table: &Dataset) -> Result<String> {
        // A cell of tab-separated text that could pass for rows needs a header that shows its quotes to hide.
        let mut show_quoting = false;
        for (column, _) in table.non_numeric().filter(|_| self.delimiter == b'\t') {
            let passes = |cell| matches!(cell, Value::Text(text) if text.contains(['\n', '\r']));
            show_quoting |= table.column(column)?.iter().any(passes);
        }
        let (mut line, width) = (String::new(), table.n_columns());
        for (column, name) in table.names().iter().enumerate() {
            self.push_text(&mut line, &name, show_quoting || could_be_columns(&name, width));
            line.push(if column + 1 < width { self.delimiter.into() } else { '\n' });
        }
        Ok(line)
    }

    fn write_rows(&self, out: &mut dyn Write, table: &Dataset) -> Result<()> {
        let (dates, width) = (output::date_columns(table)?, table.n_columns());
        output::write_rows(out, table, width, |chunk, row, out| {
            let (start, mut next) = (out.len(), 0);
            let mut push = |column: usize, cell: Value<'_>| {
                match (cell, dates[column]) {
                    (Value::Missing | Value::Text(""), _) => {}
                    (Value::Number(cell), None) => number::write(out, cell),
                    (Value::Number(cell), Some(precision)) => {
                        date::write(out, cell, precision)
                            .map_err(|error| error.in_column(table.names().get(column)))?;
                    }
                    (Value::Text(text), _) => self.push_text(out, text, could_be_columns(text, width)),
                }
                out.push(self.delimiter.into());
                Ok(())
            };
            chunk.cells(row, |column, cell| {
                (std::mem::replace(&mut next, column + 1)..column)
                    .try_for_each(|zero| push(zero, Value::Number(0.0)))?;
                push(column, cell)
            })?;
            (next..width).try_for_each(|zero| push(zero, Value::Number(0.0)))?;
            // A row of nothing but delimiters would be read as a blank line.
            if out.len() - start == width {
                out.truncate(start);
                (0..width).for_each(|_| out.extend(['N', 'A', self.delimiter.into()]));
            }
            out.pop();
            // With no header, an empty last column would look like a spare delimiter.
            if !self.header && out.ends_with(char::from(self.delimiter)) {
                out.push_str("NA");
            }
            out.push('\n');
            Ok(())
        })
    }
}
