//! How much a fitted model relies on each column.

use std::fmt;

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;
use woodhen_core::{Dataset, Features, Result, display::Table, random, role::Predictor, settings};

use crate::{
    Evidence, Scored,
    metrics::{Metric, Needs, undefined},
    score::{figure, figure_or_dash, mean, variance},
    validate::{check_evidence, labelled},
};

/// How much worse a model does when one column is shuffled.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Importance {
    /// The column's name.
    pub column: String,
    /// The mean worsening of the metric. It is positive for a column that helps, whichever way the metric runs.
    pub worsening: f64,
    /// Its standard deviation over the shuffles, if there were at least two.
    pub deviation: Option<f64>,
}

/// The result of [`permutation_importance`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Importances {
    /// The metric's name.
    pub metric: String,
    /// Its value with nothing shuffled.
    pub baseline: f64,
    /// Every input column, the most important first.
    pub columns: Vec<Importance>,
}

/// Measures how much worse any fitted model does on `data` when each of its input columns is shuffled,
/// `repeats` times over (Breiman, 2001).
///
/// Give it rows that the model has not seen. Columns that repeat one another hide each other's importance.
/// It costs one prediction of `data` for each column and repeat.
pub fn permutation_importance<R: Scored, M: Predictor<R>>(
    model: &M,
    data: &Dataset,
    metric: impl Metric<R>,
    repeats: usize,
    seed: u64,
) -> Result<Importances> {
    settings::between("the number of repeats", repeats, 1, 10_000)?;
    let data = model.inputs().align(&labelled(&model.inputs().with_target_of(data)?)?.0)?;
    let (truth, rows, width) = (R::truth(&data)?, Vec::from_iter(0..data.n_rows()), data.n_columns());
    check_evidence::<R>(&data, &truth, rows.len() as f64, metric.needs())?;
    let score = |data: &Dataset| {
        let evidence = match metric.needs() {
            Needs::Labels => R::pair_targets(truth.clone(), model.predicted_targets(data)?)?,
            needs => R::pair(&truth, &rows, model.prediction(data)?, needs)?.0,
        };
        let score = evidence.score(&metric)?;
        if score.is_finite() {
            Ok(score)
        } else {
            Err(undefined("permutation importance", &format!("{} is infinite", metric.name())))
        }
    };
    let (baseline, task) = (score(&data)?, data.monitor().task("permutation importance", width * repeats));
    let measure = |column: usize| {
        let (mut stream, mut order) = (random::stream(seed, column as u64), rows.clone());
        // Copied out of its table, the column is small enough to be shuffled in cache.
        let mut alone = Features::new();
        for (_, block) in data.select_columns([column])?.blocks() {
            alone.push_block(data.names().slice(column..column + 1), block);
        }
        let alone = Dataset::new(data.n_rows(), alone)?;
        let mut worsenings = Vec::new();
        for _ in 0..repeats {
            order.shuffle(&mut stream);
            let mut features = Features::new();
            features
                .keep(&data, 0..column)
                .keep(&alone.select_rows(order.iter().copied())?, 0..1)
                .keep(&data, column + 1..width);
            let change = score(&data.with_features(features)?)? - baseline;
            worsenings.push(if metric.higher_is_better() { 0.0 - change } else { change });
            task.advance(1)?;
        }
        let (worsening, deviation) = (mean(&worsenings).unwrap_or(0.0), variance(&worsenings).map(f64::sqrt));
        Ok(Importance { column: data.names().get(column).into_owned(), worsening, deviation })
    };
    let mut columns: Vec<Importance> = (0..width).into_par_iter().map(measure).collect::<Result<_>>()?;
    columns.sort_by(|a, b| b.worsening.total_cmp(&a.worsening));
    Ok(Importances { metric: metric.name(), baseline, columns })
}

impl fmt::Display for Importances {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Worsening of {} from {} when a column is shuffled", self.metric, figure(self.baseline))?;
        let rows = self
            .columns
            .iter()
            .map(|found| [found.column.clone(), figure(found.worsening), figure_or_dash(found.deviation)]);
        Table::new(["column", "worsening", "sd"]).rows(rows).fmt(f)
    }
}
