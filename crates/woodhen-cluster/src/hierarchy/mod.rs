//! Agglomerative hierarchical clustering.

mod agglomerate;
mod centres;
mod dendrogram;
mod early;
mod model;
mod pairs;

use std::fmt;

use agglomerate::Clusters;
use centres::Centres;
use dendrogram::Link;
pub use dendrogram::{Dendrogram, Merge};
use early::Groups;
pub use model::HierarchicalModel;
use pairs::Pairs;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Clusterer, DENSE_BUDGET_BYTES, Dataset, Dense, Distance, Error, ErrorKind, Matrix, Monitor, Result,
    Space, Training, display::number, settings,
};
use woodhen_kernels::{distance::Metric, neighbors::Index};

use crate::{
    Profile,
    rows::{Skipped, check_count, check_size},
};

const TASK: &str = "hierarchical clustering";

/// How far apart two clusters are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Linkage {
    /// The least distance between their rows. It follows long, thin shapes.
    Single,
    /// The greatest distance between their rows.
    Complete,
    /// The mean distance between their rows (UPGMA).
    Average,
    /// The mean of the distances from the two clusters that one was made of, whatever their sizes (WPGMA).
    Weighted,
    /// The distance between their means (UPGMC).
    Centroid,
    /// The distance between their midpoints, each halfway between those of its two parts (WPGMC).
    Median,
    /// The root of twice what merging adds to the sum of squares within clusters.
    Ward,
}

impl Linkage {
    /// Whether it is defined by points in Euclidean space. Its costs are then squares of heights.
    fn is_geometric(self) -> bool {
        matches!(self, Self::Centroid | Self::Median | Self::Ward)
    }
}

impl fmt::Display for Linkage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = format!("{self:?} linkage");
        f.pad(&if *self == Self::Ward { name } else { name.to_lowercase() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cut {
    Count(usize),
    Height(f64),
}

/// Merges the two nearest clusters again and again, from single rows to one cluster.
///
/// The setting that matters most is the [`Linkage`]. The whole [`Dendrogram`] is kept, so it can be cut
/// anywhere without refitting. `n` rows of `d` columns take about `O(n² d)` time, and far less for single
/// and Ward linkage on few columns. Single, Ward, centroid and median linkage take `O(n d)` memory; the
/// others take at most `4 n²` bytes, up to the [`memory_limit`](Self::memory_limit).
///
/// ```
/// use woodhen_cluster::{Hierarchical, Linkage};
/// use woodhen_core::{ClusterModel, Clusterer, Dataset};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [3.0], [10.0], [11.0], [30.0]])?;
/// let model = Hierarchical::new(Linkage::Average).clusters(3).fit(&data)?;
/// assert_eq!(model.assignments().sizes()?, [3, 2, 1]);
/// assert_eq!(model.dendrogram().cut_at_height(10.0)?.sizes()?, [5, 1]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Müllner (2011), "Modern hierarchical, agglomerative clustering algorithms".
#[derive(Clone, Debug, PartialEq)]
pub struct Hierarchical {
    linkage: Linkage,
    /// None if the data holds the distances.
    distance: Option<Distance>,
    cut: Cut,
    memory_limit: u64,
}

impl Hierarchical {
    /// An uncut tree by Euclidean distance.
    pub fn new(linkage: Linkage) -> Self {
        Self {
            linkage,
            distance: Some(Distance::Euclidean),
            cut: Cut::Count(1),
            memory_limit: DENSE_BUDGET_BYTES,
        }
    }

    /// The distance between rows. Ward, centroid and median linkage take only the Euclidean.
    pub fn distance(self, distance: Distance) -> Self {
        Self { distance: Some(distance), ..self }
    }

    /// Takes the data as a symmetric table of distances, with zeros on its diagonal. Ward, centroid and
    /// median linkage take them to be Euclidean.
    pub fn precomputed(self) -> Self {
        Self { distance: None, ..self }
    }

    /// Assigns the rows to exactly this many clusters; see [`Dendrogram::cut`].
    pub fn clusters(self, clusters: usize) -> Self {
        Self { cut: Cut::Count(clusters), ..self }
    }

    /// Assigns the rows by a cut at this height; see [`Dendrogram::cut_at_height`].
    pub fn height(self, height: f64) -> Self {
        Self { cut: Cut::Height(height), ..self }
    }

    /// The most bytes for the distances between all rows. The default, 4 GiB, allows 32,768 rows.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    fn check(&self, n_rows: usize) -> Result<()> {
        check_size(n_rows)?;
        match self.cut {
            Cut::Count(clusters) => check_count("Hierarchical::clusters", clusters, n_rows)?,
            Cut::Height(height) => settings::non_negative("Hierarchical::height", height)?,
        }
        let linkage = self.linkage;
        if let Some(distance) = self.distance
            && linkage.is_geometric()
            && !matches!(distance, Distance::Euclidean | Distance::Minkowski(2.0))
        {
            let cure = "use that, or average, complete, weighted or single linkage";
            return Err(Error::setting(format!(
                "{linkage} needs Euclidean distance, not {distance}; {cure}"
            )));
        }
        let needs_pairs = self.distance.is_none() || !(linkage.is_geometric() || linkage == Linkage::Single);
        if needs_pairs && Pairs::bytes(n_rows) > self.memory_limit as f64 {
            let [needed, limit] = [Pairs::bytes(n_rows), self.memory_limit as f64]
                .map(|bytes| number(bytes / f64::from(1 << 30)));
            let size = format!(
                "{linkage} on {n_rows} rows needs {needed} GiB of distances, over the limit of {limit} GiB"
            );
            let cure = "use Ward or single linkage on the rows themselves, cluster a sample, or raise `memory_limit`";
            return Err(Error::new(ErrorKind::Limit, format!("{size}; {cure}")));
        }
        Ok(())
    }

    /// Cuts the dendrogram of `training`, which holds the rows of `given` that count.
    fn model(
        &self,
        given: &Dataset,
        training: Training,
        dendrogram: Dendrogram,
    ) -> Result<HierarchicalModel> {
        let Training { data, inputs, .. } = training;
        let clusters = match self.cut {
            Cut::Count(clusters) => dendrogram.leaves_by_count(clusters)?,
            Cut::Height(height) => dendrogram.leaves_by_height(height)?,
        };
        let profile = || match self.distance {
            Some(_) => Profile::of(&data, &clusters),
            None => Ok(Profile::of_sizes(&clusters, data.weights())),
        };
        let (profile, assignments) = rayon::join(profile, || Skipped::of(given).spread(&clusters));
        let (linkage, distance) = (self.linkage, self.distance);
        Ok(HierarchicalModel { inputs, linkage, distance, dendrogram, assignments, profile: profile? })
    }

    fn links(&self, given: &Dataset, training: &Training) -> Result<Vec<Link>> {
        let (data, linkage) = (&training.data, self.linkage);
        let (n_rows, weights, monitor) = (data.n_rows(), data.weights(), data.monitor());
        let Some(distance) = self.distance else {
            let columns: Vec<usize> = Skipped::of(given).kept(n_rows).collect();
            let table = distance_table(data, given.n_rows(), &columns)?;
            let mut pairs = Pairs::given(n_rows, weights, linkage, monitor, |a, b| table.get(a, columns[b]))?;
            return self.agglomerate(&mut pairs, n_rows, monitor);
        };
        let (space, matrix) = Space::fit(distance, data)?;
        let metric = space.metric(&training.inputs);
        let groups = || Groups::new(&matrix, &metric, weights, linkage);
        // A table that is no more than a few times the size of the dense rows spares measuring them again.
        let is_wide =
            n_rows.div_ceil(8) <= data.n_columns() && Pairs::bytes(n_rows) <= self.memory_limit as f64;
        if linkage == Linkage::Single {
            spanning_links(matrix, metric, monitor)
        } else if !linkage.is_geometric() {
            pairwise_links(groups(), monitor)
        } else if is_wide {
            let mut pairs = Pairs::between(&groups(), &Vec::from_iter(0..n_rows as u32), monitor)?;
            self.agglomerate(&mut pairs, n_rows, monitor)
        } else {
            let rows = match matrix {
                Matrix::Dense(rows) => rows,
                Matrix::Sparse(_) => data.to_dense("reduce the columns with `TruncatedSvd`")?,
            };
            self.agglomerate(&mut Centres::new(rows, weights, linkage, monitor)?, n_rows, monitor)
        }
    }

    fn agglomerate(
        &self,
        clusters: &mut dyn Clusters,
        n_rows: usize,
        monitor: &Monitor,
    ) -> Result<Vec<Link>> {
        let task = monitor.task(TASK, n_rows - 1);
        let mut links;
        if matches!(self.linkage, Linkage::Centroid | Linkage::Median) {
            links = agglomerate::by_cheapest_pair(clusters, n_rows, monitor, &task)?;
        } else {
            links = agglomerate::by_mutual_neighbors(clusters, n_rows, monitor, &task)?;
            agglomerate::sort_by_height(&mut links);
        }
        if self.linkage.is_geometric() {
            links.iter_mut().for_each(|link| link.height = link.height.sqrt());
        }
        Ok(links)
    }
}

/// Merges what neighbours alone can settle, and the rest from a table of their costs.
fn pairwise_links(mut groups: Groups<'_>, monitor: &Monitor) -> Result<Vec<Link>> {
    let n_rows = groups.matrix.n_rows();
    let (task, mut links) = (monitor.task(TASK, n_rows - 1), Vec::new());
    if groups.list_neighbors(monitor)? {
        links = agglomerate::by_rounds(&mut groups, n_rows, monitor, &task)?;
    }
    let left: Vec<u32> =
        (0..n_rows as u32).filter(|&cluster| !groups.members[cluster as usize].is_empty()).collect();
    let later = agglomerate::by_mutual_neighbors(
        &mut Pairs::between(&groups, &left, monitor)?,
        left.len(),
        monitor,
        &task,
    )?;
    links.extend(later.into_iter().map(|link| Link { rows: link.rows.map(|at| left[at as usize]), ..link }));
    agglomerate::sort_by_height(&mut links);
    Ok(links)
}

/// Single linkage merges along the edges of a minimum spanning tree.
fn spanning_links(matrix: Matrix, metric: Metric, monitor: &Monitor) -> Result<Vec<Link>> {
    let task = monitor.task(TASK, 2 * matrix.n_rows());
    let edges = Index::watched(matrix, metric.clone(), monitor)?.spanning_tree(&task)?;
    if edges.last().is_some_and(|longest| longest.key == f64::MAX) {
        return Err(Error::unsquarable());
    }
    Ok(edges.into_iter().map(|edge| Link { rows: edge.rows, height: metric.distance(edge.key) }).collect())
}

/// Checks a user's distances. Row `i` of `data` is that of column `columns[i]`.
fn distance_table(data: &Dataset, size: usize, columns: &[usize]) -> Result<Dense> {
    if data.n_columns() != size {
        let shape = format!("precomputed distances must be square, not {size} x {}", data.n_columns());
        return Err(Error::data(format!("{shape}; give a column for each row")));
    }
    let table = data.to_dense("give the distances as a dense matrix")?;
    let fault = |(a, &own): (usize, &usize)| {
        if let Err(cancelled) = data.monitor().check() {
            return Some(cancelled);
        }
        columns.iter().enumerate().skip(a).find_map(|(b, &column)| {
            let (there, back) = (table.get(a, column), table.get(b, own));
            // Tables that were computed from products, or in single precision, are not quite symmetric.
            let fault = match there {
                _ if !(there.is_finite() && there >= 0.0) => {
                    "distances must be finite and not negative".into()
                }
                _ if a == b && there != 0.0 => "its distance from itself must be 0".into(),
                _ if (there - back).abs() <= 1e-5 * there => return None,
                _ => format!("the distance back is {back}; make the table symmetric"),
            };
            let error = Error::data(format!("{} holds {there}, but {fault}", data.describe_row(a)));
            Some(error.in_column(data.names().get(column)).with_value(there))
        })
    };
    columns.par_iter().enumerate().find_map_first(fault).map_or(Ok(table.clone()), Err)
}

impl Clusterer for Hierarchical {
    type Model = HierarchicalModel;

    fn fit(&self, given: &Dataset) -> Result<HierarchicalModel> {
        let training = Training::unsupervised(given)?;
        self.check(training.data.n_rows())?;
        let names = training
            .data
            .row_names()
            .map(|names| names.iter().map(|name| name.unwrap_or("").to_owned()).collect());
        // Inside the pool, each of the many short parallel steps need not wake a thread and wait for it.
        let links = rayon::scope(|_| self.links(given, &training))?;
        let dendrogram = Dendrogram::new(&links, Skipped::of(given), names);
        self.model(given, training, dendrogram)
    }

    /// Settings that differ only in their cut share a dendrogram.
    fn fit_after(
        &self,
        earlier: &Self,
        model: &HierarchicalModel,
        given: &Dataset,
    ) -> Result<HierarchicalModel> {
        if (self.linkage, self.distance) != (earlier.linkage, earlier.distance) {
            return self.fit(given);
        }
        let training = Training::unsupervised(given)?;
        self.check(training.data.n_rows())?;
        if training.data.n_rows() != model.dendrogram.n_leaves() {
            return self.fit(given);
        }
        self.model(given, training, model.dendrogram.clone())
    }
}
