//! Fitting candidates on some rows and predicting others: the plain loops, which an estimator may
//! replace to share work.

use rayon::prelude::*;

use super::role::{Learner, Predictor, Role};
use crate::{Dataset, Error, Folds, Model, Note, Result};

/// What one candidate, fitted on training rows, said about test rows.
#[derive(Clone, Debug)]
pub struct Trial<P> {
    /// Its prediction for the test rows, in their order.
    pub prediction: P,
    /// The fitted model's notes, and any categories that it had not seen.
    pub notes: Vec<Note>,
}

impl<P> Trial<P> {
    /// The trial in which `model` made `prediction` for `test`.
    pub fn new(model: &dyn Model, test: &Dataset, prediction: P) -> Result<Self> {
        let mut notes = model.notes();
        notes.extend(model.inputs().unseen_categories(test)?);
        Ok(Self { prediction, notes })
    }
}

/// Takes a split's index, a candidate's index and their result, in any order and from any thread.
pub type Sink<'a, P> = dyn Fn(usize, usize, Result<Trial<P>>) + Sync + 'a;

/// Fits each candidate on its own, in parallel.
pub fn fit_each<R: Role, L: Learner<R>>(
    candidates: &[&L],
    train: &Dataset,
    test: &Dataset,
) -> Vec<Result<Trial<R::Prediction>>> {
    let attempt = |candidate: &&L| {
        train.monitor().check()?;
        let model = candidate.learn(train)?;
        Trial::new(&model, test, model.prediction(test)?)
    };
    candidates.par_iter().map(attempt).collect()
}

/// Calls the candidates' `try_each` on each split, in parallel.
pub fn fold_by_fold<R: Role, L: Learner<R>>(
    candidates: &[&L],
    folds: &Folds,
    sink: &Sink<'_, R::Prediction>,
) {
    (0..folds.len()).into_par_iter().for_each(|split| {
        let results = match folds.data().monitor().check().and_then(|()| folds.tables(split)) {
            Ok((train, test)) => L::learn_each(candidates, &train, &test),
            Err(error) => all_failed(&error, candidates.len()),
        };
        results.into_iter().enumerate().for_each(|(candidate, result)| sink(split, candidate, result));
    });
}

/// The same error for each of `count` candidates.
pub fn all_failed<T>(error: &Error, count: usize) -> Vec<Result<T>> {
    (0..count).map(|_| Err(error.clone())).collect()
}

/// The indices of the candidates, grouped so that each is `alike` the first of its group.
pub fn groups<C>(candidates: &[C], alike: impl Fn(&C, &C) -> bool) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        match groups.iter_mut().find(|group| alike(&candidates[group[0]], candidate)) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

/// Runs each group of `alike` candidates together, in parallel. `run` gives one result for each member
/// of its group, and the results come back in the candidates' order.
pub fn by_group<C: Copy + Sync, T: Send>(
    candidates: &[C],
    alike: impl Fn(&C, &C) -> bool,
    run: impl Fn(&[C]) -> Vec<T> + Sync,
) -> Vec<T> {
    let run_group = |group: Vec<usize>| {
        let results = run(&group.iter().map(|&index| candidates[index]).collect::<Vec<_>>());
        group.into_iter().zip(results)
    };
    let mut results: Vec<(usize, T)> =
        groups(candidates, alike).into_par_iter().flat_map_iter(run_group).collect();
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}
