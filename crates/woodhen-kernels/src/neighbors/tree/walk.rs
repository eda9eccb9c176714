//! Walks a kd-tree from the leaf nearest a query outwards.
//!
//! A node is skipped on the key of the nearest point of its box. Rounding is monotonic and the
//! formula's order is fixed, so that key is never above the key of a row inside.

use fearless_simd::{f64x8, prelude::*};

use super::{KdTree, LEAF_ROWS, MAX_DEPTH, Points, Stored};
use crate::{
    dispatch,
    distance::{
        Metric,
        formula::{Formula, LANES, Largest, Magnitudes, Squares, load},
    },
    matrix::{Float, Floats},
    neighbors::pick::pick,
    number::Number,
    simd::set_bits,
};

/// Steers [`KdTree::walk`] and receives its rows. Mark the methods `#[inline(always)]`.
pub trait Visitor {
    /// No row with a larger key is wanted. It may only fall during a walk.
    fn bound(&self) -> f64;

    /// Receives the row at a position, once. Its key was within the bound when its leaf was
    /// reached, and may not be any more.
    fn visit(&mut self, position: usize, key: f64);

    /// Whether a node may hold a row that is wanted.
    #[inline(always)]
    fn enters(&self, _node: usize) -> bool {
        true
    }

    /// `k`, if any `k` rows make all farther ones unwanted. The walk can then pass on fewer.
    #[inline(always)]
    fn keeps_nearest(&self) -> Option<usize> {
        None
    }
}

impl KdTree {
    /// Shows `visitor` every row that it wants, nearer leaves first, on this thread.
    ///
    /// # Panics
    /// If the query has another width, or the metric is cosine, Hamming or Gower.
    pub fn walk(&self, metric: &Metric, query: &[f64], visitor: &mut impl Visitor) {
        assert_eq!(query.len(), self.width);
        match metric {
            Metric::Euclidean => self.walk_by(Squares, query, visitor),
            Metric::Manhattan => self.walk_by(Magnitudes, query, visitor),
            Metric::Chebyshev => self.walk_by(Largest, query, visitor),
            Metric::Minkowski(_) => self.walk_by_minkowski(metric, query, visitor),
            Metric::Cosine | Metric::Hamming | Metric::Gower(_) => panic!("a tree cannot serve {metric:?}"),
        }
    }

    fn walk_by_minkowski(&self, metric: &Metric, query: &[f64], visitor: &mut dyn Visitor) {
        self.walk_by(Largest, query, &mut Refined { tree: self, metric, query, visitor });
    }

    fn walk_by(&self, formula: impl Formula, query: &[f64], visitor: &mut impl Visitor) {
        match &self.points {
            Stored::F32(points) => {
                dispatch!(simd => Walk { simd, formula, points, query }.run(self, visitor))
            }
            Stored::F64(points) => {
                dispatch!(simd => Walk { simd, formula, points, query }.run(self, visitor))
            }
        }
    }
}

/// No Minkowski distance is below Chebyshev's, so a walk by that finds every candidate.
struct Refined<'a> {
    tree: &'a KdTree,
    metric: &'a Metric,
    query: &'a [f64],
    visitor: &'a mut dyn Visitor,
}

impl Visitor for Refined<'_> {
    fn bound(&self) -> f64 {
        // The margin covers the rounding of the powers and the root.
        self.visitor.bound() * (1.0 + 1e-9)
    }

    fn visit(&mut self, position: usize, largest_gap: f64) {
        if largest_gap <= self.bound() {
            let point = &mut [0.0; KdTree::MAX_COLUMNS][..self.query.len()];
            self.tree.read_point(position, point);
            let key = self.metric.key(Floats::F64(self.query), Floats::F64(point));
            if key <= self.visitor.bound() {
                self.visitor.visit(position, key);
            }
        }
    }

    fn enters(&self, node: usize) -> bool {
        self.visitor.enters(node)
    }
}

struct Walk<'a, S, F, T> {
    simd: S,
    formula: F,
    points: &'a Points<T>,
    query: &'a [f64],
}

/// The vectors of rows whose sums are held in registers together.
const VECTORS: usize = 4;

impl<S: Simd, F: Formula, T: Float> Walk<'_, S, F, T> {
    #[inline(always)]
    fn run(&self, tree: &KdTree, visitor: &mut impl Visitor) {
        // The far children passed on the way down, each with the key of its splitting plane.
        let (mut waiting, mut planes, mut n_waiting) = ([0_u32; MAX_DEPTH], [0.0; MAX_DEPTH], 1);
        while n_waiting > 0 {
            n_waiting -= 1;
            let mut at = waiting[n_waiting] as usize;
            if planes[n_waiting] > visitor.bound() || self.key_of_box(at) > visitor.bound() {
                continue;
            }
            while visitor.enters(at) {
                let node = &tree.nodes[at];
                if node.to_second == 0 {
                    let mut start = node.start as usize;
                    while start < node.end as usize {
                        self.search_leaf(start, LEAF_ROWS.min(node.end as usize - start), visitor);
                        start += LEAF_ROWS;
                    }
                    break;
                }
                let (value, first, second) =
                    (self.query[node.column as usize], at + 1, at + node.to_second as usize);
                at = std::hint::select_unpredictable(value < node.split, first, second);
                (waiting[n_waiting], planes[n_waiting]) =
                    ((first + second - at) as u32, self.term(value, node.split));
                n_waiting += 1;
            }
        }
    }

    #[inline(always)]
    fn term<N: Number>(&self, a: N, b: N) -> N {
        self.formula.terms(a, b, |_| a)[0]
    }

    #[inline(always)]
    fn merge<N: Number>(&self, a: N, b: N) -> N {
        self.formula.merge([a; 3], [b; 3])[0]
    }

    #[inline(always)]
    fn key_of_box(&self, node: usize) -> f64 {
        let width = self.query.len();
        let sides = &self.points.boxes[node * width..][..width];
        let term = |column: usize| {
            let (value, [least, greatest]) = (self.query[column], sides[column]);
            self.term(value, value.larger(least.to_f64()).smaller(greatest.to_f64()))
        };
        let mut key = 0.0;
        for lane in 0..width.min(LANES) {
            let partial =
                if lane + LANES < width { self.merge(term(lane), term(lane + LANES)) } else { term(lane) };
            key = self.merge(key, partial);
        }
        key
    }

    /// One column's terms for the rows from `start`.
    #[inline(always)]
    fn terms(&self, column: usize, start: usize) -> [f64x8<S>; VECTORS] {
        let cells = &self.points.columns[column * self.points.stride + start..][..VECTORS * LANES];
        let mut terms = [f64x8::splat(self.simd, self.query[column]); VECTORS];
        for (term, cells) in terms.iter_mut().zip(cells.as_chunks::<LANES>().0) {
            *term = self.term(*term, load(self.simd, cells));
        }
        terms
    }

    #[inline(always)]
    fn keys(&self, start: usize) -> [f64x8<S>; VECTORS] {
        let (width, mut keys) = (self.query.len(), [f64x8::splat(self.simd, 0.0); VECTORS]);
        for lane in 0..width.min(LANES) {
            let mut partials = self.terms(lane, start);
            if lane + LANES < width {
                for (partial, term) in partials.iter_mut().zip(self.terms(lane + LANES, start)) {
                    *partial = self.merge(*partial, term);
                }
            }
            for (key, partial) in keys.iter_mut().zip(partials) {
                *key = self.merge(*key, partial);
            }
        }
        keys
    }

    #[inline(always)]
    fn search_leaf(&self, start: usize, len: usize, visitor: &mut impl Visitor) {
        let mut keys = [[f64::INFINITY; LANES]; LEAF_ROWS / LANES];
        for (half, keys) in keys.as_chunks_mut::<VECTORS>().0.iter_mut().enumerate() {
            if half * VECTORS * LANES < len {
                for (keys, computed) in keys.iter_mut().zip(self.keys(start + half * VECTORS * LANES)) {
                    computed.store_array(keys);
                }
            }
        }
        let keys = bytemuck::cast_ref(&keys);
        for place in set_bits(pick(self.simd, keys, len, visitor.bound(), visitor.keeps_nearest())) {
            visitor.visit(start + place, keys[place]);
        }
    }
}
