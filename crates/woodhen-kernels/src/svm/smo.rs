//! Sequential minimal optimisation on a problem whose kernel matrix is at hand.
//!
//! It maximises `t·β - ε |β|₁ - ½ βᵀKβ` with each `β` within its [`Limits`] and their sum unchanged. Each
//! step raises one multiplier and lowers another, chosen by the second-order rule of Fan, Chen and Lin
//! (2005). A multiplier's residual is `t - Kβ`.

use fearless_simd::prelude::*;

use super::Precision;
use crate::memory::Aligned;

/// The interval of one multiplier. It contains zero.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The least value.
    pub lower: f64,
    /// The greatest value.
    pub upper: f64,
}

impl Limits {
    /// What to add to the residual for the objective's slope just above `multiplier`; minus infinity
    /// if it cannot rise.
    #[inline]
    pub fn above(self, multiplier: f64, epsilon: f64) -> f64 {
        let offset = if multiplier < 0.0 { epsilon } else { -epsilon };
        if multiplier < self.upper { offset } else { f64::NEG_INFINITY }
    }

    /// What to add to the residual for the objective's slope just below `multiplier`; infinity if it
    /// cannot fall.
    #[inline]
    pub fn below(self, multiplier: f64, epsilon: f64) -> f64 {
        let offset = if multiplier > 0.0 { -epsilon } else { epsilon };
        if multiplier > self.lower { offset } else { f64::INFINITY }
    }

    /// Whether `multiplier` is neither zero nor at a limit, so that its row lies on the margin.
    #[inline]
    pub fn is_free(self, multiplier: f64) -> bool {
        (multiplier != 0.0) & (self.lower < multiplier) & (multiplier < self.upper)
    }
}

/// What [`Precision::optimise`] solves.
#[derive(Clone, Copy, Debug)]
pub struct Subproblem<'a, T> {
    /// A padded row of kernel values for each multiplier.
    pub kernel: &'a [T],
    /// Each multiplier's residual, less any one constant. Precision is best near zero.
    pub residuals: &'a [f64],
    /// Each multiplier's interval.
    pub limits: &'a [Limits],
    /// The half width of a regression's tube; zero to classify.
    pub epsilon: f64,
    /// It stops when no pair's slopes differ by more than this.
    pub tolerance: f64,
    /// It also stops after this many steps.
    pub max_steps: usize,
}

pub(super) struct State<T> {
    residuals: Aligned<T>,
    above: Aligned<T>,
    below: Aligned<T>,
    diagonal: Aligned<T>,
    /// Each position as a float, to travel beside the values in a search.
    positions: Aligned<T>,
    least_curvature: T,
}

impl<T: Precision> State<T> {
    pub(super) fn new(problem: &Subproblem<'_, T>, multipliers: &[f64]) -> Self {
        let (len, stride) = (multipliers.len(), problem.kernel.len() / multipliers.len());
        let padded = |padding: f64, value: &dyn Fn(usize) -> f64| {
            let mut values = Aligned::zeroed(stride);
            let value = |at| T::from_f64(if at < len { value(at) } else { padding });
            values.iter_mut().enumerate().for_each(|(at, out)| *out = value(at));
            values
        };
        let diagonal = padded(0.0, &|at| problem.kernel[at * stride + at].to_f64());
        let greatest = diagonal.iter().fold(0.0, |greatest: f64, value| greatest.max(value.to_f64().abs()));
        Self {
            residuals: padded(0.0, &|at| problem.residuals[at]),
            above: padded(f64::NEG_INFINITY, &|at| {
                problem.limits[at].above(multipliers[at], problem.epsilon)
            }),
            below: padded(f64::INFINITY, &|at| problem.limits[at].below(multipliers[at], problem.epsilon)),
            positions: padded(0.0, &|at| at as f64),
            least_curvature: T::from_f64((1e-14 * greatest).max(f32::MIN_POSITIVE.into())),
            diagonal,
        }
    }

    #[inline(always)]
    pub(super) fn optimise<S: Simd>(
        &mut self,
        simd: S,
        problem: &Subproblem<'_, T>,
        multipliers: &mut [f64],
    ) -> usize {
        let stride = self.residuals.len();
        let row = |at: usize| &problem.kernel[at * stride..][..stride];
        let (mut step, mut rising, mut falling) = (0.0, 0, 0);
        for steps in 0..problem.max_steps {
            let (top, bottom);
            (top, rising) = self.step_and_find_steepest(simd, T::from_f64(step), row(rising), row(falling));
            (bottom, falling) = self.find_partner(simd, top, self.diagonal[rising], row(rising));
            let slope = (top - (self.residuals[falling] + self.below[falling])).to_f64();
            let improves = (top - bottom).to_f64() > problem.tolerance && slope > 0.0;
            if !improves {
                return steps;
            }
            let curvature = self.diagonal[rising].to_f64() + self.diagonal[falling].to_f64()
                - 2.0 * row(rising)[falling].to_f64();
            // The slope jumps at zero, so a step stops there.
            let ceiling = if multipliers[rising] < 0.0 { 0.0 } else { problem.limits[rising].upper };
            let floor = if multipliers[falling] > 0.0 { 0.0 } else { problem.limits[falling].lower };
            let room = (ceiling - multipliers[rising]).min(multipliers[falling] - floor);
            step = (slope / curvature.max(self.least_curvature.to_f64())).min(room);
            for (at, change, stop) in [(rising, step, ceiling), (falling, -step, floor)] {
                let moved = multipliers[at] + change;
                // What is left of a cancellation must not make a support vector.
                let arrived = (moved - stop).abs() <= 1e-13 * (multipliers[at].abs() + step);
                multipliers[at] = if arrived { stop } else { moved };
                self.above[at] = T::from_f64(problem.limits[at].above(multipliers[at], problem.epsilon));
                self.below[at] = T::from_f64(problem.limits[at].below(multipliers[at], problem.epsilon));
            }
        }
        problem.max_steps
    }

    /// Applies the last step to the residuals, and finds the multiplier that gains most by rising.
    #[inline(always)]
    fn step_and_find_steepest<S: Simd>(&mut self, simd: S, step: T, risen: &[T], fallen: &[T]) -> (T, usize) {
        let (lanes, load) = (T::Native::<S>::LEN, T::Native::<S>::from_slice);
        let mut best = Best::<S, T>::new(simd, f64::NEG_INFINITY);
        let rows = risen.chunks_exact(lanes).zip(fallen.chunks_exact(lanes));
        let own = self.above.chunks_exact(lanes).zip(self.positions.chunks_exact(lanes));
        for ((residuals, (risen, fallen)), (above, positions)) in
            self.residuals.chunks_exact_mut(lanes).zip(rows).zip(own)
        {
            let change = load(simd, fallen) - load(simd, risen);
            let updated = change.mul_add(T::Native::<S>::splat(simd, step), load(simd, residuals));
            updated.store_slice(residuals);
            best.offer(updated + load(simd, above), load(simd, positions));
        }
        best.winner(simd)
    }

    /// The least slope of a multiplier that can fall, and the one whose fall would gain most.
    #[inline(always)]
    fn find_partner<S: Simd>(&self, simd: S, top: T, own_diagonal: T, row: &[T]) -> (T, usize) {
        let (lanes, load, splat) = (T::Native::<S>::LEN, T::Native::<S>::from_slice, T::Native::<S>::splat);
        let (mut best, mut bottom) = (Best::<S, T>::new(simd, 0.0), splat(simd, T::from_f64(f64::INFINITY)));
        let slopes = self.residuals.chunks_exact(lanes).zip(self.below.chunks_exact(lanes));
        let curvatures = self.diagonal.chunks_exact(lanes).zip(row.chunks_exact(lanes));
        for (((residuals, below), (diagonal, row)), positions) in
            slopes.zip(curvatures).zip(self.positions.chunks_exact(lanes))
        {
            let slope = load(simd, residuals) + load(simd, below);
            bottom = bottom.min(slope);
            let gap = (splat(simd, top) - slope).max(splat(simd, T::zeroed()));
            let curvature =
                load(simd, row).mul_add(splat(simd, T::from_f64(-2.0)), load(simd, diagonal) + own_diagonal);
            best.offer(gap * gap / curvature.max(splat(simd, self.least_curvature)), load(simd, positions));
        }
        (bottom.reduce_min(), best.winner(simd).1)
    }
}

/// The greatest value in each lane so far, and its position.
struct Best<S: Simd, T: Precision> {
    values: T::Native<S>,
    positions: T::Native<S>,
}

impl<S: Simd, T: Precision> Best<S, T> {
    #[inline(always)]
    fn new(simd: S, least: f64) -> Self {
        Self {
            values: T::Native::<S>::splat(simd, T::from_f64(least)),
            positions: T::Native::<S>::splat(simd, T::zeroed()),
        }
    }

    #[inline(always)]
    fn offer(&mut self, values: T::Native<S>, positions: T::Native<S>) {
        self.positions = values.simd_gt(self.values).select(positions, self.positions);
        self.values = values.max(self.values);
    }

    /// The greatest value and its first position.
    #[inline(always)]
    fn winner(self, simd: S) -> (T, usize) {
        let value = self.values.reduce_max();
        let beaten = self.values.simd_lt(T::Native::<S>::splat(simd, value));
        let positions =
            beaten.select(T::Native::<S>::splat(simd, T::from_f64(f64::INFINITY)), self.positions);
        (value, positions.reduce_min().to_f64() as u32 as usize)
    }
}
