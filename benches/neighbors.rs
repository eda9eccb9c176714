//! Fitting and predicting with nearest neighbours, by each search method.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use criterion::{Criterion, criterion_group, criterion_main};
use rand::Rng;
use woodhen::{prelude::*, random};

fn noise(n_rows: usize, n_columns: usize, seed: u64) -> Dataset {
    let mut rng = random::stream(seed, 0);
    let cells: Vec<f64> = (0..n_rows * n_columns).map(|_| rng.random()).collect();
    Dataset::from_row_major(n_columns, cells).unwrap().with_labels((0..n_rows).map(|row| row % 3)).unwrap()
}

fn neighbors(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("knn");
    group.sample_size(10);
    for (n_rows, n_columns, distance) in [
        (2_000, 16, Distance::Euclidean),
        (500_000, 3, Distance::Euclidean),
        (50_000, 64, Distance::Euclidean),
        (10_000, 784, Distance::Cosine),
        (20_000, 32, Distance::Manhattan),
    ] {
        let (train, test) = (noise(n_rows, n_columns, 0), noise(n_rows / 10, n_columns, 1));
        let (knn, name) = (Knn::new(5).distance(distance), format!("{n_rows} x {n_columns}, {distance:?}"));
        group.bench_function(&name, |bencher| {
            bencher.iter(|| knn.fit(&train).unwrap().predict(&test).unwrap())
        });
        let (model, row) = (knn.fit(&train).unwrap(), vec![0.5; n_columns]);
        let mut scorer = model.scorer();
        group.bench_function(format!("{name}, one row"), |bencher| {
            bencher.iter(|| scorer.predict(&row).unwrap())
        });
    }
}

criterion_group!(benches, neighbors);
criterion_main!(benches);
