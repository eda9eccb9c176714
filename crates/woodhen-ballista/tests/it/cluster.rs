//! Models and scores from a scheduler and two executors, and from one process.

use woodhen::{ndarray::s, prelude::*};
use woodhen_ballista::{connect, datafusion::prelude::SessionContext, embedded, source};
use woodhen_check::assert_close;

use crate::{
    processes::{Cluster, Node},
    tables::{N_PARTS, Stored},
};

const N_ROWS: usize = 4000;

pub fn rows_answered(executor: &Node) -> usize {
    let log = executor.log();
    let counts = log.lines().filter_map(|line| line.split_once("answered for ")?.1.strip_suffix(" rows"));
    counts.map(|count| count.parse::<usize>().unwrap()).sum()
}

async fn exact_models_are_those_of_one_machine(context: &SessionContext) {
    let stored = Stored::new(N_ROWS);
    let file = stored.folder.path().join("model.woodhen");
    let encoded = || Pipeline::new(Impute::mean()).then(Standardize::new()).then(OneHot::new());

    let (data, rows) = stored.with_target(context, "plan").await;
    let classifiers = [
        (NaiveBayes::new().boxed(), 1e-9),
        (encoded().then(Pca::new(5)).then(Lda::new()).boxed(), 1e-9),
        (
            Pipeline::new(Impute::most_frequent())
                .then(MinMax::new())
                .then(MaxAbs::new())
                .then(NaiveBayes::new())
                .boxed(),
            1e-9,
        ),
        (
            Pipeline::new(Prepare::new()).then(LogisticRegression::new().c(0.01).tolerance(1e-14)).boxed(),
            1e-6,
        ),
    ];
    for (recipe, tolerance) in classifiers {
        recipe.fit_in_passes(&rows).unwrap().save(&file).unwrap();
        let (ours, whole) = (woodhen::load_classifier(&file).unwrap(), recipe.fit(&data).unwrap());
        assert!(ours.inputs().same_columns(whole.inputs()) && ours.classes() == whole.classes());
        assert_close(
            ours.predict_proba(&data).unwrap().iter(),
            whole.predict_proba(&data).unwrap().iter(),
            tolerance,
        );
    }

    let start = encoded().fit_transform(&data).unwrap().to_array().unwrap().slice(s![..3, ..]).to_owned();
    let recipe = encoded().then(KMeans::new(3).initial_centroids(start));
    let (ours, whole) = (recipe.fit_in_passes(&rows).unwrap(), recipe.fit(&data).unwrap());
    assert_close(ours.last().centroids(), whole.last().centroids(), 1e-9);
    assert_eq!(ours.last().iterations(), whole.last().iterations());
    ours.save(&file).unwrap();
    assert_eq!(&woodhen::load_clusterer(&file).unwrap().assign(&data).unwrap(), whole.assignments());

    let (data, rows) = stored.with_target(context, "spend").await;
    for recipe in [encoded().then(LeastSquares::new()).boxed(), encoded().then(Ridge::new(50.0)).boxed()] {
        recipe.fit_in_passes(&rows).unwrap().save(&file).unwrap();
        let (ours, whole) = (woodhen::load_regressor(&file).unwrap(), recipe.fit(&data).unwrap());
        assert_close(&ours.predict(&data).unwrap(), &whole.predict(&data).unwrap(), 1e-9);
    }
}

async fn validation_is_that_of_one_machine(context: &SessionContext) {
    let (stored, folds) = (Stored::new(N_ROWS), FoldColumn::hashed("id", 3));
    let rows = source(stored.frame(context).await).unwrap().with_target("plan");
    let data = stored.whole.clone().with_target("plan").unwrap();
    let recipe = |k| {
        Pipeline::new(Impute::mean())
            .then(Standardize::new())
            .then(OneHot::new())
            .then(Pca::new(k))
            .then(Lda::new())
    };

    let (ours, whole) = (
        cross_validate_in_passes(&recipe(2), &rows, &folds).unwrap(),
        cross_validate(&recipe(2), &data, &folds).unwrap(),
    );
    assert_eq!(ours.confusion_matrix(), whole.confusion_matrix());

    let search = GridSearch::new([1, 4, 2].map(recipe)).folds(folds);
    let (ours, whole) = (search.fit_in_passes(&rows).unwrap(), search.fit(&data).unwrap());
    assert_eq!((ours.best_index(), ours.mean_scores()), (1, whole.mean_scores()));
    assert_eq!(
        evaluate_in_passes(&ours, &rows).unwrap().confusion_matrix(),
        evaluate(&whole, &data).unwrap().confusion_matrix()
    );
}

#[tokio::test]
async fn two_executors_share_the_work_and_give_the_models_of_one_machine() {
    let cluster = Cluster::start(2);
    exact_models_are_those_of_one_machine(&connect(&cluster.address).await.unwrap()).await;
    assert!(cluster.executors.iter().all(|executor| rows_answered(executor) > N_ROWS));
}

#[tokio::test]
async fn two_executors_share_the_folds_and_candidates() {
    let cluster = Cluster::start(2);
    validation_is_that_of_one_machine(&connect(&cluster.address).await.unwrap()).await;
    assert!(cluster.executors.iter().all(|executor| rows_answered(executor) > N_ROWS));
}

#[tokio::test]
async fn one_process_gives_the_same() {
    exact_models_are_those_of_one_machine(&embedded()).await;
    validation_is_that_of_one_machine(&embedded()).await;
}

#[tokio::test]
async fn a_forest_has_the_trees_of_every_partition() {
    let (cluster, stored) = (Cluster::start(2), Stored::new(N_ROWS));
    let (data, rows) = stored.with_target(&connect(&cluster.address).await.unwrap(), "plan").await;
    let forest = RandomForest::new().trees(4 * N_PARTS);
    let (ours, whole) = (forest.fit_in_passes(&rows).unwrap(), forest.fit(&data).unwrap());
    assert_eq!(ours.trees().len(), 4 * N_PARTS);
    assert_eq!(ours.to_bytes().unwrap(), forest.fit_in_passes(&rows).unwrap().to_bytes().unwrap());
    let unseen = crate::tables::visits(N_ROWS..2 * N_ROWS);
    let [ours, whole] = [ours, whole].map(|model| evaluate(&model, &unseen).unwrap().accuracy());
    assert!(ours > whole - 0.02 && ours > 0.9, "{ours} against {whole}");
}
