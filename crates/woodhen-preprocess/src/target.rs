//! The target and the weights, as steps that learn from them read them.

use woodhen_core::{Column, Dataset, Labels, Result, Training};
use woodhen_kernels::weights::RowWeights;

/// A numeric target with more values than this is a quantity, unless the user says otherwise.
const MOST_CLASSES: usize = 20;

/// How a step reads the target.
///
/// Unless one is given, a target of names, or of at most 20 different whole numbers, is classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    /// Each value is a class.
    Classes,
    /// The values are quantities.
    Numbers,
}

pub(crate) enum Target {
    Classes(Labels),
    Numbers(Vec<f64>),
}

impl Target {
    /// Every row of `data` must have a target.
    pub fn of(data: &Dataset, kind: Option<TargetKind>) -> Result<Self> {
        let numbers = match (kind, data.target()) {
            (Some(kind), _) => kind == TargetKind::Numbers,
            (None, Some(Column::Numeric(values))) => !are_few_and_whole(values),
            (None, _) => false,
        };
        if numbers { data.target_values().map(Self::Numbers) } else { data.labels().map(Self::Classes) }
    }
}

fn are_few_and_whole(values: &[f64]) -> bool {
    let mut seen = Vec::new();
    values.iter().all(|value| {
        if !seen.contains(value) {
            seen.push(*value);
        }
        value.fract() == 0.0 && seen.len() <= MOST_CLASSES
    })
}

/// The rows that have a target, with weights that a statistic can take as counts of rows. Weights that
/// average below 1, such as shares, would make any table look too small to show anything, so they are
/// raised to average 1.
pub(crate) fn counted_rows(data: &Dataset) -> Result<Training> {
    let training = Training::supervised(data)?;
    let Some(weights) = training.data.weights() else { return Ok(training) };
    let mean = weights.iter().sum::<f64>() / weights.len() as f64;
    if mean >= 1.0 {
        return Ok(training);
    }
    let data = training.data.clone().with_weights(weights.iter().map(|weight| weight / mean))?;
    Ok(Training { data, ..training })
}

/// Each row's group and weight, with their totals.
pub(crate) struct Groups<'a> {
    /// `None` if all rows are one group.
    codes: Option<&'a [u32]>,
    pub weights: Option<&'a [f64]>,
    /// The number of rows in each group, and their weight.
    totals: Vec<(usize, f64)>,
}

impl<'a> Groups<'a> {
    /// All the rows together.
    pub fn one(data: &'a Dataset) -> Self {
        let (n_rows, weights) = (data.n_rows(), data.weights());
        let total = weights.total(n_rows);
        Self { codes: None, weights, totals: vec![(n_rows, total)] }
    }

    /// Each of `codes` is below `count`.
    pub fn new(codes: &'a [u32], count: usize, weights: Option<&'a [f64]>) -> Self {
        let mut groups = Self { codes: Some(codes), weights, totals: vec![(0, 0.0); count] };
        for row in 0..codes.len() {
            let (group, weight) = groups.get(row);
            groups.totals[group].0 += 1;
            groups.totals[group].1 += weight;
        }
        groups
    }

    pub fn count(&self) -> usize {
        self.totals.len()
    }

    /// A row's group and weight.
    #[inline]
    pub fn get(&self, row: usize) -> (usize, f64) {
        (self.codes.map_or(0, |codes| codes[row] as usize), self.weights.of_row(row))
    }

    /// Each group's weight outside these rows, which is exactly zero if it has no other row.
    pub fn outside(&self, rows: &[u32]) -> Vec<f64> {
        let mut left = self.totals.clone();
        for &row in rows {
            let (group, weight) = self.get(row as usize);
            left[group] = (left[group].0 - 1, left[group].1 - weight);
        }
        left.into_iter().map(|(rows, weight)| if rows > 0 { weight.max(0.0) } else { 0.0 }).collect()
    }
}
