//! Guessing the delimiter and the quoting.

use memchr::memchr;

use super::{
    Csv,
    sample::Sample,
    split::{Dialect, Quoting},
};
use crate::blocks::Block;

/// The rarer a character is in ordinary text, the earlier it comes.
const DELIMITERS: [u8; 4] = *b"\t;|,";

/// Splits the first rows by the dialect that the settings give, guessing what they leave open.
pub(crate) fn sniff<'a>(block: Block<'a>, settings: &Csv) -> Sample<'a> {
    let split = |delimiter: u8| split(block, settings, delimiter);
    let hint =
        block.text.strip_prefix("sep=").and_then(|rest| rest.as_bytes().first_chunk()).and_then(
            |&[delimiter, end]| (end == b'\n' && DELIMITERS.contains(&delimiter)).then_some(delimiter),
        );
    if let Some(delimiter) = settings.delimiter.or(hint) {
        return split(delimiter);
    }
    let present = |delimiter: &u8| memchr(*delimiter, block.text.as_bytes()).is_some();
    let mut candidates: Vec<Sample<'a>> = DELIMITERS.into_iter().filter(present).map(split).collect();
    candidates.retain(|sample| sample.width > 1 && sample.regularity() > 0.0);
    let rank = |sample: &Sample<'_>| (sample.regularity(), std::cmp::Reverse(sample.titles));
    if let Some(best) = candidates.iter().map(rank).reduce(|a, b| if b > a { b } else { a }) {
        candidates.retain(|sample| rank(sample) == best);
    }
    let delimited = break_tie(candidates);
    let spaces_could_win =
        delimited.as_ref().is_none_or(|sample| !starts_unspaced(sample) && sample.words_and_numbers().0 > 0);
    let spaced = (spaces_could_win && present(&b' ')).then(|| split(b' '));
    match spaced.filter(|spaced| is_spaced(spaced, delimited.as_ref())) {
        Some(spaced) => spaced,
        None => delimited.unwrap_or_else(|| split(b',')),
    }
}

fn split<'a>(block: Block<'a>, settings: &Csv, delimiter: u8) -> Sample<'a> {
    let quote = settings.quote.unwrap_or(b'"');
    let with =
        |quoting| Sample::new(block, Dialect { delimiter, quote, quoting }, settings.skip_lines.is_none());
    match settings.quoting {
        Some(false) => with(Quoting::Off),
        None if delimiter == b'\t' => {
            // Most tab-separated text quotes nothing, and a stray quote in it must not join rows.
            let (loose, strict) = (with(Quoting::Loose), with(Quoting::On));
            let hides_tabs = strict.fields.n_rows == loose.fields.n_rows && strict.width < loose.width;
            let better = strict.regularity() > loose.regularity()
                || strict.titles < loose.titles
                || hides_tabs
                || strict.quotes_first_row();
            if better && strict.regularity() == 1.0 && strict.fields.unclosed.is_none() {
                strict
            } else {
                loose
            }
        }
        _ => with(Quoting::On),
    }
}

/// Whether the text starts with a row of the table that spaces would leave as one field.
fn starts_unspaced(sample: &Sample<'_>) -> bool {
    let first = sample.rows.first().filter(|row| row.start == 0);
    first.is_some_and(|row| !sample.block.text[..sample.fields.start(row.end)].contains([' ', '\t']))
}

/// Chooses among delimiters that split the rows equally well.
fn break_tie(mut candidates: Vec<Sample<'_>>) -> Option<Sample<'_>> {
    let first = candidates.first()?;
    let n_words = |sample: &Sample<'_>| sample.words_and_numbers().0;
    // Tabs are never text, and numbers with decimal commas fall apart into as many numbers.
    let clear = candidates.len() == 1 || first.dialect.delimiter == b'\t' || n_words(first) == 0;
    let sniffed = (!clear).then(|| {
        let table = &first.block.text.as_bytes()[first.fields.start(first.rows[0].start)..];
        csv_nose::Sniffer::new().sniff_bytes(&table[..table.len().min(1 << 16)]).ok()
    });
    let sniffed = sniffed.flatten().map(|found| found.dialect.delimiter);
    let chosen = candidates.iter().position(|sample| Some(sample.dialect.delimiter) == sniffed);
    Some(candidates.swap_remove(chosen.unwrap_or(0)))
}

/// Whether runs of spaces divide columns, as they also divide the words of a single column.
fn is_spaced(spaced: &Sample<'_>, delimited: Option<&Sample<'_>>) -> bool {
    let ((words, numbers), regular) = (spaced.words_and_numbers(), spaced.regularity() == 1.0);
    let plausible = spaced.width > 1 && spaced.titles_are_clear();
    match delimited {
        Some(delimited) => {
            let (other_words, other_numbers) = delimited.words_and_numbers();
            let ambiguous = spaced.titles > delimited.titles || delimited.rows.len() < 2;
            plausible && regular && !ambiguous && words <= other_words && numbers > other_numbers + 1
        }
        None if numbers > 0 => plausible && (regular || numbers > words),
        None => plausible && regular && spaced.width > 2 && spaced.rows.len() > 4,
    }
}
