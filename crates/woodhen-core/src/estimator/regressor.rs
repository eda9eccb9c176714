use std::fmt::Debug;

use super::{
    role::Regress,
    trial::{self, Sink, Trial},
};
use crate::{
    BoxedRegressor, Dataset, Folds, Model, Result, RowRegressor, Source, ValueScorer, passes::needs_all_rows,
    serve,
};

/// Settings that fit a [`RegressorModel`]. Only [`fit`](Self::fit) is required.
pub trait Regressor: Clone + Debug + Send + Sync + 'static {
    /// What fitting makes.
    type Model: RegressorModel;

    /// Learns to predict the numeric target of `data`. Rows with no target are left out and counted.
    fn fit(&self, data: &Dataset) -> Result<Self::Model>;

    /// As [`fit`](Self::fit), on rows that are read batch by batch. The default refuses; see
    /// [`passes`](crate::passes) to override it.
    fn fit_in_passes(&self, _source: &Source) -> Result<Self::Model> {
        Err(needs_all_rows(self))
    }

    /// As [`Classifier::try_each`](crate::Classifier::try_each).
    fn try_each(candidates: &[&Self], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<Vec<f64>>>> {
        trial::fit_each::<Regress, _>(candidates, train, test)
    }

    /// As [`Classifier::try_folds`](crate::Classifier::try_folds).
    fn try_folds(candidates: &[&Self], folds: &Folds, sink: &Sink<'_, Vec<f64>>) {
        trial::fold_by_fold::<Regress, _>(candidates, folds, sink);
    }

    /// Erases the type, so that different regressors can share a list.
    fn boxed(self) -> BoxedRegressor {
        BoxedRegressor::new(self)
    }
}

/// A fitted regressor. Only [`predict`](Self::predict) is required.
pub trait RegressorModel: Model {
    /// Each row's predicted number.
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>>;

    /// The one-row routine behind [`scorer`](Self::scorer). The default allocates on each call.
    fn row_regressor(&self) -> RowRegressor<'_> {
        serve::regress_as_table(self)
    }

    /// Predicts one row at a time. With the built-in models a call uses no allocation and no threads.
    fn scorer(&self) -> ValueScorer<'_> {
        ValueScorer::new(self.inputs(), self.row_regressor())
    }
}
