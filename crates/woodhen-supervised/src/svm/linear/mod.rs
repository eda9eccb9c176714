//! The solver for machines without a kernel.
//!
//! It minimises `½ |w|² + Σ cost × loss(target - w·x - b)`, for the hinge or the ε-insensitive loss. Wide
//! problems go to dual coordinate descent, whose passes are cheap. Narrow ones, and wide ones on which
//! that is slow, go to Newton's method, to which the scale of the columns does not matter.

mod coordinate;
mod direction;
mod newton;

use rayon::prelude::*;
use woodhen_core::{Matrix, Result, Task};
use woodhen_kernels::{
    linalg::dot,
    moments::{Moment, Moments, Rows},
    reduce,
    svm::{Design, Limits},
};

use super::{
    decision,
    options::Options,
    problem::{Dual, Meter, Problem, Solution},
};

/// The rows that one task handles.
const CHUNK: usize = 4096;
/// With no more columns than this, Newton's method goes first.
const NARROW: usize = 128;
/// Newton's method carries on from coordinate descent if the gap is within this share of the objective.
const USEFUL_START: f64 = 0.9;

pub(super) struct Solver<'a> {
    design: Design,
    tolerance: f64,
    limit: usize,
    task: &'a Task,
}

/// Where a method stopped.
struct Plane {
    dual: Dual,
    weights: Vec<f64>,
    bias: f64,
    objective: f64,
    /// How much lower the objective could be, at most.
    gap: f64,
    passes: usize,
}

impl Plane {
    fn start(problem: &Problem, c: f64, width: usize) -> Self {
        Self {
            dual: problem.start(c),
            weights: vec![0.0; width],
            bias: 0.0,
            objective: 0.0,
            gap: f64::INFINITY,
            passes: 0,
        }
    }

    fn is_within(&self, tolerance: f64) -> bool {
        self.gap <= tolerance * self.objective
    }
}

impl<'a> Solver<'a> {
    pub fn new(options: &Options, matrix: &Matrix, task: &'a Task) -> Self {
        // The bias is not penalised, so any centre gives the same optimum.
        let sample: Vec<usize> = (0..matrix.n_rows()).step_by(matrix.n_rows().div_ceil(1024)).collect();
        // Centring a sparse column fills it, so that is kept for those that are nearly full anyway.
        let centre = |column: &Moment| match matrix {
            Matrix::Sparse(_) if column.mean().powi(2) <= 100.0 * column.variance() => 0.0,
            _ => column.mean(),
        };
        let design =
            Design::new(matrix, Moments::of(matrix, Rows::only(&sample)).iter().map(centre).collect());
        Self { design, tolerance: options.tolerance, limit: options.max_iter.unwrap_or(1000), task }
    }

    /// `problem` holds every row.
    pub fn solve(&self, problem: &Problem, c: f64) -> Result<Solution> {
        let (width, mut meter) = (self.design.width(), Meter::new(self.task));
        let patience = if width <= direction::MAX_FACTORED { 40 } else { 200 };
        let descended = (width > NARROW)
            .then(|| coordinate::descend(self, problem, c, self.limit.min(patience), &mut meter));
        let plane = match descended.transpose()? {
            None => newton::minimise(self, problem, c, None, self.limit, &mut meter)?,
            Some(first) if first.is_within(self.tolerance) || first.passes >= self.limit => first,
            Some(first) => {
                let start = first.is_within(USEFUL_START).then_some(&first);
                let second =
                    newton::minimise(self, problem, c, start, self.limit - first.passes, &mut meter)?;
                let passes = first.passes + second.passes;
                let is_better = second.is_within(self.tolerance) || second.objective <= first.objective;
                Plane { passes, ..if is_better { second } else { first } }
            }
        };
        meter.finish()?;
        let gave_up_after = (!plane.is_within(self.tolerance)).then_some(plane.passes);
        let is_pinned = gave_up_after.is_some() || (0..plane.dual.len()).any(|at| plane.dual.is_free(at));
        let bias = if is_pinned { plane.bias } else { plane.dual.bias() };
        Ok(Solution {
            support: problem.support(&plane.dual),
            bias: bias + problem.offset - dot(self.design.centre(), &plane.weights),
            objective: plane.objective,
            slope: decision::fit_slope(problem, &plane.dual.residuals, bias),
            weights: plane.weights,
            gave_up_after,
        })
    }

    /// Writes each row's inner product with `weights`.
    fn products(&self, weights: &[f64], out: &mut [f64]) {
        out.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, out)| {
            self.design.dots(chunk * CHUNK..chunk * CHUNK + out.len(), weights, out);
        });
    }
}

/// Adds up two numbers for each row.
fn sum_pairs(n_rows: usize, pair: impl Fn(usize) -> (f64, f64) + Sync) -> (f64, f64) {
    let add = |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, a.1 + b.1);
    reduce::in_order(n_rows, 4 * CHUNK, |span| span.map(&pair).fold((0.0, 0.0), add), add)
}

/// A row's cost times its loss, and its share of the duality gap, for an error that includes the bias.
#[inline]
fn loss_and_gap(limits: Limits, epsilon: f64, multiplier: f64, error: f64) -> (f64, f64) {
    let (over, under) = (error - epsilon, error + epsilon);
    let loss = greater(greater(limits.upper * over, limits.lower * under), 0.0);
    (loss, loss - (multiplier * error - epsilon * multiplier.abs()))
}

/// The best multiplier near `anchor` for this error, where `reach` is the inverse of the curvature.
#[inline]
fn proximal(limits: Limits, epsilon: f64, anchor: f64, reach: f64, error: f64) -> f64 {
    let (positive, negative) = (anchor + reach * (error - epsilon), anchor + reach * (error + epsilon));
    lesser(greater(positive, 0.0), limits.upper) + greater(lesser(negative, 0.0), limits.lower)
}

// One instruction each, unlike `f64::max` and `f64::min`, which look for NaN.
#[inline]
fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
