//! Cross-validation, and evaluation on a test set.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use woodhen_core::{
    Dataset, Error, Folds, Note, Result, Splitter,
    role::{Learner, Predictor},
    trial::Trial,
};

use crate::{
    Report, Score, Scored, Truth,
    metrics::{Metric, Needs},
    score::Pooled,
};

/// A result, and what the user should know about it.
type Noted<T> = (T, Vec<Note>);

/// Estimates how well `learner` does on new rows: fits it on each split's training rows, in parallel, and
/// tests it on the others.
///
/// Every step of a pipeline is refitted inside each fold. Rows with no target are left out and counted.
pub fn cross_validate<R: Scored, L: Learner<R>>(
    learner: &L,
    data: &Dataset,
    splitter: impl Splitter,
) -> Result<Report<R>> {
    cross_validate_on(learner, &labelled_folds::<R>(data, &splitter)?)
}

pub(crate) fn cross_validate_on<R: Scored, L: Learner<R>>(
    learner: &L,
    LabelledFolds { folds, truth, notes }: &LabelledFolds<R>,
) -> Result<Report<R>> {
    let tested = test_one(learner, folds, truth, Needs::Ranking)?;
    Ok(Report::of_folds(folds, tested.rows, Note::merged(notes.iter().cloned().chain(tested.notes))))
}

/// Tests a fitted model on rows that it has not seen.
///
/// If `data` has no target, the column that is named as the model's target was is used. Rows with no
/// target are left out and counted.
pub fn evaluate<R: Scored, M: Predictor<R>>(model: &M, data: &Dataset) -> Result<Report<R>> {
    let (data, mut notes) = labelled(&model.inputs().with_target_of(data)?)?;
    let (truth, rows) = (R::truth(&data)?, Vec::from_iter(0..data.n_rows()));
    check_evidence::<R>(&data, &truth, data.n_rows() as f64, Needs::Ranking)?;
    let trial = Trial::new(model, &data, model.prediction(&data)?)?;
    let (evidence, unseen) = R::pair(&truth, &rows, trial.prediction, Needs::Ranking)?;
    // The model's own count is of its training rows, and would read as if it were of these.
    notes.extend(
        trial.notes.into_iter().filter(|note| !matches!(note, Note::MissingTargets { .. })).chain(unseen),
    );
    Ok(Report::of_test_set(&data, Pooled::new(vec![evidence], data.n_rows())?, Note::merged(notes)))
}

/// Scores every candidate on the same folds, sharing what work they can. Every row must have a target.
///
/// One candidate's failure is its own result. Only cancellation and an unfit target fail the whole call.
pub fn score_candidates<R: Scored, L: Learner<R>>(
    candidates: &[&L],
    folds: &Folds,
    metric: &dyn Metric<R>,
) -> Result<Vec<Result<Noted<Score>>>> {
    score_against(candidates, folds, &R::truth(folds.data())?, metric)
}

/// [`score_candidates`], given the truth of the folds' rows.
pub(crate) fn score_against<R: Scored, L: Learner<R>>(
    candidates: &[&L],
    folds: &Folds,
    truth: &Truth<R::Targets>,
    metric: &dyn Metric<R>,
) -> Result<Vec<Result<Noted<Score>>>> {
    let monitor = folds.data().monitor();
    let score = |tested: Tested<R>| {
        monitor.check().and_then(|()| Ok((Score::new(metric, &tested.rows)?, tested.notes)))
    };
    let scores = test_all(candidates, folds, truth, metric.needs())?
        .into_par_iter()
        .map(|tested| tested.and_then(score))
        .collect();
    monitor.check().map(|()| scores)
}

/// How a search or a wrapper judges its candidates: on which folds, and by which metric.
#[derive(Clone, Debug)]
pub struct Validation<R: Scored> {
    /// Divides the training rows.
    pub splitter: Arc<dyn Splitter>,
    /// Scores the predictions.
    pub metric: Arc<dyn Metric<R>>,
}

/// Accuracy on five stratified folds, or RMSE on five plain ones.
impl<R: Scored> Default for Validation<R> {
    fn default() -> Self {
        Self { splitter: R::default_splitter(), metric: R::default_metric() }
    }
}

impl<R: Scored> Validation<R> {
    /// The folds of the rows that have a target and a weight, and a note of how many had no target.
    pub fn folds(&self, data: &Dataset) -> Result<Noted<Folds>> {
        labelled_folds::<R>(data, &self.splitter).map(|labelled| (labelled.folds, labelled.notes))
    }
}

pub(crate) fn nothing_to_test() -> Error {
    Error::data("no row has both a target and a weight above 0, so there is nothing to test on")
}

pub(crate) fn labelled(data: &Dataset) -> Result<Noted<Dataset>> {
    data.monitor().check()?;
    let (labelled, rows) = data.labelled_rows()?;
    if labelled.n_rows() == 0 {
        return Err(nothing_to_test());
    }
    Ok((labelled, Vec::from_iter((rows > 0).then_some(Note::MissingTargets { rows }))))
}

/// Folds of the rows that have a target and a weight.
pub(crate) struct LabelledFolds<R: Scored> {
    pub folds: Folds,
    pub truth: Truth<R::Targets>,
    pub notes: Vec<Note>,
}

pub(crate) fn labelled_folds<R: Scored>(data: &Dataset, splitter: &dyn Splitter) -> Result<LabelledFolds<R>> {
    let (data, notes) = labelled(data)?;
    // A target of the wrong kind is the more useful complaint, so it comes before the splitter's.
    let truth = R::truth(&data)?;
    Ok(LabelledFolds { folds: splitter.split(&data)?, truth, notes })
}

/// One candidate's predictions for the test rows of every fold.
pub(crate) struct Tested<R: Scored> {
    pub rows: Pooled<R::Evidence>,
    pub notes: Vec<Note>,
}

pub(crate) fn test_one<R: Scored, L: Learner<R>>(
    learner: &L,
    folds: &Folds,
    truth: &Truth<R::Targets>,
    needs: Needs,
) -> Result<Tested<R>> {
    test_all(&[learner], folds, truth, needs)?.remove(0)
}

fn test_all<R: Scored, L: Learner<R>>(
    candidates: &[&L],
    folds: &Folds,
    truth: &Truth<R::Targets>,
    needs: Needs,
) -> Result<Vec<Result<Tested<R>>>> {
    let monitor = folds.data().monitor();
    let tested: usize = folds.splits().iter().map(|split| split.test().len() + FOLD_ROWS).sum();
    check_evidence::<R>(folds.data(), truth, tested as f64 * candidates.len() as f64, needs)?;
    let task = monitor.task("cross-validation", candidates.len() * folds.len());
    let slots: Vec<Vec<OnceLock<_>>> =
        candidates.iter().map(|_| (0..folds.len()).map(|_| OnceLock::new()).collect()).collect();
    L::learn_folds(candidates, folds, &|split, candidate, trial| {
        let paired = trial.and_then(|Trial { prediction, mut notes }| {
            let (evidence, unseen) = R::pair(truth, folds.splits()[split].test(), prediction, needs)?;
            notes.extend(unseen);
            task.advance(1).map(|()| (evidence, notes))
        });
        slots[candidate][split].get_or_init(|| paired);
    });
    monitor.check()?;
    let pool = |slots: Vec<OnceLock<Result<Noted<R::Evidence>>>>| {
        let unreported = || Err(Error::data("the estimator's `try_folds` left a fold out"));
        let results = slots.into_iter().map(|slot| slot.into_inner().unwrap_or_else(unreported));
        let (evidence, notes): (Vec<_>, Vec<Vec<Note>>) = results.collect::<Result<_>>()?;
        Ok(Tested {
            rows: Pooled::new(evidence, folds.data().n_rows())?,
            notes: Note::merged(notes.into_iter().flatten()),
        })
    };
    Ok(slots.into_iter().map(pool).collect())
}

/// What a fold costs to keep besides its rows, counted in rows.
const FOLD_ROWS: usize = 8;

/// Refuses to keep so many predictions of `truth` past the memory limit.
pub(crate) fn check_evidence<R: Scored>(
    data: &Dataset,
    truth: &Truth<R::Targets>,
    predictions: f64,
    needs: Needs,
) -> Result<()> {
    let classes =
        R::strata(truth).filter(|_| needs != Needs::Labels).and_then(|classes| classes.iter().max());
    let bytes = predictions * (32.0 + 16.0 * classes.map_or(0.0, |&last| f64::from(last) + 1.0));
    let cure = "use fewer splits, candidates, classes or rows";
    data.monitor().check_memory("the predictions to be scored", bytes, cure)
}
