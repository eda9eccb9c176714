//! Fitting naive Bayes, discriminants, linear models and neural networks.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use criterion::{Criterion, criterion_group, criterion_main};
use rand::Rng;
use woodhen::{prelude::*, random};

/// Four overlapping classes, whose numbers also serve as a regressor's target.
fn blobs(n_rows: usize, n_columns: usize) -> Dataset {
    let mut rng = random::stream(0, 0);
    let cell = |at: usize| rng.random::<f64>() + 0.1 * f64::from(at / n_columns % 4 == at % n_columns % 4);
    let data = Dataset::from_row_major(n_columns, Vec::from_iter((0..n_rows * n_columns).map(cell))).unwrap();
    data.with_target_values((0..n_rows).map(|row| (row % 4) as f64)).unwrap()
}

fn linear(criterion: &mut Criterion) {
    for (n_rows, n_columns) in [(2_000, 8), (200_000, 64)] {
        let data = blobs(n_rows, n_columns);
        let mut group = criterion.benchmark_group(format!("{n_rows} x {n_columns}"));
        group.sample_size(10);
        for (name, classifier) in [
            ("naive Bayes", NaiveBayes::new().boxed()),
            ("multinomial naive Bayes", NaiveBayes::multinomial().boxed()),
            ("LDA", Lda::new().boxed()),
            ("QDA", Qda::new().boxed()),
            ("logistic regression", LogisticRegression::new().boxed()),
            ("L1 logistic regression", LogisticRegression::new().penalty(Penalty::L1).boxed()),
            ("MLP", Mlp::new([64]).epochs(3).boxed()),
        ] {
            group.bench_function(name, |bencher| {
                bencher.iter(|| classifier.fit(&data).unwrap().predict(&data).unwrap())
            });
        }
        for (name, regressor) in [("ridge", Ridge::new(1.0).boxed()), ("lasso", Lasso::new(1e-3).boxed())] {
            group.bench_function(name, |bencher| bencher.iter(|| regressor.fit(&data).unwrap()));
        }
    }
}

criterion_group!(benches, linear);
criterion_main!(benches);
