//! What an Arrow field says of its column, by its type and its metadata.

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field};
use woodhen::{
    Error, ErrorKind, Levels, Matching, Notation, Result,
    io::{ColumnKind, conventions::composed},
};

/// The field's key for `text`, `ordinal` or `formatted`, which no Arrow type says.
pub(crate) const KIND: &str = "woodhen.kind";

/// The field's key for its categories in order, as a JSON list.
pub(crate) const LEVELS: &str = "woodhen.levels";

/// The field's key for one of [`Role::NAMED`].
pub(crate) const ROLE: &str = "woodhen.role";

/// The schema's key for one of [`MATCHINGS`].
pub(crate) const MATCHING: &str = "woodhen.matching";

pub(crate) const MATCHINGS: [(Matching, &str); 2] =
    [(Matching::ByPosition, "position"), (Matching::ByIndex, "index")];

/// What a column is to its table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Feature,
    Target,
    Weights,
    Groups,
    RowNames,
}

impl Role {
    /// Each role beside the features, and its name in metadata.
    pub const NAMED: [(Self, &str); 4] = [
        (Self::Target, "target"),
        (Self::Weights, "weight"),
        (Self::Groups, "group"),
        (Self::RowNames, "name"),
    ];

    pub fn of(field: &Field) -> Self {
        let named = Self::NAMED.iter().find(|(_, name)| note(field, ROLE) == Some(name));
        named.map_or(Self::Feature, |(role, _)| *role)
    }
}

/// How the cells of one column are read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reading {
    /// As `f64`. Unless `rounding`, an integer that it cannot hold is an error.
    Numbers {
        notation: Notation,
        rounding: bool,
    },
    /// As `f32`.
    Singles,
    Boolean,
    /// With any levels that come first.
    Categories(Option<Levels>),
    /// With the order, once it is known.
    Ordinal(Option<Levels>),
    Text,
}

impl Reading {
    pub const PLAIN: Self = Self::Numbers { notation: Notation::Plain, rounding: false };
    const DATES: Self = Self::Numbers { notation: Notation::Date, rounding: true };

    /// How a field is read if the user says nothing, or calls it this `kind`.
    pub fn of(field: &Field, kind: Option<ColumnKind>) -> Result<Self> {
        let typed = Self::of_type(field.data_type())?;
        let own = match (typed, note(field, KIND)) {
            (Self::PLAIN, Some("formatted")) => {
                Self::Numbers { notation: Notation::Formatted, rounding: false }
            }
            (Self::Categories(_), Some("text")) => Self::Text,
            (Self::Categories(_), noted) => match (note(field, "_PL_ENUM_VALUES2"), noted) {
                (Some(order), _) => {
                    Self::Ordinal(Some(levels(polars_levels(order).ok_or_else(damaged_levels)?)?))
                }
                (None, Some("ordinal")) => Self::Ordinal(own_levels(field)?),
                _ if field.dict_is_ordered() == Some(true) => Self::Ordinal(own_levels(field)?),
                _ => Self::Categories(own_levels(field)?),
            },
            (typed, _) => typed,
        };
        Ok(match (kind, own) {
            (None, own)
            | (Some(ColumnKind::Numeric), own @ Self::Singles)
            | (Some(ColumnKind::Categorical), own @ (Self::Boolean | Self::Categories(_))) => own,
            (Some(ColumnKind::Numeric), _) => Self::Numbers { notation: Notation::Plain, rounding: true },
            (Some(ColumnKind::Date), _) => Self::DATES,
            (Some(ColumnKind::Boolean), _) => Self::Boolean,
            (Some(ColumnKind::Text), _) => Self::Text,
            (Some(_), _) => Self::Categories(None),
        })
    }

    pub fn of_type(data_type: &DataType) -> Result<Self> {
        use DataType::*;
        let cure = match data_type {
            Float16 | Float32 => return Ok(Self::Singles),
            Null | Time32(_) | Time64(_) | Duration(_) => return Ok(Self::PLAIN),
            Date32 | Date64 | Timestamp(..) => return Ok(Self::DATES),
            Boolean => return Ok(Self::Boolean),
            Dictionary(_, values) if !matches!(**values, Dictionary(..)) => {
                return Self::of_type(values).map(|_| Self::Categories(None));
            }
            _ if data_type.is_numeric() => return Ok(Self::PLAIN),
            _ if data_type.is_string() => return Ok(Self::Categories(None)),
            List(_) | LargeList(_) | FixedSizeList(..) | ListView(_) | LargeListView(_) => {
                "lists, which no model takes; give each element a column of its own".into()
            }
            Struct(_) => "structs, which no model takes; give each field a column of its own".into(),
            Map(..) => "maps, which no model takes; give each key a column of its own".into(),
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
                "binary data, which no model takes; cast it to strings".into()
            }
            other => format!("the type {other}, which no model takes; cast it to numbers or strings"),
        };
        Err(Error::new(ErrorKind::Unsupported, format!("this holds {cure}, or choose other `columns`")))
    }
}

/// Whether an array of one type gives the same kind of column as a field of another.
pub(crate) fn fits(array: &DataType, field: &DataType) -> bool {
    array == field
        || array.is_null()
        || match (Reading::of_type(array), Reading::of_type(field)) {
            (Ok(Reading::Singles), Ok(Reading::PLAIN)) => true,
            (Ok(array), Ok(field)) => array == field,
            _ => false,
        }
}

fn note<'a>(field: &'a Field, key: &str) -> Option<&'a str> {
    field.metadata().get(key).map(String::as_str)
}

/// These names as cells would spell them, each once.
pub(crate) fn levels<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Result<Levels> {
    let mut seen = HashSet::new();
    let names = names.into_iter().map(|name| composed(name.as_ref()).into_owned());
    Levels::new(names.filter(|name| seen.insert(name.clone())))
}

fn own_levels(field: &Field) -> Result<Option<Levels>> {
    let parse = |list| levels(serde_json::from_str::<Vec<String>>(list).map_err(|_| damaged_levels())?);
    note(field, LEVELS).map(parse).transpose()
}

/// The categories of a Polars `Enum`, each written as its length in bytes, a semicolon and its name.
fn polars_levels(mut list: &str) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    while !list.is_empty() {
        let (length, rest) = list.split_once(';')?;
        let (name, rest) = rest.split_at_checked(length.parse().ok()?)?;
        names.push(name);
        list = rest;
    }
    Some(names)
}

fn damaged_levels() -> Error {
    Error::new(ErrorKind::Parse, "the list of categories in the metadata is damaged; write the table again")
}
