//! Cancelling is heard in the later stages of work too, and not only at its start.

use std::sync::{Arc, OnceLock};

use woodhen::{ErrorKind, Progress, Result, prelude::*};

use crate::catalogue::noise;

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
