//! linfa, without BLAS.

use linfa::prelude::*;
use linfa_bayes::GaussianNb;
use linfa_clustering::{Dbscan, GaussianMixtureModel, KMeans, KMeansInit};
use linfa_elasticnet::ElasticNet;
use linfa_ensemble::EnsembleLearnerParams;
use linfa_linear::LinearRegression;
use linfa_logistic::{LogisticRegression, MultiLogisticRegression};
use linfa_preprocessing::{linear_scaling::LinearScaler, norm_scaling::NormScaler};
use linfa_reduction::Pca;
use linfa_svm::Svm;
use linfa_trees::{DecisionTree, SplitQuality};
use ndarray::{Array1, Array2, ArrayView1, s};

use crate::{
    Apply, Library,
    job::{Job, Outcome},
    lacks,
};

type X = Array2<f64>;

pub const LIBRARY: Library<X> = Library { matrix, fit, measure };

fn matrix(cells: &[f64], width: usize) -> X {
    X::from_shape_vec((cells.len() / width, width), cells.to_vec()).expect("whole rows")
}

fn classifying(model: impl PredictInplace<X, Array1<usize>> + 'static) -> Apply<X> {
    Box::new(move |x| {
        Ok(Predict::<_, Array1<usize>>::predict(&model, x).iter().map(|&it| it as f64).collect())
    })
}

fn regressing(model: impl PredictInplace<X, Array1<f64>> + 'static) -> Apply<X> {
    Box::new(move |x| Ok(Predict::<_, Array1<f64>>::predict(&model, x).into_raw_vec_and_offset().0))
}

fn row_major(x: X) -> Vec<f64> {
    if x.is_standard_layout() { x.into_raw_vec_and_offset().0 } else { x.into_iter().collect() }
}

fn transforming(model: impl Transformer<X, X> + 'static) -> Apply<X> {
    Box::new(move |x| Ok(row_major(model.transform(x.clone()))))
}

fn fit(job: &Job, x: &X, y: &[f64]) -> Outcome<Apply<X>> {
    let labels = || y.iter().map(|&label| label as usize).collect::<Array1<usize>>();
    let labelled = || DatasetBase::new(x.view(), labels());
    let valued = || DatasetBase::new(x.view(), ArrayView1::from(y));
    let unlabelled = || DatasetBase::from(x.view());
    let tree = || DecisionTree::<f64, usize>::params().min_impurity_decrease(1e-12);
    let k = job.count("classes");
    let means = || KMeans::params(k).n_runs(1).max_n_iterations(job.count("rounds") as u64).tolerance(1e-12);
    Ok(match (job.word("role"), job.word("task")) {
        (_, "bayes") => classifying(GaussianNb::params().fit(&labelled())?),
        (_, "logistic") if k == 2 => {
            classifying(LogisticRegression::default().max_iterations(1000).fit(&labelled())?)
        }
        (_, "logistic") => {
            classifying(MultiLogisticRegression::default().max_iterations(1000).fit(&labelled())?)
        }
        (_, "svm") => {
            let settings = Svm::<f64, bool>::params().pos_neg_weights(1.0, 1.0).eps(1e-3);
            let settings = match job.word("kernel") {
                "linear" => settings.linear_kernel(),
                _ => settings.gaussian_kernel(1.0 / job.number("gamma")),
            };
            let model = settings.fit(&DatasetBase::new(x.clone(), labels().mapv(|label| label == 1)))?;
            Box::new(move |x| Ok(model.predict(x).iter().map(|&positive| f64::from(positive)).collect()))
        }
        ("classifier", "tree") => classifying(tree().fit(&labelled())?),
        (_, "tree-entropy") => classifying(tree().split_quality(SplitQuality::Entropy).fit(&labelled())?),
        (_, "bagging" | "forest") => {
            // Its forest draws columns for each tree and not for each split, so it keeps half of them.
            let (size, share) =
                if job.word("task") == "forest" { (job.count("trees"), 0.5) } else { (10, 1.0) };
            let ensemble = EnsembleLearnerParams::new(tree()).ensemble_size(size).bootstrap_proportion(1.0);
            classifying(ensemble.feature_proportion(share).fit(&DatasetBase::new(x.clone(), labels()))?)
        }
        (_, "least-squares") => regressing(LinearRegression::new().fit(&valued())?),
        (_, "ridge") => regressing(ElasticNet::ridge().penalty(1.0 / y.len() as f64).fit(&valued())?),
        (_, "lasso") => regressing(
            ElasticNet::params()
                .penalty(job.number("alpha"))
                .l1_ratio(job.number("l1_ratio"))
                .fit(&valued())?,
        ),
        (_, "svr") => {
            let settings = Svm::<f64, f64>::params().c_svr(1.0, Some(0.1)).eps(1e-3);
            let data = DatasetBase::new(x.clone(), Array1::from(y.to_vec()));
            regressing(settings.gaussian_kernel(1.0 / job.number("gamma")).fit(&data)?)
        }
        (_, "standardize") => transforming(LinearScaler::standard().fit(&unlabelled())?),
        (_, "min-max") => transforming(LinearScaler::min_max().fit(&unlabelled())?),
        (_, "max-abs") => transforming(LinearScaler::max_abs().fit(&unlabelled())?),
        (_, "unit-length") => transforming(NormScaler::l2()),
        (_, "pca") => {
            let model = Pca::params(job.count("k")).fit(&unlabelled())?;
            Box::new(move |x| Ok(row_major(model.predict(x))))
        }
        (_, "lloyd") => {
            let start = KMeansInit::Precomputed(x.slice(s![..k, ..]).to_owned());
            classifying(means().init_method(start).fit(&unlabelled())?)
        }
        (_, "k-means") => classifying(means().fit(&unlabelled())?),
        // It cannot be given a start, and fails unless it converges.
        (_, "mixture") => classifying(GaussianMixtureModel::params(k).fit(&unlabelled())?),
        (_, "dbscan") => {
            let settings = Dbscan::params(5).tolerance(job.number("radius")).check()?;
            Box::new(move |x| {
                Ok(settings.transform(x).iter().map(|it| it.map_or(-1.0, |it| it as f64)).collect())
            })
        }
        (_, other) => return lacks(other),
    })
}

fn measure(job: &Job) -> Outcome<f64> {
    let task = job.word("task");
    if task == "silhouette" {
        let clusters: Array1<usize> = job.codes("y").into_iter().map(|cluster| cluster as usize).collect();
        let data = DatasetBase::new(matrix(&job.floats("x"), job.shape("x")[1]), clusters);
        return job.time("fit", || (), |()| Ok(data.silhouette_score()?));
    }
    let (truth, predicted) = (Array1::from(job.floats("y")), Array1::from(job.floats("q")));
    let call = |()| match task {
        "mean-squared-error" => Ok(predicted.mean_squared_error(&truth)?),
        "mean-absolute-error" => Ok(predicted.mean_absolute_error(&truth)?),
        "r-squared" => Ok(predicted.r2(&truth)?),
        other => lacks(other),
    };
    job.time("fit", || (), call)
}
