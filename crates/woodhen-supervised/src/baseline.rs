//! Models that ignore the features. A model worth keeping beats them.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, ClassScores, ClassWeights, Classification, Classifier, ClassifierModel, Column, Dataset, Error,
    Labels, Levels, Loadable, Model, Registry, Regressor, RegressorModel, Result, RowClassifier,
    RowRegressor, Saved, Schema, Training,
    display::{Table, number, quoted, write_notes},
};
use woodhen_kernels::{reduce::sum_pairs, weights::RowWeights};

/// Always predicts the class of greatest total weight, the first if several tie. Weka calls it ZeroR.
///
/// Its probabilities are the classes' shares, which minimise the log loss of a constant model. It takes
/// columns of any kind, and one pass over the target.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::baseline::MajorityClass;
///
/// let data = Dataset::from_rows([[1.0], [2.0], [3.0], [4.0]])?.with_labels(["a", "b", "b", "b"])?;
/// let model = MajorityClass::new().fit(&data)?;
/// assert_eq!((model.class(), model.priors()), ("b", &[0.25, 0.75][..]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MajorityClass {
    class_weights: ClassWeights,
}

impl MajorityClass {
    /// Counts rows by their own weights.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies each row's weight by its class's.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into() }
    }
}

impl Classifier for MajorityClass {
    type Model = MajorityClassModel;

    fn fit(&self, data: &Dataset) -> Result<MajorityClassModel> {
        let training = Training::labelled(data)?.with_class_weights(&self.class_weights)?;
        let totals = training.class_totals();
        let total: f64 = totals.iter().sum();
        let shares = totals.iter().map(|own| own / total).collect();
        Ok(MajorityClassModel { classes: training.target.levels().clone(), inputs: training.inputs, shares })
    }
}

/// A fitted [`MajorityClass`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MajorityClassModel {
    inputs: Schema,
    classes: Levels,
    shares: Vec<f64>,
}

impl MajorityClassModel {
    /// The class that it predicts.
    pub fn class(&self) -> &str {
        &self.classes[ClassScores::top(&self.shares)]
    }

    /// Each class's share of the training weight.
    pub fn priors(&self) -> &[f64] {
        &self.shares
    }
}

impl ClassifierModel for MajorityClassModel {
    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        data.check_outputs(self.shares.len())?;
        let shares = self.shares.repeat(self.inputs.align(data)?.n_rows());
        ClassScores::from_rows(self.classes.clone(), shares).map(Classification::new)
    }

    fn predict(&self, data: &Dataset) -> Result<Labels> {
        let class = ClassScores::top(&self.shares) as u32;
        Labels::repeated(self.classes.clone(), class, self.inputs.align(data)?.n_rows())
    }

    fn row_classifier(&self) -> RowClassifier<'_> {
        Box::new(|_, probabilities| {
            probabilities.copy_from_slice(&self.shares);
            Ok(ClassScores::top(&self.shares))
        })
    }
}

impl Model for MajorityClassModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for MajorityClassModel {
    const TAG: &'static str = "woodhen.majority_class";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        saved.require(
            !model.shares.is_empty() && model.shares.len() == model.classes.len(),
            "a share for each class",
        )?;
        Ok(AnyModel::classifier(model))
    }
}

impl fmt::Display for MajorityClassModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines =
            self.classes.iter().zip(&self.shares).map(|(class, &share)| [class.clone(), number(share)]);
        write!(
            f,
            "Majority class: always {}\n{}",
            quoted(self.class()),
            Table::new(["class", "share"]).rows(lines)
        )?;
        write_notes(f, &self.notes())
    }
}

/// Always predicts the weighted mean of the target, which minimises the squared error of a constant model.
///
/// It takes columns of any kind, and reads only the target.
///
/// ```
/// use woodhen_core::{Dataset, Regressor};
/// use woodhen_supervised::baseline::MeanValue;
///
/// let data = Dataset::from_rows([[1.0], [2.0]])?.with_target_values([10.0, 20.0])?;
/// assert_eq!(MeanValue::new().fit(&data.with_weights([3.0, 1.0])?)?.mean(), 12.5);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MeanValue;

impl MeanValue {
    /// It has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl Regressor for MeanValue {
    type Model = MeanValueModel;

    fn fit(&self, data: &Dataset) -> Result<MeanValueModel> {
        let Training { data, inputs, .. } = Training::supervised(data)?;
        // An infinite target spoils the mean, so it is looked for only then.
        let target = match data.target() {
            Some(Column::Numeric(numbers)) => Cow::Borrowed(&numbers[..]),
            _ => data.target_numbers()?,
        };
        let weights = data.weights();
        let mean_from = |origin: f64| {
            origin
                + sum_pairs(&target, &target, weights, move |value, _| value - origin)
                    / weights.total(target.len())
        };
        // Measuring from a typical value loses little to rounding. If rows weigh the same, a few give one.
        let mut few: [f64; 15] = std::array::from_fn(|at| target[at * target.len() / 15]);
        let typical =
            if weights.is_some() { mean_from(0.0) } else { *few.select_nth_unstable_by(7, f64::total_cmp).1 };
        let overflow = || Error::data("the target's mean overflows; divide the target by a constant");
        // Distances from that can overflow where a plain sum does not.
        match [typical, 0.0].into_iter().map(mean_from).find(|mean| mean.is_finite()) {
            Some(mean) => Ok(MeanValueModel { inputs, mean }),
            None => data.target_numbers().and(Err(overflow())),
        }
    }
}

/// A fitted [`MeanValue`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MeanValueModel {
    inputs: Schema,
    mean: f64,
}

impl MeanValueModel {
    /// The number that it predicts.
    pub fn mean(&self) -> f64 {
        self.mean
    }
}

impl RegressorModel for MeanValueModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        Ok(vec![self.mean; self.inputs.align(data)?.n_rows()])
    }

    fn row_regressor(&self) -> RowRegressor<'_> {
        Box::new(|_| Ok(self.mean))
    }
}

impl Model for MeanValueModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for MeanValueModel {
    const TAG: &'static str = "woodhen.mean_value";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        saved.state::<Self>().map(AnyModel::regressor)
    }
}

impl fmt::Display for MeanValueModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mean value: always {}", number(self.mean))?;
        write_notes(f, &self.notes())
    }
}
