//! Turning a few and many documents into terms, in Latin and Cyrillic letters.

use criterion::{Criterion, Throughput};
use rand::Rng;
use woodhen::{prelude::*, random};

/// Documents of 40 words, whose frequencies follow Zipf's law.
fn documents(n_rows: usize, first_letter: char) -> Dataset {
    let mut stream = random::stream(0, 0);
    let letters: Vec<char> = (first_letter..).take(26).collect();
    let words: Vec<String> = (0..30_000)
        .map(|at| (0..2 + at % 9).map(|_| letters[stream.random_range(0..26)]).collect())
        .collect();
    let mut word = || words[30_000_f64.powf(stream.random()) as usize - 1].as_str();
    Dataset::from_texts((0..n_rows).map(|_| Vec::from_iter((0..40).map(|_| word())).join(" ")))
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let steps = [
        ("words", TfIdf::new()),
        ("pairs", TfIdf::new().ngrams(1..=2)),
        ("hashed", TfIdf::new().hashed(1 << 18)),
    ];
    for (n_rows, first_letter) in [(500, 'a'), (100_000, 'a'), (100_000, 'б')] {
        let data = documents(n_rows, first_letter);
        let mut group = criterion.benchmark_group(format!("{n_rows} documents from {first_letter}"));
        group.sample_size(10).throughput(Throughput::Elements(n_rows as u64));
        for (name, step) in &steps {
            group.bench_function(*name, |bencher| bencher.iter(|| step.fit_transform(&data).unwrap()));
        }
    }
    criterion.final_summary();
}
