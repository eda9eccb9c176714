//! A few hundred points, transposed so that one pass gives their kernel values with another point.

use std::ops::Range;

use foldhash::HashMap;

use super::{Kernel, Points, Precision, STRIP, Space, tile};
use crate::{
    dispatch,
    distance::{Metric, SparseRow},
    memory::Aligned,
    simd,
};

const MAX_POINTS: usize = 2048;
/// A sparse column that one point in this many has is quicker to read whole.
const FULL_SHARE: usize = 6;

/// Up to 2,048 points, stored column by column.
///
/// A kernel value has the same bits wherever its points stand in a panel or a span.
#[derive(Debug)]
pub struct Panel<T> {
    kernel: Kernel,
    factor: f64,
    stride: usize,
    layout: Layout<T>,
}

#[derive(Debug)]
enum Layout<T> {
    /// For each strip of points, each column's values.
    Dense {
        width: usize,
        strips: Aligned<T>,
        by_differences: bool,
    },
    Sparse(Box<Postings<T>>),
}

/// For each column in use, the points that have a value there.
#[derive(Debug)]
struct Postings<T> {
    lists: HashMap<u32, List>,
    cells: Vec<(u32, f64)>,
    /// Every point's value, zero or not, in each column that many of them have.
    full: Aligned<f64>,
    squares: Vec<f64>,
    width: usize,
    /// Between two points whose squares are both above this, a distance from inner products could cancel
    /// or overflow.
    far: f64,
    /// The points again, if any lies that far out.
    distant: Option<Points<T>>,
}

/// Where one column's values are: among the `full` ones, or else the `cells`.
#[derive(Debug, Default)]
struct List {
    start: usize,
    len: u32,
    is_full: bool,
}

impl<T: Precision> Panel<T> {
    /// Transposes `points`.
    pub fn new(space: &Space, points: &Points<T>) -> Self {
        assert!(points.len <= MAX_POINTS);
        let (stride, width) = (points.len.next_multiple_of(STRIP), space.dense_width());
        let layout = if space.sparse {
            Layout::Sparse(Box::new(Postings::new(space, points)))
        } else {
            let mut strips = Aligned::zeroed(stride * width);
            for (strip, rows) in strips.chunks_mut(STRIP * width).zip(points.dense.chunks(STRIP * width)) {
                transpose(rows, width, strip.as_chunks_mut::<STRIP>().0);
                if space.expands {
                    // A row [x, |x|², 1] times a point [-2z, 1, |z|²] is their squared distance.
                    strip[..STRIP * space.width].iter_mut().for_each(|value| *value *= T::from_f64(-2.0));
                    strip[STRIP * space.width..].rotate_left(STRIP);
                }
            }
            Layout::Dense { width, strips, by_differences: space.kernel.is_radial() && !space.expands }
        };
        Self { kernel: space.kernel, factor: space.factor, stride, layout }
    }

    /// The number of points, padded to whole strips.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Writes a row of [`stride`](Self::stride) kernel values for each of `points` in `span`. The
    /// padding holds values that mean nothing.
    pub fn values(&self, points: &Points<T>, span: Range<usize>, out: &mut [T]) {
        T::panel_values(self, points, span, out);
    }

    pub(super) fn compute(&self, points: &Points<T>, span: Range<usize>, out: &mut [T]) {
        let out = &mut out[..span.len() * self.stride];
        match &self.layout {
            Layout::Dense { width, strips, by_differences } => {
                let (rows, factor) =
                    (&points.dense[span.start * width..span.end * width], T::from_f64(self.factor));
                match by_differences {
                    true => {
                        dispatch!(simd => tile::measure::<_, T, true>(simd, strips, rows, *width, factor, out))
                    }
                    false => {
                        dispatch!(simd => tile::measure::<_, T, false>(simd, strips, rows, *width, factor, out))
                    }
                }
            }
            Layout::Sparse(postings) => {
                let sums = &mut [0.0; MAX_POINTS][..self.stride];
                for (point, out) in span.zip(out.chunks_exact_mut(self.stride)) {
                    simd::vectorize(
                        #[inline(always)]
                        |_| {
                            postings.products(points.cells(point), sums);
                            if self.kernel.is_radial() {
                                postings.to_distances(points, point, sums);
                            }
                            write_scaled(sums, self.factor, out);
                        },
                    );
                }
            }
        }
        dispatch!(simd => tile::finish(simd, self.kernel, out));
    }
}

/// Copies rows into the lanes of a strip, a few columns at a time so that both sides stay in cache.
fn transpose<T: Copy>(rows: &[T], width: usize, strip: &mut [[T; STRIP]]) {
    const BAND: usize = 16;
    let (bands, rest) = strip.as_chunks_mut::<BAND>();
    for (at, band) in bands.iter_mut().enumerate() {
        for (lane, row) in (0..STRIP).zip(rows.chunks_exact(width)) {
            band.iter_mut().zip(&row.as_chunks::<BAND>().0[at]).for_each(|(to, &from)| to[lane] = from);
        }
    }
    for (lane, row) in (0..STRIP).zip(rows.chunks_exact(width)) {
        rest.iter_mut().zip(row.as_chunks::<BAND>().1).for_each(|(to, &from)| to[lane] = from);
    }
}

#[inline(always)]
fn write_scaled<T: Precision>(sums: &[f64], factor: f64, out: &mut [T]) {
    out.iter_mut().zip(sums).for_each(|(out, sum)| *out = T::from_f64(factor * sum));
}

impl<T: Precision> Postings<T> {
    fn new(space: &Space, points: &Points<T>) -> Self {
        let (stride, mut lists) = (points.len.next_multiple_of(STRIP), HashMap::<u32, List>::default());
        let columns = (0..points.len).flat_map(|point| points.cells(point).0);
        lists.reserve(columns.clone().count().min(space.width) / 2);
        columns.for_each(|&column| lists.entry(column).or_default().len += 1);
        let (mut n_cells, mut n_full) = (0, 0);
        for list in lists.values_mut() {
            list.is_full = FULL_SHARE * list.len as usize >= stride;
            let (next, room) =
                if list.is_full { (&mut n_full, stride) } else { (&mut n_cells, list.len as usize) };
            (list.start, list.len) = (*next, 0);
            *next += room;
        }
        let (mut cells, mut full) = (vec![(0, 0.0); n_cells], Aligned::zeroed(n_full));
        for point in 0..points.len {
            let (columns, values) = points.cells(point);
            for (column, &value) in columns.iter().zip(values) {
                let list = lists.get_mut(column).expect("every column was counted");
                match list.is_full {
                    true => full[list.start + point] = value,
                    false => cells[list.start + list.len as usize] = (point as u32, value),
                }
                list.len += 1;
            }
        }
        let far = (1e4 / space.factor).min(1e300);
        let is_distant = space.kernel.is_radial() && points.squares.iter().any(|&square| square > far);
        let mut squares = points.squares.clone();
        squares.resize(stride, 0.0);
        let distant = is_distant.then(|| points.clone());
        Self { lists, cells, full, squares, width: space.width, far, distant }
    }

    /// Both kinds of list round alike, so a product does not depend on the other points.
    #[inline(always)]
    fn products(&self, (columns, values): SparseRow<'_>, sums: &mut [f64]) {
        const BATCH: usize = 32;
        sums.fill(0.0);
        for (columns, values) in columns.chunks(BATCH).zip(values.chunks(BATCH)) {
            // Lookups that follow one another wait for memory together.
            let mut found = [None; BATCH];
            for (found, column) in found.iter_mut().zip(columns) {
                *found = self.lists.get(column).inspect(|list| simd::prefetch(&self.cells, list.start));
            }
            for (list, &value) in found.iter().zip(values) {
                match list {
                    Some(list) if list.is_full => {
                        let others = &self.full[list.start..];
                        sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += value * other);
                    }
                    Some(list) => {
                        for &(point, other) in &self.cells[list.start..][..list.len as usize] {
                            sums[point as usize] += value * other;
                        }
                    }
                    None => {}
                }
            }
        }
    }

    #[inline(always)]
    fn to_distances(&self, points: &Points<T>, point: usize, products: &mut [f64]) {
        let square = points.squares[point];
        for (product, other) in products.iter_mut().zip(&self.squares) {
            let distance = (square + other) - 2.0 * *product;
            *product = if distance < 0.0 { 0.0 } else { distance };
        }
        // Each pair decides for itself, or its bits would depend on what else is in the panel.
        let Some(own) = self.distant.as_ref().filter(|_| square > self.far) else { return };
        for (other, distance) in products[..own.len].iter_mut().enumerate() {
            let trusted = *distance > 1e-4 * (square + self.squares[other]);
            if !trusted && self.squares[other] > self.far {
                *distance = Metric::Euclidean.sparse_key(points.cells(point), own.cells(other), self.width);
            }
        }
    }
}
