//! The sizes past which a file is refused. All are well above real use.

use woodhen_core::{Error, ErrorKind, Result};

/// The most columns in delimited text, a counted table or a spreadsheet, and the most ARFF attributes.
pub const COLUMNS: usize = 1 << 20;

/// The most bytes in one row, and so in one field.
pub const ROW_BYTES: usize = 32 << 20;

/// The highest feature index in a LibSVM file.
pub const SPARSE_INDEX: usize = 1 << 26;

/// The most rows that a counted table may declare. Nothing is allocated on the strength of that number.
pub const DECLARED_ROWS: u64 = 1 << 40;

/// A compressed file may unpack to this many bytes, plus [`UNPACKED_RATIO`] for each packed byte.
pub const UNPACKED_BYTES: u64 = 32 << 20;

/// See [`UNPACKED_BYTES`].
pub const UNPACKED_RATIO: u64 = 250;

/// A workbook's cells may take this many bytes of memory, plus [`WORKBOOK_RATIO`] for each byte of the file.
pub const WORKBOOK_BYTES: u64 = 128 << 20;

/// See [`WORKBOOK_BYTES`].
pub const WORKBOOK_RATIO: u64 = 1_000;

/// The most cells that a file may leave out although the table must store them, plus
/// [`OMITTED_RATIO`] for each byte of the file. Sparse ARFF rows omit cells.
pub const OMITTED_CELLS: usize = 1 << 24;

/// See [`OMITTED_CELLS`].
pub const OMITTED_RATIO: usize = 100;

pub(crate) fn exceeded(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Limit, message)
}

pub(crate) fn check_columns(count: usize) -> Result<()> {
    match count > COLUMNS {
        true => {
            Err(exceeded(format!("there are over {COLUMNS} columns; use the LibSVM format for wider data")))
        }
        false => Ok(()),
    }
}

pub(crate) fn row_too_long() -> Error {
    let megabytes = ROW_BYTES >> 20;
    exceeded(format!("this row is over {megabytes} MiB long; look for a quote that is never closed"))
}

pub(crate) fn check_unpacked(unpacked: u64, packed: u64, setting: Option<u64>) -> Result<()> {
    let limit = setting.unwrap_or(UNPACKED_BYTES.saturating_add(packed.saturating_mul(UNPACKED_RATIO)));
    match unpacked > limit {
        true => {
            Err(exceeded(format!("the file unpacks to over {limit} bytes; raise `max_unpacked` to allow it")))
        }
        false => Ok(()),
    }
}
