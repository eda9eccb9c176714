//! Classifiers and regressors for [woodhen](https://docs.rs/woodhen).

pub mod baseline;
pub mod bayes;
pub mod discriminant;
pub mod ensemble;
pub mod knn;
pub mod linear;
pub mod mlp;
mod saving;
mod scoring;
pub mod statistics;
pub mod svm;
pub mod trees;

pub use statistics::passes::register_passes;
use woodhen_core::Registry;

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::baseline::{MajorityClass, MeanValue};
    pub use crate::bayes::NaiveBayes;
    pub use crate::discriminant::{Lda, LdaProjection, Qda, Shrinkage};
    pub use crate::ensemble::{Bagging, Ballot, Voting};
    pub use crate::knn::{Knn, KnnRegressor, NeighborWeights};
    pub use crate::linear::{Lasso, LeastSquares, LogisticRegression, Penalty, Ridge};
    pub use crate::mlp::{Activation, Mlp, MlpRegressor};
    pub use crate::statistics::{Incremental, Statistics};
    pub use crate::svm::{Svm, Svr};
    pub use crate::trees::{
        ColumnsPerSplit, Criterion, DecisionTree, DecisionTreeRegressor, GradientBoosting,
        GradientBoostingRegressor, Loss, Pruning, RandomForest, RandomForestRegressor,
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
        .register::<linear::LogisticRegressionModel>()
        .register::<mlp::MlpModel>()
        .register::<mlp::MlpRegressorModel>()
        .register::<svm::SvmModel>()
        .register::<svm::SvrModel>()
        .register::<baseline::MajorityClassModel>()
        .register::<baseline::MeanValueModel>()
        .register::<ensemble::EnsembleModel>()
        .register::<knn::KnnModel>()
        .register::<knn::KnnRegressorModel>()
}
