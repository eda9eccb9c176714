//! One column of any kind, and conversion between kinds.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_kernels::reduce::count_pairs;

use super::{Categorical, Label, Levels, Quantity, Texts, Value};
use crate::{Error, Result, display::quoted};

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Quantities.
    Numeric,
    /// Categories from lowest to highest. Numeric models use their ranks.
    Ordinal(Levels),
    /// Categories with no order.
    Categorical(Levels),
    /// Free text.
    Text,
}

impl Kind {
    /// The categories of an ordinal or categorical column.
    pub fn levels(&self) -> Option<&Levels> {
        match self {
            Self::Ordinal(levels) | Self::Categorical(levels) => Some(levels),
            Self::Numeric | Self::Text => None,
        }
    }

    pub(crate) fn of(categories: &Categorical) -> Self {
        let levels = categories.levels().clone();
        if categories.is_ordered() { Self::Ordinal(levels) } else { Self::Categorical(levels) }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Numeric => "numeric",
            Self::Ordinal(_) => "ordinal",
            Self::Categorical(_) => "categorical",
            Self::Text => "text",
        })
    }
}

/// The cells of one column.
///
/// ```
/// use woodhen_core::{Column, Value};
///
/// let mass = Column::numeric([Some(3750.0), None]);
/// assert_eq!((mass.get(0), mass.get(1)), (Value::Number(3750.0), Value::Missing));
/// ```
#[derive(Clone, Debug)]
pub enum Column {
    /// Numbers, with NaN for a missing cell.
    Numeric(Vec<f64>),
    /// Categories, unordered or ordinal.
    Categorical(Categorical),
    /// Free text.
    Text(Texts),
}

impl Column {
    /// A column of numbers. `None` and NaN are missing.
    pub fn numeric<N: Quantity>(cells: impl IntoIterator<Item = N>) -> Self {
        Self::Numeric(N::numbers(cells.into_iter()))
    }

    /// A column of unordered categories. `None` is missing.
    pub fn categorical<L: Label>(cells: impl IntoIterator<Item = L>) -> Self {
        Self::Categorical(Categorical::from_labels(cells))
    }

    /// A column of categories that `order` lists from lowest to highest. `None` is missing.
    pub fn ordinal<L: Label, S: Into<String>>(
        cells: impl IntoIterator<Item = L>,
        order: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        Self::categorical(cells).into_ordinal(&Levels::new(order)?).map(Self::Categorical)
    }

    /// A column of free text. Collect [`Texts`] to have missing cells.
    pub fn text<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Self {
        Self::Text(cells.into_iter().map(Some).collect())
    }

    /// What the column holds.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Numeric(_) => Kind::Numeric,
            Self::Categorical(categories) => Kind::of(categories),
            Self::Text(_) => Kind::Text,
        }
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        match self {
            Self::Numeric(numbers) => numbers.len(),
            Self::Categorical(categories) => categories.len(),
            Self::Text(texts) => texts.len(),
        }
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One cell.
    pub fn get(&self, row: usize) -> Value<'_> {
        match self {
            Self::Numeric(numbers) => numbers[row].into(),
            Self::Categorical(categories) => categories.get(row).into(),
            Self::Text(texts) => texts.get(row).into(),
        }
    }

    /// Each cell.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// How many cells are missing.
    pub fn n_missing(&self) -> usize {
        match self {
            Self::Numeric(numbers) => count_pairs(numbers, numbers, |number, _| number.is_nan()),
            Self::Categorical(cells) => {
                count_pairs(cells.codes(), cells.codes(), |&code, _| code == Categorical::MISSING)
            }
            Self::Text(texts) => texts.iter().filter(Option::is_none).count(),
        }
    }

    /// The cells as numbers. Text that is not a number is an error.
    pub fn into_numbers(self) -> Result<Vec<f64>> {
        match self {
            Self::Numeric(numbers) => Ok(numbers),
            Self::Categorical(categories) => {
                let categories = categories.compacted();
                let numbers: Vec<f64> =
                    categories.levels().iter().map(|name| parse_number(name)).collect::<Result<_>>()?;
                let number = |&code: &u32| numbers.get(code as usize).copied().unwrap_or(f64::NAN);
                Ok(categories.codes().iter().map(number).collect())
            }
            Self::Text(texts) => texts.iter().map(|cell| cell.map_or(Ok(f64::NAN), parse_number)).collect(),
        }
    }

    /// The cells as categories. Equal numbers are one category.
    pub fn into_categories(self) -> Categorical {
        match self {
            Self::Numeric(numbers) => Categorical::from_labels(numbers),
            Self::Categorical(categories) => categories,
            Self::Text(texts) => Categorical::from_labels(texts.iter()),
        }
    }

    /// The cells as free text.
    pub fn into_texts(self) -> Texts {
        match self {
            Self::Text(texts) => texts,
            other => other.into_categories().iter().collect(),
        }
    }

    /// The cells coded by `known`, followed by any categories that occur here but not there.
    pub fn into_recoded(self, known: &Levels) -> Result<Categorical> {
        let numeric = matches!(self, Self::Numeric(_));
        let categories = self.into_categories();
        if numeric {
            for name in categories.levels().iter() {
                known.find_number(parse_number(name)?)?;
            }
        }
        Ok(categories.recoded(known))
    }

    pub(crate) fn into_ordinal(self, order: &Levels) -> Result<Categorical> {
        let categories = self.into_recoded(order)?;
        match categories.levels().get(order.len()) {
            Some(stray) => Err(Error::data(format!("the order has no place for {}; add it", quoted(stray)))
                .with_value(stray)),
            None => Ok(categories.ordered(true)),
        }
    }

    pub(crate) fn gathered(&self, rows: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Numeric(numbers) => Self::Numeric(rows.map(|row| numbers[row]).collect()),
            Self::Categorical(categories) => Self::Categorical(categories.gathered(rows)),
            Self::Text(texts) => Self::Text(texts.gathered(rows)),
        }
    }
}

/// Missing cells are equal to each other.
impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.iter().eq(other.iter())
    }
}

pub(crate) fn parse_number(text: &str) -> Result<f64> {
    match text.trim() {
        "" => Ok(f64::NAN),
        digits => digits.parse().map_err(|_| {
            let message = format!("{} is not a number; correct it or leave the cell empty", quoted(text));
            Error::data(message).with_value(text)
        }),
    }
}
