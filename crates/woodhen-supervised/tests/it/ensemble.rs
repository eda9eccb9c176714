use woodhen_check::{Inputs, Law, assert_close};
use woodhen_core::{ClassWeights, Classifier, ClassifierModel, Dataset, Model, Regressor, RegressorModel};
use woodhen_supervised::{
    baseline::{MajorityClass, MeanValue},
    bayes::NaiveBayes,
    ensemble::{Bagging, Ballot, Voting},
    svm::Svm,
};

use crate::reference::{column, labelled, laws, table};

#[test]
fn baselines_obey_the_laws_on_any_columns() {
    for inputs in [Inputs::Mixed, Inputs::Text] {
        let laws = laws().inputs(inputs).except(Law::Learns, "a baseline ignores the features");
        laws.check_classifier(&MajorityClass::new()).unwrap();
        laws.check_regressor(&MeanValue::new()).unwrap();
    }
}

#[test]
fn baselines_follow_the_weights() {
    let data =
        column(&[1.0, 2.0, 3.0]).with_labels([0, 0, 4]).unwrap().with_weights([1.0, 1.0, 6.0]).unwrap();
    let majority = MajorityClass::new().fit(&data).unwrap();
    assert_eq!(
        majority.to_string(),
        "Majority class: always \"4\"\nclass  share\n0       0.25\n4       0.75"
    );
    assert_eq!(majority.predict(&data).unwrap(), ["4"; 3]);
    assert_close(
        MajorityClass::new().class_weights(ClassWeights::Balanced).fit(&data).unwrap().priors(),
        &[0.5; 2],
        1e-15,
    );
    assert_eq!(MeanValue::new().fit(&data).unwrap().predict(&data).unwrap(), [3.0; 3]);
}

#[test]
fn an_outlier_or_an_offset_costs_the_mean_no_digits() {
    for (usual, first) in [(0.1, 1e9), (1e15, 1e15), (1e15, 0.0)] {
        let targets = (0..100_000).map(|row| if row == 0 { first } else { usual });
        let mean = MeanValue::new()
            .fit(&column(&vec![0.0; 100_000]).with_target_values(targets).unwrap())
            .unwrap()
            .mean();
        assert_eq!(mean, usual + (first - usual) / 1e5);
    }
    let extremes = column(&[0.0; 2]).with_target_values([-1e308, 1e308]).unwrap();
    assert_eq!(MeanValue::new().fit(&extremes).unwrap().mean(), 0.0);
}

#[test]
fn ensembles_obey_the_laws() {
    let laws = laws().inputs(Inputs::Mixed).large_rows(300);
    laws.check_classifier(
        &Voting::new([NaiveBayes::new().boxed(), MajorityClass::new().boxed()]).weights([3.0, 1.0]),
    )
    .unwrap();
    let laws = laws.except(Law::WeightsAsRepetition, "the bootstrap honours weights only in expectation");
    laws.check_classifier(
        &Bagging::new(NaiveBayes::new()).members(3).column_share(0.8).ballot(Ballot::Labels),
    )
    .unwrap();
}

#[test]
fn soft_voting_is_the_weighted_mean_of_the_members() {
    let data = labelled(table("x"));
    let members = [Svm::rbf().boxed(), NaiveBayes::new().boxed()];
    let [first, second] =
        members.clone().map(|member| member.fit(&data).unwrap().predict_proba(&data).unwrap().into_array());
    let model = Voting::new(members).weights([1.0, 3.0]).fit(&data).unwrap();
    assert_close(model.predict_proba(&data).unwrap().iter(), &(first * 0.25 + second * 0.75), 1e-14);
}

#[test]
fn a_tied_vote_goes_to_the_more_probable_class() {
    let data = column(&[0.0, 1.0]).with_labels(["a", "b"]).unwrap();
    let leaning = |class: &str, weight: f64| MajorityClass::new().class_weights([(class, weight)]);
    let vote = |members: &[MajorityClass]| {
        Voting::new(members.to_vec()).ballot(Ballot::Labels).fit(&data).unwrap().classify(&data).unwrap()
    };
    let tied = vote(&[leaning("a", 2.0), leaning("b", 9.0)]);
    assert!(*tied.labels() == ["b"; 2] && tied.probabilities().iter().all(|&share| share == 0.5));
    assert_eq!(*vote(&[leaning("a", 1.1), leaning("b", 99.0), leaning("a", 1.1)]).labels(), ["a"; 2]);
}

#[test]
fn every_sample_keeps_each_class_at_its_size_and_samples_differ() {
    let data = column(&(0..20).map(f64::from).collect::<Vec<_>>())
        .with_labels((0..20).map(|row| row == 19))
        .unwrap();
    let shares =
        Bagging::new(MajorityClass::new()).members(30).fit(&data).unwrap().predict_proba(&data).unwrap();
    assert_close(shares.row(0), &[0.95, 0.05], 1e-14);
    let fit = |seed: u64| Bagging::new(NaiveBayes::new()).seed(seed).fit(&data).unwrap();
    assert_ne!(fit(0).members()[0].to_string(), fit(0).members()[1].to_string());
    assert_ne!(fit(0).to_bytes().unwrap(), fit(1).to_bytes().unwrap());
}

#[test]
fn members_find_their_own_columns_in_an_unnamed_table() {
    let rows = [[0.0, 10.0, -5.0, 7.0], [0.5, 10.5, -5.5, 7.5], [9.0, 0.0, 5.0, -7.0], [9.5, 0.5, 5.5, -7.5]];
    let data = Dataset::from_rows(rows).unwrap().with_labels(["a", "a", "b", "b"]).unwrap();
    let model = Bagging::new(Svm::linear()).column_share(0.25).ballot(Ballot::Labels).fit(&data).unwrap();
    assert!(model.members().iter().all(|member| member.inputs().n_columns() == 1));
    assert_eq!(model.predict_proba(&data).unwrap().column(0).to_vec(), [1.0, 1.0, 0.0, 0.0]);
    assert_eq!(model.scorer().classify(&rows[2]).unwrap(), ("b", &[0.0, 1.0][..]));
}

#[test]
fn bad_settings_and_failed_members_are_reported() {
    let data = column(&[0.0, 1.0]).with_labels(["a", "b"]).unwrap();
    for (ensemble, expected) in [
        (Voting::new(Vec::<Svm>::new()).boxed(), "members"),
        (Voting::new([Svm::rbf()]).weights([1.0, 1.0]).boxed(), "one for each member"),
        (Voting::new([Svm::rbf()]).weights([0.0]).boxed(), "Voting::weights"),
        (Bagging::new(Svm::rbf()).members(0).boxed(), "Bagging::members"),
        (Bagging::new(Svm::rbf()).row_share(1.5).boxed(), "Bagging::row_share"),
        (Bagging::new(Svm::rbf().c(-1.0)).boxed(), "Svm::c"),
    ] {
        let message = ensemble.fit(&data).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
