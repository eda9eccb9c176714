//! Rules dense sites out of a Euclidean or cosine search by products of a few bits.
//!
//! Every row is centred and rounded to a *code* times a scale. The length of what rounding took
//! away is its *residual*. By the triangle inequality, the distance between two rows is within their
//! two residuals of the distance between their codes, which one dot product gives. Sites that this
//! cannot rule out are settled by the exact formula.

mod bounds;
mod coded;
mod encode;
mod probe;
mod sweep;

use rayon::prelude::*;

use self::encode::{Encoder, Frame, Summary};
pub(super) use self::{
    bounds::Bounds,
    coded::{BATCH, CodedRows},
    probe::Probes,
};
use super::{
    Reach, Sites,
    batch::Round,
    collector::{Collector, Goal},
};
use crate::{
    distance::Metric,
    memory::{self, Aligned},
    simd::Level,
    watch::{Cancelled, Watch},
};

/// What a 32-bit word of a code holds.
#[derive(Clone, Copy, PartialEq)]
enum Code {
    /// Four columns.
    #[cfg(target_arch = "x86_64")]
    I8,
    /// Two columns.
    #[cfg(target_arch = "x86_64")]
    I16,
    /// One column, for CPUs whose integer products are no faster.
    F32,
}

impl Code {
    /// Those worth trying, the fastest first.
    fn choices(level: Level) -> &'static [Self] {
        match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => &[Self::I8, Self::I16],
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => &[Self::I16],
            _ => &[Self::F32],
        }
    }

    fn columns_per_word(self) -> usize {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::I8 => 4,
            #[cfg(target_arch = "x86_64")]
            Self::I16 => 2,
            Self::F32 => 1,
        }
    }
}

pub(super) struct Sketch {
    level: Level,
    code: Code,
    frame: Frame,
    n_sites: usize,
    /// The words in a row's code.
    n_words: usize,
    /// The sites that are compared at once. They make a *strip*, stored word by word.
    strip_len: usize,
    /// The strips.
    words: Aligned<i32>,
    /// For each strip: its sites' scales, residuals, norms and offsets.
    summaries: Vec<f32>,
}

/// The sites of a strip. A place past the last site has an infinite offset, and never passes.
#[derive(Clone, Copy)]
struct Strip<'a> {
    first_site: usize,
    words: &'a [i32],
    scales: &'a [f32],
    residuals: &'a [f32],
    norms: &'a [f32],
    /// The part of a score that depends on the site alone.
    offsets: &'a [f32],
}

impl Sketch {
    /// The coarsest sketch that rules out enough to be faster than the next.
    pub fn if_it_pays(sites: &Sites, watch: &dyn Watch) -> Result<Option<Self>, Cancelled> {
        let (n_sites, width) = (sites.len(), sites.matrix.n_columns());
        let fits = n_sites >= 64 && n_sites.saturating_mul(width) >= 8192 && width <= encode::MAX_COLUMNS;
        if !(fits && matches!(sites.metric, Metric::Euclidean | Metric::Cosine)) {
            return Ok(None);
        }
        let Some(frame) = Frame::new(sites) else { return Ok(None) };
        let level = Level::active();
        let codes = Code::choices(level);
        for (at, &code) in codes.iter().enumerate() {
            let sketch = Self::new(sites, frame.clone(), level, code, watch)?;
            // A finer code takes twice as long, and exact tiles some ten times.
            let next_costs = if at + 1 < codes.len() { 1 } else { 12 };
            if sketch.passes_trial(sites, next_costs * sketch.scan_cost() + 16, watch)? {
                return Ok(Some(sketch));
            }
        }
        Ok(None)
    }

    fn new(
        sites: &Sites,
        frame: Frame,
        level: Level,
        code: Code,
        watch: &dyn Watch,
    ) -> Result<Self, Cancelled> {
        let (n_sites, strip_len) = (sites.len(), sweep::strip_len(level));
        let n_words = sites.matrix.n_columns().div_ceil(code.columns_per_word());
        let n_strips = n_sites.div_ceil(strip_len);
        let mut words = Aligned::<i32>::zeroed(n_strips * n_words * strip_len);
        let mut summaries = memory::zeroed::<f32>(n_strips * 4 * strip_len);
        let kept = 1.0 - frame.slack(code);
        let strips = words.par_chunks_exact_mut(n_words * strip_len);
        let strips = strips.zip(summaries.par_chunks_exact_mut(4 * strip_len)).enumerate();
        strips.with_min_len(1 + 8192 / (n_words * strip_len)).try_for_each_init(
            Encoder::default,
            |encoder, (strip, (words, summaries))| {
                summaries[3 * strip_len..].fill(f32::INFINITY);
                for (place, site) in (strip * strip_len..n_sites).take(strip_len).enumerate() {
                    let Summary { scale, residual, norm, .. } =
                        encoder.encode(&frame, code, sites.dense_row(site));
                    let flip = sweep::site_flip(code);
                    for (across, word) in words.chunks_exact_mut(strip_len).zip(encoder.words()) {
                        across[place] = word ^ flip;
                    }
                    let summary = [scale, residual, norm, kept * norm - residual * residual];
                    summaries
                        .chunks_exact_mut(strip_len)
                        .zip(summary)
                        .for_each(|(all, one)| all[place] = one);
                }
                watch.advance(0)
            },
        )?;
        Ok(Self { level, code, frame, n_sites, n_words, strip_len, words, summaries })
    }

    pub fn name(&self) -> &'static str {
        match self.code.columns_per_word() {
            4 => "8-bit sketch",
            2 => "16-bit sketch",
            _ => "32-bit sketch",
        }
    }

    /// About how many sites can be settled in the time that one query's pass over 8-bit codes takes.
    fn scan_cost(&self) -> usize {
        let width = self.frame.width();
        self.n_sites * width / (160 * (width + 90))
    }

    /// How many sites one query may settle in vain before exact tiles would serve it better.
    pub fn patience(&self, goal: Goal) -> usize {
        20 * self.scan_cost() + 16 * goal.k + 256
    }

    /// Whether a few of the sites, as queries, settle no more than `allowance` each in vain.
    fn passes_trial(&self, sites: &Sites, allowance: usize, watch: &dyn Watch) -> Result<bool, Cancelled> {
        const QUERIES: usize = 6;
        let width = self.frame.width();
        let mut queries = vec![0.0; QUERIES * width];
        for (at, query) in queries.chunks_mut(width).enumerate() {
            sites.matrix.read_row(sites.row((2 * at + 1) * self.n_sites / (2 * QUERIES)), query);
        }
        let goal = Goal::new(Reach::Nearest(6), &sites.metric, self.n_sites);
        let mut collectors: [Collector; QUERIES] = Default::default();
        let mut round = Round::new(sites, &queries, &mut collectors, goal, watch);
        let mut probes = Probes::default();
        self.search(&mut round, &mut probes, 3 * allowance)?;
        Ok(probes.wasted() <= QUERIES * allowance)
    }

    #[inline(always)]
    fn strip(&self, strip: usize) -> Strip<'_> {
        let len = self.strip_len;
        let summaries = &self.summaries[4 * strip * len..][..4 * len];
        Strip {
            first_site: strip * len,
            words: &self.words[strip * self.n_words * len..][..self.n_words * len],
            scales: &summaries[..len],
            residuals: &summaries[len..2 * len],
            norms: &summaries[2 * len..3 * len],
            offsets: &summaries[3 * len..],
        }
    }
}
