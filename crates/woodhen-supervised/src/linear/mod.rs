//! Linear models: logistic regression, least squares, ridge and lasso.

mod conjugate;
mod descent;
mod leading;
mod leave_one_out;
mod logistic;
mod normal_equations;
mod quasi_newton;
mod regression;
mod regression_model;
mod working_set;

pub(crate) use conjugate::conjugate_gradients;
pub(crate) use logistic::{GatherSummary, LogisticPoint};
pub use logistic::{LogisticRegression, LogisticRegressionModel, Penalty};
pub(crate) use normal_equations::GatherRegression;
pub use normal_equations::RegressionStatistics;
pub use regression::{Lasso, LeastSquares, Ridge};
pub use regression_model::LinearModel;
