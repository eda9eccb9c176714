//! The order in which clusters merge, whatever holds their distances.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use woodhen_core::{Error, Monitor, Result, Task};
use woodhen_kernels::reduce;

use super::dendrogram::Link;
use crate::rows::NONE;

/// The cluster nearest to some other. A cluster is named by its first row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Nearest {
    pub cost: f64,
    pub cluster: u32,
}

impl Nearest {
    pub const UNKNOWN: Self = Self { cost: f64::INFINITY, cluster: NONE };

    /// Ties go by the names' exclusive or. That is the same from either side, so equal rows pair off all at
    /// once, where taking the first would have them all wait for one.
    #[inline(always)]
    pub fn offer(&mut self, from: u32, cluster: u32, cost: f64) {
        if cost <= self.cost && (cost < self.cost || cluster ^ from < self.cluster ^ from) {
            *self = Self { cost, cluster };
        }
    }

    fn checked(self) -> Result<Self> {
        if self.cost.is_finite() { Ok(self) } else { Err(Error::unsquarable()) }
    }
}

/// Clusters, with the cost of merging any two. The cost must be the same, to the bit, from either side.
pub(super) trait Clusters {
    /// The nearest other cluster to each of `queries`, which ascend.
    fn nearest(&mut self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>>;

    /// Merges disjoint pairs, which ascend. In each the lesser name comes first, and lives on.
    fn merge(&mut self, pairs: &[Link], monitor: &Monitor) -> Result<()>;
}

/// The nearest of what `scan` finds for `queries` in each `part` of `0..len`, in parallel.
pub(super) fn nearest_in_parts(
    queries: &[u32],
    len: usize,
    part: usize,
    scan: impl Fn(Range<usize>) -> Result<Vec<Nearest>> + Sync,
) -> Result<Vec<Nearest>> {
    reduce::in_order(len, part, scan, |left, right| {
        let mut left = left?;
        for ((best, other), &from) in left.iter_mut().zip(right?).zip(queries) {
            best.offer(from, other.cluster, other.cost);
        }
        Ok(left)
    })
}

/// Whether searching so many rows for each other is cheaper through an index than by measuring every pair.
pub(super) fn repays_an_index(n_rows: usize, width: usize) -> bool {
    width <= 4 || n_rows.saturating_mul(width) >= 1 << 15
}

fn link(a: u32, nearest: Nearest) -> Link {
    Link { rows: [a.min(nearest.cluster), a.max(nearest.cluster)], height: nearest.cost }
}

/// For linkages under which a merge brings no cluster nearer to a third. Any two that are each other's
/// nearest will then merge sooner or later, so each round merges all such pairs. It stops when there are
/// none, or once searches outnumber merges many times over.
pub(super) fn by_rounds(
    clusters: &mut dyn Clusters,
    n_rows: usize,
    monitor: &Monitor,
    task: &Task,
) -> Result<Vec<Link>> {
    let mut live: Vec<u32> = (0..n_rows as u32).collect();
    let (mut nearest, mut links) = (vec![Nearest::UNKNOWN; n_rows], Vec::<Link>::with_capacity(n_rows));
    let (mut stale, mut changed, mut searches) = (live.clone(), vec![false; n_rows], 0);
    while live.len() > 1 && searches <= 4 * n_rows + 16 * links.len() {
        for (&cluster, found) in stale.iter().zip(clusters.nearest(&stale, monitor)?) {
            nearest[cluster as usize] = found.checked().unwrap_or(Nearest::UNKNOWN);
        }
        searches += stale.len();
        let partner = |cluster: u32| nearest.get(cluster as usize).map_or(NONE, |nearest| nearest.cluster);
        let leads_pair = |&&a: &&u32| a < partner(a) && partner(partner(a)) == a;
        let pairs: Vec<Link> =
            live.iter().filter(leads_pair).map(|&a| link(a, nearest[a as usize])).collect();
        if pairs.is_empty() {
            break;
        }
        clusters.merge(&pairs, monitor)?;
        pairs.iter().flat_map(|pair| pair.rows).for_each(|cluster| changed[cluster as usize] = true);
        live.retain(|&cluster| !changed[cluster as usize] || cluster < partner(cluster));
        stale = live
            .iter()
            .copied()
            .filter(|&cluster| changed.get(partner(cluster) as usize) == Some(&true))
            .collect();
        changed.fill(false);
        task.advance(pairs.len())?;
        links.extend(pairs);
    }
    Ok(links)
}

/// Puts merges, each of which comes after those inside it, in order of height.
pub(super) fn sort_by_height(links: &mut [Link]) {
    // Rounding can leave a merge just below one inside it, and sorting must not put it first.
    let mut heights = vec![0.0_f64; links.len() + 1];
    for link in links.iter_mut() {
        link.height = link.rows.iter().fold(link.height, |height, &row| height.max(heights[row as usize]));
        heights[link.rows[0] as usize] = link.height;
    }
    links.sort_by(|a, b| a.height.total_cmp(&b.height));
}

/// Every merge, [`by_rounds`] while those pay. Where many clusters share a nearest they do not, and the
/// nearest-neighbour chain, which takes at most three searches a merge, finishes.
pub(super) fn by_mutual_neighbors(
    clusters: &mut dyn Clusters,
    n_rows: usize,
    monitor: &Monitor,
    task: &Task,
) -> Result<Vec<Link>> {
    let mut links = by_rounds(clusters, n_rows, monitor, task)?;
    // Each cluster with its cost from the one before. Cluster 0 lives to the end.
    let mut chain: Vec<Nearest> = Vec::new();
    while links.len() + 1 < n_rows {
        if chain.is_empty() {
            chain.push(Nearest { cost: f64::INFINITY, cluster: 0 });
        }
        let top = chain[chain.len() - 1];
        let next = clusters.nearest(&[top.cluster], monitor)?[0].checked()?;
        if next.cost < top.cost && chain.iter().all(|earlier| earlier.cluster != next.cluster) {
            chain.push(next);
            continue;
        }
        let pair = link(chain[chain.len() - 2].cluster, top);
        chain.truncate(chain.len() - 2);
        clusters.merge(&[pair], monitor)?;
        links.push(pair);
        task.advance(1)?;
    }
    Ok(links)
}

/// For any linkage: always merges the cheapest pair of all (Müllner, 2011, with lazy searches).
///
/// Of any two clusters, the one that searched later recorded a cost no higher than theirs. So if the least
/// record still holds, no pair is cheaper.
pub(super) fn by_cheapest_pair(
    clusters: &mut dyn Clusters,
    n_rows: usize,
    monitor: &Monitor,
    task: &Task,
) -> Result<Vec<Link>> {
    /// A search for this many takes little longer than for one.
    const TOGETHER: usize = 4;
    // When each cluster last changed, in merges, and when each record was made.
    let (mut changed, mut links) = (vec![0; n_rows], Vec::with_capacity(n_rows));
    let (mut records, mut stale) = (BinaryHeap::new(), Vec::from_iter(0..n_rows as u32));
    while links.len() + 1 < n_rows {
        stale.sort_unstable();
        for (&cluster, found) in stale.iter().zip(clusters.nearest(&stale, monitor)?) {
            records.push((
                Reverse(found.checked()?.cost.to_bits()),
                links.len(),
                Reverse(cluster),
                found.cluster,
            ));
        }
        stale.clear();
        while let Some(&(Reverse(cost), made, Reverse(cluster), other)) = records.peek() {
            let is_dead = changed[cluster as usize] > made;
            let holds = !is_dead && changed[other as usize] <= made;
            if stale.len() == TOGETHER || holds && !stale.is_empty() {
                break;
            }
            records.pop();
            if holds {
                let pair = link(cluster, Nearest { cost: f64::from_bits(cost), cluster: other });
                clusters.merge(&[pair], monitor)?;
                links.push(pair);
                pair.rows.iter().for_each(|&row| changed[row as usize] = links.len());
                stale.push(pair.rows[0]);
                task.advance(1)?;
            } else if !is_dead {
                stale.push(cluster);
            }
        }
    }
    Ok(links)
}
