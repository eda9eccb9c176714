//! Reading and writing each text format, small and large.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen::{Dataset, io};

fn table(rows: usize) -> Dataset {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let cells: Vec<f64> =
        (0..rows * 16).map(|_| f64::from(random.random_range(-99_999..99_999)) / 1e3).collect();
    Dataset::from_row_major(16, cells).unwrap().with_labels((0..rows).map(|row| row % 3)).unwrap()
}

fn files(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    for format in ["csv", "arff", "libsvm"] {
        let mut group = criterion.benchmark_group(format);
        group.sample_size(10);
        for rows in [1_000, 500_000] {
            let (data, path) = (table(rows), folder.path().join("table").with_extension(format));
            io::write(&path, &data).unwrap();
            group.throughput(Throughput::Bytes(path.metadata().unwrap().len()));
            group.bench_function(BenchmarkId::new("read", rows), |b| b.iter(|| io::read(&path).unwrap()));
            group.bench_function(BenchmarkId::new("write", rows), |b| {
                b.iter(|| io::write(&path, &data).unwrap())
            });
        }
        group.finish();
    }
}

criterion_group!(benches, files);
criterion_main!(benches);
