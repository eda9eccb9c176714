//! Tests of whether learners really differ.

use serde::Serialize;
use statrs::distribution::{Binomial, ChiSquared, ContinuousCDF, DiscreteCDF, StudentsT};
use woodhen_core::{Error, Result};

use crate::{
    ClassificationReport, Evidence, Report, Scored,
    metrics::{Metric, undefined},
    score::{mean, variance},
};

fn check_paired<R: Scored>(first: &Report<R>, second: &Report<R>) -> Result<()> {
    let same_rows = first.rows() == second.rows() && first.spans().eq(second.spans());
    match same_rows && first.evidence().same_truth(second.evidence()) {
        true => Ok(()),
        false => Err(Error::data(
            "the two reports tested different rows; use the same data, splitter and seed for both",
        )),
    }
}

/// The result of [`corrected_t_test`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The mean over folds of the first learner's score less the second's.
    pub mean: f64,
    /// The t statistic.
    pub statistic: f64,
    /// The two-sided chance of so large a difference between equally good learners.
    pub p_value: f64,
}

/// The corrected resampled t-test (Nadeau and Bengio, 2003) of two cross-validations on the same folds.
///
/// Folds share training rows, so the plain paired t-test finds differences that are not there. This one
/// widens the variance to allow for that.
pub fn corrected_t_test<R: Scored>(
    first: &Report<R>,
    second: &Report<R>,
    metric: impl Metric<R>,
) -> Result<Difference> {
    check_paired(first, second)?;
    let scores = [first.score(&metric)?, second.score(&metric)?];
    let pairs = scores[0].folds.iter().zip(&scores[1].folds);
    let differences: Vec<f64> = pairs.filter_map(|(&first, &second)| Some(first? - second?)).collect();
    // The folds must measure what the scores do. On one row, balanced accuracy is only accuracy.
    let (overall, by_fold) = (scores[0].value - scores[1].value, mean(&differences).unwrap_or(0.0));
    let rounding = 1e-9 * (scores[0].value.abs() + scores[1].value.abs());
    let alike = (overall - by_fold).abs() <= rounding || first.has_fold_scores() && overall * by_fold > 0.0;
    if !alike {
        return Err(undefined(
            "the t-test",
            &format!("the folds are too small or uneven to measure {} alone", metric.name()),
        ));
    }
    let test = || {
        let (count, mean) = (differences.len() as f64, mean(&differences)?);
        let error = (variance(&differences)? * (1.0 / count + first.test_to_training_ratio()?)).sqrt();
        let statistic = if mean == 0.0 { 0.0 } else { mean / error };
        Some(Difference {
            mean,
            statistic,
            p_value: 2.0 * StudentsT::new(0.0, 1.0, count - 1.0).ok()?.sf(statistic.abs()),
        })
    };
    test()
        .ok_or_else(|| undefined("the t-test", "fewer than two folds have a finite score from both learners"))
}

/// The result of [`mcnemar`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct McNemar {
    /// The rows that only the first classifier got right.
    pub only_first: usize,
    /// The rows that only the second got right.
    pub only_second: usize,
    /// The exact two-sided chance of so uneven a split between equally good classifiers.
    pub p_value: f64,
}

/// McNemar's exact test of two classifiers on the same rows, taken to be independent.
///
/// It counts rows, not weights. A row that was tested more than once counts the first time only.
pub fn mcnemar(first: &ClassificationReport, second: &ClassificationReport) -> Result<McNemar> {
    check_paired(first, second)?;
    let mut seen = std::collections::HashSet::new();
    let (mut only_first, mut only_second) = (0, 0);
    for at in (0..first.evidence().n_rows()).filter(|&at| seen.insert(first.rows()[at])) {
        let right = (first.evidence().is_right(at), second.evidence().is_right(at));
        only_first += usize::from(right == (true, false));
        only_second += usize::from(right == (false, true));
    }
    let coin = Binomial::new(0.5, (only_first + only_second) as u64).expect("a half is a probability");
    Ok(McNemar {
        only_first,
        only_second,
        p_value: (2.0 * coin.cdf(only_first.min(only_second) as u64)).min(1.0),
    })
}

/// The result of [`friedman`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Friedman {
    /// Each learner's mean rank over the data sets, where 1 is best.
    pub mean_ranks: Vec<f64>,
    /// The chi-squared statistic, corrected for ties.
    pub statistic: f64,
    /// The chance of ranks so uneven among equally good learners. It is rough with few data sets.
    pub p_value: f64,
}

/// Friedman's test of whether learners differ across data sets (Demšar, 2006), given a row of merits for
/// each data set, in which higher is better.
///
/// ```
/// let test = woodhen_eval::friedman(&[vec![0.9, 0.8, 0.7], vec![0.6, 0.5, 0.5]])?;
/// assert_eq!(test.mean_ranks, [1.0, 2.25, 2.75]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn friedman(merits: &[Vec<f64>]) -> Result<Friedman> {
    let n_learners = merits.first().map_or(0, Vec::len);
    if merits.len() < 2 || n_learners < 2 {
        return Err(undefined("Friedman's test", "it needs at least two learners and two data sets"));
    }
    if merits.iter().any(|row| row.len() != n_learners || row.iter().any(|merit| merit.is_nan())) {
        return Err(Error::data("every data set must have a score from every learner"));
    }
    let (middle, count) = ((n_learners + 1) as f64 / 2.0, merits.len() as f64);
    let (mut sums, mut spread) = (vec![0.0; n_learners], 0.0);
    for row in merits {
        for (sum, merit) in sums.iter_mut().zip(row) {
            let (better, tied) = (
                row.iter().filter(|other| *other > merit).count(),
                row.iter().filter(|other| *other == merit).count(),
            );
            let rank = better as f64 + (tied + 1) as f64 / 2.0;
            *sum += rank;
            spread += (rank - middle).powi(2);
        }
    }
    let (freedom, unevenness) =
        ((n_learners - 1) as f64, sums.iter().map(|sum| (sum - count * middle).powi(2)).sum::<f64>());
    let statistic = if spread > 0.0 { freedom * unevenness / spread } else { 0.0 };
    let p_value = ChiSquared::new(freedom).expect("at least one degree of freedom").sf(statistic);
    Ok(Friedman { mean_ranks: sums.iter().map(|sum| sum / count).collect(), statistic, p_value })
}

/// Holm's adjustment of p-values, so that the chance of any false finding among them stays at the level.
pub(super) fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (vec![0.0; order.len()], 0.0_f64);
    for (place, &test) in order.iter().enumerate() {
        highest = highest.max(p_values[test] * (order.len() - place) as f64).min(1.0);
        adjusted[test] = highest;
    }
    adjusted
}
