//! Parallel reductions that give the same bits on any number of threads.

use std::ops::Range;

/// Maps each run of `chunk` items of `0..len` in parallel, and merges neighbouring results along a
/// tree whose shape depends only on `len` and `chunk`. With no items, it maps the empty range.
///
/// Only a few results per thread are alive at once, so they may be large.
///
/// ```
/// let values = [0.1; 1000];
/// let sum = woodhen_kernels::reduce::in_order(1000, 64, |span| values[span].iter().sum::<f64>(), |a, b| a + b);
/// assert!((sum - 100.0).abs() < 1e-12);
/// ```
pub fn in_order<R: Send>(
    len: usize,
    chunk: usize,
    map: impl Fn(Range<usize>) -> R + Sync,
    merge: impl Fn(R, R) -> R + Sync,
) -> R {
    halve(0..len, chunk.max(1), &map, &merge)
}

/// Adds one task's sums to another's, as a `merge` for [`in_order`].
#[inline]
pub fn added(mut sums: Vec<f64>, more: Vec<f64>) -> Vec<f64> {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    sums
}

fn halve<R: Send>(
    span: Range<usize>,
    chunk: usize,
    map: &(dyn Fn(Range<usize>) -> R + Sync),
    merge: &(dyn Fn(R, R) -> R + Sync),
) -> R {
    if span.len() <= chunk {
        return map(span);
    }
    let middle = span.start + span.len().div_ceil(chunk) / 2 * chunk;
    let (left, right) = rayon::join(
        || halve(span.start..middle, chunk, map, merge),
        || halve(middle..span.end, chunk, map, merge),
    );
    merge(left, right)
}
