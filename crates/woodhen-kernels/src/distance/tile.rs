//! The keys of every pair from two blocks of rows.

use fearless_simd::{f64x8, prelude::*};

use super::{
    Metric,
    formula::{Formula, LANES, with_formula},
    pair::{self, Pair},
};
use crate::{
    dispatch,
    matrix::{Float, Matrix, Sparse},
    with_floats,
};

/// One column of eight rows.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Cells([f64; LANES]);

/// Some rows, laid out for [`Metric::keys`]. Blocks of 64 to 256 rows keep a tile in the cache.
/// Sparse rows stay sparse. Loading other rows reuses the memory.
///
/// ```
/// use woodhen_kernels::{distance::{Block, Metric}, matrix::Dense};
///
/// let points = Dense::new(vec![0.0, 0.0, 3.0, 4.0, 6.0, 8.0], 3, 2).into();
/// let mut tile = [0.0; 6];
/// Metric::Euclidean.distances(&Block::new(&points, 0..2), &Block::new(&points, 0..3), &mut tile);
/// assert_eq!(tile, [0.0, 5.0, 10.0, 5.0, 0.0, 5.0]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Block {
    len: usize,
    width: usize,
    /// Panels of eight dense rows, with the columns in the order that the formulas take them.
    panels: Vec<Cells>,
    sparse: Option<(Sparse, Vec<usize>)>,
}

/// The columns, partial sum by partial sum.
fn formula_order(width: usize) -> impl Iterator<Item = usize> {
    (0..LANES).flat_map(move |lane| (lane..width).step_by(LANES))
}

impl Block {
    /// The given rows of a matrix.
    pub fn new(matrix: &Matrix, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut block = Self::default();
        block.load(matrix, rows);
        block
    }

    /// Replaces the contents by the given rows of a matrix.
    pub fn load(&mut self, matrix: &Matrix, rows: impl IntoIterator<Item = usize>) {
        let width = matrix.n_columns();
        match matrix {
            Matrix::Dense(dense) => {
                with_floats!(dense.values(), values => self.load_values(values, width, rows));
            }
            Matrix::Sparse(sparse) => {
                let rows = Vec::from_iter(rows);
                (self.len, self.width) = (rows.len(), width);
                self.sparse = Some((sparse.clone(), rows));
            }
        }
    }

    /// Replaces the contents by the given rows of row-major `values`.
    pub fn load_values<T: Float>(
        &mut self,
        values: &[T],
        width: usize,
        rows: impl IntoIterator<Item = usize>,
    ) {
        (self.len, self.width, self.sparse) = (0, width, None);
        for row in rows {
            let end = (self.len / LANES + 1) * width;
            if self.panels.len() < end {
                self.panels.resize(end, Cells::default());
            }
            self.len += 1;
            self.set_row(self.len - 1, &values[row * width..][..width]);
        }
    }

    /// Replaces one of its dense rows.
    #[inline]
    pub fn set_row<T: Float>(&mut self, place: usize, row: &[T]) {
        assert!(place < self.len && row.len() == self.width);
        let (panel, mut at) = (&mut self.panels[place / LANES * row.len()..][..row.len()], 0);
        for lane in 0..LANES.min(row.len()) {
            let mut column = lane;
            while column < row.len() {
                panel[at].0[place % LANES] = row[column].to_f64();
                (column, at) = (column + LANES, at + 1);
            }
        }
    }

    /// Drops the last of its dense rows.
    pub fn pop(&mut self) {
        assert!(self.sparse.is_none() && self.len > 0);
        self.len -= 1;
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn panel_of(&self, row: usize) -> &[Cells] {
        &self.panels[row / LANES * self.width..][..self.width]
    }

    fn dense_row(&self, row: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.width];
        for (column, cells) in formula_order(self.width).zip(self.panel_of(row)) {
            values[column] = cells.0[row % LANES];
        }
        values
    }
}

impl Metric {
    /// Writes the key of row `i` of `a` and row `j` of `b` to `tile[i * b.len() + j]`, on this thread.
    ///
    /// # Panics
    /// If the blocks differ in width, one alone is sparse, or the tile has another size.
    pub fn keys(&self, a: &Block, b: &Block, tile: &mut [f64]) {
        assert!(a.width == b.width && tile.len() == a.len * b.len);
        match (&a.sparse, &b.sparse) {
            (None, None) => {
                with_formula!(self, formula => dispatch!(simd => dense_tile(simd, formula, a, b, tile)));
                if matches!(self, Self::Minkowski(_)) {
                    for (at, key) in tile.iter_mut().enumerate().filter(|(_, key)| key.is_nan()) {
                        *key = pair::key(self, &RowAndPlace(&a.dense_row(at / b.len), b, at % b.len));
                    }
                }
            }
            (Some((a_matrix, a_rows)), Some((b_matrix, b_rows))) => {
                for (keys, &i) in tile.chunks_mut(b.len.max(1)).zip(a_rows) {
                    for (key, &j) in keys.iter_mut().zip(b_rows) {
                        *key = self.sparse_key(a_matrix.row(i), b_matrix.row(j), a.width);
                    }
                }
            }
            _ => panic!("a tile needs two dense blocks or two sparse ones"),
        }
    }

    /// Writes the key from a dense row to each row of a dense block, without allocating.
    ///
    /// # Panics
    /// If the widths differ, the block is sparse, or `keys` has another length than the block.
    pub fn keys_from(&self, row: &[f64], block: &Block, keys: &mut [f64]) {
        assert!(row.len() == block.width && keys.len() == block.len && block.sparse.is_none());
        with_formula!(self, formula => dispatch!(simd => row_tile(simd, formula, row, block, keys)));
        if matches!(self, Self::Minkowski(_)) {
            for (place, key) in keys.iter_mut().enumerate().filter(|(_, key)| key.is_nan()) {
                *key = pair::key(self, &RowAndPlace(row, block, place));
            }
        }
    }

    /// As [`keys`](Self::keys), but writes distances.
    pub fn distances(&self, a: &Block, b: &Block, tile: &mut [f64]) {
        self.keys(a, b, tile);
        if matches!(self, Self::Euclidean) {
            dispatch!(_ => tile.iter_mut().for_each(|key| *key = key.sqrt()));
        }
    }
}

/// The rows of `a` that meet a panel of `b` together, so that their sums overlap in time.
const TOGETHER: usize = 4;

#[inline(always)]
fn dense_tile<S: Simd>(simd: S, formula: impl Formula, a: &Block, b: &Block, tile: &mut [f64]) {
    let (width, zeros) = (a.width, [[f64x8::splat(simd, 0.0); 3]; TOGETHER]);
    for first in (0..a.len).step_by(TOGETHER) {
        let (a_panel, half) = (a.panel_of(first), first % LANES / TOGETHER);
        for start in (0..b.len).step_by(LANES) {
            let b_panel = b.panel_of(start);
            let (mut totals, mut partials) = (zeros, zeros);
            let mut column = 0;
            for (a_cells, b_cells) in a_panel.iter().zip(b_panel) {
                let b_cells = f64x8::load_array_ref(simd, &b_cells.0);
                for (partial, &a) in partials.iter_mut().zip(&a_cells.0.as_chunks::<TOGETHER>().0[half]) {
                    let terms = formula.terms(
                        f64x8::splat(simd, a),
                        b_cells,
                        #[inline(always)]
                        |table| f64x8::splat(simd, table[column]),
                    );
                    *partial = formula.merge(*partial, terms);
                }
                column += LANES;
                if column >= width {
                    for (total, partial) in totals.iter_mut().zip(partials) {
                        *total = formula.merge(*total, partial);
                    }
                    (partials, column) = (zeros, column % LANES + 1);
                }
            }
            for (offset, sums) in totals.iter().enumerate() {
                if first + offset < a.len {
                    store(formula.keys(*sums, width), &mut tile[(first + offset) * b.len..][start..b.len]);
                }
            }
        }
    }
}

/// Writes as many of the keys as there is room for.
#[inline(always)]
fn store(keys: [f64; LANES], out: &mut [f64]) {
    /// Were it inlined, both cases would become one call that copies any length.
    #[cold]
    #[inline(never)]
    fn store_some(keys: [f64; LANES], out: &mut [f64]) {
        out.copy_from_slice(&keys[..out.len()]);
    }
    match out.first_chunk_mut() {
        Some(whole) => *whole = keys,
        None => store_some(keys, out),
    }
}

#[inline(always)]
fn row_tile<S: Simd>(simd: S, formula: impl Formula, row: &[f64], block: &Block, keys: &mut [f64]) {
    let mut first = 0;
    while first + (TOGETHER - 1) * LANES < block.len {
        meet_panels::<S, TOGETHER>(simd, formula, row, block, first, keys);
        first += TOGETHER * LANES;
    }
    while first < block.len {
        meet_panels::<S, 1>(simd, formula, row, block, first, keys);
        first += LANES;
    }
}

/// Writes the keys from a row to those of `N` panels, of which `first` is the first.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "counted loops unroll into registers")]
fn meet_panels<S: Simd, const N: usize>(
    simd: S,
    formula: impl Formula,
    row: &[f64],
    block: &Block,
    first: usize,
    keys: &mut [f64],
) {
    let (width, zeros) = (row.len(), [[f64x8::splat(simd, 0.0); 3]; N]);
    let (mut panels, mut totals, mut partials, mut column) = ([&block.panels[..0]; N], zeros, zeros, 0);
    for panel in 0..N {
        panels[panel] = &block.panel_of(first + panel * LANES)[..width];
    }
    for at in 0..width {
        let value = f64x8::splat(simd, row[column]);
        for panel in 0..N {
            let terms = formula.terms(
                value,
                f64x8::load_array_ref(simd, &panels[panel][at].0),
                #[inline(always)]
                |table| f64x8::splat(simd, table[column]),
            );
            partials[panel] = formula.merge(partials[panel], terms);
        }
        column += LANES;
        if column >= width {
            for panel in 0..N {
                totals[panel] = formula.merge(totals[panel], partials[panel]);
            }
            (partials, column) = (zeros, column % LANES + 1);
        }
    }
    for panel in 0..N {
        store(formula.keys(totals[panel], width), &mut keys[first + panel * LANES..]);
    }
}

/// A dense row, and the row at a place in a block.
struct RowAndPlace<'a>(&'a [f64], &'a Block, usize);

impl Pair for RowAndPlace<'_> {
    fn evaluate(&self, formula: impl Formula) -> f64 {
        let (Self(row, block, place), mut partials) = (self, [[0.0; 3]; LANES]);
        for (column, cells) in formula_order(row.len()).zip(block.panel_of(*place)) {
            let terms = formula.terms(row[column], cells.0[place % LANES], |table| table[column]);
            partials[column % LANES] = formula.merge(partials[column % LANES], terms);
        }
        formula.key(partials.into_iter().fold([0.0; 3], |total, sums| formula.merge(total, sums)), row.len())
    }
}
