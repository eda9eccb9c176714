//! The rows of a linear problem, seen from a centre.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::{
    dispatch,
    distance::formula::{LANES, load},
    linalg::{Real, View},
    matrix::{Float, Matrix, Sparse, SparseBuilder},
    reduce,
    simd::{self, Cpu},
    watch::{Cancelled, Watch, pace},
    with_floats,
};

/// A matrix less a centre, so that a large offset costs no accuracy. A dense one is not copied.
#[derive(Debug)]
pub struct Design {
    matrix: Matrix,
    centre: Vec<f64>,
}

impl Design {
    /// Subtracts `centre` from each row. Sparse rows gain a cell wherever it is not zero.
    pub fn new(matrix: &Matrix, centre: Vec<f64>) -> Self {
        let matrix = match matrix {
            Matrix::Sparse(matrix) if centre.iter().any(|&value| value != 0.0) => {
                shifted(matrix, &centre).into()
            }
            _ => matrix.clone(),
        };
        Self { matrix, centre }
    }

    /// What was subtracted.
    pub fn centre(&self) -> &[f64] {
        &self.centre
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.centre.len()
    }

    /// The mean number of cells stored for a row.
    pub fn cells_per_row(&self) -> usize {
        match &self.matrix {
            Matrix::Dense(_) => self.width(),
            Matrix::Sparse(matrix) => matrix.values().len().div_ceil(matrix.n_rows().max(1)),
        }
    }

    /// The inner product of one row with `weights`.
    #[inline]
    pub fn dot(&self, row: usize, weights: &[f64]) -> f64 {
        let mut out = [0.0];
        match &self.matrix {
            Matrix::Dense(_) => self.dots(row..row + 1, weights, &mut out),
            Matrix::Sparse(matrix) => out[0] = matrix.dot(row, weights),
        }
        out[0]
    }

    /// Writes the inner product of each of `rows` with `weights`.
    pub fn dots(&self, rows: Range<usize>, weights: &[f64], out: &mut [f64]) {
        match &self.matrix {
            Matrix::Dense(matrix) => {
                with_floats!(matrix.values(), values => dispatch!(simd => for (row, out) in rows.zip(out) {
                    *out = dense_dot(simd, self.slice(values, row), &self.centre, weights);
                }))
            }
            Matrix::Sparse(matrix) => rows.zip(out).for_each(|(row, out)| *out = matrix.dot(row, weights)),
        }
    }

    /// Adds `factor` times one row to `sums`.
    pub fn add_row(&self, row: usize, factor: f64, sums: &mut [f64]) {
        match &self.matrix {
            Matrix::Dense(matrix) => with_floats!(matrix.values(), values => simd::vectorize(
                #[inline(always)]
                |cpu| dense_add(cpu, self.slice(values, row), &self.centre, factor, sums),
            )),
            Matrix::Sparse(matrix) => matrix.add_row(row, factor, sums),
        }
    }

    /// Adds `factor` times one row, followed by a 1, to `sums`.
    #[inline]
    pub fn add_row_and_one(&self, row: usize, factor: f64, sums: &mut [f64]) {
        if factor != 0.0 {
            self.add_row(row, factor, sums);
            sums[self.width()] += factor;
        }
    }

    /// Adds up what `add` does for each of `0..count` to a vector with a place for each column and one more.
    pub fn accumulate(
        &self,
        count: usize,
        watch: &dyn Watch,
        add: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>, Cancelled> {
        let (size, cells) = (self.width() + 1, self.cells_per_row().max(1));
        // A task has its own sums, so it must have many cells for each.
        let chunk = ((1 << 18) / cells).min(4096).max(16 * size / cells);
        let part = |span: Range<usize>| {
            watch.advance(0)?;
            let mut sums = vec![0.0; size];
            span.for_each(|at| add(at, &mut sums));
            Ok(sums)
        };
        reduce::try_in_order(count, chunk, part, reduce::added)
    }

    /// Adds `factor` times the square of each cell of one row to `sums`.
    pub fn add_squares(&self, row: usize, factor: f64, sums: &mut [f64]) {
        self.for_cells(row, |column, value| sums[column] += factor * value * value);
    }

    /// The sum of the squares of one row.
    pub fn square(&self, row: usize) -> f64 {
        let mut sum = 0.0;
        self.for_cells(row, |_, value| sum += value * value);
        sum
    }

    /// The lower triangle of `Σ factor x xᵀ` over these rows and factors, where `x` is a row followed by a 1.
    pub fn lower_gram(&self, rows: &[(usize, f64)], watch: &dyn Watch) -> Result<Vec<f64>, Cancelled> {
        const BLOCK: usize = 256;
        let (width, size) = (self.width(), self.width() + 1);
        let mut gram = vec![0.0; size * size];
        if let Matrix::Sparse(matrix) = &self.matrix
            && self.cells_per_row() * 6 < width
        {
            for (step, &(row, factor)) in rows.iter().enumerate() {
                pace(watch, step)?;
                for (at, (column, value)) in matrix.cells(row).chain([(width, 1.0)]).enumerate() {
                    let (line, value) = (&mut gram[column * size..][..size], factor * value);
                    matrix.cells(row).take(at + 1).for_each(|(other, cell)| line[other] += value * cell);
                }
                gram[size * size - 1] += factor;
            }
            return watch.advance(0).map(|()| gram);
        }
        let (mut block, mut part) = (vec![0.0; BLOCK.min(rows.len()) * size], vec![0.0; size * size]);
        for rows in rows.chunks(BLOCK) {
            let block = &mut block[..rows.len() * size];
            block.fill(0.0);
            for (&(row, factor), line) in rows.iter().zip(block.chunks_exact_mut(size)) {
                line[width] = factor.sqrt();
                self.add_row(row, line[width], &mut line[..width]);
            }
            f64::lower_gram(View::new(block, rows.len(), size), &mut part, watch)?;
            gram.iter_mut().zip(&part).for_each(|(sum, part)| *sum += part);
        }
        Ok(gram)
    }

    /// Asks for what [`prefetch_row`](Self::prefetch_row) must read to find a row.
    #[inline]
    pub fn prefetch_start(&self, row: usize) {
        if let Matrix::Sparse(matrix) = &self.matrix {
            simd::prefetch(matrix.starts(), row);
        }
    }

    /// Asks for the first cells of one row.
    pub fn prefetch_row(&self, row: usize) {
        self.matrix.prefetch_row(row);
    }

    #[inline(always)]
    fn slice<'a, T>(&self, values: &'a [T], row: usize) -> &'a [T] {
        &values[row * self.centre.len()..][..self.centre.len()]
    }

    #[inline(always)]
    fn for_cells(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        match &self.matrix {
            Matrix::Dense(matrix) => with_floats!(matrix.values(), values => {
                let cells = self.slice(values, row).iter().zip(&self.centre).enumerate();
                cells.for_each(|(column, (value, centre))| visit(column, value.to_f64() - centre));
            }),
            Matrix::Sparse(matrix) => matrix.cells(row).for_each(|(column, value)| visit(column, value)),
        }
    }
}

fn shifted(matrix: &Sparse, centre: &[f64]) -> Sparse {
    let moved: Vec<usize> = (0..centre.len()).filter(|&column| centre[column] != 0.0).collect();
    let mut out = SparseBuilder::new(centre.len(), matrix.values().len());
    for row in 0..matrix.n_rows() {
        let mut pending = moved.iter().copied().peekable();
        for (column, value) in matrix.cells(row) {
            while let Some(absent) = pending.next_if(|&next| next < column) {
                out.push(absent, -centre[absent]);
            }
            pending.next_if_eq(&column);
            out.push(column, value - centre[column]);
        }
        pending.for_each(|absent| out.push(absent, -centre[absent]));
        out.end_row();
    }
    out.finish()
}

#[inline(always)]
fn dense_dot<S: Simd, T: Float>(simd: S, row: &[T], centre: &[f64], weights: &[f64]) -> f64 {
    let (row, centre, weights) =
        (row.as_chunks::<LANES>(), centre.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    let (cpu, mut sums) = (Cpu::of(simd), f64x8::splat(simd, 0.0));
    for ((row, centre), weights) in row.0.iter().zip(centre.0).zip(weights.0) {
        sums = (load(simd, row) - load(simd, centre)).mul_add(load(simd, weights), sums);
    }
    let mut sum = sums.reduce_sum();
    for ((value, centre), &weight) in row.1.iter().zip(centre.1).zip(weights.1) {
        sum = cpu.mul_add(value.to_f64() - centre, weight, sum);
    }
    sum
}

#[inline(always)]
fn dense_add<T: Float>(cpu: Cpu, row: &[T], centre: &[f64], factor: f64, sums: &mut [f64]) {
    for ((sum, value), centre) in sums.iter_mut().zip(row).zip(centre) {
        *sum = cpu.mul_add(factor, value.to_f64() - centre, *sum);
    }
}
