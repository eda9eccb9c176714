//! Writing Parquet.

use std::{io::Write, path::Path};

use arrow::{
    array::RecordBatch,
    datatypes::{FieldRef, Schema, SchemaRef},
};
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves},
    },
    basic::Compression,
    errors::{ParquetError, Result as ParquetResult},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
};
use rayon::prelude::*;
use woodhen::{Dataset, Error, ErrorKind, Result, display::listed, write_atomically};

use crate::{
    export::check_size,
    field::{KIND, LEVELS, ROLE},
    to_batch,
};

/// About how many cells make a row group.
const GROUP_CELLS: usize = 1 << 23;

/// Writes tables as Parquet, in the columns and types of [`to_batch`].
///
/// Columns are encoded on every thread, and one row group is held at a time.
///
/// ```
/// use woodhen_arrow::{Parquet, ParquetWriter};
///
/// let mut bytes = Vec::new();
/// ParquetWriter::new().write_to(&mut bytes, &woodhen::io::datasets::penguins())?;
/// assert_eq!(Parquet::new().read_from(&bytes[..])?.target_name(), Some("species"));
/// # Ok::<(), woodhen::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ParquetWriter {
    compression: Compression,
    group_rows: Option<usize>,
}

impl Default for ParquetWriter {
    fn default() -> Self {
        Self { compression: Compression::SNAPPY, group_rows: None }
    }
}

impl ParquetWriter {
    /// A writer that packs with Snappy.
    pub fn new() -> Self {
        Self::default()
    }

    /// How pages are packed.
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// The rows of a row group, which is what readers share out. The default is from 4,096 to 262,144, fewer
    /// the more columns there are.
    pub fn group_rows(self, rows: usize) -> Self {
        Self { group_rows: Some(rows), ..self }
    }

    /// Writes a file. A failure leaves any old file whole.
    pub fn write(&self, path: impl AsRef<Path>, data: &Dataset) -> Result<()> {
        self.write_batches(path, [Ok(data.clone())])
    }

    /// Writes to any sink of bytes.
    pub fn write_to(&self, out: impl Write, data: &Dataset) -> Result<()> {
        self.write_batches_to(out, [Ok(data.clone())])
    }

    /// Writes tables with the same columns and kinds to one file, holding one at a time. A failure, or an
    /// error among the batches, leaves any old file whole.
    pub fn write_batches(
        &self,
        path: impl AsRef<Path>,
        batches: impl IntoIterator<Item = Result<Dataset>>,
    ) -> Result<()> {
        write_atomically(path, |out| self.write_batches_to(out, batches))
    }

    /// Like [`write_batches`](Self::write_batches), to any sink of bytes.
    pub fn write_batches_to(
        &self,
        mut out: impl Write,
        batches: impl IntoIterator<Item = Result<Dataset>>,
    ) -> Result<()> {
        woodhen::settings::at_least("group_rows", self.group_rows.unwrap_or(1), 1)?;
        let mut started: Option<Encoder> = None;
        for data in batches {
            let data = data?;
            check_size(&data)?;
            let schema = to_batch(&data.select_rows(0..0)?)?.schema();
            let encoder = match &mut started {
                Some(encoder) => check_alike(&encoder.schema, &schema).map(|()| encoder)?,
                None if schema.fields().is_empty() => {
                    return Err(Error::data("the data has no columns to write"));
                }
                None => started.insert(Encoder::new(self, schema).map_err(failed)?),
            };
            let mut done = 0;
            while done < data.n_rows() {
                data.monitor().check()?;
                let rows = done..done + (encoder.group_rows - encoder.held).min(data.n_rows() - done);
                done = rows.end;
                encoder.push(&to_batch(&data.select_rows(rows)?)?).map_err(failed)?;
                out.write_all(&std::mem::take(encoder.file.inner_mut()))?;
            }
        }
        let mut encoder =
            started.ok_or_else(|| Error::data("there are no batches to write; give one at least"))?;
        encoder.end_group().map_err(failed)?;
        out.write_all(&encoder.file.into_inner().map_err(failed)?)?;
        Ok(out.flush()?)
    }
}

fn failed(error: ParquetError) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the table cannot be written as Parquet ({error})"))
}

fn check_alike(first: &SchemaRef, other: &SchemaRef) -> Result<()> {
    let alike = |(a, b): (&FieldRef, &FieldRef)| {
        let same = |key| a.metadata().get(key) == b.metadata().get(key);
        let same_order = a.dict_is_ordered() != Some(true) || same(LEVELS);
        a.name() == b.name() && a.data_type() == b.data_type() && same(KIND) && same(ROLE) && same_order
    };
    if first.fields().len() == other.fields().len() && first.fields().iter().zip(other.fields()).all(alike) {
        return Ok(());
    }
    let names = listed(first.fields().iter().map(|field| field.name()));
    Err(Error::new(
        ErrorKind::Columns,
        format!("a batch has other columns or kinds than the first, which has {names}"),
    ))
}

/// A file in the making, whose finished bytes wait to be taken.
struct Encoder {
    schema: SchemaRef,
    file: SerializedFileWriter<Vec<u8>>,
    factory: ArrowRowGroupWriterFactory,
    /// The open row group, and how many rows it has.
    columns: Vec<ArrowColumnWriter>,
    held: usize,
    group_rows: usize,
}

impl Encoder {
    fn new(settings: &ParquetWriter, schema: SchemaRef) -> ParquetResult<Self> {
        let properties = WriterProperties::builder().set_compression(settings.compression).build();
        // Dictionaries are stored in order of first appearance, which pandas would take for their ranks.
        let fields =
            Vec::from_iter(schema.fields().iter().map(|field| (**field).clone().with_dict_is_ordered(false)));
        let stored = Schema::new_with_metadata(fields, schema.metadata().clone());
        let (file, factory) =
            ArrowWriter::try_new(Vec::new(), stored.into(), Some(properties))?.into_serialized_writer()?;
        let group_rows =
            settings.group_rows.unwrap_or((GROUP_CELLS / schema.fields().len()).clamp(1 << 12, 1 << 18));
        Ok(Self { schema, file, factory, columns: Vec::new(), held: 0, group_rows })
    }

    fn push(&mut self, batch: &RecordBatch) -> ParquetResult<()> {
        if self.held == 0 {
            self.columns = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let columns = self.columns.par_iter_mut().zip(batch.columns()).zip(&self.schema.fields()[..]);
        columns.try_for_each(|((writer, array), field)| {
            compute_leaves(field, array)?.iter().try_for_each(|leaf| writer.write(leaf))
        })?;
        self.held += batch.num_rows();
        if self.held == self.group_rows { self.end_group() } else { Ok(()) }
    }

    fn end_group(&mut self) -> ParquetResult<()> {
        if std::mem::take(&mut self.held) == 0 {
            return Ok(());
        }
        let chunks = std::mem::take(&mut self.columns).into_par_iter().map(ArrowColumnWriter::close);
        let (chunks, mut group) = (chunks.collect::<ParquetResult<Vec<_>>>()?, self.file.next_row_group()?);
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}
