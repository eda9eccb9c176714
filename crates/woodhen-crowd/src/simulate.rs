//! Made-up crowds whose truth is known.

use rand::{Rng, seq::index};
use woodhen_core::{Labels, Levels, Result, random, settings};

use crate::{Answers, WorkerType, answers::MAX_CLASSES};

/// The most workers, and the most answers, in a simulation.
const MAX_SIZE: usize = 100_000_000;

/// A seeded crowd of the five [`WorkerType`]s, to try a design before paying for it.
///
/// Items, workers and classes are numbered from 0, and the classes are equally likely. A worker who
/// does not know an item's class guesses. Each expert knows a fixed share of 90 to 98% of items, a
/// normal worker 60 to 70%, a sloppy one 27 to 38% and a spammer none.
///
/// ```
/// use woodhen_crowd::{Simulation, WorkerType};
///
/// let crowd = Simulation::new(100, 2).workers(WorkerType::Normal, 10).answers_per_item(3).seed(7).run()?;
/// assert_eq!((crowd.answers.len(), crowd.truth.len()), (300, 100));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Simulation {
    n_items: usize,
    n_classes: usize,
    workers: Vec<(WorkerType, usize)>,
    answers_per_item: Option<usize>,
    seed: u64,
}

/// What a [`Simulation`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulated {
    /// The answers.
    pub answers: Answers,
    /// Each item's true class.
    pub truth: Labels,
    /// Each worker's type, by number. One who was dealt no item is not among the answers.
    pub types: Vec<WorkerType>,
}

impl Simulation {
    /// So many items in so many classes, with no workers yet.
    pub fn new(n_items: usize, n_classes: usize) -> Self {
        Self { n_items, n_classes, workers: Vec::new(), answers_per_item: None, seed: 0 }
    }

    /// Adds `count` workers of one type.
    pub fn workers(mut self, worker_type: WorkerType, count: usize) -> Self {
        self.workers.push((worker_type, count));
        self
    }

    /// Gives each item to this many workers, chosen at random. By default all answer it.
    pub fn answers_per_item(self, count: usize) -> Self {
        Self { answers_per_item: Some(count), ..self }
    }

    /// The seed. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Draws the truth and the answers.
    pub fn run(&self) -> Result<Simulated> {
        let n_workers = self.workers.iter().fold(0_usize, |total, (_, count)| total.saturating_add(*count));
        let per_item = self.answers_per_item.unwrap_or(n_workers);
        settings::between("the classes of Simulation", self.n_classes, 2, MAX_CLASSES)?;
        settings::between("the workers of Simulation", n_workers, 1, MAX_SIZE)?;
        settings::between("Simulation::answers_per_item", per_item, 1, n_workers)?;
        settings::between("the items of Simulation", self.n_items, 1, MAX_SIZE / per_item)?;

        let mut stream = random::stream(self.seed, 0);
        let classes = 0..self.n_classes as u32;
        let types: Vec<_> =
            self.workers.iter().flat_map(|&(kind, count)| std::iter::repeat_n(kind, count)).collect();
        // The share of items that each worker knows, and their one guess if they never vary it.
        let habits: Vec<(f64, Option<u32>)> = (types.iter())
            .map(|kind| match kind {
                WorkerType::Expert => (stream.random_range(0.9..0.98), None),
                WorkerType::Normal => (stream.random_range(0.6..0.7), None),
                WorkerType::Sloppy => (stream.random_range(0.27..0.38), None),
                WorkerType::UniformSpammer => (0.0, Some(stream.random_range(classes.clone()))),
                WorkerType::RandomSpammer => (0.0, None),
            })
            .collect();
        let truth: Vec<u32> = (0..self.n_items).map(|_| stream.random_range(classes.clone())).collect();
        let mut triples = Vec::with_capacity(self.n_items * per_item);
        for (item, &class) in (0_u32..).zip(&truth) {
            for worker in index::sample(&mut stream, n_workers, per_item) {
                let (knows, habit) = habits[worker];
                let guess = habit.unwrap_or_else(|| stream.random_range(classes.clone()));
                triples.push((item, worker as u32, if stream.random_bool(knows) { class } else { guess }));
            }
        }
        let classes = Levels::new(classes.map(|class| class.to_string()))?;
        let answers = Answers::from_triples(triples)?.with_classes(classes.iter())?;
        Ok(Simulated { answers, truth: Labels::new(classes, truth)?, types })
    }
}
