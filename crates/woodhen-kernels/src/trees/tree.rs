//! The flat form of a binary tree.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::packed;

/// The most nodes, listed categories or leaf outputs that one tree can have.
const MOST: usize = u32::MAX as usize;

const MISSING_RIGHT: u32 = 1 << 31;
/// The test is a bit for each of the first 64 categories.
const MASK: u32 = 1 << 30;
/// The test is a span of the tree's listed categories.
const LIST: u32 = 1 << 29;
const COLUMN: u32 = LIST - 1;
/// A leaf's test is a NaN, which no value is above. The NaN's spare bits hold a span of outputs.
const LEAF: u64 = 0x7FF8 << 48;

/// Which values a split sends to its right child.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// Numbers above this.
    Above(f64),
    /// These category codes, which ascend.
    Among(Vec<u32>),
}

/// A question about one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// The column.
    pub column: usize,
    /// Which values go right.
    pub test: Test,
    /// Whether a missing value goes right.
    pub missing_right: bool,
}

impl Split {
    /// Whether `value` goes to the right child.
    #[inline]
    pub fn sends_right(&self, value: f64) -> bool {
        match &self.test {
            _ if value.is_nan() => self.missing_right,
            Test::Above(threshold) => value > *threshold,
            Test::Among(codes) => codes.binary_search(&(value as u32)).is_ok(),
        }
    }
}

/// The training rows that reached a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cover {
    /// Their total weight, which is positive.
    pub weight: f64,
    /// How many they were.
    pub rows: u32,
    /// What the node's split gained on them, in units that the trees of one model share.
    pub gain: f32,
}

impl Cover {
    /// The cover of a node that has not been split.
    pub fn new(weight: f64, rows: usize) -> Self {
        Self { weight, rows: rows as u32, gain: 0.0 }
    }
}

/// All that a walk needs, in a quarter of a cache line.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub(super) struct Node {
    pub test: u64,
    /// The column, under the flags.
    column: u32,
    /// The distance to the left child, which the right one follows. Zero in a leaf, so walks stay there.
    pub step: u32,
}

impl Node {
    const BLANK: Self = Self { test: LEAF, column: 0, step: 0 };

    #[inline(always)]
    pub fn column(self) -> usize {
        (self.column & COLUMN) as usize
    }

    #[inline(always)]
    pub fn is_mask(self) -> bool {
        self.column & MASK != 0
    }

    #[inline(always)]
    pub fn is_missing_right(self) -> bool {
        self.column & MISSING_RIGHT != 0
    }

    /// Always false for a leaf.
    #[inline(always)]
    pub fn sends_right<'a>(self, value: f64, listed: impl FnOnce() -> &'a [u32]) -> bool {
        let code = value as u32;
        let present = if self.column & LIST != 0 {
            listed()[span(self.test)].binary_search(&code).is_ok()
        } else {
            let among = (code < 64) & (self.test.wrapping_shr(code) & 1 == 1);
            std::hint::select_unpredictable(self.column & MASK != 0, among, value > f64::from_bits(self.test))
        };
        std::hint::select_unpredictable(value.is_nan(), self.column & MISSING_RIGHT != 0, present)
    }
}

/// It saturates, since a damaged tree's numbers can overflow a 32-bit `usize`.
#[inline(always)]
fn span(bits: u64) -> Range<usize> {
    let start = bits as u32 as usize;
    start..start.saturating_add((bits >> 32) as usize)
}

/// A binary tree in flat arrays. Node 0 is the root, and children come after their parent.
///
/// A leaf holds a few outputs, each an index and an amount: the share of each class that reached it, or
/// one number.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Tree {
    /// Never empty. Every split's children are in range and its column is below `width`. Every leaf has
    /// column 0, no flags and a NaN for its test. Walks rely on all of this for safety.
    pub(super) nodes: Vec<Node>,
    covers: Vec<Cover>,
    pub(super) listed: Vec<u32>,
    outputs: Vec<(u32, f64)>,
    width: usize,
    pub(super) has_categories: bool,
}

impl Tree {
    /// A tree of one leaf.
    pub fn new(cover: Cover) -> Self {
        let (nodes, covers) = (vec![Node::BLANK], vec![cover]);
        Self { nodes, covers, listed: vec![], outputs: vec![], width: 1, has_categories: false }
    }

    /// The number of nodes, leaves included.
    pub fn n_nodes(&self) -> usize {
        self.nodes.len()
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        let lists = [size_of_val(&*self.nodes), size_of_val(&*self.covers), size_of_val(&*self.listed)];
        size_of::<Self>() + lists.iter().sum::<usize>() + size_of_val(&*self.outputs)
    }

    /// The columns that a row must have.
    pub fn width(&self) -> usize {
        self.width
    }

    /// A node's left child, which the right one follows, or `None` for a leaf.
    #[inline]
    pub fn left(&self, node: usize) -> Option<usize> {
        let step = self.nodes[node].step as usize;
        (step > 0).then_some(node + step)
    }

    /// The column that a split asks about.
    #[inline]
    pub fn column(&self, node: usize) -> usize {
        self.nodes[node].column()
    }

    /// The child that `row` goes to, or `None` for a leaf.
    #[inline]
    pub fn next(&self, node: usize, row: &[f64]) -> Option<usize> {
        let here = self.nodes[node];
        Some(self.left(node)? + usize::from(here.sends_right(row[here.column()], || &self.listed)))
    }

    /// The leaf that one row reaches.
    #[inline]
    pub fn leaf_of(&self, row: &[f64]) -> usize {
        let mut at = 0;
        while let Some(left) = self.left(at) {
            let (node, value) = (self.nodes[at], row[self.column(at)]);
            // A lone walk has nothing to overlap with, so it branches, and the CPU runs ahead on a guess.
            at = if value <= f64::from_bits(node.test) && !self.has_categories {
                left
            } else if !(value.is_nan() || self.has_categories) {
                left + 1
            } else {
                left + usize::from(node.sends_right(value, || &self.listed))
            };
        }
        at
    }

    /// The training rows that reached a node.
    #[inline]
    pub fn cover(&self, node: usize) -> Cover {
        self.covers[node]
    }

    /// A node's question, or `None` for a leaf.
    pub fn split(&self, node: usize) -> Option<Split> {
        self.left(node)?;
        let Node { test, column, .. } = self.nodes[node];
        let test = match column & (MASK | LIST) {
            0 => Test::Above(f64::from_bits(test)),
            MASK => Test::Among((0..64).filter(|code| test >> code & 1 == 1).collect()),
            _ => Test::Among(self.listed[span(test)].to_vec()),
        };
        Some(Split { column: self.column(node), test, missing_right: column & MISSING_RIGHT != 0 })
    }

    /// Calls `visit` with the index and amount of each of a leaf's outputs.
    #[inline]
    pub fn for_outputs(&self, leaf: usize, visit: impl FnMut(usize, f64)) {
        self.for_outputs_of(self.nodes[leaf].test, visit);
    }

    #[inline(always)]
    pub(super) fn for_outputs_of(&self, test: u64, mut visit: impl FnMut(usize, f64)) {
        let span = span(test ^ LEAF);
        // An empty span stands for an amount of 1 at its start, which is every leaf of one class.
        if span.is_empty() {
            return visit(span.start, 1.0);
        }
        self.outputs[span].iter().for_each(|&(index, amount)| visit(index as usize, amount));
    }

    /// The indices that the leaves' outputs lie in.
    pub fn output_range(&self) -> Range<usize> {
        let (mut start, mut end) = (usize::MAX, 0);
        for leaf in self.nodes.iter().filter(|node| node.step == 0) {
            self.for_outputs_of(leaf.test, |index, _| {
                (start, end) = (start.min(index), end.max(index.saturating_add(1)))
            });
        }
        start..end
    }

    /// Each node's distance from the root.
    pub fn depths(&self) -> Vec<usize> {
        let mut depths = vec![0; self.n_nodes()];
        for node in 0..self.n_nodes() {
            if let Some(left) = self.left(node) {
                let below = depths[node] + 1;
                depths[left..left + 2].fill(below);
            }
        }
        depths
    }

    /// Gives a leaf its outputs, of which there must be from 1 to 65,536.
    pub fn set_outputs(&mut self, leaf: usize, outputs: impl IntoIterator<Item = (u32, f64)>) {
        let start = self.outputs.len();
        self.outputs.extend(outputs);
        let count = self.outputs.len() - start;
        assert!(self.nodes[leaf].step == 0 && (1..=1 << 16).contains(&count) && self.outputs.len() <= MOST);
        self.nodes[leaf].test = match self.outputs[start..] {
            [(index, 1.0)] => {
                self.outputs.pop();
                LEAF | u64::from(index)
            }
            _ => LEAF | (count as u64) << 32 | start as u64,
        };
    }

    /// Gives a leaf a question and two new leaves, and returns the left one.
    pub fn branch(&mut self, node: usize, split: &Split, gain: f32, children: [Cover; 2]) -> usize {
        let left = self.n_nodes();
        assert!(split.column <= COLUMN as usize && left + 2 <= MOST);
        let (test, kind) = match &split.test {
            Test::Above(threshold) => (threshold.to_bits(), 0),
            Test::Among(codes) if codes.iter().all(|&code| code < 64) => {
                (codes.iter().fold(0, |mask, code| mask | 1 << code), MASK)
            }
            Test::Among(codes) => {
                let start = self.listed.len() as u64;
                self.listed.extend(codes);
                assert!(self.listed.len() <= MOST);
                ((codes.len() as u64) << 32 | start, LIST)
            }
        };
        let column = split.column as u32 | kind | if split.missing_right { MISSING_RIGHT } else { 0 };
        self.nodes[node] = Node { test, column, step: (left - node) as u32 };
        self.covers[node].gain = gain;
        self.nodes.extend([Node::BLANK; 2]);
        self.covers.extend(children);
        self.width = self.width.max(split.column + 1);
        self.has_categories |= kind != 0;
        left
    }

    /// Moves the threshold of a split of numbers.
    pub fn set_threshold(&mut self, node: usize, threshold: f64) {
        let node = &mut self.nodes[node];
        assert!(node.step > 0 && node.column & (MASK | LIST) == 0);
        node.test = threshold.to_bits();
    }

    /// Replaces a leaf by a copy of `other`. Where `cut` gives outputs for one of the other tree's nodes,
    /// the copy has a leaf that holds them.
    pub fn graft(
        &mut self,
        leaf: usize,
        other: &Self,
        mut cut: impl FnMut(usize) -> Option<Vec<(u32, f64)>>,
    ) {
        let (mut pending, mut outputs) = (vec![(0, leaf)], vec![]);
        while let Some((from, to)) = pending.pop() {
            if let Some(outputs) = cut(from) {
                self.set_outputs(to, outputs);
            } else if let Some((left, split)) = other.left(from).zip(other.split(from)) {
                let children = [left, left + 1].map(|child| Cover { gain: 0.0, ..other.cover(child) });
                let copy = self.branch(to, &split, other.cover(from).gain, children);
                pending.extend([(left + 1, copy + 1), (left, copy)]);
            } else {
                other.for_outputs(from, |index, amount| outputs.push((index as u32, amount)));
                self.set_outputs(to, outputs.drain(..));
            }
        }
    }

    /// Makes room for a tree of this many leaves.
    pub fn reserve(&mut self, leaves: usize) {
        self.nodes.reserve(2 * leaves);
        self.covers.reserve(2 * leaves);
    }

    /// Gives back the room that was not needed.
    pub fn shrink(&mut self) {
        self.nodes.shrink_to_fit();
        self.covers.shrink_to_fit();
        self.outputs.shrink_to_fit();
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(with = "packed")]
    tests: Vec<u64>,
    #[serde(with = "packed")]
    columns: Vec<u32>,
    #[serde(with = "packed")]
    steps: Vec<u32>,
    #[serde(with = "packed")]
    weights: Vec<f64>,
    #[serde(with = "packed")]
    rows: Vec<u32>,
    #[serde(with = "packed")]
    gains: Vec<f32>,
    #[serde(with = "packed")]
    listed: Vec<u32>,
    #[serde(with = "packed")]
    indices: Vec<u32>,
    #[serde(with = "packed")]
    amounts: Vec<f64>,
}

impl From<Tree> for Stored {
    fn from(tree: Tree) -> Self {
        Self {
            tests: tree.nodes.iter().map(|node| node.test).collect(),
            columns: tree.nodes.iter().map(|node| node.column).collect(),
            steps: tree.nodes.iter().map(|node| node.step).collect(),
            weights: tree.covers.iter().map(|cover| cover.weight).collect(),
            rows: tree.covers.iter().map(|cover| cover.rows).collect(),
            gains: tree.covers.iter().map(|cover| cover.gain).collect(),
            listed: tree.listed,
            indices: tree.outputs.iter().map(|output| output.0).collect(),
            amounts: tree.outputs.iter().map(|output| output.1).collect(),
        }
    }
}

impl TryFrom<Stored> for Tree {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let Stored { tests, columns, steps, weights, rows, gains, listed, indices, amounts } = stored;
        let count = tests.len();
        let lengths = [columns.len(), steps.len(), weights.len(), rows.len(), gains.len()];
        if count == 0 || lengths != [count; 5] || indices.len() != amounts.len() {
            return Err("a tree's arrays differ in length");
        }
        let sound = weights.iter().all(|&weight| weight.is_finite() && weight > 0.0)
            && gains.iter().all(|&gain| gain.is_finite() && gain >= 0.0)
            && amounts.iter().all(|amount| amount.is_finite());
        if !sound {
            return Err("a tree holds a number out of range");
        }
        let nodes: Vec<Node> =
            (0..count).map(|at| Node { test: tests[at], column: columns[at], step: steps[at] }).collect();
        let mut reached = vec![false; count];
        reached[0] = true;
        // Spans are counted too, since overlapping ones would make a small file slow to use.
        let (mut codes, mut outputs) = (0_usize, 0_usize);
        for (at, node) in nodes.iter().enumerate() {
            let fits = if node.step == 0 {
                let span = span(node.test ^ LEAF);
                outputs = outputs.saturating_add(span.len());
                node.column == 0 && node.test & LEAF == LEAF && (span.is_empty() || span.end <= amounts.len())
            } else {
                let listing = if node.column & LIST == 0 { 0..0 } else { span(node.test) };
                codes = codes.saturating_add(listing.len());
                let children = reached[at..].get_mut(node.step as usize..).and_then(<[_]>::first_chunk_mut);
                children.is_some_and(|children| std::mem::replace(children, [true; 2]) == [false; 2])
                    && node.column & (MASK | LIST) != MASK | LIST
                    && listing.end <= listed.len()
            };
            if !(fits && reached[at] && codes <= listed.len() && outputs <= amounts.len()) {
                return Err("a tree's nodes do not fit together");
            }
        }
        Ok(Self {
            covers: (0..count)
                .map(|at| Cover { weight: weights[at], rows: rows[at], gain: gains[at] })
                .collect(),
            width: nodes.iter().map(|node| node.column() + 1).max().unwrap_or(1),
            has_categories: nodes.iter().any(|node| node.column & (MASK | LIST) != 0),
            outputs: indices.into_iter().zip(amounts).collect(),
            nodes,
            listed,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_overflow_32_bits_are_refused() {
        let cover = Cover::new(1.0, 1);
        let split = Split { column: 0, test: Test::Among(vec![70]), missing_right: false };
        let mut tree = Tree::new(cover);
        tree.branch(0, &split, 0.0, [cover; 2]);
        tree.branch(1, &split, 0.0, [cover; 2]);
        tree.set_outputs(2, [(0, 0.5)]);
        let loaded = |damage: fn(&mut Stored)| {
            let mut stored = Stored::from(tree.clone());
            damage(&mut stored);
            Tree::try_from(stored)
        };
        assert!(loaded(|_| ()).is_ok());
        assert!(loaded(|stored| stored.steps[1] = u32::MAX).is_err());
        assert!(loaded(|stored| stored.tests[1] = 0xFFFF_FFFF_0000_0000).is_err());
        assert!(loaded(|stored| stored.tests[1] = 0xFFFF_FFFF_0000_0002).is_err());
        assert!(loaded(|stored| stored.tests[3] = LEAF | 0x2_FFFF_FFFE).is_err());
        assert!(loaded(|stored| stored.tests[3] = LEAF | 0xFFFF_FFFF).unwrap().output_range().end >= MOST);
    }
}
