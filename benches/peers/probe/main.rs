//! Woodhen's side of the race and of the breadth comparison, through the public API alone.
//!
//! Each timed call starts from plain arrays, so building the `Dataset` counts.

mod batches;
mod cancel;
mod estimators;
mod files;
mod functions;
mod interfaces;
mod job;
mod race;
mod tables;

use job::{Job, Outcome};

type Answer = Outcome<Vec<f64>>;

fn main() -> Outcome {
    let job = &Job::from_arguments()?;
    if job.flag("cancel") {
        return cancel::serve(job);
    }
    match job.word("role") {
        "race" => job.answer("fit", &race::run(job)?),
        "function" => job.answer("fit", &functions::run(job)?),
        "classifier" => interfaces::classifier(job),
        "regressor" => interfaces::regressor(job),
        "transformer" => interfaces::transformer(job),
        "clusterer" => interfaces::clusterer(job),
        other => unknown(other),
    }
}

fn unknown<T>(name: &str) -> Outcome<T> {
    Err(format!("the probe has nothing called {name:?}").into())
}
