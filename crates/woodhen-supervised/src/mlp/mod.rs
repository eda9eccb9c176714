//! Multilayer perceptrons.

mod fit;
mod model;

pub use model::{Layer, MlpModel, MlpRegressorModel};
use woodhen_core::{ClassWeights, Classifier, Dataset, HoldOut, Regressor, Result, Training};
pub use woodhen_kernels::network::Activation;
use woodhen_kernels::{
    moments::{Moment, Rows},
    network::Rule,
    scoring::Targets,
};

use self::fit::Plan;
use crate::statistics::check_spread;

/// A multilayer perceptron that classifies: it lowers the weighted mean log loss, plus `l2 |w|² / 2`, by
/// steps on shuffled batches.
///
/// The hidden layers and the [`epochs`](Self::epochs) matter most. Columns are standardised inside the
/// model, in `f64`, and the network then works in `f32`.
///
/// An epoch takes the rows times the weights in time. Memory is three times the weights, and one batch.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::mlp::Mlp;
///
/// let corners = Dataset::from_rows([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])?;
/// let xor = corners.with_labels(["even", "odd", "odd", "even"])?;
/// let model = Mlp::new([16]).learning_rate(0.02).fit(&xor)?;
/// assert_eq!(model.predict(&xor)?, ["even", "odd", "odd", "even"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Rumelhart, Hinton and Williams, "Learning representations by back-propagating errors", 1986; Kingma
/// and Ba, "Adam: a method for stochastic optimization", 2015.
#[derive(Clone, Debug, PartialEq)]
pub struct Mlp {
    plan: Plan,
    class_weights: ClassWeights,
}

impl Mlp {
    /// With hidden layers of these sizes, from first to last.
    pub fn new(hidden: impl IntoIterator<Item = usize>) -> Self {
        Self { plan: Plan::new(hidden.into_iter().collect()), class_weights: ClassWeights::Equal }
    }

    /// How much each class counts.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }
}

impl Classifier for Mlp {
    type Model = MlpModel;

    fn fit(&self, data: &Dataset) -> Result<MlpModel> {
        let Training { data, inputs, target } =
            Training::labelled(data)?.with_class_weights(&self.class_weights)?;
        let targets = Targets::Classes(target.indices());
        let (trained, notes) =
            self.plan.fit("Mlp", &data, targets, target.classes().len(), HoldOut::stratified)?;
        Ok(MlpModel { inputs, classes: target.levels().clone(), trained, notes })
    }
}

/// A multilayer perceptron that predicts a number: as [`Mlp`], with half the squared error of the
/// standardised target as its loss.
///
/// ```
/// use woodhen_core::{Dataset, Regressor, RegressorModel};
/// use woodhen_supervised::mlp::MlpRegressor;
///
/// let points = Dataset::from_rows([[-2.0], [-1.0], [0.0], [1.0], [2.0]])?;
/// let bowl = points.with_target_values([400.0, 100.0, 0.0, 100.0, 400.0])?;
/// let heights = MlpRegressor::new([32]).learning_rate(0.01).fit(&bowl)?.predict(&bowl)?;
/// assert!(heights[0] > 350.0 && heights[2] < 50.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MlpRegressor {
    plan: Plan,
}

impl MlpRegressor {
    /// With hidden layers of these sizes, from first to last.
    pub fn new(hidden: impl IntoIterator<Item = usize>) -> Self {
        Self { plan: Plan::new(hidden.into_iter().collect()) }
    }
}

impl Regressor for MlpRegressor {
    type Model = MlpRegressorModel;

    fn fit(&self, data: &Dataset) -> Result<MlpRegressorModel> {
        let Training { data, inputs, mut target } = Training::numeric(data)?;
        let spread = Moment::of(&target, Rows::all().weighted(data.weights()));
        check_spread(&spread, || inputs.target_name().unwrap_or("target").into())?;
        let unit = spread.variance().sqrt();
        target
            .iter_mut()
            .for_each(|value| *value = if unit > 0.0 { spread.deviation(*value) / unit } else { 0.0 });
        let (trained, notes) =
            self.plan.fit("MlpRegressor", &data, Targets::Values(&target), 1, HoldOut::new)?;
        Ok(MlpRegressorModel { inputs, mean: spread.mean(), unit, trained, notes })
    }
}

macro_rules! plan_settings {
    ($($(#[$doc:meta])* $method:ident($argument:ident: $type:ty) => $field:ident = $value:expr;)*) => {
        plan_settings!(@for Mlp, $($(#[$doc])* $method($argument: $type) => $field = $value;)*);
        plan_settings!(@for MlpRegressor, $($(#[$doc])* $method($argument: $type) => $field = $value;)*);
    };
    (@for $settings:ty, $($(#[$doc:meta])* $method:ident($argument:ident: $type:ty) => $field:ident = $value:expr;)*) => {
        impl $settings {$(
            $(#[$doc])*
            pub fn $method(mut self, $argument: $type) -> Self {
                self.plan.$field = $value;
                self
            }
        )*}
    };
}

plan_settings! {
    /// What the hidden units do. The default is [`Activation::Relu`].
    activation(activation: Activation) => activation = activation;
    /// The most passes over the rows. The default is 200.
    epochs(epochs: usize) => epochs = epochs;
    /// The rows behind each step. The default is a sixteenth of the rows, from 8 to 200.
    batch_size(rows: usize) => batch_size = Some(rows);
    /// The size of the steps. The default is 0.001 for Adam and 0.01 with momentum.
    learning_rate(rate: f64) => learning_rate = Some(rate);
    /// Replaces Adam by Nesterov's momentum, which keeps this share of the velocity, such as 0.9.
    momentum(share: f64) => rule = Rule::Momentum(share);
    /// The strength of the penalty on the weights. Biases are free. The default is 1e-5.
    l2(strength: f64) => l2 = strength;
    /// Holds rows out, stops once their loss has not fallen for `patience` epochs, and keeps the best epoch.
    /// It is off by default.
    early_stopping(patience: impl Into<Option<usize>>) => early_stopping = patience.into();
    /// The share of the rows that early stopping holds out, keeping groups whole. The default is 0.1.
    validation_share(share: f64) => validation_share = share;
    /// Without early stopping, stops once the training loss has not fallen for this many epochs. The
    /// default is 10.
    patience(epochs: usize) => patience = epochs;
    /// The least fall in the loss that counts as progress. For `n` rows the default is `0.1 / √n`, times the
    /// root mean squared error for a regressor, and at least 1e-4.
    tolerance(tolerance: f64) => tolerance = Some(tolerance);
    /// Whether columns are standardised first, as they are by default.
    standardize(standardize: bool) => standardize = standardize;
    /// Seeds the first weights, the shuffling and the choice of rows to hold back. The default is 0.
    seed(seed: u64) => seed = seed;
}
