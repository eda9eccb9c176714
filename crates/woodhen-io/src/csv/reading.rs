//! How the cells of one column are read.

use std::{borrow::Cow, fmt};

use unicode_normalization::{UnicodeNormalization, is_nfc};
use woodhen_core::{Notation, display::quoted};

use super::split::{Cell, trimmed};
use crate::{
    date::{self, DateOrder, Pattern},
    number,
};

/// What a column of delimited text should be read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Numbers. `007` is 7, and an integer too long for `f64` is rounded.
    Numeric,
    /// The categories true and false, in any letter case.
    Boolean,
    /// Categories, spelled as in the file.
    Categorical,
    /// Free text.
    Text,
    /// Dates, as seconds since 1970 in UTC.
    Date,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reading {
    /// An unnamed column with nothing in it, which is left out.
    Blank,
    Number(NumberStyle),
    /// With no order, only dates that need none.
    Date(Option<DateOrder>),
    DateLike(Pattern),
    Boolean,
    Categories,
    Text,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NumberStyle {
    /// With none, only whole numbers.
    pub mark: Option<u8>,
    /// Whether the mark is certain, so that the other one can stand between thousands.
    pub settled: bool,
    /// Whether zero-padded and overlong integers are numbers too.
    pub codes: bool,
    pub unit: Option<String>,
    /// Whether a cell was seen that is not a plain number.
    pub formatted: bool,
}

impl NumberStyle {
    #[inline]
    fn parse(&self, text: &str) -> Option<f64> {
        if let Some(bare) = self.unit.as_ref().and_then(|unit| number::without_unit(text, unit)) {
            return self.parse_bare(&bare);
        }
        self.parse_bare(text)
    }

    #[inline]
    fn parse_bare(&self, text: &str) -> Option<f64> {
        let plain = number::plain(text).filter(|_| self.mark == Some(b'.') || !text.contains('.'));
        match (plain, self.mark) {
            (Some(number), _) => (self.codes || !number::is_code(text, number)).then_some(number),
            (None, Some(mark)) if self.settled => number::formatted(text, mark, true),
            (None, _) => match (number::formatted(text, b'.', true), number::formatted(text, b',', true)) {
                (point, comma) if point == comma => point,
                _ => number::formatted(text, self.mark?, false),
            },
        }
    }
}

impl Reading {
    /// A cell of a numeric or date column that is not missing.
    #[inline]
    pub fn number(&self, text: &str) -> Option<f64> {
        match self {
            Self::Number(style) => style.parse(text),
            Self::Date(Some(order)) => date::parse(text, *order),
            Self::Date(None) => needing_no_order(text),
            Self::DateLike(pattern) => pattern.parse(text),
            _ => None,
        }
    }

    /// `None` unless the column is stored as numbers.
    pub fn notation(&self) -> Option<Notation> {
        match self {
            Self::Number(style) if style.formatted => Some(Notation::Formatted),
            Self::Number(_) => Some(Notation::Plain),
            Self::Date(_) | Self::DateLike(_) => Some(Notation::Date),
            _ => None,
        }
    }

    pub fn kind(&self) -> Option<ColumnKind> {
        match self {
            Self::Blank => None,
            Self::Number(_) => Some(ColumnKind::Numeric),
            Self::Date(_) | Self::DateLike(_) => Some(ColumnKind::Date),
            Self::Boolean => Some(ColumnKind::Boolean),
            Self::Categories => Some(ColumnKind::Categorical),
            Self::Text => Some(ColumnKind::Text),
        }
    }
}

fn needing_no_order(text: &str) -> Option<f64> {
    if text.bytes().take(4).filter(u8::is_ascii_digit).count() == 4 {
        return date::parse(text, DateOrder::YearFirst);
    }
    let [year, day, month] = DateOrder::ALL.map(|order| date::parse(text, order));
    day.filter(|_| if year.is_some() { year == day } else { month == day })
}

/// A name with each accent joined to its letter, as some systems store it and others do not.
pub fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() || is_nfc(name) { name.into() } else { name.nfc().collect() }
}

pub(crate) fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blank => f.write_str("left out, being unnamed and empty"),
            Self::Number(style) => {
                f.write_str("numbers")?;
                match (style.formatted, style.mark) {
                    (true, Some(b',')) => f.write_str(" with a decimal comma")?,
                    (true, _) => f.write_str(" with a decimal point")?,
                    _ => {}
                }
                style.unit.iter().try_for_each(|unit| write!(f, " in {}", quoted(unit)))
            }
            Self::Date(None) => f.write_str("dates"),
            Self::Date(Some(order)) => write!(f, "dates, {order}"),
            Self::DateLike(pattern) => write!(f, "dates as {}", quoted(&pattern.strftime)),
            Self::Boolean => f.write_str("true or false"),
            Self::Categories => f.write_str("categories"),
            Self::Text => f.write_str("free text"),
        }
    }
}

/// What stands for a missing cell.
#[derive(Clone, Debug)]
pub(crate) struct Missing {
    /// `None` for the usual markers.
    pub markers: Option<Vec<String>>,
    /// Whether the file quotes every field, so that quotes do not make a marker text.
    pub all_quoted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Present,
    Missing,
    /// Missing among numbers or dates, and a word among words.
    Doubtful,
}

impl Missing {
    pub const USUAL: Self = Self { markers: None, all_quoted: false };

    #[inline]
    pub fn presence(&self, cell: &Cell<'_>) -> Presence {
        let text = if cell.quoted { trimmed(&cell.text) } else { &cell.text };
        let marker = match &self.markers {
            _ if cell.text.is_empty() => return Presence::Missing,
            _ if text.is_empty() => return Presence::Doubtful,
            Some(markers) => markers.iter().any(|marker| marker == text),
            None if matches!(text, "nan" | "null") => return Presence::Doubtful,
            None => matches!(text, "?" | "NA" | "N/A" | "n/a" | "#N/A" | "NaN" | "NULL"),
        };
        match marker {
            false => Presence::Present,
            true if cell.quoted && !self.all_quoted => Presence::Doubtful,
            true => Presence::Missing,
        }
    }
}
