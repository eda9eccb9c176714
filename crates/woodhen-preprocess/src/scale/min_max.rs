use woodhen_core::{Dataset, Result, Training, Transformer, settings};

use super::model::{Method, ScalerModel, Scaling};
use crate::numeric::NumericColumns;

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
}

impl Transformer for MinMax {
    type Model = ScalerModel;

    fn fit(&self, data: &Dataset) -> Result<ScalerModel> {
        let Self { low, high } = *self;
        let rises = low < high && (high - low).is_finite();
        settings::require(
            rises,
            "MinMax::range",
            "two finite numbers, the lower first",
            format_args!("{low} and {high}"),
        )?;
        let training = Training::unsupervised(data)?;
        let moments = NumericColumns::of(&training.data).moments()?;
        ScalerModel::new(&training, Method::MinMax { low, high }, &moments, |_, moment| {
            Ok(Scaling::new(moment.min(), moment.max() - moment.min()))
        })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}
