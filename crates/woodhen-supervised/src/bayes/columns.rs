//! Telling a table's numeric columns from its categories.

use woodhen_core::{Categorical, Dataset, Error, Kind, Levels, Matrix, Result, Schema};

use super::Variant;

/// A table's numeric columns as one matrix, and its other columns.
pub(super) struct Columns {
    numeric: Dataset,
    pub numbers: Matrix,
    pub categories: Vec<Categorical>,
}

impl Columns {
    pub fn of(data: &Dataset) -> Result<Self> {
        let counted = data.non_numeric().filter(|(_, kind)| *kind != Kind::Text);
        let counted: Vec<usize> = counted.map(|(column, _)| column).collect();
        let numeric = if counted.is_empty() { data.clone() } else { data.drop_columns(counted.clone())? };
        let categories = counted.iter().map(|&column| Ok(data.column(column)?.into_categories()));
        Ok(Self { numbers: numeric.matrix()?, numeric, categories: categories.collect::<Result<_>>()? })
    }

    /// Refuses the first number that `variant` cannot describe.
    pub fn check(&self, variant: Variant) -> Result<()> {
        let least = variant.least();
        match self.numbers.find(|value| value < least || value == f64::INFINITY) {
            Some((row, column, value)) if value.is_infinite() => {
                Err(self.numeric.not_finite(row, column, value))
            }
            Some((row, column, value)) => {
                Err(negative(&self.numeric.describe_row(row), &self.numeric.names().get(column), value))
            }
            None => Ok(()),
        }
    }
}

impl Variant {
    pub(super) fn least(self) -> f64 {
        if matches!(self, Self::Multinomial | Self::Complement) { 0.0 } else { f64::MIN }
    }
}

pub(super) fn negative(row: &str, column: &str, value: f64) -> Error {
    let cure = "use `NaiveBayes::new` for measurements";
    Error::data(format!("{row} holds {value} where a count is needed; {cure}"))
        .in_column(column)
        .with_value(value)
}

/// The position and levels of each categorical or ordinal column.
pub(super) fn categorical(inputs: &Schema) -> impl Iterator<Item = (usize, &Levels)> {
    inputs.non_numeric().iter().filter_map(|(column, kind)| Some((*column, kind.levels()?)))
}

/// The position of each numeric column.
pub(super) fn numeric(inputs: &Schema) -> impl Iterator<Item = usize> {
    (0..inputs.n_columns()).filter(|&column| *inputs.kind(column) == Kind::Numeric)
}

pub(super) fn n_numeric(inputs: &Schema) -> usize {
    inputs.n_columns() - inputs.non_numeric().len()
}

/// Whether every column that is not numeric has levels, and passes `fits` with its table and their number.
pub(super) fn tables_fit<T>(inputs: &Schema, tables: &[T], fits: impl Fn(&T, usize) -> bool) -> bool {
    let fit = |((_, kind), table): (&(usize, Kind), &T)| kind.levels().is_some_and(|l| fits(table, l.len()));
    tables.len() == inputs.non_numeric().len() && inputs.non_numeric().iter().zip(tables).all(fit)
}

/// What a cell counts, which is nothing if it is missing.
#[inline(always)]
pub(super) fn count(cell: f64) -> f64 {
    if cell > 0.0 { cell } else { 0.0 }
}

#[inline(always)]
pub(super) fn presence(cell: f64) -> f64 {
    f64::from(cell > 0.0)
}
