//! What the rows of one node add up to.

use super::{EXACT, scale_to, whole};

/// A training row in a growing tree.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// Its weight, a whole number from 1. A tree's weights add up to about [`EXACT`] at most.
    pub weight: f64,
    /// Its row in the matrix.
    pub row: u32,
    /// Its class, or 0 in regression.
    pub class: u16,
    pub(super) channel: u16,
}

impl Item {
    /// A row that no node has tallied yet. The class is below `u16::MAX`.
    #[inline]
    pub fn new(row: usize, class: u16, weight: f64) -> Self {
        Self { weight, row: row as u32, class, channel: 0 }
    }
}

/// What a split should lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impurity {
    /// The chance that two rows differ in class.
    Gini,
    /// The entropy of the classes, in bits.
    Entropy,
    /// The variance of a numeric target.
    Variance,
}

const ABSENT: u16 = u16::MAX;

/// The sums over one node, in channels.
///
/// For classes there is a channel for the weight of each class that is present. For numbers there are
/// three: the weight, and the positive and the negative deviations from the mean. A last channel counts
/// rows if leaves have a least size.
#[derive(Clone, Debug)]
pub struct Tally {
    pub(super) impurity: Impurity,
    pub(super) min_rows: usize,
    pub(super) totals: Vec<f64>,
    pub(super) weight: f64,
    /// Each item's weighted deviation, as a whole number.
    pub(super) deviations: Vec<f64>,
    /// A bound on any side's signed deviation for each unit of its weight.
    pub(super) slope: f64,
    mean: f64,
    /// Turns a gain into a fall in weight times impurity.
    unit: f64,
    classes: Vec<u16>,
    channels: Vec<u16>,
    /// Four running sums for each class, so that neighbouring rows do not wait for each other.
    partial: Vec<[f64; 4]>,
}

impl Tally {
    /// Room for any node of a tree whose leaves have at least `min_rows` rows.
    pub fn new(impurity: Impurity, n_classes: usize, min_rows: usize) -> Self {
        Self {
            impurity,
            min_rows,
            totals: vec![],
            weight: 0.0,
            deviations: vec![],
            slope: 0.0,
            mean: 0.0,
            unit: 0.0,
            classes: vec![],
            channels: vec![ABSENT; n_classes],
            partial: vec![[0.0; 4]; n_classes],
        }
    }

    /// Tallies the classes of a node, and says whether they differ.
    pub fn of_classes(&mut self, items: &mut [Item]) -> bool {
        self.classes.drain(..).for_each(|class| self.channels[usize::from(class)] = ABSENT);
        let (channels, partial) = (&mut self.channels[..], &mut self.partial[..]);
        for (at, item) in items.iter_mut().enumerate() {
            let channel = &mut channels[usize::from(item.class)];
            if *channel == ABSENT {
                *channel = self.classes.len() as u16;
                self.classes.push(item.class);
            }
            item.channel = *channel;
            partial[usize::from(item.class)][at % 4] += item.weight;
        }
        let total = |&class: &u16| std::mem::take(&mut partial[usize::from(class)]).iter().sum::<f64>();
        self.totals.clear();
        self.totals.extend(self.classes.iter().map(total));
        self.weight = self.totals.iter().sum();
        self.unit = match self.impurity {
            Impurity::Entropy => self.weight * std::f64::consts::LOG2_E,
            _ => self.weight.recip(),
        };
        self.count(items.len());
        self.classes.len() > 1
    }

    /// Tallies the targets of a node, which are at most 1 in magnitude, and says whether they differ.
    pub fn of_numbers(&mut self, items: &[Item], targets: &[f64]) -> bool {
        self.deviations.clear();
        self.deviations.extend(items.iter().map(|item| targets[item.row as usize]));
        let (mut least, mut greatest, mut lightest) = (f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY);
        for (item, &target) in items.iter().zip(&self.deviations) {
            least = if target < least { target } else { least };
            greatest = if target > greatest { target } else { greatest };
            lightest = if item.weight < lightest { item.weight } else { lightest };
        }
        let (mut weight, mut sum) = (0.0, 0.0);
        for (item, target) in items.iter().zip(&self.deviations) {
            (weight, sum) = (weight + item.weight, sum + item.weight * (target - least));
        }
        (self.weight, self.mean) = (weight, (least + sum / weight).min(greatest));
        if least == greatest {
            return false;
        }
        // The mean itself would round, so deviations are measured times the total weight.
        let deviation = |target: f64| (target - least) * weight - sum;
        let farthest = deviation(greatest).abs().max(sum);
        let scale = scale_to(farthest * weight, EXACT);
        let (mut signed, mut unsigned) = (0.0, 0.0);
        for (item, target) in items.iter().zip(&mut self.deviations) {
            *target = whole(item.weight * deviation(*target) * scale);
            (signed, unsigned) = (signed + *target, unsigned + target.abs());
        }
        self.totals.clear();
        self.totals.extend([weight, 0.5 * (signed + unsigned), 0.5 * (signed - unsigned)]);
        self.slope = 2.0 * farthest * scale + (1.0 + signed.abs()) / lightest;
        self.unit = 0.25 / (scale * scale * weight);
        self.count(items.len());
        true
    }

    fn count(&mut self, n_rows: usize) {
        if self.min_rows > 1 {
            self.totals.push(n_rows as f64);
        }
    }

    /// The node's weight.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The weighted mean of a numeric target.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The class of each of the first channels. There are none for a numeric target.
    pub fn classes(&self) -> &[u16] {
        &self.classes
    }

    /// The node's sum in each channel.
    pub fn totals(&self) -> &[f64] {
        &self.totals
    }

    /// Adds the item at position `at` to a sum for each channel.
    #[inline(always)]
    pub fn add(&self, sums: &mut [f64], items: &[Item], at: usize) {
        sums[usize::from(items[at].channel)] += items[at].weight;
        if self.impurity == Impurity::Variance {
            sums[deviation_channel(self.deviations[at])] += self.deviations[at];
        }
        if self.min_rows > 1 {
            sums[self.totals.len() - 1] += 1.0;
        }
    }

    /// The gain of the split whose left side has these sums, and that side's weight. The gain is
    /// minus infinity if a side is too small.
    #[inline(always)]
    pub fn judge(&self, left: &[f64]) -> (f64, f64) {
        self.gain(|channel| left[channel])
    }

    /// The fall in weight times impurity that a gain stands for.
    pub fn decrease(&self, gain: f64) -> f64 {
        gain * self.unit
    }
}

#[inline(always)]
pub(super) fn deviation_channel(deviation: f64) -> usize {
    1 + usize::from(deviation < 0.0)
}
