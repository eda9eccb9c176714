//! Rows scaled to length 1.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Block, Dataset, Dense, Error, Kind, Loadable, Model, Monitor, Registry, Result, Row,
    RowTransformer, Saved, Schema, Sparse, Training, Transformer, TransformerModel, display::counted,
};
use woodhen_kernels::{
    dispatch,
    linalg::dot_with,
    matrix::{CELLS_PER_TASK, Float, Floats},
    memory, reduce,
    simd::{self, fearless_simd::Simd},
    with_floats,
};

use crate::numeric::{numeric_runs, rewrite_blocks};

/// The lengths whose squares neither overflow nor vanish.
const SQUARABLE: std::ops::Range<f64> = 1e-125..f64::INFINITY;

/// How [`UnitLength`] measures a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Norm {
    /// The sum of the absolute values.
    L1,
    /// The root of the sum of the squares.
    #[default]
    L2,
    /// The greatest absolute value.
    Max,
}

impl Norm {
    /// The length of the cells that are not missing.
    #[inline]
    pub(crate) fn of(self, cells: impl Iterator<Item = f64> + Clone) -> f64 {
        let sizes = cells.map(|cell| if cell.is_nan() { 0.0 } else { cell.abs() });
        let greatest = || sizes.clone().fold(0.0, f64::max);
        let in_units =
            |unit: f64| sizes.clone().map(|size| (size / unit) * (size / unit)).sum::<f64>().sqrt() * unit;
        match self {
            Self::L1 => sizes.clone().sum(),
            Self::Max => greatest(),
            Self::L2 => match in_units(1.0) {
                length if SQUARABLE.contains(&length) => length,
                // The squares overflowed or vanished.
                _ => in_units(divisor(greatest())),
            },
        }
    }

    /// The same, with vectors where nothing is missing or extreme.
    #[inline(always)]
    fn of_slice<S: Simd>(self, simd: S, cells: Floats<'_>) -> f64 {
        if let (Self::L2, Floats::F64(cells)) = (self, cells) {
            let length = dot_with(simd, cells, cells).sqrt();
            if SQUARABLE.contains(&length) {
                return length;
            }
        }
        with_floats!(cells, cells => self.of(cells.iter().map(|cell| cell.to_f64())))
    }

    /// The length of two parts of a row together.
    #[inline]
    fn join(self, a: f64, b: f64) -> f64 {
        match self {
            Self::L2 if a != 0.0 => a.hypot(b),
            Self::L1 | Self::L2 => a + b,
            Self::Max => a.max(b),
        }
    }
}

/// Divides the numeric cells of each row by their length, so that only its direction is left.
///
/// Euclidean distance between the results ranks rows as cosine distance does. [`norm`](Self::norm) picks
/// another length. Missing cells add nothing and stay missing, a row of zeros stays so, and other columns
/// pass through. It learns nothing but the columns, and sparse data costs only its stored cells.
///
/// ```
/// use woodhen_core::{Dataset, Transformer, ndarray::array};
/// use woodhen_preprocess::UnitLength;
///
/// let rows = Dataset::from(array![[3.0, 4.0], [0.0, 0.0]]);
/// assert_eq!(UnitLength::new().fit_transform(&rows)?.to_array()?, array![[0.6, 0.8], [0.0, 0.0]]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(alias = "Normalizer")]
pub struct UnitLength {
    norm: Norm,
}

impl UnitLength {
    /// Scales to Euclidean length 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// How a row is measured.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm }
    }
}

impl Transformer for UnitLength {
    type Model = UnitLengthModel;

    fn fit(&self, data: &Dataset) -> Result<UnitLengthModel> {
        Ok(UnitLengthModel { inputs: Training::unsupervised(data)?.inputs, norm: self.norm })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

/// A fitted [`UnitLength`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnitLengthModel {
    inputs: Schema,
    norm: Norm,
}

impl UnitLengthModel {
    /// Adds a block's part of each row to `lengths`.
    fn measure(&self, block: &Block, lengths: &mut [f64]) {
        match block {
            Block::Dense(matrix) => {
                self.measure_rows(lengths, matrix.n_rows() * matrix.n_columns(), |row| matrix.row(row));
            }
            Block::Sparse(matrix) => {
                self.measure_rows(lengths, matrix.values().len(), |row| Floats::F64(matrix.row(row).1));
            }
            Block::Categorical(_) | Block::Text(_) => {}
        }
    }

    fn measure_rows<'a>(
        &self,
        lengths: &mut [f64],
        n_cells: usize,
        cells: impl Fn(usize) -> Floats<'a> + Sync,
    ) {
        let (norm, height) = (self.norm, task_rows(lengths.len(), n_cells));
        lengths.par_chunks_mut(height).enumerate().for_each(|(task, lengths)| {
            dispatch!(simd => for (length, row) in lengths.iter_mut().zip(task * height..) {
                *length = norm.join(*length, norm.of_slice(simd, cells(row)));
            });
        });
    }
}

/// The rows that hold a task's worth of cells.
fn task_rows(n_rows: usize, n_cells: usize) -> usize {
    n_rows.div_ceil(n_cells.div_ceil(2 * CELLS_PER_TASK).max(1)).max(1)
}

#[inline(always)]
fn divisor(length: f64) -> f64 {
    if length > 0.0 { length } else { 1.0 }
}

/// Divides each row by its length. `start` says where a row begins among the cells.
fn divided<T: Float>(
    cells: &[T],
    lengths: &[f64],
    monitor: &Monitor,
    start: impl Fn(usize) -> usize + Sync,
) -> Result<Vec<f64>> {
    #[inline(always)]
    fn divide_row<T: Float>(cells: &[T], divisor: f64, out: &mut [f64]) {
        // Most rows are shorter than the groups that the compiler would choose.
        let ((groups, rest), (out, out_rest)) = (cells.as_chunks::<8>(), out.as_chunks_mut::<8>());
        for (out, group) in out.iter_mut().zip(groups) {
            *out = group.map(|cell| cell.to_f64() / divisor);
        }
        out_rest.iter_mut().zip(rest).for_each(|(out, cell)| *out = cell.to_f64() / divisor);
    }
    let (mut out, height) = (memory::zeroed(cells.len()), task_rows(lengths.len(), cells.len()));
    let mut free = &mut out[..];
    let tasks = (0..lengths.len()).step_by(height).filter_map(|first| {
        let rows = first..lengths.len().min(first + height);
        free.split_off_mut(..start(rows.end) - start(first)).map(|out| (rows, out))
    });
    tasks.collect::<Vec<_>>().into_par_iter().try_for_each(|(rows, out)| {
        let base = start(rows.start);
        simd::vectorize(
            #[inline(always)]
            |_| {
                for row in rows {
                    let (from, to) = (start(row), start(row + 1));
                    divide_row(&cells[from..to], divisor(lengths[row]), &mut out[from - base..to - base]);
                }
            },
        );
        monitor.check()
    })?;
    Ok(out)
}

fn divide_dense(matrix: &Dense, lengths: &[f64], monitor: &Monitor) -> Result<Dense> {
    let width = matrix.n_columns();
    let cells = with_floats!(matrix.values(), cells => divided(cells, lengths, monitor, |row| row * width))?;
    Ok(Dense::new(cells, lengths.len(), width))
}

fn divide_sparse(matrix: &Sparse, lengths: &[f64], monitor: &Monitor) -> Result<Sparse> {
    Ok(matrix.with_values(divided(matrix.values(), lengths, monitor, |row| matrix.starts()[row])?))
}

/// The error for a row whose length is not finite, given its first infinite cell's if it has one.
#[cold]
fn endless(row: &str, infinite_cell: Option<Error>) -> Error {
    infinite_cell
        .unwrap_or_else(|| Error::data(format!("the length of {row} overflows an f64; use larger units")))
}

impl Model for UnitLengthModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for UnitLengthModel {
    const TAG: &'static str = "woodhen.unit_length";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        Ok(AnyModel::transformer(saved.state::<Self>()?))
    }
}

impl TransformerModel for UnitLengthModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs.align(data)?;
        let (blocks, mut lengths) = (data.watched_blocks()?, memory::zeroed::<f64>(data.n_rows()));
        blocks.iter().for_each(|(_, block)| self.measure(block, &mut lengths));
        if let Some(at) = reduce::position(&lengths, |length| !length.is_finite()) {
            let mut row = Row::new(&self.inputs);
            row.read(&data, at)?;
            let cell = row.non_zero().find(|cell| cell.1.is_infinite());
            return Err(endless(
                &data.describe_row(at),
                cell.map(|(column, value)| data.not_finite(at, column, value)),
            ));
        }
        data.with_features(rewrite_blocks(&data, blocks, |_, block| {
            Ok(match block {
                Block::Dense(matrix) => divide_dense(&matrix, &lengths, data.monitor())?.into(),
                Block::Sparse(matrix) => divide_sparse(&matrix, &lengths, data.monitor())?.into(),
                other => other,
            })
        })?)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        Box::new(|row, output| {
            let mut cells = row.non_zero().filter(|cell| matches!(self.inputs.kind(cell.0), Kind::Numeric));
            let length = self.norm.of(cells.clone().map(|cell| cell.1));
            if !length.is_finite() {
                return Err(endless(
                    "the row",
                    cells.find(|cell| cell.1.is_infinite()).map(|cell| row.not_finite(cell.0)),
                ));
            }
            cells.try_for_each(|(column, cell)| output.set(column, cell / divisor(length)))?;
            self.inputs.non_numeric().iter().try_for_each(|(column, _)| output.set(*column, row.get(*column)))
        })
    }
}

impl fmt::Display for UnitLengthModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = counted(numeric_runs(&self.inputs).map(|run| run.0.len()).sum(), "numeric column");
        write!(f, "UnitLength: each row's {:?} norm over {columns} becomes 1", self.norm)
    }
}
