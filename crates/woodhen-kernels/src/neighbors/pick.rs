//! Picks, from up to 64 keys, the few that a search has to look at one by one.

use fearless_simd::{f64x8, prelude::*};

use crate::distance::formula::{LANES, load};

/// The most keys in one pick.
pub(super) const KEYS: usize = 64;

/// A bit for each of the first `len` keys that is within `bound`. Given `k`, it may leave out keys
/// that are above `k` others.
#[inline(always)]
pub(super) fn pick<S: Simd>(simd: S, keys: &[f64; KEYS], len: usize, bound: f64, k: Option<usize>) -> u64 {
    let picked = at_most(simd, keys, bound) & (u64::MAX >> (KEYS - len));
    match k {
        Some(k @ 1..=LANES) if picked.count_ones() as usize > k + 4 => {
            picked & at_most(simd, keys, above_k_keys(simd, keys, len, k))
        }
        _ => picked,
    }
}

#[inline(always)]
fn at_most<S: Simd>(simd: S, keys: &[f64; KEYS], bound: f64) -> u64 {
    let mut bits = 0;
    for (vector, keys) in keys.as_chunks::<LANES>().0.iter().enumerate() {
        bits |= load(simd, keys).simd_le(bound).to_bitmask() << (vector * LANES);
    }
    bits
}

/// A value that at least `k` of the first `len` keys do not exceed: the `k`-th smallest of the
/// least in each lane.
#[inline(always)]
fn above_k_keys<S: Simd>(simd: S, keys: &[f64; KEYS], len: usize, k: usize) -> f64 {
    let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
    let mut places = load(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let mut least = f64x8::splat(simd, f64::INFINITY);
    for keys in keys.as_chunks::<LANES>().0 {
        least = places.simd_lt(len as f64).select(least.min(load(simd, keys)), least);
        places += LANES as f64;
    }
    let mut ranks = zero;
    for value in least.to_array() {
        ranks += least.simd_gt(value).select(one, zero);
    }
    ranks.simd_lt(k as f64).select(least, zero).reduce_max()
}
