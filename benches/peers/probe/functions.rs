//! What is called in one way only: metrics, diagnosis, files and crowds.

use woodhen::{
    Levels, Result,
    crowd::{Aggregator, Answers, DawidSkene, GoldWeighted, MajorityVote},
    eval::{ClassEvidence, Curve, friedman},
    metrics,
    prelude::*,
    role::Classify,
};

use crate::{
    Answer, batches,
    estimators::{self, distance, folds},
    files,
    job::Job,
    tables::{Table, class_number, clusters},
    unknown,
};

pub fn run(job: &Job) -> Answer {
    match job.word("task") {
        "accuracy" => of_slices(job, Job::codes, metrics::accuracy),
        "zero-one-loss" => of_labels(job, &score(&ZeroOneLoss)),
        "balanced-accuracy" => of_labels(job, &score(&BalancedAccuracy)),
        "kappa" => of_labels(job, &score(&Kappa)),
        "matthews" => of_labels(job, &score(&Matthews)),
        "precision" => of_labels(job, &score(&Precision::of(1))),
        "recall" => of_labels(job, &score(&Recall::of(1))),
        "specificity" => of_labels(job, &score(&Specificity::of(1))),
        "f-score" => of_labels(job, &score(&FScore::macro_average())),
        "confusion-matrix" => {
            of_labels(job, &|it| Ok(it.confusion_matrix().to_array()?.into_iter().collect()))
        }
        "log-loss" => of_probabilities(job, &score(&LogLoss)),
        "brier" => of_probabilities(job, &score(&Brier)),
        "roc-auc" => of_probabilities(job, &score(&RocAuc::of(1))),
        "roc-auc-macro" => of_probabilities(job, &score(&RocAuc::macro_average())),
        "roc-auc-pairs" => of_probabilities(job, &score(&RocAuc::one_vs_one())),
        "average-precision" => of_probabilities(job, &score(&AveragePrecision::of(1))),
        "roc-curve" => of_probabilities(job, &|it| {
            Ok(vec![it.roc_curve("1")?.points.iter().map(|point| point.true_positive_rate).sum()])
        }),
        "precision-recall-curve" => of_probabilities(job, &|it| {
            Ok(vec![it.precision_recall_curve("1")?.points.iter().map(|point| point.recall).sum()])
        }),
        "calibration-curve" => of_probabilities(job, &|it| {
            Ok(it.calibration_curve("1", 10)?.bins.iter().map(|bin| bin.observed).collect())
        }),
        "mean-squared-error" => of_slices(job, Job::floats, metrics::mean_squared_error),
        "rmse" => of_slices(job, Job::floats, metrics::rmse),
        "mean-absolute-error" => of_slices(job, Job::floats, metrics::mean_absolute_error),
        "r-squared" => of_slices(job, Job::floats, metrics::r_squared),
        "adjusted-rand" => of_partitions(job, metrics::adjusted_rand),
        "mutual-information" => of_partitions(job, metrics::normalized_mutual_information),
        "silhouette" => {
            of_clusters(job, &|data, clusters| metrics::silhouette_by(data, clusters, distance(job)))
        }
        "calinski-harabasz" => of_clusters(job, &metrics::calinski_harabasz),
        "davies-bouldin" => of_clusters(job, &metrics::davies_bouldin),
        "friedman" => {
            let merits: Vec<Vec<f64>> = job.floats("x").chunks(job.shape("x")[1]).map(Vec::from).collect();
            Ok(vec![job.time("fit", || (), |()| Ok(friedman(&merits)?))?.statistic])
        }
        "permutation-importance" => importances(job),
        "learning-curve" => {
            let (learner, rows) = (estimators::classifier(job, job.word("inner"))?, job.shape("x")[0]);
            let sizes = [rows / 5, 2 * rows / 5, 4 * rows / 5];
            test_scores(job, &|data| learning_curve(&learner, data, folds(), Accuracy, sizes))
        }
        "validation-curve" => test_scores(job, &|data| {
            let candidates = job.numbers("grid").map(|c| (c, LogisticRegression::new().c(c)));
            validation_curve("c", candidates, data, folds(), Accuracy)
        }),
        "tree-shap" => {
            let boosting = GradientBoostingRegressor::new().rounds(job.count("rounds")).min_leaf(20);
            let model = boosting.fit(&Table::training(job).dataset()?)?;
            Ok(Table::read(job, "q").time(job, "fit", &|data| model.explain(data))?.mean_sizes())
        }
        "read" => files::read(job),
        "read-batches" => files::read_batches(job),
        #[cfg(feature = "formats")]
        "read-parquet" => files::read_parquet(job),
        "write" => files::write(job),
        "fit-in-batches" => batches::fit(job),
        "majority-vote" => aggregate(job, &MajorityVote::new()),
        "gold-weighted" => aggregate(job, &GoldWeighted::new(job.codes("q").into_iter().enumerate())),
        "dawid-skene" => aggregate(job, &DawidSkene::new().max_iter(job.count("rounds")).tolerance(0.0)),
        "one-coin" => aggregate(job, &DawidSkene::one_coin().max_iter(job.count("rounds")).tolerance(0.0)),
        other => unknown(other),
    }
}

type Measure<'a> = &'a dyn Fn(&ClassEvidence) -> Result<Vec<f64>>;

fn score(metric: &dyn Metric<Classify>) -> impl Fn(&ClassEvidence) -> Result<Vec<f64>> {
    move |evidence| Ok(vec![evidence.score(metric)?])
}

fn of_labels(job: &Job, measure: Measure) -> Answer {
    let (truth, predicted) = (job.codes("y"), job.codes("q"));
    job.time("fit", || (), |()| Ok(measure(&Truth::labels(&truth)?.predicted(&predicted)?)?))
}

fn of_probabilities(job: &Job, measure: Measure) -> Answer {
    let classes = Levels::new((0..job.shape("x")[1]).map(|class| class.to_string()))?;
    let (truth, probabilities) = (job.codes("y"), Probabilities::from_rows(classes, job.floats("x"))?);
    job.time("fit", || (), |()| Ok(measure(&Truth::labels(&truth)?.probabilities(&probabilities)?)?))
}

/// Metrics that are also functions of two slices are called so, as the peers' are.
fn of_slices<T>(job: &Job, read: fn(&Job, &str) -> Vec<T>, metric: fn(&[T], &[T]) -> Result<f64>) -> Answer {
    let (truth, predicted) = (read(job, "y"), read(job, "q"));
    Ok(vec![job.time("fit", || (), |()| Ok(metric(&truth, &predicted)?))?])
}

fn of_partitions(job: &Job, measure: fn(&Assignments, &Assignments) -> Result<f64>) -> Answer {
    let (truth, found) = (job.codes("y"), job.codes("q"));
    job.time("fit", || (), |()| Ok(vec![measure(&clusters(&truth), &clusters(&found))?]))
}

fn of_clusters(job: &Job, measure: &dyn Fn(&Dataset, &Assignments) -> Result<f64>) -> Answer {
    let found = job.codes("y");
    Table::read(job, "x").time(job, "fit", &|data| Ok(vec![measure(data, &clusters(&found))?]))
}

fn importances(job: &Job) -> Answer {
    let model = estimators::classifier(job, job.word("inner"))?.fit(&Table::training(job).dataset()?)?;
    let found = Table::training(job)
        .time(job, "fit", &|data| permutation_importance(&model, data, Accuracy, 3, 0))?;
    let mut drops: Vec<f64> = found.columns.iter().map(|column| column.worsening).collect();
    drops.sort_by(f64::total_cmp);
    Ok(drops)
}

fn test_scores(job: &Job, curve: &dyn Fn(&Dataset) -> Result<Curve>) -> Answer {
    Ok(Table::training(job).time(job, "fit", curve)?.points.iter().map(|point| point.test.value).collect())
}

pub fn aggregate(job: &Job, method: &dyn Aggregator) -> Answer {
    let triples = job.codes("y");
    let answers = || Answers::from_triples(triples.chunks(3).map(|t| (t[0], t[1], t[2])));
    let consensus = job.time("fit", || (), |()| Ok(method.aggregate(&answers()?)?))?;
    let items = 0..=triples.iter().step_by(3).copied().max().expect("answers");
    Ok(items.map(|item| class_number(consensus.label_of(&item.to_string()).expect("a label"))).collect())
}
