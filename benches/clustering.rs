//! Clustering, on small and large tables of overlapping groups.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use rand::Rng;
use woodhen::{ndarray::Array2, prelude::*, random};

const GROUPS: usize = 16;

fn groups(n_rows: usize, width: usize) -> Dataset {
    let mut stream = random::stream(0, 0);
    let centres = Array2::from_shape_fn((GROUPS, width), |_| stream.random_range(-1.0..1.0));
    let cell = |(row, column)| centres[[row % GROUPS, column]] + stream.random_range(-1.0..1.0_f64);
    Array2::from_shape_fn((n_rows, width), cell).into()
}

fn fit(criterion: &mut Criterion, name: &str, clusterer: impl Clusterer, large_rows: usize, width: usize) {
    for n_rows in [1000, large_rows] {
        let data = groups(n_rows, width);
        criterion.bench_function(&format!("{name}/{n_rows}x{width}"), |bencher| {
            bencher.iter(|| clusterer.fit(black_box(&data)).unwrap());
        });
    }
}

fn clusterers(criterion: &mut Criterion) {
    fit(criterion, "k-means", KMeans::new(64).max_iter(20), 200_000, 32);
    fit(criterion, "k-means", KMeans::new(64).max_iter(20), 20_000, 784);
    fit(criterion, "mini-batch", KMeans::new(64).mini_batch(1024), 200_000, 32);
    fit(criterion, "k-medoids", KMedoids::new(GROUPS), 10_000, 16);
    fit(criterion, "mixture", GaussianMixture::new(8).max_iter(30), 100_000, 16);
    fit(criterion, "ward", Hierarchical::new(Linkage::Ward), 20_000, 16);
    fit(criterion, "average", Hierarchical::new(Linkage::Average), 10_000, 16);
    fit(criterion, "single", Hierarchical::new(Linkage::Single), 500_000, 3);
    fit(criterion, "dbscan", Dbscan::new(0.05), 100_000, 3);
}

fn silhouette(criterion: &mut Criterion) {
    for n_rows in [1000, 20_000] {
        let (data, clusters) = (groups(n_rows, 32), (0..n_rows).map(|row| row % GROUPS).collect());
        criterion.bench_function(&format!("silhouette/{n_rows}x32"), |bencher| {
            bencher.iter(|| woodhen::metrics::silhouette(black_box(&data), &clusters).unwrap());
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = clusterers, silhouette
}
criterion_main!(benches);
