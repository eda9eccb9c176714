//! The sparse format of LIBSVM, LIBLINEAR and SVMlight.

use std::{io::Write, ops::RangeInclusive};

use woodhen_core::{
    Categorical, Column, Dataset, Error, Features, Kind, Matching, Names, Result, Value, display::quoted,
};

use crate::{
    Batches, Inferred, batches,
    blocks::{Block, Blocks},
    limits, malformed, number,
    output::{self, write_method},
    pipeline::{self, Body, Parser},
    rows::Rows,
    source::{Decoding, Source, reader_methods},
};

/// Reads and writes lines of `label index:value index:value ...`.
///
/// The label is the target, and an absent index is zero. A column is named by its index as the file writes
/// it, so a model finds its columns in any other file, whichever indices that happens to use. `qid:` gives
/// the rows' groups, and `#` starts a comment. Time and memory are linear in the size of the file.
///
/// ```
/// use woodhen_core::Schema;
/// use woodhen_io::LibSvm;
///
/// let train = LibSvm::new().read_from("1 0:5 2:7\n".as_bytes())?;
/// let test = LibSvm::new().read_from("1 2:7\n".as_bytes())?;
/// assert_eq!(Schema::of(&train).align(&test)?.to_array()?.as_slice(), Some(&[0.0, 0.0, 7.0][..]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LibSvm {
    pub(crate) decoding: Decoding,
    indices: Option<RangeInclusive<usize>>,
}

impl LibSvm {
    /// A reader whose columns run from index 1, or 0 if the file has it, to the file's highest.
    pub fn new() -> Self {
        Self::default()
    }

    /// The indices that become columns. Any other is an error. Models have no need of this.
    pub fn indices(self, indices: RangeInclusive<usize>) -> Self {
        Self { indices: Some(indices), ..self }
    }

    reader_methods!();

    fn body<'a>(&self, source: Source<'a>) -> Result<Body<'a>> {
        if self
            .indices
            .as_ref()
            .is_some_and(|indices| indices.is_empty() || *indices.end() > limits::SPARSE_INDEX)
        {
            let highest = limits::SPARSE_INDEX;
            return Err(Error::setting(format!("`indices` must hold at least one, and none over {highest}")));
        }
        Ok(Body { blocks: Blocks::new(source.into_text(&self.decoding)?), lines: 0 })
    }

    pub(crate) fn load(&self, source: Source<'_>) -> Result<(Dataset, Inferred)> {
        let rows = pipeline::collect(self, self.body(source)?)?;
        if rows.len == 0 {
            return Err(crate::no_rows());
        }
        Ok((self.finish(rows)?, Inferred::declared("LibSVM")))
    }

    pub(crate) fn load_batches<'a>(&self, source: Source<'a>, size: usize) -> Result<Batches<'a>> {
        batches::check_size(size)?;
        Ok(Batches::parsed(self.clone(), self.body(source)?, size))
    }

    fn parse_line(&self, line: &str, rows: &mut Rows) -> Result<()> {
        let mut rest = line.trim_ascii_start();
        if rest.is_empty() || rest.starts_with('#') {
            return Ok(());
        }
        let label = match first_word(rest) {
            word if word.contains(':') => f64::NAN,
            word => {
                rest = rest[word.len()..].trim_ascii_start();
                label(word)?
            }
        };
        let mut group = Categorical::MISSING;
        if let Some(name) = first_word(rest).strip_prefix("qid:") {
            group = rows.categories[0].code(name);
            rest = rest["qid:".len() + name.len()..].trim_ascii_start();
        }
        let (lowest, highest) = self.indices.clone().unwrap_or(0..=limits::SPARSE_INDEX).into_inner();
        while !rest.is_empty() && !rest.starts_with('#') {
            let (index, value, length) = pair(rest)?;
            if index < lowest || index > highest {
                return Err(self.out_of_range(first_word(rest)));
            }
            rows.sparse.push(index, value);
            rest = rest[length..].trim_ascii_start();
        }
        rows.sparse
            .end_row()
            .map_err(|index| malformed(format!("the index {index} comes twice; keep one")))?;
        rows.numbers.push(label);
        rows.categories[0].codes.push(group);
        rows.len += 1;
        Ok(())
    }

    #[cold]
    fn out_of_range(&self, pair: &str) -> Error {
        let index = format!("the index of {}", quoted(pair));
        match &self.indices {
            Some(indices) => malformed(format!("{index} is outside {indices:?}; widen `indices`")),
            None => {
                limits::exceeded(format!("{index} is over {}; renumber the features", limits::SPARSE_INDEX))
            }
        }
        .with_value(pair)
    }

    write_method!();

    /// Writes to any sink of bytes.
    ///
    /// Columns keep their indices if all are named by one, and otherwise count from 1. The format has no
    /// place for missing cells, categories, weights or classes that are not numbers, so these are refused.
    pub fn write_to(&self, mut out: impl Write, data: &Dataset) -> Result<()> {
        let (labels, indices) = (writable_labels(data)?, named_indices(data));
        let row_cells = if data.is_sparse() { 64 } else { data.n_columns() };
        output::write_rows(&mut out, data, row_cells, |chunk, row, out| {
            let start = out.len();
            if let Some(&label) = labels.get(row).filter(|label| !label.is_nan()) {
                number::write(out, label);
            }
            if let Some(group) = data.groups().and_then(|groups| groups.get(row)) {
                out.extend([" qid:", group]);
            }
            let push = |out: &mut String, column: usize, value: f64| {
                let index = indices.as_ref().map_or(column + 1, |indices| indices[column] as usize);
                out.extend([" ", itoa::Buffer::new().format(index), ":"]);
                number::write(out, value);
            };
            chunk.cells(row, |column, cell| match cell {
                Value::Number(0.0) => Ok(()),
                Value::Number(value) => {
                    push(out, column, value);
                    Ok(())
                }
                _ => Err(data.not_finite(row, column, f64::NAN)),
            })?;
            // An empty line would be no row.
            if out.len() == start {
                push(out, 0, 0.0);
            }
            out.push('\n');
            Ok(())
        })?;
        Ok(out.flush()?)
    }
}

fn first_word(text: &str) -> &str {
    &text[..text.bytes().position(|byte| byte.is_ascii_whitespace() || byte == b'#').unwrap_or(text.len())]
}

fn label(word: &str) -> Result<f64> {
    match word {
        "?" => Ok(f64::NAN),
        _ if word.contains(',') => {
            Err(malformed(format!("{} is not one label; give each row a single number", quoted(word)))
                .with_value(word))
        }
        _ => number::declared(word).map_err(|error| error.in_column("label")),
    }
}

/// The index and value at the start of `text`, and how long they are.
#[inline]
fn pair(text: &str) -> Result<(usize, f64, usize)> {
    let (bytes, mut index, mut colon) = (text.as_bytes(), 0_usize, 0);
    while let Some(digit) = bytes.get(colon).filter(|byte| byte.is_ascii_digit()) {
        (index, colon) = (index.saturating_mul(10).saturating_add(usize::from(digit - b'0')), colon + 1);
    }
    if colon == 0 || bytes.get(colon) != Some(&b':') {
        let word = first_word(text);
        return Err(malformed(format!("{} is not of the form index:value; correct it", quoted(word)))
            .with_value(word));
    }
    let value = &text[colon + 1..];
    let ends = |length: usize| value.as_bytes().get(length).is_none_or(u8::is_ascii_whitespace);
    match fast_float2::parse_partial::<f64, _>(value) {
        Ok((number, length)) if ends(length) && number.abs() < number::EXACT => {
            Ok((index, number, colon + 1 + length))
        }
        _ => {
            let word = first_word(value);
            let number = number::declared(word).map_err(|error| error.in_column(&text[..colon]))?;
            Ok((index, number, colon + 1 + word.len()))
        }
    }
}

/// Whether a line is of this format and of no other.
pub(crate) fn looks_like(line: &str) -> bool {
    let mut words = line.split('#').next().unwrap_or_default().split_ascii_whitespace().peekable();
    let labelled =
        words.next_if(|word| word.split(',').all(|label| number::plain(label).is_some()) || *word == "?");
    words.next_if(|word| word.starts_with("qid:"));
    // Minutes such as those of `10:05` are no value.
    let is_pair = |word: &str| {
        pair(word).is_ok() && !word.split_once(':').is_some_and(|(_, value)| number::is_code(value, 0.0))
    };
    words.next().is_some_and(is_pair) && (labelled.is_some() || words.next().is_some_and(is_pair))
}

/// Each row's label, or none at all.
fn writable_labels(data: &Dataset) -> Result<Vec<f64>> {
    let refuse = |what: &str, cure: &str| {
        Error::data(format!("LibSVM files cannot hold {what}; {cure}, or write ARFF"))
    };
    if let Some((column, kind)) = data.non_numeric().next() {
        let what = if kind == Kind::Text { "text" } else { "categories" };
        return Err(refuse(what, "encode them as numbers").in_column(data.names().get(column)));
    }
    if data.n_columns() == 0 {
        return Err(Error::data("the data has no columns to write"));
    }
    if data.weights().is_some() {
        return Err(refuse("weights", "call `without_weights`"));
    }
    if data.groups().is_some_and(|groups| groups.levels().iter().any(|name| name.parse::<u64>().is_err())) {
        return Err(refuse("groups that are not whole numbers", "call `without_groups`"));
    }
    let labels = data.target().cloned().map_or(Ok(Vec::new()), Column::into_numbers);
    labels.map_err(|error| {
        refuse(&format!("the class {}", quoted(error.value().unwrap_or_default())), "number the classes")
    })
}

/// The columns' names, if they are ascending indices.
fn named_indices(data: &Dataset) -> Option<Vec<u32>> {
    let index = |name: &str| name.parse().ok().filter(|&index: &u32| index as usize <= limits::SPARSE_INDEX);
    let indices: Vec<u32> = data.names().iter().map(|name| index(&name)).collect::<Option<_>>()?;
    indices.is_sorted_by(|a, b| a < b).then_some(indices)
}

impl Parser for LibSvm {
    type Scratch = ();

    fn shape(&self) -> (usize, usize) {
        (1, 0)
    }

    fn parse(&self, block: Block<'_>, (): &mut (), rows: &mut Rows) -> Result<()> {
        block.each_line(|line| self.parse_line(line, rows))
    }

    fn finish(&self, mut rows: Rows) -> Result<Dataset> {
        let held = &mut rows.sparse.columns;
        let (first, last) = match &self.indices {
            Some(indices) => (*indices.start() as u32, *indices.end() as u32),
            None => held.iter().fold((1, 0), |(first, last), &index| (first.min(index), last.max(index))),
        };
        held.iter_mut().for_each(|index| *index -= first);
        let (names, mut features) = (Names::numbered("", first as usize..last as usize + 1), Features::new());
        features.push_block(names.clone(), rows.sparse.finish(names.len())?);
        let mut data = Dataset::new(rows.len, features)?.with_matching(Matching::ByIndex);
        if rows.numbers.iter().any(|label| !label.is_nan()) {
            data = data.with_target_column("label", Column::Numeric(rows.numbers))?;
        }
        let groups = rows.categories.swap_remove(0).finish()?;
        if groups.levels().is_empty() { Ok(data) } else { data.with_groups(groups.iter()) }
    }
}
