//! Errors on their way through DataFusion.
//!
//! Ballista passes a task's error on as text, so one of ours rides in the text to arrive whole.

use std::fmt::Write;

use datafusion::error::DataFusionError;
use woodhen::{Error, ErrorKind};

const OPENING: &str = "<woodhen ";

/// For a user's own query, whose error they read as it is.
pub(crate) fn plain(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// For a job, whose error [`received`] unpacks.
pub(crate) fn sent(error: &Error) -> DataFusionError {
    let mut text = format!("{error} {OPENING}");
    rmp_serde::to_vec(error).iter().flatten().for_each(|byte| _ = write!(text, "{byte:02x}"));
    DataFusionError::Execution(text + ">")
}

/// The error that was [`sent`], or else DataFusion's own, as a failure of `work`.
pub(crate) fn received(error: &DataFusionError, work: &str) -> Error {
    let text = error.to_string();
    let unpack = || {
        let digits = text.rsplit_once(OPENING)?.1.split_once('>')?.0;
        let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        rmp_serde::from_slice(&(0..digits.len()).step_by(2).map(byte).collect::<Option<Vec<u8>>>()?).ok()
    };
    unpack().unwrap_or_else(|| {
        Error::new(ErrorKind::Io, format!("{work} failed: {}", woodhen::display::one_line(&text)))
    })
}
