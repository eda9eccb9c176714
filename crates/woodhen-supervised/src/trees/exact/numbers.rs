//! Cuts of a numeric column that is given as a list of cells, with the zeros left out or not.

use woodhen_kernels::sort::{self, NAN_KEY, Pair};

use super::scan::{Found, Node};
use crate::trees::splits::{Parting, between};

/// Three cleared sums for each channel.
fn cleared(room: &mut Vec<f64>, channels: usize) -> [&mut [f64]; 3] {
    room.clear();
    room.resize(3 * channels, 0.0);
    let (first, rest) = room.split_at_mut(channels);
    let (second, third) = rest.split_at_mut(channels);
    [first, second, third]
}

/// The best cut of cells that are sorted and not zero.
pub(super) fn best_cut(node: Node<'_>, cells: &[Pair], room: &mut Vec<f64>) -> Option<Found> {
    let Node { tally, items, .. } = node;
    let [left, stored, missing] = cleared(room, tally.totals().len());
    let (present, absent) = cells.split_at(cells.partition_point(|cell| cell.key() != NAN_KEY));
    cells.iter().for_each(|cell| tally.add(stored, items, cell.index as usize));
    absent.iter().for_each(|cell| tally.add(missing, items, cell.index as usize));
    // The zeros are one step of the sweep, at this position.
    let zero = sort::key(0.0);
    let zeros_at = if cells.len() < items.len() {
        present.partition_point(|cell| cell.key() < zero)
    } else {
        usize::MAX
    };
    let n_steps = present.len() + usize::from(zeros_at != usize::MAX);
    let cell = |step: usize| present[step - usize::from(step > zeros_at)];
    let key = |step: usize| match step {
        _ if step == n_steps => NAN_KEY,
        _ if step == zeros_at => zero,
        _ => cell(step).key(),
    };

    let (mut best, mut best_gain) = (None, f64::NEG_INFINITY);
    for &missing_right in &[true, false][..1 + usize::from(!absent.is_empty())] {
        if !missing_right {
            left.copy_from_slice(missing);
        }
        for step in 0..n_steps {
            if step == zeros_at {
                let zeros = tally.totals().iter().zip(&*stored).map(|(total, stored)| total - stored);
                left.iter_mut().zip(zeros).for_each(|(left, zeros)| *left += zeros);
            } else {
                tally.add(left, items, cell(step).index as usize);
            }
            if key(step) != key(step + 1) {
                let (gain, left_weight) = tally.judge(left);
                if gain > best_gain {
                    (best, best_gain) = (Some((step, left_weight, missing_right)), gain);
                }
            }
        }
    }
    let (step, left_weight, missing_right) = best?;
    let threshold = between(sort::value(key(step)), sort::value(key(step + 1)));
    let missing_right = (!absent.is_empty()).then_some(missing_right);
    Some(Found { gain: best_gain, left_weight, parting: Parting::Numbers { threshold, missing_right } })
}

/// A cut drawn evenly between the least and the greatest value, with missing cells on a random side.
pub(super) fn random_cut(node: Node<'_>, cells: &[Pair], luck: u64, room: &mut Vec<f64>) -> Option<Found> {
    let Node { tally, items, .. } = node;
    let (zero, has_zeros) = (sort::key(0.0), cells.len() < items.len());
    let (mut least, mut greatest, mut has_missing) =
        if has_zeros { (zero, zero, false) } else { (NAN_KEY, 0, false) };
    for key in cells.iter().map(|cell| cell.key()) {
        has_missing |= key == NAN_KEY;
        (least, greatest) = (least.min(key), greatest.max(if key == NAN_KEY { 0 } else { key }));
    }
    if least > greatest || (least == greatest && !has_missing) {
        return None;
    }
    let (low, high, share) =
        (sort::value(least), sort::value(greatest), (luck >> 11) as f64 / (1_u64 << 53) as f64);
    let (threshold, missing_right) = match low.max(f64::MIN) * (1.0 - share) + high.min(f64::MAX) * share {
        _ if least == greatest => (f64::INFINITY, true),
        drawn => (if (low..high).contains(&drawn) { drawn } else { low }, luck & 1 == 1),
    };

    let last_left = sort::key(threshold);
    let goes_right = |key: u64| (key > last_left) & (missing_right | (key != NAN_KEY));
    // Neighbouring cells add to different copies of both sides' sums, so as not to wait for each other.
    let (channels, copies) = (tally.totals().len(), if cells.len() > 64 { 4 } else { 1 });
    room.clear();
    room.resize(2 * copies * channels, 0.0);
    for (at, cell) in cells.iter().enumerate() {
        let side = 2 * (at & (copies - 1)) + usize::from(goes_right(cell.key()));
        tally.add(&mut room[side * channels..], items, cell.index as usize);
    }
    let (sides, others) = room.split_at_mut(2 * channels);
    for copy in others.chunks(2 * channels) {
        sides.iter_mut().zip(copy).for_each(|(sum, more)| *sum += more);
    }
    let (left, right) = sides.split_at_mut(channels);
    if !goes_right(zero) {
        left.iter_mut()
            .zip(tally.totals().iter().zip(&*right))
            .for_each(|(left, (total, right))| *left = total - right);
    }
    let (gain, left_weight) = tally.judge(left);
    let parting = Parting::Numbers { threshold, missing_right: has_missing.then_some(missing_right) };
    (gain >= 0.0).then_some(Found { gain, left_weight, parting })
}
