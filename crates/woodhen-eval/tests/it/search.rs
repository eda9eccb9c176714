use woodhen_core::*;
use woodhen_eval::prelude::*;

use crate::learners::*;

fn nearest<const N: usize>(ks: [usize; N]) -> [Nearest; N] {
    ks.map(|k| Nearest { k })
}

#[test]
fn scores_are_those_of_cross_validation_and_the_best_is_refitted() {
    let (data, candidates) = (noisy(120, 1).0, nearest([100, 15, 119]));
    let model = GridSearch::new(candidates.clone()).fit(&data).unwrap();
    let plain = candidates
        .each_ref()
        .map(|candidate| cross_validate(candidate, &data, KFold::stratified(5)).unwrap().accuracy());
    assert_eq!((model.mean_scores(), model.best_index()), (plain.to_vec(), 1));
    assert_eq!(
        model.predict_proba(&data).unwrap(),
        candidates[1].fit(&data).unwrap().predict_proba(&data).unwrap()
    );
    assert!(model.to_string().starts_with("Search over 3 candidates, won by Nearest k=15\n"), "{model}");
}

#[test]
fn a_loss_is_minimised() {
    let search = GridSearch::new([1, 9, 70].map(|k| NearestMean { k }));
    assert_eq!(search.fit(&noisy(100, 2).1).unwrap().best_index(), 1);
}

#[test]
fn a_fold_with_no_value_is_reported_and_never_averaged_as_zero() {
    let data = line(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 20.0, 21.0])
        .with_labels([0, 0, 0, 0, 0, 0, 0, 1, 1])
        .unwrap();
    let model = GridSearch::new(nearest([6, 1]))
        .folds(KFold::stratified(3))
        .metric(RocAuc::of(1))
        .fit(&data)
        .unwrap();
    assert_eq!((model.mean_scores(), model.best_index()), (vec![0.5, 1.0], 1));
    assert!(model.to_string().contains("no value on 1 fold"), "{model}");
}

#[test]
fn a_candidate_that_fails_or_has_no_score_never_wins() {
    let data = noisy(40, 3).0;
    let model =
        GridSearch::new(nearest([0, 40, 3])).metric(Matthews).folds(HoldOut::new(0.5)).fit(&data).unwrap();
    assert_eq!(model.best_index(), 2);
    assert!(model.mean_scores()[..2].iter().all(|score| score.is_nan()));
    assert!(
        model
            .to_string()
            .contains("2 candidates of the search had no score, the first because: k must be at least 1"),
        "{model}"
    );
    assert_eq!(GridSearch::new(nearest([0])).fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    assert_eq!(GridSearch::new(nearest([])).fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    assert_eq!(
        GridSearch::new(nearest([1])).metric(LogLoss).fit(&data).unwrap_err().kind(),
        ErrorKind::Undefined
    );
}

#[test]
fn nesting_removes_the_optimism_of_choosing_among_noise() {
    let (mut chosen, mut nested) = (0.0, 0.0);
    for seed in 0..12 {
        let data = noisy(40, seed).0.select_columns(["noise"]).unwrap();
        let search = GridSearch::new(nearest([1, 2, 3, 5, 7, 9, 13, 17]));
        chosen += search.fit(&data).unwrap().mean_scores().into_iter().fold(0.0, f64::max) / 12.0;
        nested += cross_validate(&search, &data, KFold::stratified(5)).unwrap().accuracy() / 12.0;
    }
    assert!(chosen > nested + 0.04 && (nested - 0.5).abs() < 0.07, "{chosen} and {nested}");
}

#[test]
fn halving_drops_poor_candidates_on_few_rows() {
    let (data, ks) = (noisy(360, 4).0, [1, 2, 300, 9, 200, 7, 150, 11, 250, 100]);
    let model = GridSearch::new(nearest(ks)).halving(3).fit(&data).unwrap();
    let rounds = [Some(32), Some(96), None]
        .map(|rows| model.results().iter().filter(|result| result.sample_rows == rows).count());
    assert_eq!(rounds, [6, 2, 2]);
    assert!(
        (7..=11).contains(&ks[model.best_index()])
            && model.ranking()[0] == &model.results()[model.best_index()]
    );
}

#[test]
fn random_candidates_depend_only_on_the_seed() {
    let ks = |seed| {
        let search = GridSearch::random(30, seed, |draw| Nearest {
            k: draw.log_uniform(1.0, 100.0) as usize + draw.choice([0, 1000]),
        });
        Vec::from_iter(search.candidates().iter().map(|candidate| candidate.k))
    };
    assert!(ks(1) == ks(1) && ks(1) != ks(2));
    let small = ks(1).iter().filter(|&k| k % 1000 < 10).count();
    assert!(ks(1).iter().all(|k| (1..100).contains(&(k % 1000))) && (8..=22).contains(&small));
}

#[test]
fn different_types_share_a_search() {
    let candidates =
        [Nearest { k: 100 }.boxed(), GridSearch::new(nearest([5, 7])).boxed(), Nearest { k: 1 }.boxed()];
    let data = noisy(100, 5).0;
    let model =
        GridSearch::named(["all", "tuned", "one"].into_iter().zip(candidates.clone())).fit(&data).unwrap();
    let plain = candidates
        .map(|candidate| cross_validate(&candidate, &data, KFold::stratified(5)).unwrap().accuracy());
    assert_eq!((model.mean_scores(), &*model.ranking()[2].name), (plain.to_vec(), "all"));
}

#[test]
fn searches_obey_the_laws() {
    laws().check_classifier(&GridSearch::new(nearest([1, 3]))).unwrap();
    laws().check_regressor(&GridSearch::new([1, 3].map(|k| NearestMean { k }))).unwrap();
}
