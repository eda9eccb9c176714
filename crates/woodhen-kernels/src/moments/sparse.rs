//! Column moments of sparse rows, in time proportional to the stored cells and the width.

use std::ops::Range;

use super::{Moment, Moments, Rows};
use crate::{
    matrix::Sparse,
    number::Number,
    reduce,
    watch::{Cancelled, Watch, pace},
};

pub(super) fn moments(matrix: &Sparse, rows: Rows<'_>, watch: &dyn Watch) -> Result<Moments, Cancelled> {
    // A task sets up and merges every column, so it must have several cells for each.
    let cells_per_task = (64 * matrix.n_columns()).max(1 << 17);
    let task_rows = cells_per_task / (matrix.values().len() / matrix.n_rows().max(1)).max(1);
    let task = |span| of_span(matrix, rows, span, watch);
    reduce::try_in_order(rows.len(matrix.n_rows()), task_rows, task, Moments::merged)
}

pub(super) fn of_span(
    matrix: &Sparse,
    rows: Rows<'_>,
    span: Range<usize>,
    watch: &dyn Watch,
) -> Result<Moments, Cancelled> {
    watch.advance(0)?;
    let chosen = span.map(|at| rows.row(at)).map(|row| (row, rows.weight(row))).filter(|row| row.1 > 0.0);
    let mut moments = Moments::empty(matrix.n_columns());
    let mut missing: Vec<(usize, f64)> = Vec::new();
    let (mut n_rows, mut total, mut lightest) = (0, 0.0, f64::INFINITY);
    // Until the second pass, `mean` holds the weighted sum.
    for (row, weight) in chosen.clone() {
        pace(watch, n_rows)?;
        (n_rows, total, lightest) = (n_rows + 1, total + weight, lightest.min(weight));
        for (column, value) in matrix.cells(row) {
            if value.is_nan() {
                missing.resize(matrix.n_columns(), (0, 0.0));
                missing[column] = (missing[column].0 + 1, missing[column].1 + weight);
                continue;
            }
            let moment = &mut moments.0[column];
            moment.count += 1;
            moment.weight += weight;
            moment.mean += weight * value;
            (moment.min, moment.max) = (value.smaller(moment.min), value.larger(moment.max));
        }
    }
    // In the second pass `mean` holds a centre, and the next two fields the sums of deviations and squares.
    for sums in &mut moments.0 {
        sums.mean = (sums.mean / sums.weight).max(sums.min).min(sums.max);
    }
    for (step, (row, weight)) in chosen.enumerate() {
        pace(watch, step)?;
        for (column, value) in matrix.cells(row).filter(|cell| !cell.1.is_nan()) {
            let sums = &mut moments.0[column];
            let deviation = value - sums.mean;
            sums.mean_remainder += weight * deviation;
            sums.scatter += weight * deviation * deviation;
        }
    }
    for (column, moment) in moments.0.iter_mut().enumerate() {
        pace(watch, column)?;
        let missing = missing.get(column).unwrap_or(&(0, 0.0));
        let n_zeros = n_rows - moment.count() - missing.0;
        let zeros_weight = (total - moment.weight - missing.1).max(lightest);
        *moment = moment.centred(moment.mean, moment.mean_remainder, moment.scatter);
        moment.merge(&Moment::repeated(0.0, n_zeros, zeros_weight));
    }
    Ok(moments)
}
