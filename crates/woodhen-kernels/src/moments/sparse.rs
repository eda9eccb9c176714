//! Column moments of sparse rows, in time proportional to the stored cells and the width.

use std::ops::Range;

use super::{Moment, Moments, Rows};
use crate::{matrix::Sparse, reduce};

pub(super) fn moments(matrix: &Sparse, rows: Rows<'_>) -> Moments {
    // A task sets up and merges every column, so it must have several cells for each.
    let cells_per_task = (16 * matrix.n_columns()).max(1 << 17);
    let task_rows = cells_per_task / (matrix.values().len() / matrix.n_rows().max(1)).max(1);
    let task = |span| of_span(matrix, rows, span);
    reduce::in_order(rows.len(matrix.n_rows()), task_rows, task, Moments::merged)
}

pub(super) fn of_span(matrix: &Sparse, rows: Rows<'_>, span: Range<usize>) -> Moments {
    let chosen = span.map(|at| rows.row(at)).map(|row| (row, rows.weight(row))).filter(|row| row.1 > 0.0);
    let mut moments = Moments::empty(matrix.n_columns());
    let mut missing = vec![(0, 0.0); matrix.n_columns()];
    let (mut n_rows, mut total, mut lightest) = (0, 0.0, f64::INFINITY);
    // Until the second pass, `mean` holds the weighted sum.
    for (row, weight) in chosen.clone() {
        (n_rows, total, lightest) = (n_rows + 1, total + weight, lightest.min(weight));
        for (column, value) in matrix.cells(row) {
            if value.is_nan() {
                missing[column] = (missing[column].0 + 1, missing[column].1 + weight);
                continue;
            }
            let moment = &mut moments.0[column];
            moment.count += 1;
            moment.weight += weight;
            moment.mean += weight * value;
            (moment.min, moment.max) = (moment.min.min(value), moment.max.max(value));
        }
    }
    let centre = |sums: &Moment| (sums.mean / sums.weight).max(sums.min).min(sums.max);
    let mut spreads: Vec<_> = moments.iter().map(|sums| (centre(sums), 0.0, 0.0)).collect();
    for (row, weight) in chosen {
        for (column, value) in matrix.cells(row).filter(|cell| !cell.1.is_nan()) {
            let (centre, deviations, squares) = &mut spreads[column];
            let deviation = value - *centre;
            *deviations += weight * deviation;
            *squares += weight * deviation * deviation;
        }
    }
    for ((moment, (centre, deviations, squares)), missing) in moments.0.iter_mut().zip(spreads).zip(missing) {
        let n_zeros = n_rows - moment.count() - missing.0;
        let zeros_weight = (total - moment.weight - missing.1).max(lightest);
        *moment = moment.centred(centre, deviations, squares);
        moment.merge(&Moment::repeated(0.0, n_zeros, zeros_weight));
    }
    moments
}
