//! Fitting on batches of rows, each of which starts as a plain array.

use std::sync::Mutex;

use woodhen::{Result, prelude::*};

use crate::{
    Answer,
    job::{Job, Outcome},
    tables::{Table, fingerprint, label_numbers},
    unknown,
};

pub fn fit(job: &Job) -> Answer {
    let (labelled, plain) = (|| Table::training(job), || Table::read(job, "x"));
    let queries = Table::read(job, "q").dataset()?;
    let transformed = |step: &dyn TransformerModel| Ok(fingerprint(&step.transform(&queries)?.matrix()?));
    match job.word("inner") {
        "standardize" => {
            transformed(&time(job, plain(), |it| Standardize::new().fit_in_passes(&source(it)))?)
        }
        "pca" => {
            let pca = Pca::new(job.count("columns"));
            transformed(&time(job, plain(), |it| pca.fit_in_passes(&source(it)))?)
        }
        "bayes" => {
            let model = time(job, labelled(), |it| NaiveBayes::new().fit_batches(datasets(it)))?;
            Ok(label_numbers(model.predict(&queries)?))
        }
        "least-squares" => {
            Ok(time(job, labelled(), |it| LeastSquares::new().fit_batches(datasets(it)))?
                .predict(&queries)?)
        }
        other => unknown(other),
    }
}

fn time<M>(job: &Job, table: Table, fit: impl Fn(Vec<Table>) -> Result<M>) -> Outcome<M> {
    let size = job.count("batch").min(job.shape("x")[0] / 4);
    job.time("fit", || table.fresh_batches(size), |batches| Ok(fit(batches)?))
}

fn datasets(batches: Vec<Table>) -> impl Iterator<Item = Result<Dataset>> {
    batches.into_iter().map(Table::dataset)
}

/// A source for one pass.
fn source(batches: Vec<Table>) -> Source {
    let batches = Mutex::new(batches);
    Source::from_batches(move || Ok(datasets(std::mem::take(&mut batches.lock().expect("no panic")))))
}
