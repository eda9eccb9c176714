//! Confidence intervals for a report's scores.

use std::collections::BTreeMap;

use rand::Rng;
use rayon::prelude::*;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use woodhen_core::{Result, random, settings};

use super::Report;
use crate::{
    Evidence, Score, Scored,
    metrics::{Metric, Scale, undefined},
    score::{defined, mean, variance},
};

const RESAMPLES: u64 = 1000;

/// A range of values, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    /// Whether `value` lies in it.
    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Seeing no variation in a sample does not show that there is none.
    fn unless_certain(self) -> Option<Self> {
        (self.low < self.high).then_some(self)
    }

    fn hull(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| Self { low: self.low.min(other.low), high: self.high.max(other.high) })
    }
}

impl<R: Scored> Report<R> {
    /// A confidence interval for a metric, at a `level` such as 0.95.
    ///
    /// Over folds it is the corrected resampled t interval of Nadeau and Bengio (2003), which allows for
    /// their training rows overlapping. On one test set or leave-one-out it is a seeded percentile
    /// bootstrap of the rows, or of the groups if there are any. For accuracy it is never narrower than
    /// Wilson's binomial interval, so a perfect score on a few rows is not called certain. Any other metric
    /// that does not vary at all has no interval.
    pub fn interval(&self, metric: impl Metric<R>, level: f64) -> Result<Interval> {
        settings::proper_share("the confidence level", level)?;
        let score = self.score(&metric)?;
        let interval = match self.quick_interval(&metric, &score, level) {
            Some(interval) => interval,
            None => self.bootstrap(&metric, level)?.hull(self.wilson(&metric, score.value, level)),
        };
        interval.unless_certain().ok_or_else(|| {
            undefined(&format!("the interval of {}", metric.name()), "the score never varies here")
        })
    }

    /// The interval, if it needs no resampling.
    pub(super) fn quick_interval(
        &self,
        metric: &dyn Metric<R>,
        score: &Score,
        level: f64,
    ) -> Option<Interval> {
        let wilson = self.wilson(metric, score.value, level);
        if !self.has_fold_scores() {
            return wilson.filter(|_| self.groups.is_none());
        }
        let folds = defined(&score.folds);
        let count = folds.len() as f64;
        let (least, most) = match metric.scale() {
            Scale::ShareOfRows => (0.0, 1.0),
            Scale::Between(least, most) => (least, most),
            Scale::Total => (f64::NEG_INFINITY, f64::INFINITY),
        };
        // A total over all folds is their mean times their number, and so is its error.
        let unit = if metric.scale() == Scale::Total { count / self.tested.passes() } else { 1.0 };
        let error = unit * (variance(&folds)? * (1.0 / count + self.test_to_training_ratio()?)).sqrt();
        let reach = error * StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.5 + level / 2.0);
        Interval { low: (score.value - reach).max(least), high: (score.value + reach).min(most) }
            .hull(wilson)
            .unless_certain()
    }

    fn wilson(&self, metric: &dyn Metric<R>, share: f64, level: f64) -> Option<Interval> {
        if metric.scale() != Scale::ShareOfRows {
            return None;
        }
        // Uneven weights count as fewer rows (Kish), and a row that is tested again is not a new one.
        let unevenness = self.evidence().weights().map_or(Some(1.0), |weights| {
            let typical = mean(weights)?;
            mean(&Vec::from_iter(weights.iter().map(|weight| (weight / typical).powi(2))))
        });
        let (rows, z) =
            (self.distinct_rows as f64 / unevenness?, Normal::standard().inverse_cdf(0.5 + level / 2.0));
        let centre = (share * rows + z * z / 2.0) / (rows + z * z);
        let reach = z * (share * (1.0 - share) * rows + z * z / 4.0).sqrt() / (rows + z * z);
        Some(Interval { low: (centre - reach).clamp(0.0, share), high: (centre + reach).clamp(share, 1.0) })
    }

    fn bootstrap(&self, metric: &dyn Metric<R>, level: f64) -> Result<Interval> {
        let mut units: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (at, &row) in self.rows.iter().enumerate() {
            units.entry(self.groups.as_ref().map_or(row, |groups| groups[at] as usize)).or_default().push(at);
        }
        let units: Vec<Vec<usize>> = units.into_values().collect();
        let passes = if metric.scale() == Scale::Total { self.tested.passes() } else { 1.0 };
        let resample = |round: u64| {
            self.monitor.check().ok()?;
            let mut stream = random::stream(0, round);
            let drawn = (0..units.len()).flat_map(|_| &units[stream.random_range(0..units.len())]);
            Some(self.evidence().select(&Vec::from_iter(drawn.copied())).score(metric).ok()? / passes)
        };
        let mut scores: Vec<f64> = (0..RESAMPLES).into_par_iter().filter_map(resample).collect();
        self.monitor.check()?;
        if units.len() < 2 || scores.len() < RESAMPLES as usize / 2 {
            return Err(undefined(
                &format!("the interval of {}", metric.name()),
                "too few rows or groups were tested",
            ));
        }
        scores.sort_by(f64::total_cmp);
        let tail = ((1.0 - level) / 2.0 * scores.len() as f64) as usize;
        Ok(Interval { low: scores[tail], high: scores[scores.len() - 1 - tail] })
    }
}
