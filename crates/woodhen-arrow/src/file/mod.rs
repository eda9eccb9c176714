//! Parquet files.

mod codec;
mod contents;
mod encode;
mod folder;
mod framing;
mod layout;
mod pages;
mod part;
mod runs;
mod scan;
mod survey;
mod table;
mod write;

use std::{
    fmt::Display,
    io::Read,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

pub use layout::Layout;
use part::{Location, Part};
use rayon::prelude::*;
use table::Table;
use woodhen::{
    ColumnRef, Dataset, Error, ErrorKind, Monitor, Result, Schema,
    io::{Batches, ColumnKind},
};
pub use write::ParquetWriter;

use crate::Arrow;

/// Reads a Parquet file, or a folder of parts as Spark writes it.
///
/// Types are read as by [`from_batch`](crate::from_batch). Beyond that, strings that read like sentences are
/// free text and integers too long for `f64` are categories, as in a CSV file. Row groups and columns are
/// decoded on every thread, straight into the table.
///
/// ```
/// use woodhen_arrow::{Parquet, ParquetWriter};
///
/// let mut bytes = Vec::new();
/// ParquetWriter::new().write_to(&mut bytes, &woodhen::io::datasets::penguins())?;
/// let birds = Parquet::new().columns(["island", "body_mass_g"]).read_from(&bytes[..])?;
/// assert_eq!((birds.n_rows(), birds.n_columns()), (344, 2));
/// # Ok::<(), woodhen::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Parquet {
    arrow: Arrow,
    max_unpacked: Option<u64>,
    monitor: Option<Monitor>,
}

impl Parquet {
    /// A reader of every column.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these columns, in this order. An index of pandas that is listed is a feature.
    pub fn columns<C: Into<ColumnRef>>(self, columns: impl IntoIterator<Item = C>) -> Self {
        Self { arrow: self.arrow.columns(columns), ..self }
    }

    /// What a column holds. A position counts all the columns from 0, with the folders' keys last.
    pub fn kind(self, column: impl Into<ColumnRef>, kind: ColumnKind) -> Self {
        Self { arrow: self.arrow.kind(column, kind), ..self }
    }

    /// Reads as categories or text the columns that a fitted model takes as such, whatever their type.
    pub fn for_inputs(self, inputs: &Schema) -> Self {
        Self { arrow: self.arrow.for_inputs(inputs), ..self }
    }

    /// As [`Arrow::roles`].
    pub fn roles(self, roles: bool) -> Self {
        Self { arrow: self.arrow.roles(roles), ..self }
    }

    /// The most bytes that the table may take, at 8 for each cell. The default is 256 MiB plus 2,000 times
    /// the size of the files. In batches it bounds only one page.
    pub fn max_unpacked(self, bytes: u64) -> Self {
        Self { max_unpacked: Some(bytes), ..self }
    }

    /// Reports the rows read to `monitor`, which can cancel the reading and stays with the table.
    pub fn monitor(self, monitor: Monitor) -> Self {
        Self { monitor: Some(monitor), ..self }
    }

    /// Reads a file, or the parts in a folder and the folders below it.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        let path = path.as_ref();
        self.open(path).and_then(|table| table.read()).map_err(|error| placed(error, Some(path)))
    }

    /// Reads one file from any source of bytes, all of which are held meanwhile.
    pub fn read_from(&self, mut reader: impl Read) -> Result<Dataset> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        Table::new(self, vec![Part::open(Location::Held(bytes.into(), None), Vec::new())?])?.read()
    }

    /// Reads a file or folder `rows` rows at a time, holding besides only a page of each column.
    /// Every batch has the kinds that [`read`](Self::read) would give.
    pub fn batches(&self, path: impl AsRef<Path>, rows: usize) -> Result<Batches<'static>> {
        woodhen::settings::at_least("rows", rows, 1)?;
        let path = path.as_ref().to_owned();
        let batches = self.open(&path).map_err(|error| placed(error, Some(&path)))?.batches(rows);
        Ok(Batches::new(batches.map(move |batch| batch.map_err(|error| placed(error, Some(&path))))))
    }

    /// Checks that the parts agree and describes them, reading little more than their footers.
    pub fn layout(&self, path: impl AsRef<Path>) -> Result<Layout> {
        let path = path.as_ref();
        self.open(path).map(|table| table.layout()).map_err(|error| placed(error, Some(path)))
    }

    fn open(&self, path: &Path) -> Result<Table> {
        let found = folder::parts(path)?;
        let alone = found.len() == 1;
        let open = |(path, keys): folder::Found| {
            self.monitor.iter().try_for_each(Monitor::check)?;
            Location::file(&path, alone)
                .and_then(|file| Part::open(file, keys))
                .map_err(|error| error.in_file(path))
        };
        let parts: Vec<Result<Part>> = found.into_par_iter().map(open).collect();
        Table::new(self, parts.into_iter().collect::<Result<_>>()?)
    }
}

/// Names the file, unless the error already names one of its parts.
fn placed(error: Error, path: Option<&Path>) -> Error {
    match (error.file(), path) {
        (None, Some(path)) => error.in_file(path),
        _ => error,
    }
}

#[cold]
fn damaged(how: impl Display) -> Error {
    let how = woodhen::display::one_line(&how.to_string());
    Error::new(ErrorKind::Parse, format!("the Parquet file is damaged ({how}); fetch or write it again"))
}

#[cold]
fn unwritable(why: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the table cannot be written as Parquet ({why})"))
}

/// Whether work on this many cells repays entering rayon's pool.
fn is_worth_sharing(n_rows: usize, n_columns: usize) -> bool {
    n_rows.saturating_mul(n_columns) >= 1 << 15
}

/// Runs the `parquet` crate on a file's bytes. It panics on some damage that we do not look for.
fn guarded<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).map_err(|_| damaged("it cannot be decoded"))?.map_err(damaged)
}
