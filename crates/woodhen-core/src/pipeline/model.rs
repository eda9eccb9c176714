//! A fitted pipeline.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    AnyModel, Assigner, Assignments, BoxedTransformerModel, ClassScores, Classification, ClassifierModel,
    ClusterModel, Dataset, Error, Labels, Loadable, Model, Probabilities, Registry, RegressorModel, Result,
    Row, RowAdapter, RowAssigner, RowClassifier, RowLabeller, RowRegressor, RowTransformer, Saved, Schema,
    TransformerModel, serve,
};

const TAG: &str = "woodhen.pipeline";

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    inputs: Schema,
    /// Each step takes all the columns of the one before, in order, so rows can pass by position.
    takes_all: bool,
}

/// A fitted [`Pipeline`](crate::Pipeline). It has the role of its last step.
#[derive(Clone, Debug)]
pub struct PipelineModel<Last> {
    state: State,
    steps: Vec<BoxedTransformerModel>,
    last: Last,
}

impl<Last: Model> PipelineModel<Last> {
    pub(super) fn new(
        inputs: Schema,
        steps: Vec<BoxedTransformerModel>,
        last: Last,
        takes_all: bool,
    ) -> Self {
        let inputs = inputs.needing_as(steps.first().map_or(last.inputs(), Model::inputs));
        Self { state: State { inputs, takes_all }, steps, last }
    }

    pub(super) fn with_missing_targets(mut self, rows: usize) -> Self {
        self.state.inputs = self.state.inputs.with_missing_targets(rows);
        self
    }

    /// The last step's model.
    pub fn last(&self) -> &Last {
        &self.last
    }

    /// The models before the last.
    pub fn steps(&self) -> &[BoxedTransformerModel] {
        &self.steps
    }

    /// The first step whose model has the type `T`.
    pub fn step<T: Model>(&self) -> Option<&T> {
        self.find()
    }

    /// `data` as the last step sees it.
    pub fn prepare(&self, data: &Dataset) -> Result<Dataset> {
        self.steps.iter().try_fold(self.state.inputs.align(data)?, |data, step| step.transform(&data))
    }

    fn row_steps(&self) -> RowSteps<'_> {
        let inputs: Vec<&Schema> = self.parts().into_iter().map(Model::inputs).collect();
        let routines = self.steps.iter().map(TransformerModel::row_transformer);
        RowSteps {
            first: RowAdapter::new(&self.state.inputs, inputs[0]),
            steps: routines.zip(inputs[1..].iter().map(|next| Row::new(next))).collect(),
        }
    }
}

/// Each step's one-row routine, with the row that it fills for the next.
struct RowSteps<'a> {
    first: RowAdapter,
    steps: Vec<(RowTransformer<'a>, Row)>,
}

impl RowSteps<'_> {
    fn run<'r>(&'r mut self, row: &'r Row) -> Result<&'r Row> {
        self.steps.iter_mut().try_fold(self.first.adapt(row)?, |input, (routine, output)| {
            output.clear();
            routine(input, output)?;
            Ok(&*output)
        })
    }
}

impl<Last: Model> Model for PipelineModel<Last> {
    fn inputs(&self) -> &Schema {
        &self.state.inputs
    }

    fn parts(&self) -> Vec<&dyn Model> {
        self.steps.iter().map(|step| step as &dyn Model).chain([&self.last as &dyn Model]).collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(TAG, &self.state)?.with_parts(self.parts())
    }
}

/// Loads a pipeline of any role.
impl Loadable for PipelineModel<AnyModel> {
    const TAG: &'static str = TAG;

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        let mut parts = registry.restore_parts(saved)?;
        let last = parts.pop().ok_or_else(|| Error::damaged("a pipeline has no steps"))?;
        let steps = parts.into_iter().map(AnyModel::into_transformer).collect::<Result<_>>()?;
        Ok(match last {
            AnyModel::Classifier(last) => AnyModel::classifier(PipelineModel { state, steps, last }),
            AnyModel::Regressor(last) => AnyModel::regressor(PipelineModel { state, steps, last }),
            AnyModel::Clusterer(last) => AnyModel::clusterer(PipelineModel { state, steps, last }),
            AnyModel::Transformer(last) => AnyModel::transformer(PipelineModel { state, steps, last }),
        })
    }
}

impl<Last: ClassifierModel> ClassifierModel for PipelineModel<Last> {
    fn classes(&self) -> &[String] {
        self.last.classes()
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        self.last.classify(&self.prepare(data)?)
    }

    fn predict(&self, data: &Dataset) -> Result<Labels> {
        self.last.predict(&self.prepare(data)?)
    }

    fn predict_proba(&self, data: &Dataset) -> Result<Probabilities> {
        self.last.predict_proba(&self.prepare(data)?)
    }

    fn scores(&self, data: &Dataset) -> Result<ClassScores> {
        self.last.scores(&self.prepare(data)?)
    }

    fn row_classifier(&self) -> RowClassifier<'_> {
        if !self.state.takes_all {
            return serve::classify_as_table(self);
        }
        let (mut steps, mut last) = (self.row_steps(), self.last.row_classifier());
        Box::new(move |row, probabilities| last(steps.run(row)?, probabilities))
    }

    fn row_labeller(&self) -> Option<RowLabeller<'_>> {
        let mut last = self.last.row_labeller().filter(|_| self.state.takes_all)?;
        let mut steps = self.row_steps();
        Some(Box::new(move |row| last(steps.run(row)?)))
    }
}

impl<Last: RegressorModel> RegressorModel for PipelineModel<Last> {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.last.predict(&self.prepare(data)?)
    }

    fn row_regressor(&self) -> RowRegressor<'_> {
        if !self.state.takes_all {
            return serve::regress_as_table(self);
        }
        let (mut steps, mut last) = (self.row_steps(), self.last.row_regressor());
        Box::new(move |row| last(steps.run(row)?))
    }
}

impl<Last: ClusterModel> ClusterModel for PipelineModel<Last> {
    fn assignments(&self) -> &Assignments {
        self.last.assignments()
    }

    fn try_assign(&self, data: &Dataset) -> Result<Assignments> {
        self.last.try_assign(&self.prepare(data)?)
    }

    fn row_assigner(&self) -> RowAssigner<'_> {
        if !self.state.takes_all {
            return serve::assign_as_table(self);
        }
        let (mut steps, mut last) = (self.row_steps(), self.last.row_assigner());
        Box::new(move |row| last(steps.run(row)?))
    }
}

impl<Last: Assigner> Assigner for PipelineModel<Last> {}

impl<Last: TransformerModel> TransformerModel for PipelineModel<Last> {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.last.transform(&self.prepare(data)?)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        if !self.state.takes_all {
            return serve::transform_as_table(self);
        }
        let (mut steps, mut last) = (self.row_steps(), self.last.row_transformer());
        Box::new(move |row, output| last(steps.run(row)?, output))
    }
}

impl<Last: Model> fmt::Display for PipelineModel<Last> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts();
        write!(f, "Pipeline of {}", crate::display::counted(parts.len(), "step"))?;
        parts.iter().zip(1..).try_for_each(|(part, number)| write!(f, "\n\n{number}. {part}"))?;
        crate::display::write_notes(f, self.state.inputs.note().as_slice())
    }
}
