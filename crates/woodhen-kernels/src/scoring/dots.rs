//! Inner products of dense rows with a few vectors of weights, read straight from the table.
//!
//! Each sum has the same bits wherever its row and output stand in a tile.

use fearless_simd::{f64x8, prelude::*};

use crate::{dispatch, matrix::Float, simd::Cpu};

/// The function `(row - centre) * weights + offsets`, with each output's weights lying together.
#[derive(Clone, Copy)]
pub(super) struct Dots<'a> {
    pub centre: &'a [f64],
    pub by_output: &'a [f64],
    pub offsets: &'a [f64],
}

impl Dots<'_> {
    /// Writes the outputs of whole rows, of which each has at least one column.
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
        // Only AVX-512 has the registers for several outputs of several rows.
        while cpu.vector_bytes() == 64 && out.len() >= 4 * n_outputs {
            self.band::<S, T, 4>(simd, cells, out);
            (cells, out) = (&cells[4 * width..], &mut out[4 * n_outputs..]);
        }
        while !out.is_empty() {
            self.band::<S, T, 1>(simd, cells, out);
            (cells, out) = (&cells[width..], &mut out[n_outputs..]);
        }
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

    /// Writes every output of the first `ROWS` rows.
    #[inline(always)]
    fn band<S: Simd, T: Float, const ROWS: usize>(self, simd: S, cells: &[T], out: &mut [f64]) {
        let mut first = 0;
        while first < self.offsets.len() {
            first += match self.offsets.len() - first {
                4.. => self.tile::<S, T, ROWS, 4>(simd, cells, first, out),
                2.. => self.tile::<S, T, ROWS, 2>(simd, cells, first, out),
                _ => self.tile::<S, T, ROWS, 1>(simd, cells, first, out),
            };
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
        let mut sums = [[f64x8::splat(simd, 0.0); OUTPUTS]; ROWS];
        for group in 0..width / 8 {
            let centre = f64x8::from_slice(simd, &self.centre.as_chunks::<8>().0[group]);
            for row in 0..ROWS {
                let (narrow, mut wide) = (&rows[row].as_chunks::<8>().0[group], [0.0; 8]);
                wide.iter_mut().zip(narrow).for_each(|(wide, cell)| *wide = cell.to_f64());
                let centred = f64x8::from_slice(simd, &wide) - centre;
                for output in 0..OUTPUTS {
                    let weights = f64x8::from_slice(simd, &weights[output].as_chunks::<8>().0[group]);
                    sums[row][output] = centred.mul_add(weights, sums[row][output]);
                }
            }
        }
        let (offsets, mut totals) = (&self.offsets[first..][..OUTPUTS], [[0.0; OUTPUTS]; ROWS]);
        for row in 0..ROWS {
            for output in 0..OUTPUTS {
                totals[row][output] = offsets[output] + sums[row][output].reduce_sum();
            }
        }
        for column in width / 8 * 8..width {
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
