//! Prediction sets and intervals that hold the truth as often as promised.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Categorical, Classifier, ClassifierModel, Dataset, Error, HoldOut, Loadable, Model, Note,
    Registry, Regressor, RegressorModel, Result, Saved,
    display::{counted, number, write_notes},
    role::{Classify, Learner, Predictor, Regress},
    settings,
};
use woodhen_kernels::weights::RowWeights;

use super::{delegate_predictions, rewrap};
use crate::{
    Evidence, Interval, Scored,
    metrics::Needs,
    validate::{LabelledFolds, labelled_folds},
};

const TAG: &str = "woodhen.conformal";

/// Wraps a classifier or regressor so that it also gives sets of classes or intervals that hold the truth
/// for at least a chosen share of new rows.
///
/// This is split conformal prediction (Papadopoulos and others, 2002; Sadinle and others, 2019): the model
/// is fitted on some rows, and its errors on the others set the size. The promise holds for any model, on
/// average over rows that come from the same source as the training rows; it is not made for each class or
/// each row. If the data has groups, it is for a row of a new group. It costs one fit.
///
/// Put a pipeline inside it, not before it, so that no step has seen the held-out rows.
#[derive(Clone, Debug)]
pub struct Conformal<L> {
    learner: L,
    coverage: f64,
    calibration_share: f64,
    seed: u64,
}

impl<L> Conformal<L> {
    /// Covers the truth for at least the share `coverage` of new rows, such as 0.9.
    pub fn new(learner: L, coverage: f64) -> Self {
        Self { learner, coverage, calibration_share: 0.25, seed: 0 }
    }

    /// Sets the share of the rows that is kept from the model to measure its errors. The default is 0.25.
    pub fn calibration_share(self, calibration_share: f64) -> Self {
        Self { calibration_share, ..self }
    }

    /// Seeds the choice of those rows. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// `strangeness` says how badly the model did on each held-out row.
    fn fit_with<R: Scored>(
        &self,
        data: &Dataset,
        strangeness: fn(&R::Evidence) -> Result<Vec<f64>>,
    ) -> Result<ConformalModel<L::Fitted>>
    where
        L: Learner<R>,
    {
        settings::proper_share("the coverage of Conformal", self.coverage)?;
        settings::proper_share("Conformal::calibration_share", self.calibration_share)?;
        if data.is_inside_pipeline() {
            return Err(Error::setting(
                "steps before `Conformal` would see its held-out rows; use `Conformal::new(pipeline, coverage)`",
            ));
        }
        let LabelledFolds { folds, truth, mut notes } =
            labelled_folds::<R>(data, &HoldOut::new(self.calibration_share).seed(self.seed))?;
        let (train, test) = folds.tables(0)?;
        let model = self.learner.learn(&train)?;
        let rows = folds.splits()[0].test();
        let (evidence, unseen) = R::pair(&truth, rows, model.prediction(&test)?, Needs::Probabilities)?;
        notes.extend(unseen);
        let (weights, count, unit) = exchangeable_weights(&test);
        let mut scores: Vec<(f64, f64)> = strangeness(&evidence)?.into_iter().zip(weights).collect();
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        // The newcomer counts as one more, of the mean weight, that may be the strangest of all.
        let total: f64 = scores.iter().map(|score| score.1).sum();
        let rounding = 1.0 - scores.len() as f64 * f64::EPSILON;
        let mut needed = self.coverage * (total + total / count as f64) * rounding;
        let reached = scores.iter().find(|(_, weight)| {
            needed -= weight;
            needed <= 0.0
        });
        let Some(&(limit, _)) = reached else {
            let least = (self.coverage / (1.0 - self.coverage)).round().max(count as f64 + 1.0);
            let problem = format!(
                "coverage {} needs at least {least} held-out {unit}, but there are {count}",
                self.coverage
            );
            return Err(Error::data(format!("{problem}; lower it, or raise `calibration_share`")));
        };
        Ok(ConformalModel {
            state: State { coverage: self.coverage, limit, rows: rows.len(), notes },
            inner: model,
        })
    }
}

/// Each row's weight, and how many independent draws the rows are, and of what. Rows of one group are one
/// draw between them.
fn exchangeable_weights(rows: &Dataset) -> (Vec<f64>, usize, &'static str) {
    let mut weights = rows.weights().written_out(rows.n_rows());
    let Some(groups) = rows.groups().cloned().map(Categorical::compacted) else {
        return (weights, rows.n_rows(), "rows");
    };
    let mut totals = vec![0.0; groups.levels().len()];
    groups.codes().iter().zip(&weights).for_each(|(&group, weight)| totals[group as usize] += weight);
    groups.codes().iter().zip(&mut weights).for_each(|(&group, weight)| *weight /= totals[group as usize]);
    (weights, totals.len(), "groups")
}

impl<L: Classifier> Classifier for Conformal<L> {
    type Model = ConformalModel<L::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.fit_with::<Classify>(data, |evidence| {
            Ok(evidence
                .probabilities()?
                .zip(evidence.truth())
                .map(|(shares, &class)| -shares[class as usize])
                .collect())
        })
    }
}

impl<L: Regressor> Regressor for Conformal<L> {
    type Model = ConformalModel<L::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.fit_with::<Regress>(data, |evidence| {
            Ok((0..evidence.n_rows()).map(|row| evidence.residual(row).abs()).collect())
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    coverage: f64,
    /// The most strangeness that is covered: the size of an error, or minus a probability.
    limit: f64,
    rows: usize,
    notes: Vec<Note>,
}

/// A fitted [`Conformal`]. Its plain predictions are the wrapped model's.
///
/// After loading, find it as `ConformalModel<BoxedClassifierModel>` or `ConformalModel<BoxedRegressorModel>`.
#[derive(Clone, Debug)]
pub struct ConformalModel<M> {
    state: State,
    inner: M,
}

impl<M> ConformalModel<M> {
    /// The wrapped model.
    pub fn inner(&self) -> &M {
        &self.inner
    }

    /// For each row, the classes that cannot be ruled out, in class order. The predicted one is always there.
    pub fn predict_sets(&self, data: &Dataset) -> Result<Vec<Vec<&str>>>
    where
        M: ClassifierModel,
    {
        let (answer, classes) = (self.inner.classify(data)?, self.inner.classes());
        let set = |(shares, &predicted): (&[f64], &u32)| {
            let kept = (0..classes.len())
                .filter(|&class| -shares[class] <= self.state.limit || class == predicted as usize);
            kept.map(|class| classes[class].as_str()).collect()
        };
        Ok(answer.probabilities().iter_rows().zip(answer.labels().indices()).map(set).collect())
    }

    /// For each row, an interval about its prediction. All have the same width.
    pub fn predict_intervals(&self, data: &Dataset) -> Result<Vec<Interval>>
    where
        M: RegressorModel,
    {
        let about =
            |centre: f64| Interval { low: centre - self.state.limit, high: centre + self.state.limit };
        Ok(self.inner.predict(data)?.into_iter().map(about).collect())
    }
}

delegate_predictions!(ConformalModel);

super::wrap_model!(ConformalModel, Model);

/// Loads a conformal model of either role.
impl Loadable for ConformalModel<AnyModel> {
    const TAG: &'static str = TAG;

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        rewrap!(registry.restore_only_part(saved)?, inner => ConformalModel { state, inner })
    }
}

impl<M: Model> fmt::Display for ConformalModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { coverage, limit, rows, notes } = &self.state;
        let rule = if limit.is_sign_negative() {
            "classes of probability at least"
        } else {
            "the prediction plus or minus"
        };
        let rows = counted(*rows, "held-out row");
        write!(f, "Conformal at coverage {coverage}, from {rows}: {rule} {}", number(limit.abs()))?;
        write_notes(f, notes)?;
        write!(f, "\n\n{}", self.inner)
    }
}
