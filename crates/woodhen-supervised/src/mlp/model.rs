//! Fitted networks.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Levels, Model, Note, RegressorModel, Result, Row, RowRegressor, Schema,
    display::{Table, number, write_notes},
    ndarray::{Array1, Array2},
};
use woodhen_kernels::network::Network;

use crate::{
    saving::saved_whole,
    scoring::{self, Kept, classify_by_log_scores},
};

/// One layer of a network, whose units compute `inputs · weights + biases`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Layer {
    /// A row for each input, with an entry for each unit.
    pub weights: Array2<f64>,
    /// One for each unit.
    pub biases: Array1<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Trained {
    pub network: Network,
    pub losses: Vec<f64>,
    pub validation_losses: Vec<f64>,
}

impl Trained {
    fn shape(&self) -> (usize, usize) {
        let sizes = self.network.sizes();
        (sizes[0], sizes[sizes.len() - 1])
    }

    /// Each row's outputs, after `finish`.
    fn outputs<K: Kept>(
        &self,
        inputs: &Schema,
        data: &Dataset,
        finish: impl Fn(f32) -> f64 + Sync,
    ) -> Result<Vec<K>> {
        const BLOCK_ROWS: usize = 48;
        let (matrix, n_outputs) = (inputs.align(data)?.finite_matrix()?, self.shape().1);
        let n_weights = self.network.sizes().windows(2).map(|pair| pair[0] * pair[1]).sum();
        scoring::by_tiles(data, n_outputs, n_weights, |rows, out| {
            let (mut signals, rows) =
                (self.network.signals(BLOCK_ROWS.min(rows.len())), Vec::from_iter(rows));
            for (rows, out) in rows.chunks(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * n_outputs)) {
                self.network.forward(&matrix, rows, &mut signals);
                for (out, outputs) in out.chunks_exact_mut(n_outputs).zip(signals.outputs()) {
                    out.iter_mut().zip(outputs).for_each(|(out, &output)| *out = finish(output));
                }
            }
        })
    }

    fn row_outputs(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        let mut signals = self.network.signals(1);
        move |row, out| {
            self.network.forward_row(row.finite_numbers()?, &mut signals);
            out.iter_mut().zip(signals.outputs().flatten()).for_each(|(out, &output)| *out = output.into());
            Ok(())
        }
    }

    fn layers(&self) -> Vec<Layer> {
        let widen = |(layer, &n_inputs): (woodhen_kernels::network::Layer, &usize)| {
            let entry =
                |(input, unit): (usize, usize)| f64::from(layer.weights[input * layer.n_units + unit]);
            let biases = (0..layer.n_units).map(|unit| entry((n_inputs, unit))).collect();
            Layer { weights: Array2::from_shape_fn((n_inputs, layer.n_units), entry), biases }
        };
        self.network.layers().into_iter().zip(self.network.sizes()).map(widen).collect()
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>, model: &impl Model) -> fmt::Result {
        let sizes: Vec<String> = self.network.sizes().iter().map(usize::to_string).collect();
        let (activation, epochs) = (self.network.activation(), self.losses.len());
        write!(f, "Neural network {} ({activation:?}), trained to epoch {epochs}", sizes.join("-"))?;
        if let Some(&loss) = self.losses.last() {
            write!(f, ", with loss {}", number(loss))?;
        }
        if let Some(loss) = self.validation_losses.iter().copied().reduce(f64::min) {
            write!(f, " and {} on the rows held back", number(loss))?;
        }
        let first = self.layers().swap_remove(0).weights;
        let line = |(column, name): (usize, std::borrow::Cow<'_, str>)| {
            [
                name.into_owned(),
                number(first.row(column).iter().map(|weight| weight * weight).sum::<f64>().sqrt()),
            ]
        };
        let mut table = Table::new(["column", "length of its weights"]);
        write!(f, "\n{}", table.rows(model.inputs().names().iter().enumerate().map(line)))?;
        write_notes(f, &model.notes())
    }
}

/// A fitted [`Mlp`](super::Mlp). Its ranking scores are log-odds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct MlpModel {
    pub(super) inputs: Schema,
    pub(super) classes: Levels,
    pub(super) trained: Trained,
    pub(super) notes: Vec<Note>,
}

impl MlpModel {
    fn is_consistent(&self) -> bool {
        self.trained.shape() == (self.inputs.n_columns(), self.classes.len())
    }

    fn log_scores<K: Kept>(&self, data: &Dataset) -> Result<Vec<K>> {
        self.trained.outputs(&self.inputs, data, f64::from)
    }

    fn row_scorer(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        self.trained.row_outputs()
    }
}

classify_by_log_scores!(MlpModel);
saved_whole!(MlpModel, classifier, "woodhen.mlp");

/// A fitted [`MlpRegressor`](super::MlpRegressor).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct MlpRegressorModel {
    pub(super) inputs: Schema,
    pub(super) mean: f64,
    pub(super) unit: f64,
    pub(super) trained: Trained,
    pub(super) notes: Vec<Note>,
}

impl MlpRegressorModel {
    /// The target's mean and standard deviation. A prediction is the first plus the second times the
    /// network's output.
    pub fn target_scaling(&self) -> (f64, f64) {
        (self.mean, self.unit)
    }

    fn is_consistent(&self) -> bool {
        self.trained.shape() == (self.inputs.n_columns(), 1)
    }
}

impl RegressorModel for MlpRegressorModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.trained.outputs(&self.inputs, data, |output| self.mean + self.unit * f64::from(output))
    }

    fn row_regressor(&self) -> RowRegressor<'_> {
        let mut outputs = self.trained.row_outputs();
        Box::new(move |row| {
            let mut output = [0.0];
            outputs(row, &mut output)?;
            let prediction = self.mean + self.unit * output[0];
            scoring::check_row(&[prediction]).map(|()| prediction)
        })
    }
}

saved_whole!(MlpRegressorModel, regressor, "woodhen.mlp_regressor");

macro_rules! show_training {
    ($($model:ty),*) => {$(
        impl $model {
            /// The weighted mean loss of each epoch's batches, without the penalty.
            pub fn losses(&self) -> &[f64] {
                &self.trained.losses
            }

            /// With early stopping, the loss after each epoch on the rows that were held back.
            pub fn validation_losses(&self) -> &[f64] {
                &self.trained.validation_losses
            }

            /// The layers, from first to last. The first takes the columns after
            /// [`input_scaling`](Self::input_scaling).
            pub fn layers(&self) -> Vec<Layer> {
                self.trained.layers()
            }

            /// What is subtracted from each column, and what it is then multiplied by.
            pub fn input_scaling(&self) -> (&[f64], &[f64]) {
                self.trained.network.scaling()
            }
        }

        impl fmt::Display for $model {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.trained.describe(f, self)
            }
        }
    )*};
}
show_training!(MlpModel, MlpRegressorModel);
