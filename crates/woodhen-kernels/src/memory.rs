//! Large buffers that are cheap to touch for the first time, and buffers that start on a cache line.

use std::{
    ops::{Deref, DerefMut},
    sync::atomic::AtomicU64,
};

use crate::watch::{Cancelled, Watch};
use bytemuck::Zeroable;

/// The bytes of a cache line.
pub(crate) const LINE: usize = 64;

/// A vector of zeros. A large one asks for huge pages, which makes its first touch several times
/// cheaper; its pages cost nothing until they are written.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    let mut buffer = bytemuck::zeroed_vec(len);
    prefer_huge_pages(&mut buffer);
    buffer
}

/// As [`zeroed`], for cells that threads write through a shared reference.
pub fn zeroed_atomics(len: usize) -> Vec<AtomicU64> {
    let mut buffer = Box::new_zeroed_slice(len);
    prefer_huge_pages(&mut buffer);
    // SAFETY: an `AtomicU64` has the bit validity of a `u64`, so zeros are a value of it.
    unsafe { buffer.assume_init() }.into_vec()
}

/// An empty vector with room for `capacity` items, on huge pages if it is large.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut buffer = Vec::with_capacity(capacity);
    prefer_huge_pages(buffer.spare_capacity_mut());
    buffer
}

/// The items of an iterator that knows its length, on huge pages if they are many.
pub fn collected<T>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut buffer = with_capacity(items.size_hint().0);
    buffer.extend(items);
    buffer
}

/// `items`, `times` over. Touching gigabytes of new memory takes seconds, so `watch` is asked along the way.
pub fn repeated<T: Copy>(items: &[T], times: usize, watch: &dyn Watch) -> Result<Vec<T>, Cancelled> {
    const PIECE: usize = 1 << 16;
    let len = items.len() * times;
    let mut buffer = with_capacity(len);
    while buffer.len() < len {
        watch.advance(0)?;
        let (start, room) = (buffer.len() % items.len(), PIECE.min(len - buffer.len()));
        match buffer.len() < items.len() {
            true => buffer.extend_from_slice(&items[start..items.len().min(start + room)]),
            false => buffer.extend_from_within(start..buffer.len().min(start + room)),
        }
    }
    Ok(buffer)
}

/// Numbers that start on a cache line, so that no vector load straddles two.
#[derive(Debug)]
pub struct Aligned<T> {
    /// Asking the allocator for the alignment instead would make it write every page at once.
    buffer: Vec<T>,
    /// `start + len` is at most the buffer's length.
    start: usize,
    len: usize,
}

impl<T: Zeroable> Aligned<T> {
    /// `len` zeros, as cheap as those of [`zeroed`].
    pub fn zeroed(len: usize) -> Self {
        let buffer: Vec<T> = zeroed(len.saturating_add(LINE / size_of::<T>()));
        let start = buffer.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>();
        Self { buffer, start, len }
    }
}

impl<T: Zeroable + Copy> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeroed(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the buffer holds a line more than `len` items, and `start` skips no more than that.
        unsafe { std::slice::from_raw_parts(self.buffer.as_ptr().add(self.start), self.len) }
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the buffer is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().add(self.start), self.len) }
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
fn prefer_huge_pages<T>(buffer: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(buffer).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies inside `buffer`, which is borrowed exclusively, and this advice
        // changes neither its contents nor its validity. A refusal only costs speed.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn prefer_huge_pages<T>(_buffer: &mut [T]) {}

/// The bytes of memory that the machine has, or its container if that has fewer. It is known only on Linux.
#[cfg(all(target_os = "linux", not(miri)))]
pub fn installed() -> Option<u64> {
    // SAFETY: `sysconf` only reads its argument.
    let [pages, page] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let machine = u64::try_from(pages).ok()?.checked_mul(u64::try_from(page).ok()?)?;
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    Some(container.and_then(|bytes| bytes.trim().parse().ok()).map_or(machine, |bytes| machine.min(bytes)))
}

/// The bytes of memory that the machine has. It is known only on Linux.
#[cfg(not(all(target_os = "linux", not(miri))))]
pub fn installed() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_buffers_are_zero_whatever_their_length() {
        for len in [0, 1, (1 << 19) - 1, (1 << 19) + 3] {
            let cells = zeroed_atomics(len);
            assert!(cells.len() == len && cells.into_iter().all(|cell| cell.into_inner() == 0));
        }
    }

    #[test]
    fn aligned_buffers_and_their_copies_start_on_a_line() {
        for len in 0..100 {
            let mut buffer = Aligned::<f32>::zeroed(len);
            assert_eq!(*buffer, vec![0.0; len]);
            buffer.iter_mut().zip(1_u8..).for_each(|(cell, value)| *cell = value.into());
            let copy = buffer.clone();
            assert_eq!(*copy, *buffer);
            assert_eq!([&buffer, &copy].map(|cells| cells.as_ptr().addr() % LINE), [0; 2]);
        }
    }
}
