use std::fmt::Debug;

use crate::{
    BoxedTransformer, ColumnRef, Dataset, Model, OnColumns, Result, RowTransformer, Source,
    passes::needs_all_rows, serve,
};

/// Settings that fit a [`TransformerModel`]. Only [`fit`](Self::fit) is required.
pub trait Transformer: Clone + Debug + Send + Sync + 'static {
    /// What fitting makes.
    type Model: TransformerModel;

    /// Learns what it needs from `data`.
    fn fit(&self, data: &Dataset) -> Result<Self::Model>;

    /// As [`fit`](Self::fit), on rows that are read batch by batch. The default refuses; see
    /// [`passes`](crate::passes) to override it.
    fn fit_in_passes(&self, _source: &Source) -> Result<Self::Model> {
        Err(needs_all_rows(self))
    }

    /// The model, and `data` as the next step should learn from it. Pipelines call this. Override it
    /// if one pass is cheaper than two, or if training rows need other treatment, as in cross-fitting.
    fn fit_and_transform(&self, data: &Dataset) -> Result<(Self::Model, Dataset)> {
        let model = self.fit(data)?;
        let transformed = model.transform(data)?;
        Ok((model, transformed))
    }

    /// Fits on `data` and transforms it.
    fn fit_transform(&self, data: &Dataset) -> Result<Dataset> {
        Ok(self.fit_and_transform(data)?.1)
    }

    /// Whether `other` always fits the same model, so that pipelines can share this step in a search.
    fn same_as(&self, _other: &Self) -> bool {
        false
    }

    /// Limits this step to some columns, and passes the others through.
    fn on<C: Into<ColumnRef>>(self, columns: impl IntoIterator<Item = C>) -> OnColumns<Self> {
        OnColumns::new(self, columns)
    }

    /// Erases the type, so that different transformers can share a list.
    fn boxed(self) -> BoxedTransformer {
        BoxedTransformer::new(self)
    }
}

/// A fitted transformer. Only [`transform`](Self::transform) is required.
pub trait TransformerModel: Model {
    /// The same rows with new features, and the same target, weights, groups and row names.
    fn transform(&self, data: &Dataset) -> Result<Dataset>;

    /// The one-row routine that a pipeline's scorer calls. The default allocates on each call.
    fn row_transformer(&self) -> RowTransformer<'_> {
        serve::transform_as_table(self)
    }
}
