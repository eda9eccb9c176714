//! A step that is limited to some columns.

use std::{fmt, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    AnyModel, BoxedTransformerModel, ColumnRef, Dataset, Error, Features, Loadable, Model, Names, Registry,
    Result, Row, RowAdapter, RowTransformer, Saved, Schema, Source, Training, Transformer, TransformerModel,
    display::listed,
};

const TAG: &str = "woodhen.on_columns";

/// A transformer that sees only some columns, from [`Transformer::on`].
///
/// If it keeps their names, they stay where they were. Otherwise its output follows the other columns.
#[derive(Clone, Debug)]
pub struct OnColumns<T> {
    step: T,
    columns: Vec<ColumnRef>,
}

impl<T> OnColumns<T> {
    pub(crate) fn new<C: Into<ColumnRef>>(step: T, columns: impl IntoIterator<Item = C>) -> Self {
        Self { step, columns: columns.into_iter().map(Into::into).collect() }
    }

    fn chosen(&self, names: &Names) -> Result<Vec<usize>> {
        let mut chosen: Vec<usize> =
            self.columns.iter().map(|column| names.position(column.clone())).collect::<Result<_>>()?;
        chosen.sort_unstable();
        chosen.dedup();
        Ok(chosen)
    }
}

impl<T: Transformer> Transformer for OnColumns<T> {
    type Model = OnColumnsModel<T::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        Ok(self.fit_and_transform(data)?.0)
    }

    fn fit_and_transform(&self, data: &Dataset) -> Result<(Self::Model, Dataset)> {
        let inputs = Training::unsupervised(data)?.inputs;
        let data = inputs.align(data)?;
        let chosen = self.chosen(data.names())?;
        let seen = data.select_columns(chosen.iter().copied())?;
        let (step, output) = self.step.fit_and_transform(&seen)?;
        let in_place = output.names() == seen.names();
        let outputs = Schema::of(&output);
        let model =
            OnColumnsModel { state: State { inputs, outputs, chosen, in_place }, step: Arc::new(step) };
        let joined = model.join(&data, &output)?;
        Ok((model, joined))
    }

    fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
        let inputs = source.census()?.inputs();
        let chosen = self.chosen(inputs.names())?;
        let seen = source.select_columns(chosen.iter().copied());
        let step = Arc::new(self.step.fit_in_passes(&seen)?);
        let outputs = seen.transformed(BoxedTransformerModel::shared(step.clone())).census()?.inputs();
        let in_place = outputs.names() == step.inputs().names();
        Ok(OnColumnsModel { state: State { inputs, outputs, chosen, in_place }, step })
    }

    fn same_as(&self, other: &Self) -> bool {
        self.columns == other.columns && self.step.same_as(&other.step)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    inputs: Schema,
    /// What the inner step makes.
    outputs: Schema,
    /// Ascending.
    chosen: Vec<usize>,
    in_place: bool,
}

/// Where a run of output columns comes from.
enum Origin {
    Input(Range<usize>),
    Step(Range<usize>),
}

/// A fitted [`OnColumns`].
#[derive(Clone, Debug)]
pub struct OnColumnsModel<M> {
    state: State,
    step: Arc<M>,
}

impl<M> OnColumnsModel<M> {
    /// The model of the chosen columns.
    pub fn step(&self) -> &M {
        &self.step
    }

    fn layout(&self) -> Vec<Origin> {
        let State { inputs, outputs, chosen, in_place } = &self.state;
        let (mut layout, mut next, mut placed) = (Vec::new(), 0, 0);
        for run in chosen.chunk_by(|a, b| a + 1 == *b) {
            layout.push(Origin::Input(next..run[0]));
            next = run[0] + run.len();
            if *in_place {
                layout.push(Origin::Step(placed..placed + run.len()));
                placed += run.len();
            }
        }
        layout.extend([Origin::Input(next..inputs.n_columns()), Origin::Step(placed..outputs.n_columns())]);
        layout
    }

    fn join(&self, data: &Dataset, output: &Dataset) -> Result<Dataset> {
        let mut features = Features::new();
        for origin in self.layout() {
            match origin {
                Origin::Input(columns) => features.keep(data, columns),
                Origin::Step(columns) => features.keep(output, columns),
            };
        }
        data.with_features(features)
    }
}

impl<M: TransformerModel> Model for OnColumnsModel<M> {
    fn inputs(&self) -> &Schema {
        &self.state.inputs
    }

    fn parts(&self) -> Vec<&dyn Model> {
        vec![&*self.step]
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(TAG, &self.state)?.with_parts(self.parts())
    }
}

impl Loadable for OnColumnsModel<BoxedTransformerModel> {
    const TAG: &'static str = TAG;

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        let State { inputs, outputs, chosen, in_place } = &state;
        let valid = chosen.is_sorted_by(|a, b| a < b)
            && chosen.last().is_some_and(|&last| last < inputs.n_columns())
            && (!in_place || outputs.n_columns() == chosen.len());
        if !valid {
            return Err(Error::damaged("a step's chosen columns do not fit its inputs"));
        }
        Ok(AnyModel::transformer(Self {
            state,
            step: Arc::new(registry.restore_only_part(saved)?.into_transformer()?),
        }))
    }
}

impl<M: TransformerModel> TransformerModel for OnColumnsModel<M> {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.state.inputs.align(data)?;
        self.join(&data, &self.step.transform(&data.select_columns(self.state.chosen.iter().copied())?)?)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let mut adapter = RowAdapter::new(&self.state.inputs, self.step.inputs());
        let (mut step, mut made, layout) =
            (self.step.row_transformer(), Row::new(&self.state.outputs), self.layout());
        Box::new(move |row, output| {
            made.clear();
            step(adapter.adapt(row)?, &mut made)?;
            let mut start = 0;
            for origin in &layout {
                let (from, columns) = match origin {
                    Origin::Input(columns) => (row, columns),
                    Origin::Step(columns) => (&made, columns),
                };
                output.copy_from(from, columns.clone(), start)?;
                start += columns.len();
            }
            Ok(())
        })
    }
}

impl<M: TransformerModel> fmt::Display for OnColumnsModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chosen = self.state.chosen.iter().map(|&column| self.state.inputs.names().get(column));
        write!(f, "On {}: {}", listed(chosen), self.step)
    }
}
