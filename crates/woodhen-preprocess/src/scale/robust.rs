use woodhen_core::{Dataset, Result, Training, Transformer, settings};
use woodhen_kernels::sort::{Between, quantiles};

use super::model::{Method, ScalerModel, Scaling};
use crate::numeric::NumericColumns;

/// Subtracts each numeric column's median and divides by its interquartile range, which outliers barely move.
///
/// [`quantiles`](Self::quantiles) widens or narrows that spread. Where it is zero, as in a column that is
/// mostly one value, the whole range is used, so that the result never depends on the column's unit.
///
/// Fitting takes linear time, or one sort per column with weights. Quantiles are definition 7 of Hyndman
/// and Fan, "Sample quantiles in statistical packages" (1996).
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::RobustScale;
///
/// let data = Dataset::from_columns([("income", Column::numeric([10.0, 20.0, 30.0, 40.0, 9000.0]))])?;
/// let model = RobustScale::new().fit(&data)?;
/// assert_eq!((model.center("income")?, model.scale("income")?), (30.0, 20.0));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "RobustScaler")]
pub struct RobustScale {
    centre: bool,
    low: f64,
    high: f64,
}

impl Default for RobustScale {
    fn default() -> Self {
        Self::new()
    }
}

impl RobustScale {
    /// Centres on the median and scales by the interquartile range.
    pub fn new() -> Self {
        Self { centre: true, low: 0.25, high: 0.75 }
    }

    /// Whether to subtract the median. Without that, sparse data stays sparse.
    #[doc(alias = "centre", alias = "with_centering")]
    pub fn center(self, centre: bool) -> Self {
        Self { centre, ..self }
    }

    /// The two shares, from 0 to 1, between whose quantiles the spread is measured.
    pub fn quantiles(self, low: f64, high: f64) -> Self {
        Self { low, high, ..self }
    }
}

impl Transformer for RobustScale {
    type Model = ScalerModel;

    fn fit(&self, data: &Dataset) -> Result<ScalerModel> {
        let Self { centre, low, high } = *self;
        let (valid, must_be) =
            (0.0 <= low && low < high && high <= 1.0, "two shares from 0 to 1, the lower first");
        settings::require(valid, "RobustScale::quantiles", must_be, format_args!("{low} and {high}"))?;
        let training = Training::unsupervised(data)?;
        let columns = NumericColumns::of(&training.data);
        let moments = columns.moments()?;
        let found = columns.summaries(|values, weights| {
            let found = quantiles(values, weights, &[low, 0.5, high], Between::Linear)?;
            Some((found[1], found[2] - found[0]))
        })?;
        ScalerModel::new(&training, Method::RobustScale, &moments, |column, moment| {
            let (median, spread) = found[column].unwrap_or_default();
            let scale = if spread > 0.0 { spread } else { moment.max() - moment.min() };
            Ok(Scaling::new(median, scale).centred(centre))
        })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}
