//! Reading and rewriting the numeric columns of a table, whatever their storage.

use std::ops::Range;

use rayon::prelude::*;
use woodhen_core::{Block, Dataset, Dense, Features, Matrix, Monitor, Result, Schema, Task};
use woodhen_kernels::{
    matrix::Float,
    memory,
    moments::{Moment, Moments, Rows},
    watch::pace,
    weights::RowWeights,
    with_floats,
};

/// The numeric columns of a training table, gathered once.
pub(crate) struct NumericColumns<'a> {
    data: &'a Dataset,
    /// Each matrix with the position of its first column.
    matrices: Vec<(usize, Matrix)>,
}

impl<'a> NumericColumns<'a> {
    pub fn of(data: &'a Dataset) -> Result<Self> {
        let matrices = data.watched_blocks()?.into_iter().filter_map(|(columns, block)| match block {
            Block::Dense(matrix) => Some((columns.start, matrix.into())),
            Block::Sparse(matrix) => Some((columns.start, matrix.into())),
            Block::Categorical(_) | Block::Text(_) => None,
        });
        Ok(Self { data, matrices: matrices.collect() })
    }

    /// The moment of every column of the table, empty for those that are not numeric. An infinite cell
    /// is refused.
    pub fn moments(&self) -> Result<Vec<Moment>> {
        let mut all = Vec::new();
        for (first, matrix) in &self.matrices {
            let moments =
                Moments::watched(matrix, Rows::all().weighted(self.data.weights()), self.data.monitor())?;
            if moments.iter().any(|moment| moment.min() == f64::NEG_INFINITY || moment.max() == f64::INFINITY)
                && let Some((row, column, value)) = matrix.find(f64::is_infinite)
            {
                return Err(self.data.not_finite(row, first + column, value));
            }
            if *first == 0 {
                all = moments.into();
            } else {
                all.resize(*first, Moment::EMPTY);
                all.extend_from_slice(&moments);
            }
        }
        all.resize(self.data.n_columns(), Moment::EMPTY);
        Ok(all)
    }

    /// Calls `summarise` in parallel with each numeric column's position, values and their weights. The values
    /// may hold NaN, and a sparse column's zeros come as few values of great weight. Other columns get `None`.
    pub fn summaries<R: Send>(
        &self,
        summarise: impl Fn(usize, &[f64], Option<&[f64]>) -> Result<Option<R>> + Sync,
    ) -> Result<Vec<Option<R>>> {
        let weights = self.data.weights();
        let zeros = Zeros::new(self.data.n_rows(), weights.filter(|_| self.data.is_sparse()));
        self.each("summarising columns", |column, cells| match cells.rows {
            None => summarise(column, cells.values, weights),
            Some(rows) => {
                let (values, weights) = zeros.added_to(rows, cells.values);
                summarise(column, &values, Some(&weights))
            }
        })
    }

    /// Calls `visit` in parallel with the position and cells of each numeric column. Other columns get `None`.
    pub fn each<R: Send>(
        &self,
        task: &'static str,
        visit: impl Fn(usize, Cells<'_>) -> Result<Option<R>> + Sync,
    ) -> Result<Vec<Option<R>>> {
        let task = self.data.monitor().task(task, self.data.n_columns());
        let mut all: Vec<Option<R>> = (0..self.data.n_columns()).map(|_| None).collect();
        for (first, matrix) in &self.matrices {
            let out = &mut all[*first..][..matrix.n_columns()];
            match matrix {
                // A group of columns shares each cache line that is read.
                Matrix::Dense(matrix) => {
                    out.par_chunks_mut(GROUP).enumerate().try_for_each(|(group, out)| {
                        let columns = extract(matrix, group * GROUP..group * GROUP + out.len(), &task)?;
                        out.par_iter_mut().zip(columns).enumerate().try_for_each(|(at, (out, values))| {
                            *out = visit(
                                first + group * GROUP + at,
                                Cells { values: &values, rows: None, monitor: task.monitor() },
                            )?;
                            task.advance(1)
                        })
                    })?
                }
                Matrix::Sparse(matrix) => {
                    let columns = matrix.transposed_watched(&task)?;
                    out.par_chunks_mut(GROUP).enumerate().try_for_each(|(group, out)| {
                        for (out, column) in out.iter_mut().zip(group * GROUP..) {
                            let (rows, values) = columns.row(column);
                            *out = visit(
                                first + column,
                                Cells { values, rows: Some(rows), monitor: task.monitor() },
                            )?;
                        }
                        task.advance(out.len())
                    })?;
                }
            }
        }
        Ok(all)
    }
}

/// One numeric column. NaN is missing.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub values: &'a [f64],
    /// For a sparse column, the row of each value. The other rows hold zero.
    pub rows: Option<&'a [u32]>,
    /// Asked by whoever sorts the cells.
    pub monitor: &'a Monitor,
}

impl Cells<'_> {
    /// The row of one of the values.
    #[inline]
    pub fn row(&self, at: usize) -> usize {
        self.rows.map_or(at, |rows| rows[at] as usize)
    }
}

const GROUP: usize = 8;

fn extract(matrix: &Dense, columns: Range<usize>, task: &Task) -> Result<Vec<Vec<f64>>> {
    let width = matrix.n_columns();
    let mut out: Vec<Vec<f64>> = columns.clone().map(|_| memory::with_capacity(matrix.n_rows())).collect();
    with_floats!(matrix.values(), values => {
        for (step, tile) in values.chunks(64 * width).enumerate() {
            pace(task, step)?;
            for (out, column) in out.iter_mut().zip(columns.clone()) {
                out.extend(tile.chunks_exact(width).map(|row| row[column].to_f64()));
            }
        }
    });
    Ok(out)
}

/// The cells that a sparse column does not store.
struct Zeros<'a> {
    n_rows: usize,
    weights: Option<&'a [f64]>,
    total: f64,
    lightest_first: Vec<u32>,
}

impl<'a> Zeros<'a> {
    fn new(n_rows: usize, weights: Option<&'a [f64]>) -> Self {
        let total = weights.total(n_rows);
        let by_weight = woodhen_kernels::sort::order(weights.unwrap_or_default());
        let lightest_first = by_weight.iter().map(|pair| pair.index).collect();
        Self { n_rows, weights, total, lightest_first }
    }

    /// One column's values and their weights.
    fn added_to(&self, rows: &[u32], stored: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let weight = |row: &u32| self.weights.of_row(*row as usize);
        let (mut values, mut weights) = (stored.to_vec(), rows.iter().map(weight).collect::<Vec<_>>());
        // The lightest zero stands alone, because quantiles interpolate over the lightest row's weight.
        let lightest =
            self.lightest_first.iter().find(|row| rows.binary_search(row).is_err()).map_or(1.0, weight);
        let others = (self.total - weights.iter().sum::<f64>() - lightest).max(lightest);
        weights.extend([lightest, others].into_iter().take(self.n_rows - rows.len()));
        values.resize(weights.len(), 0.0);
        (values, weights)
    }
}

/// The runs of neighbouring numeric columns, each with the column of another kind that ends it.
pub(crate) fn numeric_runs(schema: &Schema) -> impl Iterator<Item = (Range<usize>, Option<usize>)> + Clone {
    let ends = schema.non_numeric().iter().map(|entry| Some(entry.0)).chain([None]);
    ends.scan(0, |start, end| {
        let run = *start..end.unwrap_or(schema.n_columns());
        *start = run.end + 1;
        Some((run, end))
    })
}

/// The position of each numeric column.
pub(crate) fn numeric_positions(schema: &Schema) -> impl Iterator<Item = usize> + Clone {
    numeric_runs(schema).flat_map(|run| run.0)
}

/// The blocks of `data` as `rewrite` changes them, under their old names.
pub(crate) fn rewrite_blocks(
    data: &Dataset,
    blocks: impl IntoIterator<Item = (Range<usize>, Block)>,
    mut rewrite: impl FnMut(Range<usize>, Block) -> Result<Block>,
) -> Result<Features> {
    let mut features = Features::new();
    for (columns, block) in blocks {
        data.monitor().check()?;
        features.push_block(data.names().slice(columns.clone()), rewrite(columns, block)?);
    }
    Ok(features)
}
