//! What each metric computes, written once for numbers and for vectors of them.
//!
//! The order is fixed. Column `j` is merged into partial sum `j % 8`, columns ascending, and the
//! eight partial sums are then merged from first to last. Nothing is fused. A column that is zero in
//! both rows changes no sum, so sparse rows can skip it.

use fearless_simd::{f64x8, prelude::*};

use super::Gower;
use crate::{matrix::Float, number::Number};

/// The number of partial sums.
pub(crate) const LANES: usize = 8;

/// The first eight values, widened.
#[inline(always)]
pub(crate) fn load<S: Simd, T: Float>(simd: S, values: &[T]) -> f64x8<S> {
    let mut wide = [0.0; LANES];
    for (wide, value) in wide.iter_mut().zip(&values[..LANES]) {
        *wide = value.to_f64();
    }
    wide.simd_into(simd)
}

/// A formula keeps up to three running sums. The compiler drops those that it never reads.
pub(crate) type Sums<N> = [N; 3];

pub(crate) trait Formula: Copy {
    /// What a column adds to each sum. `of_column` picks this column's entry from a table.
    fn terms<N: Number>(self, a: N, b: N, of_column: impl Fn(&[f64]) -> N) -> Sums<N>;

    #[inline(always)]
    fn merge<N: Number>(self, a: Sums<N>, b: Sums<N>) -> Sums<N> {
        [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
    }

    #[inline(always)]
    fn key(self, sums: Sums<f64>, _width: usize) -> f64 {
        sums[0]
    }

    /// The [`key`](Self::key) of each lane.
    #[inline(always)]
    fn keys<S: Simd>(self, sums: Sums<f64x8<S>>, width: usize) -> [f64; LANES] {
        lane_by_lane(self, sums, width)
    }
}

#[inline(always)]
fn lane_by_lane<S: Simd>(formula: impl Formula, sums: Sums<f64x8<S>>, width: usize) -> [f64; LANES] {
    let mut keys = [0.0; LANES];
    for (lane, key) in keys.iter_mut().enumerate() {
        *key = formula.key([sums[0][lane], sums[1][lane], sums[2][lane]], width);
    }
    keys
}

#[derive(Clone, Copy)]
pub(crate) struct Squares;

impl Formula for Squares {
    #[inline(always)]
    fn terms<N: Number>(self, a: N, b: N, _: impl Fn(&[f64]) -> N) -> Sums<N> {
        [(a - b) * (a - b); 3]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Magnitudes;

impl Formula for Magnitudes {
    #[inline(always)]
    fn terms<N: Number>(self, a: N, b: N, _: impl Fn(&[f64]) -> N) -> Sums<N> {
        [(a - b).magnitude(); 3]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Largest;

impl Formula for Largest {
    #[inline(always)]
    fn terms<N: Number>(self, a: N, b: N, _: impl Fn(&[f64]) -> N) -> Sums<N> {
        [(a - b).magnitude(); 3]
    }

    #[inline(always)]
    fn merge<N: Number>(self, a: Sums<N>, b: Sums<N>) -> Sums<N> {
        [a[0].larger(b[0]); 3]
    }
}

/// Minkowski's distance. The key is NaN if the powers left the range of `f64`; the caller then
/// starts again, with the largest difference as the unit.
#[derive(Clone, Copy)]
pub(crate) struct Powers {
    p: f64,
    /// `2p` if that is a small whole number, so that products and a square root give the power.
    halves: Option<u32>,
    unit: Option<f64>,
}

impl Powers {
    pub(crate) fn new(p: f64, unit: Option<f64>) -> Self {
        let halves = (2.0 * p) as u32;
        Self { p, halves: (halves <= 256 && f64::from(halves) == 2.0 * p).then_some(halves), unit }
    }
}

impl Formula for Powers {
    #[inline(always)]
    fn terms<N: Number>(self, a: N, b: N, _: impl Fn(&[f64]) -> N) -> Sums<N> {
        let mut base = (a - b).magnitude();
        if let Some(unit) = self.unit {
            base = base / a.constant(unit);
        }
        let Some(halves) = self.halves else { return [base.power(self.p); 3] };
        let mut power = if halves % 2 == 1 { base.root() } else { a.constant(1.0) };
        let mut exponent = halves / 2;
        while exponent > 0 {
            if exponent % 2 == 1 {
                power = power * base;
            }
            base = base * base;
            exponent /= 2;
        }
        [power; 3]
    }

    #[inline(always)]
    fn key(self, [sum, ..]: Sums<f64>, _width: usize) -> f64 {
        if (1e-280..f64::INFINITY).contains(&sum) {
            sum.powf(self.p.recip()) * self.unit.unwrap_or(1.0)
        } else {
            f64::NAN
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Angle;

impl Formula for Angle {
    #[inline(always)]
    fn terms<N: Number>(self, a: N, b: N, _: impl Fn(&[f64]) -> N) -> Sums<N> {
        [a * b, a * a, b * b]
    }

    #[inline(always)]
    fn key(self, [ab, aa, bb]: Sums<f64>, _width: usize) -> f64 {
        // One root, where the product is in range, puts a row at exactly 0 from itself.
        let lengths = if (aa * bb).is_normal() { (aa * bb).sqrt() } else { aa.sqrt() * bb.sqrt() };
        if lengths > 0.0 && lengths.is_finite() { (1.0 - ab / lengths).clamp(0.0, 2.0) } else { 1.0 }
    }

    #[inline(always)]
    fn keys<S: Simd>(self, sums @ [ab, aa, bb]: Sums<f64x8<S>>, width: usize) -> [f64; LANES] {
        if !(aa * bb).is_normal().all_true() {
            return lane_by_lane(self, sums, width);
        }
        (ab.constant(1.0) - ab / (aa * bb).sqrt()).max(0.0).min(2.0).to_array()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Mismatches;

impl Formula for Mismatches {
    #[inline(always)]
    fn terms<N: Number>(self, a: N, b: N, _: impl Fn(&[f64]) -> N) -> Sums<N> {
        [a.if_equal(b, a.constant(0.0), a.constant(1.0)); 3]
    }

    #[inline(always)]
    fn key(self, [count, ..]: Sums<f64>, width: usize) -> f64 {
        count / width.max(1) as f64
    }
}

impl Formula for &Gower {
    #[inline(always)]
    fn terms<N: Number>(self, a: N, b: N, of_column: impl Fn(&[f64]) -> N) -> Sums<N> {
        let (zero, one) = (a.constant(0.0), a.constant(1.0));
        let gap = (a - b).magnitude() * of_column(&self.scales);
        let (gap, missing) = (gap.if_equal(gap, gap, zero), gap.if_equal(gap, zero, one));
        [gap.smaller(of_column(&self.caps)), missing, zero]
    }

    #[inline(always)]
    fn key(self, [sum, missing, _]: Sums<f64>, width: usize) -> f64 {
        let present = width as f64 - missing;
        if present > 0.0 { sum / present } else { 1.0 }
    }
}

/// Evaluates an expression with a name bound to a metric's [`Formula`].
macro_rules! with_formula {
    ($metric:expr, $formula:ident => $body:expr) => {{
        use $crate::distance::{Metric, formula};
        macro_rules! run {
            ($value:expr) => {{
                let $formula = $value;
                $body
            }};
        }
        match $metric {
            Metric::Euclidean => run!(formula::Squares),
            Metric::Manhattan => run!(formula::Magnitudes),
            Metric::Chebyshev => run!(formula::Largest),
            Metric::Minkowski(p) => run!(formula::Powers::new(*p, None)),
            Metric::Cosine => run!(formula::Angle),
            Metric::Hamming => run!(formula::Mismatches),
            Metric::Gower(gower) => run!(gower),
        }
    }};
}
pub(crate) use with_formula;
