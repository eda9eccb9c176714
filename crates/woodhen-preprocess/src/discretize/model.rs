//! The fitted cuts.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Block, Categorical, ColumnRef, Dataset, Dense, Features, Levels, Loadable, Model, Monitor,
    Note, Registry, Result, RowTransformer, Saved, Schema, Sparse, TransformerModel, Value,
    check_dense_budget,
    display::{Table, counted, write_notes},
};
use woodhen_kernels::{
    matrix::{CELLS_PER_TASK, Float},
    memory,
    moments::Moment,
    packed, simd, with_floats,
};

use super::Method;
use crate::{
    columns::{are_columns, empty_column_notes},
    numeric::numeric_positions,
};

/// The rows whose cells are looked up side by side.
const TILE: usize = 64;
/// Past this many cuts a binary search beats comparing with them all.
const MOST_COMPARED: usize = 64;

/// One column's bins.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bins {
    column: usize,
    #[serde(with = "packed")]
    cuts: Vec<f64>,
    levels: Levels,
}

/// A fitted [`Discretize`](super::Discretize).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiscretizeModel {
    inputs: Schema,
    method: Method,
    /// One for each numeric column.
    bins: Vec<Bins>,
    empty: Vec<usize>,
}

impl DiscretizeModel {
    /// `cuts` and `ranges` have an entry for every column.
    pub(super) fn new(
        inputs: Schema,
        method: Method,
        cuts: Vec<Option<Vec<f64>>>,
        ranges: &[Moment],
        monitor: &Monitor,
    ) -> Result<Self> {
        let columns: Vec<usize> = numeric_positions(&inputs).collect();
        let bins = columns.par_iter().with_min_len(16).map(|&column| {
            monitor.check()?;
            let cuts = cuts[column].clone().unwrap_or_default();
            Ok(Bins { column, levels: intervals(&cuts, &ranges[column])?, cuts })
        });
        let empty = columns.iter().copied().filter(|&column| ranges[column].count() == 0).collect();
        Ok(Self { bins: bins.collect::<Result<_>>()?, inputs, method, empty })
    }

    /// A numeric column's cuts, ascending. It has one bin more.
    pub fn cuts(&self, column: impl Into<ColumnRef>) -> Result<&[f64]> {
        Ok(&self.bins_of(column)?.cuts)
    }

    /// The names of a numeric column's bins, from lowest to highest. Their ends are rounded for reading.
    pub fn intervals(&self, column: impl Into<ColumnRef>) -> Result<&[String]> {
        Ok(&self.bins_of(column)?.levels)
    }

    fn bins_of(&self, column: impl Into<ColumnRef>) -> Result<&Bins> {
        let column = self.inputs.names().position(column)?;
        self.bins_from(column)
            .first()
            .filter(|bins| bins.column == column)
            .ok_or_else(|| self.inputs.wrong_kind(column, "it has no bins"))
    }

    fn bins_from(&self, column: usize) -> &[Bins] {
        &self.bins[self.bins.partition_point(|bins| bins.column < column)..]
    }
}

/// Ordinal columns store every cell, in half the room of a number.
pub(super) fn check_size(data: &Dataset) -> Result<()> {
    let cure = "select features first, or limit `Discretize` to some columns with `on`";
    if data.is_sparse() { check_dense_budget(data.n_rows(), data.n_columns() / 2, cure) } else { Ok(()) }
}

/// Each cut is written with enough digits to be within a thousandth of the bins beside it.
fn intervals(cuts: &[f64], range: &Moment) -> Result<Levels> {
    let edges: Vec<f64> = [range.min()].iter().chain(cuts).chain(&[range.max()]).copied().collect();
    let write = |edges: &[f64]| {
        let (cut, room) = (edges[1], (edges[1] - edges[0]).min(edges[2] - edges[1]).min(f64::MAX));
        let mut rounded = (3..16).filter_map(|decimals| format!("{cut:.decimals$e}").parse::<f64>().ok());
        match rounded.find(|rounded| (rounded - cut).abs() <= room / 1000.0).unwrap_or(cut) + 0.0 {
            cut if cut == 0.0 || (1e-5..1e16).contains(&cut.abs()) => cut.to_string(),
            cut => format!("{cut:e}"),
        }
    };
    let ends: Vec<String> = edges.windows(3).map(write).collect();
    let lows = ["(-inf".into()].into_iter().chain(ends.iter().map(|end| format!("[{end}")));
    let highs = ends.iter().map(String::as_str).chain(["inf"]);
    Levels::new(lows.zip(highs).map(|(low, high)| format!("{low}, {high})")))
}

#[inline]
fn bin(cuts: &[f64], value: f64) -> u32 {
    if value.is_nan() { Categorical::MISSING } else { cuts.partition_point(|&cut| cut <= value) as u32 }
}

/// Writes the bin of each value, or the code of a missing cell.
pub(crate) fn find_bins(cuts: &[f64], values: &[f64], codes: &mut [u32]) {
    simd::vectorize(
        #[inline(always)]
        |_| {
            for (values, codes) in values.chunks(TILE).zip(codes.chunks_mut(TILE)) {
                code_tile(cuts, values.iter().copied(), codes);
            }
        },
    );
}

#[inline(always)]
fn code_tile(cuts: &[f64], values: impl Iterator<Item = f64>, codes: &mut [u32]) {
    if cuts.len() > MOST_COMPARED || codes.len() < 8 {
        return codes.iter_mut().zip(values).for_each(|(code, value)| *code = bin(cuts, value));
    }
    let mut tile = [0.0; TILE];
    for (cell, value) in tile.iter_mut().zip(values) {
        *cell = value;
    }
    let mut passed = [0_u64; TILE];
    for &cut in cuts {
        for at in 0..TILE {
            passed[at] += u64::from(cut <= tile[at]);
        }
    }
    for ((code, passed), value) in codes.iter_mut().zip(&passed).zip(&tile) {
        *code = if value.is_nan() { Categorical::MISSING } else { *passed as u32 };
    }
}

fn code_dense(matrix: &Dense, bins: &[Bins], monitor: &Monitor) -> Result<Vec<Vec<u32>>> {
    #[inline(always)]
    fn code_rows<T: Float>(cells: &[T], bins: &[Bins], columns: &mut [&mut [u32]]) {
        let width = columns.len();
        for (tile, cells) in cells.chunks(TILE * width).enumerate() {
            for (column, (codes, bins)) in columns.iter_mut().zip(bins).enumerate() {
                let values = cells[column..].iter().step_by(width).map(|cell| cell.to_f64());
                code_tile(&bins.cuts, values, &mut codes[tile * TILE..][..cells.len() / width]);
            }
        }
    }
    let (height, width) = (matrix.n_rows(), matrix.n_columns());
    let rows_per_task = (4 * CELLS_PER_TASK).div_ceil(width).next_multiple_of(TILE);
    let mut columns: Vec<Vec<u32>> = (0..width).map(|_| memory::zeroed(height)).collect();
    let mut tasks: Vec<Vec<&mut [u32]>> = (0..height.div_ceil(rows_per_task)).map(|_| Vec::new()).collect();
    for codes in &mut columns {
        tasks.iter_mut().zip(codes.chunks_mut(rows_per_task)).for_each(|(task, codes)| task.push(codes));
    }
    with_floats!(matrix.values(), cells => {
        let tasks = tasks.into_par_iter().zip(cells.par_chunks(rows_per_task * width));
        tasks.try_for_each(|(mut columns, cells)| {
            simd::vectorize(#[inline(always)] |_| code_rows(cells, bins, &mut columns));
            monitor.check()
        })?
    });
    Ok(columns)
}

fn code_sparse(matrix: &Sparse, bins: &[Bins], monitor: &Monitor) -> Result<Vec<Vec<u32>>> {
    let columns = matrix.transposed_watched(monitor)?;
    let code = |(column, bins): (usize, &Bins)| {
        let mut codes = vec![bin(&bins.cuts, 0.0); matrix.n_rows()];
        columns.cells(column).for_each(|(row, value)| codes[row] = bin(&bins.cuts, value));
        monitor.check().map(|()| codes)
    };
    bins[..matrix.n_columns()].par_iter().enumerate().map(code).collect()
}

impl Model for DiscretizeModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        empty_column_notes(&self.inputs, &self.empty)
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for DiscretizeModel {
    const TAG: &'static str = "woodhen.discretize";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let sound = |bins: &Bins| bins.levels.len() == bins.cuts.len() + 1 && bins.cuts.is_sorted();
        let fits = model.bins.iter().map(|bins| bins.column).eq(numeric_positions(&model.inputs))
            && model.bins.iter().all(sound)
            && are_columns(&model.empty, &model.inputs);
        saved.require(fits, "ascending cuts and their intervals for each numeric column")?;
        Ok(AnyModel::transformer(model))
    }
}

impl TransformerModel for DiscretizeModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs.align(data)?;
        check_size(&data)?;
        let mut features = Features::new();
        for (columns, block) in data.watched_blocks()? {
            data.monitor().check()?;
            let bins = self.bins_from(columns.start);
            let codes = match block {
                Block::Dense(matrix) => code_dense(&matrix, bins, data.monitor())?,
                Block::Sparse(matrix) => code_sparse(&matrix, bins, data.monitor())?,
                Block::Categorical(_) | Block::Text(_) => {
                    features.keep(&data, columns);
                    continue;
                }
            };
            let named = |(codes, bins): (Vec<u32>, &Bins)| Categorical::new(codes, bins.levels.clone());
            let at_once = CELLS_PER_TASK.div_ceil(data.n_rows().max(1));
            let cells = codes.into_par_iter().zip(bins).with_min_len(at_once).map(named);
            for (column, cells) in columns.zip(cells.collect::<Result<Vec<_>>>()?) {
                features.push_block(data.names().slice(column..column + 1), cells.ordered(true));
            }
        }
        data.with_features(features)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        Box::new(|row, output| {
            let mut bins = self.bins.iter().peekable();
            for (column, &number) in row.numbers().iter().enumerate() {
                let cell: Value<'_> = match bins.next_if(|bins| bins.column == column) {
                    Some(bins) => bins.levels.get(bin(&bins.cuts, number) as usize).into(),
                    None => row.get(column),
                };
                output.set(column, cell)?;
            }
            Ok(())
        })
    }
}

impl fmt::Display for DiscretizeModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Discretize ({}): {}", self.method, counted(self.bins.len(), "numeric column"))?;
        if !self.bins.is_empty() {
            let mut table = Table::new(["column", "bins", "intervals"]).left(2);
            table.rows(self.bins.iter().map(|Bins { column, levels, .. }| {
                let intervals = match &levels[..] {
                    [first @ .., last] if first.len() > 5 => format!("{} ... {last}", first[..4].join(" ")),
                    all => all.join(" "),
                };
                [self.inputs.names().get(*column).into_owned(), levels.len().to_string(), intervals]
            }));
            write!(f, "\n{table}")?;
        }
        write_notes(f, &self.notes())
    }
}
