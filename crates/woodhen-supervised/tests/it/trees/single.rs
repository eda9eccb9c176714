use rand::Rng;
use woodhen_core::{
    ClassWeights, Classifier, ClassifierModel, Column, Dataset, ErrorKind, Model, Monitor, Registry,
    Regressor, RegressorModel, ndarray::array, random,
};
use woodhen_supervised::trees::*;

use super::{Table, line, meets};

#[test]
fn a_tied_leaf_takes_the_first_class() {
    let data = line([1.0, 1.0]).with_labels(["b", "a"]).unwrap();
    let model = DecisionTree::new().fit(&data).unwrap();
    assert_eq!(model.predict(&data).unwrap(), ["a", "a"]);
    assert_eq!(*model.predict_proba(&data).unwrap(), array![[0.5, 0.5], [0.5, 0.5]]);
    assert_eq!(model.to_bytes().unwrap(), DecisionTree::new().fit(&data).unwrap().to_bytes().unwrap());
}

#[test]
fn any_two_different_values_can_be_split() {
    let infinity = f64::INFINITY;
    for pair in [
        [1700000000.0, 1700000001.0],
        [1e-9, 5e-9],
        [1.0, 1.0_f64.next_up()],
        [1.0_f64.next_down(), 1.0],
        [-infinity, infinity],
        [f64::MAX, infinity],
        [0.0, 5e-324],
        [infinity, f64::NAN],
    ] {
        let data = line(pair).with_labels([0, 1]).unwrap();
        let extra = RandomForest::new().trees(3).extra_trees().boxed();
        for learner in [DecisionTree::new().boxed(), extra, GradientBoosting::new().rounds(2).boxed()] {
            assert_eq!(
                learner.fit(&data).unwrap().predict(&data).unwrap(),
                ["0", "1"],
                "{pair:?} {learner:?}"
            );
        }
    }
}

#[test]
fn exclusive_or_is_learned() {
    let data = Dataset::from(array![[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
        .with_labels([0, 1, 1, 0])
        .unwrap();
    for data in [data.clone(), data.with_categorical([0, 1]).unwrap()] {
        for criterion in [Criterion::Gini, Criterion::Entropy, Criterion::GainRatio] {
            let model = DecisionTree::new().criterion(criterion).unpruned().fit(&data).unwrap();
            assert_eq!((model.tree().n_leaves(), model.predict(&data).unwrap()), (4, data.labels().unwrap()));
        }
    }
}

#[test]
fn a_large_offset_in_the_target_changes_nothing() {
    let targets = [1e9, 1e9, 1e9 + 1.0, 1e9 + 1.0];
    let data = line([0.0, 1.0, 2.0, 3.0]).with_target_values(targets).unwrap();
    let model = DecisionTreeRegressor::new().max_depth(1).unpruned().fit(&data).unwrap();
    assert_eq!(model.tree().root().children().unwrap()[0].0.comparison, Comparison::AtMost(1.5));
    assert_eq!(model.predict(&data).unwrap(), targets);
}

#[test]
fn what_training_never_showed_follows_the_heavier_branch() {
    for heavy in [20, 80] {
        let classes = || (0..100).map(|row| u8::from(row >= 100 - heavy));
        let numbers = Column::numeric(classes().map(|class| 100.0 + 100.0 * f64::from(class)));
        let names = Column::categorical(classes().map(|class| ["low", "high"][usize::from(class)]));
        for (known, unknown) in
            [(numbers, Column::numeric([None, None])), (names, Column::categorical([None, Some("new")]))]
        {
            let data = Dataset::from_columns([("x", known)]).unwrap().with_labels(classes()).unwrap();
            let query = Dataset::from_columns([("x", unknown)]).unwrap();
            for learner in [
                DecisionTree::new().boxed(),
                RandomForest::new().trees(5).boxed(),
                GradientBoosting::new().rounds(20).boxed(),
            ] {
                let expected = if heavy == 80 { ["1"; 2] } else { ["0"; 2] };
                assert_eq!(learner.fit(&data).unwrap().predict(&query).unwrap(), expected);
            }
        }
    }
}

#[test]
fn categories_and_columns_are_matched_by_name() {
    let colours = |names: [&str; 2]| Dataset::from_columns([("colour", Column::categorical(names))]).unwrap();
    let model =
        DecisionTree::new().fit(&colours(["red", "blue"]).with_labels(["yes", "no"]).unwrap()).unwrap();
    assert_eq!(model.predict(&colours(["blue", "red"])).unwrap(), ["no", "yes"]);

    let data = Dataset::from(array![[0.0, 1.0], [1.0, 0.0]])
        .with_names(["a", "b"])
        .unwrap()
        .with_labels([0, 1])
        .unwrap();
    let swapped = Dataset::from(array![[0.0, 1.0]]).with_names(["b", "a"]).unwrap();
    assert_eq!(DecisionTree::new().fit(&data).unwrap().predict(&swapped).unwrap(), ["1"]);
}

/// The file holds the default tree of the values 0 and 10, with classes 0 and 1.
#[test]
fn a_tree_saved_in_format_1_still_loads() {
    let (registry, bytes) = (
        woodhen_supervised::register(Registry::new()),
        include_bytes!("../../fixtures/tree-format-1.woodhen"),
    );
    let model = registry.load_bytes(bytes).unwrap().into_classifier().unwrap();
    assert_eq!(model.predict(&line([4.0, 6.0])).unwrap(), ["0", "1"]);
    assert_eq!(registry.load_bytes(&bytes[..bytes.len() - 9]).unwrap_err().kind(), ErrorKind::ModelFile);
}

#[test]
fn pruning_keeps_the_signal_and_drops_the_noise() {
    let mut stream = random::stream(0, 0);
    let cells: Vec<f64> = (0..3000).map(|_| stream.random()).collect();
    let noisy: Vec<f64> =
        cells.chunks(3).map(|row| f64::from((row[1] > 0.5) != stream.random_bool(0.05))).collect();
    let data = Dataset::from_row_major(3, cells).unwrap().with_target_values(noisy).unwrap();
    assert!(DecisionTree::new().unpruned().fit(&data).unwrap().tree().n_leaves() > 60);
    let pruned = DecisionTree::new().fit(&data).unwrap();
    assert!(pruned.tree().n_leaves() < 8 && pruned.importances()[1] > 0.95, "{pruned}");
    let as_shares = data.clone().with_weights([0.001; 1000]).unwrap();
    assert_eq!(DecisionTree::new().fit(&as_shares).unwrap().tree().n_leaves(), pruned.tree().n_leaves());

    let steps = data.target_values().unwrap().into_iter().map(|step| step + 3.0 * stream.random::<f64>());
    let data = data.with_target_values(steps).unwrap();
    for loss in [Loss::Squared, Loss::Absolute] {
        let pruned = DecisionTreeRegressor::new().loss(loss).fit(&data).unwrap();
        assert!((2..8).contains(&pruned.tree().n_leaves()), "{pruned}");
    }
    let stump = DecisionTreeRegressor::new().cost_complexity(10.0).fit(&data).unwrap();
    assert!(stump.to_string().contains("pruning removed every split"));
}

#[test]
fn class_weights_move_a_leafs_answer() {
    let data = line([0.0; 4]).with_labels(["common", "common", "common", "rare"]).unwrap();
    let shares = |weights: ClassWeights| {
        DecisionTree::new().class_weights(weights).fit(&data).unwrap().predict_proba(&data).unwrap()[[0, 1]]
    };
    assert!((shares(ClassWeights::Balanced) - 0.5).abs() < 1e-12);
    assert_eq!(shares([("rare", 9.0)].into()), 0.75);
}

fn hikes() -> Dataset {
    let sky = ["sun", "sun", "sun", "sun", "sun", "fog", "say \"hail\"\\", "say \"hail\"\\", "rain"];
    let wind = [Some(1.0), Some(2.0), Some(3.0), Some(9.0), None, Some(1.0), Some(1.0), Some(2.0), Some(3.0)];
    let data =
        Dataset::from_columns([("sky & sea", Column::categorical(sky)), ("wind", Column::numeric(wind))]);
    data.unwrap().with_labels(["go", "go", "go", "wait", "wait", "go", "stay", "stay", "stay"]).unwrap()
}

#[test]
fn rules_graphviz_and_paths_use_the_users_names() {
    let model = DecisionTree::new().fit(&hikes()).unwrap();
    let rules = r#"Decision tree on 9 rows: 3 leaves, depth 2
sky & sea not in {rain, "say \"hail\"\\"}
|   wind <= 6: go (4 rows)
|   wind > 6 or missing: wait (2 rows)
sky & sea in {rain, "say \"hail\"\\"}: stay (3 rows)"#;
    assert_eq!(model.to_string(), rules);
    let path = r#"sky & sea not in {rain, "say \"hail\"\\"} (it is sun)
wind > 6 or missing (it is missing)
so: wait (2 rows)"#;
    assert_eq!(model.decision_path(&hikes(), 4).unwrap().to_string(), path);
    assert!(model.decision_path(&hikes(), 9).is_err());
    let dot = model.to_graphviz();
    assert!(dot.contains(r#"0 [label="sky &amp; sea\n9 rows"];"#), "{dot}");
    assert!(dot.contains(r#"0 -> 2 [label="in {rain, \"say \\\"hail\\\"\\\\\"}"];"#), "{dot}");

    let sizes = Column::ordinal(["S", "M", "XL", "XL"], ["S", "M", "L", "XL"]).unwrap();
    let data =
        Dataset::from_columns([("size", sizes)]).unwrap().with_target_values([1.0, 1.0, 5.0, 5.0]).unwrap();
    let model = DecisionTreeRegressor::new().fit(&data).unwrap();
    assert_eq!(model.tree().to_string(), "size <= L: 1 (2 rows)\nsize > L: 5 (2 rows)");
    assert_eq!(model.tree().root().outcome(), Outcome::Value(3.0));
}

#[test]
fn prediction_follows_the_described_tree() {
    let (train, test) = (Table::new(500, 8, 150, 4), Table::new(700, 8, 170, 5));
    let model = DecisionTreeRegressor::new().unpruned().fit(&train.data(false)).unwrap();
    let by_hand = |row: &[f64; 6]| {
        let mut node = model.tree().root();
        while let Some([left, right]) = node.children() {
            assert_ne!(meets(&left.0, row), meets(&right.0, row));
            node = if meets(&left.0, row) { left.1 } else { right.1 };
        }
        node.outcome()
    };
    let expected: Vec<_> = test.rows.iter().map(by_hand).collect();
    for sparse in [false, true] {
        assert_eq!(
            Vec::from_iter(model.predict(&test.data(sparse)).unwrap().into_iter().map(Outcome::Value)),
            expected
        );
    }
}

#[test]
fn a_table_too_wide_to_densify_is_fitted() {
    let (n_rows, width) = (4000, 200_000);
    let columns = (0..n_rows as u32).flat_map(|row| [row % 2, 2 + row * 49]).collect::<Vec<_>>();
    let data = Dataset::from_csr(
        width,
        (0..=n_rows).map(|row| 2 * row).collect::<Vec<_>>(),
        columns,
        vec![1.0; 2 * n_rows],
    );
    let data = data.unwrap().with_labels((0..n_rows).map(|row| row % 2)).unwrap();
    assert_eq!(data.to_array().unwrap_err().kind(), ErrorKind::Limit);
    let forest = RandomForest::new().trees(1).columns_per_split(ColumnsPerSplit::Share(0.5)).boxed();
    for learner in [DecisionTree::new().boxed(), forest, GradientBoosting::new().rounds(1).boxed()] {
        assert!(learner.fit(&data).unwrap().predict(&data).unwrap() == data.labels().unwrap());
    }
}

#[test]
fn a_fit_stops_when_cancelled_part_way() {
    for learner in [DecisionTree::new().boxed(), RandomForest::new().boxed(), GradientBoosting::new().boxed()]
    {
        let (stop, cell) =
            (std::sync::Arc::new(std::sync::OnceLock::<Monitor>::new()), Table::new(6000, 4, 5, 0));
        let heard = stop.clone();
        let monitor = Monitor::with_listener(move |now| {
            heard.get().filter(|_| now.done > 0).map_or((), Monitor::cancel)
        });
        stop.set(monitor.clone()).unwrap();
        assert_eq!(
            learner.fit(&cell.data(false).with_monitor(monitor)).unwrap_err().kind(),
            ErrorKind::Cancelled
        );
    }
}

#[test]
fn bad_settings_are_named() {
    let data = line([0.0, 1.0]).with_labels([0, 1]).unwrap();
    for (learner, setting) in [
        (DecisionTree::new().max_depth(0).boxed(), "DecisionTree::max_depth"),
        (DecisionTree::new().min_leaf(0).boxed(), "DecisionTree::min_leaf"),
        (DecisionTree::new().cost_complexity(f64::NAN).boxed(), "cost_complexity"),
        (DecisionTree::new().pruning(Pruning::Pessimistic { confidence: 0.9 }).boxed(), "confidence"),
        (RandomForest::new().trees(usize::MAX).boxed(), "RandomForest::trees"),
        (RandomForest::new().columns_per_split(0).boxed(), "columns_per_split"),
        (RandomForest::new().bootstrap(false).out_of_bag(true).boxed(), "bootstrap"),
        (GradientBoosting::new().rounds(0).boxed(), "GradientBoosting::rounds"),
        (GradientBoosting::new().learning_rate(2.0).boxed(), "learning_rate"),
        (GradientBoosting::new().max_leaves(1).boxed(), "max_leaves"),
        (GradientBoosting::new().row_share(0.0).boxed(), "row_share"),
        (GradientBoosting::new().l2(-1.0).boxed(), "l2"),
    ] {
        let error = learner.fit(&data).unwrap_err();
        assert!(error.kind() == ErrorKind::Setting && error.message().contains(setting), "{error}");
    }
}

#[test]
fn the_default_pruning_is_milder_on_a_tiny_table() {
    let leaves =
        |pruning, data: &Dataset| DecisionTree::new().pruning(pruning).fit(data).unwrap().tree().n_leaves();
    for (n_rows, confidence, other) in [(50, 0.25, 0.1), (125, 0.1, 0.25)] {
        let mut differs = false;
        for seed in 0..10 {
            let table = Table::new(n_rows, 2, 3, seed);
            let labels = table.targets.iter().map(|&target| target as u32);
            let data = table.data(false).without_weights().with_labels(labels).unwrap();
            let automatic = leaves(Pruning::Automatic, &data);
            assert_eq!(automatic, leaves(Pruning::Pessimistic { confidence }, &data));
            differs |= automatic != leaves(Pruning::Pessimistic { confidence: other }, &data);
        }
        assert!(differs);
    }
}
