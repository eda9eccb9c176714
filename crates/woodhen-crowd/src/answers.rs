//! Who gave which label to which item.

use std::{fmt, sync::Arc};

use woodhen_core::{
    Categorical, Column, ColumnRef, Dataset, Error, ErrorKind, Kind, Label, LabelKey, Levels, Monitor,
    Result, Value,
    display::{counted, listed, quoted},
};

use crate::votes::{Runs, Votes};

/// The most labels that workers can choose from. More suggest that the fields are in the wrong order.
pub(crate) const MAX_CLASSES: usize = 4096;

/// What to do when one worker answers one item more than once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repeats {
    /// The same answer counts once, and different answers are an error.
    #[default]
    Merge,
    /// Only the worker's last answer counts.
    KeepLast,
    /// Every answer counts.
    CountAll,
}

/// The labels that workers gave to items. Cheap to clone.
///
/// Items, workers and labels are named by text or numbers. A missing label is no answer.
///
/// ```
/// use woodhen_crowd::Answers;
///
/// let answers = Answers::from_triples([(1, "ann", "dog"), (1, "bo", "cat"), (2, "ann", "cat")])?;
/// assert_eq!(answers.to_string(), "3 answers from 2 workers on 2 items, in 2 classes");
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Answers {
    pub(crate) items: Levels,
    pub(crate) workers: Levels,
    pub(crate) classes: Levels,
    pub(crate) votes: Arc<Votes>,
    pub(crate) monitor: Monitor,
}

impl Answers {
    /// Answers from `(item, worker, label)` triples, with [`Repeats::Merge`].
    pub fn from_triples<I: Label, W: Label, L: Label>(
        triples: impl IntoIterator<Item = (I, W, L)>,
    ) -> Result<Self> {
        Self::from_triples_with(triples, Repeats::Merge)
    }

    /// Like [`from_triples`](Self::from_triples), with another rule for repeated answers.
    pub fn from_triples_with<I: Label, W: Label, L: Label>(
        triples: impl IntoIterator<Item = (I, W, L)>,
        repeats: Repeats,
    ) -> Result<Self> {
        let mut triples: Vec<_> = triples.into_iter().collect();
        if let Some(at) = triples
            .iter()
            .position(|(item, worker, label)| !is_missing(label) && (is_missing(item) || is_missing(worker)))
        {
            let message = format!("answer {at} (counting from 0) lacks its item or its worker; name both");
            return Err(Error::data(message));
        }
        triples.retain(|triple| !is_missing(&triple.2));
        let items = Categorical::from_labels(triples.iter().map(|triple| &triple.0));
        let workers = Categorical::from_labels(triples.iter().map(|triple| &triple.1));
        let labels = Categorical::from_labels(triples.iter().map(|triple| &triple.2));
        Self::from_coded(&items, &workers, &labels, repeats)
    }

    /// Answers from a table with one row for each, given its item, worker and label columns.
    pub fn from_table<C: Into<ColumnRef>>(table: &Dataset, columns: [C; 3]) -> Result<Self> {
        Self::from_table_with(table, columns, Repeats::Merge)
    }

    /// Like [`from_table`](Self::from_table), with another rule for repeated answers.
    pub fn from_table_with<C: Into<ColumnRef>>(
        table: &Dataset,
        columns: [C; 3],
        repeats: Repeats,
    ) -> Result<Self> {
        let [items, workers, labels] = columns.map(|column| table.column(column));
        let (items, workers, labels) = (items?, workers?, labels?);
        let triples = (0..table.n_rows()).map(|row| (items.get(row), workers.get(row), labels.get(row)));
        Self::from_triples_with(triples, repeats)?
            .with_monitor(table.monitor().clone())
            .in_order_of(std::slice::from_ref(&labels))
    }

    /// Keeps the order of the labels, if the columns that hold them are ordinal and agree on it.
    fn in_order_of(self, columns: &[Column]) -> Result<Self> {
        let mut kinds = columns.iter().filter(|column| column.n_missing() < column.len()).map(Column::kind);
        match kinds.next() {
            Some(Kind::Ordinal(order)) if kinds.all(|kind| kind.levels() == Some(&order)) => {
                self.with_classes(order.iter())
            }
            _ => Ok(self),
        }
    }

    /// Answers from a table with a row for each item and a column for each worker. Items are named by
    /// the row names, or else numbered from 0.
    pub fn from_wide_table(table: &Dataset) -> Result<Self> {
        let workers = table.names().to_vec();
        let columns: Vec<Column> = (0..workers.len()).map(|at| table.column(at)).collect::<Result<_>>()?;
        let item = |row: usize| table.row_names().map_or((row as f64).into(), |names| names.get(row).into());
        let triples = workers.iter().zip(&columns).flat_map(|(worker, labels)| {
            let given = labels.iter().enumerate().filter(|(_, label)| *label != Value::Missing);
            given.map(move |(row, label)| -> (Value<'_>, _, _) { (item(row), worker, label) })
        });
        Self::from_triples(triples)?.with_monitor(table.monitor().clone()).in_order_of(&columns)
    }

    fn from_coded(
        items: &Categorical,
        workers: &Categorical,
        labels: &Categorical,
        repeats: Repeats,
    ) -> Result<Self> {
        if labels.is_empty() {
            return Err(Error::data("there are no answers; give at least one that has a label"));
        }
        let (workers_named, classes) = (workers.levels(), labels.levels());
        check_size(labels.len(), classes.len())?;
        let answers = workers.codes().iter().copied().zip(labels.codes().iter().copied());
        let mut by_item = Runs::grouped(items.levels().len(), items.codes().iter().copied().zip(answers));
        by_item.rewrite(|item, answers, kept| {
            answers.sort_by_key(|answer| answer.0);
            for same_worker in answers.chunk_by(|a, b| a.0 == b.0) {
                let (worker, last) = same_worker[same_worker.len() - 1];
                match (repeats, same_worker.iter().find(|answer| answer.1 != last)) {
                    (Repeats::Merge, Some(&(_, other))) => {
                        let [worker, item, other, last] = [
                            &workers_named[worker as usize],
                            &items.levels()[item],
                            &classes[other as usize],
                            &classes[last as usize],
                        ]
                        .map(|name| quoted(name));
                        return Err(Error::data(format!(
                            "worker {worker} answered both {other} and {last} for item {item}; \
                             remove one, or choose `Repeats::KeepLast` or `Repeats::CountAll`"
                        )));
                    }
                    (Repeats::CountAll, _) => kept.extend_from_slice(same_worker),
                    _ => kept.push((worker, last)),
                }
            }
            Ok(())
        })?;
        Ok(Self {
            votes: Arc::new(Votes::new(&by_item, workers_named.len(), classes.len())),
            items: items.levels().clone(),
            workers: workers_named.clone(),
            classes: classes.clone(),
            monitor: Monitor::new(),
        })
    }

    /// Declares the labels that workers could choose, in order. It may add some that nobody chose.
    pub fn with_classes<S: Into<String>>(self, classes: impl IntoIterator<Item = S>) -> Result<Self> {
        let classes = Levels::new(classes)?;
        check_size(self.len(), classes.len())?;
        let place = |name: &String| {
            let absent = || format!("the classes lack {}, which is an answer; add it", quoted(name));
            classes.find(name).ok_or_else(|| Error::data(absent()).with_value(name))
        };
        let coded = (0..self.items.len()).flat_map(|item| {
            self.votes.of_item(item).map(move |(worker, class)| (item as u32, (worker as u32, class)))
        });
        let places: Vec<Result<usize>> = self.classes.iter().map(place).collect();
        let recoded: Vec<_> = coded
            .map(|(item, (worker, class))| Ok((item, (worker, places[class].clone()? as u32))))
            .collect::<Result<_>>()?;
        let by_item = Runs::grouped(self.items.len(), recoded.iter().copied());
        Ok(Self { votes: Arc::new(Votes::new(&by_item, self.workers.len(), classes.len())), classes, ..self })
    }

    /// Has all work on these answers report to `monitor`.
    pub fn with_monitor(self, monitor: Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// The number of answers that count. There is at least one.
    #[expect(clippy::len_without_is_empty, reason = "never empty")]
    pub fn len(&self) -> usize {
        self.votes.len()
    }

    /// The items that have an answer, in numeric order if all are numbers, else in text order.
    pub fn items(&self) -> &[String] {
        &self.items
    }

    /// The workers who gave an answer, in the same kind of order.
    pub fn workers(&self) -> &[String] {
        &self.workers
    }

    /// The labels to choose from.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Each answer as `(item, worker, label)`, item by item.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.items.iter().enumerate().flat_map(move |(at, item)| {
            self.votes
                .of_item(at)
                .map(move |(worker, class)| (&**item, &*self.workers[worker], &*self.classes[class]))
        })
    }

    /// Refuses to start work that is cancelled, or whose tables of classes would pass the budget.
    pub(crate) fn check_job(&self) -> Result<()> {
        self.monitor.check()?;
        let rows = self.items.len() + self.votes.n_choices();
        woodhen_core::check_dense_budget(rows, self.classes.len(), "aggregate fewer items at a time")
    }
}

pub(crate) fn is_missing(label: &impl Label) -> bool {
    match label.key() {
        LabelKey::Value(Value::Number(number)) => number.is_nan(),
        key => key == LabelKey::Value(Value::Missing),
    }
}

fn check_size(n_answers: usize, n_classes: usize) -> Result<()> {
    let message = if n_classes > MAX_CLASSES {
        format!(
            "{n_classes} different labels are over the limit of {MAX_CLASSES}; \
             check that the order is item, worker, label"
        )
    } else if u32::try_from(n_answers).is_err() {
        format!("{n_answers} answers are over the limit of {}; aggregate fewer at a time", u32::MAX)
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Limit, message))
}

impl fmt::Display for Answers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (answers, workers) = (counted(self.len(), "answer"), counted(self.workers.len(), "worker"));
        let (items, classes) = (counted(self.items.len(), "item"), counted(self.classes.len(), "class"));
        write!(f, "{answers} from {workers} on {items}, in {classes}")
    }
}

impl fmt::Debug for Answers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Answers({self}: {})", listed(self.classes.iter()))
    }
}
