use rand::Rng;
use woodhen_core::{Classifier, ClassifierModel, Column, Dataset, Model, Regressor, RegressorModel, random};
use woodhen_supervised::trees::*;

use super::{Table, line};

#[test]
fn the_defaults_learn_from_few_rows() {
    let data = line([0.0, 1.0, 2.0, 3.0]).with_labels([0, 0, 1, 1]).unwrap();
    assert_eq!(GradientBoosting::new().fit(&data).unwrap().predict(&data).unwrap(), ["0", "0", "1", "1"]);
    let thirty = line::<30>(std::array::from_fn(|row| row as f64))
        .with_labels((0..30).map(|row| row / 5 % 3))
        .unwrap();
    assert_eq!(
        GradientBoosting::new().fit(&thirty).unwrap().predict(&thirty).unwrap(),
        thirty.labels().unwrap()
    );
    let stuck = GradientBoosting::new().min_leaf(20).fit(&data).unwrap();
    assert!(stuck.rounds() == 0 && stuck.to_string().contains("no allowed split"));
}

#[test]
fn a_perfect_first_tree_leaves_everything_finite() {
    for labels in [[0, 0, 1, 1], [0, 1, 2, 2]] {
        let data = line([0.0, 1.0, 2.0, 3.0]).with_labels(labels).unwrap();
        let model = GradientBoosting::new().rounds(1000).learning_rate(1.0).l2(0.0).fit(&data).unwrap();
        assert_eq!(model.predict(&data).unwrap(), data.labels().unwrap());
        assert!(model.scores(&data).unwrap().iter().all(|score| score.abs() < 100.0));
    }
}

#[test]
fn early_stopping_keeps_the_best_round() {
    let data = Table::new(400, 2, 5, 1).data(false);
    let boosting =
        GradientBoosting::new().rounds(500).learning_rate(0.3).early_stopping(4).validation_share(0.3);
    let model = boosting.fit(&data).unwrap();
    let losses = model.validation_losses();
    assert_eq!((losses.len(), model.trees().len()), (model.rounds() + 4, model.rounds()));
    assert!(losses.iter().all(|&loss| loss >= losses[model.rounds() - 1]));
    assert!(model.trees().all(|tree| tree.root().n_rows() == 280 && tree.boosted_class() == Some("1")));
}

#[test]
fn trees_keep_their_limits_and_samples() {
    let data = Table::new(1000, 8, 5, 2).data(false);
    let boosting = GradientBoostingRegressor::new().rounds(4).max_leaves(9).max_depth(4).min_leaf(30);
    for tree in boosting.row_share(0.5).column_share(0.3).fit(&data).unwrap().trees() {
        assert!(tree.n_leaves() <= 9 && tree.depth() <= 4 && tree.nodes().all(|node| node.n_rows() >= 30));
        assert!((440..560).contains(&tree.root().n_rows()));
        let columns: std::collections::BTreeSet<_> =
            tree.nodes().filter_map(|node| Some(node.children()?[0].0.column)).collect();
        assert!((1..=2).contains(&columns.len()));
    }
}

#[test]
fn the_absolute_loss_ignores_outliers() {
    let target = |row: usize| if row % 10 == 3 { 1e6 } else { (row % 2) as f64 };
    let data = line::<100>(std::array::from_fn(|row| (row % 2) as f64))
        .with_target_values((0..100).map(target))
        .unwrap();
    let model = GradientBoostingRegressor::new().loss(Loss::Absolute).fit(&data).unwrap();
    let predicted = model.predict(&line([0.0, 1.0])).unwrap();
    assert!(predicted[0].abs() < 1e-3 && (predicted[1] - 1.0).abs() < 1e-3, "{predicted:?}");
}

#[test]
fn more_values_and_categories_than_bins_are_learned() {
    let mut stream = random::stream(0, 0);
    let numbers: Vec<f64> = (0..3000).map(|_| stream.random::<f64>().powi(-8)).collect();
    let codes: Vec<u32> = (0..3000).map(|row| if row < 200 { 1000 + row } else { row % 100 }).collect();
    let targets: Vec<f64> = numbers
        .iter()
        .zip(&codes)
        .map(|(&x, &code)| f64::from(x > 256.0) + f64::from(code < 1000 && code % 3 == 0))
        .collect();
    let data = Dataset::from_columns([("x", Column::numeric(numbers)), ("code", Column::categorical(codes))])
        .unwrap();
    let data = data.with_target_values(targets.clone()).unwrap();
    let model =
        GradientBoostingRegressor::new().rounds(1).learning_rate(1.0).max_leaves(4).fit(&data).unwrap();
    let wrong =
        model.predict(&data).unwrap().iter().zip(targets).filter(|(a, b)| (*a - b).abs() > 0.05).count();
    assert!(wrong < 15, "{wrong}");
}

/// Enough rows for each thread to own some, and enough columns for leaves to run out of histograms.
#[test]
fn sharing_rows_or_columns_among_threads_changes_nothing() {
    let mut stream = random::stream(1, 0);
    for (n_rows, width) in [(50_000, 4), (260, 300)] {
        let cells: Vec<f64> = (0..n_rows * width).map(|_| stream.random()).collect();
        let targets: Vec<f64> = cells.chunks(width).map(|row| row[0] * row[width - 1] + row[2]).collect();
        let data = Dataset::from_row_major(width, cells).unwrap().with_target_values(targets).unwrap();
        let boosting = GradientBoostingRegressor::new().rounds(2).max_leaves(16).min_leaf(2);
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| boosting.fit(&data).unwrap())
        });
        assert!(one.to_bytes().unwrap() == three.to_bytes().unwrap());

        // With no penalty, a full step takes each leaf to the mean of its rows.
        let model = boosting.rounds(1).learning_rate(1.0).l2(0.0).fit(&data).unwrap();
        let mut misses = std::collections::BTreeMap::new();
        for (predicted, target) in
            model.predict(&data).unwrap().into_iter().zip(data.target_values().unwrap())
        {
            *misses.entry(predicted.to_bits()).or_insert(0.0) += target - predicted;
        }
        assert!(misses.len() == 16 && misses.values().all(|miss: &f64| miss.abs() < 1e-6));
    }
}

#[test]
fn skipping_thin_sparse_columns_changes_no_tree() {
    let table = Table::new(400, 5, 3, 7);
    let booster = GradientBoostingRegressor::new().rounds(5);
    for booster in [booster.clone(), booster.min_leaf(8)] {
        let [dense, sparse] = [false, true].map(|sparse| booster.fit(&table.data(sparse)).unwrap());
        for (dense, sparse) in dense.trees().zip(sparse.trees()) {
            assert_eq!(dense.to_string(), sparse.to_string());
        }
    }
}

/// Many rows are asked every question of small trees, and few walk down them.
#[test]
fn many_rows_score_as_few_do_at_any_level() {
    for (n_classes, leaves) in [(2, 64), (3, 9)] {
        let (data, new) =
            (Table::new(400, n_classes, 5, 2).data(false), Table::new(330, 2, 90, 3).data(false));
        let model = GradientBoosting::new().rounds(8).max_leaves(leaves).min_leaf(1).fit(&data).unwrap();
        let few =
            |first: usize| model.scores(&new.select_rows(first..first + 110).unwrap()).unwrap().into_array();
        let walked = Vec::from_iter([0, 110, 220].into_iter().flat_map(few));
        for level in woodhen_kernels::simd::Level::available() {
            let all = level.install(|| model.classify(&new).unwrap());
            let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-12;
            assert!(all.scores().iter().zip(&walked).all(is_close), "{level}");
            assert_eq!(all.labels(), &model.predict(&new).unwrap());
        }
    }
}
