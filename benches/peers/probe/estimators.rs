//! The estimator that a job's settings describe.

use woodhen::{
    prelude::*,
    supervised::trees::{ColumnsPerSplit, Criterion, Loss},
};

use crate::{
    job::{FOLDS, Job, Outcome},
    tables::{Table, clusters},
    unknown,
};

/// Consecutive blocks of rows, which every peer can reproduce.
pub fn folds() -> KFold {
    KFold::new(FOLDS).unshuffled()
}

pub fn distance(job: &Job) -> Distance {
    match job.word("distance") {
        "manhattan" => Distance::Manhattan,
        "chebyshev" => Distance::Chebyshev,
        "minkowski" => Distance::Minkowski(job.number("p")),
        "cosine" => Distance::Cosine,
        "hamming" => Distance::Hamming,
        _ => Distance::Euclidean,
    }
}

fn neighbor_weights(job: &Job) -> NeighborWeights {
    if job.flag("weighted") { NeighborWeights::InverseDistance } else { NeighborWeights::Uniform }
}

fn loss(job: &Job) -> Loss {
    if job.flag("absolute") { Loss::Absolute } else { Loss::Squared }
}

/// `Svm` and `Svr` have the same constructors but no trait in common.
macro_rules! machine {
    ($settings:ident, $job:ident) => {
        match $job.word("kernel") {
            "linear" => $settings::linear(),
            "poly" => $settings::polynomial(3).coef0(1.0).gamma($job.number("gamma")),
            "sigmoid" => $settings::sigmoid().gamma($job.number("gamma")),
            _ => $settings::rbf().gamma($job.number("gamma")),
        }
    };
}

pub fn classifier(job: &Job, name: &str) -> Outcome<BoxedClassifier> {
    let inner = || classifier(job, job.word("inner"));
    let tree = || DecisionTree::new().unpruned();
    let depths = || job.numbers("grid").map(|depth| tree().max_depth(depth as usize));
    Ok(match name {
        "majority" => MajorityClass::new().boxed(),
        "bayes" => NaiveBayes::new().boxed(),
        "multinomial" => NaiveBayes::multinomial().boxed(),
        "complement" => NaiveBayes::complement().boxed(),
        "bernoulli" => NaiveBayes::bernoulli().boxed(),
        "lda" => Lda::new().boxed(),
        "lda-shrunk" => Lda::new().shrinkage(Shrinkage::Automatic).boxed(),
        "qda" => Qda::new().boxed(),
        "logistic" => LogisticRegression::new().boxed(),
        "logistic-l1" => LogisticRegression::new().c(job.number("c")).penalty(Penalty::L1).boxed(),
        "logistic-elastic" => {
            LogisticRegression::new().c(job.number("c")).penalty(Penalty::ElasticNet(0.5)).boxed()
        }
        "svm" => machine!(Svm, job).boxed(),
        "knn" => Knn::new(5).distance(distance(job)).weights(neighbor_weights(job)).boxed(),
        "tree" => tree().boxed(),
        "tree-entropy" => tree().criterion(Criterion::Entropy).boxed(),
        "tree-pruned" => DecisionTree::new().cost_complexity(job.number("alpha")).boxed(),
        "forest" => RandomForest::new().trees(job.count("trees")).boxed(),
        "extra-trees" => RandomForest::new().trees(job.count("trees")).extra_trees().boxed(),
        "boosting" => GradientBoosting::new().rounds(job.count("rounds")).min_leaf(20).boxed(),
        "mlp" => Mlp::new([64]).epochs(job.count("epochs")).batch_size(200).boxed(),
        "bagging" => Bagging::new(inner()?).members(10).boxed(),
        "voting" => Voting::new([NaiveBayes::new().boxed(), Lda::new().boxed(), inner()?]).boxed(),
        "platt" => Calibrated::platt(inner()?).folds(folds()).boxed(),
        "isotonic" => Calibrated::isotonic(inner()?).folds(folds()).boxed(),
        "threshold" => TunedThreshold::new(inner()?, 1, BalancedAccuracy).folds(folds()).boxed(),
        "grid-logistic" => GridSearch::new(job.numbers("grid").map(|c| LogisticRegression::new().c(c)))
            .folds(folds())
            .boxed(),
        "grid-tree" => GridSearch::new(depths()).folds(folds()).boxed(),
        "halving" => GridSearch::new(depths()).folds(folds()).halving(3).boxed(),
        _ => return unknown(name),
    })
}

pub fn regressor(job: &Job, name: &str) -> Outcome<BoxedRegressor> {
    let forest = || {
        let columns = ColumnsPerSplit::Count(job.count("columns").div_ceil(3));
        RandomForestRegressor::new().trees(job.count("trees")).columns_per_split(columns)
    };
    Ok(match name {
        "mean" => MeanValue::new().boxed(),
        "least-squares" => LeastSquares::new().boxed(),
        "ridge" => Ridge::new(1.0).boxed(),
        "lasso" => Lasso::new(job.number("alpha")).l1_ratio(job.number("l1_ratio")).boxed(),
        "svr" => machine!(Svr, job).c(1.0).epsilon(0.1).boxed(),
        "knn" => KnnRegressor::new(5).distance(distance(job)).weights(neighbor_weights(job)).boxed(),
        "tree" => DecisionTreeRegressor::new().unpruned().loss(loss(job)).boxed(),
        "forest" => forest().boxed(),
        "extra-trees" => forest().extra_trees().boxed(),
        "boosting" => {
            GradientBoostingRegressor::new().rounds(job.count("rounds")).min_leaf(20).loss(loss(job)).boxed()
        }
        "mlp" => MlpRegressor::new([64]).epochs(job.count("epochs")).batch_size(200).boxed(),
        "grid-ridge" => GridSearch::new(job.numbers("grid").map(Ridge::new)).folds(folds()).boxed(),
        _ => return unknown(name),
    })
}

pub fn transformer(job: &Job, name: &str) -> Outcome<BoxedTransformer> {
    let k = || job.count("k");
    Ok(match name {
        "standardize" => Standardize::new().boxed(),
        "standardize-uncentred" => Standardize::new().center(false).boxed(),
        "min-max" => MinMax::new().boxed(),
        "max-abs" => MaxAbs::new().boxed(),
        "robust-scale" => RobustScale::new().boxed(),
        "unit-length" => UnitLength::new().boxed(),
        "impute-mean" => Impute::mean().boxed(),
        "impute-median" => Impute::median().boxed(),
        "impute-most-frequent" => Impute::most_frequent().boxed(),
        "impute-constant" => Impute::constant(0.0).boxed(),
        "one-hot" => OneHot::new().boxed(),
        "ordinal-encode" => {
            let levels = || (0..job.count("levels")).map(|level| level.to_string());
            (0..job.count("columns")).fold(OrdinalEncode::new(), |step, at| step.order(at, levels())).boxed()
        }
        "target-encode" => TargetEncode::new().boxed(),
        "prepare" => Prepare::new().boxed(),
        "polynomial" => Polynomial::degree(2).boxed(),
        "log" => Log::one_plus().boxed(),
        "equal-width" => Discretize::equal_width(10).boxed(),
        "equal-frequency" => Discretize::equal_frequency(10).boxed(),
        "k-means-bins" => Discretize::k_means(10).boxed(),
        "pca" => Pca::new(k()).boxed(),
        "pca-variance" => Pca::variance(0.9).whiten(true).boxed(),
        "truncated-svd" => TruncatedSvd::new(k()).boxed(),
        "nmf" => Nmf::new(k()).max_iter(job.count("rounds")).tolerance(0.0).boxed(),
        "lda-projection" => LdaProjection::new().boxed(),
        "select-columns" => SelectColumns::keep((0..job.count("columns")).step_by(2)).boxed(),
        "variance" => FeatureFilter::variance().threshold(job.number("threshold")).boxed(),
        "pearson" => FeatureFilter::pearson().keep(k()).boxed(),
        "anova-f" => FeatureFilter::anova_f().keep(k()).boxed(),
        "chi-squared" => FeatureFilter::chi_squared().keep(k()).boxed(),
        "mutual-information" => FeatureFilter::mutual_information().keep(k()).boxed(),
        "forward-selection" => ForwardSelection::new(NaiveBayes::new()).folds(folds()).keep(k()).boxed(),
        "backward-elimination" => {
            BackwardElimination::new(NaiveBayes::new()).folds(folds()).keep(k()).boxed()
        }
        "word-counts" => WordCounts::new().boxed(),
        "hashed-counts" => WordCounts::new().hashed(1 << 16).boxed(),
        "tfidf" => TfIdf::new().boxed(),
        "tfidf-bigrams" => TfIdf::new().ngrams(1..=2).min_documents(2).boxed(),
        _ => return unknown(name),
    })
}

pub fn hierarchy(job: &Job) -> Hierarchical {
    let linkage = match job.word("linkage") {
        "single" => Linkage::Single,
        "complete" => Linkage::Complete,
        "average" => Linkage::Average,
        "weighted" => Linkage::Weighted,
        "centroid" => Linkage::Centroid,
        "median" => Linkage::Median,
        _ => Linkage::Ward,
    };
    Hierarchical::new(linkage).distance(distance(job))
}

/// A fixed number of rounds that start from the first rows.
pub fn lloyd(job: &Job, k: usize) -> Outcome<KMeans> {
    let start = Table::read(job, "x").dataset()?.select_rows(0..k)?.to_array()?;
    Ok(KMeans::new(k).initial_centroids(start).max_iter(job.count("rounds")).tolerance(0.0))
}

/// A fixed number of rounds that start from the job's labels.
pub fn mixture(job: &Job, k: usize) -> GaussianMixture {
    let covariance = match job.word("covariance") {
        "diag" => Covariance::Diagonal,
        "tied" => Covariance::Tied,
        "spherical" => Covariance::Spherical,
        _ => Covariance::Full,
    };
    let mixture =
        GaussianMixture::new(k).covariance(covariance).initial_assignments(clusters(&job.codes("y")));
    mixture.max_iter(job.count("rounds")).tolerance(0.0)
}

pub fn clusterer(job: &Job, name: &str) -> Outcome<BoxedClusterer> {
    let k = job.count("classes");
    Ok(match name {
        "lloyd" => lloyd(job, k)?.boxed(),
        "k-means" => KMeans::new(k).max_iter(job.count("rounds")).tolerance(0.0).boxed(),
        "mini-batch" => KMeans::new(k).mini_batch(1024).boxed(),
        "k-medoids" => KMedoids::new(k).boxed(),
        "mixture" => mixture(job, k).boxed(),
        "hierarchy" => hierarchy(job).boxed(),
        "dbscan" => Dbscan::new(job.number("radius")).distance(distance(job)).boxed(),
        _ => return unknown(name),
    })
}
