//! Delimited text.

mod digits;
pub(crate) mod evidence;
mod header;
pub(crate) mod layout;
mod numerals;
mod parse;
mod quoting;
mod read;
pub(crate) mod reading;
mod row_names;
mod sample;
mod sniff;
pub(crate) mod split;
mod totals;
pub(crate) mod write;

use std::ops::Range;

pub use header::distinct;
pub use reading::ColumnKind;
use reading::Reading;
use woodhen_core::{ColumnRef, Dataset, Kind, Names, Result, Schema};

use crate::{
    Batches, DateOrder, Inferred,
    date::Pattern,
    source::{Decoding, Source, reader_methods},
};

/// What the user said of a column.
#[derive(Clone, Debug, PartialEq)]
enum Declared {
    Kind(ColumnKind),
    Unit(String),
    Exactly(Reading),
}

/// Reads delimited text, guessing whatever is not set.
///
/// It finds the delimiter, the header, any titles above it and the kind of each column. Where the text
/// can be read in two ways, it stops with an error that names the line, the column and the setting to give.
/// Time and memory are linear in the size of the file, which is parsed on every thread.
///
/// ```
/// use woodhen_io::{ColumnKind, Csv};
///
/// let text = "shop;sales;opened\n17;1.204,50;2021-04-03\n23;980,25;?\n";
/// let shops = Csv::new().kind("shop", ColumnKind::Categorical).read_from(text.as_bytes())?;
/// assert_eq!(shops.column("sales")?.into_numbers()?, [1204.5, 980.25]);
/// assert_eq!(shops.column("opened")?.n_missing(), 1);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Csv {
    pub(crate) decoding: Decoding,
    delimiter: Option<u8>,
    quote: Option<u8>,
    quoting: Option<bool>,
    header: Option<bool>,
    pub(crate) skip_lines: Option<u64>,
    totals_row: Option<bool>,
    /// Of the empty fields that end every row of a file with no header, those before this range are columns
    /// and those after it are not. Those within it could be either.
    doubtful_fields: Option<Range<usize>>,
    missing: Option<Vec<String>>,
    pub(crate) decimal_comma: Option<bool>,
    date_order: Option<DateOrder>,
    declared: Vec<(ColumnRef, Declared)>,
    /// Like `declared`, for columns that the file need not have.
    hints: Vec<(String, Declared)>,
    /// Whether the text was made from a worksheet.
    pub(crate) worksheet: bool,
    /// Whether the first column is text that names the rows, and so is never missing.
    pub(crate) row_names: bool,
}

impl Csv {
    /// A reader that guesses everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// The byte between fields. A space stands for any run of spaces and tabs, and `b'\n'` makes each line
    /// one field.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Whether a field may be quoted to hold delimiters and line ends. If not, quotes are ordinary text.
    pub fn quoting(self, quoting: bool) -> Self {
        Self { quoting: Some(quoting), ..self }
    }

    /// The byte that quotes a field. The default is `"`.
    pub fn quote(self, quote: u8) -> Self {
        Self { quote: Some(quote), ..self }
    }

    /// Whether the first row names the columns. If not they are `x0`, `x1` and so on, and match by position.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// How many lines stand above the table. No others are then taken for titles.
    pub fn skip_lines(self, lines: u64) -> Self {
        Self { skip_lines: Some(lines), ..self }
    }

    /// Whether the last row holds totals, and is to be left out. It then has no say in the kinds of the columns.
    pub fn totals_row(self, totals: bool) -> Self {
        Self { totals_row: Some(totals), ..self }
    }

    /// Whether empty fields that end every row of a file with no header are left out, or are empty columns.
    pub fn trailing_delimiter(self, trailing: bool) -> Self {
        Self { doubtful_fields: Some(if trailing { 0..0 } else { usize::MAX..usize::MAX }), ..self }
    }

    /// What stands for a missing cell, in place of `?`, `NA`, `N/A`, `n/a`, `#N/A`, `NaN` and `NULL`. An
    /// empty cell always does. Among numbers, `-999` also stands for `-999.0`.
    pub fn missing<S: Into<String>>(self, markers: impl IntoIterator<Item = S>) -> Self {
        Self { missing: Some(markers.into_iter().map(Into::into).collect()), ..self }
    }

    /// Whether `1,234` is a little over one, or over a thousand.
    pub fn decimal_comma(self, decimal_comma: bool) -> Self {
        Self { decimal_comma: Some(decimal_comma), ..self }
    }

    /// How to read dates such as `03/04/2021`.
    pub fn date_order(self, order: DateOrder) -> Self {
        Self { date_order: Some(order), ..self }
    }

    /// What a column holds. A position counts the fields of a row from 0.
    pub fn kind(self, column: impl Into<ColumnRef>, kind: ColumnKind) -> Self {
        self.declare(column, Declared::Kind(kind))
    }

    /// Reads a column as numbers, dropping this unit or currency sign from before or after each.
    pub fn unit(self, column: impl Into<ColumnRef>, unit: impl Into<String>) -> Self {
        self.declare(column, Declared::Unit(unit.into()))
    }

    /// Reads a column as dates in a `strftime` pattern, such as `"%Y%m%d"`.
    pub fn date_format(self, column: impl Into<ColumnRef>, pattern: impl Into<String>) -> Self {
        let pattern = Pattern { strftime: pattern.into(), zoned: false };
        self.declare(column, Declared::Exactly(Reading::DateLike(pattern)))
    }

    fn declare(mut self, column: impl Into<ColumnRef>, how: Declared) -> Self {
        self.declared.push((column.into(), how));
        self
    }

    /// What was said of each of a file's columns.
    fn declarations(&self, columns: &[String]) -> Result<Vec<Option<Declared>>> {
        let hints: foldhash::HashMap<_, _> = self.hints.iter().map(|(name, how)| (name, how)).collect();
        let mut declared: Vec<_> = columns.iter().map(|name| hints.get(name).copied().cloned()).collect();
        let names = Names::new(columns);
        for (column, how) in &self.declared {
            declared[names.position(column.clone())?] = Some(how.clone());
        }
        Ok(declared)
    }

    /// Reads the columns that an earlier file had as they were read there, decimal marks and the order of
    /// dates included, and expects a header if that file had one.
    pub fn like(mut self, earlier: &Inferred) -> Self {
        let declared = |reading: &Reading| match reading {
            Reading::Blank => None,
            Reading::Number(style) if !style.settled && style.unit.is_none() => {
                Some(Declared::Kind(ColumnKind::Numeric))
            }
            Reading::Date(None) => Some(Declared::Kind(ColumnKind::Date)),
            reading => Some(Declared::Exactly(reading.clone())),
        };
        self.header = self.header.or(earlier.header());
        let columns = earlier.readings().iter();
        let width = columns.clone().filter(|(_, reading)| *reading != Reading::Blank).count();
        self.doubtful_fields.get_or_insert(width..width);
        self.hints.extend(columns.filter_map(|(name, reading)| Some((name.clone(), declared(reading)?))));
        self
    }

    /// Reads as categories or text the columns that a fitted model takes as such, whatever they look like.
    pub fn for_inputs(mut self, inputs: &Schema) -> Self {
        // One more field than the model has columns is a feature if the row also holds a target before it.
        let (width, target) = (inputs.n_columns(), inputs.target_name());
        let inner_target =
            target.and_then(|name| name.strip_prefix('x')?.parse().ok()).is_some_and(|at: usize| at < width);
        self.doubtful_fields.get_or_insert(width..width + usize::from(inner_target));
        for (column, kind) in inputs.non_numeric() {
            let kind = if *kind == Kind::Text { ColumnKind::Text } else { ColumnKind::Categorical };
            self.hints.push((inputs.names().get(*column).into_owned(), Declared::Kind(kind)));
        }
        self
    }

    reader_methods!();
}
