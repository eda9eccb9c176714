//! A table less a centre, with each row then multiplied by a factor, known by its products.

use woodhen_core::{Dense, Matrix, Monitor, Result};
use woodhen_kernels::moments::Moments;

use super::{gram::SparseGram, products, transposed};

pub struct Scaled {
    cells: Cells,
    factors: Vec<f64>,
}

enum Cells {
    /// Already centred.
    Dense(Dense),
    /// The centre is empty if there is nothing to subtract.
    Sparse { gram: SparseGram, centre: Vec<f64> },
}

impl Scaled {
    /// Each row's factor is `scale` times the root of its weight.
    pub fn new(
        table: &Matrix,
        weights: Option<&[f64]>,
        centre: Option<&Moments>,
        scale: f64,
        monitor: &Monitor,
    ) -> Result<Self> {
        let factors =
            Vec::from_iter((0..table.n_rows()).map(|row| scale * weights.map_or(1.0, |all| all[row].sqrt())));
        let cells = match (table, centre) {
            (Matrix::Sparse(table), _) => {
                let centre = centre.map_or_else(Vec::new, Moments::means);
                Cells::Sparse { gram: SparseGram::new(table, &centre, &factors, monitor)?, centre }
            }
            (Matrix::Dense(table), None) => Cells::Dense(table.clone()),
            (Matrix::Dense(table), Some(columns)) => {
                let remainders = Vec::from_iter(columns.iter().map(|column| column.mean_remainder()));
                let deviation = |cell: f64, [mean, remainder]: [f64; 2]| (cell - mean) - remainder;
                Cells::Dense(table.mapped([&columns.means(), &remainders], monitor, deviation)?)
            }
        };
        Ok(Self { cells, factors })
    }

    /// Multiplies vectors of the shorter side's `size`, which lie one after another, by that side's Gram matrix.
    pub fn gram_times(&self, vectors: &[f64], size: usize, monitor: &Monitor) -> Result<Vec<f64>> {
        let table = match &self.cells {
            Cells::Sparse { gram, .. } => return gram.times(vectors, monitor),
            Cells::Dense(table) => table,
        };
        let (width, block) = (vectors.len() / size, transposed(vectors, size));
        let times = |right: &[f64]| {
            products::dense_times(table, &[], right, width, monitor).map(|rows| self.by_factors(rows, width))
        };
        let image = match table.n_columns() <= table.n_rows() {
            true => self.transposed_times(times(&block)?, width, monitor)?,
            false => times(&self.transposed_times(block, width, monitor)?)?,
        };
        Ok(transposed(&image, width))
    }

    /// The transpose times `right`, whose rows have `width` entries. A sparse table must be wider than it is tall.
    pub fn transposed_times(&self, right: Vec<f64>, width: usize, monitor: &Monitor) -> Result<Vec<f64>> {
        let right = self.by_factors(right, width);
        let (columns, centre) = match &self.cells {
            Cells::Dense(table) => return products::transposed_times(table, &right, width, monitor),
            Cells::Sparse { gram, centre } => (gram.lines(), centre),
        };
        let (mut out, mut sums) =
            (products::sparse_times(columns, &right, width, monitor)?, vec![0.0; width]);
        for row in right.chunks_exact(width) {
            sums.iter_mut().zip(row).for_each(|(sum, cell)| *sum += cell);
        }
        for (row, mean) in out.chunks_exact_mut(width).zip(centre) {
            row.iter_mut().zip(&sums).for_each(|(cell, sum)| *cell -= mean * sum);
        }
        Ok(out)
    }

    fn by_factors(&self, mut rows: Vec<f64>, width: usize) -> Vec<f64> {
        for (row, factor) in rows.chunks_exact_mut(width).zip(&self.factors) {
            row.iter_mut().for_each(|cell| *cell *= factor);
        }
        rows
    }
}
