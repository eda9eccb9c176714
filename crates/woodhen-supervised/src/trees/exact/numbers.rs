//! Cuts of a numeric column that is given as a list of cells, with the zeros left out or not.

use woodhen_kernels::simd::set_bits;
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
/// `position` says where in the node each of `values` belongs. Rows that have none hold zero.
#[inline(always)]
pub(super) fn random_cut(
    node: Node<'_>,
    values: &[f64],
    position: impl Fn(usize) -> usize,
    luck: u64,
    room: &mut Vec<f64>,
) -> Option<Found> {
    let Node { tally, items, .. } = node;
    let has_zeros = values.len() < items.len();
    let (mut low, mut high, has_missing) = extent(values);
    if has_zeros {
        (low, high) = (low.min(0.0), high.max(0.0));
    }
    if low > high || (low == high && !has_missing) {
        return None;
    }
    let share = (luck >> 11) as f64 / (1_u64 << 53) as f64;
    let (threshold, missing_right) = match low.max(f64::MIN) * (1.0 - share) + high.min(f64::MAX) * share {
        _ if low == high => (f64::INFINITY, true),
        drawn => (if (low..high).contains(&drawn) { drawn } else { low + 0.0 }, luck & 1 == 1),
    };

    // Only one side is added up: the one without the zeros, or else the smaller. Sums are whole numbers,
    // so the other follows exactly.
    let goes_right = |value: f64| (value > threshold) | (missing_right & value.is_nan());
    let sums_right = match has_zeros {
        true => !goes_right(0.0),
        false => 2 * values.iter().filter(|&&value| goes_right(value)).count() < values.len(),
    };
    room.clear();
    room.resize(tally.totals().len(), 0.0);
    for (block, values) in values.chunks(64).enumerate() {
        let bit = |(at, &value): (usize, &f64)| u64::from(goes_right(value) == sums_right) << at;
        let bits = values.iter().enumerate().map(bit).fold(0, |bits, bit| bits | bit);
        for bit in set_bits(bits) {
            tally.add(room, items, position(64 * block + bit));
        }
    }
    if sums_right {
        room.iter_mut().zip(tally.totals()).for_each(|(sum, total)| *sum = total - *sum);
    }
    let (gain, left_weight) = tally.judge(room);
    let parting = Parting::Numbers { threshold, missing_right: has_missing.then_some(missing_right) };
    (gain >= 0.0).then_some(Found { gain, left_weight, parting })
}

/// The least and the greatest value, and whether any is missing.
#[inline(always)]
fn extent(values: &[f64]) -> (f64, f64, bool) {
    let widen = |(low, high, has_missing): (f64, f64, bool), &value: &f64| {
        (
            if value < low { value } else { low },
            if value > high { value } else { high },
            has_missing | value.is_nan(),
        )
    };
    let none = (f64::INFINITY, f64::NEG_INFINITY, false);
    if values.len() < 16 {
        return values.iter().fold(none, widen);
    }
    // Whole numbers in the values' order, unlike floats, may be compared in any order and so side by side.
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let keys = values.iter().map(|value| flip(value.to_bits() as i64));
    let (low, high) = keys.fold((i64::MAX, i64::MIN), |(low, high), key| (low.min(key), high.max(key)));
    match [low, high].map(|key| f64::from_bits(flip(key) as u64)) {
        [low, high] if low <= high => (low, high, false),
        _ => values.iter().fold(none, widen),
    }
}
