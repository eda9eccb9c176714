//! Cuts that minimise the absolute error, from running weighted medians.

use woodhen_core::Monitor;
use woodhen_kernels::{
    sort::{self, Between, NAN_KEY, Pair},
    trees::Item,
};

use super::scan::{Found, Node};
use crate::trees::splits::{Parting, between};

/// The weighted median of the items' targets.
pub(super) fn median(items: &[Item], targets: &[f64]) -> f64 {
    let (values, weights): (Vec<_>, Vec<_>) =
        items.iter().map(|item| (targets[item.row as usize], item.weight)).unzip();
    sort::quantiles(&values, Some(&weights), &[0.5], Between::Averaged).map_or(0.0, |middle| middle[0])
}

/// The targets of one node in order.
pub(super) struct Medians {
    /// Measured from the least, so that a common offset costs no precision.
    sorted: Vec<f64>,
    /// Each item's position in `sorted`.
    places: Vec<usize>,
}

impl Medians {
    /// `None` if cancelled.
    pub fn new(items: &[Item], targets: &[f64], monitor: &Monitor) -> Option<Self> {
        let order = sort::order_watched(
            &items.iter().map(|item| targets[item.row as usize]).collect::<Vec<_>>(),
            monitor,
        )
        .ok()?;
        let mut places = vec![0; items.len()];
        order.iter().enumerate().for_each(|(place, pair)| places[pair.index as usize] = place);
        Some(Self { sorted: order.iter().map(|pair| pair.value() - order[0].value()).collect(), places })
    }

    /// The best cut of the numbers that `number` makes of a column's cells.
    pub fn best_cut(&self, node: Node<'_>, cells: &[Pair], number: impl Fn(f64) -> f64) -> Option<Found> {
        let (items, min_leaf) = (node.items, node.ground.plan.limits.min_leaf);
        let mut values = vec![0.0; items.len()];
        cells.iter().for_each(|cell| values[cell.index as usize] = cell.value());
        let mut order = sort::order_watched(
            &values.into_iter().map(number).collect::<Vec<_>>(),
            node.ground.examples.data.monitor(),
        )
        .ok()?;
        let n_missing = order.iter().rev().take_while(|pair| pair.key() == NAN_KEY).count();
        let mut best: Option<Found> = None;
        for &missing_right in &[true, false][..1 + usize::from(n_missing > 0)] {
            let first = if missing_right { 0 } else { n_missing };
            order.rotate_right(first);
            let (lefts, rights) = (self.errors(node, order.iter())?, self.errors(node, order.iter().rev())?);
            let mut left_weight = 0.0;
            for (n_left, pair) in (1..).zip(order.windows(2)) {
                left_weight += items[pair[0].index as usize].weight;
                let n_right = items.len() - n_left;
                let gain = (lefts[items.len() - 1] - (lefts[n_left - 1] + rights[n_right - 1])).max(0.0);
                let allowed =
                    pair[0].key() != pair[1].key() && n_left > first && n_left.min(n_right) >= min_leaf;
                if allowed && best.as_ref().is_none_or(|best| gain > best.gain) {
                    let threshold = between(pair[0].value(), pair[1].value());
                    let missing_right = (n_missing > 0).then_some(missing_right);
                    best = Some(Found {
                        gain,
                        left_weight,
                        parting: Parting::Numbers { threshold, missing_right },
                    });
                }
            }
        }
        best
    }

    /// The absolute error about the median after each item joins. A binary tree over the sorted targets holds
    /// the weights and weighted sums so far.
    fn errors<'a>(&self, node: Node<'_>, joining: impl Iterator<Item = &'a Pair>) -> Option<Vec<f64>> {
        let (items, count) = (node.items, node.items.len());
        let (n_leaves, depth) = (count.next_power_of_two(), count.next_power_of_two().ilog2());
        let mut tree = vec![(0_i64, 0.0); 2 * n_leaves];
        let join = |pair: &Pair| {
            let (place, added) = (self.places[pair.index as usize], items[pair.index as usize].weight);
            let (whole, amount) = (added as i64, added * self.sorted[place]);
            for level in 0..=depth {
                let sums = &mut tree[(n_leaves + place) >> level];
                *sums = (sums.0 + whole, sums.1 + amount);
            }
            let ((weight, sum), mut at, mut weight_below, mut sum_below) = (tree[1], 1, 0, 0.0);
            // Each turn is a coin toss, so it is taken by a mask.
            for _ in 0..depth {
                let (more, amount) = tree[2 * at];
                let right = (2 * (weight_below + more) - weight) >> 63;
                weight_below += more & right;
                sum_below += f64::from_bits(amount.to_bits() & right as u64);
                at = 2 * at + (right & 1) as usize;
            }
            sum - 2.0 * sum_below + self.sorted[at - n_leaves] * (2 * weight_below - weight) as f64
        };
        let (mut errors, mut joined) = (Vec::with_capacity(count), joining.map(join));
        while errors.len() < count && !node.is_cancelled() {
            errors.extend(joined.by_ref().take(1 << 16));
        }
        (errors.len() == count).then_some(errors)
    }
}
