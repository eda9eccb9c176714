//! Sends many rows through many small trees, by asking each row every question.
//!
//! A row that goes right at a split cannot reach a leaf to the split's left, and its leaf is the leftmost
//! that no split rules out (Lucchese and others, 2015, "QuickScorer"). No question waits for another, and a
//! vector's lanes are rows.

use fearless_simd::{f64x8, mask64x8, prelude::*, u64x8};
use foldhash::HashMap;

use super::tree::Tree;
use crate::{dispatch, matrix::Float, simd::Cpu};

/// A tree's leaves must each have a bit in a word.
const LEAVES: usize = 64;
/// The rows that are laid out together.
const ROWS: usize = 64;
/// The bit that stands for this category and all later ones, which no split may send right.
const LAST_CATEGORY: u32 = 63;

/// One column of some rows: a number's bits, or the bit of a category and none if it is missing.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Column([u64; ROWS]);

struct Question {
    /// A threshold's bits, or a bit for each category that goes right.
    test: u64,
    left_leaves: u64,
    /// Its place among the columns that are laid out.
    column: usize,
}

struct Outline {
    /// Where in each of the four lists the tree's questions end.
    ends: [usize; 4],
    output: usize,
    amounts: [f64; LEAVES],
}

/// Small trees, made ready to score many rows.
#[derive(Default)]
pub struct Sieve {
    /// Each column that is asked about, and whether as categories.
    columns: Vec<(usize, bool)>,
    /// About numbers and then categories; of each, those that send a missing cell left and then right.
    questions: [Vec<Question>; 4],
    trees: Vec<Outline>,
}

impl Sieve {
    /// None unless each tree is small and adds to one output, and the trees repay laying their columns out.
    pub fn new(trees: &[Tree]) -> Option<Self> {
        if trees.len() < 4 || trees.iter().any(|tree| tree.n_nodes() >= 2 * LEAVES || !tree.listed.is_empty())
        {
            return None;
        }
        let (mut sieve, mut places) = (Self::default(), HashMap::default());
        for tree in trees {
            sieve.add(tree, &mut places)?;
        }
        (sieve.columns.len() <= (8 * trees.len()).min(1024)).then_some(sieve)
    }

    fn add(&mut self, tree: &Tree, places: &mut HashMap<(usize, bool), usize>) -> Option<()> {
        // How many leaves are under each node, and the number of the leftmost.
        let (mut counts, mut firsts) = ([1; 2 * LEAVES], [0; 2 * LEAVES]);
        for node in (0..tree.n_nodes()).rev() {
            counts[node] = tree.left(node).map_or(1, |left| counts[left] + counts[left + 1]);
        }
        let (mut amounts, mut output, mut is_simple) = ([0.0; LEAVES], None, true);
        for (at, node) in tree.nodes.iter().enumerate() {
            let Some(left) = tree.left(at) else {
                let mut seen = false;
                tree.for_outputs(at, |index, amount| {
                    is_simple &= !seen && *output.get_or_insert(index) == index;
                    (amounts[firsts[at]], seen) = (amount, true);
                });
                continue;
            };
            (firsts[left], firsts[left + 1]) = (firsts[at], firsts[at] + counts[left]);
            is_simple &= !node.is_mask() || node.test >> LAST_CATEGORY == 0;
            let column = *places.entry((node.column(), node.is_mask())).or_insert_with_key(|&key| {
                self.columns.push(key);
                self.columns.len() - 1
            });
            let left_leaves = ((1 << counts[left]) - 1) << firsts[at];
            self.questions[2 * usize::from(node.is_mask()) + usize::from(node.is_missing_right())]
                .push(Question { test: node.test, left_leaves, column });
        }
        self.trees.push(Outline { ends: self.questions.each_ref().map(Vec::len), output: output?, amounts });
        is_simple.then_some(())
    }

    /// As [`add_leaves`](super::add_leaves), to the bit, for `cells` of this `width`.
    pub fn add_leaves<T: Float>(&self, cells: &[T], width: usize, sums: &mut [f64]) {
        let Some(n_outputs) = sums.len().checked_div(cells.len() / width) else { return };
        let (mut tile, mut totals) =
            (vec![Column([0; ROWS]); self.columns.len()], vec![[0.0; ROWS]; n_outputs]);
        for (cells, sums) in cells.chunks(ROWS * width).zip(sums.chunks_mut(ROWS * n_outputs)) {
            for (out, &(column, is_category)) in tile.iter_mut().zip(&self.columns) {
                let values = out.0.iter_mut().zip(cells.chunks_exact(width).map(|row| row[column].to_f64()));
                if is_category {
                    let bit = |code: f64| u64::from(!code.is_nan()) << (code as u32).min(LAST_CATEGORY);
                    values.for_each(|(out, code)| *out = bit(code));
                } else {
                    values.for_each(|(out, value)| *out = value.to_bits());
                }
            }
            for (output, totals) in totals.iter_mut().enumerate() {
                totals
                    .iter_mut()
                    .zip(sums.chunks_exact(n_outputs))
                    .for_each(|(total, sums)| *total = sums[output]);
            }
            self.sift(&tile, &mut totals);
            for (output, totals) in totals.iter().enumerate() {
                sums.chunks_exact_mut(n_outputs).zip(totals).for_each(|(sums, &total)| sums[output] = total);
            }
        }
    }

    fn sift(&self, tile: &[Column], totals: &mut [[f64; ROWS]]) {
        dispatch!(simd => match Cpu::of(simd).vector_bytes() {
            64 => self.sift_by::<_, 8>(simd, tile, totals),
            _ => self.sift_by::<_, 4>(simd, tile, totals),
        });
    }

    /// Takes `N` vectors of rows at a time.
    #[inline(always)]
    fn sift_by<S: Simd, const N: usize>(&self, simd: S, tile: &[Column], totals: &mut [[f64; ROWS]]) {
        let mut starts = [0; 4];
        for tree in &self.trees {
            let list = |kind: usize| &self.questions[kind][starts[kind]..tree.ends[kind]];
            let (lists, mut gone) = ([list(0), list(1), list(2), list(3)], [0; ROWS]);
            for part in 0..ROWS / 8 / N {
                let mut bits = [u64x8::splat(simd, 0); N];
                ask::<S, N, 0>(simd, lists[0], tile, part, &mut bits);
                ask::<S, N, 1>(simd, lists[1], tile, part, &mut bits);
                ask::<S, N, 2>(simd, lists[2], tile, part, &mut bits);
                ask::<S, N, 3>(simd, lists[3], tile, part, &mut bits);
                for (vector, bits) in bits.iter().enumerate() {
                    bits.store_slice(&mut gone[8 * (part * N + vector)..][..8]);
                }
            }
            for (total, gone) in totals[tree.output].iter_mut().zip(&gone) {
                *total += tree.amounts[gone.trailing_ones() as usize % LEAVES];
            }
            starts = tree.ends;
        }
    }
}

/// Sets the bits of the leaves that the questions of one list rule out.
#[inline(always)]
fn ask<S: Simd, const N: usize, const KIND: usize>(
    simd: S,
    questions: &[Question],
    tile: &[Column],
    part: usize,
    gone: &mut [u64x8<S>; N],
) {
    for question in questions {
        let (test, leaves) = (u64x8::splat(simd, question.test), u64x8::splat(simd, question.left_leaves));
        let column = &tile[question.column].0[8 * N * part..][..8 * N];
        for (vector, gone) in gone.iter_mut().enumerate() {
            let cells = u64x8::from_slice(simd, &column[8 * vector..][..8]);
            let right: mask64x8<S> = match KIND {
                0 => f64x8::from_bits(cells).simd_gt(f64x8::from_bits(test)),
                1 => !f64x8::from_bits(cells).simd_le(f64x8::from_bits(test)),
                2 => !(cells & test).simd_eq(0),
                _ => (cells & !test).simd_eq(0),
            };
            *gone = right.select(*gone | leaves, *gone);
        }
    }
}
