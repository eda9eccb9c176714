//! What the clusters are like, for a person to read.

use std::{cmp::Reverse, fmt, ops::Range};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Assignments, Block, Categorical, ClassScores, Dataset, Kind, Matrix, Names, Result, Schema,
    display::{Table, counted, number},
};
use woodhen_kernels::{
    moments::{Moments, Rows},
    weights::RowWeights,
};

use crate::rows::{NONE, Skipped};

/// Clusters that are printed side by side.
const BAND: usize = 8;

/// What a column typically holds in one cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Typical {
    /// The weighted mean of the numbers that are present.
    Mean(f64),
    /// The commonest category, and its share of the cells that are present.
    Commonest(String, f64),
    /// Every cell is missing.
    Missing,
}

impl fmt::Display for Typical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean(mean) => f.write_str(&number(*mean)),
            Self::Commonest(name, share) => write!(f, "{name:.24} ({:.0}%)", 100.0 * share),
            Self::Missing => f.write_str("missing"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Described {
    cluster: usize,
    rows: usize,
    share: f64,
    cells: Vec<Typical>,
}

/// The size of each cluster, with the mean or commonest category of each column. Models print theirs.
///
/// It covers the [`MAX_CLUSTERS`](Self::MAX_CLUSTERS) largest clusters. Of more than
/// [`MAX_COLUMNS`](Self::MAX_COLUMNS) columns it keeps the categorical ones, then those whose means
/// differ most between clusters. Make one yourself to see a pipeline's clusters in the original units.
///
/// ```
/// use woodhen_cluster::{Profile, Typical};
/// use woodhen_core::{Column, Dataset};
///
/// let data = Dataset::from_columns([("mass", Column::numeric([1.0, 3.0, 10.0]))])?;
/// let profile = Profile::new(&data, &[0, 0, 1].into_iter().collect())?;
/// assert_eq!(profile.typical(0, "mass"), Some(&Typical::Mean(2.0)));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    columns: Vec<String>,
    clusters: Vec<Described>,
    other_columns: usize,
    other_clusters: usize,
    noise: usize,
}

impl Profile {
    /// The most clusters that are described.
    pub const MAX_CLUSTERS: usize = 64;
    /// The most columns that are described.
    pub const MAX_COLUMNS: usize = 30;

    /// Describes the rows of `data`, which has one for each of `assignments`. Text is left out.
    pub fn new(data: &Dataset, assignments: &Assignments) -> Result<Self> {
        let clusters = Skipped::gather(data, assignments)?;
        crate::rows::check_count("the number of clusters", assignments.n_clusters().max(1), data.n_rows())?;
        Self::of(&data.weighted_rows()?, &clusters)
    }

    /// The sizes alone.
    pub(crate) fn of_sizes(clusters: &[u32], weights: Option<&[f64]>) -> Self {
        let (mut sizes, mut noise) = (Vec::<(usize, f64)>::new(), 0);
        for (row, &cluster) in clusters.iter().enumerate() {
            if cluster == NONE {
                noise += 1;
                continue;
            }
            if cluster as usize >= sizes.len() {
                sizes.resize(cluster as usize + 1, (0, 0.0));
            }
            let size = &mut sizes[cluster as usize];
            *size = (size.0 + 1, size.1 + weights.of_row(row));
        }
        let total = weights.total(clusters.len());
        Self::of_totals(&sizes, noise, total)
    }

    /// From the rows and the weight of each cluster, the rows in none, and the weight of all.
    pub(crate) fn of_totals(sizes: &[(usize, f64)], noise: usize, total: f64) -> Self {
        let mut shown: Vec<usize> = (0..sizes.len()).filter(|&cluster| sizes[cluster].0 > 0).collect();
        let other_clusters = shown.len().saturating_sub(Self::MAX_CLUSTERS);
        shown.sort_by_key(|&cluster| Reverse(sizes[cluster].0));
        shown.truncate(Self::MAX_CLUSTERS);
        shown.sort_unstable();
        let describe = |cluster: usize| {
            let (rows, weight) = sizes[cluster];
            Described { cluster, rows, share: weight / total, cells: vec![] }
        };
        let clusters = shown.into_iter().map(describe).collect();
        Self { columns: vec![], clusters, other_columns: 0, other_clusters, noise }
    }

    /// For a model that already knows the row-major mean of each cluster.
    pub(crate) fn with_means(self, inputs: &Schema, means: &[f64]) -> Self {
        let width = inputs.n_columns();
        let starts: Vec<usize> = self.clusters.iter().map(|shown| shown.cluster * width).collect();
        let mean = |shown: usize| means[starts[shown]..][..width].to_vec();
        self.with_columns(inputs.names(), &[], &[], mean, |_, _| Typical::Missing)
    }

    pub(crate) fn of(data: &Dataset, clusters: &[u32]) -> Result<Self> {
        let sizes = Self::of_sizes(clusters, data.weights());
        let mut members = vec![Vec::new(); sizes.clusters.len()];
        for (row, &cluster) in clusters.iter().enumerate() {
            if let Ok(shown) = sizes.clusters.binary_search_by_key(&(cluster as usize), |shown| shown.cluster)
            {
                members[shown].push(row);
            }
        }
        let mut numbers: Vec<(Range<usize>, Matrix)> = Vec::new();
        let (mut categorical, mut categories) = (Vec::new(), Vec::new());
        for (columns, block) in data.watched_blocks()? {
            match block {
                Block::Dense(matrix) => numbers.push((columns, matrix.into())),
                Block::Sparse(matrix) => numbers.push((columns, matrix.into())),
                Block::Categorical(cells) => {
                    categorical.push(columns.start);
                    categories.push(cells);
                }
                Block::Text(_) => {}
            }
        }
        let means = |shown: usize| {
            let mut means = vec![f64::NAN; data.n_columns()];
            for (columns, matrix) in &numbers {
                let rows = Rows::only(&members[shown]).weighted(data.weights());
                let Ok(moments) = Moments::watched(matrix, rows, data.monitor()) else { break };
                means[columns.clone()].copy_from_slice(&moments.means());
            }
            means
        };
        let texts =
            Vec::from_iter(data.non_numeric().filter(|entry| entry.1 == Kind::Text).map(|entry| entry.0));
        let profile = sizes.with_columns(data.names(), &texts, &categorical, means, |shown, at| {
            commonest(&categories[at], &members[shown], data.weights())
        });
        // Cancelling leaves means out.
        data.monitor().check().map(|()| profile)
    }

    /// `means` and `commonest` take a position among the described clusters, and the latter one among
    /// the `categorical` columns too.
    fn with_columns(
        mut self,
        names: &Names,
        texts: &[usize],
        categorical: &[usize],
        means: impl Fn(usize) -> Vec<f64> + Sync,
        commonest: impl Fn(usize, usize) -> Typical + Sync,
    ) -> Self {
        let mut columns: Vec<usize> =
            (0..names.len()).filter(|column| texts.binary_search(column).is_err()).collect();
        if columns.len() > Self::MAX_COLUMNS {
            let mut spreads = self.spreads(names.len(), &means);
            categorical.iter().for_each(|&column| spreads[column] = f64::INFINITY);
            let wider = |a: &usize, b: &usize| spreads[*b].total_cmp(&spreads[*a]).then(a.cmp(b));
            columns.select_nth_unstable_by(Self::MAX_COLUMNS, wider);
            columns.truncate(Self::MAX_COLUMNS);
            columns.sort_unstable();
        }
        self.clusters.par_iter_mut().enumerate().for_each(|(shown, described)| {
            let means = means(shown);
            let cell = |column: &usize| match categorical.binary_search(column) {
                Ok(at) => commonest(shown, at),
                Err(_) if means[*column].is_nan() => Typical::Missing,
                Err(_) => Typical::Mean(means[*column]),
            };
            described.cells = columns.iter().map(cell).collect();
        });
        self.other_columns = names.len() - columns.len();
        self.columns = columns.into_iter().map(|column| names.get(column).into_owned()).collect();
        self
    }

    /// How widely each column's mean varies between clusters, holding one cluster's means at a time.
    fn spreads(&self, width: usize, means: impl Fn(usize) -> Vec<f64>) -> Vec<f64> {
        let mut running = vec![(0.0, 0.0, 0.0); width];
        for (shown, described) in self.clusters.iter().enumerate() {
            let present = running.iter_mut().zip(means(shown)).filter(|(_, mean)| mean.is_finite());
            for ((weight, centre, spread), mean) in present {
                let step = mean - *centre;
                *weight += described.share;
                *centre += step * (described.share / *weight);
                *spread += described.share * step * (mean - *centre);
            }
        }
        running.into_iter().map(|(_, _, spread)| spread).collect()
    }

    /// How many clusters have rows.
    pub(crate) fn n_clusters(&self) -> usize {
        self.clusters.len().saturating_add(self.other_clusters)
    }

    /// The names of the columns that are described.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// What a column typically holds in a cluster, if both are described.
    pub fn typical(&self, cluster: usize, column: &str) -> Option<&Typical> {
        let described = self.clusters.iter().find(|described| described.cluster == cluster)?;
        described.cells.get(self.columns.iter().position(|name| name == column)?)
    }
}

fn commonest(cells: &Categorical, rows: &[usize], weights: Option<&[f64]>) -> Typical {
    let totals = cells.totals(rows.iter().copied(), weights);
    let (top, present) = (ClassScores::top(&totals), totals.iter().sum::<f64>());
    if present > 0.0 {
        Typical::Commonest(cells.levels()[top].clone(), totals[top] / present)
    } else {
        Typical::Missing
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for band in self.clusters.chunks(BAND).take(Self::MAX_CLUSTERS / BAND) {
            let line = |name: &str, cell: &dyn Fn(&Described) -> String| {
                [name.to_owned()].into_iter().chain(band.iter().map(cell)).collect::<Vec<_>>()
            };
            let mut table = Table::new(line("cluster", &|one| one.cluster.to_string()));
            table.row(line("rows", &|one| one.rows.to_string()));
            table.row(line("share", &|one| format!("{:.1}%", 100.0 * one.share)));
            for (at, name) in self.columns.iter().enumerate() {
                table.row(line(name, &|one| one.cells.get(at).unwrap_or(&Typical::Missing).to_string()));
            }
            parts.push(format!("{}{table}", if parts.is_empty() { "" } else { "\n" }));
        }
        let rest = [
            (self.other_columns, "... and", "other column"),
            (self.other_clusters, "... and", "smaller cluster"),
            (self.noise, "Noise:", "row"),
        ];
        let rest = rest.into_iter().filter(|(count, ..)| *count > 0);
        parts.extend(rest.map(|(count, lead, noun)| format!("{lead} {}", counted(count, noun))));
        f.write_str(&parts.join("\n"))
    }
}
