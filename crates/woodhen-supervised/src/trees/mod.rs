//! Decision trees, random forests and gradient boosting.
//!
//! All take numeric, ordinal and categorical columns, missing cells, weights and sparse storage as they
//! are. They share one tree representation, which [`TreeView`] shows, one prediction routine and one
//! [`Explanation`] of each row.

mod boosting;
mod ensemble;
mod exact;
mod examples;
mod explain;
mod forest;
mod out_of_bag;
mod parts;
mod print;
mod single;
mod splits;
mod view;

pub use boosting::{
    GradientBoosting, GradientBoostingModel, GradientBoostingRegressor, GradientBoostingRegressorModel,
};
pub use exact::{Criterion, Loss, Pruning};
pub use explain::Explanation;
pub use forest::{
    ColumnsPerSplit, RandomForest, RandomForestModel, RandomForestRegressor, RandomForestRegressorModel,
};
pub use out_of_bag::OutOfBag;
pub(crate) use parts::register_passes;
pub use single::{DecisionTree, DecisionTreeModel, DecisionTreeRegressor, DecisionTreeRegressorModel};
pub use view::{Comparison, Condition, Decision, DecisionPath, NodeView, Outcome, TreeView};
use woodhen_core::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .register::<DecisionTreeModel>()
        .register::<DecisionTreeRegressorModel>()
        .register::<RandomForestModel>()
        .register::<RandomForestRegressorModel>()
        .register::<GradientBoostingModel>()
        .register::<GradientBoostingRegressorModel>()
}
