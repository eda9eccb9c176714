use std::fmt::Debug;

use super::{
    role::Classify,
    trial::{self, Sink, Trial},
};
use crate::{
    BoxedClassifier, ClassScorer, ClassScores, Classification, Dataset, Folds, Labels, Model, Probabilities,
    Result, RowClassifier, RowLabeller, Source, passes::needs_all_rows, serve,
};

/// Settings that fit a [`ClassifierModel`]. Only [`fit`](Self::fit) is required.
pub trait Classifier: Clone + Debug + Send + Sync + 'static {
    /// What fitting makes.
    type Model: ClassifierModel;

    /// Learns to predict the target of `data`. Rows with no target are left out and counted.
    fn fit(&self, data: &Dataset) -> Result<Self::Model>;

    /// As [`fit`](Self::fit), on rows that are read batch by batch. The default refuses; see
    /// [`passes`](crate::passes) to override it.
    fn fit_in_passes(&self, _source: &Source) -> Result<Self::Model> {
        Err(needs_all_rows(self))
    }

    /// Fits each candidate on `train` and classifies `test`. Override it to share work between
    /// candidates; the results must be the plain loop's.
    fn try_each(candidates: &[&Self], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<Classification>>> {
        trial::fit_each::<Classify, _>(candidates, train, test)
    }

    /// Tries each candidate on each split, and gives every result to `sink` once. Override it to share
    /// work between folds; the results must be the plain loop's.
    fn try_folds(candidates: &[&Self], folds: &Folds, sink: &Sink<'_, Classification>) {
        trial::fold_by_fold::<Classify, _>(candidates, folds, sink);
    }

    /// Erases the type, so that different classifiers can share a list.
    fn boxed(self) -> BoxedClassifier {
        BoxedClassifier::new(self)
    }
}

/// A fitted classifier. [`classes`](Self::classes) and [`classify`](Self::classify) are required.
pub trait ClassifierModel: Model {
    /// The classes of the training rows, in the order of the probability columns.
    fn classes(&self) -> &[String];

    /// Labels, probabilities and ranking scores from one pass.
    fn classify(&self, data: &Dataset) -> Result<Classification>;

    /// Each row's class, which is always one of highest probability.
    fn predict(&self, data: &Dataset) -> Result<Labels> {
        self.classify(data).map(Classification::into_labels)
    }

    /// Each row's probability of each class.
    fn predict_proba(&self, data: &Dataset) -> Result<Probabilities> {
        self.classify(data).map(Classification::into_probabilities)
    }

    /// Scores for ranking: within a class's column, a higher score means a likelier member.
    fn scores(&self, data: &Dataset) -> Result<ClassScores> {
        self.classify(data).map(Classification::into_scores)
    }

    /// The one-row routine behind [`scorer`](Self::scorer). The default allocates on each call.
    fn row_classifier(&self) -> RowClassifier<'_> {
        serve::classify_as_table(self)
    }

    /// A quicker routine for when only the class is wanted, if the model has one.
    fn row_labeller(&self) -> Option<RowLabeller<'_>> {
        None
    }

    /// Classifies one row at a time. With the built-in models a call uses no allocation and no threads.
    fn scorer(&self) -> ClassScorer<'_> {
        ClassScorer::new(self.inputs(), self.classes(), self.row_classifier(), self.row_labeller())
    }
}
