//! Steps in sequence.

mod columns;
mod model;

use std::fmt;

pub use columns::{OnColumns, OnColumnsModel};
pub use model::PipelineModel;

use crate::{
    BoxedTransformer, BoxedTransformerModel, Classification, Classifier, Clusterer, Dataset, Folds, Model,
    Note, Regressor, Result, Schema, Source, Training, Transformer, TransformerModel,
    role::{Classify, Learner, Regress, Role},
    trial::{self, Sink, Trial},
};

/// Transformers followed by one last step, fitted and used as one. It has the role of its last step.
///
/// Cross-validation refits every step inside each fold, so nothing leaks from the test rows. In a
/// search, pipelines that begin with the same steps fit them once.
#[derive(Clone)]
pub struct Pipeline<Last> {
    steps: Vec<BoxedTransformer>,
    last: Last,
}

impl<Last> Pipeline<Last> {
    /// A pipeline of one step.
    pub fn new(first: Last) -> Self {
        Self { steps: Vec::new(), last: first }
    }

    /// Adds a step after the transformers so far.
    pub fn then<Next>(mut self, next: Next) -> Pipeline<Next>
    where
        Last: Transformer,
    {
        self.steps.push(self.last.boxed());
        Pipeline { steps: self.steps, last: next }
    }

    /// The last step's settings.
    pub fn last(&self) -> &Last {
        &self.last
    }

    /// Fits the steps in turn, then the last with `fit_last`, which may return something more.
    fn fit_with<M: Model, T>(
        &self,
        inputs: Schema,
        data: &Dataset,
        fit_last: impl FnOnce(&Dataset) -> Result<(M, T)>,
    ) -> Result<(PipelineModel<M>, T)> {
        let (mut data, mut steps, mut takes_all) = (data.clone(), Vec::new(), true);
        for step in &self.steps {
            data.monitor().check()?;
            let (model, output) = step.fit_and_transform(&data)?;
            takes_all &= model.inputs().names() == data.names();
            steps.push(model);
            data = output;
        }
        let (last, extra) = fit_last(&data)?;
        takes_all &= last.inputs().names() == data.names();
        Ok((PipelineModel::new(inputs, steps, last, takes_all), extra))
    }

    /// Fits the steps in turn on what the ones before make of each batch, then the last with `fit_last`.
    fn in_passes<M: Model>(
        &self,
        source: &Source,
        fit_last: impl FnOnce(&Source) -> Result<M>,
    ) -> Result<PipelineModel<M>> {
        let (mut source, mut steps) = (source.clone(), Vec::new());
        for step in &self.steps {
            let model = step.fit_in_passes(&source)?;
            source = source.transformed(model.clone());
            steps.push(model);
        }
        let last = fit_last(&source)?;
        let inputs = steps.first().map_or(last.inputs(), Model::inputs).clone();
        let (mut columns, mut takes_all) = (inputs.empty_table()?, true);
        for step in &steps {
            takes_all &= step.inputs().names() == columns.names();
            columns = step.transform(&columns)?;
        }
        takes_all &= last.inputs().names() == columns.names();
        Ok(PipelineModel::new(inputs, steps, last, takes_all))
    }

    fn fit_supervised<R: Role>(&self, data: &Dataset) -> Result<PipelineModel<Last::Fitted>>
    where
        Last: Learner<R>,
    {
        let Training { data, inputs, .. } = Training::supervised(data)?;
        let learn = |data: &Dataset| self.last.learn(&data.inside_pipeline(!self.steps.is_empty()));
        Ok(self.fit_with(inputs, &data, |data| Ok((learn(data)?, ())))?.0)
    }

    fn try_sharing<R: Role>(
        candidates: &[&Self],
        train: &Dataset,
        test: &Dataset,
    ) -> Vec<Result<Trial<R::Prediction>>>
    where
        Last: Learner<R>,
    {
        let start = || {
            let Training { data, inputs, .. } = Training::supervised(train)?;
            let notes = inputs.note().into_iter().chain(inputs.unseen_categories(test)?).collect();
            Ok(Stage { train: data, test: inputs.align(test)?, notes })
        };
        Self::try_from_depth(candidates, 0, start())
    }

    /// Tries candidates whose first `depth` steps are the same and led to `stage`.
    fn try_from_depth<R: Role>(
        candidates: &[&Self],
        depth: usize,
        stage: Result<Stage>,
    ) -> Vec<Result<Trial<R::Prediction>>>
    where
        Last: Learner<R>,
    {
        let stage = match stage {
            Ok(stage) => stage,
            Err(error) => return trial::all_failed(&error, candidates.len()),
        };
        let same_next = |a: &&Self, b: &&Self| match (a.steps.get(depth), b.steps.get(depth)) {
            (Some(a), Some(b)) => a.same_as(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        trial::by_group(candidates, same_next, |alike| match alike[0].steps.get(depth) {
            Some(step) => Self::try_from_depth(alike, depth + 1, stage.after(step)),
            None => {
                let lasts: Vec<&Last> = alike.iter().map(|candidate| &candidate.last).collect();
                let mut trials =
                    Last::learn_each(&lasts, &stage.train.inside_pipeline(depth > 0), &stage.test);
                for trial in trials.iter_mut().flatten() {
                    trial.notes.splice(..0, stage.notes.iter().cloned());
                }
                trials
            }
        })
    }
}

/// A fold's rows after some steps.
struct Stage {
    train: Dataset,
    test: Dataset,
    notes: Vec<Note>,
}

impl Stage {
    fn after(&self, step: &BoxedTransformer) -> Result<Self> {
        self.train.monitor().check()?;
        let (model, train): (BoxedTransformerModel, _) = step.fit_and_transform(&self.train)?;
        let notes = self.notes.iter().cloned().chain(model.notes()).collect();
        Ok(Self { train, test: model.transform(&self.test)?, notes })
    }
}

macro_rules! impl_supervised {
    ($settings:ident, $role:ty, $prediction:ty) => {
        impl<Last: $settings> $settings for Pipeline<Last> {
            type Model = PipelineModel<Last::Model>;

            fn fit(&self, data: &Dataset) -> Result<Self::Model> {
                self.fit_supervised::<$role>(data)
            }

            fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
                let fit = |rows: &Source| self.in_passes(rows, |rows| self.last.fit_in_passes(rows));
                source.labelled(fit).map(|(model, missing)| model.with_missing_targets(missing))
            }

            fn try_each(
                candidates: &[&Self],
                train: &Dataset,
                test: &Dataset,
            ) -> Vec<Result<Trial<$prediction>>> {
                Self::try_sharing::<$role>(candidates, train, test)
            }

            fn try_folds(candidates: &[&Self], folds: &Folds, sink: &Sink<'_, $prediction>) {
                // A step learns something else on each fold, so only bare estimators share between folds.
                if candidates.iter().all(|candidate| candidate.steps.is_empty()) {
                    Last::try_folds(
                        &candidates.iter().map(|candidate| &candidate.last).collect::<Vec<_>>(),
                        folds,
                        sink,
                    )
                } else {
                    trial::fold_by_fold::<$role, _>(candidates, folds, sink)
                }
            }
        }
    };
}
impl_supervised!(Classifier, Classify, Classification);
impl_supervised!(Regressor, Regress, Vec<f64>);

impl<Last: Clusterer> Clusterer for Pipeline<Last> {
    type Model = PipelineModel<Last::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        let inputs = Training::unsupervised(data)?.inputs;
        Ok(self.fit_with(inputs, data, |data| Ok((self.last.fit(data)?, ())))?.0)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
        self.in_passes(source, |rows| self.last.fit_in_passes(rows))
    }
}

impl<Last: Transformer> Transformer for Pipeline<Last> {
    type Model = PipelineModel<Last::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        let inputs = Training::unsupervised(data)?.inputs;
        Ok(self.fit_with(inputs, data, |data| Ok((self.last.fit(data)?, ())))?.0)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
        self.in_passes(source, |rows| self.last.fit_in_passes(rows))
    }

    fn fit_and_transform(&self, data: &Dataset) -> Result<(Self::Model, Dataset)> {
        self.fit_with(Training::unsupervised(data)?.inputs, data, |data| self.last.fit_and_transform(data))
    }

    fn same_as(&self, other: &Self) -> bool {
        self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(|(a, b)| a.same_as(b))
            && self.last.same_as(&other.last)
    }
}

impl<Last: fmt::Debug> fmt::Debug for Pipeline<Last> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| write!(f, "{step:?} -> "))?;
        write!(f, "{:?}", self.last)
    }
}
