//! The exponential, the logarithm and softmax, in forms that the compiler can vectorise.
//!
//! ```
//! let mut scores = [0.0, 0.0, 1000.0, f64::NEG_INFINITY];
//! woodhen_kernels::elementwise::softmax(&mut scores, 2);
//! assert_eq!(scores, [0.5, 0.5, 1.0, 0.0]);
//! ```

use crate::{
    linalg::Real,
    simd::{self, Cpu},
};

/// A float with a branch-free exponential.
pub trait Exp: Real {
    /// `e^self` within two units in the last place, for use in a plain loop inside
    /// [`simd::vectorize`]. A result within a few times the least normal number, or below it, is zero.
    fn exp_with(self, cpu: Cpu) -> Self;
}

macro_rules! impl_exp {
    ($float:ident, degree $degree:literal, from $least:literal to $greatest:literal, ln2 $high:literal + $low:literal) => {
        impl Exp for $float {
            #[inline(always)]
            fn exp_with(self, cpu: Cpu) -> Self {
                const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
                // Adding this rounds to a whole number n, and leaves the exponent of 2^(n-1) in the low bits.
                const ROUNDER: $float =
                    ((3_u64 << (FRACTION_BITS - 1)) + $float::MAX_EXP as u64 - 2) as $float;
                // Taylor's series, doubled, so that the greatest results need no power of two that overflows.
                const TERMS: [$float; $degree + 1] = {
                    let (mut terms, mut term, mut power) = ([2.0; $degree + 1], 2.0_f64, 1);
                    while power <= $degree {
                        term /= power as f64;
                        terms[power] = term as $float;
                        power += 1;
                    }
                    terms
                };
                let x = if self > $greatest { $greatest } else { self };
                let x = if x < $least { $least } else { x };
                let rounded = cpu.mul_add(x, std::$float::consts::LOG2_E, ROUNDER);
                let whole = rounded - ROUNDER;
                let rest = cpu.mul_add(whole, -$low, cpu.mul_add(whole, -$high, x));
                let mut series = TERMS[$degree];
                for power in (0..$degree).rev() {
                    series = cpu.mul_add(series, rest, TERMS[power]);
                }
                let result = series * $float::from_bits(rounded.to_bits() << FRACTION_BITS);
                if self < $least { 0.0 } else { result }
            }
        }
    };
}
impl_exp!(f32, degree 7, from -86.5 to 89.0, ln2 0.693_359_4 + -2.121_944_4e-4);
impl_exp!(f64, degree 13, from -707.5 to 710.0, ln2 0.693_147_180_369_123_8 + 1.908_214_929_270_587_7e-10);

/// The logarithm of a number above zero, within a unit in the last place, for use in a plain loop inside
/// [`simd::vectorize`]. Infinity and NaN pass through.
#[inline(always)]
pub fn ln(cpu: Cpu, value: f64) -> f64 {
    const LIFT: u32 = 54;
    let tiny = value < f64::MIN_POSITIVE;
    let (power, fraction) = near_one(if tiny { value * (1_u64 << LIFT) as f64 } else { value });
    let exponent = exponent(power) - if tiny { f64::from(LIFT) } else { 0.0 };
    let result = ln_of_parts(cpu, exponent, fraction - 1.0);
    if value < f64::INFINITY { result } else { value }
}

/// As [`ln`] of one more than a number above -1, without the error of adding that one.
#[inline(always)]
pub fn ln_1p(cpu: Cpu, value: f64) -> f64 {
    let sum = 1.0 + value;
    let (power, fraction) = near_one(sum);
    // What the sum lost, on the fraction's scale. Twice the inverse power is a float even for the greatest.
    let (lost, inverse) = (value - (sum - 1.0), 0.5 * f64::from_bits(2.0_f64.to_bits().wrapping_sub(power)));
    let result = ln_of_parts(cpu, exponent(power), cpu.mul_add(lost, inverse, fraction - 1.0));
    if value < f64::INFINITY { result } else { value }
}

/// A normal number as a power of two, in the place of a float's exponent, times a fraction within a factor
/// of the root of 2 from 1.
#[inline(always)]
fn near_one(value: f64) -> (u64, f64) {
    let power = value.to_bits().wrapping_sub(std::f64::consts::FRAC_1_SQRT_2.to_bits()) & 0xfff << 52;
    (power, f64::from_bits(value.to_bits().wrapping_sub(power)))
}

/// Unlike a cast, this vectorises at every level.
#[inline(always)]
fn exponent(power: u64) -> f64 {
    const WHOLE: f64 = (1_u64 << 52) as f64;
    f64::from_bits(power.wrapping_add(1.0_f64.to_bits()) >> 52 | WHOLE.to_bits()) - (WHOLE + 1023.0)
}

/// `exponent ln 2 + ln(1 + rest)`, by the series of `2 atanh(rest / (2 + rest))`. Its leading terms are
/// rewritten in `rest`, which is exact, so that the quotient's error reaches only a small correction.
#[inline(always)]
fn ln_of_parts(cpu: Cpu, exponent: f64, rest: f64) -> f64 {
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    // They interpolate `2/3 + 2z/5 + 2z²/7 + …` at the Chebyshev nodes of the quotient's square.
    const TERMS: [f64; 7] = [
        0.666_666_666_666_667,
        0.399_999_999_998_994_44,
        0.285_714_286_260_032_7,
        0.222_222_111_302_598_78,
        0.181_828_894_556_749_47,
        0.153_317_106_182_107_73,
        0.146_165_854_248_886_2,
    ];
    let ratio = rest / (2.0 + rest);
    let (square, half_square) = (ratio * ratio, 0.5 * rest * rest);
    let fourth = square * square;
    let high = cpu.mul_add(fourth, TERMS[6], cpu.mul_add(square, TERMS[5], TERMS[4]));
    let middle = cpu.mul_add(fourth, high, cpu.mul_add(square, TERMS[3], TERMS[2]));
    let series = cpu.mul_add(fourth, middle, cpu.mul_add(square, TERMS[1], TERMS[0]));
    let small = cpu.mul_add(ratio, cpu.mul_add(square, series, half_square), exponent * LN_2[1]);
    cpu.mul_add(exponent, LN_2[0], rest - (half_square - small))
}

/// Replaces each value by its exponential.
pub fn exp<T: Exp>(values: &mut [T]) {
    simd::vectorize(
        #[inline(always)]
        |cpu| {
            for value in values {
                *value = value.exp_with(cpu);
            }
        },
    );
}

/// Turns each row of `width` scores into probabilities, on the calling thread.
///
/// Equal infinite scores share their probability. A row that holds NaN becomes NaN.
pub fn softmax<T: Exp>(scores: &mut [T], width: usize) {
    // Rows are often narrower than a vector, so a block of them is exponentiated at once.
    const BLOCK_ROWS: usize = 64;
    if scores.is_empty() {
        return;
    }
    assert_eq!(scores.len() % width, 0);
    for block in scores.chunks_mut(BLOCK_ROWS * width) {
        for row in block.chunks_exact_mut(width) {
            let top = greatest(row);
            row.iter_mut().for_each(|score| *score = below(*score, top));
        }
        exp(block);
        for row in block.chunks_exact_mut(width) {
            let inverse = T::from_f64(row.iter().map(|term| term.to_f64()).sum::<f64>().recip());
            row.iter_mut().for_each(|term| *term *= inverse);
        }
    }
}

/// The start of a softmax down each lane, where `lanes` gives one class's scores for `N` rows: replaces each
/// score by its exponential relative to the top one. Gives each lane's top score and sum.
#[inline(always)]
pub(crate) fn exp_down_lanes<C, const N: usize>(
    cpu: Cpu,
    classes: &mut [C],
    lanes: impl Fn(&mut C) -> &mut [f64; N],
) -> ([f64; N], [f64; N]) {
    let (mut tops, mut sums) = ([f64::NEG_INFINITY; N], [0.0; N]);
    for class in classes.iter_mut() {
        let scores = lanes(class);
        for lane in 0..N {
            tops[lane] = if scores[lane] > tops[lane] { scores[lane] } else { tops[lane] };
        }
    }
    for class in classes {
        let scores = lanes(class);
        for lane in 0..N {
            scores[lane] = (scores[lane] - tops[lane]).exp_with(cpu);
            sums[lane] += scores[lane];
        }
    }
    (tops, sums)
}

/// The logarithm of the sum of the exponentials of one row, without overflow.
pub fn log_sum_exp(scores: &[f64]) -> f64 {
    let top = greatest(scores);
    top + scores.iter().map(|&score| below(score, top).exp()).sum::<f64>().ln()
}

#[inline(always)]
fn greatest<T: Exp>(scores: &[T]) -> T {
    scores.iter().fold(T::from_f64(f64::NEG_INFINITY), |top, &score| if score > top { score } else { top })
}

#[inline(always)]
fn below<T: Exp>(score: T, top: T) -> T {
    if score == top { T::zeroed() } else { score - top }
}
