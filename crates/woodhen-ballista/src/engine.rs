//! A data frame as a source.

use std::{
    io,
    sync::{LazyLock, mpsc},
};

use datafusion::{
    arrow::array::AsArray,
    error::DataFusionError,
    logical_expr::{AggregateUDF, Expr},
    prelude::DataFrame,
};
use tokio::runtime::Runtime;
use woodhen::{
    Error, Monitor, Result, Source,
    passes::{Engine, Job, wait_for},
};

use crate::{aggregate::JobFunction, failure, session::SchedulerAddress};

/// Jobs have threads of their own, so a fit may block any thread of the caller's, even its runtime's only one.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(Runtime::new);

/// The rows of a data frame, for `fit_in_passes`, `evaluate_in_passes` and `cross_validate_in_passes`.
///
/// Each pass is one job, which runs the frame's query again wherever its session does, so the query must give
/// the same rows each time. Those calls block until their jobs end; a server makes them in `spawn_blocking`.
/// Columns are read as by [`woodhen_arrow::from_batch`], and one of an unsupported type is refused here.
pub fn source(frame: DataFrame) -> Result<Source> {
    frame.schema().fields().iter().try_for_each(|field| woodhen_arrow::check_field(field))?;
    if frame.schema().fields().is_empty() {
        return Err(Error::data("the data frame has no columns"));
    }
    let (mut state, plan) = frame.into_parts();
    // Each partition keeps its own files, so that the same rows are added up together each time.
    state.config_mut().options_mut().execution.enable_file_stream_work_stealing = false;
    let work = match state.config().get_extension::<SchedulerAddress>() {
        Some(address) => format!("a job on the scheduler at {}", address.0),
        None => "reading the data frame".into(),
    };
    Ok(Source::new(FrameEngine { frame: DataFrame::new(state, plan), work }))
}

struct FrameEngine {
    frame: DataFrame,
    /// What an error says has failed.
    work: String,
}

impl Engine for FrameEngine {
    fn run(&self, job: Job, monitor: &Monitor) -> Result<Vec<u8>> {
        let runtime = RUNTIME.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))?;
        let ((sender, receiver), frame) = (mpsc::channel(), self.frame.clone());
        let task = runtime.spawn(async move { sender.send(answers(frame, job).await).is_ok() });
        let answers = wait_for(&receiver, monitor).inspect_err(|_| task.abort())?;
        answers.map_err(|error| failure::received(&error, &self.work))
    }
}

async fn answers(frame: DataFrame, job: Job) -> Result<Vec<u8>, DataFusionError> {
    let columns = frame.schema().columns();
    let function = JobFunction::new(job, columns.iter().map(|column| column.name.clone()).collect());
    let call = AggregateUDF::from(function).call(columns.into_iter().map(Expr::Column).collect());
    let batches = frame.aggregate(Vec::new(), vec![call.alias("answers")])?.collect().await?;
    let mut cells = batches.iter().flat_map(|batch| batch.column(0).as_binary::<i64>().iter().flatten());
    cells
        .next()
        .map(<[u8]>::to_vec)
        .ok_or_else(|| DataFusionError::Execution("the job gave no answer".into()))
}
