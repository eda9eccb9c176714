use std::sync::{Arc, Mutex};

use woodhen_check::assert_within;
use woodhen_core::*;
use woodhen_eval::prelude::*;

use crate::{fixture, learners::*, numbers};

#[test]
fn cross_validation_is_the_plain_loop() {
    let (data, learner, splitter) = (noisy(60, 0).0, Nearest { k: 3 }, KFold::stratified(4));
    let (report, folds) =
        (cross_validate(&learner, &data, &splitter).unwrap(), splitter.split(&data).unwrap());
    let by_hand = (0..4).map(|split| {
        let (train, test) = folds.tables(split).unwrap();
        let (predicted, truth) =
            (learner.fit(&train).unwrap().predict(&test).unwrap(), test.labels().unwrap());
        Some(predicted.iter().zip(truth.iter()).filter(|(a, b)| a == b).count() as f64 / 15.0)
    });
    let score = report.score(Accuracy).unwrap();
    assert_eq!(score.folds, Vec::from_iter(by_hand));
    assert_within(
        [report.accuracy(), score.value],
        &[score.folds.iter().flatten().sum::<f64>() / 4.0; 2],
        1e-15,
    );
    assert_eq!(report.mistakes().len(), (60.0 * (1.0 - report.accuracy())).round() as usize);
    assert!(
        report.mistakes().iter().all(
            |wrong| &data.labels().unwrap()[wrong.row] == wrong.actual && wrong.actual != wrong.predicted
        )
    );
}

#[test]
fn a_class_absent_from_a_fold_keeps_its_column_and_is_reported() {
    let data = line(&[0.0, 10.0, 11.0, 20.0, 21.0]).with_labels(["a", "b", "b", "c", "c"]).unwrap();
    let report = cross_validate(&Nearest { k: 1 }, &data, LeaveOneOut).unwrap();
    assert_eq!(report.evidence().probabilities().unwrap().next().unwrap(), [0.0, 1.0, 0.0]);
    assert_eq!(report.accuracy(), 0.8);
    assert_eq!(report.notes(), [Note::UnseenClass { class: "a".into() }]);
}

#[test]
fn rows_with_no_target_or_no_weight_are_left_out() {
    let labels = [None, Some("a"), Some("a"), Some("b"), Some("b"), Some("stray")];
    let data = line(&[5.0, 0.0, 1.0, 9.0, 10.0, 0.5]).with_labels(labels).unwrap();
    let data = data.with_weights([1.0, 1.0, 1.0, 1.0, 1.0, 0.0]).unwrap();
    let report = cross_validate(&Nearest { k: 1 }, &data, LeaveOneOut).unwrap();
    assert_eq!((report.accuracy(), report.rows()), (1.0, &[1, 2, 3, 4][..]));
    assert!(report.to_string().ends_with("Note: left out 1 row with no target"));
    let model = Nearest { k: 1 }.fit(&data).unwrap();
    assert_eq!(evaluate(&model, &data).unwrap().notes(), [Note::MissingTargets { rows: 1 }]);
    assert_eq!(model.predict(&data).unwrap().len(), 6);
}

#[test]
fn a_two_class_report_prints_every_figure() {
    let data = echoed(&[0.1, 0.2, 0.6, 0.3, 0.4, 0.7, 0.8, 0.05])
        .with_labels(["no", "no", "no", "no", "yes", "yes", "yes", "no"])
        .unwrap();
    let expected = r#"Predicting "target": tested on 8 rows

                    value      95% interval
accuracy           0.7500  0.4093 to 0.9285
balanced accuracy  0.7333
kappa              0.4667
ROC AUC of "yes"   0.9333
Baseline: always predicting "no" has accuracy 0.6250.
With "yes" as positive, sensitivity is 0.6667 and specificity 0.8000; for "no" they swap.

class  precision  recall      F1  rows
no        0.8000  0.8000  0.8000     5
yes       0.6667  0.6667  0.6667     3

actual \ predicted  no  yes
no                   4    1
yes                  1    2"#;
    assert_eq!(evaluate(&Echo.fit(&data).unwrap(), &data).unwrap().to_string(), expected);
}

#[test]
fn regressors_go_through_the_same_calls() {
    let data = line(&[0.0, 1.0, 3.0, 7.0]).with_target_values([0.0, 2.0, 6.0, 14.0]).unwrap();
    let report = cross_validate(&NearestMean { k: 1 }, &data, LeaveOneOut).unwrap();
    assert_eq!((report.rmse(), report.mean_absolute_error()), (22.0_f64.sqrt(), 4.0));
    assert_within(report.r_squared(), &[1.0 - 22.0 / 28.75], 1e-15);
    assert_eq!((report.residuals()[0].row, report.residuals()[0].predicted), (3, 6.0));
    assert!(report.to_string().contains("always predicting the mean has RMSE 5.3619"), "{report}");
    let json = serde_json::to_value(&report).unwrap();
    assert_eq!(numbers(&json["evidence"]["predicted"]), [2.0, 0.0, 2.0, 6.0]);
    assert_eq!(json["scores"][1]["value"], 4.0);
}

#[test]
fn evaluate_finds_the_target_by_name_and_refuses_foreign_classes() {
    let table = |classes: [&str; 2]| {
        Dataset::from_columns([("y", Column::categorical(classes)), ("x", Column::numeric([0.0, 1.0]))])
            .unwrap()
    };
    let model = Nearest { k: 1 }.fit(&table(["low", "high"]).with_target("y").unwrap()).unwrap();
    assert_eq!(evaluate(&model, &table(["low", "low"])).unwrap().accuracy(), 0.5);
    assert!(
        evaluate(&model, &table(["low.", "high."])).unwrap_err().to_string().contains("spell them alike")
    );
}

#[test]
fn the_wrong_kind_of_target_is_named() {
    let (classes, values) = noisy(20, 0);
    assert!(
        cross_validate(&Nearest { k: 1 }, &values, KFold::new(2))
            .unwrap_err()
            .to_string()
            .contains("use a regressor")
    );
    assert!(
        cross_validate(&NearestMean { k: 1 }, &classes, KFold::new(2))
            .unwrap_err()
            .to_string()
            .contains("use a classifier")
    );
}

#[test]
fn accuracy_on_a_test_set_has_wilson_s_interval() {
    let data = echoed(&Vec::from_iter((0..100).map(|row| f64::from((row < 15) != (row % 2 == 1)))))
        .with_labels((0..100).map(|row| row % 2))
        .unwrap();
    let interval = evaluate(&Echo.fit(&data).unwrap(), &data).unwrap().interval(Accuracy, 0.95).unwrap();
    assert_within([interval.low, interval.high], &numbers(&fixture()["wilson_85_of_100"]), 1e-9);
}

#[test]
fn intervals_cover_the_true_score_about_as_often_as_promised() {
    let (learner, population) = (NearestMean { k: 5 }, noisy(600, 999).1);
    let covered = (0..40).map(|seed| {
        let data = noisy(60, seed).1;
        let model = learner.fit(&data).unwrap();
        let truth = evaluate(&model, &population).unwrap().mean_absolute_error();
        let folded =
            cross_validate(&learner, &data, KFold::new(5)).unwrap().interval(MeanAbsoluteError, 0.9).unwrap();
        let tested =
            evaluate(&model, &noisy(40, seed + 100).1).unwrap().interval(MeanAbsoluteError, 0.9).unwrap();
        assert!(folded.high - folded.low < truth && tested.high - tested.low < truth);
        [folded.contains(truth), tested.contains(truth)].map(usize::from)
    });
    let covered = covered.fold([0, 0], |sum, hit| [sum[0] + hit[0], sum[1] + hit[1]]);
    assert!(covered.iter().all(|&count| count >= 32), "{covered:?} of 40");
}

#[test]
fn progress_is_reported_and_work_can_be_cancelled() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let monitor = Monitor::with_listener(move |now| {
        log.lock().unwrap().push((now.task, now.done, now.total, now.finished))
    });
    let data = noisy(20, 0).0.with_monitor(monitor.clone());
    cross_validate(&Nearest { k: 1 }, &data, KFold::new(4)).unwrap();
    assert_eq!(heard.lock().unwrap().last(), Some(&("cross-validation", 4, 4, true)));
    monitor.cancel();
    assert_eq!(
        cross_validate(&Nearest { k: 1 }, &data, KFold::new(4)).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
}

#[test]
fn one_neighbour_reaches_its_theoretical_accuracy() {
    // Cover and Hart's limit is 1 - E[2p(1 - p)]. Here p rises evenly over 0.6 of the rows, so it is 0.8.
    let accuracy =
        |seed| cross_validate(&Nearest { k: 1 }, &noisy(200, seed).0, KFold::new(5)).unwrap().accuracy();
    assert_within([(0..20).map(accuracy).sum::<f64>() / 20.0], &[0.8], 0.02);
}

#[test]
fn ranking_metrics_pool_folds_that_hold_one_class() {
    let data = echoed(&[0.9, 0.2, 0.8, 0.1]).with_labels(["a", "a", "b", "b"]).unwrap();
    let score = cross_validate(&Echo, &data, LeaveOneOut).unwrap().score(AveragePrecision::of("b")).unwrap();
    assert_eq!(
        score.to_string(),
        "average precision of \"b\" 0.5000 (pooled, since no fold has a value alone)"
    );
}

#[test]
fn repeats_do_not_multiply_a_total() {
    let data = echoed(&[0.9, 0.2, 0.8, 0.1]).with_labels(["a", "a", "b", "b"]).unwrap();
    let report = cross_validate(&Echo, &data, KFold::stratified(2).repeats(10)).unwrap();
    assert_eq!(report.score(CostMatrix::new()).unwrap().value, 2.0);
}

#[test]
fn a_perfect_score_on_a_few_rows_is_not_called_certain() {
    let data = echoed(&[0.1, 0.9].repeat(5)).with_labels([0, 1].repeat(5)).unwrap();
    let report = cross_validate(&Echo, &data, KFold::stratified(5)).unwrap();
    assert_within([report.interval(Accuracy, 0.95).unwrap().low], &[0.7225], 1e-4);
    assert_eq!(report.interval(Recall::of(1), 0.95).unwrap_err().kind(), ErrorKind::Undefined);
    assert!(!report.to_string().contains("1.0000 to 1.0000"), "{report}");
}
