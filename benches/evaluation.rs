//! Metrics, cross-validation and search, on small and large inputs.

use criterion::Criterion;
use rand::Rng;
use woodhen::{
    metrics::{rmse, roc_auc},
    prelude::*,
    random,
};

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut stream = random::stream(0, 0);
    for n_rows in [1_000, 2_000_000] {
        let scores: Vec<f64> = (0..n_rows).map(|_| stream.random()).collect();
        let positive: Vec<bool> = scores.iter().map(|&score| stream.random_bool(score)).collect();
        criterion.bench_function(&format!("ROC AUC {n_rows}"), |bencher| {
            bencher.iter(|| roc_auc(&positive, &scores))
        });
        let guesses: Vec<f64> = scores.iter().rev().copied().collect();
        criterion
            .bench_function(&format!("RMSE {n_rows}"), |bencher| bencher.iter(|| rmse(&scores, &guesses)));
    }
    for n_rows in [500, 20_000] {
        let cells: Vec<f64> = (0..n_rows * 16).map(|_| stream.random()).collect();
        let labels: Vec<bool> = cells.chunks(16).map(|row| row[0] + row[1] > 1.0).collect();
        let data = Dataset::from_row_major(16, cells).and_then(|data| data.with_labels(labels)).unwrap();
        let recipe = |k| Pipeline::new(Standardize::new()).then(Knn::new(k));
        let (search, model) =
            (GridSearch::new((1..30).step_by(2).map(recipe)), Knn::new(5).fit(&data).unwrap());

        let mut group = criterion.benchmark_group(format!("validation {n_rows} x 16"));
        group.bench_function("one prediction", |bencher| bencher.iter(|| model.predict(&data).unwrap()));
        group.bench_function("leave one out", |bencher| {
            bencher.iter(|| cross_validate(&Knn::new(5), &data, LeaveOneOut).unwrap())
        });
        group.bench_function("five folds", |bencher| {
            bencher.iter(|| cross_validate(&recipe(5), &data, KFold::stratified(5)).unwrap())
        });
        group.bench_function("search of 15 pipelines", |bencher| bencher.iter(|| search.fit(&data).unwrap()));
    }
    criterion.final_summary();
}
