//! Classifiers and regressors for [woodhen](https://docs.rs/woodhen).

pub mod bayes;
pub mod discriminant;
pub mod knn;
pub mod linear;
pub mod mlp;
mod scoring;
pub mod statistics;
pub mod trees;

use woodhen_core::Registry;

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::bayes::NaiveBayes;
    pub use crate::discriminant::{Lda, LdaProjection, Qda, Shrinkage};
    pub use crate::knn::{Knn, KnnRegressor, NeighborWeights};
    pub use crate::linear::{Lasso, LeastSquares, LogisticRegression, Penalty, Ridge};
    pub use crate::mlp::{Activation, Mlp, MlpRegressor};
    pub use crate::statistics::{Incremental, Statistics};
    pub use crate::trees::{
        DecisionTree, DecisionTreeRegressor, GradientBoosting, GradientBoostingRegressor, RandomForest,
        RandomForestRegressor,
    };
}

/// Adds this crate's models to `registry`.
pub fn register(registry: Registry) -> Registry {
    trees::register(registry)
        .register::<bayes::NaiveBayesModel>()
        .register::<discriminant::LdaModel>()
        .register::<discriminant::LdaProjectionModel>()
        .register::<discriminant::QdaModel>()
        .register::<linear::LinearModel>()
        .register::<linear::LogisticModel>()
        .register::<mlp::MlpModel>()
        .register::<mlp::MlpRegressorModel>()
        .register::<knn::KnnModel>()
        .register::<knn::KnnRegressorModel>()
}
