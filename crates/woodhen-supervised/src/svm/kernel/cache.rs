//! Which kernel rows are remembered, within a bound on memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The memory that all the caches of one fit share. What a cache gets changes its speed and never its
/// results, so the order in which threads ask does not matter.
pub(super) struct Budget {
    pub total: usize,
    largest_loan: usize,
    left: AtomicUsize,
}

impl Budget {
    pub fn new(bytes: usize, problems: usize) -> Self {
        let at_once = problems.clamp(1, rayon::current_num_threads());
        Self { total: bytes, largest_loan: bytes / at_once, left: AtomicUsize::new(bytes) }
    }
}

/// Gives each remembered row a slot, and takes slots back from rows that have gone unused.
pub(super) struct Slots<'a> {
    budget: &'a Budget,
    borrowed: usize,
    slot_of: Vec<Option<u32>>,
    /// Each slot's row, and the last batch that used it.
    holders: Vec<Option<(usize, usize)>>,
    hand: usize,
    batch: usize,
}

impl<'a> Slots<'a> {
    /// Slots of `row_bytes` for up to `wanted` of `n_rows` rows.
    pub fn new(budget: &'a Budget, n_rows: usize, wanted: usize, row_bytes: usize) -> Self {
        let mut count = 0;
        let borrow = |left: usize| {
            // A quarter is left for the smaller problems that shrinking makes.
            count = wanted.min(left.min(budget.largest_loan) / 4 * 3 / row_bytes);
            Some(left - count * row_bytes)
        };
        _ = budget.left.fetch_update(Relaxed, Relaxed, borrow);
        let (slot_of, holders) = (vec![None; n_rows], vec![None; count]);
        Self { budget, borrowed: count * row_bytes, slot_of, holders, hand: 0, batch: 1 }
    }

    pub fn len(&self) -> usize {
        self.holders.len()
    }

    pub fn find(&self, row: usize) -> Option<usize> {
        self.slot_of[row].map(|slot| slot as usize)
    }

    /// Finds a slot for as many of `rows` as it can, and returns those whose slots must now be filled.
    pub fn admit(&mut self, rows: impl Iterator<Item = usize> + Clone) -> Vec<(usize, usize)> {
        self.batch += 1;
        for row in rows.clone() {
            if let Some(slot) = self.find(row) {
                self.holders[slot] = Some((row, self.batch));
            }
        }
        let (mut admitted, mut unvisited) = (Vec::new(), self.len());
        for row in rows {
            while self.slot_of[row].is_none() && unvisited > 0 {
                let slot = self.hand;
                (self.hand, unvisited) = ((slot + 1) % self.len(), unvisited - 1);
                match self.holders[slot] {
                    Some((_, used)) if used + 1 >= self.batch => continue,
                    Some((evicted, _)) => self.slot_of[evicted] = None,
                    None => {}
                }
                (self.holders[slot], self.slot_of[row]) = (Some((row, self.batch)), Some(slot as u32));
                admitted.push((row, slot));
            }
        }
        admitted
    }
}

impl Drop for Slots<'_> {
    fn drop(&mut self) {
        self.budget.left.fetch_add(self.borrowed, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_never_hold_more_than_the_budget_and_give_it_back() {
        let budget = Budget::new(1000, 1);
        let caches: Vec<_> = (0..5).map(|_| Slots::new(&budget, 500, 500, 10)).collect();
        assert_eq!(caches.iter().map(Slots::len).collect::<Vec<_>>(), [75, 18, 5, 1, 0]);
        drop(caches);
        assert_eq!(Slots::new(&budget, 500, 500, 10).len(), 75);
    }

    #[test]
    fn only_rows_that_have_gone_unused_are_evicted() {
        let budget = Budget::new(1000, 1);
        let mut slots = Slots::new(&budget, 9, 2, 10);
        assert_eq!(slots.admit([4, 5, 6].into_iter()), [(4, 0), (5, 1)]);
        assert_eq!(slots.admit([4, 6].into_iter()), []);
        assert_eq!(slots.admit([4, 6].into_iter()), [(6, 1)]);
        assert_eq!([4, 5, 6].map(|row| slots.find(row)), [Some(0), None, Some(1)]);
    }
}
