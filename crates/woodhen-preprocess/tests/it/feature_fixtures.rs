//! Binning, scoring and deriving on the wine data, against scikit-learn and SciPy.

use woodhen_core::{Column, Dataset, Folds, Result, Split, Splitter, Transformer};
use woodhen_eval::prelude::*;
use woodhen_io::datasets::wine;
use woodhen_preprocess::prelude::*;
use woodhen_supervised::prelude::*;

#[track_caller]
fn agrees(name: &str, found: impl IntoIterator<Item = f64>) {
    let all: serde_json::Value = serde_json::from_str(include_str!("../fixtures/features.json")).unwrap();
    let (found, expected) =
        (Vec::from_iter(found), serde_json::from_value::<Vec<f64>>(all[name].clone()).unwrap());
    assert_eq!(found.len(), expected.len());
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * b.abs();
    assert!(found.iter().zip(&expected).all(close), "{name}\n{found:?}\n{expected:?}");
}

/// Each column's score, and then each column's p-value.
fn measures(filter: FeatureFilter, data: &Dataset) -> Vec<f64> {
    let ranking = filter.rank(data).unwrap();
    let features = (0..data.n_columns()).map(|column| ranking.of(column).unwrap());
    features
        .clone()
        .map(|feature| feature.score)
        .chain(features.filter_map(|feature| feature.p_value))
        .collect()
}

fn categories() -> Dataset {
    let floors = wine().select_columns(0..9).unwrap().to_array().unwrap().mapv(|cell| (2.0 * cell).floor());
    Dataset::from(floors)
        .with_categorical(0..9)
        .unwrap()
        .with_labels(wine().labels().unwrap().iter())
        .unwrap()
}

fn for_alcohol(data: Dataset) -> Dataset {
    data.drop_columns([0]).unwrap().with_target_column("alcohol", wine().column(0).unwrap()).unwrap()
}

#[test]
fn equal_widths_agree() {
    let model = Discretize::equal_width(4).fit(&wine()).unwrap();
    agrees("width", (0..13).flat_map(|column| model.cuts(column).unwrap().to_vec()));
}

#[test]
fn filters_agree() {
    agrees("variance", measures(FeatureFilter::variance(), &wine()));
    agrees("f_classes", measures(FeatureFilter::anova_f(), &wine()));
    agrees("f_line", measures(FeatureFilter::anova_f(), &for_alcohol(wine())));
    agrees("f_categories", measures(FeatureFilter::anova_f(), &for_alcohol(categories())));
    agrees("pearson", measures(FeatureFilter::pearson(), &for_alcohol(wine())));
    agrees("chi_squared", measures(FeatureFilter::chi_squared(), &categories()));
    agrees("information", measures(FeatureFilter::mutual_information(), &categories()));
    agrees("gain_ratio", measures(FeatureFilter::gain_ratio(), &categories()));
}

#[derive(Debug)]
struct OddAndEven;

impl Splitter for OddAndEven {
    fn split(&self, data: &Dataset) -> Result<Folds> {
        Folds::new(data, [0, 1].map(|first| Split::leaving_out((first..data.n_rows()).step_by(2))))
    }
}

#[test]
fn wrappers_agree() {
    let forward = ForwardSelection::new(NaiveBayes::new()).folds(OddAndEven).keep(4);
    agrees("forward", forward.fit(&wine()).unwrap().selected().iter().map(|&column| column as f64));
    let backward = BackwardElimination::new(NaiveBayes::new()).folds(OddAndEven).metric(LogLoss).keep(6);
    agrees("backward", backward.fit(&wine()).unwrap().selected().iter().map(|&column| column as f64));
}

#[test]
fn products_agree() {
    let data = wine().select_rows(0..2).unwrap().select_columns(0..4).unwrap();
    let products = |step: Polynomial| step.fit_transform(&data).unwrap().to_array().unwrap();
    agrees("cubic", products(Polynomial::degree(3)));
    agrees("interactions", products(Polynomial::degree(3).powers(false)));
}

#[test]
fn target_encodings_agree() {
    let encodings = |data: Dataset| {
        let model = TargetEncode::new().fit(&data).unwrap();
        [0, 3, 5, 9].map(|category| model.encoding("x1", category).unwrap().to_vec()).concat()
    };
    let third = Column::categorical(wine().labels().unwrap().indices().iter().map(|&class| class == 2));
    agrees("encoded_numbers", encodings(for_alcohol(categories())));
    agrees("encoded_two", encodings(categories().with_target_column("third", third).unwrap()));
    agrees("encoded_three", encodings(categories()));
}
