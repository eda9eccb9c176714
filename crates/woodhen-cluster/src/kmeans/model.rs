//! A fitted k-means.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Assigner, Assignments, ClusterModel, Dataset, Dense, Error, Loadable, Model, Note, Registry,
    Result, RowAssigner, Saved, Schema, Training,
    display::{self, counted, number},
    ndarray::ArrayView2,
};
use woodhen_kernels::{matrix::Floats, neighbors::CentreFinder};

use super::{Geometry, Points, Run, points::unit_scale};
use crate::{
    Profile,
    rows::{Skipped, StoredCells, unused_clusters},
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
        let matrix = data.matrix()?;
        // A missing or infinite cell always leaves its row with no centroid, so it is looked for only then.
        let labels = Points::new(matrix.clone(), None, self.geometry)
            .and_then(|points| points.nearest(&self.centroids, data.monitor()))
            .or_else(|error| data.check_finite(&matrix).and(Err(error)))?;
        Ok(Skipped::default().spread(&labels))
    }

    fn row_assigner(&self) -> RowAssigner<'_> {
        let mut finder = CentreFinder::new(&self.centroids, self.geometry.metric());
        let mut stored = StoredCells::new(self.inputs.n_columns());
        Box::new(move |row| {
            // A row that was given sparsely is measured as it would be in a sparse table.
            let most_stored = row.non_zero().size_hint().1.unwrap_or(usize::MAX);
            let (values, found) = if most_stored < row.numbers().len() / 8 {
                let cells = stored.of(row);
                (cells.1, finder.of_sparse(cells))
            } else {
                (row.numbers(), finder.of_dense(row.numbers()))
            };
            match found.filter(|_| self.geometry == Geometry::Euclidean || unit_scale(values).is_ok()) {
                Some(cluster) => Ok(Some(cluster as usize)),
                None => row.finite_numbers().and(Err(Error::unsquarable())),
            }
        })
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
