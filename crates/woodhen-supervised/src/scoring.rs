//! What models that give each class a log-probability do with those scores.

use std::ops::Range;

use rayon::prelude::*;
use woodhen_core::{
    ClassScores, Classification, Dataset, Error, Labels, Levels, Probabilities, Result, Row, Schema,
    display::{Table, number},
    ndarray::ArrayView2,
};
use woodhen_kernels::{
    elementwise::softmax,
    memory,
    scoring::{Affine, probabilities_and_log_odds},
};

const TILE_ROWS: usize = 1024;

/// Has `fill` write `width` numbers, over zeros, for each row of each tile of `data`, in parallel. A row
/// whose numbers overflow is refused. `row_work`, the multiplications for a row, keeps tiles short enough to
/// cancel between them.
pub(crate) fn by_tiles(
    data: &Dataset,
    width: usize,
    row_work: usize,
    fill: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    data.check_outputs(width)?;
    let tile_rows = ((1 << 31) / row_work.max(1)).clamp(16, TILE_ROWS);
    let mut scores = memory::zeroed(data.n_rows() * width);
    let tile = |(tile, scores): (usize, &mut [f64])| {
        let first = tile * tile_rows;
        data.monitor().check()?;
        fill(first..first + scores.len() / width, scores);
        if all_finite(scores) {
            return Ok(());
        }
        let row = first + scores.chunks(width).take_while(|row| all_finite(row)).count();
        Err(overflow(&data.describe_row(row)))
    };
    let fault = scores.par_chunks_mut(tile_rows * width).enumerate().find_map_first(|at| tile(at).err());
    fault.map_or(Ok(scores), Err)
}

/// With no early exit, so that it vectorises.
fn all_finite(scores: &[f64]) -> bool {
    scores.iter().fold(true, |all, score| all & score.is_finite())
}

fn overflow(row: &str) -> Error {
    Error::data(format!("{row} is too far from the training data to be scored; check its units"))
}

/// Refuses one row's numbers if they overflowed.
pub(crate) fn check_row(scores: &[f64]) -> Result<()> {
    if all_finite(scores) { Ok(()) } else { Err(overflow("the row")) }
}

/// Views numbers that have a row for each column, as a row for each of `n_outputs`.
pub(crate) fn by_output(values: &[f64], n_outputs: usize) -> ArrayView2<'_, f64> {
    let shape = (values.len() / n_outputs, n_outputs);
    ArrayView2::from_shape(shape, values).expect("the shape was rounded down").reversed_axes()
}

/// The outputs of `affine` for each row of `data`.
pub(crate) fn affine_outputs(affine: &Affine, inputs: &Schema, data: &Dataset) -> Result<Vec<f64>> {
    let data = inputs.align(data)?;
    let matrix = data.matrix()?;
    // A missing or infinite cell always spoils its row's outputs, so it is looked for only then.
    by_tiles(&data, affine.shape().1, affine.weights().len(), |rows, out| {
        affine.write_rows(&matrix, rows, out)
    })
    .or_else(|error| data.check_finite(&matrix).and(Err(error)))
}

/// The outputs of `affine` for one row.
pub(crate) fn affine_row(affine: &Affine, row: &Row, out: &mut [f64]) -> Result<()> {
    row.finite_numbers()?;
    affine.write_cells(row.non_zero(), out);
    check_row(out)
}

/// The intercepts and weights of `affine`, under the names of its columns and outputs. If there are too
/// many columns to show, those with the largest weights are chosen.
pub(crate) fn weight_table<S: AsRef<str>>(affine: &Affine, inputs: &Schema, outputs: &[S]) -> Table {
    let rows: Vec<&[f64]> = affine.weights().chunks_exact(affine.shape().1).collect();
    let mut order: Vec<usize> = (0..rows.len()).collect();
    if order.len() > Table::MAX_ROWS {
        let size = |column: usize| rows[column].iter().fold(0.0, |size: f64, weight| size.max(weight.abs()));
        order.sort_by_cached_key(|&column| std::cmp::Reverse(size(column).to_bits()));
    }
    let line = |name: &str, weights: &[f64]| -> Vec<String> {
        [name.to_owned()].into_iter().chain(weights.iter().map(|&weight| number(weight))).collect()
    };
    let mut table = Table::new([""].into_iter().chain(outputs.iter().map(AsRef::as_ref)));
    table.row(line("(intercept)", &affine.intercepts()));
    table.rows(order.into_iter().map(|column| line(&inputs.names().get(column), rows[column])));
    table
}

/// Each row's class of highest score.
pub(crate) fn labels(classes: &Levels, scores: &[f64]) -> Result<Labels> {
    let mut indices = memory::zeroed::<u32>(scores.len() / classes.len());
    let tiles = indices.par_chunks_mut(TILE_ROWS).zip(scores.par_chunks(TILE_ROWS * classes.len()));
    tiles.for_each(|(indices, scores)| {
        let rows = indices.iter_mut().zip(scores.chunks_exact(classes.len()));
        rows.for_each(|(index, row)| *index = top_without_branches(row));
    });
    Labels::new(classes.clone(), indices)
}

/// [`ClassScores::top`] for many rows, whose winners a branch could not guess.
#[inline]
fn top_without_branches(scores: &[f64]) -> u32 {
    let (mut top, mut highest) = (0, f64::NEG_INFINITY);
    for (class, &score) in (0..).zip(scores) {
        top = std::hint::select_unpredictable(score > highest, class, top);
        highest = if score > highest { score } else { highest };
    }
    top
}

/// Probabilities from unnormalised log-probabilities, with each class's log-odds for ranking.
pub(crate) fn classification(classes: &Levels, mut scores: Vec<f64>) -> Result<Classification> {
    let (width, labels) = (classes.len(), labels(classes, &scores)?);
    let mut probabilities = memory::zeroed(scores.len());
    let tiles = scores.par_chunks_mut(TILE_ROWS * width).zip(probabilities.par_chunks_mut(TILE_ROWS * width));
    tiles.for_each(|(scores, probabilities)| probabilities_and_log_odds(scores, width, probabilities));
    let probabilities = Probabilities::from_rows(classes.clone(), probabilities)?;
    Classification::with_labels(probabilities, labels.indices().to_vec())?.with_scores(scores)
}

/// Turns one row's scores into probabilities, and gives its class.
pub(crate) fn classify_row(scores: &mut [f64]) -> Result<usize> {
    check_row(scores)?;
    let top = ClassScores::top(scores);
    softmax(scores, scores.len());
    Ok(top)
}

/// Implements `ClassifierModel` for a type with the field `classes`, and the methods `log_scores` for a
/// table and `row_scorer` for one row.
macro_rules! classify_by_log_scores {
    ($model:ty) => {
        impl woodhen_core::ClassifierModel for $model {
            fn classes(&self) -> &[String] {
                &self.classes
            }

            fn classify(&self, data: &Dataset) -> Result<woodhen_core::Classification> {
                $crate::scoring::classification(&self.classes, self.log_scores(data)?)
            }

            fn predict(&self, data: &Dataset) -> Result<woodhen_core::Labels> {
                $crate::scoring::labels(&self.classes, &self.log_scores(data)?)
            }

            fn row_classifier(&self) -> woodhen_core::RowClassifier<'_> {
                let mut score = self.row_scorer();
                Box::new(move |row, scores| {
                    score(row, scores)?;
                    $crate::scoring::classify_row(scores)
                })
            }
        }
    };
}
pub(crate) use classify_by_log_scores;
