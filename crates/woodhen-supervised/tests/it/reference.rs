//! scikit-learn's answers from `fixtures/linear_models.py`, and ways to compare with them.

use std::{collections::HashMap, sync::LazyLock, sync::Mutex};

use woodhen_check::{Laws, assert_close};
use woodhen_core::{
    Dataset, Folds, Model, Registry,
    role::{Learner, Predictor, Role},
};

static FIXTURE: LazyLock<HashMap<String, Vec<f64>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../fixtures/linear_models.json")).unwrap());

pub fn numbers(name: &str) -> Vec<f64> {
    FIXTURE[name].clone()
}

pub fn table(name: &str) -> Dataset {
    Dataset::from_row_major(5, numbers(name)).unwrap()
}

pub fn labelled(features: Dataset) -> Dataset {
    features.with_labels(numbers("classes")).unwrap()
}

pub fn weighted(data: Dataset) -> Dataset {
    data.with_weights(numbers("weights")).unwrap()
}

pub fn column(cells: &[f64]) -> Dataset {
    Dataset::from_row_major(1, cells).unwrap()
}

pub fn laws() -> Laws {
    Laws::new().registry(woodhen_supervised::register(Registry::new()))
}

/// Requires `try_folds` to give the predictions, notes and errors of the plain loop.
#[track_caller]
pub fn assert_shares_work<R: Role, L: Learner<R>>(
    candidates: &[L],
    folds: &Folds,
    numbers: impl Fn(&R::Prediction) -> Vec<f64>,
    tolerance: f64,
) {
    let results = Mutex::new(Vec::new());
    L::learn_folds(&Vec::from_iter(candidates), folds, &|split, candidate, result| {
        results.lock().unwrap().push((split, candidate, result));
    });
    let results = results.into_inner().unwrap();
    assert_eq!(results.len(), folds.len() * candidates.len());
    for (split, candidate, shared) in results {
        let (train, test) = folds.tables(split).unwrap();
        let plain =
            candidates[candidate].learn(&train).and_then(|model| Ok((model.prediction(&test)?, model)));
        match (shared, plain) {
            (Ok(shared), Ok((prediction, model))) => {
                assert_close(&numbers(&shared.prediction), &numbers(&prediction), tolerance);
                assert_eq!(
                    shared.notes,
                    [model.notes(), model.inputs().unseen_categories(&test).unwrap()].concat()
                );
            }
            (shared, plain) => assert_eq!(shared.unwrap_err().to_string(), plain.unwrap_err().to_string()),
        }
    }
}
