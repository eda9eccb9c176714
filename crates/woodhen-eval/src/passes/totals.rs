//! What is kept of predictions that are too many to hold.

use std::{fmt::Debug, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use woodhen_core::{
    AnyModel, Error, ErrorKind, Levels, Result,
    role::{Classify, Predictor, Regress},
};
use woodhen_kernels::moments::{Moment, Rows};

use crate::{
    ClassEvidence, Evidence, Scored, ValueEvidence,
    metrics::{ConfusionMatrix, Metric, Needs, undefined},
};

/// Sums over predictions that merge from batch to batch: a [`ConfusionMatrix`] or [`ErrorTotals`].
pub trait Totals: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The role of the model that made the predictions.
    type Role: Scored<Totals = Self>;

    /// Names the pass that gathers them.
    const TAG: &'static str;

    /// The totals of some rows.
    fn of(evidence: &<Self::Role as Scored>::Evidence) -> Self;

    /// Adds the totals of other rows.
    fn merge(&mut self, other: &Self) -> Result<()>;

    /// Whether totals are enough to work out a metric.
    fn give(metric: &dyn Metric<Self::Role>) -> bool;

    /// The value of a metric. It is an error of kind `Unsupported` unless totals [`give`](Self::give) it.
    fn score(&self, metric: &dyn Metric<Self::Role>) -> Result<f64>;

    /// A loaded model in this role.
    fn predictor(model: AnyModel) -> Result<Arc<dyn Predictor<Self::Role>>>;
}

pub(crate) fn check_metric<R: Scored>(metric: &dyn Metric<R>) -> Result<()> {
    if R::Totals::give(metric) {
        return Ok(());
    }
    let cure = "use a metric of labels or of mean errors, or evaluate on a sample in memory";
    let message = format!("{} needs every prediction, but passes keep only totals; {cure}", metric.name());
    Err(Error::new(ErrorKind::Unsupported, message))
}

impl Totals for ConfusionMatrix {
    type Role = Classify;
    const TAG: &'static str = "woodhen.test_classifier";

    fn of(evidence: &ClassEvidence) -> Self {
        evidence.confusion_matrix()
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        if self.add_known(other) {
            return Ok(());
        }
        let classes = Levels::new(self.classes())?.union(&Levels::new(other.classes())?);
        *self = Self::from_cells(&classes, self.cells().chain(other.cells()))?;
        Ok(())
    }

    fn give(metric: &dyn Metric<Classify>) -> bool {
        metric.needs() == Needs::Labels
    }

    fn score(&self, metric: &dyn Metric<Classify>) -> Result<f64> {
        check_metric(metric).and_then(|()| self.evidence().score(metric))
    }

    fn predictor(model: AnyModel) -> Result<Arc<dyn Predictor<Classify>>> {
        Ok(Arc::new(model.into_classifier()?))
    }
}

/// The weighted sums of a regressor's errors, and the spread of the true values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorTotals {
    squared: f64,
    absolute: f64,
    truth: Moment,
}

impl ErrorTotals {
    /// The mean of the squared errors.
    pub fn mean_squared_error(&self) -> f64 {
        self.squared / self.truth.weight()
    }

    /// The mean size of the errors.
    pub fn mean_absolute_error(&self) -> f64 {
        self.absolute / self.truth.weight()
    }

    /// The variance of the true values, which is the squared error of always predicting their mean.
    pub fn variance(&self) -> f64 {
        self.truth.variance()
    }
}

impl Totals for ErrorTotals {
    type Role = Regress;
    const TAG: &'static str = "woodhen.test_regressor";

    fn of(evidence: &ValueEvidence) -> Self {
        let sum = |loss: fn(f64) -> f64| {
            (0..evidence.n_rows()).map(|row| evidence.weight(row) * loss(evidence.residual(row))).sum()
        };
        let truth = Moment::of(evidence.truth(), Rows::all().weighted(evidence.weights()));
        Self { squared: sum(|residual| residual * residual), absolute: sum(f64::abs), truth }
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        (self.squared, self.absolute) = (self.squared + other.squared, self.absolute + other.absolute);
        self.truth.merge(&other.truth);
        Ok(())
    }

    fn give(metric: &dyn Metric<Regress>) -> bool {
        metric.formula_of_totals().is_some()
    }

    fn score(&self, metric: &dyn Metric<Regress>) -> Result<f64> {
        check_metric(metric)?;
        let value = metric.formula_of_totals().and_then(|formula| formula(self));
        value.ok_or_else(|| undefined(&metric.name(), "the target never varies"))
    }

    fn predictor(model: AnyModel) -> Result<Arc<dyn Predictor<Regress>>> {
        Ok(Arc::new(model.into_regressor()?))
    }
}
