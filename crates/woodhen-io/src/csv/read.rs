//! Settling how each column is read.
//!
//! Kinds are guessed from the first rows and checked on every row while it is parsed, so an ordinary file
//! is read once. A column that breaks its guess is surveyed in full, and the file is parsed again.

use std::ops::ControlFlow::Continue;

use woodhen_core::{Dataset, Error, ErrorKind, Result};

use super::{
    ColumnKind, Csv, Declared,
    evidence::{Context, Evidence},
    layout::{FirstLook, Layout},
    parse::{Basis, CsvParser},
    quoting::{Verdict, judge},
    reading::{NumberStyle, Reading},
    row_names::NamingParser,
    totals::check_no_totals,
};
use crate::{
    Batches, Inferred, batches, malformed,
    pipeline::{self, Body, Feed, Parser},
    rows::Rows,
    source::Source,
};

const SAMPLE_BYTES: usize = 32 << 10;

/// A stream that is read in batches cannot be read again, so its guesses get more to go on.
const STREAM_SAMPLE_BYTES: usize = 4 << 20;

/// The rows of a file up to this size are kept from the pass that checks them, and not parsed again in batches.
const HELD_BYTES: u64 = 512 << 10;

struct Plan<'s> {
    settings: &'s Csv,
    layout: Layout,
    declared: Vec<Option<Declared>>,
    evidence: Vec<Evidence>,
    /// The columns whose evidence covers every row.
    surveyed: Vec<bool>,
}

impl<'s> Plan<'s> {
    fn new(settings: &'s Csv, source: &mut Source<'_>, sample_bytes: usize) -> Result<Self> {
        settings.check()?;
        let FirstLook { layout, declared, evidence, complete } =
            FirstLook::at(source, settings, sample_bytes)?;
        Ok(Self { settings, surveyed: vec![complete; evidence.len()], layout, declared, evidence })
    }

    fn context(&self) -> Context {
        let inferred = self.evidence.iter().zip(&self.declared).filter(|(_, declared)| declared.is_none());
        let (points, commas) = inferred
            .map(|(evidence, _)| evidence.marks())
            .fold((false, false), |a, b| (a.0 | b.0, a.1 | b.1));
        // In a worksheet the points are our own, and say nothing of how its text was typed.
        let trusted = !self.settings.worksheet;
        Context {
            mark: self.settings.decimal_comma.map(|comma| if comma { b',' } else { b'.' }),
            order: self.settings.date_order,
            semicolons: self.layout.dialect.delimiter == b';',
            points: points && trusted,
            commas: commas && trusted,
        }
    }

    /// Whether a field is no column. With no header it must come after the `used` ones, or others would move.
    fn is_spare(&self, column: usize, used: usize) -> Result<bool> {
        let doubtful = self.settings.doubtful_fields.clone().unwrap_or(0..usize::MAX);
        match self.layout.header {
            Some(_) => Ok(self.layout.unnamed[column] && !self.evidence[column].filled),
            None if column >= used && doubtful.contains(&column) => {
                let message = "every row ends in a delimiter, which could be spare or could start an empty column; say which with `trailing_delimiter`";
                Err(malformed(message).at_line(self.layout.lines + 1))
            }
            None => Ok(column >= used.max(doubtful.end)),
        }
    }

    fn reading(&self, column: usize, used: usize, context: Context) -> Result<(Reading, Basis)> {
        let evidence = &self.evidence[column];
        let basis = if self.surveyed[column] { Basis::Known } else { Basis::Guessed };
        let numbers = |unit: Option<&String>, style: NumberStyle| {
            let formatted = style.formatted || unit.is_some();
            Reading::Number(NumberStyle { codes: true, unit: unit.cloned(), formatted, ..style })
        };
        Ok(match &self.declared[column] {
            Some(Declared::Kind(ColumnKind::Numeric)) => {
                (numbers(None, evidence.number_style(context)?), basis)
            }
            Some(Declared::Unit(unit)) => (numbers(Some(unit), evidence.number_style(context)?), basis),
            Some(Declared::Kind(ColumnKind::Date)) => (Reading::Date(evidence.date_order(context)?), basis),
            Some(Declared::Kind(ColumnKind::Boolean)) => (Reading::Boolean, Basis::Known),
            Some(Declared::Kind(ColumnKind::Categorical)) => (Reading::Categories, Basis::Known),
            Some(Declared::Kind(ColumnKind::Text)) => (Reading::Text, Basis::Known),
            Some(Declared::Exactly(reading)) => (reading.clone(), Basis::Known),
            None if self.is_spare(column, used)? => (Reading::Blank, basis),
            None => match evidence.reading(context)? {
                Reading::Categories if basis == Basis::Guessed && evidence.could_be_markers() => {
                    (Reading::Categories, Basis::Placeholders)
                }
                reading => (reading, basis),
            },
        })
    }

    fn readings(&self) -> Result<Vec<(Reading, Basis)>> {
        let context = self.context();
        let is_used = |column: &usize| self.evidence[*column].filled || self.declared[*column].is_some();
        let used = (0..self.evidence.len()).rfind(is_used).map_or(1, |last| last + 1);
        let named = |column: usize| {
            self.reading(column, used, context).map_err(|error| error.in_column(&self.layout.names[column]))
        };
        (0..self.evidence.len()).map(named).collect()
    }

    /// Runs `pass`, which returns what it made and the columns that did not fit, until all do.
    fn settle<T>(
        &mut self,
        source: &mut Source<'_>,
        pass: impl Fn(&CsvParser, Body<'_>) -> Result<(T, Vec<usize>)>,
    ) -> Result<(CsvParser, T)> {
        let decoding = &self.settings.decoding;
        for round in 0.. {
            let open = Vec::from_iter((0..self.surveyed.len()).filter(|&column| !self.surveyed[column]));
            let mut doubted = match self.readings() {
                Err(error) if open.is_empty() => return Err(error),
                Err(error) if round == 0 => Vec::from_iter(
                    self.layout.names.iter().position(|name| Some(name.as_str()) == error.column()),
                ),
                Err(_) => open,
                Ok(readings) => {
                    let parser = CsvParser::new(self.layout.clone(), readings);
                    let (made, misfits) = pass(&parser, self.layout.body(source.text(decoding)?)?)?;
                    if misfits.is_empty() {
                        return Ok((parser, made));
                    }
                    if round == 0 { misfits } else { open }
                }
            };
            doubted.sort_unstable();
            doubted.dedup();
            self.layout.survey(source.text(decoding)?, &doubted, &mut self.evidence)?;
            doubted.iter().for_each(|&column| self.surveyed[column] = true);
        }
        unreachable!("the second round leaves no column open")
    }
}

impl Csv {
    fn check(&self) -> Result<()> {
        let usable =
            |byte: u8| byte.is_ascii_punctuation() || byte.is_ascii_control() && !matches!(byte, 0 | b'\r');
        let quote = self.quote.unwrap_or(b'"');
        if self.delimiter.is_some_and(|byte| byte == quote || !usable(byte) && byte != b' ') {
            return Err(Error::setting(
                "`delimiter` must be a space, a tab or ASCII punctuation other than the quote",
            ));
        }
        if !quote.is_ascii_punctuation() || b",;|".contains(&quote) {
            return Err(Error::setting("`quote` must be ASCII punctuation that is no delimiter"));
        }
        Ok(())
    }

    fn with_hiding_quotes(&self) -> Self {
        self.clone().delimiter(b'\t').quoting(true)
    }

    /// Settles the plan, with quotes hiding tabs and line ends if it turns out late that they do.
    fn settled<T>(
        &self,
        source: &mut Source<'_>,
        pass: impl Fn(&CsvParser, Body<'_>) -> Result<(T, Vec<usize>)>,
    ) -> Result<(CsvParser, T)> {
        let mut plan = Plan::new(self, source, SAMPLE_BYTES)?;
        let error = match plan.settle(source, &pass) {
            Err(error) if plan.layout.wary && error.kind() == ErrorKind::Parse => error,
            settled => return settled,
        };
        match judge(&plan.layout, source, &self.decoding, usize::MAX)? {
            Verdict::Hide => self.with_hiding_quotes().settled(source, pass),
            Verdict::Stray => {
                plan.layout.wary = false;
                plan.settle(source, &pass)
            }
            Verdict::Idle => Err(error),
        }
    }

    pub(crate) fn load(&self, mut source: Source<'_>) -> Result<(Dataset, Inferred)> {
        let (parser, rows) = self.settled(&mut source, collect)?;
        drop(source);
        let (data, inferred) = (parser.finish(rows)?, parser.inferred());
        if self.totals_row.is_none() {
            check_no_totals(&data)?;
        }
        Ok((data, inferred))
    }

    pub(crate) fn load_batches<'a>(&self, mut source: Source<'a>, size: usize) -> Result<Batches<'a>> {
        batches::check_size(size)?;
        let (parser, held) = if source.size().is_some() {
            self.settled(&mut source, verify)?
        } else {
            let mut plan = Plan::new(self, &mut source, STREAM_SAMPLE_BYTES)?;
            if plan.layout.wary {
                match judge(&plan.layout, &mut source, &self.decoding, STREAM_SAMPLE_BYTES)? {
                    Verdict::Hide => return self.with_hiding_quotes().load_batches(source, size),
                    Verdict::Stray => plan.layout.wary = false,
                    Verdict::Idle => {}
                }
            }
            let commit =
                |(reading, basis)| (reading, if basis == Basis::Known { basis } else { Basis::Committed });
            let readings = plan.readings()?.into_iter().map(commit).collect();
            (CsvParser::new(plan.layout, readings), None)
        };
        Ok(match held {
            Some(rows) => Batches::held(parser, rows, size),
            None => {
                let body = parser.layout.body(source.into_text(&self.decoding)?)?;
                Batches::parsed(NamingParser(parser), body, size)
            }
        })
    }
}

fn collect(parser: &CsvParser, body: Body<'_>) -> Result<(Rows, Vec<usize>)> {
    let mut rows = pipeline::collect(&NamingParser(parser), body)?;
    let misfits = std::mem::take(&mut rows.misfits);
    Ok((rows, misfits))
}

fn verify(parser: &CsvParser, body: Body<'_>) -> Result<(Option<Rows>, Vec<usize>)> {
    if body.blocks.size().is_some_and(|size| size <= HELD_BYTES) {
        return collect(parser, body).map(|(rows, misfits)| (Some(rows), misfits));
    }
    let mut misfits = std::collections::BTreeSet::new();
    Feed::new(body).run(parser, |rows, _| {
        misfits.extend(&rows.misfits);
        Continue(())
    })?;
    Ok((None, misfits.into_iter().collect()))
}
