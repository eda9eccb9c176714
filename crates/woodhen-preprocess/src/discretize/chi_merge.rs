//! ChiMerge: merging the neighbouring intervals that a chi-squared test tells apart least.

use statrs::distribution::{ChiSquared, ContinuousCDF};
use woodhen_core::{Monitor, Result};

use super::tally::Tally;

/// An expected count divides as if it were at least this, so that one stray row cannot look significant.
const LEAST_EXPECTED: f64 = 0.5;

#[derive(Clone, Copy)]
pub(super) enum Stop {
    Significant(f64),
    Bins(usize),
}

pub(super) fn cuts(tally: Tally, stop: Stop, monitor: &Monitor) -> Result<Vec<f64>> {
    let (count, width) = (tally.len(), tally.n_groups);
    let Tally { cuts, mut weights, .. } = tally;
    let (threshold, fewest) = match stop {
        Stop::Significant(level) => {
            let present =
                (0..width).filter(|&class| weights[class..].iter().step_by(width).any(|&w| w > 0.0));
            (critical_value(level, present.count().max(2) - 1), 1)
        }
        Stop::Bins(bins) => (f64::MAX, bins),
    };
    let score = |weights: &[f64], left: usize, right: usize| {
        chi_squared(&weights[left * width..][..width], &weights[right * width..][..width])
    };
    // An interval goes by its first run. Entry `i` of the tournament is the boundary before run `i + 1`.
    let mut boundaries = Tournament::new((1..count).map(|run| score(&weights, run - 1, run)));
    let mut links: Vec<(u32, u32)> = (0..count as u32).map(|run| (run.saturating_sub(1), run + 1)).collect();
    for merges in 0..count.saturating_sub(fewest) {
        if merges % (1 << 12) == 0 {
            monitor.check()?;
        }
        let (least, boundary) = boundaries.least();
        if least > threshold {
            break;
        }
        let right = boundary + 1;
        let (left, after) = (links[right].0 as usize, links[right].1 as usize);
        (0..width).for_each(|class| weights[left * width + class] += weights[right * width + class]);
        links[left].1 = after as u32;
        boundaries.set(boundary, f64::INFINITY);
        if after < count {
            links[after].0 = left as u32;
            boundaries.set(after - 1, score(&weights, left, after));
        }
        if left > 0 {
            boundaries.set(left - 1, score(&weights, links[left].0 as usize, left));
        }
    }
    Ok(cuts.into_iter().zip(&boundaries.levels[0]).filter(|cut| cut.1.is_finite()).map(|cut| cut.0).collect())
}

/// A class that neither interval holds adds nothing.
#[inline]
fn chi_squared(left: &[f64], right: &[f64]) -> f64 {
    let (left_total, right_total) = (left.iter().sum::<f64>(), right.iter().sum::<f64>());
    let total = left_total + right_total;
    let term = |(&a, &b): (&f64, &f64)| {
        let excess = (a * right_total - b * left_total) / total;
        let expected = |side: f64| ((a + b) * side / total).max(LEAST_EXPECTED);
        excess * excess * (expected(left_total).recip() + expected(right_total).recip())
    };
    let sum: f64 = left.iter().zip(right).map(term).sum();
    // Dropping the last few bits makes equal scores tie whatever the order of the classes.
    f64::from_bits((sum.to_bits() + 0x800) & !0xfff).min(f64::MAX)
}

/// The score that chance passes with probability `level`. Searching the tail keeps tiny levels accurate.
fn critical_value(level: f64, freedom: usize) -> f64 {
    let distribution = ChiSquared::new(freedom as f64).expect("at least one degree of freedom");
    let (mut low, mut high) = (0.0_f64, 2000.0 + 4.0 * freedom as f64);
    for _ in 0..60 {
        let middle = low.midpoint(high);
        *(if distribution.sf(middle) > level { &mut low } else { &mut high }) = middle;
    }
    high
}

/// Scores that can change, and the first of the least of them.
struct Tournament {
    /// The scores, then the least of each `FAN` of those, and so on up to one group.
    levels: Vec<Vec<f64>>,
}

impl Tournament {
    /// One group fills a cache line.
    const FAN: usize = 8;

    fn new(scores: impl Iterator<Item = f64>) -> Self {
        let (mut levels, mut level) = (Vec::new(), Vec::from_iter(scores));
        loop {
            level.resize(level.len().max(1).next_multiple_of(Self::FAN), f64::INFINITY);
            let above: Vec<f64> = level.as_chunks().0.iter().map(Self::least_of).collect();
            levels.push(level);
            if above.len() == 1 {
                return Self { levels };
            }
            level = above;
        }
    }

    #[inline(always)]
    fn least_of(group: &[f64; Self::FAN]) -> f64 {
        let less = |a: f64, b: f64| if a < b { a } else { b };
        let [a, b, c, d] = std::array::from_fn(|at| less(group[at], group[at + 4]));
        less(less(a, c), less(b, d))
    }

    fn least(&self) -> (f64, usize) {
        let least = Self::least_of(&self.levels[self.levels.len() - 1].as_chunks().0[0]);
        let descend = |group: usize, level: &Vec<f64>| {
            let scores: &[f64; Self::FAN] = &level.as_chunks().0[group];
            let matches = (0..Self::FAN).fold(0_u32, |mask, at| mask | u32::from(scores[at] == least) << at);
            group * Self::FAN + matches.trailing_zeros() as usize
        };
        (least, self.levels.iter().rev().fold(0, descend))
    }

    fn set(&mut self, mut at: usize, mut score: f64) {
        for level in &mut self.levels {
            if std::mem::replace(&mut level[at], score) == score {
                break;
            }
            at /= Self::FAN;
            score = Self::least_of(&level.as_chunks().0[at]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_match_the_tables() {
        for (level, freedom, value) in
            [(0.05, 1, 3.841), (0.05, 2, 5.991), (0.1, 2, 4.605), (0.001, 25, 52.62)]
        {
            assert!((critical_value(level, freedom) - value).abs() < 1e-3);
        }
        assert!((critical_value(1e-100, 2) - 200.0 * 10_f64.ln()).abs() < 1e-6);
    }
}
