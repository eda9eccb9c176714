//! Naive Bayes.

use woodhen_check::{Inputs, Law, assert_close};
use woodhen_core::{
    ClassWeights, Classification, Classifier, ClassifierModel, Column, Dataset, ErrorKind, HoldOut, KFold,
    LeaveOneOut, Model, Note, Splitter,
};
use woodhen_supervised::{bayes::BayesStatistics, prelude::*};

use crate::reference::{assert_shares_work, column, labelled, laws, numbers, table, weighted};

fn count_variants() -> [(&'static str, NaiveBayes); 3] {
    [
        ("multinomial", NaiveBayes::multinomial()),
        ("complement", NaiveBayes::complement()),
        ("bernoulli", NaiveBayes::bernoulli()),
    ]
}

/// Counts with a missing cell, a rare category, a rare class, rows with no target and a weightless row.
fn awkward() -> Dataset {
    let mut cells = numbers("counts");
    cells[7] = f64::NAN;
    let colour =
        |row: usize| [Some("red"), Some("blue"), None, Some("green"), Some("amber")][row % 4 + row / 59];
    let class = |(row, class): (usize, f64)| match row {
        0 => Some("0.5".to_owned()),
        5 | 31 => None,
        _ => Some(class.to_string()),
    };
    let data = Dataset::from_row_major(5, cells).unwrap();
    let data = data.with_column("colour", Column::categorical((0..60).map(colour))).unwrap();
    let data = data.with_labels(numbers("classes").into_iter().enumerate().map(class)).unwrap();
    data.with_weights((0..60).map(|row| if row == 9 { 0.0 } else { 1.0 + f64::from(row % 3) })).unwrap()
}

#[test]
fn obeys_the_laws() {
    laws().inputs(Inputs::Mixed).check_classifier(&NaiveBayes::new()).unwrap();
    let counts = laws().inputs(Inputs::Counts).except(Law::LargeOffset, "counts start at zero");
    let scaled = counts.clone().except(Law::TinyScale, "smoothing is in counts");
    scaled.check_classifier(&NaiveBayes::multinomial()).unwrap();
    scaled.check_classifier(&NaiveBayes::complement()).unwrap();
    let flags = counts.except(Law::Learns, "the signal is in the size of the counts");
    flags.check_classifier(&NaiveBayes::bernoulli()).unwrap();
}

#[test]
fn agrees_with_scikit_learn() {
    let check = |name, bayes: NaiveBayes, train: Dataset, test: Dataset| {
        let model = bayes.smoothing(0.5).fit(&weighted(labelled(train))).unwrap();
        assert_close(model.predict_proba(&test).unwrap().iter(), &numbers(name), 1e-10);
    };
    check("gaussian", NaiveBayes::new(), table("x"), table("queries"));
    for (name, bayes) in count_variants() {
        check(name, bayes, table("counts"), table("count_queries"));
    }
    let categories = |name| {
        let codes: Vec<f64> = numbers(name).iter().map(|count| count % 3.0).collect();
        Dataset::from_row_major(5, codes).unwrap().with_categorical(0..5).unwrap()
    };
    check("categorical", NaiveBayes::new(), categories("counts"), categories("count_queries"));
}

#[test]
fn zero_variance_gives_sound_answers() {
    let data = column(&[1.0, 2.0, 9.0]).with_labels([0, 0, 1]).unwrap();
    assert_eq!(NaiveBayes::new().fit(&data).unwrap().predict(&data).unwrap(), ["0", "0", "1"]);
    let constant = NaiveBayes::new().fit(&column(&[5.0; 3]).with_labels([0, 1, 1]).unwrap()).unwrap();
    assert_close(constant.predict_proba(&column(&[6.0])).unwrap().iter(), &[1.0 / 3.0, 2.0 / 3.0], 1e-15);
}

#[test]
fn an_unseen_category_gives_the_priors() {
    let categories = |cells: &[f64]| column(cells).with_categorical([0]).unwrap();
    let model = NaiveBayes::new().fit(&categories(&[0.0, 0.0, 1.0]).with_labels([0, 0, 1]).unwrap()).unwrap();
    assert_close(model.predict_proba(&categories(&[2.0])).unwrap().iter(), &[2.0 / 3.0, 1.0 / 3.0], 1e-15);
    assert_close(&model.category_probabilities(0).unwrap(), &[0.75, 0.25, 1.0 / 3.0, 2.0 / 3.0], 1e-15);
}

#[test]
fn a_missing_cell_is_as_if_its_column_were_absent() {
    let (train, query) = (labelled(table("counts")), [1.0, 0.0, 2.0, 3.0, f64::NAN]);
    for bayes in [NaiveBayes::new(), NaiveBayes::bernoulli()] {
        let narrow = bayes.fit(&train.select_columns(0..4).unwrap()).unwrap();
        let expected = narrow.predict_proba(&Dataset::from_rows([&query[..4]]).unwrap()).unwrap();
        let actual = bayes.fit(&train).unwrap().predict_proba(&Dataset::from_rows([query]).unwrap()).unwrap();
        assert_close(actual.iter(), expected.iter(), 1e-13);
    }
}

#[test]
fn sparse_rows_lose_no_digits_to_a_column_far_from_zero() {
    let times = [0.0, 1.0, 2.0, 1.5, 2.5, 4.0].map(|time| 1.7e9 + time);
    let sparse = Dataset::from_csr(1, Vec::from_iter(0..=6), vec![0; 6], times.to_vec()).unwrap();
    let model = NaiveBayes::new().fit(&column(&times).with_labels([0, 0, 0, 1, 1, 1]).unwrap()).unwrap();
    assert_close(model.scores(&sparse).unwrap().iter(), model.scores(&column(&times)).unwrap().iter(), 1e-12);
}

#[test]
fn scores_rank_rows_whose_probabilities_saturate() {
    let model =
        NaiveBayes::new().fit(&column(&[-1.0, 1.0, 9.0, 11.0]).with_labels([0, 0, 1, 1]).unwrap()).unwrap();
    let scores = model.scores(&column(&[5.0, 100.0, 200.0])).unwrap();
    assert_close(scores.of("1").unwrap(), &[0.0, 950.0, 1950.0], 1e-12);
}

#[test]
fn class_weights_equal_row_weights() {
    let data = labelled(table("counts")).with_categorical([0]).unwrap();
    let by_row =
        data.clone().with_weights(numbers("classes").iter().map(|&c| if c == 1.0 { 3.0 } else { 1.0 }));
    for bayes in count_variants().map(|variant| variant.1).into_iter().chain([NaiveBayes::new()]) {
        let expected = bayes.fit(by_row.as_ref().unwrap()).unwrap().predict_proba(&data).unwrap();
        let actual = bayes.class_weights([("1", 3.0)]).fit(&data).unwrap().predict_proba(&data).unwrap();
        assert_close(actual.iter(), expected.iter(), 1e-12);
    }
}

#[test]
fn batches_give_the_model_of_the_whole_table() {
    let data = awkward();
    for bayes in count_variants().map(|variant| variant.1).into_iter().chain([NaiveBayes::new()]) {
        let bayes = bayes.class_weights(ClassWeights::Balanced);
        let whole = bayes.fit(&data).unwrap();
        let batches = [5..6, 1..3, 3..5, 6..31, 31..32, 32..60, 0..1].map(|rows| data.select_rows(rows));
        let merged = bayes.fit_batches(batches).unwrap();
        assert_eq!(
            (merged.classes(), merged.notes()),
            (whole.classes(), vec![Note::MissingTargets { rows: 2 }])
        );
        assert_close(
            merged.predict_proba(&data).unwrap().iter(),
            whole.predict_proba(&data).unwrap().iter(),
            1e-9,
        );
    }
}

#[test]
fn batches_keep_the_declared_order_of_classes() {
    let classes = Column::ordinal(["low", "mid", "high"], ["low", "mid", "high"]).unwrap();
    let data = column(&[1.0, 2.0, 3.0]).with_target_column("level", classes).unwrap();
    let model = NaiveBayes::new().fit_batches([2, 0, 1].map(|row| data.select_rows([row]))).unwrap();
    assert_eq!(model.classes(), ["low", "mid", "high"]);
    assert_eq!(model.means().unwrap().column(0).to_vec(), [1.0, 2.0, 3.0]);
}

#[test]
fn statistics_travel_and_refuse_other_columns() {
    let (bayes, data) = (NaiveBayes::new(), awkward());
    let sent = woodhen_core::Saved::new("statistics", &bayes.gather(&data).unwrap()).unwrap();
    let mut statistics: BayesStatistics = sent.state().unwrap();
    let narrower = bayes.gather(&data.drop_columns([0]).unwrap()).unwrap();
    assert_eq!(statistics.merge(&narrower).unwrap_err().kind(), ErrorKind::Columns);
    assert!(statistics.merge(&NaiveBayes::multinomial().gather(&data).unwrap()).is_err());
    let saved = |model: woodhen_supervised::bayes::NaiveBayesModel| model.to_bytes().unwrap();
    assert_eq!(saved(bayes.finish(&statistics).unwrap()), saved(bayes.fit(&data).unwrap()));
}

#[test]
fn merged_folds_give_the_plain_loop() {
    let candidates = [
        NaiveBayes::new(),
        NaiveBayes::bernoulli().class_weights([("0.5", 2.0)]),
        NaiveBayes::new().smoothing(0.1).class_weights(ClassWeights::Balanced),
        NaiveBayes::new().smoothing(-1.0),
    ];
    let probabilities = |answer: &Classification| answer.probabilities().iter().copied().collect();
    let splitters: [&dyn Splitter; 3] = [&KFold::new(4).repeats(2), &LeaveOneOut, &HoldOut::new(0.3)];
    for splitter in splitters {
        assert_shares_work(&candidates, &splitter.split(&awkward()).unwrap(), probabilities, 1e-9);
    }
}

#[test]
fn negative_counts_are_refused_by_name() {
    let error = NaiveBayes::multinomial().fit(&labelled(table("x"))).unwrap_err();
    assert!(error.column().is_some() && error.message().contains("NaiveBayes::new"), "{error}");
}
