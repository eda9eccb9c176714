//! Rows that can be read again and again.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{
    Engine, Job, Pass,
    job::{Encoded, Group, Reply, decode, read_replies},
    lockstep::Lane,
    view::{Stage, View},
};
use crate::{BoxedTransformerModel, ColumnRef, Dataset, Error, Monitor, Result, TransformerModel};

/// A table that is read batch by batch, once for each pass, and so need not fit in memory. Cheap to clone.
///
/// Give it to `fit_in_passes`. Nothing is read until then, so a column that is not there is reported by the
/// first pass.
#[derive(Clone)]
pub struct Source {
    pub(super) reader: Reader,
    view: View,
    monitor: Monitor,
    /// Where passes leave their count of rows with no target, once those are left out.
    missing_targets: Option<Arc<AtomicUsize>>,
}

#[derive(Clone)]
pub(super) enum Reader {
    Engine(Arc<dyn Engine>),
    Lane(Lane),
}

struct Local<F>(F);

impl<F, I> Engine for Local<F>
where
    F: Fn() -> Result<I> + Send + Sync + 'static,
    I: IntoIterator<Item = Result<Dataset>>,
{
    fn run(&self, job: Job, monitor: &Monitor) -> Result<Vec<u8>> {
        let mut answers = job.start();
        for batch in self.0()? {
            monitor.check()?;
            answers.add(Ok(batch?.with_monitor(monitor.clone())));
            if answers.failed().is_some() {
                break;
            }
        }
        monitor.check().and_then(|()| answers.to_bytes())
    }
}

fn listed<C: Into<ColumnRef>>(columns: impl IntoIterator<Item = C>) -> Vec<ColumnRef> {
    columns.into_iter().map(Into::into).collect()
}

impl Source {
    /// The rows that `engine` reads.
    pub fn new(engine: impl Engine) -> Self {
        let reader = Reader::Engine(Arc::new(engine));
        Self { reader, view: View::default(), monitor: Monitor::new(), missing_targets: None }
    }

    /// The batches that `open` gives, which must be the same rows each time.
    pub fn from_batches<I: IntoIterator<Item = Result<Dataset>>>(
        open: impl Fn() -> Result<I> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Local(open))
    }

    pub(super) fn then(mut self, stage: Stage) -> Self {
        self.view.stages.push(stage);
        self
    }

    /// Moves a column out of the features to be what is predicted.
    pub fn with_target(self, column: impl Into<ColumnRef>) -> Self {
        self.then(Stage::Target(column.into()))
    }

    /// Moves a column out of the features to be the rows' weights.
    pub fn with_weight_column(self, column: impl Into<ColumnRef>) -> Self {
        self.then(Stage::Weights(column.into()))
    }

    /// These feature columns, in this order.
    pub fn select_columns<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Self {
        self.clone().then(Stage::Select(listed(columns)))
    }

    /// All feature columns but these.
    pub fn drop_columns<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Self {
        self.clone().then(Stage::Drop(listed(columns)))
    }

    /// Treats columns as categories, as is right for numbers that are only codes.
    pub fn with_categorical<C: Into<ColumnRef>>(&self, columns: impl IntoIterator<Item = C>) -> Self {
        self.clone().then(Stage::Categorical(listed(columns)))
    }

    /// The rows as `step` transforms them.
    pub fn transformed(&self, step: impl TransformerModel) -> Self {
        let mut source = self.clone().then(Stage::Step);
        source.view.steps.push(BoxedTransformerModel::new(step));
        source
    }

    /// Has all work on these rows report to `monitor`.
    pub fn with_monitor(self, monitor: Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// Where work on these rows reports its progress and learns that it is cancelled.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Does `work` on the rows that have a target, and also gives how many its passes left out.
    pub fn labelled<T>(&self, work: impl FnOnce(&Self) -> Result<T>) -> Result<(T, usize)> {
        if self.missing_targets.is_some() {
            return Ok((work(self)?, 0));
        }
        let count = Arc::new(AtomicUsize::new(0));
        let done =
            work(&Self { missing_targets: Some(count.clone()), ..self.clone() }.then(Stage::Labelled))?;
        Ok((done, count.load(Relaxed)))
    }

    /// Reads the rows once, and gives their merged answer. It is an error if there are none.
    pub fn ask<P: Pass>(&self, pass: P) -> Result<P::Answer> {
        let job = Job(Arc::new([Group { view: self.view.clone(), passes: vec![Arc::new(pass)] }]));
        let Reply { answer, missing_targets } = self.run(job)?.remove(0);
        self.missing_targets.iter().for_each(|count| count.store(missing_targets, Relaxed));
        match answer? {
            Some(bytes) => decode(&bytes.0),
            None if missing_targets > 0 => {
                Err(Error::data("no row has a target, so there is nothing to learn from"))
            }
            None => Err(Error::data("the source has no rows, or none of a weight above 0")),
        }
    }

    pub(super) fn run(&self, job: Job) -> Result<Vec<Reply<Encoded>>> {
        self.monitor.check()?;
        match &self.reader {
            Reader::Lane(lane) => lane.run(job, &self.monitor),
            Reader::Engine(engine) => {
                let task = self.monitor.task("a pass over the rows", 1);
                let bytes = engine.run(job.clone(), &self.monitor)?;
                task.advance(1)?;
                read_replies(&job, &bytes)
            }
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("stages", &self.view.stages).finish_non_exhaustive()
    }
}
