//! A fitted k-means.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Assigner, Assignments, ClusterModel, Dataset, Dense, Loadable, Model, Note, Registry, Result,
    Saved, Schema, Training,
    display::{self, counted, number},
    ndarray::ArrayView2,
};
use woodhen_kernels::matrix::Floats;

use super::{Geometry, Points, Run};
use crate::{
    Profile,
    rows::{Skipped, unused_clusters},
};

/// A fitted [`KMeans`](super::KMeans). A row's cluster is its nearest centroid, and of several the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KMeansModel {
    inputs: Schema,
    geometry: Geometry,
    centroids: Dense,
    assignments: Assignments,
    profile: Profile,
    inertia: f64,
    iterations: usize,
    converged: bool,
}

fn cells(centroids: &Dense) -> &[f64] {
    match centroids.values() {
        Floats::F64(values) => values,
        Floats::F32(_) => unreachable!("centroids are made, and loaded, only as f64"),
    }
}

impl KMeansModel {
    pub(super) fn new(training: Training, skipped: &Skipped, geometry: Geometry, run: Run) -> Self {
        let Run { centroids, labels, inertia, iterations, converged } = run;
        let (assignments, profile) = rayon::join(
            || skipped.spread(&labels),
            || {
                Profile::of_sizes(&labels, training.data.weights())
                    .with_means(&training.inputs, cells(&centroids))
            },
        );
        Self {
            inputs: training.inputs,
            geometry,
            centroids,
            assignments,
            profile,
            inertia,
            iterations,
            converged,
        }
    }

    /// `sizes` holds the rows and the weight of each cluster.
    pub(super) fn without_assignments(
        inputs: Schema,
        geometry: Geometry,
        run: Run,
        sizes: &[(usize, f64)],
    ) -> Self {
        let Run { centroids, inertia, iterations, converged, .. } = run;
        let profile = Profile::of_totals(sizes, 0, sizes.iter().map(|size| size.1).sum())
            .with_means(&inputs, cells(&centroids));
        let assignments = Skipped::default().spread(&[]);
        Self { inputs, geometry, centroids, assignments, profile, inertia, iterations, converged }
    }

    /// A row for each cluster.
    pub fn centroids(&self) -> ArrayView2<'_, f64> {
        let shape = (self.centroids.n_rows(), self.centroids.n_columns());
        ArrayView2::from_shape(shape, cells(&self.centroids)).expect("a matrix fills its shape")
    }

    /// The weighted sum of the training rows' costs; see [`Geometry`].
    pub fn inertia(&self) -> f64 {
        self.inertia
    }

    /// The iterations that the best start ran.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Whether it stopped before its limit of iterations.
    pub fn converged(&self) -> bool {
        self.converged
    }

    /// Each cluster's size and centroid.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}

impl Model for KMeansModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        let unfinished = (!self.converged).then(|| Note::NotConverged {
            model: "k-means".into(),
            iterations: self.iterations,
            cure: "raise `max_iter` or `tolerance`".into(),
        });
        unfinished.into_iter().chain(unused_clusters(&self.profile, self.centroids.n_rows())).collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl ClusterModel for KMeansModel {
    fn assignments(&self) -> &Assignments {
        &self.assignments
    }

    fn try_assign(&self, data: &Dataset) -> Result<Assignments> {
        let data = self.inputs.align(data)?;
        let points = Points::new(data.finite_matrix()?, None, self.geometry)?;
        let mut tracker = points.search.tracker();
        tracker.update(&self.centroids, data.monitor())?;
        // A row so far away that its keys overflow has no nearest centroid.
        points.inertia(&self.centroids, tracker.labels())?;
        Ok(Skipped::default().spread(tracker.labels()))
    }
}

impl Assigner for KMeansModel {}

impl Loadable for KMeansModel {
    const TAG: &'static str = "woodhen.kmeans";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let (centroids, width) = (&model.centroids, model.inputs.n_columns());
        let fits = centroids.n_rows() > 0 && width > 0 && centroids.n_columns() == width;
        let is_sound = !centroids.is_f32() && centroids.first_non_finite().is_none();
        saved.require(fits && is_sound, "finite centroids as wide as the inputs")?;
        Ok(AnyModel::clusterer(model))
    }
}

impl fmt::Display for KMeansModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.geometry == Geometry::Cosine { "Cosine k-means" } else { "k-means" };
        let (clusters, iterations) =
            (counted(self.centroids.n_rows(), "cluster"), counted(self.iterations, "iteration"));
        write!(f, "{name}: {clusters}, inertia {}, {iterations}\n{}", number(self.inertia), self.profile)?;
        display::write_notes(f, &self.notes())
    }
}
