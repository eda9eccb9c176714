//! Turning the fields of delimited text into cells, once each column's reading is known.

use std::ops::Range;

use rayon::prelude::*;
use woodhen_core::{
    Categorical, Dataset, Error, Features, Levels, Matching, Names, Result, Texts, display::quoted,
};
use woodhen_kernels::{dispatch, simd::fearless_simd::Simd};

use super::{
    digits::{Tile, Words},
    evidence::Look,
    layout::{Layout, unclosed_quote},
    quoting::doubtful_quote,
    reading::{Presence, Reading, composed, is_boolean},
    split::{Cell, Fields, Positions, text_after_quote, undouble},
};
use crate::{
    Inferred,
    blocks::Block,
    coded::Coded,
    malformed, number,
    pipeline::Parser,
    rows::{Rows, dense_table},
};

/// The numbers that are decoded together, few enough to stay in the first-level cache.
const TILE: usize = 512;

/// How sure a column's reading is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// The user gave it, or every row bears it out. A cell that does not fit is an error.
    Known,
    /// The first rows suggest it. A cell that does not fit is reported in [`Rows::misfits`].
    Guessed,
    /// As `Guessed`, where the first rows hold only words that may stand for missing numbers.
    Placeholders,
    /// The first rows of a stream suggest it, and it cannot be revised.
    Committed,
}

pub(crate) struct CsvParser {
    pub layout: Layout,
    columns: Vec<(Reading, Basis)>,
    numeric: Vec<u32>,
    /// The numeric columns, by their position among those, that [`Words`] would misread.
    unusual: Vec<usize>,
    mark: u8,
    /// The numbers that stand for a missing cell, however they are spelled.
    sentinels: Vec<f64>,
    categorical: Vec<usize>,
    text: Vec<usize>,
    blank: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Scratch {
    fields: Fields,
    /// The first field of each row of data.
    rows: Vec<u32>,
    words: Words,
    recent: Vec<Recent>,
    /// Tells the entries of `recent` that belong to the present column and block.
    visit: u64,
    staged: Staged,
}

/// The cells of one column of text, without their quotes.
#[derive(Default)]
struct Staged {
    text: String,
    spans: Vec<Option<Range<usize>>>,
}

/// The code of a short field as it was spelled, which spares trimming, unquoting and hashing it again.
#[derive(Clone, Copy, Default)]
struct Recent {
    field: u128,
    visit: u64,
    code: u32,
}

/// One block being parsed.
struct Job<'a> {
    parser: &'a CsvParser,
    block: Block<'a>,
    fields: &'a Fields,
    rows: &'a [u32],
    misfits: Vec<bool>,
    /// The earliest field that is at fault.
    fault: Option<(usize, Error)>,
}

impl CsvParser {
    pub fn new(layout: Layout, columns: Vec<(Reading, Basis)>) -> Self {
        let all = |test: fn(&Reading) -> bool| {
            Vec::from_iter((0..columns.len()).filter(|&at| test(&columns[at].0)))
        };
        let numeric = all(|reading| reading.notation().is_some());
        let mark_of =
            |at: &usize| if let Reading::Number(style) = &columns[*at].0 { Some(style.mark) } else { None };
        let mark = numeric.iter().find_map(|at| mark_of(at).flatten());
        let numeric_markers =
            layout.missing.markers.iter().flatten().any(|marker| Look::of(marker) != Look::Word);
        let unusual =
            (0..numeric.len()).filter(|&slot| numeric_markers || mark_of(&numeric[slot]) != Some(mark));
        let sentinel =
            |marker: &String| number::plain(marker).filter(|&value| !number::is_code(marker, value));
        Self {
            sentinels: layout.missing.markers.iter().flatten().filter_map(sentinel).collect(),
            unusual: unusual.collect(),
            // No valid text holds this byte.
            mark: mark.unwrap_or(0xff),
            numeric: numeric.iter().map(|&column| column as u32).collect(),
            categorical: all(|reading| matches!(reading, Reading::Categories | Reading::Boolean)),
            text: all(|reading| *reading == Reading::Text),
            blank: all(|reading| *reading == Reading::Blank),
            layout,
            columns,
        }
    }

    pub fn inferred(&self) -> Inferred {
        Inferred::delimited(&self.layout, self.columns.iter().map(|(reading, _)| reading.clone()))
    }

    fn find_rows(&self, block: Block<'_>, fields: &Fields, rows: &mut Vec<u32>) -> Result<()> {
        let (width, n_fields) = (self.columns.len(), fields.starts().len() - 1);
        let mut keep = |row: Range<usize>| {
            if self.layout.is_data(block, fields, row.clone())? {
                rows.push(row.start as u32);
            }
            Ok::<(), Error>(())
        };
        let mut strides = (0..fields.n_rows).map(|row| row * width..(row + 1) * width);
        match n_fields == fields.n_rows * width
            && strides.clone().all(|row| fields.ends_row(block, row.end - 1))
        {
            true => strides.try_for_each(&mut keep)?,
            false => fields.rows(block).try_for_each(keep)?,
        }
        fields.unclosed.map_or(Ok(()), |at| Err(unclosed_quote().at_line(block.line_at(at))))
    }
}

impl<'a> Job<'a> {
    #[cold]
    fn fail(&mut self, field: usize, column: usize, error: impl FnOnce() -> Error) {
        if self.fault.as_ref().is_none_or(|(earliest, _)| field < *earliest) {
            let line = self.block.line_at(self.fields.start(field));
            self.fault = Some((field, error().at_line(line).in_column(&self.parser.layout.names[column])));
        }
    }

    #[cold]
    fn misfit(&mut self, field: usize, column: usize, text: &str) {
        let (reading, basis) = &self.parser.columns[column];
        let cure = match basis {
            Basis::Guessed | Basis::Placeholders => {
                self.misfits.resize(self.parser.columns.len(), false);
                return self.misfits[column] = true;
            }
            Basis::Known => "correct it, or list it in `missing`",
            Basis::Committed => {
                "that was inferred from the first rows, so give the column's `kind` or read from a file"
            }
        };
        let message = || format!("{} does not fit a column that is read as {reading}; {cure}", quoted(text));
        self.fail(field, column, || malformed(message()).with_value(text));
    }

    /// `None` if the cell is missing or at fault.
    #[inline]
    fn cell(&mut self, field: usize, column: usize, among_words: bool) -> Option<Cell<'a>> {
        let (raw, layout) = (self.fields.text(self.block, field), &self.parser.layout);
        let Some(cell) = layout.dialect.cell(raw) else {
            self.fail(field, column, || text_after_quote(raw));
            return None;
        };
        match layout.missing.presence(&cell) {
            Presence::Present => Some(cell),
            Presence::Doubtful if among_words => Some(cell),
            _ => None,
        }
    }

    fn number(&mut self, field: usize, column: usize) -> f64 {
        let Some(cell) = self.cell(field, column, false) else { return f64::NAN };
        let text = if cell.quoted { cell.text.trim() } else { &cell.text };
        let reading = &self.parser.columns[column].0;
        match reading.number(text) {
            Some(number)
                if matches!(reading, Reading::Number(_)) && self.parser.sentinels.contains(&number) =>
            {
                f64::NAN
            }
            Some(number) => number,
            None => {
                self.misfit(field, column, text);
                f64::NAN
            }
        }
    }

    fn numbers(&mut self, words: &mut Words, out: &mut Vec<f64>) {
        let CsvParser { numeric, unusual, mark, layout, .. } = self.parser;
        let quote = layout.missing.all_quoted.then_some(layout.dialect.quote);
        for rows in self.rows.chunks((TILE / numeric.len()).max(1)) {
            let done = out.len();
            out.resize(done + rows.len() * numeric.len(), f64::NAN);
            let out = &mut out[done..];
            if unusual.len() < numeric.len() {
                let (text, starts) = (self.block.padded, self.fields.starts());
                words.decode(Tile { text, starts, rows, columns: numeric, mark: *mark, quote }, out);
            }
            if unusual.is_empty() && !out.iter().fold(false, |any, number| any | number.is_nan()) {
                continue;
            }
            for (out, &row) in out.chunks_exact_mut(numeric.len()).zip(rows) {
                unusual.iter().for_each(|&slot| out[slot] = f64::NAN);
                for (out, &column) in out.iter_mut().zip(numeric).filter(|(out, _)| out.is_nan()) {
                    let field = (row + column) as usize;
                    let long = || number::plain(self.fields.text(self.block, field));
                    // A plain fraction is nearly all that is left, and can be neither a marker nor a code.
                    let quick = if unusual.is_empty() && *mark == b'.' { long() } else { None };
                    *out = match quick {
                        Some(number) if number.abs() < number::EXACT && number as i64 as f64 != number => {
                            number
                        }
                        _ => self.number(field, column as usize),
                    };
                }
            }
        }
    }

    #[inline(never)]
    fn code(&mut self, field: usize, column: usize, out: &mut Coded) -> u32 {
        let Some(cell) = self.cell(field, column, true) else { return Categorical::MISSING };
        let fits = match &self.parser.columns[column] {
            (Reading::Boolean, _) => is_boolean(&cell.text),
            (_, Basis::Placeholders) => Look::of(cell.text.trim()) == Look::Word,
            _ => true,
        };
        if !fits {
            self.misfit(field, column, &cell.text);
        }
        out.code(&composed(&cell.text))
    }

    fn categories(&mut self, column: usize, recent: &mut [Recent; 1024], visit: u64, out: &mut Coded) {
        let (starts, text, mut codes) =
            (self.fields.starts(), self.block.padded, std::mem::take(&mut out.codes));
        codes.extend(self.rows.iter().map(|&row| {
            let at = row as usize + column;
            let (next, start) = (starts[at + 1] as usize, starts[at] as usize);
            // The delimiter is kept, so that the bytes also tell the length.
            if next - start > 16 {
                return self.code(at, column, out);
            }
            let bytes = u128::from_le_bytes(text[start..start + 16].try_into().expect("sixteen bytes"));
            let field = bytes & u128::MAX >> (128 - 8 * (next - start));
            let hash =
                (field as u64 ^ ((field >> 64) as u64).rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let entry = &mut recent[(hash >> 54) as usize];
            if (entry.field != field) | (entry.visit != visit) {
                *entry = Recent { field, visit, code: self.code(at, column, out) };
            }
            entry.code
        }));
        out.codes = codes;
    }

    fn texts(&mut self, column: usize, staged: &mut Staged, out: &mut Texts) {
        let Staged { text, spans } = staged;
        text.clear();
        spans.clear();
        dispatch!(simd => for &row in self.rows {
            let (field, start) = (row as usize + column, text.len());
            let present = self.push_quoted(simd, field, text).is_some() || {
                text.truncate(start);
                self.cell(field, column, true).map(|cell| text.push_str(&cell.text)).is_some()
            };
            spans.push(present.then_some(start..text.len()));
        });
        out.extend(spans.drain(..).map(|span| span.map(|span| &text[span])));
    }

    /// Appends a field's cell with no allocation, if it is quoted, well formed and no marker.
    #[inline(always)]
    fn push_quoted<S: Simd>(&self, simd: S, field: usize, out: &mut String) -> Option<()> {
        let Layout { dialect, missing, .. } = &self.parser.layout;
        let inside = dialect.inside_quotes(self.fields.text(self.block, field))?;
        let (end, start) = (self.fields.start(field + 1) - 2, out.len());
        undouble(inside, Positions::new(simd, dialect.quote, self.block, end - inside.len()..end), out)?;
        // No usual marker holds a quote, and reading what was only just written would stall.
        let text = if missing.markers.is_none() { inside } else { &out[start..] };
        (missing.presence(&Cell { text: text.into(), quoted: true }) == Presence::Present).then_some(())
    }

    fn blanks(&mut self, column: usize) {
        for field in self.rows.iter().map(|&row| row as usize + column) {
            let raw = self.fields.text(self.block, field);
            if self.parser.layout.dialect.cell(raw).is_none_or(|cell| !cell.text.is_empty()) {
                return self.misfit(field, column, raw);
            }
        }
    }
}

impl Parser for CsvParser {
    type Scratch = Scratch;

    fn shape(&self) -> (usize, usize) {
        (self.categorical.len(), self.text.len())
    }

    fn cut(&self, bytes: &[u8]) -> Option<usize> {
        self.layout.dialect.cut(bytes)
    }

    fn parse(&self, block: Block<'_>, scratch: &mut Scratch, out: &mut Rows) -> Result<()> {
        if self.layout.wary
            && let Some(at) = self.layout.dialect.first_open_quote(block.text.as_bytes())
        {
            return Err(doubtful_quote().at_line(block.line_at(at)));
        }
        let Scratch { fields, rows, words, recent, visit, staged } = scratch;
        fields.find(block, self.layout.dialect);
        rows.clear();
        // The rows above a malformed one are still parsed, since they may hold an earlier fault.
        let structure = self.find_rows(block, fields, rows);
        let mut job = Job { parser: self, block, fields, rows, misfits: Vec::new(), fault: None };
        if !self.numeric.is_empty() {
            job.numbers(words, &mut out.numbers);
        }
        for (&column, out) in self.categorical.iter().zip(&mut out.categories) {
            recent.resize(1024, Recent::default());
            *visit += 1;
            job.categories(column, recent.first_chunk_mut().expect("just sized"), *visit, out);
        }
        self.text.iter().zip(&mut out.texts).for_each(|(&column, out)| job.texts(column, staged, out));
        self.blank.iter().for_each(|&column| job.blanks(column));
        out.len = rows.len();
        out.misfits.extend((0..job.misfits.len()).filter(|&column| job.misfits[column]));
        job.fault.map_or(structure, |(_, error)| Err(error))
    }

    fn finish(&self, rows: Rows) -> Result<Dataset> {
        let names = &self.layout.names;
        let numeric_names = Names::new(self.numeric.iter().map(|&column| &names[column as usize]));
        let numbers = dense_table(rows.numbers, rows.len, numeric_names)?;
        // Waking the other threads costs more than a small table's work.
        let together = if rows.len < 1 << 14 { usize::MAX } else { 1 };
        let categories = rows.categories.into_par_iter().with_min_len(together).map(Coded::finish);
        let mut categories = categories.collect::<Result<Vec<_>>>()?.into_iter();
        let (mut texts, mut features, mut slot) = (rows.texts.into_iter(), Features::new(), 0);
        let alike = |a: &Reading, b: &Reading| a.notation().is_some() && a.notation() == b.notation();
        let columns: Vec<_> = self.columns.iter().map(|(reading, _)| reading).zip(names).collect();
        for run in columns.chunk_by(|a, b| alike(a.0, b.0)) {
            let (reading, name) = run[0];
            match (reading, reading.notation()) {
                (_, Some(notation)) => {
                    slot += run.len();
                    features.keep(&numbers, slot - run.len()..slot).written(notation)
                }
                (Reading::Blank, _) => continue,
                (Reading::Text, _) => features.push(name, texts.next().expect("one for each column")),
                _ => {
                    let cells = categories.next().expect("one for each column");
                    features
                        .push(name, if *reading == Reading::Boolean { one_spelling(cells)? } else { cells })
                }
            };
        }
        let matching = if self.layout.header.is_some() { Matching::ByName } else { Matching::ByPosition };
        Ok(Dataset::new(rows.len, features)?.with_matching(matching))
    }
}

/// Booleans with one spelling for false and one for true, in that order.
fn one_spelling(cells: Categorical) -> Result<Categorical> {
    let spelling = |word: &str| cells.levels().iter().find(|name| name.eq_ignore_ascii_case(word));
    let levels = Levels::new(["false", "true"].into_iter().filter_map(spelling))?;
    let mapping: Vec<_> = cells.levels().iter().map(|name| levels.find(name)).collect();
    let code = |&code: &u32| {
        mapping.get(code as usize).copied().flatten().map_or(Categorical::MISSING, |code| code as u32)
    };
    Categorical::new(cells.codes().iter().map(code).collect(), levels)
}
