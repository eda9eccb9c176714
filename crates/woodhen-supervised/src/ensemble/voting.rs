//! Different classifiers, each fitted on all the rows.

use rayon::prelude::*;
use woodhen_core::{BoxedClassifier, ClassWeights, Classifier, Dataset, Result, Training, settings};

use super::{Ballot, EnsembleModel};

/// Fits each of several classifiers, and averages their probabilities or counts their votes.
///
/// It helps most when the members are about as good as each other and make different mistakes. Time and
/// memory are the sum of the members', which are fitted in parallel.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::{bayes::NaiveBayes, ensemble::Voting, svm::Svm};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [8.0], [9.0]])?.with_labels(["low", "low", "high", "high"])?;
/// let model = Voting::new([Svm::rbf().boxed(), NaiveBayes::new().boxed()]).weights([2.0, 1.0]).fit(&data)?;
/// assert_eq!(model.predict(&Dataset::from_rows([[7.0]])?)?, ["high"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Kittler, Hatef, Duin and Matas, "On combining classifiers", 1998.
#[derive(Clone, Debug)]
pub struct Voting {
    members: Vec<BoxedClassifier>,
    weights: Option<Vec<f64>>,
    ballot: Ballot,
    class_weights: ClassWeights,
}

impl Voting {
    /// Gives the members an equal say. Use [`Classifier::boxed`] to mix types.
    pub fn new(members: impl IntoIterator<Item = impl Classifier>) -> Self {
        let members = members.into_iter().map(Classifier::boxed).collect();
        Self { members, weights: None, ballot: Ballot::default(), class_weights: ClassWeights::Equal }
    }

    /// How much say each member has: one number above zero for each.
    pub fn weights(self, weights: impl IntoIterator<Item = f64>) -> Self {
        Self { weights: Some(weights.into_iter().collect()), ..self }
    }

    /// What each member contributes. The default is its probabilities.
    pub fn ballot(self, ballot: Ballot) -> Self {
        Self { ballot, ..self }
    }

    /// Multiplies each row's weight by its class's, for every member.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }
}

impl Classifier for Voting {
    type Model = EnsembleModel;

    fn fit(&self, data: &Dataset) -> Result<EnsembleModel> {
        let count = self.members.len();
        settings::at_least("the members of Voting", count, 1)?;
        let weights = self.weights.clone().unwrap_or_else(|| vec![1.0; count]);
        settings::require(
            weights.len() == count,
            "the length of Voting::weights",
            format_args!("{count}, one for each member"),
            weights.len(),
        )?;
        weights.iter().try_for_each(|&weight| settings::positive("each of Voting::weights", weight))?;
        settings::finite("the sum of Voting::weights", weights.iter().sum())?;
        let training = Training::labelled(data)?.with_class_weights(&self.class_weights)?;
        let task = data.monitor().task("voting", count);
        let fit = |member: &BoxedClassifier| {
            member.fit(&training.data).and_then(|model| task.advance(1).map(|()| model))
        };
        // Every result is gathered, so that the error reported does not depend on the threads.
        let members: Vec<_> = self.members.par_iter().map(fit).collect();
        EnsembleModel::new(&training, members.into_iter().collect::<Result<_>>()?, weights, self.ballot)
    }
}
