//! Why a model does as well as it does.

mod curves;
mod decomposition;
mod importance;

pub use curves::{Curve, CurvePoint, Sizes, learning_curve, validation_curve};
pub use decomposition::{BiasVariance, bias_variance};
pub use importance::{Importance, Importances, permutation_importance};
