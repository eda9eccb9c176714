//! The shape of a file: its dialect, where its rows start and what its columns are called.

use std::ops::Range;

use woodhen_core::{Error, Result, display::counted};

use super::{
    Csv, Declared,
    evidence::{Evidence, Look},
    header,
    reading::{Missing, Presence, composed},
    sample::Sample,
    sniff::sniff,
    split::{Cell, Dialect, Fields, Quoting, text_after_quote, trimmed},
    totals::last_row_start,
    write::{could_be_columns, needs_quotes},
};
use crate::{
    blocks::{Block, Blocks, after_lines, last_line_end},
    limits, malformed,
    pipeline::Body,
    source::{Decoded, Source},
};

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub dialect: Dialect,
    pub encoding: &'static str,
    pub missing: Missing,
    /// The lines above the table.
    pub title_lines: u64,
    /// The lines above the first row of data.
    pub lines: u64,
    /// The number of fields in the header, if there is one.
    pub header: Option<usize>,
    /// One for each field of a row.
    pub names: Vec<String>,
    /// The columns that the header does not name.
    pub unnamed: Vec<bool>,
    /// Whether quotes are taken to hide nothing only for want of one that would. Such a one is an error.
    pub wary: bool,
    /// Whether the last row holds totals, and is left out.
    totals_row: bool,
    /// Whether the first column is text that names the rows.
    pub row_names: bool,
}

/// A file's layout, and what its first rows say about its columns.
pub(super) struct FirstLook {
    pub layout: Layout,
    pub declared: Vec<Option<Declared>>,
    pub evidence: Vec<Evidence>,
    /// Whether those were all of its rows.
    pub complete: bool,
}

impl FirstLook {
    /// Looks at about `size` bytes, or more if they hold few rows.
    pub fn at(source: &mut Source<'_>, settings: &Csv, mut size: usize) -> Result<Self> {
        loop {
            let (mut blocks, mut buffer) = (Blocks::new(source.text(&settings.decoding)?), Vec::new());
            let skipped = blocks.skip_lines(settings.skip_lines.unwrap_or(0))?;
            let shift = |error| after_lines(error, skipped);
            blocks.next_sized(&mut buffer, size, last_line_end).map_err(shift)?;
            let block = Block::new(&mut buffer, blocks.encoding()).map_err(shift)?;
            if block.text.bytes().take_while(|&byte| byte != b'\n').any(|byte| byte == 0) {
                let cure = "if it is UTF-16 without a byte-order mark, name its `encoding`";
                return Err(malformed(format!("this is not text; {cure}")).at_line(skipped + 1));
            }
            let (mut sample, complete) = (sniff(block, settings), blocks.is_finished());
            let enough = sample.rows.len() >= if size < 1 << 20 { 20 } else { 2 };
            if !(complete || enough || size > limits::ROW_BYTES) {
                size = (4 * size).max(2 * block.text.len()).min(limits::ROW_BYTES + 1);
                continue;
            }
            if let (Some(at), true) = (sample.fields.unclosed, complete || sample.rows.is_empty()) {
                let error = if complete { unclosed_quote() } else { limits::row_too_long() };
                return Err(shift(error.at_line(block.line_at(at))));
            }
            let end = match settings.totals_row {
                Some(true) => last_row_start(block.text.as_bytes(), sample.dialect),
                _ => block.text.len(),
            };
            if complete {
                let above = sample.rows.partition_point(|row| sample.fields.start(row.start) < end);
                sample.rows.truncate(above.max(1));
            }
            let mut layout = Layout::of(&sample, settings).map_err(shift)?;
            let declared = settings.declarations(&layout.names)?;
            let unit = |how: &Option<Declared>| {
                if let Some(Declared::Unit(unit)) = how { Some(unit.clone()) } else { None }
            };
            let mut evidence: Vec<Evidence> = declared.iter().map(unit).map(Evidence::new).collect();
            let data =
                sample.rows.get(usize::from(layout.header.is_some())).map_or(usize::MAX, |row| row.start);
            let rows = sample
                .fields
                .rows(block)
                .filter(|row| row.start >= data && sample.fields.start(row.start) < end);
            let all = Vec::from_iter(0..evidence.len());
            layout.weigh(block, &sample.fields, rows, skipped, &all, &mut evidence)?;
            layout.encoding = blocks.encoding().name();
            (layout.title_lines, layout.lines) = (layout.title_lines + skipped, layout.lines + skipped);
            return Ok(Self { layout, declared, evidence, complete });
        }
    }
}

#[cold]
pub(crate) fn unclosed_quote() -> Error {
    malformed("a quote opens here and is never closed; close it, or read with `quoting(false)`")
}

impl Layout {
    fn of(sample: &Sample<'_>, settings: &Csv) -> Result<Self> {
        let first = sample.rows.first().ok_or_else(crate::no_rows)?;
        limits::check_columns(first.len()).map_err(|error| error.at_line(sample.line(first.start)))?;
        let missing = Missing { markers: settings.missing.clone(), all_quoted: quotes_everything(sample) };
        let has_header = settings.header.map_or_else(|| header::has_header(sample, &missing), Ok)?;
        let title_lines = sample.line(first.start) - 1;
        if settings.header.is_none() && settings.delimiter.is_none() && !has_header {
            check_not_one_column(sample)?;
        }
        let is_empty = |field: usize| sample.cell(field).text.trim().is_empty();
        let mut names = vec![String::new(); first.len()];
        if has_header {
            for (name, field) in names.iter_mut().zip(first.clone()) {
                let cell = sample.dialect.cell(sample.raw(field));
                let refuse = || text_after_quote(sample.raw(field)).at_line(sample.line(field));
                *name = composed(cell.ok_or_else(refuse)?.text.trim()).into_owned();
            }
            // Either the header or every row may end in delimiters that the other lacks.
            let named = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
            let spare =
                |row: &Range<usize>| row.len() == sample.width && row.clone().skip(first.len()).all(is_empty);
            if sample.width >= named && (sample.width < first.len() || sample.rows[1..].iter().all(spare)) {
                limits::check_columns(sample.width)?;
                names.resize(sample.width, String::new());
            }
        }
        Ok(Self {
            dialect: sample.dialect,
            encoding: "",
            missing,
            title_lines,
            lines: if has_header { sample.line(first.end) - 1 } else { title_lines },
            header: has_header.then_some(first.len()),
            unnamed: names.iter().map(String::is_empty).collect(),
            wary: sample.dialect.quoting == Quoting::Loose,
            totals_row: settings.totals_row == Some(true),
            row_names: settings.row_names,
            names: header::distinct(&names),
        })
    }

    pub fn body<'a>(&self, text: Decoded<'a>) -> Result<Body<'a>> {
        let mut blocks = Blocks::new(text);
        let (lines, dialect) = (blocks.skip_lines(self.lines)?, self.dialect);
        if self.totals_row {
            blocks = blocks.without_last_row(move |bytes| last_row_start(bytes, dialect));
        }
        Ok(Body { lines, blocks })
    }

    /// Whether a row is data. It is an error if it is not blank and has the wrong number of fields.
    #[inline]
    pub fn is_data(&self, block: Block<'_>, fields: &Fields, row: Range<usize>) -> Result<bool> {
        if fields.is_blank(block, self.dialect, row.clone()) {
            return Ok(false);
        }
        let mut past_header = row.clone().skip(self.header.unwrap_or(usize::MAX));
        let filled =
            |field| self.dialect.cell(fields.text(block, field)).is_none_or(|cell| !cell.text.is_empty());
        match row.len() == self.names.len() && !past_header.any(filled) {
            true => Ok(true),
            false => Err(self.ragged(row.len()).at_line(block.line_at(fields.start(row.start)))),
        }
    }

    #[cold]
    fn ragged(&self, found: usize) -> Error {
        let (other, expected) = match self.header {
            Some(width) if width == self.names.len() || found == self.names.len() => {
                ("the header has", width)
            }
            Some(_) => ("the rows above have", self.names.len()),
            None => ("the first row has", self.names.len()),
        };
        let cure = match expected {
            1 => {
                "quote it, set `delimiter` (to `b'\\n'` for one column), or pass over titles with `skip_lines`"
            }
            _ => "correct the row, or set `delimiter`, `quoting` or `skip_lines`",
        };
        malformed(format!("this row has {} but {other} {expected}; {cure}", counted(found, "field")))
    }

    /// Adds the cells of some columns to their evidence. `lines` come before the block.
    fn weigh(
        &self,
        block: Block<'_>,
        fields: &Fields,
        rows: impl Iterator<Item = Range<usize>>,
        lines: u64,
        columns: &[usize],
        evidence: &mut [Evidence],
    ) -> Result<()> {
        let (mut line, mut counted_to) = (lines + 1, 0);
        let mut line_of = |field: usize| {
            let passed = &block.padded[std::mem::replace(&mut counted_to, fields.start(field))..counted_to];
            line += memchr::memchr_iter(b'\n', passed).count() as u64;
            line
        };
        for row in rows {
            if !self.is_data(block, fields, row.clone()).map_err(|error| after_lines(error, lines))? {
                continue;
            }
            for &column in columns {
                let (field, evidence) = (row.start + column, &mut evidence[column]);
                let raw = fields.text(block, field);
                if self.missing.markers.is_none() && evidence.add_if_familiar(raw) {
                    continue;
                }
                let refuse = |line| text_after_quote(raw).at_line(line).in_column(&self.names[column]);
                let cell = self.dialect.cell(raw).ok_or_else(|| refuse(line_of(field)))?;
                evidence.filled |= !cell.text.is_empty();
                match self.missing.presence(&cell) {
                    Presence::Present => evidence.add(trimmed(&cell.text), || line_of(field)),
                    Presence::Doubtful => evidence.doubtful += 1,
                    Presence::Missing => {}
                }
            }
        }
        Ok(())
    }

    /// Replaces the evidence of some columns, in ascending order, with that of every row.
    pub fn survey(&self, text: Decoded<'_>, columns: &[usize], evidence: &mut [Evidence]) -> Result<()> {
        columns.iter().for_each(|&column| evidence[column] = Evidence::new(evidence[column].unit.take()));
        self.each_block(text, |block, fields, lines| {
            self.weigh(block, fields, fields.rows(block), lines, columns, evidence).map(|()| true)
        })
    }

    /// Shows `visit` each block's fields and the number of lines before it, until it returns false.
    pub fn each_block(
        &self,
        text: Decoded<'_>,
        mut visit: impl FnMut(Block<'_>, &Fields, u64) -> Result<bool>,
    ) -> Result<()> {
        let (mut body, mut buffer, mut fields) = (self.body(text)?, Vec::new(), Fields::default());
        loop {
            let shift = |error| after_lines(error, body.lines);
            if !body.blocks.next(&mut buffer, |bytes| self.dialect.cut(bytes)).map_err(shift)? {
                return Ok(());
            }
            let block = Block::new(&mut buffer, body.blocks.encoding()).map_err(shift)?;
            fields.find(block, self.dialect);
            let more = visit(block, &fields, body.lines)?;
            match fields.unclosed {
                Some(at) => return Err(shift(unclosed_quote().at_line(block.line_at(at)))),
                None if more => body.lines += block.n_lines(),
                None => return Ok(()),
            }
        }
    }
}

/// Whether every field is quoted, even one that has no need to be.
fn quotes_everything(sample: &Sample<'_>) -> bool {
    let cells = || sample.rows.iter().flat_map(|row| row.clone().map(|field| sample.cell(field)));
    let needless = |cell: Cell<'_>| {
        cell.quoted && !needs_quotes(&cell.text, b',') && !could_be_columns(&cell.text, sample.width)
    };
    cells().all(|cell| cell.quoted || cell.text.is_empty()) && cells().any(needless)
}

/// One named column of numbers such as `1,5` also reads as a title above two columns of digits.
fn check_not_one_column(sample: &Sample<'_>) -> Result<()> {
    let is_number = |row: &Range<usize>| {
        let line = &sample.block.text[sample.fields.start(row.start)..sample.fields.start(row.end) - 1];
        matches!(Look::of(line), Look::Number(..))
    };
    if sample.titles == 1
        && sample.width > 1
        && sample.dialect.delimiter == b','
        && sample.rows.iter().all(is_number)
    {
        let cure = "read with `delimiter(b';')` for the first or `header(false)` for the second";
        let message = format!("this could be one number with a comma in it, or a row of a table; {cure}");
        return Err(malformed(message).at_line(sample.line(sample.rows[0].start)));
    }
    Ok(())
}
