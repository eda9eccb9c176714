//! Tests of data sets, alignment, splitters, pipelines and model files.

mod align;
mod dataset;
mod files;
mod pipeline;
mod splits;
mod steps;

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: woodhen_core::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}
