//! Fitting on rows that are never in memory together.
//!
//! An estimator's `fit_in_passes` puts questions to a [`Source`]. Each is a [`Pass`]: every batch answers it,
//! and the answers merge. An [`Engine`] reads the batches, here or on other machines.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use woodhen_core::{Dataset, Result, Source, passes::Pass};
//!
//! #[derive(Serialize, Deserialize)]
//! struct CountRows;
//!
//! impl Pass for CountRows {
//!     const TAG: &'static str = "example.count_rows";
//!     type Answer = usize;
//!
//!     fn answer(&self, batch: &Dataset) -> Result<usize> {
//!         Ok(batch.n_rows())
//!     }
//!
//!     fn merge(&self, ours: &mut usize, theirs: usize) -> Result<()> {
//!         *ours += theirs;
//!         Ok(())
//!     }
//! }
//!
//! let source = Source::from_batches(|| Ok((0..3).map(|_| Dataset::from_rows([[1.0], [2.0]]))));
//! assert_eq!(source.ask(CountRows)?, 6);
//! # Ok::<(), woodhen_core::Error>(())
//! ```

mod catalog;
mod census;
mod folds;
mod job;
mod lockstep;
mod source;
mod view;

use std::fmt::Debug;

pub use catalog::Catalog;
pub use census::Census;
pub use folds::SourceFolds;
pub use job::{Answers, Engine, Job};
pub use lockstep::wait_for;
use serde::{Serialize, de::DeserializeOwned};
pub use source::Source;

use crate::{Dataset, Error, ErrorKind, Registry, Result, Saved};

/// A question that each batch of a [`Source`] answers on its own.
///
/// A batch may be asked twice, if the machine that held its answer is lost.
pub trait Pass: Portable + Send + Sync + 'static {
    /// Names the type in a [`Catalog`]. Tags that start with `woodhen.` are the library's.
    const TAG: &'static str;

    /// How many cells a batch should have, where the engine can choose.
    const BATCH_CELLS: usize = 1 << 18;

    /// What some rows say. It should not grow with their number.
    type Answer: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// The answer of one batch, which has a row, and none of weight 0.
    fn answer(&self, batch: &Dataset) -> Result<Self::Answer>;

    /// Adds the answer of other rows.
    fn merge(&self, ours: &mut Self::Answer, theirs: Self::Answer) -> Result<()>;
}

/// What can be sent to another machine. Any serde type is, and a type that holds a model implements this.
pub trait Portable: Sized {
    /// Stores it under `tag`.
    fn pack(&self, tag: &str) -> Result<Saved>;

    /// Rebuilds it, and with `registry` any models inside it.
    fn unpack(saved: &Saved, registry: &Registry) -> Result<Self>;
}

impl<T: Serialize + DeserializeOwned> Portable for T {
    fn pack(&self, tag: &str) -> Result<Saved> {
        Saved::new(tag, self)
    }

    fn unpack(saved: &Saved, _: &Registry) -> Result<Self> {
        saved.state()
    }
}

/// The error of settings that have no `fit_in_passes`.
pub(crate) fn needs_all_rows(settings: &dyn Debug) -> Error {
    let described = format!("{settings:?}");
    let name = described.split([' ', '(']).next().unwrap_or_default();
    let cure = "fit it on a sample, or choose a step that can be fitted in passes";
    Error::new(ErrorKind::Unsupported, format!("`{name}` needs all its rows in memory; {cure}"))
}
