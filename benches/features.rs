//! Binning, selecting and deriving features, on a small and a large table.

use criterion::{Criterion, Throughput};
use rand::Rng;
use woodhen::{prelude::*, random};

/// Twelve numeric columns, of which the first two tell the class.
fn table(n_rows: usize) -> Dataset {
    let mut stream = random::stream(0, 0);
    let cells: Vec<f64> = (0..n_rows * 12).map(|_| stream.random()).collect();
    let classes: Vec<u32> = cells.chunks(12).map(|row| (2.0 * row[0] + row[1]) as u32).collect();
    Dataset::from_row_major(12, cells).unwrap().with_labels(classes).unwrap()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let steps = [
        ("equal frequency", Discretize::equal_frequency(10).boxed()),
        ("k-means bins", Discretize::k_means(5).boxed()),
        ("ChiMerge", Discretize::chi_merge_to(10).boxed()),
        ("MDL", Discretize::mdl().boxed()),
        ("ANOVA F", FeatureFilter::anova_f().keep(4).boxed()),
        ("mutual information", FeatureFilter::mutual_information().keep(4).boxed()),
        ("mRMR", FeatureFilter::mrmr(4).boxed()),
        ("ReliefF", FeatureFilter::relief_f(ReliefF::new()).keep(4).boxed()),
        ("forward selection", ForwardSelection::new(NaiveBayes::new()).keep(4).boxed()),
        ("products", Polynomial::degree(2).boxed()),
    ];
    for n_rows in [1_000, 100_000] {
        let data = table(n_rows);
        let mut group = criterion.benchmark_group(format!("features of {n_rows} rows"));
        group.sample_size(10).throughput(Throughput::Elements(n_rows as u64));
        for (name, step) in &steps {
            group.bench_function(*name, |bencher| bencher.iter(|| step.fit_transform(&data).unwrap()));
        }
    }
    criterion.final_summary();
}
