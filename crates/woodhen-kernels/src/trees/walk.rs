//! Sends rows down trees.
//!
//! One walk is a chain of dependent loads, so many go side by side without branches: many rows down one
//! tree, or one row down many trees. Walks that have reached a leaf are dropped every few steps.

use std::mem::MaybeUninit;

use super::tree::{Node, Tree};
use crate::{
    matrix::Float,
    simd::{prefetch_address, set_bits},
};

/// The walks that are under way at once.
const WALKS: usize = 256;
/// The rows that stay in the first-level cache while several trees visit them.
const ROWS: usize = 64;
/// The steps that walks take before finished ones are dropped.
const STEPS: usize = 6;

#[derive(Clone, Copy)]
struct Walk<T> {
    node: *const Node,
    row: *const T,
}

/// Rows to send down trees.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a, T> {
    /// The cells, row after row.
    pub cells: &'a [T],
    /// The cells in a row.
    pub width: usize,
    /// Whether any cell may be NaN.
    pub has_missing: bool,
}

/// Adds the outputs of the leaves that each row reaches to that row's share of `sums`, tree after tree.
/// It does not allocate.
pub fn add_leaves<T: Float>(trees: &[Tree], rows: Rows<'_, T>, sums: &mut [f64]) {
    let n_rows = rows.cells.len() / rows.width;
    if n_rows == 0 {
        return;
    }
    let (n_outputs, block_rows) = (sums.len() / n_rows, n_rows.min(ROWS));
    let mut leaves = [0; WALKS];
    for trees in trees.chunks(WALKS / block_rows) {
        let plain = !rows.has_missing && trees.iter().all(|tree| !tree.has_categories);
        let blocks = rows.cells.chunks(block_rows * rows.width).zip(sums.chunks_mut(block_rows * n_outputs));
        for (cells, sums) in blocks {
            match plain {
                true => find_leaves::<T, true>(trees, cells, rows.width, &mut leaves),
                false => find_leaves::<T, false>(trees, cells, rows.width, &mut leaves),
            }
            for (tree, leaves) in trees.iter().zip(leaves.chunks(cells.len() / rows.width)) {
                for (row, &leaf) in leaves.iter().enumerate() {
                    tree.for_outputs_of(leaf, |index, amount| sums[row * n_outputs + index] += amount);
                }
            }
        }
    }
}

/// Writes the test of the leaf that ends each walk. `PLAIN` walks meet no NaN and no categories.
fn find_leaves<T: Float, const PLAIN: bool>(
    trees: &[Tree],
    cells: &[T],
    width: usize,
    leaves: &mut [u64; WALKS],
) {
    let n_rows = cells.len() / width;
    assert!(trees.len() * n_rows <= WALKS);
    let mut walks = [MaybeUninit::<Walk<T>>::uninit(); WALKS];
    let mut rest = &mut walks[..];
    for tree in trees {
        assert!(tree.width() <= width);
        for (walk, row) in rest.split_off_mut(..n_rows).into_iter().flatten().zip(0..) {
            walk.write(Walk { node: tree.nodes.as_ptr(), row: cells.as_ptr().wrapping_add(row * width) });
        }
    }
    // SAFETY: a walk was just written for each tree and row.
    let mut walks = unsafe { walks[..trees.len() * n_rows].assume_init_mut() };
    // Each walk's place as they started: tree by tree, and within a tree row by row.
    let mut slots: [u8; WALKS] = const {
        let (mut slots, mut at) = ([0; WALKS], 0);
        while at < WALKS {
            slots[at] = at as u8;
            at += 1;
        }
        slots
    };
    // A walk starts at a root and moves only to a child, which a `Tree` keeps in range; a leaf's step is 0
    // and it sends nothing right. A node's column is below the tree's width, which is within the row's.
    while !walks.is_empty() {
        for _ in 0..STEPS {
            for (walk, &slot) in walks.iter_mut().zip(&slots) {
                // SAFETY: the node and its cell exist, as argued above.
                let (node, value) = unsafe { (&*walk.node, (*walk.row.add((*walk.node).column())).to_f64()) };
                let right = match PLAIN {
                    true => value > f64::from_bits(node.test),
                    false => node.sends_right(value, || &trees[usize::from(slot) / n_rows].listed),
                };
                walk.node = walk.node.wrapping_add(node.step as usize + usize::from(right));
                prefetch_address(walk.node);
            }
        }
        let mut kept = 0;
        for start in (0..walks.len()).step_by(64) {
            let mut going = 0;
            for at in (start..walks.len().min(start + 64)).rev() {
                // SAFETY: the node exists, as argued above.
                let node = unsafe { &*walks[at].node };
                leaves[usize::from(slots[at % WALKS])] = node.test;
                going = 2 * going + u64::from(node.step != 0);
            }
            for at in set_bits(going).map(|bit| start + bit) {
                (walks[kept], slots[kept % WALKS]) = (walks[at], slots[at % WALKS]);
                kept += 1;
            }
        }
        walks = &mut walks[..kept];
    }
}
