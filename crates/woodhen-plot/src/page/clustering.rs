//! The section that describes clusters.

use woodhen_cluster::{HierarchicalModel, Profile};
use woodhen_core::{ClusterModel, Dataset, Result};
use woodhen_eval::metrics::{adjusted_rand, classes_to_clusters};

use super::Section;
use crate::{
    Plot, clusters,
    draw::text::{amount, count, percent},
    plots::has_classes,
};

const MOST_CLUSTERS: usize = 30;

impl Section {
    /// The clusters that `model` found in `data`: their sizes and typical rows in the table's own units,
    /// a view in two dimensions, any dendrogram, and how they match the classes if there are any.
    ///
    /// `data` must be the table that the model, or the pipeline that it ends, was fitted on.
    pub fn clustering(model: &impl ClusterModel, data: &Dataset) -> Result<Self> {
        let assignments = model.assignments();
        let (profile, sizes) = (Profile::new(data, assignments)?, assignments.sizes()?);
        let mut found: Vec<usize> = (0..sizes.len()).filter(|&cluster| sizes[cluster] > 0).collect();
        let weightless =
            data.weights().map_or(0, |weights| weights.iter().filter(|weight| **weight == 0.0).count());
        let (n_rows, noise) = (data.n_rows() - weightless, assignments.n_noise().saturating_sub(weightless));
        let share = |rows: usize| percent(rows as f64 / n_rows as f64);

        let mut section = Self::new("The clusters").fact(
            "Clusters",
            amount(found.len() as f64),
            format!("of {}", count(n_rows, "row")),
        );
        found.sort_by_key(|&cluster| std::cmp::Reverse(sizes[cluster]));
        if let Some(&largest) = found.first() {
            section = section.fact("Largest", share(sizes[largest]), count(sizes[largest], "row"));
        }
        if noise > 0 {
            section = section.fact("Noise", share(noise), count(noise, "row"));
        }
        let matching = has_classes(data).then(|| classes_to_clusters(data, assignments).ok()).flatten();
        if let Some(agreement) = matching.as_ref().and_then(|_| adjusted_rand(data, assignments).ok()) {
            section = section.fact(
                "Agreement with the classes",
                woodhen_eval::figure(agreement),
                "adjusted Rand; chance is 0",
            );
        }

        let others =
            [model.find::<HierarchicalModel>().map(Plot::plot), matching.map(|matching| matching.plot())];
        let figures = [clusters(data, assignments)].into_iter().chain(others.into_iter().flatten().map(Ok));
        section = section
            .warnings(model.notes())
            .attempts(figures.map(|figure| ("view in two dimensions", figure)));

        let smaller = found.split_off(found.len().min(MOST_CLUSTERS)).len();
        found.sort_unstable();
        let line = |name: &str, cell: &dyn Fn(usize) -> String| {
            Vec::from_iter([name.to_owned()].into_iter().chain(found.iter().map(|&cluster| cell(cluster))))
        };
        let typical = profile.columns().iter().map(|column| {
            line(column, &|cluster| profile.typical(cluster, column).map_or("-".into(), ToString::to_string))
        });
        let rows = [line("Rows", &|cluster| amount(sizes[cluster] as f64))].into_iter().chain(typical);
        section = section.table(
            "Means and commonest categories",
            line("Cluster", &|cluster| cluster.to_string()),
            rows,
        );
        let left_out =
            [(smaller, "smaller cluster"), (data.n_columns() - profile.columns().len(), "other column")];
        let left_out = left_out.into_iter().filter(|(number, _)| *number > 0);
        Ok(left_out.fold(section, |section, (number, noun)| {
            section.remark(format!("… and {}", count(number, noun)))
        }))
    }
}
