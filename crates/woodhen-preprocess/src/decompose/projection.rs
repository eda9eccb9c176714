//! Rows as coordinates along some axes, and back.

use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Dense, Error, ErrorKind, Features, Matching, Matrix, Monitor, Names, Result, RowTransformer,
    Saved, Schema, check_dense_budget,
    display::{Table, counted, number, one_line},
    ndarray::ArrayView2,
};
use woodhen_kernels::{
    linalg::{View, axpy, axpy_with, product},
    matrix::CELLS_PER_TASK,
    packed, reduce, simd,
};

use super::products::times;

/// What every factorisation keeps: how much of each input column each component holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loadings {
    pub inputs: Schema,
    pub n_components: usize,
    /// A row for each input column.
    #[serde(with = "packed")]
    pub values: Vec<f64>,
}

impl Loadings {
    pub fn check(&self, saved: &Saved) -> Result<()> {
        let fits = self.inputs.n_columns().checked_mul(self.n_components) == Some(self.values.len());
        saved.require(fits && !self.values.is_empty(), "a loading for each column and component")
    }

    /// A row for each component.
    pub fn components(&self) -> ArrayView2<'_, f64> {
        let shape = (self.inputs.n_columns(), self.n_components);
        ArrayView2::from_shape(shape, &self.values).expect("a checked shape").reversed_axes()
    }

    pub fn of_column(&self, column: usize) -> &[f64] {
        &self.values[column * self.n_components..][..self.n_components]
    }

    /// The table, less `centre` if it is dense, times the loadings.
    pub fn applied_to(&self, table: &Matrix, centre: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        if matches!(table, Matrix::Sparse(_)) || self.n_components > table.n_columns() {
            check_dense_budget(table.n_rows(), self.n_components, "transform fewer rows at a time")?;
        }
        times(table, centre, &self.values, self.n_components, monitor)
    }

    /// The rows of `data` with these coordinates as their features, numbered from 1.
    pub fn output(&self, data: &Dataset, prefix: &str, coordinates: Vec<f64>) -> Result<Dataset> {
        let names = Names::numbered(prefix, 1..self.n_components + 1);
        with_cells(data, names, coordinates)
    }

    /// The coordinates that [`output`](Self::output) made, found by name or by position.
    pub fn coordinates(&self, data: &Dataset, prefix: &str) -> Result<Vec<f64>> {
        let named = match data.matching() {
            Matching::ByPosition if data.n_columns() == self.n_components => data.clone(),
            Matching::ByPosition => {
                let (ours, given) =
                    (counted(self.n_components, "component"), counted(data.n_columns(), "column"));
                let message = format!("the model has {ours} but the data has {given}; give one for each");
                return Err(Error::new(ErrorKind::Columns, message));
            }
            _ => data.select_columns((1..=self.n_components).map(|at| format!("{prefix}{at}")))?,
        };
        Ok(named.finite_dense("give fewer rows at a time")?.into_vec())
    }

    /// The cells that some coordinates stand for.
    pub fn combined(&self, coordinates: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        let (width, n_columns) = (self.n_components, self.inputs.n_columns());
        check_dense_budget(coordinates.len() / width, n_columns, "give fewer rows at a time")?;
        let coordinates = View::new(coordinates, coordinates.len() / width, width);
        Ok(product(coordinates, View::new(&self.values, n_columns, width).t())
            .parallel()
            .to_vec_watched(monitor)?)
    }

    /// Prints each component with one figure, its share of the whole, and its heaviest columns.
    pub fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        model: &str,
        prefix: &str,
        (heading, figures): (&str, &[f64]),
        shares: &[f64],
    ) -> fmt::Result {
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let (columns, components) =
            (counted(self.inputs.n_columns(), "column"), counted(shares.len(), "component"));
        let mut table = Table::new(["component", heading, "share", "heaviest columns"]).left(3);
        table.rows((0..shares.len()).map(|at| {
            [format!("{prefix}{}", at + 1), number(figures[at]), percent(shares[at]), self.describe(at)]
        }));
        write!(f, "{model}: {columns} as {components}, keeping {}\n{table}", percent(shares.iter().sum()))
    }

    /// The columns that weigh most in a component, in words.
    pub fn describe(&self, component: usize) -> String {
        const SHOWN: usize = 4;
        let loading = |column: usize| self.of_column(column)[component];
        let mut heaviest: Vec<usize> = Vec::with_capacity(SHOWN + 1);
        for column in (0..self.inputs.n_columns()).filter(|&column| loading(column) != 0.0) {
            let place = heaviest.partition_point(|&other| loading(other).abs() >= loading(column).abs());
            heaviest.insert(place, column);
            heaviest.truncate(SHOWN);
        }
        let shown =
            |column| format!("{} {}", one_line(&self.inputs.names().get(column)), number(loading(column)));
        Vec::from_iter(heaviest.into_iter().map(shown)).join(", ")
    }
}

/// The rows of `data` with these row-major cells as their features.
pub fn with_cells(data: &Dataset, names: Names, cells: Vec<f64>) -> Result<Dataset> {
    let (mut features, cells) = (Features::new(), Dense::new(cells, data.n_rows(), names.len()));
    features.push_block(names, cells);
    data.with_features(features)
}

/// Subtracts a centre, takes coordinates along orthonormal axes, and divides each by a unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Projection {
    pub loadings: Loadings,
    /// Empty if nothing is subtracted.
    #[serde(with = "packed")]
    pub centre: Vec<f64>,
    /// The columns, ascending, that are far from zero for their spread. Even in a sparse row these are
    /// centred before they are multiplied, or their digits would cancel.
    pub far: Vec<usize>,
    /// Empty if nothing is divided. A unit of 0 makes its coordinate 0.
    #[serde(with = "packed")]
    pub units: Vec<f64>,
}

impl Projection {
    pub fn check(&self, saved: &Saved) -> Result<()> {
        self.loadings.check(saved)?;
        saved.require(
            [0, self.loadings.inputs.n_columns()].contains(&self.centre.len()),
            "a mean for each column",
        )?;
        saved.require(
            [0, self.loadings.n_components].contains(&self.units.len()),
            "a unit for each component",
        )?;
        saved.require(self.far.iter().all(|&column| column < self.centre.len()), "columns that exist")
    }

    pub fn transform(&self, data: &Dataset, prefix: &str) -> Result<Dataset> {
        let data = self.loadings.inputs.align(data)?;
        data.monitor().check()?;
        let (table, width) = (data.matrix()?, self.loadings.n_components);
        let mut coordinates = match &table {
            Matrix::Sparse(table) if !self.centre.is_empty() => {
                check_dense_budget(table.n_rows(), width, "transform fewer rows at a time")?;
                let (sparse, mut out) = (SparseRows::new(self), vec![0.0; table.n_rows() * width]);
                out.par_chunks_mut(width).enumerate().with_min_len(256).try_for_each(|(row, out)| {
                    sparse.project(table.cells(row), |column| table.get(row, column), out);
                    data.monitor().check()
                })?;
                out
            }
            _ => self.loadings.applied_to(&table, &self.centre, data.monitor())?,
        };
        // A cell that is not finite spoils its row's coordinates, which are fewer to search.
        if reduce::position(&coordinates, |coordinate| !coordinate.is_finite()).is_some() {
            data.check_finite(&table)?;
        }
        if !self.units.is_empty() {
            coordinates.par_chunks_mut(CELLS_PER_TASK.next_multiple_of(width)).for_each(|rows| {
                simd::vectorize(
                    #[inline(always)]
                    |_| {
                        for row in rows.chunks_exact_mut(width) {
                            self.divide(row);
                        }
                    },
                );
            });
        }
        self.loadings.output(&data, prefix, coordinates)
    }

    pub fn row_transformer(&self) -> RowTransformer<'_> {
        let (sparse, mut coordinates) = (SparseRows::new(self), vec![0.0; self.loadings.n_components]);
        Box::new(move |row, output| {
            let numbers = row.finite_numbers()?;
            sparse.project(row.non_zero(), |column| numbers[column], &mut coordinates);
            self.divide(&mut coordinates);
            output.set_numbers(0, coordinates.iter().copied())
        })
    }

    pub fn inverse_transform(&self, data: &Dataset, prefix: &str) -> Result<Dataset> {
        let mut coordinates = self.loadings.coordinates(data, prefix)?;
        coordinates
            .iter_mut()
            .zip(self.units.iter().cycle())
            .for_each(|(coordinate, unit)| *coordinate *= unit);
        let mut cells = self.loadings.combined(&coordinates, data.monitor())?;
        if !self.centre.is_empty() {
            cells.chunks_exact_mut(self.centre.len()).for_each(|row| axpy(row, 1.0, &self.centre));
        }
        with_cells(data, self.loadings.inputs.names().clone(), cells)
    }

    #[inline(always)]
    fn divide(&self, coordinates: &mut [f64]) {
        for (coordinate, &unit) in coordinates.iter_mut().zip(&self.units) {
            *coordinate = if unit == 0.0 { 0.0 } else { *coordinate / unit };
        }
    }
}

/// Projects a row at the cost of its non-zero cells.
struct SparseRows<'a> {
    projection: &'a Projection,
    is_far: Vec<bool>,
    /// What the centre of the other columns adds to every row.
    base: Vec<f64>,
}

impl<'a> SparseRows<'a> {
    fn new(projection: &'a Projection) -> Self {
        let Projection { loadings, centre, far, .. } = projection;
        let (mut is_far, mut base) =
            (vec![false; loadings.inputs.n_columns()], vec![0.0; loadings.n_components]);
        far.iter().for_each(|&column| is_far[column] = true);
        for (column, mean) in centre.iter().enumerate().filter(|(column, _)| !is_far[*column]) {
            axpy(&mut base, -mean, loadings.of_column(column));
        }
        Self { projection, is_far, base }
    }

    fn project(
        &self,
        non_zero: impl Iterator<Item = (usize, f64)>,
        cell: impl Fn(usize) -> f64,
        out: &mut [f64],
    ) {
        let Projection { loadings, centre, far, .. } = self.projection;
        let far = far.iter().map(|&column| (column, cell(column) - centre[column]));
        out.copy_from_slice(&self.base);
        simd::vectorize(
            #[inline(always)]
            |cpu| {
                for (column, value) in non_zero.filter(|cell| !self.is_far[cell.0]).chain(far) {
                    axpy_with(cpu, out, value, loadings.of_column(column));
                }
            },
        );
    }
}
