//! One decision tree.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassWeights, Classifier, Dataset, Model, Note, Regressor, Result,
    display::{counted, write_notes},
};

use super::{
    Criterion, DecisionPath, Loss, Pruning, TreeView,
    ensemble::{Ensemble, impl_model},
    exact::{Ground, Limits, Measure, Plan, grow_in_parallel, prune},
    examples::Examples,
};

/// A classification tree with exact splits, pruned so that it generalises and stays readable.
///
/// Each split is the one that most lowers the [`Criterion`]. Ties go to the first column, and then to the
/// lowest threshold. The setting that matters most is [`pruning`](Self::pruning). Fitting `n` rows and `d`
/// columns takes time about `n d` for each level, and 4 bytes for each cell.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Column, Dataset};
/// use woodhen_supervised::trees::DecisionTree;
///
/// let days = Dataset::from_columns([("sky", Column::categorical(["sun", "sun", "fog", "fog", "rain", "rain"]))])?
///     .with_labels(["walk", "walk", "walk", "walk", "read", "read"])?;
/// let model = DecisionTree::new().fit(&days)?;
/// assert_eq!(model.predict(&days)?, days.labels()?);
/// assert_eq!(model.tree().to_string(), "sky != rain: walk (4 rows)\nsky = rain: read (2 rows)");
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Breiman, Friedman, Olshen and Stone, *Classification and Regression Trees*, 1984; Quinlan, *C4.5:
/// Programs for Machine Learning*, 1993.
#[derive(Clone, Debug, PartialEq)]
pub struct DecisionTree {
    criterion: Criterion,
    class_weights: ClassWeights,
    limits: Limits,
    pruning: Pruning,
}

/// A regression tree with exact splits, pruned so that it generalises and stays readable.
///
/// Each split is the one that most lowers the [`Loss`]. The setting that matters most is
/// [`pruning`](Self::pruning). It costs what a [`DecisionTree`] does, and a factor of `log n` more for the
/// absolute error.
///
/// ```
/// use woodhen_core::{Dataset, Regressor, RegressorModel, ndarray::array};
/// use woodhen_supervised::trees::DecisionTreeRegressor;
///
/// let steps = Dataset::from(array![[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]])
///     .with_target_values([1.0, 1.0, 1.0, 7.0, 7.0, 7.0])?;
/// let model = DecisionTreeRegressor::new().fit(&steps)?;
/// assert_eq!(model.predict(&array![[2.4], [2.6]].into())?, [1.0, 7.0]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Breiman, Friedman, Olshen and Stone, *Classification and Regression Trees*, 1984.
#[derive(Clone, Debug, PartialEq)]
pub struct DecisionTreeRegressor {
    loss: Loss,
    limits: Limits,
    pruning: Pruning,
}

impl DecisionTree {
    /// Gini impurity, no limits on size, and pessimistic pruning.
    pub fn new() -> Self {
        let (criterion, class_weights, pruning) = Default::default();
        Self { criterion, class_weights, limits: Limits::NONE, pruning }
    }

    /// What splits improve.
    pub fn criterion(self, criterion: Criterion) -> Self {
        Self { criterion, ..self }
    }

    /// How much each class counts, on top of the rows' own weights.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }
}

impl DecisionTreeRegressor {
    /// Squared error, no limits on size, and pessimistic pruning.
    pub fn new() -> Self {
        Self { loss: Loss::default(), limits: Limits::NONE, pruning: Pruning::default() }
    }

    /// What splits lower, and so whether leaves hold means or medians.
    pub fn loss(self, loss: Loss) -> Self {
        Self { loss, ..self }
    }
}

impl Classifier for DecisionTree {
    type Model = DecisionTreeModel;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.check()?;
        self.grow(&Examples::labelled(data, &self.class_weights)?, Measure::Classes(self.criterion))
    }
}

impl Regressor for DecisionTreeRegressor {
    type Model = DecisionTreeRegressorModel;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.check()?;
        self.grow(&Examples::numeric(data)?, Measure::Numbers(self.loss))
    }
}

macro_rules! impl_twin {
    ($settings:ident, $model:ident, $title:literal) => {
        impl Default for $settings {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $settings {
            /// The most splits between the root and a leaf.
            pub fn max_depth(mut self, depth: impl Into<Option<usize>>) -> Self {
                self.limits.max_depth = depth.into();
                self
            }

            /// The fewest rows in a leaf, whatever their weights. The default is 1.
            pub fn min_leaf(mut self, rows: usize) -> Self {
                self.limits.min_leaf = rows;
                self
            }

            /// How the grown tree is cut back.
            pub fn pruning(self, pruning: Pruning) -> Self {
                Self { pruning, ..self }
            }

            /// Keeps the whole tree: [`Pruning::None`].
            pub fn unpruned(self) -> Self {
                self.pruning(Pruning::None)
            }

            /// Charges `alpha` for each leaf: [`Pruning::CostComplexity`].
            pub fn cost_complexity(self, alpha: f64) -> Self {
                self.pruning(Pruning::CostComplexity(alpha))
            }

            fn check(&self) -> Result<()> {
                self.limits.check(stringify!($settings))?;
                self.pruning.check(stringify!($settings))
            }

            fn grow(&self, examples: &Examples, measure: Measure) -> Result<$model> {
                let ground =
                    Ground::new(examples, Plan { measure, limits: self.limits, random_cuts: false })?;
                let mut sample = ground.sample(|_| 1);
                let grown = grow_in_parallel(&ground, &mut sample)?;
                let had_splits = grown.n_nodes() > 1;
                let tree = prune(grown, &ground, &mut sample, self.pruning)?;
                let pruned_away = had_splits && tree.n_nodes() == 1;
                Ok($model { ensemble: Ensemble::averaging(examples, vec![tree])?, pruned_away })
            }
        }

        #[doc = concat!("A fitted [`", stringify!($settings), "`]. It prints as indented rules.")]
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $model {
            ensemble: Ensemble,
            pruned_away: bool,
        }

        impl $model {
            /// The tree's nodes, splits and leaves.
            pub fn tree(&self) -> TreeView<'_> {
                TreeView::new(&self.ensemble, &self.ensemble.trees[0])
            }

            /// The tree in Graphviz's DOT language.
            pub fn to_graphviz(&self) -> String {
                self.tree().to_graphviz()
            }

            /// The questions that decide one row of `data`.
            pub fn decision_path(&self, data: &Dataset, row: usize) -> Result<DecisionPath<'_>> {
                self.tree().decision_path(data, row)
            }

            fn remarks(&self) -> Vec<Note> {
                let remark = "pruning removed every split; use `unpruned` to keep them";
                self.pruned_away.then(|| Note::Other(remark.into())).into_iter().collect()
            }
        }

        impl fmt::Display for $model {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let tree = self.tree();
                let (rows, leaves) = (counted(tree.root().n_rows(), "row"), tree.n_leaves());
                let noun = if leaves == 1 { "leaf" } else { "leaves" };
                write!(f, "{} on {rows}: {leaves} {noun}, depth {}\n{tree}", $title, tree.depth())?;
                write_notes(f, &self.notes())
            }
        }
    };
}
impl_twin!(DecisionTree, DecisionTreeModel, "Decision tree");
impl_twin!(DecisionTreeRegressor, DecisionTreeRegressorModel, "Regression tree");
impl_model!(DecisionTreeModel, "woodhen.decision_tree", Mean, classifier);
impl_model!(DecisionTreeRegressorModel, "woodhen.decision_tree_regressor", Mean, regressor);
