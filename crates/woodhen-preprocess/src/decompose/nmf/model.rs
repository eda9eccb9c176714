//! Fitted parts, and each row's amounts of them.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Dataset, Loadable, Matrix, Model, Monitor, Note, Registry, Result, RowTransformer, Saved,
    Schema, TransformerModel,
    display::{Table, counted, number, write_notes},
    ndarray::ArrayView2,
};
use woodhen_kernels::{linalg::axpy, packed};

use super::{
    check_cells,
    descent::{FINAL_SWEEPS, OneRow, descend, gram},
    is_missing, is_unfit, read_known, unfit,
};
use crate::{
    columns::{are_columns, empty_column_notes},
    decompose::projection::{Loadings, with_cells},
};

const PREFIX: &str = "nmf";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    pub loadings: Loadings,
    pub ridge: f64,
    pub zeros_are_missing: bool,
    /// The mean coordinates, which a row with no known cell gets.
    #[serde(with = "packed")]
    pub typical: Vec<f64>,
    pub empty_columns: Vec<usize>,
    pub error: f64,
    pub iterations: usize,
    pub converged: bool,
}

/// A fitted [`Nmf`](super::Nmf).
///
/// Each row, of the training table or any other, gets the amounts that fit its known cells best. A row with
/// no known cell gets the mean amounts.
#[derive(Clone, Debug)]
pub struct NmfModel {
    state: State,
    /// The Gram matrix of a row with no gaps.
    gram: Vec<f64>,
}

impl NmfModel {
    pub(super) fn new(state: State, monitor: &Monitor) -> Result<Self> {
        let Loadings { inputs, n_components, values } = &state.loadings;
        Ok(Self {
            gram: gram(values, *n_components, state.ridge * inputs.n_columns() as f64, monitor)?,
            state,
        })
    }

    /// A part in each row, with an entry for each input column.
    pub fn components(&self) -> ArrayView2<'_, f64> {
        self.state.loadings.components()
    }

    /// The root of the weighted sum of squared errors on the known training cells.
    pub fn reconstruction_error(&self) -> f64 {
        self.state.error
    }

    /// The iterations that were run.
    pub fn iterations(&self) -> usize {
        self.state.iterations
    }

    /// Whether it stopped before its limit of iterations.
    pub fn converged(&self) -> bool {
        self.state.converged
    }

    /// The rows that these amounts of the parts add up to.
    pub fn inverse_transform(&self, data: &Dataset) -> Result<Dataset> {
        let loadings = &self.state.loadings;
        with_cells(
            data,
            loadings.inputs.names().clone(),
            loadings.combined(&loadings.coordinates(data, PREFIX)?, data.monitor())?,
        )
    }

    /// The input columns of `data`, dense, with each missing cell estimated and the others as they are.
    pub fn complete(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs().align(data)?;
        let mut cells = data.to_dense("complete fewer rows at a time")?.into_vec();
        let estimates = self.state.loadings.combined(&self.coordinates(&data)?, data.monitor())?;
        let gaps = cells
            .iter_mut()
            .zip(estimates)
            .filter(|(cell, _)| is_missing(**cell, self.state.zeros_are_missing));
        gaps.for_each(|(cell, estimate)| *cell = estimate);
        with_cells(&data, self.inputs().names().clone(), cells)
    }

    fn coordinates(&self, data: &Dataset) -> Result<Vec<f64>> {
        const BLOCK_ROWS: usize = 64;
        let (table, width): (Matrix, _) = (data.matrix()?, self.state.loadings.n_components);
        check_cells(data, &table)?;
        let task = data.monitor().task("encoding rows", data.n_rows());
        let mut coordinates = self.state.loadings.applied_to(&table, &[], data.monitor())?;
        coordinates.par_chunks_mut(BLOCK_ROWS * width).enumerate().try_for_each(|(block, rows)| {
            let products = rows.to_vec();
            rows.fill(0.0);
            if !self.state.zeros_are_missing {
                descend(&self.gram, width, &products, rows, FINAL_SWEEPS, data.monitor())?;
            }
            let (mut problem, mut known) = (OneRow::new(width), Vec::new());
            for (at, row) in rows.chunks_exact_mut(width).enumerate() {
                // A missing cell has made the row's products NaN.
                if self.state.zeros_are_missing || products[at * width].is_nan() {
                    task.advance(0)?;
                    read_known(&table, block * BLOCK_ROWS + at, self.state.zeros_are_missing, &mut known);
                    self.encode_with_gaps(known.iter().copied(), &mut problem, row);
                }
            }
            task.advance(rows.len() / width)
        })?;
        Ok(coordinates)
    }

    fn encode_with_gaps(
        &self,
        known: impl Iterator<Item = (usize, f64)>,
        problem: &mut OneRow,
        out: &mut [f64],
    ) {
        let cells = known.map(|(column, cell)| (cell, self.state.loadings.of_column(column), 1.0));
        if problem.observe(cells, self.state.ridge) == 0.0 {
            return out.copy_from_slice(&self.state.typical);
        }
        out.fill(0.0);
        problem.descend(out, FINAL_SWEEPS);
    }
}

impl Model for NmfModel {
    fn inputs(&self) -> &Schema {
        &self.state.loadings.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        let mut notes = empty_column_notes(self.inputs(), &self.state.empty_columns);
        notes.extend((!self.state.converged).then(|| Note::NotConverged {
            model: "the factorisation".into(),
            iterations: self.state.iterations,
            cure: "raise `max_iter` or `tolerance`".into(),
        }));
        notes
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, &self.state)
    }
}

impl Loadable for NmfModel {
    const TAG: &'static str = "woodhen.nmf";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        state.loadings.check(saved)?;
        let width = state.loadings.n_components;
        saved.require(
            width <= super::MOST_COMPONENTS && state.typical.len() == width,
            "a mean for each part",
        )?;
        saved.require(are_columns(&state.empty_columns, &state.loadings.inputs), "columns that exist")?;
        Self::new(state, &Monitor::new()).map(AnyModel::transformer)
    }
}

impl TransformerModel for NmfModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs().align(data)?;
        self.state.loadings.output(&data, PREFIX, self.coordinates(&data)?)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let (loadings, zeros_are_missing) = (&self.state.loadings, self.state.zeros_are_missing);
        let (mut problem, mut amounts) =
            (OneRow::new(loadings.n_components), vec![0.0; loadings.n_components]);
        Box::new(move |row, output| {
            if let Some((column, cell)) = row.non_zero().find(|cell| is_unfit(cell.1)) {
                return Err(unfit("the row", &loadings.inputs.names().get(column), cell));
            }
            let is_known = |cell: &(usize, f64)| !cell.1.is_nan();
            if zeros_are_missing {
                self.encode_with_gaps(row.non_zero().filter(is_known), &mut problem, &mut amounts);
            } else if row.non_zero().all(|cell| is_known(&cell)) {
                problem.gram.copy_from_slice(&self.gram);
                problem.products.fill(0.0);
                row.non_zero()
                    .for_each(|(column, cell)| axpy(&mut problem.products, cell, loadings.of_column(column)));
                amounts.fill(0.0);
                problem.descend(&mut amounts, FINAL_SWEEPS);
            } else {
                let known = row.numbers().iter().copied().enumerate().filter(is_known);
                self.encode_with_gaps(known, &mut problem, &mut amounts);
            }
            output.set_numbers(0, amounts.iter().copied())
        })
    }
}

impl fmt::Display for NmfModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { loadings, typical, error, iterations, .. } = &self.state;
        let (columns, parts) =
            (counted(loadings.inputs.n_columns(), "column"), counted(typical.len(), "component"));
        let mut table = Table::new(["component", "mean amount", "heaviest columns"]).left(2);
        table.rows(
            (0..typical.len())
                .map(|at| [format!("{PREFIX}{}", at + 1), number(typical[at]), loadings.describe(at)]),
        );
        let iterations = counted(*iterations, "iteration");
        write!(f, "Nmf: {columns} as {parts}, with error {} after {iterations}\n{table}", number(*error))?;
        write_notes(f, &self.own_notes())
    }
}
