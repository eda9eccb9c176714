//! Code that serves classifiers and regressors alike.
//!
//! A function that takes a `Learner<R>` accepts either, and the compiler infers `R`.

use std::fmt::Debug;

use super::trial::{Sink, Trial};
use crate::{
    Classification, Classifier, ClassifierModel, Dataset, Folds, Labels, Model, Regressor, RegressorModel,
    Result, Source,
};

/// [`Classify`] or [`Regress`].
pub trait Role: Copy + Debug + Send + Sync + 'static {
    /// What a model says about some rows.
    type Prediction: Clone + Debug + Send + Sync;
    /// A class or a number for each row, true or predicted.
    type Targets: Clone + Send + Sync;
}

/// The role of classifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classify;

/// The role of regressors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Regress;

/// Any [`Classifier`] or [`Regressor`]. Implement those, and this follows.
pub trait Learner<R: Role>: Clone + Debug + Send + Sync + 'static {
    /// What fitting makes.
    type Fitted: Predictor<R>;

    /// Calls `fit`.
    fn learn(&self, data: &Dataset) -> Result<Self::Fitted>;

    /// Calls `fit_in_passes`.
    fn learn_in_passes(&self, source: &Source) -> Result<Self::Fitted>;

    /// Calls `try_each`.
    fn learn_each(candidates: &[&Self], train: &Dataset, test: &Dataset)
    -> Vec<Result<Trial<R::Prediction>>>;

    /// Calls `try_folds`.
    fn learn_folds(candidates: &[&Self], folds: &Folds, sink: &Sink<'_, R::Prediction>);
}

/// Any [`ClassifierModel`] or [`RegressorModel`]. Implement those, and this follows.
pub trait Predictor<R: Role>: Model {
    /// Calls a classifier's `classify` or a regressor's `predict`.
    fn prediction(&self, data: &Dataset) -> Result<R::Prediction>;

    /// Calls `predict`, which spares a classifier its probabilities.
    fn predicted_targets(&self, data: &Dataset) -> Result<R::Targets>;
}

macro_rules! impl_role {
    ($role:ty, $prediction:ty, $targets:ty, $settings:ident, $model:ident, $predict:ident) => {
        impl Role for $role {
            type Prediction = $prediction;
            type Targets = $targets;
        }

        impl<L: $settings> Learner<$role> for L {
            type Fitted = L::Model;

            fn learn(&self, data: &Dataset) -> Result<L::Model> {
                self.fit(data)
            }

            fn learn_in_passes(&self, source: &Source) -> Result<L::Model> {
                self.fit_in_passes(source)
            }

            fn learn_each(
                candidates: &[&L],
                train: &Dataset,
                test: &Dataset,
            ) -> Vec<Result<Trial<$prediction>>> {
                L::try_each(candidates, train, test)
            }

            fn learn_folds(candidates: &[&L], folds: &Folds, sink: &Sink<'_, $prediction>) {
                L::try_folds(candidates, folds, sink);
            }
        }

        impl<M: $model> Predictor<$role> for M {
            fn prediction(&self, data: &Dataset) -> Result<$prediction> {
                self.$predict(data)
            }

            fn predicted_targets(&self, data: &Dataset) -> Result<$targets> {
                self.predict(data)
            }
        }
    };
}
impl_role!(Classify, Classification, Labels, Classifier, ClassifierModel, classify);
impl_role!(Regress, Vec<f64>, Vec<f64>, Regressor, RegressorModel, predict);
