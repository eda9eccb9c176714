//! The result of aggregating.

use std::{fmt, sync::OnceLock};

use woodhen_core::{
    Categorical, Column, Dataset, Error, Labels, Note, Probabilities, Result,
    display::{Table, counted, listed, number, write_notes},
};

use crate::{Answers, Scale, Worker, gold::Known};

/// Probabilities this close, relatively, differ only by the rounding of their sums of logarithms.
const TIE: f64 = 1e-9;

/// What the crowd decided about one item.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Item<'a> {
    /// The item's name.
    pub name: &'a str,
    /// Its most probable class, or the first of several.
    pub label: &'a str,
    /// The probability of that class.
    pub confidence: f64,
    /// Whether another class is as probable, so that the label is no decision.
    pub tied: bool,
    /// How many answers it got.
    pub n_answers: usize,
}

/// A label for each item, and what that says of each worker. It prints as a report on the workers.
///
/// ```
/// use woodhen_core::{Column, Dataset};
/// use woodhen_crowd::{Aggregator, Answers, MajorityVote};
///
/// let answers = Answers::from_triples([("a", 1, "dog"), ("a", 2, "dog"), ("b", 1, "cat")])?;
/// let consensus = MajorityVote::new().aggregate(&answers)?;
/// let pets = Dataset::from_columns([("mass", Column::numeric([4.0, 30.0]))])?.with_row_names(["b", "a"])?;
/// assert!(consensus.attach(&pets)?.labels()?.iter().eq(["cat", "dog"]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Consensus {
    method: &'static str,
    answers: Answers,
    probabilities: Probabilities,
    labels: Labels,
    known: Known,
    vote_shares: bool,
    iterations: Option<usize>,
    notes: Vec<Note>,
    workers: OnceLock<Vec<Worker>>,
}

impl Consensus {
    pub(crate) fn new(
        method: &'static str,
        answers: &Answers,
        probabilities: Vec<f64>,
        known: Known,
    ) -> Result<Self> {
        let first_top = |row| top_classes(row).next().unwrap_or(0) as u32;
        let labels = probabilities.chunks_exact(answers.classes.len()).map(first_top).collect();
        Ok(Self {
            method,
            answers: answers.clone(),
            labels: Labels::new(answers.classes.clone(), labels)?,
            probabilities: Probabilities::from_rows(answers.classes.clone(), probabilities)?,
            known,
            vote_shares: false,
            iterations: None,
            notes: Vec::new(),
            workers: OnceLock::new(),
        })
    }

    /// Says that the probabilities are only shares, so that workers are judged by the winners instead.
    pub(crate) fn of_vote_shares(self) -> Self {
        Self { vote_shares: true, ..self }
    }

    pub(crate) fn after(self, iterations: usize, note: Option<Note>) -> Self {
        Self { iterations: Some(iterations), notes: Vec::from_iter(note), ..self }
    }

    /// The answers behind it.
    pub fn answers(&self) -> &Answers {
        &self.answers
    }

    /// An item's label, if anybody answered it. [`item`](Self::item) also says whether it was tied.
    pub fn label_of(&self, item: &str) -> Option<&str> {
        self.labels.get(self.answers.items.find(item)?)
    }

    /// The decision on one item, if anybody answered it.
    pub fn item(&self, name: &str) -> Option<Item<'_>> {
        self.answers.items.find(name).map(|item| self.item_at(item))
    }

    /// The decision on each of [`Answers::items`].
    pub fn items(&self) -> impl ExactSizeIterator<Item = Item<'_>> {
        (0..self.labels.len()).map(|item| self.item_at(item))
    }

    fn item_at(&self, item: usize) -> Item<'_> {
        let row = self.probabilities.iter_rows().nth(item).unwrap_or_default();
        Item {
            name: &self.answers.items[item],
            label: &self.labels[item],
            confidence: row[self.labels.indices()[item] as usize],
            tied: top_classes(row).count() > 1,
            n_answers: self.answers.votes.of_item(item).len(),
        }
    }

    /// The label of each of [`Answers::items`].
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// The probability of each class, for each of [`Answers::items`].
    pub fn probabilities(&self) -> &Probabilities {
        &self.probabilities
    }

    /// The record of each of [`Answers::workers`].
    pub fn workers(&self) -> &[Worker] {
        // Not `get_or_init`: while it waits, rayon may run a task on this thread that asks again.
        if let Some(workers) = self.workers.get() {
            return workers;
        }
        let counts = self.answers.votes.counts(&self.evidence());
        let workers =
            (0..self.answers.workers.len()).map(|at| Worker::new(&self.answers, at, &counts)).collect();
        self.workers.get_or_init(|| workers)
    }

    /// One worker's record, if they gave an answer.
    pub fn worker(&self, name: &str) -> Option<&Worker> {
        self.workers().get(self.answers.workers.find(name)?)
    }

    /// What workers are judged against. An item that only one worker saw says nothing about them.
    fn evidence(&self) -> Vec<f64> {
        let width = self.answers.classes.len();
        let mut evidence = vec![0.0; self.probabilities.len()];
        let rows = evidence.chunks_exact_mut(width).zip(self.probabilities.iter_rows());
        for (item, (evidence, row)) in rows.enumerate() {
            let mut workers = self.answers.votes.of_item(item).map(|answer| answer.0);
            let first = workers.next();
            if workers.all(|worker| Some(worker) == first) && !self.known.contains(item) {
                continue;
            }
            if self.vote_shares {
                let share = 1.0 / top_classes(row).count() as f64;
                top_classes(row).for_each(|class| evidence[class] = share);
            } else {
                evidence.copy_from_slice(row);
            }
        }
        evidence
    }

    /// [`Answers::fleiss_kappa`] of the answers behind it.
    pub fn fleiss_kappa(&self) -> Result<f64> {
        self.answers.fleiss_kappa()
    }

    /// [`Answers::krippendorff_alpha`] of the answers behind it.
    pub fn krippendorff_alpha(&self, scale: Scale) -> Result<f64> {
        self.answers.krippendorff_alpha(scale)
    }

    /// The iterations that were run, if the method iterates.
    pub fn iterations(&self) -> Option<usize> {
        self.iterations
    }

    /// What the user should know, such as that the method did not converge.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// `data` with these labels as its target, named `label`, matching row names to items.
    ///
    /// A row that nobody answered, or whose vote is tied, gets no target, so fitting leaves it out and
    /// counts it.
    pub fn attach(&self, data: &Dataset) -> Result<Dataset> {
        let unnamed =
            || Error::data("the rows have no names to match with items; call `with_row_name_column`");
        let names = data.row_names().ok_or_else(unnamed)?;
        let items: Vec<Option<usize>> = names.iter().map(|name| self.answers.items.find(name?)).collect();
        if data.n_rows() > 0 && items.iter().all(Option::is_none) {
            let items = listed(self.answers.items());
            return Err(Error::data(format!("no row is named after an item; the items are {items}")));
        }
        let code = |item: Option<usize>| match item {
            Some(item) if !self.item_at(item).tied => self.labels.indices()[item],
            _ => Categorical::MISSING,
        };
        let labels = Categorical::new(items.into_iter().map(code).collect(), self.answers.classes.clone())?;
        data.clone().with_target_column("label", Column::Categorical(labels))
    }
}

fn top_classes(probabilities: &[f64]) -> impl Iterator<Item = usize> {
    let top = probabilities.iter().copied().fold(0.0, f64::max);
    (0..probabilities.len()).filter(move |&class| probabilities[class] >= top * (1.0 - TIE))
}

impl fmt::Display for Consensus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let or_dash = |value: Option<f64>| value.map_or("-".into(), number);
        let confidence = self.items().map(|item| item.confidence).sum::<f64>() / self.labels.len() as f64;
        let tied = counted(self.items().filter(|item| item.tied).count(), "item");
        writeln!(f, "{} of {}", self.method, self.answers)?;
        writeln!(f, "Mean confidence {}; {tied} tied", number(confidence))?;
        let (kappa, alpha) = (self.fleiss_kappa().ok(), self.krippendorff_alpha(Scale::Nominal).ok());
        writeln!(f, "Fleiss' kappa {}, Krippendorff's alpha {}\n", or_dash(kappa), or_dash(alpha))?;
        let mut busiest: Vec<&Worker> = self.workers().iter().collect();
        busiest.sort_by_key(|worker| std::cmp::Reverse(worker.n_answers()));
        let mut table = Table::new(["worker", "answers", "accuracy", "kappa", "type"]).left(4);
        table.rows(busiest.into_iter().map(|worker| {
            [
                worker.name().to_owned(),
                worker.n_answers().to_string(),
                or_dash(worker.accuracy()),
                or_dash(worker.kappa()),
                worker.worker_type().map_or("-".into(), |kind| kind.to_string()),
            ]
        }));
        write!(f, "{table}")?;
        write_notes(f, &self.notes)
    }
}
