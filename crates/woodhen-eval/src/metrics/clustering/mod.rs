//! Measures of a clustering: by the rows' own geometry, or against known classes.

mod agreement;
mod matching;
mod shape;

pub use agreement::{Partition, adjusted_rand, normalized_mutual_information, purity};
pub use matching::{ClassesToClusters, classes_to_clusters};
pub use shape::{
    Scatter, calinski_harabasz, davies_bouldin, scatter, silhouette, silhouette_by, silhouettes,
};

/// The distinct numbers, ascending, and each number's place among them.
fn compacted(numbers: impl Iterator<Item = usize> + Clone) -> (Vec<usize>, Vec<u32>) {
    let mut distinct: Vec<usize> = numbers.clone().collect();
    distinct.sort_unstable();
    distinct.dedup();
    let places = numbers.map(|number| distinct.partition_point(|&other| other < number) as u32).collect();
    (distinct, places)
}
