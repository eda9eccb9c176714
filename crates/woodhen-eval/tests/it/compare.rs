use woodhen_check::assert_within;
use woodhen_core::*;
use woodhen_eval::{Verdict, corrected_t_test, friedman, mcnemar, prelude::*};

use crate::{fixture, learners::*, numbers};

#[test]
fn friedman_s_test_agrees_with_scipy() {
    let case = &fixture()["friedman"];
    let test = friedman(&Vec::from_iter(case["merits"].as_array().unwrap().iter().map(numbers))).unwrap();
    assert_within(
        [test.statistic, test.p_value],
        &[case["statistic"].as_f64().unwrap(), case["p_value"].as_f64().unwrap()],
        1e-10,
    );
}

/// Five consecutive folds of ten rows, on which a classifier makes these numbers of mistakes.
fn report_with(mistakes: [std::ops::Range<usize>; 5]) -> woodhen_eval::ClassificationReport {
    let shares = (0..50).map(|row| f64::from(mistakes[row / 10].contains(&(row % 10)) != (row % 2 == 1)));
    let data = echoed(&Vec::from_iter(shares)).with_labels((0..50).map(|row| row % 2)).unwrap();
    cross_validate(&Echo, &data, KFold::new(5).unshuffled()).unwrap()
}

#[test]
fn mcnemar_s_test_agrees_with_scipy() {
    let test =
        mcnemar(&report_with([0..2, 0..0, 0..0, 0..0, 0..3]), &report_with([0..0, 0..9, 0..0, 0..0, 0..3]))
            .unwrap();
    assert_eq!((test.only_first, test.only_second), (9, 2));
    assert_within([test.p_value], &numbers(&fixture()["mcnemar_9_2"]), 1e-12);
}

#[test]
fn the_t_test_widens_the_variance_for_overlapping_folds() {
    // The differences have mean 0.3 and variance 0.05, so t = 0.3 / sqrt(0.05 * (1/5 + 10/40)) = 2.
    let (first, second) =
        (report_with([0..0, 0..0, 0..0, 0..0, 0..0]), report_with([0..0, 0..2, 0..3, 0..4, 0..6]));
    let test = corrected_t_test(&first, &second, Accuracy).unwrap();
    assert_within(
        [test.mean, test.statistic, test.p_value],
        &[0.3, 2.0, 2.0 * fixture()["t_sf_4_degrees_at_2"].as_f64().unwrap()],
        1e-10,
    );
    assert_eq!(corrected_t_test(&second, &second, Accuracy).unwrap().p_value, 1.0);
    let other_folds = cross_validate(&Nearest { k: 1 }, &noisy(50, 0).0, KFold::new(5)).unwrap();
    assert!(
        corrected_t_test(&first, &other_folds, Accuracy).unwrap_err().to_string().contains("different rows")
    );
}

#[test]
fn an_experiment_marks_losses_and_survives_failures() {
    let (first, second) = (noisy(100, 0).0, noisy(100, 1).0);
    let results = Experiment::new(KFold::stratified(5).repeats(2), Accuracy)
        .learner("nine", Nearest { k: 9 })
        .learner("eleven", Nearest { k: 11 })
        .learner("=all|<b>", Nearest { k: 100 })
        .learner("broken", Nearest { k: 0 })
        .data("first", &first)
        .data("second", &second)
        .data("no target", &second.clone().without_target())
        .run()
        .unwrap();
    let verdicts = [0, 1, 2, 3].map(|learner| results.comparison(0, learner).map(|found| found.verdict));
    assert_eq!(verdicts, [None, Some(Verdict::Tie), Some(Verdict::Loss), None]);
    let loss = results.comparison(0, 2).unwrap();
    assert_eq!(loss.adjusted_p_value, 2.0 * loss.difference.p_value);
    let alone = cross_validate(&Nearest { k: 11 }, &second, KFold::stratified(5).repeats(2)).unwrap();
    assert_eq!(results.score(1, 1).unwrap().value, alone.accuracy());
    assert_eq!(results.interval(1, 1, 0.9).unwrap(), alone.interval(Accuracy, 0.9).unwrap());
    assert_eq!(results.friedman().unwrap().mean_ranks[2..], [3.0, 4.0]);
    assert!(results.mcnemar(0, 0, 2).unwrap().p_value < 0.01);

    let (text, markdown) = (results.to_string(), results.to_markdown());
    assert!(
        text.contains("0/0/2") && text.contains("\"broken\" on \"first\" failed: k must be at least 1"),
        "{text}"
    );
    assert!(
        markdown.starts_with(
            "| accuracy | nine | eleven | =all\\|\\<b\\> | broken |\n|---|---:|---:|---:|---:|\n"
        ),
        "{markdown}"
    );
    #[cfg(feature = "csv")]
    {
        let csv = results.to_csv();
        assert!(csv.lines().count() == 13 && csv.contains("\nfirst,'=all|<b>,accuracy,0."), "{csv}");
    }
    assert_eq!(serde_json::to_value(&results).unwrap()["cells"][0][2]["Ok"]["comparison"]["verdict"], "Loss");
}

#[test]
fn one_row_folds_cannot_test_a_metric_that_is_no_mean_of_rows() {
    let labels = Vec::from_iter((0..100).map(|row| row < 5));
    let report = |called: usize| {
        let data = echoed(&Vec::from_iter((0..100).map(|row| f64::from(row < called))))
            .with_labels(&labels)
            .unwrap();
        cross_validate(&Echo, &data, LeaveOneOut).unwrap()
    };
    let (careful, lazy) = (report(33), report(0));
    assert_eq!(corrected_t_test(&careful, &lazy, BalancedAccuracy).unwrap_err().kind(), ErrorKind::Undefined);
    assert_within([corrected_t_test(&careful, &lazy, Accuracy).unwrap().mean], &[-0.23], 1e-12);
}

#[test]
fn test_sets_of_one_length_are_not_taken_for_the_same() {
    let model = Nearest { k: 1 }.fit(&noisy(30, 0).0).unwrap();
    let [first, second] = [1, 2].map(|seed| evaluate(&model, &noisy(30, seed).0).unwrap());
    assert!(mcnemar(&first, &second).unwrap_err().to_string().contains("different rows"));
}
