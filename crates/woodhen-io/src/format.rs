//! Telling a file's format from what it holds.

use std::path::Path;

use woodhen_core::{Dataset, Error, ErrorKind, Result, Schema};

use crate::{
    Arff, Batches, Counted, Csv, Inferred, LibSvm,
    blocks::Blocks,
    counted, libsvm,
    source::{Decoding, Source, reader_methods},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Delimited,
    Arff,
    LibSvm,
    Counted,
    Workbook,
}

/// The lower-case extension of a file's name, before any `.gz`.
pub(crate) fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

pub(crate) fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

impl Format {
    pub fn named_by(extension: &str) -> Option<Self> {
        match extension {
            "csv" | "tsv" | "tab" => Some(Self::Delimited),
            "arff" => Some(Self::Arff),
            "libsvm" | "svm" | "svmlight" => Some(Self::LibSvm),
            _ => None,
        }
    }

    /// The contents decide where they can, since files are often misnamed.
    fn of(source: &mut Source<'_>, decoding: &Decoding) -> Result<Self> {
        let foreign = |name: &str| {
            Err(unsupported(format!("this is {name}, which cannot be read here; save the table as CSV")))
        };
        match &source.magic()?[..] {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => return Ok(Self::Workbook),
            [b'P', b'A', b'R', b'1', 0x15, ..] => {
                return Err(unsupported(
                    "this is a Parquet file; read it with `Parquet` from the crate woodhen-arrow",
                ));
            }
            _ => {}
        }
        let (mut lines, mut left) = (Vec::new(), 10_000);
        Blocks::new(source.text(decoding)?).take_lines(|line| {
            let line = line.trim();
            if !line.is_empty() && !line.starts_with(['%', '#']) {
                lines.push(line[..line.floor_char_boundary(200)].to_owned());
            }
            left -= 1;
            Ok(lines.len() < 10 && left > 0)
        })?;
        let first = lines.first().map(|line| line.to_ascii_lowercase()).unwrap_or_default();
        let starts = |openings: &[&str]| openings.iter().any(|opening| first.starts_with(opening));
        // A row of LibSVM may hold nothing but its label.
        let telling = lines.iter().find(|line| crate::number::plain(line).is_none());
        match Self::named_by(&source.extension) {
            _ if starts(&["@relation", "@attribute"]) => Ok(Self::Arff),
            _ if starts(&["<!doctype", "<html", "<?xml"]) => foreign("a web page or XML"),
            _ if starts(&["{\"", "[{", "[["]) || first == "{" || first == "[" => foreign("JSON"),
            Some(named) => Ok(named),
            None if telling.is_some_and(|line| libsvm::looks_like(line)) => Ok(Self::LibSvm),
            None if counted::looks_like(&lines) => Ok(Self::Counted),
            None => Ok(Self::Delimited),
        }
    }
}

/// Reads a file of any format, as [`read`](crate::read) does, with the settings that all formats share.
///
/// ```
/// use woodhen_core::{ErrorKind, Monitor};
///
/// let monitor = Monitor::new();
/// let reader = woodhen_io::AnyFormat::new().encoding("windows-1252").monitor(monitor.clone());
/// assert_eq!(reader.read_from(&b"town,rain\nMalm\xf6,1.5\n"[..])?.n_rows(), 1);
/// monitor.cancel(); // usually from another thread
/// assert_eq!(reader.read_from(&b"1 1:0.5\n"[..]).unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnyFormat {
    decoding: Decoding,
    /// For delimited text and the cells of a workbook. Its own decoding is not used.
    cells: Csv,
}

/// A format's reader with these shared settings.
macro_rules! reader {
    ($reader:ident, $decoding:expr) => {{
        let mut reader = $reader::new();
        reader.decoding = $decoding.clone();
        reader
    }};
}

impl AnyFormat {
    /// A reader that guesses everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads rows for a fitted model to score: see [`Csv::for_inputs`]. Other formats declare their columns.
    pub fn for_inputs(self, inputs: &Schema) -> Self {
        Self { cells: self.cells.for_inputs(inputs), ..self }
    }

    reader_methods!();

    fn csv(&self) -> Csv {
        let mut reader = self.cells.clone();
        reader.decoding = self.decoding.clone();
        reader
    }

    fn load(&self, mut source: Source<'_>) -> Result<(Dataset, Inferred)> {
        match Format::of(&mut source, &self.decoding)? {
            Format::Delimited => self.csv().load(source),
            Format::Arff => reader!(Arff, self.decoding).load(source),
            Format::LibSvm => reader!(LibSvm, self.decoding).load(source),
            Format::Counted => reader!(Counted, self.decoding).load(source),
            #[cfg(feature = "spreadsheets")]
            Format::Workbook => crate::Spreadsheet::new().cells(self.csv()).load(source),
            #[cfg(not(feature = "spreadsheets"))]
            Format::Workbook => Err(unsupported(
                "this is a workbook or an archive; turn on the `spreadsheets` feature, or save the table as CSV",
            )),
        }
    }

    fn load_batches<'a>(&self, mut source: Source<'a>, size: usize) -> Result<Batches<'a>> {
        match Format::of(&mut source, &self.decoding)? {
            Format::Delimited => self.csv().load_batches(source, size),
            Format::Arff => reader!(Arff, self.decoding).load_batches(source, size),
            Format::LibSvm => reader!(LibSvm, self.decoding).load_batches(source, size),
            Format::Counted => reader!(Counted, self.decoding).load_batches(source, size),
            Format::Workbook => {
                Err(unsupported("a workbook cannot be read in batches; read it whole, or save it as CSV"))
            }
        }
    }
}
