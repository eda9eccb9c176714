//! A sketch turned round for k-means: many rows, coded once, meet a few centres that keep moving.

use fearless_simd::{f32x16, i16x32, i32x16, prelude::*};
use rayon::prelude::*;

use super::{
    Code, Sites,
    encode::{Encoder, Frame, MAX_COLUMNS, UNBOUNDED},
    probe::MARGIN,
};
use crate::{
    matrix::Dense,
    memory::{self, Aligned},
    simd::{Cpu, Level, prefetch},
    watch::{Cancelled, Watch, pace},
};

/// The rows that are scored together, and the centres in a vector.
pub(in crate::neighbors) const BATCH: usize = 16;
/// The centres that are scored together.
pub(super) const PANEL: usize = 2 * BATCH;

/// The code of each row, row after row.
pub(in crate::neighbors) struct CodedRows {
    frame: Frame,
    code: Code,
    slack: f32,
    n_words: usize,
    /// The codes.
    words: Aligned<i32>,
    /// Each row's scale, norm and residual.
    summaries: Vec<[f32; 3]>,
}

/// One word of each centre's code.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Across([[i32; BATCH]; 2]);

/// Up to [`PANEL`] coded centres.
pub(in crate::neighbors) struct Panel {
    words: Vec<Across>,
    /// Minus twice each scale.
    factors: [f32; PANEL],
    /// The part of a score that depends on the centre alone. It is infinite past the last centre.
    offsets: [f32; PANEL],
    residuals: [f32; PANEL],
    len: usize,
    largest_norm: f32,
    largest_residual: f32,
}

/// For each row of a batch, the centre of a panel that seems nearest, and what is sure.
pub(super) struct Leaders {
    pub lanes: [i32; BATCH],
    pub uppers: [f32; BATCH],
    pub lowers: [f32; BATCH],
    /// No other centre of the panel is nearer than this.
    pub others: [f32; BATCH],
}

impl CodedRows {
    /// None if the rows cannot be coded.
    pub fn new(sites: &Sites, watch: &dyn Watch) -> Result<Option<Self>, Cancelled> {
        let (n_rows, width) = (sites.len(), sites.matrix.n_columns());
        if n_rows < 2 * BATCH || !(1..=MAX_COLUMNS).contains(&width) {
            return Ok(None);
        }
        // Bounds are kept over many iterations, so the finest code pays best.
        let Some((frame, &code)) = Frame::new(sites).zip(Code::choices(Level::active()).last()) else {
            return Ok(None);
        };
        let n_words = width.div_ceil(code.columns_per_word());
        let (mut words, mut summaries) =
            (Aligned::<i32>::zeroed(n_rows * n_words), memory::zeroed::<[f32; 3]>(n_rows));
        let rows = words.par_chunks_exact_mut(n_words).zip(&mut summaries).enumerate();
        rows.with_min_len(256).try_for_each_init(Encoder::default, |encoder, (row, (words, out))| {
            let summary = encoder.encode(&frame, code, sites.dense_row(row));
            words.copy_from_slice(&encoder.words()[..n_words]);
            *out = [summary.scale, summary.norm, summary.residual];
            pace(watch, row)
        })?;
        Ok(Some(Self { slack: frame.slack(code), frame, code, n_words, words, summaries }))
    }

    /// How many rows ahead codes are fetched: enough work to hide the wait for memory.
    #[inline(always)]
    fn lookahead(&self) -> usize {
        if self.n_words < 64 { 3 * BATCH } else { BATCH / 2 }
    }

    /// Fetches the first of some rows, which no earlier batch will.
    #[inline(always)]
    pub(super) fn fetch_first(&self, rows: &[u32]) {
        for &row in rows.iter().take(self.lookahead()) {
            prefetch(&self.words, row as usize * self.n_words);
            prefetch(&self.summaries, row as usize);
        }
    }

    pub(super) fn n_words(&self) -> usize {
        self.n_words
    }

    /// At least the length in the frame that a key stands for.
    #[inline(always)]
    pub fn reach_of(&self, key: f64) -> f32 {
        self.frame.length_of(key) * MARGIN + self.frame.floor
    }

    /// Codes the chosen centres, of which there are at most [`PANEL`].
    pub fn panel(&self, centres: &Dense, chosen: &[u32]) -> Panel {
        let mut panel = Panel {
            words: vec![Across([[0; BATCH]; 2]); self.n_words],
            factors: [0.0; PANEL],
            offsets: [f32::INFINITY; PANEL],
            residuals: [0.0; PANEL],
            len: chosen.len(),
            largest_norm: 0.0,
            largest_residual: 0.0,
        };
        let mut encoder = Encoder::default();
        for (lane, &centre) in chosen.iter().enumerate() {
            let summary = encoder.encode(&self.frame, self.code, centres.row(centre as usize));
            for (across, &word) in panel.words.iter_mut().zip(encoder.words()) {
                across.0[lane / BATCH][lane % BATCH] = word;
            }
            panel.factors[lane] = -2.0 * summary.scale;
            panel.offsets[lane] = (1.0 - self.slack) * summary.norm;
            panel.residuals[lane] = summary.residual;
            panel.largest_norm = panel.largest_norm.max(summary.norm);
            panel.largest_residual = panel.largest_residual.max(summary.residual);
        }
        panel
    }

    /// Gives `take` each member's place in the batch and its scores against the first `N` vectors of a
    /// panel. A score is at most the squared distance between the two codes.
    #[inline(always)]
    fn score<S: Simd, const N: usize>(
        &self,
        simd: S,
        batch: &[u32],
        panel: &Panel,
        take: impl FnMut(usize, [f32x16<S>; N]),
    ) {
        match (self.code == Code::F32, Cpu::of(simd).vector_bytes()) {
            (false, 64) => self.score_teams::<S, N, 8, false>(simd, batch, panel, take),
            (false, _) => self.score_teams::<S, N, 2, false>(simd, batch, panel, take),
            (true, _) => self.score_teams::<S, N, 2, true>(simd, batch, panel, take),
        }
    }

    /// The last team is made up with repeats, which `take` sees too. Rows after the batch are fetched.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "counted loops unroll into registers")]
    fn score_teams<S: Simd, const N: usize, const TEAM: usize, const FLOATS: bool>(
        &self,
        simd: S,
        batch: &[u32],
        panel: &Panel,
        mut take: impl FnMut(usize, [f32x16<S>; N]),
    ) {
        let (words, n_words) = (&*self.words, panel.words.len());
        for team in 0..batch.len().min(BATCH).div_ceil(TEAM) {
            let mut later = [0; TEAM];
            let (mut rows, mut codes) = ([0; TEAM], [&words[..n_words]; TEAM]);
            for member in 0..TEAM {
                rows[member] = batch[(team * TEAM + member).min(batch.len() - 1)] as usize;
                codes[member] = &words[rows[member] * n_words..][..n_words];
                let ahead = batch[(team * TEAM + member + self.lookahead()).min(batch.len() - 1)] as usize;
                prefetch(&self.summaries, ahead);
                later[member] = ahead * n_words;
            }
            let mut sums = [[i32x16::splat(simd, 0); N]; TEAM];
            for word in 0..n_words {
                prefetch(words, later[word % TEAM] + word);
                for member in 0..TEAM {
                    let ours = i32x16::splat(simd, codes[member][word]);
                    for vector in 0..N {
                        let (theirs, sum) = (
                            i32x16::load_array_ref(simd, &panel.words[word].0[vector]),
                            &mut sums[member][vector],
                        );
                        *sum = if FLOATS {
                            theirs
                                .bitcast::<f32x16<S>>()
                                .mul_add(ours.bitcast::<f32x16<S>>(), sum.bitcast::<f32x16<S>>())
                                .bitcast()
                        } else {
                            *sum + theirs
                                .bitcast::<i16x32<S>>()
                                .pairwise_dot_product(ours.bitcast::<i16x32<S>>())
                        };
                    }
                }
            }
            for member in 0..TEAM {
                let [scale, norm, _] = self.summaries[rows[member]];
                let mut scores = [f32x16::splat(simd, norm); N];
                for (vector, score) in scores.iter_mut().enumerate() {
                    let sum = sums[member][vector];
                    let product: f32x16<S> = if FLOATS { sum.bitcast() } else { sum.to_float() };
                    let norms = score.mul_add(1.0 - self.slack, vector_of(simd, &panel.offsets, vector));
                    *score = (product * vector_of(simd, &panel.factors, vector)).mul_add(scale, norms);
                }
                take(team * TEAM + member, scores);
            }
        }
    }

    /// Ranks a panel's centres for the first [`BATCH`] of some rows.
    #[inline(always)]
    pub(super) fn leaders<S: Simd>(&self, simd: S, batch: &[u32], panel: &Panel) -> Leaders {
        // A score's lane replaces its lowest bits. As integers, scores that are not negative keep their order.
        const LANE: i32 = PANEL as i32 - 1;
        let lanes = i32x16::from_fn(simd, |lane| lane as i32);
        let mut pairs = [[lanes; 2]; BATCH];
        if panel.len > BATCH {
            self.score::<S, 2>(
                simd,
                batch,
                panel,
                #[inline(always)]
                |member, [low, high]| {
                    let low = (low.bitcast::<i32x16<S>>() & !LANE) | lanes;
                    let high = (high.bitcast::<i32x16<S>>() & !LANE) | (lanes + BATCH as i32);
                    pairs[member % BATCH] = [low.min(high), low.max(high)];
                },
            );
        } else {
            let none = f32x16::splat(simd, f32::INFINITY).bitcast();
            self.score::<S, 1>(
                simd,
                batch,
                panel,
                #[inline(always)]
                |member, [only]| {
                    pairs[member % BATCH] = [(only.bitcast::<i32x16<S>>() & !LANE) | lanes, none]
                },
            );
        }
        // Each step halves the lanes of a row and doubles the rows in a vector, keeping the two least.
        let pairs = halved::<S, 8>(&pairs);
        let [[first, second]] = halved::<S, 1>(&halved::<S, 2>(&halved::<S, 4>(&pairs)));
        let (mut norms, mut residuals) = ([0.0; BATCH], [0.0; BATCH]);
        for ((&row, norm), residual) in batch.iter().zip(&mut norms).zip(&mut residuals) {
            [_, *norm, *residual] = self.summaries[row as usize];
        }
        let norms = f32x16::load_array(simd, norms);
        let residuals = f32x16::load_array(simd, residuals) + panel.largest_residual;
        let least = (first & !LANE).bitcast::<f32x16<S>>().max(0.0);
        let next = (second & !LANE).bitcast::<f32x16<S>>().max(0.0);
        // A centre's norm is at most twice the row's and their squared distance together.
        let doubt = (norms + ((norms + least) * 2.5).min(panel.largest_norm)) * (2.0 * self.slack);
        Leaders {
            lanes: (first & LANE).to_array(),
            uppers: (((least + doubt).sqrt() + residuals) * (MARGIN * MARGIN)).to_array(),
            lowers: (least.sqrt() * (2.0 - MARGIN) - residuals).to_array(),
            others: (next.sqrt() * (2.0 - MARGIN) - residuals).min(UNBOUNDED).to_array(),
        }
    }

    /// For each row from `first`, a bit for each of up to [`BATCH`] centres whose key may be within its own.
    #[inline(always)]
    pub fn each_within<S: Simd>(&self, simd: S, first: usize, keys: &[f64], panel: &Panel, out: &mut [u16]) {
        for ((first, keys), out) in
            (first as u32..).step_by(BATCH).zip(keys.chunks(BATCH)).zip(out.chunks_mut(BATCH))
        {
            let (rows, mut reaches) =
                (std::array::from_fn::<_, BATCH, _>(|at| first.wrapping_add(at as u32)), [0.0; BATCH]);
            reaches.iter_mut().zip(keys).for_each(|(reach, &key)| *reach = self.reach_of(key));
            let bits = self.within::<S, 1>(simd, &rows[..keys.len()], panel, &reaches);
            out.iter_mut().zip(bits).for_each(|(out, bits)| *out = bits as u16);
        }
    }

    /// For each of up to [`BATCH`] rows, a bit for each centre in the panel's first `N` vectors that may
    /// be within that row's `reaches`.
    #[inline(always)]
    pub(super) fn within<S: Simd, const N: usize>(
        &self,
        simd: S,
        batch: &[u32],
        panel: &Panel,
        reaches: &[f32; BATCH],
    ) -> [u32; BATCH] {
        let mut bits = [0; BATCH];
        self.score::<S, N>(
            simd,
            batch,
            panel,
            #[inline(always)]
            |member, scores| {
                let Some(&row) = batch.get(member) else { return };
                let reach = reaches[member] + self.summaries[row as usize][2];
                for (vector, scores) in scores.into_iter().enumerate() {
                    let limit = (vector_of(simd, &panel.residuals, vector) + reach) * MARGIN;
                    bits[member] |= (scores.simd_le(limit * limit).to_bitmask() as u32) << (vector * BATCH);
                }
                bits[member] &= u32::MAX >> (PANEL - panel.len);
            },
        );
        bits
    }
}

#[inline(always)]
fn vector_of<S: Simd>(simd: S, values: &[f32; PANEL], vector: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[vector * BATCH..][..BATCH])
}

#[inline(always)]
fn halved<S: Simd, const N: usize>(pairs: &[[i32x16<S>; 2]]) -> [[i32x16<S>; 2]; N] {
    let mut merged = [pairs[0]; N];
    for (at, merged) in merged.iter_mut().enumerate() {
        let (a, b) = (pairs[2 * at], pairs[2 * at + 1]);
        let (firsts, seconds) = (a[0].deinterleave(b[0]), a[1].deinterleave(b[1]));
        *merged = [firsts.0.min(firsts.1), firsts.0.max(firsts.1).min(seconds.0.min(seconds.1))];
    }
    merged
}
