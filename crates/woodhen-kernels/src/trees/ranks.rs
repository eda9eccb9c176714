//! A dense matrix with each value replaced by its rank in its column.

use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::tally::Item;
use crate::{
    matrix::{Dense, Float},
    memory,
    simd::set_bits,
    sort::{self, NAN_KEY, Pair},
    watch::{Cancelled, Watch, pace},
    with_floats,
};

/// The columns that one search takes side by side.
pub const LANES: usize = 8;

/// Calls a function whose first generic argument is a number of lanes.
macro_rules! for_lanes {
    ($count:expr, $function:ident $(::<$($other:ty),*>)? ($($argument:expr),*)) => {
        match $count {
            1 => $function::<1, $($($other),*)?>($($argument),*),
            2 => $function::<2, $($($other),*)?>($($argument),*),
            3 => $function::<3, $($($other),*)?>($($argument),*),
            4 => $function::<4, $($($other),*)?>($($argument),*),
            5 => $function::<5, $($($other),*)?>($($argument),*),
            6 => $function::<6, $($($other),*)?>($($argument),*),
            7 => $function::<7, $($($other),*)?>($($argument),*),
            _ => $function::<8, $($($other),*)?>($($argument),*),
        }
    };
}
pub(super) use for_lanes;

enum Cells {
    Narrow(Vec<u16>),
    Wide(Vec<u32>),
}

macro_rules! with_cells {
    ($cells:expr, $name:ident => $body:expr) => {
        match $cells {
            Cells::Narrow($name) => $body,
            Cells::Wide($name) => $body,
        }
    };
}

/// A column, and the side that its missing cells are tried on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lane {
    /// The column.
    pub column: u32,
    /// Whether missing cells come before every value, and not after.
    pub missing_left: bool,
}

/// How [`Ranks::divide`] parted some rows.
#[derive(Clone, Copy, Debug)]
pub struct Division {
    /// How many went left.
    pub n_left: usize,
    /// The last row of the left side and the first of the right, in the lane's order.
    pub neighbours: [usize; 2],
    /// Whether any row lacked the value.
    pub has_missing: bool,
}

/// Row-major ranks, which count from 1. Equal values share a rank, and missing cells have the last.
pub struct Ranks {
    cells: Cells,
    width: usize,
    /// Each column's last rank, and whether that stands for missing.
    tops: Vec<(u32, bool)>,
}

impl Ranks {
    /// Ranks every column.
    pub fn new(matrix: &Dense, watch: &dyn Watch) -> Result<Self, Cancelled> {
        let (n_rows, width) = (matrix.n_rows(), matrix.n_columns());
        let mut cells = match u16::try_from(n_rows) {
            Ok(_) => Cells::Narrow(memory::zeroed(n_rows * width)),
            Err(_) => Cells::Wide(memory::zeroed(n_rows * width)),
        };
        // Sorting a column takes 28 bytes a row, so a narrow table sorts few at a time.
        let least = if n_rows < 1 << 14 { 16 } else { 1 };
        let wave = (width / if matrix.is_f32() { 8 } else { 4 }).clamp(least, 64);
        let mut tops = Vec::with_capacity(width);
        for first in (0..width).step_by(wave) {
            let rank = |column: usize| {
                watch.advance(0)?;
                with_floats!(matrix.values(), values => rank_column(&values[column..], width, watch))
            };
            let columns = (first..width.min(first + wave)).into_par_iter().with_min_len(1 + 2048 / n_rows);
            let ranked = columns.map(rank).collect::<Result<Vec<_>, _>>()?;
            with_cells!(&mut cells, cells => {
                cells.par_chunks_mut(width).enumerate().with_min_len(4096).try_for_each(|(row, cells)| {
                    cells[first..].iter_mut().zip(&ranked).for_each(|(cell, column)| *cell = column.0[row] as _);
                    pace(watch, row)
                })?
            });
            tops.extend(ranked.iter().map(|column| column.1));
        }
        Ok(Self { cells, width, tops })
    }

    /// Whether a column has missing cells.
    #[inline]
    pub fn has_missing(&self, column: usize) -> bool {
        self.tops[column].1
    }

    #[inline]
    pub(super) fn top(&self, lane: Lane) -> u32 {
        self.tops[lane.column as usize].0
    }

    /// The rank that the lane turns into key 0. Every other rank is its own key.
    #[inline]
    pub(super) fn moved(&self, lane: Lane) -> u32 {
        if lane.missing_left { self.top(lane) } else { 0 }
    }

    /// Writes each item's rank in each lane.
    pub(super) fn gather(&self, items: &[Item], lanes: &[Lane], out: &mut [[u32; LANES]]) {
        with_cells!(&self.cells, cells => for_lanes!(lanes.len(), gather::<_, _>(cells, self.width, items, lanes, out)))
    }

    /// Moves the items whose key is at most `last_left` to the front.
    pub fn divide(&self, items: &mut [Item], lane: Lane, last_left: u32) -> Division {
        let (top, any_missing) = self.tops[lane.column as usize];
        let (moved, missing) = (self.moved(lane), if lane.missing_left { 0 } else { top });
        // Measured from the cut, with wrapping, the left side's last key is the greatest of all and the
        // right side's first is the least.
        let (mut below, mut above, mut met) = (0, u64::MAX, false);
        let n_left = with_cells!(&self.cells, cells => {
            let (cells, width) = (&cells[lane.column as usize..], self.width);
            partition(items, |row| {
                let key = key(cells[row * width], moved);
                let tagged = u64::from(key.wrapping_sub(last_left + 1)) << 32 | row as u64;
                (below, above) = (below.max(tagged), above.min(tagged));
                met |= key == missing;
                key <= last_left
            })
        });
        let neighbours = [below, above].map(|tagged| tagged as u32 as usize);
        Division { n_left, neighbours, has_missing: met && any_missing }
    }
}

/// Moves the items whose row `goes_left` to the front, and counts them.
#[inline(always)]
pub fn partition(items: &mut [Item], mut goes_left: impl FnMut(usize) -> bool) -> usize {
    let mut n_left = 0;
    // Asking about many rows before moving any lets their cache misses overlap.
    for start in (0..items.len()).step_by(64) {
        let block = items[start..items.len().min(start + 64)].iter().rev();
        let lefts = block.fold(0, |bits, item| 2 * bits + u64::from(goes_left(item.row as usize)));
        for bit in set_bits(lefts) {
            items.swap(start + bit, n_left);
            n_left += 1;
        }
    }
    n_left
}

#[inline(always)]
fn key(rank: impl Into<u32>, moved: u32) -> u32 {
    let rank = rank.into();
    select_unpredictable(rank == moved, 0, rank)
}

fn rank_column<T: Float>(
    values: &[T],
    width: usize,
    watch: &dyn Watch,
) -> Result<(Vec<u32>, (u32, bool)), Cancelled> {
    const PIECE: usize = 1 << 16;
    let mut pairs = memory::with_capacity(values.len().div_ceil(width));
    for (first, rows) in (0..).step_by(PIECE).zip(values.chunks(PIECE * width)) {
        watch.advance(0)?;
        let column = rows.iter().step_by(width).enumerate();
        pairs.extend(column.map(|(at, value)| Pair::new(sort::key(value.to_f64()), (first + at) as u32)));
    }
    sort::watched(&mut pairs, watch)?;
    // No number has the key 0.
    let (mut ranks, mut rank, mut last) = (memory::zeroed(pairs.len()), 0, 0);
    for pairs in pairs.chunks(PIECE) {
        watch.advance(0)?;
        for pair in pairs {
            rank += u32::from(pair.key() != last);
            last = pair.key();
            ranks[pair.index as usize] = rank;
        }
    }
    Ok((ranks, (rank, last == NAN_KEY)))
}

/// Writes each item's cell in each of the first `N` lanes.
pub(super) fn gather<const N: usize, R: Copy + Into<W>, W>(
    cells: &[R],
    width: usize,
    items: &[Item],
    lanes: &[Lane],
    out: &mut [[W; LANES]],
) {
    let columns: [usize; N] = std::array::from_fn(|lane| lanes[lane].column as usize);
    assert!(columns.iter().all(|&column| column < width));
    for (item, out) in items.iter().zip(out) {
        let row = &cells[item.row as usize * width..][..width];
        for lane in 0..N {
            // SAFETY: every column was checked to be below the row's length.
            out[lane] = unsafe { *row.get_unchecked(columns[lane]) }.into();
        }
    }
}
