use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Block, ColumnRef, Dataset, Dense, Kind, Loadable, Model, Monitor, Note, Registry, Result,
    RowTransformer, Saved, Schema, Sparse, TransformerModel, check_dense_budget,
    display::{Table, counted, number, write_notes},
};
use woodhen_kernels::{matrix::CELLS_PER_TASK, memory, moments::Moment, packed, reduce};

use crate::columns::{are_columns, empty_column_notes, too_large};
use crate::numeric::{numeric_positions, numeric_runs, rewrite_blocks};

/// Which step was fitted.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Method {
    Standardize,
    MinMax { low: f64, high: f64 },
    MaxAbs,
    RobustScale,
}

impl Method {
    /// Where a column's centre lands, and how far one scale reaches from there.
    fn origin_and_unit(self) -> (f64, f64) {
        if let Self::MinMax { low, high } = self { (low, high - low) } else { (0.0, 1.0) }
    }

    fn sparse_cure(self) -> &'static str {
        match self {
            Self::MinMax { .. } => "scale with `MaxAbs` instead, which keeps the data sparse",
            _ => "set `center(false)`, which keeps the data sparse",
        }
    }
}

/// What one column has subtracted, and is then divided by.
#[derive(Clone, Copy)]
pub(super) struct Scaling {
    pub centre: f64,
    /// What the centre lost in rounding, which matters for a column far from zero.
    pub remainder: f64,
    pub scale: f64,
}

impl Scaling {
    pub fn new(centre: f64, scale: f64) -> Self {
        Self { centre, remainder: 0.0, scale }
    }

    /// The same scale, and the centre only if `centred`.
    pub fn centred(self, centred: bool) -> Self {
        if centred { self } else { Self::new(0.0, self.scale) }
    }
}

/// A fitted [`Standardize`](crate::Standardize), [`MinMax`](crate::MinMax), [`MaxAbs`](crate::MaxAbs) or
/// [`RobustScale`](crate::RobustScale).
///
/// It maps each numeric cell to `(cell - centre) / scale`, which `MinMax` then stretches onto its range.
/// Missing cells and other columns pass through. Sparse columns stay sparse if zero maps to zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScalerModel {
    inputs: Schema,
    method: Method,
    #[serde(with = "packed")]
    centres: Vec<f64>,
    #[serde(with = "packed")]
    remainders: Vec<f64>,
    #[serde(with = "packed")]
    scales: Vec<f64>,
    empty_columns: Vec<usize>,
}

impl ScalerModel {
    /// Asks `learn` about each numeric column that has values. A scale of zero becomes 1.
    pub(super) fn new(
        inputs: Schema,
        method: Method,
        moments: &[Moment],
        learn: impl Fn(usize, &Moment) -> Result<Scaling>,
    ) -> Result<Self> {
        let (width, mut empty_columns) = (moments.len(), vec![]);
        let (mut centres, mut remainders, mut scales) =
            (vec![0.0; width], vec![0.0; width], vec![1.0; width]);
        for column in numeric_positions(&inputs) {
            if moments[column].count() == 0 {
                empty_columns.push(column);
                continue;
            }
            let scaling = learn(column, &moments[column])?;
            let reach = (moments[column].max() - scaling.centre).max(scaling.centre - moments[column].min());
            if !(reach.is_finite() && scaling.remainder.is_finite() && scaling.scale.is_finite()) {
                return Err(too_large(&inputs, column));
            }
            (centres[column], remainders[column]) = (scaling.centre, scaling.remainder);
            scales[column] = if scaling.scale > 0.0 { scaling.scale } else { 1.0 };
        }
        Ok(Self { inputs, method, centres, remainders, scales, empty_columns })
    }

    /// What is subtracted from a numeric column: its mean, minimum or median, or 0 without centring.
    pub fn center(&self, column: impl Into<ColumnRef>) -> Result<f64> {
        Ok(self.centres[self.numeric_position(column.into())?])
    }

    /// What a numeric column is divided by: its standard deviation, range, greatest size or spread
    /// between quantiles, or 1 if that is zero.
    pub fn scale(&self, column: impl Into<ColumnRef>) -> Result<f64> {
        Ok(self.scales[self.numeric_position(column.into())?])
    }

    /// Takes scaled columns back to their original units, as for a cluster's centroid.
    pub fn inverse_transform(&self, data: &Dataset) -> Result<Dataset> {
        let (origin, unit) = self.method.origin_and_unit();
        self.map(data, move |cell, [centre, remainder, scale]| {
            (cell - origin) / unit * scale + remainder + centre
        })
    }

    fn numeric_position(&self, column: ColumnRef) -> Result<usize> {
        let column = self.inputs.names().position(column)?;
        match self.inputs.kind(column) {
            Kind::Numeric => Ok(column),
            _ => Err(self.inputs.wrong_kind(column, "it is not scaled")),
        }
    }

    fn formula(&self) -> impl Fn(f64, [f64; 3]) -> f64 + Copy + Send + Sync + use<> {
        let (origin, unit) = self.method.origin_and_unit();
        move |cell, [centre, remainder, scale]| ((cell - centre) - remainder) / scale * unit + origin
    }

    #[inline]
    fn parameters(&self, column: usize) -> [f64; 3] {
        [self.centres[column], self.remainders[column], self.scales[column]]
    }

    fn map(&self, data: &Dataset, formula: impl Fn(f64, [f64; 3]) -> f64 + Copy + Sync) -> Result<Dataset> {
        let data = self.inputs.align(data)?;
        let features = rewrite_blocks(&data, data.watched_blocks()?, |columns, block| match block {
            // Without centres, each cell looks up one parameter instead of three.
            Block::Dense(matrix) if self.is_uncentred() => Ok(matrix
                .mapped([&self.scales[columns]], data.monitor(), move |cell, [scale]| {
                    formula(cell, [0.0, 0.0, scale])
                })?
                .into()),
            Block::Dense(matrix) => {
                let parameters =
                    [&self.centres, &self.remainders, &self.scales].map(|all| &all[columns.clone()]);
                Ok(matrix.mapped(parameters, data.monitor(), formula)?.into())
            }
            Block::Sparse(matrix) if self.is_uncentred() => {
                let scales = &self.scales[columns];
                self.map_sparse(&matrix, data.monitor(), move |column, cell| {
                    formula(cell, [0.0, 0.0, scales[column]])
                })
            }
            Block::Sparse(matrix) => self.map_sparse(&matrix, data.monitor(), |column, cell| {
                formula(cell, self.parameters(columns.start + column))
            }),
            other => Ok(other),
        })?;
        data.with_features(features)
    }

    fn is_uncentred(&self) -> bool {
        [&self.centres, &self.remainders]
            .iter()
            .all(|all| reduce::position(all, |entry| entry != 0.0).is_none())
    }

    fn map_sparse(
        &self,
        matrix: &Sparse,
        monitor: &Monitor,
        map: impl Fn(usize, f64) -> f64 + Sync + Copy,
    ) -> Result<Block> {
        let (height, width) = (matrix.n_rows(), matrix.n_columns());
        let zeros: Vec<f64> = (0..width).map(|column| map(column, 0.0)).collect();
        if zeros.iter().all(|&zero| zero == 0.0) {
            return Ok(matrix.mapped(monitor, move |_, column, cell| map(column, cell))?.into());
        }
        check_dense_budget(height, width, self.method.sparse_cure())?;
        let mut cells = memory::zeroed(height * width);
        let task_rows = CELLS_PER_TASK.div_ceil(width);
        cells.par_chunks_mut(task_rows * width).enumerate().try_for_each(|(task, out)| {
            for (row, out) in (task * task_rows..).zip(out.chunks_exact_mut(width)) {
                out.copy_from_slice(&zeros);
                matrix.cells(row).for_each(|(column, cell)| out[column] = map(column, cell));
            }
            monitor.check()
        })?;
        Ok(Dense::new(cells, height, width).into())
    }
}

impl Model for ScalerModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        empty_column_notes(&self.inputs, &self.empty_columns)
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for ScalerModel {
    const TAG: &'static str = "woodhen.scaler";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let width = model.inputs.n_columns();
        let is_full =
            |entries: &Vec<f64>| entries.len() == width && entries.iter().all(|entry| entry.is_finite());
        let lists = [&model.centres, &model.remainders, &model.scales];
        saved.require(lists.into_iter().all(is_full), "a centre and a scale for each column")?;
        let unit = model.method.origin_and_unit().1;
        saved.require(
            unit.is_finite() && model.scales.iter().chain([&unit]).all(|&size| size > 0.0),
            "positive scales",
        )?;
        saved.require(are_columns(&model.empty_columns, &model.inputs), "empty columns that exist")?;
        Ok(AnyModel::transformer(model))
    }
}

impl TransformerModel for ScalerModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.map(data, self.formula())
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let formula = self.formula();
        let scaled = move |column: usize, cell: f64| formula(cell, self.parameters(column));
        if self.inputs.non_numeric().is_empty()
            && (0..self.scales.len()).all(|column| scaled(column, 0.0) == 0.0)
        {
            return Box::new(move |row, output| {
                row.non_zero().try_for_each(|(column, cell)| output.set(column, scaled(column, cell)))
            });
        }
        Box::new(move |row, output| {
            numeric_runs(&self.inputs).try_for_each(|(run, other)| {
                let cells = row.numbers()[run.clone()].iter().zip(&self.centres[run.clone()]);
                let cells = cells.zip(&self.remainders[run.clone()]).zip(&self.scales[run.clone()]);
                let cells = cells.map(|(((&cell, &centre), &remainder), &scale)| {
                    formula(cell, [centre, remainder, scale])
                });
                output.set_numbers(run.start, cells)?;
                other.map_or(Ok(()), |column| output.set(column, row.get(column)))
            })
        })
    }
}

impl fmt::Display for ScalerModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<usize> = numeric_positions(&self.inputs).collect();
        let (title, scale) = match self.method {
            Method::Standardize => ("Standardize".into(), "standard deviation"),
            Method::MinMax { low, high } => {
                (format!("MinMax onto [{}, {}]", number(low), number(high)), "range")
            }
            Method::MaxAbs => ("MaxAbs".into(), "greatest size"),
            Method::RobustScale => ("RobustScale".into(), "spread"),
        };
        write!(f, "{title}: {}", counted(columns.len(), "numeric column"))?;
        if !columns.is_empty() {
            let mut table = Table::new(["column", "subtracted", scale]);
            table.rows(columns.iter().map(|&column| {
                let name = self.inputs.names().get(column).into_owned();
                [name, number(self.centres[column]), number(self.scales[column])]
            }));
            write!(f, "\n{table}")?;
        }
        write_notes(f, &self.notes())
    }
}
