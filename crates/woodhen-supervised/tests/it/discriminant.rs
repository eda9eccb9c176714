//! Discriminant analysis.

use rand::Rng;
use woodhen_check::assert_close;
use woodhen_core::{
    ClassWeights, Classification, Classifier, ClassifierModel, Column, Dataset, ErrorKind, KFold,
    LeaveOneOut, Model, Splitter, Transformer, TransformerModel, ndarray::Array2, random,
};
use woodhen_supervised::prelude::*;

use crate::reference::{assert_shares_work, column, labelled, laws, numbers, table, weighted};

fn probabilities(classifier: impl Classifier, train: &Dataset, test: &Dataset) -> Array2<f64> {
    classifier.fit(train).unwrap().predict_proba(test).unwrap().into_array()
}

#[test]
fn obey_the_laws() {
    laws().check_classifier(&Lda::new()).unwrap();
    laws()
        .check_classifier(&Lda::new().shrinkage(Shrinkage::Automatic).class_weights(ClassWeights::Balanced))
        .unwrap();
    laws().check_classifier(&Qda::new().shrinkage(0.1)).unwrap();
    laws().check_transformer(&LdaProjection::new()).unwrap();
}

#[test]
fn classifiers_agree_with_scikit_learn() {
    let (train, test) = (labelled(table("x")), table("queries"));
    assert_close(&probabilities(Lda::new(), &train, &test), &numbers("lda"), 1e-9);
    assert_close(&probabilities(Lda::new().shrinkage(0.3), &train, &test), &numbers("lda_shrunk"), 1e-9);
    assert_close(&probabilities(Qda::new(), &train, &test), &numbers("qda"), 1e-9);
    let contrasts = |weights: Array2<f64>| &weights - &weights.row(0);
    let expected = Array2::from_shape_vec((3, 5), numbers("lda_coefficients")).unwrap();
    assert_close(
        &contrasts(Lda::new().fit(&train).unwrap().coefficients().to_owned()),
        &contrasts(expected),
        1e-9,
    );
    let automatic = Lda::new().shrinkage(Shrinkage::Automatic).fit(&train).unwrap();
    assert_close(&[automatic.shrinkage()], &numbers("automatic_shrinkage"), 1e-9);
}

#[test]
fn the_projection_agrees_with_scikit_learn_up_to_sign() {
    let model = LdaProjection::new().fit(&labelled(table("x"))).unwrap();
    let projected = model.transform(&table("queries")).unwrap().to_array().unwrap();
    let expected = Array2::from_shape_vec((6, 2), numbers("projection")).unwrap();
    let signs = (&projected.row(0) * &expected.row(0)).signum();
    assert_close(&(projected * signs), &expected, 1e-9);
    assert_close(model.explained_variance_ratio(), &numbers("projection_ratios"), 1e-9);
    let greedy = LdaProjection::new().components(3).fit(&labelled(table("x"))).unwrap();
    assert_eq!((greedy.components().nrows(), greedy.notes().len()), (2, 1));
}

#[test]
fn dependent_and_constant_columns_change_nothing() {
    let widen = |data: Dataset| {
        let cells = data.to_array().unwrap();
        let sum = Column::numeric(cells.rows().into_iter().map(|row| 1000.0 * (row[0] + row[1])));
        data.with_column("sum", sum)
            .unwrap()
            .with_column("same", Column::numeric(vec![0.1; data.n_rows()]))
            .unwrap()
    };
    let (train, test) = (labelled(widen(table("x"))), widen(table("queries")));
    assert_close(&probabilities(Lda::new(), &train, &test), &numbers("lda"), 1e-8);
    assert_close(&probabilities(Qda::new(), &train, &test), &numbers("qda"), 1e-8);
    assert!(Lda::new().fit(&train).unwrap().to_string().contains("left out 1 direction"));
}

#[test]
fn a_column_that_is_constant_within_classes_decides() {
    let data = Dataset::from_rows([[0.0, 1.0], [0.0, 5.0], [1.0, 1.0], [1.0, 5.0]]).unwrap();
    let data = data.with_labels([0, 0, 1, 1]).unwrap();
    assert_eq!(Lda::new().fit(&data).unwrap().predict(&data).unwrap(), ["0", "0", "1", "1"]);
    assert_eq!(Qda::new().fit(&data).unwrap().predict(&data).unwrap(), ["0", "0", "1", "1"]);
}

#[test]
fn a_class_of_one_row_is_repaired_and_reported() {
    let data = column(&[1.0, 2.0, 9.0]).with_labels(["many", "many", "lone"]).unwrap();
    let model = Qda::new().fit(&data).unwrap();
    assert_eq!(model.predict(&data).unwrap(), ["many", "many", "lone"]);
    assert!(model.notes()[0].to_string().contains("singular for \"lone\""));
    assert_close(&model.precision("many").unwrap(), &[4.0], 1e-12);
    // The pooled variance is a sixth.
    assert_close(&model.precision("lone").unwrap(), &[60.0], 1e-12);
}

#[test]
fn class_weights_equal_row_weights() {
    let data = labelled(table("x"));
    let weights = numbers("classes").into_iter().map(|class| if class == 2.0 { 4.0 } else { 1.0 });
    let expected = probabilities(Lda::new(), &data.clone().with_weights(weights).unwrap(), &data);
    assert_close(&probabilities(Lda::new().class_weights([("2", 4.0)]), &data, &data), &expected, 1e-10);
}

#[test]
fn batches_and_folds_give_the_model_of_their_rows() {
    let data = weighted(labelled(table("x")));
    let batches = || [0..1, 1..3, 3..40, 40..60].map(|rows| data.select_rows(rows));
    let merged = Lda::new().fit_batches(batches()).unwrap().predict_proba(&data).unwrap();
    assert_close(merged.iter(), &probabilities(Lda::new(), &data, &data), 1e-10);
    let merged = Qda::new().fit_batches(batches()).unwrap().predict_proba(&data).unwrap();
    assert_close(merged.iter(), &probabilities(Qda::new(), &data, &data), 1e-10);
    let candidates =
        [Lda::new(), Lda::new().class_weights(ClassWeights::Balanced), Lda::new().shrinkage(0.5)];
    let scores = |answer: &Classification| answer.scores().iter().copied().collect();
    for folds in [KFold::stratified(5).split(&data), LeaveOneOut.split(&data)] {
        assert_shares_work(&candidates, &folds.unwrap(), scores, 1e-9);
    }
}

#[test]
fn too_many_columns_and_bad_settings_are_refused() {
    let wide = Dataset::from_csr(100_000, vec![0, 1, 2], vec![0, 9], vec![1.0, 1.0]).unwrap();
    assert_eq!(Lda::new().fit(&wide.with_labels([0, 1]).unwrap()).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(Qda::new().shrinkage(1.5).fit(&labelled(table("x"))).unwrap_err().kind(), ErrorKind::Setting);
}

#[test]
fn few_rows_for_the_columns_are_shrunk_by_default() {
    let cloud = |n_rows: usize, seed: u64| {
        let mut stream = random::stream(seed, 0);
        let cell = |(row, _)| stream.random_range(-1.0..1.0) + 0.4 * (row % 2) as f64;
        let cells = Array2::from_shape_fn((n_rows, 60), cell);
        Dataset::from(cells).with_labels((0..n_rows).map(|row| (row % 2) as u32)).unwrap()
    };
    let (train, test) = (cloud(62, 1), cloud(500, 2));
    let n_right = |lda: Lda| {
        let (predicted, truth) = (lda.fit(&train).unwrap().predict(&test).unwrap(), test.labels().unwrap());
        predicted.iter().zip(truth.iter()).filter(|(a, b)| a == b).count()
    };
    assert!(n_right(Lda::new()) > 475);
    assert!(n_right(Lda::new().shrinkage(Shrinkage::None)) < 450);
    // Weights that are shares of a whole do not make many rows few.
    let shares = test.with_weights([0.002; 500]).unwrap();
    assert_eq!(Lda::new().fit(&shares).unwrap().shrinkage(), 0.0);
}

/// Two classes of rows whose noise is a smooth curve plus some `roughness`, set apart by a zigzag.
fn curves(n_rows: usize, seed: u64, roughness: f64) -> Dataset {
    let (mut stream, width) = (random::stream(seed, 0), 120);
    let mut cells = Vec::new();
    for row in 0..n_rows {
        let waves: [f64; 4] = std::array::from_fn(|_| stream.random_range(-1.0..1.0));
        for column in 0..width {
            let wave = |(at, size): (usize, &f64)| size * ((at * column) as f64 / 38.0).cos();
            let smooth: f64 = waves.iter().enumerate().map(wave).sum();
            let zigzag = (row % 2) as f64 * [0.15, -0.15][column % 2];
            cells.push(smooth + roughness * (stream.random_range(-1.0..1.0) + zigzag));
        }
    }
    let classes = (0..n_rows).map(|row| (row % 2) as u32);
    Dataset::from_row_major(width, cells).unwrap().with_labels(classes).unwrap()
}

#[test]
fn the_automatic_share_beats_each_rule_where_that_rule_fails() {
    // The first is about the oracle-approximating share, and the second is `d / (d + n)`.
    for (roughness, share) in [(1.0, 0.057), (0.3, 120.0 / 260.0)] {
        let test = curves(1000, 0, roughness);
        let n_wrong = |lda: Lda| -> usize {
            let of_seed = |seed| {
                let predicted = lda.fit(&curves(140, seed, roughness)).unwrap().predict(&test).unwrap();
                predicted.iter().zip(test.labels().unwrap().iter()).filter(|(a, b)| a != b).count()
            };
            (1..=6).map(of_seed).sum()
        };
        let (automatic, fixed) = (n_wrong(Lda::new()), n_wrong(Lda::new().shrinkage(share)));
        assert!(automatic + 60 < fixed, "{automatic} against {fixed}");
    }
}
