//! Decoding some columns of one row group, a piece at a time, on every thread.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, DictionaryArray, Int8Array, StringArray},
    datatypes::Fields,
};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ParquetRecordBatchReader, RowGroups},
        parquet_to_arrow_field_levels,
    },
    column::page::{PageIterator, PageReader},
    errors::Result as ParquetResult,
    file::metadata::{ParquetMetaData, RowGroupMetaData},
};
use rayon::prelude::*;
use woodhen::Result;

use super::{
    damaged, guarded, is_worth_sharing,
    pages::{Fault, Pages},
    part::Part,
};
use crate::assemble::Piece;

/// About how many cells a piece holds, so that it is still in the cache when it is copied to the table.
const PIECE_CELLS: usize = 1 << 18;

/// The most readers among which the columns are shared. Making one takes a pass over the whole schema.
const BANDS: usize = 64;

pub(super) struct Scan {
    bands: Vec<(ParquetRecordBatchReader, Fault)>,
    sources: Vec<Source>,
    step: usize,
    left: usize,
}

enum Source {
    /// Its position among the columns that the bands give, which are in the file's order.
    Stored(usize),
    /// A whole step of one folder's value.
    Key(ArrayRef),
}

impl Scan {
    /// Readies the decoding of these `fields`. No page may unpack to over `limit`.
    pub fn new(part: &Part, group: usize, fields: &[usize], limit: u64) -> Result<Self> {
        let left = part.sizes[group];
        let step = (PIECE_CELLS / fields.len().max(1)).clamp(1 << 10, 1 << 15).min(left);
        let mut stored = Vec::from_iter(fields.iter().copied().filter(|&field| part.key(field).is_none()));
        stored.sort_unstable();
        let source = |&field: &usize| match part.key(field) {
            Some(value) => {
                let value = Arc::new(StringArray::from(vec![value]));
                Source::Key(Arc::new(DictionaryArray::new(Int8Array::from_value(0, step), value)))
            }
            None => Source::Stored(stored.partition_point(|&other| other < field)),
        };
        let (tree, hints) =
            (part.metadata.file_metadata().schema_descr(), Fields::from(part.decoded.clone()));
        let band = |fields: &[usize]| {
            let leaves = fields.iter().map(|&field| part.leaves[field]);
            let columns = Columns { part, group, limit, fault: Fault::default() };
            let reader = guarded(|| {
                let levels =
                    parquet_to_arrow_field_levels(tree, ProjectionMask::leaves(tree, leaves), Some(&hints))?;
                ParquetRecordBatchReader::try_new_with_row_groups(&levels, &columns, step, None)
            });
            Ok((reader?, columns.fault))
        };
        let n_bands = if is_worth_sharing(left, stored.len()) { BANDS } else { 1 };
        let bands: Vec<Result<_>> =
            stored.par_chunks(stored.len().div_ceil(n_bands).max(1)).map(band).collect();
        Ok(Self {
            bands: bands.into_iter().collect::<Result<_>>()?,
            sources: fields.iter().map(source).collect(),
            step,
            left,
        })
    }

    /// The next rows, until the row group has given as many as it declared.
    pub fn next_piece(&mut self) -> Result<Option<Piece>> {
        let n_rows = self.step.min(self.left);
        if n_rows == 0 {
            return Ok(None);
        }
        self.left -= n_rows;
        let decode = |(band, fault): &mut (ParquetRecordBatchReader, Fault)| {
            let batch =
                guarded(|| band.next().transpose()).map_err(|error| fault.get().cloned().unwrap_or(error));
            let batch = batch?.filter(|batch| batch.num_rows() == n_rows);
            batch.ok_or_else(|| damaged("a column has too few rows"))
        };
        let batches: Vec<Result<_>> = self.bands.par_iter_mut().map(decode).collect();
        let batches = batches.into_iter().collect::<Result<Vec<_>>>()?;
        let stored = Vec::from_iter(batches.iter().flat_map(|batch| batch.columns()));
        let array = |source: &Source| match source {
            Source::Stored(at) => stored[*at].clone(),
            Source::Key(values) => values.slice(0, n_rows),
        };
        Ok(Some(Piece { arrays: self.sources.iter().map(array).collect(), n_rows }))
    }
}

/// The columns of one reader, as the `parquet` crate asks for them.
struct Columns<'a> {
    part: &'a Part,
    group: usize,
    limit: u64,
    fault: Fault,
}

impl RowGroups for Columns<'_> {
    fn num_rows(&self) -> usize {
        self.part.sizes[self.group]
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let pages = Pages::new(self.part, self.group, leaf, self.limit, self.fault.clone());
        Ok(Box::new(Only(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.part.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.part.metadata
    }
}

/// The pages of one row group, where the crate expects those of several.
struct Only(Option<Box<dyn PageReader>>);

impl Iterator for Only {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for Only {}
