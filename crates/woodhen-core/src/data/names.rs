//! Column names, stored so that a million numbered columns cost nothing.

use std::{
    borrow::Cow,
    cell::RefCell,
    fmt,
    ops::Range,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::ColumnRef;
use crate::{
    Error, ErrorKind, Result,
    display::{counted, listed, quoted},
};

/// The most columns that a table can have.
pub const MAX_COLUMNS: usize = 1 << 28;

#[derive(Clone, PartialEq)]
enum Source {
    Listed(Arc<[String]>),
    Numbered(Arc<str>),
}

/// Consecutive entries of a list, or consecutive numbers after a prefix.
#[derive(Clone)]
struct Run {
    source: Source,
    span: Range<usize>,
}

impl Run {
    fn name(&self, at: usize) -> Cow<'_, str> {
        match &self.source {
            Source::Listed(names) => Cow::Borrowed(&names[at]),
            Source::Numbered(prefix) => Cow::Owned(format!("{prefix}{at}")),
        }
    }

    fn shares_source(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Source::Listed(a), Source::Listed(b)) => Arc::ptr_eq(a, b),
            (a, b) => a == b,
        }
    }

    /// The prefix of a run that is too long to index name by name.
    fn long_prefix(&self) -> Option<&str> {
        match &self.source {
            Source::Numbered(prefix) if self.span.len() > 256 => Some(prefix),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Index {
    /// `None` where two columns share the name.
    by_name: HashMap<String, Option<usize>>,
    long_runs: Vec<usize>,
}

#[derive(Default)]
struct Runs {
    runs: Vec<Run>,
    /// The column after each run's last.
    ends: Vec<usize>,
    index: OnceLock<Index>,
}

impl Runs {
    fn push(&mut self, run: Run) {
        if run.span.is_empty() {
            return;
        }
        let end = self.ends.last().unwrap_or(&0).saturating_add(run.span.len());
        match self.runs.last_mut() {
            Some(last) if last.shares_source(&run) && last.span.end == run.span.start => {
                last.span.end = run.span.end;
                self.ends.pop();
            }
            _ => self.runs.push(run),
        }
        self.ends.push(end);
    }
}

/// The names of a table's columns, cheap to clone.
///
/// ```
/// use woodhen_core::Names;
///
/// let names = Names::concat([Names::new(["age"]), Names::numbered("word", 0..1_000_000)]);
/// assert_eq!(names.get(8), "word7");
/// assert_eq!(names.position("word7")?, 8);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Names(Arc<Runs>);

impl Names {
    /// These names, in order.
    pub fn new<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Self {
        let names: Arc<[String]> = names.into_iter().map(Into::into).collect();
        Self::from_runs([Run { span: 0..names.len(), source: Source::Listed(names) }])
    }

    /// The prefix followed by each number in turn.
    pub fn numbered(prefix: &str, numbers: Range<usize>) -> Self {
        Self::from_runs([Run { source: Source::Numbered(prefix.into()), span: numbers }])
    }

    /// The names of unnamed columns. Each thread keeps its last, because a server makes table after table
    /// of one width.
    pub(crate) fn placeholders(width: usize) -> Self {
        thread_local!(static LAST: RefCell<Names> = RefCell::default());
        LAST.with_borrow_mut(|last| {
            if last.len() != width {
                *last = Self::numbered("x", 0..width);
            }
            last.clone()
        })
    }

    /// The names of several tables side by side.
    pub fn concat(pieces: impl IntoIterator<Item = Names>) -> Self {
        Self::from_runs(pieces.into_iter().flat_map(|piece| piece.0.runs.clone()))
    }

    fn from_runs(runs: impl IntoIterator<Item = Run>) -> Self {
        let mut all = Runs::default();
        runs.into_iter().for_each(|run| all.push(run));
        Self(Arc::new(all))
    }

    /// The number of columns.
    pub fn len(&self) -> usize {
        self.0.ends.last().copied().unwrap_or(0)
    }

    /// Whether there are no columns.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name of one column.
    ///
    /// # Panics
    /// If there is no such column.
    pub fn get(&self, column: usize) -> Cow<'_, str> {
        let at = self.0.ends.partition_point(|&end| end <= column);
        let run = &self.0.runs[at];
        run.name(run.span.end - (self.0.ends[at] - column))
    }

    /// Each name in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Cow<'_, str>> + Clone {
        (0..self.len()).map(|column| self.get(column))
    }

    /// Each name in order, owned.
    pub fn to_vec(&self) -> Vec<String> {
        self.iter().map(Cow::into_owned).collect()
    }

    /// The names of a range of columns.
    pub fn slice(&self, columns: Range<usize>) -> Self {
        if columns == (0..self.len()) {
            return self.clone();
        }
        Self::from_runs(overlaps(&self.0.ends, columns).map(|(at, within)| {
            let Run { source, span } = &self.0.runs[at];
            Run { source: source.clone(), span: span.start + within.start..span.start + within.end }
        }))
    }

    /// The position of a column. The error lists the columns that there are.
    pub fn position(&self, column: impl Into<ColumnRef>) -> Result<usize> {
        match column.into() {
            ColumnRef::Index(index) if index < self.len() => Ok(index),
            ColumnRef::Index(index) => {
                let columns = counted(self.len(), "column");
                let message = format!("there is no column {index} among {columns}, counting from 0");
                Err(Error::new(ErrorKind::Columns, message))
            }
            ColumnRef::Name(name) => self.find(&name)?.ok_or_else(|| self.absent(&name, "no such column")),
        }
    }

    pub(crate) fn absent(&self, name: &str, problem: &str) -> Error {
        let alike = |other: &Cow<'_, str>| other.trim().eq_ignore_ascii_case(name.trim());
        let hint = match self.iter().take(10_000).find(alike) {
            Some(alike) => format!("did you mean {}?", quoted(&alike)),
            None if self.is_empty() => "the data has no columns".into(),
            None => format!("the columns are {}", listed(self.iter())),
        };
        Error::new(ErrorKind::Columns, format!("{problem}; {hint}")).in_column(name)
    }

    /// The position of the column with this name. It is an error if two have it.
    pub(crate) fn find(&self, name: &str) -> Result<Option<usize>> {
        let index = self.index();
        let numbered = index.long_runs.iter().filter_map(|&at| {
            let run = &self.0.runs[at];
            let number = name.strip_prefix(run.long_prefix()?)?.parse().ok()?;
            let found = run.span.contains(&number) && run.name(number) == name;
            found.then(|| Some(self.0.ends[at] - (run.span.end - number)))
        });
        let mut found = index.by_name.get(name).copied().into_iter().chain(numbered);
        match (found.next(), found.next()) {
            (None, _) => Ok(None),
            (Some(Some(column)), None) => Ok(Some(column)),
            _ => Err(repeated_name(name)),
        }
    }

    fn index(&self) -> &Index {
        self.0.index.get_or_init(|| {
            let mut index = Index::default();
            for (at, (run, end)) in self.0.runs.iter().zip(&self.0.ends).enumerate() {
                if run.long_prefix().is_some() {
                    index.long_runs.push(at);
                    continue;
                }
                for (entry, column) in run.span.clone().zip(end - run.span.len()..) {
                    let slot = index.by_name.entry(run.name(entry).into_owned());
                    slot.and_modify(|only| *only = None).or_insert(Some(column));
                }
            }
            index
        })
    }

    /// The numbers, if the names are nothing but consecutive numbers.
    pub(crate) fn as_indices(&self) -> Option<Range<usize>> {
        match &self.0.runs[..] {
            [] => Some(0..0),
            [Run { source: Source::Numbered(prefix), span }] if prefix.is_empty() => Some(span.clone()),
            _ => None,
        }
    }
}

pub(crate) fn repeated_name(name: &str) -> Error {
    Error::new(ErrorKind::Columns, "two columns have this name; rename one").in_column(name)
}

/// For pieces that end at `ends`, each piece that meets `wanted`, and the range wanted within it.
pub(crate) fn overlaps(ends: &[usize], wanted: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let first = ends.partition_point(|&end| end <= wanted.start);
    (first..ends.len()).map_while(move |at| {
        let start = if at == 0 { 0 } else { ends[at - 1] };
        let (from, to) = (wanted.start.max(start), wanted.end.min(ends[at]));
        (from < to).then(|| (at, from - start..to - start))
    })
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        if Arc::ptr_eq(&self.0, &other.0) {
            return true;
        }
        let alike = |(a, b): (&Run, &Run)| a.span == b.span && a.shares_source(b);
        let same_runs = self.0.ends == other.0.ends && self.0.runs.iter().zip(&other.0.runs).all(alike);
        same_runs || self.len() == other.len() && self.iter().eq(other.iter())
    }
}

impl<const N: usize> PartialEq<[&str; N]> for &Names {
    fn eq(&self, other: &[&str; N]) -> bool {
        self.iter().eq(other.iter().copied())
    }
}

impl fmt::Debug for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", listed(self.iter()))
    }
}

#[derive(Serialize, Deserialize)]
enum SavedRun<'a> {
    Listed(Cow<'a, [String]>),
    Numbered { prefix: Cow<'a, str>, numbers: Range<usize> },
}

impl Serialize for Names {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.runs.iter().map(|Run { source, span }| match source {
            Source::Listed(names) => SavedRun::Listed(Cow::Borrowed(&names[span.clone()])),
            Source::Numbered(prefix) => {
                SavedRun::Numbered { prefix: Cow::Borrowed(prefix), numbers: span.clone() }
            }
        }))
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = Self::concat(Vec::deserialize(deserializer)?.into_iter().map(|run| match run {
            SavedRun::Listed(names) => Self::new(names.into_owned()),
            SavedRun::Numbered { prefix, numbers } => Self::numbered(&prefix, numbers),
        }));
        if names.len() > MAX_COLUMNS { Err(de::Error::custom("too many columns")) } else { Ok(names) }
    }
}
