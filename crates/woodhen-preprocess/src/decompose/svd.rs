//! The truncated singular value decomposition.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Dataset, Loadable, Model, Registry, Result, RowTransformer, Saved, Schema, Training,
    Transformer, TransformerModel, ndarray::ArrayView2,
};
use woodhen_kernels::{moments::Products, packed};

use super::{
    axes::{Axes, Origin, Wanted},
    check_count,
    projection::{Loadings, Projection},
    transposed,
};

const PREFIX: &str = "svd";

/// Replaces the columns by `svd1`, `svd2` and so on: like [`Pca`](crate::Pca), but without centring.
///
/// It finds the table of that rank that is nearest in squared error. After [`TfIdf`](crate::TfIdf) this is
/// latent semantic analysis, for which 100 to 300 components are usual. It is solved to convergence, so
/// there is no seed or number of iterations to choose.
///
/// A sparse table takes several passes over its stored cells for each component, and memory for a few
/// times the components. See Deerwester and others (1990), "Indexing by latent semantic analysis".
///
/// ```
/// use woodhen_core::{Dataset, Pipeline, Transformer};
/// use woodhen_preprocess::{TfIdf, TruncatedSvd};
///
/// let notes = Dataset::from_texts(["tea and cake", "tea and scones", "rust and cargo"]);
/// let topics = Pipeline::new(TfIdf::new()).then(TruncatedSvd::new(2)).fit_transform(&notes)?;
/// assert_eq!(topics.names(), ["svd1", "svd2"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "Lsa", alias = "TruncatedSVD")]
pub struct TruncatedSvd {
    n_components: usize,
}

impl TruncatedSvd {
    /// Keeps this many components.
    pub fn new(n_components: usize) -> Self {
        Self { n_components }
    }
}

impl Transformer for TruncatedSvd {
    type Model = TruncatedSvdModel;

    fn fit(&self, data: &Dataset) -> Result<TruncatedSvdModel> {
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let (table, n_components) = (data.matrix()?, self.n_components);
        check_count("TruncatedSvd", n_components, data.n_rows(), data.n_columns())?;
        let axes = Axes::of(&data, &table, Origin::Zero, Wanted::Count(n_components), Products::AsStored)?;
        let loadings = Loadings { inputs, n_components, values: transposed(&axes.vectors, data.n_columns()) };
        Ok(TruncatedSvdModel {
            projection: Projection { loadings, centre: Vec::new(), far: Vec::new(), units: Vec::new() },
            singular_values: axes.squares.iter().map(|square| square.sqrt()).collect(),
            shares: axes.squares.iter().map(|square| square / axes.total).collect(),
        })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

/// A fitted [`TruncatedSvd`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TruncatedSvdModel {
    projection: Projection,
    #[serde(with = "packed")]
    singular_values: Vec<f64>,
    #[serde(with = "packed")]
    shares: Vec<f64>,
}

impl TruncatedSvdModel {
    /// A unit vector in each row, whose entry of greatest size is positive.
    pub fn components(&self) -> ArrayView2<'_, f64> {
        self.projection.loadings.components()
    }

    /// The singular values, greatest first.
    pub fn singular_values(&self) -> &[f64] {
        &self.singular_values
    }

    /// Each component's share of the sum of the squares of the training cells.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// Rows in the input columns again, dense, less what the components left out.
    pub fn inverse_transform(&self, data: &Dataset) -> Result<Dataset> {
        self.projection.inverse_transform(data, PREFIX)
    }
}

impl Model for TruncatedSvdModel {
    fn inputs(&self) -> &Schema {
        &self.projection.loadings.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for TruncatedSvdModel {
    const TAG: &'static str = "woodhen.truncated_svd";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        model.projection.check(saved)?;
        let lengths = [model.singular_values.len(), model.shares.len()];
        saved
            .require(lengths == [model.projection.loadings.n_components; 2], "a value for each component")?;
        Ok(AnyModel::transformer(model))
    }
}

impl TransformerModel for TruncatedSvdModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.projection.transform(data, PREFIX)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        self.projection.row_transformer()
    }
}

impl fmt::Display for TruncatedSvdModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures = ("singular value", &self.singular_values[..]);
        self.projection.loadings.write(f, "TruncatedSvd", PREFIX, figures, &self.shares)
    }
}
