//! Linear discriminant analysis.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassWeights, Classifier, Dataset, Levels, Model, Monitor, Note, Result, Row, Schema,
    display::{number, write_notes},
    ndarray::{Array1, ArrayView2},
};
use woodhen_kernels::{linalg::dot, scoring::Affine};

use super::{
    ClassScatter, Shrinkage,
    pooled::{Pooled, detail_for, discriminant_settings},
};
use crate::{
    saving::saved_whole,
    scoring::{self, Kept, classify_by_log_scores},
    statistics::{Incremental, share_statistics},
};

/// Linear discriminant analysis: the likeliest normal distributions, one for each class, that share a
/// covariance matrix.
///
/// [`shrinkage`](Self::shrinkage) matters most, when there are not many more rows than columns.
/// Directions in which no class varies are left out, with a note.
///
/// For `n` rows and `d` columns, fitting takes `n d² + d³` time and `d²` memory. It can go batch by batch
/// through [`Incremental`].
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::discriminant::Lda;
///
/// let data = Dataset::from_rows([[1.0], [2.0], [6.0], [7.0]])?.with_labels(["a", "a", "b", "b"])?;
/// let model = Lda::new().fit(&data)?;
/// assert_eq!(model.predict(&Dataset::from_rows([[3.9], [4.1]])?)?, ["a", "b"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Fisher, "The use of multiple measurements in taxonomic problems", 1936.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lda {
    shrinkage: Shrinkage,
    class_weights: ClassWeights,
}

impl Lda {
    /// With no shrinkage, unless rows are few.
    pub fn new() -> Self {
        Self::default()
    }

    fn model(&self, statistics: &ClassScatter, pooled: Pooled, monitor: &Monitor) -> Result<LdaModel> {
        let offset = |(class, prior): (usize, &f64)| {
            prior.ln() - 0.5 * dot(pooled.centroid(class), pooled.centroid(class))
        };
        let offsets = pooled.priors.iter().enumerate().map(offset).collect();
        let weights = pooled.whitening.weights(&pooled.centroids, pooled.priors.len(), monitor)?;
        Ok(LdaModel {
            inputs: statistics.inputs.clone(),
            classes: statistics.classes.names.clone(),
            discriminants: pooled.origin.affine(weights, offsets),
            means: statistics.moments.iter().flat_map(|class| class.means()).collect(),
            priors: pooled.priors,
            shrinkage: pooled.shrinkage,
            notes: pooled.notes,
        })
    }
}

discriminant_settings!(Lda, LdaModel, detail_for);

impl Classifier for Lda {
    type Model = LdaModel;

    share_statistics!();
}

/// A fitted [`Lda`]. Its ranking scores are log-odds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct LdaModel {
    inputs: Schema,
    classes: Levels,
    discriminants: Affine,
    #[serde(with = "woodhen_kernels::packed")]
    means: Vec<f64>,
    priors: Vec<f64>,
    shrinkage: f64,
    notes: Vec<Note>,
}

impl LdaModel {
    /// Each class's (rows) weight on each column. Only differences between classes matter.
    pub fn coefficients(&self) -> ArrayView2<'_, f64> {
        scoring::by_output(self.discriminants.weights(), self.classes.len())
    }

    /// Each class's score for a row of zeros.
    pub fn intercepts(&self) -> Array1<f64> {
        self.discriminants.intercepts().into()
    }

    /// Each class's (rows) mean in each column.
    pub fn means(&self) -> ArrayView2<'_, f64> {
        scoring::by_output(&self.means, self.inputs.n_columns().max(1)).reversed_axes()
    }

    /// Each class's share of the training weight.
    pub fn priors(&self) -> &[f64] {
        &self.priors
    }

    /// The share by which the covariances were shrunk.
    pub fn shrinkage(&self) -> f64 {
        self.shrinkage
    }

    fn is_consistent(&self) -> bool {
        let (width, n_classes) = (self.inputs.n_columns(), self.classes.len());
        self.discriminants.shape() == (width, n_classes)
            && (self.means.len(), self.priors.len()) == (width * n_classes, n_classes)
    }

    fn log_scores<K: Kept>(&self, data: &Dataset) -> Result<Vec<K>> {
        scoring::affine_scores(&self.discriminants, self.classes.len(), &self.inputs, data)
    }

    fn row_scorer(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        |row, scores| scoring::affine_row(&self.discriminants, row, scores)
    }
}

classify_by_log_scores!(LdaModel);
saved_whole!(LdaModel, classifier, "woodhen.lda");

impl fmt::Display for LdaModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = scoring::weight_table(&self.discriminants, &self.inputs, &self.classes);
        write!(f, "Linear discriminants, with shrinkage {}\n{table}", number(self.shrinkage))?;
        write_notes(f, &self.notes())
    }
}
