use std::sync::LazyLock;

use rand::Rng;
use serde_json::Value;
use woodhen_check::Laws;
pub use woodhen_check::assert_close;
use woodhen_core::{Assignments, Dataset, Registry, ndarray::Array2, random};

pub static PEERS: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../fixtures/peers.json")).unwrap());

/// Every number under `value`, in order.
pub fn numbers(value: &Value) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(numbers).collect())
}

pub fn peer_rows() -> Dataset {
    Dataset::from_row_major(5, numbers(&PEERS["x"])).unwrap()
}

pub fn peer_clusters(value: &Value) -> Assignments {
    numbers(value).into_iter().map(|label| (label >= 0.0).then_some(label as usize)).collect()
}

pub fn laws() -> Laws {
    Laws::new().registry(woodhen_cluster::register(Registry::new()))
}

pub fn column(values: &[f64]) -> Dataset {
    Dataset::from_row_major(1, values).unwrap()
}

/// The same clusters, numbered in order of their first rows.
pub fn renumbered(clusters: &Assignments) -> Assignments {
    let mut seen = Vec::new();
    let mut number = |cluster: usize| {
        seen.iter().position(|&other| other == cluster).unwrap_or_else(|| {
            seen.push(cluster);
            seen.len() - 1
        })
    };
    clusters.iter().map(|cluster| cluster.map(&mut number)).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Noise,
    /// Tight groups, far apart.
    Blobs,
    /// Small whole numbers, full of ties and copies.
    Grid,
    /// Heavy tails, in columns of very different units.
    Wild,
    /// Noise near 2^30.
    Offset,
}

pub const SHAPES: [Shape; 5] = [Shape::Noise, Shape::Blobs, Shape::Grid, Shape::Wild, Shape::Offset];

pub fn rows(shape: Shape, n_rows: usize, width: usize, seed: u64) -> Array2<f64> {
    let mut stream = random::stream(seed, 0);
    Array2::from_shape_fn((n_rows, width), |(row, column)| {
        let noise: f64 = stream.random_range(-1.0..1.0);
        match shape {
            Shape::Noise => noise,
            Shape::Blobs => noise + ((row % 7 + 1) * (column + 3) % 11 * 6) as f64,
            Shape::Grid => (noise * 2.4).round() + 0.0,
            Shape::Wild => (noise * 1.57).tan().powi(3) * 100_f64.powi(column as i32 % 3 - 1),
            Shape::Offset => noise + f64::from(1 << 30),
        }
    })
}

pub fn squared(a: impl IntoIterator<Item = f64>, b: impl IntoIterator<Item = f64>) -> f64 {
    a.into_iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Every Euclidean distance.
pub fn distances(x: &Array2<f64>) -> Vec<Vec<f64>> {
    let rows: Vec<&[f64]> = x.as_slice().unwrap().chunks(x.ncols()).collect();
    let distance = |a: &[f64], b: &[f64]| squared(a.iter().copied(), b.iter().copied()).sqrt();
    rows.iter().map(|a| rows.iter().map(|b| distance(a, b)).collect()).collect()
}

pub fn sparse(x: &Array2<f64>) -> Dataset {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in x.rows() {
        for (column, &value) in (0..).zip(row).filter(|(_, value)| **value != 0.0) {
            columns.push(column);
            values.push(value);
        }
        starts.push(values.len());
    }
    Dataset::from_csr(x.ncols(), starts, columns, values).unwrap()
}

pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
