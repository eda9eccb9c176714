//! Refusing work that would exhaust memory, before it is allocated.
//!
//! Sizes are `f64`, so that no product of counts can overflow on its way here.

use std::{fmt::Display, sync::LazyLock};

use crate::{Dataset, Error, ErrorKind, Monitor, Result};

/// The most memory that a dense matrix may take where another setting or method needs none: 4 GiB.
pub const DENSE_BUDGET_BYTES: u64 = 4 << 30;

/// The memory of the machine, or 64 GiB where that is not known.
static INSTALLED: LazyLock<u64> = LazyLock::new(|| woodhen_kernels::memory::installed().unwrap_or(64 << 30));

/// Refuses `what` if it would take more than `limit` bytes, giving its size and the `cure`.
///
/// ```
/// let error = woodhen_core::check_budget("the trees", 3e12, 8 << 30, "grow fewer").unwrap_err();
/// assert_eq!(error.to_string(), "the trees would take 2794.0 GiB, over the limit of 8 GiB; grow fewer");
/// ```
pub fn check_budget(what: impl Display, bytes: f64, limit: u64, cure: &str) -> Result<()> {
    if bytes <= limit as f64 {
        return Ok(());
    }
    let (needed, limit) = (in_units(bytes), in_units(limit as f64).replace(".0 ", " "));
    Err(Error::new(
        ErrorKind::Limit,
        format!("{what} would take {needed}, over the limit of {limit}; {cure}"),
    ))
}

fn in_units(bytes: f64) -> String {
    let (unit, name) = [(30, "GiB"), (20, "MiB")]
        .into_iter()
        .find(|(unit, _)| bytes >= f64::from(1 << unit))
        .unwrap_or((10, "KiB"));
    format!("{:.1} {name}", bytes / f64::from(1 << unit))
}

/// Refuses a dense `f64` matrix past [`DENSE_BUDGET_BYTES`], giving its size and the `cure`.
pub fn check_dense_budget(n_rows: usize, n_columns: usize, cure: &str) -> Result<()> {
    check_dense_copies(1, n_rows, n_columns, cure)
}

/// As [`check_dense_budget`], for work that holds several such matrices at once.
pub fn check_dense_copies(copies: usize, n_rows: usize, n_columns: usize, cure: &str) -> Result<()> {
    let bytes = copies as f64 * n_rows as f64 * n_columns as f64 * 8.0;
    match copies {
        1 => check_budget(
            format_args!("a dense matrix of {n_rows} x {n_columns}"),
            bytes,
            DENSE_BUDGET_BYTES,
            cure,
        ),
        _ => check_budget(
            format_args!("{copies} dense matrices of {n_rows} x {n_columns}"),
            bytes,
            DENSE_BUDGET_BYTES,
            cure,
        ),
    }
}

impl Monitor {
    /// Refuses `what` if it would take more than the [memory limit](Self::memory_limit), giving its size and
    /// the `cure`.
    pub fn check_memory(&self, what: impl Display, bytes: f64, cure: &str) -> Result<()> {
        // Small work need not ask the system, which allocates.
        let installed = || if bytes < 1e8 { u64::MAX } else { *INSTALLED };
        check_budget(what, bytes, self.memory_limit.unwrap_or_else(installed), cure)
    }
}

impl Dataset {
    /// Refuses to give `width` numbers for each row, if they and one copy would pass the
    /// [memory limit](Monitor::memory_limit).
    pub fn check_outputs(&self, width: usize) -> Result<()> {
        let n_rows = self.n_rows();
        let (what, bytes) =
            (format_args!("{width} outputs for each of {n_rows} rows"), n_rows as f64 * width as f64 * 16.0);
        self.monitor().check_memory(what, bytes, "give fewer rows at a time")
    }
}
