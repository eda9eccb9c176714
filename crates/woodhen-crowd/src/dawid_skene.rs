//! Labels and workers' error rates, estimated together.

use rayon::prelude::*;
use woodhen_core::{Label, Note, Result, settings};

use crate::{
    Aggregator, Answers, Consensus,
    gold::{Gold, Known},
    votes::{Votes, column_sums, log_of_count},
};

/// Learns how each worker confuses the classes, and from that each item's most probable label.
///
/// It raises the likelihood of the answers by expectation-maximisation from the majority vote, under
/// the model that workers answer independently given the true class. What matters most is the number
/// of answers from each worker: with only a few for each pair of classes, use [`one_coin`](Self::one_coin).
///
/// An iteration takes time linear in answers times classes. See Dawid and Skene (1979), "Maximum
/// likelihood estimation of observer error-rates using the EM algorithm".
///
/// ```
/// use woodhen_crowd::{Aggregator, DawidSkene, Simulation, WorkerType};
///
/// let crowd = Simulation::new(300, 3).workers(WorkerType::Expert, 3).workers(WorkerType::RandomSpammer, 4);
/// let consensus = DawidSkene::new().aggregate(&crowd.run()?.answers)?;
/// assert_eq!(consensus.workers()[6].worker_type(), Some(WorkerType::RandomSpammer));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct DawidSkene {
    one_coin: bool,
    smoothing: f64,
    max_iter: usize,
    tolerance: f64,
    gold: Option<Gold>,
}

impl Default for DawidSkene {
    fn default() -> Self {
        Self::new()
    }
}

impl DawidSkene {
    /// A whole confusion matrix for each worker.
    pub fn new() -> Self {
        Self { one_coin: false, smoothing: 1.0, max_iter: 1000, tolerance: 1e-4, gold: None }
    }

    /// One accuracy for each worker, with errors spread evenly and classes equally likely beforehand.
    /// This suits sparse answers and many classes.
    pub fn one_coin() -> Self {
        Self { one_coin: true, ..Self::new() }
    }

    /// Starts each row of a worker's confusion matrix with this many answers like the whole crowd's, so
    /// that a worker with few answers is taken for about average. The default is 1; 0 is the plain method.
    pub fn smoothing(self, smoothing: f64) -> Self {
        Self { smoothing, ..self }
    }

    /// The most iterations. The default is 1,000.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter, ..self }
    }

    /// Stops once an iteration changes no probability by more than this. The default is 1e-4.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Holds these `(item, true label)` pairs fixed. Items that nobody answered are ignored.
    pub fn gold<I: Label, L: Label>(self, gold: impl IntoIterator<Item = (I, L)>) -> Self {
        Self { gold: Some(Gold::new(gold)), ..self }
    }

    fn iterate(&self, votes: &Votes, probabilities: &[f64], next: &mut [f64]) {
        let (width, mut table) = (votes.n_classes(), votes.counts(probabilities));
        let log_priors: Vec<f64> = if self.one_coin {
            votes.one_coin_chances(&mut table, self.smoothing);
            vec![0.0; width]
        } else {
            confusion_chances(votes, &mut table, self.smoothing);
            column_sums(probabilities, width).into_iter().map(log_of_count).collect()
        };
        votes.infer(&log_priors, &table, next);
    }
}

impl Aggregator for DawidSkene {
    fn aggregate(&self, answers: &Answers) -> Result<Consensus> {
        settings::non_negative("DawidSkene::smoothing", self.smoothing)?;
        settings::at_least("DawidSkene::max_iter", self.max_iter, 1)?;
        settings::non_negative("DawidSkene::tolerance", self.tolerance)?;
        answers.check_job()?;
        let known = self.gold.as_ref().map_or(Ok(Known::default()), |gold| gold.among(answers))?;
        let (votes, task) = (&answers.votes, answers.monitor.task("Dawid-Skene", self.max_iter));
        let mut probabilities = votes.shares();
        known.impose(&mut probabilities, votes.n_classes());
        let (mut next, mut iterations, mut converged) = (probabilities.clone(), 0, false);
        while iterations < self.max_iter && !converged {
            self.iterate(votes, &probabilities, &mut next);
            known.impose(&mut next, votes.n_classes());
            converged = next.iter().zip(&probabilities).all(|(new, old)| (new - old).abs() <= self.tolerance);
            std::mem::swap(&mut probabilities, &mut next);
            iterations += 1;
            task.advance(1)?;
        }
        let method = if self.one_coin { "One-coin Dawid-Skene" } else { "Dawid-Skene" };
        let cure = "raise `max_iter` or `tolerance`".into();
        let note = (!converged).then_some(Note::NotConverged { model: method.into(), iterations, cure });
        Ok(Consensus::new(method, answers, probabilities, known)?.after(iterations, note))
    }
}

/// Turns [`Votes::counts`] into the logarithms of each worker's confusion matrix.
fn confusion_chances(votes: &Votes, counts: &mut [f64], smoothing: f64) {
    let width = votes.n_classes();
    // Labels by true classes. One answer spread over each class keeps every chance above zero.
    let mut crowd = vec![1.0 / width as f64; width * width];
    for (choice, counts) in counts.chunks_exact(width).enumerate() {
        let sums = &mut crowd[votes.label(choice) * width..];
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }
    let crowd_totals = column_sums(&crowd, width);
    let mut rest = counts;
    let by_worker: Vec<&mut [f64]> = (0..votes.n_workers())
        .filter_map(|worker| rest.split_off_mut(..votes.choices_of(worker).len() * width))
        .collect();
    by_worker.into_par_iter().enumerate().with_min_len(256).for_each(|(worker, counts)| {
        let totals = column_sums(counts, width);
        for (choice, counts) in votes.choices_of(worker).zip(counts.chunks_exact_mut(width)) {
            let crowd = &crowd[votes.label(choice) * width..];
            for (class, count) in counts.iter_mut().enumerate() {
                let start = smoothing * (crowd[class] / crowd_totals[class]);
                *count = log_of_count((*count + start) / (totals[class] + smoothing).max(f64::MIN_POSITIVE));
            }
        }
    });
}
