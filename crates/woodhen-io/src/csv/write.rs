//! Writing delimited text.

use std::{io::Write, ops::Range, path::Path};

use woodhen_core::{
    Block, Dataset, Error, ErrorKind, Names, Result, Value, display::is_formula, display::listed,
};
use woodhen_kernels::with_floats;

use super::{
    numerals::Numerals,
    reading::{Missing, Presence},
    split::Cell,
};
use crate::{
    date::{self, Precision},
    number,
    output::{self, Chunk, Text, write_method},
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
        let mut format = RowFormat { writer: self, names: table.names(), dates, levels: Vec::new() };
        format.levels.resize_with(width, Vec::new);
        for (column, kind) in table.non_numeric() {
            let levels = kind.levels().into_iter().flat_map(|levels| levels.iter());
            let fields =
                levels.take(table.n_rows().min(READY_LEVELS)).map(|level| format.ready(column, level));
            format.levels[column] = fields.collect();
        }
        output::write_chunks(out, table, width, output::CHUNK_CELLS, |chunk, out| {
            format.push_chunk(chunk, out)
        })
    }
}

/// The numbers that are spelled together, few enough to stay in the first-level cache.
const TILE: usize = 512;

/// How many of a column's categories are quoted once for all rows.
const READY_LEVELS: usize = 4096;

/// A short field and its delimiter, padded so that copying it takes no branch, and their length.
type Ready = ([u8; READY_BYTES], u8);
const READY_BYTES: usize = 32;

/// How the rows of one table are written.
struct RowFormat<'a> {
    writer: &'a CsvWriter,
    names: &'a Names,
    dates: Vec<Option<Precision>>,
    /// For each column, its first categories.
    levels: Vec<Vec<Option<Ready>>>,
}

impl RowFormat<'_> {
    /// Replaces `field` with a cell and its delimiter.
    fn spell(&self, field: &mut String, column: usize, cell: Value<'_>) -> Result<()> {
        field.clear();
        match (cell, self.dates[column]) {
            (Value::Missing | Value::Text(""), _) => {}
            (Value::Number(cell), None) => number::write(field, cell),
            (Value::Number(cell), Some(precision)) => date::write(field, cell, precision)
                .map_err(|error| error.in_column(self.names.get(column)))?,
            (Value::Text(text), _) => {
                self.writer.push_text(field, text, could_be_columns(text, self.names.len()))
            }
        }
        field.push(self.writer.delimiter.into());
        Ok(())
    }

    fn ready(&self, column: usize, level: &str) -> Option<Ready> {
        let (mut field, mut padded) = (String::new(), [0; READY_BYTES]);
        self.spell(&mut field, column, Value::Text(level)).ok()?;
        padded.get_mut(..field.len())?.copy_from_slice(field.as_bytes());
        Some((padded, field.len() as u8))
    }

    fn push_chunk(&self, chunk: &Chunk, out: &mut Text) -> Result<()> {
        let (n_rows, step) = (chunk.rows.len(), (TILE / self.names.len()).max(8));
        let (mut spelled, mut field) =
            (Vec::from_iter(chunk.blocks.iter().map(|_| Numerals::default())), String::new());
        for first in (0..n_rows).step_by(step) {
            let rows = first..n_rows.min(first + step);
            for ((columns, block), numerals) in chunk.blocks.iter().zip(&mut spelled) {
                let Block::Dense(cells) = block else { continue };
                let (width, dates) = (columns.len(), &self.dates[columns.clone()]);
                with_floats!(cells.values(), values => numerals.spell(&values[first * width..rows.end * width]));
                for date in (0..width).filter(|&at| dates[at].is_some()) {
                    (0..rows.len()).for_each(|row| numerals.forget(row * width + date));
                }
            }
            for row in rows {
                let start = out.len();
                for (block, numerals) in chunk.blocks.iter().zip(&spelled) {
                    self.push_cells(block, row, (numerals, row - first), &mut field, out)?;
                }
                self.end_row(start, out);
            }
        }
        Ok(())
    }

    /// Appends one row of a block. If that is dense, it is row `spelled_row` of `numerals`.
    #[inline(always)]
    fn push_cells(
        &self,
        (columns, block): &(Range<usize>, Block),
        row: usize,
        (numerals, spelled_row): (&Numerals, usize),
        field: &mut String,
        out: &mut Text,
    ) -> Result<()> {
        let (width, delimiter) = (columns.len(), self.writer.delimiter);
        let mut push = |out: &mut Text, at: usize, cell: Value<'_>| {
            self.spell(field, columns.start + at, cell).map(|()| out.push(field.as_bytes()))
        };
        match block {
            Block::Dense(cells) => {
                let mut at = 0;
                loop {
                    at += numerals.push(spelled_row * width + at, width - at, delimiter, out);
                    if at == width {
                        return Ok(());
                    }
                    push(out, at, cells.get(row, at).into())?;
                    at += 1;
                }
            }
            Block::Sparse(cells) => {
                let mut stored = cells.cells(row).peekable();
                for (at, date) in self.dates[columns.clone()].iter().enumerate() {
                    match (stored.next_if(|cell| cell.0 == at), date) {
                        (None, None) => out.push(&[b'0', delimiter]),
                        (cell, _) => push(out, at, cell.map_or(0.0, |cell| cell.1).into())?,
                    }
                }
                Ok(())
            }
            Block::Categorical(cells) => match self.levels[columns.start].get(cells.codes()[row] as usize) {
                Some(Some((padded, length))) => {
                    out.room(padded.len())[..padded.len()].copy_from_slice(padded);
                    out.advance((*length).into());
                    Ok(())
                }
                _ => push(out, 0, cells.get(row).into()),
            },
            Block::Text(cells) => push(out, 0, cells.get(row).into()),
        }
    }

    /// Turns the last delimiter of the row that begins at `start` into a line end.
    #[inline]
    fn end_row(&self, start: usize, out: &mut Text) {
        let (width, delimiter) = (self.names.len(), self.writer.delimiter);
        // A row of nothing but delimiters would be read as a blank line.
        if out.len() - start == width {
            out.truncate(start);
            (0..width).for_each(|_| out.push(&[b'N', b'A', delimiter]));
        }
        out.truncate(out.len() - 1);
        // With no header, an empty last column would look like a spare delimiter.
        if !self.writer.header && out.last() == Some(&delimiter) {
            out.push(b"NA");
        }
        out.push(b"\n");
    }
}
