//! One classifier, fitted on many random samples.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rand::{Rng, seq::index};
use rayon::prelude::*;
use woodhen_core::{
    BoxedClassifier, ClassWeights, Classifier, Dataset, Labels, Model, Result, Training, random, settings,
};

use super::{Ballot, EnsembleModel};

/// Fits a classifier on bootstrap samples of the rows, and averages the models.
///
/// That lowers the variance of an unstable learner, such as a deep tree. The setting that matters most is
/// [`members`](Self::members); more never hurts accuracy. Time and memory are that many fits, in parallel,
/// each on about 63% of the rows.
///
/// Rows are drawn within each class, so no sample lacks one. A row drawn twice appears once with twice
/// its weight, so a learner that cross-validates never tests on a copy of a training row.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::{ensemble::Bagging, svm::Svm};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [8.0], [9.0]])?.with_labels(["low", "low", "high", "high"])?;
/// let model = Bagging::new(Svm::linear()).members(25).fit(&data)?;
/// assert_eq!(model.predict(&Dataset::from_rows([[7.0]])?)?, ["high"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Breiman, "Bagging predictors", 1996.
#[derive(Clone, Debug)]
pub struct Bagging {
    learner: BoxedClassifier,
    members: usize,
    row_share: f64,
    column_share: f64,
    ballot: Ballot,
    class_weights: ClassWeights,
    seed: u64,
}

impl Bagging {
    /// Ten models of `learner`, each on a full-size sample and every column.
    pub fn new(learner: impl Classifier) -> Self {
        let (ballot, class_weights) = Default::default();
        Self {
            learner: learner.boxed(),
            members: 10,
            row_share: 1.0,
            column_share: 1.0,
            ballot,
            class_weights,
            seed: 0,
        }
    }

    /// The number of models, up to 100,000.
    pub fn members(self, members: usize) -> Self {
        Self { members, ..self }
    }

    /// The number of draws from each class, as a share of its rows, rounded up.
    pub fn row_share(self, row_share: f64) -> Self {
        Self { row_share, ..self }
    }

    /// The share of the columns that each model sees, rounded up and drawn without replacement.
    pub fn column_share(self, column_share: f64) -> Self {
        Self { column_share, ..self }
    }

    /// What each model contributes. The default is its probabilities.
    pub fn ballot(self, ballot: Ballot) -> Self {
        Self { ballot, ..self }
    }

    /// Multiplies each row's weight by its class's.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }

    /// The seed of the samples. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The table of one model. `classes` lists each class's rows.
    fn sample(&self, data: &Dataset, classes: &[Vec<usize>], model: usize) -> Result<Dataset> {
        let (mut stream, mut draws) = (random::stream(self.seed, model as u64), vec![0_u32; data.n_rows()]);
        let portion = |share: f64, count: usize| ((share * count as f64).ceil() as usize).min(count);
        for rows in classes {
            (0..portion(self.row_share, rows.len()))
                .for_each(|_| draws[rows[stream.random_range(0..rows.len())]] += 1);
        }
        let drawn = (0..data.n_rows()).filter(|&row| draws[row] > 0);
        let weights = drawn.clone().map(|row| f64::from(draws[row]) * data.weight(row));
        let sample = data.select_rows(drawn)?.with_weights(weights)?;
        if self.column_share == 1.0 {
            return Ok(sample);
        }
        let mut columns =
            index::sample(&mut stream, data.n_columns(), portion(self.column_share, data.n_columns()))
                .into_vec();
        columns.sort_unstable();
        sample.select_columns(columns).map(|sample| sample.with_matching(woodhen_core::Matching::ByName))
    }
}

/// Each class's rows, in the order of their first rows, so that the classes' names do not steer the draws.
fn rows_by_class(labels: &Labels) -> Vec<Vec<usize>> {
    let mut classes = labels.rows_by_class();
    classes.sort();
    classes
}

impl Bagging {
    /// Refuses to fit many members as large as the first, as far as its saved form tells.
    fn check_room(&self, first: &dyn Model, data: &Dataset) -> Result<()> {
        let saved = if self.members > 64 { first.saved().ok() } else { None };
        let bytes = saved.map_or(0.0, |saved| self.members as f64 * saved.bytes() as f64);
        data.monitor().check_memory(format_args!("{} such models", self.members), bytes, "bag fewer")
    }
}

impl Classifier for Bagging {
    type Model = EnsembleModel;

    fn fit(&self, data: &Dataset) -> Result<EnsembleModel> {
        settings::between("Bagging::members", self.members, 1, 100_000)?;
        settings::share("Bagging::row_share", self.row_share)?;
        settings::share("Bagging::column_share", self.column_share)?;
        let training = Training::labelled(data)?.with_class_weights(&self.class_weights)?;
        let (classes, task) = (rows_by_class(&training.target), data.monitor().task("bagging", self.members));
        // Only models after a failure are skipped, so the error reported does not depend on the threads.
        let first_failure = AtomicUsize::new(usize::MAX);
        let fit = |model: usize| {
            let fitted =
                self.sample(&training.data, &classes, model).and_then(|sample| self.learner.fit(&sample));
            let fitted = fitted.and_then(|member| match model {
                0 => self.check_room(&member, data).map(|()| member),
                _ => Ok(member),
            });
            task.advance(1).and(fitted).inspect_err(|_| _ = first_failure.fetch_min(model, Relaxed))
        };
        let members: Vec<_> = (0..self.members)
            .into_par_iter()
            .filter(|&model| model < first_failure.load(Relaxed))
            .map(fit)
            .collect();
        EnsembleModel::new(
            &training,
            members.into_iter().collect::<Result<_>>()?,
            vec![1.0; self.members],
            self.ballot,
        )
    }
}
