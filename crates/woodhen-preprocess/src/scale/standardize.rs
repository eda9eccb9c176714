use woodhen_core::{Dataset, Error, ErrorKind, Result, Schema, Source, Training, Transformer};
use woodhen_kernels::{
    linalg::unit_scale,
    moments::{Moment, Rows},
};

use super::model::{Method, ScalerModel, Scaling};
use crate::{numeric::NumericColumns, passes::measure};

/// Gives each numeric column mean 0 and standard deviation 1.
///
/// The deviation divides by the total weight, not by one less. A constant column becomes exactly 0.
/// For sparse data turn [`center`](Self::center) off, or the result is dense.
///
/// Fitting reads the data once and transforming writes one `f64` copy. The moments are merged as in
/// Chan, Golub and LeVeque, "Algorithms for computing the sample variance" (1983).
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer, TransformerModel};
/// use woodhen_preprocess::Standardize;
///
/// let birds = Dataset::from_columns([("mass", Column::numeric([3000.0, 5000.0]))])?;
/// let model = Standardize::new().fit(&birds)?;
/// assert_eq!((model.center("mass")?, model.scale("mass")?), (4000.0, 1000.0));
/// assert_eq!(model.transform(&birds)?.column("mass")?, Column::numeric([-1.0, 1.0]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "StandardScaler")]
pub struct Standardize {
    centre: bool,
}

impl Default for Standardize {
    fn default() -> Self {
        Self::new()
    }
}

impl Standardize {
    /// Centres and scales.
    pub fn new() -> Self {
        Self { centre: true }
    }

    /// Whether to subtract the mean. Without that, sparse data stays sparse.
    #[doc(alias = "centre", alias = "with_mean")]
    pub fn center(self, centre: bool) -> Self {
        Self { centre }
    }

    /// `remeasure` gives the scaling of a column whose squares overflow or vanish.
    fn model(
        &self,
        inputs: Schema,
        moments: &[Moment],
        remeasure: impl Fn(usize, &Moment) -> Result<Scaling>,
    ) -> Result<ScalerModel> {
        ScalerModel::new(inputs, Method::Standardize, moments, |column, moment| {
            let squares_fit = (1e-250..f64::INFINITY).contains(&moment.variance());
            let scaling = match squares_fit || moment.is_constant() {
                true => in_units(moment, 1.0),
                false => remeasure(column, moment)?,
            };
            Ok(scaling.centred(self.centre))
        })
    }
}

impl Transformer for Standardize {
    type Model = ScalerModel;

    fn fit(&self, data: &Dataset) -> Result<ScalerModel> {
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let moments = NumericColumns::of(&data)?.moments()?;
        self.model(inputs, &moments, |column, moment| at_unit_size(&data, column, moment))
    }

    fn fit_in_passes(&self, source: &Source) -> Result<ScalerModel> {
        let (census, moments) = measure(source)?;
        self.model(census.inputs(), &moments, |column, _| {
            let message = "the squares of these values do not fit an f64; put a `MaxAbs` step first";
            Err(Error::new(ErrorKind::Limit, message).in_column(census.inputs().names().get(column)))
        })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

fn in_units(moment: &Moment, factor: f64) -> Scaling {
    let (centre, remainder) = (moment.mean() / factor, moment.mean_remainder() / factor);
    Scaling { centre, remainder, scale: moment.variance().sqrt() / factor }
}

/// Measures again a column whose squares overflow or vanish, after an exact change of unit.
#[cold]
fn at_unit_size(data: &Dataset, column: usize, moment: &Moment) -> Result<Scaling> {
    let factor = unit_scale(moment.max().max(-moment.min()).max(f64::MIN_POSITIVE));
    let mut values = data.column(column)?.into_numbers()?;
    values.iter_mut().for_each(|value| *value *= factor);
    Ok(in_units(&Moment::of(&values, Rows::all().weighted(data.weights())), factor))
}
