//! Imputing, encoding and scaling, on a small and a large table.

use criterion::{Criterion, Throughput};
use rand::Rng;
use woodhen::{prelude::*, random};

/// Twelve numeric and four categorical columns, a tenth of their cells missing.
fn table(n_rows: usize) -> Dataset {
    let mut stream = random::stream(0, 0);
    let columns = (0..16).map(|column| {
        let cells = (0..n_rows).map(|_| stream.random_bool(0.9).then(|| stream.random_range(0.0..8.0)));
        let cells = match column {
            0..12 => Column::numeric(cells),
            _ => Column::categorical(cells.map(|cell| cell.map(f64::floor))),
        };
        (format!("column {column}"), cells)
    });
    Dataset::from_columns(columns).unwrap()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let steps = [
        ("impute median", Impute::median().boxed()),
        ("one-hot", OneHot::new().boxed()),
        ("standardize", Standardize::new().boxed()),
        ("robust scale", RobustScale::new().boxed()),
        ("unit length", UnitLength::new().boxed()),
        ("prepare", Prepare::new().boxed()),
    ];
    for n_rows in [1_000, 500_000] {
        let data = table(n_rows);
        let mut group = criterion.benchmark_group(format!("preparing {n_rows} rows"));
        group.sample_size(20).throughput(Throughput::Elements(n_rows as u64));
        for (name, step) in &steps {
            group.bench_function(*name, |bencher| bencher.iter(|| step.fit_transform(&data).unwrap()));
        }
    }
    criterion.final_summary();
}
