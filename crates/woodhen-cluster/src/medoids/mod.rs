//! k-medoids.

mod swap;

use std::fmt;

use serde::{Deserialize, Serialize};
use swap::Rows;
use woodhen_core::{
    AnyModel, Assigner, Assignments, ClusterModel, Clusterer, Dataset, Distance, Loadable, Matrix, Model,
    Note, Registry, Result, RowAssigner, Saved, Schema, Space, Training, check_dense_budget,
    display::{self, counted, listed, number},
    random, settings,
};
use woodhen_kernels::neighbors::{CentreFinder, Index, Reach, nearest_centres};

use crate::{
    Profile,
    rows::{Skipped, StoredCells, check_count, check_size, unused_clusters},
};

/// Groups rows around `k` of the rows themselves, by any distance.
///
/// It swaps medoids for other rows until no single swap lowers the weighted sum of distances from each row
/// to its medoid. The setting that matters most is the [`Distance`]: Gower's takes categories and missing
/// cells. With `n` rows of `d` columns each of a few passes takes `O(n² d)` time, whatever `k` is. No table
/// of all distances is kept, so memory is `O(n (d + k))`.
///
/// ```
/// use woodhen_cluster::KMedoids;
/// use woodhen_core::{Clusterer, Dataset, Distance};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [3.0], [10.0], [11.0], [14.0]])?;
/// let model = KMedoids::new(2).distance(Distance::Manhattan).fit(&data)?;
/// assert_eq!((model.medoid_rows(), model.cost()), (&[1, 4][..], 7.0));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Schubert and Rousseeuw (2021), "Fast and eager k-medoids clustering".
#[derive(Clone, Debug, PartialEq)]
pub struct KMedoids {
    k: usize,
    distance: Distance,
    restarts: usize,
    max_iter: usize,
    seed: u64,
}

impl KMedoids {
    /// `k` clusters by Euclidean distance.
    pub fn new(k: usize) -> Self {
        Self { k, distance: Distance::Euclidean, restarts: 1, max_iter: 100, seed: 0 }
    }

    /// The distance between rows.
    pub fn distance(self, distance: Distance) -> Self {
        Self { distance, ..self }
    }

    /// How many times to start, keeping the result of least cost. The default is 1.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts, ..self }
    }

    /// The most passes over the rows in one start. The default is 100.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { max_iter, ..self }
    }

    /// The seed of the starts.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl Clusterer for KMedoids {
    type Model = KMedoidsModel;

    fn fit(&self, given: &Dataset) -> Result<KMedoidsModel> {
        let Training { data, inputs, .. } = Training::unsupervised(given)?;
        check_size(data.n_rows())?;
        check_count("the k of KMedoids", self.k, data.n_rows())?;
        settings::at_least("KMedoids::restarts", self.restarts, 1)?;
        settings::at_least("KMedoids::max_iter", self.max_iter, 1)?;
        check_dense_budget(
            data.n_rows(),
            self.k,
            "use fewer clusters, or cluster a sample and `assign` the rest",
        )?;
        let (space, matrix) = Space::fit(self.distance, &data)?;
        let rows = Rows::new(&matrix, space.metric(&inputs), data.weights(), data.monitor())?;
        let task = data.monitor().task("k-medoids", self.restarts.saturating_mul(self.max_iter));
        let run = |restart: usize| {
            rows.run(self.k, self.max_iter, &mut random::stream(self.seed, restart as u64), &task)
        };
        let mut best = run(0)?;
        for restart in 1..self.restarts {
            best = std::cmp::min_by(best, run(restart)?, |a, b| a.cost.total_cmp(&b.cost));
        }
        let skipped = Skipped::of(given);
        let places: Vec<usize> = skipped.kept(data.n_rows()).collect();
        let medoids = data.select_rows(best.medoids.iter().copied())?;
        Ok(KMedoidsModel {
            inputs,
            medoid_rows: best.medoids.iter().map(|&row| places[row]).collect(),
            medoid_names: medoids
                .row_names()
                .map(|names| names.iter().map(|name| name.unwrap_or("").into()).collect()),
            medoids: space.matrix(&medoids)?,
            space,
            assignments: skipped.spread(&best.clusters),
            profile: Profile::of(&data, &best.clusters)?,
            cost: best.cost,
            iterations: best.passes,
            converged: best.converged,
        })
    }
}

/// A fitted [`KMedoids`]. A row's cluster is its nearest medoid, and of several the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KMedoidsModel {
    inputs: Schema,
    space: Space,
    medoids: Matrix,
    medoid_rows: Vec<usize>,
    medoid_names: Option<Vec<String>>,
    assignments: Assignments,
    profile: Profile,
    cost: f64,
    iterations: usize,
    converged: bool,
}

impl KMedoidsModel {
    /// The place of each cluster's medoid in the training data. They ascend.
    pub fn medoid_rows(&self) -> &[usize] {
        &self.medoid_rows
    }

    /// The weighted sum of the training rows' distances from their medoids.
    pub fn cost(&self) -> f64 {
        self.cost
    }

    /// The passes over the rows that the best start ran.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Whether it reached medoids that no single swap improves.
    pub fn converged(&self) -> bool {
        self.converged
    }

    /// Each cluster's size and typical row.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}

impl Model for KMedoidsModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        let unfinished = (!self.converged).then(|| Note::NotConverged {
            model: "k-medoids".into(),
            iterations: self.iterations,
            cure: "raise `max_iter`".into(),
        });
        unfinished.into_iter().chain(unused_clusters(&self.profile, self.medoid_rows.len())).collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl ClusterModel for KMedoidsModel {
    fn assignments(&self) -> &Assignments {
        &self.assignments
    }

    fn try_assign(&self, data: &Dataset) -> Result<Assignments> {
        /// With more medoids, an index of them repays its making.
        const FEW: usize = 128;
        let (rows, metric) = (self.space.matrix(&self.inputs.align(data)?)?, self.space.metric(&self.inputs));
        if let (Matrix::Dense(_), Matrix::Dense(medoids)) = (&rows, &self.medoids)
            && medoids.n_rows() <= FEW
            && let Some(labels) = nearest_centres(&rows, medoids, &metric, data.monitor())?
        {
            return Ok(Skipped::default().spread(&labels));
        }
        let index = Index::new(self.medoids.clone(), metric);
        let first = |_, found: &[woodhen_kernels::neighbors::Neighbor]| {
            found.first().map(|nearest| nearest.row as usize)
        };
        Ok(index.map(&rows, Reach::Nearest(1), data.monitor(), first)?.into_iter().collect())
    }

    fn row_assigner(&self) -> RowAssigner<'_> {
        let (metric, width) = (self.space.metric(&self.inputs), self.inputs.n_columns());
        match &self.medoids {
            Matrix::Dense(medoids) => {
                let mut finder = CentreFinder::new(medoids, metric);
                Box::new(move |row| {
                    self.space.check_row(row)?;
                    Ok(Some(finder.of_dense(row.numbers()).unwrap_or(0) as usize))
                })
            }
            Matrix::Sparse(medoids) => {
                let mut stored = StoredCells::new(width);
                Box::new(move |row| {
                    self.space.check_row(row)?;
                    let cells = stored.of(row);
                    // Keys are never negative, so their bits are in their order.
                    let key =
                        |&medoid: &usize| metric.sparse_key(cells, medoids.row(medoid), width).to_bits();
                    Ok((0..medoids.n_rows()).min_by_key(key))
                })
            }
        }
    }
}

impl Assigner for KMedoidsModel {}

impl Loadable for KMedoidsModel {
    const TAG: &'static str = "woodhen.kmedoids";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let counts_agree = model.medoids.n_rows() == model.medoid_rows.len() && !model.medoid_rows.is_empty();
        let fits = model.inputs.n_columns() > 0 && model.space.suits(&model.inputs, &model.medoids);
        saved.require(counts_agree && fits, "medoids that suit the columns")?;
        saved.require(
            model.medoid_rows.iter().all(|&row| row < model.assignments.len()),
            "medoids among the rows",
        )?;
        Ok(AnyModel::clusterer(model))
    }
}

impl fmt::Display for KMedoidsModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (clusters, distance) = (counted(self.medoid_rows.len(), "cluster"), self.space.distance());
        writeln!(f, "k-medoids: {clusters}, total {distance} {}", number(self.cost))?;
        let medoids = match &self.medoid_names {
            Some(names) => listed(names),
            None => {
                format!("rows {}", listed(self.medoid_rows.iter().map(usize::to_string)).replace('"', ""))
            }
        };
        write!(f, "Medoids: {medoids}\n{}", self.profile)?;
        display::write_notes(f, &self.notes())
    }
}
