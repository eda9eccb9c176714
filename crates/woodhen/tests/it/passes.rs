//! Fitting and evaluating in passes, against the same work on the whole table.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use rayon::prelude::*;
use woodhen::{
    ErrorKind, Loader, Note, Result,
    io::datasets::penguins,
    passes::{Engine, Job},
    prelude::*,
    preprocess::ImputeModel,
    random::scramble,
};
use woodhen_check::assert_close;

/// Sends each job as bytes to two workers, which take turns at the batches.
struct TwoWorkers {
    data: Dataset,
    batch_rows: usize,
    readings: Arc<AtomicUsize>,
}

impl Engine for TwoWorkers {
    fn run(&self, job: Job, _: &Monitor) -> Result<Vec<u8>> {
        self.readings.fetch_add(1, Relaxed);
        let (sent, mut all, n_rows) = (job.to_bytes()?, job.start(), self.data.n_rows());
        for worker in 0..2 {
            let mut answers = Loader::new().catalog().job(&sent)?.start();
            for start in (worker * self.batch_rows..n_rows).step_by(2 * self.batch_rows) {
                answers.add(self.data.select_rows(start..n_rows.min(start + self.batch_rows)));
            }
            all.merge(&answers.to_bytes()?)?;
        }
        all.to_bytes()
    }
}

fn counted_source(data: &Dataset, batch_rows: usize) -> (Source, Arc<AtomicUsize>) {
    let readings = Arc::new(AtomicUsize::new(0));
    (Source::new(TwoWorkers { data: data.clone(), batch_rows, readings: readings.clone() }), readings)
}

fn source(data: &Dataset) -> Source {
    counted_source(data, 50).0
}

/// Sorted by species, with gaps, an ID, and some rows that lack a target.
fn birds() -> Dataset {
    let birds = penguins();
    let species = birds
        .target()
        .unwrap()
        .iter()
        .enumerate()
        .map(|(row, name)| if row % 50 == 7 { Value::Missing } else { name });
    let species = Column::categorical(species);
    let ids = Column::numeric((0..birds.n_rows()).map(|row| row as f64));
    birds.with_column("id", ids).unwrap().with_target_column("species", species).unwrap()
}

fn features() -> Dataset {
    birds().drop_columns(["id"]).unwrap()
}

fn masses() -> Dataset {
    let birds = birds();
    let mass = birds.names().iter().find(|name| name.contains("mass")).unwrap().into_owned();
    birds.with_target(mass.as_str()).unwrap()
}

#[test]
fn pipelines_give_the_model_of_the_whole_table_and_load_as_usual() {
    let data = features();
    let exact = LogisticRegression::new().tolerance(1e-14);
    let recipes = [
        Pipeline::new(Prepare::new()).then(exact.clone()).boxed(),
        Pipeline::new(Impute::mean().category("Absent").flags(true))
            .then(OneHot::new().drop_first(true))
            .then(MinMax::new())
            .then(exact)
            .boxed(),
        Pipeline::new(Impute::most_frequent())
            .then(RobustScale::new())
            .then(OneHot::new())
            .then(Pca::new(4))
            .then(Lda::new())
            .boxed(),
        Pipeline::new(Impute::mean().category("Absent").on(["sex"]))
            .then(MaxAbs::new())
            .then(NaiveBayes::new())
            .boxed(),
        NaiveBayes::new().boxed(),
    ];
    for recipe in recipes {
        let (whole, ours) = (recipe.fit(&data).unwrap(), recipe.fit_in_passes(&source(&data)).unwrap());
        let ours = Loader::new().load_bytes(&ours.to_bytes().unwrap()).unwrap().into_classifier().unwrap();
        assert_close(
            ours.predict_proba(&data).unwrap().iter(),
            whole.predict_proba(&data).unwrap().iter(),
            1e-6,
        );
        assert!(ours.inputs().same_columns(whole.inputs()), "{recipe:?}");
        assert_eq!(ours.notes(), [Note::MissingTargets { rows: 7 }]);
        let names = |model: &dyn Model| {
            Vec::from_iter(model.parts()[0].parts().iter().map(|part| part.inputs().names().to_vec()))
        };
        assert_eq!(names(&ours), names(&whole));
    }
}

#[test]
fn each_step_that_needs_no_iterations_reads_the_rows_once() {
    let (rows, readings) = counted_source(&masses(), 50);
    let recipe = Pipeline::new(Impute::mean())
        .then(Standardize::new())
        .then(OneHot::new())
        .then(Pca::new(3))
        .then(Ridge::new(1.0));
    let (whole, ours) = (recipe.fit(&masses()).unwrap(), recipe.fit_in_passes(&rows).unwrap());
    assert_close(&ours.predict(&masses()).unwrap(), &whole.predict(&masses()).unwrap(), 1e-10);
    assert_eq!(readings.load(Relaxed), 5);
}

#[test]
fn quantiles_are_exact_on_any_values() {
    let uniform =
        |row: usize, seed: u64| (scramble(row as u64 ^ seed << 32) >> 11) as f64 / (1_u64 << 53) as f64;
    for (seed, n_rows) in [1, 2, 3, 10, 501, 6000].into_iter().enumerate() {
        let column = |shape: &dyn Fn(f64) -> f64| {
            Column::numeric((0..n_rows).map(|row| shape(uniform(row, seed as u64))))
        };
        let data = Dataset::from_columns([
            ("even", column(&|u| u - 0.5)),
            ("ties", column(&|u| (u * 4.0).floor())),
            ("every size", column(&|u| (u - 0.5).signum() * (2500.0 * (u - 0.5).abs() - 700.0).exp())),
            ("far and narrow", column(&|u| 1e15 + (u * 50.0).floor() / 8.0)),
            ("gaps", column(&|u| if u < 0.6 { f64::NAN } else { 1.0 / (1.0 - u) })),
        ])
        .unwrap();
        let weights = |unit: f64| {
            data.clone().with_weights((0..n_rows).map(|row| unit * (1 + row % 3) as f64)).unwrap()
        };
        for data in [data.clone(), weights(1.0), weights(0.25)] {
            let (rows, scale) = (counted_source(&data, 400).0, RobustScale::new().quantiles(0.1, 1.0));
            let (whole, ours) = (scale.fit(&data).unwrap(), scale.fit_in_passes(&rows).unwrap());
            let filled = Impute::median().fit_in_passes(&rows).unwrap();
            for column in 0..data.n_columns() {
                let median = whole.center(column).unwrap();
                assert_eq!(
                    (ours.center(column).unwrap(), ImputeModel::fill(&filled, column).unwrap()),
                    (median, median.into())
                );
                assert_close([&ours.scale(column).unwrap()], [&whole.scale(column).unwrap()], 1e-12);
            }
        }
    }
}

#[test]
fn cross_validation_counts_what_it_does_in_memory() {
    let (folds, recipe) = (FoldColumn::hashed("id", 4), Pipeline::new(Prepare::new()).then(Lda::new()));
    let whole = cross_validate(&recipe, &birds(), &folds).unwrap();
    let ours = cross_validate_in_passes(&recipe, &source(&birds()), &folds).unwrap();
    assert_eq!(ours.confusion_matrix(), whole.confusion_matrix());
    assert_eq!(ours.score(Kappa).unwrap(), whole.score(Kappa).unwrap());
    assert_eq!((ours.notes(), ours.n_rows()), (whole.notes(), 337));
    assert!(ours.to_string().starts_with("Cross-validated on 337 rows in 4 folds"));
    assert_eq!(ours.score(RocAuc::of("Adelie")).unwrap_err().kind(), ErrorKind::Unsupported);

    let data = masses().drop_columns(["id"]).unwrap();
    let (folds, recipe) = (FoldColumn::new("island"), Pipeline::new(Prepare::new()).then(Ridge::new(1.0)));
    let whole = cross_validate(&recipe, &data, &folds).unwrap();
    let ours = cross_validate_in_passes(&recipe, &source(&data), &folds).unwrap();
    let metrics: [&dyn Metric<_>; 4] = [&Rmse, &MeanSquaredError, &MeanAbsoluteError, &RSquared];
    for metric in metrics {
        let (ours, whole) = (ours.score(metric).unwrap(), whole.score(metric).unwrap());
        assert_close(
            ours.folds.iter().flatten().chain([&ours.value]),
            whole.folds.iter().flatten().chain([&whole.value]),
            1e-9,
        );
    }
}

#[test]
fn any_saved_model_is_evaluated() {
    let model = Pipeline::new(Prepare::new())
        .then(Svm::rbf())
        .fit(&features().select_rows(100..300).unwrap())
        .unwrap();
    let unlabelled =
        features().with_column("species", features().target().unwrap().clone()).unwrap().without_target();
    let (ours, whole) =
        (evaluate_in_passes(&model, &source(&unlabelled)).unwrap(), evaluate(&model, &unlabelled).unwrap());
    assert_eq!((ours.confusion_matrix(), ours.notes()), (whole.confusion_matrix(), whole.notes()));
}

#[test]
fn a_search_shares_each_reading_and_survives_a_bad_candidate() {
    let candidates = grid!(alpha in [1000.0, -1.0, 0.1, 30.0] => Pipeline::new(Impute::mean()).then(OneHot::new()).then(Ridge::new(alpha)));
    let search = GridSearch::new(candidates).folds(FoldColumn::hashed("id", 20));
    let (rows, readings) = counted_source(&masses(), 200);
    let (whole, ours) = (search.fit(&masses()).unwrap(), search.fit_in_passes(&rows).unwrap());
    assert_eq!((ours.best_index(), ours.notes()), (whole.best_index(), whole.notes()));
    let scored = |scores: Vec<f64>| Vec::from_iter(scores.into_iter().filter(|score| !score.is_nan()));
    assert_close(&scored(ours.mean_scores()), &scored(whole.mean_scores()), 1e-9);
    assert_close(&ours.predict(&masses()).unwrap(), &whole.predict(&masses()).unwrap(), 1e-9);
    // The 80 fits and tests go in two waves of four readings, between listing the folds and refitting.
    assert!(readings.load(Relaxed) <= 1 + 2 * 4 + 3, "{readings:?}");
}

#[test]
fn searches_nest_and_run_inside_a_busy_pool() {
    let data = birds().with_column("inner", Column::numeric((0..344).map(|row| f64::from(row % 2)))).unwrap();
    let search = GridSearch::new([1.0, 50.0].map(|smoothing| NaiveBayes::new().smoothing(smoothing)))
        .folds(FoldColumn::new("inner"));
    let whole = cross_validate(&search, &data, FoldColumn::hashed("id", 3)).unwrap().confusion_matrix();
    (0..2 * rayon::current_num_threads()).into_par_iter().for_each(|_| {
        let ours = cross_validate_in_passes(&search, &source(&data), FoldColumn::hashed("id", 3)).unwrap();
        assert_eq!(ours.confusion_matrix(), whole);
    });
}

#[test]
fn a_forest_merges_the_trees_of_parts_that_are_like_the_whole() {
    let (sorted, forest) = (features(), RandomForest::new().trees(30));
    let shuffled = sorted.select_rows((0..344).map(|row| row * 101 % 344)).unwrap();
    let model = forest.fit_in_passes(&counted_source(&shuffled, 115).0).unwrap();
    assert!(model.trees().len() == 30 && evaluate(&model, &sorted).unwrap().accuracy() > 0.97);
    let many_parts = RandomForest::new().trees(3).fit_in_passes(&counted_source(&shuffled, 49).0).unwrap();
    assert_eq!(many_parts.trees().len(), 3);
    let one_part = forest.fit_in_passes(&counted_source(&sorted, 344).0).unwrap();
    assert_eq!(one_part.to_bytes().unwrap(), forest.fit(&sorted).unwrap().to_bytes().unwrap());
    let refusal = forest.fit_in_passes(&counted_source(&sorted, 115).0).unwrap_err();
    assert!(refusal.to_string().contains("random order"), "{refusal}");

    let sorted = masses().drop_columns(["id"]).unwrap();
    let shuffled = sorted.select_rows((0..344).map(|row| row * 101 % 344)).unwrap();
    let model = RandomForestRegressor::new().trees(30).fit_in_passes(&source(&shuffled)).unwrap();
    assert!(evaluate(&model, &sorted).unwrap().score(RSquared).unwrap().value > 0.8);
}

#[test]
fn categories_that_spell_one_number_stay_apart() {
    let versions = || Column::categorical(["1.1", "1.2", "1.9", "1.10"]);
    let data = Dataset::from_columns([("version", versions())])
        .unwrap()
        .with_target_column("again", versions())
        .unwrap();
    let rows = counted_source(&data, 2).0;
    assert_eq!(OneHot::new().fit_in_passes(&rows).unwrap().transform(&data).unwrap().n_columns(), 4);
    let model = NaiveBayes::new().fit_in_passes(&rows).unwrap();
    assert_eq!(model.predict(&data).unwrap(), ["1.1", "1.2", "1.9", "1.10"]);
}

#[test]
fn a_pipeline_that_ends_in_a_search_scores_one_row() {
    let search = GridSearch::new([NaiveBayes::new()]).folds(FoldColumn::hashed("id", 2));
    let (data, recipe) = (birds(), Pipeline::new(Impute::mean()).then(search));
    let model = recipe.fit_in_passes(&source(&data)).unwrap();
    let columns = Vec::from_iter((0..data.n_columns()).map(|column| data.column(column).unwrap()));
    let row = Vec::from_iter(columns.iter().map(|cells| cells.get(200)));
    assert_eq!(model.scorer().predict(&row).unwrap(), &model.predict(&data).unwrap()[200]);
}

#[test]
fn mistakes_are_named() {
    let grouped = source(&birds().with_groups((0..344).map(|row| row % 9)).unwrap());
    let error =
        cross_validate_in_passes(&NaiveBayes::new(), &grouped, FoldColumn::hashed("id", 3)).unwrap_err();
    assert!(error.message().starts_with("groups cannot"), "{error}");
    let rows = source(&birds());
    let error = NaiveBayes::new().fit_in_passes(&rows.clone().with_target("specie")).unwrap_err();
    assert_eq!((error.kind(), error.column()), (ErrorKind::Columns, Some("specie")));
    let error = Pipeline::new(Prepare::new()).then(Knn::new(3)).fit_in_passes(&rows).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.message().starts_with("`Knn` needs"), "{error}");
    let error = Lda::new().fit_in_passes(&rows.select_columns([1])).unwrap_err();
    assert!(error.message().contains("in its batch"), "{error}");
    let error = cross_validate_in_passes(&NaiveBayes::new(), &rows, KFold::new(3)).unwrap_err();
    assert!(error.message().contains("FoldColumn::hashed"), "{error}");
    let empty = Source::from_batches(|| Ok([]));
    assert!(Standardize::new().fit_in_passes(&empty).unwrap_err().message().contains("no rows"));
    let unlike = [birds(), features()];
    let error =
        OneHot::new().fit_in_passes(&Source::from_batches(move || Ok(unlike.clone().map(Ok)))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Columns);
}

#[test]
fn cancelling_stops_every_fold() {
    let monitor = Arc::new(std::sync::OnceLock::<Monitor>::new());
    let heard = Arc::downgrade(&monitor);
    let cancel = move |now: woodhen::Progress| {
        if now.task == "logistic regression" && now.done == 2 {
            heard.upgrade().iter().filter_map(|monitor| monitor.get()).for_each(Monitor::cancel);
        }
    };
    let rows = source(&birds()).with_monitor(monitor.get_or_init(|| Monitor::with_listener(cancel)).clone());
    let recipe = Pipeline::new(Prepare::new()).then(LogisticRegression::new());
    let error = cross_validate_in_passes(&recipe, &rows, FoldColumn::hashed("id", 3)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}
