//! A table of Parquet files, described for another engine to read.

use std::path::PathBuf;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use woodhen::Notation;

use super::table::Table;
use crate::field::{KIND, LEVELS, ROLE, Reading, Role};

/// The files and columns of a table, from [`Parquet::layout`](super::Parquet::layout).
///
/// Batches that are cast to these fields give [`from_batch`](crate::from_batch) the kinds and roles that
/// [`Parquet::read`](super::Parquet::read) would.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The parts.
    pub files: Vec<PathBuf>,
    /// The chosen columns that the files hold.
    pub stored: Schema,
    /// The columns that `key=value` folders give, outermost first, whether they were chosen or not.
    pub keys: Vec<Field>,
    /// The names of the chosen columns of both sorts, in order.
    pub columns: Vec<String>,
}

impl Table {
    pub fn layout(&self) -> Layout {
        let first = &self.parts[0];
        let (mut stored, mut columns) = (Vec::new(), Vec::new());
        let mut keys =
            Vec::from_iter(first.keys.iter().map(|(name, _)| Field::new(name, DataType::Utf8, true)));
        for (column, &at) in self.plan.columns.iter().zip(&self.fields[0]) {
            let own = self.schema.field(column.source).data_type();
            let field = field(first.schema.field(at).name(), own, &column.reading, column.role);
            columns.push(field.name().clone());
            match at.checked_sub(first.decoded.len()) {
                Some(key) => keys[key] = field,
                None => stored.push(field),
            }
        }
        let files = self.parts.iter().filter_map(|part| part.location.path().map(PathBuf::from));
        Layout { files: files.collect(), stored: Schema::new(stored), keys, columns }
    }
}

fn field(name: &str, own: &DataType, reading: &Reading, role: Role) -> Field {
    let (data_type, kind, levels) = match reading {
        _ if own.is_null() => (DataType::Float64, None, None),
        Reading::Text => (DataType::Utf8, Some("text"), None),
        Reading::Categories(levels) => (DataType::Utf8, None, levels.as_ref()),
        Reading::Ordinal(levels) => (DataType::Utf8, Some("ordinal"), levels.as_ref()),
        Reading::Boolean => (DataType::Boolean, None, None),
        _ if Reading::of_type(own).is_ok_and(|typed| typed == *reading) => (own.clone(), None, None),
        Reading::Numbers { notation: Notation::Date, .. } => {
            (DataType::Timestamp(TimeUnit::Microsecond, None), None, None)
        }
        Reading::Numbers { .. } | Reading::Singles => (DataType::Float64, None, None),
    };
    let notes = [
        kind.map(|kind| (KIND, kind.to_owned())),
        levels.map(|levels| (LEVELS, serde_json::Value::from(levels.to_vec()).to_string())),
        Role::NAMED.iter().find(|named| named.0 == role).map(|named| (ROLE, named.1.to_owned())),
    ];
    let notes = notes.into_iter().flatten().map(|(key, note)| (key.to_owned(), note));
    Field::new(name, data_type, true).with_metadata(notes.collect::<std::collections::HashMap<_, _>>())
}
