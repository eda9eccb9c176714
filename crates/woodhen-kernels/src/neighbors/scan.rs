//! Compares dense queries with every site, a tile of exact keys at a time.

use std::ops::Range;

use super::{
    Sites,
    batch::{Outcome, Round},
    collector::Collector,
    pick::{self, pick},
};
use crate::{distance::Block, matrix::Matrix, simd::set_bits, watch::Cancelled};

/// The sites in a tile.
const SITES: usize = pick::KEYS;

#[derive(Default)]
pub(super) struct Tiles {
    queries: Block,
    sites: Block,
    keys: Vec<f64>,
    outcomes: Vec<Outcome>,
}

impl Tiles {
    pub fn search(&mut self, round: &mut Round<'_>) -> Result<(), Cancelled> {
        let (sites, n_queries) = (round.sites, round.collectors.len());
        self.outcomes.clear();
        self.outcomes.resize(n_queries, Outcome::Complete);
        self.queries.load_values(round.queries, sites.matrix.n_columns(), 0..n_queries);
        for start in (0..sites.len()).step_by(SITES) {
            let span = start..sites.len().min(start + SITES);
            round.watch.advance(0)?;
            if start % (16 * SITES) == 0 && !self.outcomes.contains(&Outcome::Complete) {
                break;
            }
            // Laying the sites out would cost more than it saves.
            if n_queries == 1 {
                alone(sites, span, round.queries, round.goal.k, &mut round.collectors[0]);
                continue;
            }
            self.sites.load(&sites.matrix, span.clone().map(|site| sites.row(site)));
            // The padding lets the last query's keys be read as a whole pick.
            self.keys.resize(n_queries * span.len() + SITES, 0.0);
            sites.metric.keys(&self.queries, &self.sites, &mut self.keys[..n_queries * span.len()]);
            let queries = round.collectors.iter_mut().zip(&mut self.outcomes).enumerate();
            crate::dispatch!(simd => for (query, (collector, outcome)) in queries {
                if *outcome == Outcome::Complete {
                    let keys = self.keys[query * span.len()..].first_chunk().expect("padded");
                    for place in set_bits(pick(simd, keys, span.len(), collector.bound(), Some(round.goal.k))) {
                        sites.offer(start + place, keys[place], collector);
                    }
                    if collector.len() > round.room {
                        *outcome = Outcome::Crowded;
                    }
                }
            });
        }
        Ok(())
    }

    pub fn outcome(&self, query: usize) -> Outcome {
        self.outcomes[query]
    }
}

/// Compares one query with a span of the sites, as they are stored.
pub(super) fn alone(sites: &Sites, span: Range<usize>, query: &[f64], k: usize, collector: &mut Collector) {
    let Matrix::Dense(rows) = &sites.matrix else { unreachable!("only dense methods ask") };
    let (mut pairs, mut keys) = ([[0; 2]; SITES], [0.0; SITES]);
    for start in span.clone().step_by(SITES) {
        let pairs = &mut pairs[..SITES.min(span.end - start)];
        pairs.iter_mut().zip(start..).for_each(|(pair, site)| pair[0] = sites.row(site) as u32);
        sites.metric.keys_of_pairs(rows, query, pairs, &mut keys);
        for place in
            set_bits(crate::dispatch!(simd => pick(simd, &keys, pairs.len(), collector.bound(), Some(k))))
        {
            sites.offer(start + place, keys[place], collector);
        }
    }
}
