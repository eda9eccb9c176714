//! Classifiers and regressors for [woodhen](https://docs.rs/woodhen).

pub mod bayes;
pub mod knn;
mod scoring;
pub mod statistics;

use woodhen_core::Registry;

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::bayes::NaiveBayes;
    pub use crate::knn::{Knn, KnnRegressor, NeighborWeights};
    pub use crate::statistics::{Incremental, Statistics};
}

/// Adds this crate's models to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
        .register::<bayes::NaiveBayesModel>()
        .register::<knn::KnnModel>()
        .register::<knn::KnnRegressorModel>()
}
