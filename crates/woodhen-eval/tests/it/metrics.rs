use proptest::prelude::*;
use woodhen_check::assert_within;
use woodhen_core::{
    Classification, ErrorKind, Levels, Probabilities,
    ndarray::array,
    role::{Classify, Regress},
};
use woodhen_eval::{
    ClassEvidence,
    metrics::{self, ConfusionMatrix, roc_auc},
    prelude::*,
};

use crate::{fixture, numbers};

fn class_metrics() -> Vec<Box<dyn Metric<Classify>>> {
    macro_rules! four {
        ($metric:ident $(.$method:ident($argument:expr))?) => {
            [$metric::of(1), $metric::macro_average(), $metric::micro_average(), $metric::weighted_average()]
                .map(|metric| Box::new(metric$(.$method($argument))?) as Box<dyn Metric<Classify>>)
        };
    }
    let costs = CostMatrix::new().actual_as_predicted(0, 1, 5.0).actual_as_predicted(1, 1, -1.0);
    let mut all: Vec<Box<dyn Metric<Classify>>> = vec![
        Box::new(Accuracy),
        Box::new(ZeroOneLoss),
        Box::new(BalancedAccuracy),
        Box::new(Kappa),
        Box::new(Matthews),
        Box::new(LogLoss),
        Box::new(Brier),
        Box::new(costs),
        Box::new(RocAuc::one_vs_one()),
    ];
    let by_class = [
        four!(Precision),
        four!(Recall),
        four!(Specificity),
        four!(FScore),
        four!(FScore.beta(2.0)),
        four!(RocAuc),
        four!(AveragePrecision),
    ];
    all.extend(by_class.into_iter().flatten());
    all
}

fn weighted<Y>(truth: Truth<Y>, case: &serde_json::Value) -> Truth<Y> {
    if case["weights"].is_null() { truth } else { truth.weights(numbers(&case["weights"])).unwrap() }
}

fn evidence(case: &serde_json::Value) -> ClassEvidence {
    let classes =
        Levels::new((0..case["shares"][0].as_array().unwrap().len()).map(|class| class.to_string())).unwrap();
    let shares = Probabilities::from_rows(classes, numbers(&case["shares"])).unwrap();
    weighted(Truth::labels(numbers(&case["truth"])).unwrap(), case).probabilities(&shares).unwrap()
}

#[test]
fn class_metrics_agree_with_scikit_learn() {
    let metrics = class_metrics();
    for case in fixture()["classification"].as_array().unwrap() {
        let evidence = evidence(case);
        for (name, wanted) in case["want"].as_object().unwrap() {
            let got =
                evidence.score(&**metrics.iter().find(|metric| metric.name() == *name).expect(name)).unwrap();
            assert!((got - wanted.as_f64().unwrap()).abs() < 1e-12, "{name}: {got} is not {wanted}");
        }
        assert_within(evidence.confusion_matrix().to_array().unwrap(), &numbers(&case["confusion"]), 0.0);
    }
}

#[test]
fn curves_agree_with_scikit_learn() {
    for case in fixture()["classification"].as_array().unwrap() {
        let evidence = evidence(case);
        let (roc, precision) =
            (evidence.roc_curve("1").unwrap(), evidence.precision_recall_curve("1").unwrap());
        assert_within(
            roc.points.iter().map(|point| point.false_positive_rate),
            &numbers(&case["fpr"]),
            1e-12,
        );
        assert_within(roc.points.iter().map(|point| point.true_positive_rate), &numbers(&case["tpr"]), 1e-12);
        assert_within(
            precision.points.iter().map(|point| point.precision),
            &numbers(&case["precision"]),
            1e-12,
        );
        assert_within(precision.points.iter().map(|point| point.recall), &numbers(&case["recall"]), 1e-12);
        if case["weights"].is_null() {
            let bins = evidence.calibration_curve("1", 4).unwrap().bins;
            assert_within(bins.iter().map(|bin| bin.observed), &numbers(&case["observed"]), 1e-12);
            assert_within(bins.iter().map(|bin| bin.predicted), &numbers(&case["mean_predicted"]), 1e-12);
        }
    }
}

#[test]
fn regression_metrics_agree_with_scikit_learn_at_any_offset() {
    let metrics: [&dyn Metric<Regress>; 4] = [&MeanSquaredError, &Rmse, &MeanAbsoluteError, &RSquared];
    for case in fixture()["regression"].as_array().unwrap() {
        for (offset, tolerance) in [(0.0, 1e-12), (1e9, 1e-6)] {
            let shifted = |name: &str| numbers(&case[name]).into_iter().map(move |value| value + offset);
            let evidence = weighted(Truth::values(shifted("truth")).unwrap(), case)
                .predicted(shifted("predicted"))
                .unwrap();
            for metric in metrics {
                assert_within(evidence.score(metric), &numbers(&case["want"][metric.name()]), tolerance);
            }
        }
    }
}

fn from_counts(tp: f64, fp: f64, missed: f64, tn: f64) -> ClassEvidence {
    let truth =
        Truth::labels(["sick", "well", "sick", "well"]).unwrap().weights([tp, fp, missed, tn]).unwrap();
    truth.predicted(["sick", "sick", "well", "well"]).unwrap()
}

#[test]
fn textbook_examples() {
    assert_eq!(from_counts(30.0, 5.0, 10.0, 55.0).score(Accuracy).unwrap(), 0.85);
    let evidence = from_counts(45.0, 20.0, 5.0, 30.0);
    let got = [
        evidence.score(Precision::of("sick")),
        evidence.score(Recall::of("sick")),
        evidence.score(FScore::of("sick")),
    ];
    assert_within(got.map(Result::unwrap), &[0.69, 0.90, 0.78], 0.005);
}

#[test]
fn precision_and_recall_are_not_swapped() {
    let evidence = Truth::labels([1, 1, 1, 0]).unwrap().predicted([1, 0, 0, 0]).unwrap();
    assert_eq!(evidence.score(Precision::of(1)).unwrap(), 1.0);
    assert_eq!(evidence.score(Recall::of(1)).unwrap(), 1.0 / 3.0);
}

#[test]
fn a_perfect_ranking_of_many_classes_has_an_area_of_exactly_one() {
    let truth = Vec::from_iter((0..700_usize).map(|row| row % 300));
    let mut shares = vec![0.0; 700 * 300];
    for (row, &class) in truth.iter().enumerate() {
        let doubt = row as f64 / 2000.0;
        (shares[row * 300 + class], shares[row * 300 + (class + row % 7 + 1) % 300]) = (1.0 - doubt, doubt);
    }
    let classes = Levels::new((0..300).map(|class| class.to_string())).unwrap();
    let answer = Classification::new(Probabilities::from_rows(classes, shares).unwrap());
    let evidence = Truth::labels(truth).unwrap().classified(&answer).unwrap();
    assert_eq!(evidence.score(RocAuc::one_vs_one()).unwrap(), 1.0);
}

#[test]
fn macro_f1_averages_each_class_s_own_score() {
    let evidence =
        Truth::labels(["a", "a", "a", "b", "c"]).unwrap().predicted(["a", "b", "b", "b", "c"]).unwrap();
    assert_within(evidence.score(FScore::macro_average()), &[2.0 / 3.0], 1e-15);
}

#[test]
fn probability_columns_are_matched_by_name() {
    let shares =
        Probabilities::new(Levels::new(["spam", "ham"]).unwrap(), array![[0.9, 0.1], [0.1, 0.9]]).unwrap();
    let evidence = Truth::labels(["spam", "ham"]).unwrap().probabilities(&shares).unwrap();
    assert_within(evidence.score(LogLoss), &[-(0.9_f64.ln())], 1e-15);
}

#[test]
fn undefined_is_not_zero() {
    let never = Truth::labels(["a", "b"]).unwrap().predicted(["a", "a"]).unwrap();
    let error = never.score(Precision::macro_average()).unwrap_err();
    assert_eq!(error.to_string(), "macro precision has no value, because class \"b\" is never predicted");
    let one_class =
        Truth::labels(["a"; 3]).unwrap().weights([0.1, 0.2, 0.3]).unwrap().predicted(["a"; 3]).unwrap();
    let constant = Truth::values([0.1; 3]).unwrap().predicted([0.0, 0.1, 0.2]).unwrap();
    let empty = Truth::labels([0; 0]).unwrap().predicted([0; 0]).unwrap();
    let scores = [
        never.score(Matthews),
        one_class.score(Kappa),
        constant.score(RSquared),
        empty.score(Accuracy),
        roc_auc(&[true], &[1.0]),
    ];
    assert!(
        scores.iter().all(|score| score.as_ref().is_err_and(|error| error.kind() == ErrorKind::Undefined)),
        "{scores:?}"
    );
}

#[test]
fn bad_input_names_its_cause() {
    let evidence = Truth::labels(["a", "b"]).unwrap().predicted(["a", "a"]).unwrap();
    let message = |score: woodhen_core::Result<f64>| score.unwrap_err().to_string();
    assert_eq!(
        message(evidence.score(Recall::of("c"))),
        "there is no class \"c\"; the classes are \"a\", \"b\""
    );
    assert!(message(evidence.score(LogLoss)).contains("needs probabilities"));
    assert!(message(roc_auc(&[true, false], &[f64::NAN, 0.0])).contains("NaN"));
    assert!(
        Truth::labels([1, 2])
            .unwrap()
            .predicted([1])
            .unwrap_err()
            .to_string()
            .contains("1 prediction for 2 true values")
    );
}

#[test]
fn a_certain_mistake_has_infinite_log_loss_unless_floored() {
    let shares = Probabilities::new(Levels::new(["a", "b"]).unwrap(), array![[1.0, 0.0]]).unwrap();
    let evidence = Truth::labels(["b"]).unwrap().probabilities(&shares).unwrap();
    assert_eq!(evidence.score(LogLoss).unwrap(), f64::INFINITY);
    assert_within(evidence.score(LogLoss::floored(0.01)), &[100.0_f64.ln()], 1e-12);
}

#[test]
fn confusion_matrices_of_batches_add_up_by_name() {
    let batch = |truth: [&str; 2], predicted: [&str; 2]| {
        Truth::labels(truth).unwrap().predicted(predicted).unwrap().confusion_matrix()
    };
    let batches = [batch(["b", "c"], ["b", "b"]), batch(["a", "b"], ["a", "b"])];
    let merged = ConfusionMatrix::from_cells(
        &["a".into(), "b".into()],
        batches.iter().flat_map(ConfusionMatrix::cells),
    )
    .unwrap();
    assert_eq!(
        merged.to_string(),
        "actual \\ predicted  a  b  c\na                   1  0  0\nb                   0  2  0\nc                   0  1  0"
    );
    assert_eq!(merged.evidence().score(Accuracy).unwrap(), 0.75);
}

#[test]
fn a_large_roc_area_equals_the_weighted_sweep() {
    let scores: Vec<f64> =
        (0..200_000_u64).map(|row| (row * 7919 % 5003) as f64 + (row % 3) as f64 * 500.0).collect();
    let positive: Vec<bool> = (0..scores.len()).map(|row| row % 3 != 0).collect();
    let shares = scores.iter().flat_map(|score| [0.0, score / 8192.0]).collect();
    let shares = Probabilities::from_rows(Levels::new(["false", "true"]).unwrap(), shares).unwrap();
    let swept = Truth::labels(&positive)
        .unwrap()
        .weights(vec![1.0; scores.len()])
        .unwrap()
        .probabilities(&shares)
        .unwrap();
    assert_eq!(roc_auc(&positive, &scores).unwrap(), swept.score(RocAuc::of(true)).unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn roc_area_is_the_share_of_pairs_won(rows in prop::collection::vec((any::<bool>(), -3..4_i32), 0..60)) {
        let (positive, scores): (Vec<bool>, Vec<f64>) = rows.iter().map(|&(flag, score)| (flag, f64::from(score))).unzip();
        let pairs = rows.iter().filter(|a| a.0).flat_map(|a| rows.iter().filter(|b| !b.0).map(move |b| a.1.cmp(&b.1) as i32 + 1));
        let (halves, count) = pairs.fold((0, 0), |(halves, count), won| (halves + won, count + 1));
        prop_assert_eq!(roc_auc(&positive, &scores).ok(), (count > 0).then(|| f64::from(halves) / 2.0 / f64::from(count)));
    }

    #[test]
    fn the_one_vs_one_area_is_the_mean_over_pairs(rows in prop::collection::vec((0..5_usize, [1..4_u8, 1..4, 1..4, 1..4, 1..4]), 1..40)) {
        let shares = Vec::from_iter(rows.iter().map(|row| row.1.map(|votes| f64::from(votes) / f64::from(row.1.iter().sum::<u8>()))));
        let area = |(class, rival): (usize, usize)| {
            let pair = rows.iter().zip(&shares).filter(|(row, _)| [class, rival].contains(&row.0));
            let (positive, scores): (Vec<bool>, Vec<f64>) = pair.map(|(row, shares)| (row.0 == class, shares[class])).unzip();
            roc_auc(&positive, &scores).ok()
        };
        let areas = Vec::from_iter((0..25).map(|at| (at / 5, at % 5)).filter_map(area));
        let shares = Probabilities::from_rows(Levels::new(["0", "1", "2", "3", "4"]).unwrap(), shares.concat()).unwrap();
        match Truth::labels(rows.iter().map(|row| row.0)).unwrap().probabilities(&shares).unwrap().score(RocAuc::one_vs_one()) {
            Ok(found) => prop_assert!((found - areas.iter().sum::<f64>() / areas.len() as f64).abs() < 1e-12),
            Err(error) => prop_assert!(areas.is_empty() && error.kind() == ErrorKind::Undefined),
        }
    }

    #[test]
    fn a_weight_is_a_number_of_copies(rows in prop::collection::vec((0..3_usize, [1..4_u8, 1..4, 1..4], 0..3_usize), 1..20)) {
        let build = |rows: &[(usize, [u8; 3], usize)]| {
            let shares = rows.iter().flat_map(|row| row.1.map(|votes| f64::from(votes) / f64::from(row.1.iter().sum::<u8>())));
            let shares = Probabilities::from_rows(Levels::new(["0", "1", "2"]).unwrap(), shares.collect()).unwrap();
            (Truth::labels(rows.iter().map(|row| row.0)).unwrap(), shares)
        };
        let (truth, shares) = build(&rows);
        let weighted = truth.weights(rows.iter().map(|row| row.2 as f64)).unwrap().probabilities(&shares).unwrap();
        let (truth, shares) = build(&Vec::from_iter(rows.iter().flat_map(|&row| vec![row; row.2])));
        let repeated = truth.probabilities(&shares).unwrap();
        for metric in class_metrics() {
            match (weighted.score(&*metric), repeated.score(&*metric)) {
                (Ok(a), Ok(b)) => prop_assert!((a - b).abs() < 1e-12, "{}: {a} is not {b}", metric.name()),
                (a, b) => prop_assert!(a.is_err() && b.is_err(), "{a:?} is not {b:?}"),
            }
        }
    }
}

#[test]
fn slices_are_scored_and_refused_as_evidence_is() {
    let (truth, predicted) = ([3.0, -0.5, 2.0, 7.0], [2.5, 0.0, 2.0, 8.0]);
    type OfSlices = fn(&[f64], &[f64]) -> woodhen_core::Result<f64>;
    let cases: [(OfSlices, &dyn Metric<Regress>, f64); 4] = [
        (metrics::mean_squared_error, &MeanSquaredError, 0.375),
        (metrics::rmse, &Rmse, 0.375_f64.sqrt()),
        (metrics::mean_absolute_error, &MeanAbsoluteError, 0.5),
        (metrics::r_squared, &RSquared, 1.0 - 1.5 / 29.1875),
    ];
    for (of_slices, metric, expected) in cases {
        assert!((of_slices(&truth, &predicted).unwrap() - expected).abs() < 1e-15);
        let faults: [(&[f64], &[f64]); 4] = [
            (&[], &[]),
            (&[1.0, 2.0], &[1.0]),
            (&[1.0, f64::NAN], &[1.0, 2.0]),
            (&[1.0, 2.0], &[f64::INFINITY, 2.0]),
        ];
        for (truth, predicted) in faults {
            let paired = Truth::values(truth.to_vec()).and_then(|truth| truth.predicted(predicted.to_vec()));
            let refusal = paired.and_then(|evidence| evidence.score(metric)).unwrap_err();
            assert_eq!(of_slices(truth, predicted).unwrap_err().to_string(), refusal.to_string());
        }
    }
    assert_eq!(metrics::accuracy(&[0, 1, 2, 3], &[0, 2, 1, 3]).unwrap(), 0.5);
    assert_eq!(metrics::accuracy::<u8>(&[], &[]).unwrap_err().kind(), ErrorKind::Undefined);
    assert_eq!(metrics::accuracy(&[1], &[]).unwrap_err().kind(), ErrorKind::Data);
}
