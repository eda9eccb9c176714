//! Tests of metrics, cross-validation, search, wrappers and comparison.

mod compare;
mod inspect;
mod learners;
mod metrics;
mod search;
mod validate;
mod wrappers;

use serde_json::Value;

fn fixture() -> Value {
    serde_json::from_str(include_str!("../fixtures/metrics.json")).unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        other => other.as_f64().into_iter().collect(),
    }
}

#[track_caller]
fn assert_close(got: impl IntoIterator<Item = f64>, wanted: &[f64], tolerance: f64) {
    let got = Vec::from_iter(got);
    let close = got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{got:?} is not {wanted:?}");
}
