//! Sorting and selection on integer keys that order as floats do.
//!
//! Everywhere here `-0.0` equals `0.0`, and NaN comes last whatever its sign.
//!
//! ```
//! use woodhen_kernels::sort::{self, Between};
//!
//! let values = [3.0, f64::NAN, -1.0, 3.0, 2.0];
//! let order: Vec<u32> = sort::order(&values).iter().map(|pair| pair.index).collect();
//! assert_eq!(order, [2, 4, 0, 3, 1]);
//! assert_eq!(sort::quantiles(&values, None, &[0.0, 0.5], Between::Linear), Some(vec![-1.0, 2.5]));
//! ```

mod quantile;
mod radix;

use std::cmp::Ordering;

use crate::watch::{Cancelled, Unwatched, Watch};
use bytemuck::Zeroable;
pub use quantile::{Between, quantiles, quantiles_watched, select};
use rayon::prelude::*;

const SIGN: u64 = 1 << 63;

/// The key of every NaN, and the greatest key.
pub const NAN_KEY: u64 = u64::MAX;

/// An integer that orders as `value` does.
#[inline(always)]
pub fn key(value: f64) -> u64 {
    // Adding zero turns -0.0 into 0.0.
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { NAN_KEY } else { bits ^ (((bits as i64 >> 63) as u64) | SIGN) }
}

/// The value that has this [`key`].
#[inline(always)]
pub fn value(key: u64) -> f64 {
    f64::from_bits(key ^ (((!key as i64 >> 63) as u64) | SIGN))
}

/// A key and where it came from, in twelve bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Pair {
    key: u64,
    /// A row, or whatever else should travel with the key.
    pub index: u32,
}

// SAFETY: both fields are integers, for which all zeros is valid.
unsafe impl Zeroable for Pair {}

impl Pair {
    /// Pairs any integer key with an index.
    #[inline(always)]
    pub fn new(key: u64, index: u32) -> Self {
        Self { key, index }
    }

    /// The key.
    #[inline(always)]
    pub fn key(self) -> u64 {
        self.key
    }

    /// The float that has this key.
    #[inline(always)]
    pub fn value(self) -> f64 {
        value(self.key)
    }
}

/// Sorts integers, in parallel if there are many.
pub fn keys(keys: &mut [u64]) {
    watched(keys, &Unwatched).expect("nobody can cancel");
}

/// Sorts floats, in parallel if there are many.
pub fn floats(values: &mut [f64]) {
    watched(values, &Unwatched).expect("nobody can cancel");
}

/// Sorts pairs by key, in parallel if there are many. Equal keys keep their order.
pub fn pairs(pairs: &mut [Pair]) {
    watched(pairs, &Unwatched).expect("nobody can cancel");
}

/// As [`keys`], [`floats`] or [`pairs`], unless `watch` cancels, which leaves rubbish in `items`.
pub fn watched<T: radix::Keyed>(items: &mut [T], watch: &dyn Watch) -> Result<(), Cancelled> {
    radix::sort(items, watch)
}

/// Sorts by a comparison, unless `watch` cancels. Equal items end in any order, but the same on any number
/// of threads.
pub fn by<T: Send>(
    items: &mut [T],
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
    watch: &dyn Watch,
) -> Result<(), Cancelled> {
    if items.len() <= 1 << 18 {
        items.par_sort_unstable_by(compare);
        return Ok(());
    }
    watch.advance(0)?;
    let (below, _, above) = items.select_nth_unstable_by(items.len() / 2, compare);
    let (below, above) = rayon::join(|| by(below, compare, watch), || by(above, compare, watch));
    below.and(above)
}

/// The key and position of each value, sorted. Equal values keep their order.
///
/// # Panics
/// If a position does not fit a `u32`.
pub fn order(values: &[f64]) -> Vec<Pair> {
    order_watched(values, &Unwatched).expect("nobody can cancel")
}

/// As [`order`], unless `watch` cancels.
pub fn order_watched(values: &[f64], watch: &dyn Watch) -> Result<Vec<Pair>, Cancelled> {
    assert!(u32::try_from(values.len()).is_ok(), "at most {} values", u32::MAX);
    let mut sorted = crate::memory::with_capacity(values.len());
    let pair = |(at, &value): (usize, &f64)| Pair::new(key(value), at as u32);
    match values.len() {
        ..0x2_0000 => sorted.extend(values.iter().enumerate().map(pair)),
        _ => values.par_iter().enumerate().with_min_len(1 << 16).map(pair).collect_into_vec(&mut sorted),
    }
    watched(&mut sorted, watch).map(|()| sorted)
}
