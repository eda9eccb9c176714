//! Choosing among candidates by cross-validation.

mod candidates;
mod model;

use std::{collections::BTreeSet, fmt, sync::Arc};

pub use candidates::Draw;
pub use model::{CandidateResult, GridSearchModel};
use woodhen_core::{
    Classifier, Dataset, Error, ErrorKind, Folds, Note, Regressor, Result, Source, Splitter,
    role::{Classify, Learner, Regress},
    settings,
};

use crate::{
    Score, Scored, Truth, Validation,
    metrics::Metric,
    passes,
    subsets::Subsets,
    validate::{LabelledFolds, labelled_folds, score_against},
};

/// No more are even made, so that an endless list is refused too.
const MOST_CANDIDATES: usize = 100_000;

/// Cross-validates each candidate on the same folds, and refits the best on all the rows.
///
/// A search is itself a classifier or a regressor. The winner's own score is optimistic, because it was
/// chosen for it; cross-validating the search gives an honest one. Candidates share work where they can:
/// a pipeline's common steps, one neighbour search for every `k`, one kernel for every `C`. The first of
/// equally good candidates wins, and one that fails or has no score never does.
#[derive(Clone)]
pub struct GridSearch<L, R: Scored> {
    candidates: Arc<[L]>,
    names: Option<Arc<[String]>>,
    validation: Validation<R>,
    halving: Option<usize>,
    seed: u64,
}

impl<L: Learner<R>, R: Scored> GridSearch<L, R> {
    /// Searches any list of candidates. [`grid!`](crate::grid) makes one from a product of settings, and
    /// `boxed` lets different types share one.
    pub fn new(candidates: impl IntoIterator<Item = L>) -> Self {
        let candidates = candidates.into_iter().take(MOST_CANDIDATES + 1).collect();
        Self { candidates, names: None, validation: Validation::default(), halving: None, seed: 0 }
    }

    /// Searches candidates that the table shows under your own names.
    pub fn named<S: Into<String>>(candidates: impl IntoIterator<Item = (S, L)>) -> Self {
        let (names, candidates): (Vec<String>, Vec<L>) = candidates
            .into_iter()
            .take(MOST_CANDIDATES + 1)
            .map(|(name, candidate)| (name.into(), candidate))
            .unzip();
        Self { names: Some(names.into()), ..Self::new(candidates) }
    }

    /// Random search: `count` candidates, each made from its own seeded [`Draw`].
    pub fn random(count: usize, seed: u64, mut make: impl FnMut(&mut Draw) -> L) -> Self {
        Self::new((0..count).map(|index| make(&mut Draw::new(seed, index))))
    }

    /// Sets the folds. The default is five, stratified for a classifier.
    pub fn folds(mut self, splitter: impl Splitter + 'static) -> Self {
        self.validation.splitter = Arc::new(splitter);
        self
    }

    /// Sets what decides. The default is accuracy, or RMSE for a regressor.
    pub fn metric(mut self, metric: impl Metric<R> + 'static) -> Self {
        self.validation.metric = Arc::new(metric);
        self
    }

    /// Successive halving (Jamieson and Talwalkar, 2016): candidates start on a stratified sample of
    /// each fold's training rows, and one in `factor` goes on to `factor` times as many. The last round
    /// uses all of them. 3 is usual.
    pub fn halving(self, factor: usize) -> Self {
        Self { halving: Some(factor), ..self }
    }

    /// Seeds the samples of [`halving`](Self::halving). The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The candidates, among which [`GridSearchModel::best_index`] finds the winner's settings.
    pub fn candidates(&self) -> &[L] {
        &self.candidates
    }

    fn untried(&self) -> Result<Vec<CandidateResult>> {
        settings::at_least("the candidates of GridSearch", self.candidates.len(), 1)?;
        let (is_bounded, at_most) =
            (self.candidates.len() <= MOST_CANDIDATES, format_args!("at most {MOST_CANDIDATES}"));
        settings::require(is_bounded, "the candidates of GridSearch", at_most, "more")?;
        let names = self
            .names
            .as_deref()
            .map_or_else(|| candidates::short_names(&self.candidates), <[String]>::to_vec);
        Ok(names.into_iter().map(CandidateResult::untried).collect())
    }

    fn search_in_passes(&self, source: &Source) -> Result<GridSearchModel<L::Fitted>> {
        let (mut results, Validation { splitter, metric }) = (self.untried()?, &self.validation);
        passes::check_metric(metric)?;
        if self.halving.is_some() {
            let message = "successive halving needs all its rows in memory; leave `halving` out";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let ((best, winner), rows) = source.labelled(|rows| {
            let folds = rows.folds(splitter)?;
            let reports =
                passes::report_on_candidates(&Vec::from_iter(self.candidates.iter()), rows, &folds)?;
            let scores = reports
                .into_iter()
                .map(|report| report.and_then(|report| Ok((report.score(metric)?, report.notes().to_vec()))));
            let best = rank(scores.enumerate(), None, &mut results)?[0];
            Ok((best, self.candidates[best].learn_in_passes(&folds.whole(rows))?))
        })?;
        Ok(GridSearchModel::new(
            winner,
            best,
            results,
            Vec::from_iter((rows > 0).then_some(Note::MissingTargets { rows })),
        ))
    }

    fn search(&self, data: &Dataset) -> Result<GridSearchModel<L::Fitted>> {
        let mut results = self.untried()?;
        let LabelledFolds { folds, truth, notes } = labelled_folds::<R>(data, &self.validation.splitter)?;
        let mut alive = Vec::from_iter(0..self.candidates.len());
        if let Some(factor) = self.halving {
            settings::at_least("GridSearch::halving", factor, 2)?;
            let subsets = Subsets::new(&folds, R::strata(&truth), self.seed)?;
            for size in self.sample_sizes(R::strata(&truth), subsets.fewest_rows(), factor) {
                let keep = alive.len().div_ceil(factor);
                // A candidate may fail only because the sample is small, so only a score can drop it.
                let ranked = self
                    .round(&alive, &subsets.folds(size)?, &truth, Some(size), &mut results)
                    .unwrap_or_default();
                let dropped: BTreeSet<usize> = ranked.into_iter().skip(keep).collect();
                alive.retain(|candidate| !dropped.contains(candidate));
            }
        }
        let best = self.round(&alive, &folds, &truth, None, &mut results)?[0];
        Ok(GridSearchModel::new(self.candidates[best].learn(folds.data())?, best, results, notes))
    }

    /// The training rows of each round before the last, ascending.
    fn sample_sizes(&self, strata: Option<&[u32]>, all_rows: usize, factor: usize) -> Vec<usize> {
        let n_classes = strata.and_then(|classes| classes.iter().max()).map_or(1, |&last| last as usize + 1);
        let (fewest, mut sizes) = ((10 * n_classes).max(30), Vec::new());
        let (mut size, mut left) = (all_rows / factor, self.candidates.len());
        while left > factor && size >= fewest {
            sizes.insert(0, size);
            (size, left) = (size / factor, left.div_ceil(factor));
        }
        sizes
    }

    /// Scores and ranks the `alive` candidates.
    fn round(
        &self,
        alive: &[usize],
        folds: &Folds,
        truth: &Truth<R::Targets>,
        sample: Option<usize>,
        results: &mut [CandidateResult],
    ) -> Result<Vec<usize>> {
        let candidates: Vec<&L> = alive.iter().map(|&index| &self.candidates[index]).collect();
        let scores = score_against(&candidates, folds, truth, &self.validation.metric)?;
        rank(alive.iter().copied().zip(scores), sample, results)
    }
}

/// Records some candidates' scores, and gives those that have one, best first. There is at least one.
fn rank(
    scores: impl Iterator<Item = (usize, Result<(Score, Vec<Note>)>)>,
    sample: Option<usize>,
    results: &mut [CandidateResult],
) -> Result<Vec<usize>> {
    let (mut ranked, mut first_failure) = (Vec::new(), None);
    for (index, scored) in scores {
        let scored = scored.and_then(|(score, notes)| match score.value.is_finite() {
            true => Ok((score, notes)),
            false => {
                Err(crate::metrics::undefined(&format!("a finite {}", score.metric), "it is infinite here"))
            }
        });
        match &scored {
            Ok((score, _)) => ranked.push((index, score.merit())),
            Err(error) => _ = first_failure.get_or_insert_with(|| error.clone()),
        }
        results[index].record(scored, sample);
    }
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    match first_failure {
        Some(error) if ranked.is_empty() => Err(error),
        _ => Ok(ranked.into_iter().map(|(index, _)| index).collect()),
    }
}

impl<L: Classifier> Classifier for GridSearch<L, Classify> {
    type Model = GridSearchModel<L::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.search(data)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
        self.search_in_passes(source)
    }
}

impl<L: Regressor> Regressor for GridSearch<L, Regress> {
    type Model = GridSearchModel<L::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.search(data)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
        self.search_in_passes(source)
    }
}

impl<L: fmt::Debug, R: Scored> fmt::Debug for GridSearch<L, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GridSearch")
            .field("candidates", &self.candidates)
            .field("folds", &self.validation.splitter)
            .field("metric", &self.validation.metric)
            .field("halving", &self.halving)
            .finish_non_exhaustive()
    }
}
