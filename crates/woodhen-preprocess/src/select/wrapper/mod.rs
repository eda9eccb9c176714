//! Choosing columns by how well a learner does with them.

mod model;
mod search;

use std::sync::Arc;

pub use model::{SelectionModel, SelectionStep};
use search::{Direction, Search};
use woodhen_core::{Dataset, Result, Splitter, Transformer, role::Learner};
use woodhen_eval::{Scored, Validation, metrics::Metric};

/// Starts with no columns, and keeps adding the one that most improves a learner's cross-validated score.
///
/// It stops when no column improves the score, or at [`keep`](Self::keep). The learner is any classifier,
/// regressor or pipeline, and only judges: the result is a step that keeps the chosen columns. The scores
/// are optimistic, because the columns were chosen for them; cross-validating a pipeline that holds this
/// step gives an honest one. Columns that matter only together need [`BackwardElimination`].
///
/// Choosing `k` of `d` columns takes about `k * d` cross-validations, in parallel. Kohavi and John,
/// "Wrappers for feature subset selection" (1997).
///
/// ```
/// use woodhen_core::Transformer;
/// use woodhen_preprocess::ForwardSelection;
/// use woodhen_supervised::prelude::*;
///
/// let model = ForwardSelection::new(NaiveBayes::new()).keep(1).fit(&woodhen_io::datasets::wine())?;
/// assert_eq!(model.selected_names(), ["flavanoids"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "SequentialFeatureSelector")]
pub struct ForwardSelection<L, R: Scored>(Search<L, R>);

/// Starts with every column, and keeps removing the one whose loss least harms a learner's cross-validated
/// score. This is also called ablation.
///
/// It stops when every removal would lower the score, or at [`keep`](Self::keep). Unlike
/// [`ForwardSelection`], which it is otherwise like, it keeps columns that matter only together.
///
/// Removing `k` of `d` columns takes about `k * d` cross-validations of wide tables, in parallel.
///
/// ```
/// use woodhen_core::Transformer;
/// use woodhen_preprocess::BackwardElimination;
/// use woodhen_supervised::prelude::*;
///
/// let model = BackwardElimination::new(NaiveBayes::new()).keep(2).fit(&woodhen_io::datasets::iris())?;
/// assert!(model.steps().iter().map(|step| step.n_columns).eq([4, 3, 2]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "ablation", alias = "SequentialFeatureSelector")]
pub struct BackwardElimination<L, R: Scored>(Search<L, R>);

macro_rules! wrapper {
    ($name:ident, $direction:ident, $(#[$tolerance:meta])*) => {
        impl<L: Learner<R>, R: Scored> $name<L, R> {
            /// Judges columns by `learner`.
            pub fn new(learner: L) -> Self {
                let (direction, validation) = (Direction::$direction, Validation::default());
                Self(Search { learner: Arc::new(learner), direction, validation, keep: None, tolerance: 0.0 })
            }

            /// Sets the folds. The default is five, stratified for a classifier.
            pub fn folds(mut self, splitter: impl Splitter + 'static) -> Self {
                self.0.validation.splitter = Arc::new(splitter);
                self
            }

            /// Sets what decides. The default is accuracy, or RMSE for a regressor.
            pub fn metric(mut self, metric: impl Metric<R> + 'static) -> Self {
                self.0.validation.metric = Arc::new(metric);
                self
            }

            /// Goes on to this many columns whatever the score does, or keeps all if there are fewer.
            pub fn keep(mut self, count: usize) -> Self {
                self.0.keep = Some(count);
                self
            }

            $(#[$tolerance])*
            pub fn tolerance(mut self, tolerance: f64) -> Self {
                self.0.tolerance = tolerance;
                self
            }
        }

        impl<L: Learner<R>, R: Scored> Transformer for $name<L, R> {
            type Model = SelectionModel;

            fn fit(&self, data: &Dataset) -> Result<SelectionModel> {
                self.0.run(data)
            }

            fn same_as(&self, other: &Self) -> bool {
                self.0.same_as(&other.0)
            }
        }
    };
}

wrapper!(ForwardSelection, Forward,
    /// Adds a column only if it improves the score by more than this. The default is 0.
);
wrapper!(BackwardElimination, Backward,
    /// Removes a column only if the score stays within this of the best so far. The default is 0.
);
