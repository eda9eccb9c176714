use woodhen_core::{Assignments, Column, Dataset};
use woodhen_io::datasets::{breast_cancer, iris, penguins};
use woodhen_plot as plot;

use crate::drawing::{BLUE, Drawing, ORANGE, assert_near};

fn points(rows: impl IntoIterator<Item = [f64; 2]>) -> Dataset {
    Dataset::from_rows(rows).unwrap()
}

#[test]
fn points_lie_at_their_values_and_the_rest_are_accounted_for() {
    let data =
        points([[1.0, 5.0], [4.0, -2.0], [f64::NAN, 0.0], [900.0, 900.0]]).with_weights([1.0, 1.0, 1.0, 0.0]);
    let drawing = Drawing::of(&plot::classes(&data.unwrap()).unwrap());
    let mut found = Vec::from_iter(drawing.tagged("circle").map(|shape| drawing.value(shape.points[0])));
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert_near(found, &[(1.0, 5.0), (4.0, -2.0)], 0.02);
    drawing.assert_says("Not shown: 1 row");
}

#[test]
fn many_points_make_a_small_file_that_keeps_an_outlier_and_a_rare_class() {
    let place = |row: usize| {
        if row == 7 { [9.0, 9.0] } else { [(row % 317) as f64 / 317.0, (row % 631) as f64 / 631.0] }
    };
    let data =
        points((0..200_000).map(place)).with_labels((0..200_000).map(|row| row % 50_000 == 1)).unwrap();
    let drawing = Drawing::of(&plot::classes(&data).unwrap());
    assert!(drawing.bytes < 100_000);
    assert!(
        drawing
            .tagged("rect")
            .any(|cell| cell.fill == BLUE && (drawing.x(cell.points[0].0) - 9.0).abs() < 0.2)
    );
    let rare = drawing.tagged("polygon").filter(|marker| marker.fill == ORANGE);
    assert_eq!(rare.count(), 4 + 1, "four rows and their key");
}

#[test]
fn many_points_of_many_classes_get_a_panel_for_each() {
    let data = points((0..5200).map(|row| [f64::from(row % 26), f64::from(row % 7)]));
    let data = data.with_labels((0..5200).map(|row| format!("kind {}", row % 26))).unwrap();
    for width in [320, 960] {
        let drawing = Drawing::of(&plot::classes(&data).unwrap().width(width));
        drawing.assert_says("kind 25");
        assert_eq!(drawing.tagged("rect").filter(|cell| cell.fill == BLUE).count(), 26 * 7);
    }
}

#[test]
fn wide_tables_are_drawn_on_their_principal_components() {
    // The first two components of the standardised irises hold 73.0% and 22.9% of the variance.
    let drawing = Drawing::of(&plot::classes(&iris()).unwrap());
    drawing.assert_says("Component 1 (73% of variance)");
    drawing.assert_says("Component 2 (23% of variance)");
}

#[test]
fn clusters_are_named_and_noise_is_apart() {
    let data = points([[0.0, 0.0], [1.0, 1.0], [2.0, 0.0]]);
    let assignments: Assignments = [Some(1), None, Some(0)].into_iter().collect();
    Drawing::of(&plot::clusters(&data, &assignments).unwrap()).assert_says("cluster 0 cluster 1 noise");
    let error = plot::clusters(&iris(), &assignments).unwrap_err().to_string();
    assert!(error.contains("3 rows but the table has 150"), "{error}");
}

#[test]
fn a_histogram_adds_up_weights_in_a_bin_for_each_whole_number() {
    let data = Dataset::from_columns([("eggs", Column::numeric([1.0, 1.0, 3.0, 4.0]))]).unwrap();
    let drawing =
        Drawing::of(&plot::histogram(&data.with_weights([1.0, 2.0, 5.0, 1.0]).unwrap(), "eggs").unwrap());
    let tops = drawing
        .tagged("rect")
        .skip(1)
        .map(|bar| drawing.value(((bar.points[0].0 + bar.points[1].0) / 2.0, bar.points[0].1)));
    assert_near(tops, &[(1.0, 3.0), (3.0, 5.0), (4.0, 1.0)], 0.02);
}

#[test]
fn categories_and_the_target_get_a_bar_each() {
    Drawing::of(&plot::histogram(&penguins(), "island").unwrap())
        .assert_says("Biscoe 168 Dream 124 Torgersen 52");
    Drawing::of(&plot::histogram(&penguins(), "species").unwrap())
        .assert_says("Adelie 152 Chinstrap 68 Gentoo 124");
}

#[test]
fn a_numeric_target_colours_rows_by_its_quarters() {
    let data =
        points((1..=100).map(|row| [f64::from(row), 0.0])).with_target_values((1..=100).map(f64::from));
    Drawing::of(&plot::classes(&data.unwrap()).unwrap()).assert_says("1 to 25 26 to 50 51 to 75 76 to 100");
}

#[test]
fn of_many_columns_the_informative_ones_are_drawn() {
    let tumours = breast_cancer();
    let answer = Column::numeric(tumours.labels().unwrap().indices().iter().map(|&class| f64::from(class)));
    let data = tumours.with_column("giveaway", answer).unwrap();
    for (figure, shown) in [(plot::histograms(&data), "12 of 31"), (plot::scatter_matrix(&data), "5 of 31")] {
        let drawing = Drawing::of(&figure.unwrap());
        drawing.assert_says("giveaway");
        drawing.assert_says(shown);
    }
}

#[test]
fn unsuitable_columns_are_refused_by_name() {
    let error = plot::scatter(&penguins(), "island", "year").unwrap_err().to_string();
    assert!(error.contains("\"island\" is categorical"), "{error}");
    assert!(plot::histogram(&penguins(), "wingspan").unwrap_err().to_string().contains("wingspan"));
    let error = plot::scatter_matrix(&penguins().select_columns(["year"]).unwrap()).unwrap_err().to_string();
    assert!(error.contains("two numeric columns"), "{error}");
}
