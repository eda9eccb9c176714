//! Naive Bayes.

mod columns;
mod finish;
mod model;
mod statistics;

pub use model::NaiveBayesModel;
use serde::{Deserialize, Serialize};
pub use statistics::BayesStatistics;
pub(crate) use statistics::GatherCounts;
use woodhen_core::{ClassWeights, Classifier, Dataset, Monitor, Result, Source, settings};

use crate::statistics::{Incremental, gather_from, share_statistics};

/// How naive Bayes describes numeric columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Variant {
    Gaussian,
    Multinomial,
    Complement,
    Bernoulli,
}

/// Naive Bayes: the likeliest class if the columns are independent within each class.
///
/// Categorical and ordinal columns get a table of frequencies, and missing cells and unseen categories
/// are skipped. What matters most is the constructor, which says what the numeric columns hold:
/// measurements ([`new`](Self::new)), counts ([`multinomial`](Self::multinomial),
/// [`complement`](Self::complement)) or flags ([`bernoulli`](Self::bernoulli)).
///
/// Fitting is one pass over the cells, and can go batch by batch through [`Incremental`]. The model holds
/// a few numbers for each class and column or category.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Column, Dataset};
/// use woodhen_supervised::bayes::NaiveBayes;
///
/// let days = Dataset::from_columns([
///     ("sky", Column::categorical(["sun", "sun", "rain", "rain"])),
///     ("degrees", Column::numeric([Some(24.0), Some(27.0), None, Some(11.0)])),
/// ])?;
/// let model = NaiveBayes::new().fit(&days.clone().with_labels(["out", "out", "in", "in"])?)?;
/// assert_eq!(model.predict(&days)?, ["out", "out", "in", "in"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// John and Langley, "Estimating continuous distributions in Bayesian classifiers", 1995; Rennie, Shih,
/// Teevan and Karger, "Tackling the poor assumptions of naive Bayes text classifiers", 2003.
#[derive(Clone, Debug, PartialEq)]
pub struct NaiveBayes {
    variant: Variant,
    smoothing: f64,
    variance_floor: f64,
    class_weights: ClassWeights,
}

impl Default for NaiveBayes {
    fn default() -> Self {
        Self::new()
    }
}

impl NaiveBayes {
    /// Each numeric column is normally distributed within a class.
    pub fn new() -> Self {
        Self {
            variant: Variant::Gaussian,
            smoothing: 1.0,
            variance_floor: 1e-9,
            class_weights: ClassWeights::Equal,
        }
    }

    /// The numeric columns count events, such as words. Fractions are fine, and negative numbers are not.
    pub fn multinomial() -> Self {
        Self { variant: Variant::Multinomial, ..Self::new() }
    }

    /// Like [`multinomial`](Self::multinomial), but a class wins by how badly all the others explain the
    /// counts, and priors are ignored. It suits text with unequal classes.
    pub fn complement() -> Self {
        Self { variant: Variant::Complement, ..Self::new() }
    }

    /// Each numeric column says only whether something is present, by being above zero.
    pub fn bernoulli() -> Self {
        Self { variant: Variant::Bernoulli, ..Self::new() }
    }

    /// What is added to every count, so that nothing has probability 0. The default is 1.
    pub fn smoothing(self, smoothing: f64) -> Self {
        Self { smoothing, ..self }
    }

    /// The least variance of a class, as a share of its column's. The default is 1e-9.
    pub fn variance_floor(self, variance_floor: f64) -> Self {
        Self { variance_floor, ..self }
    }

    /// How much each class counts.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }
}

impl Incremental for NaiveBayes {
    type Statistics = BayesStatistics;
    type Finished = NaiveBayesModel;

    fn gather(&self, batch: &Dataset) -> Result<BayesStatistics> {
        BayesStatistics::of(batch, self.variant)
    }

    fn gather_in_passes(&self, source: &Source) -> Result<BayesStatistics> {
        gather_from(source, GatherCounts { variant: self.variant })
    }

    fn finish(&self, statistics: &BayesStatistics) -> Result<NaiveBayesModel> {
        self.finish_watched(statistics, &Monitor::new())
    }

    fn finish_watched(&self, statistics: &BayesStatistics, monitor: &Monitor) -> Result<NaiveBayesModel> {
        settings::positive("NaiveBayes::smoothing", self.smoothing)?;
        settings::share("NaiveBayes::variance_floor", self.variance_floor)?;
        monitor.check().and_then(|()| self.estimate(statistics, monitor))
    }

    fn gathers_like(&self, other: &Self) -> bool {
        self.variant == other.variant
    }
}

impl Classifier for NaiveBayes {
    type Model = NaiveBayesModel;

    share_statistics!();
}
