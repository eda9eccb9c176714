//! Tests of reading and writing files.

mod arff;
mod batches;
mod counted;
mod datasets;
mod kinds;
mod large;
mod layout;
mod libsvm;
mod limits;
mod monitors;
mod properties;
#[cfg(feature = "spreadsheets")]
mod spreadsheets;
mod writing;

use std::io::Write;

use woodhen_core::{Column, Dataset, Error, Result};

fn read(text: &str) -> Dataset {
    woodhen_io::read_from(text.as_bytes()).unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(text: &str) -> Error {
    woodhen_io::read_from(text.as_bytes()).expect_err(text)
}

/// Checks where an error says the fault is, and that its message holds `words`.
#[track_caller]
fn assert_fault(error: &Error, line: u64, column: Option<&str>, words: &str) {
    assert_eq!((error.line(), error.column()), (Some(line), column), "{error}");
    assert!(error.message().contains(words), "{error}");
}

/// The features as `a|b / 1|x / 2|?`.
fn shown(data: &Dataset) -> String {
    let columns: Vec<Column> = (0..data.n_columns()).map(|column| data.column(column).unwrap()).collect();
    let row = |row| columns.iter().map(|cells| cells.get(row).to_string()).collect::<Vec<_>>().join("|");
    [data.names().to_vec().join("|")]
        .into_iter()
        .chain((0..data.n_rows()).map(row))
        .collect::<Vec<_>>()
        .join(" / ")
}

fn numbers(data: &Dataset, column: &str) -> Vec<f64> {
    match data.column(column).unwrap() {
        Column::Numeric(numbers) => numbers,
        other => panic!("{column} is {}", other.kind()),
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn file(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}
