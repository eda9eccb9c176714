//! Training and test scores as the rows or one setting change.

use std::fmt;

use rayon::prelude::*;
use serde::Serialize;
use woodhen_core::{
    Dataset, Folds, Note, Result, Split, Splitter,
    display::{Table, number, write_notes},
    role::Learner,
    settings,
    trial::Trial,
};

use crate::{
    Evidence, Score, Scored, Truth,
    metrics::Metric,
    score::{Pooled, figure, figure_or_dash},
    subsets::{Subsets, check_listable},
    validate::{LabelledFolds, check_evidence, labelled_folds},
};

/// The scores at one place on a [`Curve`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The number of training rows, or the setting's value.
    pub at: f64,
    /// The score on the rows that were trained on.
    pub train: Score,
    /// The score on the rows that were held out.
    pub test: Score,
}

/// Training and test scores along some axis. A wide gap between them means overfitting; two poor scores
/// close together mean underfitting.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// What changes along it.
    pub axis: String,
    /// At least one point, in the order asked for. One whose fit failed, or whose score is undefined, is left
    /// out with a note.
    pub points: Vec<CurvePoint>,
    /// What the fits want the user to know.
    pub notes: Vec<Note>,
}

/// The numbers of training rows on a learning curve. An array of counts converts into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sizes {
    /// This many sizes, from a tenth of the training rows to all of them in equal ratios.
    Steps(usize),
    /// These numbers of rows.
    Rows(Vec<usize>),
}

impl<const N: usize> From<[usize; N]> for Sizes {
    fn from(rows: [usize; N]) -> Self {
        Self::Rows(rows.to_vec())
    }
}

impl Sizes {
    fn rows(self, most: usize) -> Result<Vec<usize>> {
        match self {
            Self::Steps(steps) => {
                settings::between("the number of sizes", steps, 2, 1000)?;
                let share = |step: usize| 0.1_f64.powf(1.0 - step as f64 / (steps - 1) as f64);
                let mut rows: Vec<usize> =
                    (0..steps).map(|step| (most as f64 * share(step)).ceil() as usize).collect();
                rows.dedup();
                Ok(rows)
            }
            Self::Rows(rows) => {
                settings::at_least("the number of sizes", rows.len(), 1)?;
                rows.iter().try_for_each(|&size| settings::between("a training size", size, 1, most))?;
                Ok(rows)
            }
        }
    }
}

/// Shows whether more rows would help: cross-validates `learner` on ever larger samples of each fold's
/// training rows. The samples are nested, and stratified for a classifier.
pub fn learning_curve<R: Scored, L: Learner<R>>(
    learner: &L,
    data: &Dataset,
    splitter: impl Splitter,
    metric: impl Metric<R>,
    sizes: impl Into<Sizes>,
) -> Result<Curve> {
    let LabelledFolds { folds, truth, notes } = labelled_folds::<R>(data, &splitter)?;
    let (subsets, mut attempts) = (Subsets::new(&folds, R::strata(&truth), 0)?, Vec::new());
    for size in sizes.into().rows(subsets.fewest_rows())? {
        attempts.extend(score_both_sides(&[(size as f64, learner)], &subsets.folds(size)?, &truth, &metric)?);
    }
    Curve::new("training rows", attempts, notes)
}

/// Shows how one setting trades underfitting for overfitting: cross-validates each candidate, given with
/// its value of the setting named `axis`. The candidates share work as in a search.
pub fn validation_curve<R: Scored, L: Learner<R>>(
    axis: &str,
    candidates: impl IntoIterator<Item = (f64, L)>,
    data: &Dataset,
    splitter: impl Splitter,
    metric: impl Metric<R>,
) -> Result<Curve> {
    let candidates: Vec<(f64, L)> = candidates.into_iter().collect();
    settings::at_least("the number of candidates", candidates.len(), 1)?;
    let LabelledFolds { folds, truth, notes } = labelled_folds::<R>(data, &splitter)?;
    check_listable(&folds)?;
    let candidates: Vec<(f64, &L)> = candidates.iter().map(|(at, candidate)| (*at, candidate)).collect();
    Curve::new(axis, score_both_sides(&candidates, &folds, &truth, &metric)?, notes)
}

/// A place on the axis, and its point with the notes of its fits, or why it has none.
type Attempt = (f64, Result<(CurvePoint, Vec<Note>)>);

impl Curve {
    /// Fails, with the last error, only if no attempt gave a point.
    fn new(axis: &str, attempts: Vec<Attempt>, mut notes: Vec<Note>) -> Result<Self> {
        let (mut points, mut failure) = (Vec::new(), None);
        for (at, attempt) in attempts {
            match attempt {
                Ok((point, more)) => {
                    points.push(point);
                    notes.extend(more);
                }
                Err(error) => {
                    notes.push(Note::Other(format!("left out the point at {}: {error}", number(at))));
                    failure = Some(error);
                }
            }
        }
        match failure {
            Some(error) if points.is_empty() => Err(error),
            _ => Ok(Self { axis: axis.to_owned(), points, notes: Note::merged(notes) }),
        }
    }
}

fn score_both_sides<R: Scored, L: Learner<R>>(
    candidates: &[(f64, &L)],
    folds: &Folds,
    truth: &Truth<R::Targets>,
    metric: &dyn Metric<R>,
) -> Result<Vec<Attempt>> {
    let (data, learners) = (folds.data(), Vec::from_iter(candidates.iter().map(|candidate| candidate.1)));
    let task = data.monitor().task("curve", folds.len());
    // Training and test rows are predicted together, so that each candidate is fitted once.
    let predictions = data.n_rows() as f64 * folds.len() as f64 * learners.len() as f64;
    check_evidence::<R>(data, truth, predictions, metric.needs())?;
    let run = |split: &Split| {
        task.advance(0)?;
        let train = split.train(data.n_rows());
        let both = [&train[..], split.test()].concat();
        let sides = [Vec::from_iter(0..train.len()), Vec::from_iter(train.len()..both.len())];
        let trials =
            L::learn_each(&learners, &data.select_rows(train)?, &data.select_rows(both.iter().copied())?);
        let part = |trial: Result<Trial<R::Prediction>>| {
            let Trial { prediction, notes } = trial?;
            let (evidence, unseen) = R::pair(truth, &both, prediction, metric.needs())?;
            Ok((evidence.select(&sides[0]), (evidence.select(&sides[1]), [notes, unseen].concat())))
        };
        task.advance(1)?;
        Ok(trials.into_iter().map(part).collect::<Vec<Result<_>>>().into_iter())
    };
    let mut by_fold =
        folds.splits().par_iter().map(run).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    let mut point = |at: f64| {
        // Every fold gives up its result for this candidate, even if another has failed.
        let results: Vec<_> = by_fold.iter_mut().filter_map(Iterator::next).collect();
        let (train, (test, notes)): (Vec<_>, (Vec<_>, Vec<Vec<Note>>)) =
            results.into_iter().collect::<Result<_>>()?;
        let point = CurvePoint {
            at,
            train: Score::new(metric, &Pooled::new(train, data.n_rows())?)?,
            test: Score::new(metric, &Pooled::new(test, data.n_rows())?)?,
        };
        Ok((point, notes.concat()))
    };
    Ok(candidates.iter().map(|&(at, _)| (at, point(at))).collect())
}

impl fmt::Display for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let metric = self.points.first().map_or("score", |point| &point.test.metric);
        let header = [
            self.axis.clone(),
            format!("training {metric}"),
            "sd".into(),
            format!("test {metric}"),
            "sd".into(),
        ];
        let rows = self.points.iter().map(|CurvePoint { at, train, test }| {
            let [train_deviation, test_deviation] =
                [train, test].map(|score| figure_or_dash(score.deviation()));
            [number(*at), figure(train.value), train_deviation, figure(test.value), test_deviation]
        });
        Table::new(header).rows(rows).fmt(f)?;
        write_notes(f, &self.notes)
    }
}
