//! A drawing's size is bounded by its pixels, whatever the size of what it shows.

use woodhen_core::{Classifier, Dataset, Levels, Probabilities, random::scramble};
use woodhen_eval::{Truth, evaluate};
use woodhen_plot::{self as plot, Page, Plot, Section};
use woodhen_supervised::prelude::*;

fn share(at: usize) -> f64 {
    (scramble(at as u64) >> 11) as f64 / (1_u64 << 53) as f64
}

fn noise(n_rows: usize, n_columns: usize, n_classes: usize) -> Dataset {
    let data = Dataset::from_row_major(n_columns, Vec::from_iter((0..n_rows * n_columns).map(share)));
    data.unwrap().with_labels((0..n_rows).map(|row| row % n_classes)).unwrap()
}

#[test]
fn a_line_of_many_points_keeps_four_for_each_column_of_pixels() {
    let rows = 0..40_000;
    let shares = rows.clone().flat_map(|row| [1.0 - share(row), share(row)]).collect();
    let shares = Probabilities::from_rows(Levels::new(["0", "1"]).unwrap(), shares).unwrap();
    let evidence = Truth::labels(rows.map(|row| row % 2)).unwrap().probabilities(&shares).unwrap();
    let svg = evidence.calibration_curve("1", 10_000).unwrap().plot().to_svg();
    let n_points = svg.lines().map(|element| element.matches(',').count()).max().unwrap();
    assert!((2 * 400..=4 * 480).contains(&n_points), "{n_points} points");
}

#[test]
fn speckled_regions_go_without_borders() {
    let data = noise(10_000, 2, 7);
    let svg = plot::decision_regions(&Knn::new(1).fit(&data).unwrap(), &data).unwrap().to_svg();
    assert!(svg.matches("<polyline").count() < 100 && svg.len() < 2_000_000, "{} bytes", svg.len());
    assert!(svg.contains("outline."));
}

#[test]
fn a_page_of_many_columns_and_classes_stays_small() {
    let data = noise(600, 150, 200);
    let report = evaluate(&MajorityClass::new().fit(&data).unwrap(), &data).unwrap();
    let pairs = Section::new("Pairs").figure(plot::scatter_matrix(&data).unwrap());
    let page = Page::new("Wide")
        .section(Section::data(&data))
        .section(pairs)
        .section(Section::new("Mistakes").figure(report.plot()));
    let bytes = page.to_html().len();
    assert!(bytes < 4_000_000, "{bytes} bytes");
}
