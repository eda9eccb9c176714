//! The clusterers, and the measures of their results.

mod choose;
mod dbscan;
mod hierarchy;
mod kmeans;
mod measures;
mod medoids;
mod mixture;
mod profile;
mod support;
