//! Arrow's tables and columns from ours.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{
        ArrayRef, DictionaryArray, Float32Array, Float64Array, Int32Array, LargeStringArray, RecordBatch,
        RecordBatchOptions, StringArray, TimestampMicrosecondArray,
    },
    buffer::{BooleanBuffer, NullBuffer},
    datatypes::{DataType, Field, Schema},
};
use rayon::prelude::*;
use woodhen::{
    Block, Categorical, Column, Dataset, Error, ErrorKind, Notation, Result, check_dense_budget,
    io::{conventions::distinct, limits},
};
use woodhen_kernels::{matrix::Float, with_floats};

use crate::{
    field::{KIND, LEVELS, MATCHING, MATCHINGS, ROLE, Role},
    grain, refused,
};

/// The columns in a cache line of a row.
pub(crate) const BAND: usize = 8;

/// A table as one batch: its features, then its target, weights, groups and row names as far as it has them.
///
/// Numbers are `Float64` or `Float32` as they are stored, dates are timestamps of microseconds in UTC,
/// categories are dictionaries and free text is `LargeUtf8`. What the types cannot say goes in the fields'
/// metadata. Sparse columns become dense, within [`DENSE_BUDGET_BYTES`](woodhen::DENSE_BUDGET_BYTES).
pub fn to_batch(data: &Dataset) -> Result<RecordBatch> {
    check_size(data)?;
    // The features and the target have first claim on a name.
    let mut names = data.names().to_vec();
    names.extend(Role::NAMED.map(|(role, name)| match role {
        Role::Target => data.target_name().unwrap_or_default().to_owned(),
        _ => name.to_owned(),
    }));
    let names = distinct(&names);

    let no_rows = data.select_rows(0..0)?;
    let features = Vec::from_iter(data.blocks().flat_map(|(_, block)| columns_of(block)));
    let features = features.into_par_iter().enumerate().with_min_len(grain(data.n_rows()));
    let features: Vec<Result<_>> =
        features.map(|(at, cells)| feature(&no_rows, at, &names[at], cells)).collect();
    let (mut fields, mut arrays): (Vec<_>, Vec<_>) = features.into_iter().collect::<Result<_>>()?;
    for ((cells, name), (_, role)) in
        others(data).into_iter().zip(&names[data.n_columns()..]).zip(Role::NAMED)
    {
        if let Some(cells) = cells {
            fields.push(noted(to_field(name, &cells), ROLE, role));
            arrays.push(into_array(cells));
        }
    }
    let matching = MATCHINGS.iter().filter(|(matching, _)| *matching == data.matching());
    let notes = HashMap::from_iter(matching.map(|(_, name)| (MATCHING.to_owned(), (*name).to_owned())));
    let options = RecordBatchOptions::new().with_row_count(Some(data.n_rows()));
    RecordBatch::try_new_with_options(Arc::new(Schema::new_with_metadata(fields, notes)), arrays, &options)
        .map_err(refused)
}

/// The columns in the order of [`Role::NAMED`].
pub(crate) fn others(data: &Dataset) -> [Option<Column>; 4] {
    [
        data.target().cloned(),
        data.weights().map(|weights| Column::Numeric(weights.to_vec())),
        data.groups().cloned().map(Column::Categorical),
        data.row_names().cloned().map(Column::Text),
    ]
}

/// A column as `Float64`, a dictionary of `Int32` and `Utf8`, or `LargeUtf8`, with missing cells as nulls.
pub fn to_array(column: &Column) -> ArrayRef {
    into_array(column.clone())
}

/// The field that goes with [`to_array`], with which [`from_array`](crate::from_array) gives the same kind.
pub fn to_field(name: &str, column: &Column) -> Field {
    let cells = match column {
        Column::Numeric(_) => return Field::new(name, DataType::Float64, true),
        Column::Text(_) => return noted(Field::new(name, DataType::LargeUtf8, true), KIND, "text"),
        Column::Categorical(cells) => cells,
    };
    let (field, levels) =
        (Field::new_dictionary(name, DataType::Int32, DataType::Utf8, true), cells.levels());
    // Parquet does not keep a dictionary's order.
    let listing = |field| noted(field, LEVELS, &serde_json::Value::from(&levels[..]).to_string());
    let is_natural =
        || Categorical::new(Vec::new(), levels.clone()).is_ok_and(|none| none.sorted().levels() == levels);
    match cells.is_ordered() {
        true => noted(listing(field.with_dict_is_ordered(true)), KIND, "ordinal"),
        false if is_natural() => field,
        false => listing(field),
    }
}

pub(crate) fn check_size(data: &Dataset) -> Result<()> {
    let cure = "select fewer columns, or write the LibSVM format";
    if data.n_columns() > limits::COLUMNS {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("there are over {} columns; {cure}", limits::COLUMNS),
        ));
    }
    if data.is_sparse() { check_dense_budget(data.n_rows(), data.n_columns(), cure) } else { Ok(()) }
}

fn noted(mut field: Field, key: &str, value: &str) -> Field {
    field.metadata_mut().insert(key.to_owned(), value.to_owned());
    field
}

/// The cells of feature `at` of a table like `no_rows`, in the type that says how they were stored.
fn feature(no_rows: &Dataset, at: usize, name: &str, cells: Column) -> Result<(Field, ArrayRef)> {
    let is_single = |(_, block)| matches!(block, Block::Dense(matrix) if matrix.is_f32());
    let array: ArrayRef = match (&cells, no_rows.notation(at)?) {
        (Column::Numeric(numbers), Notation::Date) => {
            Arc::new(timestamps(numbers).map_err(|error| error.in_column(name))?)
        }
        (Column::Numeric(_), Notation::Formatted) => {
            return Ok((noted(to_field(name, &cells), KIND, "formatted"), into_array(cells)));
        }
        (Column::Numeric(numbers), _) if no_rows.select_columns([at])?.blocks().all(is_single) => Arc::new(
            Float32Array::new(numbers.iter().map(|&number| number as f32).collect(), present(numbers)),
        ),
        _ => return Ok((to_field(name, &cells), into_array(cells))),
    };
    Ok((Field::new(name, array.data_type().clone(), true), array))
}

pub(crate) fn timestamps(dates: &[f64]) -> Result<TimestampMicrosecondArray> {
    if let Some(date) = dates.iter().find(|date| date.abs() >= (i64::MAX / 1_000_000) as f64) {
        return Err(Error::data(format!("the date {date} is too far from 1970; correct it")).with_value(date));
    }
    let ticks = |&date: &f64| date as i64 * 1_000_000 + (date.fract() * 1e6).round() as i64;
    Ok(TimestampMicrosecondArray::new(dates.iter().map(ticks).collect(), present(dates)).with_timezone_utc())
}

fn into_array(column: Column) -> ArrayRef {
    match column {
        Column::Numeric(numbers) => {
            let nulls = present(&numbers);
            Arc::new(Float64Array::new(numbers.into(), nulls))
        }
        Column::Categorical(cells) => {
            let codes = cells.codes();
            let nulls = nulls(codes.len(), |row| codes[row] != Categorical::MISSING);
            let keys = Int32Array::new(codes.iter().map(|&code| (code as i32).max(0)).collect(), nulls);
            Arc::new(DictionaryArray::new(
                keys,
                Arc::new(StringArray::from_iter_values(cells.levels().iter())),
            ))
        }
        Column::Text(cells) => Arc::new(cells.iter().collect::<LargeStringArray>()),
    }
}

pub(crate) fn present(numbers: &[f64]) -> Option<NullBuffer> {
    numbers.iter().fold(false, |any, number| any | number.is_nan()).then_some(())?;
    nulls(numbers.len(), |row| !numbers[row].is_nan())
}

fn nulls(n_rows: usize, is_present: impl FnMut(usize) -> bool) -> Option<NullBuffer> {
    Some(NullBuffer::new(BooleanBuffer::collect_bool(n_rows, is_present)))
        .filter(|nulls| nulls.null_count() > 0)
}

pub(crate) fn columns_of(block: Block) -> Vec<Column> {
    let (n_rows, width) = block.shape();
    let columns = match block {
        Block::Categorical(cells) => return vec![Column::Categorical(cells)],
        Block::Text(cells) => return vec![Column::Text(cells)],
        Block::Dense(matrix) => with_floats!(matrix.values(), values => transposed(values, n_rows, width)),
        Block::Sparse(matrix) => {
            let mut columns = Vec::from_iter((0..width).map(|_| vec![0.0; n_rows]));
            (0..n_rows).for_each(|row| matrix.cells(row).for_each(|(at, cell)| columns[at][row] = cell));
            columns
        }
    };
    columns.into_iter().map(Column::Numeric).collect()
}

/// Takes a cache line of each of a few rows at a time.
fn transposed<T: Float>(values: &[T], n_rows: usize, width: usize) -> Vec<Vec<f64>> {
    let mut columns = Vec::from_iter((0..width).map(|_| Vec::with_capacity(n_rows)));
    let bands = columns.par_chunks_mut(BAND).enumerate().with_min_len(grain(BAND * n_rows));
    bands.for_each(|(band, columns)| {
        for rows in values.chunks(128 * width) {
            for (cells, at) in columns.iter_mut().zip(band * BAND..) {
                cells.extend(rows.chunks_exact(width).map(|row| row[at].to_f64()));
            }
        }
    });
    columns
}
