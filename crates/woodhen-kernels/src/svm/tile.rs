//! The vector loops behind kernel values.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::{Kernel, Precision, STRIP};
use crate::simd::Cpu;

/// Writes `factor` times the squared distance or inner product of each of `rows` with each point of
/// `strips`. With `DIFFERENCES` it is the distance, and nothing cancels however far out the points lie.
#[inline(always)]
pub(super) fn measure<S: Simd, T: Precision, const DIFFERENCES: bool>(
    simd: S,
    strips: &[T],
    rows: &[T],
    width: usize,
    factor: T,
    out: &mut [T],
) {
    let (stride, n_rows) = (strips.len() / width, rows.len() / width);
    for (first, strip) in (0..).step_by(STRIP).zip(strips.chunks_exact(STRIP * width)) {
        let (strip, mut row) = (strip.as_chunks::<STRIP>().0, 0);
        while row < n_rows {
            let (rows, out) = (&rows[row * width..], &mut out[row * stride + first..]);
            // AVX2 has sixteen registers, and the others thirty-two.
            row += match (n_rows - row >= 4, Cpu::of(simd).vector_bytes() == 32) {
                (true, true) => tile::<S, T, DIFFERENCES, 4, 2>(simd, strip, rows, factor, out, stride),
                (true, false) => tile::<S, T, DIFFERENCES, 4, 4>(simd, strip, rows, factor, out, stride),
                (false, _) => tile::<S, T, DIFFERENCES, 1, 4>(simd, strip, rows, factor, out, stride),
            };
        }
    }
}

/// Measures `ROWS` rows against one strip, `VECTORS` registers of points at a time, and returns `ROWS`.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn tile<S: Simd, T: Precision, const DIFFERENCES: bool, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    strip: &[[T; STRIP]],
    rows: &[T],
    factor: T,
    out: &mut [T],
    stride: usize,
) -> usize {
    let (lanes, width, zero) = (T::Native::<S>::LEN, strip.len(), T::Native::<S>::splat(simd, T::zeroed()));
    let mut slices = [&rows[..width]; ROWS];
    for row in 1..ROWS {
        slices[row] = &rows[row * width..][..width];
    }
    for part in 0..STRIP / (lanes * VECTORS) {
        let offset = part * lanes * VECTORS;
        let mut sums = [[zero; VECTORS]; ROWS];
        for column in 0..width {
            let mut points = [zero; VECTORS];
            for vector in 0..VECTORS {
                points[vector] =
                    T::Native::<S>::from_slice(simd, &strip[column][offset + vector * lanes..][..lanes]);
            }
            for row in 0..ROWS {
                let value = T::Native::<S>::splat(simd, slices[row][column]);
                for vector in 0..VECTORS {
                    let (point, sum) = (points[vector], sums[row][vector]);
                    sums[row][vector] = if DIFFERENCES {
                        (point - value).mul_add(point - value, sum)
                    } else {
                        point.mul_add(value, sum)
                    };
                }
            }
        }
        for row in 0..ROWS {
            let out = &mut out[row * stride + offset..][..lanes * VECTORS];
            for vector in 0..VECTORS {
                (sums[row][vector] * factor).store_slice(&mut out[vector * lanes..][..lanes]);
            }
        }
    }
    ROWS
}

/// Turns what [`measure`] wrote into kernel values.
#[inline(always)]
pub(super) fn finish<S: Simd, T: Precision>(simd: S, kernel: Kernel, values: &mut [T]) {
    let (cpu, one, two) = (Cpu::of(simd), T::from_f64(1.0), T::from_f64(2.0));
    match kernel {
        Kernel::Rbf { .. } => decay(simd, values),
        Kernel::Polynomial { coef0, degree, .. } => {
            for strip in values.as_chunks_mut::<STRIP>().0 {
                strip.iter_mut().for_each(|value| *value += T::from_f64(coef0));
                let bases = *strip;
                for _ in 1..degree {
                    for (value, &base) in strip.iter_mut().zip(&bases) {
                        *value *= base;
                    }
                }
            }
        }
        Kernel::Sigmoid { coef0, .. } => {
            for value in values {
                *value = one - two / ((two * (*value + T::from_f64(coef0))).exp_with(cpu) + one);
            }
        }
    }
}

/// Replaces each distance `d` by `e^-d`. The general exponential guards both ends of its range, and
/// would cost as much as the distances do. A NaN is a distance that overflowed, and counts as far.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn decay<S: Simd, T: Precision>(simd: S, values: &mut [T]) {
    // Several vectors go through each step together, since each step waits for the one before.
    const VECTORS: usize = 4;
    // Taylor's series of 2^x.
    const TERMS: [f64; 13] = {
        let (mut terms, mut power) = ([1.0; 13], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] * LN_2 / power as f64;
            power += 1;
        }
        terms
    };
    // Past `farthest`, products would be subnormal, which some CPUs take very long over.
    let (degree, fraction_bits, bias, farthest) =
        if size_of::<T>() == 4 { (6, 23, 127, 50.0) } else { (12, 52, 1023, 600.0) };
    let (lanes, splat) = (T::Native::<S>::LEN, T::Native::<S>::splat);
    // Adding this rounds to a whole number n, and leaves the exponent of 2^n in the low bits.
    let rounder = splat(simd, T::from_f64(((3_u64 << (fraction_bits - 1)) + bias) as f64));
    let (rate, farthest) = (splat(simd, T::from_f64(-LOG2_E)), splat(simd, T::from_f64(farthest)));
    for values in values.chunks_exact_mut(lanes * VECTORS) {
        let (mut rounded, mut rest) = ([rounder; VECTORS], [rounder; VECTORS]);
        for at in 0..VECTORS {
            let distance =
                T::Native::<S>::from_slice(simd, &values[at * lanes..][..lanes]).min_precise(farthest);
            rounded[at] = distance.mul_add(rate, rounder);
            rest[at] = distance.mul_add(rate, rounder - rounded[at]);
        }
        let mut series = [splat(simd, T::from_f64(TERMS[degree])); VECTORS];
        for power in (0..degree).rev() {
            for at in 0..VECTORS {
                series[at] = series[at].mul_add(rest[at], splat(simd, T::from_f64(TERMS[power])));
            }
        }
        for at in 0..VECTORS {
            let scale = T::Native::<S>::from_bits(rounded[at].to_bits() << fraction_bits);
            (series[at] * scale).store_slice(&mut values[at * lanes..][..lanes]);
        }
    }
}

#[inline(always)]
pub(super) fn subtract_rows<S: Simd, T: Precision>(simd: S, sums: &mut [f64], rows: &[(T, &[T])]) {
    const TERMS: usize = 8;
    let cpu = Cpu::of(simd);
    for rows in rows.chunks(TERMS) {
        for (first, sums) in (0..).step_by(STRIP).zip(sums.chunks_mut(STRIP)) {
            let mut partial = [T::zeroed(); STRIP];
            for &(factor, row) in rows {
                for (partial, &value) in partial.iter_mut().zip(&row[first..][..STRIP]) {
                    *partial = cpu.mul_add(factor, value, *partial);
                }
            }
            for (sum, partial) in sums.iter_mut().zip(&partial) {
                *sum -= partial.to_f64();
            }
        }
    }
}
