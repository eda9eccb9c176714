//! Parallel reductions that give the same bits on any number of threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::simd;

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

/// As [`in_order`], for a `map` that can fail.
pub fn try_in_order<R: Send, E: Send>(
    len: usize,
    chunk: usize,
    map: impl Fn(Range<usize>) -> Result<R, E> + Sync,
    merge: impl Fn(R, R) -> R + Sync,
) -> Result<R, E> {
    in_order(len, chunk, map, |left, right| Ok(merge(left?, right?)))
}

/// Adds one task's sums to another's, as a `merge` for [`in_order`].
#[inline]
pub fn added(mut sums: Vec<f64>, more: Vec<f64>) -> Vec<f64> {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    sums
}

/// Fewer items than this are read faster than another thread wakes.
const TASK_ITEMS: usize = 1 << 16;

/// The position of the first value that passes `test`, searched with vectors and in parallel.
pub fn position<T: Copy + Sync>(values: &[T], test: impl Fn(T) -> bool + Sync) -> Option<usize> {
    // A loop without an early exit vectorises.
    let holds = |block: &[T]| {
        simd::vectorize(
            #[inline(always)]
            |_| block.iter().fold(false, |found, &value| found | test(value)),
        )
    };
    let start = match values.len() <= TASK_ITEMS {
        true => holds(values).then_some(0)?,
        false => values.par_chunks(TASK_ITEMS).position_first(holds)? * TASK_ITEMS,
    };
    Some(start + values[start..].iter().position(|&value| test(value))?)
}

/// How many pairs `(a[i], b[i])` pass `test`.
pub fn count_pairs<A: Sync, B: Sync>(a: &[A], b: &[B], test: impl Fn(&A, &B) -> bool + Sync) -> usize {
    assert_eq!(a.len(), b.len());
    let count = |span: Range<usize>| {
        let pairs = a[span.clone()].iter().zip(&b[span]);
        simd::vectorize(
            #[inline(always)]
            |_| pairs.fold(0, |count, (a, b)| count + u32::from(test(a, b))),
        ) as usize
    };
    in_order(a.len(), 2 * TASK_ITEMS, count, |a, b| a + b)
}

/// The weighted sum of a `term` of each pair `(a[i], b[i])`. A pair of
/// weight 0 adds nothing, even if its term is infinite.
///
/// ```
/// let squares = woodhen_kernels::reduce::sum_pairs(&[1.0, 5.0], &[2.0, 3.0], None, |a, b| (a - b) * (a - b));
/// assert_eq!(squares, 5.0);
/// ```
pub fn sum_pairs<T: Copy + Sync>(
    a: &[T],
    b: &[T],
    weights: Option<&[f64]>,
    term: impl Fn(T, T) -> f64 + Copy + Sync,
) -> f64 {
    assert!(a.len() == b.len() && weights.is_none_or(|weights| weights.len() == a.len()));
    let sum = |span: Range<usize>| {
        let (a, b) = (&a[span.clone()], &b[span.clone()]);
        simd::vectorize(
            #[inline(always)]
            |_| match weights {
                None => sum_in_lanes(a, b, a, |a, b, _| term(a, b)),
                Some(weights) => sum_in_lanes(a, b, &weights[span], |a, b, weight| {
                    let weighted = weight * term(a, b);
                    if weight > 0.0 { weighted } else { 0.0 }
                }),
            },
        )
    };
    in_order(a.len(), TASK_ITEMS, sum, |a, b| a + b)
}

#[inline(always)]
fn sum_in_lanes<T: Copy, W: Copy>(a: &[T], b: &[T], c: &[W], term: impl Fn(T, T, W) -> f64) -> f64 {
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let ((c, c_rest), mut sums) = (c.as_chunks::<LANES>(), [0.0; LANES]);
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane], c[lane]);
        }
    }
    let rest = a_rest.iter().zip(b_rest).zip(c_rest).map(|((&a, &b), &c)| term(a, b, c));
    sums.into_iter().chain(rest).fold(0.0, |sum, term| sum + term)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Level;

    #[test]
    fn searches_counts_and_sums_match_plain_loops_at_every_level() {
        for (level, len) in
            Level::available().into_iter().flat_map(|at| [0_usize, 37, 140_001].map(|len| (at, len)))
        {
            let [a, b, weights] =
                [7, 5, 3].map(|period| Vec::from_iter((0..len).map(|at| (at % period) as f64)));
            let numbers = Vec::from_iter(0..len);
            level.install(|| {
                assert_eq!(position(&numbers, |at| at + 2 >= len), len.checked_sub(2));
                assert_eq!(position(&numbers, |at| at == len), None);
                assert_eq!(count_pairs(&a, &b, f64::eq), (0..len).filter(|&at| a[at] == b[at]).count());
                assert_eq!(
                    sum_pairs(&a, &b, None, |a, b| a * b),
                    (0..len).map(|at| a[at] * b[at]).sum::<f64>()
                );
                // A term is NaN or infinite wherever its weight is 0.
                let counted = (0..len).filter(|&at| weights[at] > 0.0).map(|at| a[at]);
                assert_eq!(sum_pairs(&a, &weights, Some(&weights), |a, b| a / b), counted.sum::<f64>());
            });
        }
    }
}
