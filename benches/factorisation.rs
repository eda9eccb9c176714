//! Factorising small and large tables, dense and sparse.

use criterion::Criterion;
use rand::Rng;
use woodhen::{Matrix, SparseBuilder, ndarray::Array2, prelude::*, random};

fn dense(n_rows: usize, n_columns: usize) -> Dataset {
    let mut stream = random::stream(0, 0);
    Array2::from_shape_fn((n_rows, n_columns), |(_, column)| stream.random::<f32>() / (1 + column) as f32)
        .into()
}

/// About 50 cells in each row, mostly in the first columns, as with words.
fn sparse(n_rows: usize, n_columns: usize) -> Dataset {
    let (mut stream, mut matrix) = (random::stream(0, 0), SparseBuilder::new(n_columns, 0));
    for _ in 0..n_rows {
        let columns = (0..60).map(|_| (n_columns as f64).powf(stream.random()) as usize - 1);
        std::collections::BTreeSet::from_iter(columns)
            .into_iter()
            .for_each(|column| matrix.push(column, 1.0));
        matrix.end_row();
    }
    Matrix::from(matrix.finish()).into()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let steps = [
        ("pca", Pca::new(10).boxed()),
        ("truncated svd", TruncatedSvd::new(10).boxed()),
        ("nmf", Nmf::new(10).max_iter(50).tolerance(0.0).boxed()),
    ];
    for (shape, data) in
        [("small", dense(1_000, 20)), ("large", dense(30_000, 500)), ("sparse", sparse(20_000, 30_000))]
    {
        let mut group = criterion.benchmark_group(format!("factorising a {shape} table"));
        group.sample_size(10);
        for (name, step) in &steps {
            group.bench_function(*name, |bencher| bencher.iter(|| step.fit_transform(&data).unwrap()));
        }
    }
    criterion.final_summary();
}
