//! Default settings on data that tempts them into a poor model.

use rand::Rng;
use woodhen::{io::datasets, prelude::*, random};

fn uniform(count: usize, seed: u64) -> Vec<f64> {
    let mut stream = random::stream(seed, 0);
    (0..count).map(|_| stream.random()).collect()
}

fn accuracy(classifier: &impl Classifier, data: &Dataset) -> f64 {
    cross_validate(classifier, data, KFold::stratified(4)).unwrap().accuracy()
}

#[test]
fn trees_use_a_column_of_many_categories_only_if_it_tells_something() {
    let (sizes, luck) = (uniform(600, 1), uniform(600, 2));
    let codes: Vec<u32> = uniform(600, 3).iter().map(|share| (share * 300.0) as u32).collect();
    let table = |codes: &[u32]| {
        Dataset::from_columns([
            ("code", Column::categorical(codes.iter().copied())),
            ("size", Column::numeric(sizes.clone())),
        ])
        .unwrap()
    };
    let by_size: Vec<u32> =
        sizes.iter().zip(&luck).map(|(&size, &luck)| u32::from((size > 0.5) != (luck < 0.15))).collect();
    let noise = table(&codes).with_labels(by_size).unwrap();
    assert!(accuracy(&DecisionTree::new(), &noise) > 0.8);
    assert!(RandomForest::new().trees(10).fit(&noise).unwrap().importances()[0] < 0.2);
    assert!(GradientBoosting::new().rounds(20).fit(&noise).unwrap().importances()[0] < 0.1);
    assert!(DecisionTreeRegressor::new().fit(&noise).unwrap().importances()[0] < 0.05);

    let towns: Vec<u32> = codes.iter().map(|code| code / 5).collect();
    let signal = table(&towns).with_labels(towns.iter().map(|town| town % 3)).unwrap();
    assert!(accuracy(&DecisionTree::new(), &signal) > 0.97);
    assert!(accuracy(&GradientBoosting::new().rounds(10), &signal) > 0.97);
}

#[test]
fn a_regression_tree_keeps_the_long_tail_of_a_target_that_it_explains() {
    let cells = uniform(400, 4);
    let targets: Vec<f64> = cells.chunks(2).map(|row| (8.0 * row[0]).exp()).collect();
    let data = Dataset::from_row_major(2, cells).unwrap().with_target_values(targets).unwrap();
    let report = cross_validate(&DecisionTreeRegressor::new(), &data, KFold::new(4)).unwrap();
    assert!(report.r_squared().unwrap() > 0.97, "{report}");
}

#[test]
fn qda_shrinks_each_class_by_its_rows_when_one_is_singular() {
    // The classes differ only in spread, and the last column is constant in the narrow one.
    let (mut cells, labels) = (uniform(9 * 200, 5), (0..200).map(|row| row % 2));
    for (row, class) in cells.chunks_mut(9).zip(labels.clone()) {
        row.iter_mut().for_each(|cell| *cell = (*cell - 0.5) * f64::from(1 + class));
        row[8] = f64::from(row[8] > 0.8);
    }
    let data = Dataset::from_row_major(9, cells).unwrap().with_labels(labels).unwrap();
    let model = Qda::new().fit(&data).unwrap();
    assert_eq!((model.shrinkages(), model.notes()), (&[9.0 / 109.0; 2][..], vec![]));
    assert!(accuracy(&Qda::new(), &data) > 0.85);
    assert_eq!(Qda::new().fit(&datasets::iris()).unwrap().shrinkages(), [0.0; 3]);
}

#[test]
fn a_network_settles_on_small_tables() {
    for data in [datasets::iris(), datasets::wine()] {
        let model = Mlp::new([32]).fit(&data).unwrap();
        assert_eq!(model.notes(), []);
        assert!(evaluate(&model, &data).unwrap().accuracy() > 0.95);
    }
}

#[test]
fn support_vector_regression_does_not_depend_on_the_targets_unit() {
    let cells = uniform(60, 6);
    let predictions = |unit: f64| {
        let data = Dataset::from_row_major(1, cells.clone())
            .unwrap()
            .with_target_values(cells.iter().map(|x| unit * x * x))
            .unwrap();
        Vec::from_iter(
            Svr::rbf().fit(&data).unwrap().predict(&data).unwrap().iter().map(|value| value / unit),
        )
    };
    for unit in [1e-4, 1e4] {
        assert!(predictions(unit).iter().zip(&cells).all(|(prediction, x)| (prediction - x * x).abs() < 0.1));
    }
}

#[test]
fn boosting_ranks_each_of_many_classes_as_its_probabilities_do() {
    let flowers = datasets::iris();
    let answer = GradientBoosting::new().rounds(5).fit(&flowers).unwrap().classify(&flowers).unwrap();
    for (score, share) in answer.scores().iter().zip(answer.probabilities().iter()) {
        assert!((score - (share / (1.0 - share)).ln()).abs() < 1e-9);
    }
}
