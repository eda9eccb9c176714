//! The rules of this crate's readers, for a reader of another format that should give the same tables.

use woodhen_core::Texts;

use crate::{
    ColumnKind,
    csv::{
        evidence::{Context, Evidence, is_wordy},
        reading::{Missing, Presence, Reading},
        split::Cell,
    },
};
pub use crate::{
    coded::Coded,
    csv::{distinct, reading::composed},
};

/// What a column of these cells is read as. Numbers that are not written plainly, and cells that
/// [`Csv`](crate::Csv) would ask about, count as categories.
///
/// ```
/// use woodhen_io::{ColumnKind, conventions::kind_of};
///
/// assert_eq!(kind_of(["7", "12"]), ColumnKind::Numeric);
/// assert_eq!(kind_of(["007", "012"]), ColumnKind::Categorical);
/// ```
pub fn kind_of<'a>(cells: impl IntoIterator<Item = &'a str>) -> ColumnKind {
    let mut evidence = Evidence::default();
    for text in cells.into_iter().map(str::trim) {
        match Missing::USUAL.presence(&Cell { text: text.into(), quoted: false }) {
            Presence::Present => evidence.add(text, || 0),
            _ => evidence.doubtful += 1,
        }
    }
    match evidence.reading(Context::default()) {
        Ok(Reading::Number(style)) if style.formatted => ColumnKind::Categorical,
        Ok(Reading::Date(Some(_))) | Err(_) => ColumnKind::Categorical,
        Ok(reading) => reading.kind().unwrap_or(ColumnKind::Categorical),
    }
}

/// Whether [`kind_of`] these cells is free text, which is mostly quicker to tell.
pub fn is_free_text(cells: &Texts) -> bool {
    cells.iter().flatten().any(is_wordy) && kind_of(cells.iter().flatten()) == ColumnKind::Text
}

/// A date that has only one reading, as seconds since 1970 in UTC.
pub fn date(text: &str) -> Option<f64> {
    Reading::Date(None).number(text)
}
