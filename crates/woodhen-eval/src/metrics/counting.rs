//! Counting pairs of codes.

/// Each pair that occurs, ascending, with its count. Codes lie within `shape`. It is `None` if a table of
/// that shape would cost more than the pairs do.
pub(super) fn counted_pairs(
    pairs: impl ExactSizeIterator<Item = (usize, usize)>,
    (height, width): (usize, usize),
) -> Option<impl Iterator<Item = (usize, usize, f64)>> {
    let mut counts = vec![0_usize; height.checked_mul(width).filter(|&cells| cells <= pairs.len())?];
    pairs.for_each(|(row, column)| counts[row * width + column] += 1);
    let filled = counts.into_iter().enumerate().filter(|cell| cell.1 > 0);
    Some(filled.map(move |(cell, count)| (cell / width, cell % width, count as f64)))
}
