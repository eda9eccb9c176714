//! Exact quantiles of a source, in memory that does not grow with its rows.
//!
//! Each pass cuts the range that holds a quantile into buckets and keeps the one that it falls in, until that
//! bucket holds one value.

use serde::{Deserialize, Serialize};
use woodhen_core::{Dataset, Error, Result, Source, passes::Pass};
use woodhen_kernels::{
    moments::Moment,
    packed,
    sort::{Between, key, quantiles},
    weights::RowWeights,
};

use crate::numeric::NumericColumns;

/// The quantile at each of `shares` of each column that has values, as [`Between::Linear`] defines it.
pub(crate) fn in_passes(
    source: &Source,
    moments: &[Moment],
    shares: &[f64],
) -> Result<Vec<Option<Vec<f64>>>> {
    // Each search has at least 64 buckets of three numbers, in a few copies.
    let n_searches = moments.iter().filter(|moment| !moment.is_constant()).count() * shares.len();
    let (what, cure) =
        (format_args!("the search for {n_searches} quantiles"), "use the mean, or fewer columns");
    source.monitor().check_memory(what, 4.0 * 64.0 * 24.0 * n_searches as f64, cure)?;
    let mut found =
        Vec::from_iter(moments.iter().map(|one| (one.count() > 0).then(|| vec![one.min(); shares.len()])));
    let mut searches = Vec::new();
    for (column, moment) in moments.iter().enumerate().filter(|(_, moment)| !moment.is_constant()) {
        let window = Window { column, low: moment.min(), high: moment.max() };
        searches.extend((0..shares.len()).map(|share| Search {
            window,
            share,
            below: 0.0,
            next: moment.max(),
        }));
    }
    // Even steps suit most columns, and steps in the keys make sure of an end on any.
    for by_key in [false, true].into_iter().cycle() {
        if searches.is_empty() {
            break;
        }
        let n_buckets = ((1 << 15) / searches.len()).clamp(64, 4096);
        let windows = searches.iter().map(|search| search.window).collect();
        let histograms = source.ask(Narrow { windows, n_buckets, by_key })?;
        let mut open = Vec::new();
        for (search, histogram) in searches.into_iter().zip(histograms) {
            let column = search.window.column;
            // A quantile is the mean over a stretch of weight one row wide, which holds at most two values.
            let unit = histogram.lightest.min(1.0);
            let start = shares[search.share] * (moments[column].weight() - unit);
            let (search, end) = search.narrowed(&histogram, start)?;
            if search.window.low < search.window.high {
                open.push(search);
                continue;
            }
            let beyond = (1.0 - (end - start) / unit).clamp(0.0, 1.0);
            let between = quantiles(&[search.window.low, search.next], None, &[beyond], Between::Linear);
            found[column].iter_mut().zip(between).for_each(|(found, value)| found[search.share] = value[0]);
        }
        searches = open;
    }
    Ok(found)
}

/// A range of one column's values, whose ends occur in it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Window {
    column: usize,
    low: f64,
    high: f64,
}

struct Search {
    window: Window,
    share: usize,
    /// The weight of the values below the window.
    below: f64,
    /// The least value above the window, or else the greatest of all.
    next: f64,
}

impl Search {
    /// Moves to the bucket in which the running weight passes `start`, and gives the weight at its end.
    fn narrowed(mut self, histogram: &Histogram, start: f64) -> Result<(Self, f64)> {
        let Histogram { weights, lows, highs, .. } = histogram;
        let mut held = (0..weights.len()).filter(|&bucket| weights[bucket] > 0.0).peekable();
        while let Some(bucket) = held.next() {
            let end = self.below + weights[bucket];
            if end > start || held.peek().is_none() {
                self.next = held.peek().map_or(self.next, |&following| lows[following]);
                self.window = Window { low: lows[bucket], high: highs[bucket], ..self.window };
                return Ok((self, end));
            }
            self.below = end;
        }
        Err(Error::data("the rows changed between two passes; give a source that reads the same each time"))
    }
}

/// The weight and the least and greatest value in each bucket of a window.
#[derive(Serialize, Deserialize)]
pub(crate) struct Histogram {
    #[serde(with = "packed")]
    weights: Vec<f64>,
    #[serde(with = "packed")]
    lows: Vec<f64>,
    #[serde(with = "packed")]
    highs: Vec<f64>,
    /// Of all the column's rows that have a value.
    lightest: f64,
}

impl Histogram {
    fn add(&mut self, bucket: usize, weight: f64, low: f64, high: f64) {
        self.weights[bucket] += weight;
        (self.lows[bucket], self.highs[bucket]) = (self.lows[bucket].min(low), self.highs[bucket].max(high));
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Narrow {
    /// In order of column.
    windows: Vec<Window>,
    n_buckets: usize,
    by_key: bool,
}

impl Narrow {
    fn histogram(
        &self,
        &Window { low, high, .. }: &Window,
        values: &[f64],
        weights: Option<&[f64]>,
    ) -> Histogram {
        let count = self.n_buckets;
        let (lows, highs) = (vec![f64::INFINITY; count], vec![f64::NEG_INFINITY; count]);
        let mut histogram = Histogram { weights: vec![0.0; count], lows, highs, lightest: 1.0 };
        let (per_unit, key_step) = (count as f64 / (high - low), (key(high) - key(low)) / count as u64 + 1);
        for (row, &value) in values.iter().enumerate().filter(|cell| !cell.1.is_nan()) {
            let weight = weights.of_row(row);
            histogram.lightest = histogram.lightest.min(weight);
            if (low..=high).contains(&value) {
                let bucket = match self.by_key || !per_unit.is_normal() {
                    true => ((key(value) - key(low)) / key_step) as usize,
                    false => (((value - low) * per_unit) as usize).min(count - 1),
                };
                histogram.add(bucket, weight, value, value);
            }
        }
        histogram
    }
}

impl Pass for Narrow {
    const TAG: &'static str = "woodhen.quantiles";
    type Answer = Vec<Histogram>;

    fn answer(&self, batch: &Dataset) -> Result<Vec<Histogram>> {
        let from = |column: usize| self.windows.partition_point(|window| window.column < column);
        let by_column = NumericColumns::of(batch)?.summaries(|column, values, weights| {
            let windows = self.windows[from(column)..from(column + 1)].iter();
            Ok(Some(Vec::from_iter(windows.map(|window| self.histogram(window, values, weights)))))
        })?;
        Ok(by_column.into_iter().flatten().flatten().collect())
    }

    fn merge(&self, ours: &mut Vec<Histogram>, theirs: Vec<Histogram>) -> Result<()> {
        for (ours, theirs) in ours.iter_mut().zip(theirs) {
            ours.lightest = ours.lightest.min(theirs.lightest);
            for (bucket, &weight) in theirs.weights.iter().enumerate() {
                ours.add(bucket, weight, theirs.lows[bucket], theirs.highs[bucket]);
            }
        }
        Ok(())
    }
}
