use woodhen_core::{Dataset, Result, Schema, Source, Training, Transformer};
use woodhen_kernels::moments::Moment;

use super::model::{Method, ScalerModel, Scaling};
use crate::{numeric::NumericColumns, passes::measure};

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

fn model(inputs: Schema, moments: &[Moment]) -> Result<ScalerModel> {
    ScalerModel::new(inputs, Method::MaxAbs, moments, |_, moment| {
        Ok(Scaling::new(0.0, moment.max().max(-moment.min())))
    })
}

impl Transformer for MaxAbs {
    type Model = ScalerModel;

    fn fit(&self, data: &Dataset) -> Result<ScalerModel> {
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        model(inputs, &NumericColumns::of(&data)?.moments()?)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<ScalerModel> {
        measure(source).and_then(|(census, moments)| model(census.inputs(), &moments))
    }

    fn same_as(&self, _other: &Self) -> bool {
        true
    }
}
