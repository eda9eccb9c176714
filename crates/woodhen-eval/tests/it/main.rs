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
