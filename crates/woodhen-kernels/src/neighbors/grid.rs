//! Rules dense sites out of a Manhattan search by differences of bytes.
//!
//! Each cell is clamped to a range, which can only bring two rows nearer, and rounded to one of 256 *steps*.
//! A row's *residual* is the sum of what rounding took. Two rows are at least as far apart as their steps
//! are, less both residuals. Sites that this cannot rule out are settled by the exact formula.

use fearless_simd::{i64x8, prelude::*};
use rayon::prelude::*;

use super::{
    Sites,
    batch::{Outcome, Round},
};
use crate::{
    dispatch,
    distance::Metric,
    matrix::Float,
    memory::Aligned,
    simd::{self, set_bits},
    trees::whole,
    watch::{Cancelled, Watch},
    with_floats,
};

/// The sites that are compared at once.
const STRIP: usize = 32;
/// The steps in a word.
const WORD: usize = 8;
/// More steps than any two rows are apart.
const FAR: i64 = 1 << 40;

struct Ruler {
    /// The value of each column's step 0.
    origins: Vec<f64>,
    steps_per_unit: f64,
}

impl Ruler {
    /// Takes each end of a column's range as the median of three samples', which a rare outlier cannot move.
    fn new(sites: &Sites) -> Option<Self> {
        const SAMPLE: usize = 24;
        let width = sites.matrix.n_columns();
        let [mut lows, mut highs] = [f64::INFINITY, f64::NEG_INFINITY].map(|end| vec![[end; 3]; width]);
        for at in 0..3 * SAMPLE {
            with_floats!(sites.dense_row(at * sites.len() / (3 * SAMPLE)), row => {
                for ((low, high), value) in lows.iter_mut().zip(&mut highs).zip(row) {
                    low[at % 3] = low[at % 3].min(value.to_f64());
                    high[at % 3] = high[at % 3].max(value.to_f64());
                }
            });
        }
        let median = |[a, b, c]: [f64; 3]| a.min(b).max(a.max(b).min(c));
        let ranges = lows.iter().zip(&highs).map(|(&low, &high)| (median(low), median(high) - median(low)));
        // The widest range leaves a third of the steps for values that the samples missed.
        let steps_per_unit = 170.0 / ranges.clone().fold(0.0, |widest, (_, range)| range.max(widest));
        let origin =
            |(low, range): (f64, f64)| low - (127.5 - 0.5 * range * steps_per_unit).floor() / steps_per_unit;
        let origins = ranges.map(origin).collect();
        (1e-100..1e100).contains(&steps_per_unit).then_some(Self { origins, steps_per_unit })
    }

    /// Writes a row's steps, and gives at least its residual.
    fn encode<T: Float>(&self, row: &[T], words: &mut [i64]) -> i64 {
        #[inline(always)]
        fn encode<T: Float>(row: &[T], origins: &[f64], scale: f64, steps: &mut [u8]) -> i64 {
            /// Residuals are summed in whole parts of a step, since a sum of integers vectorises.
            const PARTS: f64 = 1024.0;
            let mut lost = 0;
            for ((step, value), origin) in steps.iter_mut().zip(row).zip(origins) {
                let place = ((value.to_f64() - origin) * scale).clamp(0.0, 255.0);
                *step = low_bits(place) as u8;
                lost += 1 + low_bits((place - whole(place)).abs() * PARTS);
            }
            lost.div_ceil(PARTS as u64) as i64
        }
        let steps = bytemuck::cast_slice_mut(words);
        simd::vectorize(
            #[inline(always)]
            |_| encode(row, &self.origins, self.steps_per_unit, steps),
        )
    }
}

/// The nearest whole number to a value from 0 to 65,535.
#[inline(always)]
fn low_bits(value: f64) -> u64 {
    (value + (1_u64 << 52) as f64).to_bits() & 0xFFFF
}

pub(super) struct Grid {
    ruler: Ruler,
    n_words: usize,
    /// For each strip, minus its sites' residuals, and then their steps word by word.
    strips: Aligned<i64>,
}

#[derive(Clone, Copy)]
struct Query {
    residual: i64,
    n_settled: usize,
    outcome: Outcome,
}

/// The queries of a round.
#[derive(Default)]
pub(super) struct Stepped {
    words: Vec<i64>,
    queries: Vec<Query>,
}

impl Stepped {
    /// Makes room for single queries, so that searching allocates nothing.
    pub fn reserve_one(&mut self, grid: &Grid) {
        self.words.reserve(grid.n_words);
        self.queries.reserve(1);
    }

    pub fn outcome(&self, query: usize) -> Outcome {
        self.queries[query].outcome
    }
}

impl Grid {
    pub fn if_it_pays(sites: &Sites, watch: &dyn Watch) -> Result<Option<Self>, Cancelled> {
        let (n_sites, width) = (sites.len(), sites.matrix.n_columns());
        if sites.metric != Metric::Manhattan || n_sites < 256 || !(WORD..1 << 24).contains(&width) {
            return Ok(None);
        }
        let Some(ruler) = Ruler::new(sites) else { return Ok(None) };
        let n_words = width.div_ceil(WORD);
        let mut strips = Aligned::zeroed(n_sites.div_ceil(STRIP) * (1 + n_words) * STRIP);
        let tasks = strips.par_chunks_mut((1 + n_words) * STRIP).enumerate().with_min_len(1 + 256 / n_words);
        tasks.try_for_each(|(strip, out)| {
            let (mut words, out) = (vec![0; 1 + n_words], out.as_chunks_mut::<STRIP>().0);
            out[0].fill(2 * FAR);
            for (place, site) in (strip * STRIP..n_sites).take(STRIP).enumerate() {
                words[0] = -with_floats!(sites.dense_row(site), row => ruler.encode(row, &mut words[1..]));
                out.iter_mut().zip(&words).for_each(|(across, &word)| across[place] = word);
            }
            watch.advance(0)
        })?;
        Ok(Some(Self { ruler, n_words, strips }))
    }

    /// If `may_give_up`, a query leaves the round once exact tiles would have served it better.
    pub fn search(
        &self,
        round: &mut Round<'_>,
        stepped: &mut Stepped,
        may_give_up: bool,
    ) -> Result<(), Cancelled> {
        let (sites, Stepped { words, queries }) = (round.sites, stepped);
        words.resize(round.collectors.len() * self.n_words, 0);
        queries.clear();
        queries.extend(words.chunks_mut(self.n_words).enumerate().map(|(at, words)| Query {
            residual: self.ruler.encode(round.query(at), words),
            n_settled: 0,
            outcome: Outcome::Complete,
        }));
        let (width, scale) = (self.ruler.origins.len(), self.ruler.steps_per_unit * (1.0 + 1e-8));
        for (nth, strip) in self.strips.chunks((1 + self.n_words) * STRIP).enumerate() {
            round.watch.advance(0)?;
            dispatch!(simd => for (at, query) in queries.iter_mut().enumerate() {
            if query.outcome != Outcome::Complete {
                continue;
            }
            let (values, collector) = (round.query(at), &mut round.collectors[at]);
            let limit = |bound: f64| ((bound * scale) as i64).min(FAR) + query.residual;
            let lowers = lower_bounds(simd, strip.as_chunks().0, &words[at * self.n_words..][..self.n_words]);
            let (first_limit, mut passed) = (limit(collector.bound()), 0);
            for (vector, lowers) in lowers.iter().enumerate() {
                passed |= lowers.simd_le(first_limit).to_bitmask() << (8 * vector);
            }
            if passed == 0 {
                continue;
            }
            for place in set_bits(passed) {
                if lowers[place / 8][place % 8] <= limit(collector.bound()) {
                    sites.settle(nth * STRIP + place, values, collector);
                    query.n_settled += 1;
                }
            }
            // Settling a site costs what 300 more columns would in a tile.
            let patience = (nth + 1) * STRIP * width / (width + 300) + 8 * round.goal.k + 16;
            if collector.len() > round.room {
                query.outcome = Outcome::Crowded;
            } else if may_give_up && query.n_settled > patience {
                query.outcome = Outcome::Loose;
            }});
        }
        Ok(())
    }
}

/// The steps between a query and each site of a strip, less the site's residual.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "counted loops unroll into registers")]
fn lower_bounds<S: Simd>(simd: S, strip: &[[i64; STRIP]], query: &[i64]) -> [i64x8<S>; STRIP / 8] {
    let mut sums = [i64x8::splat(simd, 0); STRIP / 8];
    for vector in 0..STRIP / 8 {
        sums[vector] = i64x8::from_slice(simd, &strip[0][8 * vector..][..8]);
    }
    for (across, &word) in strip[1..].iter().zip(query) {
        for vector in 0..STRIP / 8 {
            sums[vector] += differences(simd, &across.as_chunks().0[vector], word);
        }
    }
    sums
}

/// For each of eight words, the sum of its bytes' absolute differences from those of `word`.
#[inline(always)]
fn differences<S: Simd>(simd: S, words: &[i64; 8], word: i64) -> i64x8<S> {
    #[cfg(target_arch = "x86_64")]
    use std::{arch::x86_64::*, mem::transmute};
    let sums = match simd.level() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the token proves that the CPU has AVX-512 BW, and any 64 bytes are a value of both types.
        fearless_simd::Level::Avx512(_) => unsafe {
            let words = _mm512_loadu_si512(words.as_ptr().cast());
            transmute::<__m512i, [i64; 8]>(_mm512_sad_epu8(words, _mm512_set1_epi64(word)))
        },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the token proves that the CPU has AVX2, and any 64 bytes are a value of both types.
        fearless_simd::Level::Avx2(_) => unsafe {
            let ([low, high], word) = (transmute::<[i64; 8], [__m256i; 2]>(*words), _mm256_set1_epi64x(word));
            transmute::<[__m256i; 2], [i64; 8]>([_mm256_sad_epu8(low, word), _mm256_sad_epu8(high, word)])
        },
        _ => words.map(|other| {
            let pairs = other.to_ne_bytes().into_iter().zip(word.to_ne_bytes());
            pairs.map(|(a, b)| u32::from(a.abs_diff(b))).sum::<u32>().into()
        }),
    };
    i64x8::load_array(simd, sums)
}
