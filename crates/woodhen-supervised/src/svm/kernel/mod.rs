//! The solver for machines with a kernel: one problem, along a path of costs.
//!
//! It works in `f32` where rounding should stay far below the tolerance, checks a sample of the result
//! in `f64`, and carries on in `f64` if that disagrees.

mod cache;
mod decomposition;
mod gram;

use cache::Budget;
use decomposition::{Level, Run};
use gram::Source;
use woodhen_core::{Matrix, Result, Task};
use woodhen_kernels::svm::{Kernel, Panel, Precision, STRIP, Space};

use super::{
    decision,
    options::{Options, overflow},
    problem::{Dual, Meter, Problem, Solution},
};

pub(super) struct Solver<'a> {
    options: &'a Options,
    matrix: &'a Matrix,
    exact: Space,
    rounded: Space,
    /// The greatest error of a kernel value in `f32`, roughly.
    rounding: f64,
    budget: Budget,
    task: &'a Task,
}

impl<'a> Solver<'a> {
    /// For `count` problems, which share the cache.
    pub fn new(
        options: &'a Options,
        kernel: Kernel,
        matrix: &'a Matrix,
        means: &[f64],
        count: usize,
        task: &'a Task,
    ) -> Result<Self> {
        let exact = Space::exact(kernel, matrix);
        let (rounded, rounding) = exact.clone().rounded(matrix, means, task)?;
        if !kernel.is_radial() && !rounding.is_finite() {
            return Err(overflow());
        }
        let budget = Budget::new(options.cache_megabytes.saturating_mul(1_000_000), count);
        Ok(Self { options, matrix, exact, rounded, rounding, budget, task })
    }

    /// The solution at each cost. Each starts from that of the next lower cost, with its cache.
    pub fn solve(&self, problem: &Problem, costs: &[f64]) -> Result<Vec<Solution>> {
        let mut order: Vec<usize> = (0..costs.len()).collect();
        order.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        // Relative to small targets, and within reach for huge ones.
        let tolerance = self.options.tolerance * problem.scale.min(1.0).max(problem.scale * 1e-6);
        let limit = self.options.max_iter.unwrap_or((100 * problem.rows.len()).max(10_000_000));
        let heaviest = problem.weights.iter().copied().fold(0.0, f64::max);
        let (mut single, mut double): (Option<Level<'_, f32>>, Option<Level<'_, f64>>) = (None, None);
        let (mut dual, mut previous, mut solutions) = (problem.start(1.0), 1.0, Vec::new());
        for index in order {
            let c = costs[index];
            self.task.advance(0)?;
            dual = warm_start(problem, &dual, previous, c);
            previous = c;
            let mut run =
                Run { steps: 0, limit, meter: Meter::new(self.task), scale: 2.0 * problem.scale, tolerance };
            let mut converged = false;
            let error = self.rounding * (c * heaviest).max(problem.scale);
            if double.is_none() && error <= tolerance / 4.0 && (1e-9..1e9).contains(&problem.scale) {
                let level = single.take().map_or_else(|| self.level(&self.rounded, problem), Ok)?;
                let level = single.insert(level);
                converged =
                    level.solve(&mut dual, &mut run)? && self.drift(problem, &dual) <= tolerance / 2.0;
            }
            if !converged && run.steps < limit {
                single = None;
                let is_new = double.is_none();
                let level = double.take().map_or_else(|| self.level(&self.exact, problem), Ok)?;
                let level = double.insert(level);
                if is_new {
                    level.recompute(&mut dual, &problem.targets)?;
                }
                converged = level.solve(&mut dual, &mut run)?;
            }
            solutions.push((index, solution(problem, &dual, (!converged).then_some(run.steps))));
            run.meter.finish()?;
        }
        solutions.sort_by_key(|solution| solution.0);
        Ok(solutions.into_iter().map(|solution| solution.1).collect())
    }

    fn level<'s, T: Precision>(&'s self, space: &'s Space, problem: &Problem) -> Result<Level<'s, T>> {
        Level::new(
            Source { matrix: self.matrix, space, budget: &self.budget, task: self.task },
            problem.rows.clone(),
        )
    }

    /// How far the residuals of some support vectors are from their values in `f64`.
    fn drift(&self, problem: &Problem, dual: &Dual) -> f64 {
        let support: Vec<usize> = (0..dual.len()).filter(|&at| dual.multipliers[at] != 0.0).collect();
        let sample: Vec<usize> = support.iter().copied().step_by(support.len() / STRIP + 1).collect();
        let points = |positions: &[usize]| {
            self.exact.points(self.matrix, positions.iter().map(|&at| problem.rows[at]))
        };
        let panel = Panel::<f64>::new(&self.exact, &points(&sample));
        let mut residuals: Vec<f64> = sample.iter().map(|&at| problem.targets[at]).collect();
        let mut values = vec![0.0; STRIP * STRIP];
        for group in support.chunks(STRIP) {
            panel.values(&points(group), 0..group.len(), &mut values);
            let rows: Vec<_> =
                group.iter().map(|&at| dual.multipliers[at]).zip(values.chunks(STRIP)).collect();
            f64::subtract_rows(&mut residuals, &rows);
        }
        sample
            .iter()
            .zip(residuals)
            .map(|(&at, exact)| (dual.residuals[at] - exact).abs())
            .fold(0.0, f64::max)
    }
}

/// A start for a higher cost: the last solution, perhaps scaled. Its residuals need no kernel values.
fn warm_start(problem: &Problem, solved: &Dual, solved_for: f64, c: f64) -> Dual {
    let (mut dual, ratio) = (problem.start(c), c / solved_for);
    let n_free = (0..solved.len()).filter(|&at| solved.is_free(at)).count();
    let n_support = solved.multipliers.iter().filter(|&&multiplier| multiplier != 0.0).count();
    // Multipliers at their limits grow with the cost, and free ones stay about where they are.
    if 3 * n_free >= n_support || ratio > 100.0 {
        return Dual { multipliers: solved.multipliers.clone(), residuals: solved.residuals.clone(), ..dual };
    }
    for (at, limits) in dual.limits.iter().enumerate() {
        let (multiplier, target) = (solved.multipliers[at], problem.targets[at]);
        dual.multipliers[at] = match multiplier {
            _ if multiplier == solved.limits[at].lower => limits.lower,
            _ if multiplier == solved.limits[at].upper => limits.upper,
            _ => (ratio * multiplier).clamp(limits.lower, limits.upper),
        };
        dual.residuals[at] = target - ratio * (target - solved.residuals[at]);
    }
    dual
}

fn solution(problem: &Problem, dual: &Dual, gave_up_after: Option<usize>) -> Solution {
    let gain = |at: usize| {
        let multiplier = dual.multipliers[at];
        multiplier * (problem.targets[at] + dual.residuals[at]) / 2.0 - problem.epsilon * multiplier.abs()
    };
    let bias = dual.bias();
    Solution {
        support: problem.support(dual),
        weights: Vec::new(),
        bias: bias + problem.offset,
        objective: (0..dual.len()).map(gain).sum(),
        slope: decision::fit_slope(problem, &dual.residuals, bias),
        gave_up_after,
    }
}
