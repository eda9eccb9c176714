//! Fitting and predicting with trees, forests and boosting.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use criterion::{Criterion, criterion_group, criterion_main};
use rand::Rng;
use woodhen::{prelude::*, random};

/// Four noisy classes, and the cells row after row.
fn table(n_rows: usize, n_columns: usize, seed: u64) -> (Dataset, Vec<f64>) {
    let mut rng = random::stream(seed, 0);
    let cells: Vec<f64> = (0..n_rows * n_columns).map(|_| rng.random()).collect();
    let class = |row: &[f64]| (row.iter().take(8).sum::<f64>() + rng.random::<f64>()) as usize % 4;
    let labels: Vec<usize> = cells.chunks(n_columns).map(class).collect();
    (Dataset::from_row_major(n_columns, cells.clone()).unwrap().with_labels(labels).unwrap(), cells)
}

fn fitting(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("trees");
    group.sample_size(10);
    for (n_rows, n_columns) in [(2_000, 16), (50_000, 32), (5_000, 784)] {
        let (data, _) = table(n_rows, n_columns, 0);
        for (name, learner) in [
            ("tree", DecisionTree::new().boxed()),
            ("forest", RandomForest::new().trees(20).boxed()),
            ("boosting", GradientBoosting::new().rounds(20).boxed()),
        ] {
            let name = format!("{name}, {n_rows} x {n_columns}");
            group.bench_function(format!("fit {name}"), |bencher| {
                bencher.iter(|| learner.fit(&data).unwrap())
            });
            let model = std::cell::LazyCell::new(|| learner.fit(&data).unwrap());
            group.bench_function(format!("predict {name}"), |bencher| {
                let model = &*model;
                bencher.iter(|| model.predict(&data).unwrap())
            });
        }
    }
}

fn one_row(criterion: &mut Criterion) {
    let model = RandomForest::new().trees(100).max_depth(12).fit(&table(20_000, 32, 0).0).unwrap();
    let (_, cells) = table(10_000, 32, 1);
    let (mut scorer, mut rows) = (model.scorer(), cells.chunks(32).cycle());
    criterion.bench_function("trees/one row, 100 trees of depth 12", |bencher| {
        bencher.iter(|| scorer.predict(rows.next().unwrap()).unwrap())
    });
}

criterion_group!(benches, one_row, fitting);
criterion_main!(benches);
