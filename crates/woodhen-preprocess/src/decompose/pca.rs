//! Principal component analysis.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Dataset, Loadable, Model, Note, Registry, Result, RowTransformer, Saved, Schema, Source,
    Training, Transformer, TransformerModel, check_dense_budget,
    display::{counted, write_notes},
    ndarray::ArrayView2,
    passes::{Census, Pass},
    settings,
};
use woodhen_kernels::{
    moments::{CoMoments, Products, Rows},
    packed,
};

use super::{
    axes::{Axes, Origin, Wanted},
    check_count,
    projection::{Loadings, Projection},
    transposed,
};

const PREFIX: &str = "pc";

/// Replaces the columns by `pc1`, `pc2` and so on: the uncorrelated directions of greatest variance.
///
/// No other linear map to so few columns loses less, in squared error. Columns are centred but not scaled,
/// so if their units differ, put [`Standardize`](crate::Standardize) first. Sparse data stays sparse.
///
/// Up to a few thousand dense columns, time is rows times columns squared, in one pass, and memory is
/// columns squared. Wider and sparse tables take several passes for each component, and memory for the
/// components. See Hotelling (1933), "Analysis of a complex of statistical variables into principal
/// components".
///
/// ```
/// use woodhen_core::{Dataset, Transformer, ndarray::array};
/// use woodhen_preprocess::Pca;
///
/// let points = Dataset::from(array![[2.0, 0.0], [-2.0, 0.0], [0.0, 1.0], [0.0, -1.0]]);
/// let model = Pca::new(1).fit(&points)?;
/// assert_eq!(model.components(), array![[1.0, 0.0]]);
/// assert_eq!(model.explained_variance_ratio(), [0.8]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Pca {
    wanted: Wanted,
    whiten: bool,
}

impl Pca {
    /// Keeps this many components.
    pub fn new(n_components: usize) -> Self {
        Self { wanted: Wanted::Count(n_components), whiten: false }
    }

    /// Keeps the fewest components that hold this share of the variance.
    pub fn variance(share: f64) -> Self {
        Self { wanted: Wanted::Share(share), whiten: false }
    }

    /// Whether to scale each component to variance 1. One that has no variance becomes 0.
    pub fn whiten(self, whiten: bool) -> Self {
        Self { whiten, ..self }
    }

    fn check(&self, n_rows: usize, n_columns: usize) -> Result<()> {
        match self.wanted {
            Wanted::Count(count) => check_count("Pca", count, n_rows, n_columns),
            Wanted::Share(share) => settings::share("Pca::variance", share),
        }
    }

    fn model(&self, inputs: Schema, Axes { squares, vectors, total, columns }: Axes) -> PcaModel {
        // The mean uses up one row: of weight 1, or of the mean weight if that is less.
        let (weight, n_rows) = (columns[0].weight(), columns[0].count() as f64);
        let freedom = weight - (weight / n_rows).min(1.0);
        let variances: Vec<f64> = squares.iter().map(|square| square / freedom).collect();
        let rounding = variances[0] * f64::EPSILON * columns.len() as f64;
        let unit = |&variance: &f64| if variance > rounding { variance.sqrt() } else { 0.0 };
        let is_far =
            |&column: &usize| columns[column].mean().abs() > 16.0 * columns[column].variance().sqrt();
        let projection = Projection {
            loadings: Loadings {
                inputs,
                n_components: squares.len(),
                values: transposed(&vectors, columns.len()),
            },
            centre: columns.means(),
            far: (0..columns.len()).filter(is_far).collect(),
            units: variances.iter().filter(|_| self.whiten).map(unit).collect(),
        };
        PcaModel { projection, variances, shares: squares.iter().map(|square| square / total).collect() }
    }
}

impl Transformer for Pca {
    type Model = PcaModel;

    fn fit(&self, data: &Dataset) -> Result<PcaModel> {
        let Training { data, inputs, .. } = Training::unsupervised(data)?;
        let table = data.matrix()?;
        self.check(data.n_rows(), data.n_columns())?;
        // Whitening would magnify the errors of single precision in the least components.
        let products = if self.whiten { Products::Double } else { Products::AsStored };
        Ok(self.model(inputs, Axes::of(&data, &table, Origin::Mean, self.wanted, products)?))
    }

    fn fit_in_passes(&self, source: &Source) -> Result<PcaModel> {
        let (census, moments) = source.ask(MeasureCovariance)?;
        self.check(census.n_rows(), moments.columns().len())?;
        Ok(self
            .model(census.inputs(), Axes::of_moments(&moments, Origin::Mean, self.wanted, source.monitor())?))
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MeasureCovariance;

impl Pass for MeasureCovariance {
    const TAG: &'static str = "woodhen.covariance";
    type Answer = (Census, CoMoments);

    fn answer(&self, batch: &Dataset) -> Result<Self::Answer> {
        // Threads and merging hold several more matrices of this size.
        check_dense_budget(8 * batch.n_columns(), batch.n_columns(), "covariances need fewer columns")?;
        let (census, rows) = (Census::of(batch)?, Rows::all().weighted(batch.weights()));
        Ok((census, CoMoments::of(&[batch.finite_matrix()?], rows, Products::Double, batch.monitor())?))
    }

    fn merge(&self, ours: &mut Self::Answer, theirs: Self::Answer) -> Result<()> {
        ours.0.merge(&theirs.0).map(|()| ours.1.merge(&theirs.1))
    }
}

/// A fitted [`Pca`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PcaModel {
    projection: Projection,
    #[serde(with = "packed")]
    variances: Vec<f64>,
    #[serde(with = "packed")]
    shares: Vec<f64>,
}

impl PcaModel {
    /// A unit vector in each row, whose entry of greatest size is positive.
    pub fn components(&self) -> ArrayView2<'_, f64> {
        self.projection.loadings.components()
    }

    /// The mean of each input column.
    pub fn means(&self) -> &[f64] {
        &self.projection.centre
    }

    /// The sample variance along each component, greatest first.
    pub fn explained_variance(&self) -> &[f64] {
        &self.variances
    }

    /// Each component's share of the variance of all the input columns.
    pub fn explained_variance_ratio(&self) -> &[f64] {
        &self.shares
    }

    /// Rows in the input columns again, less what the components left out.
    pub fn inverse_transform(&self, data: &Dataset) -> Result<Dataset> {
        self.projection.inverse_transform(data, PREFIX)
    }
}

impl Model for PcaModel {
    fn inputs(&self) -> &Schema {
        &self.projection.loadings.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        let flat = self.projection.units.iter().filter(|&&unit| unit == 0.0).count();
        let note =
            || Note::Other(format!("{} had no variance to whiten, and became 0", counted(flat, "component")));
        Vec::from_iter((flat > 0).then(note))
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for PcaModel {
    const TAG: &'static str = "woodhen.pca";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        model.projection.check(saved)?;
        let lengths = [model.variances.len(), model.shares.len()];
        saved.require(
            lengths == [model.projection.loadings.n_components; 2],
            "a variance for each component",
        )?;
        Ok(AnyModel::transformer(model))
    }
}

impl TransformerModel for PcaModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.projection.transform(data, PREFIX)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        self.projection.row_transformer()
    }
}

impl fmt::Display for PcaModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whitened = if self.projection.units.is_empty() { "Pca" } else { "Whitened Pca" };
        let figures = ("variance", &self.variances[..]);
        self.projection.loadings.write(f, whitened, PREFIX, figures, &self.shares)?;
        write_notes(f, &self.own_notes())
    }
}
