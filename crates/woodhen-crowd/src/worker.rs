//! How well each worker agrees with the consensus.

use std::fmt;

use woodhen_core::ndarray::Array2;

use crate::{Answers, votes::column_sums};

/// A way of answering, told by [`Worker::kappa`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkerType {
    /// Nearly always right: kappa is 0.8 or more.
    Expert,
    /// Usually right: kappa is from 0.5 to 0.8.
    Normal,
    /// Often wrong, but not guessing: kappa is from 0.15 to 0.5, or is -0.15 or less.
    Sloppy,
    /// No better than chance, and gives one label at least 9 times in 10.
    UniformSpammer,
    /// No better than chance, and varies the label.
    RandomSpammer,
}

impl fmt::Display for WorkerType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Expert => "expert",
            Self::Normal => "normal",
            Self::Sloppy => "sloppy",
            Self::UniformSpammer => "uniform spammer",
            Self::RandomSpammer => "random spammer",
        })
    }
}

/// One worker's answers, judged against a [`Consensus`](crate::Consensus).
///
/// Only items that somebody else answered too, and gold questions, are judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Worker {
    name: String,
    n_answers: usize,
    /// The labels that the worker gave.
    labels: Vec<usize>,
    /// For each of those, how often it was given to each true class.
    counts: Vec<f64>,
    /// How often the worker met each true class.
    met: Vec<f64>,
}

impl Worker {
    pub(crate) fn new(answers: &Answers, worker: usize, counts: &[f64]) -> Self {
        let (votes, width) = (&answers.votes, answers.classes.len());
        let choices = votes.choices_of(worker);
        let counts = &counts[choices.start * width..choices.end * width];
        Self {
            name: answers.workers[worker].clone(),
            n_answers: votes.n_answers_of(worker),
            labels: choices.map(|choice| votes.label(choice)).collect(),
            counts: counts.to_vec(),
            met: column_sums(counts, width),
        }
    }

    /// The worker's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many answers they gave.
    pub fn n_answers(&self) -> usize {
        self.n_answers
    }

    /// For each true class (a row), the share of answers with each label (a column). The row of a class
    /// that they never met is NaN.
    pub fn confusion(&self) -> Array2<f64> {
        let mut confusion = Array2::zeros((self.met.len(), self.met.len()));
        for (label, counts) in self.given() {
            confusion.column_mut(label).iter_mut().zip(counts).for_each(|(cell, count)| *cell = *count);
        }
        confusion.rows_mut().into_iter().zip(&self.met).for_each(|(mut row, met)| row /= *met);
        confusion
    }

    /// The expected share of their answers that are right, if any could be judged.
    pub fn accuracy(&self) -> Option<f64> {
        let right: f64 = self.given().map(|(label, counts)| counts[label]).sum();
        (self.judged() > 0.0).then(|| right / self.judged())
    }

    /// Cohen's kappa against the consensus: 1 if always right, and 0 for one who ignores the item,
    /// however uneven the classes.
    pub fn kappa(&self) -> Option<f64> {
        let (accuracy, judged) = (self.accuracy()?, self.judged());
        let by_chance = |(label, counts): (usize, &[f64])| counts.iter().sum::<f64>() * self.met[label];
        let chance = self.given().map(by_chance).sum::<f64>() / (judged * judged);
        (chance < 1.0).then(|| (accuracy - chance) / (1.0 - chance))
    }

    /// Their way of answering. It takes 20 judged answers to tell, 5 of them outside the class that
    /// they met most.
    pub fn worker_type(&self) -> Option<WorkerType> {
        let judged = self.judged().round();
        if judged < 20.0 || (judged - self.met.iter().copied().fold(0.0, f64::max)).round() < 5.0 {
            return None;
        }
        let favourite = self.given().map(|(_, counts)| counts.iter().sum()).fold(0.0, f64::max);
        Some(match self.kappa()? {
            0.8.. => WorkerType::Expert,
            0.5.. => WorkerType::Normal,
            kappa if kappa.abs() >= 0.15 => WorkerType::Sloppy,
            _ if favourite.round() * 10.0 >= judged * 9.0 => WorkerType::UniformSpammer,
            _ => WorkerType::RandomSpammer,
        })
    }

    fn judged(&self) -> f64 {
        self.met.iter().sum()
    }

    fn given(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.labels.iter().copied().zip(self.counts.chunks_exact(self.met.len()))
    }
}
