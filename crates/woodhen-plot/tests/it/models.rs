use woodhen_cluster::prelude::*;
use woodhen_core::{Classifier, Clusterer, Dataset, Pipeline, Regressor};
use woodhen_io::datasets::{iris, penguins};
use woodhen_plot::{self as plot, Plot};
use woodhen_preprocess::prelude::*;
use woodhen_supervised::prelude::*;

use crate::drawing::{Drawing, MUTED, assert_near};

/// The widest margin runs from x = 2 to x = 6, and only the first and third rows touch it.
fn apart() -> Dataset {
    let rows = [[2.0, 5.0], [0.0, 0.0], [6.0, 5.0], [9.0, 10.0]];
    Dataset::from_rows(rows).unwrap().with_labels(["left", "left", "right", "right"]).unwrap()
}

/// The different horizontal positions of the dark lines, in tenths.
fn dark_lines(drawing: &Drawing) -> Vec<i32> {
    let lines = drawing.tagged("polyline").filter(|line| line.stroke == MUTED);
    let upright = lines.filter(|line| line.points[0].1 != line.points[line.points.len() - 1].1);
    let mut found = Vec::from_iter(
        upright.flat_map(|line| &line.points).map(|point| (10.0 * drawing.x(point.0)).round() as i32),
    );
    found.sort_unstable();
    found.dedup();
    found
}

#[test]
fn a_machine_shows_its_boundary_margins_and_support_vectors() {
    let drawing = Drawing::of(
        &plot::decision_regions(&Svm::linear().c(100.0).fit(&apart()).unwrap(), &apart()).unwrap(),
    );
    assert_eq!(dark_lines(&drawing), [20, 40, 60]);
    let rings = drawing
        .tagged("circle")
        .filter(|circle| circle.fill == "none")
        .map(|ring| drawing.value(ring.points[0]));
    assert_near(rings.take(2), &[(2.0, 5.0), (6.0, 5.0)], 0.02);
}

#[test]
fn a_machine_is_found_in_a_boxed_pipeline_but_rings_no_other_table() {
    let model = Pipeline::new(Standardize::new()).then(Svm::linear().c(100.0)).boxed().fit(&apart()).unwrap();
    Drawing::of(&plot::decision_regions(&model, &apart()).unwrap()).assert_says("support vector margin");
    let other =
        Drawing::of(&plot::decision_regions(&model, &apart().select_rows([3, 2, 1, 0]).unwrap()).unwrap());
    assert!(other.words().contains("margin") && !other.words().contains("support vector"));
}

#[test]
fn any_classifier_of_two_columns_has_regions() {
    let data = Dataset::from_rows([[0.0, 0.0], [10.0, 0.0]]).unwrap().with_labels(["left", "right"]).unwrap();
    let model = Knn::new(1).fit(&data).unwrap();
    assert_eq!(
        dark_lines(&Drawing::of(&plot::decision_regions(&model, &data.without_target()).unwrap())),
        [50]
    );
    let error = plot::decision_regions(&Knn::new(1).fit(&iris()).unwrap(), &iris()).unwrap_err().to_string();
    assert!(error.contains("4 columns") && error.contains("select_columns"), "{error}");
}

#[test]
fn each_branch_of_a_small_tree_leads_to_its_leaf() {
    let model = DecisionTree::new().unpruned().fit(&apart().select_columns([0]).unwrap()).unwrap();
    let drawing = Drawing::of(&model.plot());
    assert_eq!(
        [drawing.place("≤ 4").0, drawing.place("> 4").0],
        [drawing.place("left").0, drawing.place("right").0]
    );
    assert!(drawing.place("x0").1 < drawing.place("left").1);
}

#[test]
fn thresholds_lose_only_the_digits_that_say_nothing() {
    for (cells, labels) in [
        ([0.0, 2.0 / 3.0, 4.0], ["≤ 0.333333", "≤ 2.33333"]),
        ([1.7e9, 1.7e9 + 1.0, 1.7e9 + 2.0], ["≤ 1700000000.5", "≤ 1700000001.5"]),
        ([1.0, 1.000_000_02, 1.000_000_04], ["≤ 1.00000001", "≤ 1.00000003"]),
    ] {
        let data = Dataset::from_rows(cells.map(|cell| [cell])).unwrap().with_labels(0..3).unwrap();
        let drawing = Drawing::of(&DecisionTree::new().unpruned().fit(&data).unwrap().plot());
        labels.into_iter().for_each(|label| _ = drawing.place(label));
    }
}

#[test]
fn a_vast_tree_is_folded_and_every_leaf_is_counted() {
    let data = Dataset::from_rows((0..10_000).map(|row| [f64::from(row)])).unwrap();
    let model = DecisionTreeRegressor::new()
        .unpruned()
        .fit(&data.with_target_values((0..10_000).map(f64::from)).unwrap());
    let drawing = Drawing::of(&model.unwrap().plot());
    drawing.assert_says("10,000 leaves");
    let folded = drawing
        .tagged("text")
        .filter_map(|shape| shape.text.strip_prefix("+ ")?.strip_suffix(" leaves")?.parse().ok());
    let folded: Vec<usize> = folded.collect();
    assert_eq!((folded.len(), folded.iter().sum()), (16, 10_000));
}

#[test]
fn a_forest_ranks_its_columns() {
    let drawing = Drawing::of(&RandomForest::new().fit(&penguins()).unwrap().plot());
    assert!(drawing.place("bill_length_mm").1 < drawing.place("year").1);
}

#[test]
fn a_dendrogram_is_cut_between_the_merges_on_either_side() {
    let data =
        Dataset::from_rows([[0.0], [1.0], [6.0]]).unwrap().with_row_names(["kiwi", "weka", "tui"]).unwrap();
    let drawing = Drawing::of(&Hierarchical::new(Linkage::Single).clusters(2).fit(&data).unwrap().plot());
    drawing.assert_says("tui kiwi weka");
    assert_eq!(dark_lines(&drawing), [30, 50], "the cut, and the merge above it");
}

#[test]
fn no_cut_is_drawn_where_no_height_makes_the_clusters() {
    let data = Dataset::from_rows([[0.0, 0.0], [2.0, 0.0], [1.0, 1.8]]).unwrap();
    let drawing = Drawing::of(&Hierarchical::new(Linkage::Centroid).clusters(2).fit(&data).unwrap().plot());
    assert!(drawing.words().ends_with("cluster 0 cluster 1"), "{}", drawing.words());
}

#[test]
fn a_large_dendrogram_accounts_for_every_row() {
    let drawing = Drawing::of(&Hierarchical::new(Linkage::Average).clusters(3).fit(&iris()).unwrap().plot());
    let tips = drawing.tagged("text").filter(|shape| shape.anchor == "end");
    let sizes = Vec::from_iter(
        tips.map(|tip| tip.text.strip_suffix(" rows").map_or(1, |rows| rows.parse().unwrap())),
    );
    assert_eq!((sizes.len(), sizes.iter().sum()), (30, 150_usize));
}
