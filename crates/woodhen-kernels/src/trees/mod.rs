//! The inner loops of decision trees: their flat form, prediction, the exact split search, and the
//! histograms of gradient boosting.
//!
//! Sums are of whole numbers, so they are exact and do not depend on the order of the rows.

mod bins;
mod histogram;
mod impurity;
mod random;
mod ranks;
mod search;
mod sieve;
mod tally;
mod tree;
mod walk;

pub use bins::{Binned, Coding, MOST_BINS};
pub use histogram::{Demands, Gathered, Packing, Sum, logistic_sums};
pub use random::{Judged, RandomCut, RandomSearch};
pub use ranks::{Division, LANES, Lane, Ranks, partition};
pub use search::{Cut, Search};
pub use sieve::Sieve;
pub use tally::{Impurity, Item, Tally};
pub use tree::{Cover, Split, Test, Tree};
pub use walk::{Rows, add_leaves};

/// The greatest power of two that takes `size` to at most `limit`, kept within the normal numbers.
/// Scaling by it loses no bits.
#[inline]
pub fn scale_to(size: f64, limit: f64) -> f64 {
    let ratio = (limit / size).clamp(f64::MIN_POSITIVE, 0.25 * f64::MAX);
    f64::from_bits(ratio.to_bits() & f64::INFINITY.to_bits())
}

/// The nearest whole number to a value of magnitude at most 2^51, without a call into the maths library.
#[inline(always)]
pub fn whole(value: f64) -> f64 {
    (value + ROUNDER) - ROUNDER
}

/// Adding this rounds to a whole number, and leaves that in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// What whole numbers may add up to if [`whole`] is to round them and `f64` to add them exactly.
pub const EXACT: f64 = (1_u64 << 50) as f64;
