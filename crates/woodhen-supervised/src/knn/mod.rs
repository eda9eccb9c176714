//! Nearest-neighbour classification and regression.

mod memory;
mod model;
mod neighbors;
mod sharing;
mod vote;

pub use model::{KnnModel, KnnRegressorModel};
pub use neighbors::{Neighbor, Neighbors};
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Classification, Classifier, Dataset, Distance, Folds, Regressor, Result, Training, settings,
    trial::{Sink, Trial},
};

use self::{memory::Memory, vote::Target};

/// How much each neighbour counts, on top of its row's own weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NeighborWeights {
    /// All alike.
    #[default]
    Uniform,
    /// One over its distance. If some are at distance 0, only they count.
    InverseDistance,
}

/// The settings that can change without a new search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    k: usize,
    weights: NeighborWeights,
}

impl Rule {
    fn check(self, n_rows: usize) -> Result<()> {
        settings::at_least("the number of neighbours, k,", self.k, 1)?;
        let limit = format_args!("at most the number of training rows, {n_rows}");
        settings::require(self.k <= n_rows, "the number of neighbours, k,", limit, self.k)
    }
}

/// Predicts the class with most votes among a row's `k` nearest training rows.
///
/// Rows tied at the `k`-th distance all vote, and a tied vote goes to the nearer class, so neither
/// the order of the rows nor the spelling of the classes decides. Probabilities are shares of the vote.
///
/// The setting that matters most is `k`: a larger one smooths noise and blurs detail. Scale columns
/// that are in different units first, or use [`Distance::Gower`].
///
/// The search is exact. The model shares the training table's cells and adds an index of at most
/// their size and some 10 bytes a row. A prediction takes O(log n) time on a few columns, else O(n d).
///
/// Cover and Hart, "Nearest neighbor pattern classification", 1967.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset, ndarray::array};
/// use woodhen_supervised::knn::Knn;
///
/// let train = Dataset::from(array![[0.0], [1.0], [2.0], [8.0], [9.0], [10.0]])
///     .with_labels(["low", "low", "low", "high", "high", "high"])?;
/// let model = Knn::new(3).fit(&train)?;
/// assert_eq!(model.predict(&Dataset::from(array![[3.0], [6.0]]))?, ["low", "high"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Knn {
    k: usize,
    distance: Distance,
    weights: NeighborWeights,
}

/// Predicts the mean target of a row's `k` nearest training rows, and of any tied with the last.
///
/// Its settings and costs are those of [`Knn`].
///
/// Stone, "Consistent nonparametric regression", 1977.
///
/// ```
/// use woodhen_core::{Dataset, Regressor, RegressorModel, ndarray::array};
/// use woodhen_supervised::knn::KnnRegressor;
///
/// let train = Dataset::from(array![[0.0], [1.0], [5.0]]).with_target_values([10.0, 20.0, 90.0])?;
/// assert_eq!(KnnRegressor::new(2).fit(&train)?.predict(&Dataset::from(array![[0.2]]))?, [15.0]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KnnRegressor {
    k: usize,
    distance: Distance,
    weights: NeighborWeights,
}

macro_rules! impl_settings {
    ($settings:ident, $role:ident, $model:ident, $prediction:ty, $training:expr, $target:expr, $prediction_of:expr) => {
        impl $settings {
            /// Uses the `k` nearest rows by Euclidean distance, all counting alike. `k` counts rows,
            /// whatever their weights, and cannot be more than there are.
            pub fn new(k: usize) -> Self {
                Self { k, distance: Distance::default(), weights: NeighborWeights::default() }
            }

            /// How to measure nearness.
            pub fn distance(self, distance: Distance) -> Self {
                Self { distance, ..self }
            }

            /// How much each neighbour counts.
            pub fn weights(self, weights: NeighborWeights) -> Self {
                Self { weights, ..self }
            }
        }

        /// Five neighbours.
        impl Default for $settings {
            fn default() -> Self {
                Self::new(5)
            }
        }

        impl sharing::Candidate for $settings {
            type Model = $model;
            type Prediction = $prediction;

            fn parts(&self) -> (Rule, Distance) {
                (Rule { k: self.k, weights: self.weights }, self.distance)
            }

            fn remember(rule: Rule, distance: Distance, data: &Dataset) -> Result<$model> {
                let Training { data: kept, inputs, target } = $training(data)?;
                Memory::fit(rule, distance, data, &kept, inputs, $target(target)).map($model::new)
            }

            fn memory(model: &$model) -> &Memory {
                model.memory()
            }

            fn prediction(model: &$model, answers: Vec<f64>) -> Result<$prediction> {
                $prediction_of(model, answers)
            }
        }

        impl $role for $settings {
            type Model = $model;

            fn fit(&self, data: &Dataset) -> Result<$model> {
                let (rule, distance) = sharing::Candidate::parts(self);
                <Self as sharing::Candidate>::remember(rule, distance, data)
            }

            /// One search serves every candidate with the same distance.
            fn try_each(
                candidates: &[&Self],
                train: &Dataset,
                test: &Dataset,
            ) -> Vec<Result<Trial<$prediction>>> {
                sharing::try_each(candidates, train, test)
            }

            /// One search serves all of leave-one-out.
            fn try_folds(candidates: &[&Self], folds: &Folds, sink: &Sink<'_, $prediction>) {
                sharing::try_folds(candidates, folds, sink);
            }
        }
    };
}
impl_settings!(
    Knn,
    Classifier,
    KnnModel,
    Classification,
    Training::labelled,
    Target::of_labels,
    KnnModel::classification
);
impl_settings!(
    KnnRegressor,
    Regressor,
    KnnRegressorModel,
    Vec<f64>,
    Training::numeric,
    Target::Numbers,
    |_, numbers| Ok(numbers)
);
