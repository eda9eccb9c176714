//! Gathering a table's cells into the matrices that algorithms work on.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;
use woodhen_kernels::{
    matrix::{Dense, Float, Matrix, Sparse, SparseBuilder},
    memory,
    watch::{Unwatched, Watch, pace},
};

use super::{Block, Dataset, Kind, part::Part};
use crate::{Error, Monitor, Result, check_dense_budget};

impl Dataset {
    /// The features as `f64`, with NaN for missing cells and ranks for ordinal columns.
    ///
    /// Categorical and text columns are refused, and so is sparse data past the
    /// [dense budget](crate::DENSE_BUDGET_BYTES).
    pub fn to_array(&self) -> Result<Array2<f64>> {
        self.clone().into_array()
    }

    /// Like [`to_array`](Self::to_array), without a copy if this table alone owns one `f64` matrix.
    pub fn into_array(self) -> Result<Array2<f64>> {
        let shape = (self.n_rows(), self.n_columns());
        let matrix = self.to_dense("select fewer rows or columns, or use `matrix`")?;
        drop(self);
        Array2::from_shape_vec(shape, matrix.into_vec()).map_err(|error| Error::data(error.to_string()))
    }

    /// The features as one matrix, sparse if any column is, with NaN for missing cells and ranks for
    /// ordinal columns. Categorical and text columns are refused, naming the step to add.
    ///
    /// No cell is copied if the table is already one whole matrix.
    pub fn matrix(&self) -> Result<Matrix> {
        self.refuse(|kind| !matches!(kind, Kind::Ordinal(_)))?;
        self.coded_matrix()
    }

    /// Like [`matrix`](Self::matrix), but missing and infinite cells are refused too.
    pub fn finite_matrix(&self) -> Result<Matrix> {
        let matrix = self.matrix()?;
        self.check_finite(&matrix)?;
        Ok(matrix)
    }

    /// Like [`finite_matrix`](Self::finite_matrix), but always dense. Past the dense budget sparse
    /// data is refused with the given `cure`.
    pub fn finite_dense(&self, cure: &str) -> Result<Dense> {
        let matrix = self.to_dense(cure)?;
        self.check_finite(&Matrix::Dense(matrix.clone()))?;
        Ok(matrix)
    }

    /// Like [`matrix`](Self::matrix), but always dense. Past the dense budget sparse data is
    /// refused with the given `cure`.
    pub fn to_dense(&self, cure: &str) -> Result<Dense> {
        self.refuse(|kind| !matches!(kind, Kind::Ordinal(_)))?;
        if self.is_sparse() {
            check_dense_budget(self.n_rows(), self.n_columns(), cure)?;
        }
        dense(&self.table.parts, self.n_rows(), Some(self.monitor()))
    }

    /// Like [`matrix`](Self::matrix), but with categories as their codes, for a model that treats them
    /// as categories. Text is refused.
    pub fn coded_matrix(&self) -> Result<Matrix> {
        self.refuse(|kind| *kind == Kind::Text)?;
        let (parts, n_rows, monitor) = (&self.table.parts, self.n_rows(), Some(self.monitor()));
        Ok(if self.is_sparse() {
            sparse(parts, n_rows, monitor)?.into()
        } else {
            dense(parts, n_rows, monitor)?.into()
        })
    }

    /// Every feature column from left to right, with neighbouring dense columns gathered into one
    /// block, and likewise sparse ones. Each block comes with the range of columns that it holds.
    pub fn blocks(&self) -> impl Iterator<Item = (Range<usize>, Block)> {
        self.gathered_blocks(None).map(|block| block.expect("only a monitor refuses"))
    }

    /// As [`blocks`](Self::blocks), unless the monitor cancels a copy or finds it too large.
    pub fn watched_blocks(&self) -> Result<Vec<(Range<usize>, Block)>> {
        self.gathered_blocks(Some(self.monitor())).collect()
    }

    fn gathered_blocks(
        &self,
        monitor: Option<&Monitor>,
    ) -> impl Iterator<Item = Result<(Range<usize>, Block)>> {
        let alike = |a: &Part, b: &Part| {
            matches!(
                (&a.block, &b.block),
                (Block::Dense(_), Block::Dense(_)) | (Block::Sparse(_), Block::Sparse(_))
            )
        };
        let mut next = 0;
        self.table.parts.chunk_by(alike).map(move |parts| {
            monitor.map_or(Ok(()), Monitor::check)?;
            let block = match parts[0].block {
                Block::Dense(_) => dense(parts, self.n_rows(), monitor)?.into(),
                Block::Sparse(_) => sparse(parts, self.n_rows(), monitor)?.into(),
                _ => Block::from(parts[0].column(0)),
            };
            let columns = next..next + block.shape().1;
            next = columns.end;
            Ok((columns, block))
        })
    }

    /// Refuses the first missing or infinite cell of `matrix`, which holds this table's features.
    pub fn check_finite(&self, matrix: &Matrix) -> Result<()> {
        matrix
            .first_non_finite()
            .map_or(Ok(()), |(row, column, value)| Err(self.not_finite(row, column, value)))
    }

    /// The error for a missing or infinite cell that a model cannot use, naming the cure.
    pub fn not_finite(&self, row: usize, column: usize, value: f64) -> Error {
        not_finite(&self.describe_row(row), &self.names().get(column), value)
    }

    fn refuse(&self, unfit: impl Fn(&Kind) -> bool) -> Result<()> {
        let Some((column, kind)) = self.non_numeric().find(|(_, kind)| unfit(kind)) else { return Ok(()) };
        let message = match kind {
            Kind::Text => {
                "this holds free text where numbers are needed; add a `TfIdf` or `Prepare` step, or drop it"
            }
            _ => {
                "this holds categories where numbers are needed; add a `OneHot` or `Prepare` step, or drop it"
            }
        };
        Err(Error::data(message).in_column(self.names().get(column)))
    }
}

pub(crate) fn not_finite(row: &str, column: &str, value: f64) -> Error {
    let message = match value.is_nan() {
        true => {
            format!("{row} has a missing cell where a number is needed; add an `Impute` or `Prepare` step")
        }
        false => {
            format!("{row} holds {value} where a finite number is needed; correct it or make it missing")
        }
    };
    Error::data(message).in_column(column).with_value(value)
}

fn width(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.columns.len()).sum()
}

/// Refuses a copy past the monitor's limit, and gives what the copying should ask.
fn permit(monitor: Option<&Monitor>, n_rows: usize, bytes: f64) -> Result<&dyn Watch> {
    let Some(monitor) = monitor else { return Ok(&Unwatched) };
    monitor.check_memory(
        format_args!("one matrix of these {n_rows} rows"),
        bytes,
        "select fewer rows or columns",
    )?;
    Ok(monitor)
}

fn dense(parts: &[Part], n_rows: usize, monitor: Option<&Monitor>) -> Result<Dense> {
    fn gather<T: Float>(parts: &[Part], n_rows: usize, monitor: Option<&Monitor>) -> Result<Dense> {
        let watch = permit(monitor, n_rows, n_rows as f64 * (width(parts) * size_of::<T>()) as f64)?;
        let parts: Vec<Part> =
            parts.iter().map(|part| part.with_whole_sparse_columns(watch)).collect::<Result<_, _>>()?;
        let width = width(&parts);
        let mut values = memory::zeroed::<T>(n_rows * width);
        // A tile stays in cache while each part adds its columns to it.
        let tile_rows = (16_384 / width.max(1)).max(16);
        values.par_chunks_mut(tile_rows * width.max(1)).enumerate().with_min_len(4).try_for_each(
            |(tile, out)| {
                let mut offset = 0;
                for part in &parts {
                    part.write_rows(tile * tile_rows, out, width, offset);
                    offset += part.columns.len();
                }
                watch.advance(0)
            },
        )?;
        Ok(Dense::new(values, n_rows, width))
    }
    if let [only] = parts
        && let Some(Block::Dense(matrix)) = only.as_whole()
    {
        return Ok(matrix.clone());
    }
    let single = parts.iter().all(|part| matches!(&part.block, Block::Dense(matrix) if matrix.is_f32()));
    if single { gather::<f32>(parts, n_rows, monitor) } else { gather::<f64>(parts, n_rows, monitor) }
}

fn sparse(parts: &[Part], n_rows: usize, monitor: Option<&Monitor>) -> Result<Sparse> {
    let watch = monitor.map_or(&Unwatched as &dyn Watch, |monitor| monitor);
    let is_sparse = |part: &Part| matches!(part.block, Block::Sparse(_));
    let runs = parts.chunk_by(|a, b| !is_sparse(a) && !is_sparse(b));
    let pieces: Vec<Part> = runs
        .map(|run| match is_sparse(&run[0]) {
            true => Ok(run[0].with_whole_sparse_columns(watch)?),
            false => Ok(Part::whole(dense(run, n_rows, monitor)?.into())),
        })
        .collect::<Result<_>>()?;
    if let [only] = &pieces[..]
        && let Some(Block::Sparse(matrix)) = only.as_whole()
    {
        return Ok(matrix.clone());
    }
    let stored = |piece: &Part| match &piece.block {
        Block::Sparse(matrix) => piece.rows.iter().map(|row| matrix.row(row).0.len()).sum(),
        _ => n_rows * piece.columns.len(),
    };
    let n_cells = pieces.iter().map(stored).sum();
    permit(monitor, n_rows, 12.0 * n_cells as f64)?;
    let mut out = SparseBuilder::new(width(parts), n_cells);
    for row in 0..n_rows {
        pace(watch, row)?;
        let mut offset = 0;
        for piece in &pieces {
            match &piece.block {
                Block::Sparse(matrix) => {
                    matrix
                        .cells(piece.rows.get(row))
                        .for_each(|(column, value)| out.push(offset + column, value));
                }
                Block::Dense(matrix) => {
                    (0..matrix.n_columns())
                        .for_each(|column| out.push(offset + column, matrix.get(row, column)));
                }
                _ => unreachable!("other columns were gathered as dense"),
            }
            offset += piece.columns.len();
        }
        out.end_row();
    }
    Ok(out.finish())
}
