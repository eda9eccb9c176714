//! Files to and from a [`Dataset`], for [woodhen](https://docs.rs/woodhen).
//!
//! [`read`] tells the format from the file and infers the rest. To override a guess, use the format's own
//! reader: [`Csv`], [`Arff`], [`LibSvm`], [`Counted`] or, with the `spreadsheets` feature, `Spreadsheet`.
//! Any text may be packed with gzip.
//!
//! ```
//! let birds = woodhen_io::read_from("species,mass\nAdelie,3750\nGentoo,NA\n".as_bytes())?;
//! assert_eq!(birds.names(), ["species", "mass"]);
//! assert_eq!(birds.column("mass")?.n_missing(), 1);
//! # Ok::<(), woodhen_core::Error>(())
//! ```

mod arff;
mod batches;
mod blocks;
mod coded;
pub mod conventions;
mod counted;
mod csv;
pub mod datasets;
mod date;
mod format;
mod inferred;
mod libsvm;
pub mod limits;
mod number;
mod output;
mod pipeline;
mod predictions;
mod rows;
mod source;
#[cfg(feature = "spreadsheets")]
mod spreadsheet;

use std::{io::Read, path::Path};

pub use arff::Arff;
pub use batches::Batches;
pub use counted::Counted;
pub use csv::{ColumnKind, Csv, write::CsvWriter};
pub use date::DateOrder;
pub use format::AnyFormat;
use format::Format;
pub use inferred::Inferred;
pub use libsvm::LibSvm;
pub use predictions::Predictions;
use source::{Source, Watcher};
#[cfg(feature = "spreadsheets")]
pub use spreadsheet::Spreadsheet;
use woodhen_core::{Dataset, Error, ErrorKind, Result};

/// Reads a file of any format that this crate knows. [`AnyFormat`] does the same with settings.
pub fn read(path: impl AsRef<Path>) -> Result<Dataset> {
    AnyFormat::new().read(path)
}

/// Like [`read`], from any source of bytes.
pub fn read_from(reader: impl Read + Send) -> Result<Dataset> {
    AnyFormat::new().read_from(reader)
}

/// Like [`read`], and says what was inferred about the file.
pub fn inspect(path: impl AsRef<Path>) -> Result<(Dataset, Inferred)> {
    AnyFormat::new().inspect(path)
}

/// Reads a file of any text format in constant memory, `rows` rows at a time.
pub fn batches(path: impl AsRef<Path>, rows: usize) -> Result<Batches<'static>> {
    AnyFormat::new().batches(path, rows)
}

/// Writes a table in the format that the file's name ends in: `.csv`, `.tsv`, `.arff` or `.libsvm`, and then
/// perhaps `.gz`. A failure leaves any old file whole.
pub fn write(path: impl AsRef<Path>, data: &Dataset) -> Result<()> {
    let (path, extension) = (path.as_ref(), format::extension(path.as_ref()));
    match (Format::named_by(&extension), extension.as_str()) {
        (_, "csv" | "txt" | "") => CsvWriter::new().write(path, data),
        (Some(Format::Delimited), _) => CsvWriter::new().delimiter(b'\t').write(path, data),
        (Some(Format::Arff), _) => Arff::new().write(path, data),
        (Some(Format::LibSvm), _) => LibSvm::new().write(path, data),
        _ => {
            let message = "this format cannot be written; end the name in .csv, .tsv, .arff or .libsvm";
            Err(format::unsupported(message).in_file(path))
        }
    }
}

/// Writes what a model returned for `rows`, a line for each, as by [`write()`]: the row's name if it has
/// one, the label or number, and any probabilities.
pub fn write_predictions(
    path: impl AsRef<Path>,
    rows: &Dataset,
    predictions: &impl Predictions,
) -> Result<()> {
    write(path, &predictions.to_table(rows)?)
}

fn with_file<T>(
    path: &Path,
    watcher: &Watcher,
    read: impl FnOnce(Source<'static>) -> Result<T>,
) -> Result<T> {
    Source::open(path, watcher).and_then(read).map_err(|error| error.in_file(path))
}

#[cold]
fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Parse, message)
}

fn no_rows() -> Error {
    malformed("the file has no rows; check that it was saved whole")
}
