//! Column moments of dense rows.
//!
//! A block of rows is copied into cache as `f64`. Narrow rows are laid side by side, several to a
//! line, so that every vector lane has work. Each lane then gets the corrected two-pass algorithm.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::{Moment, Moments, Rows};
use crate::{
    dispatch,
    matrix::{Float, Floats},
    memory::Aligned,
    reduce,
    simd::prefetch,
    watch::{Cancelled, Watch},
};

const LANES: usize = 8;
/// Narrow rows are laid side by side up to this width.
const LINE: usize = 32;
const LINES_PER_BLOCK: usize = 128;
/// Wider rows are read in panels of this many columns, which keeps a block in the second-level cache.
const PANEL: usize = 256;
const CELLS_PER_TASK: usize = 1 << 17;

pub(super) fn moments(
    values: Floats<'_>,
    width: usize,
    rows: Rows<'_>,
    watch: &dyn Watch,
) -> Result<Moments, Cancelled> {
    if width == 0 {
        return Ok(Moments::empty(0));
    }
    let block_rows = rows_per_line(width) * LINES_PER_BLOCK;
    let task_rows = (CELLS_PER_TASK / width).next_multiple_of(block_rows).max(4 * block_rows);
    crate::with_floats!(values, values => {
        let task = |span| of_span(values, width, rows, span, watch);
        reduce::try_in_order(rows.len(values.len() / width), task_rows, task, Moments::merged)
    })
}

fn rows_per_line(width: usize) -> usize {
    (LINE / width).max(1)
}

pub(super) fn of_span<T: Float>(
    values: &[T],
    width: usize,
    rows: Rows<'_>,
    span: Range<usize>,
    watch: &dyn Watch,
) -> Result<Moments, Cancelled> {
    let mut moments = Moments::empty(width);
    let per_line = rows_per_line(width);
    let block_rows = per_line * LINES_PER_BLOCK;
    let panel = width.div_ceil(width.div_ceil(PANEL));
    // The last vector of a line may reach into the next one; those lanes are discarded.
    let room = block_rows.min(span.len().next_multiple_of(per_line)) * panel + LANES;
    let (mut cells, mut has_gaps) = (Aligned::zeroed(room), false);
    let mut weights = vec![0.0; if rows.weights.is_some() { room } else { 0 }];
    for start in span.clone().step_by(block_rows) {
        let block = start..span.end.min(start + block_rows);
        for (first, moments) in (0..).step_by(panel).zip(moments.0.chunks_mut(panel)) {
            watch.advance(0)?;
            let columns = moments.len();
            let (line, filled) = (columns * per_line, columns * block.len());
            let end = filled.next_multiple_of(line);
            dispatch!(_ => gather(&values[first..], width, columns, rows, block.clone(), &mut cells[..filled]));
            cells[filled..end].fill(f64::NAN);
            // Fetching the next block during this one's arithmetic keeps the memory busy.
            let next = (rows.subset.is_none() && columns == width).then(|| &values[block.end * width..]);
            let lines = Lines {
                cells: &cells,
                line,
                end,
                next: next.map(bytemuck::cast_slice),
                cell_bytes: size_of::<T>(),
            };
            if rows.weights.is_some() {
                for (at, weights) in block.clone().zip(weights.chunks_exact_mut(columns)) {
                    weights.fill(rows.weight(rows.row(at)));
                }
                dispatch!(simd => add_block::<_, true>(simd, lines, &weights, &mut true, moments));
            } else {
                dispatch!(simd => add_block::<_, false>(simd, lines, &[], &mut has_gaps, moments));
            }
        }
    }
    Ok(moments)
}

/// Copies the first `columns` cells of each row of `block` into `out`.
#[inline(always)]
fn gather<T: Float>(
    values: &[T],
    width: usize,
    columns: usize,
    rows: Rows<'_>,
    block: Range<usize>,
    out: &mut [f64],
) {
    const ROWS_AHEAD: usize = 12;
    if rows.subset.is_none() && columns == width {
        return widen(&values[block.start * width..][..out.len()], out);
    }
    for (at, out) in block.zip(out.chunks_exact_mut(columns)) {
        let ahead = at + ROWS_AHEAD;
        let ahead = rows.subset.map_or(ahead, |subset| subset[ahead.min(subset.len() - 1)]);
        (0..columns).step_by(64 / size_of::<T>()).for_each(|cell| prefetch(values, ahead * width + cell));
        widen(&values[rows.row(at) * width..][..columns], out);
    }
}

#[inline(always)]
fn widen<T: Float>(values: &[T], out: &mut [f64]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = value.to_f64();
    }
}

/// A block in `cells[..end]`, as lines of `line` cells.
#[derive(Clone, Copy)]
struct Lines<'a> {
    cells: &'a [f64],
    line: usize,
    end: usize,
    /// The stored cells of the next block, if they lie together.
    next: Option<&'a [u8]>,
    cell_bytes: usize,
}

/// Cells are tested for being missing only from the first sum that is NaN, which sets `has_gaps`.
#[inline(always)]
fn add_block<S: Simd, const WEIGHTED: bool>(
    simd: S,
    Lines { cells, line, end, next, cell_bytes }: Lines<'_>,
    weights: &[f64],
    has_gaps: &mut bool,
    moments: &mut [Moment],
) {
    let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
    let (mut column, mut fetched) = (0, 0);
    let (next, step) = next.map_or((bytemuck::cast_slice(cells), 0), |next| (next, cell_bytes * LANES / 2));
    for first in (0..line).step_by(LANES) {
        let (mut count, mut weight, mut sum) = (zero, zero, zero);
        let (mut min, mut max) = (f64x8::splat(simd, f64::INFINITY), f64x8::splat(simd, f64::NEG_INFINITY));
        if !*has_gaps {
            let (mut plain, mut least, mut greatest) = (zero, min, max);
            for at in (first..end).step_by(line) {
                prefetch(next, fetched);
                fetched += step;
                let value = load::<S, false>(simd, cells, weights, at).0;
                (plain, least, greatest) = (plain + value, value.min(least), value.max(greatest));
            }
            *has_gaps = !plain.simd_eq(plain).all_true();
            if !*has_gaps {
                (count, sum, min, max) = (f64x8::splat(simd, (end / line) as f64), plain, least, greatest);
            }
        }
        if *has_gaps {
            for at in (first..end).step_by(line) {
                prefetch(next, fetched);
                fetched += step;
                let (value, share) = load::<S, WEIGHTED>(simd, cells, weights, at);
                let present = value.simd_eq(value);
                count += present.select(one, zero);
                if WEIGHTED {
                    weight += present.select(share, zero);
                }
                sum += present.select(value * share, zero);
                min = value.simd_lt(min).select(value, min);
                max = max.simd_lt(value).select(value, max);
            }
        }
        if !WEIGHTED {
            weight = count;
        }
        // Keeping the centre within the range makes it exact for a constant column.
        let centre = (sum / weight).max_precise(min).min_precise(max);
        let (mut deviations, mut squares) = (zero, zero);
        for at in (first..end).step_by(line) {
            prefetch(next, fetched);
            fetched += step;
            let (value, share) = load::<S, WEIGHTED>(simd, cells, weights, at);
            let deviation = value.simd_eq(value).select(value - centre, zero);
            deviations += deviation * share;
            squares += deviation * share * deviation;
        }
        let [count, weight, min, max, centre, deviations, squares]: [[f64; LANES]; 7] =
            [*count, *weight, *min, *max, *centre, *deviations, *squares];
        for lane in 0..LANES.min(line - first) {
            let (count, weight, min, max) = (count[lane] as u64, weight[lane], min[lane], max[lane]);
            let moment = Moment { count, weight, min, max, ..Moment::EMPTY };
            moments[column].merge(&moment.centred(centre[lane], deviations[lane], squares[lane]));
            column = if column + 1 == moments.len() { 0 } else { column + 1 };
        }
    }
}

/// Values and their weights. A value of weight 0 reads as missing.
#[inline(always)]
fn load<S: Simd, const WEIGHTED: bool>(
    simd: S,
    cells: &[f64],
    weights: &[f64],
    at: usize,
) -> (f64x8<S>, f64x8<S>) {
    let value = f64x8::from_slice(simd, &cells[at..at + LANES]);
    if WEIGHTED {
        let weight = f64x8::from_slice(simd, &weights[at..at + LANES]);
        (weight.simd_gt(0.0).select(value, f64x8::splat(simd, f64::NAN)), weight)
    } else {
        (value, f64x8::splat(simd, 1.0))
    }
}
