//! Splitting a learner's error into bias and variance.

use std::fmt;

use rand::seq::IndexedRandom;
use serde::Serialize;
use woodhen_core::{
    Dataset, Folds, HoldOut, Note, Result, Split, display::write_notes, random, role::Learner, settings,
};

use crate::{
    Evidence, Scored,
    metrics::Needs,
    score::figure,
    validate::{LabelledFolds, labelled_folds, test_one},
};

/// A learner's error in parts, under 0-1 loss for a classifier and squared loss for a regressor.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BiasVariance {
    /// The mean loss of the models. It is `bias + net_variance`.
    pub loss: f64,
    /// The loss of their commonest or mean prediction. It includes the noise in the targets.
    pub bias: f64,
    /// The mean loss of each model against that prediction.
    pub variance: f64,
    /// What the variance adds to the loss. For a regressor that is all of it; a classifier gains from
    /// variance on the rows where its commonest prediction is wrong.
    pub net_variance: f64,
    /// What the fits want the user to know.
    pub notes: Vec<Note>,
}

/// Decomposes the error of `learner` as Domingos (2000) does.
///
/// A third of the rows are set aside for testing, and each of `rounds` models is fitted on a random half
/// of the others. 50 rounds are usual.
pub fn bias_variance<R: Scored, L: Learner<R>>(
    learner: &L,
    data: &Dataset,
    rounds: usize,
    seed: u64,
) -> Result<BiasVariance> {
    settings::between("the number of rounds", rounds, 2, 10_000)?;
    let LabelledFolds { folds: held_out, truth, notes } =
        labelled_folds::<R>(data, &HoldOut::new(1.0 / 3.0).seed(seed))?;
    let (pool, test) = (held_out.splits()[0].train(held_out.data().n_rows()), held_out.splits()[0].test());
    let (monitor, bytes) = (data.monitor(), 8.0 * rounds as f64 * (pool.len() / 2 + test.len()) as f64);
    monitor.check_memory(format_args!("the rows of {rounds} rounds"), bytes, "use fewer rounds")?;
    let draw = |round: u64| {
        monitor.check()?;
        let mut train: Vec<usize> =
            pool.choose_multiple(&mut random::stream(seed, round), pool.len().div_ceil(2)).copied().collect();
        train.sort_unstable();
        Ok(Split::new(train, test.iter().copied()))
    };
    let splits = (1..=rounds as u64).map(draw).collect::<Result<Vec<_>>>()?;
    let tested = test_one(learner, &Folds::new(held_out.data(), splits)?, &truth, Needs::Labels)?;
    let rounds: Vec<R::Evidence> = tested.rows.folds().collect();
    let (mut loss, mut bias, mut variance, total) = (0.0, 0.0, 0.0, rounds[0].total_weight());
    for row in 0..test.len() {
        let (share, parts) = (rounds[0].weight(row) / total, R::bias_and_variance(&rounds, row));
        loss += share * rounds.iter().map(|round| R::loss(round, row)).sum::<f64>() / rounds.len() as f64;
        bias += share * parts.0;
        variance += share * parts.1;
    }
    let notes = Note::merged(notes.into_iter().chain(tested.notes));
    Ok(BiasVariance { loss, bias, variance, net_variance: loss - bias, notes })
}

impl fmt::Display for BiasVariance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [loss, bias, net, variance] =
            [self.loss, self.bias, self.net_variance, self.variance].map(figure);
        write!(f, "Loss {loss} = bias and noise {bias} + net variance {net} (variance {variance})")?;
        write_notes(f, &self.notes)
    }
}
