//! Nearest neighbours.

use std::sync::Mutex;

use rand::{Rng, seq::SliceRandom};
use serde_json::Value as Json;
use woodhen_check::{Inputs, Law, Laws, assert_within};
use woodhen_core::{
    Classifier, ClassifierModel, Column, Dataset, Distance, ErrorKind, Folds, KFold, LeaveOneOut, Monitor,
    Regressor, RegressorModel, Splitter, Value, random,
    role::{Learner, Role},
    trial::{self, Sink, Trial},
};
use woodhen_supervised::knn::{Knn, KnnModel, KnnRegressor, KnnRegressorModel, Neighbor, NeighborWeights};

const BY_DISTANCE: NeighborWeights = NeighborWeights::InverseDistance;

fn column(values: &[f64]) -> Dataset {
    Dataset::from_row_major(1, values).unwrap()
}

fn labelled(values: &[f64], labels: &[&str]) -> Dataset {
    column(values).with_labels(labels.iter().copied()).unwrap()
}

#[test]
fn the_laws_hold() {
    let laws = Laws::new()
        .register::<KnnModel>()
        .register::<KnnRegressorModel>()
        .except(Law::WeightsAsRepetition, "k counts rows, not weight");
    laws.check_classifier(&Knn::new(3)).unwrap();
    laws.check_regressor(&KnnRegressor::new(3).weights(BY_DISTANCE)).unwrap();
    laws.check_regressor(&KnnRegressor::new(1).distance(Distance::Minkowski(3.0))).unwrap();
    let mixed = laws.clone().inputs(Inputs::Mixed);
    mixed.check_classifier(&Knn::new(4).distance(Distance::Gower).weights(BY_DISTANCE)).unwrap();
    let angles = laws.except(Law::LargeOffset, "an offset changes angles");
    angles.check_classifier(&Knn::new(1).distance(Distance::Cosine)).unwrap();
}

#[test]
fn answers_agree_with_scikit_learn() {
    let fixture: Json = serde_json::from_str(include_str!("../fixtures/knn.json")).unwrap();
    let numbers = |json: &Json| serde_json::from_value::<Vec<f64>>(json.clone()).unwrap();
    let [x, queries] =
        ["x", "queries"].map(|name| Dataset::from_row_major(4, numbers(&fixture[name])).unwrap());
    let classes = x.clone().with_target_values(numbers(&fixture["classes"])).unwrap();
    let values = x.with_target_values(numbers(&fixture["numbers"])).unwrap();
    for (name, distance) in [
        ("euclidean", Distance::Euclidean),
        ("manhattan", Distance::Manhattan),
        ("chebyshev", Distance::Minkowski(f64::INFINITY)),
        ("minkowski 3", Distance::Minkowski(3.0)),
        ("minkowski 1.3", Distance::Minkowski(1.3)),
        ("cosine", Distance::Cosine),
    ] {
        let case = &fixture["cases"][name];
        for (name, weights) in [("uniform", NeighborWeights::Uniform), ("distance", BY_DISTANCE)] {
            let model = Knn::new(5).distance(distance).weights(weights).fit(&classes).unwrap();
            let probabilities = model.predict_proba(&queries).unwrap();
            assert_within(probabilities.iter().copied(), &numbers(&case[name]["probabilities"]), 1e-10);
            let neighbors: Vec<Neighbor> = model.neighbors(&queries).unwrap().iter().flatten().collect();
            assert_within(
                neighbors.iter().map(|neighbor| neighbor.distance),
                &numbers(&case["distances"]),
                1e-10,
            );
            assert_within(
                neighbors.iter().map(|neighbor| neighbor.row as f64),
                &numbers(&case["rows"]),
                1e-10,
            );
            let model = KnnRegressor::new(5).distance(distance).weights(weights).fit(&values).unwrap();
            assert_within(model.predict(&queries).unwrap(), &numbers(&case[name]["numbers"]), 1e-10);
        }
    }
}

#[test]
fn the_nearest_row_is_found_far_from_the_origin() {
    let model = Knn::new(1).fit(&labelled(&[1_700_000_000.0, 1_700_000_003.0], &["0", "1"])).unwrap();
    for n_queries in [1, 500] {
        let queries = column(&vec![1_700_000_002.0; n_queries]);
        assert!(model.predict(&queries).unwrap().iter().all(|class| class == "1"));
        let expected = [Neighbor { row: 1, distance: 1.0 }, Neighbor { row: 0, distance: 2.0 }];
        assert!(model.nearest(&queries, 2).unwrap().iter().all(|neighbors| neighbors.eq(expected)));
    }
    assert_eq!(model.scorer().predict(&[1_700_000_002.0]).unwrap(), "1");
}

#[test]
fn ties_depend_on_neither_spelling_nor_order() {
    let predict = |k, values: &[f64], labels: &[&str], query| {
        let model = Knn::new(k).fit(&labelled(values, labels)).unwrap();
        let class = model.predict(&column(&[query])).unwrap()[0].to_owned();
        assert_eq!(model.scorer().predict(&[query]).unwrap(), class);
        class
    };
    assert_eq!(predict(2, &[0.0, 10.0], &["z", "a"], 1.0), "z");
    assert_eq!(predict(1, &[-1.0, 1.0, 1.0], &["a", "b", "b"], 0.0), "b");
    assert_eq!(predict(1, &[1.0, 1.0, -1.0], &["b", "b", "a"], 0.0), "b");
    // The nearest of each class are equally near, so the next decide.
    assert_eq!(predict(4, &[-1.0, 1.0, 3.0, 2.0], &["a", "z", "a", "z"], 0.0), "z");
    // The nearest row is of a class that is not in the tie.
    assert_eq!(predict(5, &[1.0, 2.0, 3.0, 4.0, 5.0], &["m", "z", "a", "a", "z"], 0.0), "z");
}

#[test]
fn weights_multiply_votes_and_exact_matches_take_them_all() {
    let train = labelled(&[0.0, 1.0, 3.0], &["a", "b", "b"]).with_weights([6e306, 2e306, 12e306]).unwrap();
    let shares =
        |knn: Knn, query| knn.fit(&train).unwrap().predict_proba(&column(&[query])).unwrap().into_array();
    assert_within(shares(Knn::new(3), 0.0), &[0.3, 0.7], 1e-10);
    assert_within(shares(Knn::new(3).weights(BY_DISTANCE), -1.0), &[0.6, 0.4], 1e-10);
    assert_within(shares(Knn::new(3).weights(BY_DISTANCE), 0.0), &[1.0, 0.0], 1e-10);
    let extremes = column(&[0.0, 1.0]).with_target_values([f64::MAX, f64::MIN]).unwrap();
    assert_eq!(KnnRegressor::new(2).fit(&extremes).unwrap().predict(&column(&[0.0])).unwrap(), [0.0]);
}

#[test]
fn gower_and_hamming_take_mixed_columns() {
    let table = |sizes: &[Option<f64>], colours: &[Option<&str>]| {
        let colours = Column::categorical(colours.iter().copied());
        Dataset::from_columns([("size", Column::numeric(sizes.iter().copied())), ("colour", colours)])
            .unwrap()
    };
    let train = table(&[Some(0.0), Some(10.0), None], &[Some("red"), Some("blue"), Some("red")]);
    let train = train.with_labels(["a", "b", "c"]).unwrap();
    let queries = table(&[Some(2.0), Some(30.0), Some(4.0)], &[Some("blue"), Some("green"), None]);
    let model = Knn::new(3).distance(Distance::Gower).fit(&train).unwrap();
    let neighbors: Vec<Neighbor> = model.neighbors(&queries).unwrap().iter().flatten().collect();
    assert!(neighbors.iter().map(|neighbor| neighbor.row).eq([1, 0, 2, 2, 1, 0, 0, 1, 2]));
    assert_within(
        neighbors.iter().map(|found| found.distance),
        &[0.4, 0.6, 1.0, 1.0, 1.5, 2.0, 0.4, 0.6, 1.0],
        1e-10,
    );

    let hamming = Knn::new(2).distance(Distance::Hamming);
    assert_eq!(hamming.fit(&train).unwrap_err().column(), Some("size"));
    let model = hamming.fit(&train.select_rows(0..2).unwrap()).unwrap();
    let neighbors = model.neighbors(&queries.select_rows([0]).unwrap()).unwrap();
    assert!(neighbors.of(0).eq([Neighbor { row: 1, distance: 0.5 }, Neighbor { row: 0, distance: 1.0 }]));
    assert!(model.scorer().predict(&[Value::Missing, "red".into()]).is_err());
}

#[test]
fn any_number_of_classes_can_vote() {
    for n_classes in [256, 257] {
        let rows = column(&Vec::from_iter((0..n_classes).map(f64::from)));
        let model = Knn::new(1).fit(&rows.clone().with_labels(0..n_classes).unwrap()).unwrap();
        assert!(model.predict(&rows).unwrap().indices().iter().copied().eq(0..n_classes));
    }
}

#[test]
fn neighbors_are_numbered_as_in_the_given_table() {
    let train = column(&[0.0, 1.0, 2.0, 3.0]).with_labels([None, Some("a"), Some("a"), Some("b")]).unwrap();
    let model = Knn::new(2).fit(&train.with_weights([1.0, 0.0, 1.0, 1.0]).unwrap()).unwrap();
    assert!(model.neighbors(&column(&[0.0])).unwrap().of(0).map(|neighbor| neighbor.row).eq([2, 3]));
}

#[test]
fn bad_settings_and_cells_are_named() {
    let train = labelled(&[0.0, 1.0], &["a", "b"]);
    let message = |knn: Knn, data: &Dataset| knn.fit(data).unwrap_err().to_string();
    assert!(message(Knn::new(0), &train).contains("at least 1, not 0"));
    assert!(message(Knn::new(3), &train).contains("at most the number of training rows, 2, not 3"));
    assert!(message(Knn::new(1).distance(Distance::Minkowski(f64::NAN)), &train).contains("at least 0.1"));
    assert!(message(Knn::new(1), &labelled(&[0.0, f64::NAN], &["a", "b"])).contains("`Impute`"));
    assert!(message(Knn::new(1), &labelled(&[0.0, 1e200], &["a", "b"])).contains("other units"));
    assert!(message(Knn::new(1), &labelled(&[0.0, 1e-200], &["a", "b"])).contains("other units"));
    assert!(message(Knn::new(1), &train.with_categorical([0]).unwrap()).contains("`OneHot`"));
    let (model, monitor) = (Knn::new(1).fit(&train).unwrap(), Monitor::new());
    monitor.cancel();
    assert_eq!(model.predict(&train.with_monitor(monitor)).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn many_copies_all_vote_without_being_visited() {
    const ROWS: usize = 60_000;
    let rows = column(&Vec::from_iter((0..ROWS).map(|row| (row % 2) as f64)));
    let train = rows.clone().with_labels((0..ROWS).map(|row| row % 8 == 0)).unwrap();
    let model = Knn::new(3).fit(&train).unwrap();
    let probabilities = model.predict_proba(&rows).unwrap();
    assert!(probabilities.of("true").unwrap().iter().copied().eq([0.25, 0.0].repeat(ROWS / 2)));
    assert_eq!(model.neighbors(&rows).unwrap().of(5).count(), ROWS / 2);
}

/// Small whole numbers, so that ties and copies abound, and one far row with a class and colour of its own.
fn crowded(seed: u64, n_rows: usize) -> Dataset {
    let mut rng = random::stream(seed, 0);
    let mut cells = |values: u32, last: u32| {
        Vec::from_iter(
            (1..n_rows)
                .map(|_| f64::from(rng.random_range(0..values).min(rng.random_range(0..values))))
                .chain([last.into()]),
        )
    };
    let columns = [
        ("a", cells(3, 9)),
        ("b", cells(3, 0)),
        ("colour", cells(2, 5)),
        ("y", cells(3, 7)),
        ("w", cells(2, 0)),
    ];
    let weights = Vec::from_iter(columns[4].1.iter().map(|weight| weight + 1.0));
    let data = Dataset::from_columns(columns.map(|(name, cells)| (name, Column::numeric(cells)))).unwrap();
    data.drop_columns(["w"]).unwrap().with_target("y").unwrap().with_weights(weights).unwrap()
}

#[test]
fn the_order_of_the_rows_changes_nothing() {
    let data = crowded(0, 200);
    let mut order = Vec::from_iter(0..200);
    order.shuffle(&mut random::stream(0, 1));
    let classify = |train: &Dataset| Knn::new(4).fit(train).unwrap().classify(&data).unwrap();
    assert_eq!(classify(&data), classify(&data.select_rows(order).unwrap()));
}

/// Compares every trial of the shared loop with the plain one's.
fn assert_shares_exactly<R: Role, L: Learner<R>>(
    candidates: &[L],
    folds: &Folds,
    same: impl Fn(&R::Prediction, &R::Prediction),
) {
    let results = Mutex::new(Vec::new());
    let sink: &Sink<'_, R::Prediction> =
        &|split, candidate, result| results.lock().unwrap().push((split, candidate, result));
    L::learn_folds(&Vec::from_iter(candidates), folds, sink);
    let results = results.into_inner().unwrap();
    assert_eq!(results.len(), folds.len() * candidates.len());
    for (split, candidate, shared) in results {
        let (train, test) = folds.tables(split).unwrap();
        match (shared, trial::fit_each(&[&candidates[candidate]], &train, &test).remove(0)) {
            (Ok(Trial { prediction, notes }), Ok(plain)) => {
                same(&prediction, &plain.prediction);
                assert_eq!(notes, plain.notes);
            }
            (shared, plain) => assert_eq!(shared.unwrap_err().to_string(), plain.unwrap_err().to_string()),
        }
    }
}

#[test]
fn shared_searches_give_the_plain_loops_results() {
    let numeric = crowded(1, 70);
    let mixed = numeric.with_categorical(["colour"]).unwrap();
    for (data, distance) in [(numeric, Distance::Euclidean), (mixed, Distance::Gower)] {
        let ks = [1, 0, 20, 69, 70];
        let mut classifiers = Vec::from(ks.map(|k| Knn::new(k).distance(distance)));
        classifiers.insert(1, Knn::new(2).distance(Distance::Hamming));
        let regressors = ks.map(|k| KnnRegressor::new(k).distance(distance).weights(BY_DISTANCE));
        for folds in [LeaveOneOut.split(&data).unwrap(), KFold::new(3).split(&data).unwrap()] {
            assert_shares_exactly(&classifiers, &folds, |a, b| assert_eq!(a, b));
            assert_shares_exactly(&regressors, &folds, |a, b| assert_within(a.clone(), b, 1e-10));
        }
    }
}

#[test]
fn a_row_left_out_of_its_copies_leaves_no_trace() {
    let targets = (0..20).map(|row| if row == 7 { 1e30 } else { 1.0 });
    let folds = LeaveOneOut.split(&column(&[5.0; 20]).with_target_values(targets).unwrap()).unwrap();
    let prediction = Mutex::new(Vec::new());
    KnnRegressor::try_folds(&[&KnnRegressor::new(3)], &folds, &|split, _, trial| {
        if split == 7 {
            *prediction.lock().unwrap() = trial.unwrap().prediction;
        }
    });
    assert_eq!(prediction.into_inner().unwrap(), [1.0]);
}
