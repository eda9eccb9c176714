//! The gain of a split, and a bound on the gain of every cut inside a bucket of rows.
//!
//! Each formula is written once, for one number or for eight lanes, and gives the same bits for both and
//! for a split and its mirror image. So equal splits tie exactly, however they were found.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{f64x8, prelude::*};

use super::tally::{Impurity, Tally};

pub(super) trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// `value`, in this type.
    fn like(self, value: f64) -> Self;
    fn greater(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    /// `then` where `self` is below `limit`, and `otherwise` elsewhere.
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self;
    /// The exponent and the fraction, from 1 to 2, of a number that is not negative.
    fn decomposed(self) -> (Self, Self);

    /// The logarithm, within a few units in the last place. It is finite at zero. It is a call, since a copy
    /// for each use would make the search many times slower to compile.
    fn log(self) -> Self;

    #[inline(always)]
    fn log_series(self) -> Self {
        let (one, root) = (self.like(1.0), self.like(std::f64::consts::SQRT_2));
        let (exponent, fraction) = self.decomposed();
        let exponent = fraction.if_below(root, exponent, exponent + one);
        let fraction = fraction.if_below(root, fraction, fraction * self.like(0.5));
        let ratio = (fraction - one) / (fraction + one);
        let mut series = self.like(2.0 / 19.0);
        for power in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
            series = series * (ratio * ratio) + self.like(2.0 / power);
        }
        exponent * self.like(std::f64::consts::LN_2) + ratio * series
    }
}

const FRACTION: u64 = (1 << 52) - 1;
const WHOLE: f64 = (1_u64 << 52) as f64;

impl Number for f64 {
    #[inline(never)]
    fn log(self) -> Self {
        self.log_series()
    }

    #[inline(always)]
    fn like(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        if self < limit { then } else { otherwise }
    }

    #[inline(always)]
    fn decomposed(self) -> (Self, Self) {
        let bits = self.to_bits();
        let exponent = f64::from_bits(bits >> 52 | WHOLE.to_bits()) - (WHOLE + 1023.0);
        (exponent, f64::from_bits(bits & FRACTION | 1.0_f64.to_bits()))
    }
}

impl<S: Simd> Number for f64x8<S> {
    #[inline(never)]
    fn log(self) -> Self {
        self.simd.vectorize(
            #[inline(always)]
            || self.log_series(),
        )
    }

    #[inline(always)]
    fn like(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        self.max(other)
    }

    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        self.min(other)
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        self.simd_lt(limit).select(then, otherwise)
    }

    #[inline(always)]
    fn decomposed(self) -> (Self, Self) {
        let bits = self.to_bits();
        let exponent = Self::from_bits(bits >> 52 | WHOLE.to_bits()) - (WHOLE + 1023.0);
        (exponent, Self::from_bits(bits & FRACTION | 1.0_f64.to_bits()))
    }
}

/// `p ln p`, rounded to a grid on which sums of such terms are exact in any order.
#[inline(always)]
fn information<N: Number>(share: N) -> N {
    let grid = share.like(96.0);
    (share * share.log() + grid) - grid
}

impl Tally {
    #[inline(always)]
    fn class_totals(&self) -> &[f64] {
        &self.totals[..self.classes().len()]
    }

    #[inline(always)]
    fn weigh<N: Number>(&self, sums: &impl Fn(usize) -> N) -> N {
        let mut weight = sums(0);
        for class in 1..self.classes().len() {
            weight = weight + sums(class);
        }
        weight
    }

    /// See [`Tally::judge`].
    #[inline(always)]
    pub(super) fn gain<N: Number>(&self, sums: impl Fn(usize) -> N) -> (N, N) {
        let left = self.weigh(&sums);
        let right = left.like(self.weight) - left;
        let (zero, one, refused) = (left.like(0.0), left.like(1.0), left.like(f64::NEG_INFINITY));
        let mut gain = zero;
        match self.impurity {
            Impurity::Gini => {
                for (class, &total) in self.class_totals().iter().enumerate() {
                    let excess = sums(class) * right - (left.like(total) - sums(class)) * left;
                    gain = gain + excess * excess;
                }
                gain = gain / (left * right);
            }
            Impurity::Entropy => {
                let share = left.like(self.weight.recip());
                gain = gain - information(left * share) - information(right * share);
                for (class, &total) in self.class_totals().iter().enumerate() {
                    let (part, total) = (sums(class), left.like(total));
                    gain = gain + information(part * share) + information((total - part) * share)
                        - information(total * share);
                }
                gain = gain.greater(zero);
            }
            Impurity::Variance => {
                let excess = self.excess(sums(1) + sums(2));
                gain = excess * excess / (left * right);
            }
        }
        if self.min_rows > 1 {
            let last = self.totals.len() - 1;
            let fewer = sums(last).lesser(left.like(self.totals[last]) - sums(last));
            gain = fewer.if_below(left.like(self.min_rows as f64), refused, gain);
        }
        (left.lesser(right).if_below(one, refused, gain), left)
    }

    /// The left side's deviation less the right side's.
    #[inline(always)]
    fn excess<N: Number>(&self, left: N) -> N {
        left + left - left.like(self.totals[1] + self.totals[2])
    }

    /// No cut whose left sums lie between `before` and `after` gains more than this, unless it gains no
    /// more than one of those two.
    #[inline(always)]
    pub(super) fn bound<N: Number>(&self, before: impl Fn(usize) -> N, after: impl Fn(usize) -> N) -> N {
        let (start, end) = (self.weigh(&before), self.weigh(&after));
        let (zero, one, weight) = (start.like(0.0), start.like(1.0), start.like(self.weight));
        let (mut bound, mut commonest) = (zero, zero);
        if self.impurity == Impurity::Variance {
            let (high, low) = (self.excess(after(1) + before(2)), self.excess(before(1) + after(2)));
            let peak = high.greater(zero - low);
            let inside = peak / (start * (weight - start)).lesser(end * (weight - end)).greater(one);
            let at_an_end = start.like(self.slope) / start.greater(weight - end).greater(one);
            bound = peak * inside.lesser(at_an_end);
        }
        // The gain is a sum over classes of terms that are convex in the left side's weight of that
        // class and of the others, so each term peaks at a corner of the box that those two span.
        for (class, &total) in self.class_totals().iter().enumerate() {
            let (first, last) = (before(class), after(class));
            let held = last - first;
            let ends = self.term(total, first, start).greater(self.term(total, last, end));
            let sorted = self.term(total, last, start + held).greater(self.term(total, first, end - held));
            (bound, commonest) = (bound + ends.greater(sorted), commonest.greater(held));
        }
        let slack = if self.impurity == Impurity::Entropy { 1e-12 * self.totals.len() as f64 } else { 0.0 };
        let bound = bound * start.like(1.0 + 1e-9) + start.like(slack);
        // By convexity too, a cut through rows of one class loses to an end, if the ends are allowed.
        let mixed = if self.min_rows > 1 { end - start } else { end - start - commonest };
        mixed.if_below(one, start.like(f64::NEG_INFINITY), bound)
    }

    /// One class's part of the gain, when `part` of its `total` is in a left side of weight `left`.
    #[inline(always)]
    fn term<N: Number>(&self, total: f64, part: N, left: N) -> N {
        let (one, total, weight) = (left.like(1.0), left.like(total), left.like(self.weight));
        let (rest, right) = (total - part, weight - left);
        if self.impurity == Impurity::Gini {
            let excess = part * right - rest * left;
            return excess * excess * (one / (left * right).greater(one));
        }
        let sides = part * (part / left.greater(one)).log() + rest * (rest / right.greater(one)).log();
        (sides - total * (total / weight).log()) * left.like(self.weight.recip())
    }
}
