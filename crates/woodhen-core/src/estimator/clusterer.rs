use std::fmt::Debug;

use crate::{
    Assignments, BoxedClusterer, ClusterScorer, Dataset, Error, ErrorKind, Model, Result, RowAssigner,
    Source, passes::needs_all_rows, serve,
};

/// Settings that fit a [`ClusterModel`].
pub trait Clusterer: Clone + Debug + Send + Sync + 'static {
    /// What fitting makes.
    type Model: ClusterModel;

    /// Groups the rows of `data`. Its target, if it has one, is not used.
    fn fit(&self, data: &Dataset) -> Result<Self::Model>;

    /// [`fit`](Self::fit), given the `model` that `earlier` settings made of the same `data`. Override it if
    /// some of that work can be kept. The result must be that of `fit`.
    fn fit_after(&self, _earlier: &Self, _model: &Self::Model, data: &Dataset) -> Result<Self::Model> {
        self.fit(data)
    }

    /// As [`fit`](Self::fit), on rows that are read batch by batch. The default refuses; see
    /// [`passes`](crate::passes) to override it.
    fn fit_in_passes(&self, _source: &Source) -> Result<Self::Model> {
        Err(needs_all_rows(self))
    }

    /// Erases the type, so that different clusterers can share a list.
    fn boxed(self) -> BoxedClusterer {
        BoxedClusterer::new(self)
    }
}

/// A fitted clustering.
pub trait ClusterModel: Model {
    /// The cluster of each row that it was fitted on.
    fn assignments(&self) -> &Assignments;

    /// The rule behind [`Assigner::assign`]. A model that has one overrides this and implements
    /// [`Assigner`]; the default refuses.
    fn try_assign(&self, _data: &Dataset) -> Result<Assignments> {
        let name = std::any::type_name::<Self>();
        let message = format!("`{name}` has no rule for new rows; fit a classifier to its assignments");
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The one-row routine behind [`Assigner::scorer`]. The default allocates on each call.
    fn row_assigner(&self) -> RowAssigner<'_> {
        serve::assign_as_table(self)
    }
}

/// A clustering that has a natural rule for new rows.
pub trait Assigner: ClusterModel {
    /// The cluster of each row of `data`.
    fn assign(&self, data: &Dataset) -> Result<Assignments> {
        self.try_assign(data)
    }

    /// Places one row at a time. With the built-in models a call uses no allocation and no threads.
    fn scorer(&self) -> ClusterScorer<'_> {
        ClusterScorer::new(self.inputs(), self.row_assigner())
    }
}
