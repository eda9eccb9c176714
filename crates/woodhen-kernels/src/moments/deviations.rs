//! The sums of products of some rows' deviations from their means, a block of rows at a time.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{Moment, Moments, Rows};
use crate::{
    dispatch,
    distance::formula::{LANES, load},
    linalg::{
        self, View,
        panel::{Multiply, Panel},
    },
    matrix::{Float, Matrix},
    memory, simd,
    watch::{Cancelled, Watch, pace},
    with_floats,
};

/// Rows with no more columns than this would leave vectors part empty, so they are read a column at a time.
const NARROW: usize = 8;
/// Up to this many columns, a block stays in cache and is multiplied where it lies.
const CACHED: usize = 512;

/// How to turn each column's cells into deviations of about unit size.
struct Centring {
    means: Vec<f64>,
    remainders: Vec<f64>,
    /// Powers of two, which keep `f32` products from overflowing and change no digit.
    scales: Vec<f64>,
}

impl Centring {
    fn new(columns: &Moments) -> Self {
        Self {
            means: columns.means(),
            remainders: columns.iter().map(Moment::mean_remainder).collect(),
            scales: columns.iter().map(|column| linalg::unit_scale(column.scatter().sqrt())).collect(),
        }
    }

    /// What writes the deviations of a row's cells in these columns, times a root.
    #[inline(always)]
    fn of_columns<S: Simd, T: Float, P: Float>(
        &self,
        simd: S,
        columns: Range<usize>,
    ) -> impl Fn(&[T], f64, &mut [P]) {
        let [means, remainders, scales] = [&self.means, &self.remainders, &self.scales]
            .map(|all| all[columns.clone()].as_chunks::<LANES>());
        #[inline(always)]
        move |cells, root, out| {
            let (cells, out) = (cells.as_chunks::<LANES>(), out[columns.clone()].as_chunks_mut::<LANES>());
            for ((out, cells), ((mean, remainder), scale)) in
                out.0.iter_mut().zip(cells.0).zip(means.0.iter().zip(remainders.0).zip(scales.0))
            {
                let deviations = (load(simd, cells) - load(simd, mean)) - load(simd, remainder);
                let scaled = (deviations * (load(simd, scale) * root)).to_array();
                out.iter_mut().zip(scaled).for_each(|(out, scaled)| *out = P::from_f64(scaled));
            }
            for (at, (out, cell)) in out.1.iter_mut().zip(cells.1).enumerate() {
                *out =
                    P::from_f64(((cell.to_f64() - means.1[at]) - remainders.1[at]) * (scales.1[at] * root));
            }
        }
    }

    /// What gives the deviation of one column's cell, times a root.
    #[inline(always)]
    fn of_column(&self, column: usize) -> impl Fn(f64, f64) -> f64 {
        let (mean, remainder, scale) = (self.means[column], self.remainders[column], self.scales[column]);
        move |cell, root| if root == 0.0 { 0.0 } else { ((cell - mean) - remainder) * (scale * root) }
    }
}

/// The lower triangle of the scatter matrix of a span of rows, which have these `columns`.
pub(super) fn scatter_of<P: Multiply>(
    parts: &[Matrix],
    rows: Rows<'_>,
    span: Range<usize>,
    columns: &Moments,
    watch: &dyn Watch,
) -> Result<Vec<f64>, Cancelled> {
    let (width, centring) = (columns.len(), Centring::new(columns));
    let by_columns = width <= NARROW && parts.iter().all(|part| matches!(part, Matrix::Dense(_)));
    // A block is centred and multiplied, and the products of a stretch of blocks are added to the sums.
    let (block_rows, stretch_rows) = match width {
        _ if by_columns => (512, 512),
        ..=CACHED => (128, 512),
        _ => (1024, 1024),
    };
    let (mut scatter, mut products) = (memory::zeroed::<f64>(width * width), Panel::<P>::new(width, width));
    let held = block_rows.min(span.len());
    let mut deviations = if by_columns { Panel::<P>::new(width, held) } else { Panel::new(held, width) };
    let (stride, mut unpacked) = (deviations.stride(), vec![0.0; width]);
    let steps = if by_columns { [1, stride] } else { [stride, 1] };
    let product_stride = if width > CACHED { width } else { products.stride() };
    for start in span.clone().step_by(block_rows) {
        let (block, is_first) =
            (start..span.end.min(start + block_rows), (start - span.start).is_multiple_of(stretch_rows));
        let out = deviations.values_mut();
        dispatch!(simd => centre_block(simd, parts, rows, block.clone(), &centring, &mut unpacked, (steps, out)));
        if by_columns {
            let column = |at: usize| &deviations.values()[at * stride..][..block.len()];
            for (a, b) in (0..width).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                products.values_mut()[a * product_stride + b] = linalg::dot(column(a), column(b));
            }
        } else if width <= CACHED {
            P::lower_panels(&deviations, block.len(), width, &mut products, !is_first);
        } else {
            let deviations = View::strided(deviations.values(), block.len(), width, stride);
            P::lower_gram(deviations, &mut products.values_mut()[..width * width], watch)?;
        }
        if block.end == span.end || (block.end - span.start).is_multiple_of(stretch_rows) {
            simd::vectorize(
                #[inline(always)]
                |_| add_lower(&mut scatter, width, products.values().chunks_exact(product_stride), watch),
            )?;
        }
        watch.advance(block.len())?;
    }
    let units: Vec<f64> = centring.scales.iter().map(|scale| scale.recip()).collect();
    for (row, (sums, unit)) in scatter.chunks_exact_mut(width).zip(&units).enumerate() {
        pace(watch, row)?;
        sums[..=row].iter_mut().zip(&units).for_each(|(sum, other_unit)| *sum *= unit * other_unit);
    }
    Ok(scatter)
}

#[inline(always)]
fn add_lower<'a, P: Float + 'a>(
    sums: &mut [f64],
    width: usize,
    terms: impl Iterator<Item = &'a [P]>,
    watch: &dyn Watch,
) -> Result<(), Cancelled> {
    for (row, (sums, terms)) in sums.chunks_exact_mut(width).zip(terms).enumerate() {
        pace(watch, row)?;
        for (sum, term) in sums[..=row].iter_mut().zip(terms) {
            *sum += term.to_f64();
        }
    }
    Ok(())
}

/// The steps part the deviations of neighbouring rows and columns. Only narrow dense parts heed the second.
#[inline(always)]
fn centre_block<S: Simd, P: Float>(
    simd: S,
    parts: &[Matrix],
    rows: Rows<'_>,
    block: Range<usize>,
    centring: &Centring,
    unpacked: &mut [f64],
    ([row_step, column_step], deviations): ([usize; 2], &mut [P]),
) {
    let root = |row: usize| rows.weights.map_or(1.0, |weights| weights[row].sqrt());
    let mut next = 0;
    for part in parts {
        let (first, width) = (next, part.n_columns());
        next += width;
        if let (Matrix::Dense(part), ..=NARROW) = (part, width) {
            for column in 0..width {
                let deviation = centring.of_column(first + column);
                let out = &mut deviations[(first + column) * column_step..];
                with_floats!(part.values(), values => for at in 0..block.len() {
                    let row = rows.row(block.start + at);
                    out[at * row_step] = P::from_f64(deviation(values[row * width + column].to_f64(), root(row)));
                });
            }
            continue;
        }
        let lines = block.clone().map(|at| rows.row(at)).zip(deviations.chunks_exact_mut(row_step));
        match part {
            Matrix::Dense(part) => with_floats!(part.values(), values => {
                let write = centring.of_columns(simd, first..next);
                for (row, out) in lines {
                    match root(row) {
                        0.0 => out.fill(P::zeroed()),
                        root => write(&values[row * width..][..width], root, out),
                    }
                }
            }),
            Matrix::Sparse(part) => {
                let write = centring.of_columns(simd, first..next);
                for (row, out) in lines {
                    part.read_row(row, &mut unpacked[..width]);
                    match root(row) {
                        0.0 => out.fill(P::zeroed()),
                        root => write(&unpacked[..width], root, out),
                    }
                }
            }
        }
    }
}
