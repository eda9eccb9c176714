//! Splits of a categorical column into two subsets. Missing cells are one more category.
//!
//! For two classes or a squared error, the best subset is a prefix of the categories in order of their
//! mean target (Breiman et al., 1984). For more classes every subset of a few categories is tried, and
//! many categories are put in order by each of the commonest classes in turn.

use woodhen_kernels::sort::Pair;

use super::scan::{Found, Node};
use crate::trees::splits::{MISSING, MOST_UNDISCOUNTED, Parting, beyond_chance};

const MOST_FOR_EVERY_SUBSET: usize = 8;
const MOST_ORDERS: usize = 8;

/// The buffers of the search. A category's slot is its position among those in the node.
#[derive(Default)]
pub(super) struct Subsets {
    /// One more than each category's slot, with missing last. All zero between uses.
    slots: Vec<u32>,
    codes: Vec<u32>,
    /// By slot and then channel.
    sums: Vec<f64>,
    /// If the gain is discounted, the sum of the squared weights of each slot's stored cells.
    squares: Vec<f64>,
    /// The slots in order of their codes, which does not depend on the order of the rows.
    ascending: Vec<usize>,
    order: Vec<(f64, usize)>,
    left: Vec<f64>,
    /// The best split so far: its gain, its left weight, and its left side as the start of `winner`.
    best: (f64, f64, usize),
    winner: Vec<usize>,
}

impl Subsets {
    /// The best subset, or a random one if given `luck`, unless it falls short of `to_beat`.
    pub fn best(
        &mut self,
        node: Node<'_>,
        cells: &[Pair],
        n_categories: usize,
        luck: Option<u64>,
        to_beat: Option<f64>,
    ) -> Option<Found> {
        let is_discounted = n_categories > MOST_UNDISCOUNTED && luck.is_none();
        self.sum_up(node, cells, n_categories, is_discounted);
        let (count, classes, totals) = (self.codes.len(), node.tally.classes(), node.tally.totals());
        let real_share = if is_discounted && count > 2 { self.real_share(node) } else { 1.0 };
        if count < 2 || real_share <= 0.0 {
            return None;
        }
        self.best.0 = f64::NEG_INFINITY;
        if let Some(luck) = luck {
            self.arrange(node, |code, _| scramble(luck, code) as f64);
            let n_left = 1 + (luck % (count as u64 - 1)) as usize;
            self.try_prefixes(node, |length, _| length == n_left);
        } else if classes.len() > 2 && count <= MOST_FOR_EVERY_SUBSET {
            self.try_every_subset(node);
        } else if classes.len() > 2 {
            let mut channels: Vec<usize> = (0..classes.len()).collect();
            channels.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]).then(classes[a].cmp(&classes[b])));
            for channel in channels.into_iter().take(MOST_ORDERS) {
                self.arrange(node, |_, sums| sums[channel] / sums[..classes.len()].iter().sum::<f64>());
                self.try_prefixes(node, |_, tied| !tied);
            }
        } else {
            self.arrange(node, |_, sums| match classes.len() {
                2 => (sums[0] * totals[1] - sums[1] * totals[0]) / (sums[0] + sums[1]),
                _ => (sums[1] + sums[2]) / sums[0],
            });
            match node.medians {
                Some(medians) => {
                    let mut places: Vec<_> =
                        self.order.iter().zip(0..).map(|(entry, at)| (self.codes[entry.1], at)).collect();
                    places.sort_unstable();
                    let place = |value: f64| places[places.partition_point(|entry| entry.0 < code(value))].1;
                    let found = medians.best_cut(node, cells, |value| f64::from(place(value)))?;
                    let Parting::Numbers { threshold, .. } = found.parting else { return None };
                    self.consider((found.gain, found.left_weight), threshold.ceil() as usize);
                    self.keep_order();
                }
                None => self.try_prefixes(node, |_, tied| !tied),
            }
        }
        let (gain, left_weight, n_left) = (self.best.0 * real_share, self.best.1, self.best.2);
        (gain >= to_beat.unwrap_or(0.0)).then(|| {
            let (left, right) = self.winner.split_at(n_left);
            let sides = [left, right].map(|side| side.iter().map(|&slot| self.codes[slot]).collect());
            Found { gain, left_weight, parting: Parting::Categories(sides) }
        })
    }

    /// How much of the differences between the categories is beyond chance, from 0 to 1.
    ///
    /// The share of the node's variance that lies between categories is set against its mean and spread were
    /// the targets shuffled. Classes count as one indicator each.
    fn real_share(&self, node: Node<'_>) -> f64 {
        let (Node { tally, items, .. }, count) = (node, self.codes.len() as f64);
        let n_classes = tally.classes().len();
        // The weight of some rows, and the square of their targets' sum over that weight.
        let measure = |sums: &[f64]| match n_classes {
            0 => (sums[0], (sums[1] + sums[2]).powi(2) / sums[0]),
            _ => {
                let weight: f64 = sums[..n_classes].iter().sum();
                (weight, sums[..n_classes].iter().map(|sum| sum * sum).sum::<f64>() / weight)
            }
        };
        let alone = |at: usize| {
            let mut sums = [0.0; 4];
            tally.add(&mut sums, items, at);
            measure(&sums).1
        };
        let (weight, together) = measure(tally.totals());
        let apart = if n_classes == 0 { (0..items.len()).map(alone).sum() } else { weight };
        let squares: f64 = items.iter().map(|item| item.weight * item.weight).sum();
        let unstored = squares - self.squares.iter().sum::<f64>();
        let (mut between, mut by_chance) = (-together, -squares / weight);
        for &slot in &self.ascending {
            let (own_weight, explained) = measure(&self.sums[slot * tally.totals().len()..]);
            between += explained;
            by_chance += self.squares.get(slot).unwrap_or(&unstored) / own_weight;
        }
        // Any column may make one contrast, so only the others are charged.
        let chance = (by_chance / (weight - squares / weight) * (count - 2.0) / (count - 1.0)).min(1.0);
        let deviation = (2.0 * chance * (1.0 - chance) / (weight * weight / squares + 1.0)).sqrt();
        beyond_chance(between / (apart - together), chance, deviation)
    }

    fn sum_up(&mut self, node: Node<'_>, cells: &[Pair], n_categories: usize, is_discounted: bool) {
        let channels = node.tally.totals().len();
        self.slots.resize(self.slots.len().max(n_categories + 1), 0);
        self.codes.clear();
        self.sums.clear();
        for cell in cells {
            let code = code(cell.value());
            let slot = &mut self.slots[n_categories.min(code as usize)];
            if *slot == 0 {
                self.codes.push(code);
                self.sums.resize(self.sums.len() + channels, 0.0);
                *slot = self.codes.len() as u32;
            }
            node.tally.add(
                &mut self.sums[(*slot as usize - 1) * channels..],
                node.items,
                cell.index as usize,
            );
        }
        if is_discounted {
            self.squares.clear();
            self.squares.resize(self.codes.len(), 0.0);
            for cell in cells {
                let slot = self.slots[n_categories.min(code(cell.value()) as usize)];
                self.squares[slot as usize - 1] += node.items[cell.index as usize].weight.powi(2);
            }
        }
        self.codes.iter().for_each(|&code| self.slots[n_categories.min(code as usize)] = 0);
        // Sparse storage leaves out the first category.
        if cells.len() < node.items.len() {
            for (channel, total) in node.tally.totals().iter().enumerate() {
                let stored: f64 =
                    (0..self.codes.len()).map(|slot| self.sums[slot * channels + channel]).sum();
                self.sums.push(total - stored);
            }
            self.codes.push(0);
        }
        self.ascending.clear();
        self.ascending.extend(0..self.codes.len());
        self.ascending.sort_unstable_by_key(|&slot| self.codes[slot]);
    }

    /// Orders the categories by a key of their code and sums, in the direction that puts the first
    /// category that differs from the rest early. So ties do not depend on which class is which.
    fn arrange(&mut self, node: Node<'_>, key: impl Fn(u32, &[f64]) -> f64) {
        let channels = node.tally.totals().len();
        let keyed = |&slot: &usize| (key(self.codes[slot], &self.sums[slot * channels..][..channels]), slot);
        self.order.clear();
        self.order.extend(self.ascending.iter().map(keyed));
        let first = self.order[0].0;
        let sign = if self.order.iter().find(|entry| entry.0 != first).is_some_and(|entry| entry.0 < first) {
            -1.0
        } else {
            1.0
        };
        self.order.iter_mut().for_each(|entry| entry.0 = entry.0 * sign + 0.0);
        self.order.sort_by(|a, b| a.0.total_cmp(&b.0));
    }

    /// Tries the prefixes of the order that are `wanted`, given their length and whether they end in a
    /// tie. Those that do are tried only if no other is allowed.
    fn try_prefixes(&mut self, node: Node<'_>, wanted: impl Fn(usize, bool) -> bool) {
        let (channels, before) = (node.tally.totals().len(), self.best.0);
        for heed_ties in [true, false] {
            self.left.clear();
            self.left.resize(channels, 0.0);
            for length in 1..self.order.len() {
                let (key, slot) = self.order[length - 1];
                self.left.iter_mut().zip(&self.sums[slot * channels..]).for_each(|(left, sum)| *left += sum);
                if wanted(length, heed_ties && key == self.order[length].0) {
                    self.consider(node.tally.judge(&self.left), length);
                }
            }
            if self.best.0 >= 0.0 {
                break;
            }
        }
        if self.best.0 > before {
            self.keep_order();
        }
    }

    fn keep_order(&mut self) {
        self.winner.clear();
        self.winner.extend(self.order.iter().map(|entry| entry.1));
    }

    fn consider(&mut self, (gain, left_weight): (f64, f64), side: usize) {
        if gain > self.best.0 {
            self.best = (gain, left_weight, side);
        }
    }

    /// Visits the subsets in Gray code order, so that each differs from the last by one category.
    fn try_every_subset(&mut self, node: Node<'_>) {
        let (channels, count) = (node.tally.totals().len(), self.codes.len());
        self.left.clear();
        self.left.resize(channels, 0.0);
        for step in 1_usize..1 << (count - 1) {
            let (subset, changed) = (step ^ step >> 1, step.trailing_zeros() as usize);
            let sign = if subset >> changed & 1 == 1 { 1.0 } else { -1.0 };
            let sums = &self.sums[self.ascending[changed] * channels..];
            self.left.iter_mut().zip(sums).for_each(|(left, sum)| *left += sign * sum);
            self.consider(node.tally.judge(&self.left), subset);
        }
        let (subset, ascending) = (self.best.2, &self.ascending);
        let side = |bit: usize| (0..count).filter(move |at| subset >> at & 1 == bit).map(|at| ascending[at]);
        self.winner.clear();
        self.winner.extend(side(1).chain(side(0)));
        self.best.2 = subset.count_ones() as usize;
    }
}

#[inline]
fn code(value: f64) -> u32 {
    if value.is_nan() { MISSING } else { value as u32 }
}

/// Random bits for one category, from those of its column.
fn scramble(luck: u64, code: u32) -> u64 {
    let mixed = luck.wrapping_add(u64::from(code).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    (mixed ^ mixed >> 32).wrapping_mul(luck | 1)
}
