//! Parts from different crates, used together.

use woodhen::{io::datasets, prelude::*};

#[test]
fn halving_keeps_a_candidate_that_only_the_sample_is_too_small_for() {
    let model =
        GridSearch::new([1, 3, 5, 201].map(Knn::new)).halving(3).fit(&datasets::breast_cancer()).unwrap();
    assert!(model.results()[3].score.is_ok() && model.results()[3].sample_rows.is_none(), "{model}");
}

#[test]
fn steps_go_inside_conformal_prediction_and_not_before_it() {
    let (wines, recipe) = (datasets::wine(), Pipeline::new(Standardize::new()));
    let before = recipe.clone().then(Conformal::new(Knn::new(5), 0.9));
    for error in
        [before.fit(&wines).unwrap_err(), cross_validate(&before, &wines, KFold::new(2)).unwrap_err()]
    {
        assert!(error.to_string().contains("use `Conformal::new(pipeline, coverage)`"), "{error}");
    }
    assert_eq!(
        Conformal::new(recipe.then(Knn::new(5)), 0.9).fit(&wines).unwrap().predict_sets(&wines).unwrap()[0]
            .len(),
        1
    );
}

#[test]
fn a_search_that_shares_work_scores_as_separate_runs_do() {
    let penguins = datasets::penguins();
    let candidates = grid!(k in [1, 7], scale in [MinMax::new().boxed(), Standardize::new().boxed()] => {
        Pipeline::new(Impute::mean()).then(scale).then(OneHot::new()).then(Knn::new(k))
    });
    let alone = candidates
        .iter()
        .map(|one| cross_validate(one, &penguins, KFold::stratified(5)).unwrap().score(Brier));
    let alone = Vec::from_iter(alone.map(|score| score.unwrap().value));
    assert_eq!(GridSearch::new(candidates).metric(Brier).fit(&penguins).unwrap().mean_scores(), alone);
}

#[test]
fn candidates_are_named_by_what_sets_them_apart() {
    let trees = [2, 8].map(|depth| DecisionTree::new().max_depth(depth));
    let model = GridSearch::new(trees).fit(&datasets::iris()).unwrap();
    let name = &model.results()[1].name;
    assert!(name.starts_with("DecisionTree") && name.ends_with(" max_depth=8"), "{name}");

    let reviews = Dataset::from_texts(["good", "bad"].repeat(5)).with_labels([1, 0].repeat(5)).unwrap();
    let model =
        GridSearch::new([1, 3].map(|k| Pipeline::new(TfIdf::new()).then(Knn::new(k)))).fit(&reviews).unwrap();
    let name = &model.results()[1].name;
    assert!(name.starts_with("TfIdf") && name.ends_with(" k=3"), "{name}");
}

#[test]
fn a_pipeline_does_not_ask_for_the_columns_that_its_first_step_drops() {
    let birds = woodhen::io::datasets::penguins();
    let recipe = Pipeline::new(SelectColumns::drop(["island", "body_mass_g"])).then(NaiveBayes::new());
    let fitted = recipe.fit(&birds).unwrap();
    let model =
        woodhen::Loader::new().load_bytes(&fitted.to_bytes().unwrap()).unwrap().into_classifier().unwrap();
    let words = Column::text(vec!["unknown"; birds.n_rows()]);
    let spoiled =
        birds.with_column("body_mass_g", words.clone()).unwrap().with_column("island", words).unwrap();
    for table in [birds.drop_columns(["island", "body_mass_g"]).unwrap(), spoiled] {
        assert_eq!(model.predict(&table).unwrap(), fitted.predict(&birds).unwrap());
        assert_eq!(evaluate(&model, &table).unwrap().notes(), []);
    }
    assert_eq!(model.predict(&birds.drop_columns(["sex"]).unwrap()).unwrap_err().column(), Some("sex"));
}

#[test]
fn a_curve_leaves_out_a_point_that_has_no_score() {
    let (flowers, folds) = (woodhen::io::datasets::iris(), || KFold::stratified(3));
    let curve = learning_curve(&Knn::new(9), &flowers, folds(), Accuracy, [6, 30, 90]).unwrap();
    assert!(curve.points.iter().map(|point| point.at).eq([30.0, 90.0]));
    assert!(curve.notes[0].to_string().starts_with("left out the point at 6: "), "{curve}");
    let by_k = |ks: &[usize]| {
        validation_curve("k", ks.iter().map(|&k| (k as f64, Knn::new(k))), &flowers, folds(), Accuracy)
    };
    assert_eq!(by_k(&[1, 500, 7]).unwrap().points, by_k(&[1, 7]).unwrap().points);
    assert_eq!(by_k(&[500]).unwrap_err().kind(), woodhen::ErrorKind::Setting);
}

#[test]
fn choosing_a_cut_builds_one_hierarchy() {
    let merges = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let counter = merges.clone();
    let monitor = Monitor::with_listener(move |progress| {
        if progress.task == "hierarchical clustering" {
            counter.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        }
    });
    let flowers = woodhen::io::datasets::iris().with_monitor(monitor);
    let cut = |count| Hierarchical::new(Linkage::Ward).clusters(count);
    let chosen =
        ChooseClusters::by_silhouette([5, 4, 2, 3], |count| cut(count).boxed()).fit(&flowers).unwrap();
    let in_choosing = merges.swap(0, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(chosen.assignments(), cut(2).fit(&flowers).unwrap().assignments());
    assert!(in_choosing > 0 && in_choosing == merges.load(std::sync::atomic::Ordering::Relaxed));
}

fn line(values: impl IntoIterator<Item = u8>) -> Dataset {
    Dataset::from_rows(values.into_iter().map(|value| [f64::from(value)])).unwrap()
}

#[test]
fn a_class_absent_from_a_fold_keeps_its_column_when_folds_share_statistics() {
    let data = line([0, 10, 11, 20, 21]).with_labels(["a", "b", "b", "c", "c"]).unwrap();
    let report = cross_validate(&NaiveBayes::new(), &data, LeaveOneOut).unwrap();
    let first = report.evidence().probabilities().unwrap().next().unwrap();
    woodhen_check::assert_close(first, &[0.0, 1.0, 0.0], 1e-12);
    assert!(report.notes().contains(&woodhen::Note::UnseenClass { class: "a".into() }), "{report}");
}

#[test]
fn a_tree_learns_from_a_few_rows_of_sorted_data() {
    let data = line((0..10).chain(100..110)).with_labels((0..20).map(|row| row / 10)).unwrap();
    let curve = learning_curve(&DecisionTree::new(), &data, KFold::stratified(2), Accuracy, [4]).unwrap();
    assert_eq!(curve.points[0].test.value, 1.0);
}

#[test]
fn a_shared_search_of_neighbours_reports_a_fold_with_no_score() {
    let data = line((0..7).chain([20, 21])).with_labels((0..9).map(|row| row / 7)).unwrap();
    let search = GridSearch::new([5, 1].map(Knn::new)).folds(KFold::stratified(3)).metric(RocAuc::of(1));
    let model = search.fit(&data).unwrap();
    assert!(model.mean_scores().iter().all(|score| score.is_finite()), "{model}");
    assert_eq!(model.mean_scores()[model.best_index()], 1.0);
    assert!(model.to_string().contains("no value on 1 fold"), "{model}");
}
