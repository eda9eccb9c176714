//! A column that is kept apart from the matrix of numbers, while it is being read.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, DictionaryArray, LargeStringArray, StringArray, StringViewArray},
    compute::cast,
    datatypes::{ArrowDictionaryKeyType, ArrowNativeType, DataType, Float64Type},
    downcast_dictionary_array,
};
use woodhen::{
    Categorical, Column, Error, Levels, Result, Texts, Value,
    display::{listed, quoted},
    io::conventions::{Coded, composed},
};
use woodhen_kernels::memory;

use crate::{
    field::{Reading, levels},
    numbers::{Numbers, fill_nulls},
    refused,
};

pub(crate) enum Store {
    Numbers(Vec<f64>),
    Categories(Coded, Option<Dictionary>),
    Texts(Texts),
}

/// The dictionary of the last array, which the next one often shares.
pub(crate) struct Dictionary {
    values: ArrayRef,
    names: ArrayRef,
    /// For each value, and then for null, its code plus 2, wrapping, or 0 until a cell holds it. Zeros cost
    /// nothing to allocate.
    codes: Vec<u32>,
}

impl Store {
    /// With room for this many rows.
    pub fn new(reading: &Reading, n_rows: usize) -> Self {
        match reading {
            Reading::Numbers { .. } | Reading::Singles => Self::Numbers(memory::with_capacity(n_rows)),
            Reading::Text => Self::Texts(Texts::default()),
            _ => {
                let mut cells = Coded::default();
                cells.codes = memory::with_capacity(n_rows);
                Self::Categories(cells, None)
            }
        }
    }

    pub fn push(&mut self, name: &str, array: &ArrayRef, reading: &Reading) -> Result<()> {
        match self {
            Self::Numbers(cells) => Numbers::new(name, array, reading)?.append_to(cells),
            Self::Texts(cells) => spelled(array).map(|texts| cells.extend(strings(&texts))),
            Self::Categories(cells, last) => push_categories(cells, last, array),
        }
        .map_err(|error| error.in_column(name))
    }

    /// Adds the rows of a store of the same column.
    pub fn append(&mut self, other: Self) {
        match (self, other) {
            (Self::Numbers(cells), Self::Numbers(other)) => cells.extend(other),
            (Self::Texts(cells), Self::Texts(other)) => cells.extend(other.iter()),
            (Self::Categories(cells, _), Self::Categories(other, _)) => {
                cells.append(&other, 0..other.codes.len());
            }
            _ => unreachable!("a column has one reading"),
        }
    }

    pub fn finish(self, reading: &Reading) -> Result<Column> {
        let cells = match self {
            Self::Numbers(cells) => return Ok(Column::Numeric(cells)),
            Self::Texts(cells) => return Ok(Column::Text(cells)),
            Self::Categories(cells, _) => cells.finish()?,
        };
        Ok(Column::Categorical(match reading {
            Reading::Boolean => among(cells, &Levels::new(["false", "true"])?)?,
            Reading::Categories(Some(first)) => Column::Categorical(cells).into_recoded(first)?,
            Reading::Ordinal(Some(order)) => among(cells, order)?.ordered(true),
            Reading::Ordinal(None) => among(cells, &Levels::new([""; 0])?)?.ordered(true),
            _ => cells,
        }))
    }
}

/// The cells coded by `levels`, which must hold them all.
fn among(cells: Categorical, levels: &Levels) -> Result<Categorical> {
    let cells = Column::Categorical(cells).into_recoded(levels)?;
    let Some(stray) = cells.levels().get(levels.len()) else { return Ok(cells) };
    let (value, known) = (quoted(stray), listed(levels.iter()));
    Err(Error::data(format!("{value} is not among [{known}]; give the column the `kind` of categories"))
        .with_value(stray))
}

fn push_categories(cells: &mut Coded, last: &mut Option<Dictionary>, array: &ArrayRef) -> Result<()> {
    let mut codes = std::mem::take(&mut cells.codes);
    let mut code = |name: Option<&str>| name.map_or(Categorical::MISSING, |name| cells.code(&composed(name)));
    let array = &**array;
    downcast_dictionary_array!(
        array => Dictionary::of(array.values(), last)?.decode(array, code, &mut codes),
        DataType::Boolean => {
            let mut known = [None; 2];
            let mut flag = |flag: bool| {
                let name = if flag { "true" } else { "false" };
                *known[usize::from(flag)].get_or_insert_with(|| code(Some(name)))
            };
            codes.extend(array.as_boolean().iter().map(|cell| cell.map_or(Categorical::MISSING, &mut flag)));
        }
        _ => codes.extend(strings(&spelled(array)?).map(code)),
    );
    cells.codes = codes;
    Ok(())
}

impl Dictionary {
    fn of<'a>(values: &ArrayRef, last: &'a mut Option<Self>) -> Result<&'a mut Self> {
        let known = last.take().filter(|last| last.values.to_data().ptr_eq(&values.to_data()));
        Ok(last.insert(match known {
            Some(known) => known,
            None => {
                let mut codes = vec![0; values.len() + 1];
                codes[values.len()] = Categorical::MISSING.wrapping_add(2);
                Self { values: values.clone(), names: spelled(values)?, codes }
            }
        }))
    }

    /// Asks `code` once for each value that a cell holds.
    fn decode<K: ArrowDictionaryKeyType>(
        &mut self,
        array: &DictionaryArray<K>,
        mut code: impl FnMut(Option<&str>) -> u32,
        out: &mut Vec<u32>,
    ) {
        let name = cells_of(&self.names);
        let (start, null) = (out.len(), self.codes.len() - 1);
        out.extend(array.keys().values().iter().map(|key| key.as_usize().min(null) as u32));
        let keys = &mut out[start..];
        fill_nulls(array.keys().nulls(), 0, keys, null as u32);
        for key in keys {
            let slot = &mut self.codes[*key as usize];
            if *slot == 0 {
                *slot = code(name.get(*key as usize)).wrapping_add(2);
            }
            *key = slot.wrapping_sub(2);
        }
    }
}

/// The values of an ordered dictionary, if they or the `known` ones hold the other in the same order.
pub(crate) fn order_with(known: Option<Levels>, array: &dyn Array) -> Result<Option<Levels>> {
    let Some(dictionary) = array.as_any_dictionary_opt() else { return Ok(known) };
    let order = levels(strings(&spelled(dictionary.values())?).flatten())?;
    let within = |few: &Levels, many: &Levels| {
        let mut many = many.iter();
        few.iter().all(|name| many.any(|other| other == name))
    };
    match known {
        Some(known) if within(&order, &known) => Ok(Some(known)),
        Some(known) if !within(&known, &order) => Err(Error::data(format!(
            "the categories are ordered as {} and also as {}; give the column the `kind` of categories, then call `with_ordinal`",
            listed(known.iter()),
            listed(order.iter()),
        ))),
        _ => Ok(Some(order)),
    }
}

/// The cells as an array of strings of any layout. Numbers are spelled as the library names categories.
pub(crate) fn spelled(array: &dyn Array) -> Result<ArrayRef> {
    let via = |data_type: &DataType| cast(array, data_type).map_err(refused);
    match array.data_type() {
        data_type if data_type.is_string() => Ok(array.slice(0, array.len())),
        DataType::Dictionary(_, values) if !values.is_string() => spelled(&via(values)?),
        DataType::Timestamp(unit, Some(_)) => spelled(&via(&DataType::Timestamp(*unit, None))?),
        data_type if data_type.is_floating() => {
            let name = |number: f64| (!number.is_nan()).then(|| Value::Number(number).to_string());
            let numbers = via(&DataType::Float64)?;
            let names = numbers.as_primitive::<Float64Type>().iter().map(|cell| cell.and_then(name));
            Ok(Arc::new(names.collect::<LargeStringArray>()))
        }
        _ => via(&DataType::LargeUtf8),
    }
}

/// An array of strings in one of Arrow's three layouts.
#[derive(Clone, Copy)]
enum Strings<'a> {
    Small(&'a StringArray),
    Large(&'a LargeStringArray),
    Views(&'a StringViewArray),
}

impl<'a> Strings<'a> {
    #[inline]
    fn get(self, row: usize) -> Option<&'a str> {
        match self {
            Self::Small(cells) => cells.is_valid(row).then(|| cells.value(row)),
            Self::Large(cells) => cells.is_valid(row).then(|| cells.value(row)),
            Self::Views(cells) => cells.is_valid(row).then(|| cells.value(row)),
        }
    }
}

fn cells_of(spelled: &ArrayRef) -> Strings<'_> {
    match spelled.data_type() {
        DataType::Utf8 => Strings::Small(spelled.as_string()),
        DataType::LargeUtf8 => Strings::Large(spelled.as_string()),
        _ => Strings::Views(spelled.as_string_view()),
    }
}

/// Each cell of what [`spelled`] gave.
pub(crate) fn strings(spelled: &ArrayRef) -> impl Iterator<Item = Option<&str>> {
    let cells = cells_of(spelled);
    (0..spelled.len()).map(move |row| cells.get(row))
}
