//! Leave-one-out predictions of least squares and ridge from a single fit.
//!
//! Leaving a row out divides its error by `1 - h`, where `h` is its leverage (Allen, 1974).

use woodhen_core::{Folds, Model, RegressorModel, Result, trial::Trial};
use woodhen_kernels::linalg::dot;

use super::RegressionStatistics;
use crate::scoring;

/// The formula loses digits as a row comes to decide its own prediction, so such rows are refitted.
const LEAST_SLACK: f64 = 1e-4;

/// Whether each split tests on one row and trains on the rest, and every row has a target.
pub(super) fn applies(folds: &Folds) -> bool {
    folds.splits().iter().all(|split| split.test().len() == 1 && split.trains_on_the_rest())
        && folds.data().target().is_some_and(|target| target.n_missing() == 0)
}

/// Each split's trial under the penalty `l2`, or `None` where it needs a fit of its own.
pub(super) fn trials(
    folds: &Folds,
    statistics: &RegressionStatistics,
    l2: f64,
) -> Result<Vec<Option<Trial<Vec<f64>>>>> {
    statistics.check()?;
    let (data, (model, whitening)) = (folds.data(), statistics.ridge(l2, folds.data().monitor())?);
    let (fitted, targets, matrix) = (model.predict(data)?, data.target_values()?, data.matrix()?);
    let distances = match whitening.rank {
        0 => vec![0.0; data.n_rows()],
        rank => {
            let whiten = statistics.origin().affine(whitening.basis, vec![0.0; rank]);
            scoring::by_tiles(data, 1, data.n_columns() * rank, |rows, distances| {
                let mut whitened = vec![0.0; rows.len() * rank];
                whiten.write_rows(&matrix, rows, &mut whitened);
                distances
                    .iter_mut()
                    .zip(whitened.chunks_exact(rank))
                    .for_each(|(out, row)| *out = dot(row, row));
            })?
        }
    };
    let (notes, total) = (model.notes(), statistics.weight());
    let trial = |row: usize| {
        let leverage = data.weight(row) * (total.recip() + distances[row]);
        let prediction = fitted[row] - (targets[row] - fitted[row]) * leverage / (1.0 - leverage);
        (1.0 - leverage > LEAST_SLACK).then(|| Trial { prediction: vec![prediction], notes: notes.clone() })
    };
    Ok(folds.splits().iter().map(|split| trial(split.test()[0])).collect())
}
