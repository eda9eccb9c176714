//! Newton's direction for the weights, followed by the bias.
//!
//! The Hessian is the identity for the weights, plus each free row's curvature times its outer product.

use woodhen_core::Result;
use woodhen_kernels::{
    linalg::{Cholesky, axpy, dot},
    reduce,
};

use super::{CHUNK, Solver};

/// With more columns than this, the Hessian is never formed.
pub(super) const MAX_FACTORED: usize = 1024;

/// Solves the Hessian for `descent`, or gives `None` if it overflows. With no free rows the bias has no
/// curvature, and gets `typical_curvature`.
pub(super) fn newton(
    solver: &Solver<'_>,
    free: &[(usize, f64)],
    descent: &[f64],
    typical_curvature: f64,
    is_precise: bool,
) -> Result<Option<Vec<f64>>> {
    if free.is_empty() {
        let mut direction = descent.to_vec();
        direction[solver.design.width()] /= typical_curvature;
        Ok(Some(direction))
    } else if solver.design.width() <= MAX_FACTORED {
        factored(solver, free, descent)
    } else {
        conjugate_gradients(solver, free, descent, is_precise).map(Some)
    }
}

fn factored(solver: &Solver<'_>, free: &[(usize, f64)], descent: &[f64]) -> Result<Option<Vec<f64>>> {
    let size = descent.len();
    let part = |span: std::ops::Range<usize>| {
        solver.task.advance(0).and_then(|()| Ok(solver.design.lower_gram(&free[span], solver.task)?))
    };
    let mut hessian = reduce::in_order(free.len(), CHUNK, part, |a, b| Ok(reduce::added(a?, b?)))?;
    hessian.iter_mut().step_by(size + 1).take(size - 1).for_each(|diagonal| *diagonal += 1.0);
    // Beside huge rows the identity is lost in rounding, and a little of the diagonal stands in for it.
    for damping in [1e-14, 1e-11, 1e-8, 1e-4] {
        hessian.iter_mut().step_by(size + 1).for_each(|diagonal| *diagonal *= 1.0 + damping);
        if let Ok(factor) = Cholesky::new(&hessian, size) {
            let mut direction = descent.to_vec();
            factor.solve(&mut direction);
            return Ok(Some(direction));
        }
    }
    Ok(None)
}

/// An approximate solution, preconditioned by the Hessian's diagonal. If it `is_precise`, it also leaves
/// little of the gradient, which a column of huge numbers can hold without affecting the objective.
fn conjugate_gradients(
    solver: &Solver<'_>,
    free: &[(usize, f64)],
    descent: &[f64],
    is_precise: bool,
) -> Result<Vec<f64>> {
    const MAX_STEPS: usize = 250;
    let width = solver.design.width();
    let mut diagonal = solver.accumulate(free.len(), |at, sums| {
        solver.design.add_squares(free[at].0, free[at].1, sums);
        sums[width] += free[at].1;
    });
    diagonal[..width].iter_mut().for_each(|entry| *entry += 1.0);
    let preconditioned =
        |vector: &[f64]| vector.iter().zip(&diagonal).map(|(value, entry)| value / entry).collect::<Vec<_>>();
    let (mut solution, mut remainder) = (vec![0.0; width + 1], descent.to_vec());
    let mut heading = preconditioned(&remainder);
    let (mut size, mut total_gain) = (dot(&remainder, &heading), 0.0);
    let most_left = if is_precise { 1e-4 * dot(descent, descent) } else { f64::INFINITY };
    for step in 1..=MAX_STEPS {
        solver.task.advance(0)?;
        let mut image = solver.accumulate(free.len(), |at, sums| {
            let (row, curvature) = free[at];
            solver.add_row(
                row,
                curvature * (solver.design.dot(row, &heading[..width]) + heading[width]),
                sums,
            );
        });
        axpy(&mut image[..width], 1.0, &heading[..width]);
        let length = size / dot(&heading, &image);
        if !(length > 0.0 && length.is_finite()) {
            break;
        }
        axpy(&mut solution, length, &heading);
        axpy(&mut remainder, -length, &image);
        // Nash's rule: stop once a step gains much less than the average so far.
        total_gain += length * size;
        if step as f64 * length * size <= 0.03 * total_gain && dot(&remainder, &remainder) <= most_left {
            break;
        }
        let mut next = preconditioned(&remainder);
        let next_size = dot(&remainder, &next);
        axpy(&mut next, next_size / size, &heading);
        (heading, size) = (next, next_size);
    }
    Ok(solution)
}
