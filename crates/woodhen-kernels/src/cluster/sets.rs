//! Union-find that threads can share.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Sets of the numbers below some length. Each goes by its least member, so the order of the unions
/// does not matter. A member only ever points to a lesser one of its own set, so a stale read is safe.
#[derive(Debug)]
pub struct DisjointSets(Vec<AtomicU32>);

impl DisjointSets {
    /// Each number alone.
    pub fn new(len: usize) -> Self {
        Self((0..u32::try_from(len).expect("too many members")).map(AtomicU32::new).collect())
    }

    /// The least member of the set that holds `member`.
    #[inline]
    pub fn find(&self, mut member: u32) -> u32 {
        loop {
            let parent = self.0[member as usize].load(Relaxed);
            let grandparent = self.0[parent as usize].load(Relaxed);
            if grandparent == parent {
                return parent;
            }
            self.0[member as usize].store(grandparent, Relaxed);
            member = grandparent;
        }
    }

    /// Joins two sets. If they were apart, it gives their least members, the lesser first.
    #[inline]
    pub fn join(&self, mut a: u32, mut b: u32) -> Option<[u32; 2]> {
        loop {
            (a, b) = (self.find(a), self.find(b));
            let (low, high) = (a.min(b), a.max(b));
            if low == high {
                return None;
            }
            if self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok() {
                return Some([low, high]);
            }
        }
    }
}
