//! The first rows of a file, split by one dialect, and where the table starts among them.

use std::{borrow::Cow, ops::Range};

use foldhash::HashMap;

use super::{
    evidence::Look,
    split::{Cell, Dialect, Fields},
};
use crate::blocks::Block;

/// The most lines that are taken for titles without being marked as comments.
const MAX_TITLES: usize = 20;

/// The rows that guesses are made from.
const ROWS: usize = 200;

pub(crate) struct Sample<'a> {
    pub block: Block<'a>,
    pub dialect: Dialect,
    pub fields: Fields,
    /// The fields of each row of the table that is not blank.
    pub rows: Vec<Range<usize>>,
    /// How many rows above the table are titles or comments.
    pub titles: usize,
    /// The commonest number of fields.
    pub width: usize,
}

impl<'a> Sample<'a> {
    pub fn new(block: Block<'a>, dialect: Dialect, find_titles: bool) -> Self {
        let mut fields = Fields::default();
        fields.find(block, dialect);
        let filled = fields.rows(block).filter(|row| !fields.is_blank(block, dialect, row.clone()));
        let mut sample = Self { block, dialect, rows: filled.collect(), fields, titles: 0, width: 0 };
        let comments = sample.rows.iter().take_while(|row| sample.raw(row.start).starts_with('#')).count();
        sample.rows.truncate(comments + ROWS);
        sample.width = sample.commonest_width(if comments < sample.rows.len() { comments } else { 0 });
        if find_titles {
            sample.titles = sample.count_titles();
            sample.rows.drain(..sample.titles);
        }
        sample
    }

    pub fn raw(&self, field: usize) -> &'a str {
        self.fields.text(self.block, field)
    }

    /// A malformed field is kept as it is: the parser will refuse it.
    pub fn cell(&self, field: usize) -> Cell<'a> {
        let raw = self.raw(field);
        self.dialect.cell(raw).unwrap_or(Cell { text: Cow::Borrowed(raw), quoted: false })
    }

    pub fn looks(&self, row: &Range<usize>) -> impl Iterator<Item = Look> {
        let texts = row.clone().map(|field| self.cell(field).text);
        texts.filter(|text| !text.is_empty()).map(|text| Look::of(text.trim()))
    }

    /// The line, counting from 1, on which a field starts.
    pub fn line(&self, field: usize) -> u64 {
        self.block.line_at(self.fields.start(field))
    }

    /// Among the rows with several fields if they are most of the rows after the first few.
    fn commonest_width(&self, from: usize) -> usize {
        let rows = &self.rows[from..];
        let leading = rows.iter().take(MAX_TITLES).take_while(|row| row.len() == 1).count();
        let mut counts = HashMap::<usize, usize>::default();
        rows[if leading < rows.len() { leading } else { 0 }..]
            .iter()
            .for_each(|row| *counts.entry(row.len()).or_default() += 1);
        counts.into_iter().max_by_key(|&(width, count)| (count, width)).map_or(0, |(width, _)| width)
    }

    fn is_all_words(&self, row: usize) -> bool {
        self.rows.get(row).is_some_and(|row| self.looks(row).all(|look| look == Look::Word))
    }

    /// Whether a row is words above a row that is not.
    fn heads_numbers(&self, row: usize) -> bool {
        self.is_all_words(row) && row + 1 < self.rows.len() && !self.is_all_words(row + 1)
    }

    fn blank_follows(&self, row: usize) -> bool {
        self.rows.get(row + 1).is_some_and(|next| next.start > self.rows[row].end)
    }

    fn count_titles(&self) -> usize {
        let (mut count, mut unmarked) = (0, 0);
        let n_filled = |row: usize| self.looks(&self.rows[row]).take(2).count();
        let lone_word = |row: usize| {
            !self.raw(self.rows[row].start).trim().is_empty() && n_filled(row) == 1 && self.is_all_words(row)
        };
        while count + 1 < self.rows.len() && unmarked < MAX_TITLES {
            let (row, first) = (&self.rows[count], self.raw(self.rows[count].start));
            let is_comment = first.starts_with('#')
                && (row.len() != self.width || first.starts_with("# ") && row.len() == 1);
            if is_comment || count == 0 && first.starts_with("sep=") {
                count += 1;
                continue;
            }
            // A spreadsheet pads a title to the table's width, and then only what follows tells it from data.
            let is_padded_title = || {
                let next = (count + 1..self.rows.len()).take(MAX_TITLES).find(|&row| !lone_word(row));
                (lone_word(count) || first.starts_with("# "))
                    && next.is_some_and(|next| {
                        n_filled(next) > 1 && (self.blank_follows(next - 1) || self.heads_numbers(next))
                    })
            };
            let stands_apart =
                || row.len() != self.width && self.blank_follows(count) && self.heads_numbers(count + 1);
            if !(self.width > 1 && (row.len() == 1 || is_padded_title() || stands_apart())) {
                break;
            }
            (count, unmarked) = (count + 1, unmarked + 1);
        }
        let set_apart = count > 0 && (self.blank_follows(count - 1) || self.heads_numbers(count));
        // One column in which a late cell holds a delimiter is no short table under long titles.
        if set_apart || self.rows.len() - count > unmarked { count } else { 0 }
    }

    /// The share of the table's rows that have the commonest number of fields. A header may add empty ones.
    pub fn regularity(&self) -> f64 {
        let fits = |(at, row): &(usize, &Range<usize>)| {
            let (fewer, more) = (row.len().min(self.width), row.len().max(self.width));
            let longer = if row.len() > self.width { row } else { &self.rows[self.rows.len() - 1] };
            let spare = || {
                longer.len() == more
                    && (longer.start + fewer..longer.end).all(|field| self.raw(field).trim().is_empty())
            };
            fewer == more || *at == 0 && fewer > 1 && spare()
        };
        self.rows.iter().enumerate().filter(fits).count() as f64 / self.rows.len().max(1) as f64
    }

    /// How many of the last row's cells are words, and how many are not.
    pub fn words_and_numbers(&self) -> (usize, usize) {
        let looks = self.rows.last().into_iter().flat_map(|row| self.looks(row).take(ROWS));
        looks.fold(
            (0, 0),
            |(words, numbers), look| {
                if look == Look::Word { (words + 1, numbers) } else { (words, numbers + 1) }
            },
        )
    }

    /// Whether the first row quotes each of several fields, as only a program that writes quotes would.
    pub fn quotes_first_row(&self) -> bool {
        self.rows.first().is_some_and(|row| row.len() > 1 && row.clone().all(|field| self.cell(field).quoted))
    }

    /// Whether titles, if there are any, are clearly not the heading of one column.
    pub fn titles_are_clear(&self) -> bool {
        self.titles == 0 || self.heads_numbers(0) || self.words_and_numbers().0 == 0
    }
}
