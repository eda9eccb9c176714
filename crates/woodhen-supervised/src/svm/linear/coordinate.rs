//! Dual coordinate descent with shrinking (Hsieh et al., 2008).
//!
//! The bias is the Lagrange multiplier of `Σ β = 0`. Within a pass it acts as the weight of a constant
//! column, and between passes its penalty is recentred on its latest value, so none is left at the end.

use rand::seq::SliceRandom;
use rayon::prelude::*;
use woodhen_core::{Result, random};
use woodhen_kernels::{linalg::dot, simd::prefetch};

use super::{CHUNK, Plane, Solver, loss_and_gap, proximal, sum_pairs};
use crate::svm::{
    options::overflow,
    problem::{Meter, Problem},
};

/// Stops at the tolerance, or after as much work as `limit` passes over every row.
pub(super) fn descend(
    solver: &Solver<'_>,
    problem: &Problem,
    c: f64,
    limit: usize,
    meter: &mut Meter<'_>,
) -> Result<Plane> {
    let (n_rows, design) = (problem.rows.len(), &solver.design);
    let squares: Vec<f64> =
        (0..n_rows).into_par_iter().with_min_len(CHUNK).map(|row| design.square(row)).collect();
    let typical = squares.iter().sum::<f64>() / n_rows as f64;
    if !typical.is_finite() {
        return Err(overflow());
    }
    let mut descent = Descent {
        solver,
        problem,
        plane: Plane::start(problem, c, design.width()),
        stiffness: (typical / 10.0).max(f64::MIN_POSITIVE),
        squares,
        imbalance: 0.0,
        active: (0..n_rows).collect(),
        threshold: f64::INFINITY,
    };
    let (mut stream, mut visits, most_visits) = (random::stream(0, 0), 0, limit.saturating_mul(n_rows));
    let mut goal = f64::INFINITY;
    loop {
        descent.active.shuffle(&mut stream);
        visits += descent.active.len().max(n_rows / 64).max(1);
        let gap = descent.pass()?;
        if gap <= goal || visits >= most_visits {
            descent.check();
            let plane = &mut descent.plane;
            plane.passes = visits.div_ceil(n_rows).min(limit);
            meter.report(plane.gap / plane.objective, solver.tolerance)?;
            if plane.is_within(solver.tolerance) || visits >= most_visits {
                return Ok(descent.plane);
            }
            goal = (plane.gap / 30.0).max(0.8 * solver.tolerance * plane.objective);
        }
    }
}

struct Descent<'a> {
    solver: &'a Solver<'a>,
    problem: &'a Problem,
    plane: Plane,
    squares: Vec<f64>,
    /// The square of the constant column.
    stiffness: f64,
    /// The sum of the multipliers.
    imbalance: f64,
    active: Vec<usize>,
    /// A row is set aside if it presses against its limit harder than this.
    threshold: f64,
}

impl Descent<'_> {
    /// Visits the active rows, and returns the duality gap that it saw on the way.
    fn pass(&mut self) -> Result<f64> {
        const AHEAD: usize = 4;
        let Plane { dual, weights, bias, .. } = &mut self.plane;
        let (design, active) = (&self.solver.design, &mut self.active);
        let (mut kept, mut gap, mut violations, mut violators) = (0, 0.0, 0.0, 0_usize);
        for turn in 0..active.len() {
            if turn % CHUNK == 0 {
                self.solver.task.advance(0)?;
            }
            if let Some(&later) = active.get(turn + 2 * AHEAD) {
                design.prefetch_start(later);
                design.prefetch_row(active[turn + AHEAD]);
                [&dual.multipliers, &self.squares, &self.problem.targets]
                    .iter()
                    .for_each(|values| prefetch(values, later));
                prefetch(&dual.limits, later);
            }
            let row = active[turn];
            let (limits, old) = (dual.limits[row], dual.multipliers[row]);
            let error = self.problem.targets[row] - design.dot(row, weights) - *bias;
            let violation =
                (error + limits.above(old, dual.epsilon)).max(-error - limits.below(old, dual.epsilon));
            active[kept] = row;
            kept += usize::from(violation >= -self.threshold);
            if violation > 0.0 {
                let new =
                    proximal(limits, dual.epsilon, old, (self.squares[row] + self.stiffness).recip(), error);
                design.add_row(row, new - old, weights);
                dual.multipliers[row] = new;
                *bias += self.stiffness * (new - old);
                self.imbalance += new - old;
                gap += loss_and_gap(limits, dual.epsilon, old, error).1;
                (violations, violators) = (violations + violation * violation, violators + 1);
            }
        }
        active.truncate(kept);
        self.threshold = 2.0 * (violations / violators.max(1) as f64).sqrt();
        *bias += self.stiffness * self.imbalance;
        Ok(gap + self.imbalance.abs() * self.problem.scale)
    }

    /// Measures the duality gap on every row, and chooses the active rows afresh.
    fn check(&mut self) {
        let Plane { dual, weights, bias, objective, gap, .. } = &mut self.plane;
        self.solver.products(weights, &mut dual.residuals);
        dual.residuals
            .iter_mut()
            .zip(&self.problem.targets)
            .for_each(|(residual, target)| *residual = target - *residual);
        let (loss, slack) = sum_pairs(dual.len(), |row| {
            loss_and_gap(dual.limits[row], dual.epsilon, dual.multipliers[row], dual.residuals[row] - *bias)
        });
        *objective = dot(weights, weights) / 2.0 + loss;
        *gap = slack + self.imbalance.abs() * self.problem.scale;
        self.active.clear();
        self.active.extend((0..dual.len()).filter(|&row| {
            let (above, below) = dual.slopes(row);
            (above - *bias).max(*bias - below) >= -self.threshold
        }));
    }
}
