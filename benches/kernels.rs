//! Moments, products, sorting and softmax, on small and large inputs.

use criterion::{BatchSize, Criterion, Throughput};
use rand::Rng;
use woodhen::{Dense, Matrix, random};
use woodhen_kernels::{
    elementwise,
    linalg::{View, product},
    moments::{CoMoments, Moments, Products, Rows},
    sort,
    watch::Unwatched,
};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (height, width) in [(1_000, 8), (1_000_000, 3), (200_000, 32), (10_000, 784)] {
        let mut stream = random::stream(0, 0);
        let cells: Vec<f64> = (0..height * width).map(|_| stream.random_range(-4.0..4.0)).collect();
        let parts: [Matrix; 1] = [Dense::new(cells.clone(), height, width).into()];
        let rows = View::new(&cells, height, width);
        let mut group = criterion.benchmark_group(format!("kernels {height} x {width}"));
        group.sample_size(20).throughput(Throughput::Elements(cells.len() as u64));
        group.bench_function("moments", |bencher| bencher.iter(|| Moments::of(&parts[0], Rows::all())));
        group.bench_function("co-moments", |bencher| {
            bencher.iter(|| CoMoments::of(&parts, Rows::all(), Products::Double, &Unwatched))
        });
        group.bench_function("product", |bencher| {
            bencher.iter(|| product(rows.t(), rows).parallel().to_vec())
        });
        group.bench_function("order", |bencher| bencher.iter(|| sort::order(&cells)));
        group.bench_function("softmax", |bencher| {
            let softmax = |scores: &mut Vec<f64>| elementwise::softmax(scores, width);
            bencher.iter_batched_ref(|| cells.clone(), softmax, BatchSize::LargeInput)
        });
    }
    criterion.final_summary();
}
