use woodhen_core::{Classifier, KFold, Levels, Probabilities, Transformer};
use woodhen_eval::{ClassEvidence, prelude::*};
use woodhen_io::datasets::iris;
use woodhen_plot::{self as plot, Plot};
use woodhen_preprocess::prelude::*;
use woodhen_supervised::prelude::*;

use crate::drawing::{BLUE, Drawing, ORANGE, Point, assert_near};

/// From the highest score down, the rows are yes, no, yes, no.
fn ranked() -> ClassEvidence {
    let shares = [0.9, 0.7, 0.4, 0.2].into_iter().flat_map(|share| [1.0 - share, share]).collect();
    let shares = Probabilities::from_rows(Levels::new(["no", "yes"]).unwrap(), shares).unwrap();
    Truth::labels(["yes", "no", "yes", "no"]).unwrap().probabilities(&shares).unwrap()
}

fn line(drawing: &Drawing, colour: &str) -> Vec<Point> {
    let line = drawing.tagged("polyline").find(|shape| shape.stroke == colour).unwrap();
    line.points.iter().map(|&point| drawing.value(point)).collect()
}

#[test]
fn curves_of_scores_pass_through_the_points_worked_by_hand() {
    let roc = Drawing::of(&ranked().roc_curve("yes").unwrap().plot());
    assert_near(line(&roc, BLUE), &[(0.0, 0.0), (0.0, 0.5), (0.5, 0.5), (0.5, 1.0), (1.0, 1.0)], 0.002);
    roc.assert_says("yes AUC 0.750");
    let steps = Drawing::of(&ranked().precision_recall_curve("yes").unwrap().plot());
    assert_near(line(&steps, BLUE), &[(0.0, 1.0), (0.5, 1.0), (0.5, 0.667), (1.0, 0.667)], 0.002);
    let calibration = Drawing::of(&ranked().calibration_curve("yes", 2).unwrap().plot());
    assert_near(line(&calibration, BLUE), &[(0.3, 0.5), (0.8, 0.5)], 0.002);
}

#[test]
fn calibration_pools_thin_bins() {
    let flowers = iris().select_columns([0, 1]).unwrap().select_rows(50..150).unwrap();
    let report = cross_validate(&NaiveBayes::new(), &flowers, KFold::stratified(5)).unwrap();
    let points = line(&Drawing::of(&plot::calibration(&report).unwrap()), BLUE);
    assert!((2..=100 / 15).contains(&points.len()), "{points:?}");
    // The last point is the surest few tenths together, which are the least sure of the other class.
    let bins = report.evidence().calibration_curve("versicolor", 10).unwrap().bins;
    let mean = |taken: usize| {
        let top = || bins.iter().take(taken);
        1.0 - top().map(|bin| bin.observed * bin.weight).sum::<f64>()
            / top().map(|bin| bin.weight).sum::<f64>()
    };
    assert!(
        (2..=bins.len()).any(|taken| (mean(taken) - points[points.len() - 1].1).abs() < 0.002),
        "{points:?}"
    );
}

#[test]
fn true_classes_go_down_a_confusion_matrix_and_predicted_ones_across() {
    let evidence =
        Truth::labels(["kiwi", "kiwi", "kiwi", "weka"]).unwrap().predicted(["weka", "weka", "weka", "weka"]);
    let drawing = Drawing::of(&evidence.unwrap().confusion_matrix().plot());
    let (wrong, right) = (drawing.place("3"), drawing.place("1"));
    assert_eq!((wrong.1, right.1), (drawing.place("kiwi").1, drawing.place("weka").1));
    assert!(drawing.tagged("text").any(|shape| shape.text == "weka" && shape.points[0].0 == wrong.0));
}

#[test]
fn a_vast_confusion_matrix_keeps_the_classes_that_are_confused() {
    let predicted = (0..500).map(|class| if class == 321 { 456 } else { class });
    let drawing =
        Drawing::of(&Truth::labels(0..500).unwrap().predicted(predicted).unwrap().confusion_matrix().plot());
    ["321", "456", "40 of 500 classes"].into_iter().for_each(|phrase| drawing.assert_says(phrase));
}

#[test]
fn a_learning_curve_shows_both_scores_in_order_of_size() {
    let curve = learning_curve(&Knn::new(1), &iris(), KFold::stratified(3), Accuracy, [90, 30, 60]).unwrap();
    let drawing = Drawing::of(&curve.plot());
    let mut expected = Vec::from_iter(curve.points.iter().map(|point| (point.at / 1e3, point.test.value)));
    expected.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert_near(line(&drawing, BLUE).into_iter().map(|(rows, score)| (rows / 1e3, score)), &expected, 1e-3);
    assert!(line(&drawing, ORANGE).iter().all(|point| (point.1 - 1.0).abs() < 1e-3));
}

#[test]
fn settings_that_multiply_are_evenly_spaced() {
    let candidates = [1, 4, 16, 64].map(|k| (k as f64, Knn::new(k)));
    let drawing = Drawing::of(
        &validation_curve("k", candidates, &iris(), KFold::stratified(3), Accuracy).unwrap().plot(),
    );
    let points = &drawing.tagged("polyline").find(|shape| shape.stroke == BLUE).unwrap().points;
    assert!(((points[1].0 - points[0].0) - (points[3].0 - points[2].0)).abs() <= 2.0, "{points:?}");
}

#[test]
fn a_comparison_puts_the_best_first_with_its_interval_and_failures_last() {
    let experiment = Experiment::new(KFold::stratified(5), ZeroOneLoss).data("iris", &iris());
    let experiment = experiment
        .learner("broken", Knn::new(0))
        .learner("blunt", Knn::new(110))
        .learner("sharp", Knn::new(5));
    let results = experiment.run().unwrap();
    let drawing = Drawing::of(&results.plot());
    let [sharp, blunt, broken] = ["sharp", "blunt", "broken"].map(|name| drawing.place(name).1);
    assert!(sharp < blunt && blunt < broken && drawing.place("failed").1 == broken);
    let whisker =
        drawing.tagged("polyline").find(|shape| shape.points.iter().all(|point| point.1 == blunt)).unwrap();
    let interval = results.interval(0, 1, 0.95).unwrap();
    assert_near(
        [(drawing.x(whisker.points[0].0), drawing.x(whisker.points[1].0))],
        &[(interval.low, interval.high)],
        2e-3,
    );

    let reports = [("blunt", results.report(0, 1).unwrap()), ("sharp", results.report(0, 2).unwrap())];
    let drawing = Drawing::of(&plot::comparison(reports, Accuracy).unwrap());
    assert!(drawing.place("sharp").1 < drawing.place("blunt").1);
}

#[test]
fn bars_run_from_zero_to_their_values_largest_first() {
    let drawing = Drawing::of(&plot::importances(
        "weight",
        [("small", 1.0), ("unknown", f64::NAN), ("negative", -3.0)],
    ));
    let bars =
        drawing.tagged("rect").skip(1).map(|bar| (drawing.x(bar.points[0].0), drawing.x(bar.points[1].0)));
    assert_near(bars, &[(-3.0, 0.0), (0.0, 1.0)], 0.01);
}

#[test]
fn selections_and_searches_name_what_they_chose() {
    let selection = ForwardSelection::new(NaiveBayes::new()).fit(&iris()).unwrap();
    Drawing::of(&selection.plot()).assert_says(&format!("{} kept", selection.selected().len()));
    let search = GridSearch::named([("blunt", Knn::new(110)), ("sharp", Knn::new(5))]).fit(&iris()).unwrap();
    let drawing = Drawing::of(&search.plot());
    assert!(drawing.place("sharp").1 < drawing.place("blunt").1);
}
