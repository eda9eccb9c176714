//! Work that would exhaust memory is refused first, with the size that it would need.

use woodhen::{ErrorKind, Matrix, Result, Source, Sparse, eval::cross_validate_in_passes, prelude::*};

use crate::catalogue::{as_sparse, noise};

/// Each job's source text and its error, if it failed.
macro_rules! outcomes {
    ($($job:expr,)*) => { [$((stringify!($job), Result::err($job)),)*] };
}

fn assert_sized<const N: usize>(outcomes: [(&str, Option<woodhen::Error>); N]) {
    for (job, error) in outcomes {
        let error = error.unwrap_or_else(|| panic!("{job} was not refused"));
        let gives_size = error.message().contains("iB") && error.message().contains("over the limit of");
        assert!(error.kind() == ErrorKind::Limit && gives_size, "{job}: {error}");
    }
}

/// A sparse table of zeros, whose rows take `n_classes` targets in turn.
fn blank(n_rows: usize, n_columns: usize, n_classes: usize) -> Dataset {
    let targets = (0..n_rows).map(|row| (row % n_classes) as f64);
    Dataset::from(Matrix::from(Sparse::zeros(n_rows, n_columns))).with_target_values(targets).unwrap()
}

fn within(kibibytes: u64, data: &Dataset) -> Dataset {
    data.clone().with_monitor(Monitor::new().memory_limit(kibibytes << 10))
}

fn with_ids(data: &Dataset) -> Dataset {
    data.clone()
        .with_column("id", Column::categorical((0..data.n_rows()).map(|row| format!("r{row}"))))
        .unwrap()
}

#[test]
fn dense_matrices_past_the_budget_are_refused() {
    let (wide, long) = (blank(40_000, 40_000, 2), noise(40_000, 1, 2));
    let (ids, many_classes) = (with_ids(&long), blank(40_000, 40_000, 20_000));
    let diagonal =
        GaussianMixture::new(1).covariance(Covariance::Diagonal).fit(&noise(2, 40_000, 2)).unwrap();
    assert_sized(outcomes! {
        wide.to_array(),
        MinMax::new().range(1.0, 2.0).fit_and_transform(&wide),
        Discretize::equal_width(2).fit(&wide),
        OneHot::new().sparse(false).fit_and_transform(&ids),
        Pipeline::new(OneHot::new()).then(Lda::new()).fit(&ids),
        Qda::new().fit(&wide),
        Ridge::new(1.0).gather(&wide),
        GaussianMixture::new(2).fit(&wide),
        GaussianMixture::new(2).covariance(Covariance::Diagonal).fit(&wide),
        Hierarchical::new(Linkage::Average).fit(&long),
        KMeans::new(40_000).fit(&wide),
        KMedoids::new(40_000).fit(&long),
        Knn::new(40_000).fit(&long).unwrap().neighbors(&long),
        NaiveBayes::new().fit(&many_classes),
        LogisticRegression::new().fit(&many_classes),
        Svm::linear().fit(&many_classes),
        TargetEncode::new().target(TargetKind::Classes).fit(&with_ids(&noise(40_000, 1, 20_000))),
        Nmf::new(4096).fit(&blank(10, 200_000, 2)),
        Mlp::new([1 << 20, 1 << 20]).fit(&long),
        Mlp::new([usize::MAX; 3]).fit(&long),
        Polynomial::degree(3).fit(&noise(2, 100, 2)).unwrap().transform(&noise(4000, 100, 2)),
        learning_curve(&Knn::new(1), &long, LeaveOneOut, Accuracy, [10]),
        Assignments::from_iter([usize::MAX / 2]).sizes(),
        diagonal.covariances().to_array(),
    });
}

#[test]
fn work_past_the_memory_limit_is_refused() {
    let (data, classes) = (noise(400, 3, 2), noise(400, 3, 100));
    let (small, many_classes) = (within(64, &data), within(64, &classes));
    let texts = within(64, &Dataset::from_texts(["a few words"]));

    let columns =
        (0..9).map(|at| (format!("c{at}"), Column::categorical((0..400).map(|row| format!("l{}", row % 9)))));
    let categories = within(64, &Dataset::from_columns(columns).unwrap());
    let predicting = |settings: BoxedClassifier| settings.fit(&classes).unwrap().predict_proba(&many_classes);
    assert_sized(outcomes! {
        MajorityClass::new().fit(&within(64, &blank(4, 1000, 2))),
        KMeans::new(4).fit(&within(64, &blank(4, 1000, 2))),
        RandomForest::new().trees(1_000_000).fit(&small),
        GradientBoosting::new().rounds(1_000_000).fit(&small),
        GradientBoosting::new().fit(&many_classes),
        DecisionTree::new().fit(&with_ids(&many_classes)),
        Bagging::new(Knn::new(1)).members(100_000).fit(&small),
        Svm::rbf().cache_megabytes(usize::MAX).fit(&small),
        LogisticRegression::new().fit(&many_classes),
        Lda::new().fit(&within(64, &noise(400, 20, 100))),
        Hierarchical::new(Linkage::Average).memory_limit(u64::MAX).fit(&within(64, &noise(200, 2, 2))),
        Discretize::equal_width(65_536).fit(&small),
        FeatureFilter::relief_f(ReliefF::new().neighbors(usize::MAX)).fit(&small),
        TfIdf::new().hashed(1 << 24).fit(&texts),
        OneHot::new().fit_and_transform(&categories),
        KFold::new(2).repeats(10_000).split(&small),
        KFold::stratified(200).split(&many_classes.clone().with_groups(0..400).unwrap()),
        HoldOut::new(0.5).repeats(10_000).split(&small),
        TimeOrdered::new(399).split(&small),
        bias_variance(&Knn::new(1), &small, 10_000, 0),
        cross_validate(&Knn::new(1), &many_classes, KFold::new(2)),
        evaluate(&Knn::new(1).fit(&data).unwrap(), &many_classes),
        GridSearch::new((1..50).map(Knn::new)).fit(&small),
        predicting(MajorityClass::new().boxed()),
        predicting(NaiveBayes::new().boxed()),
        predicting(Lda::new().boxed()),
        predicting(DecisionTree::new().boxed()),
        predicting(Svm::linear().max_iter(1).boxed()),
        predicting(Mlp::new([2]).epochs(1).boxed()),
        predicting(Voting::new([Knn::new(1)]).boxed()),
    });
}

#[test]
fn the_memory_limit_is_that_of_the_machine_by_default() {
    let data = Dataset::from(woodhen::ndarray::Array2::<f32>::zeros((10_000_000, 1)));
    assert_sized(outcomes! { TimeOrdered::new(9_999_999).split(&data), });
}

#[test]
fn the_greatest_counts_are_refused_as_settings() {
    const MOST: usize = usize::MAX;
    let (data, texts) = (noise(40, 3, 2), Dataset::from_texts(["a few words"]));
    let outcomes = outcomes! {
        Knn::new(MOST).fit(&data),
        RandomForest::new().trees(MOST).fit(&data),
        GradientBoosting::new().rounds(MOST).fit(&data),
        GradientBoosting::new().max_leaves(MOST).fit(&data),
        Bagging::new(Knn::new(1)).members(MOST).fit(&data),
        Svm::polynomial(u32::MAX).fit(&data),
        KMeans::new(MOST).fit(&data),
        KMeans::new(2).mini_batch(MOST).fit(&data),
        KMedoids::new(MOST).fit(&data),
        GaussianMixture::new(MOST).fit(&data),
        Hierarchical::new(Linkage::Ward).clusters(MOST).fit(&data),
        ChooseClusters::by_silhouette(2..MOST, KMeans::new).fit(&data),
        Pca::new(MOST).fit(&data),
        TruncatedSvd::new(MOST).fit(&data),
        Nmf::new(MOST).fit(&data),
        Polynomial::degree(MOST).fit(&data),
        Discretize::equal_frequency(MOST).fit(&data),
        FeatureFilter::chi_squared().bins(MOST).fit(&data),
        WordCounts::new().hashed(MOST).fit(&texts),
        WordCounts::new().ngrams(1..=MOST).fit(&texts),
        KFold::new(2).repeats(MOST).split(&data),
        HoldOut::new(0.5).repeats(MOST).split(&data),
        GridSearch::random(MOST, 0, |_| Knn::new(1)).fit(&data),
        bias_variance(&Knn::new(1), &data, MOST, 0),
        learning_curve(&Knn::new(1), &data, KFold::new(2), Accuracy, Sizes::Steps(MOST)),
        permutation_importance(&Knn::new(1).fit(&data).unwrap(), &data, Accuracy, MOST, 0),
    };
    for (job, error) in outcomes {
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::Setting), "{job}");
    }
    assert!(KFold::new(MOST).split(&data).is_err() && TimeOrdered::new(MOST).split(&data).is_err());
}

#[test]
fn the_greatest_limits_allocate_only_what_is_used() {
    const MOST: usize = usize::MAX;
    let data = noise(40, 3, 2);
    let outcomes = outcomes! {
        DecisionTree::new().max_depth(MOST).min_leaf(MOST).fit(&data),
        RandomForest::new().trees(2).columns_per_split(MOST).fit(&data),
        GradientBoosting::new().min_leaf(MOST).early_stopping(MOST).fit(&data),
        LogisticRegression::new().max_iter(MOST).fit(&data),
        Lasso::new(0.1).max_iter(MOST).fit(&data),
        Svm::rbf().max_iter(MOST).cache_megabytes(MOST).fit(&data),
        Svm::linear().max_iter(MOST).fit(&data),
        Mlp::new([2]).batch_size(MOST).epochs(MOST).tolerance(1.0).fit(&data),
        LdaProjection::new().components(MOST).fit(&data),
        KMeans::new(2).max_iter(MOST).fit(&data),
        KMedoids::new(2).max_iter(MOST).fit(&data),
        GaussianMixture::new(2).max_iter(MOST).fit(&data),
        Dbscan::new(1.0).min_points(MOST).fit(&data),
        Nmf::new(2).max_iter(MOST).fit(&data),
        FeatureFilter::mrmr(MOST).fit(&data),
        FeatureFilter::relief_f(ReliefF::new().neighbors(MOST).sample(MOST)).fit(&data),
        ForwardSelection::new(Knn::new(1)).keep(MOST).fit(&data),
        GridSearch::new([1, 3].map(Knn::new)).halving(MOST).fit(&data),
        TimeOrdered::new(2).window(MOST).split(&data),
    };
    for (job, error) in outcomes {
        assert!(error.is_none(), "{job}: {error:?}");
    }
}

#[test]
fn a_copy_of_repeated_rows_is_refused() {
    let dense = noise(2, 100, 2);
    let repeated = |data: &Dataset| within(64, data).select_rows([0, 1].repeat(500)).unwrap();
    assert_sized(outcomes! {
        repeated(&dense).matrix(),
        repeated(&as_sparse(&dense)).matrix(),
        Standardize::new().fit(&repeated(&dense)),
    });
}

/// The rows of `data` in batches of `size`.
fn in_batches(data: &Dataset, size: usize, kibibytes: u64) -> Source {
    let data = data.clone();
    let batch =
        |data: &Dataset, first: usize, size: usize| data.select_rows((first..data.n_rows()).take(size));
    let open =
        move || Ok(Vec::from_iter((0..data.n_rows()).step_by(size).map(|first| batch(&data, first, size))));
    Source::from_batches(open).with_monitor(Monitor::new().memory_limit(kibibytes << 10))
}

#[test]
fn what_passes_add_up_is_refused() {
    let (wide, long) = (in_batches(&noise(40, 60, 2), 40, 300), in_batches(&noise(4000, 2, 2), 40, 300));
    let folds = Column::categorical((0..40).map(|row| row % 10));
    let folded = in_batches(&noise(40, 60, 2).with_column("fold", folds).unwrap(), 40, 300);
    assert!(Ridge::new(1.0).fit_in_passes(&wide).is_ok());
    assert_sized(outcomes! {
        RobustScale::new().fit_in_passes(&wide),
        RandomForest::new().trees(2000).fit_in_passes(&long),
        cross_validate_in_passes(&Ridge::new(1.0), &folded, FoldColumn::new("fold")),
    });
}

#[test]
fn a_search_in_passes_is_refused_whole_or_not_at_all() {
    let folds = Column::categorical((0..80).map(|row| row % 2));
    let data = noise(80, 30, 2).with_column("fold", folds).unwrap();
    let candidates = (23..=30).map(|count| Pipeline::new(Pca::new(count)).then(Ridge::new(1.0)));
    let search = GridSearch::new(candidates).folds(FoldColumn::new("fold"));
    let is_whole = |kibibytes: u64| match search.fit_in_passes(&in_batches(&data, 80, kibibytes)) {
        Ok(found) => {
            assert!(found.results().iter().all(|result| result.score.is_ok()), "within {kibibytes} KiB");
            true
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
            false
        }
    };
    let outcomes = Vec::from_iter((1..=10).map(|step| is_whole(100 * step)));
    assert!(outcomes.is_sorted() && !outcomes[0] && outcomes[9], "{outcomes:?}");
}

#[test]
fn batches_that_each_bring_new_classes_and_categories_are_refused() {
    // Each batch alone needs little, but the table of all classes and categories is their product.
    let classes = Dataset::from_columns([("id", Column::categorical(vec!["a"; 60_000]))]).unwrap();
    let categories = Dataset::from_columns([("id", Column::categorical(0..20_000))]).unwrap();
    let classes = classes.with_labels((0..60_000).map(|row| row / 2)).unwrap();
    let gather = |data: &Dataset| NaiveBayes::new().gather(data).unwrap();
    let others = gather(&categories.with_labels(vec![0; 20_000]).unwrap());
    assert_sized(outcomes! { gather(&classes).merge(&others), });
}
