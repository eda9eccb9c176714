use woodhen_core::{Classifier, ClassifierModel, Model, Regressor, RegressorModel};
use woodhen_supervised::trees::*;

use super::{Table, line};

#[test]
fn rows_that_were_never_out_of_bag_are_not_scored() {
    let data = line([0.0, 1.0, 2.0, 3.0, 4.0, 5.0]).with_target_values([10.0; 6]).unwrap();
    let model = RandomForestRegressor::new().trees(1).out_of_bag(true).fit(&data).unwrap();
    let bag = model.out_of_bag().unwrap();
    assert!(bag.predictions().flatten().all(|prediction| prediction == 10.0));
    assert_eq!(bag.n_scored(), 6 - model.trees().next().unwrap().root().n_rows());
    assert_eq!(model.out_of_bag_rmse(), Some(0.0));
    assert_eq!(model.notes().len(), 1);

    let alone = RandomForestRegressor::new().out_of_bag(true).fit(&data.select_rows([0]).unwrap()).unwrap();
    assert_eq!(alone.out_of_bag_rmse(), None);

    let grouped = data.with_groups([0, 0, 1, 1, 2, 2]).unwrap();
    let refusal = RandomForestRegressor::new().out_of_bag(true).fit(&grouped).unwrap_err();
    assert!(refusal.message().contains("others of its group"));
}

#[test]
fn the_out_of_bag_score_foretells_the_test_score() {
    let [train, test] = [1, 2].map(|seed| Table::new(1000, 8, 3, seed).data(false).without_weights());
    for forest in [RandomForest::new(), RandomForest::new().extra_trees()] {
        let model = forest.trees(20).out_of_bag(true).fit(&train).unwrap();
        let (predicted, truth) = (model.predict(&test).unwrap(), test.labels().unwrap());
        let accuracy = predicted.iter().zip(truth.iter()).filter(|(a, b)| a == b).count() as f64 / 1000.0;
        assert!(
            accuracy > 0.3 && (model.out_of_bag_accuracy().unwrap() - accuracy).abs() < 0.06,
            "{accuracy} {model}"
        );
    }
}

#[test]
fn trees_are_fully_grown_and_the_seed_matters() {
    let data = Table::new(300, 4, 5, 3).data(false);
    let forest = RandomForest::new().trees(2).columns_per_split(1).bootstrap(false);
    for forest in [forest.clone(), forest.extra_trees()] {
        let model = forest.fit(&data).unwrap();
        assert!(model.predict_proba(&data).unwrap().iter().all(|&share| share == 0.0 || share == 1.0));
        assert!((model.importances().iter().sum::<f64>() - 1.0).abs() < 1e-12);
        assert_ne!(model.to_bytes().unwrap(), forest.seed(1).fit(&data).unwrap().to_bytes().unwrap());
    }
}

#[test]
fn with_every_row_and_column_a_stump_is_the_single_trees() {
    let data = Table::new(300, 8, 5, 4).data(false);
    for loss in [Loss::Squared, Loss::Absolute] {
        let forest =
            RandomForestRegressor::new().trees(2).columns_per_split(ColumnsPerSplit::All).bootstrap(false);
        let tree = DecisionTreeRegressor::new().unpruned().max_depth(1).loss(loss).fit(&data).unwrap();
        assert_eq!(
            forest.max_depth(1).loss(loss).fit(&data).unwrap().predict(&data).unwrap(),
            tree.predict(&data).unwrap()
        );
    }
}

#[test]
fn each_random_cut_is_the_same_on_dense_and_sparse_cells() {
    let table = Table::new(700, 4, 3, 5);
    let forest = RandomForestRegressor::new().trees(3).extra_trees().min_leaf(2);
    let [dense, sparse] = [false, true].map(|sparse| forest.fit(&table.data(sparse)).unwrap());
    for (dense, sparse) in dense.trees().zip(sparse.trees()) {
        assert!(dense.n_leaves() > 50);
        assert_eq!(dense.to_string(), sparse.to_string());
    }
}
