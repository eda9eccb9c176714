//! One step from a raw table to numbers.

use woodhen_core::{
    BoxedTransformer, BoxedTransformerModel, Dataset, Error, ErrorKind, Kind, Model, Pipeline, PipelineModel,
    Result, Source, Transformer,
};

use crate::{Impute, OneHot, Standardize, TfIdf};

/// Readies a table for a numeric model: it imputes, standardises the numeric columns, and one-hot encodes.
///
/// Gaps get the median or the most frequent level. Indicators stay 0 or 1, so a rare category does not
/// outweigh the rest, and ordinal columns keep their ranks. Free text becomes [`TfIdf`] terms. For sparse
/// data turn [`center`](Self::center) off.
///
/// For any other choice, chain [`Impute`], a scaler and [`OneHot`] yourself.
///
/// Time and memory are linear in the cells.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer, ndarray::array};
/// use woodhen_preprocess::Prepare;
///
/// let birds = Dataset::from_columns([
///     ("mass", Column::numeric([3000.0, 5000.0])),
///     ("island", Column::categorical([Some("Dream"), None])),
/// ])?;
/// let ready = Prepare::new().fit_transform(&birds)?;
/// assert_eq!(ready.names(), ["mass", "island=Dream"]);
/// assert_eq!(ready.to_array()?, array![[-1.0, 1.0], [1.0, 1.0]]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prepare {
    scale: Standardize,
}

/// A fitted [`Prepare`]. [`step`](PipelineModel::step) finds its [`ImputeModel`](crate::ImputeModel),
/// [`ScalerModel`](crate::ScalerModel), [`OneHotModel`](crate::OneHotModel) and, if there was text,
/// [`TextModel`](crate::TextModel).
pub type PrepareModel = PipelineModel<BoxedTransformerModel>;

impl Prepare {
    /// Imputes, centres, scales and encodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to subtract each numeric column's mean. Without that, sparse data stays sparse.
    #[doc(alias = "centre")]
    pub fn center(self, centre: bool) -> Self {
        Self { scale: self.scale.center(centre) }
    }

    fn steps(&self, has_text: bool) -> Pipeline<BoxedTransformer> {
        // Scaling comes before encoding, which is what spares the indicators and the terms.
        let numbers = Pipeline::new(Impute::median()).then(self.scale.clone());
        match has_text {
            true => numbers.then(OneHot::new()).then(TfIdf::new().boxed()),
            false => numbers.then(OneHot::new().boxed()),
        }
    }
}

fn has_text(data: &Dataset) -> bool {
    data.non_numeric().any(|(_, kind)| kind == Kind::Text)
}

impl Transformer for Prepare {
    type Model = PrepareModel;

    fn fit(&self, data: &Dataset) -> Result<PrepareModel> {
        self.steps(has_text(data)).fit(data)
    }

    fn fit_and_transform(&self, data: &Dataset) -> Result<(PrepareModel, Dataset)> {
        self.steps(has_text(data)).fit_and_transform(data)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<PrepareModel> {
        let model = self.steps(false).fit_in_passes(source)?;
        match model.inputs().non_numeric().iter().find(|entry| entry.1 == Kind::Text) {
            None => Ok(model),
            Some((column, _)) => {
                let message = "free text cannot be prepared in passes; drop it, or treat it as categorical";
                Err(Error::new(ErrorKind::Unsupported, message)
                    .in_column(model.inputs().names().get(*column)))
            }
        }
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}
