//! Cancelling is heard in the later stages of work too, and not only at its start.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use woodhen::{ErrorKind, Progress, Result, cluster::Profile, prelude::*};

use crate::catalogue::{as_sparse, noise};

/// The data under a monitor that cancels at the first report that meets `when`.
fn cancelled_at(data: &Dataset, when: impl Fn(Progress) -> bool + Send + Sync + 'static) -> Dataset {
    let own = Arc::new(OnceLock::<Monitor>::new());
    let heard = own.clone();
    let monitor =
        Monitor::with_listener(move |now| heard.get().filter(|_| when(now)).map_or((), Monitor::cancel));
    data.clone().with_monitor(own.get_or_init(|| monitor).clone())
}

fn is_cancelled<T>(result: Result<T>) -> bool {
    result.is_err_and(|error| error.kind() == ErrorKind::Cancelled)
}

#[test]
fn factorising_after_the_pass_over_the_rows_stops() {
    let data = noise(60, 12, 3);
    let after = |task: &'static str| cancelled_at(&data, move |now| now.task == task && now.finished);
    assert!(is_cancelled(Lda::new().fit(&after("discriminant analysis"))));
    assert!(is_cancelled(Qda::new().fit(&after("discriminant analysis"))));
    assert!(is_cancelled(LdaProjection::new().fit(&after("discriminant analysis"))));
    assert!(is_cancelled(Lda::new().fit_batches([Ok(after("discriminant analysis"))])));
    assert!(is_cancelled(LeastSquares::new().fit(&after("least squares"))));
    let gathered = cancelled_at(&data, |now| now.task == "measuring covariance" && now.done == now.total);
    assert!(is_cancelled(Pca::variance(0.9).fit(&gathered)));
}

#[test]
fn what_follows_cross_validation_stops() {
    let data = noise(60, 3, 2);
    let after = || cancelled_at(&data, |now| now.task == "cross-validation" && now.finished);
    let report = cross_validate(&NaiveBayes::new(), &after(), HoldOut::new(0.5)).unwrap();
    assert!(is_cancelled(report.interval(Kappa, 0.95)));
    assert!(is_cancelled(KFold::new(2).repeats(9).split(&cancelled(&data))));
    assert!(is_cancelled(HoldOut::new(0.5).repeats(9).split(&cancelled(&data))));
    assert!(is_cancelled(TimeOrdered::new(3).split(&cancelled(&data))));
}

fn cancelled(data: &Dataset) -> Dataset {
    let monitor = Monitor::new();
    monitor.cancel();
    data.clone().with_monitor(monitor)
}

#[test]
fn products_with_fitted_components_stop() {
    let data = noise(40, 6, 2);
    let (pca, nmf) = (Pca::new(3).fit(&data).unwrap(), Nmf::new(3).fit(&data).unwrap());
    assert!(is_cancelled(pca.inverse_transform(&cancelled(&pca.transform(&data).unwrap()))));
    assert!(is_cancelled(nmf.inverse_transform(&cancelled(&nmf.transform(&data).unwrap()))));
}

#[test]
fn iteration_stops_at_its_first_report() {
    let data = noise(300, 4, 3);
    let begun = || cancelled_at(&data, |now| now.done > 0);
    macro_rules! all_stop {
        ($($settings:expr,)*) => {$(
            assert!(is_cancelled($settings.fit(&begun())), "{:?}", $settings);
        )*};
    }
    all_stop! {
        LogisticRegression::new(), Lasso::new(0.001), Svm::rbf(), Svm::linear(), Svr::rbf(), Mlp::new([4]),
        DecisionTree::new(), RandomForest::new(), GradientBoosting::new(), Bagging::new(Knn::new(1)),
        KMeans::new(9), KMeans::new(9).mini_batch(30), KMedoids::new(9), GaussianMixture::new(3), Dbscan::new(0.1),
        Hierarchical::new(Linkage::Single), Hierarchical::new(Linkage::Ward), Hierarchical::new(Linkage::Average),
        Nmf::new(2), Discretize::mdl(), FeatureFilter::relief_f(ReliefF::new()), FeatureFilter::mrmr(2),
        ForwardSelection::new(Knn::new(1)), GridSearch::new([1, 3].map(Knn::new)), Calibrated::platt(Knn::new(3)),
    }
}

/// Runs `work` under a monitor that cancels at check number `last`, and tells how many checks it made.
fn with_checks<T>(data: &Dataset, last: usize, work: impl Fn(&Dataset) -> Result<T>) -> (usize, Result<T>) {
    let checks = Arc::new(AtomicUsize::new(0));
    let counter = checks.clone();
    let monitor = data.monitor().clone().cancel_when(move || counter.fetch_add(1, Relaxed) >= last);
    let outcome = work(&data.clone().with_monitor(monitor));
    (checks.load(Relaxed), outcome)
}

#[test]
fn a_condition_that_held_once_cancels_for_good() {
    let calls = AtomicUsize::new(0);
    let monitor = Monitor::new().cancel_when(move || calls.fetch_add(1, Relaxed) == 1);
    assert_eq!([(); 3].map(|()| monitor.clone().check().is_ok()), [true, false, false]);
}

/// Some stages skip their work once cancelled, and leave the error to a later one.
#[test]
fn cancelling_part_way_gives_neither_a_model_nor_another_error() {
    let dense = noise(600, 3, 3);
    macro_rules! all_stop {
        ($($settings:expr,)*) => {$(
            for data in [&dense, &as_sparse(&dense)] {
                let fit = |data: &Dataset| $settings.fit(data);
                let fresh = || data.clone().with_monitor(Monitor::new());
                let (n_checks, outcome) = with_checks(&fresh(), usize::MAX, fit);
                assert!(outcome.is_ok(), "{:?}", $settings);
                for last in (0..8).map(|eighth| n_checks * eighth / 8).chain([n_checks - 1]) {
                    let (made, outcome) = with_checks(&fresh(), last, fit);
                    assert!(made <= last || is_cancelled(outcome), "{:?} at {last} of {n_checks}", $settings);
                }
            }
        )*};
    }
    all_stop! {
        NaiveBayes::new(), NaiveBayes::bernoulli(), Lda::new(), LogisticRegression::new().max_iter(3),
        Svm::linear().max_iter(3), Svm::rbf().max_iter(20), DecisionTree::new().max_depth(3),
        GradientBoosting::new().rounds(1), KMeans::new(3).max_iter(2), KMedoids::new(2).max_iter(1),
        GaussianMixture::new(2).max_iter(2), Dbscan::new(0.01),
        Nmf::new(2).max_iter(2).zeros_are_missing(true),
        Impute::most_frequent(), RobustScale::new(), Discretize::mdl(), FeatureFilter::anova_f().keep(1),
        Calibrated::isotonic(NaiveBayes::new()), TunedThreshold::new(NaiveBayes::new(), 1, Accuracy),
    }
}

#[test]
fn what_comes_before_the_first_report_checks_as_it_goes() {
    let tall = noise(40_000, 4, 2);
    let (sparse, wide) = (as_sparse(&tall), noise(4, 20_000, 2));
    let texts = Dataset::from_texts(vec!["ab"; 20_000]);
    let (many_classes, bayes) = (noise(8_000, 1, 200), NaiveBayes::multinomial());
    macro_rules! all_check {
        ($($data:expr => $work:expr,)*) => {$(
            let (n_checks, _) = with_checks(&cancelled_at(&$data, |now| now.done > 0), 1000, $work);
            assert!(n_checks > 20, "{} made {n_checks}", stringify!($work));
        )*};
    }
    all_check! {
        wide => |data| data.select_rows([0, 1, 2, 3].repeat(100))?.matrix(),
        sparse => |data| data.select_rows((0..data.n_rows()).rev())?.matrix(),
        sparse => |data| data.select_columns([2, 0])?.watched_blocks(),
        wide => |data| Standardize::new().fit(data),
        wide => |data| FeatureFilter::anova_f().rank(data),
        wide => |data| NaiveBayes::new().fit(data),
        wide => |data| bayes.fit(data),
        sparse => |data| bayes.fit(data),
        wide => |data| Ridge::new(1.0).fit(data),
        sparse => |data| LogisticRegression::new().fit(data),
        tall => |data| Svm::rbf().fit(data),
        many_classes => |data| GradientBoosting::new().max_leaves(2).min_leaf(5000).fit(data),
        sparse => |data| Profile::new(data, &(0..data.n_rows()).map(|_| 0).collect()),
    }
    for step in [
        MaxAbs::new().boxed(),
        Log::one_plus().boxed(),
        UnitLength::new().boxed(),
        Discretize::equal_width(2).boxed(),
    ] {
        let (model, many) =
            (step.fit(&tall).unwrap(), tall.select_rows((0..1 << 20).map(|row| row % 7)).unwrap());
        let many = Dataset::from(many.matrix().unwrap());
        assert!(with_checks(&many, 1000, |data| model.transform(data)).0 > 20, "{step:?}");
    }
    let counts = WordCounts::new().fit(&texts).unwrap();
    assert!(with_checks(&texts, 1000, |data| counts.transform(data)).0 > 20);
}

#[test]
fn the_search_of_one_large_node_checks_as_it_goes() {
    let data = noise(100_000, 1, 2);
    let checks = |tree: DecisionTree| with_checks(&data, usize::MAX, |data| tree.fit(data)).0;
    let stump = DecisionTree::new().unpruned().max_depth(1);
    assert!(checks(stump.clone()) > checks(stump.min_leaf(100_000)) + 20);
}

#[test]
fn conditions_add_up_and_leave_other_clones_alone() {
    let base = Monitor::new();
    assert!(base.clone().cancel_when(|| true).cancel_when(|| false).check().is_err());
    assert!(base.clone().cancel_when(|| false).cancel_when(|| true).check().is_err());
    let later = base.clone().cancel_when(|| false);
    assert!(base.check().is_ok() && later.check().is_ok());
    base.cancel();
    assert!(later.check().is_err());
}
