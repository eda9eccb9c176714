//! Telling a header from a first row of data, and naming the columns.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use memchr::memmem;
use woodhen_core::{Result, display::quoted};

use super::{
    evidence::Look,
    reading::{Missing, Presence, is_boolean},
    sample::Sample,
};
use crate::malformed;

/// The columns, and the rows below the first, that are consulted.
const CONSULTED: usize = 256;

/// Up to this many columns, searching the text for each one's first cell is quicker than reading its cells.
const SEARCHED: usize = 64;

/// What the first row's cells are like, beside the cells below them.
#[derive(Default)]
struct Contrast {
    /// Words above numbers or dates.
    labels: usize,
    /// Numbers above numbers: the first cell, and the cell below it.
    numbers: Vec<(f64, f64)>,
    /// Dates above dates, and sentences above sentences.
    alike: usize,
    /// Words that come again in their column.
    recurring: usize,
    /// Cells that do not, although the column's other words do, or that are no word above words.
    fresh: usize,
    /// Whether any number is a fraction below a whole number.
    fraction_below: bool,
}

pub(crate) fn has_header(sample: &Sample<'_>, missing: &Missing) -> Result<bool> {
    let first = &sample.rows[0];
    if sample.rows.len() == 1 {
        return Ok(sample.looks(first).all(|look| look == Look::Word));
    }
    let seen = contrast(sample, missing);
    let open = || {
        let row = &sample.block.text[sample.fields.start(first.start)..sample.fields.start(first.end) - 1];
        let message =
            format!("{} could be the column names or a row of data; say which with `header`", quoted(row));
        Err(malformed(message).at_line(sample.line(first.start)))
    };
    let as_data = seen.numbers.len() + seen.alike;
    match () {
        _ if seen.numbers_are_names() => Ok(true),
        _ if seen.labels > 0 && as_data == 0 => Ok(true),
        _ if seen.labels > 0 => {
            let whole = seen.numbers.iter().all(|(number, _)| number.fract() == 0.0);
            if whole && seen.labels > as_data { Ok(true) } else { open() }
        }
        _ if as_data > 0 => Ok(false),
        _ if seen.recurring == 0 || seen.fresh > 2 * seen.recurring => Ok(true),
        _ if seen.recurring > 2 * seen.fresh => Ok(false),
        _ => open(),
    }
}

impl Contrast {
    /// Whether the first row counts off years, positions or the steps of a scale, and the next does not.
    fn numbers_are_names(&self) -> bool {
        let (firsts, seconds): (Vec<f64>, Vec<f64>) = self.numbers.iter().copied().unzip();
        let is_year = |number: &f64| (1900.0..2100.0).contains(number) && number.fract() == 0.0;
        let rises = |row: &[f64]| row.is_sorted_by(|a, b| a < b);
        let steady = rises(&firsts) || firsts.is_sorted_by(|a, b| a > b);
        let years = firsts.iter().all(is_year) && steady && !seconds.iter().any(is_year);
        let counts = |row: &[f64]| row[0] <= 1.0 && row.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        match firsts.len() {
            0 => false,
            1 => years && self.labels + self.fresh > 0,
            count => {
                years
                    || counts(&firsts)
                        && !counts(&seconds)
                        && (count > 5 || self.labels > 0 || firsts[0] == 0.0 && self.fraction_below)
                    || count > 9 && rises(&firsts) && !rises(&seconds) && self.labels + self.fresh > 0
            }
        }
    }
}

fn contrast(sample: &Sample<'_>, missing: &Missing) -> Contrast {
    let (mut seen, first) = (Contrast::default(), &sample.rows[0]);
    let present = |field: usize| {
        let cell = sample.cell(field);
        (missing.presence(&cell) == Presence::Present).then_some(cell.text)
    };
    let value = |look: Look| if let Look::Number(point, comma) = look { point.or(comma) } else { None };
    for (column, field) in first.clone().enumerate().take(CONSULTED) {
        let Some(top) = present(field) else { continue };
        let rows = sample.rows[1..].iter().filter(|row| column < row.len());
        let mut cells_below = rows.filter_map(|row| present(row.start + column));
        let mut below: Vec<Cow<'_, str>> = cells_below.by_ref().take(20).collect();
        let looks: Vec<Look> = below.iter().map(|text| Look::of(text.trim())).collect();
        let wordy = looks.iter().filter(|&&look| look == Look::Word).count() * 2 > looks.len();
        // Among numbers the rest matter only if one is the first cell again.
        let recurs = || {
            let start = top.split(char::from(sample.dialect.quote)).next().unwrap_or_default();
            let rest = &sample.block.text[sample.fields.start(first.end)..];
            memmem::find(rest.as_bytes(), start.as_bytes()).is_some()
        };
        if wordy || first.len() > SEARCHED || recurs() {
            below.extend(cells_below);
        }
        let is_sentence = |text: &str| text.split_whitespace().nth(4).is_some() && !text.ends_with('?');
        let next_number = looks.iter().find_map(|&look| value(look));
        match (Look::of(top.trim()), next_number) {
            _ if below.is_empty() => {}
            (Look::Word, _) if !wordy && !below.contains(&top) => seen.labels += 1,
            (look @ Look::Number(..), Some(next)) if !wordy => {
                seen.numbers.extend(value(look).map(|number| (number, next)));
                seen.fraction_below |= next.fract() != 0.0;
            }
            (Look::Date(_), Some(_)) if !wordy => seen.labels += 1,
            (look, _) if !wordy && look != Look::Word => seen.alike += 1,
            _ if below.contains(&top) || is_boolean(&top) && is_boolean(&below[0]) => seen.recurring += 1,
            _ if below.iter().collect::<HashSet<_>>().len() * 2 <= below.len() => seen.fresh += 1,
            _ if first.len() == 1 && is_sentence(&top) => seen.alike += 1,
            _ => {}
        }
    }
    // A header that is repeated further down, as when files are joined, is still a header.
    if seen.recurring > 0
        && seen.numbers.is_empty()
        && sample.looks(&sample.rows[1]).any(|look| look != Look::Word)
        && sample.looks(first).all(|look| look == Look::Word)
    {
        seen.labels += 1;
    }
    seen
}

/// Distinct names: an empty one becomes `x` and its position, and a repeat gains `_2`, `_3` and so on.
pub fn distinct(names: &[String]) -> Vec<String> {
    let given: HashSet<&str> = names.iter().map(String::as_str).collect();
    let (mut taken, mut repeats) = (HashSet::default(), HashMap::<String, usize>::default());
    let name = |(column, name): (usize, &String)| {
        let stem = if name.is_empty() { format!("x{column}") } else { name.clone() };
        let mut candidate = stem.clone();
        while candidate != *name && given.contains(&*candidate) || !taken.insert(candidate.clone()) {
            let count = repeats.entry(stem.clone()).or_insert(1);
            *count += 1;
            candidate = format!("{stem}_{count}");
        }
        candidate
    };
    names.iter().enumerate().map(name).collect()
}
