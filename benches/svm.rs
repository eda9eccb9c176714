//! Support vector machines: fitting, predicting and searching over `C`, on a small and a large table.

use criterion::Criterion;
use rand::Rng;
use woodhen::{prelude::*, random};

/// Twenty columns, and two classes with a curved, noisy boundary.
fn table(n_rows: usize) -> Dataset {
    let mut stream = random::stream(0, 0);
    let rows: Vec<[f64; 20]> =
        (0..n_rows).map(|_| std::array::from_fn(|_| stream.random_range(-1.0..1.0))).collect();
    let labels = rows.iter().map(|row| row[0] + row[1] * row[2] > stream.random_range(-0.2..0.2));
    Dataset::from_rows(&rows).unwrap().with_labels(labels).unwrap()
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for n_rows in [500, 10_000] {
        let (data, mut group) = (table(n_rows), criterion.benchmark_group(format!("RBF SVM, {n_rows} rows")));
        let model = Svm::rbf().fit(&data).unwrap();
        let search = GridSearch::new([0.1, 1.0, 10.0].map(|c| Svm::rbf().c(c))).folds(KFold::stratified(3));
        group.bench_function("fit", |bencher| bencher.iter(|| Svm::rbf().fit(&data).unwrap()));
        group.bench_function("predict", |bencher| bencher.iter(|| model.predict(&data).unwrap()));
        group.bench_function("search", |bencher| bencher.iter(|| search.fit(&data).unwrap()));
    }
    for n_rows in [500, 500_000] {
        let data = table(n_rows);
        criterion.bench_function(&format!("linear SVM, {n_rows} rows"), |bencher| {
            bencher.iter(|| Svm::linear().fit(&data).unwrap())
        });
    }
    criterion.final_summary();
}
