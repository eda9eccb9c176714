//! A user's closure as a metric.

use std::{fmt, sync::Arc};

use woodhen_core::Result;

use super::{Metric, undefined};
use crate::Evidence;

type Formula<E> = dyn Fn(&E) -> Option<f64> + Send + Sync;

/// A metric from a closure, which gives `None` where it has no value. It should honour the rows' weights.
///
/// ```
/// use woodhen_eval::{ValueEvidence, prelude::*};
///
/// let worst = CustomMetric::minimize("worst error", |evidence: &ValueEvidence| {
///     (0..evidence.n_rows()).map(|row| evidence.residual(row).abs()).reduce(f64::max)
/// });
/// assert_eq!(Truth::values([1.0, 2.0])?.predicted([1.5, 5.0])?.score(worst)?, 3.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone)]
pub struct CustomMetric<E> {
    name: String,
    higher_is_better: bool,
    formula: Arc<Formula<E>>,
}

impl<E: Evidence> CustomMetric<E> {
    /// A metric that is better when higher.
    pub fn maximize(
        name: impl Into<String>,
        formula: impl Fn(&E) -> Option<f64> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), higher_is_better: true, formula: Arc::new(formula) }
    }

    /// A metric that is better when lower.
    pub fn minimize(
        name: impl Into<String>,
        formula: impl Fn(&E) -> Option<f64> + Send + Sync + 'static,
    ) -> Self {
        Self { higher_is_better: false, ..Self::maximize(name, formula) }
    }
}

impl<E: Evidence> Metric<E::Role> for CustomMetric<E> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn higher_is_better(&self) -> bool {
        self.higher_is_better
    }

    fn measure(&self, evidence: &E) -> Result<f64> {
        (self.formula)(evidence).ok_or_else(|| undefined(&self.name, "its closure gave none"))
    }
}

impl<E> fmt::Debug for CustomMetric<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CustomMetric").field(&self.name).finish()
    }
}
