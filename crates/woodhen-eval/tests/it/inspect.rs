use woodhen_check::assert_within;
use woodhen_core::*;
use woodhen_eval::prelude::*;

use crate::learners::*;

#[test]
fn small_training_sets_of_sorted_data_hold_every_class() {
    let x = Vec::from_iter((0..10).chain(100..110).map(f64::from));
    let data = line(&x).with_labels(x.iter().map(|&x| x > 50.0)).unwrap();
    let curve = learning_curve(&Nearest { k: 1 }, &data, KFold::stratified(2), Accuracy, [2, 4]).unwrap();
    assert_eq!(
        Vec::from_iter(curve.points.iter().map(|point| (point.at, point.test.value))),
        [(2.0, 1.0), (4.0, 1.0)]
    );
    let error = learning_curve(&Nearest { k: 1 }, &data, KFold::stratified(2), Accuracy, [11]).unwrap_err();
    assert_eq!(error.to_string(), "a training size must be from 1 to 10, not 11");
}

#[test]
fn a_learning_curve_ends_at_the_cross_validated_score() {
    let (data, learner) = (noisy(100, 0).1, NearestMean { k: 5 });
    let curve = learning_curve(&learner, &data, KFold::new(5), Rmse, Sizes::Steps(3)).unwrap();
    assert_eq!(Vec::from_iter(curve.points.iter().map(|point| point.at)), [8.0, 26.0, 80.0]);
    assert_eq!(
        curve.points[2].test,
        cross_validate(&learner, &data, KFold::new(5)).unwrap().score(Rmse).unwrap()
    );
    assert!(curve.points[0].test.value > curve.points[2].test.value);
}

#[test]
fn a_validation_curve_shows_overfitting() {
    let (data, candidates) = (noisy(100, 1).0, [1, 15].map(|k| (k as f64, Nearest { k })));
    let curve = validation_curve("k", candidates, &data, KFold::stratified(5), Accuracy).unwrap();
    assert_eq!(curve.points[0].train.value, 1.0);
    assert_eq!(
        curve.points[1].test.value,
        cross_validate(&Nearest { k: 15 }, &data, KFold::stratified(5)).unwrap().accuracy()
    );
    assert!(curve.points[0].test.value < 0.9 && curve.to_string().contains("training accuracy"));
}

#[test]
fn more_neighbours_trade_variance_for_bias() {
    let (classes, values) = noisy(150, 2);
    let [few, many] = [1, 45].map(|k| bias_variance(&NearestMean { k }, &values, 20, 0).unwrap());
    assert!(few.variance > 10.0 * many.variance && few.bias < many.bias, "{few}\n{many}");
    assert_within([few.loss, many.loss], &[few.bias + few.variance, many.bias + many.variance], 1e-12);
    let [few, some] = [1, 15].map(|k| bias_variance(&Nearest { k }, &classes, 21, 0).unwrap());
    assert!(few.variance > some.variance && few.net_variance < few.variance, "{few}\n{some}");
}

#[test]
fn shuffling_finds_the_column_that_matters_for_scores_and_losses() {
    let ((classes, values), (new_classes, new_values)) = (noisy(100, 3), noisy(400, 4));
    let by_accuracy =
        permutation_importance(&Nearest { k: 9 }.fit(&classes).unwrap(), &new_classes, Accuracy, 5, 0)
            .unwrap();
    let by_error =
        permutation_importance(&NearestMean { k: 9 }.fit(&values).unwrap(), &new_values, Rmse, 5, 0).unwrap();
    for found in [by_accuracy, by_error] {
        assert_eq!(found.columns[0].column, "signal");
        assert!(found.columns[0].worsening > 0.15 && found.columns[1].worsening.abs() < 0.05, "{found}");
    }
}

#[test]
fn an_infinite_loss_gives_no_importances() {
    let model = Nearest { k: 1 }.fit(&noisy(40, 0).0).unwrap();
    assert_eq!(
        permutation_importance(&model, &noisy(40, 1).0, LogLoss, 2, 0).unwrap_err().kind(),
        ErrorKind::Undefined
    );
}
