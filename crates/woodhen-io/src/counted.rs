//! The table of course exercises, which starts by counting its rows and features.

use std::iter;

use woodhen_core::{
    Dataset, Error, ErrorKind, Features, Matching, Names, Result,
    display::{counted, quoted},
};

use crate::{
    Batches, ColumnKind, Csv, Inferred,
    blocks::Blocks,
    limits, malformed,
    source::{Decoding, Source, reader_methods},
};

/// Reads the number of rows, the number of features, and then a line for each row: `name f1 ... fN [label]`.
///
/// White space separates the fields. The names become the rows' names and the labels, which a test file
/// lacks, the target. The features match by position, and their kinds are inferred as by [`Csv`].
///
/// ```
/// let birds = woodhen_io::Counted::new().read_from("2\n1\nN1 3750 Adelie\nN2 5200 Gentoo\n".as_bytes())?;
/// assert_eq!(birds.labels()?, ["Adelie", "Gentoo"]);
/// assert_eq!(birds.describe_row(1), "row \"N2\"");
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counted {
    pub(crate) decoding: Decoding,
}

#[derive(Clone, Copy)]
struct Counts {
    rows: u64,
    features: usize,
    /// The lines that hold the two counts.
    lines: u64,
}

impl Counted {
    /// A reader with the usual settings.
    pub fn new() -> Self {
        Self::default()
    }

    reader_methods!();

    /// The counts, and a reader for the rows if there are any.
    fn start(&self, source: &mut Source<'_>) -> Result<(Counts, Option<Csv>)> {
        let (mut blocks, mut counts, mut width) = (Blocks::new(source.text(&self.decoding)?), Vec::new(), 0);
        let lines = blocks.take_lines(|line| {
            for word in line.split_ascii_whitespace() {
                counts.push(count(word, counts.len())?);
            }
            Ok(counts.len() < 2)
        })?;
        let [rows, features] = counts[..] else {
            return Err(malformed("the file must start with its numbers of rows and of features"));
        };
        let counts = Counts { rows, features: features as usize, lines };
        let passed = blocks.take_lines(|line| {
            width = line.split_ascii_whitespace().count();
            Ok(width == 0)
        });
        let passed = passed.map_err(|error| crate::blocks::after_lines(error, lines))?;
        if width > 0 && !(1..=2).contains(&width.saturating_sub(counts.features)) {
            let (found, features) = (counted(width, "field"), counted(counts.features, "feature"));
            let message = format!(
                "this row has {found}, not a name, {features} and perhaps a label; correct the row or the count"
            );
            return Err(malformed(message).at_line(lines + passed));
        }
        let mut rows = Csv::new().delimiter(b' ').quoting(false).header(false).totals_row(false);
        (rows.decoding, rows.row_names) = (self.decoding.clone(), true);
        Ok((counts, (width > 0).then(|| rows.skip_lines(counts.lines).kind(0, ColumnKind::Text))))
    }

    pub(crate) fn load(&self, mut source: Source<'_>) -> Result<(Dataset, Inferred)> {
        let (counts, rows) = self.start(&mut source)?;
        let data = match rows {
            Some(rows) => counts.with_roles(rows.load(source).map_err(|error| counts.reworded(error))?.0)?,
            None => woodhen_core::Dense::new::<f64>(Vec::new(), 0, counts.features).into(),
        };
        counts.check(data.n_rows() as u64)?;
        Ok((data, Inferred::declared("Counted table")))
    }

    pub(crate) fn load_batches<'a>(&self, mut source: Source<'a>, size: usize) -> Result<Batches<'a>> {
        crate::batches::check_size(size)?;
        let (counts, rows) = self.start(&mut source)?;
        let batches = rows
            .map(|rows| rows.load_batches(source, size))
            .transpose()
            .map_err(|error| counts.reworded(error))?;
        let (mut batches, mut seen) = (batches.into_iter().flatten(), 0);
        Ok(Batches::new(iter::from_fn(move || match batches.next() {
            Some(batch) => {
                let batch = batch
                    .map_err(|error| counts.reworded(error))
                    .inspect(|batch| seen += batch.n_rows() as u64);
                Some(batch.and_then(|batch| counts.with_roles(batch)))
            }
            None => counts.check(seen).err().map(Err),
        })))
    }
}

fn count(word: &str, position: usize) -> Result<u64> {
    let (what, limit) = match position {
        0 => ("rows", limits::DECLARED_ROWS),
        1 => ("features", limits::COLUMNS as u64 - 2),
        _ => {
            return Err(malformed(format!(
                "{} follows the two counts; start it on a new line",
                quoted(word)
            )));
        }
    };
    match word.parse() {
        Ok(count) if count <= limit => Ok(count),
        _ if is_count(word) => {
            Err(limits::exceeded(format!("{} {what} are over the limit of {limit}", quoted(word))))
        }
        _ => Err(malformed(format!("{} is not the number of {what}; correct it", quoted(word)))),
    }
    .map_err(|error| error.with_value(word))
}

fn is_count(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a file whose first lines that are not blank are these is of this format and of no other.
pub(crate) fn looks_like(lines: &[String]) -> bool {
    let words: Vec<Vec<&str>> =
        lines.iter().map(|line| line.split_ascii_whitespace().take(3).collect()).collect();
    let counts =
        |words: &[&str], wanted: usize| words.len() == wanted && words.iter().all(|word| is_count(word));
    match &words[..] {
        [rows, features, first, ..] if counts(rows, 1) => counts(features, 1) && first.len() > 1,
        // Two columns of whole numbers start in the same way.
        [both, first, ..] if counts(both, 2) => {
            first.len() > 2 || first.len() == 2 && both[1] == "1" && crate::number::plain(first[0]).is_none()
        }
        _ => false,
    }
}

impl Counts {
    /// An error of [`Csv`] with this format's names for the columns, and without cures that only it has.
    fn reworded(&self, error: Error) -> Error {
        let (Some((cause, cure)), Some(line)) = (error.message().rsplit_once("; "), error.line()) else {
            return error;
        };
        if error.kind() != ErrorKind::Parse || cure.contains("`encoding`") {
            return error;
        }
        let reworded = malformed(format!("{cause}; correct it")).at_line(line);
        let reworded = error.value().into_iter().fold(reworded, Error::with_value);
        match error.column().and_then(|name| name[1..].parse::<usize>().ok()?.checked_sub(1)) {
            Some(feature) if feature < self.features => reworded.in_column(format!("x{feature}")),
            Some(_) => reworded.in_column("label"),
            None => reworded,
        }
    }

    fn check(&self, found: u64) -> Result<()> {
        if found == self.rows {
            return Ok(());
        }
        let declared = counted(self.rows as usize, "row");
        Err(malformed(format!("the file declares {declared} but has {found}; correct the count or the rows"))
            .at_line(1))
    }

    fn with_roles(&self, fields: Dataset) -> Result<Dataset> {
        let mut features = Features::new();
        features.keep(&fields, 1..self.features + 1);
        let names = fields.column(0)?.into_texts();
        let mut data = Dataset::new(fields.n_rows(), features)?
            .with_names(Names::numbered("x", 0..self.features).to_vec())?
            .with_row_names(names.iter().map(Option::unwrap_or_default))?;
        if fields.n_columns() > self.features + 1 {
            data = data.with_target_column("label", fields.column(self.features + 1)?)?;
        }
        Ok(data.with_matching(Matching::ByPosition))
    }
}
