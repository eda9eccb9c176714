//! One round of fitting: the rows' coordinates improve, and then the loadings.

use rayon::prelude::*;
use woodhen_core::{Dense, Matrix, Monitor, Result, Sparse};
use woodhen_kernels::{
    linalg::{Real, View, dot, product},
    matrix::{Float, Floats},
    reduce::added,
    watch::pace,
    weights::RowWeights,
    with_floats,
};

use super::descent::{OneRow, add_ridge, descend, gram};
use crate::decompose::products::{sparse_times, tile_rows};

/// The sweeps for a row with its own Gram matrix, which cost little beside building that.
const SWEEPS_WITH_GAPS: usize = 10;

/// The two factors, each with a row of `width` entries for each row or column of the table.
pub struct Factors {
    pub width: usize,
    pub coordinates: Vec<f64>,
    pub loadings: Vec<f64>,
}

/// A table in the form that its rounds need.
pub enum Cells {
    Dense(Dense),
    /// The table and its transpose.
    Sparse(Sparse, Sparse),
    /// Only the known cells, by rows and by columns.
    Known(Sparse, Sparse),
}

impl Cells {
    /// A table with no gaps, whose cells are of about this `size`.
    pub fn complete(table: Matrix, size: f64, monitor: &Monitor) -> Result<Self> {
        Ok(match table {
            Matrix::Sparse(table) => Self::Sparse(table.clone(), table.transposed_watched(monitor)?),
            // Products of such numbers would leave the range of `f32`.
            Matrix::Dense(table)
                if matches!(table.values(), Floats::F32(_)) && !(1e-12..1e12).contains(&size) =>
            {
                Self::Dense(Dense::new(table.clone().into_vec(), table.n_rows(), table.n_columns()))
            }
            Matrix::Dense(table) => Self::Dense(table),
        })
    }
}

/// What is being fitted.
pub struct Problem<'a> {
    pub cells: Cells,
    pub weights: Option<&'a [f64]>,
    /// What each known cell charges for the squares of its row's coordinates and its column's loadings.
    pub ridge: f64,
    pub monitor: &'a Monitor,
}

impl Problem<'_> {
    /// Improves both factors, and gives by how much they lower the squared error from that of zeros.
    pub fn round(&self, factors: &mut Factors) -> Result<f64> {
        let width = factors.width;
        let (products, mut row_gram) = match &self.cells {
            Cells::Dense(table) => with_floats!(table.values(), cells => self.dense_pass(cells, factors))?,
            Cells::Sparse(rows, columns) => self.sparse_pass(rows, columns, factors)?,
            Cells::Known(rows, columns) => {
                self.improve_known(rows, &factors.loadings, None, &mut factors.coordinates, width)?;
                return self.improve_known(
                    columns,
                    &factors.coordinates,
                    self.weights,
                    &mut factors.loadings,
                    width,
                );
            }
        };
        let total = self.weights.total(factors.coordinates.len() / width);
        let plain = row_gram.clone();
        add_ridge(&mut row_gram, width, self.ridge * total);
        descend_all(&row_gram, width, &products, &mut factors.loadings, self.monitor)?;
        Ok(2.0 * dot(&products, &factors.loadings)
            - dot(&plain, &gram(&factors.loadings, width, 0.0, self.monitor)?))
    }

    fn column_gram(&self, Factors { width, loadings, .. }: &Factors) -> Result<Vec<f64>> {
        gram(loadings, *width, self.ridge * (loadings.len() / width) as f64, self.monitor)
    }

    /// Coordinates from row `first` on, times their rows' weights.
    fn weighted<T: Float>(&self, first: usize, coordinates: &[f64], width: usize, out: &mut Vec<T>) {
        out.clear();
        match self.weights {
            None => out.extend(coordinates.iter().map(|&entry| T::from_f64(entry))),
            Some(weights) => {
                for (row, weight) in coordinates.chunks_exact(width).zip(&weights[first..]) {
                    out.extend(row.iter().map(|entry| T::from_f64(entry * weight)));
                }
            }
        }
    }

    /// The weighted Gram matrix of the coordinates from row `first` on.
    fn row_gram(&self, first: usize, coordinates: &[f64], width: usize) -> Result<Vec<f64>> {
        if self.weights.is_none() {
            return gram(coordinates, width, 0.0, self.monitor);
        }
        let (mut weighted, n_rows) = (Vec::new(), coordinates.len() / width);
        self.weighted(first, coordinates, width, &mut weighted);
        Ok(product(View::new(&weighted, n_rows, width).t(), View::new(coordinates, n_rows, width))
            .to_vec_watched(self.monitor)?)
    }

    /// Improves the coordinates, and gives the table's transpose times them and their Gram matrix.
    fn sparse_pass(
        &self,
        rows: &Sparse,
        columns: &Sparse,
        factors: &mut Factors,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (width, products) =
            (factors.width, sparse_times(rows, &factors.loadings, factors.width, self.monitor)?);
        descend_all(&self.column_gram(factors)?, width, &products, &mut factors.coordinates, self.monitor)?;
        let mut weighted = products;
        self.weighted(0, &factors.coordinates, width, &mut weighted);
        Ok((
            sparse_times(columns, &weighted, width, self.monitor)?,
            self.row_gram(0, &factors.coordinates, width)?,
        ))
    }

    /// Like [`sparse_pass`](Self::sparse_pass). Both products of a tile are taken while it is in cache.
    fn dense_pass<T: Real>(&self, cells: &[T], factors: &mut Factors) -> Result<(Vec<f64>, Vec<f64>)> {
        let (width, column_gram) = (factors.width, self.column_gram(factors)?);
        let n_columns = factors.loadings.len() / width;
        let loadings: Vec<T> = factors.loadings.iter().map(|&loading| T::from_f64(loading)).collect();
        let height = tile_rows(n_columns).next_multiple_of(32);
        let task_rows = height * (cells.len() / n_columns).div_ceil(32 * height).max(4);
        let of_task = |(task, coordinates): (usize, &mut [f64])| {
            let (mut narrow, mut sums) = (Vec::new(), vec![T::zeroed(); loadings.len()]);
            let mut all_sums = vec![0.0; loadings.len()];
            for (at, coordinates) in coordinates.chunks_mut(height * width).enumerate() {
                let (first, n_rows) = (task * task_rows + at * height, coordinates.len() / width);
                let tile = View::new(&cells[first * n_columns..][..n_rows * n_columns], n_rows, n_columns);
                narrow.resize(coordinates.len(), T::zeroed());
                product(tile, View::new(&loadings, n_columns, width)).write(&mut narrow);
                descend(&column_gram, width, &narrow, coordinates, 1, self.monitor)?;
                self.weighted(first, coordinates, width, &mut narrow);
                product(tile.t(), View::new(&narrow, n_rows, width)).add_to(&mut sums);
                if at % 8 == 7 {
                    flush(&mut sums, &mut all_sums);
                }
            }
            flush(&mut sums, &mut all_sums);
            Ok((all_sums, self.row_gram(task * task_rows, coordinates, width)?))
        };
        let tasks = factors.coordinates.par_chunks_mut(task_rows * width).enumerate();
        let parts: Vec<(Vec<f64>, Vec<f64>)> = tasks.map(of_task).collect::<Result<_>>()?;
        Ok(parts.into_iter().reduce(|a, b| (added(a.0, b.0), added(a.1, b.1))).unwrap_or_default())
    }

    /// Improves each row of `free` on its known cells, and gives the fall in squared error from zeros.
    fn improve_known(
        &self,
        known: &Sparse,
        held: &[f64],
        weights: Option<&[f64]>,
        free: &mut [f64],
        width: usize,
    ) -> Result<f64> {
        let improve = |problem: &mut OneRow, (at, row): (usize, &mut [f64])| {
            // One column may have millions of cells, each of which costs the square of the width.
            let heeded =
                known.cells(at).enumerate().take_while(|&(step, _)| pace(self.monitor, step).is_ok());
            let cells = heeded
                .map(|(_, (other, cell))| (cell, &held[other * width..][..width], weights.of_row(other)));
            let ridge = self.ridge * problem.observe(cells, self.ridge);
            self.monitor.check()?;
            problem.descend(row, SWEEPS_WITH_GAPS);
            let fitted: f64 = problem.gram.chunks_exact(width).zip(&*row).map(|(g, w)| w * dot(g, row)).sum();
            Ok(2.0 * dot(&problem.products, row) - fitted + ridge * dot(row, row))
        };
        let rows = free.par_chunks_mut(width).enumerate().with_min_len(16);
        let falls: Vec<f64> = rows.map_init(|| OneRow::new(width), improve).collect::<Result<_>>()?;
        Ok(falls.iter().sum())
    }
}

fn flush<T: Real>(sums: &mut [T], all_sums: &mut [f64]) {
    all_sums.iter_mut().zip(sums).for_each(|(all, sum)| *all += std::mem::replace(sum, T::zeroed()).to_f64());
}

fn descend_all(
    gram: &[f64],
    width: usize,
    products: &[f64],
    rows: &mut [f64],
    monitor: &Monitor,
) -> Result<()> {
    let blocks = products.par_chunks(1024 * width).zip(rows.par_chunks_mut(1024 * width));
    blocks.try_for_each(|(products, rows)| descend(gram, width, products, rows, 1, monitor))
}
