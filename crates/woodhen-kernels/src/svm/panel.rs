//! A few hundred points, transposed so that one pass gives their kernel values with another point.

use std::ops::Range;

use super::{Kernel, Points, Precision, STRIP, Space, tile};
use crate::{
    dispatch,
    distance::{Metric, SparseRow},
    memory::Aligned,
};

const MAX_POINTS: usize = 2048;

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
    Sparse(Postings<T>),
}

/// For each column in use, the points that have a value there.
#[derive(Debug)]
struct Postings<T> {
    columns: Vec<u32>,
    starts: Vec<usize>,
    cells: Vec<(u32, f64)>,
    squares: Vec<f64>,
    width: usize,
    /// Between two points whose squares are both above this, a distance from inner products could cancel
    /// or overflow.
    far: f64,
    /// The points again, if any lies that far out.
    distant: Option<Points<T>>,
}

impl<T: Precision> Panel<T> {
    /// Transposes `points`.
    pub fn new(space: &Space, points: &Points<T>) -> Self {
        assert!(points.len <= MAX_POINTS);
        let (stride, width) = (points.len.next_multiple_of(STRIP), space.dense_width());
        let layout = if space.sparse {
            Layout::Sparse(Postings::new(space, points))
        } else {
            let mut strips = Aligned::zeroed(stride * width);
            for (strip, rows) in strips.chunks_mut(STRIP * width).zip(points.dense.chunks(STRIP * width)) {
                for (lane, row) in rows.chunks_exact(width).enumerate() {
                    strip
                        .as_chunks_mut::<STRIP>()
                        .0
                        .iter_mut()
                        .zip(row)
                        .for_each(|(to, &from)| to[lane] = from);
                }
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
                    postings.products(points.cells(point), sums);
                    if self.kernel.is_radial() {
                        postings.to_distances(points, point, sums);
                    }
                    out.iter_mut().zip(&*sums).for_each(|(out, sum)| *out = T::from_f64(self.factor * sum));
                }
            }
        }
        dispatch!(simd => tile::finish(simd, self.kernel, out));
    }
}

impl<T: Precision> Postings<T> {
    fn new(space: &Space, points: &Points<T>) -> Self {
        let cells_of = |point| {
            let (columns, values) = points.cells(point);
            columns.iter().zip(values).map(move |(&column, &value)| (column, point as u32, value))
        };
        let mut sorted: Vec<_> = (0..points.len).flat_map(cells_of).collect();
        sorted.sort_unstable_by_key(|cell| u64::from(cell.0) << 32 | u64::from(cell.1));
        let (mut columns, mut starts) = (Vec::new(), vec![0]);
        for run in sorted.chunk_by(|a, b| a.0 == b.0) {
            columns.push(run[0].0);
            starts.push(starts[starts.len() - 1] + run.len());
        }
        let far = (1e4 / space.factor).min(1e300);
        let is_distant = space.kernel.is_radial() && points.squares.iter().any(|&square| square > far);
        let mut squares = points.squares.clone();
        squares.resize(points.len.next_multiple_of(STRIP), 0.0);
        let cells = sorted.into_iter().map(|(_, point, value)| (point, value)).collect();
        Self {
            columns,
            starts,
            cells,
            squares,
            width: space.width,
            far,
            distant: is_distant.then(|| points.clone()),
        }
    }

    fn products(&self, (columns, values): SparseRow<'_>, sums: &mut [f64]) {
        sums.fill(0.0);
        for (column, value) in columns.iter().zip(values) {
            if let Ok(at) = self.columns.binary_search(column) {
                for &(point, other) in &self.cells[self.starts[at]..self.starts[at + 1]] {
                    sums[point as usize] += value * other;
                }
            }
        }
    }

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
