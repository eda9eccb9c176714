//! The augmented Lagrangian method, with semismooth Newton steps (Yan and Li, 2020).
//!
//! Each round minimises a loss whose corner is rounded off over a certain width, around the multipliers
//! of the round before, and then narrows the width. Only the rows within it enter the Hessian.

use rayon::prelude::*;
use woodhen_core::{Result, Task};
use woodhen_kernels::linalg::{axpy, dot};

use super::{CHUNK, Plane, Solver, direction, loss_and_gap, proximal, sum_pairs};
use crate::svm::{
    options::overflow,
    problem::{Meter, Problem},
};

/// Goes on from `start`, or from zero. Stops within the tolerance, or after `limit` steps.
pub(super) fn minimise(
    solver: &Solver<'_>,
    problem: &Problem,
    c: f64,
    start: Option<&Plane>,
    limit: usize,
    meter: &mut Meter<'_>,
) -> Result<Plane> {
    let (n_rows, width) = (problem.rows.len(), solver.design.width());
    // With exact directions, more digits cost little, unless most of the work is already done.
    let extra = match start {
        _ if width > direction::MAX_FACTORED => 0.1,
        Some(_) => 1.0,
        None => solver.tolerance,
    };
    let aim = (solver.tolerance * extra).max(1e-13).min(solver.tolerance);
    let plane = Plane::start(problem, c, width);
    solver.task.advance(0)?;
    let mut state = State {
        errors: plane.dual.residuals.clone(),
        anchors: vec![0.0; n_rows],
        sharpness: 0.5 / problem.scale,
        combination: vec![0.0; width + 1],
        plane,
    };
    if let Some(start) = start {
        state.errors = start.dual.residuals.iter().map(|residual| residual - start.bias).collect();
        state.anchors.copy_from_slice(&start.dual.multipliers);
        state.sharpness *= 16.0;
        state.plane.weights.copy_from_slice(&start.weights);
        state.plane.bias = start.bias;
    }
    let (mut changes, mut least_gap, mut idle_steps) = (vec![0.0; n_rows], f64::INFINITY, 0);
    let mut is_new_round = true;
    loop {
        state.update_multipliers(solver, &mut changes, is_new_round)?;
        let (descent, slack) = state.measure(problem);
        let plane = &mut state.plane;
        plane.passes += 1;
        meter.report(plane.gap / plane.objective, aim)?;
        (least_gap, idle_steps) =
            if plane.gap < 0.9 * least_gap { (plane.gap, 0) } else { (least_gap, idle_steps + 1) };
        // Rounding may put the aim out of reach.
        if plane.is_within(aim)
            || plane.passes >= limit
            || (idle_steps > 20 && plane.is_within(solver.tolerance))
        {
            break;
        }
        // Once the corner is sharp enough, only the gradient is left to remove.
        let is_last_round = slack <= aim * plane.objective / 2.0;
        let free = state.free_rows();
        solver.task.advance(0)?;
        let direction = direction::newton(solver, &free, &descent, state.sharpness * c, is_last_round)
            .transpose()
            .ok_or_else(overflow)??;
        let decrement = dot(&descent, &direction);
        if !decrement.is_finite() {
            return Err(overflow());
        }
        // The gap overstates what a small gradient can still gain, and Newton's estimate is sharp.
        if slack + decrement <= aim * state.plane.objective && state.plane.is_within(solver.tolerance) {
            break;
        }
        is_new_round = decrement <= slack / 10.0 && !is_new_round && !is_last_round;
        if is_new_round {
            state.anchors.copy_from_slice(&state.plane.dual.multipliers);
            state.sharpness = (state.sharpness * 4.0).min(1e6 / problem.scale);
        } else {
            solver.products(&direction[..width], &mut changes);
            state.step(&direction, &changes, decrement, solver.task)?;
        }
    }
    let State { mut plane, errors, .. } = state;
    plane.dual.residuals.iter_mut().zip(errors).for_each(|(residual, error)| *residual = error + plane.bias);
    Ok(plane)
}

struct State {
    plane: Plane,
    /// Each target less its decision value. Updated in place, so those near zero keep their precision.
    errors: Vec<f64>,
    /// The multipliers of the round before.
    anchors: Vec<f64>,
    /// The inverse of the rounded corner's width.
    sharpness: f64,
    /// The sum of each row, followed by a 1, times its multiplier.
    combination: Vec<f64>,
}

impl State {
    /// How fast a free row's multiplier grows with its error.
    #[inline]
    fn reach(&self, row: usize) -> f64 {
        self.sharpness * (self.plane.dual.limits[row].upper - self.plane.dual.limits[row].lower)
    }

    #[inline]
    fn multiplier(&self, row: usize, error: f64) -> f64 {
        proximal(
            self.plane.dual.limits[row],
            self.plane.dual.epsilon,
            self.anchors[row],
            self.reach(row),
            error,
        )
    }

    /// Gives each row the multiplier that its error implies. Only those that changed are read, unless
    /// the sum is made `afresh` to shed its rounding.
    fn update_multipliers(&mut self, solver: &Solver<'_>, spare: &mut Vec<f64>, afresh: bool) -> Result<()> {
        spare.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, out)| {
            out.iter_mut()
                .zip(chunk * CHUNK..)
                .for_each(|(out, row)| *out = self.multiplier(row, self.errors[row]));
        });
        std::mem::swap(&mut self.plane.dual.multipliers, spare);
        let (new, old) = (&self.plane.dual.multipliers, &*spare);
        let change = solver.design.accumulate(new.len(), solver.task, |row, sums| {
            solver.design.add_row_and_one(row, if afresh { new[row] } else { new[row] - old[row] }, sums);
        })?;
        self.combination = if afresh {
            change
        } else {
            woodhen_kernels::reduce::added(change, std::mem::take(&mut self.combination))
        };
        Ok(())
    }

    /// Sets the objective and gap. Returns the negative gradient, and the gap that would remain without it.
    fn measure(&mut self, problem: &Problem) -> (Vec<f64>, f64) {
        let Plane { dual, weights, objective, gap, .. } = &mut self.plane;
        let (loss, slack) = sum_pairs(dual.len(), |row| {
            loss_and_gap(dual.limits[row], dual.epsilon, dual.multipliers[row], self.errors[row])
        });
        let (mut descent, width) = (self.combination.clone(), weights.len());
        axpy(&mut descent[..width], -1.0, weights);
        *objective = dot(weights, weights) / 2.0 + loss;
        *gap = slack + dot(&descent[..width], &descent[..width]) / 2.0 + descent[width].abs() * problem.scale;
        (descent, slack)
    }

    /// The rows within the rounded corner, with their curvatures.
    fn free_rows(&self) -> Vec<(usize, f64)> {
        (0..self.errors.len())
            .into_par_iter()
            .with_min_len(4 * CHUNK)
            .filter(|&row| self.plane.dual.is_free(row))
            .map(|row| (row, self.reach(row)))
            .collect()
    }

    /// Moves to about the lowest point along `direction`, given each row's product with it.
    fn step(&mut self, direction: &[f64], products: &[f64], decrement: f64, task: &Task) -> Result<()> {
        let (of_bias, of_weights) = (direction[direction.len() - 1], &direction[..direction.len() - 1]);
        let (square, dual) = (dot(of_weights, of_weights), &self.plane.dual);
        // The slope is piecewise linear and rises with the length, so Newton's method in a bracket finds its root.
        let (mut short, mut long, mut length) = (0.0, f64::INFINITY, 1.0);
        for _ in 0..100 {
            task.advance(0)?;
            let (rise, curvature) = sum_pairs(dual.len(), |row| {
                let speed = products[row] + of_bias;
                let multiplier = self.multiplier(row, self.errors[row] - length * speed);
                let curvature = f64::from(u8::from(dual.limits[row].is_free(multiplier)))
                    * self.reach(row)
                    * speed
                    * speed;
                ((dual.multipliers[row] - multiplier) * speed, curvature)
            });
            let slope = length * square + rise - decrement;
            *(if slope < 0.0 { &mut short } else { &mut long }) = length;
            if slope.abs() <= 0.05 * decrement || short >= long * (1.0 - 1e-9) {
                break;
            }
            length = match length - slope / (square + curvature) {
                guess if short < guess && guess < long => guess,
                _ if long.is_infinite() => 4.0 * length,
                _ if short == 0.0 => long / 8.0,
                _ => (short * long).sqrt(),
            };
        }
        axpy(&mut self.plane.weights, length, of_weights);
        self.plane.bias += length * of_bias;
        self.errors.par_chunks_mut(4 * CHUNK).zip(products.par_chunks(4 * CHUNK)).for_each(
            |(errors, products)| {
                errors
                    .iter_mut()
                    .zip(products)
                    .for_each(|(error, product)| *error -= length * (product + of_bias));
            },
        );
        Ok(())
    }
}
