//! What one query knows during a pass over a sketch.
//!
//! A site that passes the filter is not settled at once, as most are overtaken later. The `k`-th
//! smallest upper bound narrows the filter meanwhile, and only those still inside it are settled.

use super::{
    Sketch, Strip,
    encode::{Encoder, Summary, UNBOUNDED},
    sweep,
};
use crate::{
    matrix::Floats,
    neighbors::{
        batch::{Outcome, Round},
        collector::{Goal, Smallest},
    },
    simd, with_floats,
};

/// Widens a length by far more than the rounding of the few operations that made it.
pub(super) const MARGIN: f32 = 1.0 + 1.0 / (1 << 18) as f32;

/// The test that the sweep applies. A site passes if its score,
/// `offset + residual * per_residual + scale * dot * per_product`, is at most `limit`: that is, if
/// the two codes are no farther apart than the radius and both residuals.
#[derive(Clone, Copy)]
pub(super) struct Filter {
    /// What the dot product starts from.
    pub start: i32,
    pub per_product: f32,
    pub per_residual: f32,
    pub limit: f32,
}

impl Filter {
    const CLOSED: Self = Self { start: 0, per_product: 0.0, per_residual: 0.0, limit: f32::NEG_INFINITY };
}

#[derive(Default)]
struct Probe {
    summary: Summary,
    /// No site farther away is wanted.
    radius: f32,
    uppers: Smallest,
    /// Sites that passed, each after a lower bound on its distance.
    pending: Vec<(f32, u32)>,
    n_settled: usize,
    n_wasted: usize,
    left_as: Option<Outcome>,
}

/// The queries of a round.
#[derive(Default)]
pub(in crate::neighbors) struct Probes {
    encoder: Encoder,
    probes: Vec<Probe>,
    /// Padded to whole teams.
    pub(super) filters: Vec<Filter>,
    /// For each team, word by word, its queries' codes.
    pub(super) words: Vec<i32>,
    slack: f32,
    patience: usize,
    most_pending: usize,
    pub(super) n_active: usize,
}

impl Probes {
    /// Makes room for single queries, so that searching allocates nothing.
    pub fn reserve_one(&mut self, sketch: &Sketch, goal: Goal) {
        self.start(sketch, &vec![0.0; sketch.frame.width()], goal, 1, usize::MAX);
    }

    /// Codes row-major queries, in teams of `team_len`.
    pub(super) fn start(
        &mut self,
        sketch: &Sketch,
        queries: &[f64],
        goal: Goal,
        team_len: usize,
        patience: usize,
    ) {
        let queries = queries.chunks_exact(sketch.frame.width());
        (self.slack, self.patience, self.n_active) =
            (sketch.frame.slack(sketch.code), patience, queries.len());
        self.most_pending = 4 * goal.k + 128;
        self.probes.resize_with(queries.len(), Probe::default);
        self.filters.clear();
        self.filters.resize(queries.len().next_multiple_of(team_len), Filter::CLOSED);
        self.words.resize(self.filters.len() * sketch.n_words, 0);
        let radius = sketch.frame.length_of(goal.largest_key);
        for (at, query) in queries.enumerate() {
            let summary = self.encoder.encode(&sketch.frame, sketch.code, Floats::F64(query));
            let team =
                &mut self.words[at / team_len * team_len * sketch.n_words..][..team_len * sketch.n_words];
            for (across, &word) in team.chunks_exact_mut(team_len).zip(self.encoder.words()) {
                across[at % team_len] = word;
            }
            let probe = &mut self.probes[at];
            (probe.summary, probe.radius) = (summary, f32::INFINITY);
            (probe.n_settled, probe.n_wasted, probe.left_as) = (0, 0, None);
            probe.uppers.reset(goal.k);
            probe.pending.clear();
            probe.pending.reserve(self.most_pending);
            self.filters[at].start = sweep::first_sum(sketch.code, summary.sum);
            self.filters[at].per_product = -2.0 * summary.scale;
            self.narrow(at, radius);
        }
    }

    pub fn outcome(&self, query: usize) -> Outcome {
        self.probes[query].left_as.unwrap_or(Outcome::Complete)
    }

    /// How many sites were settled and then not kept.
    pub(super) fn wasted(&self) -> usize {
        self.probes.iter().map(|probe| probe.n_wasted).sum()
    }

    #[inline(always)]
    fn narrow(&mut self, query: usize, radius: f32) {
        let (probe, filter) = (&mut self.probes[query], &mut self.filters[query]);
        probe.radius = probe.radius.min(radius * MARGIN);
        let reach = ((probe.radius + probe.summary.residual) * MARGIN).min(UNBOUNDED);
        filter.per_residual = -2.0 * reach;
        filter.limit = reach * reach - (1.0 - self.slack) * probe.summary.norm;
    }

    /// Takes the site at `place` in a strip, which passed. `product` is its scale times the dot product.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        sketch: &Sketch,
        round: &mut Round<'_>,
        query: usize,
        (strip, place): (&Strip<'_>, usize),
        product: f32,
    ) {
        let probe = &mut self.probes[query];
        let (norms, residuals) =
            (probe.summary.norm + strip.norms[place], probe.summary.residual + strip.residuals[place]);
        let (squared, doubt) = (norms - 2.0 * probe.summary.scale * product, self.slack * norms);
        let lower = (squared - doubt).max(0.0).sqrt() * (2.0 - MARGIN) - residuals;
        probe.pending.push((lower, (strip.first_site + place) as u32));
        if residuals < UNBOUNDED {
            probe.uppers.insert(((squared + doubt).max(0.0).sqrt() + residuals).into());
        }
        let (radius, is_full) = (probe.uppers.kth() as f32, probe.pending.len() == self.most_pending);
        self.narrow(query, radius);
        if is_full {
            self.settle(sketch, round, query, self.most_pending / 2);
        }
    }

    /// Drops the pending sites that have been overtaken and, if more than `tolerated` remain,
    /// settles them. A query that is doing badly leaves the round.
    pub(super) fn settle(&mut self, sketch: &Sketch, round: &mut Round<'_>, query: usize, tolerated: usize) {
        let (sites, values) = (round.sites, round.query(query));
        let (probe, collector) = (&mut self.probes[query], &mut round.collectors[query]);
        probe.uppers.tighten();
        let mut radius = probe.radius.min(probe.uppers.kth() as f32 * MARGIN);
        let mut n_kept = 0;
        for at in 0..probe.pending.len() {
            probe.pending[n_kept] = probe.pending[at];
            n_kept += usize::from(probe.pending[n_kept].0 <= radius);
        }
        probe.pending.truncate(n_kept);
        if n_kept <= tolerated {
            return;
        }
        let fetch = |site: u32| {
            with_floats!(sites.dense_row(site as usize), row => {
                (0..row.len().min(128)).step_by(64 / size_of_val(&row[0])).for_each(|at| simd::prefetch(row, at));
            });
        };
        probe.pending.sort_unstable_by_key(|pending| pending.0.max(0.0).to_bits());
        probe.pending.iter().take(3).for_each(|pending| fetch(pending.1));
        for (at, &(lower, site)) in probe.pending.iter().enumerate() {
            if lower > radius {
                break;
            }
            probe.pending.get(at + 3).inspect(|later| fetch(later.1));
            sites.settle(site as usize, values, collector);
            probe.n_settled += 1;
            radius = radius.min(sketch.frame.length_of(collector.bound()) * MARGIN);
        }
        probe.pending.clear();
        probe.n_wasted = probe.n_settled - collector.n_within_bound();
        let is_last = tolerated == 0;
        if !is_last && (collector.len() > round.room || probe.n_wasted > self.patience) {
            probe.left_as =
                Some(if probe.n_wasted > self.patience { Outcome::Loose } else { Outcome::Crowded });
            self.filters[query] = Filter::CLOSED;
            self.n_active -= 1;
        } else {
            self.narrow(query, radius);
        }
    }
}
