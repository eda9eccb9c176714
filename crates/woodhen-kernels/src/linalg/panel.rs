//! Products of small operands that are already laid out for the registers.
//!
//! Training loops multiply cache-sized tiles thousands of times. [`product`](super::product) would pack
//! them again on each call, which costs as much as the arithmetic. Here the right operand and the result
//! are [`Panel`]s, and nothing is packed. Each entry is summed in order of depth, so its bits do not
//! depend on how a product is split.

use fearless_simd::prelude::*;

use super::Real;
use crate::{
    dispatch,
    memory::{Aligned, LINE},
};

/// A row-major matrix whose rows are padded to whole cache lines. It starts as zeros.
pub(crate) struct Panel<T> {
    values: Aligned<T>,
    stride: usize,
}

impl<T: Real> Clone for Panel<T> {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), stride: self.stride }
    }
}

impl<T: Real> Panel<T> {
    pub fn new(n_rows: usize, n_columns: usize) -> Self {
        let stride = n_columns.max(1).next_multiple_of(LINE / size_of::<T>());
        Self { values: Aligned::zeroed(n_rows * stride), stride }
    }

    /// The padded width.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    #[inline(always)]
    pub fn rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.values().chunks_exact(self.stride)
    }

    #[inline(always)]
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        let stride = self.stride;
        self.values_mut().chunks_exact_mut(stride)
    }
}

/// The left operand of a product: `n_rows` by `depth` values, with a step along each.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a, T> {
    pub values: &'a [T],
    pub n_rows: usize,
    pub depth: usize,
    pub row_step: usize,
    pub depth_step: usize,
}

impl<'a, T> Left<'a, T> {
    /// Rows that start `stride` apart.
    pub fn rows(values: &'a [T], stride: usize, n_rows: usize, depth: usize) -> Self {
        Self { values, n_rows, depth, row_step: stride, depth_step: 1 }
    }

    /// The transpose of `depth` rows that start `stride` apart.
    pub fn columns(values: &'a [T], stride: usize, n_rows: usize, depth: usize) -> Self {
        Self { values, n_rows, depth, row_step: 1, depth_step: stride }
    }
}

/// A float that panels multiply.
pub(crate) trait Multiply: Real {
    /// It is not generic, so that it is compiled once.
    fn run(job: Job<'_, Self>);

    /// Writes `left` times the first rows of `right` over the first rows of `out`, or adds it to them.
    fn panels(left: Left<'_, Self>, right: &Panel<Self>, out: &mut Panel<Self>, adds: bool) {
        let (right_stride, out_stride, right) = (right.stride(), out.stride(), right.values());
        Self::run(Job {
            left,
            right,
            right_stride,
            width: right_stride,
            out: out.values_mut(),
            out_stride,
            adds,
        });
    }

    /// As [`panels`](Self::panels), for the lower triangle of `aᵀa`, where `a` is the first `depth` rows and `size`
    /// columns of `panel`. A few entries above the diagonal are written too.
    fn lower_panels(panel: &Panel<Self>, depth: usize, size: usize, out: &mut Panel<Self>, adds: bool) {
        /// The cache lines of each row that stay in the first-level cache while the rest pass.
        const STRIP: usize = 3;
        let (line, right_stride, out_stride) = (LINE / size_of::<Self>(), panel.stride(), out.stride());
        for first in (0..size).step_by(line) {
            // Each line's band of rows reaches to the diagonal, and a strip's last goes on to the bottom.
            let (column, lines) = (first / (STRIP * line) * STRIP * line, first / line % STRIP + 1);
            let n_rows = if lines == STRIP { size - first } else { line.min(size - first) };
            let left = Left::columns(&panel.values()[first..], right_stride, n_rows, depth);
            let (right, out) =
                (&panel.values()[column..], &mut out.values_mut()[first * out_stride + column..]);
            Self::run(Job { left, right, right_stride, width: lines * line, out, out_stride, adds });
        }
    }
}

macro_rules! impl_multiply {
    ($float:ty) => {
        impl Multiply for $float {
            #[inline(never)]
            fn run(job: Job<'_, Self>) {
                dispatch!(simd => job.run(simd));
            }
        }
    };
}
impl_multiply!(f32);
impl_multiply!(f64);

/// One product. `width`, the columns of `right` that count, is whole cache lines.
pub(crate) struct Job<'a, T> {
    left: Left<'a, T>,
    right: &'a [T],
    right_stride: usize,
    width: usize,
    out: &'a mut [T],
    out_stride: usize,
    adds: bool,
}

impl<T: Real> Job<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        self.run_with::<S, T::Native<S>>(simd);
    }

    #[inline(always)]
    fn run_with<S: Simd, V: SimdFloat<S, Element = T>>(mut self, simd: S) {
        let Left { values, n_rows, depth, row_step, depth_step } = self.left;
        if n_rows == 0 {
            return;
        }
        assert!(depth > 0 && (n_rows - 1) * row_step + (depth - 1) * depth_step < values.len());
        assert!(
            (depth - 1) * self.right_stride + self.width <= self.right.len() && self.width <= self.out_stride
        );
        // Only AVX-512 has the registers for more than two vectors in each of six rows.
        let (wide, mut column) = (size_of::<V>() == 64, 0);
        while column < self.width {
            column += match (self.width - column) / V::LEN {
                3 | 5 | 6 if wide => self.strip::<S, V, 8, 3>(simd, column),
                4.. if wide => self.strip::<S, V, 6, 4>(simd, column),
                2 if wide => self.strip::<S, V, 8, 2>(simd, column),
                1 if wide => self.strip::<S, V, 8, 1>(simd, column),
                _ => self.strip::<S, V, 6, 2>(simd, column),
            };
        }
    }

    /// Fills `N` vectors of every row, and gives their width.
    #[inline(always)]
    fn strip<S: Simd, V: SimdFloat<S, Element = T>, const M: usize, const N: usize>(
        &mut self,
        simd: S,
        column: usize,
    ) -> usize {
        assert!(column + N * V::LEN <= self.width);
        let mut row = 0;
        while row < self.left.n_rows {
            row += match self.left.n_rows - row {
                rest if rest >= M => self.tile::<S, V, M, N>(simd, row, column),
                4.. => self.tile::<S, V, 4, N>(simd, row, column),
                2.. => self.tile::<S, V, 2, N>(simd, row, column),
                _ => self.tile::<S, V, 1, N>(simd, row, column),
            };
        }
        N * V::LEN
    }

    /// Fills `N` vectors of `M` rows, and gives `M`.
    #[inline(always)]
    fn tile<S: Simd, V: SimdFloat<S, Element = T>, const M: usize, const N: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let Left { values, depth, row_step, depth_step, .. } = self.left;
        let (right, right_stride, out_stride) = (self.right, self.right_stride, self.out_stride);
        let out = &mut self.out[row * out_stride + column..];
        let place = |m: usize, n: usize| m * out_stride + n * V::LEN..m * out_stride + (n + 1) * V::LEN;
        let zero = V::splat(simd, T::zeroed());
        let mut sums = [[zero; N]; M];
        if self.adds {
            for (m, sums) in sums.iter_mut().enumerate() {
                for (n, sum) in sums.iter_mut().enumerate() {
                    *sum = V::from_slice(simd, &out[place(m, n)]);
                }
            }
        }
        for step in 0..depth {
            let mut factors = [zero; N];
            for (n, factor) in factors.iter_mut().enumerate() {
                let start = step * right_stride + column + n * V::LEN;
                // SAFETY: `run` checked that `right` has `depth` rows, and `strip` that they hold these columns.
                *factor = V::from_slice(simd, unsafe { right.get_unchecked(start..start + V::LEN) });
            }
            for (m, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `strip` keeps `row + M` within the rows, and `run` checked the last value's place.
                let value = unsafe { *values.get_unchecked((row + m) * row_step + step * depth_step) };
                let value = V::splat(simd, value);
                for (sum, &factor) in sums.iter_mut().zip(&factors) {
                    *sum = value.mul_add(factor, *sum);
                }
            }
        }
        for (m, sums) in sums.iter().enumerate() {
            for (n, sum) in sums.iter().enumerate() {
                sum.store_slice(&mut out[place(m, n)]);
            }
        }
        M
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Level;

    fn check<T: Multiply>(n_rows: usize, depth: usize, width: usize) {
        let values: Vec<T> = (0..n_rows * depth).map(|at| T::from_f64((at * 7 % 11) as f64 - 5.0)).collect();
        let mut right = Panel::<T>::new(depth, width);
        right
            .values_mut()
            .iter_mut()
            .enumerate()
            .for_each(|(at, cell)| *cell = T::from_f64((at % 13) as f64));
        for left in [Left::rows(&values, depth, n_rows, depth), Left::columns(&values, n_rows, n_rows, depth)]
        {
            let mut out = Panel::new(n_rows, width + 16);
            [true, false, true].into_iter().for_each(|adds| T::panels(left, &right, &mut out, adds));
            for (row, column) in (0..n_rows * width).map(|at| (at / width, at % width)) {
                let term = |step: usize| {
                    values[row * left.row_step + step * left.depth_step].to_f64()
                        * right.values()[step * right.stride() + column].to_f64()
                };
                assert_eq!(
                    out.values()[row * out.stride() + column].to_f64(),
                    2.0 * (0..depth).map(term).sum::<f64>()
                );
            }
        }
    }

    fn check_lower<T: Multiply>(depth: usize, size: usize) {
        let cell = |step: usize, column: usize| ((step * 5 + column * 7) % 11) as f64 - 5.0;
        let (mut panel, mut out) = (Panel::<T>::new(depth, size), Panel::new(size, size));
        for (step, row) in panel.rows_mut().enumerate() {
            row[..size]
                .iter_mut()
                .enumerate()
                .for_each(|(column, out)| *out = T::from_f64(cell(step, column)));
        }
        [true, false, true].into_iter().for_each(|adds| T::lower_panels(&panel, depth, size, &mut out, adds));
        for (row, sums) in out.rows().enumerate() {
            let plain = |column: usize| {
                2.0 * (0..depth).map(|step| cell(step, row) * cell(step, column)).sum::<f64>()
            };
            assert!(sums[..=row].iter().map(|sum| sum.to_f64()).eq((0..=row).map(plain)));
        }
    }

    #[test]
    fn every_shape_of_tile_matches_the_plain_sum_at_every_level() {
        for level in Level::available() {
            level.install(|| {
                for (n_rows, width) in
                    [1, 7, 15, 17].into_iter().flat_map(|m| [1, 16, 23, 40, 64, 113].map(|n| (m, n)))
                {
                    check::<f32>(n_rows, 5, width);
                    check::<f64>(n_rows, 5, width);
                    check_lower::<f32>(n_rows, width);
                    check_lower::<f64>(n_rows, width);
                }
            });
        }
    }
}
