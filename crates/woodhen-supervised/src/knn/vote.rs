//! From a row's neighbours to its answer.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use woodhen_core::{Labels, Levels};
use woodhen_kernels::{
    neighbors::{Index, Neighbor},
    packed,
};

use super::{NeighborWeights, Rule};

/// What the training rows vote for.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Target {
    Classes { classes: Levels, indices: ClassIndices },
    Numbers(#[serde(with = "packed")] Vec<f64>),
}

/// Each row's class. Bytes stay in the cache, which matters because neighbours come in no order.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum ClassIndices {
    Narrow(#[serde(with = "packed")] Vec<u8>),
    Wide(#[serde(with = "packed")] Vec<u32>),
}

impl ClassIndices {
    #[inline]
    fn get(&self, row: usize) -> u32 {
        match self {
            Self::Narrow(indices) => indices[row].into(),
            Self::Wide(indices) => indices[row],
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> {
        let len = match self {
            Self::Narrow(indices) => indices.len(),
            Self::Wide(indices) => indices.len(),
        };
        (0..len).map(|row| self.get(row) as usize)
    }
}

impl Target {
    pub fn of_labels(labels: Labels) -> Self {
        let (classes, indices) = labels.into_parts();
        let indices = match classes.len() {
            ..=256 => ClassIndices::Narrow(indices.iter().map(|&class| class as u8).collect()),
            _ => ClassIndices::Wide(indices),
        };
        Self::Classes { classes, indices }
    }

    /// The length of an answer: each class's probability and then the winner's index, or one number.
    pub fn answer_len(&self) -> usize {
        match self {
            Self::Classes { classes, .. } => classes.len() + 1,
            Self::Numbers(_) => 1,
        }
    }

    /// Whether there is a sound target for each of so many rows.
    pub fn suits(&self, n_rows: usize) -> bool {
        match self {
            Self::Classes { classes, indices } => {
                indices.iter().len() == n_rows && indices.iter().all(|class| class < classes.len())
            }
            Self::Numbers(numbers) => {
                numbers.len() == n_rows && numbers.iter().all(|number| number.is_finite())
            }
        }
    }
}

/// A weight behind a number, or behind a class's index.
#[derive(Clone, Copy, Debug, Default)]
struct Ballot {
    value: f64,
    weight: f64,
}

impl Ballot {
    /// The ballots' weighted mean, with all their weight. Equal values give that value exactly.
    fn pooled(ballots: impl Iterator<Item = Self> + Clone) -> Self {
        let ballots = ballots.filter(|ballot| ballot.weight > 0.0);
        let Some(Self { value: first, .. }) = ballots.clone().next() else { return Self::default() };
        let (excess, weight) = ballots.clone().fold((0.0, 0.0), |(excess, weight), ballot| {
            (excess + ballot.weight * (ballot.value - first), weight + ballot.weight)
        });
        let mean = first + excess / weight;
        let without_overflow = || ballots.map(|ballot| ballot.weight / weight * ballot.value).sum::<f64>();
        Self {
            value: if mean.is_finite() { mean } else { without_overflow().clamp(f64::MIN, f64::MAX) },
            weight,
        }
    }

    fn and(self, other: Self) -> Self {
        Self::pooled([self, other].into_iter())
    }
}

/// The training rows as voters.
#[derive(Debug)]
pub(super) struct Voters {
    pub target: Target,
    /// Empty if all are equal, and otherwise below 2, so that no sum overflows.
    pub weights: Vec<f64>,
    /// The ballots of each group of identical rows, under its first row: one for each class, or one in all.
    pools: HashMap<u32, Vec<Ballot>>,
}

/// A training row that does not vote.
#[derive(Clone, Copy)]
pub(super) struct Absent {
    /// The row under which a search reports it.
    first_copy: u32,
    /// If it is in a group, the place of its ballot in the pool, and that ballot without it.
    replacement: Option<(usize, Ballot)>,
}

impl Voters {
    pub fn new(target: Target, weights: Vec<f64>, index: &Index) -> Self {
        let mut voters = Self { target, weights, pools: HashMap::new() };
        let pool = |rows: &Vec<u32>| Ballot::pooled(rows.iter().map(|&row| voters.ballot(row)));
        voters.pools = index
            .groups()
            .map(|group| (group[0], voters.parties(group).iter().map(pool).collect()))
            .collect();
        voters
    }

    #[inline]
    fn ballot(&self, row: u32) -> Ballot {
        let value = match &self.target {
            Target::Classes { indices, .. } => indices.get(row as usize).into(),
            Target::Numbers(numbers) => numbers[row as usize],
        };
        Ballot { value, weight: self.weights.get(row as usize).copied().unwrap_or(1.0) }
    }

    /// A group's rows, parted into those whose ballots can be pooled.
    fn parties(&self, group: &[u32]) -> Vec<Vec<u32>> {
        let Target::Classes { indices, .. } = &self.target else { return vec![group.to_vec()] };
        let mut parties = BTreeMap::<u32, Vec<u32>>::new();
        group.iter().for_each(|&row| parties.entry(indices.get(row as usize)).or_default().push(row));
        parties.into_values().collect()
    }

    /// Each training row as the absent one. A pool without it is made from the rows before and after
    /// it, since subtracting it would leave a trace.
    pub fn absences(&self, index: &Index) -> Vec<Absent> {
        let alone = |row| Absent { first_copy: row, replacement: None };
        let mut absences: Vec<Absent> = (0..index.matrix().n_rows() as u32).map(alone).collect();
        for group in index.groups() {
            for (place, rows) in self.parties(group).into_iter().enumerate() {
                let running =
                    |sum: &mut Ballot, &row: &u32| Some(std::mem::replace(sum, sum.and(self.ballot(row))));
                let after: Vec<Ballot> = rows.iter().rev().scan(Ballot::default(), running).collect();
                let before = rows.iter().scan(Ballot::default(), running);
                for ((&row, before), &after) in rows.iter().zip(before).zip(after.iter().rev()) {
                    absences[row as usize] =
                        Absent { first_copy: group[0], replacement: Some((place, before.and(after))) };
                }
            }
        }
        absences
    }
}

/// Counts votes in buffers that it reuses.
pub(super) struct Teller<'a> {
    voters: &'a Voters,
    index: &'a Index,
    /// The ballots of the last neighbours read, nearest first.
    cast: Vec<Cast>,
    contenders: Vec<usize>,
    near_votes: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Cast {
    ballot: Ballot,
    key: f64,
    /// How many voters come before its neighbour.
    n_before: usize,
}

impl<'a> Teller<'a> {
    /// A teller that takes up to `n_voters` without allocating.
    pub fn new(voters: &'a Voters, index: &'a Index, n_voters: usize) -> Self {
        let n_classes = voters.target.answer_len() - 1;
        let (cast, contenders) = (Vec::with_capacity(n_voters), Vec::with_capacity(n_classes));
        Self { voters, index, cast, contenders, near_votes: vec![0.0; n_classes] }
    }

    /// Takes the ballots of a row's neighbours.
    pub fn read(&mut self, neighbors: &[Neighbor], absent: Option<Absent>) {
        self.cast.clear();
        let mut n_before = 0;
        for &Neighbor { key, row, copies } in neighbors {
            let absent = absent.filter(|absent| absent.first_copy == row);
            if copies > 1 {
                for (place, &pooled) in self.voters.pools[&row].iter().enumerate() {
                    let replacement = absent.and_then(|absent| absent.replacement).filter(|at| at.0 == place);
                    self.cast.push(Cast { ballot: replacement.map_or(pooled, |at| at.1), key, n_before });
                }
            } else if absent.is_none() {
                self.cast.push(Cast { ballot: self.voters.ballot(row), key, n_before });
            }
            n_before += copies as usize - usize::from(absent.is_some());
        }
    }

    /// Writes the answer under a rule whose `k` the neighbours reached; see [`Target::answer_len`].
    pub fn answer(&mut self, rule: Rule, answer: &mut [f64]) {
        let kth = self.cast[self.cast.partition_point(|cast| cast.n_before < rule.k) - 1].key;
        let cast = &self.cast[..self.cast.partition_point(|cast| cast.key <= kth)];
        let (metric, nearest) = (self.index.metric(), cast[0].key);
        // Relative to the nearest, no weight is infinite and not all are zero.
        let weighted = |cast: &Cast| match rule.weights {
            NeighborWeights::InverseDistance if cast.key > nearest => {
                let nearness = metric.distance(nearest) / metric.distance(cast.key);
                Ballot { weight: cast.ballot.weight * nearness, ..cast.ballot }
            }
            _ => cast.ballot,
        };
        let (last, votes) = answer.split_last_mut().expect("an answer is never empty");
        if let Target::Numbers(_) = self.voters.target {
            *last = Ballot::pooled(cast.iter().map(weighted)).value;
            return;
        }
        votes.fill(0.0);
        let (mut total, mut most) = (0.0, 0.0_f64);
        for Ballot { value, weight } in cast.iter().map(weighted) {
            votes[value as usize] += weight;
            (total, most) = (total + weight, most.max(votes[value as usize]));
        }
        self.contenders.clear();
        self.contenders.extend((0..votes.len()).filter(|&class| votes[class] == most));
        // A tie is settled at the first distance where the tied classes' votes differ.
        for equally_near in cast.chunk_by(|a, b| a.key == b.key) {
            if self.contenders.len() == 1 {
                break;
            }
            self.contenders.iter().for_each(|&class| self.near_votes[class] = 0.0);
            equally_near
                .iter()
                .for_each(|cast| self.near_votes[cast.ballot.value as usize] += cast.ballot.weight);
            let most = self.contenders.iter().fold(0.0, |most, &class| self.near_votes[class].max(most));
            self.contenders.retain(|&class| self.near_votes[class] == most);
        }
        *last = self.contenders[0] as f64;
        votes.iter_mut().for_each(|vote| *vote /= total);
    }
}
