//! Fayyad and Irani's cuts of least entropy, kept while they shorten the description of the classes.
//!
//! Trying every boundary for every cut is quadratic when each cut peels a little off one end. So the
//! boundaries form a tree. Each node knows how far the classes' running weights stray from a straight
//! line across it. The gain is convex in those weights, which bounds it over the whole node, and only
//! nodes that could hold the best cut are opened.

use std::{collections::BinaryHeap, f64::consts::LN_2, ops::Range};

use woodhen_core::{Monitor, Result};
use woodhen_kernels::{memory, sort, watch::pace};

use super::tally::Tally;

/// The boundaries in a leaf.
const LEAF: usize = 16;

pub(super) fn cuts(tally: &Tally, monitor: &Monitor) -> Result<Vec<f64>> {
    let tree = Tree::new(tally, monitor)?;
    let (mut cuts, mut pending) = (Vec::new(), Vec::new());
    pending.push(0..tally.len());
    while let Some(span) = pending.pop() {
        monitor.check()?;
        if let Some((gain, boundary)) = tree.best_cut(&span).0
            && gain > tree.price(&span, boundary)
        {
            cuts.push(tally.cuts[boundary - 1]);
            pending.extend([span.start..boundary, boundary..span.end]);
        }
    }
    sort::floats(&mut cuts);
    Ok(cuts)
}

struct Tree {
    n_classes: usize,
    n_runs: usize,
    /// At each boundary, the weight of each class before it, and then their sum.
    running: Vec<f64>,
    /// For each level from the leaves up, node and class, how far the running weight strays.
    strays: Vec<Vec<f64>>,
}

impl Tree {
    fn new(tally: &Tally, monitor: &Monitor) -> Result<Self> {
        let (n_classes, n_runs) = (tally.n_groups, tally.len());
        let mut running = memory::with_capacity((n_runs + 1) * (n_classes + 1));
        let mut sums = vec![0.0; n_classes + 1];
        running.extend(&sums);
        for (step, run) in tally.weights.chunks_exact(n_classes).enumerate() {
            pace(monitor, step)?;
            sums.iter_mut().zip(run).for_each(|(sum, weight)| *sum += weight);
            sums[n_classes] = sums[..n_classes].iter().sum();
            running.extend(&sums);
        }
        let mut tree = Self { n_classes, n_runs, running, strays: Vec::new() };
        while tree.strays.last().is_none_or(|level| level.len() > n_classes) {
            let level = tree.strays.len();
            let nodes = 0..n_runs.div_ceil(LEAF << level);
            let strays = nodes.flat_map(|node| (0..n_classes).map(move |class| (node, class)));
            let stray = |(node, class)| pace(monitor, node).map(|()| tree.stray(level, node, class));
            let strays = strays.map(stray).collect::<Result<_, _>>()?;
            tree.strays.push(strays);
        }
        Ok(tree)
    }

    #[inline]
    fn at(&self, boundary: usize) -> &[f64] {
        &self.running[boundary * (self.n_classes + 1)..][..=self.n_classes]
    }

    fn span(&self, level: usize, node: usize) -> Range<usize> {
        node * (LEAF << level)..self.n_runs.min((node + 1) * (LEAF << level))
    }

    fn stray(&self, level: usize, node: usize, class: usize) -> f64 {
        let (span, all) = (self.span(level, node), self.n_classes);
        let (from, to) = (self.at(span.start), self.at(span.end));
        let slope = (to[class] - from[class]) / (to[all] - from[all]);
        let off = |boundary: usize| {
            let here = self.at(boundary);
            (here[class] - from[class] - slope * (here[all] - from[all])).abs()
        };
        let Some(below) = level.checked_sub(1) else { return span.map(off).fold(0.0, f64::max) };
        let children = self.strays[below][2 * node * all + class..].iter().step_by(all).take(2);
        off(self.span(below, 2 * node).end) + children.copied().fold(0.0, f64::max)
    }

    /// The nats saved by cutting `span` at `boundary`. With `strays`, the most that could be saved if each
    /// class's weight before the boundary were that much more or less.
    #[inline]
    fn gain(&self, span: &Range<usize>, boundary: usize, strays: Option<&[f64]>) -> f64 {
        let (from, here, to, all) =
            (self.at(span.start), self.at(boundary), self.at(span.end), self.n_classes);
        let total = to[all] - from[all];
        let shares = [(here[all] - from[all]) / total, (to[all] - here[all]) / total];
        let term = |class: usize| {
            let (left, right) = (here[class] - from[class], to[class] - here[class]);
            let side = |weight: f64, share: f64| match weight {
                0.0 => 0.0,
                ..0.0 => f64::INFINITY,
                _ => weight * (weight / ((left + right) * share)).ln(),
            };
            let moved = |by: f64| side(left + by, shares[0]) + side(right - by, shares[1]);
            strays.map_or_else(|| moved(0.0), |strays| moved(strays[class]).max(moved(-strays[class])))
        };
        (0..all).map(term).sum()
    }

    /// The greatest gain within `span` and the first boundary that has it, and how many leaves were opened.
    fn best_cut(&self, span: &Range<usize>) -> (Option<(f64, usize)>, usize) {
        let all = self.n_classes;
        // Rounding in the running weights must not rule out the best boundary.
        let slack = 256.0 * f64::EPSILON * self.at(span.end)[all];
        let (mut best, mut opened): (Option<(f64, usize)>, _) = (None, 0);
        let mut queue = BinaryHeap::from([(u64::MAX, self.strays.len() - 1, 0)]);
        while let Some((bound, level, node)) = queue.pop() {
            if best.is_some_and(|(gain, _)| sort::value(bound) + slack < gain) {
                break;
            }
            let Some(level) = level.checked_sub(1) else {
                let leaf = self.span(0, node);
                for boundary in leaf.start.max(span.start + 1)..leaf.end.min(span.end) {
                    let gain = self.gain(span, boundary, None);
                    let beats = |(most, at): (f64, usize)| gain > most || gain == most && boundary < at;
                    if gain.is_finite() && best.is_none_or(beats) {
                        best = Some((gain, boundary));
                    }
                }
                opened += 1;
                continue;
            };
            for node in [2 * node, 2 * node + 1] {
                let Range { start, end } = self.span(level, node);
                if start > span.start && end < span.end && start < end {
                    let strays = Some(&self.strays[level][node * all..][..all]);
                    let bound = self.gain(span, start, strays).max(self.gain(span, end, strays));
                    queue.push((sort::key(bound), level, node));
                } else if start < span.end && end > span.start {
                    queue.push((u64::MAX, level, node));
                }
            }
        }
        (best, opened)
    }

    /// The nats that it takes to describe a cut.
    fn price(&self, span: &Range<usize>, boundary: usize) -> f64 {
        let describe = |start: usize, end: usize| {
            let weights = self.at(end).iter().zip(self.at(start)).map(|(to, from)| to - from);
            let held = weights.take(self.n_classes).filter(|&weight| weight > 0.0);
            let (classes, total) = (held.clone().count() as f64, held.clone().sum::<f64>());
            let entropy: f64 = held.map(|weight| weight / total * (total / weight).ln()).sum();
            (classes, total, classes * entropy)
        };
        let (classes, total, code) = describe(span.start, span.end);
        // The logarithm of 3^classes - 2, which cannot overflow.
        let choices = classes * 3_f64.ln() + (-(LN_2 - classes * 3_f64.ln()).exp()).ln_1p();
        (total - 1.0).max(1.0).ln() + choices - code
            + describe(span.start, boundary).2
            + describe(boundary, span.end).2
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use woodhen_core::random;

    use super::*;

    fn tree(weights: Vec<f64>, n_groups: usize) -> Tree {
        let tally = Tally { lows: vec![0.0; weights.len() / n_groups], cuts: Vec::new(), weights, n_groups };
        Tree::new(&tally, &Monitor::new()).unwrap()
    }

    #[test]
    fn the_bounds_never_hide_the_best_cut() {
        let mut stream = random::stream(0, 0);
        for round in 0..60 {
            let (runs, classes, period) = (700, 2 + round % 3, [7, 90, 400, 9000][round % 4]);
            let mut weight = |at: usize| {
                let is_favoured = at % classes == at / classes / period % classes;
                let is_held = stream.random_bool(if is_favoured { 0.6 } else { 0.3 });
                if is_held || at.is_multiple_of(classes) && round % 2 == 0 {
                    stream.random_range(0.1..3.0)
                } else {
                    0.0
                }
            };
            let tree = tree((0..runs * classes).map(&mut weight).collect(), classes);
            let span = stream.random_range(0..200)..stream.random_range(300..=runs);
            let gains = (span.start + 1..span.end).map(|boundary| tree.gain(&span, boundary, None));
            assert_eq!(tree.best_cut(&span).0.unwrap().0, gains.fold(0.0, f64::max));
        }
    }

    #[test]
    fn peeling_alternating_runs_opens_few_leaves() {
        let runs = 40_000;
        let tree = tree([30.0, 0.0, 0.0, 30.0].repeat(runs / 2), 2);
        for start in [0, 1, 777, 20_000] {
            let (best, opened) = tree.best_cut(&(start..runs));
            assert!([start + 1, runs - 1].contains(&best.unwrap().1));
            assert!(opened <= 8, "{opened}");
        }
    }
}
