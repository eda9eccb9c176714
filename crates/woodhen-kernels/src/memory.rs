//! Large buffers that are cheap to touch for the first time.

use std::sync::atomic::AtomicU64;

use bytemuck::Zeroable;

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
