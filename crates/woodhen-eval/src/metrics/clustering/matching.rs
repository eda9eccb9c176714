//! The best one-to-one match of clusters to classes.

use std::fmt;

use woodhen_core::{
    Assignments, Error, ErrorKind, Result,
    display::{Table, number},
    ndarray::{Array2, ArrayView2},
};

use super::{
    agreement::{Contingency, Partition},
    compacted,
};

/// The most cells of the table, and the most classes or clusters on its shorter side.
const MAX_CELLS: usize = 1 << 22;
const MAX_MATCHES: usize = 1000;
const CLASSES_SHOWN: usize = 16;

/// Weka's classes-to-clusters evaluation: the classes of each cluster's rows, and the match of at most one
/// cluster to each class that gets most rows right.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassesToClusters {
    classes: Vec<String>,
    clusters: Vec<usize>,
    counts: Array2<f64>,
    noise: Vec<f64>,
    matches: Vec<Option<usize>>,
    wrong: f64,
    total: f64,
}

/// Matches clusters to classes. Noise, and the rows of a cluster that is left without a class, are wrong.
///
/// It refuses a table of over four million cells, or over 1,000 of both classes and clusters.
///
/// ```
/// use woodhen_core::Labels;
///
/// let species = Labels::from_names(["weka", "weka", "kiwi", "kiwi"])?;
/// let table = woodhen_eval::metrics::classes_to_clusters(&species, &[0, 0, 0, 1].into_iter().collect())?;
/// assert_eq!((table.class_of(0), table.class_of(1), table.error_rate()), (Some("weka"), Some("kiwi"), 0.25));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn classes_to_clusters(truth: &impl Partition, clusters: &Assignments) -> Result<ClassesToClusters> {
    let Contingency { classes, cells, total, .. } = Contingency::new("the error rate", truth, clusters)?;
    let (clusters, places) = compacted(cells.keys().filter_map(|(cluster, _)| *cluster));
    let (k, c) = (clusters.len(), classes.len());
    if k.saturating_mul(c) > MAX_CELLS || k.min(c) > MAX_MATCHES {
        let message =
            format!("{k} clusters and {c} classes are too many to match; use `adjusted_rand` or `purity`");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let (mut counts, mut noise, mut places) = (Array2::zeros((k, c)), vec![0.0; c], places.into_iter());
    for (&(cluster, class), &weight) in &cells {
        match cluster.and_then(|_| places.next()) {
            Some(place) => counts[[place as usize, class]] = weight,
            None => noise[class] = weight,
        }
    }
    let mut matches = vec![None; k];
    if k <= c {
        best_match(counts.view()).for_each(|(cluster, class)| matches[cluster] = Some(class));
    } else {
        best_match(counts.t()).for_each(|(class, cluster)| matches[cluster] = Some(class));
    }
    matches
        .iter_mut()
        .enumerate()
        .for_each(|(at, class)| *class = class.filter(|&class| counts[[at, class]] > 0.0));
    let missed = counts.indexed_iter().filter(|((at, class), _)| matches[*at] != Some(*class));
    let wrong = missed.map(|(_, weight)| weight).chain(&noise).fold(0.0, |sum, weight| sum + weight);
    Ok(ClassesToClusters { classes, clusters, counts, noise, matches, wrong, total })
}

/// Pairs each row with a column of its own so that the sum of their cells is greatest, by shortest
/// augmenting paths (Kuhn, 1955; Jonker and Volgenant, 1987). There are no more rows than columns.
fn best_match(gains: ArrayView2<'_, f64>) -> impl Iterator<Item = (usize, usize)> + use<> {
    let (n_rows, n_columns) = gains.dim();
    let (mut row_prices, mut prices) = (vec![0.0; n_rows], vec![0.0; n_columns]);
    let mut owners: Vec<Option<usize>> = vec![None; n_columns];
    for newcomer in 0..n_rows {
        // The cheapest known way to each column, and the column before it on that way.
        let mut ways = vec![(f64::INFINITY, None); n_columns];
        let (mut open, mut closed) = (Vec::from_iter(0..n_columns), Vec::new());
        let (mut row, mut via, mut length) = (newcomer, None, 0.0);
        let end = loop {
            for &column in &open {
                let further = length - gains[[row, column]] - row_prices[row] - prices[column];
                if further < ways[column].0 {
                    ways[column] = (further, via);
                }
            }
            let rank = |&at: &usize| {
                (woodhen_kernels::sort::key(ways[open[at]].0), owners[open[at]].is_some(), open[at])
            };
            let column = open.swap_remove((0..open.len()).min_by_key(rank).expect("some column is free"));
            length = ways[column].0;
            let Some(owner) = owners[column] else { break column };
            closed.push((column, owner));
            (row, via) = (owner, Some(column));
        };
        row_prices[newcomer] += length;
        for (column, owner) in closed {
            row_prices[owner] += length - ways[column].0;
            prices[column] -= length - ways[column].0;
        }
        let mut next = Some(end);
        while let Some(column) = next {
            next = ways[column].1;
            owners[column] = next.map_or(Some(newcomer), |before| owners[before]);
        }
    }
    owners.into_iter().enumerate().filter_map(|(column, owner)| Some((owner?, column)))
}

impl ClassesToClusters {
    /// The classes.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The clusters that have rows, ascending.
    pub fn clusters(&self) -> &[usize] {
        &self.clusters
    }

    /// The weight of the rows, with a row for each of those clusters and a column for each class.
    pub fn counts(&self) -> ArrayView2<'_, f64> {
        self.counts.view()
    }

    /// The class that a cluster was matched to.
    pub fn class_of(&self, cluster: usize) -> Option<&str> {
        Some(&self.classes[self.matches[self.clusters.binary_search(&cluster).ok()?]?])
    }

    /// The share of rows that are not of their cluster's class.
    pub fn error_rate(&self) -> f64 {
        self.wrong / self.total
    }
}

impl fmt::Display for ClassesToClusters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |first: String, cells: Vec<String>, last: &str| {
            let more = (cells.len() > CLASSES_SHOWN).then(|| "...".to_owned());
            let cells = cells.into_iter().take(CLASSES_SHOWN).chain(more);
            [first, last.to_owned()].into_iter().chain(cells).collect::<Vec<_>>()
        };
        let mut table = Table::new(line("cluster".into(), self.classes.clone(), "matched to")).left(1);
        table.rows(self.clusters.iter().zip(self.counts.rows()).map(|(&cluster, counts)| {
            line(
                cluster.to_string(),
                counts.iter().copied().map(number).collect(),
                self.class_of(cluster).unwrap_or("no class"),
            )
        }));
        if self.noise.iter().any(|&weight| weight > 0.0) {
            table.row(line("noise".into(), self.noise.iter().copied().map(number).collect(), "no class"));
        }
        let [wrong, total] = [self.wrong, self.total].map(number);
        write!(f, "{table}\nWrongly clustered: {wrong} of {total} ({:.2}%)", 100.0 * self.error_rate())
    }
}
