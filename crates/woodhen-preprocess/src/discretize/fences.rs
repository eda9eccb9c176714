//! Where the cuts of the best one-dimensional k-means can lie.
//!
//! Each best cut is midway between the means of its two bins, and those means rise with the cuts. So Lloyd's
//! iteration, started from the lowest possible cuts, never passes the best ones, and nor does it from the
//! highest.

use std::ops::RangeInclusive;

use woodhen_core::{Monitor, Result};

/// For each count of bins from 1 to `bins`, how many of the ascending `values` those first bins can hold.
pub(super) fn fences(
    values: &[f64],
    weights: &[f64],
    bins: usize,
    monitor: &Monitor,
) -> Result<Vec<RangeInclusive<usize>>> {
    let (count, middle) = (values.len(), values[values.len() / 2]);
    let points = values.iter().zip(weights).map(|(value, &weight)| (value - middle, weight));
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
