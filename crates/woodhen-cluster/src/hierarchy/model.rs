//! A fitted hierarchy.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Assignments, ClusterModel, Distance, Loadable, Model, Registry, Result, Saved, Schema,
    display::{self, counted},
};

use super::{Dendrogram, Linkage};
use crate::Profile;

/// A fitted [`Hierarchical`](super::Hierarchical). Uncut, it assigns every row to cluster 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HierarchicalModel {
    pub(super) inputs: Schema,
    pub(super) linkage: Linkage,
    pub(super) distance: Option<Distance>,
    pub(super) dendrogram: Dendrogram,
    pub(super) assignments: Assignments,
    pub(super) profile: Profile,
}

impl HierarchicalModel {
    /// Every merge.
    pub fn dendrogram(&self) -> &Dendrogram {
        &self.dendrogram
    }

    /// Each cluster's size and typical row.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}

impl Model for HierarchicalModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl ClusterModel for HierarchicalModel {
    fn assignments(&self) -> &Assignments {
        &self.assignments
    }
}

impl Loadable for HierarchicalModel {
    const TAG: &'static str = "woodhen.hierarchical";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let assigned = model.assignments.len() - model.assignments.n_noise();
        saved.require(assigned == model.dendrogram.n_leaves(), "a cluster for each leaf")?;
        Ok(AnyModel::clusterer(model))
    }
}

impl fmt::Display for HierarchicalModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let distance = self.distance.map_or("precomputed distances".into(), |distance| distance.to_string());
        let clusters = counted(self.assignments.n_clusters(), "cluster");
        write!(f, "Hierarchical clustering: {clusters}, {}, {distance}\n{}", self.linkage, self.profile)?;
        if self.dendrogram.n_leaves() > 1 {
            write!(f, "\n\n{}", self.dendrogram)?;
        }
        display::write_notes(f, &self.notes())
    }
}
