//! No table makes a plot panic or stray off its page.

use proptest::{prelude::*, test_runner::RngSeed};
use woodhen_cluster::prelude::*;
use woodhen_core::{Classifier, ClusterModel, Clusterer, Column, Dataset, Regressor, Result};
use woodhen_eval::evaluate;
use woodhen_plot::{self as plot, Figure, Page, Plot, Section};
use woodhen_supervised::prelude::*;

use crate::drawing::Drawing;

/// Every figure that can be made of a labelled table, and a page of every section.
pub fn everything(data: &Dataset) -> (Vec<Figure>, Page) {
    let mut figures: Vec<Result<Figure>> = vec![
        plot::classes(data),
        plot::histograms(data),
        plot::histogram(data, 0),
        plot::scatter_matrix(data),
    ];
    let mut page = Page::new(data.target_name().unwrap_or_default()).section(Section::data(data));
    if let Ok(tree) = DecisionTree::new().unpruned().fit(data) {
        figures.extend([
            Ok(tree.plot()),
            Ok(plot::tree(tree.tree(), 1)),
            plot::decision_regions(&tree, data),
        ]);
        if let Ok(report) = evaluate(&tree, data) {
            figures.extend([
                Ok(report.plot()),
                plot::roc(&report),
                plot::precision_recall(&report),
                plot::calibration(&report),
            ]);
            page = page.section(Section::evaluation(&report));
        }
    }
    if let Ok(report) = DecisionTreeRegressor::new().fit(data).and_then(|tree| evaluate(&tree, data)) {
        figures.extend([Ok(report.plot()), Ok(plot::residuals(&report))]);
        page = page.section(Section::evaluation(&report));
    }
    if let Ok(model) = Hierarchical::new(Linkage::Average).clusters(data.n_rows().min(2)).fit(data) {
        figures.extend([Ok(model.plot()), plot::clusters(data, model.assignments())]);
        page = page.section(Section::clustering(&model, data).unwrap());
    }
    (figures.into_iter().flatten().collect(), page)
}

fn check(data: &Dataset) -> usize {
    let (figures, page) = everything(data);
    for figure in &figures {
        for width in [0, 1000] {
            assert!(!Drawing::of(&figure.clone().width(width)).words().contains("NaN"), "{figure:?}");
        }
    }
    assert!(page.to_html().ends_with("</html>"));
    figures.len()
}

#[test]
fn no_rows_one_row_and_a_class_for_every_row() {
    let table = |rows: u32| {
        let column = |step: u32| Column::numeric((0..rows).map(|row| f64::from(row * step % 17)));
        Dataset::from_columns([("a", column(1)), ("b", column(5))]).unwrap().with_labels(0..rows).unwrap()
    };
    assert_eq!(check(&table(0)), 0);
    assert!(check(&table(1)) >= 10);
    assert!(check(&table(26)) >= 15);
    assert!(check(&table(70)) >= 14);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn extreme_constant_and_missing_numbers(
        pool in prop::collection::vec(prop::sample::select(vec![
            0.0, -0.0, 1.0, 0.1, -7.5, 1e-9, 1e-310, 1.7e9, 1.7e9 + 1.0, 1e16, 1e16 + 2.0,
            1e299, -1e299, f64::MAX, f64::INFINITY, f64::NAN,
        ]), 1..4),
        rows in prop::collection::vec((0..4_usize, 0..4_usize, 0..3_u8), 1..9),
        as_dates: bool,
    ) {
        let cells = rows.iter().map(|&(x, y, _)| [pool[x % pool.len()], pool[y % pool.len()]]);
        let data = Dataset::from_rows(cells).unwrap().with_labels(rows.iter().map(|row| row.2)).unwrap();
        prop_assert!(check(&data.with_dates(as_dates.then_some(0)).unwrap()) >= 4);
    }
}
