//! Histograms of a loss's gradient and curvature, in fixed point, so that taking one from another is exact.

use std::ops::{Add, AddAssign, Sub, SubAssign};

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::{
    EXACT, ROUNDER,
    bins::{Binned, Cells, MOST_BINS, TILE},
    ranks::for_lanes,
    scale_to,
};
use crate::{
    elementwise::Exp,
    simd::{self, prefetch, set_bits},
};

/// The gradient, the curvature and the number of some rows, which one vector instruction adds up. The
/// last two share an integer, as a [`Packing`] says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Sum([i64; 2]);

// SAFETY: it holds only integers.
unsafe impl Zeroable for Sum {}

macro_rules! impl_arithmetic {
    ($($operator:ident::$method:ident, $assigning:ident::$assign:ident, $wrapping:ident;)*) => {$(
        impl $operator for Sum {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self([self.0[0].$wrapping(other.0[0]), self.0[1].$wrapping(other.0[1])])
            }
        }

        impl $assigning for Sum {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = self.$method(other);
            }
        }
    )*};
}
impl_arithmetic! {
    Add::add, AddAssign::add_assign, wrapping_add;
    Sub::sub, SubAssign::sub_assign, wrapping_sub;
}

impl Sum {
    /// Takes each bin of `part` from that of `whole`.
    #[inline]
    pub fn subtract_bins(whole: &mut [Self], part: &[Self]) {
        #[inline(always)]
        fn subtract(whole: &mut [Sum], part: &[Sum]) {
            whole.iter_mut().zip(part).for_each(|(whole, part)| *whole -= *part);
        }
        simd::vectorize(
            #[inline(always)]
            |_| subtract(whole, part),
        );
    }
}

impl std::iter::Sum for Sum {
    #[inline]
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        sums.fold(Self::default(), Add::add)
    }
}

/// The scales that turn one tree's gradients and curvatures into integers.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    gradient_scale: f64,
    curvature_scale: f64,
    count_bits: u32,
}

impl Packing {
    /// The most rows for which the curvature keeps a useful precision beside their count.
    pub const MOST_ROWS: usize = 1 << 27;

    /// For `n_rows` whose absolute gradients and whose curvatures add up to at most these.
    pub fn new(n_rows: usize, gradients: f64, curvatures: f64) -> Self {
        let count_bits = n_rows.ilog2() + 1;
        let room = ((1_u64 << (62 - count_bits)) as f64).min(EXACT);
        Self {
            gradient_scale: scale_to(gradients, EXACT),
            curvature_scale: scale_to(curvatures, room),
            count_bits,
        }
    }

    /// The sum of one row.
    #[inline(always)]
    pub fn pack(self, gradient: f64, curvature: f64) -> Sum {
        let round = |value: f64| (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
        let curvature = round(curvature * self.curvature_scale).max(1);
        Sum([round(gradient * self.gradient_scale), curvature << self.count_bits | 1])
    }

    /// The gradient in a sum.
    #[inline(always)]
    pub fn gradient(self, sum: Sum) -> f64 {
        float(sum.0[0]) * self.gradient_scale.recip()
    }

    /// The curvature in a sum, which is positive if it has any rows.
    #[inline(always)]
    pub fn curvature(self, sum: Sum) -> f64 {
        float((sum.0[1] as u64 >> self.count_bits) as i64) * self.curvature_scale.recip()
    }

    /// The rows in a sum.
    #[inline(always)]
    pub fn rows(self, sum: Sum) -> usize {
        (sum.0[1] & ((1 << self.count_bits) - 1)) as usize
    }
}

/// Converts an integer of magnitude below 2^51, in a way that every level can vectorise.
#[inline(always)]
fn float(integer: i64) -> f64 {
    f64::from_bits(ROUNDER.to_bits().wrapping_add(integer as u64)) - ROUNDER
}

/// Writes each row's sum for the log loss of two classes, given the log-odds of class 1.
pub fn logistic_sums(
    packing: Packing,
    odds: &[f64],
    classes: &[u32],
    weights: Option<&[f64]>,
    out: &mut [Sum],
) {
    #[inline(always)]
    fn row(cpu: simd::Cpu, packing: Packing, odds: f64, class: u32, weight: f64) -> Sum {
        let ratio = (-odds.abs()).exp_with(cpu);
        let likelier = 1.0 / (1.0 + ratio);
        let other = ratio * likelier;
        let miss = if (odds > 0.0) == (class == 1) { other } else { likelier };
        packing.pack(weight * if class == 1 { -miss } else { miss }, weight * (likelier * other))
    }
    let rows = out.iter_mut().zip(odds).zip(classes);
    simd::vectorize(
        #[inline(always)]
        |cpu| match weights {
            None => {
                for ((out, &odds), &class) in rows {
                    *out = row(cpu, packing, odds, class, 1.0);
                }
            }
            Some(weights) => {
                for (((out, &odds), &class), &weight) in rows.zip(weights) {
                    *out = row(cpu, packing, odds, class, weight);
                }
            }
        },
    );
}

/// What a tree asks of a split.
#[derive(Clone, Copy, Debug)]
pub struct Demands {
    /// How the sums are packed.
    pub packing: Packing,
    /// The penalty on the square of a leaf's value.
    pub l2: f64,
    /// The fewest rows on either side, from 1.
    pub min_rows: usize,
    /// The least curvature on either side.
    pub min_curvature: f64,
}

impl Demands {
    /// Scores this close, relatively, differ only by rounding, and the first wins.
    pub const TIE: f64 = 1.0 + 1e-9;

    /// Twice the fall in loss that a leaf of these rows brings, to second order.
    #[inline(always)]
    pub fn score(self, sum: Sum) -> f64 {
        self.packing.gradient(sum).powi(2) / (self.packing.curvature(sum) + self.l2)
    }

    /// The best cut after one of `bins`, with `start` on the left from the outset, if its two sides score
    /// more than `to_beat`: that score, the last bin on the left, and the left side's sum.
    pub fn best_cut(self, bins: &[Sum], start: Sum, total: Sum, to_beat: f64) -> Option<(f64, usize, Sum)> {
        if bins.len() <= 8 {
            return self.best_cut_after::<8>(bins, [(1 << bins.len()) - 1, 0, 0, 0], start, total, to_beat);
        }
        simd::vectorize(
            #[inline(always)]
            |_| {
                // A cut after an empty bin repeats the one before, and a small leaf has many.
                let mut held = [1, 0, 0, 0];
                for (held, bins) in held.iter_mut().zip(bins.chunks(64)) {
                    for (at, bin) in bins.iter().enumerate() {
                        *held |= u64::from(bin.0[1] != 0) << at;
                    }
                }
                match held.iter().map(|bits| bits.count_ones()).sum::<u32>() {
                    ..=8 => self.best_cut_after::<8>(bins, held, start, total, to_beat),
                    9..=48 => self.best_cut_after::<48>(bins, held, start, total, to_beat),
                    _ => self.best_cut_after::<{ MOST_BINS + 1 }>(bins, held, start, total, to_beat),
                }
            },
        )
    }

    /// Tries the cut after each of the at most `N` bins that have a bit in `held`.
    #[inline(always)]
    fn best_cut_after<const N: usize>(
        self,
        bins: &[Sum],
        held: [u64; (MOST_BINS + 1) / 64],
        start: Sum,
        total: Sum,
        to_beat: f64,
    ) -> Option<(f64, usize, Sum)> {
        let (mut lefts, mut left, mut count) = ([Sum::default(); N], start, 0);
        for (bins, bits) in bins.chunks(64).zip(held) {
            for at in set_bits(bits) {
                left += bins[at];
                lefts[count] = left;
                count += 1;
            }
        }
        // Scores are not negative, so their bits order as they do, and integers vectorise.
        let (mut scores, mut best) = ([0.0; N], 0);
        for at in 0..count.next_multiple_of(8).min(N) {
            scores[at] = self.judge(lefts[at], total);
            best = best.max(scores[at].to_bits() as i64);
        }
        let best = f64::from_bits(best as u64);
        if best <= to_beat * Self::TIE {
            return None;
        }
        let (winner, mut left) = (lefts[scores.iter().position(|score| score * Self::TIE >= best)?], start);
        let reaches_it = |&bin: &Sum| {
            left += bin;
            left.0[1] == winner.0[1]
        };
        Some((best, bins.iter().position(reaches_it)?, winner))
    }

    #[inline(always)]
    fn judge(self, left: Sum, total: Sum) -> f64 {
        let (packing, right) = (self.packing, total - left);
        let (a, b) = (packing.curvature(left), packing.curvature(right));
        let allowed = (packing.rows(left).min(packing.rows(right)) >= self.min_rows)
            & (a >= self.min_curvature)
            & (b >= self.min_curvature);
        let (a, b) = (a + self.l2, b + self.l2);
        let score = (packing.gradient(left).powi(2) * b + packing.gradient(right).powi(2) * a) / (a * b);
        if allowed { score } else { 0.0 }
    }
}

/// The rows that are gathered before their histograms are added to, a tile at a time.
const BLOCK: usize = 2048;
/// The tiles in a cache line of a row.
const BAND: usize = 8;

/// Buffers for [`Binned::add_rows`].
#[derive(Default)]
pub struct Gathered(Vec<(Vec<Sum>, Vec<[u8; TILE]>)>);

impl Binned {
    /// Adds the sums of `rows` to their bins. `spread` shares a wide table's columns among threads.
    ///
    /// A sparse matrix's unstored zeros wait for [`column`](Self::column).
    pub fn add_rows(
        &self,
        rows: &[u32],
        sums: &[Sum],
        histogram: &mut [Sum],
        buffers: &mut Gathered,
        spread: bool,
    ) {
        let by_row = match &self.cells {
            Cells::Dense { by_row, .. } => by_row.as_chunks::<TILE>().0,
            Cells::Sparse { matrix, places, .. } => {
                for row in rows.iter().map(|&row| row as usize) {
                    let (places, sum) = (&places[matrix.starts()[row]..matrix.starts()[row + 1]], sums[row]);
                    places.iter().for_each(|&place| histogram[place as usize] += sum);
                }
                return;
            }
        };
        let width = self.starts.len() - 1;
        let n_tiles = width.div_ceil(TILE);
        let add_tiles = |tiles: std::ops::Range<usize>,
                         histogram: &mut [Sum],
                         buffers: &mut (Vec<Sum>, Vec<_>)| {
            let (block_sums, block_bins) = buffers;
            let (offset, room) = (self.starts[tiles.start * TILE], rows.len().min(BLOCK) + 8);
            block_sums.resize(block_sums.len().max(room), Sum::default());
            block_bins.resize(block_bins.len().max(room * BAND.min(tiles.len())), [0; TILE]);
            for first in tiles.clone().step_by(BAND) {
                let band = BAND.min(tiles.end - first);
                for rows in rows.chunks(BLOCK) {
                    let bins = &by_row[first..];
                    for_lanes!(band, gather(rows, sums, bins, n_tiles, block_sums, block_bins, room));
                    for (tile, bins) in (first..first + band).zip(block_bins.chunks(room)) {
                        let starts = &self.starts[tile * TILE..=width.min((tile + 1) * TILE)];
                        let histogram = &mut histogram[starts[0] - offset..starts[starts.len() - 1] - offset];
                        // SAFETY: the first `rows.len()` of `bins` were just gathered from these columns, and
                        // a `Binned` keeps every bin below the number that `starts` gives its column.
                        unsafe {
                            for_lanes!(
                                starts.len() - 1,
                                add_tile(&bins[..rows.len()], block_sums, starts, histogram)
                            )
                        };
                    }
                }
            }
        };
        let n_parts = if spread { rayon::current_num_threads().min(n_tiles) } else { 1 };
        buffers.0.resize_with(buffers.0.len().max(n_parts), Default::default);
        if n_parts == 1 {
            return add_tiles(0..n_tiles, histogram, &mut buffers.0[0]);
        }
        let mut rest = histogram;
        let part = |part: usize| {
            let tiles = part * n_tiles / n_parts..(part + 1) * n_tiles / n_parts;
            let length = self.starts[width.min(tiles.end * TILE)] - self.starts[tiles.start * TILE];
            (tiles, rest.split_off_mut(..length).expect("a whole histogram"))
        };
        let parts: Vec<_> = (0..n_parts).map(part).collect();
        parts
            .into_par_iter()
            .zip(&mut buffers.0)
            .for_each(|((tiles, histogram), buffers)| add_tiles(tiles, histogram, buffers));
    }

    /// One column's bins in the histogram of rows that add up to `total`, or `None` if it is plain that they
    /// all share one. A sparse column is copied to `room`, where it gets its zeros.
    #[inline]
    pub fn column<'a>(
        &self,
        column: usize,
        histogram: &'a [Sum],
        total: Sum,
        room: &'a mut Vec<Sum>,
    ) -> Option<&'a [Sum]> {
        let bins = &histogram[self.bins(column)];
        let Cells::Sparse { zeros, .. } = &self.cells else { return Some(bins) };
        let held: Sum = bins.iter().copied().sum();
        if held == Sum::default() {
            return None;
        }
        room.clear();
        room.extend(bins);
        room[usize::from(zeros[column])] += total - held;
        Some(room)
    }
}

/// Copies the sums of `rows`, and their first `N` tiles of bins, each tile to its own `room` places.
fn gather<const N: usize>(
    rows: &[u32],
    sums: &[Sum],
    bins: &[[u8; TILE]],
    n_tiles: usize,
    out_sums: &mut [Sum],
    out_bins: &mut [[u8; TILE]],
    room: usize,
) {
    const AHEAD: usize = 24;
    let mut tiles = out_bins.chunks_mut(room);
    let out_bins: [_; N] =
        std::array::from_fn(|_| &mut tiles.next().expect("room for each tile")[..rows.len()]);
    let out_sums = &mut out_sums[..rows.len()];
    for at in 0..rows.len() {
        let (row, later) = (rows[at] as usize, rows[(at + AHEAD).min(rows.len() - 1)] as usize);
        prefetch(sums, later);
        prefetch(bins, later * n_tiles + N - 1);
        out_sums[at] = sums[row];
        let bins = &bins[row * n_tiles..][..N];
        for tile in 0..N {
            out_bins[tile][at] = bins[tile];
        }
    }
}

/// # Safety
/// `histogram` must span `starts`, and each row's first `N` bins must lie within their columns there.
#[inline(never)]
unsafe fn add_tile<const N: usize>(
    bins: &[[u8; TILE]],
    sums: &[Sum],
    starts: &[usize],
    histogram: &mut [Sum],
) {
    let histogram = histogram.as_mut_ptr();
    let columns: [*mut Sum; N] =
        std::array::from_fn(|column| histogram.wrapping_add(starts[column] - starts[0]));
    for (bins, &sum) in bins.iter().zip(sums) {
        for column in 0..N {
            // SAFETY: the caller vouches that the bin is within its column.
            unsafe { *columns[column].add(usize::from(bins[column])) += sum };
        }
    }
}
