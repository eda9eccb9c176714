//! Filling missing cells.

mod model;

pub use model::ImputeModel;
use woodhen_core::{Categorical, Dataset, Kind, Result, Training, Transformer, settings};
use woodhen_kernels::{
    moments::Moment,
    sort::{self, Between, NAN_KEY},
};

use crate::columns::too_large;
use crate::numeric::{NumericColumns, numeric_positions};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strategy {
    Mean,
    Median,
    MostFrequent,
    Constant(f64),
}

/// Fills each column's missing cells with one value learned from the training rows.
///
/// The constructor says what fills numeric columns. Categorical and ordinal columns get their most
/// frequent level, the first of any that tie, unless a [`category`](Self::category) is named. Text passes
/// through. A column that was empty in training is kept, filled with 0 or the category `missing`, and
/// noted. Where being missing means something, add [`flags`](Self::flags).
///
/// Fitting takes linear time, or one sort per column for the most frequent number or a weighted median.
/// Transforming copies only the blocks of columns that have gaps.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer, Value};
/// use woodhen_preprocess::Impute;
///
/// let birds = Dataset::from_columns([
///     ("mass", Column::numeric([Some(3000.0), None, Some(3500.0), Some(6000.0)])),
///     ("sex", Column::categorical([Some("male"), Some("female"), None, Some("male")])),
/// ])?;
/// let model = Impute::median().fit(&birds)?;
/// assert_eq!((model.fill("mass")?, model.fill("sex")?), (Value::Number(3500.0), Value::Text("male")));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "SimpleImputer")]
pub struct Impute {
    strategy: Strategy,
    category: Option<String>,
    flags: bool,
}

impl Impute {
    fn new(strategy: Strategy) -> Self {
        Self { strategy, category: None, flags: false }
    }

    /// Fills numeric columns with their mean.
    pub fn mean() -> Self {
        Self::new(Strategy::Mean)
    }

    /// Fills numeric columns with their median.
    pub fn median() -> Self {
        Self::new(Strategy::Median)
    }

    /// Fills numeric columns with their most frequent value, the least of any that tie.
    pub fn most_frequent() -> Self {
        Self::new(Strategy::MostFrequent)
    }

    /// Fills numeric columns with `value`.
    pub fn constant(value: f64) -> Self {
        Self::new(Strategy::Constant(value))
    }

    /// Fills unordered categorical columns with this category, which may be a new one.
    pub fn category(self, name: impl Into<String>) -> Self {
        Self { category: Some(name.into()), ..self }
    }

    /// Whether to append, for each column that had gaps in training, a column `NAME_missing` that is 1
    /// where a cell was filled and 0 elsewhere.
    #[doc(alias = "add_indicator")]
    pub fn flags(self, flags: bool) -> Self {
        Self { flags, ..self }
    }

    /// The fill of each numeric column, or `None` where there is nothing to learn it from.
    fn numbers(&self, columns: &NumericColumns<'_>, moments: &[Moment]) -> Result<Vec<Option<f64>>> {
        match self.strategy {
            Strategy::Mean => {
                Ok(moments.iter().map(|moment| (moment.count() > 0).then(|| moment.mean())).collect())
            }
            Strategy::Median => columns.summaries(|values, weights| {
                Some(sort::quantiles(values, weights, &[0.5], Between::Linear)?[0])
            }),
            Strategy::MostFrequent => columns.summaries(most_frequent_number),
            Strategy::Constant(value) => Ok(vec![Some(value); moments.len()]),
        }
    }

    fn level(&self, cells: &Categorical, weights: Option<&[f64]>) -> Option<String> {
        let mut totals = vec![0.0; cells.levels().len()];
        for (row, &code) in cells.codes().iter().enumerate().filter(|cell| *cell.1 != Categorical::MISSING) {
            totals[code as usize] += weights.map_or(1.0, |weights| weights[row]);
        }
        let frequent = first_heaviest(cells.levels().iter().zip(totals)).cloned();
        match cells.is_ordered() {
            true => frequent,
            false => self.category.clone().or(frequent).or_else(|| Some("missing".into())),
        }
    }
}

impl Transformer for Impute {
    type Model = ImputeModel;

    fn fit(&self, data: &Dataset) -> Result<ImputeModel> {
        if let Strategy::Constant(value) = self.strategy {
            settings::finite("Impute::constant", value)?;
        }
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let columns = NumericColumns::of(&data);
        let moments = columns.moments()?;
        let numbers: Vec<f64> =
            self.numbers(&columns, &moments)?.iter().map(|fill| fill.unwrap_or(0.0)).collect();
        if let Some(column) = numbers.iter().position(|fill| !fill.is_finite()) {
            return Err(too_large(&inputs, column));
        }
        let mut n_missing = vec![0; data.n_columns()];
        numeric_positions(&inputs)
            .for_each(|column| n_missing[column] = data.n_rows() - moments[column].count());
        let mut levels = Vec::new();
        for (column, kind) in inputs.non_numeric() {
            if *kind == Kind::Text {
                levels.push(None);
                continue;
            }
            let cells = data.column(*column)?;
            n_missing[*column] = cells.n_missing();
            levels.push(self.level(&cells.into_categories(), data.weights()));
        }
        let having =
            |least: usize| (0..n_missing.len()).filter(|&column| n_missing[column] >= least).collect();
        let flagged = if self.flags { having(1) } else { vec![] };
        Ok(ImputeModel { inputs, numbers, levels, flagged, empty_columns: having(data.n_rows()) })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

fn most_frequent_number(values: &[f64], weights: Option<&[f64]>) -> Option<f64> {
    let sorted = sort::order(values);
    let runs = sorted.chunk_by(|a, b| a.key() == b.key()).filter(|run| run[0].key() != NAN_KEY);
    first_heaviest(runs.map(|run| {
        let weight = |weights: &[f64]| run.iter().map(|pair| weights[pair.index as usize]).sum();
        (run[0].value(), weights.map_or(run.len() as f64, weight))
    }))
}

fn first_heaviest<T>(weighted: impl Iterator<Item = (T, f64)>) -> Option<T> {
    weighted.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|best| best.0)
}
