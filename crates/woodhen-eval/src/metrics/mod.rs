//! Measures of how good predictions are. Each honours row weights and knows whether higher is better.
//!
//! Score a report with [`Report::score`](crate::Report::score), or your own predictions through
//! [`Truth`](crate::Truth). The commonest are also functions of two slices, such as [`accuracy`] and
//! [`rmse`], which copy nothing. A metric with no value, such as the precision of a class that was never
//! predicted, is an error of kind `Undefined` and never 0.

mod clustering;
mod confusion;
mod cost;
mod counting;
mod curves;
mod custom;
mod labels;
mod per_class;
mod probability;
mod ranking;
mod regression;

use std::{fmt::Debug, sync::Arc};

pub use clustering::{
    ClassesToClusters, Partition, Scatter, adjusted_rand, calinski_harabasz, classes_to_clusters,
    davies_bouldin, normalized_mutual_information, purity, scatter, silhouette, silhouette_by, silhouettes,
};
pub use confusion::{ClassCounts, ConfusionCell, ConfusionMatrix};
pub use cost::CostMatrix;
pub use curves::{
    CalibrationBin, CalibrationCurve, PrecisionRecallCurve, PrecisionRecallPoint, RocCurve, RocPoint,
};
pub use custom::CustomMetric;
pub use labels::{Accuracy, BalancedAccuracy, Kappa, Matthews, ZeroOneLoss, accuracy};
pub use per_class::{FScore, Precision, Recall, Specificity};
pub use probability::{Brier, FlooredLogLoss, LogLoss};
pub use ranking::{AveragePrecision, OneVsOneRocAuc, RocAuc, roc_auc};
pub use regression::{
    MeanAbsoluteError, MeanSquaredError, RSquared, Rmse, mean_absolute_error, mean_squared_error, r_squared,
    rmse,
};
use woodhen_core::{Error, ErrorKind, Result};

use crate::{Evidence, Scored};

/// What a metric reads from a classifier's answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// Only the predicted classes, so a search need not keep anything else.
    Labels,
    /// Probabilities too.
    Probabilities,
    /// The order of the scores. Different models' scores are not comparable, so cross-validation
    /// averages such a metric over folds instead of pooling their rows.
    Ranking,
}

/// A measure of predictions in the role `R`.
pub trait Metric<R: Scored>: Debug + Send + Sync {
    /// Its name in reports.
    fn name(&self) -> String;

    /// Whether a higher value is better.
    fn higher_is_better(&self) -> bool;

    /// Its value, or an [`undefined`] error if it has none. Users call [`Evidence::score`].
    fn measure(&self, evidence: &R::Evidence) -> Result<f64>;

    /// What it reads.
    fn needs(&self) -> Needs {
        Needs::Probabilities
    }

    /// The values that it can take, which bound its confidence intervals.
    fn scale(&self) -> Scale {
        Scale::Between(f64::NEG_INFINITY, f64::INFINITY)
    }

    /// For a metric of numbers, how it follows from [`ErrorTotals`](crate::ErrorTotals), if it does.
    fn formula_of_totals(&self) -> Option<TotalsFormula> {
        None
    }
}

/// A metric's value, if it has one, from the sums of a regressor's errors.
pub type TotalsFormula = fn(&crate::ErrorTotals) -> Option<f64>;

/// The values that a metric can take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// The share of all rows that something is true of, which has a binomial interval.
    ShareOfRows,
    /// Any value from the first to the second.
    Between(f64, f64),
    /// A sum over the rows, which grows with their number.
    Total,
}

impl Scale {
    const UNIT: Self = Self::Between(0.0, 1.0);
    const SIGNED: Self = Self::Between(-1.0, 1.0);
    const POSITIVE: Self = Self::Between(0.0, f64::INFINITY);
}

macro_rules! forward_metric {
    ($($pointer:ty),*) => {$(
        impl<R: Scored, M: Metric<R> + ?Sized> Metric<R> for $pointer {
            fn name(&self) -> String {
                M::name(self)
            }

            fn higher_is_better(&self) -> bool {
                M::higher_is_better(self)
            }

            fn measure(&self, evidence: &R::Evidence) -> Result<f64> {
                M::measure(self, evidence)
            }

            fn needs(&self) -> Needs {
                M::needs(self)
            }

            fn scale(&self) -> Scale {
                M::scale(self)
            }

            fn formula_of_totals(&self) -> Option<TotalsFormula> {
                M::formula_of_totals(self)
            }
        }
    )*};
}
forward_metric!(&M, Arc<M>);

/// Implements [`Metric`] from a name, a direction, needs, a scale and a formula.
macro_rules! impl_metric {
    (
        $metric:ty, $role:ty, |$this:ident, $evidence:ident|
        $name:expr, higher = $higher:expr, $needs:ident, $scale:expr, $formula:expr $(, totals = $totals:expr)?
    ) => {
        impl $crate::metrics::Metric<$role> for $metric {
            #[allow(unused_variables, reason = "few names depend on the settings")]
            fn name(&self) -> String {
                let $this = self;
                $name.into()
            }

            fn higher_is_better(&self) -> bool {
                $higher
            }

            fn measure(&self, $evidence: &<$role as $crate::Scored>::Evidence) -> woodhen_core::Result<f64> {
                let $this = self;
                let formula = || -> Result<f64, $crate::metrics::Failure> { $formula };
                formula().map_err(|failure| failure.into_error(&self.name()))
            }

            fn needs(&self) -> $crate::metrics::Needs {
                $crate::metrics::Needs::$needs
            }

            fn scale(&self) -> $crate::metrics::Scale {
                $scale
            }

            $(fn formula_of_totals(&self) -> Option<$crate::metrics::TotalsFormula> {
                Some($totals)
            })?
        }
    };
}
use impl_metric;

/// Why a formula gave no value.
enum Failure {
    Undefined(String),
    Error(Error),
}

impl Failure {
    fn into_error(self, metric: &str) -> Error {
        match self {
            Self::Undefined(why) => undefined(metric, &why),
            Self::Error(error) => error,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// The error of a metric that has no value, and why.
pub fn undefined(metric: &str, why: &str) -> Error {
    Error::new(ErrorKind::Undefined, format!("{metric} has no value, because {why}"))
}

const NO_ROWS: &str = "there are no rows";

/// A quotient, or `why` it has no value if the denominator is zero.
fn ratio(numerator: f64, denominator: f64, why: &str) -> Result<f64, Failure> {
    if denominator > 0.0 { Ok(numerator / denominator) } else { Err(Failure::Undefined(why.into())) }
}

/// The weighted mean of one value for each row. A row of weight 0 adds nothing, even if its value is infinite.
fn weighted_mean(evidence: &impl Evidence, values: impl Iterator<Item = f64>) -> Result<f64, Failure> {
    let weighted =
        values.enumerate().map(|(row, value)| (evidence.weight(row), value)).filter(|term| term.0 > 0.0);
    ratio(weighted.fold(0.0, |sum, (weight, value)| sum + weight * value), evidence.total_weight(), NO_ROWS)
}
