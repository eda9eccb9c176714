//! Cuts of a numeric column that is given as a list of cells, with the zeros left out or not.

use woodhen_kernels::{
    sort::{self, NAN_KEY, Pair},
    trees::RandomCut,
};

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

/// A random cut of cells that are not zero.
pub(super) fn random_cut(node: Node<'_>, cells: &[Pair], luck: u64, room: &mut Vec<f64>) -> Option<Found> {
    let Node { tally, items, .. } = node;
    let values = cells.iter().map(|cell| cell.value());
    let held = values.clone().chain((cells.len() < items.len()).then_some(0.0));
    let (low, high) =
        held.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)));
    let cut = RandomCut::draw(low, high, values.clone().any(f64::is_nan), luck)?;

    // Only the side without the zeros is added up. Sums are whole numbers, so the other follows exactly.
    let zeros_right = cut.sends_right(0.0);
    room.clear();
    room.resize(tally.totals().len(), 0.0);
    for cell in cells.iter().filter(|cell| cut.sends_right(cell.value()) != zeros_right) {
        tally.add(room, items, cell.index as usize);
    }
    if !zeros_right {
        room.iter_mut().zip(tally.totals()).for_each(|(sum, total)| *sum = total - *sum);
    }
    Found::at_random(cut, tally.judge(room))
}
