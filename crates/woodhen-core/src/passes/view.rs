//! What is done to each batch before a pass sees it.

use serde::{Deserialize, Serialize};

use crate::{
    AnyModel, BoxedTransformerModel, ColumnRef, Dataset, FoldColumn, Model, Registry, Result, Saved,
    TransformerModel,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Stage {
    Target(ColumnRef),
    Weights(ColumnRef),
    Select(Vec<ColumnRef>),
    Drop(Vec<ColumnRef>),
    Categorical(Vec<ColumnRef>),
    /// Leaves out the rows with no target, and counts them.
    Labelled,
    /// Keeps the rows of one fold if it is `tested`, and else those of the others.
    Fold {
        column: FoldColumn,
        fold: String,
        tested: bool,
    },
    /// Applies the next of the view's steps.
    Step,
}

#[derive(Clone, Debug, Default)]
pub(super) struct View {
    pub stages: Vec<Stage>,
    pub steps: Vec<BoxedTransformerModel>,
}

impl View {
    /// The rows that count, if there are any, and how many lacked a target.
    pub fn of(&self, batch: &Dataset) -> Result<(Option<Dataset>, usize)> {
        let (mut data, mut steps, mut missing_targets) = (batch.weighted_rows()?, self.steps.iter(), 0);
        for stage in &self.stages {
            if data.n_rows() == 0 {
                break;
            }
            data = match stage {
                Stage::Target(column) => data.with_target(column.clone())?,
                Stage::Weights(column) => data.with_weight_column(column.clone())?.weighted_rows()?,
                Stage::Select(columns) => data.select_columns(columns.iter().cloned())?,
                Stage::Drop(columns) => data.drop_columns(columns.iter().cloned())?,
                Stage::Categorical(columns) => data.with_categorical(columns.iter().cloned())?,
                Stage::Labelled => {
                    let (labelled, missing) = data.labelled_rows()?;
                    missing_targets += missing;
                    labelled
                }
                Stage::Fold { column, fold, tested } => column.side(&data, fold, *tested)?,
                Stage::Step => steps.next().expect("a step for each such stage").transform(&data)?,
            };
        }
        Ok(((data.n_rows() > 0).then_some(data), missing_targets))
    }

    pub fn pack(&self) -> Result<Saved> {
        Saved::new("view", &self.stages)?.with_parts(self.steps.iter().map(|step| step as &dyn Model))
    }

    pub fn unpack(saved: &Saved, registry: &Registry) -> Result<Self> {
        let stages: Vec<Stage> = saved.state()?;
        let steps = registry.restore_parts(saved)?.into_iter().map(AnyModel::into_transformer);
        let applied = stages.iter().filter(|stage| matches!(stage, Stage::Step)).count();
        saved.require(steps.len() == applied, "a model for each step")?;
        Ok(Self { stages, steps: steps.collect::<Result<_>>()? })
    }
}
