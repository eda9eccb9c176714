//! Gradient boosting on histograms.

mod binning;
mod choice;
mod grow;
mod objective;
mod rounds;

use std::fmt;

use rounds::{History, Schedule};
use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassWeights, Classifier, Dataset, Model, Note, Regressor, Result,
    display::{counted, number, write_notes},
};

use super::{
    Loss, TreeView,
    ensemble::{Ensemble, impl_model},
    examples::Examples,
};

/// Gradient-boosted trees that minimise the log loss.
///
/// Each round adds a small tree, one for each class if there are more than two, that takes a Newton step on
/// the loss. Trees grow leaf by leaf on histograms of at most 255 bins a column. The setting that matters
/// most is [`rounds`](Self::rounds), which [`early_stopping`](Self::early_stopping) can choose. A tree takes
/// time about `n d` for each level, and fitting takes 2 bytes for each cell.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset, ndarray::array};
/// use woodhen_supervised::trees::GradientBoosting;
///
/// let birds = Dataset::from(array![[0.9], [1.0], [1.1], [2.6], [2.8], [3.0]])
///     .with_labels(["weka", "weka", "weka", "kiwi", "kiwi", "kiwi"])?;
/// let model = GradientBoosting::new().fit(&birds)?;
/// assert_eq!(model.predict(&array![[1.2], [2.7]].into())?, ["weka", "kiwi"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Friedman, *Greedy function approximation: a gradient boosting machine*, 2001; Ke et al., *LightGBM: a
/// highly efficient gradient boosting decision tree*, 2017.
#[derive(Clone, Debug, PartialEq)]
pub struct GradientBoosting {
    class_weights: ClassWeights,
    schedule: Schedule,
}

/// Gradient-boosted trees that minimise the squared or the absolute error. See [`GradientBoosting`] for the
/// method, its cost and the papers.
///
/// ```
/// use woodhen_core::{Dataset, Regressor, RegressorModel, ndarray::array};
/// use woodhen_supervised::trees::GradientBoostingRegressor;
///
/// let curve = Dataset::from(array![[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]])
///     .with_target_values([0.0, 1.0, 4.0, 9.0, 16.0, 25.0])?;
/// let model = GradientBoostingRegressor::new().fit(&curve)?;
/// assert!((model.predict(&array![[3.0]].into())?[0] - 9.0).abs() < 0.1);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct GradientBoostingRegressor {
    loss: Loss,
    schedule: Schedule,
}

impl GradientBoosting {
    /// 100 rounds of trees with 31 leaves, at a learning rate of 0.1.
    pub fn new() -> Self {
        Self { class_weights: ClassWeights::Equal, schedule: Schedule::DEFAULT }
    }

    /// How much each class counts, on top of the rows' own weights.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }
}

impl GradientBoostingRegressor {
    /// 100 rounds of trees with 31 leaves, at a learning rate of 0.1, on the squared error.
    pub fn new() -> Self {
        Self { loss: Loss::Squared, schedule: Schedule::DEFAULT }
    }

    /// What the rounds lower.
    pub fn loss(self, loss: Loss) -> Self {
        Self { loss, ..self }
    }
}

/// Runs `work` on one of rayon's threads. Boosting forks thousands of times, and from outside the pool each
/// fork would put this thread to sleep.
fn in_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::scope(|_| work())
}

impl Classifier for GradientBoosting {
    type Model = GradientBoostingModel;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.schedule.check("GradientBoosting")?;
        let examples = Examples::labelled(data, &self.class_weights)?;
        let (ensemble, history) = in_pool(|| self.schedule.run(&examples, Loss::default()))?;
        Ok(GradientBoostingModel { ensemble, history })
    }
}

impl Regressor for GradientBoostingRegressor {
    type Model = GradientBoostingRegressorModel;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.schedule.check("GradientBoostingRegressor")?;
        let examples = Examples::numeric(data)?;
        let (ensemble, history) = in_pool(|| self.schedule.run(&examples, self.loss))?;
        Ok(GradientBoostingRegressorModel { ensemble, history })
    }
}

macro_rules! impl_twin {
    ($settings:ident, $model:ident) => {
        impl Default for $settings {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $settings {
            /// The most rounds.
            pub fn rounds(mut self, rounds: usize) -> Self {
                self.schedule.rounds = rounds;
                self
            }

            /// The share of each tree's step that is taken, above 0 and at most 1.
            pub fn learning_rate(mut self, rate: f64) -> Self {
                self.schedule.learning_rate = rate;
                self
            }

            /// The most leaves in a tree.
            pub fn max_leaves(mut self, leaves: usize) -> Self {
                self.schedule.max_leaves = leaves;
                self
            }

            /// The most splits between the root and a leaf. By default only the leaves are limited.
            pub fn max_depth(mut self, depth: impl Into<Option<usize>>) -> Self {
                self.schedule.max_depth = depth.into();
                self
            }

            /// The fewest rows in a leaf, whatever their weights. By default a leaf instead needs the
            /// curvature of 20 average rows, or of a twentieth of a table that has under 400.
            pub fn min_leaf(mut self, rows: impl Into<Option<usize>>) -> Self {
                self.schedule.min_leaf = rows.into();
                self
            }

            /// The penalty on the square of a leaf's step, which is added to its curvature. The default is 1.
            pub fn l2(mut self, penalty: f64) -> Self {
                self.schedule.l2 = penalty;
                self
            }

            /// Each row's chance of taking part in a round. The default is 1.
            pub fn row_share(mut self, share: f64) -> Self {
                self.schedule.row_share = share;
                self
            }

            /// The share of the columns that each round draws, rounded up. The default is 1.
            pub fn column_share(mut self, share: f64) -> Self {
                self.schedule.column_share = share;
                self
            }

            /// Holds rows out, stops once their loss has not fallen for `patience` rounds, and keeps the
            /// rounds up to the best. It is off by default.
            pub fn early_stopping(mut self, patience: impl Into<Option<usize>>) -> Self {
                self.schedule.patience = patience.into();
                self
            }

            /// The share of the rows that early stopping holds out, keeping groups whole. The default is 0.1.
            pub fn validation_share(mut self, share: f64) -> Self {
                self.schedule.validation_share = share;
                self
            }

            /// The seed of every sample. The default is 0.
            pub fn seed(mut self, seed: u64) -> Self {
                self.schedule.seed = seed;
                self
            }
        }

        #[doc = concat!("A fitted [`", stringify!($settings), "`].")]
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $model {
            ensemble: Ensemble,
            history: History,
        }

        impl $model {
            /// The trees, round after round. One that found no split is left out.
            pub fn trees(&self) -> impl ExactSizeIterator<Item = TreeView<'_>> {
                self.ensemble.views()
            }

            /// The rounds that were kept.
            pub fn rounds(&self) -> usize {
                self.history.rounds
            }

            /// With early stopping, the held-out rows' loss after each round that ran: the log loss, the root
            /// of the mean squared error, or the mean absolute error.
            pub fn validation_losses(&self) -> &[f64] {
                &self.history.validation_losses
            }

            fn remarks(&self) -> Vec<Note> {
                let remark =
                    "no allowed split gained anything, so the model is constant; check `min_leaf` and `l2`";
                let stuck = self.ensemble.trees.is_empty() && self.ensemble.classes.len() != 1;
                stuck.then(|| Note::Other(remark.into())).into_iter().collect()
            }
        }

        impl fmt::Display for $model {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.ensemble
                    .write_size(f, &format!("Gradient boosting, {}", counted(self.rounds(), "round")))?;
                let losses = self.validation_losses();
                if let Some(&loss) = losses.get(self.rounds().wrapping_sub(1)) {
                    write!(
                        f,
                        "\nHeld-out loss: {}, the best of {}",
                        number(loss),
                        counted(losses.len(), "round")
                    )?;
                }
                self.ensemble.write_importances(f)?;
                write_notes(f, &self.notes())
            }
        }
    };
}
impl_twin!(GradientBoosting, GradientBoostingModel);
impl_twin!(GradientBoostingRegressor, GradientBoostingRegressorModel);
impl_model!(GradientBoostingModel, "woodhen.gradient_boosting", Sum, classifier);
impl_model!(GradientBoostingRegressorModel, "woodhen.gradient_boosting_regressor", Sum, regressor);
