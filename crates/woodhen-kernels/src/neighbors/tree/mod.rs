//! A kd-tree whose rows are stored column by column, so that a leaf is searched with vectors.

mod build;
mod own;
mod walk;

use std::ops::Range;

pub(super) use own::{KEPT, Near};
pub use walk::Visitor;

use crate::{
    distance::Metric,
    matrix::{Dense, Float, Floats},
    watch::{Cancelled, Watch},
};

/// A node with more rows is split, unless they are identical.
const LEAF_ROWS: usize = super::pick::KEYS;
/// No node is deeper, whatever the data.
const MAX_DEPTH: usize = 64;

/// A node of a [`KdTree`].
#[derive(Clone, Copy, Debug)]
pub struct Node {
    start: u32,
    end: u32,
    /// How far on the second child is; the first comes next. Zero in a leaf.
    to_second: u32,
    column: u32,
    /// Smaller values are in the first child.
    split: f64,
}

impl Node {
    /// The positions of its rows.
    #[inline(always)]
    pub fn positions(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The coordinates, in the float that they came in.
#[derive(Debug)]
struct Points<T> {
    /// One column after another, each padded so that a whole leaf's worth can be read anywhere.
    columns: Vec<T>,
    stride: usize,
    /// For each node, the least and greatest value in each column.
    boxes: Vec<[T; 2]>,
}

#[derive(Debug)]
enum Stored {
    F32(Points<f32>),
    F64(Points<f64>),
}

/// Dense rows, split again and again near the median of their widest column.
///
/// The tree keeps the rows in an order of its own, in which every node's rows are adjacent; a
/// *position* is a place in that order. It is the same on any number of threads.
#[derive(Debug)]
pub struct KdTree {
    width: usize,
    rows: Vec<u32>,
    nodes: Vec<Node>,
    points: Stored,
}

impl KdTree {
    /// The most columns that a tree takes.
    pub const MAX_COLUMNS: usize = 16;

    /// Whether a tree serves this metric, and is likely to beat a scan of so many rows and columns.
    pub fn pays(metric: &Metric, n_rows: usize, n_columns: usize) -> bool {
        // The leaves that a query meets nearly treble with each column, and a sketch makes a scan cheap.
        let spare_doublings = match metric {
            Metric::Euclidean => 3,
            Metric::Manhattan => 0,
            Metric::Chebyshev | Metric::Minkowski(_) => -4,
            Metric::Cosine | Metric::Hamming | Metric::Gower(_) => return false,
        };
        let least_rows = (1.5 * n_columns as f64 + f64::from(spare_doublings)).exp2();
        (1..=Self::MAX_COLUMNS).contains(&n_columns) && n_rows as f64 >= least_rows
    }

    /// Builds a tree, in parallel, over the given rows of a finite matrix, or over all of them.
    ///
    /// # Panics
    /// Unless there are 1 to [`MAX_COLUMNS`](Self::MAX_COLUMNS) columns and at most `u32::MAX` rows.
    pub fn new(matrix: &Dense, rows: Option<Vec<u32>>, watch: &dyn Watch) -> Result<Self, Cancelled> {
        let width = matrix.n_columns();
        assert!((1..=Self::MAX_COLUMNS).contains(&width));
        let n_rows = u32::try_from(matrix.n_rows()).expect("too many rows for a tree");
        let mut rows = rows.unwrap_or_else(|| (0..n_rows).collect());
        let mut nodes = Vec::new();
        let points = match matrix.values() {
            Floats::F32(values) => Stored::F32(build::build(values, width, &mut rows, &mut nodes, watch)?),
            Floats::F64(values) => Stored::F64(build::build(values, width, &mut rows, &mut nodes, watch)?),
        };
        Ok(Self { width, rows, nodes, points })
    }

    /// The matrix's row at each position.
    #[inline(always)]
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// The nodes. The root is first, and a node comes before its children.
    #[inline(always)]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The children of a node that is not a leaf.
    #[inline(always)]
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        let to_second = self.nodes[node].to_second as usize;
        (to_second > 0).then_some([node + 1, node + to_second])
    }

    /// Writes the row at a position into `out`, which has a place for every column.
    #[inline]
    pub fn read_point(&self, position: usize, out: &mut [f64]) {
        for (column, out) in out[..self.width].iter_mut().enumerate() {
            *out = match &self.points {
                Stored::F32(points) => points.columns[column * points.stride + position].to_f64(),
                Stored::F64(points) => points.columns[column * points.stride + position],
            };
        }
    }

    /// The first position of a small node on the way to `query`.
    pub(super) fn place_of(&self, query: &[f64]) -> usize {
        let mut at = 0;
        loop {
            let node = &self.nodes[at];
            if node.to_second == 0 || node.positions().len() <= 2 * LEAF_ROWS {
                return node.start as usize;
            }
            let is_first = query[node.column as usize] < node.split;
            at += std::hint::select_unpredictable(is_first, 1, node.to_second as usize);
        }
    }
}
