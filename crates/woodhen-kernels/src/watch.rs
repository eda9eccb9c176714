//! How a long kernel reports progress and learns that it should stop.

/// The work was stopped because its [`Watch`] asked for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

/// Hears from a long kernel between blocks of work, from any thread.
pub trait Watch: Sync {
    /// Records that `units` more are done. Zero only asks whether to go on.
    fn advance(&self, units: usize) -> Result<(), Cancelled>;
}

/// A [`Watch`] that never stops the work.
#[derive(Clone, Copy, Debug)]
pub struct Unwatched;

impl Watch for Unwatched {
    fn advance(&self, _units: usize) -> Result<(), Cancelled> {
        Ok(())
    }
}
