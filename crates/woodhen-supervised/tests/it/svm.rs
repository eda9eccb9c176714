use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use rand::Rng;
use woodhen_check::{Law, assert_close};
use woodhen_core::{
    Classification, Classifier, ClassifierModel, Dataset, ErrorKind, KFold, Model, Monitor, Note, Registry,
    Regressor, RegressorModel, SparseBuilder, Splitter, random,
};
use woodhen_kernels::simd::Level;
use woodhen_supervised::svm::{Kernel, Svm, SvmModel, Svr};

use crate::reference::{assert_shares_work, column, laws};

static LIBSVM: LazyLock<HashMap<String, Vec<f64>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../fixtures/svm.json")).unwrap());

fn table(name: &str) -> Dataset {
    Dataset::from_row_major(4, LIBSVM[name].clone()).unwrap()
}

/// Noisy rows of two classes, with about `density` of their cells not zero.
fn noisy(n_rows: usize, width: usize, density: f64, seed: u64) -> (Vec<Vec<f64>>, Vec<bool>) {
    let mut stream = random::stream(seed, 0);
    let mut cell =
        || if stream.random_bool(density) { f64::from(stream.random_range(-256..=256)) / 128.0 } else { 0.0 };
    let rows: Vec<Vec<f64>> = (0..n_rows).map(|_| (0..width).map(|_| cell()).collect()).collect();
    let labels =
        rows.iter().map(|row| row.iter().sum::<f64>() + stream.random_range(-1.0..1.0) > 0.3).collect();
    (rows, labels)
}

fn dense(rows: &[Vec<f64>], labels: &[bool]) -> Dataset {
    Dataset::from_rows(rows).unwrap().with_labels(labels.iter().copied()).unwrap()
}

fn sparse(rows: &[Vec<f64>], labels: &[bool]) -> Dataset {
    let mut cells = SparseBuilder::new(rows[0].len(), 0);
    for row in rows {
        row.iter().enumerate().for_each(|(column, &value)| cells.push(column, value));
        cells.end_row();
    }
    let cells = cells.finish();
    let data = Dataset::from_csr(
        cells.n_columns(),
        cells.starts().to_vec(),
        cells.columns().to_vec(),
        cells.values().to_vec(),
    );
    data.unwrap().with_labels(labels.iter().copied()).unwrap()
}

/// Requires the conditions that define the optimum, within `slack`.
#[track_caller]
fn assert_optimal(model: &SvmModel, data: &Dataset, labels: &[bool], c: f64, slack: f64) {
    assert_eq!(model.notes(), []);
    let mut multipliers = vec![0.0; labels.len()];
    let coefficients = model.dual_coefficients().unwrap().values();
    model.support_rows().iter().zip(coefficients).for_each(|(&row, &value)| multipliers[row] = value);
    assert!(coefficients.iter().sum::<f64>().abs() < 1e-9 * c);
    for ((value, &label), multiplier) in
        model.decision_values(data).unwrap().iter().zip(labels).zip(multipliers)
    {
        let (margin, size) = if label { (*value, multiplier) } else { (-value, -multiplier) };
        assert!((0.0..=c).contains(&size));
        assert!(
            (size == 0.0 || margin <= 1.0 + slack) && (size == c || margin >= 1.0 - slack),
            "{size} at {margin}"
        );
    }
}

/// The objective of a linear model, from its definition.
fn primal(model: &SvmModel, data: &Dataset, labels: &[bool], c: f64) -> f64 {
    let values = model.decision_values(data).unwrap();
    let hinge = |(value, &label): (&f64, &bool)| (1.0 - if label { *value } else { -value }).max(0.0);
    model.coefficients().unwrap().iter().map(|w| w * w / 2.0).sum::<f64>()
        + c * values.iter().zip(labels).map(hinge).sum::<f64>()
}

#[test]
fn kernel_machines_obey_the_laws() {
    let laws = laws().tolerance(1e-6).large_rows(300);
    laws.check_classifier(&Svm::rbf().tolerance(1e-9)).unwrap();
    laws.check_regressor(&Svr::rbf().c(10.0).tolerance(1e-9)).unwrap();
    let laws = laws.except(Law::LargeOffset, "an inner product depends on the origin");
    laws.check_classifier(&Svm::polynomial(2).coef0(1.0).tolerance(1e-9)).unwrap();
}

#[test]
fn the_default_tolerance_obeys_the_laws_within_it() {
    laws().tolerance(1e-2).large_rows(300).check_classifier(&Svm::rbf()).unwrap();
}

#[test]
fn linear_machines_obey_the_laws() {
    let laws =
        laws().tolerance(1e-6).large_rows(300).except(Law::TinyScale, "the penalty is in the columns' units");
    laws.check_classifier(&Svm::linear().tolerance(1e-6)).unwrap();
    laws.check_regressor(&Svr::linear().tolerance(1e-6)).unwrap();
}

#[test]
fn every_kernel_agrees_with_libsvm_at_every_simd_level() {
    macro_rules! kernels {
        ($settings:ident) => {
            [
                ("linear", $settings::linear()),
                ("rbf", $settings::rbf().gamma(0.3)),
                ("polynomial", $settings::polynomial(3).gamma(0.2).coef0(1.0)),
                ("sigmoid", $settings::sigmoid().gamma(0.02).coef0(-0.5)),
            ]
        };
    }
    let (rows, queries) = (table("x").with_weights(LIBSVM["weights"].clone()).unwrap(), table("queries"));
    let classes = rows.clone().with_labels(LIBSVM["classes"].iter().map(|&class| class == 1.0)).unwrap();
    let values = rows.with_target_values(LIBSVM["values"].clone()).unwrap();
    let compare = |name: String, slack: f64, objective: f64, bias: f64, support: &[usize], values: &[f64]| {
        let expected = |what: &str| &LIBSVM[&format!("{name} {what}")];
        assert_close([&objective], expected("objective"), 1e-5);
        assert_close([&bias], expected("bias"), slack);
        assert_close(values, expected("values"), slack);
        assert!(support.len().abs_diff(expected("support").len()) <= 1, "{name}");
        assert!(
            slack > 1e-3 || support.iter().map(|&row| row as f64).eq(expected("support").iter().copied()),
            "{name}"
        );
    };
    for (level, (tolerance, slack)) in
        Level::available().into_iter().flat_map(|level| [(level, (1e-3, 1e-2)), (level, (1e-8, 1e-4))])
    {
        level.install(|| {
            for (name, svm) in kernels!(Svm) {
                let model = svm.c(2.0).tolerance(tolerance).fit(&classes).unwrap();
                let values = model.decision_values(&queries).unwrap().column(0).to_vec();
                compare(
                    format!("svm {name}"),
                    slack,
                    model.objectives()[0],
                    model.intercepts()[0],
                    model.support_rows(),
                    &values,
                );
            }
            for (name, svr) in kernels!(Svr) {
                let model = svr.c(2.0).epsilon(0.2).tolerance(tolerance).fit(&values).unwrap();
                compare(
                    format!("svr {name}"),
                    slack,
                    model.objective(),
                    model.intercept(),
                    model.support_rows(),
                    &model.predict(&queries).unwrap(),
                );
            }
        });
    }
}

#[test]
fn three_classes_agree_with_libsvm() {
    let (data, queries) = (table("x").with_labels(LIBSVM["classes"].clone()).unwrap(), table("queries"));
    let pairs = Svm::rbf().c(2.0).gamma(0.3).class_weights([("0", 3.0)]).tolerance(1e-8).fit(&data).unwrap();
    assert_eq!(pairs.sides(), [(Some("0"), "1"), (Some("0"), "2"), (Some("1"), "2")]);
    assert_close(&pairs.decision_values(&queries).unwrap(), &LIBSVM["pairs values"], 1e-5);
    assert_eq!(pairs.predict(&queries).unwrap().parse::<f64>().unwrap(), LIBSVM["pairs labels"]);
    let rest = Svm::linear().c(2.0).tolerance(1e-6).fit(&data).unwrap();
    assert_eq!(rest.sides(), [(None, "0"), (None, "1"), (None, "2")]);
    assert_close(rest.coefficients().unwrap(), &LIBSVM["rest weights"], 1e-4);
}

#[test]
fn a_large_problem_is_solved_alike_whatever_the_cache_and_threads() {
    for (width, c) in [(12, 3.0), (60, 1.0)] {
        let (rows, labels) = noisy(1700, width, 1.0, 1);
        let data = dense(&rows, &labels);
        let fit = |megabytes: usize, threads: usize| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Svm::rbf().c(c).cache_megabytes(megabytes).fit(&data).unwrap())
        };
        let (roomy, tight) = (fit(500, 1), fit(2, 1));
        assert_optimal(&roomy, &data, &labels, c, 2e-3);
        assert_optimal(&tight, &data, &labels, c, 2e-3);
        assert_eq!(tight.to_bytes().unwrap(), fit(0, 3).to_bytes().unwrap());
    }
}

#[test]
fn wide_sparse_rows_give_the_dense_model_even_far_from_the_origin() {
    let (mut rows, labels) = noisy(150, 80, 0.06, 2);
    for (svm, offset) in
        [(Svm::rbf(), 0.0), (Svm::rbf(), f64::from(1 << 30)), (Svm::polynomial(2).coef0(1.0), 0.0)]
    {
        rows.iter_mut().enumerate().for_each(|(at, row)| row[5] = offset + (at % 3) as f64);
        let (svm, dense, sparse) = (svm.tolerance(1e-8), dense(&rows, &labels), sparse(&rows, &labels));
        let (expected, model) = (svm.fit(&dense).unwrap(), svm.fit(&sparse).unwrap());
        for data in [&dense, &sparse] {
            assert_close(
                &model.decision_values(data).unwrap(),
                &expected.decision_values(&dense).unwrap(),
                1e-6,
            );
        }
        let batch = expected.predict_proba(&dense).unwrap();
        assert_close(model.scorer().classify(&rows[7]).unwrap().1, batch.row(7), 1e-6);
    }
}

#[test]
fn groups_too_far_apart_for_single_precision_are_still_resolved() {
    let cells: Vec<f64> = (0..40).map(|at| f64::from(at % 2) * 1e9 + f64::from(at / 2)).collect();
    let labels: Vec<bool> = (0..40).map(|at| at / 10 % 2 == 0).collect();
    let data = column(&cells).with_labels(labels.clone()).unwrap();
    assert_optimal(&Svm::rbf().gamma(0.5).fit(&data).unwrap(), &data, &labels, 1.0, 2e-3);
}

#[test]
fn wide_linear_problems_reach_the_optimum_that_a_linear_kernel_finds() {
    // Coordinate descent alone, then with Newton's method by factoring, then by conjugate gradients.
    for (width, stretch) in [(200, 1.0), (200, 100.0), (1100, 100.0)] {
        let (mut rows, labels) = noisy(150, width, 3.0 / width as f64, 3);
        rows.iter_mut().enumerate().for_each(|(at, row)| row[0] = stretch * (at % 7) as f64 / 7.0);
        let data = sparse(&rows, &labels);
        let optimum = Svm::polynomial(1).gamma(1.0).tolerance(1e-6).fit(&data).unwrap();
        assert_eq!(optimum.notes(), []);
        let model = Svm::linear().fit(&data).unwrap();
        assert_eq!(model.notes(), []);
        assert_close([&primal(&model, &data, &labels, 1.0)], optimum.objectives(), 1e-3);
        assert_close([&primal(&model, &data, &labels, 1.0)], model.objectives(), 1e-9);
    }
}

#[test]
fn a_large_linear_fit_has_the_same_bits_on_any_threads() {
    let (rows, labels) = noisy(17_000, 2, 1.0, 4);
    let fit = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            Svm::linear().tolerance(0.03).fit(&dense(&rows, &labels)).unwrap().to_bytes().unwrap()
        })
    };
    assert_eq!(fit(1), fit(3));
}

#[test]
fn sharing_a_kernel_between_costs_gives_the_plain_results() {
    let classes = table("x").with_labels(LIBSVM["classes"].clone()).unwrap();
    let mut candidates = [3.0, 0.1, 1e4, -1.0, 1.0, 1.0].map(|c| Svm::rbf().c(c).tolerance(1e-9)).to_vec();
    candidates.extend([Svm::linear(), Svm::rbf().gamma(2.0), Svm::rbf().max_iter(2)]);
    let numbers = |answer: &Classification| {
        answer.probabilities().iter().chain(answer.scores().iter()).copied().collect()
    };
    assert_shares_work(&candidates, &KFold::new(2).split(&classes).unwrap(), numbers, 1e-5);
    let values = table("x").with_target_values(LIBSVM["values"].clone()).unwrap();
    let candidates = [5.0, 0.5, 1.0].map(|c| Svr::rbf().c(c));
    assert_shares_work(&candidates, &KFold::new(2).split(&values).unwrap(), Vec::clone, 1e-2);
}

#[test]
fn the_predicted_class_is_the_most_probable() {
    let two = column(&[0.0, 10.0]).with_labels([0, 1]).unwrap();
    for svm in [Svm::rbf(), Svm::linear()] {
        let answer = svm.fit(&two).unwrap().classify(&column(&[10.0])).unwrap();
        assert!(*answer.labels() == ["1"] && answer.probabilities()[(0, 1)] > 0.5);
    }
    // On noise the vote often ties, or differs from the coupled odds.
    let noise = Dataset::from_rows(noisy(140, 3, 1.0, 5).0)
        .unwrap()
        .with_labels((0..140).map(|row| row % 7))
        .unwrap();
    let answer = Svm::rbf().fit(&noise).unwrap().classify(&noise).unwrap();
    assert_eq!(answer.probabilities().top_classes(), *answer.labels());
    assert!(answer.probabilities().iter_rows().all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-12));
}

#[test]
fn unscaled_data_is_solved_or_reported() {
    for unit in [1e4, 1e9] {
        let data = column(&[0.0, unit, 2.0 * unit, 3.0 * unit]).with_labels([0, 1, 0, 1]).unwrap();
        let model = Svm::linear().fit(&data).unwrap();
        assert_close(
            [&(model.coefficients().unwrap()[(0, 0)] * unit), &model.intercepts()[0]],
            &[2.0 / 3.0, -1.0],
            1e-4,
        );
        assert_eq!(model.notes(), []);
    }
    let (rows, labels) = noisy(60, 3, 1.0, 6);
    let stopped = Svm::polynomial(3).gamma(1e4).max_iter(500).fit(&dense(&rows, &labels)).unwrap();
    assert!(matches!(stopped.notes()[..], [Note::NotConverged { iterations: 500, .. }]));
    assert!(stopped.to_string().contains("did not converge"));
    let stopped = Svm::linear().max_iter(2).fit(&dense(&rows, &labels)).unwrap();
    assert!(matches!(stopped.notes()[..], [Note::NotConverged { iterations: 2, .. }]));
}

#[test]
fn a_row_of_weight_zero_does_not_reach_the_automatic_gamma() {
    let plain = Svm::rbf().fit(&column(&[0.0, 1.0, 10.0]).with_labels([0, 0, 1]).unwrap()).unwrap();
    let padded = column(&[1000.0, 0.0, 1.0, 10.0]).with_labels([1, 0, 0, 1]).unwrap();
    let model = Svm::rbf().fit(&padded.clone().with_weights([0.0, 1.0, 1.0, 1.0]).unwrap()).unwrap();
    assert!(matches!(model.kernel(), Some(Kernel::Rbf { gamma }) if (gamma - 9.0 / 182.0).abs() < 1e-15));
    assert_eq!(model.classify(&padded).unwrap(), plain.classify(&padded).unwrap());
    assert_eq!(model.predict(&column(&[10.0])).unwrap(), ["1"]);
    assert!(model.support_rows().iter().copied().eq(plain.support_rows().iter().map(|row| row + 1)));
}

#[test]
fn a_loaded_linear_model_keeps_its_plane_and_prints_it() {
    let data = column(&[0.0, 10.0]).with_names(["mass"]).unwrap().with_labels([-1, 1]).unwrap();
    let model = Svm::linear().fit(&data).unwrap();
    let loaded =
        woodhen_supervised::register(Registry::new()).load_bytes(&model.to_bytes().unwrap()).unwrap();
    let (loaded, query) = (loaded.into_classifier().unwrap(), column(&[7.0]));
    let value = loaded.downcast_ref::<SvmModel>().unwrap().decision_values(&query).unwrap();
    assert_eq!(value, model.decision_values(&query).unwrap());
    assert_close(&value, &[0.4], 1e-7);
    assert_eq!(
        loaded.to_string(),
        "Support vector machine: C 1, linear, 2 support vectors\nweight       1 vs -1\n(intercept)       -1\nmass             0.2\nMargin: 10"
    );
}

#[test]
fn a_tiny_cost_puts_the_boundary_between_balanced_classes() {
    let data = column(&[0.0, 1.0, 5.0, 30.0]).with_labels([0, 0, 1, 1]).unwrap();
    let expected = Svm::polynomial(1).gamma(1.0).c(1e-5).fit(&data).unwrap();
    assert_close(&Svm::linear().c(1e-5).fit(&data).unwrap().intercepts(), &expected.intercepts(), 1e-7);
}

#[test]
fn a_target_within_the_tube_needs_no_support_vectors() {
    let data = column(&[0.0, 1.0, 2.0]).with_target_values([5.0, 5.0, 5.1]).unwrap();
    for svr in [Svr::rbf(), Svr::linear()] {
        let model = svr.epsilon(0.1).fit(&data).unwrap();
        assert!(model.support_rows().is_empty() && model.notes().is_empty());
        assert_close(
            &[model.predict(&data).unwrap()[0], model.scorer().predict(&[9.0]).unwrap()],
            &[5.05; 2],
            1e-12,
        );
    }
}

#[test]
fn progress_is_reported_and_a_running_fit_can_be_cancelled() {
    let (rows, labels) = noisy(900, 3, 1.0, 7);
    for svm in [Svm::rbf(), Svm::linear()] {
        let handle = Arc::new(Mutex::new(Monitor::new()));
        let own = handle.clone();
        let monitor = Monitor::with_listener(move |now| {
            if (1..now.total).contains(&now.done) {
                own.lock().unwrap().cancel();
            }
        });
        *handle.lock().unwrap() = monitor.clone();
        assert_eq!(
            svm.fit(&dense(&rows, &labels).with_monitor(monitor)).unwrap_err().kind(),
            ErrorKind::Cancelled
        );
    }
}

#[test]
fn bad_settings_and_data_are_refused_with_the_cure() {
    let data = column(&[0.0, 1.0]).with_labels([0, 1]).unwrap();
    let many = column(&[0.0; 1002]).with_labels((0..1002).map(|row| row / 2)).unwrap();
    let huge = column(&[-1e200, 1e200]).with_labels([0, 1]).unwrap();
    for (svm, data, expected) in [
        (Svm::rbf().c(0.0), &data, "Svm::c"),
        (Svm::rbf().gamma(f64::NAN), &data, "Svm::gamma"),
        (Svm::polynomial(0), &data, "degree"),
        (Svm::linear().tolerance(0.0), &data, "Svm::tolerance"),
        (Svm::rbf(), &data.select_rows([0]).unwrap(), "two classes or more"),
        (Svm::rbf(), &many, "Svm::linear()"),
        (Svm::rbf(), &huge, "Standardize"),
        (Svm::linear(), &huge, "Standardize"),
        (Svm::polynomial(3).gamma(1.0), &huge, "Standardize"),
    ] {
        let message = svm.fit(data).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(Svr::rbf().epsilon(-1.0).fit(&data).unwrap_err().to_string().contains("Svr::epsilon"));
}
