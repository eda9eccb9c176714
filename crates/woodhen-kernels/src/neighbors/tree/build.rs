//! Builds a kd-tree in place.

use std::ops::Range;

use rayon::prelude::*;

use super::{LEAF_ROWS, MAX_DEPTH, Node, Points};
use crate::{
    matrix::Float,
    memory,
    number::Number,
    watch::{Cancelled, Watch},
};

/// A part with more rows has its two halves built in parallel.
const PARALLEL_ROWS: usize = 1 << 13;
/// The rows that a partition examines at a time on each side.
const BATCH: usize = 256;

/// Reorders `rows` into positions and fills `nodes`.
pub(super) fn build<T: Float>(
    values: &[T],
    width: usize,
    rows: &mut [u32],
    nodes: &mut Vec<Node>,
    watch: &dyn Watch,
) -> Result<Points<T>, Cancelled> {
    let stride = rows.len() + LEAF_ROWS;
    let mut columns = memory::zeroed::<T>(stride * width);
    for (column, cells) in columns.chunks_mut(stride).enumerate() {
        watch.advance(0)?;
        cells.par_chunks_mut(PARALLEL_ROWS).zip(rows.par_chunks(PARALLEL_ROWS)).for_each(|(cells, rows)| {
            cells.iter_mut().zip(rows).for_each(|(cell, &row)| *cell = values[row as usize * width + column]);
        });
    }
    let unpadded = columns.chunks_mut(stride).map(|cells| &mut cells[..rows.len()]).collect();
    *nodes = Part::new(unpadded, rows, 0).build(0, watch)?.concat();
    let boxes = boxes(&columns, stride, width, nodes);
    Ok(Points { columns, stride, boxes })
}

fn boxes<T: Float>(columns: &[T], stride: usize, width: usize, nodes: &[Node]) -> Vec<[T; 2]> {
    let mut boxes = memory::zeroed::<[T; 2]>(nodes.len() * width);
    let leaves =
        boxes.par_chunks_mut(width).zip(nodes).with_min_len(256).filter(|(_, node)| node.to_second == 0);
    leaves.for_each(|(sides, leaf)| {
        for (side, cells) in sides.iter_mut().zip(columns.chunks(stride)) {
            *side = extent(cells[leaf.positions()].iter().copied()).map(T::from_f64);
        }
    });
    for (at, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.to_second > 0) {
        for column in 0..width {
            let [first, second] =
                [1, node.to_second as usize].map(|step| boxes[(at + step) * width + column]);
            boxes[at * width + column] = extent(first.into_iter().chain(second)).map(T::from_f64);
        }
    }
    boxes
}

/// The least and the greatest.
fn extent<T: Float>(values: impl Iterator<Item = T>) -> [f64; 2] {
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |[least, greatest], value| {
        [least.smaller(value.to_f64()), greatest.larger(value.to_f64())]
    })
}

/// Adjacent positions that one task has to itself.
struct Part<'a, T> {
    columns: Vec<&'a mut [T]>,
    rows: &'a mut [u32],
    /// The position of the first.
    offset: usize,
    /// Rows found on the wrong side of a split, before and after the middle.
    strays: Box<[[u32; 2 * BATCH]; 2]>,
}

impl<'a, T: Float> Part<'a, T> {
    fn new(columns: Vec<&'a mut [T]>, rows: &'a mut [u32], offset: usize) -> Self {
        Self { columns, rows, offset, strays: Box::new([[0; 2 * BATCH]; 2]) }
    }

    /// The nodes, in pieces that are joined only once.
    fn build(mut self, depth: usize, watch: &dyn Watch) -> Result<Vec<Vec<Node>>, Cancelled> {
        watch.advance(0)?;
        let span = 0..self.rows.len();
        if span.len() <= PARALLEL_ROWS {
            let mut nodes = Vec::new();
            self.build_span(span, depth, &mut nodes);
            nodes.shrink_to_fit();
            return Ok(vec![nodes]);
        }
        let (node, Some(middle)) = self.split(span.clone(), depth) else {
            return Ok(vec![vec![self.leaf(span)]]);
        };
        let columns = self.columns.into_iter().map(|cells| cells.split_at_mut(middle)).unzip();
        let rows = self.rows.split_at_mut(middle);
        let (first, second) =
            (Part::new(columns.0, rows.0, self.offset), Part::new(columns.1, rows.1, self.offset + middle));
        let (first, second) =
            rayon::join(|| first.build(depth + 1, watch), || second.build(depth + 1, watch));
        let (first, second) = (first?, second?);
        let to_second = 1 + first.iter().map(Vec::len).sum::<usize>() as u32;
        Ok([vec![Node { to_second, ..node }]].into_iter().chain(first).chain(second).collect())
    }

    fn build_span(&mut self, span: Range<usize>, depth: usize, nodes: &mut Vec<Node>) {
        let ((node, middle), at) = (self.split(span.clone(), depth), nodes.len());
        nodes.push(node);
        if let Some(middle) = middle {
            self.build_span(span.start..middle, depth + 1, nodes);
            nodes[at].to_second = (nodes.len() - at) as u32;
            self.build_span(middle..span.end, depth + 1, nodes);
        }
    }

    fn leaf(&self, span: Range<usize>) -> Node {
        let (start, end) = ((self.offset + span.start) as u32, (self.offset + span.end) as u32);
        Node { start, end, to_second: 0, column: 0, split: 0.0 }
    }

    /// The node for a span and, unless it is a leaf, where its second child starts.
    fn split(&mut self, span: Range<usize>, depth: usize) -> (Node, Option<usize>) {
        let leaf = self.leaf(span.clone());
        if span.len() <= LEAF_ROWS || depth == MAX_DEPTH {
            return (leaf, None);
        }
        let sampled = match span.len() {
            ..2048 => self.sampled_cut::<15>(span.clone()),
            _ => self.sampled_cut::<63>(span.clone()),
        };
        let Some((column, split)) = sampled.or_else(|| self.any_cut(span.clone())) else {
            return (leaf, None);
        };
        (Node { column: column as u32, split, ..leaf }, Some(self.partition(span, column, split)))
    }

    /// Cuts the widest column of a sample at its median, with rows on both sides.
    fn sampled_cut<const N: usize>(&self, span: Range<usize>) -> Option<(usize, f64)> {
        let step = span.len() / N;
        let first = span.start + (span.len() - step * (N - 1)) / 2;
        let (mut column, mut widest, mut sample) = (0, 0.0, [0.0; N]);
        for (candidate, cells) in self.columns.iter().enumerate() {
            let [least, greatest] = extent((0..N).map(|at| cells[first + at * step]));
            if greatest - least > widest {
                (column, widest) = (candidate, greatest - least);
            }
        }
        if widest == 0.0 {
            return None;
        }
        sample
            .iter_mut()
            .enumerate()
            .for_each(|(at, value)| *value = self.columns[column][first + at * step].to_f64());
        let count_below = |limit: f64| sample.iter().filter(|&&value| value < limit).count();
        // Counting has no branches to mispredict, and so beats selection on so few.
        let lower_half =
            sample.iter().map(|&value| if count_below(value) <= N / 2 { value } else { f64::MIN });
        let median = extent(lower_half)[1];
        let (below, above) = (count_below(median), N - count_below(median.next_up()));
        Some((column, if below >= above { median } else { median.next_up() }))
    }

    /// Parts the least value from the rest, in the first column that varies.
    fn any_cut(&self, span: Range<usize>) -> Option<(usize, f64)> {
        self.columns.iter().enumerate().find_map(|(column, cells)| {
            let [least, greatest] = extent(cells[span.clone()].iter().copied());
            (least < greatest).then(|| (column, least.next_up()))
        })
    }

    /// Moves the rows below `split` to the front, and returns where the others start.
    fn partition(&mut self, span: Range<usize>, column: usize, split: f64) -> usize {
        let cells = &self.columns[column][span.clone()];
        let middle =
            span.start + crate::dispatch!(_ => cells.iter().filter(|cell| cell.to_f64() < split).count());
        let (mut unseen, mut counts) = ([span.start..middle, middle..span.end], [0, 0]);
        loop {
            for side in 0..2 {
                let (unseen, strays, mut count) = (&mut unseen[side], &mut self.strays[side], counts[side]);
                while count < BATCH && unseen.start < unseen.end {
                    let batch = unseen.start..unseen.end.min(unseen.start + BATCH);
                    unseen.start = batch.end;
                    for (at, cell) in batch.clone().zip(&self.columns[column][batch]) {
                        strays[count % (2 * BATCH)] = at as u32;
                        count += usize::from((cell.to_f64() < split) == (side == 1));
                    }
                }
                counts[side] = count;
            }
            let n_swaps = counts[0].min(counts[1]);
            if n_swaps == 0 {
                return middle;
            }
            let swaps = || {
                self.strays[0][..n_swaps].iter().zip(&self.strays[1]).map(|(&a, &b)| (a as usize, b as usize))
            };
            for cells in &mut self.columns {
                let cells = &mut **cells;
                swaps().for_each(|(a, b)| cells.swap(a, b));
            }
            let rows = &mut *self.rows;
            swaps().for_each(|(a, b)| rows.swap(a, b));
            for (strays, count) in self.strays.iter_mut().zip(&mut counts) {
                strays.copy_within(n_swaps..*count, 0);
                *count -= n_swaps;
            }
        }
    }
}
