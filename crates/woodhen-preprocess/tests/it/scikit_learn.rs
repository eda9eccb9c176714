use woodhen_core::{Dataset, Transformer, TransformerModel};
use woodhen_preprocess::prelude::*;

fn table(name: &str) -> Dataset {
    let all: serde_json::Value = serde_json::from_str(include_str!("../fixtures/scikit_learn.json")).unwrap();
    let rows: Vec<Vec<Option<f64>>> = serde_json::from_value(all[name].clone()).unwrap();
    Dataset::from_rows(rows.iter().map(|row| Vec::from_iter(row.iter().map(|cell| cell.unwrap_or(f64::NAN)))))
        .unwrap()
}

#[track_caller]
fn agrees_on(name: &str, step: impl Transformer, train: &Dataset, test: &Dataset) {
    let found = step.fit(train).unwrap().transform(test).unwrap().to_array().unwrap();
    let expected = table(name).to_array().unwrap();
    assert_eq!(found.dim(), expected.dim());
    let close =
        |(a, b): (&f64, &f64)| (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-13 * b.abs().max(1.0);
    assert!(found.iter().zip(&expected).all(close), "{found}\n{expected}");
}

#[track_caller]
fn agrees(name: &str, step: impl Transformer) {
    agrees_on(name, step, &table("train"), &table("test"));
}

#[test]
fn scalers_agree() {
    agrees("standardize", Standardize::new());
    agrees("uncentred", Standardize::new().center(false));
    agrees("min_max", MinMax::new().range(-1.0, 3.0));
    agrees("max_abs", MaxAbs::new());
    agrees("robust", RobustScale::new());
    agrees("robust_wide", RobustScale::new().center(false).quantiles(0.1, 0.95));
    agrees("l1", UnitLength::new().norm(Norm::L1));
    agrees("l2", UnitLength::new());
    agrees("max", UnitLength::new().norm(Norm::Max));
}

#[test]
fn weighted_standardizing_agrees() {
    let train = table("train").with_weights(table("weights").to_array().unwrap()).unwrap();
    let [train, test] = [train, table("test")].map(|data| data.select_columns(0..3).unwrap());
    agrees_on("weighted", Standardize::new(), &train, &test);
}

#[test]
fn imputers_agree() {
    agrees("mean", Impute::mean());
    agrees("median", Impute::median().flags(true));
    agrees("most_frequent", Impute::most_frequent());
    agrees("constant", Impute::constant(-1.0));
}

#[test]
fn one_hot_agrees() {
    let third = |name| table(name).select_columns([2]).unwrap().with_categorical([0]).unwrap();
    agrees_on("one_hot", OneHot::new(), &third("train"), &table("categories"));
    agrees_on("drop_first", OneHot::new().drop_first(true), &third("train"), &third("test"));
}
