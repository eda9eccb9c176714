//! Where the cuts of the best one-dimensional k-means can lie.
//!
//! Each best cut is midway between the means of its two bins, and those means rise with the cuts. So Lloyd's
//! iteration, started from the lowest possible cuts, never passes the best ones, and nor does it from the
//! highest.

use std::ops::RangeInclusive;

use woodhen_core::{Monitor, Result};
use woodhen_kernels::linalg::unit_scale;

/// For each count of bins from 1 to `bins`, how many of the ascending `values` those first bins can hold.
pub(super) fn fences(
    values: &[f64],
    weights: &[f64],
    bins: usize,
    monitor: &Monitor,
) -> Result<Vec<RangeInclusive<usize>>> {
    let (count, middle) = (values.len(), values[values.len() / 2]);
    // Values are near 1 at most, so with weights that are too, no sum overflows.
    let unit = unit_scale(weights.iter().copied().fold(0.0, f64::max));
    let points = values.iter().zip(weights).map(|(value, weight)| (value - middle, weight * unit));
    let lows = least_edges(points.clone(), bins, monitor)?;
    let highs = least_edges(points.rev().map(|(value, weight)| (-value, weight)), bins, monitor)?;
    Ok((1..=bins).map(|bin| lows[bin]..=count - highs[bins - bin]).collect())
}

/// Positions that the `bins + 1` edges of the best bins are not below.
fn least_edges(
    points: impl Iterator<Item = (f64, f64)>,
    bins: usize,
    monitor: &Monitor,
) -> Result<Vec<usize>> {
    let (mut values, mut running, mut total) = (Vec::new(), vec![(0.0, 0.0)], (0.0, 0.0));
    for (value, weight) in points {
        total = (total.0 + weight, total.1 + weight * value);
        values.push(value);
        running.push(total);
    }
    let count = values.len();
    // More than a bin's sum and its weight can together lose to rounding.
    let doubt = 8.0 * f64::EPSILON * count as f64 * total.0 * values[count - 1].max(-values[0]);
    let least_mean = |start: usize, end: usize| {
        let (weight, sum) = (running[end].0 - running[start].0, running[end].1 - running[start].1);
        // A bin whose weight is lost in the total's rounding gets minus infinity.
        (sum - doubt) / weight
    };
    let mut edges = Vec::from_iter((0..bins).chain([count]));
    // Many bins settle slowly. Past this, the sweeps would cost much of what they can save.
    for _ in 0..count / 16 {
        monitor.check()?;
        let mut has_moved = false;
        for at in (1..bins).rev() {
            let [before, edge, after] = [edges[at - 1], edges[at], edges[at + 1]];
            let border = least_mean(before, edge).midpoint(least_mean(edge, after));
            edges[at] += values[edge..after - 1].partition_point(|&value| value < border);
            has_moved |= edges[at] > edge;
        }
        if !has_moved {
            break;
        }
    }
    Ok(edges)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_cut_is_narrowly_fenced_whatever_the_weights() {
        let even = Vec::from_iter((0..1000).map(|at| f64::from(at) / 1000.0));
        let halves = fences(&even, &[1.0; 1000], 2, &Monitor::new()).unwrap();
        assert!(halves[0].contains(&500) && halves[0].clone().count() < 5 && halves[1] == (1000..=1000));

        let (values, weights) =
            ([&even[..40], &[1.7, 1.9, 1.91]].concat(), [&[1.0; 40][..], &[4e307; 3]].concat());
        assert!(fences(&values, &weights, 2, &Monitor::new()).unwrap()[0].contains(&41));
    }
}
