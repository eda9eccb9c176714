//! Arrow record batches and Parquet files for [woodhen](https://docs.rs/woodhen).
//!
//! [`from_batch`] and [`to_batch`] convert tables in memory, and [`Arrow`] holds the settings for it.
//! [`Parquet`] reads a file or a folder of parts, and [`ParquetWriter`] writes a file.
//!
//! ```
//! use woodhen::prelude::*;
//!
//! let birds = Dataset::from_columns([
//!     ("species", Column::categorical(["Adelie", "Gentoo"])),
//!     ("mass", Column::numeric([Some(3750.0), None])),
//! ])?;
//! let batch = woodhen_arrow::to_batch(&birds)?;
//! assert_eq!(batch.column(1).null_count(), 1);
//! assert_eq!(woodhen_arrow::from_batch(&batch)?.column("mass")?, birds.column("mass")?);
//! # Ok::<(), woodhen::Error>(())
//! ```

mod assemble;
mod export;
mod field;
mod file;
mod import;
mod numbers;
mod plan;
mod store;

pub use arrow;
pub use export::{to_array, to_batch, to_field};
pub use file::{Layout, Parquet, ParquetWriter};
pub use import::{Arrow, check_field, from_array, from_batch, from_batches};
pub use parquet;
pub use woodhen::io::{Batches, ColumnKind};

/// For Arrow's refusal of a cast or of a batch's shape.
fn refused(error: arrow::error::ArrowError) -> woodhen::Error {
    woodhen::Error::data(error.to_string())
}

/// The fewest items of `cells` cells each that are worth giving to another thread. Entering rayon's pool
/// from outside costs more than sharing work within it.
fn grain(cells: usize) -> usize {
    let job: usize = if rayon::current_thread_index().is_some() { 1 << 14 } else { 1 << 19 };
    job.div_ceil(cells.max(1))
}

#[cfg(doctest)]
#[doc = include_str!("../manual.md")]
struct Manual;
