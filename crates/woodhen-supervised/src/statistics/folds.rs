//! Cross-validation that gathers each fold's statistics once and merges them.
//!
//! Nothing is ever subtracted, so a fold's training statistics are as accurate as if they had been
//! gathered from its rows, and they know nothing of its test rows.

use rayon::prelude::*;
use woodhen_core::{
    Dataset, Folds, Result,
    role::{Learner, Predictor, Role},
    trial::{self, Sink, Trial},
};

use super::{Incremental, Statistics};

/// More splits than this are gathered in groups, and each group again in smaller ones.
const FAN_OUT: usize = 16;
/// Statistics larger than this are not worth holding for many folds at once.
const SHARED_BYTES: usize = 64 << 20;

fn attempt<R: Role, L: Incremental<Finished: Predictor<R>>>(
    candidate: &L,
    statistics: &L::Statistics,
    test: &Dataset,
) -> Result<Trial<R::Prediction>> {
    let model = candidate.finish_watched(statistics, test.monitor())?;
    Trial::new(&model, test, model.prediction(test)?)
}

/// Gathers once for all the candidates that can share it.
pub(crate) fn try_each<R: Role, L: Learner<R> + Incremental<Finished: Predictor<R>>>(
    candidates: &[&L],
    train: &Dataset,
    test: &Dataset,
) -> Vec<Result<Trial<R::Prediction>>> {
    let run = |group: &[&L]| match group[0].gather(train) {
        Ok(statistics) => group.par_iter().map(|candidate| attempt(*candidate, &statistics, test)).collect(),
        Err(_) => trial::fit_each::<R, L>(group, train, test),
    };
    trial::by_group(candidates, |a, b| a.gathers_like(b), run)
}

/// Shares statistics between splits that train on all the rows that they do not test on.
pub(crate) fn try_folds<R: Role, L: Learner<R> + Incremental<Finished: Predictor<R>>>(
    candidates: &[&L],
    folds: &Folds,
    sink: &Sink<'_, R::Prediction>,
) {
    if !folds.splits().iter().all(|split| split.trains_on_the_rest()) {
        return trial::fold_by_fold::<R, L>(candidates, folds, sink);
    }
    let rounds = disjoint_rounds(folds);
    for group in trial::groups(candidates, |a, b| a.gathers_like(b)) {
        let members: Vec<&L> = group.iter().map(|&index| candidates[index]).collect();
        let sink = |split: usize, member: usize, result| sink(split, group[member], result);
        let search = Search::<R, L> { candidates: &members, folds, sink: &sink };
        rounds.par_iter().for_each(|(splits, untested)| match search.gather(untested.iter().copied()) {
            Ok(outside) if splits.len() > 1 => search.descend(splits, outside),
            _ => search.refit(splits),
        });
    }
}

/// Runs of splits with no test row in common, each with the rows that none of them tests on.
fn disjoint_rounds(folds: &Folds) -> Vec<(Vec<usize>, Vec<usize>)> {
    let (mut rounds, mut splits) = (Vec::new(), Vec::new());
    let mut tested = vec![false; folds.data().n_rows()];
    let untested = |tested: &[bool]| (0..tested.len()).filter(|&row| !tested[row]).collect();
    for (index, split) in folds.splits().iter().enumerate() {
        if split.test().iter().any(|&row| tested[row]) {
            rounds.push((std::mem::take(&mut splits), untested(&tested)));
            tested.fill(false);
        }
        split.test().iter().for_each(|&row| tested[row] = true);
        splits.push(index);
    }
    rounds.push((splits, untested(&tested)));
    rounds
}

/// The statistics of some rows, or just how many lack a target if none has one.
#[derive(Clone)]
struct Part<S> {
    statistics: Option<S>,
    missing_targets: usize,
}

impl<S: Statistics> Part<S> {
    fn with(mut self, others: &[Self]) -> Result<Self> {
        for other in others {
            self.missing_targets += other.missing_targets;
            match (&mut self.statistics, &other.statistics) {
                (Some(ours), Some(theirs)) => ours.merge(theirs)?,
                (None, theirs) => self.statistics = theirs.clone(),
                (_, None) => {}
            }
        }
        Ok(self)
    }
}

struct Search<'a, R: Role, L> {
    candidates: &'a [&'a L],
    folds: &'a Folds,
    sink: &'a Sink<'a, R::Prediction>,
}

impl<R: Role, L: Learner<R> + Incremental<Finished: Predictor<R>>> Search<'_, R, L> {
    fn gather(&self, rows: impl Iterator<Item = usize>) -> Result<Part<L::Statistics>> {
        let (rows, missing_targets) = self.folds.data().select_rows(rows)?.labelled_rows()?;
        let statistics = (rows.n_rows() > 0).then(|| self.candidates[0].gather(&rows)).transpose()?;
        Ok(Part { statistics, missing_targets })
    }

    /// Tries `splits`, given the statistics of every row that none of them tests on.
    fn descend(&self, splits: &[usize], outside: Part<L::Statistics>) {
        if let [split] = splits {
            return self.finish(*split, outside);
        }
        let groups: Vec<&[usize]> = splits.chunks(splits.len().div_ceil(FAN_OUT)).collect();
        let gather = |group: &&[usize]| {
            let rows = group.iter().flat_map(|&split| self.folds.splits()[split].test()).copied();
            let small = |part: &Part<L::Statistics>| part.statistics.iter().all(|s| s.size() <= SHARED_BYTES);
            self.gather(rows).ok().filter(small)
        };
        match groups.par_iter().map(gather).collect::<Option<Vec<_>>>() {
            Some(parts) => self.halve(&groups, &parts, outside),
            None => self.refit(splits),
        }
    }

    fn halve(&self, groups: &[&[usize]], parts: &[Part<L::Statistics>], outside: Part<L::Statistics>) {
        if let [group] = groups {
            return self.descend(group, outside);
        }
        let (groups, parts) = (groups.split_at(groups.len() / 2), parts.split_at(parts.len() / 2));
        let side = |groups: &[&[usize]], own, outside: Part<_>, others| match outside.with(others) {
            Ok(outside) => self.halve(groups, own, outside),
            Err(_) => self.refit(&groups.concat()),
        };
        let copy = outside.clone();
        rayon::join(|| side(groups.0, parts.0, copy, parts.1), || side(groups.1, parts.1, outside, parts.0));
    }

    fn finish(&self, split: usize, training: Part<L::Statistics>) {
        let test = self.folds.data().select_rows(self.folds.splits()[split].test().iter().copied());
        let (Some(mut statistics), Ok(test)) = (training.statistics, test) else {
            return self.refit(&[split]);
        };
        statistics.skip(training.missing_targets);
        self.candidates.par_iter().enumerate().for_each(|(index, candidate)| {
            (self.sink)(split, index, attempt(*candidate, &statistics, &test));
        });
    }

    /// The plain loop, which also words each split's error as a fit would.
    fn refit(&self, splits: &[usize]) {
        splits.par_iter().for_each(|&split| {
            let results = match self.folds.data().monitor().check().and_then(|()| self.folds.tables(split)) {
                Ok((train, test)) => L::learn_each(self.candidates, &train, &test),
                Err(error) => trial::all_failed(&error, self.candidates.len()),
            };
            results.into_iter().enumerate().for_each(|(index, result)| (self.sink)(split, index, result));
        });
    }
}

/// The `fit`, `fit_in_passes`, `try_each` and `try_folds` of an [`Incremental`] classifier.
macro_rules! share_statistics {
    () => {
        fn fit(&self, data: &Dataset) -> Result<Self::Model> {
            self.finish_watched(&self.gather(data)?, data.monitor())
        }

        fn fit_in_passes(&self, source: &woodhen_core::Source) -> Result<Self::Model> {
            self.finish_watched(&self.gather_in_passes(source)?, source.monitor())
        }

        fn try_each(
            candidates: &[&Self],
            train: &Dataset,
            test: &Dataset,
        ) -> Vec<Result<woodhen_core::trial::Trial<woodhen_core::Classification>>> {
            $crate::statistics::try_each::<woodhen_core::role::Classify, _>(candidates, train, test)
        }

        fn try_folds(
            candidates: &[&Self],
            folds: &woodhen_core::Folds,
            sink: &woodhen_core::trial::Sink<'_, woodhen_core::Classification>,
        ) {
            $crate::statistics::try_folds::<woodhen_core::role::Classify, _>(candidates, folds, sink);
        }
    };
}
pub(crate) use share_statistics;
