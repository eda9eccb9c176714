use woodhen_core::{Dataset, Result, Training, Transformer};

use super::model::{Method, ScalerModel, Scaling};
use crate::numeric::NumericColumns;

/// Divides each numeric column by its greatest absolute value, so training values lie from -1 to 1.
///
/// It has no settings. Zero stays zero, so sparse data stays sparse and costs only its stored cells.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::MaxAbs;
///
/// let data = Dataset::from_columns([("change", Column::numeric([-8.0, 0.0, 2.0]))])?;
/// assert_eq!(MaxAbs::new().fit_transform(&data)?.column("change")?, Column::numeric([-1.0, 0.0, 0.25]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(alias = "MaxAbsScaler")]
#[non_exhaustive]
pub struct MaxAbs;

impl MaxAbs {
    /// The step.
    pub fn new() -> Self {
        Self
    }
}

impl Transformer for MaxAbs {
    type Model = ScalerModel;

    fn fit(&self, data: &Dataset) -> Result<ScalerModel> {
        let training = Training::unsupervised(data)?;
        let moments = NumericColumns::of(&training.data).moments()?;
        ScalerModel::new(&training, Method::MaxAbs, &moments, |_, moment| {
            Ok(Scaling::new(0.0, moment.max().max(-moment.min())))
        })
    }

    fn same_as(&self, _other: &Self) -> bool {
        true
    }
}
