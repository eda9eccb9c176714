//! A stable radix sort that starts from the most significant bits in which the keys differ.
//!
//! A large input is dealt in parallel into buckets that fit the cache. Each bucket is dealt again
//! into about as many bins as it has items, which leaves little for an insertion sort to do. Every
//! round uses up at least five bits of the key, which bounds the depth of the recursion.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::Pair;
use crate::{
    memory,
    watch::{Cancelled, Watch},
};

const INSERTION_LIMIT: usize = 24;
const PARALLEL_FROM: usize = 1 << 17;
const HISTOGRAM_BITS: u32 = 16;
const BUCKETS: usize = 1024;

pub trait Keyed: Copy + Zeroable + Send + Sync {
    fn key(self) -> u64;
}

impl Keyed for u64 {
    #[inline(always)]
    fn key(self) -> u64 {
        self
    }
}

impl Keyed for f64 {
    #[inline(always)]
    fn key(self) -> u64 {
        super::key(self)
    }
}

impl Keyed for Pair {
    #[inline(always)]
    fn key(self) -> u64 {
        self.key
    }
}

pub(super) fn sort<T: Keyed>(items: &mut [T], watch: &dyn Watch) -> Result<(), Cancelled> {
    match items.len() {
        ..=INSERTION_LIMIT => insertion_sort(items),
        PARALLEL_FROM.. => sort_in_parallel(items, &mut memory::zeroed(items.len()), watch)?,
        len => sort_with(items, &mut memory::zeroed(len)),
    }
    Ok(())
}

/// Maps keys from a known range onto bins, in order.
#[derive(Clone, Copy)]
struct Bins {
    least: u64,
    shift: u32,
    count: usize,
}

impl Bins {
    /// At most `2^bits` bins, or `None` if all the keys are equal.
    fn new((least, greatest): (u64, u64), bits: u32) -> Option<Self> {
        let shift = ((greatest - least).checked_ilog2()? + 1).saturating_sub(bits);
        Some(Self { least, shift, count: ((greatest - least) >> shift) as usize + 1 })
    }

    #[inline(always)]
    fn of(self, item: impl Keyed) -> usize {
        ((item.key() - self.least) >> self.shift) as usize
    }

    fn sizes<T: Keyed>(self, items: &[T]) -> Vec<u32> {
        let mut sizes = vec![0; self.count];
        items.iter().for_each(|&item| sizes[self.of(item)] += 1);
        sizes
    }
}

const NO_KEYS: (u64, u64) = (u64::MAX, 0);

fn key_range<T: Keyed>(items: &[T]) -> (u64, u64) {
    crate::dispatch!(_ => {
        let (mut least, mut greatest) = NO_KEYS;
        for item in items {
            (least, greatest) = (least.min(item.key()), greatest.max(item.key()));
        }
        (least, greatest)
    })
}

/// Sorts fewer than `PARALLEL_FROM` items, using `spare`, of the same length, for room.
fn sort_with<T: Keyed>(items: &mut [T], spare: &mut [T]) {
    spare.copy_from_slice(items);
    sort_into(spare, items);
}

/// Writes `items` into `out` in order, and leaves rubbish in `items`.
fn sort_into<T: Keyed>(items: &mut [T], out: &mut [T]) {
    if items.len() <= INSERTION_LIMIT {
        out.copy_from_slice(items);
        return insertion_sort(out);
    }
    let Some(bins) = Bins::new(key_range(items), (items.len().ilog2() + 2).min(HISTOGRAM_BITS)) else {
        return out.copy_from_slice(items);
    };
    let mut next = bins.sizes(items);
    let mut crowded = vec![];
    let mut start = 0;
    for next in &mut next {
        let size = std::mem::replace(next, start);
        if size as usize > INSERTION_LIMIT {
            crowded.push(start as usize..(start + size) as usize);
        }
        start += size;
    }
    for &item in &*items {
        let next = &mut next[bins.of(item)];
        out[*next as usize] = item;
        *next += 1;
    }
    let mut done = 0;
    for span in crowded {
        insertion_sort(&mut out[done..span.start]);
        done = span.end;
        sort_with(&mut out[span.clone()], &mut items[span]);
    }
    insertion_sort(&mut out[done..]);
}

fn sort_in_parallel<T: Keyed>(items: &mut [T], spare: &mut [T], watch: &dyn Watch) -> Result<(), Cancelled> {
    // A stable sort has one answer, so the pieces may depend on the number of threads.
    let piece = items.len().div_ceil(2 * rayon::current_num_threads()).clamp(1 << 16, 1 << 24);
    let range =
        items.par_chunks(piece).map(key_range).reduce(|| NO_KEYS, |a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some(bins) = Bins::new(range, HISTOGRAM_BITS) else { return Ok(()) };
    let histograms: Vec<Vec<u32>> = items
        .par_chunks(piece)
        .map(|items| watch.advance(0).map(|()| bins.sizes(items)))
        .collect::<Result<_, _>>()?;

    // Neighbouring bins share a bucket, and each piece gets a place of its own in every bucket.
    let full = (items.len() / BUCKETS).max(2048);
    let mut bucket_of = Vec::with_capacity(bins.count);
    let mut bucket_sizes = vec![];
    let mut places: Vec<Vec<std::slice::IterMut<'_, T>>> = histograms.iter().map(|_| vec![]).collect();
    let (mut free, mut shares, mut size) = (&mut *spare, vec![0; histograms.len()], 0);
    for bin in 0..=bins.count {
        let arriving: usize = histograms.iter().filter_map(|sizes| sizes.get(bin)).map(|&n| n as usize).sum();
        if bin == bins.count || (size > 0 && arriving > 0 && size + arriving > full) {
            for (places, share) in places.iter_mut().zip(&mut shares) {
                places.push(free.split_off_mut(..std::mem::take(share)).unwrap_or_default().iter_mut());
            }
            bucket_sizes.push(std::mem::take(&mut size));
        }
        if arriving > 0 {
            shares.iter_mut().zip(&histograms).for_each(|(share, sizes)| *share += sizes[bin] as usize);
            size += arriving;
        }
        bucket_of.push(bucket_sizes.len() as u16);
    }
    items.par_chunks(piece).zip(places).try_for_each(|(items, mut places)| {
        for items in items.chunks(1 << 16) {
            watch.advance(0)?;
            for &item in items {
                *places[usize::from(bucket_of[bins.of(item)])].next().expect("a counted place") = item;
            }
        }
        Ok(())
    })?;

    let (mut dealt, mut out) = (spare, items);
    let buckets =
        bucket_sizes.iter().filter_map(|&size| dealt.split_off_mut(..size).zip(out.split_off_mut(..size)));
    buckets.collect::<Vec<_>>().into_par_iter().try_for_each(|(dealt, out)| {
        watch.advance(0)?;
        if dealt.len() < PARALLEL_FROM {
            sort_into(dealt, out);
            return Ok(());
        }
        out.copy_from_slice(dealt);
        sort_in_parallel(out, dealt, watch)
    })
}

fn insertion_sort<T: Keyed>(items: &mut [T]) {
    for next in 1..items.len() {
        let item = items[next];
        let mut at = next;
        while at > 0 && items[at - 1].key() > item.key() {
            items[at] = items[at - 1];
            at -= 1;
        }
        items[at] = item;
    }
}
