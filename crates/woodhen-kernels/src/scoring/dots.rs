//! Inner products of dense rows with a few vectors of weights, read straight from the table.
//!
//! Each sum has the same bits wherever its row and output stand in a tile.

use fearless_simd::prelude::*;

use crate::{
    dispatch,
    matrix::Float,
    simd::{Cpu, prefetch},
};

/// The function `(row - centre) * weights + offsets`, with each output's weights lying together.
#[derive(Clone, Copy)]
pub struct Dots<'a> {
    /// An entry for each column.
    pub centre: &'a [f64],
    /// The weights.
    pub by_output: &'a [f64],
    /// An entry for each output.
    pub offsets: &'a [f64],
}

impl Dots<'_> {
    /// Fills `out` with the outputs of the first rows, of which each has at least one column.
    pub fn write<T: Float>(self, cells: &[T], out: &mut [f64]) {
        dispatch!(simd => self.rows(simd, cells, out));
    }

    #[inline(always)]
    fn rows<S: Simd, T: Float>(self, simd: S, mut cells: &[T], mut out: &mut [f64]) {
        let (cpu, width, n_outputs) = (Cpu::of(simd), self.centre.len(), self.offsets.len());
        match (width, n_outputs) {
            (2, 1) => return self.narrow::<T, 2>(cpu, cells, out),
            (3, 1) => return self.narrow::<T, 3>(cpu, cells, out),
            (4, 1) => return self.narrow::<T, 4>(cpu, cells, out),
            _ => {}
        }
        if n_outputs == 1 {
            while out.len() >= 4 {
                self.tile::<S, T, 4, 1>(simd, cells, 0, out);
                (cells, out) = (&cells[4 * width..], &mut out[4..]);
            }
        }
        // Only AVX-512 is sure to have the registers for four outputs of four rows.
        if cpu.vector_bytes() == 64 {
            self.bands::<S, T, 4>(simd, &mut cells, &mut out);
        } else {
            self.bands::<S, T, 3>(simd, &mut cells, &mut out);
        }
        self.bands::<S, T, 1>(simd, &mut cells, &mut out);
    }

    /// With the width known, the compiler puts a row in each lane.
    #[inline(always)]
    fn narrow<T: Float, const WIDTH: usize>(self, cpu: Cpu, cells: &[T], out: &mut [f64]) {
        let terms: [(f64, f64); WIDTH] = std::array::from_fn(|at| (self.centre[at], self.by_output[at]));
        let offset = self.offsets[0];
        for (out, row) in out.iter_mut().zip(cells.as_chunks::<WIDTH>().0) {
            let mut sum = offset;
            for (cell, (centre, weight)) in row.iter().zip(terms) {
                sum = cpu.mul_add(cell.to_f64() - centre, weight, sum);
            }
            *out = sum;
        }
    }

    /// Writes every output of `ROWS` rows at a time, and leaves the rows that are over.
    #[inline(always)]
    fn bands<S: Simd, T: Float, const ROWS: usize>(self, simd: S, cells: &mut &[T], out: &mut &mut [f64]) {
        while let Some(out) = out.split_off_mut(..ROWS * self.offsets.len()) {
            let mut first = 0;
            while first < self.offsets.len() {
                first += match self.offsets.len() - first {
                    4.. => self.tile::<S, T, ROWS, 4>(simd, cells, first, out),
                    2.. => self.tile::<S, T, ROWS, 2>(simd, cells, first, out),
                    _ => self.tile::<S, T, ROWS, 1>(simd, cells, first, out),
                };
            }
            *cells = &cells[ROWS * self.centre.len()..];
        }
    }

    /// Writes `OUTPUTS` outputs, from `first` on, of the first `ROWS` rows, and gives `OUTPUTS`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn tile<S: Simd, T: Float, const ROWS: usize, const OUTPUTS: usize>(
        self,
        simd: S,
        cells: &[T],
        first: usize,
        out: &mut [f64],
    ) -> usize {
        let (cpu, width, n_outputs) = (Cpu::of(simd), self.centre.len(), self.offsets.len());
        let (mut rows, mut weights) = ([&cells[..width]; ROWS], [self.centre; OUTPUTS]);
        for row in 1..ROWS {
            rows[row] = &cells[row * width..][..width];
        }
        for output in 0..OUTPUTS {
            weights[output] = &self.by_output[(first + output) * width..][..width];
        }
        let (lanes, zero) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
        let (mut sums, mut column) = ([[zero; OUTPUTS]; ROWS], 0);
        // The CPU's own guesses stop at the end of each page.
        let ahead = (ROWS * width).max(8192 / size_of::<T>());
        while width - column >= lanes {
            let (centre, mut centred) =
                (S::f64s::from_slice(simd, &self.centre[column..][..lanes]), [zero; ROWS]);
            for row in 0..ROWS {
                let (narrow, mut wide) = (&rows[row][column..][..lanes], [0.0; 8]);
                if first == 0 && ROWS > 1 {
                    prefetch(narrow, ahead);
                }
                wide.iter_mut().zip(narrow).for_each(|(wide, cell)| *wide = cell.to_f64());
                centred[row] = S::f64s::from_slice(simd, &wide[..lanes]) - centre;
            }
            for output in 0..OUTPUTS {
                let weights = S::f64s::from_slice(simd, &weights[output][column..][..lanes]);
                for row in 0..ROWS {
                    sums[row][output] = centred[row].mul_add(weights, sums[row][output]);
                }
            }
            column += lanes;
        }
        let (offsets, mut totals) = (&self.offsets[first..][..OUTPUTS], [[0.0; OUTPUTS]; ROWS]);
        for row in 0..ROWS {
            for output in 0..OUTPUTS {
                totals[row][output] = offsets[output] + sums[row][output].reduce_sum();
            }
        }
        for column in column..width {
            for row in 0..ROWS {
                let centred = rows[row][column].to_f64() - self.centre[column];
                for output in 0..OUTPUTS {
                    totals[row][output] = cpu.mul_add(centred, weights[output][column], totals[row][output]);
                }
            }
        }
        for row in 0..ROWS {
            out[row * n_outputs + first..][..OUTPUTS].copy_from_slice(&totals[row]);
        }
        OUTPUTS
    }
}
