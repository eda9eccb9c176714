//! Compares dense queries with every site, a tile of exact keys at a time.

use super::{
    batch::{Outcome, Round},
    pick::{self, pick},
};
use crate::{distance::Block, simd::set_bits, watch::Cancelled};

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
                span.for_each(|site| sites.settle(site, round.queries, &mut round.collectors[0]));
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
