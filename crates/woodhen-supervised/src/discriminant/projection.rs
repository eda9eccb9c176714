//! Projection on the directions that best separate the classes.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassWeights, Dataset, Dense, Error, Features, Model, Monitor, Names, Note, Result, RowTransformer,
    Schema, Source, Transformer, TransformerModel,
    display::{counted, number, write_notes},
    ndarray::ArrayView2,
    settings,
};
use woodhen_kernels::{
    linalg::{View, product, symmetric_eigen},
    scoring::Affine,
};

use super::{
    ClassScatter, Shrinkage,
    pooled::{Pooled, detail_for, discriminant_settings},
};
use crate::{saving::saved_whole, scoring, statistics::Incremental};

/// Replaces the columns by those combinations of them, `LD1`, `LD2` and so on, whose variance between
/// classes is greatest for a variance of 1 within classes.
///
/// [`components`](Self::components) matters most. The cost is that of [`Lda`](super::Lda).
///
/// ```
/// use woodhen_core::{Dataset, Transformer};
/// use woodhen_supervised::discriminant::LdaProjection;
///
/// let rows = [[1.0, 5.0], [2.0, 3.0], [1.0, 4.0], [6.0, 4.0], [7.0, 5.0], [7.0, 3.0]];
/// let data = Dataset::from_rows(rows)?.with_labels([0, 0, 0, 1, 1, 1])?;
/// assert_eq!(LdaProjection::new().fit_transform(&data)?.names(), ["LD1"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Rao, "The utilization of multiple measurements in problems of biological classification", 1948.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LdaProjection {
    components: Option<usize>,
    shrinkage: Shrinkage,
    class_weights: ClassWeights,
}

impl LdaProjection {
    /// Keeps every direction: one fewer than the classes, if the columns allow.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps at most this many directions.
    pub fn components(self, components: usize) -> Self {
        Self { components: Some(components), ..self }
    }

    fn model(
        &self,
        statistics: &ClassScatter,
        mut pooled: Pooled,
        monitor: &Monitor,
    ) -> Result<LdaProjectionModel> {
        let (n_classes, rank) = (pooled.priors.len(), pooled.whitening.rank);
        let available = rank.min(n_classes - 1);
        if available == 0 {
            return Err(Error::data("a discriminant projection needs two classes and a column that varies"));
        }
        let wanted = self.components.unwrap_or(available);
        settings::at_least("LdaProjection::components", wanted, 1)?;
        if wanted > available {
            pooled
                .notes
                .push(Note::Other(format!("the classes span only {}", counted(available, "direction"))));
        }
        for (centroid, prior) in pooled.centroids.chunks_exact_mut(rank).zip(&pooled.priors) {
            centroid.iter_mut().for_each(|entry| *entry *= prior.sqrt());
        }
        let centroids = View::new(&pooled.centroids, n_classes, rank);
        let eigen =
            symmetric_eigen(&product(centroids.t(), centroids).to_vec_watched(monitor)?, rank, monitor)?
                .ok_or_else(|| Error::data("the class means are out of range; rescale the columns"))?;
        let (kept, total) = (wanted.min(available), eigen.values[..available].iter().sum::<f64>());
        let weights = pooled.whitening.weights(&eigen.vectors[..kept * rank], kept, monitor)?;
        let share = |value: &f64| if total > 0.0 { value.max(0.0) / total } else { 0.0 };
        Ok(LdaProjectionModel {
            inputs: statistics.inputs.clone(),
            projection: pooled.origin.affine(weights, vec![0.0; kept]),
            shares: eigen.values[..kept].iter().map(share).collect(),
            notes: pooled.notes,
        })
    }
}

discriminant_settings!(LdaProjection, LdaProjectionModel, detail_for);

impl Transformer for LdaProjection {
    type Model = LdaProjectionModel;

    fn fit(&self, data: &Dataset) -> Result<LdaProjectionModel> {
        self.finish_watched(&self.gather(data)?, data.monitor())
    }

    fn fit_in_passes(&self, source: &Source) -> Result<LdaProjectionModel> {
        self.finish_watched(&self.gather_in_passes(source)?, source.monitor())
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

/// A fitted [`LdaProjection`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct LdaProjectionModel {
    inputs: Schema,
    projection: Affine,
    shares: Vec<f64>,
    notes: Vec<Note>,
}

impl LdaProjectionModel {
    /// Each direction's (rows) weight on each column.
    pub fn components(&self) -> ArrayView2<'_, f64> {
        scoring::by_output(self.projection.weights(), self.shares.len())
    }

    /// Each direction's share of all the variance between classes.
    pub fn explained_variance_ratio(&self) -> &[f64] {
        &self.shares
    }

    fn names(&self) -> Names {
        Names::numbered("LD", 1..self.shares.len() + 1)
    }

    fn is_consistent(&self) -> bool {
        self.projection.shape() == (self.inputs.n_columns(), self.shares.len())
    }
}

impl TransformerModel for LdaProjectionModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let projected = scoring::affine_outputs(&self.projection, &self.inputs, data)?;
        let mut features = Features::new();
        features.push_block(self.names(), Dense::new(projected, data.n_rows(), self.shares.len()));
        data.with_features(features)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        let mut projected = vec![0.0; self.shares.len()];
        Box::new(move |row, out| {
            scoring::affine_row(&self.projection, row, &mut projected)?;
            out.set_numbers(0, projected.iter().copied())
        })
    }
}

saved_whole!(LdaProjectionModel, transformer, "woodhen.lda_projection");

impl fmt::Display for LdaProjectionModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = scoring::weight_table(&self.projection, &self.inputs, &self.names().to_vec());
        table.row(
            ["(share of separation)".into()]
                .into_iter()
                .chain(self.shares.iter().map(|&share| number(share))),
        );
        write!(f, "Discriminant projection on {}\n{table}", counted(self.shares.len(), "direction"))?;
        write_notes(f, &self.notes())
    }
}
