//! Solves a large problem a few hundred multipliers at a time (Joachims, 1999).
//!
//! Each round optimises a working set of the worst violators, and then brings every residual up to date
//! with the kernel rows of the multipliers that moved. Once most rows look settled, the rest are packed
//! into a smaller problem. The full problem always has the last word, so shrinking is only a guess.

use woodhen_core::Result;
use woodhen_kernels::{
    memory::Aligned,
    svm::{Precision, STRIP, Subproblem},
};

use super::gram::{Gram, Source};
use crate::svm::problem::{Dual, Meter};

/// The size of a working set, whose kernel values should fit a core's own cache.
const WORKING_SIZE: usize = 512;

/// What all the levels of one solve share.
pub(super) struct Run<'a> {
    pub steps: usize,
    pub limit: usize,
    pub meter: Meter<'a>,
    /// About the violation at a cold start.
    pub scale: f64,
    pub tolerance: f64,
}

/// The rows that are still in play, at one depth of shrinking.
pub(super) struct Level<'a, T> {
    gram: Gram<'a, T>,
    /// The working set, newest first.
    recent: Vec<usize>,
    /// The ascending positions whose kernel values `square` holds.
    working: Vec<usize>,
    square: Aligned<T>,
}

impl<'a, T: Precision> Level<'a, T> {
    pub fn new(source: Source<'a>, rows: Vec<usize>) -> Result<Self> {
        let size = Self::working_size(rows.len());
        let square = Aligned::zeroed(size * size.next_multiple_of(STRIP));
        let reused = size < rows.len();
        Ok(Self { gram: Gram::new(source, rows, reused)?, recent: Vec::new(), working: Vec::new(), square })
    }

    fn working_size(n_rows: usize) -> usize {
        if n_rows <= WORKING_SIZE * 3 / 2 { n_rows } else { WORKING_SIZE }
    }

    /// Computes the residuals afresh.
    pub fn recompute(&mut self, dual: &mut Dual, targets: &[f64]) -> Result<()> {
        let support: Vec<_> =
            dual.multipliers.iter().copied().enumerate().filter(|term| term.1 != 0.0).collect();
        dual.residuals.copy_from_slice(targets);
        self.gram.subtract(&support, &mut dual.residuals)
    }

    /// Improves `dual`, and says whether its violation came within the tolerance.
    pub fn solve(&mut self, dual: &mut Dual, run: &mut Run<'_>) -> Result<bool> {
        // A violation that is as small as rounding may wander for ever.
        const PATIENCE: usize = 200;
        let (mut least, mut rounds_since_least) = (f64::INFINITY, 0);
        loop {
            let (top, bottom) = dual.extremes();
            let violation = top - bottom;
            run.meter.report(violation / run.scale, run.tolerance / run.scale)?;
            (least, rounds_since_least) =
                if violation < least { (violation, 0) } else { (least, rounds_since_least + 1) };
            let is_rounding = violation < 1e-9 * run.scale && rounds_since_least > PATIENCE;
            if violation <= run.tolerance || !violation.is_finite() || is_rounding || run.steps >= run.limit {
                return Ok(violation <= run.tolerance);
            }
            let (positions, multipliers) = match self.unsettled(dual, top, bottom) {
                Some(positions) => {
                    let (rows, mut part) =
                        (positions.iter().map(|&at| self.gram.rows[at]).collect(), dual.select(&positions));
                    Level::<T>::new(self.gram.source, rows)?.solve(&mut part, run)?;
                    (positions, part.multipliers)
                }
                None => self.optimise_working_set(dual, (top, bottom), run),
            };
            let mut changes = Vec::new();
            for (at, multiplier) in positions.into_iter().zip(multipliers) {
                if multiplier != dual.multipliers[at] {
                    changes.push((at, multiplier - std::mem::replace(&mut dual.multipliers[at], multiplier)));
                }
            }
            if changes.is_empty() {
                return Ok(false);
            }
            self.gram.subtract(&changes, &mut dual.residuals)?;
        }
    }

    /// The rows that could still move, if they are few enough to be worth packing.
    fn unsettled(&self, dual: &Dual, top: f64, bottom: f64) -> Option<Vec<usize>> {
        if dual.len() == Self::working_size(dual.len()) || self.gram.is_worth_keeping_whole() {
            return None;
        }
        let could_move = |&at: &usize| {
            let (above, below) = dual.slopes(at);
            (above >= bottom) | (below <= top)
        };
        // Large problems must halve, so that all the packed copies together are no larger than the first.
        let most = if self.gram.is_large() { dual.len() / 2 } else { dual.len() * 7 / 10 };
        let is_worthwhile = (0..dual.len()).filter(could_move).count() <= most;
        is_worthwhile.then(|| (0..dual.len()).filter(could_move).collect())
    }

    /// The positions of the next working set, and their improved multipliers.
    fn optimise_working_set(
        &mut self,
        dual: &Dual,
        (top, bottom): (f64, f64),
        run: &mut Run<'_>,
    ) -> (Vec<usize>, Vec<f64>) {
        let is_whole = dual.len() == Self::working_size(dual.len());
        let positions = if is_whole { (0..dual.len()).collect() } else { self.select(dual) };
        if positions != self.working {
            self.gram.write_square(&positions, &mut self.square);
            self.working.clone_from(&positions);
        }
        let Dual { limits, mut multipliers, mut residuals, epsilon } = dual.select(&positions);
        residuals.iter_mut().for_each(|residual| *residual -= top.midpoint(bottom));
        // The rows outside the working set will spoil a precise answer.
        let (aim, most_steps) =
            if is_whole { (0.0, 100_000) } else { ((top - bottom) / 10.0, 4 * positions.len()) };
        let problem = Subproblem {
            kernel: &self.square[..positions.len() * positions.len().next_multiple_of(STRIP)],
            residuals: &residuals,
            limits: &limits,
            epsilon,
            tolerance: aim.max(0.9 * run.tolerance),
            max_steps: most_steps.min(run.limit - run.steps),
        };
        run.steps += T::optimise(&problem, &mut multipliers);
        (positions, multipliers)
    }

    /// The newest free members of the last working set, which stop the rounds from undoing each other,
    /// and the rows that most want to rise and to fall.
    fn select(&mut self, dual: &Dual) -> Vec<usize> {
        let size = Self::working_size(dual.len());
        self.recent.retain(|&at| dual.is_free(at));
        self.recent.truncate(size * 3 / 8);
        let mut is_taken = vec![false; dual.len()];
        self.recent.iter().for_each(|&at| is_taken[at] = true);
        let room = size - self.recent.len();
        let rising = greatest(room / 2, &mut is_taken, |at| dual.slopes(at).0);
        let falling = greatest(room - rising.len(), &mut is_taken, |at| -dual.slopes(at).1);
        self.recent.splice(0..0, rising.into_iter().chain(falling));
        let mut positions = self.recent.clone();
        positions.sort_unstable();
        positions
    }
}

/// Takes up to `count` positions of greatest finite `key`, the earlier on a tie.
fn greatest(count: usize, is_taken: &mut [bool], key: impl Fn(usize) -> f64) -> Vec<usize> {
    let keep_best = |kept: &mut Vec<(f64, usize)>| {
        let last = *kept.select_nth_unstable_by(count - 1, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))).1;
        kept.truncate(count);
        last.0
    };
    let (mut kept, mut threshold) = (Vec::with_capacity(3 * count), f64::NEG_INFINITY);
    for (at, &is_taken) in is_taken.iter().enumerate() {
        let key = key(at);
        if key > threshold && !is_taken {
            kept.push((key, at));
            if kept.len() == 3 * count {
                threshold = keep_best(&mut kept);
            }
        }
    }
    if kept.len() > count {
        keep_best(&mut kept);
    }
    kept.iter().for_each(|entry| is_taken[entry.1] = true);
    kept.into_iter().map(|entry| entry.1).collect()
}
