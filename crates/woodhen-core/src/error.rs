//! The one error type.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use woodhen_kernels::watch::Cancelled;

/// A value or a woodhen [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system could not read or write.
    Io,
    /// A data file is malformed or ambiguous.
    Parse,
    /// The data does not suit the job: no rows, a missing cell, the wrong kind of target.
    Data,
    /// A column is absent, or the columns are not those that the model was fitted on.
    Columns,
    /// A setting is out of range.
    Setting,
    /// The job would pass a stated limit.
    Limit,
    /// A metric has no value on this data.
    Undefined,
    /// A model file is damaged, newer than this release or holds something else.
    ModelFile,
    /// The model cannot do what was asked, such as being saved.
    Unsupported,
    /// A [`Monitor`](crate::Monitor) cancelled the work.
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<PathBuf>,
    line: Option<u64>,
    column: Option<String>,
    value: Option<String>,
}

/// A failure, with one line that names the cause and the cure, and its place as data.
///
/// ```
/// use woodhen_core::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::Parse, "\"tall\" is not a number").in_file("birds.csv").at_line(7);
/// assert_eq!(error.to_string(), "birds.csv, line 7: \"tall\" is not a number");
/// assert_eq!(error.line(), Some(7));
/// ```
#[derive(Clone, thiserror::Error, Serialize, Deserialize)]
#[error("{details}")]
pub struct Error {
    details: Box<Details>,
    #[source]
    #[serde(skip)]
    source: Option<Arc<io::Error>>,
}

impl Error {
    /// An error whose message names the cause and, where there is one, the cure.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        let details = Details { kind, message, file: None, line: None, column: None, value: None };
        Self { details: Box::new(details), source: None }
    }

    /// An error of kind [`ErrorKind::Data`].
    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// An error of kind [`ErrorKind::Setting`].
    pub fn setting(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Setting, message)
    }

    /// Says that the squares of some numbers leave the range of `f64`.
    pub fn unsquarable() -> Self {
        Self::data("the numbers are too large or too small to be squared; rescale them")
    }

    /// Says that a saved model is damaged, and how.
    pub fn damaged(how: impl fmt::Display) -> Self {
        Self::new(ErrorKind::ModelFile, format!("the model file is damaged ({how}); save the model again"))
    }

    /// Names the file, which then leads the message.
    pub fn in_file(mut self, file: impl AsRef<Path>) -> Self {
        self.details.file = Some(file.as_ref().to_owned());
        self
    }

    /// Names the line, counting from 1, which then leads the message.
    pub fn at_line(mut self, line: u64) -> Self {
        self.details.line = Some(line);
        self
    }

    /// Names the column, which then leads the message.
    pub fn in_column(mut self, column: impl Into<String>) -> Self {
        self.details.column = Some(column.into());
        self
    }

    /// Records the value at fault. The message should quote it too.
    pub fn with_value(mut self, value: impl fmt::Display) -> Self {
        self.details.value = Some(value.to_string());
        self
    }

    /// Says that any row that the message numbers is counted within its batch.
    pub(crate) fn in_batch(mut self) -> Self {
        self.details.message =
            self.details.message.replace("(counting from 0)", "(counting from 0 in its batch)");
        self
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.details.kind
    }

    /// The cause and cure, without the place.
    pub fn message(&self) -> &str {
        &self.details.message
    }

    /// The file at fault.
    pub fn file(&self) -> Option<&Path> {
        self.details.file.as_deref()
    }

    /// The line at fault, counting from 1.
    pub fn line(&self) -> Option<u64> {
        self.details.line
    }

    /// The name of the column at fault.
    pub fn column(&self) -> Option<&str> {
        self.details.column.as_deref()
    }

    /// The value at fault.
    pub fn value(&self) -> Option<&str> {
        self.details.value.as_deref()
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.iter().map(|file| file.display().to_string());
        let line = self.line.iter().map(|line| format!("line {line}"));
        let column = self.column.iter().map(|column| format!("column {}", crate::display::quoted(column)));
        let place: Vec<_> = file.chain(line).chain(column).collect();
        if !place.is_empty() {
            write!(f, "{}: ", place.join(", "))?;
        }
        f.write_str(&self.message)
    }
}

/// `main` and `unwrap` print this form, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let described = Self::new(ErrorKind::Io, error.to_string());
        Self { source: Some(Arc::new(error)), ..described }
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::new(ErrorKind::Cancelled, "the work was cancelled")
    }
}
