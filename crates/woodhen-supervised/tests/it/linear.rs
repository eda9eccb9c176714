//! Logistic regression, least squares, ridge and lasso.

use proptest::{prelude::*, test_runner::RngSeed};
use rand::Rng;
use woodhen_check::{Law, assert_close};
use woodhen_core::{
    ClassWeights, Classification, Classifier, ClassifierModel, Column, Dataset, ErrorKind, Features, KFold,
    LeaveOneOut, Model, Names, Note, Regressor, RegressorModel, SparseBuilder, Splitter,
    ndarray::{Array2, Axis},
    random,
};
use woodhen_kernels::simd::Level;
use woodhen_supervised::linear::LinearModel;
use woodhen_supervised::prelude::*;

use crate::reference::{assert_shares_work, column, labelled, laws, numbers, table, weighted};

const PENALISED: &str = "the penalty is in the columns' units";

fn exact() -> LogisticRegression {
    LogisticRegression::new().tolerance(1e-15)
}

fn measured() -> Dataset {
    weighted(table("x").with_target_values(numbers("values")).unwrap())
}

fn parameters(model: &LinearModel) -> Vec<f64> {
    model.coefficients().iter().copied().chain([model.intercept()]).collect()
}

#[test]
fn obey_the_laws() {
    laws().check_regressor(&LeastSquares::new()).unwrap();
    let penalised = laws().except(Law::TinyScale, PENALISED);
    penalised.check_regressor(&Ridge::new(1.0)).unwrap();
    penalised.check_regressor(&Lasso::new(0.05)).unwrap();
    let iterative = penalised.tolerance(1e-5).large_rows(8000);
    iterative.check_classifier(&exact()).unwrap();
    iterative.check_classifier(&exact().penalty(Penalty::ElasticNet(0.5))).unwrap();
}

#[test]
fn logistic_regression_agrees_with_scikit_learn_at_every_level() {
    let binary = table("x").with_labels(numbers("classes").iter().map(|&class| class == 1.0)).unwrap();
    for (kind, data) in [("multiclass", labelled(table("x"))), ("binary", binary)] {
        for (name, penalty) in
            [("l2", Penalty::L2), ("l1", Penalty::L1), ("elastic", Penalty::ElasticNet(0.5))]
        {
            for level in Level::available() {
                let model =
                    level.install(|| exact().c(0.05).penalty(penalty).fit(&weighted(data.clone()))).unwrap();
                let expected = numbers(&format!("{kind}_{name}_coefficients"));
                assert_close(model.coefficients(), &expected, 1e-6);
                assert!(model.coefficients().iter().zip(&expected).all(|(a, b)| (*a == 0.0) == (*b == 0.0)));
                assert_close(
                    model.predict_proba(&table("queries")).unwrap().iter(),
                    &numbers(&format!("{kind}_{name}")),
                    1e-6,
                );
                assert_eq!(model.notes(), []);
            }
        }
    }
}

#[test]
fn a_binary_probability_keeps_its_class_whichever_is_commoner() {
    let x = column(&[0.0, 1.0, 2.0, 3.0, 4.0]);
    for classes in [[0, 0, 0, 1, 1], [0, 0, 1, 1, 1]] {
        let model = LogisticRegression::new().fit(&x.clone().with_labels(classes).unwrap()).unwrap();
        assert!(model.predict_proba(&x).unwrap().of("1").unwrap().iter().is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn without_a_penalty_units_change_nothing() {
    let cells = table("x").to_array().unwrap();
    let rescaled = labelled((&cells * &woodhen_core::ndarray::arr1(&[1e9, 1e-9, 1.0, 1e4, 1e-3])).into());
    let (free, data) = (exact().penalty(Penalty::None), labelled(cells.into()));
    let (plain, scaled) = (free.fit(&data).unwrap(), free.fit(&rescaled).unwrap());
    assert_close(
        scaled.predict_proba(&rescaled).unwrap().iter(),
        plain.predict_proba(&data).unwrap().iter(),
        1e-6,
    );
    assert!(scaled.iterations() < 100, "{scaled}");
}

#[test]
fn separable_data_ends_and_a_cut_short_fit_says_so() {
    let data = column(&[0.0, 1e4, 2e4, 3e4]).with_labels([0, 0, 1, 1]).unwrap();
    for penalty in [Penalty::L2, Penalty::L1, Penalty::None] {
        let model = LogisticRegression::new().penalty(penalty).fit(&data).unwrap();
        assert!(model.predict(&data).unwrap() == ["0", "0", "1", "1"] && model.iterations() < 200, "{model}");
    }
    let hurried = LogisticRegression::new().max_iter(2).fit(&labelled(table("x"))).unwrap();
    assert!(matches!(hurried.notes()[..], [Note::NotConverged { iterations: 2, .. }]));
    let hurried = Lasso::new(0.01).max_iter(2).fit(&measured()).unwrap();
    assert!(matches!(hurried.notes()[..], [Note::NotConverged { iterations: 2, .. }]));
}

#[test]
fn losses_of_batches_give_the_model_of_the_whole_table() {
    let (data, settings) = (weighted(labelled(table("x"))), exact().class_weights(ClassWeights::Balanced));
    let batches = [0..1, 1..25, 25..60].map(|rows| data.select_rows(rows).unwrap());
    let merged =
        settings.fit_in_passes(&woodhen_core::Source::from_batches(move || Ok(batches.clone().map(Ok))));
    assert_close(merged.unwrap().coefficients(), settings.fit(&data).unwrap().coefficients(), 1e-6);
}

#[test]
fn warm_starts_give_the_plain_loop() {
    let candidates =
        [1.0, 0.01, -1.0, 10.0].map(|c| [exact().c(c), exact().c(c).penalty(Penalty::L1)]).concat();
    let folds = KFold::stratified(3).split(&labelled(table("x"))).unwrap();
    let probabilities = |answer: &Classification| answer.probabilities().iter().copied().collect();
    assert_shares_work(&candidates, &folds, probabilities, 1e-5);
}

#[test]
fn regressions_agree_with_scikit_learn_however_wide() {
    let cells = numbers("x");
    let (starts, columns) = ((0..=60).map(|row| 5 * row), (0..300).map(|at| at % 5));
    let wide = Dataset::from_csr(600, Vec::from_iter(starts), Vec::from_iter(columns), cells).unwrap();
    let wide = weighted(wide.with_target_values(numbers("values")).unwrap());
    let cases = [
        ("least_squares", LeastSquares::new().boxed()),
        ("ridge", Ridge::new(30.0).boxed()),
        ("lasso", Lasso::new(0.4).boxed()),
        ("elastic_net", Lasso::new(0.4).l1_ratio(0.5).boxed()),
    ];
    for (name, regressor) in cases {
        assert_close(&parameters(regressor.fit(&measured()).unwrap().find().unwrap()), &numbers(name), 1e-8);
        let mut iterated = parameters(regressor.fit(&wide).unwrap().find().unwrap());
        assert!(iterated.drain(5..600).all(|weight| weight == 0.0));
        assert_close(&iterated, &numbers(name), 1e-5);
    }
}

#[test]
fn a_repeated_column_shares_its_weight_and_is_reported() {
    let data = Dataset::from_rows([[0.0, 0.0], [1.0, 1.0], [2.0, 2.0]]).unwrap();
    let model = LeastSquares::new().fit(&data.with_target_values([1.0, 3.0, 5.0]).unwrap()).unwrap();
    assert_close(&parameters(&model), &[1.0, 1.0, 1.0], 1e-12);
    assert!(model.to_string().contains("not unique"));
}

#[test]
fn shared_folds_and_the_leave_one_out_formula_give_the_plain_loop() {
    // Only one row holds this column, so its leverage is 1.
    let lone = Column::numeric((0..60).map(|row| f64::from(row == 7)));
    let weights =
        numbers("weights").into_iter().enumerate().map(|(row, weight)| if row == 3 { 0.0 } else { weight });
    let data = measured().with_column("lone", lone).unwrap().with_weights(weights).unwrap();
    for folds in [KFold::new(4).split(&data).unwrap(), LeaveOneOut.split(&data).unwrap()] {
        assert_shares_work(&[0.0, 0.5, 100.0].map(Ridge::new), &folds, Vec::clone, 1e-9);
        assert_shares_work(&[0.1, 1.0].map(Lasso::new), &folds, Vec::clone, 1e-7);
    }
    let merged =
        Ridge::new(30.0).fit_batches([0..1, 1..60].map(|rows| measured().select_rows(rows))).unwrap();
    assert_close(&parameters(&merged), &numbers("ridge"), 1e-10);
}

#[test]
fn few_rows_of_many_columns_get_the_least_exact_solution() {
    let (x, _) = random_problem(1, 6, 40, 3);
    let x = (&x - &x.mean_axis(Axis(0)).unwrap()) / x.std_axis(Axis(0), 0.0);
    let data = Dataset::from(x).with_target_values([1.0, 4.0, 2.0, 8.0, 5.0, 7.0]).unwrap();
    let (least, limit) = (LeastSquares::new().fit(&data).unwrap(), Ridge::new(1e-5).fit(&data).unwrap());
    assert_close(&parameters(&least), &parameters(&limit), 1e-5);
    assert!(least.to_string().contains("determine 35 columns"));
}

#[test]
fn sparse_storage_changes_nothing_when_a_column_is_nearly_always_large() {
    let (mut x, classes) = random_problem(2, 600, 3, 3);
    x.column_mut(1)
        .iter_mut()
        .enumerate()
        .for_each(|(row, cell)| *cell = if row == 4 { 0.0 } else { *cell + 5.0 });
    let mut cells = SparseBuilder::new(3, 0);
    for row in x.rows() {
        row.iter().enumerate().for_each(|(column, &cell)| cells.push(column, cell));
        cells.end_row();
    }
    let mut features = Features::new();
    features.push_block(Names::numbered("x", 0..3), cells.finish());
    let [dense, sparse] = [x.into(), Dataset::new(600, features).unwrap()].map(|data| {
        let data = data.with_labels(classes.iter().copied()).unwrap();
        exact().fit(&data).unwrap().predict_proba(&data).unwrap()
    });
    assert_close(sparse.iter(), dense.iter(), 1e-6);
}

#[test]
fn bad_settings_are_refused() {
    let data = labelled(table("x"));
    let logistic = LogisticRegression::new;
    for settings in [logistic().c(0.0), logistic().max_iter(0), logistic().penalty(Penalty::ElasticNet(2.0))]
    {
        assert_eq!(settings.fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    }
    for settings in
        [Ridge::new(-1.0).boxed(), Lasso::new(f64::NAN).boxed(), Lasso::new(1.0).l1_ratio(0.0).boxed()]
    {
        assert_eq!(settings.fit(&measured()).unwrap_err().kind(), ErrorKind::Setting);
    }
}

/// Correlated columns in very different units, and noisy classes.
fn random_problem(seed: u64, n_rows: usize, width: usize, n_classes: usize) -> (Array2<f64>, Vec<usize>) {
    let mut stream = random::stream(seed, 0);
    let classes: Vec<usize> = (0..n_rows).map(|row| row % n_classes).collect();
    let shared: Vec<f64> =
        classes.iter().map(|&class| class as f64 + stream.random_range(-2.0..2.0)).collect();
    let cell = |(row, column): (usize, usize)| {
        (shared[row] + stream.random_range(-1.0..1.0)) * 10_f64.powi(column as i32 % 5 - 2)
    };
    (Array2::from_shape_fn((n_rows, width), cell), classes)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn logistic_weights_meet_the_conditions_for_a_minimum(
        seed: u64, n_rows in 20..150_usize, width in 1..20_usize, n_classes in 3..11_usize, share in 0..3_u8,
    ) {
        let ((x, classes), share) = (random_problem(seed, n_rows, width, n_classes), f64::from(share) / 2.0);
        let data = Dataset::from(x.clone()).with_labels(classes.iter().copied()).unwrap();
        let model = exact().penalty(Penalty::ElasticNet(share)).fit(&data).unwrap();
        let mut errors = model.predict_proba(&data).unwrap().into_array();
        classes.iter().enumerate().for_each(|(row, &class)| errors[[row, class]] -= 1.0);
        prop_assert!(errors.sum_axis(Axis(0)).iter().all(|sum| sum.abs() < 1e-3), "{model}");
        let (slopes, spreads) = (errors.t().dot(&x), x.std_axis(Axis(0), 0.0));
        for ((class, column), &weight) in model.coefficients().indexed_iter() {
            let slope = slopes[[class, column]] + (1.0 - share) * weight;
            let excess = if weight == 0.0 { slope.abs() - share } else { (slope + share * weight.signum()).abs() };
            prop_assert!(excess < 1e-3 * spreads[column].max(1.0), "{excess} in {model}");
        }
    }

    #[test]
    fn least_squares_errors_are_orthogonal_to_the_columns(seed: u64, n_rows in 2..60_usize, width in 1..20_usize) {
        let (x, classes) = random_problem(seed, n_rows, width, 3);
        let targets: Vec<f64> = classes.iter().map(|&class| class as f64).collect();
        let data = Dataset::from(x.clone()).with_target_values(targets.clone()).unwrap();
        let fitted = LeastSquares::new().fit(&data).unwrap().predict(&data).unwrap();
        for column in x.columns() {
            let along: f64 = column.iter().zip(&fitted).zip(&targets).map(|((x, a), b)| x * (a - b)).sum();
            prop_assert!(along.abs() < 1e-8 * column.dot(&column).sqrt());
        }
    }
}

#[test]
fn a_wide_dense_lasso_finds_the_weights_that_all_columns_together_do() {
    let mut stream = random::stream(3, 0);
    let mut cell = || stream.random_range(-1.0..1.0);
    let rows: Vec<Vec<f64>> = (0..30).map(|_| (0..2100).map(|_| 1.0 + cell()).collect()).collect();
    let target: Vec<f64> = rows.iter().map(|row| row[7] - 2.0 * row[2000] + cell()).collect();
    let columns = (0..30).flat_map(|_| 0..2100).collect::<Vec<u32>>();
    let sparse =
        Dataset::from_csr(2100, (0..=30).map(|row| 2100 * row).collect::<Vec<_>>(), columns, rows.concat());
    let [dense, sparse] = [Dataset::from_rows(&rows), sparse]
        .map(|data| data.unwrap().with_target_values(target.clone()).unwrap());
    for lasso in [Lasso::new(0.05), Lasso::new(0.05).l1_ratio(0.1), Lasso::new(100.0)] {
        let (ours, whole) = (lasso.fit(&dense).unwrap(), lasso.fit(&sparse).unwrap());
        assert_eq!(ours.notes(), []);
        assert_close(ours.coefficients().iter(), whole.coefficients().iter(), 1e-4);
    }
    assert_eq!(Lasso::new(0.05).max_iter(3).fit(&dense).unwrap().notes().len(), 1);
}

#[test]
fn logistic_regression_says_whether_it_converged() {
    let converged = |max_iter| {
        LogisticRegression::new().max_iter(max_iter).fit(&labelled(table("x"))).unwrap().converged()
    };
    assert!(converged(1000) && !converged(1));
}

#[test]
fn wide_ridge_by_iteration_gives_the_solution_of_the_normal_equations() {
    let (mut stream, mut cells) = (random::stream(4, 0), SparseBuilder::new(520, 0));
    for _ in 0..40 {
        // One column lies far from zero, and one is in huge units.
        cells.push(0, 1e3 + stream.random_range(0.0..1.0));
        cells.push(1, stream.random_range(-1e6..1e6));
        (0..20).for_each(|at| {
            cells.push(2 + 25 * at + stream.random_range(0..25), stream.random_range(0.0..3.0))
        });
        cells.end_row();
    }
    let mut features = Features::new();
    features.push_block(Names::numbered("x", 0..520), cells.finish());
    let target: Vec<f64> = (0..40).map(|_| stream.random_range(0.0..1.0)).collect();
    let data = Dataset::new(40, features).unwrap().with_target_values(target).unwrap();
    let data = data.with_weights((0..40).map(|row| f64::from(1 + row % 3))).unwrap();
    let (iterated, exact) =
        (Ridge::new(0.5).fit(&data).unwrap(), Ridge::new(0.5).fit_batches([Ok(data)]).unwrap());
    assert_eq!(iterated.notes(), []);
    assert_close(iterated.coefficients(), exact.coefficients(), 1e-6);
}

#[test]
fn logistic_regression_on_few_rows_of_many_columns_reaches_its_minimum() {
    let (x, classes) = random_problem(5, 80, 260, 3);
    let x = &x / &x.std_axis(Axis(0), 0.0);
    let data = Dataset::from(x.clone()).with_labels(classes.iter().copied()).unwrap();
    let model = LogisticRegression::new().tolerance(1e-13).fit(&data).unwrap();
    let mut errors = model.predict_proba(&data).unwrap().into_array();
    classes.iter().enumerate().for_each(|(row, &class)| errors[[row, class]] -= 1.0);
    assert_close(&-errors.t().dot(&x), model.coefficients(), 1e-4);
    assert!(model.iterations() < 100, "{model}");
}
