//! The first step of every `fit`: keeping the rows that count and remembering the columns.

use super::{Column, Dataset, Kind, Levels, Schema, Value};
use crate::{
    Error, Labels, Result,
    display::{listed, quoted},
    settings,
};

/// A table readied for fitting.
///
/// Rows of weight 0 are gone, and so are rows with no target if one is needed. Categories and classes
/// that no remaining row holds are forgotten, so nothing outside the training rows reaches the model.
/// At least one row and one column remain.
///
/// ```
/// use woodhen_core::{Dataset, Training, ndarray::array};
///
/// let data = Dataset::from(array![[1.0], [2.0], [3.0]]).with_labels([Some("a"), None, Some("b")])?;
/// let training = Training::labelled(&data)?;
/// assert_eq!(training.data.n_rows(), 2);
/// assert_eq!(training.target.indices(), [0, 1]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Training<Y = ()> {
    /// The rows that count. Their weights are positive, and absent if all are 1.
    pub data: Dataset,
    /// What the model keeps, and returns from [`Model::inputs`](crate::Model::inputs).
    pub inputs: Schema,
    /// Each row's target.
    pub target: Y,
}

impl Training<Labels> {
    /// For a classifier.
    pub fn labelled(data: &Dataset) -> Result<Self> {
        let Training { data, inputs, .. } = Training::supervised(data)?;
        Ok(Self { target: data.labels()?, data, inputs })
    }

    /// The total weight of each class.
    pub fn class_totals(&self) -> Vec<f64> {
        self.target.totals(self.data.weights())
    }

    /// Multiplies each row's weight by its class's.
    pub fn with_class_weights(self, class_weights: &ClassWeights) -> Result<Self> {
        if *class_weights == ClassWeights::Equal {
            return Ok(self);
        }
        let declared = self.data.target().and_then(|target| target.kind().levels().cloned());
        let factors = class_weights.factors(self.target.levels(), &self.class_totals(), declared.as_ref())?;
        let weights = self.target.scaled_weights(self.data.weights(), &factors);
        Ok(Self { data: self.data.with_weights(weights)?, ..self })
    }
}

impl Training<Vec<f64>> {
    /// For a regressor.
    pub fn numeric(data: &Dataset) -> Result<Self> {
        let Training { data, inputs, .. } = Training::supervised(data)?;
        Ok(Self { target: data.target_values()?, data, inputs })
    }
}

impl Training {
    /// For a step that does not look at the target.
    pub fn unsupervised(data: &Dataset) -> Result<Self> {
        Self::finish(data, data.weighted_rows()?, 0)
    }

    /// For a wrapper that needs a target of either kind and hands it on.
    pub fn supervised(data: &Dataset) -> Result<Self> {
        let (kept, missing_targets) = data.labelled_rows()?;
        Self::finish(data, kept, missing_targets)
    }

    pub(crate) fn check(data: &Dataset) -> Result<()> {
        match data.n_columns() {
            0 => Err(Error::data("the data has no feature columns to learn from")),
            // A sparse table can be far wider than it is large, and every fit keeps figures for each column.
            width => data.monitor().check_memory(
                format_args!("the statistics of {width} columns"),
                width as f64 * 128.0,
                "hash or select the columns, or number them without gaps",
            ),
        }
    }

    fn finish(given: &Dataset, mut data: Dataset, missing_targets: usize) -> Result<Self> {
        given.monitor().check()?;
        if data.n_rows() == 0 {
            return Err(Error::data(match (given.n_rows(), missing_targets) {
                (0, _) => "the data has no rows to learn from",
                (_, 0) => "every row has weight 0, so there is nothing to learn from",
                _ => "no row has a target, so there is nothing to learn from",
            }));
        }
        Self::check(&data)?;
        if data.weights().is_some_and(|weights| weights.iter().all(|&weight| weight == 1.0)) {
            data = data.without_weights();
        }
        let categorical = data.non_numeric().filter(|(_, kind)| matches!(kind, Kind::Categorical(_)));
        let compacted = categorical.map(|(column, _)| {
            data.monitor().check()?;
            Ok((column, Some(Column::Categorical(data.column(column)?.into_categories().compacted()))))
        });
        let data = data.splice(compacted.collect::<Result<_>>()?)?;
        Ok(Self { inputs: Schema::of(&data).with_missing_targets(missing_targets), data, target: () })
    }
}

impl Dataset {
    /// The positions of the [`weighted_rows`](Self::weighted_rows), ascending.
    pub fn weighted_positions(&self) -> impl Iterator<Item = usize> {
        let weights = self.weights();
        (0..self.n_rows()).filter(move |&row| weights.is_none_or(|weights| weights[row] > 0.0))
    }

    /// The positions of the [`labelled_rows`](Self::labelled_rows), ascending.
    pub fn labelled_positions(&self) -> impl Iterator<Item = usize> {
        let target = self.target();
        self.weighted_positions()
            .filter(move |&row| target.is_some_and(|target| target.get(row) != Value::Missing))
    }

    /// The rows whose weight is not 0.
    pub fn weighted_rows(&self) -> Result<Self> {
        match self.weights() {
            Some(_) => self.select_rows(self.weighted_positions()),
            None => Ok(self.clone()),
        }
    }

    /// The rows that have a target and a weight other than 0, and how many more lack only the target.
    pub fn labelled_rows(&self) -> Result<(Self, usize)> {
        let weighted = self.weighted_rows()?;
        let (_, target) = weighted.required_target()?;
        match target.n_missing() {
            0 => Ok((weighted, 0)),
            missing => {
                let labelled = (0..weighted.n_rows()).filter(|&row| target.get(row) != Value::Missing);
                Ok((weighted.select_rows(labelled)?, missing))
            }
        }
    }
}

/// How much each class counts in fitting, on top of the rows' own weights.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ClassWeights {
    /// Rows count as they are.
    #[default]
    Equal,
    /// Every class gets the same total weight, and the grand total is unchanged.
    Balanced,
    /// The named classes get these positive weights, and the others 1.
    Given(Vec<(String, f64)>),
}

impl ClassWeights {
    /// What multiplies the weights of each of `classes`, whose rows weigh `totals`. A weight for a class
    /// that is only `declared` is no mistake, since a fold may lack a class that the whole table has.
    pub fn factors(&self, classes: &Levels, totals: &[f64], declared: Option<&Levels>) -> Result<Vec<f64>> {
        let mut factors = vec![1.0; classes.len()];
        match self {
            Self::Equal => {}
            Self::Balanced => {
                let share = totals.iter().sum::<f64>() / totals.len() as f64;
                factors.iter_mut().zip(totals).for_each(|(factor, total)| *factor = share / total);
            }
            Self::Given(given) => {
                for (class, weight) in given {
                    settings::positive(&format!("the weight of class {}", quoted(class)), *weight)?;
                    match classes.find(class) {
                        Some(class) => factors[class] = *weight,
                        None if declared.is_some_and(|declared| declared.find(class).is_some()) => {}
                        None => {
                            let (name, classes) = (quoted(class), listed(classes.iter()));
                            let message =
                                format!("there is no class {name} to weight; the classes are {classes}");
                            return Err(Error::setting(message).with_value(class));
                        }
                    }
                }
            }
        }
        Ok(factors)
    }
}

impl<S: Into<String>, const N: usize> From<[(S, f64); N]> for ClassWeights {
    fn from(weights: [(S, f64); N]) -> Self {
        Self::Given(weights.into_iter().map(|(class, weight)| (class.into(), weight)).collect())
    }
}
