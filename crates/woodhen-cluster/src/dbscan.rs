//! Clusters as dense regions.

use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Assignments, ClusterModel, Clusterer, Dataset, Distance, Loadable, Model, Monitor, Note,
    Registry, Result, Saved, Schema, Space, Training,
    display::{self, counted, number},
    settings,
};
use woodhen_kernels::{
    cluster::DisjointSets,
    neighbors::{Index, Neighbor, Queries, Reach},
    packed,
    weights::RowWeights,
};

use crate::{
    Profile,
    rows::{NONE, Skipped, check_size, number_by_first_row},
};

/// Weights are added as whole numbers of grains, with this many to a weight of 1.
const GRAINS: f64 = (1_u128 << 64) as f64;

/// Finds dense regions of any shape, and leaves the other rows as noise.
///
/// A *core* row has at least `min_points` rows, itself included, within the radius. Core rows within the
/// radius of each other share a cluster, and any other row joins its nearest core row in that reach. The
/// setting that matters most is the radius. Memory is linear in the rows, however many neighbours each
/// has; time is about `O(n log n)` on few columns and `O(n² d)` on many, plus the number of neighbours.
///
/// ```
/// use woodhen_cluster::Dbscan;
/// use woodhen_core::{ClusterModel, Clusterer, Dataset};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [2.0], [10.0], [11.0], [30.0]])?;
/// let model = Dbscan::new(1.5).min_points(2).fit(&data)?;
/// assert_eq!(model.assignments().as_slice(), [Some(0), Some(0), Some(0), Some(1), Some(1), None]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Ester, Kriegel, Sander and Xu (1996), "A density-based algorithm for discovering clusters in large
/// spatial databases with noise".
#[derive(Clone, Debug, PartialEq)]
pub struct Dbscan {
    radius: f64,
    min_points: usize,
    distance: Distance,
}

impl Dbscan {
    /// Rows at this Euclidean distance or less are neighbours.
    pub fn new(radius: f64) -> Self {
        Self { radius, min_points: 5, distance: Distance::Euclidean }
    }

    /// The rows, or their total weight, that make a core row. The default is 5.
    pub fn min_points(self, min_points: usize) -> Self {
        Self { min_points, ..self }
    }

    /// The distance between rows.
    pub fn distance(self, distance: Distance) -> Self {
        Self { distance, ..self }
    }

    /// Each row's cluster, by some row's number, and whether it is a core row.
    fn search(
        &self,
        index: &Index,
        weights: Option<&[f64]>,
        monitor: &Monitor,
    ) -> Result<(Vec<u32>, Vec<bool>)> {
        let (matrix, reach) = (index.matrix(), Reach::Within(self.radius));
        let n_rows = matrix.n_rows();
        // Searches report a set of identical rows by its first, which does the work for all.
        let mut masses = weights.written_out(n_rows);
        for group in index.groups() {
            masses[group[0] as usize] =
                group.iter().map(|&row| std::mem::take(&mut masses[row as usize])).sum();
        }
        let rows: Vec<u32> = (0..n_rows as u32).filter(|&row| masses[row as usize] > 0.0).collect();
        // Neighbours come in no fixed order, which would show in a sum of floats.
        let grains: Option<Vec<u128>> =
            weights.map(|_| masses.iter().map(|mass| (mass * GRAINS).round() as u128).collect());
        let (task, sets) = (monitor.task("DBSCAN", 2 * rows.len()), DisjointSets::new(n_rows));
        let cores: Vec<AtomicBool> = (0..n_rows).map(|_| AtomicBool::new(false)).collect();
        let is_core = |neighbor: &&Neighbor| cores[neighbor.row as usize].load(SeqCst);
        let may_border = index.map(Queries::rows_of(matrix, &rows), reach, &task, |query, found| {
            let row = rows[query];
            let mass = match &grains {
                None => found.iter().map(|neighbor| neighbor.copies).sum::<u32>().into(),
                Some(grains) => {
                    let each = found.iter().map(|neighbor| grains[neighbor.row as usize]);
                    each.fold(0, u128::saturating_add) as f64 / GRAINS
                }
            };
            if mass < self.min_points as f64 {
                return found.len() > 1;
            }
            // Each core row says so before it looks, so of two neighbours at least one sees the other.
            cores[row as usize].store(true, SeqCst);
            let mut own = row;
            for neighbor in found.iter().filter(is_core) {
                let theirs = sets.find(neighbor.row);
                if theirs != own {
                    own = sets.join(own, theirs).map_or(theirs, |[least, _]| least);
                }
            }
            false
        })?;
        let edge: Vec<u32> =
            rows.iter().zip(may_border).filter(|(_, may)| *may).map(|(&row, _)| row).collect();
        let nearest_cores = index.map(Queries::rows_of(matrix, &edge), reach, &task, |_, found| {
            found.iter().filter(is_core).map(|neighbor| (neighbor.key.to_bits(), neighbor.row)).min()
        })?;
        let mut cores: Vec<bool> = cores.into_iter().map(AtomicBool::into_inner).collect();
        let mut clusters: Vec<u32> =
            (0..).zip(&cores).map(|(row, &core)| if core { sets.find(row) } else { NONE }).collect();
        for (&row, nearest) in edge.iter().zip(nearest_cores) {
            clusters[row as usize] = nearest.map_or(NONE, |(_, core)| sets.find(core));
        }
        for (first, copy) in
            index.groups().flat_map(|group| group.iter().map(|&copy| (group[0] as usize, copy as usize)))
        {
            (clusters[copy], cores[copy]) = (clusters[first], cores[first]);
        }
        Ok((clusters, cores))
    }
}

impl Clusterer for Dbscan {
    type Model = DbscanModel;

    fn fit(&self, given: &Dataset) -> Result<DbscanModel> {
        settings::positive("the radius of Dbscan", self.radius)?;
        settings::at_least("Dbscan::min_points", self.min_points, 1)?;
        let Training { data, inputs, .. } = Training::unsupervised(given)?;
        check_size(data.n_rows())?;
        let (space, matrix) = Space::fit(self.distance, &data)?;
        let index = Index::watched(matrix, space.metric(&inputs), data.monitor())?;
        let (mut clusters, cores) = self.search(&index, data.weights(), data.monitor())?;
        number_by_first_row(&mut clusters, data.n_rows());
        let skipped = Skipped::of(given);
        Ok(DbscanModel {
            inputs,
            radius: self.radius,
            min_points: self.min_points,
            distance: self.distance,
            assignments: skipped.spread(&clusters),
            cores: skipped
                .kept(cores.len())
                .zip(cores)
                .filter(|(_, core)| *core)
                .map(|(row, _)| row as u64)
                .collect(),
            profile: Profile::of(&data, &clusters)?,
        })
    }
}

/// A fitted [`Dbscan`]. Clusters are numbered in order of their first rows, and noise is `None`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DbscanModel {
    inputs: Schema,
    radius: f64,
    min_points: usize,
    distance: Distance,
    assignments: Assignments,
    #[serde(with = "packed")]
    cores: Vec<u64>,
    profile: Profile,
}

impl DbscanModel {
    /// The places of the core rows in the training data, ascending.
    pub fn core_rows(&self) -> impl ExactSizeIterator<Item = usize> {
        self.cores.iter().map(|&row| row as usize)
    }

    /// Each cluster's size and typical row.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}

impl Model for DbscanModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        let note = || Note::Other("every row is noise; raise the radius or lower `min_points`".into());
        self.cores.is_empty().then(note).into_iter().collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl ClusterModel for DbscanModel {
    fn assignments(&self) -> &Assignments {
        &self.assignments
    }
}

impl Loadable for DbscanModel {
    const TAG: &'static str = "woodhen.dbscan";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        saved.require(
            model.core_rows().all(|row| row < model.assignments.len()),
            "core rows among the rows",
        )?;
        Ok(AnyModel::clusterer(model))
    }
}

impl fmt::Display for DbscanModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (clusters, points) =
            (counted(self.assignments.n_clusters(), "cluster"), counted(self.min_points, "row"));
        write!(
            f,
            "DBSCAN: {clusters}, {points} within {} by {}\n{}",
            number(self.radius),
            self.distance,
            self.profile
        )?;
        display::write_notes(f, &self.notes())
    }
}
