use rand::Rng;
use woodhen_check::assert_close;
use woodhen_core::{
    Classifier, ClassifierModel, Column, Dataset, ErrorKind, KFold, Matrix, Model, Pipeline, Registry,
    SparseBuilder, Transformer, TransformerModel, ndarray::Array2, random,
};
use woodhen_eval::prelude::*;
use woodhen_io::datasets::{iris, penguins};
use woodhen_preprocess::prelude::*;
use woodhen_supervised::prelude::*;

fn scores(filter: &FeatureFilter, data: &Dataset) -> Vec<f64> {
    let ranking = filter.rank(data).unwrap();
    (0..data.n_columns()).map(|column| ranking.of(column).unwrap().score).collect()
}

fn uniform(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut stream = random::stream(seed, 0);
    Array2::from_shape_simple_fn((rows, columns), || stream.random_range(-1.0..1.0))
}

fn sparse(x: &Array2<f64>) -> Dataset {
    let mut matrix = SparseBuilder::new(x.ncols(), 0);
    for row in x.rows() {
        row.iter().enumerate().for_each(|(column, &value)| matrix.push(column, value));
        matrix.end_row();
    }
    Matrix::from(matrix.finish()).into()
}

pub fn all_filters() -> [FeatureFilter; 8] {
    [
        FeatureFilter::variance(),
        FeatureFilter::pearson(),
        FeatureFilter::anova_f(),
        FeatureFilter::chi_squared(),
        FeatureFilter::mutual_information(),
        FeatureFilter::gain_ratio(),
        FeatureFilter::mrmr(99),
        FeatureFilter::relief_f(ReliefF::new()),
    ]
}

#[test]
fn a_perfect_column_ranks_first_and_a_constant_one_last() {
    for offset in [0.0, 1e9] {
        let columns = [("A", [5.0; 4]), ("B", [0.0, 0.0, 1.0, 1.0]), ("C", [1.0, 2.0, 2.0, 3.0])];
        let columns = columns.map(|(name, cells)| (name, Column::numeric(cells.map(|cell| cell + offset))));
        let data = Dataset::from_columns(columns).unwrap().with_labels([0, 0, 1, 1]).unwrap();
        assert_eq!(scores(&FeatureFilter::anova_f(), &data), [0.0, f64::INFINITY, 2.0]);
        for filter in &all_filters()[1..7] {
            let order: String = filter.rank(&data).unwrap().iter().map(|feature| feature.name).collect();
            assert_eq!(order, "BCA", "{filter:?}");
        }
        let printed = FeatureFilter::anova_f().keep(1).fit(&data).unwrap().to_string();
        let words = printed.split_whitespace().filter(|word| word.chars().any(char::is_alphanumeric));
        let table = "rank column ANOVA F p-value kept 1 B inf 0 yes 2 C 2 0.2929 no 3 A 0 1 no";
        assert!(Vec::from_iter(words).join(" ").ends_with(table), "{printed}");
    }
}

#[test]
fn chi_squared_counts_categories_however_they_are_numbered() {
    for codes in [[0.0, 2.0, 1.0, 1.0], [1.0, 0.0, 2.0, 2.0]] {
        let columns = [("codes", Column::categorical(codes)), ("numbers", Column::numeric(codes))];
        let data = Dataset::from_columns(columns).unwrap().with_labels([0, 0, 1, 1]).unwrap();
        assert_eq!(scores(&FeatureFilter::chi_squared(), &data), [4.0, 4.0]);
    }
}

#[test]
fn an_identifier_does_not_win_the_chi_squared_test() {
    let data = iris().with_column("id", Column::categorical(0..150)).unwrap();
    let last = FeatureFilter::chi_squared().rank(&data).unwrap().iter().last().unwrap();
    assert_eq!(last.name, "id");
    assert_close(&[last.score], &[300.0], 1e-12);
    assert_eq!(FeatureFilter::chi_squared().significance(0.01).fit(&data).unwrap().selected(), [0, 1, 2, 3]);
}

/// Quinlan, "Induction of decision trees" (1986), gives the gain 0.246 and the entropy 1.578 for the outlook.
/// His "C4.5" (1993) gives 0.199 and 1.809 once one overcast day is unknown.
#[test]
fn gains_on_the_weather_are_the_published_ones() {
    let days = |unknown: usize| {
        let outlook =
            "ssorrrossrsoor".chars().enumerate().map(|(day, sky)| (day != unknown).then(|| sky.to_string()));
        let data = Dataset::from_columns([("outlook", Column::categorical(outlook))]).unwrap();
        data.with_labels([0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 1, 1, 1, 0]).unwrap()
    };
    for (data, gain, entropy) in [(days(99), 0.246, 1.578), (days(11), 0.199, 1.809)] {
        assert!((scores(&FeatureFilter::mutual_information(), &data)[0] - gain).abs() < 1e-3);
        assert!((scores(&FeatureFilter::gain_ratio(), &data)[0] - gain / entropy).abs() < 1e-3);
    }
}

#[test]
fn scores_do_not_depend_on_storage_weights_or_absent_cells() {
    let x = uniform(90, 4, 0).mapv(|cell| {
        if cell > 0.85 {
            f64::NAN
        } else if cell.abs() < 0.5 {
            0.0
        } else {
            cell
        }
    });
    let y: Vec<f64> =
        x.column(0).iter().zip(&uniform(90, 1, 1)).map(|(x, noise)| x.max(-1.0) + noise).collect();
    let copies = |row: usize| 1 + row % 3;
    for target in [Column::numeric(y.clone()), Column::categorical(y.iter().map(|y| y.round()))] {
        let [dense, stored] =
            [Dataset::from(&x), sparse(&x)].map(|x| x.with_target_column("y", target.clone()).unwrap());
        let weighted =
            |data: &Dataset| data.clone().with_weights((0..90).map(|row| copies(row) as f64)).unwrap();
        let repeated = dense.select_rows((0..90).flat_map(|row| vec![row; copies(row)])).unwrap();
        let present = dense.select_rows((0..90).filter(|&row| !x[(row, 0)].is_nan())).unwrap();
        for (at, filter) in all_filters().iter().enumerate() {
            assert_close(&scores(filter, &stored), &scores(filter, &dense), 1e-12);
            assert_close(&scores(filter, &weighted(&stored)), &scores(filter, &weighted(&dense)), 1e-12);
            // Neighbours are counted in rows.
            if at < 7 {
                assert_close(&scores(filter, &weighted(&dense)), &scores(filter, &repeated), 1e-12);
            }
            if at < 3 {
                assert_close(&scores(filter, &dense)[..1], &scores(filter, &present)[..1], 1e-12);
            }
        }
    }
}

#[test]
fn a_table_too_large_to_be_dense_is_filtered() {
    let (rows, columns) = (20_000, 30_000);
    let mut matrix = SparseBuilder::new(columns, 0);
    for row in 0..rows {
        matrix.push(7, (row % 2) as f64);
        matrix.push(8 + row / 3, 0.5);
        matrix.end_row();
    }
    let data =
        Dataset::from(Matrix::from(matrix.finish())).with_labels((0..rows).map(|row| row % 2)).unwrap();
    assert_eq!(data.to_array().unwrap_err().kind(), ErrorKind::Limit);
    let relief = FeatureFilter::relief_f(ReliefF::new().sample(4));
    for filter in [FeatureFilter::anova_f(), FeatureFilter::variance(), FeatureFilter::mrmr(1), relief] {
        let kept = filter.keep(1).fit_transform(&data).unwrap();
        assert!(kept.is_sparse() && kept.names() == ["x7"]);
    }
    assert_eq!(
        Discretize::equal_width(2).fit(&data.select_rows(vec![0; 40_000]).unwrap()).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[test]
fn limits_combine_and_bad_ones_are_refused() {
    let data = iris().with_column("same", Column::categorical(["a"; 150])).unwrap();
    let selected = |filter: FeatureFilter| filter.fit(&data).map(|model| model.selected().to_vec());
    assert_eq!(selected(FeatureFilter::variance()).unwrap(), [0, 1, 2, 3]);
    assert_eq!(selected(FeatureFilter::variance().threshold(0.5)).unwrap(), [0, 2, 3]);
    assert_eq!(selected(FeatureFilter::variance().threshold(0.5).keep(2)).unwrap(), [0, 2]);
    assert_eq!(selected(FeatureFilter::gain_ratio().keep(99)).unwrap().len(), 5);
    assert!(
        selected(FeatureFilter::variance().threshold(9.0))
            .unwrap_err()
            .to_string()
            .contains("variance 3.096")
    );
    assert_eq!(selected(FeatureFilter::anova_f()).unwrap_err().column(), Some("same"));
    let no_neighbours = FeatureFilter::relief_f(ReliefF::new().neighbors(0));
    for filter in [FeatureFilter::mrmr(0), FeatureFilter::gain_ratio().significance(0.05), no_neighbours] {
        assert_eq!(selected(filter).unwrap_err().kind(), ErrorKind::Setting);
    }
}

#[test]
fn a_few_whole_numbers_are_classes_unless_the_user_says_otherwise() {
    let data = Dataset::from_rows([[0.0], [0.1], [9.0], [9.1], [0.0], [0.1]]).unwrap();
    let data = data.with_target_values([1.0, 1.0, 2.0, 2.0, 3.0, 3.0]).unwrap();
    assert!(scores(&FeatureFilter::anova_f(), &data)[0] > 1000.0);
    assert!(scores(&FeatureFilter::anova_f().target(TargetKind::Numbers), &data)[0] < 1e-9);
}

#[test]
fn mrmr_passes_over_a_copy() {
    let x = uniform(400, 3, 2);
    let y = x.rows().into_iter().map(|row| 2.0 * row[0] + row[1]);
    let data = Dataset::from(&x).with_target_values(y).unwrap();
    let data = data.with_column("copy", data.column(0).unwrap()).unwrap();
    assert_eq!(FeatureFilter::mutual_information().keep(2).fit(&data).unwrap().selected(), [0, 3]);
    let model = FeatureFilter::mrmr(2).fit(&data).unwrap();
    assert_eq!(model.selected(), [0, 1]);
    let information = |data: &Dataset| scores(&FeatureFilter::mutual_information(), data)[1];
    let repeated = information(&data.clone().with_target_values(x.column(0).to_vec()).unwrap());
    assert_close(&[model.ranking().of(1).unwrap().score], &[information(&data) - repeated], 1e-12);
}

#[test]
fn relief_matches_the_plain_algorithms() {
    let (rows, k) = (60, 4);
    let mut x = uniform(rows, 3, 3);
    x.column_mut(2).mapv_inplace(|cell| (2.0 * cell).floor());
    let range = |cells: Vec<f64>| {
        cells.iter().fold(f64::MIN, |a, &b| b.max(a)) - cells.iter().fold(f64::MAX, |a, &b| b.min(a))
    };
    let ranges = [0, 1].map(|column| range(x.column(column).to_vec()));
    let differ = |a: usize, b: usize, column: usize| match column {
        2 => f64::from(x[(a, 2)] != x[(b, 2)]),
        _ => (x[(a, column)] - x[(b, column)]).abs() / ranges[column],
    };
    let nearest = |row: usize, among: &dyn Fn(usize) -> bool| {
        let mut others: Vec<usize> = (0..rows).filter(|&other| other != row && among(other)).collect();
        others.sort_by_key(|&other| (0..3).map(|column| differ(row, other, column)).sum::<f64>().to_bits());
        others[..k].to_vec()
    };
    let (data, filter) = (
        Dataset::from(&x).with_categorical([2]).unwrap(),
        FeatureFilter::relief_f(ReliefF::new().neighbors(k)),
    );

    let class = |row: usize| if x[(row, 0)] > 0.2 { 0 } else { 1 + row % 2 };
    let prior = |of: usize| (0..rows).filter(|&row| class(row) == of).count() as f64 / rows as f64;
    let mut expected = [0.0; 3];
    for (row, other) in (0..rows).flat_map(|row| (0..3).map(move |other| (row, other))) {
        let factor = if other == class(row) { -1.0 } else { prior(other) / (1.0 - prior(class(row))) };
        for near in nearest(row, &|near| class(near) == other) {
            (0..3).for_each(|column| {
                expected[column] += factor * differ(row, near, column) / (rows * k) as f64
            });
        }
    }
    assert_close(
        &scores(&filter, &data.clone().with_labels((0..rows).map(class)).unwrap()),
        &expected,
        1e-12,
    );

    let y: Vec<f64> = (0..rows).map(|row| x[(row, 0)] * x[(row, 1)]).collect();
    let pairs: Vec<_> =
        (0..rows).flat_map(|row| nearest(row, &|_| true).into_iter().map(move |near| (row, near))).collect();
    let sum =
        |term: &dyn Fn(usize, usize) -> f64| pairs.iter().map(|&(a, b)| term(a, b)).sum::<f64>() / k as f64;
    let apart = |a: usize, b: usize| (y[a] - y[b]).abs() / range(y.clone());
    let expected = [0, 1, 2].map(|column| {
        let both = sum(&|a, b| apart(a, b) * differ(a, b, column));
        both / sum(&apart) - (sum(&|a, b| differ(a, b, column)) - both) / (rows as f64 - sum(&apart))
    });
    assert_close(&scores(&filter, &data.with_target_values(y.clone()).unwrap()), &expected, 1e-12);
}

#[test]
fn an_xor_pair_escapes_single_filters_but_not_relief_or_ablation() {
    // Each row comes with its three mirror images, so neither of the pair says anything alone.
    let mut x = uniform(240, 6, 4);
    for row in 0..240 {
        x[(row, 1)] = x[(row / 4 * 4, 1)].abs().copysign([1.0, 1.0, -1.0, -1.0][row % 4]);
        x[(row, 4)] = x[(row / 4 * 4, 4)].abs().copysign([1.0, -1.0, 1.0, -1.0][row % 4]);
    }
    let data = Dataset::from(&x).with_labels(x.rows().into_iter().map(|row| row[1] * row[4] > 0.0)).unwrap();
    for filter in &all_filters()[1..6] {
        let model = filter.clone().keep(2).fit(&data).unwrap();
        assert!(!model.selected().contains(&1) && !model.selected().contains(&4), "{model}");
    }
    assert_eq!(FeatureFilter::relief_f(ReliefF::new()).keep(2).fit(&data).unwrap().selected(), [1, 4]);
    let model = BackwardElimination::new(Knn::new(5)).fit(&data).unwrap();
    assert_eq!(model.selected(), [1, 4], "{model}");
    assert!(
        model.steps().iter().map(|step| (step.n_columns, step.taken)).eq((1..=6).rev().map(|n| (n, n > 1)))
    );
    assert!(model.score().value > 0.9 && model.steps()[5].score.value < 0.6);
}

#[test]
fn choosing_inside_each_fold_finds_no_skill_in_noise() {
    fn accuracy(learner: &impl Classifier, data: &Dataset) -> f64 {
        cross_validate(learner, data, KFold::stratified(5)).unwrap().score(Accuracy).unwrap().value
    }
    fn compare(step: impl Transformer, columns: usize) {
        let (mut leaky, mut honest) = (0.0, 0.0);
        for seed in 0..3 {
            let data =
                Dataset::from(uniform(40, columns, seed)).with_labels((0..40).map(|row| row % 2)).unwrap();
            leaky += accuracy(&NaiveBayes::new(), &step.fit_transform(&data).unwrap()) / 3.0;
            honest += accuracy(&Pipeline::new(step.clone()).then(NaiveBayes::new()), &data) / 3.0;
        }
        assert!(leaky > 0.7 && (honest - 0.5).abs() < 0.15, "{step:?}: {leaky} and {honest}");
    }
    compare(FeatureFilter::anova_f().keep(10), 2000);
    compare(Discretize::chi_merge_to(3), 40);
    compare(ForwardSelection::new(NaiveBayes::new()).keep(3), 100);
}

#[test]
fn forward_selection_keeps_the_scores_that_cross_validation_gives() {
    let x = uniform(120, 5, 5);
    let data =
        Dataset::from(&x).with_target_values(x.rows().into_iter().map(|row| 2.0 * row[3] + row[1])).unwrap();
    let selection = ForwardSelection::new(KnnRegressor::new(3)).folds(KFold::new(3));
    let model = selection.fit(&data).unwrap();
    assert_eq!(model.selected_names(), ["x1", "x3"]);
    assert!(model.steps().iter().map(|step| (step.n_columns, step.taken)).eq([
        (1, true),
        (2, true),
        (3, false)
    ]));
    assert_eq!(model.steps()[0].column, Some(3));
    let report =
        cross_validate(&KnnRegressor::new(3), &model.transform(&data).unwrap(), KFold::new(3)).unwrap();
    assert_eq!(*model.score(), report.score(Rmse).unwrap());
    assert_eq!(selection.clone().tolerance(9.0).fit(&data).unwrap().selected(), [3]);
    assert_eq!(selection.clone().keep(4).fit(&data).unwrap().steps().len(), 4);
    assert_eq!(selection.keep(0).fit(&data).unwrap_err().kind(), ErrorKind::Setting);
    let lenient = BackwardElimination::new(KnnRegressor::new(3)).tolerance(9.0);
    assert_eq!(lenient.fit(&data).unwrap().selected(), [3]);
}

#[test]
fn a_column_that_the_learner_refuses_is_reported() {
    let data = iris().with_column("site", Column::categorical((0..150).map(|row| row % 2 == 0))).unwrap();
    let model = ForwardSelection::new(Knn::new(5)).keep(1).fit(&data).unwrap();
    assert!(model.to_string().contains("got no score with \"site\""), "{model}");
    assert_eq!(BackwardElimination::new(Knn::new(5)).fit(&data).unwrap_err().column(), Some("site"));
    assert_eq!(ForwardSelection::new(Knn::new(5)).keep(5).fit(&data).unwrap_err().column(), Some("site"));
}

#[test]
fn named_columns_are_dropped_in_a_saved_pipeline() {
    let data = penguins();
    let names = |step: SelectColumns| step.fit_transform(&data).map(|kept| kept.names().to_vec());
    assert_eq!(names(SelectColumns::keep(["sex", "island", "sex"])).unwrap(), ["island", "sex"]);
    assert_eq!(names(SelectColumns::drop(["wings"])).unwrap_err().column(), Some("wings"));
    assert_eq!(names(SelectColumns::drop(0..7)).unwrap_err().kind(), ErrorKind::Setting);

    let recipe =
        Pipeline::new(SelectColumns::drop(["island", "sex"])).then(Discretize::mdl()).then(NaiveBayes::new());
    let model = recipe.fit(&data).unwrap();
    assert_eq!(model.last().inputs().n_columns(), 5);
    let registry = woodhen_supervised::register(woodhen_preprocess::register(Registry::new()));
    let loaded = registry.load_bytes(&model.to_bytes().unwrap()).unwrap().into_classifier().unwrap();
    assert_eq!(loaded.classify(&data).unwrap(), model.classify(&data).unwrap());
}

#[test]
fn a_wide_selection_scores_one_sparse_row() {
    let x = uniform(30, 400, 6).mapv(|cell| if cell > 0.5 { cell } else { 0.0 });
    let data = sparse(&x).with_labels((0..30).map(|row| row % 2)).unwrap();
    let model = Pipeline::new(FeatureFilter::chi_squared().keep(300))
        .then(NaiveBayes::multinomial())
        .fit(&data)
        .unwrap();
    let cells: Vec<(usize, f64)> =
        x.row(3).iter().copied().enumerate().filter(|cell| cell.1 != 0.0).collect();
    let expected = model.predict_proba(&data).unwrap().row(3).to_vec();
    assert_close(model.scorer().classify_sparse(&cells).unwrap().1, &expected, 1e-12);
}
