use serde::{Deserialize, Serialize};

use super::{Moments, Rows};
use crate::{matrix::Floats, number::two_sum};

/// The count, weight, mean, spread and range of one column's values, leaving out NaN.
///
/// An infinite value shows in the range and makes the mean and the variance meaningless.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub(super) count: u64,
    pub(super) weight: f64,
    pub(super) mean: f64,
    pub(super) mean_remainder: f64,
    pub(super) scatter: f64,
    pub(super) min: f64,
    pub(super) max: f64,
}

impl Default for Moment {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Moment {
    /// No values.
    pub const EMPTY: Self = Self {
        count: 0,
        weight: 0.0,
        mean: 0.0,
        mean_remainder: 0.0,
        scatter: 0.0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
    };

    /// The moment of the chosen `values`.
    pub fn of(values: &[f64], rows: Rows<'_>) -> Self {
        Moments::of_slice(Floats::F64(values), 1, rows)[0]
    }

    /// `count` copies of one value, which weigh `weight` together.
    pub fn repeated(value: f64, count: usize, weight: f64) -> Self {
        if count == 0 || weight <= 0.0 || value.is_nan() {
            return Self::EMPTY;
        }
        Self { count: count as u64, weight, mean: value, min: value, max: value, ..Self::EMPTY }
    }

    /// Replaces the mean and the scatter, given the weighted sums of the deviations from `centre`,
    /// which is near the mean, and of their squares.
    #[inline]
    pub(super) fn centred(self, centre: f64, deviations: f64, squares: f64) -> Self {
        if self.count == 0 {
            return Self::EMPTY;
        }
        let shift = deviations / self.weight;
        let (mean, mean_remainder) = two_sum(centre, shift);
        let scatter = if squares.is_finite() { (squares - deviations * shift).max(0.0) } else { squares };
        Self { mean, mean_remainder, scatter, ..self }
    }

    /// Adds the values that `other` describes.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        if self.count == 0 {
            *self = *other;
            return;
        }
        // Stepping from the heavier side keeps a far, nearly weightless value from costing accuracy.
        let (heavy, light) = if self.weight >= other.weight { (*self, *other) } else { (*other, *self) };
        let weight = heavy.weight + light.weight;
        let gap = light.mean_minus(&heavy);
        let step = gap * (light.weight / weight);
        let (mean, mean_remainder) = two_sum(heavy.mean, heavy.mean_remainder + step);
        *self = Self {
            count: heavy.count.saturating_add(light.count),
            weight,
            mean,
            mean_remainder,
            scatter: heavy.scatter + light.scatter + gap * step * heavy.weight,
            min: heavy.min.min(light.min),
            max: heavy.max.max(light.max),
        };
    }

    /// The number of values whose weight is above zero.
    #[inline]
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// The sum of their weights.
    #[inline]
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The weighted mean, or NaN if there are no values.
    #[inline]
    pub fn mean(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.mean }
    }

    /// What was lost in rounding the mean to an `f64`.
    #[inline]
    pub fn mean_remainder(&self) -> f64 {
        self.mean_remainder
    }

    /// `value` minus the mean, accurate however far both are from zero.
    #[inline(always)]
    pub fn deviation(&self, value: f64) -> f64 {
        (value - self.mean) - self.mean_remainder
    }

    /// This mean minus the other, accurate however far both are from zero.
    #[inline]
    pub fn mean_minus(&self, other: &Self) -> f64 {
        (self.mean - other.mean) + (self.mean_remainder - other.mean_remainder)
    }

    /// The weighted sum of squared deviations from the mean: exactly zero for a constant column.
    #[inline]
    pub fn scatter(&self) -> f64 {
        self.scatter
    }

    /// The scatter divided by the weight, or NaN if there are no values.
    #[inline]
    pub fn variance(&self) -> f64 {
        self.scatter / self.weight
    }

    /// The least value, or infinity if there are none.
    #[inline]
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The greatest value, or minus infinity if there are none.
    #[inline]
    pub fn max(&self) -> f64 {
        self.max
    }

    /// Whether no two values differ.
    #[inline]
    pub fn is_constant(&self) -> bool {
        self.max <= self.min
    }
}
