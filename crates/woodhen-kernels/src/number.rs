//! Lets a formula be written once, for one number and for a vector of them.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{f64x8, prelude::*};

/// An `f64`, or several that are treated alike.
pub(crate) trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// `value` in the shape of `self`.
    fn constant(self, value: f64) -> Self;
    fn magnitude(self) -> Self;
    /// With a NaN, this and [`smaller`](Self::smaller) give what the CPU likes.
    fn larger(self, other: Self) -> Self;
    fn smaller(self, other: Self) -> Self;
    /// `equal` where `self == other`, otherwise `unequal`.
    fn if_equal(self, other: Self, equal: Self, unequal: Self) -> Self;
    /// `then` where `self` is below `limit`, and `otherwise` elsewhere.
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self;
    fn root(self) -> Self;
    fn power(self, exponent: f64) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        f64::abs(self)
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    #[inline(always)]
    fn if_equal(self, other: Self, equal: Self, unequal: Self) -> Self {
        if self == other { equal } else { unequal }
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        if self < limit { then } else { otherwise }
    }

    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn power(self, exponent: f64) -> Self {
        self.powf(exponent)
    }
}

impl<S: Simd> Number for f64x8<S> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        self.max(other)
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        self.min(other)
    }

    #[inline(always)]
    fn if_equal(self, other: Self, equal: Self, unequal: Self) -> Self {
        self.simd_eq(other).select(equal, unequal)
    }

    #[inline(always)]
    fn if_below(self, limit: Self, then: Self, otherwise: Self) -> Self {
        self.simd_lt(limit).select(then, otherwise)
    }

    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn power(self, exponent: f64) -> Self {
        self.to_array().map(|value| value.powf(exponent)).simd_into(self.simd)
    }
}

/// Knuth's two-sum: the rounded sum, and what rounding took from it.
#[inline(always)]
pub(crate) fn two_sum<N: Number>(a: N, b: N) -> (N, N) {
    let sum = a + b;
    let taken = sum - a;
    (sum, (a - (sum - taken)) + (b - taken))
}
