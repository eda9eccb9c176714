//! Drawing a scatter plot and describing a table, with markers and as density.

use criterion::{BenchmarkId, Criterion};
use rand::Rng;
use woodhen::{plot, prelude::*};

fn table(rows: usize) -> Dataset {
    let mut stream = woodhen::random::stream(0, 0);
    let cells =
        Vec::from_iter((0..rows * 4).map(|cell| (cell / 4 % 3) as f64 + 2.0 * stream.random::<f64>()));
    Dataset::from_row_major(4, cells).unwrap().with_labels((0..rows).map(|row| row % 3)).unwrap()
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for rows in [1_000, 1_000_000] {
        let data = table(rows);
        criterion.bench_with_input(BenchmarkId::new("scatter", rows), &data, |bencher, data| {
            bencher.iter(|| plot::scatter(data, 0, 1).unwrap().to_svg());
        });
        criterion.bench_with_input(BenchmarkId::new("page", rows), &data, |bencher, data| {
            bencher.iter(|| Page::new("Table").section(Section::data(data)).to_html());
        });
    }
    criterion.final_summary();
}
