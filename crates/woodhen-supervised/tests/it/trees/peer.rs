//! scikit-learn's answers, from `fixtures/trees.py`.

use woodhen_core::{Classifier, ClassifierModel, Dataset, Regressor, RegressorModel};
use woodhen_supervised::trees::*;

fn numbers(name: &str) -> Vec<f64> {
    let fixture: serde_json::Value = serde_json::from_str(include_str!("../../fixtures/trees.json")).unwrap();
    serde_json::from_value(fixture[name].clone()).unwrap()
}

fn table(target: &str) -> Dataset {
    Dataset::from_row_major(4, numbers("x")).unwrap().with_target_values(numbers(target)).unwrap()
}

#[track_caller]
fn agree(name: &str, ours: impl IntoIterator<Item = f64>, tolerance: f64) {
    let (ours, theirs) = (Vec::from_iter(ours), numbers(name));
    assert_eq!(ours.len(), theirs.len());
    let worst = ours.iter().zip(theirs).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f64::max);
    assert!(worst < tolerance, "{name} is out by {worst}");
}

#[test]
fn trees_match_where_the_best_split_is_unique() {
    let data = table("classes").with_weights(numbers("weights")).unwrap();
    let tree = DecisionTree::new().unpruned();
    for (name, tree) in [
        ("gini", tree.clone().min_leaf(4)),
        ("entropy", tree.clone().criterion(Criterion::Entropy).max_depth(4)),
        ("gini, pruned", tree.clone().cost_complexity(0.015)),
    ] {
        agree(name, tree.fit(&data).unwrap().predict_proba(&data).unwrap().into_array(), 1e-8);
    }
    agree("importances", tree.cost_complexity(0.015).fit(&data).unwrap().importances(), 1e-6);

    let data = table("numbers").with_weights(numbers("weights")).unwrap();
    let tree = DecisionTreeRegressor::new().unpruned();
    for (name, tree) in [
        ("squared", tree.clone().min_leaf(3)),
        ("squared, pruned", tree.clone().cost_complexity(0.03)),
        ("absolute", tree.loss(Loss::Absolute).max_depth(3)),
    ] {
        agree(name, tree.fit(&data).unwrap().predict(&data).unwrap(), 1e-8);
    }
}

/// The peer keeps gradients in single precision.
#[test]
fn boosting_matches_when_every_value_has_a_bin() {
    let data = table("numbers");
    let model = GradientBoostingRegressor::new().rounds(8).max_leaves(5).min_leaf(10).fit(&data).unwrap();
    agree("boosted numbers", model.predict(&data).unwrap(), 1e-6);
    let two = data.with_labels(numbers("classes").iter().map(|&class| class == 2.0)).unwrap();
    for (name, data) in [("boosted two classes", two), ("boosted three classes", table("classes"))] {
        let model = GradientBoosting::new().rounds(8).max_leaves(5).min_leaf(10).fit(&data).unwrap();
        agree(name, model.predict_proba(&data).unwrap().into_array(), 1e-6);
    }
}
