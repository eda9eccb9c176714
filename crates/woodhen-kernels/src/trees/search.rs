//! The exact best cut of up to eight columns at once, one in each SIMD lane, with little sorting.
//!
//! Rows are summed into buckets of neighbouring ranks, and the cuts between buckets are judged. In a
//! small node, or one with few distinct values, each value has a bucket of its own and that is all. Else
//! the few buckets that could hide a better cut are sorted and searched row by row.

use fearless_simd::{f64x8, prelude::*, u32x8, u32x16};

use super::{
    ranks::{LANES, Lane, Ranks, for_lanes},
    tally::{Impurity, Item, Tally, deviation_channel},
};
use crate::{
    dispatch,
    simd::set_bits,
    watch::{Cancelled, Watch, pace},
};

/// The most rows whose ranks are held at once.
const BLOCK: usize = 4096;
/// Up to here, comparing every pair of rows is the fastest way to order them.
const SMALL: usize = 64;
const MOST_BUCKETS: usize = 256;
/// Bounds the memory of the sums when there are thousands of classes.
const MOST_SUMS: usize = 1 << 13;

type Keys = [u32; LANES];

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Sums([f64; LANES]);

/// A lane's best cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    /// What it gains, as [`Tally::judge`] says.
    pub gain: f64,
    /// Keys up to this one go left.
    pub last_left: u32,
    /// The weight that goes left.
    pub left_weight: f64,
}

/// A key's bucket is its distance from the lane's lowest key, shifted right.
#[derive(Clone, Copy)]
struct Buckets {
    low: Keys,
    shift: Keys,
    count: usize,
}

impl Buckets {
    #[inline(always)]
    fn new(low: Keys, high: Keys, n_lanes: usize, most: usize) -> Self {
        let (mut shift, mut last) = ([0; LANES], 0);
        for lane in 0..n_lanes {
            let span = high[lane] - low[lane];
            shift[lane] = (u32::BITS - span.leading_zeros()).saturating_sub(most.ilog2());
            last = last.max(span >> shift[lane]);
        }
        Self { low, shift, count: last as usize + 1 }
    }
}

/// The buffers of the search.
#[derive(Default)]
pub struct Search {
    keys: Vec<Keys>,
    /// Where each item's bucket starts among the sums, in each lane. Picking uses it for room.
    places: Vec<Keys>,
    /// By bucket and then channel. The first bucket stays empty.
    sums: Vec<Sums>,
    /// For each bucket, a bit for each lane that must look inside it.
    doubts: Vec<u8>,
    /// For each lane, the key and position of the items in those buckets.
    picked: [Vec<u64>; LANES],
    left: Vec<f64>,
    /// By channel, the left sums of some cuts that wait to be judged together.
    waiting: Vec<Sums>,
}

impl Search {
    /// Each lane's cut of greatest gain, the lowest if several tie. `tally` is of these `items`.
    ///
    /// Given a gain `to_beat`, only the lanes that reach both it and all the others are sure to be right.
    pub fn best_cuts(
        &mut self,
        ranks: &Ranks,
        tally: &Tally,
        items: &[Item],
        lanes: &[Lane],
        to_beat: Option<f64>,
        watch: &dyn Watch,
    ) -> Result<[Option<Cut>; LANES], Cancelled> {
        assert!((1..=LANES).contains(&lanes.len()) && !items.is_empty());
        // One spare row lets small nodes be ordered two rows at a time.
        let room = items.len().min(BLOCK) + 1;
        if self.keys.len() < room {
            self.keys.resize(room, [0; LANES]);
            self.places.resize(room, [0; LANES]);
        }
        let job = Job { ranks, tally, items, lanes, watch };
        dispatch!(simd => self.search(simd, job, to_beat))
    }

    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        job: Job<'_>,
        to_beat: Option<f64>,
    ) -> Result<[Option<Cut>; LANES], Cancelled> {
        let buckets = self.fill(simd, job)?;
        let (tally, stride) = (job.tally, job.tally.totals.len());
        let count = buckets.map_or(job.items.len(), |buckets| buckets.count);
        let sums = &mut self.sums[..(count + 1) * stride];
        let (gains, winners, weights) = scan(simd, tally, sums);
        let floors = to_beat.map_or(gains, |to_beat| f64x8::splat(simd, gains.reduce_max().max(to_beat)));

        let mut cuts = [None; LANES];
        for lane in set_bits((gains.simd_ge(floors) & gains.simd_ge(0.0)).to_bitmask()) {
            let bucket = winners[lane] as u32;
            let last_left = match buckets {
                Some(Buckets { low, shift, .. }) => low[lane] + ((bucket + 1) << shift[lane]) - 1,
                None => {
                    let place = (bucket + 1) * (stride * LANES) as u32;
                    let rows = self.places.iter().zip(&self.keys).take(count);
                    rows.map(|(places, keys)| if places[lane] <= place { keys[lane] } else { 0 })
                        .fold(0, u32::max)
                }
            };
            cuts[lane] = Some(Cut { gain: gains[lane], last_left, left_weight: weights[lane] });
        }

        let Some(buckets) = buckets else { return Ok(cuts) };
        let coarse = u32x8::load_array(simd, buckets.shift).simd_ne(0).to_bitmask() as u8;
        if coarse == 0 {
            return Ok(cuts);
        }
        let (floors, mut doubtful) = (floors.max(0.0), 0);
        self.doubts.resize(count, 0);
        for (bucket, doubts) in self.doubts.iter_mut().enumerate() {
            let (before, after) = sums[bucket * stride..][..2 * stride].split_at(stride);
            let bound = tally.bound(
                #[inline(always)]
                |channel| f64x8::load_array(simd, before[channel].0),
                #[inline(always)]
                |channel| f64x8::load_array(simd, after[channel].0),
            );
            *doubts = bound.simd_ge(floors).to_bitmask() as u8 & coarse;
            doubtful |= *doubts;
        }
        if doubtful != 0 {
            self.pick(simd, job, buckets, doubtful)?;
            set_bits(doubtful.into())
                .try_for_each(|lane| self.refine(job, lane, buckets, &mut cuts[lane]))?;
        }
        Ok(cuts)
    }

    /// Sums the items by bucket. Without [`Buckets`], an item's bucket is the number of items below it.
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, job: Job<'_>) -> Result<Option<Buckets>, Cancelled> {
        let Job { ranks, tally, items, lanes, watch } = job;
        let (n_rows, stride) = (items.len(), tally.totals.len());
        let moved = job.each_lane(Ranks::moved);
        let (mut buckets, mut n_sums) = (None, 0);
        for (first, block) in (0..).step_by(BLOCK).zip(items.chunks(BLOCK)) {
            if first > 0 {
                watch.advance(0)?;
            }
            let keys = &mut self.keys[..block.len()];
            ranks.gather(block, lanes, keys);
            let (low, high) = rekey(simd, keys, moved);
            if first == 0 {
                let (low, high) =
                    if n_rows > BLOCK { ([0; LANES], job.each_lane(Ranks::top)) } else { (low, high) };
                let most = (MOST_SUMS / stride).clamp(4, MOST_BUCKETS);
                let finest = Buckets::new(low, high, lanes.len(), most);
                buckets = if finest.shift == [0; LANES] && finest.count <= n_rows {
                    Some(finest)
                } else if n_rows > SMALL {
                    Some(Buckets::new(low, high, lanes.len(), (4 * n_rows.isqrt()).min(most)))
                } else {
                    None
                };
                n_sums = (buckets.map_or(n_rows, |buckets| buckets.count) + 1) * stride;
                self.sums.clear();
                self.sums.resize(n_sums, Sums([0.0; LANES]));
            }
            let (spacing, last) = ((stride * LANES) as u32, (n_sums / stride - 1) as u32);
            match buckets {
                Some(Buckets { low, shift, .. }) => {
                    let (low, shift) = (u32x8::load_array(simd, low), u32x8::load_array(simd, shift));
                    for (keys, places) in keys.iter().zip(&mut self.places) {
                        let bucket = (u32x8::load_array(simd, *keys) - low) >> shift;
                        *places = ((bucket.min(last - 1) + 1) * spacing).to_array();
                    }
                }
                None => count_below(simd, &self.keys, n_rows, spacing, &mut self.places),
            }
            let (sums, places) = (&mut self.sums[..], &self.places[..block.len()]);
            let weights = block.iter().map(|item| (usize::from(item.channel), item.weight));
            // SAFETY: a place is `spacing` times a bucket from 1 to `last`, by the clamp above or because
            // fewer than `n_rows` rows are below any row, and there are `last + 1` buckets of `stride` sums.
            unsafe {
                for_lanes!(lanes.len(), scatter(sums, stride, places, weights));
                if tally.impurity == Impurity::Variance {
                    let deviations = tally.deviations[first..].iter().map(|&d| (deviation_channel(d), d));
                    for_lanes!(lanes.len(), scatter(sums, stride, places, deviations));
                }
                if tally.min_rows > 1 {
                    for_lanes!(
                        lanes.len(),
                        scatter(sums, stride, places, std::iter::repeat((stride - 1, 1.0)))
                    );
                }
            }
        }
        Ok(buckets)
    }

    /// Collects the items in the doubtful buckets of the lanes that have a bit in `doubtful`.
    #[inline(always)]
    fn pick<S: Simd>(
        &mut self,
        simd: S,
        job: Job<'_>,
        buckets: Buckets,
        doubtful: u8,
    ) -> Result<(), Cancelled> {
        // All lanes are sifted at once, through a bit for each bucket modulo 64.
        let mut sieves = [[0; LANES]; 2];
        for (bucket, &doubts) in self.doubts.iter().enumerate().filter(|(_, doubts)| **doubts != 0) {
            set_bits(doubts.into()).for_each(|lane| sieves[bucket / 32 % 2][lane] |= 1 << (bucket % 32));
        }
        let (even, odd) = (u32x8::load_array(simd, sieves[0]), u32x8::load_array(simd, sieves[1]));
        let (low, shift) = (u32x8::load_array(simd, buckets.low), u32x8::load_array(simd, buckets.shift));
        self.picked.iter_mut().for_each(Vec::clear);
        for (first, block) in (0..).step_by(BLOCK).zip(job.items.chunks(BLOCK)) {
            let keys = &mut self.keys[..block.len()];
            if job.items.len() > BLOCK {
                job.watch.advance(0)?;
                job.ranks.gather(block, job.lanes, keys);
                rekey(simd, keys, job.each_lane(Ranks::moved));
            }
            for (keys, hits) in keys.chunks(32).zip(&mut self.places) {
                let mut bits = u32x8::splat(simd, 0);
                for keys in keys.iter().rev() {
                    let bucket = (u32x8::load_array(simd, *keys) - low) >> shift;
                    let sieve = (bucket & 32).simd_eq(0).select(even, odd);
                    bits = (bits + bits) | ((sieve >> (bucket & 31)) & 1);
                }
                *hits = bits.to_array();
            }
            for lane in set_bits(doubtful.into()) {
                let (low, shift, picked) = (buckets.low[lane], buckets.shift[lane], &mut self.picked[lane]);
                for (start, hits) in (0..).step_by(64).zip(self.places[..block.len().div_ceil(32)].chunks(2))
                {
                    let hits = hits.iter().rev().fold(0, |bits, hits| bits << 32 | u64::from(hits[lane]));
                    for at in set_bits(hits).map(|bit| start + bit) {
                        let key = keys[at][lane];
                        if self.doubts[((key - low) >> shift) as usize] >> lane & 1 == 1 {
                            picked.push(u64::from(key) << 32 | (first + at) as u64);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Tries every cut among one lane's picked items.
    #[inline(never)]
    fn refine(
        &mut self,
        job: Job<'_>,
        lane: usize,
        buckets: Buckets,
        best: &mut Option<Cut>,
    ) -> Result<(), Cancelled> {
        let Job { tally, items, .. } = job;
        let (low, shift, stride) = (buckets.low[lane], buckets.shift[lane], tally.totals.len());
        let (bucket, picked) = (|key: u32| ((key - low) >> shift) as usize, &mut self.picked[lane]);
        if picked.len() > 512 {
            crate::sort::watched(picked, job.watch)?
        } else {
            picked.sort_unstable()
        }

        let (mut open, mut keys, mut n_waiting) = (usize::MAX, [0; LANES], 0);
        self.waiting.resize(stride, Sums([0.0; LANES]));
        for (step, pair) in picked.windows(2).enumerate() {
            pace(job.watch, step)?;
            let (key, next) = ((pair[0] >> 32) as u32, (pair[1] >> 32) as u32);
            if bucket(key) != open {
                open = bucket(key);
                self.left.clear();
                self.left.extend(self.sums[open * stride..][..stride].iter().map(|sums| sums.0[lane]));
            }
            tally.add(&mut self.left, items, pair[0] as u32 as usize);
            if key == next {
                continue;
            }
            self.waiting.iter_mut().zip(&self.left).for_each(|(sums, &sum)| sums.0[n_waiting % LANES] = sum);
            (keys[n_waiting], n_waiting) = (key, n_waiting + 1);
            if n_waiting == LANES {
                judge_together(tally, &self.waiting, &keys, best);
                n_waiting = 0;
            }
        }
        if n_waiting > 0 {
            judge_together(tally, &self.waiting, &keys[..n_waiting], best);
        }
        Ok(())
    }
}

/// Offers a cut after each of `keys`, whose left sums are in the lanes of `lefts`.
fn judge_together(tally: &Tally, lefts: &[Sums], keys: &[u32], best: &mut Option<Cut>) {
    let (gains, weights) = dispatch!(simd => {
        let (gains, weights) = tally.gain(#[inline(always)] |channel| f64x8::load_array(simd, lefts[channel].0));
        (gains.to_array(), weights.to_array())
    });
    for ((&last_left, gain), left_weight) in keys.iter().zip(gains).zip(weights) {
        let beats = |best: Cut| gain > best.gain || gain == best.gain && last_left < best.last_left;
        if best.map_or(gain >= 0.0, beats) {
            *best = Some(Cut { gain, last_left, left_weight });
        }
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    ranks: &'a Ranks,
    tally: &'a Tally,
    items: &'a [Item],
    lanes: &'a [Lane],
    watch: &'a dyn Watch,
}

impl Job<'_> {
    #[inline(always)]
    fn each_lane(self, rank: impl Fn(&Ranks, Lane) -> u32) -> Keys {
        let mut ranks = [0; LANES];
        ranks.iter_mut().zip(self.lanes).for_each(|(out, &lane)| *out = rank(self.ranks, lane));
        ranks
    }
}

/// Turns ranks into keys, and finds each lane's least and greatest.
#[inline(always)]
fn rekey<S: Simd>(simd: S, ranks: &mut [Keys], moved: Keys) -> (Keys, Keys) {
    let (moved, zero) = (u32x8::load_array(simd, moved), u32x8::splat(simd, 0));
    let (mut low, mut high) = (u32x8::splat(simd, u32::MAX), zero);
    for ranks in ranks {
        let loaded = u32x8::load_array(simd, *ranks);
        let keys = loaded.simd_eq(moved).select(zero, loaded);
        (*ranks, low, high) = (keys.to_array(), low.min(keys), high.max(keys));
    }
    (low.to_array(), high.to_array())
}

/// Places each of the first `n_rows` rows by the number of them with a lower key.
#[inline(always)]
fn count_below<S: Simd>(simd: S, keys: &[Keys], n_rows: usize, spacing: u32, places: &mut [Keys]) {
    let spacing = u32x16::splat(simd, spacing);
    let (rows, zero) = (&keys[..n_rows], u32x16::splat(simd, 0));
    for (pair, places) in keys.chunks_exact(2).zip(places.chunks_exact_mut(2)).take(n_rows.div_ceil(2)) {
        let pair = u32x16::from_slice(simd, pair.as_flattened());
        let mut place = spacing;
        for other in rows {
            let other = u32x8::load_array(simd, *other);
            place += other.combine(other).simd_lt(pair).select(spacing, zero);
        }
        place.store_slice(places.as_flattened_mut());
    }
}

/// Adds each row's amount to its channel of its bucket, in the first `N` lanes.
///
/// # Safety
/// In those lanes, `stride * LANES` numbers of `sums` must follow every place.
#[inline(never)]
unsafe fn scatter<const N: usize>(
    sums: &mut [Sums],
    stride: usize,
    places: &[Keys],
    amounts: impl Iterator<Item = (usize, f64)>,
) {
    let sums = sums.as_mut_ptr().cast::<f64>();
    for (places, (channel, amount)) in places.iter().zip(amounts) {
        assert!(channel < stride);
        for (lane, &place) in places[..N].iter().enumerate() {
            // SAFETY: `channel * LANES + lane` is below `stride * LANES`, which the caller vouches for.
            unsafe { *sums.add(channel * LANES + lane).add(place as usize) += amount };
        }
    }
}

/// Turns the buckets' sums into running ones. Returns each lane's best gain after a bucket, the first
/// bucket that has it, and the weight up to there.
#[inline(always)]
fn scan<S: Simd>(simd: S, tally: &Tally, sums: &mut [Sums]) -> (f64x8<S>, f64x8<S>, f64x8<S>) {
    let zero = f64x8::splat(simd, 0.0);
    let (mut gains, mut winners, mut weights, mut bucket) = (zero + f64::NEG_INFINITY, zero, zero, zero);
    let (mut before, mut rest) = sums.split_at_mut(tally.totals.len());
    while let Some(after) = rest.split_off_mut(..before.len()) {
        for (after, before) in after.iter_mut().zip(&*before) {
            after.0 = (f64x8::load_array(simd, after.0) + f64x8::load_array(simd, before.0)).to_array();
        }
        let (gain, weight) = tally.gain(
            #[inline(always)]
            |channel| f64x8::load_array(simd, after[channel].0),
        );
        let better = gain.simd_gt(gains);
        (gains, winners, weights) =
            (gains.max(gain), better.select(bucket, winners), better.select(weight, weights));
        (before, bucket) = (after, bucket + 1.0);
    }
    (gains, winners, weights)
}
