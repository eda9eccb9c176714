//! Which columns of a schema are read, under what names, and as what.

use arrow::datatypes::{Field, Schema};
use woodhen::{
    Error, ErrorKind, Kind, Matching, Names, Result,
    io::{
        ColumnKind,
        conventions::{composed, distinct},
    },
};

use crate::{
    Arrow,
    field::{MATCHING, MATCHINGS, Reading, Role},
};

pub(crate) struct Plan {
    pub columns: Vec<Planned>,
    pub matching: Matching,
}

pub(crate) struct Planned {
    pub name: String,
    /// Its position in the schema.
    pub source: usize,
    pub reading: Reading,
    pub role: Role,
    /// Whether the user gave its kind.
    pub declared: bool,
}

/// The fields' names as the readers of text would give them: normalised, and each different.
pub(crate) fn names_of(schema: &Schema) -> Vec<String> {
    distinct(&Vec::from_iter(schema.fields().iter().map(|field| composed(field.name()).into_owned())))
}

impl Plan {
    pub fn new(settings: &Arrow, schema: &Schema) -> Result<Self> {
        let names = Names::new(names_of(schema));
        let hinted = |at: usize| hint(settings.hints.get(&*names.get(at))?, schema.field(at));
        let mut kinds = Vec::from_iter((0..names.len()).map(hinted));
        for (column, kind) in &settings.kinds {
            kinds[names.position(column.clone())?] = Some(*kind);
        }
        let sources = match &settings.columns {
            Some(chosen) => {
                chosen.iter().map(|column| names.position(column.clone())).collect::<Result<_>>()?
            }
            None => Vec::from_iter(0..names.len()),
        };
        let (index, mut taken) = (pandas_index(schema), vec![false; names.len()]);
        let plan = |source: usize| {
            let (field, name) = (schema.field(source), names.get(source).into_owned());
            if std::mem::replace(&mut taken[source], true) {
                return Err(Error::setting("`columns` lists this twice; list it once").in_column(name));
            }
            let is_index = index.contains(field.name()) || field.name().starts_with("__index_level_");
            let role = match Role::of(field) {
                _ if !settings.roles => Role::Feature,
                Role::Feature if is_index && settings.columns.is_none() => Role::RowNames,
                role => role,
            };
            let reading = Reading::of(field, kinds[source]).map_err(|error| error.in_column(&name))?;
            let reading = if role == Role::RowNames { Reading::Text } else { reading };
            Ok(Planned { name, source, reading, role, declared: kinds[source].is_some() })
        };
        let columns = sources.into_iter().map(plan).collect::<Result<Vec<_>>>()?;
        for (role, what) in Role::NAMED.into_iter().filter(|(role, _)| *role != Role::RowNames) {
            if let Some(second) = columns.iter().filter(|column| column.role == role).nth(1) {
                let message = format!("two columns are marked as the {what}; read with `roles(false)`");
                return Err(Error::new(ErrorKind::Columns, message).in_column(&second.name));
            }
        }
        let noted = schema.metadata().get(MATCHING).filter(|_| settings.columns.is_none());
        let matching = MATCHINGS.iter().find(|(_, name)| noted.is_some_and(|noted| noted == name));
        Ok(Self { columns, matching: matching.map_or(Matching::ByName, |(matching, _)| *matching) })
    }
}

/// How to read a field for a model that takes it as this kind.
fn hint(kind: &Kind, field: &Field) -> Option<ColumnKind> {
    match kind.levels() {
        None => Some(ColumnKind::Text),
        // Dates that were made categories after they were read are named by their numbers.
        Some(levels)
            if field.data_type().is_temporal() && levels.iter().all(|name| name.parse::<f64>().is_ok()) =>
        {
            None
        }
        Some(_) => Some(ColumnKind::Categorical),
    }
}

/// The columns in which pandas stored a frame's index. A range is described in place and has none.
fn pandas_index(schema: &Schema) -> Vec<String> {
    let note = schema.metadata().get("pandas").and_then(|note| serde_json::from_str(note).ok());
    let note: serde_json::Value = note.unwrap_or_default();
    let columns = note["index_columns"].as_array().into_iter().flatten();
    columns.filter_map(|column| column.as_str().map(str::to_owned)).collect()
}
