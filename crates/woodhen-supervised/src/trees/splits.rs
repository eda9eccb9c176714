//! The rules for splits that every learner shares.

use std::cmp::Ordering;

use woodhen_kernels::trees::{Split, Test};

/// Stands for missing cells in a list of categories.
pub(super) const MISSING: u32 = u32::MAX;

/// The best subset of hundreds of categories fits any target, noise included. So the gain of a column with
/// more than this many is discounted by [`beyond_chance`].
pub(super) const MOST_UNDISCOUNTED: usize = 16;

/// The share of a difference `found` between categories that is over three deviations above its mean by chance.
pub(super) fn beyond_chance(found: f64, mean: f64, deviation: f64) -> f64 {
    let bar = mean + 3.0 * deviation;
    if found > bar { 1.0 - bar / found } else { 0.0 }
}

/// A threshold that `low` is not above and `high` is. A missing `high` lets every number pass.
pub(super) fn between(low: f64, high: f64) -> f64 {
    match low.midpoint(high) {
        _ if high.is_nan() => f64::INFINITY,
        middle if middle < high => middle,
        _ => low,
    }
}

/// How the training rows of a node were parted.
#[derive(Clone, Debug)]
pub(super) enum Parting {
    /// Numbers above `threshold` went right. Missing cells have a side if there were any.
    Numbers { threshold: f64, missing_right: Option<bool> },
    /// The categories on each side.
    Categories([Vec<u32>; 2]),
}

impl Parting {
    /// The split, which sends whatever the node never met to the heavier side, and whether its sides are
    /// the other way round.
    pub fn into_split(self, column: usize, left_weight: f64, right_weight: f64) -> (Split, bool) {
        match self {
            Self::Numbers { threshold, missing_right } => {
                let missing_right = missing_right.unwrap_or(right_weight > left_weight);
                (Split { column, test: Test::Above(threshold), missing_right }, false)
            }
            Self::Categories([left, right]) => {
                let by_first_category = || left.iter().min().cmp(&right.iter().min());
                let swapped =
                    right_weight.total_cmp(&left_weight).then_with(by_first_category) == Ordering::Greater;
                let mut lighter = if swapped { left } else { right };
                lighter.sort_unstable();
                let missing_right = lighter.pop_if(|last| *last == MISSING).is_some();
                (Split { column, test: Test::Among(lighter), missing_right }, swapped)
            }
        }
    }
}
