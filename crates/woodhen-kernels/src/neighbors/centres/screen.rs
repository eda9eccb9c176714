//! Compares dense rows with a few centres in `f32`, as the rows stream past, and says where rounding leaves
//! the answer in doubt.
//!
//! A vector's lanes are rows, so any number of centres fills them. Measured from an origin, a row `x` and a
//! centre `c` have the *score* `(1 - s) c·c - 2 x·c`, where the *slack* `s` is over twice the relative
//! error of a dot product. With `X = x·x`, their key lies from `score + (1 - s) X` to
//! `score + (1 + s) X + 2 s c·c`. By cosine distance centres have length 1 and the score is `-x·c`.

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use super::widened;
use crate::{
    dispatch,
    distance::{Metric, formula::load},
    linalg::{axpy, dot},
    matrix::{Dense, Float, Floats},
    memory::Aligned,
    simd::{Cpu, prefetch, set_bits},
    with_floats,
};

/// The rows in a vector.
pub(super) const ROWS: usize = 16;
/// The centres that are stored together.
const TEAM: usize = 8;
/// Up to this width the slack is below 1%, as the bounds assume.
const MAX_COLUMNS: usize = 1 << 14;
/// Below this squared length nothing overflows. Its reciprocal is far more than underflow can lose.
const LARGEST: f32 = 1e30;

type Column = [f32; ROWS];

pub(super) struct Screen {
    is_cosine: bool,
    width: usize,
    count: usize,
    slack: f32,
    /// Padded to at least [`ROWS`] columns.
    origin: Vec<f64>,
    /// For each team, column by column, what a row's cell is multiplied by.
    factors: Vec<[f32; TEAM]>,
    /// What each score starts from. It is infinite past the last centre.
    offsets: Vec<[f32; TEAM]>,
}

/// The centre nearest to the mean of them all. Unlike that mean, it stays among the rest if one is far away.
fn middlemost(centres: &[f64], width: usize) -> &[f64] {
    let mut mean = vec![0.0; width];
    centres.chunks(width).for_each(|centre| axpy(&mut mean, width as f64 / centres.len() as f64, centre));
    let key = |centre: &&[f64]| Metric::Euclidean.key(Floats::F64(centre), Floats::F64(&mean)).to_bits();
    centres.chunks(width).min_by_key(key).expect("there is a centre")
}

impl Screen {
    /// None for other metrics than the Euclidean and cosine, and for centres that `f32` cannot hold.
    pub fn new(centres: &Dense, metric: &Metric) -> Option<Self> {
        let (count, width, is_cosine) = (centres.n_rows(), centres.n_columns(), *metric == Metric::Cosine);
        if !((is_cosine || *metric == Metric::Euclidean) && count > 0 && (1..=MAX_COLUMNS).contains(&width)) {
            return None;
        }
        let (centres, slack) = (widened(centres), 1.05 * f32::EPSILON * (width + 8) as f32);
        let mut origin = if is_cosine { vec![] } else { middlemost(&centres, width).to_vec() };
        origin.resize(width.max(ROWS), 0.0);
        let mut factors = vec![[0.0; TEAM]; count.div_ceil(TEAM) * width];
        let mut offsets = vec![[f32::INFINITY; TEAM]; count.div_ceil(TEAM)];
        for (at, centre) in centres.chunks(width).enumerate() {
            let (factor, offset) = if is_cosine {
                match dot(centre, centre) {
                    norm if (1e-250..1e250).contains(&norm) => (-norm.sqrt().recip(), 0.0),
                    _ => centre.iter().all(|&cell| cell == 0.0).then_some((0.0, 0.0))?,
                }
            } else {
                let norm = Metric::Euclidean.key(Floats::F64(centre), Floats::F64(&origin[..width])) as f32;
                (norm < LARGEST).then_some((-2.0, (1.0 - slack) * norm))?
            };
            offsets[at / TEAM][at % TEAM] = offset;
            for ((factors, cell), origin) in factors[at / TEAM * width..].iter_mut().zip(centre).zip(&origin)
            {
                factors[at % TEAM] = (factor * (cell - origin)) as f32;
            }
        }
        Some(Self { is_cosine, width, count, slack, origin, factors, offsets })
    }

    /// Writes the nearest centre of each row from `first` on, and lists the places in `labels` that are unsure.
    pub fn nearest(&self, rows: &Dense, first: usize, labels: &mut [u32]) -> Vec<usize> {
        let (mut buffer, mut unsure) = (Aligned::zeroed(self.origin.len() * ROWS), Vec::new());
        let (columns, len) = (buffer.as_chunks_mut().0, labels.len());
        let batches = &mut labels.as_chunks_mut::<ROWS>().0[..self.batches(rows, first, len)];
        dispatch!(simd => for (batch, labels) in batches.iter_mut().enumerate() {
            let norms = self.lay_out(simd, rows, first + batch * ROWS, columns);
            let far = f32x16::splat(simd, f32::INFINITY);
            let (mut best, mut second, mut leaders) = (far, far, u32x16::splat(simd, 0));
            self.score(simd, columns, #[inline(always)] |centre, scores| {
                leaders = scores.simd_lt(best).select(u32x16::splat(simd, centre as u32), leaders);
                (best, second) = (best.min(scores), second.min(best.max(scores)));
            });
            // A centre's norm is at most twice the row's and their key together.
            let doubt = match self.is_cosine {
                true => norms.sqrt() * (4.0 * self.slack),
                false => (norms + (norms + best).max(0.0)) * (8.0 * self.slack) + LARGEST.recip(),
            };
            *labels = leaders.to_array();
            let sure = (second - best).simd_gt(doubt) & self.in_range(norms);
            for lane in set_bits(sure.to_bitmask() ^ 0xFFFF) {
                unsure.push(batch * ROWS + lane);
            }
        });
        unsure.extend(batches.len() * ROWS..len);
        unsure
    }

    /// Adds to `pairs` each row from `first` on with each centre whose key may be within the row's in `keys`.
    /// Each centre's rows ascend. It gives how many rows it did, which may leave a few.
    pub fn within(&self, rows: &Dense, first: usize, keys: &[f64], pairs: &mut Vec<[u32; 2]>) -> usize {
        let mut buffer = Aligned::zeroed(self.origin.len() * ROWS);
        let (columns, n_batches) = (buffer.as_chunks_mut().0, self.batches(rows, first, keys.len()));
        dispatch!(simd => for (batch, keys) in keys.as_chunks::<ROWS>().0[..n_batches].iter().enumerate() {
            let norms = self.lay_out(simd, rows, first + batch * ROWS, columns);
            let (one, kept) = (f32x16::splat(simd, 1.0), 1.0 - 3.0 * self.slack);
            let (scales, bases) = if self.is_cosine { (one / norms.sqrt(), one * kept) } else { (one, norms * kept) };
            let limits = load(simd, keys).narrow(load(simd, &keys[8..])) * (1.0 + self.slack) + LARGEST.recip();
            let in_range = self.in_range(norms);
            self.score(simd, columns, #[inline(always)] |centre, scores| {
                let ruled_out = scores.mul_add(scales, bases).simd_gt(limits) & in_range;
                if centre < self.count {
                    for lane in set_bits(ruled_out.to_bitmask() ^ 0xFFFF) {
                        pairs.push([(first + batch * ROWS + lane) as u32, centre as u32]);
                    }
                }
            });
        });
        n_batches * ROWS
    }

    /// The whole batches among `len` rows from `first`. A narrow row is read with some cells that follow it.
    fn batches(&self, rows: &Dense, first: usize, len: usize) -> usize {
        let overrun = (self.origin.len() - self.width).div_ceil(self.width);
        len.min((rows.n_rows() - first).saturating_sub(overrun)) / ROWS
    }

    /// The rows for which the bounds hold. One with a missing or infinite cell is not among them.
    #[inline(always)]
    fn in_range<S: Simd>(&self, norms: f32x16<S>) -> mask32x16<S> {
        norms.simd_lt(LARGEST) & norms.simd_ge(if self.is_cosine { LARGEST.recip() } else { 0.0 })
    }

    /// Writes a batch column by column, measured from the origin, and gives its rows' squared lengths.
    #[inline(always)]
    fn lay_out<S: Simd>(&self, simd: S, rows: &Dense, first: usize, columns: &mut [Column]) -> f32x16<S> {
        let width = self.width;
        with_floats!(rows.values(), values => if width <= 8 {
            transpose::<S, _, 8>(simd, &values[first * width..], width, &self.origin, columns);
        } else {
            for start in (0..width).step_by(ROWS) {
                let start = start.min(self.origin.len() - ROWS);
                let (values, origin) = (&values[first * width + start..], &self.origin[start..]);
                transpose::<S, _, ROWS>(simd, values, width, origin, &mut columns[start..]);
            }
        });
        let (mut norms, mut others) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
        for column in &columns[..width] {
            let cells = f32x16::load_array_ref(simd, column);
            (norms, others) = (others, cells.mul_add(cells, norms));
        }
        norms + others
    }

    /// Gives `take` each centre, and a few past the last, with its scores.
    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, columns: &[Column], take: impl FnMut(usize, f32x16<S>)) {
        match Cpu::of(simd).vector_bytes() {
            64 => self.score_by::<S, TEAM>(simd, columns, take),
            _ => self.score_by::<S, 4>(simd, columns, take),
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "counted loops unroll into registers")]
    fn score_by<S: Simd, const N: usize>(
        &self,
        simd: S,
        columns: &[Column],
        mut take: impl FnMut(usize, f32x16<S>),
    ) {
        for first in (0..self.count.div_ceil(N)).map(|part| part * N) {
            let (team, skipped) = (first / TEAM, first % TEAM / N * N);
            let mut scores = [f32x16::splat(simd, 0.0); N];
            for at in 0..N {
                scores[at] = f32x16::splat(simd, self.offsets[team][skipped + at]);
            }
            for (factors, column) in self.factors[team * self.width..][..self.width].iter().zip(columns) {
                let cells = f32x16::load_array_ref(simd, column);
                for at in 0..N {
                    scores[at] = cells.mul_add(factors[skipped + at], scores[at]);
                }
            }
            for at in 0..N {
                take(first + at, scores[at]);
            }
        }
    }
}

/// Writes the first `N` cells, less the origin's, of each of [`ROWS`] rows as `N` columns.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "counted loops unroll into registers")]
fn transpose<S: Simd, T: Float, const N: usize>(
    simd: S,
    values: &[T],
    width: usize,
    origin: &[f64],
    columns: &mut [Column],
) {
    let (mut vectors, ahead) = ([f32x16::splat(simd, 0.0); ROWS], (ROWS * width).max(512));
    let origin = [load(simd, origin), load(simd, &origin[N - 8..])];
    for row in 0..ROWS {
        let cells = &values[row * width..][..N];
        if N > 8 {
            prefetch(cells, ahead);
            prefetch(cells, ahead + 64 / size_of::<T>());
        }
        vectors[row] = (load(simd, cells) - origin[0]).narrow(load(simd, &cells[N - 8..]) - origin[1]);
    }
    let vectors = shuffled(shuffled(shuffled(shuffled(vectors))));
    let columns = &mut columns[..N];
    for column in 0..N {
        columns[column] = vectors[column].to_array();
    }
}

/// A perfect shuffle of all the cells. Four of them make a transposition.
#[inline(always)]
fn shuffled<S: Simd>(vectors: [f32x16<S>; ROWS]) -> [f32x16<S>; ROWS] {
    let mut out = vectors;
    for at in 0..ROWS / 2 {
        (out[2 * at], out[2 * at + 1]) = vectors[at].interleave(vectors[at + ROWS / 2]);
    }
    out
}
