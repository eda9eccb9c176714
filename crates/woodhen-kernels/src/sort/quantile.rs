use super::{NAN_KEY, Pair, key, order_watched, value};
use crate::watch::{Cancelled, Unwatched, Watch};

/// What a quantile is when it falls between two values. Both give the usual median.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Between {
    /// Interpolates, as NumPy does by default (Hyndman and Fan's definition 7).
    ///
    /// If a weight is below 1, the lightest row counts as one row, so that equal small weights
    /// change nothing.
    Linear,
    /// Takes the first value whose running weight passes the share, or the middle of two values if it
    /// meets the share exactly (Hyndman and Fan's definition 2). Only the weights' ratios matter.
    Averaged,
}

/// Rearranges `keys` so that each of `ranks`, which ascend, holds the key that sorting would put there.
pub fn select(keys: &mut [u64], ranks: &[usize]) {
    select_from(keys, 0, ranks);
}

fn select_from(keys: &mut [u64], first: usize, ranks: &[usize]) {
    let Some(&middle) = ranks.get(ranks.len() / 2) else { return };
    let (below, _, above) = keys.select_nth_unstable(middle - first);
    select_from(below, first, &ranks[..ranks.partition_point(|&rank| rank < middle)]);
    select_from(above, middle + 1, &ranks[ranks.partition_point(|&rank| rank <= middle)..]);
}

/// The quantile at each of `shares`, which lie in `0.0..=1.0`, or `None` if there are no values.
///
/// NaN and values of weight 0 are left out. Weight 2 equals the value twice.
pub fn quantiles(
    values: &[f64],
    weights: Option<&[f64]>,
    shares: &[f64],
    between: Between,
) -> Option<Vec<f64>> {
    quantiles_watched(values, weights, shares, between, &Unwatched).expect("nobody can cancel")
}

/// As [`quantiles`], unless `watch` cancels the sort that weights need.
pub fn quantiles_watched(
    values: &[f64],
    weights: Option<&[f64]>,
    shares: &[f64],
    between: Between,
    watch: &dyn Watch,
) -> Result<Option<Vec<f64>>, Cancelled> {
    assert!(shares.iter().all(|share| (0.0..=1.0).contains(share)), "shares from 0 to 1");
    Ok(match weights {
        None => unweighted(values, shares, between),
        Some(weights) => weighted(&order_watched(values, watch)?, weights, shares, between),
    })
}

/// How far a running weight may miss a share of `total` through rounding alone.
fn slack(total: f64) -> f64 {
    4.0 * f64::EPSILON * total
}

/// The point `fraction` of the way from `low` to `high`, without overflow and exact at the ends.
fn interpolate(low: f64, high: f64, fraction: f64) -> f64 {
    if fraction == 0.0 || low == high {
        low
    } else if fraction == 1.0 {
        high
    } else if (high - low).is_finite() {
        low + (high - low) * fraction
    } else {
        low * (1.0 - fraction) + high * fraction
    }
}

fn unweighted(values: &[f64], shares: &[f64], between: Between) -> Option<Vec<f64>> {
    let mut keys = crate::memory::with_capacity(values.len());
    keys.extend(values.iter().map(|&value| key(value)));
    keys.retain(|&key| key != NAN_KEY);
    let (last, total) = (keys.len().checked_sub(1)?, keys.len() as f64);
    let position = |share: f64| match between {
        Between::Linear => share * last as f64,
        Between::Averaged => {
            let goal = share * total;
            let is_met = (goal - goal.round()).abs() <= slack(total);
            (if is_met { goal.round() - 0.5 } else { goal.floor() }).clamp(0.0, last as f64)
        }
    };
    let positions: Vec<f64> = shares.iter().map(|&share| position(share)).collect();
    let mut ranks: Vec<usize> = positions.iter().flat_map(|at| [*at as usize, at.ceil() as usize]).collect();
    ranks.sort_unstable();
    select(&mut keys, &ranks);
    let read = |at: &f64| interpolate(value(keys[*at as usize]), value(keys[at.ceil() as usize]), at.fract());
    Some(positions.iter().map(read).collect())
}

fn weighted(sorted: &[Pair], weights: &[f64], shares: &[f64], between: Between) -> Option<Vec<f64>> {
    assert_eq!(sorted.len(), weights.len());
    // Each value with the running weight that it completes, summed with Kahan's compensation.
    let mut steps: Vec<(f64, f64)> = Vec::with_capacity(sorted.len());
    let (mut total, mut lost, mut unit) = (0.0, 0.0, 1.0_f64);
    for pair in sorted {
        let weight = weights[pair.index as usize];
        if pair.key() != NAN_KEY && weight > 0.0 {
            let sum = total + (weight - lost);
            (total, lost, unit) = (sum, (sum - total) - (weight - lost), unit.min(weight));
            steps.push((pair.value(), total));
        }
    }
    let last = steps.len().checked_sub(1)?;
    let passing = |goal: f64| steps.partition_point(|step| step.1 <= goal).min(last);
    let quantile = |&share: &f64| match between {
        _ if share == 0.0 => steps[0].0,
        _ if share == 1.0 => steps[last].0,
        Between::Linear => {
            // The mean over a window one row wide, which holds at most two values.
            let start = share * (total - unit);
            let at = passing(start);
            let beyond = (1.0 - (steps[at].1 - start) / unit).clamp(0.0, 1.0);
            interpolate(steps[at].0, steps[last.min(at + 1)].0, beyond)
        }
        Between::Averaged => {
            let (goal, slack) = (share * total, slack(total));
            interpolate(steps[passing(goal - slack)].0, steps[passing(goal + slack)].0, 0.5)
        }
    };
    Some(shares.iter().map(quantile).collect())
}
