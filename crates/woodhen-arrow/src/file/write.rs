//! Writing Parquet.

use std::{io::Write, mem::take, ops::Range, path::Path, sync::Arc};

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use parquet::{
    arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema},
    basic::Compression,
    file::metadata::{FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData},
    schema::types::SchemaDescPtr,
};
use rayon::prelude::*;
use woodhen::{Column, Dataset, Error, ErrorKind, Result, display::listed, write_atomically};

use super::{
    encode::{Chunk, Encoder, Scratch},
    is_worth_sharing, unwritable,
};
use crate::{
    export::{BAND, check_size, columns_of, others},
    field::{KIND, LEVELS, ROLE},
    to_batch,
};

/// About how many cells make a row group.
const GROUP_CELLS: usize = 1 << 21;

/// The rows that stay in the cache while each column of a band is picked out of them.
const SLICE_ROWS: usize = 1 << 11;

/// Readers number row groups in 15 bits.
const MOST_GROUPS: usize = 1 << 15;

const MAGIC: &[u8] = b"PAR1";

/// Writes tables as Parquet, in the columns and types of [`to_batch`].
///
/// Columns are encoded on every thread, while the row group before is written.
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
        let mut started: Option<(Group, Output)> = None;
        for data in batches {
            let data = data?;
            check_size(&data)?;
            let schema = to_batch(&data.select_rows(0..0)?)?.schema();
            let (group, output) = match &mut started {
                Some(started) => check_alike(&started.1.schema, &schema).map(|()| started)?,
                None if schema.fields().is_empty() => {
                    return Err(Error::data("the data has no columns to write"));
                }
                None => started.insert(self.start(schema)?),
            };
            let mut done = 0;
            while done < data.n_rows() {
                data.monitor().check()?;
                let rows = done..done + (group.size - group.held).min(data.n_rows() - done);
                done = rows.end;
                let (mut closed, large) =
                    (Ok(Vec::new()), is_worth_sharing(rows.len(), group.tree.num_columns()));
                let spare = take(&mut output.spare);
                let encode = || closed = group.push(&data, rows, spare);
                // This thread writes one row group while the others encode the next.
                rayon::in_place_scope(|scope| {
                    if large {
                        scope.spawn(|_| encode())
                    } else {
                        encode()
                    }
                    output.write_waiting(&mut out)
                })?;
                output.waiting = closed?;
            }
        }
        let (mut group, mut output) =
            started.ok_or_else(|| Error::data("there are no batches to write; give one at least"))?;
        output.write_waiting(&mut out)?;
        output.waiting = group.close()?;
        output.write_waiting(&mut out)?;
        output.finish(&mut out)
    }

    fn start(&self, schema: SchemaRef) -> Result<(Group, Output)> {
        let tree = Arc::new(ArrowSchemaConverter::new().convert(&schema).map_err(unwritable)?);
        let size = self.group_rows.unwrap_or((GROUP_CELLS / tree.num_columns()).clamp(1 << 12, 1 << 18));
        let compression = self.compression;
        let group =
            Group { tree: tree.clone(), compression, columns: Vec::new(), spare: Vec::new(), held: 0, size };
        let (waiting, spare, groups) = Default::default();
        Ok((
            group,
            Output { schema, tree, compression, waiting, spare, groups, bytes: Vec::from(MAGIC), written: 0 },
        ))
    }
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

/// The row group that is being encoded.
struct Group {
    tree: SchemaDescPtr,
    compression: Compression,
    columns: Vec<Encoder>,
    /// For each column, the buffer of a row group that has been written.
    spare: Vec<Vec<u8>>,
    /// How many rows it has, and is to have.
    held: usize,
    size: usize,
}

/// A few rows of every column that is written.
struct Slice {
    features: Dataset,
    others: Vec<Column>,
}

impl Slice {
    fn columns(&self, columns: Range<usize>) -> Result<Vec<Column>> {
        let width = self.features.n_columns();
        let features = self.features.select_columns(columns.start.min(width)..columns.end.min(width))?;
        let others = &self.others[columns.start.saturating_sub(width)..columns.end.saturating_sub(width)];
        Ok(features.blocks().flat_map(|(_, block)| columns_of(block)).chain(others.iter().cloned()).collect())
    }
}

impl Group {
    /// How many columns a thread takes together.
    fn band(&self, n_rows: usize) -> usize {
        let width = self.tree.num_columns();
        match is_worth_sharing(n_rows, width) {
            true => (width / rayon::current_num_threads()).clamp(1, BAND),
            false => width,
        }
    }

    /// Adds rows that fit, and gives the finished columns if it is then full.
    fn push(&mut self, data: &Dataset, rows: Range<usize>, spare: Vec<Vec<u8>>) -> Result<Vec<Chunk>> {
        let slice = |rows: Range<usize>| {
            let features = data.select_rows(rows)?;
            Ok(Slice { others: others(&features).into_iter().flatten().collect(), features })
        };
        self.spare.extend(spare);
        if self.held == 0 {
            let (empty, mut spare) =
                (slice(0..0)?.columns(0..self.tree.num_columns())?, take(&mut self.spare));
            spare.resize(empty.len(), Vec::new());
            let columns = empty.iter().zip(self.tree.columns()).zip(spare);
            self.columns = columns
                .map(|((like, stored), spare)| Encoder::new(like, stored.physical_type(), spare))
                .collect();
        }
        let slices =
            rows.clone().step_by(SLICE_ROWS).map(|first| slice(first..rows.end.min(first + SLICE_ROWS)));
        let (slices, band) = (slices.collect::<Result<Vec<_>>>()?, self.band(rows.len()));
        let push_band = |(index, columns): (usize, &mut [Encoder])| -> Result<()> {
            let mut scratch = Scratch::new(self.compression);
            for slice in &slices {
                data.monitor().check()?;
                let cells = slice.columns(index * band..index * band + columns.len())?;
                for ((column, cells), at) in columns.iter_mut().zip(cells).zip(index * band..) {
                    let pushed = column.push(cells, &mut scratch);
                    pushed.map_err(|error| error.in_column(self.tree.column(at).name()))?;
                }
            }
            Ok(())
        };
        self.columns
            .par_chunks_mut(band)
            .enumerate()
            .map(push_band)
            .find_first(Result::is_err)
            .unwrap_or(Ok(()))?;
        self.held += rows.len();
        if self.held == self.size { self.close() } else { Ok(Vec::new()) }
    }

    fn close(&mut self) -> Result<Vec<Chunk>> {
        let (band, columns) = (self.band(self.held), take(&mut self.columns));
        self.held = 0;
        let finish = |scratch: &mut Scratch, (at, column): (usize, Encoder)| {
            column.finish(scratch).map_err(|error| error.in_column(self.tree.column(at).name()))
        };
        let columns = columns.into_par_iter().enumerate().with_min_len(band);
        let chunks: Vec<Result<_>> = columns.map_init(|| Scratch::new(self.compression), finish).collect();
        chunks.into_iter().collect()
    }
}

/// What has been written, and what waits to be.
struct Output {
    schema: SchemaRef,
    tree: SchemaDescPtr,
    compression: Compression,
    /// The columns of a finished row group, and the buffers of the one before.
    waiting: Vec<Chunk>,
    spare: Vec<Vec<u8>>,
    groups: Vec<RowGroupMetaData>,
    /// Short pieces that are not worth a call of their own, and how many bytes came before them.
    bytes: Vec<u8>,
    written: usize,
}

impl Output {
    fn write_waiting(&mut self, out: &mut dyn Write) -> Result<()> {
        let (start, mut columns) = (self.written + self.bytes.len(), Vec::new());
        for (at, chunk) in take(&mut self.waiting).into_iter().enumerate() {
            let described =
                chunk.describe(self.tree.column(at), self.compression, self.written + self.bytes.len());
            columns.push(described.map_err(unwritable)?);
            chunk.bytes.iter().try_for_each(|bytes| self.write(out, bytes))?;
            let [_, pages] = chunk.bytes;
            self.spare.push(pages);
        }
        let Some(first) = columns.first() else { return Ok(()) };
        if self.groups.len() == MOST_GROUPS {
            let message =
                format!("a Parquet file holds at most {MOST_GROUPS} row groups; raise `group_rows`");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let group = RowGroupMetaData::builder(self.tree.clone())
            .set_num_rows(first.num_values())
            .set_file_offset(start as i64)
            .set_total_byte_size(columns.iter().map(|column| column.uncompressed_size()).sum())
            .set_column_metadata(columns);
        self.groups.push(group.build().map_err(unwritable)?);
        Ok(())
    }

    fn write(&mut self, out: &mut dyn Write, bytes: &[u8]) -> Result<()> {
        if self.bytes.len() + bytes.len() <= 1 << 18 {
            self.bytes.extend_from_slice(bytes);
        } else {
            out.write_all(&self.bytes)?;
            out.write_all(bytes)?;
            self.written += self.bytes.len() + bytes.len();
            self.bytes.clear();
        }
        Ok(())
    }

    fn finish(mut self, out: &mut dyn Write) -> Result<()> {
        // Dictionaries are stored in order of first appearance, which pandas would take for their ranks.
        let fields = self.schema.fields().iter().map(|field| (**field).clone().with_dict_is_ordered(false));
        let stored = Schema::new_with_metadata(Vec::from_iter(fields), self.schema.metadata().clone());
        let notes = vec![KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(&stored))];
        let writer = concat!("woodhen version ", env!("CARGO_PKG_VERSION")).to_owned();
        let n_rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let file = FileMetaData::new(1, n_rows, Some(writer), Some(notes), self.tree, None);
        let footer = ParquetMetaData::new(file, self.groups);
        ParquetMetaDataWriter::new(&mut self.bytes, &footer).finish().map_err(unwritable)?;
        out.write_all(&self.bytes)?;
        Ok(out.flush()?)
    }
}
