//! What models that give each class a log-probability do with those scores.

use std::ops::Range;

use rayon::prelude::*;
use woodhen_core::{
    ClassScores, Classification, Dataset, Error, Levels, Matrix, Monitor, Probabilities, Result, Row,
    RowLabeller, Schema,
    display::{Table, number},
    ndarray::ArrayView2,
};
use woodhen_kernels::{
    elementwise::softmax,
    memory,
    scoring::{Affine, all_finite, probabilities_and_log_odds, top_positions},
    tasks::for_chunks,
};

const TILE_ROWS: usize = 1024;

/// About the multiplications that are worth waking another thread for.
const TASK_WORK: usize = 1 << 20;

/// What is kept of each row's numbers: all of them as `f64`, or the position of the highest as `u32`.
pub(crate) trait Kept: Sized + Send {
    /// How many are kept for a row of `width` numbers.
    fn per_row(width: usize) -> usize;

    fn zeros(len: usize) -> Vec<Self>;

    /// Has `fill` write a tile's numbers over zeros, and keeps its part of them in `out`.
    fn keep(out: &mut [Self], width: usize, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<()>;
}

impl Kept for f64 {
    fn per_row(width: usize) -> usize {
        width
    }

    fn zeros(len: usize) -> Vec<Self> {
        memory::zeroed(len)
    }

    fn keep(out: &mut [Self], _: usize, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<()> {
        fill(out)
    }
}

impl Kept for u32 {
    fn per_row(_: usize) -> usize {
        1
    }

    fn zeros(len: usize) -> Vec<Self> {
        memory::zeroed(len)
    }

    fn keep(out: &mut [Self], width: usize, fill: impl FnOnce(&mut [f64]) -> Result<()>) -> Result<()> {
        let mut scores = vec![0.0; out.len() * width];
        fill(&mut scores).map(|()| top_positions(&scores, width, out))
    }
}

/// Has `fill` write `width` numbers, over zeros, for each row of each tile of `data`, in parallel. A row
/// whose numbers overflow is refused. `row_work`, the multiplications for a row, sizes the tiles: they stay
/// in cache, are shared out if that pays, and are short enough to cancel between them.
pub(crate) fn by_tiles<K: Kept>(
    data: &Dataset,
    width: usize,
    row_work: usize,
    fill: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Result<Vec<K>> {
    let (per_row, row_work) = (K::per_row(width), row_work.max(1));
    data.check_outputs(per_row)?;
    let task_rows = (TASK_WORK / row_work).clamp(1, TILE_ROWS);
    let tile_rows = task_rows.min((1 << 13) / width).max(((1 << 31) / row_work).clamp(16, 128));
    let mut kept = K::zeros(data.n_rows() * per_row);
    let tile = |(tile, out): (usize, &mut [K])| {
        data.monitor().check()?;
        let rows = tile * tile_rows..tile * tile_rows + out.len() / per_row;
        K::keep(out, width, |scores| {
            fill(rows.clone(), scores);
            if all_finite(scores) {
                return Ok(());
            }
            let row = rows.start + scores.chunks(width).take_while(|row| all_finite(row)).count();
            Err(overflow(&data.describe_row(row)))
        })
    };
    let task_tiles = task_rows.div_ceil(tile_rows);
    let task = |task: usize, out: &mut [K]| {
        (task * task_tiles..).zip(out.chunks_mut(tile_rows * per_row)).try_for_each(tile)
    };
    for_chunks(&mut kept, task_tiles * tile_rows * per_row, task).map(|()| kept)
}

/// The cells that are stored for an average row.
pub(crate) fn cells_per_row(matrix: &Matrix) -> usize {
    match matrix {
        Matrix::Dense(matrix) => matrix.n_columns(),
        Matrix::Sparse(matrix) => matrix.values().len().div_ceil(matrix.n_rows().max(1)),
    }
}

#[cold]
fn overflow(row: &str) -> Error {
    Error::data(format!("{row} is too far from the training data to be scored; check its units"))
}

/// Refuses one row's numbers if they overflowed.
#[inline]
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
    affine_scores(affine, affine.shape().1, inputs, data)
}

/// The `width` scores of each row of `data`: the outputs of `affine`, after a zero if it has only the
/// log-odds of the second of two classes.
pub(crate) fn affine_scores<K: Kept>(
    affine: &Affine,
    width: usize,
    inputs: &Schema,
    data: &Dataset,
) -> Result<Vec<K>> {
    let data = inputs.align(data)?;
    let (matrix, n_outputs) = (data.matrix()?, affine.shape().1);
    let fill = |rows: Range<usize>, out: &mut [f64]| {
        if n_outputs == width {
            return affine.write_rows(&matrix, rows, out);
        }
        let mut odds = vec![0.0; rows.len()];
        affine.write_rows(&matrix, rows, &mut odds);
        out.as_chunks_mut().0.iter_mut().zip(odds).for_each(|(pair, odds)| *pair = [0.0, odds]);
    };
    // A missing or infinite cell always spoils its row's outputs, so it is looked for only then.
    by_tiles(&data, width, cells_per_row(&matrix) * n_outputs, fill)
        .or_else(|error| data.check_finite(&matrix).and(Err(error)))
}

/// [`affine_scores`] for one row, as many as `scores` has room for.
#[inline]
pub(crate) fn affine_row(affine: &Affine, row: &Row, scores: &mut [f64]) -> Result<()> {
    scores[0] = 0.0;
    let first = scores.len() - affine.shape().1;
    match row.is_sparse() {
        true => affine.write_cells(row.non_zero(), &mut scores[first..]),
        false => affine.write_row(row.numbers(), &mut scores[first..]),
    }
    check_row(scores).or_else(|error| row.finite_numbers().and(Err(error)))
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

/// Probabilities from unnormalised log-probabilities, with each class's log-odds for ranking.
pub(crate) fn classification(
    classes: &Levels,
    mut scores: Vec<f64>,
    monitor: &Monitor,
) -> Result<Classification> {
    let (width, mut probabilities) = (classes.len(), memory::zeroed(scores.len()));
    let mut labels = memory::zeroed(scores.len() / width);
    let tiles = scores.par_chunks_mut(TILE_ROWS * width).zip(probabilities.par_chunks_mut(TILE_ROWS * width));
    tiles.zip(labels.par_chunks_mut(TILE_ROWS)).try_for_each(|((scores, probabilities), labels)| {
        top_positions(scores, width, labels);
        probabilities_and_log_odds(scores, width, probabilities);
        monitor.check()
    })?;
    let probabilities = Probabilities::from_rows(classes.clone(), probabilities)?;
    Classification::with_labels(probabilities, labels)?.with_scores(scores)
}

/// A routine that gives one row's class of highest `score`.
pub(crate) fn row_labeller<'a>(
    n_classes: usize,
    mut score: impl FnMut(&Row, &mut [f64]) -> Result<()> + Send + 'a,
) -> RowLabeller<'a> {
    let mut scores = vec![0.0; n_classes];
    Box::new(move |row| {
        score(row, &mut scores)?;
        check_row(&scores).map(|()| ClassScores::top(&scores))
    })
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
                $crate::scoring::classification(&self.classes, self.log_scores(data)?, data.monitor())
            }

            fn predict(&self, data: &Dataset) -> Result<woodhen_core::Labels> {
                woodhen_core::Labels::new(self.classes.clone(), self.log_scores(data)?)
            }

            fn row_labeller(&self) -> Option<woodhen_core::RowLabeller<'_>> {
                Some($crate::scoring::row_labeller(self.classes.len(), self.row_scorer()))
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
