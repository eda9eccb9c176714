//! The total cost of the decisions made.

use std::collections::BTreeMap;

use woodhen_core::{role::Classify, settings};

use super::{Scale, impl_metric};
use crate::Evidence;

/// What each kind of decision costs. As a metric it is the total cost over the rows.
///
/// A mistake costs 1 and a right answer 0, unless set otherwise.
///
/// ```
/// use woodhen_eval::prelude::*;
///
/// let costs = CostMatrix::new().actual_as_predicted("bad", "good", 5.0);
/// let evidence = Truth::labels(["bad", "good", "good"])?.predicted(["good", "bad", "good"])?;
/// assert_eq!(evidence.score(&costs)?, 6.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CostMatrix(Vec<(String, String, f64)>);

impl CostMatrix {
    /// Every mistake costs 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the cost of taking a row of the `actual` class for the `predicted` one. A gain is negative.
    pub fn actual_as_predicted(mut self, actual: impl ToString, predicted: impl ToString, cost: f64) -> Self {
        self.0.push((actual.to_string(), predicted.to_string(), cost));
        self
    }
}

impl_metric!(CostMatrix, Classify, |this, evidence| "total cost", higher = false, Labels, Scale::Total, {
    let mut costs = BTreeMap::new();
    for (actual, predicted, cost) in &this.0 {
        settings::finite("a cost", *cost)?;
        costs.insert((evidence.class(actual)? as u32, evidence.class(predicted)? as u32), *cost);
    }
    let cost = |row: usize| {
        let given = costs.get(&(evidence.truth()[row], evidence.predicted()[row]));
        evidence.weight(row) * given.copied().unwrap_or(f64::from(!evidence.is_right(row)))
    };
    Ok((0..evidence.n_rows()).map(cost).sum())
});
