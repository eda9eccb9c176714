//! Measures how long a cancel can go unnoticed by a fit; cancel.py hands out the jobs.

use std::{
    backtrace::Backtrace,
    io,
    sync::{Arc, Mutex},
    time::Instant,
};

use serde_json::json;
use woodhen::{ErrorKind, Result, prelude::*};

use crate::{
    estimators,
    job::{Job, Outcome},
    tables::Table,
    unknown,
};

/// A shorter wait is not worth a backtrace.
const TRACED_SECONDS: f64 = 0.02;

/// The fit's polls of its monitor, up to the one that cancels it.
struct Polls {
    last: Instant,
    longest: f64,
    /// Where the longest gap ended.
    trace: Option<Backtrace>,
}

impl Polls {
    fn record(&mut self) {
        let gap = self.last.elapsed().as_secs_f64();
        if gap > self.longest {
            (self.longest, self.trace) = (gap, (gap > TRACED_SECONDS).then(Backtrace::force_capture));
        }
        self.last = Instant::now();
    }
}

type Fit = Box<dyn Fn(&Dataset) -> Result<Box<dyn Model>>>;

/// A transformer also transforms, as it does in a pipeline.
fn fit_of(job: &Job) -> Outcome<Fit> {
    fn boxed<M: Model>(fit: impl Fn(&Dataset) -> Result<M> + 'static) -> Fit {
        Box::new(move |data| Ok(Box::new(fit(data)?)))
    }
    let task = job.word("task");
    Ok(match job.word("role") {
        "classifier" => estimators::classifier(job, task).map(|it| boxed(move |data| it.fit(data)))?,
        "regressor" => estimators::regressor(job, task).map(|it| boxed(move |data| it.fit(data)))?,
        "clusterer" => estimators::clusterer(job, task).map(|it| boxed(move |data| it.fit(data)))?,
        "transformer" => estimators::transformer(job, task)
            .map(|it| boxed(move |data| Ok(it.fit_and_transform(data)?.0)))?,
        other => return unknown(other),
    })
}

/// Reads the table once. For each line of input, runs the job that is then in the folder and prints a line.
pub fn serve(first: &Job) -> Outcome {
    let data = Table::training(first).dataset()?;
    for line in io::stdin().lines() {
        line?;
        let job = Job::from_arguments()?;
        let (fit, patience, start) = (fit_of(&job)?, job.number("cancel_after"), Instant::now());
        let polls = Arc::new(Mutex::new(Polls { last: start, longest: 0.0, trace: None }));
        let heard = polls.clone();
        let monitor = Monitor::new().cancel_when(move || {
            heard.lock().expect("no panic").record();
            start.elapsed().as_secs_f64() > patience
        });
        let outcome = fit(&data.clone().with_monitor(monitor));
        let polls = polls.lock().expect("no panic");
        let (to_return, seconds) = (polls.last.elapsed().as_secs_f64(), start.elapsed().as_secs_f64());
        let error = outcome.err();
        let found = json!({
            "seconds": seconds,
            "gap": polls.longest,
            "to_return": to_return,
            "cancelled": error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Cancelled),
            "error": error.map(|error| error.to_string()),
            "trace": polls.trace.as_ref().map(Backtrace::to_string),
        });
        println!("{found}");
    }
    Ok(())
}
