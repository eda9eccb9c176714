//! Metrics of predicted classes over all classes at once.

use woodhen_core::{Result, role::Classify};
use woodhen_kernels::reduce;

use super::{ClassCounts, Failure, NO_ROWS, Scale, impl_metric, ratio};
use crate::{ClassEvidence, Evidence, evidence::check_length};

fn share(evidence: &ClassEvidence, right: bool) -> Result<f64, Failure> {
    let (truth, predicted) = (evidence.truth(), evidence.predicted());
    let Some(weights) = evidence.weights() else { return plain_share(truth, predicted, right) };
    // The total is summed in the same order as its part, so that the whole is exactly 1.
    let part = reduce::sum_pairs(truth, predicted, Some(weights), |a, b| f64::from((a == b) == right));
    ratio(part, reduce::sum_pairs(truth, predicted, Some(weights), |_, _| 1.0), NO_ROWS)
}

fn plain_share<T: Eq + Sync>(truth: &[T], predicted: &[T], right: bool) -> Result<f64, Failure> {
    let equal = reduce::count_pairs(truth, predicted, T::eq);
    ratio(if right { equal } else { truth.len() - equal } as f64, truth.len() as f64, NO_ROWS)
}

/// The [`Accuracy`] of two slices of classes, which are compared with `==`.
///
/// ```
/// assert_eq!(woodhen_eval::metrics::accuracy(&["kiwi", "weka"], &["kiwi", "kiwi"])?, 0.5);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn accuracy<T: Eq + Sync>(truth: &[T], predicted: &[T]) -> Result<f64> {
    check_length("prediction", predicted.len(), truth.len())?;
    plain_share(truth, predicted, true).map_err(|failure| failure.into_error("accuracy"))
}

/// The share of rows whose class was predicted.
#[derive(Clone, Copy, Debug)]
pub struct Accuracy;
impl_metric!(
    Accuracy,
    Classify,
    |_this, evidence| "accuracy",
    higher = true,
    Labels,
    Scale::ShareOfRows,
    share(evidence, true)
);

/// The share of rows whose class was not predicted: the error rate.
#[derive(Clone, Copy, Debug)]
pub struct ZeroOneLoss;
impl_metric!(
    ZeroOneLoss,
    Classify,
    |_this, evidence| "0-1 loss",
    higher = false,
    Labels,
    Scale::ShareOfRows,
    share(evidence, false)
);

/// The mean recall of the classes that occur, so that a rare class counts as much as a common one.
#[derive(Clone, Copy, Debug)]
pub struct BalancedAccuracy;
impl_metric!(
    BalancedAccuracy,
    Classify,
    |_this, evidence| "balanced accuracy",
    higher = true,
    Labels,
    Scale::UNIT,
    {
        let recalls: Vec<f64> = evidence.class_counts().iter().filter_map(ClassCounts::recall).collect();
        ratio(recalls.iter().sum(), recalls.len() as f64, NO_ROWS)
    }
);

/// The share of agreement beyond chance, then the chance of disagreeing: between truth and prediction,
/// between two true classes, and between two predicted ones.
fn agreement(evidence: &ClassEvidence) -> (f64, [f64; 3]) {
    let counts = evidence.class_counts();
    let right: f64 = counts.iter().map(|class| class.true_positives).sum();
    // Each side is divided by its own total, so that a side with one class has a share of exactly 1.
    let shares = |side: fn(&ClassCounts) -> f64| {
        let total: f64 = counts.iter().map(side).sum();
        counts.iter().map(|class| side(class) / total).collect::<Vec<f64>>()
    };
    let (actual, predicted) = (shares(ClassCounts::actual), shares(ClassCounts::predicted));
    let chance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let by_chance = [chance(&actual, &predicted), chance(&actual, &actual), chance(&predicted, &predicted)];
    (right / evidence.total_weight() - by_chance[0], by_chance.map(|agreeing| 1.0 - agreeing))
}

/// Cohen's kappa: how much of the way from chance agreement to perfect agreement the predictions go.
#[derive(Clone, Copy, Debug)]
pub struct Kappa;
impl_metric!(Kappa, Classify, |_this, evidence| "kappa", higher = true, Labels, Scale::SIGNED, {
    let (beyond_chance, [room, ..]) = agreement(evidence);
    ratio(beyond_chance, room, "only one class is true or predicted")
});

/// The Matthews correlation between true and predicted classes, in Gorodkin's form for any number of them.
#[derive(Clone, Copy, Debug)]
pub struct Matthews;
impl_metric!(
    Matthews,
    Classify,
    |_this, evidence| "Matthews correlation",
    higher = true,
    Labels,
    Scale::SIGNED,
    {
        let (beyond_chance, [_, actual, predicted]) = agreement(evidence);
        ratio(beyond_chance, (actual * predicted).sqrt(), "the true or the predicted class never varies")
    }
);
