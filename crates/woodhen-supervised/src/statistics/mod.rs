//! Fitting from statistics that are gathered batch by batch, merged, and saved or sent elsewhere.
//!
//! ```
//! use woodhen_core::{ClassifierModel, Dataset};
//! use woodhen_supervised::prelude::*;
//!
//! let monday = Dataset::from_rows([[1.0], [2.0]])?.with_labels(["low", "low"])?;
//! let tuesday = Dataset::from_rows([[8.0], [9.0]])?.with_labels(["high", "high"])?;
//!
//! let bayes = NaiveBayes::new();
//! let mut statistics = bayes.gather(&monday)?;
//! statistics.merge(&bayes.gather(&tuesday)?)?;
//! assert_eq!(bayes.finish(&statistics)?.predict(&Dataset::from_rows([[7.0]])?)?, ["high"]);
//! # Ok::<(), woodhen_core::Error>(())
//! ```

mod classes;
mod folds;
mod geometry;
pub(crate) mod passes;

use std::fmt::Debug;

pub(crate) use classes::{ClassTotals, Placement, Spread};
pub(crate) use folds::{share_statistics, try_each, try_folds};
pub(crate) use geometry::{Origin, Whitening, check_cells, check_spread};
pub(crate) use passes::{gather_from, statistics_pass};
use serde::{Serialize, de::DeserializeOwned};
use woodhen_core::{Dataset, Error, Monitor, Result, Schema, Source};

/// All that a learner needs to know about some rows, in a size that does not grow with their number.
pub trait Statistics: Clone + Debug + Send + Sync + Serialize + DeserializeOwned {
    /// The columns that were gathered.
    fn inputs(&self) -> &Schema;

    /// Adds the rows that `other` describes. Classes and categories are matched by name. The columns
    /// must be the same, and on an error nothing has changed.
    fn merge(&mut self, other: &Self) -> Result<()>;

    /// Counts rows that were left out for having no target.
    fn skip(&mut self, missing_targets: usize);

    /// Roughly the memory that they take, in bytes.
    fn size(&self) -> usize;
}

/// Settings whose model depends on the rows only through mergeable [`Statistics`], so that batches give
/// the model of the whole table, up to rounding.
pub trait Incremental: Sync {
    /// What is gathered.
    type Statistics: Statistics;
    /// What finishing makes.
    type Finished;

    /// The statistics of one batch, which must have a row with a target and a weight.
    fn gather(&self, batch: &Dataset) -> Result<Self::Statistics>;

    /// The statistics of a source, in one pass.
    fn gather_in_passes(&self, source: &Source) -> Result<Self::Statistics>;

    /// The model of all the rows that `statistics` describe.
    fn finish(&self, statistics: &Self::Statistics) -> Result<Self::Finished>;

    /// [`finish`](Self::finish) under a monitor. Override it if finishing can take long.
    fn finish_watched(&self, statistics: &Self::Statistics, monitor: &Monitor) -> Result<Self::Finished> {
        monitor.check().and_then(|()| self.finish(statistics))
    }

    /// Whether `other` gathers the same statistics, so that one pass over the rows serves both.
    fn gathers_like(&self, other: &Self) -> bool;

    /// Adds a batch to `statistics`, finding its columns by name. It may have no rows.
    fn update(&self, statistics: &mut Self::Statistics, batch: &Dataset) -> Result<()> {
        let (rows, missing_targets) = batch.labelled_rows()?;
        if rows.n_rows() > 0 {
            statistics.merge(&self.gather(&statistics.inputs().align(&rows)?)?)?;
        }
        statistics.skip(missing_targets);
        Ok(())
    }

    /// Fits on batches that need not be in memory together.
    fn fit_batches(&self, batches: impl IntoIterator<Item = Result<Dataset>>) -> Result<Self::Finished> {
        let (mut gathered, mut skipped, mut monitor) = (None, 0, Monitor::new());
        for batch in batches {
            let (rows, missing_targets) = batch?.labelled_rows()?;
            skipped += missing_targets;
            monitor.clone_from(rows.monitor());
            match &mut gathered {
                Some(statistics) => self.update(statistics, &rows)?,
                None if rows.n_rows() > 0 => gathered = Some(self.gather(&rows)?),
                None => {}
            }
        }
        let mut statistics = gathered.ok_or_else(|| Error::data("no batch has a row to learn from"))?;
        statistics.skip(skipped);
        self.finish_watched(&statistics, &monitor)
    }
}

/// Refuses statistics that were damaged on their way here, or gathered under other settings.
pub(crate) fn require_fit(fit: bool) -> Result<()> {
    let message = "the statistics are damaged or were gathered with other settings; gather them again";
    if fit { Ok(()) } else { Err(Error::data(message)) }
}

/// The error for a column whose variance is outside the range of `f64`.
pub(crate) fn unsquarable(column: impl Into<String>) -> Error {
    Error::unsquarable().in_column(column)
}
