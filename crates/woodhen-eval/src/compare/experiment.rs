//! Many learners on many data sets.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde::{Serialize, Serializer};
use woodhen_core::{
    Dataset, Error, Result, Splitter,
    role::{Classify, Learner},
    settings,
};

use super::{Difference, Friedman, McNemar, corrected_t_test, friedman, mcnemar, significance::holm};
use crate::{
    Interval, Report, Score, Scored, Validation,
    metrics::Metric,
    validate::{LabelledFolds, cross_validate_on, labelled_folds},
};

type Run<R> = Arc<dyn Fn(&LabelledFolds<R>) -> Result<Report<R>> + Send + Sync>;

/// Cross-validates every learner on every data set, on the same folds, and tests each against the first.
///
/// A learner that fails on a data set is recorded as failed there, and the rest go on.
#[derive(Clone)]
pub struct Experiment<R: Scored> {
    learners: Vec<(String, Run<R>)>,
    data_sets: Vec<(String, Dataset)>,
    validation: Validation<R>,
    significance: f64,
}

impl<R: Scored> Experiment<R> {
    /// An experiment on these folds, judged by this metric. Ten folds repeated ten times are usual.
    pub fn new(splitter: impl Splitter + 'static, metric: impl Metric<R> + 'static) -> Self {
        let validation = Validation { splitter: Arc::new(splitter), metric: Arc::new(metric) };
        Self { learners: Vec::new(), data_sets: Vec::new(), validation, significance: 0.05 }
    }

    /// Adds a learner of any type. The first is the one that the others are tested against.
    pub fn learner(mut self, name: impl Into<String>, learner: impl Learner<R>) -> Self {
        self.learners.push((name.into(), Arc::new(move |folds| cross_validate_on(&learner, folds))));
        self
    }

    /// Adds a data set, which must have a target.
    pub fn data(mut self, name: impl Into<String>, data: &Dataset) -> Self {
        self.data_sets.push((name.into(), data.clone()));
        self
    }

    /// Sets the chance of any false win or loss on one data set. The default is 0.05.
    pub fn significance(self, significance: f64) -> Self {
        Self { significance, ..self }
    }

    /// Runs it. Only bad settings and cancellation fail the whole call.
    pub fn run(&self) -> Result<ExperimentResults<R>> {
        settings::proper_share("Experiment::significance", self.significance)?;
        settings::at_least("the learners of Experiment", self.learners.len(), 1)?;
        settings::at_least("the data sets of Experiment", self.data_sets.len(), 1)?;
        Ok(ExperimentResults {
            metric: self.validation.metric.name(),
            measure: self.validation.metric.clone(),
            significance: self.significance,
            learners: self.learners.iter().map(|(name, _)| name.clone()).collect(),
            data_sets: self.data_sets.iter().map(|(name, _)| name.clone()).collect(),
            cells: self.data_sets.iter().map(|(_, data)| self.run_on(data)).collect::<Result<_>>()?,
        })
    }

    fn run_on(&self, data: &Dataset) -> Result<Vec<Cell<R>>> {
        let (metric, prepared) =
            (&self.validation.metric, labelled_folds::<R>(data, &self.validation.splitter));
        let (task, mut cells) = (data.monitor().task("experiment", self.learners.len()), Vec::new());
        for (_, run) in &self.learners {
            let scored = prepared.as_ref().map_err(Clone::clone).and_then(|folds| {
                // A user's own learner may panic, and hours of other results should not go with it.
                let report = catch_unwind(AssertUnwindSafe(|| run(folds)));
                let report = report.unwrap_or_else(|_| Err(Error::data("the learner panicked")))?;
                Ok(Tested { score: report.score(metric)?, report, comparison: None })
            });
            task.advance(1)?;
            cells.push(Cell(scored));
        }
        if let [Cell(Ok(first)), others @ ..] = &mut cells[..] {
            let others = others.iter_mut().filter_map(|cell| cell.0.as_mut().ok());
            let tests = others.filter_map(|other| {
                Some((corrected_t_test(&other.report, &first.report, metric).ok()?, other))
            });
            let tests: Vec<(Difference, &mut Tested<R>)> = tests.collect();
            let adjusted = holm(&Vec::from_iter(tests.iter().map(|test| test.0.p_value)));
            for ((difference, other), adjusted_p_value) in tests.into_iter().zip(adjusted) {
                let verdict = match (difference.mean > 0.0) == metric.higher_is_better() {
                    _ if adjusted_p_value >= self.significance => Verdict::Tie,
                    true => Verdict::Win,
                    false => Verdict::Loss,
                };
                other.comparison = Some(Comparison { difference, adjusted_p_value, verdict });
            }
        }
        Ok(cells)
    }
}

impl<R: Scored> fmt::Debug for Experiment<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Experiment")
            .field("learners", &Vec::from_iter(self.learners.iter().map(|(name, _)| name)))
            .field("data_sets", &self.data_sets)
            .field("validation", &self.validation)
            .finish_non_exhaustive()
    }
}

/// How a learner fared against the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    /// Significantly better.
    Win,
    /// Not shown to differ.
    Tie,
    /// Significantly worse.
    Loss,
}

/// One learner against the first, on one data set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The corrected resampled t-test of this learner's score less the first's.
    pub difference: Difference,
    /// Its p-value after Holm's adjustment for the number of learners compared on this data set.
    pub adjusted_p_value: f64,
    /// What that says at the experiment's level of significance.
    pub verdict: Verdict,
}

#[derive(Clone, Debug, Serialize)]
#[serde(bound = "")]
struct Tested<R: Scored> {
    #[serde(skip)]
    report: Report<R>,
    score: Score,
    comparison: Option<Comparison>,
}

#[derive(Clone, Debug)]
struct Cell<R: Scored>(Result<Tested<R>>);

impl<R: Scored> Serialize for Cell<R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_ref().map_err(Error::to_string).serialize(serializer)
    }
}

/// The results of an [`Experiment`]. It prints as a table that marks significant wins and losses.
///
/// Data sets and learners are given by their position, in the order in which they were added.
#[derive(Clone, Debug, Serialize)]
#[serde(bound = "")]
pub struct ExperimentResults<R: Scored> {
    metric: String,
    #[serde(skip)]
    measure: Arc<dyn Metric<R>>,
    significance: f64,
    learners: Vec<String>,
    data_sets: Vec<String>,
    cells: Vec<Vec<Cell<R>>>,
}

impl<R: Scored> ExperimentResults<R> {
    /// The name of the metric.
    pub fn metric(&self) -> &str {
        &self.metric
    }

    /// The level of significance.
    pub fn significance(&self) -> f64 {
        self.significance
    }

    /// The names of the learners.
    pub fn learners(&self) -> &[String] {
        &self.learners
    }

    /// The names of the data sets.
    pub fn data_sets(&self) -> &[String] {
        &self.data_sets
    }

    /// One learner's whole report on one data set, or why it failed.
    pub fn report(&self, data_set: usize, learner: usize) -> Result<&Report<R>> {
        Ok(&self.tested(data_set, learner)?.report)
    }

    /// One learner's score on one data set, or why it failed.
    pub fn score(&self, data_set: usize, learner: usize) -> Result<&Score> {
        Ok(&self.tested(data_set, learner)?.score)
    }

    /// The [confidence interval](Report::interval) of one learner's score on one data set.
    pub fn interval(&self, data_set: usize, learner: usize, level: f64) -> Result<Interval> {
        self.report(data_set, learner)?.interval(&self.measure, level)
    }

    /// One learner against the first, unless it is the first, either failed, or there is only one fold.
    pub fn comparison(&self, data_set: usize, learner: usize) -> Option<Comparison> {
        self.tested(data_set, learner).ok()?.comparison
    }

    /// The learners' mean ranks over the data sets, and Friedman's test of them. A failure ranks last.
    pub fn friedman(&self) -> Result<Friedman> {
        let merit = |cell: &Cell<R>| cell.0.as_ref().map_or(f64::NEG_INFINITY, |tested| tested.score.merit());
        let scored = self.cells.iter().filter(|row| row.iter().any(|cell| cell.0.is_ok()));
        friedman(&Vec::from_iter(scored.map(|row| row.iter().map(merit).collect())))
    }

    fn tested(&self, data_set: usize, learner: usize) -> Result<&Tested<R>> {
        let absent =
            || Error::setting(format!("the experiment has no data set {data_set} and learner {learner}"));
        self.cells
            .get(data_set)
            .and_then(|row| row.get(learner))
            .ok_or_else(absent)?
            .0
            .as_ref()
            .map_err(Clone::clone)
    }
}

impl ExperimentResults<Classify> {
    /// McNemar's test of two learners on one data set.
    pub fn mcnemar(&self, data_set: usize, first: usize, second: usize) -> Result<McNemar> {
        mcnemar(self.report(data_set, first)?, self.report(data_set, second)?)
    }
}
