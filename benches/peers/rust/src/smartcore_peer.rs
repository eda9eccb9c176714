//! smartcore, on its own matrices.

use smartcore::{
    algorithm::neighbour::KNNAlgorithmName,
    api::{Predictor, Transformer, UnsupervisedEstimator},
    cluster::{dbscan::*, kmeans::*},
    decomposition::pca::*,
    ensemble::{extra_trees_regressor::*, random_forest_classifier::*, random_forest_regressor::*},
    linalg::basic::{arrays::Array, matrix::DenseMatrix},
    linear::{elastic_net::*, lasso::*, linear_regression::*, logistic_regression::*, ridge_regression::*},
    metrics::{self, distance::Distances},
    naive_bayes::gaussian::GaussianNB,
    neighbors::{knn_classifier::*, knn_regressor::*},
    preprocessing::numerical::StandardScaler,
    svm::{Kernels, svc::*, svr::*},
    tree::{decision_tree_classifier::*, decision_tree_regressor::*},
};

use crate::{
    Apply, Library,
    job::{Job, Outcome},
    lacks,
};

type X = DenseMatrix<f64>;

pub const LIBRARY: Library<X> = Library {
    matrix: |cells, width| X::new(cells.len() / width, width, cells.to_vec(), false).expect("whole rows"),
    fit,
    measure,
};

fn classifying(model: impl Predictor<X, Vec<u32>> + 'static) -> Apply<X> {
    Box::new(move |x| Ok(model.predict(x)?.into_iter().map(f64::from).collect()))
}

fn regressing(model: impl Predictor<X, Vec<f64>> + 'static) -> Apply<X> {
    Box::new(move |x| Ok(model.predict(x)?))
}

fn transforming(model: impl Transformer<X> + 'static) -> Apply<X> {
    Box::new(move |x| Ok(model.transform(x)?.iterator(0).copied().collect()))
}

/// Its machines borrow their rows and settings for as long as they live.
fn kept<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn fit(job: &Job, x: &X, y: &[f64]) -> Outcome<Apply<X>> {
    let labels = || y.iter().map(|&label| label as u32).collect::<Vec<u32>>();
    let rbf = || Kernels::rbf().with_gamma(job.number("gamma"));
    // Its cover tree pays only on few columns.
    let search = if x.shape().1 <= 4 { KNNAlgorithmName::CoverTree } else { KNNAlgorithmName::LinearSearch };
    let third = x.shape().1.div_ceil(3);
    Ok(match (job.word("role"), job.word("task")) {
        (_, "bayes") => classifying(GaussianNB::fit(x, &labels(), Default::default())?),
        (_, "logistic") => classifying(LogisticRegression::fit(
            x,
            &labels(),
            LogisticRegressionParameters::default().with_alpha(1.0),
        )?),
        (_, "svm") => {
            let kernel = if job.word("kernel") == "linear" { Kernels::linear() } else { rbf() };
            let signs: Vec<i32> = y.iter().map(|&label| 2 * label as i32 - 1).collect();
            let model =
                SVC::fit(kept(x.clone()), kept(signs), kept(SVCParameters::default().with_kernel(kernel)))?;
            Box::new(move |x| Ok(model.predict(x)?.into_iter().map(|sign| f64::from(sign > 0.0)).collect()))
        }
        ("classifier", "knn") => {
            let settings = KNNClassifierParameters::default().with_k(5).with_algorithm(search);
            match job.word("distance") {
                "manhattan" => classifying(KNNClassifier::fit(
                    x,
                    &labels(),
                    settings.with_distance(Distances::manhattan()),
                )?),
                _ => classifying(KNNClassifier::fit(x, &labels(), settings)?),
            }
        }
        ("classifier", "tree") => classifying(DecisionTreeClassifier::fit(x, &labels(), Default::default())?),
        ("classifier", "forest") => {
            let settings =
                RandomForestClassifierParameters::default().with_n_trees(job.count("trees") as u16);
            classifying(RandomForestClassifier::fit(x, &labels(), settings)?)
        }
        ("regressor", task) => {
            let y = &y.to_vec();
            match task {
                "least-squares" => {
                    let settings =
                        LinearRegressionParameters::default().with_solver(LinearRegressionSolverName::QR);
                    regressing(LinearRegression::fit(x, y, settings)?)
                }
                "ridge" => regressing(RidgeRegression::fit(
                    x,
                    y,
                    RidgeRegressionParameters::default().with_normalize(false),
                )?),
                // Its squared error is not halved, so the L1 penalty is doubled.
                "lasso" => match (job.number("alpha"), job.number("l1_ratio")) {
                    (alpha, 1.0) => regressing(Lasso::fit(
                        x,
                        y,
                        LassoParameters::default().with_alpha(2.0 * alpha).with_normalize(false),
                    )?),
                    (alpha, share) => {
                        let settings = ElasticNetParameters::default().with_alpha(alpha * (1.0 + share));
                        let settings =
                            settings.with_l1_ratio(2.0 * share / (1.0 + share)).with_normalize(false);
                        regressing(ElasticNet::fit(x, y, settings)?)
                    }
                },
                "svr" => {
                    let model = SVR::fit(
                        kept(x.clone()),
                        kept(y.clone()),
                        kept(SVRParameters::default().with_kernel(rbf())),
                    )?;
                    Box::new(move |x| Ok(model.predict(x)?))
                }
                "knn" => regressing(KNNRegressor::fit(
                    x,
                    y,
                    KNNRegressorParameters::default().with_k(5).with_algorithm(search),
                )?),
                "tree" => regressing(DecisionTreeRegressor::fit(x, y, Default::default())?),
                "forest" => {
                    let settings =
                        RandomForestRegressorParameters::default().with_n_trees(job.count("trees"));
                    regressing(RandomForestRegressor::fit(x, y, settings.with_m(third))?)
                }
                "extra-trees" => {
                    let settings = ExtraTreesRegressorParameters::default().with_n_trees(job.count("trees"));
                    regressing(ExtraTreesRegressor::fit(x, y, settings.with_m(third))?)
                }
                other => return lacks(other),
            }
        }
        (_, "standardize") => transforming(StandardScaler::<f64>::fit(x, Default::default())?),
        (_, "pca") => transforming(PCA::fit(x, PCAParameters::default().with_n_components(job.count("k")))?),
        (_, "k-means") => {
            let settings =
                KMeansParameters::default().with_k(job.count("classes")).with_max_iter(job.count("rounds"));
            classifying(KMeans::<f64, u32, X, Vec<u32>>::fit(x, settings)?)
        }
        (_, "dbscan") => {
            let settings = DBSCANParameters::default().with_eps(job.number("radius")).with_min_samples(5);
            classifying(DBSCAN::<f64, u32, X, Vec<u32>, _>::fit(x, settings.with_algorithm(search))?)
        }
        (_, other) => return lacks(other),
    })
}

fn measure(job: &Job) -> Outcome<f64> {
    let (truth, predicted) = (job.floats("y"), job.floats("q"));
    let whole = |numbers: &[f64]| numbers.iter().map(|&label| label as u32).collect::<Vec<u32>>();
    let (true_labels, predicted_labels) = (whole(&truth), whole(&predicted));
    let task = job.word("task");
    let scores: Vec<f64> =
        if task == "roc-auc" { job.floats("x").into_iter().skip(1).step_by(2).collect() } else { Vec::new() };
    let call = |()| {
        Ok(match task {
            "accuracy" => metrics::accuracy(&true_labels, &predicted_labels),
            "precision" => metrics::precision(&true_labels, &predicted_labels),
            "recall" => metrics::recall(&true_labels, &predicted_labels),
            "f-score" => metrics::f1(&true_labels, &predicted_labels, 1.0),
            "roc-auc" => metrics::roc_auc_score(&truth, &scores),
            "mean-squared-error" => metrics::mean_squared_error(&truth, &predicted),
            "mean-absolute-error" => metrics::mean_absolute_error(&truth, &predicted),
            "r-squared" => metrics::r2(&truth, &predicted),
            other => return lacks(other),
        })
    };
    job.time("fit", || (), call)
}
