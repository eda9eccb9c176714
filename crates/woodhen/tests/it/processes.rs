//! What must not depend on the process, as the order of a hash map would.

use std::{env, process::Command};

use woodhen::{io::datasets, prelude::*};

const HANDED: &str = "WOODHEN_TEST_HANDED";

/// Runs one test of this program in a new process, which finds `handed` in its environment.
fn run_again(test: &str, handed: &str) {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args(["--exact", &format!("processes::{test}")]).env(HANDED, handed).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
}

#[test]
fn a_tied_leaf_is_saved_alike_by_every_process() {
    let data = Dataset::from_rows([[1.0], [1.0]]).unwrap().with_labels(["a", "b"]).unwrap();
    let model = DecisionTree::new().fit(&data).unwrap();
    assert_eq!(model.predict(&data).unwrap(), ["a", "a"]);
    let saved = format!("{:?}", model.to_bytes().unwrap());
    match env::var(HANDED) {
        Ok(handed) => assert_eq!(saved, handed),
        Err(_) => (0..20).for_each(|_| run_again("a_tied_leaf_is_saved_alike_by_every_process", &saved)),
    }
}

#[test]
fn a_new_process_loads_a_model_that_gives_the_same_bits() {
    let two = Dataset::from_rows([[0.0], [10.0]]).unwrap().with_labels([-1, 1]).unwrap();
    let (iris, recipe) = (datasets::iris(), Pipeline::new(Standardize::new()).then(Svm::rbf()));
    let cases = [
        (Svm::linear().boxed(), &two, Dataset::from_rows([[7.0]]).unwrap()),
        (recipe.boxed(), &iris, iris.select_rows([0, 70, 140]).unwrap()),
    ];
    let bits = |model: &woodhen::BoxedClassifierModel, query: &Dataset| {
        Vec::from_iter(model.predict_proba(query).unwrap().iter().map(|share| share.to_bits()))
    };
    if let Ok(handed) = env::var(HANDED) {
        let (case, bytes, expected): (usize, Vec<u8>, Vec<u64>) = serde_json::from_str(&handed).unwrap();
        let loaded = woodhen::Registry::from(woodhen::Loader::new()).load_bytes(&bytes).unwrap();
        return assert_eq!(bits(&loaded.into_classifier().unwrap(), &cases[case].2), expected);
    }
    for (case, (learner, data, query)) in cases.iter().enumerate() {
        let model = learner.fit(data).unwrap();
        let handed = serde_json::to_string(&(case, model.to_bytes().unwrap(), bits(&model, query))).unwrap();
        run_again("a_new_process_loads_a_model_that_gives_the_same_bits", &handed);
    }
}
