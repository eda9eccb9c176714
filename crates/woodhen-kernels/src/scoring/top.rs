//! Reading a tile of scores.

use fearless_simd::{f64x8, prelude::*};

use crate::{dispatch, simd};

/// Whether no score is NaN or infinite.
#[inline]
pub fn all_finite(scores: &[f64]) -> bool {
    // With no early exit, so that it vectorises.
    #[inline(always)]
    fn all(scores: &[f64]) -> bool {
        scores.iter().fold(true, |all, score| all & (score.abs() < f64::INFINITY))
    }
    match scores.len() {
        ..32 => all(scores),
        _ => simd::vectorize(
            #[inline(always)]
            |_| all(scores),
        ),
    }
}

/// Writes the position of the highest of each row's `width` finite scores, the first if several tie.
pub fn top_positions(scores: &[f64], width: usize, out: &mut [u32]) {
    assert_eq!(scores.len(), out.len() * width);
    // With the width known, the compiler puts a row in each lane.
    dispatch!(simd => match width {
        2 => of_narrow(scores, 2, out),
        3 => of_narrow(scores, 3, out),
        4 => of_narrow(scores, 4, out),
        ..16 => of_narrow(scores, width, out),
        _ => of_wide(simd, scores, width, out),
    });
}

#[inline(always)]
fn of_narrow(scores: &[f64], width: usize, out: &mut [u32]) {
    for (out, row) in out.iter_mut().zip(scores.chunks_exact(width)) {
        let (mut top, mut highest) = (0, row[0]);
        for (position, &score) in row.iter().enumerate().skip(1) {
            top = std::hint::select_unpredictable(score > highest, position as u32, top);
            highest = if score > highest { score } else { highest };
        }
        *out = top;
    }
}

#[inline(always)]
fn of_wide<S: Simd>(simd: S, scores: &[f64], width: usize, out: &mut [u32]) {
    let lanes = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    for (out, row) in out.iter_mut().zip(scores.chunks_exact(width)) {
        let (mut tops, mut highest) = (lanes, f64x8::from_slice(simd, &row[..8]));
        for group in 1..width.div_ceil(8) {
            // The last group overlaps the one before.
            let start = (8 * group).min(width - 8);
            let scores = f64x8::from_slice(simd, &row[start..start + 8]);
            tops = scores.simd_gt(highest).select(lanes + start as f64, tops);
            highest = highest.max(scores);
        }
        let is_top = highest.simd_eq(highest.reduce_max());
        *out = is_top.select(tops, f64x8::splat(simd, f64::INFINITY)).reduce_min() as u32;
    }
}
