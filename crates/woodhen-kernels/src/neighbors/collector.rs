//! Keeps the rows that one query has found so far.

use super::{Neighbor, Reach};
use crate::{distance::Metric, number::Number};

/// Follows the `k`-th smallest of a stream of numbers.
#[derive(Default)]
pub(super) struct Smallest {
    /// Zero for no limit.
    k: usize,
    values: Vec<f64>,
    kth: f64,
}

impl Smallest {
    /// Up to this `k` the values are kept sorted, without a branch. Above it they are cut down to
    /// `k` whenever there are `2k`.
    const SORTED: usize = 32;

    pub fn reset(&mut self, k: usize) {
        (self.k, self.kth) = (k, f64::INFINITY);
        self.values.clear();
        if k <= Self::SORTED {
            self.values.resize(k, f64::INFINITY);
        } else {
            self.values.reserve(2 * k);
        }
    }

    /// The `k`-th smallest so far, or something larger until [`tighten`](Self::tighten) is called.
    #[inline(always)]
    pub fn kth(&self) -> f64 {
        self.kth
    }

    #[inline(always)]
    pub fn insert(&mut self, value: f64) {
        if self.k > Self::SORTED {
            if value < self.kth {
                self.values.push(value);
                if self.values.len() == 2 * self.k {
                    self.tighten();
                }
            }
            return;
        }
        let mut previous = f64::NEG_INFINITY;
        for kept in &mut self.values {
            self.kth = kept.smaller(previous.larger(value));
            previous = std::mem::replace(kept, self.kth);
        }
    }

    pub fn tighten(&mut self) {
        if self.k > Self::SORTED && self.values.len() >= self.k {
            self.kth = *self.values.select_nth_unstable_by(self.k - 1, f64::total_cmp).1;
            self.values.truncate(self.k);
        }
    }
}

/// A [`Reach`] in the terms of one index.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// Zero for no limit.
    pub k: usize,
    pub largest_key: f64,
}

impl Goal {
    pub fn new(reach: Reach, metric: &Metric, n_rows: usize) -> Self {
        match reach {
            Reach::Nearest(0) => Self { k: 0, largest_key: -1.0 },
            Reach::Nearest(k) => Self { k: k.min(n_rows), largest_key: f64::INFINITY },
            Reach::Within(radius) => Self { k: 0, largest_key: metric.largest_key(radius) },
        }
    }
}

#[derive(Default)]
pub(super) struct Collector {
    smallest: Smallest,
    bound: f64,
    found: Vec<Neighbor>,
    /// The length at which rows that have fallen outside the bound are next dropped.
    tidy_at: usize,
}

impl Collector {
    /// A collector that can hold `n_rows` without allocating.
    pub fn with_capacity(n_rows: usize) -> Self {
        Self { found: Vec::with_capacity(n_rows), ..Self::default() }
    }

    #[inline]
    pub fn reset(&mut self, goal: Goal) {
        self.smallest.reset(goal.k);
        self.found.clear();
        (self.bound, self.tidy_at) = (goal.largest_key, 2 * goal.k + 64);
    }

    /// No row with a larger key is wanted.
    #[inline(always)]
    pub fn bound(&self) -> f64 {
        self.bound
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.found.len()
    }

    /// How many rows it holds that are still wanted. Past a few, it may count some that are not.
    pub fn n_within_bound(&self) -> usize {
        match self.found.len() {
            ..256 => self.found.iter().filter(|found| found.key <= self.bound).count(),
            len => len,
        }
    }

    /// Takes a row that has not been offered before.
    #[inline(always)]
    pub fn offer(&mut self, neighbor: Neighbor) {
        self.found.push(neighbor);
        self.smallest.insert(neighbor.key);
        for _ in 1..neighbor.copies {
            if neighbor.key >= self.smallest.kth() || self.smallest.k == 0 {
                break;
            }
            self.smallest.insert(neighbor.key);
        }
        self.bound = self.bound.smaller(self.smallest.kth());
        if self.found.len() >= self.tidy_at {
            self.tidy();
            self.tidy_at = self.tidy_at.max(2 * self.found.len());
        }
    }

    fn tidy(&mut self) {
        self.smallest.tighten();
        self.bound = self.bound.smaller(self.smallest.kth());
        let mut kept = 0;
        for at in 0..self.found.len() {
            let neighbor = self.found[at];
            self.found[kept] = neighbor;
            kept += usize::from(neighbor.key <= self.bound);
        }
        self.found.truncate(kept);
    }

    pub fn finish(&mut self) -> &[Neighbor] {
        self.tidy();
        if self.smallest.k > 0 {
            // Keys are never negative, so their bits are in their order.
            self.found
                .sort_unstable_by_key(|found| u128::from(found.key.to_bits()) << 32 | u128::from(found.row));
        }
        &self.found
    }
}
