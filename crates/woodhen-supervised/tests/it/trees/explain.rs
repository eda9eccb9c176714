use woodhen_core::{Classifier, ClassifierModel, Dataset, Regressor, RegressorModel};
use woodhen_supervised::trees::*;

use super::{Table, meets};

/// The tree's mean output when only the columns in `known` are.
fn expectation(node: NodeView<'_>, row: &[f64], known: u32) -> f64 {
    let Some(children) = node.children() else {
        return match node.outcome() {
            Outcome::Value(value) => value,
            Outcome::Class { shares, .. } => shares[1],
        };
    };
    let part = |(condition, child): &(Condition<'_>, NodeView<'_>)| match known >> condition.column & 1 {
        0 => child.weight() / node.weight() * expectation(*child, row, known),
        _ if meets(condition, row) => expectation(*child, row, known),
        _ => 0.0,
    };
    children.iter().map(part).sum()
}

#[test]
fn values_follow_shapleys_definition() {
    let table = Table::new(60, 3, 5, 1);
    let data = table.data(false).select_rows(0..50).unwrap();
    let tree = DecisionTree::new().unpruned().fit(&data).unwrap();
    let boosted = GradientBoostingRegressor::new().rounds(2).fit(&data).unwrap();
    let factorial = |n: u32| f64::from((1..=n).product::<u32>());
    let all = table.data(true);
    for (trees, explanation, output) in [
        (vec![tree.tree()], tree.explain(&all).unwrap(), 1),
        (boosted.trees().collect(), boosted.explain(&all).unwrap(), 0),
    ] {
        for row in [0, 7, 52, 55, 59] {
            let worth = |known: u32| {
                trees.iter().map(|tree| expectation(tree.root(), &table.rows[row], known)).sum::<f64>()
            };
            let worths: Vec<f64> = (0..64).map(worth).collect();
            for column in 0..6 {
                let term = |known: usize| {
                    let size = known.count_ones();
                    factorial(size) * factorial(5 - size) / factorial(6)
                        * (worths[known | 1 << column] - worths[known])
                };
                let expected: f64 = (0..64).filter(|known| known >> column & 1 == 0).map(term).sum();
                assert!((explanation.values()[[row, column, output]] - expected).abs() < 1e-12);
            }
        }
    }
}

#[track_caller]
fn adds_up(explanation: Explanation, predictions: impl IntoIterator<Item = f64>) {
    let totals = explanation.values().sum_axis(woodhen_core::ndarray::Axis(1));
    let predictions = Vec::from_iter(predictions);
    assert_eq!(totals.len(), predictions.len());
    for (((_, output), total), prediction) in totals.indexed_iter().zip(predictions) {
        assert!((explanation.base()[output] + total - prediction).abs() < 1e-10);
    }
}

#[test]
fn values_add_up_to_the_prediction() {
    for n_classes in [2, 4] {
        let (data, new) =
            (Table::new(200, n_classes, 80, 2).data(false), Table::new(12, 2, 90, 3).data(false));
        let forest = RandomForest::new().trees(3).min_leaf(2).fit(&data).unwrap();
        adds_up(forest.explain(&new).unwrap(), forest.predict_proba(&new).unwrap().into_array());
        let boosted = GradientBoosting::new().rounds(3).fit(&data).unwrap();
        let (explanation, mut scores) =
            (boosted.explain(&new).unwrap(), boosted.scores(&new).unwrap().into_array());
        if n_classes > 2 {
            // A softmax hides what is common to a row's scores, so that is taken from the first class.
            scores = boosted.predict_proba(&new).unwrap().into_array().ln();
            for (mut scores, values) in scores.rows_mut().into_iter().zip(explanation.values().outer_iter()) {
                let common = explanation.base()[0] + values.column(0).sum() - scores[0];
                scores += common;
            }
        }
        adds_up(explanation, scores);
        let forest = RandomForestRegressor::new().trees(3).extra_trees().fit(&data).unwrap();
        adds_up(forest.explain(&new).unwrap(), forest.predict(&new).unwrap());
    }
}

#[test]
fn a_path_through_many_columns_loses_no_precision() {
    let n = 120;
    let data =
        Dataset::from_csr(n, (0..=n).collect::<Vec<_>>(), (0..n as u32).collect::<Vec<_>>(), vec![1.0; n])
            .unwrap();
    let data = data.with_target_values((0..n).map(|row| (row % 2) as f64)).unwrap();
    let model = DecisionTreeRegressor::new().unpruned().fit(&data).unwrap();
    assert_eq!(model.tree().depth(), 60);
    let some = data.select_rows([0, 1, 60, 118, 119]).unwrap();
    adds_up(model.explain(&some).unwrap(), model.predict(&some).unwrap());
    assert!(model.to_string().contains("[59] "));
}

#[test]
fn a_row_gets_the_same_values_alone_as_among_others() {
    let data = Table::new(70, 3, 5, 1).data(false);
    let forest = RandomForest::new().trees(3).fit(&data).unwrap();
    let together = forest.explain(&data).unwrap();
    for (row, values) in together.values().outer_iter().enumerate() {
        let alone = forest.explain(&data.select_rows([row]).unwrap()).unwrap();
        assert!(alone.values().iter().eq(values));
    }
}
