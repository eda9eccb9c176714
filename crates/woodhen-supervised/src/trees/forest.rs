//! Random forests and extremely randomised trees.

use std::fmt;

use rand::{Rng, distr::Uniform};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassWeights, Classifier, Dataset, Error, Model, Note, Regressor, Result, Source,
    display::{counted, number, write_notes},
    random, settings,
};

use super::{
    Criterion, Loss, OutOfBag, TreeView,
    ensemble::{Ensemble, impl_model},
    exact::{Ground, Grower, Limits, Measure, Plan},
    examples::Examples,
    parts,
};

const MOST_TREES: usize = 1_000_000;

/// How many columns each split draws. If none of them can split the node, as many again are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ColumnsPerSplit {
    /// The square root of their number, rounded down.
    SquareRoot,
    /// This share of them, rounded down, and at least one.
    Share(f64),
    /// This many, or all if there are fewer.
    Count(usize),
    /// All of them, which makes the forest plain bagging.
    All,
}

impl From<usize> for ColumnsPerSplit {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

/// A random forest: the mean class shares of many deep trees, each grown on a bootstrap sample.
///
/// Each split is the exact best among a few random columns. The setting that matters most is
/// [`columns_per_split`](Self::columns_per_split); more [`trees`](Self::trees) never hurt. With `k` columns
/// a split, a tree takes time about `n k` for each level, and the model 64 bytes for each leaf.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset, ndarray::array};
/// use woodhen_supervised::trees::RandomForest;
///
/// let birds = Dataset::from(array![[0.9], [1.0], [1.1], [2.6], [2.8], [3.0]])
///     .with_labels(["weka", "weka", "weka", "kiwi", "kiwi", "kiwi"])?;
/// let model = RandomForest::new().out_of_bag(true).fit(&birds)?;
/// assert_eq!(model.predict(&array![[1.2], [2.7]].into())?, ["weka", "kiwi"]);
/// assert_eq!(model.out_of_bag_accuracy(), Some(1.0));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Breiman, *Random forests*, 2001; Geurts, Ernst and Wehenkel, *Extremely randomized trees*, 2006.
#[derive(Clone, Debug, PartialEq)]
pub struct RandomForest {
    criterion: Criterion,
    class_weights: ClassWeights,
    common: Common,
}

/// A random forest for numbers: the mean of many deep trees. See [`RandomForest`] for the method, its cost
/// and the papers.
///
/// ```
/// use woodhen_core::{Dataset, Regressor, RegressorModel, ndarray::array};
/// use woodhen_supervised::trees::RandomForestRegressor;
///
/// let line = Dataset::from(array![[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]])
///     .with_target_values([0.0, 2.0, 4.0, 6.0, 8.0, 10.0])?;
/// let model = RandomForestRegressor::new().fit(&line)?;
/// assert!((model.predict(&array![[3.0]].into())?[0] - 6.0).abs() < 1.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct RandomForestRegressor {
    loss: Loss,
    common: Common,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Common {
    pub trees: usize,
    columns: ColumnsPerSplit,
    limits: Limits,
    random_cuts: bool,
    bootstrap: Option<bool>,
    pub out_of_bag: bool,
    pub seed: u64,
}

impl Common {
    fn new(columns: ColumnsPerSplit) -> Self {
        let limits = Limits::NONE;
        Self { trees: 100, columns, limits, random_cuts: false, bootstrap: None, out_of_bag: false, seed: 0 }
    }

    fn bootstraps(&self) -> bool {
        self.bootstrap.unwrap_or(!self.random_cuts || self.out_of_bag)
    }

    fn check(&self, owner: &str) -> Result<()> {
        settings::between(&format!("{owner}::trees"), self.trees, 1, MOST_TREES)?;
        self.limits.check(owner)?;
        if self.out_of_bag && !self.bootstraps() {
            return Err(Error::setting(format!(
                "{owner}::out_of_bag needs rows that trees have not seen; turn `bootstrap` on"
            )));
        }
        match self.columns {
            ColumnsPerSplit::Share(share) => settings::share(&format!("{owner}::columns_per_split"), share),
            ColumnsPerSplit::Count(count) => {
                settings::at_least(&format!("{owner}::columns_per_split"), count, 1)
            }
            _ => Ok(()),
        }
    }

    pub fn grow(&self, examples: &Examples, measure: Measure) -> Result<(Ensemble, Option<OutOfBag>)> {
        if self.out_of_bag && examples.data.groups().is_some() {
            let problem = "an out-of-bag score would judge each row by trees that saw others of its group";
            return Err(Error::setting(format!("{problem}; cross-validate instead, or drop the groups")));
        }
        let (n_rows, width) = (examples.n_rows(), examples.n_columns());
        let per_split = match self.columns {
            ColumnsPerSplit::SquareRoot => width.isqrt(),
            ColumnsPerSplit::Share(share) => ((share * width as f64) as usize).max(1),
            ColumnsPerSplit::Count(count) => count.min(width),
            ColumnsPerSplit::All => width,
        };
        let task = examples.data.monitor().task("random forest", self.trees);
        let ground =
            Ground::new(examples, Plan { measure, limits: self.limits, random_cuts: self.random_cuts })?;
        let any_row = Uniform::new(0, n_rows as u32).expect("training has a row");
        let grow = |grower: &mut Grower<'_>, index: usize| {
            let mut stream = random::stream(self.seed, index as u64);
            // No row of a bootstrap sample is drawn 255 times.
            let mut copies = vec![u8::from(!self.bootstraps()); n_rows];
            if self.bootstraps() {
                for row in (&mut stream).sample_iter(any_row).take(n_rows) {
                    copies[row as usize] = copies[row as usize].saturating_add(1);
                }
            }
            let tree = grower.grow_random(ground.sample(|row| copies[row].into()), stream, per_split)?;
            let bits = |copies: &[u8]| {
                copies.iter().rev().fold(0, |bits, &copies| bits << 1 | u8::from(copies == 0))
            };
            let unseen: Vec<u8> = if self.out_of_bag { copies.chunks(8).map(bits).collect() } else { vec![] };
            if index == 0 {
                examples.check_trees(self.trees, (tree.bytes() + unseen.len()) as f64)?;
            }
            task.advance(1)?;
            Ok((tree, unseen))
        };
        let indices = (0..self.trees).into_par_iter().with_max_len(2);
        let (trees, unseen): (Vec<_>, Vec<_>) =
            indices.map_init(|| Grower::new(&ground), grow).collect::<Result<_>>()?;
        drop(ground);
        let out_of_bag = self.out_of_bag.then(|| OutOfBag::new(examples, &trees, &unseen)).transpose()?;
        Ok((Ensemble::averaging(examples, trees)?, out_of_bag))
    }
}

impl RandomForest {
    /// 100 fully grown trees, Gini impurity, and the square root of the columns for each split.
    pub fn new() -> Self {
        let (criterion, class_weights) = Default::default();
        Self { criterion, class_weights, common: Common::new(ColumnsPerSplit::SquareRoot) }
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

impl RandomForestRegressor {
    /// 100 fully grown trees, squared error, and a third of the columns for each split.
    pub fn new() -> Self {
        Self { loss: Loss::default(), common: Common::new(ColumnsPerSplit::Share(1.0 / 3.0)) }
    }

    /// What splits lower, and so whether leaves hold means or medians.
    pub fn loss(self, loss: Loss) -> Self {
        Self { loss, ..self }
    }

    fn check(&self) -> Result<()> {
        if self.common.random_cuts && self.loss == Loss::Absolute {
            return Err(Error::setting(
                "extremely randomised trees take only the squared loss; drop `extra_trees` or `loss`",
            ));
        }
        self.common.check("RandomForestRegressor")
    }
}

impl Classifier for RandomForest {
    type Model = RandomForestModel;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.common.check("RandomForest")?;
        let examples = Examples::labelled(data, &self.class_weights)?;
        let (ensemble, out_of_bag) = self.common.grow(&examples, Measure::Classes(self.criterion))?;
        Ok(RandomForestModel { ensemble, out_of_bag })
    }

    /// Each part of the rows grows its share of the trees, so this is not the forest that `fit` grows.
    fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
        self.common.check("RandomForest")?;
        let ensemble =
            parts::grow(source, &self.common, Measure::Classes(self.criterion), &self.class_weights)?;
        Ok(RandomForestModel { ensemble, out_of_bag: None })
    }
}

impl Regressor for RandomForestRegressor {
    type Model = RandomForestRegressorModel;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        self.check()?;
        let (ensemble, out_of_bag) =
            self.common.grow(&Examples::numeric(data)?, Measure::Numbers(self.loss))?;
        Ok(RandomForestRegressorModel { ensemble, out_of_bag })
    }

    /// Each part of the rows grows its share of the trees, so this is not the forest that `fit` grows.
    fn fit_in_passes(&self, source: &Source) -> Result<Self::Model> {
        self.check()?;
        let ensemble = parts::grow(source, &self.common, Measure::Numbers(self.loss), &ClassWeights::Equal)?;
        Ok(RandomForestRegressorModel { ensemble, out_of_bag: None })
    }
}

macro_rules! impl_twin {
    ($settings:ident, $model:ident, $score:ident, $score_name:literal) => {
        impl Default for $settings {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $settings {
            /// The number of trees.
            pub fn trees(mut self, count: usize) -> Self {
                self.common.trees = count;
                self
            }

            /// How many columns each split draws.
            pub fn columns_per_split(mut self, columns: impl Into<ColumnsPerSplit>) -> Self {
                self.common.columns = columns.into();
                self
            }

            /// The most splits between the root and a leaf.
            pub fn max_depth(mut self, depth: impl Into<Option<usize>>) -> Self {
                self.common.limits.max_depth = depth.into();
                self
            }

            /// The fewest distinct rows in a leaf, whatever their weights. The default is 1.
            pub fn min_leaf(mut self, rows: usize) -> Self {
                self.common.limits.min_leaf = rows;
                self
            }

            /// Grows extremely randomised trees, in which each drawn column offers one random cut. Each
            /// tree sees every row, unless `bootstrap` or `out_of_bag` is on.
            pub fn extra_trees(mut self) -> Self {
                self.common.random_cuts = true;
                self
            }

            /// Whether each tree gets its own sample of the rows, drawn with replacement.
            pub fn bootstrap(mut self, bootstrap: bool) -> Self {
                self.common.bootstrap = Some(bootstrap);
                self
            }

            /// Whether to score each training row by the trees that never saw it. It is off by default.
            pub fn out_of_bag(mut self, score: bool) -> Self {
                self.common.out_of_bag = score;
                self
            }

            /// The seed of the samples and the draws. The default is 0.
            pub fn seed(mut self, seed: u64) -> Self {
                self.common.seed = seed;
                self
            }
        }

        #[doc = concat!("A fitted [`", stringify!($settings), "`].")]
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $model {
            ensemble: Ensemble,
            out_of_bag: Option<OutOfBag>,
        }

        impl $model {
            /// The trees.
            pub fn trees(&self) -> impl ExactSizeIterator<Item = TreeView<'_>> {
                self.ensemble.views()
            }

            /// The out-of-bag predictions, if they were asked for.
            pub fn out_of_bag(&self) -> Option<&OutOfBag> {
                self.out_of_bag.as_ref()
            }

            #[doc = concat!("The weighted out-of-bag ", $score_name, ", if it was asked for and any row was scored.")]
            pub fn $score(&self) -> Option<f64> {
                self.out_of_bag()?.score
            }

            fn remarks(&self) -> Vec<Note> {
                let unscored = self.out_of_bag().map_or(0, |bag| bag.predictions.len() - bag.n_scored());
                let remark = || format!("the out-of-bag score leaves out {} that every tree saw", counted(unscored, "row"));
                (unscored > 0).then(|| Note::Other(remark())).into_iter().collect()
            }
        }

        impl fmt::Display for $model {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.ensemble.write_size(f, "Random forest")?;
                if let Some((bag, score)) = self.out_of_bag().zip(self.$score()) {
                    write!(f, "\nOut-of-bag {}: {} on {}", $score_name, number(score), counted(bag.n_scored(), "row"))?;
                }
                self.ensemble.write_importances(f)?;
                write_notes(f, &self.notes())
            }
        }
    };
}
impl_twin!(RandomForest, RandomForestModel, out_of_bag_accuracy, "accuracy");
impl_twin!(RandomForestRegressor, RandomForestRegressorModel, out_of_bag_rmse, "RMSE");
impl_model!(RandomForestModel, "woodhen.random_forest", Mean, classifier);
impl_model!(RandomForestRegressorModel, "woodhen.random_forest_regressor", Mean, regressor);
