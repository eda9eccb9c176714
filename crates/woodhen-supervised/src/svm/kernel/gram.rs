//! The kernel matrix of some rows, computed as it is needed and partly remembered.

use rayon::prelude::*;
use woodhen_core::{Matrix, Result, Task};
use woodhen_kernels::{
    memory::Aligned,
    svm::{Panel, Points, Precision, STRIP, Space},
};

use super::cache::{Budget, Slots};

/// The columns that one task handles.
const BLOCK: usize = 512;
/// The rows that it computes at once, which stay in the fastest cache.
const GROUP: usize = 16;

/// Where kernel values come from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub matrix: &'a Matrix,
    pub space: &'a Space,
    pub budget: &'a Budget,
    pub task: &'a Task,
}

pub(super) struct Gram<'a, T> {
    pub source: Source<'a>,
    pub rows: Vec<usize>,
    panels: Vec<Panel<T>>,
    /// For each block of columns, its piece of each slot's row.
    cache: Aligned<T>,
    slots: Slots<'a>,
}

impl<'a, T: Precision> Gram<'a, T> {
    /// Without `reused`, nothing is remembered.
    pub fn new(source: Source<'a>, rows: Vec<usize>, reused: bool) -> Result<Self> {
        let panel = |rows: &[usize]| {
            source.task.advance(0)?;
            Ok(Panel::new(source.space, &source.space.points(source.matrix, rows.iter().copied())))
        };
        let panels: Vec<_> = rows.par_chunks(BLOCK).with_min_len(4).map(panel).collect::<Result<_>>()?;
        let row_bytes = panels.len() * BLOCK * size_of::<T>();
        // Computing a cheap value again is faster than storing and fetching it.
        let pays = reused && !source.space.is_cheap();
        let slots = Slots::new(source.budget, rows.len(), if pays { rows.len() } else { 0 }, row_bytes);
        Ok(Self { source, cache: Aligned::zeroed(slots.len() * panels.len() * BLOCK), rows, panels, slots })
    }

    /// Whether values are costly, and the cache is meant to hold them all.
    pub fn is_worth_keeping_whole(&self) -> bool {
        !self.source.space.is_cheap() && self.rows.len().pow(2) * size_of::<T>() <= self.source.budget.total
    }

    /// Whether the packed rows may take more than a few megabytes.
    pub fn is_large(&self) -> bool {
        self.rows.len().saturating_mul(self.source.matrix.n_columns()) > 1 << 20
    }

    fn points(&self, positions: impl Iterator<Item = usize>) -> Points<T> {
        self.source.space.points(self.source.matrix, positions.map(|at| self.rows[at]))
    }

    /// Subtracts from `residuals` the row at each position, times its change.
    pub fn subtract(&mut self, changes: &[(usize, f64)], residuals: &mut [f64]) -> Result<()> {
        changes.chunks(1024).try_for_each(|changes| self.subtract_batch(changes, residuals))
    }

    fn subtract_batch(&mut self, changes: &[(usize, f64)], residuals: &mut [f64]) -> Result<()> {
        self.remember(changes.iter().map(|change| change.0))?;
        let absent =
            self.points(changes.iter().map(|change| change.0).filter(|&at| self.slots.find(at).is_none()));
        let changes: Vec<_> =
            changes.iter().map(|&(at, change)| (T::from_f64(change), self.slots.find(at))).collect();
        let blocks = residuals.par_chunks_mut(BLOCK).zip(&self.panels).enumerate();
        blocks.with_min_len(1 + 128 / changes.len()).try_for_each_init(
            || Aligned::zeroed(GROUP * BLOCK),
            |computed, (block, (residuals, panel))| {
                let mut next = 0;
                for group in changes.chunks(GROUP) {
                    self.source.task.advance(0)?;
                    let count = group.iter().filter(|change| change.1.is_none()).count();
                    panel.values(&absent, next..next + count, computed);
                    next += count;
                    let (mut computed, mut rows) =
                        (computed.chunks(panel.stride()), [(T::zeroed(), &[][..]); GROUP]);
                    for (row, &(change, slot)) in rows.iter_mut().zip(group) {
                        let cached = slot.map(|slot| self.piece(block, slot));
                        *row = (change, cached.or_else(|| computed.next()).unwrap_or_default());
                    }
                    T::subtract_rows(residuals, &rows[..group.len()]);
                }
                Ok(())
            },
        )
    }

    fn piece(&self, block: usize, slot: usize) -> &[T] {
        &self.cache[(block * self.slots.len() + slot) * BLOCK..][..BLOCK]
    }

    /// Puts as many of these rows in the cache as it has room for.
    fn remember(&mut self, positions: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let admitted = self.slots.admit(positions);
        if admitted.is_empty() {
            return Ok(());
        }
        let points = self.points(admitted.iter().map(|entry| entry.0));
        self.cache.par_chunks_mut(self.slots.len() * BLOCK).zip(&self.panels).try_for_each_init(
            || Aligned::zeroed(4 * GROUP * BLOCK),
            |computed, (cache, panel)| {
                for (first, group) in (0..).step_by(4 * GROUP).zip(admitted.chunks(4 * GROUP)) {
                    self.source.task.advance(0)?;
                    panel.values(&points, first..first + group.len(), computed);
                    for (&(_, slot), row) in group.iter().zip(computed.chunks(panel.stride())) {
                        cache[slot * BLOCK..][..row.len()].copy_from_slice(row);
                    }
                }
                Ok(())
            },
        )
    }

    /// Writes the values among these ascending positions, in padded rows.
    pub fn write_square(&self, positions: &[usize], out: &mut [T]) {
        let stride = positions.len().next_multiple_of(STRIP);
        let out = &mut out[..positions.len() * stride];
        let slots: Vec<_> = positions.iter().map(|&at| self.slots.find(at)).collect();
        let absent =
            self.points(positions.iter().zip(&slots).filter(|entry| entry.1.is_none()).map(|entry| *entry.0));
        let panel = match slots.iter().filter(|slot| slot.is_none()).count() {
            0 => None,
            count if count == slots.len() => Some(Panel::new(self.source.space, &absent)),
            _ => Some(Panel::new(self.source.space, &self.points(positions.iter().copied()))),
        };
        let offsets: Vec<usize> =
            positions.iter().map(|at| at / BLOCK * self.slots.len() * BLOCK + at % BLOCK).collect();
        out.par_chunks_mut(2 * GROUP * stride)
            .zip(slots.par_chunks(2 * GROUP))
            .enumerate()
            .with_min_len(2)
            .for_each(|(group, (out, own))| {
                let count_absent =
                    |slots: &[Option<usize>]| slots.iter().filter(|slot| slot.is_none()).count();
                let (first, mut count) = (count_absent(&slots[..group * 2 * GROUP]), count_absent(own));
                if let Some(panel) = &panel {
                    panel.values(&absent, first..first + count, out);
                }
                // The computed rows lie together at the start, and move down to their places.
                for (row, slot) in own.iter().enumerate().rev() {
                    if let Some(slot) = slot {
                        let cached = &self.cache[slot * BLOCK..];
                        out[row * stride..]
                            .iter_mut()
                            .zip(&offsets)
                            .for_each(|(out, &offset)| *out = cached[offset]);
                    } else {
                        count -= 1;
                        if count != row {
                            out.copy_within(count * stride..(count + 1) * stride, row * stride);
                        }
                    }
                }
            });
    }
}
