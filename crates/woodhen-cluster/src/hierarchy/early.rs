//! The early merges of complete, average and weighted linkage, from each row's nearest rows alone.
//!
//! They leave several times fewer clusters, and the table of all their costs shrinks by the square of that.

use rayon::prelude::*;
use woodhen_core::{Matrix, Monitor, Result};
use woodhen_kernels::{
    distance::Metric,
    neighbors::{Index, Reach},
};

use super::{
    Linkage,
    agglomerate::{Clusters, Nearest, repays_an_index},
    dendrogram::Link,
};

/// The nearest rows that each row lists, itself among them.
const LISTED: usize = 32;

/// Clusters as sets of rows. Under average and weighted linkage the cost between two is the sum, over their
/// pairs of rows, of the distance times both rows' shares.
pub(super) struct Groups<'a> {
    pub matrix: &'a Matrix,
    pub metric: &'a Metric,
    pub linkage: Linkage,
    /// Each cluster's rows. Empty once it has merged into another.
    pub members: Vec<Vec<u32>>,
    pub weights: Vec<f64>,
    /// Each row's share of its cluster.
    pub shares: Vec<f64>,
    owners: Vec<u32>,
    /// `LISTED` rows and distances for each row, in order.
    near: Vec<(u32, f64)>,
}

impl<'a> Groups<'a> {
    /// Each row alone.
    pub fn new(matrix: &'a Matrix, metric: &'a Metric, weights: Option<&[f64]>, linkage: Linkage) -> Self {
        let owners = Vec::from_iter(0..matrix.n_rows() as u32);
        let (members, shares) = (owners.iter().map(|&row| vec![row]).collect(), vec![1.0; owners.len()]);
        let weights = weights.map_or_else(|| shares.clone(), <[f64]>::to_vec);
        Self { matrix, metric, linkage, members, weights, shares, owners, near: Vec::new() }
    }

    /// Lists each row's nearest, if that costs less than the smaller table saves, and says whether it did.
    pub fn list_neighbors(&mut self, monitor: &Monitor) -> Result<bool> {
        let is_sketched = matches!(self.metric, Metric::Euclidean | Metric::Cosine);
        let is_cheap =
            matches!(self.matrix, Matrix::Dense(_)) && (is_sketched || self.matrix.n_columns() <= 64);
        let n_rows = self.owners.len();
        if !(is_cheap && n_rows >= 8 * LISTED && repays_an_index(n_rows, self.matrix.n_columns())) {
            return Ok(false);
        }
        let index = Index::watched(self.matrix.clone(), self.metric.clone(), monitor)?;
        self.near = vec![(0, 0.0); self.owners.len() * LISTED];
        index.fill(self.matrix, Reach::Nearest(LISTED), monitor, &mut self.near, || {
            |_, found: &[_], out: &mut [(u32, f64)]| {
                let rows = found.iter().flat_map(|neighbor| {
                    index.rows_of(neighbor).iter().map(|&row| (row, index.metric().distance(neighbor.key)))
                });
                out.iter_mut().zip(rows).for_each(|(out, row)| *out = row);
            }
        })?;
        Ok(true)
    }

    /// The cost between two clusters, or something above `limit` once it is sure to be.
    fn cost(&self, a: u32, b: u32, limit: f64) -> f64 {
        let mut cost = 0.0_f64;
        for &i in &self.members[a.min(b) as usize] {
            for &j in &self.members[a.max(b) as usize] {
                let distance =
                    self.metric.distance(self.metric.key_within(self.matrix, i as usize, j as usize));
                cost = match self.linkage {
                    Linkage::Complete => cost.max(distance),
                    _ => cost + self.shares[i as usize] * self.shares[j as usize] * distance,
                };
                if cost > limit {
                    return cost;
                }
            }
        }
        cost
    }

    /// A row is no nearer to one that it does not list than to the last that it does. That bounds the cost
    /// of every cluster from below, and so proves the nearest, or leaves it unknown.
    fn nearest_to(&self, cluster: u32, savings: &mut [f64], rivals: &mut Vec<(u32, f64)>) -> Nearest {
        let (mut mean_reach, mut longest_reach) = (0.0, 0.0_f64);
        rivals.clear();
        for &row in &self.members[cluster as usize] {
            let (near, share) = (&self.near[row as usize * LISTED..][..LISTED], self.shares[row as usize]);
            let reach = near[LISTED - 1].1;
            (mean_reach, longest_reach) = (mean_reach + share * reach, longest_reach.max(reach));
            for &(other, distance) in near {
                let owner = self.owners[other as usize];
                let saving = &mut savings[owner as usize];
                if saving.is_nan() {
                    *saving = 0.0;
                    rivals.push((owner, 0.0));
                }
                *saving += share * self.shares[other as usize] * (reach - distance);
            }
        }
        for (rival, least) in rivals.iter_mut() {
            *least = mean_reach - std::mem::replace(&mut savings[*rival as usize], f64::NAN);
        }
        rivals.retain(|(rival, _)| *rival != cluster);
        // The likeliest goes first, so that its cost rules most of the others out.
        let likeliest = (0..rivals.len()).min_by(|&a, &b| rivals[a].1.total_cmp(&rivals[b].1));
        likeliest.inspect(|&at| rivals.swap(0, at));
        let mut best = Nearest::UNKNOWN;
        best.cost = if self.linkage == Linkage::Complete { longest_reach } else { mean_reach };
        for &(rival, least) in rivals.iter() {
            if least <= best.cost {
                best.offer(cluster, rival, self.cost(cluster, rival, best.cost));
            }
        }
        if best.cluster == Nearest::UNKNOWN.cluster { Nearest::UNKNOWN } else { best }
    }
}

impl Clusters for Groups<'_> {
    fn nearest(&mut self, queries: &[u32], monitor: &Monitor) -> Result<Vec<Nearest>> {
        let scratch = || (vec![f64::NAN; self.owners.len()], Vec::new());
        let search = |(savings, rivals): &mut (Vec<_>, _), &cluster: &u32| {
            monitor.check().map(|()| self.nearest_to(cluster, savings, rivals))
        };
        queries.par_iter().with_min_len(128).map_init(scratch, search).collect()
    }

    fn merge(&mut self, pairs: &[Link], _: &Monitor) -> Result<()> {
        for [a, b] in pairs.iter().map(|pair| pair.rows.map(|cluster| cluster as usize)) {
            let total = self.weights[a] + self.weights[b];
            for part in [a, b] {
                let share = if self.linkage == Linkage::Weighted { 0.5 } else { self.weights[part] / total };
                for &row in &self.members[part] {
                    self.shares[row as usize] *= share;
                    self.owners[row as usize] = a as u32;
                }
            }
            let added = std::mem::take(&mut self.members[b]);
            self.members[a].extend(added);
            self.weights[a] = total;
        }
        Ok(())
    }
}
