//! Filling missing cells.

mod model;

pub use model::ImputeModel;
use woodhen_core::{Dataset, Kind, Result, Source, Training, Transformer, passes::Census, settings};
use woodhen_kernels::{
    moments::Moment,
    sort::{self, Between},
};

use crate::{
    columns::too_large,
    numeric::{NumericColumns, numeric_positions},
    passes::{CountValues, count_values, measure},
    quantiles,
};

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

    fn check(&self) -> Result<()> {
        match self.strategy {
            Strategy::Constant(value) => settings::finite("Impute::constant", value),
            _ => Ok(()),
        }
    }

    /// `found` holds each column's median or most frequent number, if that is the strategy.
    fn model(&self, census: &Census, moments: &[Moment], found: &[Option<f64>]) -> Result<ImputeModel> {
        let (inputs, n_rows) = (census.inputs(), census.n_rows());
        let fill = |(column, moment): (usize, &Moment)| match self.strategy {
            Strategy::Constant(value) => value,
            _ if moment.count() == 0 => 0.0,
            Strategy::Mean => moment.mean(),
            Strategy::Median | Strategy::MostFrequent => found[column].unwrap_or(0.0),
        };
        let numbers: Vec<f64> = moments.iter().enumerate().map(fill).collect();
        if let Some(column) = numbers.iter().position(|fill| !fill.is_finite()) {
            return Err(too_large(&inputs, column));
        }
        let mut n_missing = vec![0; inputs.n_columns()];
        numeric_positions(&inputs).for_each(|column| n_missing[column] = n_rows - moments[column].count());
        let mut levels = Vec::new();
        for (column, kind) in inputs.non_numeric() {
            let frequent =
                || first_heaviest(census.weights(*column).filter(|level| level.1 > 0.0)).map(String::from);
            levels.push(match kind {
                Kind::Text => None,
                Kind::Ordinal(order) => frequent().or_else(|| order.first().cloned()),
                _ => self.category.clone().or_else(frequent).or_else(|| Some("missing".into())),
            });
            n_missing[*column] = if *kind == Kind::Text { 0 } else { census.n_missing(*column) };
        }
        let having =
            |least: usize| (0..n_missing.len()).filter(|&column| n_missing[column] >= least).collect();
        let flagged = if self.flags { having(1) } else { vec![] };
        Ok(ImputeModel { inputs, numbers, levels, flagged, empty_columns: having(n_rows) })
    }
}

impl Transformer for Impute {
    type Model = ImputeModel;

    fn fit(&self, data: &Dataset) -> Result<ImputeModel> {
        self.check()?;
        let data = Training::unsupervised(data)?.data;
        let columns = NumericColumns::of(&data)?;
        let moments = columns.moments()?;
        let found = match self.strategy {
            Strategy::Median => columns.summaries(|_, values, weights| {
                Ok(sort::quantiles_watched(values, weights, &[0.5], Between::Linear, data.monitor())?
                    .map(|found| found[0]))
            })?,
            Strategy::MostFrequent => columns.summaries(|_, values, weights| {
                Ok(first_heaviest(count_values(values, weights, data.monitor())?.into_iter()))
            })?,
            Strategy::Mean | Strategy::Constant(_) => Vec::new(),
        };
        self.model(&Census::of(&data)?, &moments, &found)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<ImputeModel> {
        self.check()?;
        let ((census, moments), counts) = match self.strategy {
            Strategy::MostFrequent => source.ask(CountValues)?,
            _ => (measure(source)?, Vec::new()),
        };
        let found: Vec<Option<f64>> = match self.strategy {
            Strategy::Median => quantiles::in_passes(source, &moments, &[0.5])?
                .into_iter()
                .map(|found| Some(found?[0]))
                .collect(),
            _ => counts.into_iter().map(|counts| first_heaviest(counts.into_iter())).collect(),
        };
        self.model(&census, &moments, &found)
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

fn first_heaviest<T>(weighted: impl Iterator<Item = (T, f64)>) -> Option<T> {
    weighted.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|best| best.0)
}
