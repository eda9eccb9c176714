//! Estimators that wrap another and learn something more from its held-out predictions.

mod calibration;
mod conformal;
mod isotonic;
mod platt;
mod threshold;

pub use calibration::{Calibrated, CalibratedModel};
pub use conformal::{Conformal, ConformalModel};
pub use threshold::{TunedThreshold, TunedThresholdModel};
use woodhen_core::{
    Classification, Classifier, ClassifierModel, Dataset, Note, Probabilities, Result, RowClassifier,
    Splitter, role::Classify,
};

use crate::{
    ClassEvidence,
    metrics::Needs,
    validate::{LabelledFolds, labelled_folds, test_one},
};

/// Makes a wrapper predict as its `inner` model does, in either role.
macro_rules! delegate_predictions {
    ($wrapper:ident) => {
        impl<M: woodhen_core::ClassifierModel> woodhen_core::ClassifierModel for $wrapper<M> {
            fn classes(&self) -> &[String] {
                self.inner.classes()
            }

            fn classify(&self, data: &woodhen_core::Dataset) -> Result<woodhen_core::Classification> {
                self.inner.classify(data)
            }

            fn predict(&self, data: &woodhen_core::Dataset) -> Result<woodhen_core::Labels> {
                self.inner.predict(data)
            }

            fn row_classifier(&self) -> woodhen_core::RowClassifier<'_> {
                self.inner.row_classifier()
            }

            fn row_labeller(&self) -> Option<woodhen_core::RowLabeller<'_>> {
                self.inner.row_labeller()
            }
        }

        impl<M: woodhen_core::RegressorModel> woodhen_core::RegressorModel for $wrapper<M> {
            fn predict(&self, data: &woodhen_core::Dataset) -> Result<Vec<f64>> {
                self.inner.predict(data)
            }

            fn row_regressor(&self) -> woodhen_core::RowRegressor<'_> {
                self.inner.row_regressor()
            }
        }
    };
}
pub(crate) use delegate_predictions;

/// Implements `Model` for a wrapper of an `inner` model, whose `state` holds its `notes`, under `TAG`.
macro_rules! wrap_model {
    ($wrapper:ident, $bound:ident) => {
        impl<M: $bound> woodhen_core::Model for $wrapper<M> {
            fn inputs(&self) -> &woodhen_core::Schema {
                self.inner.inputs()
            }

            fn parts(&self) -> Vec<&dyn woodhen_core::Model> {
                vec![&self.inner]
            }

            fn own_notes(&self) -> Vec<woodhen_core::Note> {
                self.state.notes.clone()
            }

            fn saved(&self) -> Result<Saved> {
                Saved::new(TAG, &self.state)?.with_parts(self.parts())
            }
        }
    };
}
use wrap_model;

/// Makes a wrapper classify as its `inner` model does, with each row's probabilities changed by a method.
macro_rules! adjust_probabilities {
    ($wrapper:ident, $adjust:ident) => {
        impl<M: ClassifierModel> ClassifierModel for $wrapper<M> {
            fn classes(&self) -> &[String] {
                self.inner.classes()
            }

            fn classify(&self, data: &Dataset) -> Result<woodhen_core::Classification> {
                super::classify_adjusted(&self.inner, data, |shares| self.$adjust(shares))
            }

            fn row_classifier(&self) -> woodhen_core::RowClassifier<'_> {
                super::row_adjusted(&self.inner, |shares| self.$adjust(shares))
            }
        }
    };
}
use adjust_probabilities;

/// Wraps a loaded classifier or regressor, keeping its role.
macro_rules! rewrap {
    ($loaded:expr, $inner:ident => $wrapped:expr) => {
        match $loaded {
            AnyModel::Classifier($inner) => Ok(AnyModel::classifier($wrapped)),
            AnyModel::Regressor($inner) => Ok(AnyModel::regressor($wrapped)),
            _ => Err(woodhen_core::Error::damaged("a wrapper holds neither a classifier nor a regressor")),
        }
    };
}
pub(crate) use rewrap;

/// A classifier fitted on all the rows, and what it says of each row when fitted without it.
struct HeldOut<M> {
    model: M,
    evidence: ClassEvidence,
    notes: Vec<Note>,
}

fn held_out<C: Classifier>(
    classifier: &C,
    data: &Dataset,
    splitter: &dyn Splitter,
) -> Result<HeldOut<C::Model>> {
    let LabelledFolds { folds, truth, notes } = labelled_folds::<Classify>(data, splitter)?;
    let tested = test_one(classifier, &folds, &truth, Needs::Probabilities)?;
    // Categories that an inner fold lacked are known to the final model.
    let of_folds = tested.notes.into_iter().filter(|note| !matches!(note, Note::UnseenCategories { .. }));
    let (evidence, notes) = (tested.rows.evidence, notes.into_iter().chain(of_folds).collect());
    let model = classifier.fit(folds.data())?;
    if model.classes() != &**evidence.classes() {
        return Err(woodhen_core::Error::data(
            "the wrapped classifier must give the target's classes, in their order",
        ));
    }
    Ok(HeldOut { model, evidence, notes })
}

/// The inner model's probabilities, each row changed by `adjust`, and its ranking scores.
fn classify_adjusted(
    inner: &impl ClassifierModel,
    data: &Dataset,
    adjust: impl Fn(&mut [f64]),
) -> Result<Classification> {
    let answer = inner.classify(data)?;
    let mut shares: Vec<f64> = answer.probabilities().iter().copied().collect();
    shares.chunks_exact_mut(inner.classes().len()).for_each(adjust);
    let probabilities = Probabilities::from_rows(answer.probabilities().levels().clone(), shares)?;
    Classification::new(probabilities).with_scores(answer.scores().iter().copied().collect())
}

fn row_adjusted<'a>(
    inner: &'a impl ClassifierModel,
    mut adjust: impl FnMut(&mut [f64]) + Send + 'a,
) -> RowClassifier<'a> {
    let mut routine = inner.row_classifier();
    Box::new(move |row, shares| {
        routine(row, shares)?;
        adjust(shares);
        Ok(Probabilities::top(shares))
    })
}

/// Scales shares to add up to 1, or makes them equal if all are 0.
fn normalize(shares: &mut [f64]) {
    let (total, count) = (shares.iter().sum::<f64>(), shares.len() as f64);
    shares.iter_mut().for_each(|share| *share = if total > 0.0 { *share / total } else { 1.0 / count });
}
