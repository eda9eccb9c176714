//! The inner loop: the dot products of a *team* of queries with a strip of sites, in registers.

use fearless_simd::prelude::*;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx512, i32x16};

use super::{
    Code, Sketch, Strip,
    probe::{Filter, Probes},
};
use crate::{
    neighbors::batch::{Outcome, Round},
    simd::{Level, set_bits},
    watch::Cancelled,
};

/// Multiplies codes. Sums travel as integer vectors, whatever their bits mean.
trait Product<S: Simd> {
    fn add(simd: S, sums: S::i32s, sites: S::i32s, query: S::i32s) -> S::i32s;

    #[inline(always)]
    fn value(sums: S::i32s) -> S::f32s {
        sums.to_float()
    }
}

struct OfFloats;

impl<S: Simd> Product<S> for OfFloats {
    #[inline(always)]
    fn add(_: S, sums: S::i32s, sites: S::i32s, query: S::i32s) -> S::i32s {
        sites.bitcast::<S::f32s>().mul_add(query.bitcast::<S::f32s>(), sums.bitcast::<S::f32s>()).bitcast()
    }

    #[inline(always)]
    fn value(sums: S::i32s) -> S::f32s {
        sums.bitcast()
    }
}

#[cfg(target_arch = "x86_64")]
struct OfHalves;

#[cfg(target_arch = "x86_64")]
impl<S: Simd> Product<S> for OfHalves {
    #[inline(always)]
    fn add(_: S, sums: S::i32s, sites: S::i32s, query: S::i32s) -> S::i32s {
        sums + sites.bitcast::<S::i16s>().pairwise_dot_product(query.bitcast::<S::i16s>())
    }
}

#[cfg(target_arch = "x86_64")]
struct OfBytes;

#[cfg(target_arch = "x86_64")]
impl Product<Avx512> for OfBytes {
    #[inline(always)]
    fn add(
        simd: Avx512,
        sums: i32x16<Avx512>,
        sites: i32x16<Avx512>,
        query: i32x16<Avx512>,
    ) -> i32x16<Avx512> {
        // SAFETY: the token proves that the CPU has AVX-512 VNNI.
        unsafe { std::arch::x86_64::_mm512_dpbusd_epi32(sums.into(), sites.into(), query.into()) }
            .simd_into(simd)
    }
}

/// The bits to flip in a site's word. The instruction takes one side's bytes as unsigned, so the
/// sites' have 128 added.
pub(super) fn site_flip(code: Code) -> i32 {
    if code.columns_per_word() == 4 { i32::from_ne_bytes([0x80; 4]) } else { 0 }
}

/// What a query's dot products start from, to undo [`site_flip`].
pub(super) fn first_sum(code: Code, sum_of_code: f32) -> i32 {
    if code.columns_per_word() == 4 { -128 * sum_of_code as i32 } else { 0 }
}

/// As many sites as leave registers for a team's sums: four vectors of 32 registers, two of 16.
pub(super) fn strip_len(level: Level) -> usize {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => 64,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => 16,
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => 16,
        Level::Portable(_) => 8,
    }
}

impl Sketch {
    /// Fills the round's collectors. A query that settles more than `patience` sites in vain gives up.
    pub(in crate::neighbors) fn search(
        &self,
        round: &mut Round<'_>,
        probes: &mut Probes,
        patience: usize,
    ) -> Result<(), Cancelled> {
        macro_rules! sweep {
            ($simd:ident, $product:ty, $vectors:literal, $team:literal) => {
                if round.collectors.len() == 1 {
                    self.sweep::<_, $product, $vectors, 1>($simd, round, probes, patience)
                } else {
                    self.sweep::<_, $product, $vectors, $team>($simd, round, probes, patience)
                }
            };
        }
        match self.level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) if self.code == Code::I8 => sweep!(simd, OfBytes, 4, 6),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => sweep!(simd, OfHalves, 4, 6),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => sweep!(simd, OfHalves, 2, 4),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(simd) => sweep!(simd, OfFloats, 4, 4),
            Level::Portable(simd) => sweep!(simd, OfFloats, 2, 4),
        }
    }

    fn sweep<S: Simd, P: Product<S>, const VECTORS: usize, const TEAM: usize>(
        &self,
        simd: S,
        round: &mut Round<'_>,
        probes: &mut Probes,
        patience: usize,
    ) -> Result<(), Cancelled> {
        assert_eq!(VECTORS * S::f32s::LEN, self.strip_len);
        probes.start(self, round.queries, round.goal, TEAM, patience);
        let (n_strips, run_len) = (self.n_sites.div_ceil(self.strip_len), RUN_SITES / self.strip_len);
        for run in scattered(n_strips.div_ceil(run_len)) {
            for strip in (run * run_len..n_strips).take(run_len) {
                let strip = self.strip(strip);
                let mut products = [[S::f32s::splat(simd, 0.0); VECTORS]; TEAM];
                let mut team = 0;
                while let Some(hits) =
                    next_hits::<S, P, VECTORS, TEAM>(simd, &strip, probes, &mut team, &mut products)
                {
                    for member in set_bits(hits.into()) {
                        self.admit_passing(
                            simd,
                            &strip,
                            &products[member],
                            team * TEAM + member,
                            round,
                            probes,
                        );
                    }
                    team += 1;
                }
            }
            round.watch.advance(0)?;
            if probes.n_active == 0 {
                break;
            }
        }
        (0..round.collectors.len()).for_each(|query| probes.settle(self, round, query, 0));
        Ok(())
    }

    #[inline(always)]
    fn admit_passing<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        strip: &Strip<'_>,
        products: &[S::f32s; VECTORS],
        query: usize,
        round: &mut Round<'_>,
        probes: &mut Probes,
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut unseen = u64::MAX;
                while unseen != 0 {
                    let filter = probes.filters[query];
                    let scores = scores(simd, strip, &filter, products);
                    let (passing, k) = (unseen & at_most::<S, VECTORS>(&scores, filter.limit), round.goal.k);
                    let mut admitted = passing;
                    // Of many, the best few narrow the filter most, so they go first.
                    if unseen == u64::MAX
                        && (1..=S::f32s::LEN).contains(&k)
                        && passing.count_ones() as usize > 2 * k
                    {
                        admitted &=
                            at_most::<S, VECTORS>(&scores, kth_least::<S>(least::<S, VECTORS>(&scores), k));
                    }
                    for place in set_bits(admitted) {
                        if probes.outcome(query) == Outcome::Complete {
                            let product = products[place / S::f32s::LEN][place % S::f32s::LEN];
                            probes.admit(self, round, query, (strip, place), product);
                        }
                    }
                    unseen = passing & !admitted;
                }
            },
        );
    }
}

/// The sites that are read in their stored order.
const RUN_SITES: usize = 1024;

/// Each number below `len` once, far from the last. In sorted data, each site in turn could
/// otherwise be the nearest so far.
fn scattered(len: usize) -> impl Iterator<Item = usize> {
    let bits = len.next_power_of_two().trailing_zeros();
    let reversed = move |at: usize| at.reverse_bits().checked_shr(usize::BITS - bits).unwrap_or(0);
    (0..1 << bits).map(reversed).filter(move |&at| at < len)
}

/// Moves `team` on to the first in which some site passes a query's filter. Returns a bit for each
/// such query, and leaves that team's dot products, times the sites' scales, in `products`.
#[inline(always)]
fn next_hits<S: Simd, P: Product<S>, const VECTORS: usize, const TEAM: usize>(
    simd: S,
    strip: &Strip<'_>,
    probes: &Probes,
    team: &mut usize,
    products: &mut [[S::f32s; VECTORS]; TEAM],
) -> Option<u32> {
    simd.vectorize(
        #[inline(always)]
        || {
            let (strip, lanes) = (*strip, S::f32s::LEN);
            let n_words = strip.words.len() / (VECTORS * lanes);
            let (filters, words) = (probes.filters.as_chunks::<TEAM>().0, probes.words.as_chunks::<TEAM>().0);
            for at in *team..filters.len() {
                let mut sums = [[S::i32s::splat(simd, 0); VECTORS]; TEAM];
                for (sums, filter) in sums.iter_mut().zip(&filters[at]) {
                    *sums = [S::i32s::splat(simd, filter.start); VECTORS];
                }
                for (sites, queries) in
                    strip.words.chunks_exact(VECTORS * lanes).zip(&words[at * n_words..][..n_words])
                {
                    for (sums, &query) in sums.iter_mut().zip(queries) {
                        for (vector, sum) in sums.iter_mut().enumerate() {
                            let sites = S::i32s::from_slice(simd, &sites[vector * lanes..][..lanes]);
                            *sum = P::add(simd, *sum, sites, S::i32s::splat(simd, query));
                        }
                    }
                }
                let (mut hits, mut scaled) = (0, [[S::f32s::splat(simd, 0.0); VECTORS]; TEAM]);
                for member in 0..TEAM {
                    for vector in 0..VECTORS {
                        scaled[member][vector] =
                            P::value(sums[member][vector]) * vector_of(simd, strip.scales, vector);
                    }
                    let filter = &filters[at][member];
                    let least = least::<S, VECTORS>(&scores(simd, &strip, filter, &scaled[member]));
                    hits |= u32::from(least.simd_le(filter.limit).any_true()) << member;
                }
                if hits != 0 {
                    (*team, *products) = (at, scaled);
                    return Some(hits);
                }
            }
            None
        },
    )
}

#[inline(always)]
fn vector_of<S: Simd>(simd: S, values: &[f32], vector: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[vector * S::f32s::LEN..][..S::f32s::LEN])
}

#[inline(always)]
fn scores<S: Simd, const VECTORS: usize>(
    simd: S,
    strip: &Strip<'_>,
    filter: &Filter,
    products: &[S::f32s; VECTORS],
) -> [S::f32s; VECTORS] {
    let mut scores = *products;
    for (vector, score) in scores.iter_mut().enumerate() {
        let (residuals, offsets) =
            (vector_of(simd, strip.residuals, vector), vector_of(simd, strip.offsets, vector));
        *score = score.mul_add(filter.per_product, residuals.mul_add(filter.per_residual, offsets));
    }
    scores
}

#[inline(always)]
fn least<S: Simd, const VECTORS: usize>(scores: &[S::f32s; VECTORS]) -> S::f32s {
    let mut least = scores[0];
    for &score in &scores[1..] {
        least = least.min(score);
    }
    least
}

/// The `k`-th smallest of the different values.
#[inline(always)]
fn kth_least<S: Simd>(mut values: S::f32s, k: usize) -> f32 {
    let infinite = S::f32s::splat(values.token(), f32::INFINITY);
    for _ in 1..k {
        values = values.simd_le(values.reduce_min()).select(infinite, values);
    }
    values.reduce_min()
}

#[inline(always)]
fn at_most<S: Simd, const VECTORS: usize>(scores: &[S::f32s; VECTORS], limit: f32) -> u64 {
    let mut bits = 0;
    for (vector, score) in scores.iter().enumerate() {
        bits |= score.simd_le(limit).to_bitmask() << (vector * S::f32s::LEN);
    }
    bits
}
