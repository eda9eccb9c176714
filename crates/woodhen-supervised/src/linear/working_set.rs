//! The lasso on a wide dense table, solved on the few columns that matter at a time.
//!
//! Each round takes the columns with a weight and those nearest to gaining one. It ends when a pass over
//! every column finds that none of the others should have a weight.

use woodhen_core::{Dataset, Matrix, Note, Result};
use woodhen_kernels::{
    moments::{Moments, Rows},
    scoring::{Affine, Loss},
};

use super::{
    descent::{Descent, not_converged},
    quasi_newton::Limits,
};
use crate::statistics::Origin;

/// The fewest columns without a weight that join a round.
const NEWCOMERS: usize = 128;
/// The tolerance while the columns are still changing.
const ROUGH: f64 = 1e-5;

/// Solves `whole`, a problem with one output and a centred target, for its weights and notes.
pub(super) fn solve(
    whole: &Descent<'_>,
    data: &Dataset,
    matrix: &Matrix,
    loss: impl Fn(&Affine, &Matrix) -> Result<Loss>,
) -> Result<(Vec<f64>, Vec<Note>)> {
    let (origin, width) = (Origin::of(whole.columns), whole.columns.len());
    let (mut weights, mut chosen) = (vec![0.0; width], Vec::new());
    let (mut iterations, mut is_precise) = (0, false);
    loop {
        let slopes = loss(&origin.affine(weights.clone(), vec![0.0]), matrix)?.gradient;
        let excess =
            |column: usize| (slopes[column] - origin.folded[column] * slopes[width]).abs() - whole.l1;
        let (held, mut others): (Vec<usize>, Vec<usize>) = (0..width)
            .filter(|&column| !whole.columns[column].is_constant())
            .partition(|&column| weights[column] != 0.0);
        let is_complete =
            others.iter().all(|column| excess(*column) <= 0.0 || chosen.binary_search(column).is_ok());
        if is_complete && (is_precise || chosen.is_empty()) {
            return Ok((weights, Vec::new()));
        }
        if iterations >= whole.limits.max_iter {
            return Ok((weights, vec![not_converged(whole.name, iterations)]));
        }
        let urge = |column: usize| excess(column) / whole.columns[column].variance().sqrt();
        others.sort_by(|&a, &b| urge(b).total_cmp(&urge(a)));
        others.truncate(NEWCOMERS.max(held.len() / 2));
        chosen = [held, others].concat();
        chosen.sort_unstable();

        is_precise |= is_complete;
        let tolerance = whole.limits.tolerance.max(if is_precise { 0.0 } else { ROUGH });
        let limits = Limits { tolerance, max_iter: whole.limits.max_iter - iterations };
        let part = data.select_columns(chosen.iter().copied())?.matrix()?;
        let columns = Moments::watched(&part, Rows::all().weighted(data.weights()), data.monitor())?;
        let start = chosen.iter().map(|&column| weights[column]).chain([0.0]).collect();
        let descent = Descent { columns: &columns, limits, ..*whole };
        let solution = descent.solve(start, data.monitor(), |model| loss(&model, &part))?;
        chosen.iter().zip(solution.point).for_each(|(&column, weight)| weights[column] = weight);
        iterations += solution.iterations.max(1);
        if !solution.notes.is_empty() {
            return Ok((weights, vec![not_converged(whole.name, iterations)]));
        }
    }
}
