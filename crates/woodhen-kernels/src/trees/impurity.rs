//! The gain of a split, and a bound on the gain of every cut inside a bucket of rows.
//!
//! Each formula is written once, for one number or for eight lanes, and gives the same bits for both and
//! for a split and its mirror image. So equal splits tie exactly, however they were found.

use fearless_simd::{f64x8, prelude::*};

use super::tally::{Impurity, Tally};
use crate::number::Number;

pub(super) trait Logarithm: Number {
    /// The exponent and the fraction, from 1 to 2, of a number that is not negative.
    fn decomposed(self) -> (Self, Self);

    /// The logarithm, within a few units in the last place. It is finite at zero. It is a call, since a copy
    /// for each use would make the search many times slower to compile.
    fn log(self) -> Self;

    #[inline(always)]
    fn log_series(self) -> Self {
        let (one, root) = (self.constant(1.0), self.constant(std::f64::consts::SQRT_2));
        let (exponent, fraction) = self.decomposed();
        let exponent = fraction.if_below(root, exponent, exponent + one);
        let fraction = fraction.if_below(root, fraction, fraction * self.constant(0.5));
        let ratio = (fraction - one) / (fraction + one);
        let mut series = self.constant(2.0 / 19.0);
        for power in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
            series = series * (ratio * ratio) + self.constant(2.0 / power);
        }
        exponent * self.constant(std::f64::consts::LN_2) + ratio * series
    }
}

const FRACTION: u64 = (1 << 52) - 1;
const WHOLE: f64 = (1_u64 << 52) as f64;

impl Logarithm for f64 {
    #[inline(never)]
    fn log(self) -> Self {
        self.log_series()
    }

    #[inline(always)]
    fn decomposed(self) -> (Self, Self) {
        let bits = self.to_bits();
        let exponent = f64::from_bits(bits >> 52 | WHOLE.to_bits()) - (WHOLE + 1023.0);
        (exponent, f64::from_bits(bits & FRACTION | 1.0_f64.to_bits()))
    }
}

impl<S: Simd> Logarithm for f64x8<S> {
    #[inline(never)]
    fn log(self) -> Self {
        self.simd.vectorize(
            #[inline(always)]
            || self.log_series(),
        )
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
fn information<N: Logarithm>(share: N) -> N {
    let grid = share.constant(96.0);
    (share * share.log() + grid) - grid
}

impl Tally {
    #[inline(always)]
    fn class_totals(&self) -> &[f64] {
        &self.totals[..self.classes().len()]
    }

    #[inline(always)]
    fn weigh<N: Logarithm>(&self, sums: &impl Fn(usize) -> N) -> N {
        let mut weight = sums(0);
        for class in 1..self.classes().len() {
            weight = weight + sums(class);
        }
        weight
    }

    /// See [`Tally::judge`].
    #[inline(always)]
    pub(super) fn gain<N: Logarithm>(&self, sums: impl Fn(usize) -> N) -> (N, N) {
        let left = self.weigh(&sums);
        let right = left.constant(self.weight) - left;
        let (zero, one, refused) = (left.constant(0.0), left.constant(1.0), left.constant(f64::NEG_INFINITY));
        let mut gain = zero;
        match self.impurity {
            Impurity::Gini => {
                for (class, &total) in self.class_totals().iter().enumerate() {
                    let excess = sums(class) * right - (left.constant(total) - sums(class)) * left;
                    gain = gain + excess * excess;
                }
                gain = gain / (left * right);
            }
            Impurity::Entropy => {
                let share = left.constant(self.weight.recip());
                gain = gain - information(left * share) - information(right * share);
                for (class, &total) in self.class_totals().iter().enumerate() {
                    let (part, total) = (sums(class), left.constant(total));
                    gain = gain + information(part * share) + information((total - part) * share)
                        - information(total * share);
                }
                gain = gain.larger(zero);
            }
            Impurity::Variance => {
                let excess = self.excess(sums(1) + sums(2));
                gain = excess * excess / (left * right);
            }
        }
        if self.min_rows > 1 {
            let last = self.totals.len() - 1;
            let fewer = sums(last).smaller(left.constant(self.totals[last]) - sums(last));
            gain = fewer.if_below(left.constant(self.min_rows as f64), refused, gain);
        }
        (left.smaller(right).if_below(one, refused, gain), left)
    }

    /// The left side's deviation less the right side's.
    #[inline(always)]
    fn excess<N: Logarithm>(&self, left: N) -> N {
        left + left - left.constant(self.totals[1] + self.totals[2])
    }

    /// No cut whose left sums lie between `before` and `after` gains more than this, unless it gains no
    /// more than one of those two.
    #[inline(always)]
    pub(super) fn bound<N: Logarithm>(&self, before: impl Fn(usize) -> N, after: impl Fn(usize) -> N) -> N {
        let (start, end) = (self.weigh(&before), self.weigh(&after));
        let (zero, one, weight) = (start.constant(0.0), start.constant(1.0), start.constant(self.weight));
        let (mut bound, mut commonest) = (zero, zero);
        if self.impurity == Impurity::Variance {
            let (high, low) = (self.excess(after(1) + before(2)), self.excess(before(1) + after(2)));
            let peak = high.larger(zero - low);
            let inside = peak / (start * (weight - start)).smaller(end * (weight - end)).larger(one);
            let at_an_end = start.constant(self.slope) / start.larger(weight - end).larger(one);
            bound = peak * inside.smaller(at_an_end);
        }
        // The gain is a sum over classes of terms that are convex in the left side's weight of that
        // class and of the others, so each term peaks at a corner of the box that those two span.
        for (class, &total) in self.class_totals().iter().enumerate() {
            let (first, last) = (before(class), after(class));
            let held = last - first;
            let ends = self.term(total, first, start).larger(self.term(total, last, end));
            let sorted = self.term(total, last, start + held).larger(self.term(total, first, end - held));
            (bound, commonest) = (bound + ends.larger(sorted), commonest.larger(held));
        }
        let slack = if self.impurity == Impurity::Entropy { 1e-12 * self.totals.len() as f64 } else { 0.0 };
        let bound = bound * start.constant(1.0 + 1e-9) + start.constant(slack);
        // By convexity too, a cut through rows of one class loses to an end, if the ends are allowed.
        let mixed = if self.min_rows > 1 { end - start } else { end - start - commonest };
        mixed.if_below(one, start.constant(f64::NEG_INFINITY), bound)
    }

    /// One class's part of the gain, when `part` of its `total` is in a left side of weight `left`.
    #[inline(always)]
    fn term<N: Logarithm>(&self, total: f64, part: N, left: N) -> N {
        let (one, total, weight) = (left.constant(1.0), left.constant(total), left.constant(self.weight));
        let (rest, right) = (total - part, weight - left);
        if self.impurity == Impurity::Gini {
            let excess = part * right - rest * left;
            return excess * excess * (one / (left * right).larger(one));
        }
        let sides = part * (part / left.larger(one)).log() + rest * (rest / right.larger(one)).log();
        (sides - total * (total / weight).log()) * left.constant(self.weight.recip())
    }
}
