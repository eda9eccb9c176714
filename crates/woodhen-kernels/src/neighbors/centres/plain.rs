//! Keys from rows to dense centres, with no sketch.

use super::Sites;
use crate::{
    distance::Metric,
    linalg::{axpy_with, dot},
    matrix::{Dense, Float, Floats, Matrix, Sparse},
    memory, simd, with_floats,
};

/// A Euclidean key from products that is below this share of the two norms has lost too many digits.
const CANCELLED: f64 = 1e-4;

pub(super) struct Plain<'a> {
    sites: &'a Sites,
    centres: &'a Dense,
    /// Each centre's squared length, if the rows are sparse.
    norms: Vec<f64>,
}

impl<'a> Plain<'a> {
    pub fn new(sites: &'a Sites, centres: &'a Dense) -> Self {
        let norm = |centre: usize| match centres.row(centre) {
            Floats::F64(values) => dot(values, values),
            Floats::F32(values) => values.iter().map(|value| value.to_f64().powi(2)).sum(),
        };
        let needed = if matches!(sites.matrix, Matrix::Sparse(_)) { centres.n_rows() } else { 0 };
        Self { sites, centres, norms: (0..needed).map(norm).collect() }
    }

    /// What [`keys`](Self::keys) needs for sparse rows: the centres, column by column.
    pub fn across(&self) -> Vec<f64> {
        use rayon::prelude::*;
        let (count, width) = (self.norms.len(), self.centres.n_columns());
        let mut across = memory::zeroed(count * width);
        with_floats!(self.centres.values(), values => {
            across.par_chunks_mut(count.max(1)).enumerate().with_min_len(1024).for_each(|(column, cells)| {
                cells.iter_mut().enumerate().for_each(|(centre, cell)| *cell = values[centre * width + column].to_f64());
            });
        });
        across
    }

    /// The key to one centre.
    #[inline]
    pub fn key(&self, row: usize, centre: usize) -> f64 {
        match &self.sites.matrix {
            Matrix::Dense(rows) => self.sites.metric.key(rows.row(row), self.centres.row(centre)),
            Matrix::Sparse(rows) => {
                let product =
                    rows.cells(row).map(|(column, value)| value * self.centres.get(centre, column)).sum();
                let values = rows.row(row).1;
                self.finish(rows, row, centre, dot(values, values), product)
            }
        }
    }

    /// The keys to every centre.
    pub fn keys(&self, row: usize, across: &[f64], out: &mut [f64]) {
        let Matrix::Sparse(rows) = &self.sites.matrix else {
            return out.iter_mut().enumerate().for_each(|(centre, key)| *key = self.key(row, centre));
        };
        let ((columns, values), count) = (rows.row(row), out.len());
        out.fill(0.0);
        simd::vectorize(
            #[inline(always)]
            |cpu| {
                columns.iter().for_each(|&column| simd::prefetch(across, column as usize * count));
                for (&column, &value) in columns.iter().zip(values) {
                    axpy_with(cpu, out, value, &across[column as usize * count..][..count]);
                }
            },
        );
        let norm = dot(values, values);
        out.iter_mut()
            .enumerate()
            .for_each(|(centre, key)| *key = self.finish(rows, row, centre, norm, *key));
    }

    /// The key of a sparse row, from its squared length and its product with the centre.
    #[inline]
    fn finish(&self, rows: &Sparse, row: usize, centre: usize, norm: f64, product: f64) -> f64 {
        if matches!(self.sites.metric, Metric::Cosine) {
            let lengths = (norm * self.norms[centre]).sqrt();
            return if lengths > 0.0 && lengths.is_finite() {
                (1.0 - product / lengths).clamp(0.0, 2.0)
            } else {
                1.0
            };
        }
        let norms = norm + self.norms[centre];
        let key = norms - 2.0 * product;
        if key >= CANCELLED * norms {
            return key;
        }
        let mut values = vec![0.0; rows.n_columns()];
        rows.cells(row).for_each(|(column, value)| values[column] = value);
        Metric::Euclidean.key(Floats::F64(&values), self.centres.row(centre))
    }
}
