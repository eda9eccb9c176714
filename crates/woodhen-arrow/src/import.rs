//! Tables and columns from Arrow's.

use std::collections::HashMap;

use arrow::{
    array::{Array, ArrayRef, RecordBatch},
    datatypes::{Field, Schema},
};
use woodhen::{Column, ColumnRef, Dataset, Error, ErrorKind, Kind, Result, display::listed, io::ColumnKind};

use crate::{
    assemble::Piece,
    field::{Reading, fits},
    plan::Plan,
    store::{Store, order_with},
};

/// Reads Arrow record batches, with settings that [`from_batch`] leaves at their defaults.
///
/// A column's kind depends on its field and these settings alone, so all batches of a table agree.
///
/// ```
/// use woodhen::{Column, Dataset, Kind};
/// use woodhen_arrow::{Arrow, ColumnKind, to_batch};
///
/// let batch = to_batch(&Dataset::from_columns([("note", Column::categorical(["A quiet bird"]))])?)?;
/// let notes = Arrow::new().kind("note", ColumnKind::Text).read_batch(&batch)?;
/// assert_eq!(notes.kind("note")?, Kind::Text);
/// # Ok::<(), woodhen::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Arrow {
    pub(crate) columns: Option<Vec<ColumnRef>>,
    pub(crate) kinds: Vec<(ColumnRef, ColumnKind)>,
    /// Like `kinds`, for columns that the table need not have.
    pub(crate) hints: HashMap<String, Kind>,
    pub(crate) roles: bool,
}

impl Default for Arrow {
    fn default() -> Self {
        Self { columns: None, kinds: Vec::new(), hints: HashMap::new(), roles: true }
    }
}

impl Arrow {
    /// A reader that takes every column as its field says.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these columns, in this order. An index of pandas that is listed is a feature.
    pub fn columns<C: Into<ColumnRef>>(self, columns: impl IntoIterator<Item = C>) -> Self {
        Self { columns: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// What a column holds, such as free text. A position counts all the fields from 0.
    pub fn kind(mut self, column: impl Into<ColumnRef>, kind: ColumnKind) -> Self {
        self.kinds.push((column.into(), kind));
        self
    }

    /// Reads as categories or text the columns that a fitted model takes as such, whatever their type.
    pub fn for_inputs(mut self, inputs: &woodhen::Schema) -> Self {
        for (column, kind) in inputs.non_numeric() {
            self.hints.insert(inputs.names().get(*column).into_owned(), kind.clone());
        }
        self
    }

    /// Whether the columns that [`to_batch`](crate::to_batch) marked become the target, weights, groups and
    /// row names again, and an index of pandas the row names. If not, every column is a feature.
    pub fn roles(self, roles: bool) -> Self {
        Self { roles, ..self }
    }

    /// One batch as a table.
    pub fn read_batch(&self, batch: &RecordBatch) -> Result<Dataset> {
        self.read_batches(batch.schema_ref(), std::slice::from_ref(batch))
    }

    /// Batches of one schema as one table, with the categories of them all.
    pub fn read_batches(&self, schema: &Schema, batches: &[RecordBatch]) -> Result<Dataset> {
        let mut plan = Plan::new(self, schema)?;
        let piece = |batch: &RecordBatch| {
            check_names(schema, batch.schema_ref())?;
            let arrays = plan.columns.iter().map(|column| {
                let array = batch.column(column.source);
                check_type(schema.field(column.source), array).map(|()| array.clone())
            });
            Ok(Piece { arrays: arrays.collect::<Result<_>>()?, n_rows: batch.num_rows() })
        };
        let pieces = batches.iter().map(piece).collect::<Result<Vec<_>>>()?;
        for (at, column) in plan.columns.iter_mut().enumerate() {
            find_order(&mut column.reading, pieces.iter().map(|piece| &piece.arrays[at]))
                .map_err(|error| error.in_column(&column.name))?;
        }
        plan.join(&pieces)
    }
}

/// One batch as a table, in one copy of its cells. [`Arrow`] has the settings.
///
/// Numbers, decimals, dates and times are numeric; booleans, strings and dictionaries are categories; an
/// ordered dictionary is ordinal; and nulls are missing. The numeric columns share one row-major matrix,
/// or two if some are `f32`. Columns that [`to_batch`](crate::to_batch) marked get their roles back.
pub fn from_batch(batch: &RecordBatch) -> Result<Dataset> {
    Arrow::new().read_batch(batch)
}

/// Like [`from_batch`], for any number of batches of one schema, with the categories of them all.
pub fn from_batches(schema: &Schema, batches: &[RecordBatch]) -> Result<Dataset> {
    Arrow::new().read_batches(schema, batches)
}

/// One array as a column, of the kind that [`from_batch`] would give it.
pub fn from_array(field: &Field, array: &dyn Array) -> Result<Column> {
    let read = || {
        let (mut reading, array) = (Reading::of(field, None)?, array.slice(0, array.len()));
        check_type(field, &array)?;
        find_order(&mut reading, [&array].into_iter())?;
        let mut store = Store::new(&reading, array.len());
        store.push(field.name(), &array, &reading)?;
        store.finish(&reading)
    };
    read().map_err(|error| error.in_column(field.name()))
}

/// Refuses a field that no column can be made of, such as a list, naming it and the cure.
pub fn check_field(field: &Field) -> Result<()> {
    Reading::of(field, None).map(drop).map_err(|error| error.in_column(field.name()))
}

/// Takes an ordinal column's order from its dictionaries, unless its field gave one.
fn find_order<'a>(reading: &mut Reading, mut arrays: impl Iterator<Item = &'a ArrayRef>) -> Result<()> {
    if let Reading::Ordinal(order @ None) = reading {
        *order = arrays.try_fold(None, |known, array| order_with(known, array))?;
    }
    Ok(())
}

fn check_names(expected: &Schema, found: &Schema) -> Result<()> {
    fn names(schema: &Schema) -> impl ExactSizeIterator<Item = &String> {
        schema.fields().iter().map(|field| field.name())
    }
    if names(expected).eq(names(found)) {
        return Ok(());
    }
    let (expected, found) = (listed(names(expected)), listed(names(found)));
    let message =
        format!("a batch has the columns {found} but the schema has {expected}; make them the same");
    Err(Error::new(ErrorKind::Columns, message))
}

fn check_type(field: &Field, array: &ArrayRef) -> Result<()> {
    let (expected, found) = (field.data_type(), array.data_type());
    if fits(found, expected) {
        return Ok(());
    }
    let message = format!("the cells are {found} but the field is {expected}; cast them");
    Err(Error::new(ErrorKind::Columns, message).in_column(field.name()))
}
