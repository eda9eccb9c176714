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
