//! Minimum redundancy, maximum relevance.

use rayon::prelude::*;
use woodhen_core::{Dataset, Result};

use super::{
    association::{Coded, each_coded},
    ranking::Measure,
};
use crate::target::Target;

struct Candidate {
    column: usize,
    cells: Coded,
    relevance: f64,
    /// The sum of its mutual information with each column picked so far.
    redundancy: f64,
}

/// Up to `count` columns in the order of their picking, each with its score at that time.
pub(super) fn picks(
    data: &Dataset,
    target: Target,
    bins: usize,
    count: usize,
) -> Result<Vec<(usize, Measure)>> {
    let target = Coded::target(data, target, bins)?;
    let target = target.partner(data);
    let columns = each_coded(data, bins, |cells| (target.crosstab(&cells).information(), cells))?;
    let candidate = |(column, (relevance, cells))| Candidate { column, cells, relevance, redundancy: 0.0 };
    let mut open: Vec<Candidate> = columns.into_iter().enumerate().map(candidate).collect();
    let count = count.min(open.len());
    let (mut picks, task) = (Vec::new(), data.monitor().task("picking features", count));
    loop {
        let score = |next: &Candidate| next.relevance - next.redundancy / picks.len().max(1) as f64;
        // A constant column repeats nothing, which must not put it before those that say something.
        let merit = |at: usize| (open[at].relevance > 0.0, score(&open[at]));
        let best =
            open.remove((1..open.len()).fold(0, |best, at| if merit(at) > merit(best) { at } else { best }));
        picks.push((best.column, score(&best).into()));
        task.advance(1)?;
        if picks.len() == count {
            return Ok(picks);
        }
        let picked = best.cells.filled(data.n_rows());
        let picked = picked.partner(data);
        open.par_iter_mut().try_for_each(|other| {
            other.redundancy += picked.crosstab(&other.cells).information();
            data.monitor().check()
        })?;
    }
}
