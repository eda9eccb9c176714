use woodhen_core::{Dataset, Result, Schema, Source, Training, Transformer, settings};
use woodhen_kernels::moments::Moment;

use super::model::{Method, ScalerModel, Scaling};
use crate::{numeric::NumericColumns, passes::measure};

/// Maps each numeric column's training minimum and maximum to the ends of a [`range`](Self::range).
///
/// Later values may fall outside it. A constant column goes to the lower end. Sparse data becomes dense
/// unless zero maps to zero; [`MaxAbs`](crate::MaxAbs) always keeps it sparse.
///
/// Fitting reads the data once and transforming writes one `f64` copy.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::MinMax;
///
/// let birds = Dataset::from_columns([("mass", Column::numeric([3000.0, 4500.0, 5000.0]))])?;
/// let scaled = MinMax::new().range(-1.0, 1.0).fit_transform(&birds)?;
/// assert_eq!(scaled.column("mass")?, Column::numeric([-1.0, 0.5, 1.0]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "MinMaxScaler")]
pub struct MinMax {
    low: f64,
    high: f64,
}

impl Default for MinMax {
    fn default() -> Self {
        Self::new()
    }
}

impl MinMax {
    /// Scales onto the range from 0 to 1.
    pub fn new() -> Self {
        Self { low: 0.0, high: 1.0 }
    }

    /// Where the minimum and the maximum land.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { low, high }
    }

    fn check(&self) -> Result<()> {
        let Self { low, high } = *self;
        let (rises, must_be) =
            (low < high && (high - low).is_finite(), "two finite numbers, the lower first");
        settings::require(rises, "MinMax::range", must_be, format_args!("{low} and {high}"))
    }

    fn model(&self, inputs: Schema, moments: &[Moment]) -> Result<ScalerModel> {
        ScalerModel::new(inputs, Method::MinMax { low: self.low, high: self.high }, moments, |_, moment| {
            Ok(Scaling::new(moment.min(), moment.max() - moment.min()))
        })
    }
}

impl Transformer for MinMax {
    type Model = ScalerModel;

    fn fit(&self, data: &Dataset) -> Result<ScalerModel> {
        self.check()?;
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        self.model(inputs, &NumericColumns::of(&data)?.moments()?)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<ScalerModel> {
        self.check()?;
        measure(source).and_then(|(census, moments)| self.model(census.inputs(), &moments))
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}
