//! The parts of a report that are about predicted numbers.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer};
use woodhen_core::{Result, display::write_notes, role::Regress};

use super::Report;
use crate::{
    Evidence,
    metrics::{MeanAbsoluteError, Metric, RSquared, Rmse},
    score::figure,
};

/// A row's true and predicted number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Residual<'a> {
    /// Where it stood in the table, counting from 0.
    pub row: usize,
    /// Its name, if the table had row names.
    pub row_name: Option<&'a str>,
    /// Its true value.
    pub actual: f64,
    /// The value that was predicted.
    pub predicted: f64,
}

impl Report<Regress> {
    /// The root mean squared error over the test rows.
    pub fn rmse(&self) -> f64 {
        self.always(Rmse)
    }

    /// The mean absolute error over the test rows.
    pub fn mean_absolute_error(&self) -> f64 {
        self.always(MeanAbsoluteError)
    }

    /// The share of the target's variance that is explained, unless the target never varies.
    pub fn r_squared(&self) -> Option<f64> {
        self.evidence().score(RSquared).ok()
    }

    /// The RMSE of always predicting the mean of the test rows.
    pub fn baseline(&self) -> f64 {
        self.evidence().variance().unwrap_or(f64::NAN).sqrt()
    }

    /// Every test row, the furthest off first.
    pub fn residuals(&self) -> Vec<Residual<'_>> {
        let evidence = self.evidence();
        let mut residuals = Vec::from_iter(self.rows.iter().enumerate().map(|(at, &row)| Residual {
            row,
            row_name: self.row_names().and_then(|names| names.get(at)),
            actual: evidence.truth()[at],
            predicted: evidence.predicted()[at],
        }));
        let size = |residual: &Residual<'_>| (residual.actual - residual.predicted).abs();
        residuals.sort_by(|a, b| size(b).total_cmp(&size(a)).then(a.row.cmp(&b.row)));
        residuals
    }

    /// The metrics that the report prints and serialises.
    pub fn headline_metrics(&self) -> Vec<Arc<dyn Metric<Regress>>> {
        vec![Arc::new(Rmse), Arc::new(MeanAbsoluteError), Arc::new(RSquared)]
    }
}

impl Serialize for Report<Regress> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_with(serializer, &self.headline_metrics())
    }
}

impl fmt::Display for Report<Regress> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_headline(f, &self.headline_metrics())?;
        write!(f, "\nBaseline: always predicting the mean has RMSE {}.", figure(self.baseline()))?;
        write_notes(f, &self.notes)
    }
}
