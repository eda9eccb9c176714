//! Files to and from a [`Dataset`], for [woodhen](https://docs.rs/woodhen).

mod csv;
pub mod datasets;

use std::path::Path;

use woodhen_core::{Dataset, Result};

pub use crate::csv::Csv;

/// Reads a table of delimited text, inferring the kind of each column.
pub fn read(path: impl AsRef<Path>) -> Result<Dataset> {
    Csv::new().read(path)
}
