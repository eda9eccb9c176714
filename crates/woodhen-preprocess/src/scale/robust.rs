use woodhen_core::{Dataset, Result, Schema, Source, Training, Transformer, settings};
use woodhen_kernels::{
    moments::Moment,
    sort::{Between, quantiles_watched},
};

use super::model::{Method, ScalerModel, Scaling};
use crate::{numeric::NumericColumns, passes::measure};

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

    /// The shares of the lower quantile, the median and the upper one.
    fn shares(&self) -> Result<[f64; 3]> {
        let Self { low, high, .. } = *self;
        let (valid, must_be) =
            (0.0 <= low && low < high && high <= 1.0, "two shares from 0 to 1, the lower first");
        settings::require(valid, "RobustScale::quantiles", must_be, format_args!("{low} and {high}"))?;
        Ok([low, 0.5, high])
    }

    fn model(&self, inputs: Schema, moments: &[Moment], found: &[Option<Vec<f64>>]) -> Result<ScalerModel> {
        ScalerModel::new(inputs, Method::RobustScale, moments, |column, moment| {
            let (median, spread) = found[column].as_ref().map_or((0.0, 0.0), |at| (at[1], at[2] - at[0]));
            let scale = if spread > 0.0 { spread } else { moment.max() - moment.min() };
            Ok(Scaling::new(median, scale).centred(self.centre))
        })
    }
}

impl Transformer for RobustScale {
    type Model = ScalerModel;

    fn fit(&self, data: &Dataset) -> Result<ScalerModel> {
        let shares = self.shares()?;
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let columns = NumericColumns::of(&data)?;
        let moments = columns.moments()?;
        let found = columns.summaries(|_, values, weights| {
            Ok(quantiles_watched(values, weights, &shares, Between::Linear, data.monitor())?)
        })?;
        self.model(inputs, &moments, &found)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<ScalerModel> {
        let shares = self.shares()?;
        let (census, moments) = measure(source)?;
        self.model(census.inputs(), &moments, &crate::quantiles::in_passes(source, &moments, &shares)?)
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}
