//! The traits: settings that fit, and the models that they make.

mod boxed_model;
mod boxed_settings;
mod classifier;
mod clusterer;
mod model;
mod regressor;
pub mod role;
mod transformer;
pub mod trial;

pub use boxed_model::{
    BoxedClassifierModel, BoxedClusterModel, BoxedModel, BoxedRegressorModel, BoxedTransformerModel,
};
pub use boxed_settings::{BoxedClassifier, BoxedClusterer, BoxedRegressor, BoxedTransformer};
pub use classifier::{Classifier, ClassifierModel};
pub use clusterer::{Assigner, ClusterModel, Clusterer};
pub use model::Model;
pub use regressor::{Regressor, RegressorModel};
pub use transformer::{Transformer, TransformerModel};
