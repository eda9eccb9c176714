//! How well a clustering agrees with known classes, or with another clustering.

use std::collections::BTreeMap;

use woodhen_core::{Assignments, Categorical, Dataset, Error, Label, LabelKey, Labels, Result, check_length};
use woodhen_kernels::weights::RowWeights;

use crate::metrics::{NO_ROWS, counting::counted_pairs, undefined};

/// Known groups of rows: [`Labels`], other [`Assignments`], or a [`Dataset`] for its target and weights.
pub trait Partition {
    /// Each row's group. A row with none is left out.
    fn groups(&self) -> Result<Categorical>;

    /// Each row's weight, unless all are 1.
    fn row_weights(&self) -> Option<&[f64]> {
        None
    }
}

impl Partition for Labels {
    fn groups(&self) -> Result<Categorical> {
        Categorical::new(self.indices().to_vec(), self.levels().clone())
    }
}

/// Noise is one more group.
impl Partition for Assignments {
    fn groups(&self) -> Result<Categorical> {
        struct Cluster(Option<usize>);
        impl Label for Cluster {
            fn key(&self) -> LabelKey<'_> {
                self.0.as_ref().map_or("noise".key(), Label::key)
            }
        }
        Ok(Categorical::from_labels(self.iter().map(Cluster)))
    }
}

impl Partition for Dataset {
    fn groups(&self) -> Result<Categorical> {
        let absent = || Error::data("the data has no target to compare with; name one with `with_target`");
        Ok(self.target().ok_or_else(absent)?.clone().into_categories())
    }

    fn row_weights(&self) -> Option<&[f64]> {
        self.weights()
    }
}

/// The weight of each pair of cluster and class that has any.
pub(super) struct Contingency {
    pub classes: Vec<String>,
    pub cells: BTreeMap<(Option<usize>, usize), f64>,
    pub total: f64,
    /// The weight of the pairs of a row with itself. A row of weight 3 is three rows, and makes three.
    self_pairs: f64,
}

impl Contingency {
    pub fn new(metric: &str, truth: &impl Partition, clusters: &Assignments) -> Result<Self> {
        let (groups, weights) = (truth.groups()?, truth.row_weights());
        check_length("assignment", clusters.len(), groups.len())?;
        let mut table =
            Self { classes: groups.levels().to_vec(), cells: BTreeMap::new(), total: 0.0, self_pairs: 0.0 };
        let n_classes = table.classes.len();
        let mut add = |cluster: Option<usize>, class: usize, weight: f64| {
            if weight > 0.0 && class < n_classes {
                *table.cells.entry((cluster, class)).or_default() += weight;
                table.total += weight;
                table.self_pairs += weight * weight.min(1.0);
            }
        };
        // Noise and a missing class each take the last place on their side.
        let pairs = clusters.iter().zip(groups.codes().iter().map(|&class| n_classes.min(class as usize)));
        let noise = clusters.n_clusters();
        let placed = pairs.clone().map(|(cluster, class)| (cluster.unwrap_or(noise), class));
        let shape = (noise.saturating_add(1), n_classes + 1);
        match weights.is_none().then(|| counted_pairs(placed, shape)).flatten() {
            Some(cells) => cells.for_each(|(at, class, count)| add((at < noise).then_some(at), class, count)),
            None => pairs.enumerate().for_each(|(row, (cluster, class))| {
                add(cluster, class, weights.of_row(row));
            }),
        }
        if table.cells.is_empty() { Err(undefined(metric, NO_ROWS)) } else { Ok(table) }
    }

    /// The weights of the cells, of the clusters and of the classes.
    fn margins(&self) -> [Vec<f64>; 3] {
        let (mut clusters, mut classes) = (BTreeMap::<_, f64>::new(), BTreeMap::<_, f64>::new());
        for (&(cluster, class), weight) in &self.cells {
            *clusters.entry(cluster).or_default() += weight;
            *classes.entry(class).or_default() += weight;
        }
        [
            self.cells.values().copied().collect(),
            clusters.into_values().collect(),
            classes.into_values().collect(),
        ]
    }

    /// Whether the two differ only in their names. Formulas divide 0 by 0 only then.
    fn is_renaming([cells, clusters, classes]: &[Vec<f64>; 3]) -> bool {
        cells.len() == clusters.len() && cells.len() == classes.len()
    }
}

/// The share of pairs of rows on which the two agree, rescaled so that chance gives 0 and the same groups
/// give 1 (Hubert and Arabie, 1985). Noise counts as one more cluster.
///
/// ```
/// use woodhen_core::Labels;
///
/// let species = Labels::from_names(["weka", "weka", "kiwi", "kiwi"])?;
/// assert_eq!(woodhen_eval::metrics::adjusted_rand(&species, &[1, 1, 0, 0].into_iter().collect())?, 1.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn adjusted_rand(truth: &impl Partition, clusters: &Assignments) -> Result<f64> {
    let table = Contingency::new("the adjusted Rand index", truth, clusters)?;
    let margins = table.margins();
    if Contingency::is_renaming(&margins) {
        return Ok(1.0);
    }
    let pairs = |sizes: &[f64]| sizes.iter().map(|size| size * size).sum::<f64>() - table.self_pairs;
    let [both, clustered, classed] = margins.map(|sizes| pairs(&sizes));
    let expected = clustered * (classed / pairs(&[table.total]));
    Ok((both - expected) / ((clustered + classed) / 2.0 - expected))
}

/// The mutual information of the two over the arithmetic mean of their entropies, from 0 to 1. Noise counts
/// as one more cluster.
pub fn normalized_mutual_information(truth: &impl Partition, clusters: &Assignments) -> Result<f64> {
    let table = Contingency::new("the normalised mutual information", truth, clusters)?;
    let margins = table.margins();
    if Contingency::is_renaming(&margins) {
        return Ok(1.0);
    }
    let entropy = |sizes: Vec<f64>| {
        sizes.iter().map(|size| size / table.total * (table.total / size).ln()).sum::<f64>()
    };
    let [joint, of_clusters, of_classes] = margins.map(entropy);
    Ok((2.0 * (1.0 - joint / (of_clusters + of_classes))).clamp(0.0, 1.0))
}

/// The share of rows that are of their cluster's commonest class. Noise counts against it.
pub fn purity(truth: &impl Partition, clusters: &Assignments) -> Result<f64> {
    let (table, mut commonest) =
        (Contingency::new("purity", truth, clusters)?, BTreeMap::<usize, f64>::new());
    for (&(cluster, _), &weight) in &table.cells {
        if let Some(cluster) = cluster {
            let most = commonest.entry(cluster).or_default();
            *most = most.max(weight);
        }
    }
    Ok(commonest.values().fold(0.0, |sum, most| sum + most) / table.total)
}
