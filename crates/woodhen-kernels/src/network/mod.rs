//! Fully connected networks in `f32`: the forward pass, and steps of gradient descent.
//!
//! Each layer's inputs end with a constant 1, so that its biases are one more row of its weights.

mod train;
mod update;

use std::fmt;

use serde::{Deserialize, Serialize};
pub use train::{Examples, Trainer};
pub use update::Rule;

use crate::{
    elementwise::Exp,
    linalg::panel::{Left, Multiply, Panel},
    matrix::{Float, Matrix},
    packed,
    simd::{self, Cpu, prefetch},
    with_floats,
};

/// What a hidden unit does to its weighted sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activation {
    /// The sum if it is positive, and otherwise zero.
    #[default]
    Relu,
    /// The hyperbolic tangent.
    Tanh,
    /// `1 / (1 + exp(-sum))`.
    Logistic,
}

impl Activation {
    #[inline(always)]
    fn apply(self, cpu: Cpu, sums: &mut [f32]) {
        match self {
            Self::Relu => sums.iter_mut().for_each(|sum| *sum = if *sum < 0.0 { 0.0 } else { *sum }),
            Self::Tanh => {
                for sum in sums {
                    *sum = 1.0 - 2.0 / (1.0 + (2.0 * *sum).exp_with(cpu));
                }
            }
            Self::Logistic => {
                for sum in sums {
                    *sum = 1.0 / (1.0 + (-*sum).exp_with(cpu));
                }
            }
        }
    }

    /// Multiplies slopes by the derivative at the units' `outputs`.
    #[inline(always)]
    fn chain(self, slopes: &mut [f32], outputs: &[f32]) {
        let pairs = slopes.iter_mut().zip(outputs);
        match self {
            Self::Relu => pairs.for_each(|(slope, &out)| *slope = if out > 0.0 { *slope } else { 0.0 }),
            Self::Tanh => pairs.for_each(|(slope, out)| *slope *= 1.0 - out * out),
            Self::Logistic => pairs.for_each(|(slope, out)| *slope *= out * (1.0 - out)),
        }
    }
}

/// One layer's parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    /// The number of units.
    pub n_units: usize,
    /// A row for each input and then a row of biases, each with an entry for each unit.
    #[serde(with = "packed")]
    pub weights: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(with = "packed")]
    centre: Vec<f64>,
    #[serde(with = "packed")]
    scales: Vec<f64>,
    activation: Activation,
    layers: Vec<Layer>,
}

/// Layers of units, of which the last is linear. A row enters as `(row - centre) * scales`, worked out
/// in `f64`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Network {
    centre: Vec<f64>,
    scales: Vec<f64>,
    activation: Activation,
    /// The number of columns, and then of each layer's units.
    sizes: Vec<usize>,
    weights: Vec<Panel<f32>>,
}

impl From<Network> for Stored {
    fn from(network: Network) -> Self {
        let (layers, Network { centre, scales, activation, .. }) = (network.layers(), network);
        Self { centre, scales, activation, layers }
    }
}

impl TryFrom<Stored> for Network {
    type Error = &'static str;

    fn try_from(Stored { centre, scales, activation, layers }: Stored) -> Result<Self, Self::Error> {
        let chained = layers.iter().try_fold(centre.len(), |n_inputs, layer| {
            let fits =
                layer.n_units > 0 && (n_inputs + 1).checked_mul(layer.n_units) == Some(layer.weights.len());
            fits.then_some(layer.n_units)
        });
        let fits = chained.is_some() && !layers.is_empty() && centre.len() == scales.len();
        fits.then(|| Self::new(centre, scales, activation, &layers)).ok_or("layers that do not fit together")
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Network({:?}, {:?})", self.sizes, self.activation)
    }
}

/// The inputs of each layer and the outputs of the last, for a few rows.
pub struct Signals(Vec<Panel<f32>>);

impl Signals {
    /// Each row's outputs, followed by padding.
    pub fn outputs(&self) -> impl Iterator<Item = &[f32]> {
        self.0[self.0.len() - 1].rows()
    }
}

impl Network {
    /// A network of one or more layers.
    pub fn new(centre: Vec<f64>, scales: Vec<f64>, activation: Activation, layers: &[Layer]) -> Self {
        let sizes: Vec<usize> =
            [centre.len()].into_iter().chain(layers.iter().map(|layer| layer.n_units)).collect();
        let pad = |(layer, n_inputs): (&Layer, &usize)| {
            assert_eq!(layer.weights.len(), (n_inputs + 1) * layer.n_units);
            let mut panel = Panel::new(n_inputs + 1, layer.n_units);
            let rows = panel.rows_mut().zip(layer.weights.chunks_exact(layer.n_units));
            rows.for_each(|(padded, row)| padded[..row.len()].copy_from_slice(row));
            panel
        };
        Self { weights: layers.iter().zip(&sizes).map(pad).collect(), centre, scales, activation, sizes }
    }

    /// The number of columns, and then of each layer's units.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// What the hidden units do.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// What is subtracted from each column, and what it is then multiplied by.
    pub fn scaling(&self) -> (&[f64], &[f64]) {
        (&self.centre, &self.scales)
    }

    /// A copy of the parameters.
    pub fn layers(&self) -> Vec<Layer> {
        let unpad = |(panel, &n_units): (&Panel<f32>, &usize)| Layer {
            n_units,
            weights: panel.rows().flat_map(|row| &row[..n_units]).copied().collect(),
        };
        self.weights.iter().zip(&self.sizes[1..]).map(unpad).collect()
    }

    /// Room for `n_rows` to pass through.
    pub fn signals(&self, n_rows: usize) -> Signals {
        Signals(self.sizes.iter().map(|size| Panel::new(n_rows, size + 1)).collect())
    }

    /// Passes the listed rows through.
    pub fn forward(&self, matrix: &Matrix, rows: &[usize], signals: &mut Signals) {
        let (inputs, width) = (&mut signals.0[0], self.sizes[0]);
        assert!(matrix.n_columns() == width && rows.len() <= inputs.rows().len());
        match matrix {
            Matrix::Dense(matrix) => with_floats!(matrix.values(), values => {
                simd::vectorize(#[inline(always)] |_| self.read_dense(values, rows, inputs))
            }),
            Matrix::Sparse(matrix) => {
                for (&row, inputs) in rows.iter().zip(inputs.rows_mut()) {
                    let blank = inputs.iter_mut().zip(&self.centre).zip(&self.scales);
                    blank.for_each(|((input, centre), scale)| *input = ((0.0 - centre) * scale) as f32);
                    for (at, cell) in matrix.cells(row) {
                        inputs[at] = ((cell - self.centre[at]) * self.scales[at]) as f32;
                    }
                }
            }
        }
        self.propagate(rows.len(), signals);
    }

    /// Passes one row through.
    pub fn forward_row(&self, cells: &[f64], signals: &mut Signals) {
        self.read_dense(cells, &[0], &mut signals.0[0]);
        self.propagate(1, signals);
    }

    #[inline(always)]
    fn read_dense<T: Float>(&self, values: &[T], rows: &[usize], inputs: &mut Panel<f32>) {
        let width = self.sizes[0];
        // Shuffled rows are far apart, so each is asked for about 4 kB ahead.
        let rows_ahead = (4096 / (width * size_of::<T>()).max(1)).clamp(1, 16);
        for (at, (&row, inputs)) in rows.iter().zip(inputs.rows_mut()).enumerate() {
            if let Some(ahead) = rows.get(at + rows_ahead) {
                (0..width)
                    .step_by(64 / size_of::<T>())
                    .for_each(|cell| prefetch(values, ahead * width + cell));
            }
            scale_row(&values[row * width..][..width], &self.centre, &self.scales, inputs);
        }
    }

    fn propagate(&self, n_rows: usize, Signals(signals): &mut Signals) {
        for (layer, (weights, &n_inputs)) in self.weights.iter().zip(&self.sizes).enumerate() {
            let [inputs, outputs, ..] = &mut signals[layer..] else {
                unreachable!("a panel follows each layer")
            };
            inputs.rows_mut().take(n_rows).for_each(|row| row[n_inputs] = 1.0);
            f32::panels(
                Left::rows(inputs.values(), inputs.stride(), n_rows, n_inputs + 1),
                weights,
                outputs,
                false,
            );
            if layer + 1 < self.weights.len() {
                let filled = n_rows * outputs.stride();
                simd::vectorize(
                    #[inline(always)]
                    |cpu| self.activation.apply(cpu, &mut outputs.values_mut()[..filled]),
                );
            }
        }
    }
}

#[inline(always)]
fn scale_row<T: Float>(cells: &[T], centre: &[f64], scales: &[f64], inputs: &mut [f32]) {
    for (((input, cell), centre), scale) in inputs.iter_mut().zip(cells).zip(centre).zip(scales) {
        *input = ((cell.to_f64() - centre) * scale) as f32;
    }
}
