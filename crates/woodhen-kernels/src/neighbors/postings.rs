//! Searches sparse rows through a list, for each column, of the sites that have it.
//!
//! Where a key is a sum over columns, it is the two rows' own sums less a part that only their shared
//! columns add to. Cancellation makes that inexact, so it only rules sites out.

use foldhash::HashMap;

use super::{
    Sites,
    collector::{Collector, Smallest},
};
use crate::{
    distance::{Metric, SparseRow},
    matrix::{Matrix, Sparse},
    watch::{Cancelled, Watch},
};

/// The sites that are searched for the likeliest before any is settled.
const PREVIEWED: usize = 4096;

#[derive(Default)]
pub(super) struct Postings {
    /// The list of each column that has one. A table over all columns could be far larger than the data.
    lists: HashMap<u32, usize>,
    starts: Vec<usize>,
    sites: Vec<u32>,
    values: Vec<f64>,
    /// Each site's [`own_sum`], or NaN where rounding is not relative, which rules nothing out.
    own: Vec<f64>,
}

/// A row's sum against a row of zeros.
fn own_sum(metric: &Metric, values: &[f64]) -> Option<f64> {
    let sum: f64 = match metric {
        Metric::Euclidean | Metric::Cosine => values.iter().map(|value| value * value).sum(),
        Metric::Manhattan => values.iter().map(|value| value.abs()).sum(),
        Metric::Hamming => values.iter().filter(|value| **value != 0.0).count() as f64,
        Metric::Chebyshev | Metric::Minkowski(_) | Metric::Gower(_) => return None,
    };
    Some(if values.is_empty() || (1e-250..1e250).contains(&sum) { sum } else { f64::NAN })
}

/// The factor that gives a row unit length, if the metric asks for that.
fn normalizer(metric: &Metric, own: f64) -> f64 {
    if matches!(metric, Metric::Cosine) { own.sqrt().recip() } else { 1.0 }
}

impl Postings {
    pub fn new(sites: &Sites, matrix: &Sparse, watch: &dyn Watch) -> Result<Self, Cancelled> {
        let row = |site: usize| matrix.row(sites.row(site));
        let Some(own) = (0..sites.len()).map(|site| own_sum(&sites.metric, row(site).1)).collect() else {
            return Ok(Self::default());
        };
        let mut postings = Self { own, starts: vec![0], ..Self::default() };
        let Self { lists, starts, .. } = &mut postings;
        for site in 0..sites.len() {
            watch.advance(0)?;
            for &column in row(site).0 {
                let list = *lists.entry(column).or_insert_with(|| {
                    starts.push(0);
                    starts.len() - 2
                });
                starts[list + 1] += 1;
            }
        }
        (1..starts.len()).for_each(|list| starts[list] += starts[list - 1]);
        let (mut next, total) = (starts.clone(), starts[starts.len() - 1]);
        (postings.sites, postings.values) = (crate::memory::zeroed(total), crate::memory::zeroed(total));
        for site in 0..sites.len() {
            watch.advance(0)?;
            let ((columns, values), factor) = (row(site), normalizer(&sites.metric, postings.own[site]));
            for (column, value) in columns.iter().zip(values) {
                let at = &mut next[postings.lists[column]];
                (postings.sites[*at], postings.values[*at]) = (site as u32, value * factor);
                *at += 1;
            }
        }
        Ok(postings)
    }

    /// `shared` has a zero for each site, before and after. `likeliest` has just been reset to the goal's `k`.
    pub fn search(
        &self,
        sites: &Sites,
        query: SparseRow<'_>,
        shared: &mut [f64],
        likeliest: &mut Smallest,
        collector: &mut Collector,
    ) {
        let Matrix::Sparse(matrix) = &sites.matrix else { unreachable!("built from sparse rows") };
        let (metric, width) = (&sites.metric, matrix.n_columns());
        let settle = |site: usize, collector: &mut Collector| {
            sites.offer(site, metric.sparse_key(query, matrix.row(sites.row(site)), width), collector);
        };
        let Some(own) = own_sum(metric, query.1) else {
            return (0..sites.len()).for_each(|site| settle(site, collector));
        };
        let (factor, present) = (normalizer(metric, own), |value: f64| f64::from(u8::from(value != 0.0)));
        match metric {
            Metric::Euclidean => self.add_shared(query, 2.0, shared, |a, b| a * b),
            Metric::Cosine => self.add_shared(query, factor, shared, |a, b| a * b),
            Metric::Manhattan => {
                self.add_shared(query, 1.0, shared, |a, b| a.abs() + b.abs() - (a - b).abs())
            }
            _ => self.add_shared(query, 1.0, shared, |a, b| present(a) + present(b) - present(a - b)),
        }
        // Either way of computing a key makes a few roundings for each stored value, each relative
        // to the two rows' own sums.
        let kept = 1.0 - 16.0 * f64::EPSILON * (width.min(self.values.len() + query.1.len()) + 16) as f64;
        let (of_query, of_site, divisor) = match metric {
            Metric::Cosine => (kept + 0.0 * own, 0.0, 1.0),
            Metric::Hamming => (kept * own, kept, width.max(1) as f64),
            _ => (kept * own, kept, 1.0),
        };
        // In the order of the sites most would be overtaken later, so a few of the likeliest go first.
        let previewed = if collector.bound() == f64::INFINITY { PREVIEWED } else { 0 };
        let preview =
            || shared.iter().zip(&self.own).take(previewed).map(|(shared, own)| of_site * own - shared);
        for lower in preview() {
            if lower < likeliest.kth() {
                likeliest.insert(lower);
            }
        }
        likeliest.tighten();
        let likely = likeliest.kth();
        preview()
            .enumerate()
            .filter(|&(_, lower)| lower <= likely)
            .for_each(|(site, _)| settle(site, collector));
        let mut limit = collector.bound() * divisor - of_query;
        for (site, (shared, own)) in shared.iter_mut().zip(&self.own).enumerate() {
            let lower = of_site * own - std::mem::take(shared);
            let is_done = lower > limit || site < previewed && lower <= likely;
            if !is_done {
                settle(site, collector);
                limit = collector.bound() * divisor - of_query;
            }
        }
    }

    fn add_shared(
        &self,
        query: SparseRow<'_>,
        factor: f64,
        shared: &mut [f64],
        part: impl Fn(f64, f64) -> f64,
    ) {
        for (column, value) in query.0.iter().zip(query.1) {
            if let Some(&list) = self.lists.get(column) {
                let span = self.starts[list]..self.starts[list + 1];
                for (&site, &other) in self.sites[span.clone()].iter().zip(&self.values[span]) {
                    shared[site as usize] += part(value * factor, other);
                }
            }
        }
    }
}
