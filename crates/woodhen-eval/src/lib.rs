//! Metrics, cross-validation, search and comparison for [woodhen](https://docs.rs/woodhen).
//!
//! Everything here serves classifiers and regressors alike; the compiler infers which.

mod compare;
mod evidence;
mod inspect;
pub mod metrics;
mod passes;
mod report;
mod score;
mod search;
mod subsets;
mod validate;
mod wrappers;

pub use compare::{
    Comparison, Difference, Experiment, ExperimentResults, Friedman, McNemar, Verdict, corrected_t_test,
    friedman, mcnemar,
};
pub use evidence::{ClassEvidence, Evidence, Scored, Truth, ValueEvidence};
pub use inspect::{
    BiasVariance, Curve, CurvePoint, Importance, Importances, Sizes, bias_variance, learning_curve,
    permutation_importance, validation_curve,
};
pub use passes::{
    ErrorTotals, Totals, TotalsReport, cross_validate_in_passes, evaluate_in_passes, register_passes,
};
pub use report::{ClassificationReport, Interval, Mistake, RegressionReport, Report, Residual};
pub use score::{Score, figure};
pub use search::{CandidateResult, Draw, GridSearch, GridSearchModel};
pub use validate::{Validation, cross_validate, evaluate, score_candidates};
use woodhen_core::{AnyModel, BoxedClassifierModel, Registry};
pub use wrappers::{
    Calibrated, CalibratedModel, Conformal, ConformalModel, TunedThreshold, TunedThresholdModel,
};

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::{
        Calibrated, Conformal, Evidence, Experiment, GridSearch, Sizes, Truth, TunedThreshold, bias_variance,
        cross_validate, cross_validate_in_passes, evaluate, evaluate_in_passes, grid, learning_curve,
        metrics::{
            Accuracy, AveragePrecision, BalancedAccuracy, Brier, CostMatrix, CustomMetric, FScore, Kappa,
            LogLoss, Matthews, MeanAbsoluteError, MeanSquaredError, Metric, Precision, RSquared, Recall,
            Rmse, RocAuc, Specificity, ZeroOneLoss,
        },
        permutation_importance, validation_curve,
    };
}

/// Adds this crate's models to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
        .register::<GridSearchModel<AnyModel>>()
        .register::<ConformalModel<AnyModel>>()
        .register::<CalibratedModel<BoxedClassifierModel>>()
        .register::<TunedThresholdModel<BoxedClassifierModel>>()
}
