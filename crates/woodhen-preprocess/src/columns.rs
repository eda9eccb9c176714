//! What several steps say and check about their columns.

use woodhen_core::{Error, ErrorKind, Kind, Levels, Note, Schema};

pub(crate) fn empty_column_notes(inputs: &Schema, columns: &[usize]) -> Vec<Note> {
    columns
        .iter()
        .map(|&column| Note::EmptyColumn { column: inputs.names().get(column).into_owned() })
        .collect()
}

/// Whether a loaded list of positions ascends and lies within `inputs`.
pub(crate) fn are_columns(columns: &[usize], inputs: &Schema) -> bool {
    columns.is_sorted_by(|a, b| a < b) && columns.last().is_none_or(|&last| last < inputs.n_columns())
}

/// The position and levels of each unordered categorical column.
pub(crate) fn categorical_columns(schema: &Schema) -> impl Iterator<Item = (usize, &Levels)> {
    schema.non_numeric().iter().filter_map(|(column, kind)| match kind {
        Kind::Categorical(levels) => Some((*column, levels)),
        _ => None,
    })
}

/// The name of the column that says where another is missing.
pub(crate) fn flag_name(inputs: &Schema, column: usize) -> String {
    format!("{}_missing", inputs.names().get(column))
}

#[cold]
pub(crate) fn too_large(inputs: &Schema, column: usize) -> Error {
    Error::new(ErrorKind::Limit, "these values overflow an f64 when they are combined; use a larger unit")
        .in_column(inputs.names().get(column))
}
