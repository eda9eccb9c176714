//! Both steps of EM for a mixture of Gaussians, fused over tiles of rows that stay in cache.
//!
//! A tile is held column by column, so that a vector's lanes are rows and any width fills them.

use std::ops::Range;

use fearless_simd::{Simd, f64x4, prelude::*};
use rayon::prelude::*;

use crate::{
    dispatch,
    elementwise::exp_down_lanes,
    linalg::dot_with,
    matrix::{Dense, Float},
    reduce,
    simd::Cpu,
    watch::{Cancelled, Watch},
    weights::RowWeights,
    with_floats,
};

const TILE_ROWS: usize = 128;
const TASK_ROWS: usize = 16 * TILE_ROWS;
/// Columns are taken this many at a time, and padded with zeros to a multiple of it.
const BLOCK: usize = 4;

/// One number for each row of a tile.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f64; TILE_ROWS]);

const ZEROS: Lanes = Lanes([0.0; TILE_ROWS]);

/// What turns deviations from a mean into independent ones of variance 1.
#[derive(Clone, Debug)]
pub struct Whitener {
    diagonal: bool,
    /// For a triangle: each band of `BLOCK` rows, column after column, up to the diagonal.
    entries: Vec<f64>,
}

impl Whitener {
    /// From the reciprocal of each column's standard deviation.
    pub fn diagonal(entries: Vec<f64>) -> Self {
        Self { diagonal: true, entries }
    }

    /// From the inverse of the covariance's lower Cholesky factor.
    pub fn triangular(inverse: &[f64], width: usize) -> Self {
        let mut entries = Vec::new();
        for band in (0..width).step_by(BLOCK) {
            for column in 0..band + BLOCK {
                let entry =
                    |row| if row < width && column <= row { inverse[row * width + column] } else { 0.0 };
                entries.extend((band..band + BLOCK).map(entry));
            }
        }
        Self { diagonal: false, entries }
    }
}

/// One component of a mixture.
#[derive(Clone, Debug)]
pub struct Gaussian {
    /// Its mean, measured from the mixture's origin.
    pub mean: Vec<f64>,
    /// Its shape.
    pub whitener: Whitener,
    /// The logarithm of its weight times its density at the mean.
    pub log_peak: f64,
}

/// What the rows give one component, each counted by its weight times its membership.
#[derive(Clone, Debug)]
pub struct GaussianSums {
    /// The sum of those counts.
    pub weight: f64,
    /// The sum of the deviations from the component's mean.
    pub deviations: Vec<f64>,
    /// The sums of their squares if the whitener is diagonal, else a square matrix whose lower triangle
    /// holds the sums of their products.
    pub products: Vec<f64>,
}

/// Weighted Gaussians over the same columns.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// A point among the rows, from which means are measured so that they keep their precision.
    pub origin: Vec<f64>,
    /// At least one.
    pub components: Vec<Gaussian>,
}

impl Mixture {
    /// The weighted log-likelihood of `rows`, and each component's sums. With `given`, a row belongs
    /// wholly to that component, or to none if there is no such, and the log-likelihood is left at zero.
    pub fn sums(
        &self,
        rows: &Dense,
        weights: Option<&[f64]>,
        given: Option<&[u32]>,
        watch: &dyn Watch,
    ) -> Result<(f64, Vec<GaussianSums>), Cancelled> {
        let width = self.origin.len();
        let task = |span: Range<usize>| {
            let empty = |component: &Gaussian| GaussianSums {
                weight: 0.0,
                deviations: vec![0.0; width],
                products: vec![0.0; if component.whitener.diagonal { width } else { width * width }],
            };
            let mut sums: Vec<_> = self.components.iter().map(empty).collect();
            let (mut tile, mut log_likelihood) = (Tile::new(self), 0.0);
            for first in span.clone().step_by(TILE_ROWS) {
                watch.advance(0)?;
                let span = first..span.end.min(first + TILE_ROWS);
                let mut counts = ZEROS;
                span.clone().for_each(|row| counts.0[row - first] = weights.of_row(row));
                tile.load(rows, span.clone());
                match given {
                    Some(given) => tile.impose(&given[span]),
                    None => {
                        let densities = tile.expect();
                        log_likelihood +=
                            (0..span.len()).map(|at| counts.0[at] * densities.0[at]).sum::<f64>();
                    }
                }
                watch.advance(0)?;
                tile.accumulate(&counts, &mut sums);
            }
            Ok((log_likelihood, sums))
        };
        reduce::in_order(rows.n_rows(), TASK_ROWS, task, |left, right| {
            let ((first, mut sums), (second, more)) = (left?, right?);
            for (sums, more) in sums.iter_mut().zip(more) {
                sums.weight += more.weight;
                sums.deviations.iter_mut().zip(more.deviations).for_each(|(sum, more)| *sum += more);
                sums.products.iter_mut().zip(more.products).for_each(|(sum, more)| *sum += more);
            }
            Ok((first + second, sums))
        })
    }

    /// Calls `report` with each row's log density, its memberships and its `per_row` places in `out`.
    /// The density is not finite for a row so far away that its squared distances overflow.
    pub fn describe<T: Send>(
        &self,
        rows: &Dense,
        out: &mut [T],
        per_row: usize,
        watch: &dyn Watch,
        report: impl Fn(f64, &[f64], &mut [T]) + Sync,
    ) -> Result<(), Cancelled> {
        out.par_chunks_mut(TASK_ROWS * per_row).enumerate().try_for_each(|(task, out)| {
            let (mut tile, mut shares) = (Tile::new(self), vec![0.0; self.components.len()]);
            for (first, out) in
                (task * TASK_ROWS..).step_by(TILE_ROWS).zip(out.chunks_mut(TILE_ROWS * per_row))
            {
                watch.advance(0)?;
                tile.load(rows, first..first + out.len() / per_row);
                let densities = tile.expect();
                for (at, out) in out.chunks_mut(per_row).enumerate() {
                    shares.iter_mut().zip(&tile.shares).for_each(|(share, all)| *share = all.0[at]);
                    report(densities.0[at], &shares, out);
                }
            }
            Ok(())
        })
    }

    /// As [`describe`](Self::describe), to the bit, for one row at a time and without allocating. The routine
    /// writes a row's memberships and gives its log density.
    pub fn row_describer(&self) -> impl FnMut(&[f64], &mut [f64]) -> f64 + Send {
        let mut deviations = vec![0.0; self.origin.len().next_multiple_of(BLOCK)];
        move |row, shares| {
            dispatch!(simd => {
                let cpu = Cpu::of(simd);
                for (component, score) in self.components.iter().zip(shares.iter_mut()) {
                    let cells = row.iter().zip(&self.origin).zip(&component.mean);
                    for (out, ((value, origin), mean)) in deviations.iter_mut().zip(cells) {
                        *out = (value - origin) - mean;
                    }
                    *score = component.log_peak - 0.5 * whitened_square(simd, &component.whitener, &deviations);
                }
                let ([top], [sum]) = exp_down_lanes(cpu, shares, std::array::from_mut);
                shares.iter_mut().for_each(|share| *share /= sum);
                top + sum.ln()
            })
        }
    }
}

/// The squared length of one row's whitened deviations, in the order of operations that a tile has.
#[inline(always)]
fn whitened_square<S: Simd>(simd: S, whitener: &Whitener, deviations: &[f64]) -> f64 {
    let (cpu, mut square) = (Cpu::of(simd), 0.0);
    if whitener.diagonal {
        for (deviation, scale) in deviations.iter().zip(&whitener.entries) {
            square = cpu.mul_add(deviation * scale, deviation * scale, square);
        }
        return square;
    }
    let mut entries = whitener.entries.as_chunks::<BLOCK>().0;
    for band in 1..=deviations.len() / BLOCK {
        let mut white = f64x4::splat(simd, 0.0);
        for (factors, &deviation) in entries[..band * BLOCK].iter().zip(deviations) {
            white = f64x4::load_array_ref(simd, factors).mul_add(deviation, white);
        }
        entries = &entries[band * BLOCK..];
        for white in white.to_array() {
            square = cpu.mul_add(white, white, square);
        }
    }
    square
}

struct Tile<'a> {
    mixture: &'a Mixture,
    columns: Vec<Lanes>,
    deviations: Vec<Lanes>,
    shares: Vec<Lanes>,
}

impl<'a> Tile<'a> {
    fn new(mixture: &'a Mixture) -> Self {
        let width = mixture.origin.len();
        Self {
            mixture,
            columns: vec![ZEROS; width],
            deviations: vec![ZEROS; width.next_multiple_of(BLOCK)],
            shares: vec![ZEROS; mixture.components.len()],
        }
    }

    /// Lanes past the last row repeat it, so they are finite if it is.
    fn load(&mut self, rows: &Dense, span: Range<usize>) {
        let origin = &self.mixture.origin;
        with_floats!(rows.values(), values => {
            for lane in 0..TILE_ROWS {
                let row = &values[(span.start + lane).min(span.end - 1) * origin.len()..];
                for ((column, value), origin) in self.columns.iter_mut().zip(row).zip(origin) {
                    column.0[lane] = value.to_f64() - origin;
                }
            }
        });
    }

    fn impose(&mut self, given: &[u32]) {
        for (component, shares) in (0..).zip(&mut self.shares) {
            shares.0.iter_mut().zip(given).for_each(|(share, &given)| *share = f64::from(given == component));
        }
    }

    /// Sets the memberships, and gives the log densities.
    fn expect(&mut self) -> Lanes {
        let Self { mixture, columns, deviations, shares } = self;
        dispatch!(simd => {
            for (component, scores) in mixture.components.iter().zip(shares.iter_mut()) {
                score(simd, component, columns, deviations, scores);
            }
            normalise(Cpu::of(simd), shares)
        })
    }

    fn accumulate(&mut self, counts: &Lanes, sums: &mut [GaussianSums]) {
        let Self { mixture, columns, deviations, shares } = self;
        for ((component, shares), sums) in mixture.components.iter().zip(shares.iter()).zip(sums) {
            dispatch!(simd => add_sums(simd, component, columns, shares, counts, deviations, sums));
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes, at: usize) -> S::f64s {
    S::f64s::from_slice(simd, &lanes.0[at..at + S::f64s::LEN])
}

#[inline(always)]
fn score<S: Simd>(
    simd: S,
    component: &Gaussian,
    columns: &[Lanes],
    deviations: &mut [Lanes],
    out: &mut Lanes,
) {
    let (cpu, entries) = (Cpu::of(simd), &component.whitener.entries);
    let mut squares = ZEROS;
    if component.whitener.diagonal {
        for ((column, mean), scale) in columns.iter().zip(&component.mean).zip(entries) {
            for (square, value) in squares.0.iter_mut().zip(&column.0) {
                let white = (value - mean) * scale;
                *square = cpu.mul_add(white, white, *square);
            }
        }
    } else {
        for ((out, column), mean) in deviations.iter_mut().zip(columns).zip(&component.mean) {
            out.0.iter_mut().zip(&column.0).for_each(|(out, value)| *out = value - mean);
        }
        match cpu.vector_bytes() {
            64 => whitened_squares::<S, 4>(simd, entries, deviations, &mut squares),
            _ => whitened_squares::<S, 2>(simd, entries, deviations, &mut squares),
        }
    }
    out.0.iter_mut().zip(&squares.0).for_each(|(out, square)| *out = component.log_peak - 0.5 * square);
}

/// The squared length of a packed triangle times each row, `N` vectors of rows at a time.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "counted loops unroll into registers")]
fn whitened_squares<S: Simd, const N: usize>(
    simd: S,
    entries: &[f64],
    deviations: &[Lanes],
    out: &mut Lanes,
) {
    let (zero, lanes) = (S::f64s::splat(simd, 0.0), S::f64s::LEN);
    for strip in 0..TILE_ROWS / (N * lanes) {
        let first = strip * N * lanes;
        let (mut squares, mut entries) = ([zero; N], entries.as_chunks::<BLOCK>().0);
        for band in 1..=deviations.len() / BLOCK {
            let mut white = [[zero; N]; BLOCK];
            for (factors, column) in entries[..band * BLOCK].iter().zip(deviations) {
                for vector in 0..N {
                    let values = load(simd, column, first + vector * lanes);
                    for row in 0..BLOCK {
                        white[row][vector] = values.mul_add(factors[row], white[row][vector]);
                    }
                }
            }
            entries = &entries[band * BLOCK..];
            for white in white {
                for vector in 0..N {
                    squares[vector] = white[vector].mul_add(white[vector], squares[vector]);
                }
            }
        }
        for (vector, squares) in squares.iter().enumerate() {
            squares.store_slice(&mut out.0[first + vector * lanes..][..lanes]);
        }
    }
}

/// Softmax down each lane. It gives the logarithms of the sums.
#[inline(always)]
fn normalise(cpu: Cpu, scores: &mut [Lanes]) -> Lanes {
    let (mut tops, sums) = exp_down_lanes(cpu, scores, |scores| &mut scores.0);
    for scores in scores {
        scores.0.iter_mut().zip(&sums).for_each(|(score, sum)| *score /= sum);
    }
    tops.iter_mut().zip(&sums).for_each(|(top, sum)| *top += sum.ln());
    Lanes(tops)
}

#[inline(always)]
fn add_sums<S: Simd>(
    simd: S,
    component: &Gaussian,
    columns: &[Lanes],
    shares: &Lanes,
    counts: &Lanes,
    scaled: &mut [Lanes],
    sums: &mut GaussianSums,
) {
    let (cpu, mut roots) = (Cpu::of(simd), ZEROS);
    for lane in 0..TILE_ROWS {
        roots.0[lane] = (shares.0[lane] * counts.0[lane]).sqrt();
    }
    sums.weight += dot_with(simd, &shares.0, &counts.0);
    for (at, (out, column)) in scaled.iter_mut().zip(columns).enumerate() {
        let mean = component.mean[at];
        for lane in 0..TILE_ROWS {
            out.0[lane] = (column.0[lane] - mean) * roots.0[lane];
        }
        sums.deviations[at] += dot_with(simd, &out.0, &roots.0);
        if component.whitener.diagonal {
            sums.products[at] += dot_with(simd, &out.0, &out.0);
        }
    }
    match cpu.vector_bytes() {
        _ if component.whitener.diagonal => {}
        64 => add_products::<S, 4>(simd, scaled, columns.len(), &mut sums.products),
        _ => add_products::<S, 2>(simd, scaled, columns.len(), &mut sums.products),
    }
}

/// Adds the inner products of the columns to a lower triangle, `BLOCK` by `N` at a time.
#[inline(always)]
fn add_products<S: Simd, const N: usize>(simd: S, columns: &[Lanes], width: usize, out: &mut [f64]) {
    for (top, left) in (0..).step_by(BLOCK).zip(columns.as_chunks::<BLOCK>().0) {
        for (side, right) in (0..).step_by(N).zip(columns[..top + BLOCK].as_chunks::<N>().0) {
            let mut sums = [[S::f64s::splat(simd, 0.0); N]; BLOCK];
            for vector in 0..TILE_ROWS / S::f64s::LEN {
                let at = vector * S::f64s::LEN;
                for row in 0..BLOCK {
                    let values = load(simd, &left[row], at);
                    for column in 0..N {
                        sums[row][column] = values.mul_add(load(simd, &right[column], at), sums[row][column]);
                    }
                }
            }
            let mut totals = [[0.0; N]; BLOCK];
            for row in 0..BLOCK {
                for column in 0..N {
                    totals[row][column] = sums[row][column].reduce_sum();
                }
            }
            for (row, totals) in (top..width).zip(totals) {
                let cells = &mut out[row * width..][side.min(width)..width];
                cells.iter_mut().zip(totals).for_each(|(cell, total)| *cell += total);
            }
        }
    }
}
