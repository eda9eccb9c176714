//! The few nearest points to each of a tree's own points, a leaf at a time.
//!
//! A leaf's points share one walk, and lie across the lanes of vectors. A candidate is one number, its key
//! with the low half replaced by its position, so keeping the best takes only minima and maxima.

use fearless_simd::{f64x8, prelude::*, u64x8};
use rayon::prelude::*;

use super::{KdTree, LEAF_ROWS, MAX_DEPTH, Points, Stored};
use crate::{
    dispatch,
    distance::{
        Metric,
        formula::{Formula, LANES, Largest, Magnitudes, Squares, load},
    },
    matrix::Float,
    simd::set_bits,
    watch::{Cancelled, Watch},
};

/// The places in a [`Near`].
pub(in crate::neighbors) const KEPT: usize = 8;
const POSITION: u64 = u32::MAX as u64;

/// Some of a point's nearest, in order, perhaps with itself or repeats among them. No point that is not
/// listed has a key below the last.
#[derive(Clone, Copy)]
#[repr(C)]
pub(in crate::neighbors) struct Near {
    pub keys: [f64; KEPT],
    pub points: [u32; KEPT],
}

// SAFETY: it holds only numbers, for which all zeros is valid.
unsafe impl bytemuck::Zeroable for Near {}

impl KdTree {
    /// Each position's nearest, unless the metric has no vector formula. `watch` hears of each position.
    pub(in crate::neighbors) fn own_nearest(
        &self,
        metric: &Metric,
        watch: &dyn Watch,
    ) -> Option<Result<Vec<Near>, Cancelled>> {
        match metric {
            Metric::Euclidean => Some(self.own_nearest_by(Squares, watch)),
            Metric::Manhattan => Some(self.own_nearest_by(Magnitudes, watch)),
            Metric::Chebyshev => Some(self.own_nearest_by(Largest, watch)),
            _ => None,
        }
    }

    fn own_nearest_by(
        &self,
        formula: impl Formula + Sync,
        watch: &dyn Watch,
    ) -> Result<Vec<Near>, Cancelled> {
        let mut near = crate::memory::zeroed::<Near>(self.rows.len());
        let (mut rest, mut teams) = (&mut near[..], Vec::new());
        for leaf in self.nodes.iter().filter(|node| node.to_second == 0) {
            let own = rest.split_off_mut(..leaf.positions().len()).expect("leaves share out the positions");
            teams.extend(leaf.positions().step_by(LEAF_ROWS).zip(own.chunks_mut(LEAF_ROWS)));
        }
        teams.into_par_iter().try_for_each(|(first, out)| {
            match &self.points {
                Stored::F32(points) => {
                    dispatch!(simd => Team { simd, formula, tree: self, points, first }.run(out))
                }
                Stored::F64(points) => {
                    dispatch!(simd => Team { simd, formula, tree: self, points, first }.run(out))
                }
            }
            watch.advance(out.len())
        })?;
        Ok(near)
    }
}

/// A bit for each byte that is not zero.
#[inline(always)]
fn non_zero_bytes(bytes: u64) -> u64 {
    const LOW: u64 = u64::from_ne_bytes([0x7f; 8]);
    let tops = (((bytes & LOW) + LOW) | bytes) & !LOW;
    // The product gathers the eight top bits into the top byte.
    tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
}

/// The points from `first`, which lie in one leaf.
struct Team<'a, S, F, T> {
    simd: S,
    formula: F,
    tree: &'a KdTree,
    points: &'a Points<T>,
    first: usize,
}

/// The best candidates so far for one vector of points.
type Best<S> = [f64x8<S>; KEPT];

impl<S: Simd, F: Formula, T: Float> Team<'_, S, F, T> {
    #[inline(always)]
    fn run(&self, out: &mut [Near]) {
        let mut best = [[f64x8::splat(self.simd, f64::INFINITY); KEPT]; LEAF_ROWS / LANES];
        let best = &mut best[..out.len().div_ceil(LANES)];
        // Lanes past the last point want nothing.
        for lane in out.len()..best.len() * LANES {
            best[lane / LANES].iter_mut().for_each(|best| best[lane % LANES] = -1.0);
        }
        // Each waiting node, with a bit for each vector that wanted its parent.
        let (mut waiting, mut n_waiting) = ([(0, u8::MAX >> (8 - best.len())); MAX_DEPTH + 2], 1);
        while n_waiting > 0 {
            n_waiting -= 1;
            let (mut at, mut vectors) = waiting[n_waiting];
            vectors = self.wanting(at, vectors, best);
            if vectors == 0 {
                continue;
            }
            let node = &self.tree.nodes[at];
            if let Some(children) = self.tree.children(at) {
                let is_first = self.column(node.column as usize)[self.first].to_f64() < node.split;
                at = children[usize::from(!is_first)];
                waiting[n_waiting..][..2]
                    .copy_from_slice(&[(children[usize::from(is_first)], vectors), (at, vectors)]);
                n_waiting += 2;
                continue;
            }
            for vector in set_bits(vectors.into()) {
                for start in node.positions().step_by(LEAF_ROWS) {
                    self.meet(vector, start..node.positions().end.min(start + LEAF_ROWS), &mut best[vector]);
                }
            }
        }
        for (vector, (best, out)) in best.iter().zip(out.chunks_mut(LANES)).enumerate() {
            self.finish(vector, best, out);
        }
    }

    #[inline(always)]
    fn column(&self, column: usize) -> &[T] {
        &self.points.columns[column * self.points.stride..]
    }

    /// The keys from one vector of the team to `N` others, which `theirs` gives a column at a time.
    #[inline(always)]
    fn keys<const N: usize>(
        &self,
        vector: usize,
        theirs: impl Fn(usize, f64x8<S>) -> [f64x8<S>; N],
    ) -> [f64x8<S>; N] {
        let (width, mut keys) = (self.tree.width, [f64x8::splat(self.simd, 0.0); N]);
        for lane in 0..width.min(LANES) {
            let mut partials = self.terms(vector, lane, &theirs);
            if lane + LANES < width {
                partials = self.merged(partials, self.terms(vector, lane + LANES, &theirs));
            }
            keys = self.merged(keys, partials);
        }
        keys
    }

    #[inline(always)]
    fn terms<const N: usize>(
        &self,
        vector: usize,
        column: usize,
        theirs: &impl Fn(usize, f64x8<S>) -> [f64x8<S>; N],
    ) -> [f64x8<S>; N] {
        let ours = load(self.simd, &self.column(column)[self.first + vector * LANES..]);
        let mut terms = theirs(column, ours);
        for term in &mut terms {
            *term = self.formula.terms(ours, *term, |_| ours)[0];
        }
        terms
    }

    #[inline(always)]
    fn merged<const N: usize>(&self, mut sums: [f64x8<S>; N], more: [f64x8<S>; N]) -> [f64x8<S>; N] {
        for (sum, more) in sums.iter_mut().zip(more) {
            *sum = self.formula.merge([*sum; 3], [more; 3])[0];
        }
        sums
    }

    /// Those of `vectors` with a point that a node's box is near enough to.
    #[inline(always)]
    fn wanting(&self, node: usize, vectors: u8, best: &[Best<S>]) -> u8 {
        let (sides, mut wanting) = (&self.points.boxes[node * self.tree.width..], 0);
        for vector in set_bits(vectors.into()) {
            let [key] = self.keys(
                vector,
                #[inline(always)]
                |column, ours| [ours.max(sides[column][0].to_f64()).min(sides[column][1].to_f64())],
            );
            wanting |= u8::from(key.simd_le(best[vector][KEPT - 1]).any_true()) << vector;
        }
        wanting
    }

    #[inline(always)]
    fn meet(&self, vector: usize, positions: std::ops::Range<usize>, best: &mut Best<S>) {
        let (mut kept, mut passing) = (*best, 0_u64);
        let mut all = [std::mem::MaybeUninit::<[f64x8<S>; LANES]>::uninit(); LEAF_ROWS / LANES];
        for (nth, stored) in all[..positions.len().div_ceil(LANES)].iter_mut().enumerate() {
            let start = positions.start + nth * LANES;
            let keys: [_; LANES] = self.keys(
                vector,
                #[inline(always)]
                |column, ours| {
                    let mut theirs = [ours; LANES];
                    for (theirs, value) in theirs.iter_mut().zip(&self.column(column)[start..start + LANES]) {
                        *theirs = f64x8::splat(self.simd, value.to_f64());
                    }
                    theirs
                },
            );
            let mut lanes = [0; LANES];
            for (lanes, key) in lanes.iter_mut().zip(stored.write(keys)) {
                *lanes = key.simd_le(kept[KEPT - 1]).to_bitmask() as u8;
            }
            passing |= non_zero_bytes(u64::from_le_bytes(lanes)) << (nth * LANES);
        }
        for place in set_bits(passing & (u64::MAX >> (LEAF_ROWS - positions.len()))) {
            // SAFETY: a bit is set only after the keys that it stands for are written.
            let key = unsafe { all[place / LANES].assume_init_ref() }[place % LANES];
            let position = (positions.start + place) as u64;
            let mut candidate: f64x8<S> =
                ((key.min(f64::MAX).bitcast::<u64x8<S>>() & !POSITION) | position).bitcast();
            for kept in &mut kept {
                (*kept, candidate) = (kept.min(candidate), kept.max(candidate));
            }
        }
        *best = kept;
    }

    /// Gives the candidates their whole keys again. Any that is then above the last one's shortened key
    /// might have an unlisted rival, and makes way for the point itself.
    #[inline(always)]
    fn finish(&self, vector: usize, best: &Best<S>, out: &mut [Near]) {
        let own = u64x8::from_fn(self.simd, |lane| (self.first + vector * LANES + lane) as u64);
        let floor: f64x8<S> = (best[KEPT - 1].bitcast::<u64x8<S>>() & !POSITION).bitcast();
        let (mut before, mut is_unsorted) = (f64x8::splat(self.simd, 0.0), 0);
        for (place, packed) in best.iter().enumerate() {
            // An empty place names position 0, which is then a harmless repeat.
            let positions = packed.bitcast::<u64x8<S>>() & POSITION;
            let [keys] = self.keys(
                vector,
                #[inline(always)]
                |column, mut cells| {
                    for lane in 0..LANES {
                        cells[lane] = self.column(column)[positions[lane] as usize].to_f64();
                    }
                    [cells]
                },
            );
            let keys = keys.min(f64::MAX);
            let (positions, keys) = (keys.simd_le(floor).select(positions, own), keys.min(floor));
            is_unsorted |= keys.simd_lt(before).to_bitmask();
            before = keys;
            for (near, (key, position)) in
                out.iter_mut().zip(keys.to_array().into_iter().zip(positions.to_array()))
            {
                (near.keys[place], near.points[place]) = (key, position as u32);
            }
        }
        for (_, near) in out.iter_mut().enumerate().filter(|(lane, _)| is_unsorted >> lane & 1 == 1) {
            let mut entries: [_; KEPT] =
                std::array::from_fn(|place| (near.keys[place].to_bits(), near.points[place]));
            entries.sort_unstable();
            *near = Near {
                keys: entries.map(|entry| f64::from_bits(entry.0)),
                points: entries.map(|entry| entry.1),
            };
        }
    }
}
