//! From decision values to a class, probabilities and ranking scores.

use serde::{Deserialize, Serialize};
use woodhen_core::ClassScores;
use woodhen_kernels::{elementwise, reduce};

use super::problem::Problem;

/// How the classes are divided among two-class machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Scheme {
    /// One for each pair of classes, positive for the later one. Two classes always use this.
    Pairs,
    /// One for each class, positive for it and negative for the rest.
    Rest,
}

impl Scheme {
    pub fn n_machines(self, n_classes: usize) -> usize {
        match self {
            Self::Pairs => n_classes * (n_classes - 1) / 2,
            Self::Rest => n_classes,
        }
    }

    /// Each machine's negative class, if it has just one, and its positive class.
    pub fn sides(self, n_classes: usize) -> Vec<(Option<usize>, usize)> {
        match self {
            Self::Pairs => {
                (0..n_classes).flat_map(|a| (a + 1..n_classes).map(move |b| (Some(a), b))).collect()
            }
            Self::Rest => (0..n_classes).map(|class| (None, class)).collect(),
        }
    }

    /// Writes one row's probabilities and scores, and returns its class. It overwrites `values`.
    pub fn decide(
        self,
        values: &mut [f64],
        slopes: &[f64],
        probabilities: &mut [f64],
        scores: &mut [f64],
    ) -> usize {
        let class = match self {
            Self::Pairs => by_pairs(values, slopes, probabilities, scores),
            Self::Rest => {
                // One slope for all, so that probabilities keep the order of the decision values.
                let slope = slopes.iter().sum::<f64>() / slopes.len() as f64;
                scores.copy_from_slice(values);
                values
                    .iter_mut()
                    .for_each(|value| *value = (-slope * *value).clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS));
                elementwise::exp(values);
                probabilities.iter_mut().zip(values).for_each(|(share, odds)| *share = (1.0 + *odds).recip());
                ClassScores::top(scores)
            }
        };
        let total: f64 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|share| *share /= total);
        keep_on_top(class, probabilities);
        class
    }
}

const MAX_LOG_ODDS: f64 = 600.0;

/// Votes as LIBSVM does, and couples the pairs' odds by the rule of Price et al. (1994).
fn by_pairs(values: &mut [f64], slopes: &[f64], probabilities: &mut [f64], scores: &mut [f64]) -> usize {
    fn for_pairs(values: &[f64], tallies: &mut [f64], shares: impl Fn(f64) -> (f64, f64)) {
        tallies.fill(0.0);
        let mut rest = values;
        for first in 0..tallies.len() {
            let (own, later);
            (own, rest) = rest.split_at(tallies.len() - first - 1);
            later = &mut tallies[first + 1..];
            let mut tally = 0.0;
            for (later, &value) in later.iter_mut().zip(own) {
                let shares = shares(value);
                (tally, *later) = (tally + shares.0, *later + shares.1);
            }
            tallies[first] += tally;
        }
    }
    for_pairs(values, scores, |value| if value > 0.0 { (0.0, 1.0) } else { (1.0, 0.0) });
    let (class, first_value) = (ClassScores::top(scores), values[0]);
    values
        .iter_mut()
        .zip(slopes)
        .for_each(|(value, slope)| *value = (*value * slope).clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS));
    elementwise::exp(values);
    for_pairs(values, scores, |odds| (odds, odds.recip()));
    for (share, odds_against) in probabilities.iter_mut().zip(&mut *scores) {
        (*share, *odds_against) = ((1.0 + *odds_against).recip(), -odds_against.ln());
    }
    if let [negative, positive] = scores {
        (*negative, *positive) = (-first_value, first_value);
    }
    class
}

/// Levels `class` with the more probable classes, changing as little as possible, and tips it ahead.
fn keep_on_top(class: usize, probabilities: &mut [f64]) {
    let (own, mut level) = (probabilities[class], probabilities[class]);
    if ClassScores::top(probabilities) == class {
        return;
    }
    for _ in 0..probabilities.len() {
        let above = probabilities.iter().filter(|&&share| share > level);
        let (sum, count) = above.fold((own, 1.0), |(sum, count), share| (sum + share, count + 1.0));
        if sum / count <= level {
            break;
        }
        level = sum / count;
    }
    probabilities.iter_mut().for_each(|share| *share = share.min(level));
    probabilities[class] = level.next_up();
}

/// The slope of the sigmoid through the origin that best fits the training rows, with Platt's (1999)
/// smoothed targets. Those rows look easier than new ones will, so the slope is capped.
pub(super) fn fit_slope(problem: &Problem, residuals: &[f64], bias: f64) -> f64 {
    const LEAST: f64 = 0.01;
    const GREATEST: f64 = 5.0;
    const CHUNK: usize = 4096;
    if !problem.classifies {
        return 0.0;
    }
    let margin = |at: usize| problem.targets[at] * (problem.targets[at] - residuals[at] + bias);
    let (mut totals, mut widest) = ([0.0; 2], 0.0_f64);
    for (at, &target) in problem.targets.iter().enumerate() {
        totals[usize::from(target > 0.0)] += problem.weights[at];
        widest = widest.max(margin(at).abs());
    }
    let doubts = totals.map(|total| (total + 2.0).recip());
    let (mut slope, greatest) = (0.0, GREATEST / widest.clamp(1e-9, 1.0));
    // The likelihood's derivative is convex, so Newton's method climbs to its root from zero.
    for _ in 0..30 {
        let part = |span: std::ops::Range<usize>| {
            let mut odds: Vec<f64> = span.clone().map(|at| slope * margin(at)).collect();
            elementwise::exp(&mut odds);
            span.zip(odds).fold((0.0, 0.0), |(rise, curvature), (at, odds)| {
                let (wrong, margin, weight) = ((1.0 + odds).recip(), margin(at), problem.weights[at]);
                let doubt = doubts[usize::from(problem.targets[at] > 0.0)];
                (
                    rise + weight * (wrong - doubt) * margin,
                    curvature + weight * wrong * (1.0 - wrong) * margin * margin,
                )
            })
        };
        let (rise, curvature) = reduce::in_order(residuals.len(), CHUNK, part, |a, b| (a.0 + b.0, a.1 + b.1));
        let change = rise / curvature;
        if change.is_nan() {
            break;
        }
        slope += change;
        if change.abs() <= 1e-4 * slope || !(0.0..greatest).contains(&slope) {
            break;
        }
    }
    slope.clamp(LEAST, greatest)
}
