//! Clustering for [woodhen](https://docs.rs/woodhen).
//!
//! | To find | Use |
//! |---|---|
//! | Round groups of numbers, or of documents | [`KMeans`] |
//! | Groups around real rows, by any distance | [`KMedoids`] |
//! | Overlapping or stretched groups, with probabilities | [`GaussianMixture`] |
//! | Groups within groups | [`Hierarchical`] |
//! | Dense regions of any shape, and noise | [`Dbscan`] |
//! | How many groups there are | [`ChooseClusters`] |

mod choose;
mod dbscan;
mod hierarchy;
mod kmeans;
mod medoids;
mod mixture;
mod profile;
mod rows;

pub use choose::{ChooseClusters, ChooseClustersModel, Criterion};
pub use dbscan::{Dbscan, DbscanModel};
pub use hierarchy::{Dendrogram, Hierarchical, HierarchicalModel, Linkage, Merge};
pub use kmeans::{Geometry, KMeans, KMeansModel, register_passes};
pub use medoids::{KMedoids, KMedoidsModel};
pub use mixture::{Covariance, Covariances, GaussianMixture, GaussianMixtureModel};
pub use profile::{Profile, Typical};
use woodhen_core::Registry;

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::{
        ChooseClusters, Covariance, Dbscan, GaussianMixture, Hierarchical, KMeans, KMedoids, Linkage,
    };
}

/// Adds this crate's models to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
        .register::<ChooseClustersModel<woodhen_core::BoxedClusterModel>>()
        .register::<DbscanModel>()
        .register::<GaussianMixtureModel>()
        .register::<HierarchicalModel>()
        .register::<KMeansModel>()
        .register::<KMedoidsModel>()
}
