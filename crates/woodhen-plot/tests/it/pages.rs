use woodhen_cluster::prelude::*;
use woodhen_core::{Classifier, Clusterer, Dataset, ErrorKind, KFold, Pipeline};
use woodhen_eval::{figure, prelude::*};
use woodhen_io::datasets::{iris, penguins};
use woodhen_plot::{self as plot, Page, Section};
use woodhen_preprocess::prelude::*;
use woodhen_supervised::prelude::*;

const TAGS: &str = "!DOCTYPE html head meta link title style body header main section footer nav a \
    h1 h2 h3 p pre dl dt dd div aside strong ul li table thead tbody tr th td figure figcaption \
    svg rect circle polygon polyline text";

/// Panics if the page has any tag or attribute that could run or fetch something.
pub fn assert_self_contained(html: &str) {
    assert!(html.contains("default-src 'none'") && !html.contains("url(") && !html.contains("@import"));
    for tag in html.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
        let name = tag.trim_start_matches('/').split([' ', '/']).next().unwrap();
        assert!(TAGS.split(' ').any(|known| known == name), "<{tag}>");
        let pieces = Vec::from_iter(tag.split('"'));
        for pair in pieces.chunks_exact(2) {
            let (attribute, value) = (pair[0].rsplit(' ').next().unwrap(), pair[1]);
            assert!(!attribute.starts_with("on") && !["src=", "style="].contains(&attribute), "<{tag}>");
            assert!(!attribute.contains("href") || value.starts_with('#') || value == "data:,", "<{tag}>");
        }
    }
}

#[track_caller]
fn assert_shows(section: Section, phrases: &[&str]) {
    let html = Page::new("").section(section).to_html();
    assert_self_contained(&html);
    let words = Vec::from_iter(
        html.split('<')
            .filter_map(|rest| Some(rest.split_once('>')?.1.trim()))
            .filter(|text| !text.is_empty()),
    );
    let words = words[1..].join(" ");
    phrases.iter().for_each(|phrase| assert!(words.contains(phrase), "{phrase:?} is not in {words}"));
}

#[test]
fn a_table_is_described() {
    let phrases = [
        "Rows 344",
        "5 numeric, 2 categorical",
        "Target species 3 classes",
        "sex categorical 11 2",
        "Each column by species",
    ];
    assert_shows(Section::data(&penguins()), &phrases);
    assert_shows(
        Section::data(&Dataset::from_texts(["one kiwi", "two weka", "a tui"])),
        &["1 text", "Component 1"],
    );
}

#[test]
fn evaluations_give_their_scores_and_baselines() {
    let report = cross_validate(&NaiveBayes::new(), &iris(), KFold::stratified(5)).unwrap();
    let interval = report.interval(Accuracy, 0.95).unwrap();
    let [value, low, high] = [report.accuracy(), interval.low, interval.high].map(figure);
    let headline = format!("Accuracy {value} 95%: {low} to {high}");
    assert_shows(
        Section::evaluation(&report),
        &[&headline, "Baseline accuracy 0.3333", "ROC curve", "setosa 1.0000 1.0000 1.0000 50"],
    );
    let report =
        cross_validate(&LeastSquares::new(), &iris().with_target(3).unwrap(), KFold::new(5)).unwrap();
    assert_shows(
        Section::evaluation(&report),
        &[&format!("RMSE {}", figure(report.rmse())), "Residuals", "The largest errors"],
    );
}

#[test]
fn experiments_and_searches_show_their_failures() {
    let experiment = Experiment::new(KFold::stratified(3), Accuracy)
        .learner("five", Knn::new(5))
        .learner("none", Knn::new(0));
    assert_shows(
        Section::experiment(&experiment.data("iris", &iris()).run().unwrap()),
        &["none failed", "must be at least 1, not 0"],
    );
    let search = GridSearch::named([("none", Knn::new(0)), ("five", Knn::new(5))]).fit(&iris()).unwrap();
    assert_shows(Section::search(&search), &["the winner is five", "none failed", "optimistic"]);
    let importances = permutation_importance(&search, &iris(), Accuracy, 2, 0).unwrap();
    assert_shows(Section::importances(&importances), &[&importances.columns[0].column, "when shuffled"]);
}

#[test]
fn a_pipeline_s_clusters_are_described_in_the_table_s_units() {
    let data = Dataset::from_rows([[1000.0], [3000.0], [90_000.0]])
        .unwrap()
        .with_labels(["small", "small", "large"])
        .unwrap();
    let model = Pipeline::new(Standardize::new())
        .then(Hierarchical::new(Linkage::Ward).clusters(2))
        .fit(&data)
        .unwrap();
    assert_shows(
        Section::clustering(&model, &data).unwrap(),
        &["Rows 2 1 x0 2000 90000", "Dendrogram", "classes 1.0000"],
    );
    assert!(Section::clustering(&model, &iris()).is_err());
}

#[test]
fn long_tables_and_lists_count_what_they_leave_out() {
    let section = Section::new("").table("", ["n"], (0..100).map(|row| [row])).warnings(0..23);
    assert_shows(section, &["59 … and 40 more rows", "19 … and 3 more warnings"]);
}

#[test]
fn files_hold_the_same_bytes_every_time_and_need_the_right_extension() {
    let folder = tempfile::tempdir().unwrap();
    let (svg, html) = (folder.path().join("iris.svg"), folder.path().join("iris.html"));
    let page = || Page::new("Irises").section(Section::data(&iris()));
    plot::classes(&iris()).unwrap().save(&svg).unwrap();
    page().save(&html).unwrap();
    assert_eq!(std::fs::read_to_string(svg).unwrap(), plot::classes(&iris()).unwrap().to_svg());
    assert_eq!(std::fs::read_to_string(html).unwrap(), page().to_html());
    let error = plot::classes(&iris()).unwrap().save(folder.path().join("iris.png")).unwrap_err();
    assert!(error.kind() == ErrorKind::Setting && error.to_string().contains("`.svg`"), "{error}");
}
