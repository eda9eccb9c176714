//! Pieces of text that messages, models and reports share, so that they all read alike.

use std::fmt;

use comfy_table::{CellAlignment, presets};

use crate::Note;

/// A user's text in quotes, on one line, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown = text.char_indices().nth(LONGEST).map_or(text, |(end, _)| &text[..end]);
    format!("\"{}{}\"", one_line(shown), if shown.len() < text.len() { "..." } else { "" })
}

/// A user's text with its control characters escaped, so that it cannot break a layout.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}

/// Whether a spreadsheet would run this text as a formula, once any apostrophes before it were removed. A
/// writer of CSV puts an apostrophe before such text. A plain number such as `-1` is no formula.
pub fn is_formula(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
        && !text.parse().is_ok_and(f64::is_finite)
}

/// The first few names, quoted, and how many more there are.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S, IntoIter: ExactSizeIterator>) -> String {
    const SHOWN: usize = 12;
    let names = names.into_iter();
    let more = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).map(|name| quoted(name.as_ref())).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}

/// A count and its noun: `1 row`, `2 rows`, `3 classes`, `4 categories`.
pub fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{count} {stem}ies"),
        _ if noun.ends_with('s') || noun.ends_with("tch") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// A number to about four significant digits, keeping every digit before the point.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if value == 0.0 {
        "0".into()
    } else if !(1e-4..1e15).contains(&size) {
        format!("{value:.3e}")
    } else {
        let decimals = (3 - size.log10().floor() as i32).max(0) as usize;
        let text = format!("{value:.decimals$}");
        if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
    }
}

/// The day in which a number of seconds since 1970 falls, as `2021-04-03`.
pub fn day(seconds: f64) -> String {
    if seconds.abs() > 1e12 {
        return number(seconds);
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

/// Writes each note on a new line, and only counts those past the first twenty.
pub fn write_notes(f: &mut fmt::Formatter<'_>, notes: &[Note]) -> fmt::Result {
    let (shown, rest) = notes.split_at(notes.len().min(20));
    shown.iter().try_for_each(|note| write!(f, "\nNote: {note}"))?;
    if rest.is_empty() { Ok(()) } else { write!(f, "\n... and {}", counted(rest.len(), "more note")) }
}

/// Rows of text in aligned columns, printed without a final newline.
///
/// ```
/// use woodhen_core::display::Table;
///
/// let mut table = Table::new(["column", "mean"]);
/// table.row(["mass", "4202"]).row(["bill", "43.9"]);
/// assert_eq!(table.to_string(), "column  mean\nmass    4202\nbill    43.9");
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    rows: Vec<Vec<String>>,
    left: Vec<usize>,
    omitted: usize,
}

impl Table {
    /// The rows that [`rows`](Self::rows) shows.
    pub const MAX_ROWS: usize = 60;

    /// A table whose first column is aligned left and the others right.
    pub fn new<S: AsRef<str>>(header: impl IntoIterator<Item = S>) -> Self {
        let mut table = Self { rows: Vec::new(), left: vec![0], omitted: 0 };
        table.row(header);
        table
    }

    /// Aligns another column left.
    pub fn left(mut self, column: usize) -> Self {
        self.left.push(column);
        self
    }

    /// Adds a row.
    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) -> &mut Self {
        self.rows.push(cells.into_iter().map(|cell| one_line(cell.as_ref())).collect());
        self
    }

    /// Adds the first [`MAX_ROWS`](Self::MAX_ROWS) of many rows, and counts the rest.
    pub fn rows<S: AsRef<str>, R: IntoIterator<Item = S>>(
        &mut self,
        rows: impl ExactSizeIterator<Item = R>,
    ) -> &mut Self {
        self.omitted += rows.len().saturating_sub(Self::MAX_ROWS);
        for row in rows.take(Self::MAX_ROWS) {
            self.row(row);
        }
        self
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).add_rows(&self.rows);
        for (index, column) in table.column_iter_mut().enumerate() {
            let side = if self.left.contains(&index) { CellAlignment::Left } else { CellAlignment::Right };
            column.set_padding((0, 2)).set_cell_alignment(side);
        }
        f.write_str(&table.trim_fmt())?;
        if self.omitted > 0 { write!(f, "\n... and {} more", self.omitted) } else { Ok(()) }
    }
}
