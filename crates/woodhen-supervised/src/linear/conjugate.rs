//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), and ridge regression by them.

use woodhen_core::{Dataset, Matrix, Note, Result};
use woodhen_kernels::{
    linalg::{axpy, dot},
    moments::Moments,
    svm::Design,
};

use super::{descent::not_converged, quasi_newton::Limits};
use crate::statistics::Origin;

/// Solves `A x = target` for a positive definite `A`, which `times` applies and `diagonal` stands in for.
///
/// After each step `is_done` hears how much `xᵀA x - 2 xᵀ target` fell, and what is left of the target.
/// The flag tells whether it said so, or nothing was left, within `max_steps`.
pub(crate) fn conjugate_gradients(
    target: &[f64],
    diagonal: &[f64],
    max_steps: usize,
    mut times: impl FnMut(&[f64]) -> Result<Vec<f64>>,
    mut is_done: impl FnMut(f64, &[f64]) -> bool,
) -> Result<(Vec<f64>, bool)> {
    let inverse: Vec<f64> = diagonal.iter().map(|entry| entry.recip()).collect();
    let (mut solution, mut remainder) = (vec![0.0; target.len()], target.to_vec());
    let mut heading = scaled(&remainder, &inverse);
    let mut size = dot(&remainder, &heading);
    for _ in 0..max_steps {
        let image = times(&heading)?;
        let length = size / dot(&heading, &image);
        if !(length > 0.0 && length.is_finite()) {
            break;
        }
        axpy(&mut solution, length, &heading);
        axpy(&mut remainder, -length, &image);
        if is_done(length * size, &remainder) {
            return Ok((solution, true));
        }
        let mut next = scaled(&remainder, &inverse);
        let next_size = dot(&remainder, &next);
        axpy(&mut next, next_size / size, &heading);
        (heading, size) = (next, next_size);
    }
    Ok((solution, size == 0.0))
}

fn scaled(vector: &[f64], factors: &[f64]) -> Vec<f64> {
    vector.iter().zip(factors).map(|(entry, factor)| entry * factor).collect()
}

/// The weights that minimise `|errors|² + l2 |w|²` for a centred `target`, and any notes.
pub(super) fn ridge(
    data: &Dataset,
    matrix: &Matrix,
    columns: &Moments,
    target: &[f64],
    l2: f64,
    limits: Limits,
) -> Result<(Vec<f64>, Vec<Note>)> {
    const NAME: &str = "least squares";
    let (origin, width, n_rows) = (Origin::of(columns), columns.len(), data.n_rows());
    let (design, task) = (Design::new(matrix, origin.subtracted), data.monitor().task(NAME, limits.max_iter));
    let weight = |row: usize| data.weight(row);
    let centred = |mut sums: Vec<f64>| {
        let total = sums.pop().unwrap_or_default();
        axpy(&mut sums, -total, &origin.folded);
        sums
    };
    let pull = design.accumulate(n_rows, &task, |row, sums| {
        design.add_row_and_one(row, weight(row) * target[row], sums)
    })?;
    let times = |heading: &[f64]| {
        task.advance(1)?;
        let shift = dot(&origin.folded, heading);
        let mut image = centred(design.accumulate(n_rows, &task, |row, sums| {
            design.add_row_and_one(row, weight(row) * (design.dot(row, heading) - shift), sums);
        })?);
        axpy(&mut image, l2, heading);
        Ok(image)
    };

    let usable = |entry: f64| if entry.is_normal() { entry } else { 1.0 };
    let mut diagonal: Vec<f64> = columns.iter().map(|column| usable(column.scatter() + l2)).collect();
    let inverse: Vec<f64> = diagonal.iter().map(|entry| entry.recip()).collect();
    // With more columns than rows, most directions have the one curvature `l2`. Scaling each column would
    // spread those out, so only columns that stand far above the rest are scaled.
    if l2 > 0.0 && n_rows < width {
        let level = 16.0 * *diagonal.clone().select_nth_unstable_by(n_rows, |a, b| b.total_cmp(a)).1;
        diagonal.iter_mut().for_each(|entry| *entry = entry.max(level.min(f64::MAX)));
    }
    let mut value: f64 = target.iter().enumerate().map(|(row, target)| weight(row) * target * target).sum();
    // A value that heads for zero is measured against this instead.
    let (floor, mut was_near) = (1e-6 * value, false);
    let is_done = |gain: f64, remainder: &[f64]| {
        value -= gain;
        let allowed = limits.tolerance * value.max(floor);
        // One small gain can be a poor direction, so it takes two in a row, and no column with more to give.
        let is_near = gain <= allowed;
        std::mem::replace(&mut was_near, is_near)
            && is_near
            && dot(remainder, &scaled(remainder, &inverse)) <= allowed
    };
    let (weights, converged) =
        conjugate_gradients(&centred(pull), &diagonal, limits.max_iter, times, is_done)?;
    Ok((weights, Vec::from_iter((!converged).then(|| not_converged(NAME, limits.max_iter)))))
}
