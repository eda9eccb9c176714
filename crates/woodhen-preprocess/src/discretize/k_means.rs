//! Exact k-means in one dimension.
//!
//! The least error of the first `end` values in `k` bins is the least, over each `start` of the last bin,
//! of that bin's error plus the least error of the first `start` values in `k - 1` bins. The best start
//! never falls as `end` rises, so halving the ends also divides the starts. Only the ends within
//! [`fences`] are tried.

use std::ops::Range;

use woodhen_core::{Monitor, Result, check_dense_budget};

use super::{between, fences::fences, tally::Tally};

/// Fewer ends than this are not worth a task, or a look at the monitor.
const ENDS_PER_TASK: usize = 1 << 13;

pub(super) fn cuts(tally: &Tally, bins: usize, monitor: &Monitor) -> Result<Vec<f64>> {
    let count = tally.len();
    if count <= bins {
        return Ok(tally.cuts.clone());
    }
    check_dense_budget(count, bins / 2, "use fewer bins, or `Discretize::equal_frequency`")?;
    // A power of two keeps the squares in range and changes no digit.
    let largest = tally.lows[0].abs().max(tally.lows[count - 1].abs());
    let scale = 2.0_f64.powi(-(largest.log2() as i32).clamp(-1000, 1000));
    let values: Vec<f64> = tally.lows.iter().map(|value| value * scale).collect();
    let points = Points { values: &values, weights: &tally.weights };

    let mut errors = vec![0.0; count + 1];
    let mut sums = Sums::default();
    for (at, error) in errors[1..].iter_mut().enumerate() {
        sums = sums.joined(points.sums(at..at + 1));
        *error = sums.error();
    }
    let (fences, mut starts) = (fences(&values, &tally.weights, bins, monitor)?, Vec::new());
    for pair in fences.windows(2) {
        monitor.check()?;
        let (reach, ends) = ((*pair[0].start(), *pair[0].end()), pair[1].clone());
        let (mut next, mut best) = (vec![0.0; ends.clone().count()], vec![0; ends.clone().count()]);
        let shared = points.sums(reach.1 + 1..ends.start() - 1);
        Layer { points, before: &errors, monitor }.solve(*ends.start(), &mut next, &mut best, reach, shared);
        errors[ends.clone()].copy_from_slice(&next);
        starts.push((*ends.start(), best));
    }
    monitor.check()?;

    let mut edges = vec![count];
    starts.iter().rev().for_each(|(first, best)| edges.push(best[edges[edges.len() - 1] - first] as usize));
    edges.push(0);
    edges.reverse();
    let mean = |span: &[usize]| points.sums(span[0]..span[1]).mean() / scale;
    let cut = |edges: &[usize]| {
        let (last, first) = (tally.lows[edges[1] - 1], tally.lows[edges[1]]);
        between(mean(&edges[..2]), mean(&edges[1..])).clamp(last.next_up(), first)
    };
    Ok(edges.windows(3).map(cut).collect())
}

/// The weight of some neighbouring values, and their weighted distances below the greatest of them and the
/// squares of those. Measuring from within keeps the error accurate however far the values are from zero.
#[derive(Clone, Copy, Default)]
struct Sums {
    top: f64,
    weight: f64,
    distances: f64,
    squares: f64,
}

impl Sums {
    #[inline(always)]
    fn add_below(&mut self, value: f64, weight: f64) {
        let distance = self.top - value;
        self.weight += weight;
        self.distances += weight * distance;
        self.squares += weight * distance * distance;
    }

    /// These values together with some greater ones.
    #[inline(always)]
    fn joined(self, above: Self) -> Self {
        if above.weight == 0.0 {
            return self;
        }
        let shift = above.top - self.top;
        Self {
            top: above.top,
            weight: above.weight + self.weight,
            distances: above.distances + self.distances + self.weight * shift,
            squares: above.squares + self.squares + shift * (2.0 * self.distances + self.weight * shift),
        }
    }

    #[inline(always)]
    fn error(&self) -> f64 {
        self.squares - self.distances * (self.distances / self.weight)
    }

    fn mean(&self) -> f64 {
        self.top - self.distances / self.weight
    }
}

#[derive(Clone, Copy)]
struct Points<'a> {
    values: &'a [f64],
    weights: &'a [f64],
}

impl Points<'_> {
    #[inline(always)]
    fn sums(&self, span: Range<usize>) -> Sums {
        if span.is_empty() {
            return Sums::default();
        }
        let mut sums = Sums { top: self.values[span.end - 1], ..Sums::default() };
        let points = self.values[span.clone()].iter().zip(&self.weights[span]);
        points.for_each(|(&value, &weight)| sums.add_below(value, weight));
        sums
    }
}

/// The search for one more bin.
struct Layer<'a> {
    points: Points<'a>,
    /// The least error of each number of values with one bin fewer.
    before: &'a [f64],
    monitor: &'a Monitor,
}

impl Layer<'_> {
    /// Fills in the error and the best start for each end from `first` on. The starts lie from `low` to
    /// `high`, both included, and `shared` sums any values after `high` and before `first - 1`.
    /// It recurses by halves.
    fn solve(
        &self,
        first: usize,
        errors: &mut [f64],
        starts: &mut [u32],
        reach: (usize, usize),
        shared: Sums,
    ) {
        let (low, high) = reach;
        let is_large = errors.len() > ENDS_PER_TASK;
        if errors.is_empty() || is_large && self.monitor.check().is_err() {
            return;
        }
        let (half, points) = (errors.len() / 2, self.points);
        let (end, unshared) = (first + half, (high + 1).max(first - 1));
        let tail = shared.joined(points.sums(unshared..end));
        let mut sums = Sums { top: points.values[end - 1], ..tail };
        let (mut least, mut best) = (f64::INFINITY, low);
        for start in (low..=high.min(end - 1)).rev() {
            sums.add_below(points.values[start], points.weights[start]);
            let error = self.before[start] + sums.error();
            if error <= least {
                (least, best) = (error, start);
            }
        }
        (errors[half], starts[half]) = (least, best as u32);
        if half == 0 {
            return;
        }
        let left_shared = points.sums(best + 1..(high + 1).min(first - 1)).joined(shared);
        let (errors, starts) = (errors.split_at_mut(half), starts.split_at_mut(half));
        let mut left = || self.solve(first, errors.0, starts.0, (low, best), left_shared);
        let mut right = || self.solve(end + 1, &mut errors.1[1..], &mut starts.1[1..], (best, high), tail);
        if is_large {
            rayon::join(left, right);
        } else {
            left();
            right();
        }
    }
}
