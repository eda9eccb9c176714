//! Newton's direction for the weights, followed by the bias.
//!
//! The Hessian is the identity for the weights, plus each free row's curvature times its outer product.

use woodhen_core::Result;
use woodhen_kernels::{
    linalg::{Cholesky, Real, View, axpy, dot},
    reduce,
};

use super::{CHUNK, Solver};
use crate::linear::conjugate_gradients;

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
        by_rows(solver, free, descent)?
            .map_or_else(|| factored(solver, free, descent), |found| Ok(Some(found)))
    } else {
        iterated(solver, free, descent, is_precise).map(Some)
    }
}

/// Solves through the free rows' products with each other, if there are fewer of them than columns. This
/// cancels beside a column of huge numbers, so it gives `None` unless the answer checks out.
fn by_rows(solver: &Solver<'_>, free: &[(usize, f64)], descent: &[f64]) -> Result<Option<Vec<f64>>> {
    let (design, count) = (&solver.design, free.len());
    let width = design.width();
    if width < 32 || 2 * count >= width + design.cells_per_row() {
        return Ok(None);
    }
    let roots: Vec<f64> = free.iter().map(|row| row.1.sqrt()).collect();
    let (mut rows, mut gram) = (vec![0.0; count * width], vec![0.0; count * count]);
    for ((row, root), out) in free.iter().zip(&roots).zip(rows.chunks_exact_mut(width)) {
        design.add_row(row.0, *root, out);
    }
    f64::lower_gram(View::new(&rows, count, width).t(), &mut gram, solver.task)?;
    gram.iter_mut().step_by(count + 1).for_each(|diagonal| *diagonal += 1.0);
    let Ok(factor) = Cholesky::new(&gram, count) else { return Ok(None) };
    let products = |vector: &[f64]| rows.chunks_exact(width).map(|row| dot(row, vector)).collect::<Vec<_>>();
    let subtract = |factors: &[f64], sums: &mut [f64]| {
        rows.chunks_exact(width).zip(factors).for_each(|(row, factor)| axpy(sums, -factor, row));
    };

    // `pulls` become each scaled row's product with the direction, bias included.
    let mut solved = [products(&descent[..width]), roots.clone()].concat();
    factor.solve(&mut solved);
    let (pulls, per_bias) = solved.split_at_mut(count);
    let stiffness = dot(&roots, per_bias);
    let of_bias = (descent[width] - dot(&roots, pulls)) / stiffness;
    axpy(pulls, of_bias, per_bias);
    let mut direction = descent.to_vec();
    subtract(pulls, &mut direction[..width]);
    direction[width] = of_bias;

    axpy(pulls, -1.0, &products(&direction[..width]));
    axpy(pulls, -of_bias, &roots);
    let mut unsolved = vec![0.0; width];
    subtract(pulls, &mut unsolved);
    let error = dot(&unsolved, &unsolved) + dot(&roots, pulls).powi(2) / stiffness;
    Ok((error <= 1e-6 * dot(descent, &direction)).then_some(direction))
}

fn factored(solver: &Solver<'_>, free: &[(usize, f64)], descent: &[f64]) -> Result<Option<Vec<f64>>> {
    let size = descent.len();
    let part = |span: std::ops::Range<usize>| {
        solver.task.advance(0).and_then(|()| Ok(solver.design.lower_gram(&free[span], solver.task)?))
    };
    let mut hessian = reduce::try_in_order(free.len(), CHUNK, part, reduce::added)?;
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
fn iterated(
    solver: &Solver<'_>,
    free: &[(usize, f64)],
    descent: &[f64],
    is_precise: bool,
) -> Result<Vec<f64>> {
    const MAX_STEPS: usize = 250;
    let width = solver.design.width();
    let design = &solver.design;
    let mut diagonal = design.accumulate(free.len(), solver.task, |at, sums| {
        design.add_squares(free[at].0, free[at].1, sums);
        sums[width] += free[at].1;
    })?;
    diagonal[..width].iter_mut().for_each(|entry| *entry += 1.0);
    let times = |heading: &[f64]| {
        let mut image = design.accumulate(free.len(), solver.task, |at, sums| {
            let (row, curvature) = free[at];
            design.add_row_and_one(
                row,
                curvature * (design.dot(row, &heading[..width]) + heading[width]),
                sums,
            );
        })?;
        axpy(&mut image[..width], 1.0, &heading[..width]);
        Ok(image)
    };
    let most_left = if is_precise { 1e-4 * dot(descent, descent) } else { f64::INFINITY };
    let (mut steps, mut total_gain) = (0.0, 0.0);
    // Nash's rule: stop once a step gains much less than the average so far.
    let is_done = |gain: f64, remainder: &[f64]| {
        (steps, total_gain) = (steps + 1.0, total_gain + gain);
        steps * gain <= 0.03 * total_gain && dot(remainder, remainder) <= most_left
    };
    Ok(conjugate_gradients(descent, &diagonal, MAX_STEPS, times, is_done)?.0)
}
