//! Linear functions of a row.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use super::{
    cells::{tile_rows, visit_with},
    dots::Dots,
};
use crate::{
    dispatch,
    linalg::{View, dot, product},
    matrix::{Dense, Float, Matrix, Sparse},
    packed, simd, with_floats,
};

/// The function `(row - centre) * weights + offsets`, with one or more outputs.
///
/// Only columns that lie far from zero need a centre, so a sparse row costs little more than its cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Affine {
    #[serde(with = "packed")]
    pub(crate) centre: Vec<f64>,
    #[serde(with = "packed")]
    pub(crate) weights: Vec<f64>,
    pub(crate) offsets: Vec<f64>,
    /// The columns whose centre is not zero.
    #[serde(skip)]
    shifted: Vec<usize>,
    /// The weights again, an output at a time, if there are several outputs and that suits them.
    #[serde(skip)]
    by_output: Vec<f64>,
}

#[derive(Deserialize)]
struct Unchecked {
    #[serde(with = "packed")]
    centre: Vec<f64>,
    #[serde(with = "packed")]
    weights: Vec<f64>,
    offsets: Vec<f64>,
}

impl TryFrom<Unchecked> for Affine {
    type Error = &'static str;

    fn try_from(Unchecked { centre, weights, offsets }: Unchecked) -> Result<Self, Self::Error> {
        let fits = !offsets.is_empty() && centre.len().checked_mul(offsets.len()) == Some(weights.len());
        fits.then(|| Self::new(centre, weights, offsets)).ok_or("weights that do not fit their columns")
    }
}

impl Affine {
    /// Takes a row of weights for each column, with an entry for each output.
    pub fn new(centre: Vec<f64>, weights: Vec<f64>, offsets: Vec<f64>) -> Self {
        assert!(!offsets.is_empty() && weights.len() == centre.len() * offsets.len());
        let (width, n_outputs, mut by_output) = (centre.len(), offsets.len(), Vec::new());
        let shifted = (0..width).filter(|&column| centre[column] != 0.0).collect();
        // Each output's lanes must be added up, which only pays if the outputs are few or the rows long.
        if width <= 4096 && (2..=(width / 2).clamp(4, 16).max((width / 16).min(32))).contains(&n_outputs) {
            by_output.reserve(weights.len());
            (0..n_outputs)
                .for_each(|at| by_output.extend(weights.chunks_exact(n_outputs).map(|row| row[at])));
        }
        Self { centre, weights, offsets, shifted, by_output }
    }

    /// The numbers of columns and of outputs.
    pub fn shape(&self) -> (usize, usize) {
        (self.centre.len(), self.offsets.len())
    }

    /// A row of weights for each column.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The outputs for a row of zeros.
    pub fn intercepts(&self) -> Vec<f64> {
        let mut intercepts = vec![0.0; self.offsets.len()];
        self.write_cells(std::iter::empty(), &mut intercepts);
        intercepts
    }

    /// Writes the outputs of some rows.
    pub fn write_rows(&self, matrix: &Matrix, rows: Range<usize>, out: &mut [f64]) {
        let (width, n_outputs) = self.shape();
        assert_eq!((matrix.n_columns(), out.len()), (width, rows.len() * n_outputs));
        match matrix {
            Matrix::Sparse(matrix) => {
                rows.zip(out.chunks_exact_mut(n_outputs))
                    .for_each(|(row, out)| self.write_sparse(matrix, row, out));
            }
            Matrix::Dense(matrix) => {
                if let Some(dots) = self.dots() {
                    let cells = rows.start * width..rows.end * width;
                    return with_floats!(matrix.values(), values => dots.write(&values[cells], out));
                }
                let tile_rows = tile_rows(width, rows.len());
                let (mut tile, offsets) = (vec![0.0; tile_rows * width], self.offsets.repeat(tile_rows));
                for (first, out) in rows.step_by(tile_rows).zip(out.chunks_mut(tile_rows * n_outputs)) {
                    let n_rows = out.len() / n_outputs;
                    self.centre_rows(matrix, first..first + n_rows, &mut tile, width.max(1));
                    let centred = View::new(&tile[..n_rows * width], n_rows, width);
                    out.copy_from_slice(&offsets[..out.len()]);
                    product(centred, View::new(&self.weights, width, n_outputs)).add_to(out);
                }
            }
        }
    }

    /// Writes the outputs of one row, given all its cells.
    #[inline]
    pub fn write_row(&self, cells: &[f64], out: &mut [f64]) {
        match out {
            [only] if self.shifted.is_empty() => *only = self.offsets[0] + dot(cells, &self.weights),
            _ => self.write_any_row(cells, out),
        }
    }

    fn write_any_row(&self, cells: &[f64], out: &mut [f64]) {
        assert_eq!((cells.len(), out.len()), self.shape());
        match self.dots() {
            Some(dots) => dots.write(cells, out),
            None => simd::vectorize(
                #[inline(always)]
                |_| {
                    out.copy_from_slice(&self.offsets);
                    for (column, (cell, centre)) in cells.iter().zip(&self.centre).enumerate() {
                        self.add_column(column, cell - centre, out);
                    }
                },
            ),
        }
    }

    pub(super) fn dots(&self) -> Option<Dots<'_>> {
        let by_output = if self.offsets.len() == 1 { &self.weights } else { &self.by_output };
        (!by_output.is_empty()).then_some(Dots { centre: &self.centre, by_output, offsets: &self.offsets })
    }

    #[inline(always)]
    pub(super) fn write_sparse(&self, matrix: &Sparse, row: usize, out: &mut [f64]) {
        matrix.prefetch_past(row);
        match out {
            [only] if self.shifted.is_empty() => *only = self.offsets[0] + matrix.dot(row, &self.weights),
            _ => self.write_cells(matrix.cells(row), out),
        }
    }

    /// Adds a centred sparse row, times each output's slope, to `sums`, which is laid out like the weights.
    #[inline(always)]
    pub(super) fn add_sparse(&self, matrix: &Sparse, row: usize, slopes: &[f64], sums: &mut [f64]) {
        match *slopes {
            [slope] if self.shifted.is_empty() => matrix.add_row(row, slope, sums),
            [slope] => self.visit_centred(matrix.cells(row), |column, value| sums[column] += value * slope),
            _ => self.visit_centred(matrix.cells(row), |column, value| {
                let sums = &mut sums[column * slopes.len()..][..slopes.len()];
                sums.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += value * slope);
            }),
        }
    }

    /// Writes the outputs of one row, given its ascending cells that are not zero.
    #[inline(always)]
    pub fn write_cells(&self, cells: impl Iterator<Item = (usize, f64)>, out: &mut [f64]) {
        if let [only] = out {
            let mut sum = self.offsets[0];
            self.visit_centred(cells, |column, value| sum += value * self.weights[column]);
            return *only = sum;
        }
        out.copy_from_slice(&self.offsets);
        self.visit_centred(cells, |column, value| self.add_column(column, value, out));
    }

    #[inline(always)]
    fn add_column(&self, column: usize, value: f64, out: &mut [f64]) {
        let weights = &self.weights[column * out.len()..][..out.len()];
        out.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
    }

    /// Visits the cells of a sparse row that are not zero once it is centred.
    #[inline(always)]
    fn visit_centred(&self, cells: impl Iterator<Item = (usize, f64)>, mut visit: impl FnMut(usize, f64)) {
        match self.shifted.is_empty() {
            true => cells.for_each(|(column, value)| visit(column, value)),
            false => {
                visit_with(cells, &self.shifted, |column, value| visit(column, value - self.centre[column]))
            }
        }
    }

    /// Writes centred rows, `stride` apart.
    pub(crate) fn centre_rows(&self, matrix: &Dense, rows: Range<usize>, out: &mut [f64], stride: usize) {
        let cells = rows.start * self.centre.len()..rows.end * self.centre.len();
        with_floats!(matrix.values(), values => {
            dispatch!(simd => subtract(simd, &values[cells], &self.centre, out, stride))
        });
    }
}

#[inline(always)]
fn subtract<S: Simd, T: Float>(simd: S, values: &[T], centre: &[f64], out: &mut [f64], stride: usize) {
    let (centre_groups, centre_rest) = centre.as_chunks::<8>();
    for (row, out) in values.chunks_exact(centre.len().max(1)).zip(out.chunks_exact_mut(stride)) {
        let ((groups, rest), (out, out_rest)) = (row.as_chunks::<8>(), out[..row.len()].as_chunks_mut::<8>());
        for ((out, cells), centre) in out.iter_mut().zip(groups).zip(centre_groups) {
            let mut wide = [0.0; 8];
            wide.iter_mut().zip(cells).for_each(|(wide, cell)| *wide = cell.to_f64());
            (f64x8::from_slice(simd, &wide) - f64x8::from_slice(simd, centre)).store_slice(out);
        }
        for ((out, cell), centre) in out_rest.iter_mut().zip(rest).zip(centre_rest) {
            *out = cell.to_f64() - centre;
        }
    }
}
