use woodhen_check::{Law, assert_within};
use woodhen_core::*;
use woodhen_eval::{ConformalModel, prelude::*};

use crate::{fixture, learners::*, numbers};

#[test]
fn calibration_agrees_with_scikit_learn() {
    for case in fixture()["classification"].as_array().unwrap().iter().filter(|case| !case["platt"].is_null())
    {
        let mut data = Dataset::from_row_major(2, numbers(&case["shares"]))
            .unwrap()
            .with_labels(numbers(&case["truth"]))
            .unwrap();
        if !case["weights"].is_null() {
            data = data.with_weights(numbers(&case["weights"])).unwrap();
        }
        for (calibrated, name, tolerance) in
            [(Calibrated::platt(Echo), "platt", 1e-4), (Calibrated::isotonic(Echo), "isotonic", 1e-9)]
        {
            let shares = calibrated.fit(&data).unwrap().predict_proba(&data).unwrap();
            assert_within(shares.of("1").unwrap().to_vec(), &numbers(&case[name]), tolerance);
        }
    }
}

#[test]
fn calibration_tames_a_model_that_is_always_certain() {
    let (train, test) = (noisy(200, 0).0, noisy(200, 1).0);
    let brier = |classifier: BoxedClassifier| {
        evaluate(&classifier.fit(&train).unwrap(), &test).unwrap().score(Brier).unwrap().value
    };
    let raw = brier(Nearest { k: 1 }.boxed());
    for calibrated in [Calibrated::platt(Nearest { k: 1 }), Calibrated::isotonic(Nearest { k: 1 })] {
        assert!(brier(calibrated.boxed()) < 0.9 * raw);
    }
}

#[test]
fn the_tuned_threshold_is_the_best_of_all() {
    let shares = Vec::from_iter((0..60).map(|row| f64::from(row * 37 % 41) / 40.0));
    let truth = Vec::from_iter(
        shares.iter().enumerate().map(|(row, share)| share + (row * 17 % 11) as f64 / 10.0 > 1.1),
    );
    let data = echoed(&shares).with_labels(&truth).unwrap();
    let costs = CostMatrix::new().actual_as_predicted(true, false, 5.0);
    let model = TunedThreshold::new(Echo, true, costs.clone()).fit(&data).unwrap();
    let cost_at = |threshold: f64| {
        Truth::labels(&truth)
            .unwrap()
            .predicted(shares.iter().map(|&share| share > threshold))
            .unwrap()
            .score(&costs)
            .unwrap()
    };
    let least = (0..40).map(|step| cost_at((f64::from(step) + 0.5) / 40.0)).fold(f64::INFINITY, f64::min);
    assert!(least < cost_at(0.5) && model.threshold() < 0.5);
    assert_eq!(
        [cost_at(model.threshold()), evaluate(&model, &data).unwrap().score(&costs).unwrap().value],
        [least; 2]
    );
}

#[test]
fn a_threshold_stays_at_a_half_unless_another_is_better() {
    let data = echoed(&[0.0, 0.1, 0.1, 0.2, 0.3, 0.9, 0.9, 0.9, 1.0, 1.0])
        .with_labels([0, 0, 0, 0, 0, 1, 1, 1, 1, 1])
        .unwrap();
    assert_eq!(TunedThreshold::new(Echo, 1, FScore::of(1)).fit(&data).unwrap().threshold(), 0.5);
    assert!(
        TunedThreshold::new(Echo, 1, LogLoss)
            .fit(&data)
            .unwrap_err()
            .to_string()
            .contains("use a metric of labels")
    );
    assert!(
        TunedThreshold::new(Echo, 2, Accuracy).fit(&data).unwrap_err().to_string().contains("no class \"2\"")
    );
}

#[test]
fn conformal_sets_and_intervals_cover_as_promised() {
    let (mut sets, mut sizes, mut intervals) = (0, 0, 0);
    for seed in 0..40 {
        let ((classes, values), (new_classes, new_values)) = (noisy(76, seed), noisy(50, 100 + seed));
        let model = Conformal::new(Nearest { k: 15 }, 0.9).fit(&classes).unwrap();
        for (set, class) in
            model.predict_sets(&new_classes).unwrap().iter().zip(new_classes.labels().unwrap().iter())
        {
            (sets, sizes) = (sets + usize::from(set.contains(&class)), sizes + set.len());
        }
        let found = Conformal::new(NearestMean { k: 5 }, 0.8)
            .fit(&values)
            .unwrap()
            .predict_intervals(&new_values)
            .unwrap();
        intervals += found
            .iter()
            .zip(new_values.target_values().unwrap())
            .filter(|(interval, value)| interval.contains(*value))
            .count();
    }
    assert!(sets >= 1780 && sizes < 3000, "{sets} of 2000 covered by {sizes} classes");
    // With 19 held-out rows the expected coverage is exactly 16 in 20.
    assert_within([intervals as f64 / 2000.0], &[0.8], 0.035);
}

#[test]
fn conformal_prediction_needs_enough_rows_and_survives_saving() {
    let error = Conformal::new(NearestMean { k: 1 }, 0.9).fit(&noisy(32, 0).1).unwrap_err();
    assert!(
        error.to_string().starts_with("coverage 0.9 needs at least 9 held-out rows, but there are 8"),
        "{error}"
    );
    let data = noisy(36, 0).1;
    let model = Conformal::new(NearestMean { k: 1 }, 0.9).fit(&data).unwrap();
    let registry = woodhen_eval::register(Registry::new()).register::<NearestModel>();
    let loaded = registry.load_bytes(&model.to_bytes().unwrap()).unwrap().into_regressor().unwrap();
    let loaded = loaded.find::<ConformalModel<BoxedRegressorModel>>().unwrap();
    assert_eq!(loaded.predict_intervals(&data).unwrap(), model.predict_intervals(&data).unwrap());
}

#[test]
fn wrappers_obey_the_laws() {
    let (laws, inner) = (laws(), Nearest { k: 5 });
    let folded = laws.clone().except(Law::ClassOrder, "stratified folds are dealt class by class");
    folded.check_classifier(&Calibrated::platt(inner.clone())).unwrap();
    folded.check_classifier(&Calibrated::isotonic(inner.clone())).unwrap();
    let named = folded.except(Law::RenamedLabels, "the positive class is named");
    named.check_classifier(&TunedThreshold::new(inner.clone(), "bee", Accuracy)).unwrap();
    laws.check_classifier(&Conformal::new(inner, 0.8)).unwrap();
    laws.check_regressor(&Conformal::new(NearestMean { k: 3 }, 0.8)).unwrap();
}

#[test]
fn conformal_prediction_counts_groups_and_not_their_rows() {
    let grouped = |count: usize| noisy(400, 0).1.with_groups((0..400).map(|row| row % count)).unwrap();
    let conformal = Conformal::new(NearestMean { k: 1 }, 0.9);
    assert!(
        conformal
            .fit(&grouped(4))
            .unwrap_err()
            .to_string()
            .contains("at least 9 held-out groups, but there are 1")
    );
    assert!(conformal.fit(&grouped(40)).is_ok());
}
