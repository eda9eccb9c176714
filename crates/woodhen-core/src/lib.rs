//! The vocabulary of [woodhen](https://docs.rs/woodhen): [`Dataset`], the estimator traits,
//! [`Pipeline`], splitters, the one-row scorer, [`Error`] and the model file.
//!
//! Programs normally depend on the `woodhen` crate, which re-exports all of this.

mod budget;
mod data;
pub mod display;
mod error;
mod estimator;
mod file;
mod note;
mod output;
pub mod passes;
mod pipeline;
mod progress;
pub mod random;
mod serve;
pub mod settings;
mod space;
mod split;

pub use budget::{DENSE_BUDGET_BYTES, check_budget, check_dense_budget, check_dense_copies};
pub use data::{
    Block, Categorical, ClassWeights, Column, ColumnRef, ColumnSummary, Contents, Dataset, Features, Kind,
    Label, LabelKey, Levels, MAX_COLUMNS, Matching, Names, Notation, Quantity, Schema, Summary, Texts,
    Training, Value, check_length,
};
pub use error::{Error, ErrorKind, Result};
pub use estimator::{
    Assigner, BoxedClassifier, BoxedClassifierModel, BoxedClusterModel, BoxedClusterer, BoxedModel,
    BoxedRegressor, BoxedRegressorModel, BoxedTransformer, BoxedTransformerModel, Classifier,
    ClassifierModel, ClusterModel, Clusterer, Model, Regressor, RegressorModel, Transformer,
    TransformerModel, role, trial,
};
pub use file::{AnyModel, FORMAT_VERSION, Loadable, Registry, Saved, write_atomically};
pub use ndarray;
pub use note::Note;
pub use output::{Assignments, ClassScores, Classification, Labels, Probabilities};
pub use passes::Source;
pub use pipeline::{OnColumns, OnColumnsModel, Pipeline, PipelineModel};
pub use progress::{Monitor, Progress, Task};
pub use serve::{
    ClassScorer, ClusterScorer, Row, RowAdapter, RowAssigner, RowClassifier, RowLabeller, RowRegressor,
    RowTransformer, ValueScorer,
};
pub use space::{Distance, Space};
pub use split::{FoldColumn, Folds, HoldOut, KFold, LeaveOneOut, Split, Splitter, TimeOrdered};
pub use woodhen_kernels::matrix::{Dense, Matrix, Sparse, SparseBuilder};
