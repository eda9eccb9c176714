use woodhen_check::{Inputs, Law, Laws};
use woodhen_supervised::trees::*;

fn both_tables(check: impl Fn(Laws)) {
    for inputs in [Inputs::Numeric, Inputs::Mixed] {
        let laws = crate::reference::laws().inputs(inputs).large_rows(400);
        check(match inputs {
            Inputs::Numeric => laws.except(Law::DamagedFiles, "the mixed table tries it"),
            _ => laws,
        });
    }
}

fn randomised(laws: Laws) -> Laws {
    laws.except(Law::WeightsAsRepetition, "samples of rows honour weights only in expectation")
}

#[test]
fn trees_obey() {
    both_tables(|laws| {
        laws.check_classifier(&DecisionTree::new()).unwrap();
        laws.check_regressor(&DecisionTreeRegressor::new()).unwrap();
        let laws = laws.except(Law::DamagedFiles, "the defaults try it");
        laws.check_classifier(&DecisionTree::new().criterion(Criterion::Entropy).unpruned()).unwrap();
        laws.check_classifier(&DecisionTree::new().criterion(Criterion::GainRatio).cost_complexity(0.01))
            .unwrap();
        laws.check_regressor(&DecisionTreeRegressor::new().loss(Loss::Absolute)).unwrap();
    });
}

#[test]
fn forests_obey() {
    both_tables(|laws| {
        let laws = laws.except(Law::InPasses, "each batch grows trees of its own");
        randomised(laws.clone()).check_classifier(&RandomForest::new().trees(5).out_of_bag(true)).unwrap();
        randomised(laws.clone())
            .check_regressor(&RandomForestRegressor::new().trees(4).columns_per_split(3).min_leaf(3))
            .unwrap();
        let laws = laws.except(Law::DamagedFiles, "the plain forests try it");
        laws.check_classifier(&RandomForest::new().trees(5).extra_trees()).unwrap();
    });
}

#[test]
fn boosting_obeys() {
    both_tables(|laws| {
        let (classifier, regressor) = (GradientBoosting::new(), GradientBoostingRegressor::new());
        laws.check_classifier(&classifier.rounds(3).max_leaves(6)).unwrap();
        let regressor = regressor.rounds(6).max_leaves(6).learning_rate(0.5);
        laws.check_regressor(&regressor).unwrap();
        let laws = laws.except(Law::DamagedFiles, "the squared loss tries it");
        laws.check_regressor(&regressor.clone().loss(Loss::Absolute)).unwrap();
        randomised(laws)
            .check_regressor(&regressor.row_share(0.8).column_share(0.8).early_stopping(3))
            .unwrap();
    });
}
