//! What steps ask of a source about its numeric columns.

use serde::{Deserialize, Serialize};
use woodhen_core::{
    DENSE_BUDGET_BYTES, Dataset, Error, ErrorKind, Monitor, Result, Source, check_budget,
    passes::{Catalog, Census, Pass},
};
use woodhen_kernels::{
    moments::Moment,
    sort::{self, NAN_KEY},
};

use crate::{decompose::MeasureCovariance, numeric::NumericColumns, quantiles::Narrow};

/// Adds this crate's passes to `catalog`.
pub fn register_passes(catalog: Catalog) -> Catalog {
    catalog
        .register::<Measure>()
        .register::<CountValues>()
        .register::<Narrow>()
        .register::<MeasureCovariance>()
}

/// The categories of the columns that have them, and the moment of each numeric one.
pub(crate) fn measure(source: &Source) -> Result<(Census, Vec<Moment>)> {
    source.ask(Measure)
}

#[derive(Serialize, Deserialize)]
struct Measure;

impl Pass for Measure {
    const TAG: &'static str = "woodhen.moments";
    type Answer = (Census, Vec<Moment>);

    fn answer(&self, batch: &Dataset) -> Result<Self::Answer> {
        Ok((Census::of(batch)?, NumericColumns::of(batch)?.moments()?))
    }

    fn merge(&self, ours: &mut Self::Answer, theirs: Self::Answer) -> Result<()> {
        ours.0.merge(&theirs.0)?;
        ours.1.iter_mut().zip(&theirs.1).for_each(|(ours, theirs)| ours.merge(theirs));
        Ok(())
    }
}

/// A column's distinct values, ascending, each with the weight of its rows.
pub(crate) type ValueCounts = Vec<(f64, f64)>;

pub(crate) fn count_values(
    values: &[f64],
    weights: Option<&[f64]>,
    monitor: &Monitor,
) -> Result<ValueCounts> {
    let sorted = sort::order_watched(values, monitor)?;
    let runs = sorted.chunk_by(|a, b| a.key() == b.key()).filter(|run| run[0].key() != NAN_KEY);
    let count = |run: &[sort::Pair]| {
        let weight = |weights: &[f64]| run.iter().map(|pair| weights[pair.index as usize]).sum();
        (run[0].value(), weights.map_or(run.len() as f64, weight))
    };
    Ok(runs.map(count).collect())
}

/// As [`measure`], with the values of each column counted too.
#[derive(Serialize, Deserialize)]
pub(crate) struct CountValues;

impl Pass for CountValues {
    const TAG: &'static str = "woodhen.value_counts";
    type Answer = ((Census, Vec<Moment>), Vec<ValueCounts>);

    fn answer(&self, batch: &Dataset) -> Result<Self::Answer> {
        let counts = NumericColumns::of(batch)?
            .summaries(|_, values, weights| count_values(values, weights, batch.monitor()).map(Some))?;
        Ok((Measure.answer(batch)?, counts.into_iter().map(Option::unwrap_or_default).collect()))
    }

    fn merge(&self, (measured, ours): &mut Self::Answer, theirs: Self::Answer) -> Result<()> {
        const MOST_VALUES: usize = 1 << 20;
        Measure.merge(measured, theirs.0)?;
        for (column, (ours, theirs)) in ours.iter_mut().zip(theirs.1).enumerate() {
            ours.extend(theirs);
            ours.sort_by(|a, b| a.0.total_cmp(&b.0));
            ours.dedup_by(|next, kept| {
                kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
                next.0 == kept.0
            });
            if ours.len() > MOST_VALUES {
                let message = format!(
                    "over {MOST_VALUES} different values cannot be counted; impute the mean or median"
                );
                return Err(
                    Error::new(ErrorKind::Limit, message).in_column(measured.0.inputs().names().get(column))
                );
            }
        }
        let n_values: usize = ours.iter().map(Vec::len).sum();
        let what = format_args!("the counts of {n_values} different values");
        check_budget(what, 16.0 * n_values as f64, DENSE_BUDGET_BYTES, "impute the mean or median")
    }
}
