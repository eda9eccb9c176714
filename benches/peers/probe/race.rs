//! The workloads of the race.

use woodhen::{Result, prelude::*};

use crate::{
    Answer, estimators, functions,
    interfaces::clustering,
    job::{Job, Outcome},
    tables::{Table, label_numbers, lines},
};

pub fn run(job: &Job) -> Answer {
    let forest = || RandomForest::new().trees(job.count("trees"));
    let rbf = |c| Svm::rbf().c(c).gamma(job.number("gamma"));
    match job.word("task") {
        "knn" => time_fit_predict(job, Knn::new(job.count("k")).boxed()),
        "tree" => time_fit(job, DecisionTree::new().unpruned().boxed()),
        "forest-fit" => time_fit(job, forest().boxed()),
        "forest-predict" => {
            let model = forest().fit(&Table::training(job).dataset()?)?;
            Table::read(job, "q").time(job, "fit", &|q| model.predict(q)).map(label_numbers)
        }
        "boosting" => {
            time_fit(job, GradientBoosting::new().rounds(100).learning_rate(0.1).max_leaves(31).boxed())
        }
        "svm-rbf" => time_fit_predict(job, rbf(job.number("c")).boxed()),
        "svm-linear" => time_fit(job, Svm::linear().c(1.0).boxed()),
        "logistic" => {
            let model = labelled(job, &|data| LogisticRegression::new().c(1.0).fit(data))?;
            Ok(model.intercepts().iter().chain(model.coefficients().iter()).copied().collect())
        }
        "naive-bayes" => time_fit_predict(job, NaiveBayes::new().boxed()),
        "lda" => time_fit(job, Lda::new().boxed()),
        "mlp" => time_fit(job, Mlp::new([128]).epochs(5).batch_size(200).boxed()),
        "grid-knn" => time_search(job, &|k| Knn::new(k as usize).boxed()),
        "grid-svm" => time_search(job, &|c| rbf(c).boxed()),
        "forward-selection" => {
            let selection =
                ForwardSelection::new(NaiveBayes::new()).folds(KFold::stratified(5)).keep(job.count("k"));
            Ok(labelled(job, &|data| selection.fit(data))?
                .selected()
                .iter()
                .map(|&column| column as f64)
                .collect())
        }
        "kmeans" => {
            let means = estimators::lloyd(job, job.count("k"))?;
            Ok(unlabelled(job, &|data| means.fit(data))?.centroids().iter().copied().collect())
        }
        "mixture" => {
            let mixture = estimators::mixture(job, job.count("k"));
            let model = unlabelled(job, &|data| mixture.fit(data))?;
            let (weights, means, covariances) = (model.weights(), model.means(), model.covariances());
            Ok(weights.iter().chain(means.iter()).chain(covariances.iter()).copied().collect())
        }
        "hierarchy" => time_clustering(job, estimators::hierarchy(job).boxed()),
        "dbscan" => time_clustering(job, Dbscan::new(0.12).min_points(10).boxed()),
        "pca" => {
            Ok(unlabelled(job, &|data| Pca::new(job.count("k")).fit(data))?.explained_variance().to_vec())
        }
        "nmf" => {
            let model = unlabelled(job, &|data| Nmf::new(16).max_iter(100).tolerance(0.0).fit(data))?;
            let weights = model.transform(&Table::read(job, "x").dataset()?)?.to_array()?;
            Ok(weights.iter().chain(model.components().iter()).copied().collect())
        }
        "standardize" | "equal-frequency" => {
            let step = estimators::transformer(job, job.word("task"))?;
            let output = unlabelled(job, &|data| step.fit_transform(data)?.into_array())?;
            Ok(output.iter().take(1000 * output.ncols()).copied().collect())
        }
        "roc-auc" => {
            let positive: Vec<bool> = job.codes("y").iter().map(|&y| y == 1).collect();
            let scores = job.floats("x");
            job.time("fit", || (), |()| Ok(vec![woodhen::metrics::roc_auc(&positive, &scores)?]))
        }
        "csv" => {
            let data = job.time("fit", || (), |()| Ok(woodhen::io::read(job.input("text.csv"))?))?;
            let numbers = data.drop_columns(["town0", "town1"])?.into_array()?;
            Ok(numbers.columns().into_iter().map(|column| column.sum()).collect())
        }
        "tfidf" => {
            let texts = lines(job, "text.csv");
            let terms =
                job.time("fit", || (), |()| Ok(TfIdf::new().fit_transform(&Dataset::from_texts(texts))?))?;
            Ok(terms.select_rows(0..100)?.to_array()?.rows().into_iter().map(|row| row.sum()).collect())
        }
        _ => functions::run(job),
    }
}

fn labelled<O>(job: &Job, call: &dyn Fn(&Dataset) -> Result<O>) -> Outcome<O> {
    Table::training(job).time(job, "fit", call)
}

fn unlabelled<O>(job: &Job, call: &dyn Fn(&Dataset) -> Result<O>) -> Outcome<O> {
    Table::read(job, "x").time(job, "fit", call)
}

fn time_fit(job: &Job, classifier: BoxedClassifier) -> Answer {
    let model = labelled(job, &|data| classifier.fit(data))?;
    Ok(label_numbers(model.predict(&Table::read(job, "q").dataset()?)?))
}

fn time_fit_predict(job: &Job, classifier: BoxedClassifier) -> Answer {
    let (training, queries) = (Table::training(job), Table::read(job, "q"));
    let run = |(training, queries): (Table, Table)| {
        Ok(classifier.fit(&training.dataset()?)?.predict(&queries.dataset()?)?)
    };
    job.time("fit", || (training.fresh(), queries.fresh()), run).map(label_numbers)
}

fn time_search(job: &Job, candidate: &dyn Fn(f64) -> BoxedClassifier) -> Answer {
    let search = GridSearch::new(job.numbers("grid").map(candidate)).folds(KFold::stratified(5));
    Ok(labelled(job, &|data| search.fit(data))?.mean_scores())
}

fn time_clustering(job: &Job, clusterer: BoxedClusterer) -> Answer {
    Ok(clustering(&unlabelled(job, &|data| clusterer.fit(data))?))
}
