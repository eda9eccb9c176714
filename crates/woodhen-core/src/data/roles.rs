//! The columns that are not features: target, weights, groups and row names.

use std::{borrow::Cow, sync::Arc};

use woodhen_kernels::{memory, reduce::position, weights::RowWeights};

use super::{Categorical, Column, ColumnRef, Dataset, Label, Quantity, Texts, Value, check_length};
use crate::{Error, Labels, Result, display::quoted};

impl Dataset {
    /// Moves a column out of the features to be what is predicted, in place of any earlier target.
    pub fn with_target(self, column: impl Into<ColumnRef>) -> Result<Self> {
        let column = column.into();
        if matches!(&column, ColumnRef::Name(name) if self.target_name() == Some(name)) {
            return Ok(self);
        }
        let (rest, name, cells) = self.take(column)?;
        rest.with_target_column(name, cells)
    }

    /// Sets each row's class: text, numbers or booleans, with `None` where it is unknown.
    pub fn with_labels<L: Label>(self, labels: impl IntoIterator<Item = L>) -> Result<Self> {
        self.with_target_column("target", Column::categorical(labels))
    }

    /// Sets each row's number to predict, with `None` or NaN where it is unknown.
    pub fn with_target_values<N: Quantity>(self, values: impl IntoIterator<Item = N>) -> Result<Self> {
        self.with_target_column("target", Column::numeric(values))
    }

    /// Sets the target to these cells, under this name.
    pub fn with_target_column(self, name: impl Into<String>, cells: Column) -> Result<Self> {
        check_length("target", cells.len(), self.n_rows())?;
        let cells = match cells {
            Column::Text(_) => Column::Categorical(cells.into_categories()),
            cells => cells,
        };
        Ok(Self { target: Some(Arc::new((name.into(), cells))), ..self })
    }

    /// The same rows with no target.
    pub fn without_target(self) -> Self {
        Self { target: None, ..self }
    }

    /// The target's cells.
    pub fn target(&self) -> Option<&Column> {
        self.target.as_deref().map(|(_, cells)| cells)
    }

    /// The target's name.
    pub fn target_name(&self) -> Option<&str> {
        self.target.as_deref().map(|(name, _)| name.as_str())
    }

    pub(crate) fn required_target(&self) -> Result<(&str, &Column)> {
        let absent = || Error::data("the data has no target; choose one with `with_target` or `with_labels`");
        self.target.as_deref().map(|(name, cells)| (name.as_str(), cells)).ok_or_else(absent)
    }

    fn complete_target(&self) -> Result<(&str, &Column)> {
        let (name, cells) = self.required_target()?;
        if cells.n_missing() > 0 {
            let row = self.describe_row(cells.iter().position(|cell| cell == Value::Missing).unwrap_or(0));
            return Err(
                Error::data(format!("{row} has no target; call `labelled_rows` first")).in_column(name)
            );
        }
        Ok((name, cells))
    }

    /// Each row's class, among the classes that occur. Every row must have one.
    pub fn labels(&self) -> Result<Labels> {
        let (name, cells) = self.complete_target()?;
        let refuse = |problem: String| {
            let cure = "use a regressor, or read the column as categorical if these are classes";
            Error::data(format!("{problem}, so it looks like a quantity; {cure}")).in_column(name)
        };
        if let Column::Numeric(numbers) = cells
            && let Some(number) = position(numbers, |number| number.fract() != 0.0).map(|row| numbers[row])
        {
            return Err(refuse(format!("the target holds {number}")).with_value(number));
        }
        let (indices, classes) = cells.clone().into_categories().compacted().into_parts();
        // A table of rows by classes would be quadratic, and there is nothing to learn from it.
        if classes.len() > 1000 && classes.len() > indices.len() / 2 {
            let message = format!(
                "the target has {} classes in {} rows, so it looks like a quantity or an ID; use a regressor or another target",
                classes.len(),
                indices.len()
            );
            return Err(Error::data(message).in_column(name));
        }
        Labels::new(classes, indices)
    }

    /// Each row's target as a finite number. Every row must have one.
    pub fn target_values(&self) -> Result<Vec<f64>> {
        self.target_numbers().map(|numbers| memory::collected(numbers.iter().copied()))
    }

    /// As [`target_values`](Self::target_values), without a copy if the target is stored as numbers.
    pub fn target_numbers(&self) -> Result<Cow<'_, [f64]>> {
        let (name, cells) = self.required_target()?;
        let not_numeric = |error: Error| {
            let value = error.value().unwrap_or_default();
            let message =
                format!("the target holds {}, which is not a number; use a classifier", quoted(value));
            Error::data(message).in_column(name).with_value(value)
        };
        let values = match cells {
            Column::Numeric(numbers) => Cow::Borrowed(&numbers[..]),
            _ => Cow::Owned(cells.clone().into_numbers().map_err(not_numeric)?),
        };
        match position(&values, |value| !value.is_finite()) {
            Some(row) => {
                self.complete_target()?;
                let message =
                    format!("the target of {} is {}; correct it", self.describe_row(row), values[row]);
                Err(Error::data(message).in_column(name).with_value(values[row]))
            }
            None => Ok(values),
        }
    }

    /// Sets each row's weight. Weight 0 equals no row, and weight 2 the row twice.
    pub fn with_weights(self, weights: impl IntoIterator<Item = f64>) -> Result<Self> {
        let weights: Vec<f64> = weights.into_iter().collect();
        check_length("weight", weights.len(), self.n_rows())?;
        if let Some(at) = weights.iter().position(|weight| !(weight.is_finite() && *weight >= 0.0)) {
            let (row, weight) = (self.describe_row(at), weights[at]);
            let message = format!("the weight of {row} is {weight}; weights must be finite and 0 or more");
            return Err(Error::data(message).with_value(weight));
        }
        if weights.iter().sum::<f64>().is_infinite() {
            return Err(Error::data("the weights are too large to add up; scale them down"));
        }
        Ok(Self { weights: Some(Arc::new(weights)), ..self })
    }

    /// Moves a column out of the features to be the rows' weights.
    pub fn with_weight_column(self, column: impl Into<ColumnRef>) -> Result<Self> {
        let (rest, name, cells) = self.take(column.into())?;
        cells
            .into_numbers()
            .and_then(|weights| rest.with_weights(weights))
            .map_err(|error| error.in_column(name))
    }

    /// The same rows, all of weight 1.
    pub fn without_weights(self) -> Self {
        Self { weights: None, ..self }
    }

    /// Each row's weight, if any were set.
    #[inline]
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref().map(Vec::as_slice)
    }

    /// One row's weight, which is 1 if none were set.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights().of_row(row)
    }

    /// The sum of the rows' weights.
    pub fn total_weight(&self) -> f64 {
        self.weights().total(self.n_rows())
    }

    /// Sets each row's group, such as its patient. Splitters keep a group on one side of a split.
    pub fn with_groups<L: Label>(self, groups: impl IntoIterator<Item = L>) -> Result<Self> {
        let groups = Categorical::from_labels(groups);
        check_length("group", groups.len(), self.n_rows())?;
        if let Some(row) = groups.iter().position(|group| group.is_none()) {
            return Err(Error::data(format!("{} has no group; give every row one", self.describe_row(row))));
        }
        Ok(Self { groups: Some(groups), ..self })
    }

    /// Moves a column out of the features to be the rows' groups.
    pub fn with_group_column(self, column: impl Into<ColumnRef>) -> Result<Self> {
        let (rest, name, cells) = self.take(column.into())?;
        rest.with_groups(cells.iter()).map_err(|error| error.in_column(name))
    }

    /// The same rows in no groups.
    pub fn without_groups(self) -> Self {
        Self { groups: None, ..self }
    }

    /// Each row's group, if any were set.
    pub fn groups(&self) -> Option<&Categorical> {
        self.groups.as_ref()
    }

    /// Names each row.
    pub fn with_row_names<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let names: Texts = names.into_iter().map(Some).collect();
        check_length("row name", names.len(), self.n_rows())?;
        Ok(Self { row_names: Some(names), ..self })
    }

    /// Moves a column, such as an ID, out of the features to be the rows' names.
    pub fn with_row_name_column(self, column: impl Into<ColumnRef>) -> Result<Self> {
        let (rest, _, cells) = self.take(column.into())?;
        Ok(Self { row_names: Some(cells.into_texts()), ..rest })
    }

    /// Each row's name, if any were set.
    pub fn row_names(&self) -> Option<&Texts> {
        self.row_names.as_ref()
    }

    fn take(&self, column: ColumnRef) -> Result<(Self, String, Column)> {
        let column = self.positions([column])?[0];
        Ok((self.drop_columns([column])?, self.names().get(column).into_owned(), self.column(column)?))
    }
}
