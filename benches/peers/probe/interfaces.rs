//! Times an estimator through each way of calling it; interfaces.py does the same for the peers.

use std::path::Path;

use woodhen::{
    BoxedClassifierModel, BoxedClusterModel, BoxedRegressorModel, BoxedTransformerModel, Matrix, Result,
    cluster::HierarchicalModel, prelude::*, preprocess::NmfModel,
};

use crate::{
    Answer,
    estimators::{self, folds},
    job::{Dealer, Job, Outcome, sampled_rows},
    tables::{SingleRows, Table, class_number, class_numbers, cluster_numbers, fingerprint, label_numbers},
};

/// What the four kinds of model have in common here.
trait Fitted: Model + Sized {
    type Output;

    fn load(path: &Path) -> Result<Self>;
    fn apply(&self, data: &Dataset) -> Result<Self::Output>;
    fn numbers(&self, output: Self::Output) -> Answer;

    /// Times the queries in bulk and, if wanted, after loading. Returns the first answer.
    fn time_queries(&self, job: &Job) -> Answer {
        let queries = Table::read(job, "q");
        let is_supervised = matches!(job.word("role"), "classifier" | "regressor");
        let answer = match Dealer::of(job.shape("q")[0]).filter(|_| is_supervised && queries.is_dense()) {
            None => self.numbers(queries.time(job, "predict", &|data| self.apply(data))?)?,
            Some(mut dealer) => {
                let deal = || queries.reordered(dealer.deal()).fresh();
                let output = job.time("predict", deal, |table| Ok(self.apply(&table.dataset()?)?))?;
                dealer.restored(&self.numbers(output)?)
            }
        };
        job.answer("predict", &answer)?;
        if job.wants("load") {
            let path = job.folder.join("model.woodhen");
            self.save(&path)?;
            let output = queries.time(job, "load", &|data| Self::load(&path)?.apply(data))?;
            job.answer("load", &self.numbers(output)?)?;
        }
        Ok(answer)
    }
}

trait Supervised: Fitted {
    fn time_rows(&self, job: &Job) -> Answer;
}

/// The two scorers have the same methods but no trait in common.
macro_rules! time_scorer {
    ($model:ident, $job:ident) => {{
        let (rows, mut scorer) = (SingleRows::read($job)?, $model.scorer());
        let score = |()| {
            let answers: Result<Vec<_>> = match &rows {
                SingleRows::Dense(rows) => rows.iter().map(|row| scorer.predict(row)).collect(),
                SingleRows::Texts(rows) => rows.iter().map(|&row| scorer.predict(&[row])).collect(),
                SingleRows::Sparse(rows) => rows.iter().map(|row| scorer.sparse(row)).collect(),
            };
            Ok(answers?)
        };
        $job.time("row", || (), score)?
    }};
}

/// Their one difference.
trait SparseScorer<T> {
    fn sparse(&mut self, cells: &[(usize, f64)]) -> Result<T>;
}

impl<'a> SparseScorer<&'a str> for woodhen::ClassScorer<'a> {
    fn sparse(&mut self, cells: &[(usize, f64)]) -> Result<&'a str> {
        Ok(self.classify_sparse(cells)?.0)
    }
}

impl SparseScorer<f64> for woodhen::ValueScorer<'_> {
    fn sparse(&mut self, cells: &[(usize, f64)]) -> Result<f64> {
        self.predict_sparse(cells)
    }
}

impl Fitted for BoxedClassifierModel {
    type Output = Labels;

    fn load(path: &Path) -> Result<Self> {
        woodhen::load_classifier(path)
    }

    fn apply(&self, data: &Dataset) -> Result<Labels> {
        self.predict(data)
    }

    fn numbers(&self, labels: Labels) -> Answer {
        Ok(label_numbers(labels))
    }
}

impl Supervised for BoxedClassifierModel {
    fn time_rows(&self, job: &Job) -> Answer {
        Ok(time_scorer!(self, job).into_iter().map(class_number).collect())
    }
}

impl Fitted for BoxedRegressorModel {
    type Output = Vec<f64>;

    fn load(path: &Path) -> Result<Self> {
        woodhen::load_regressor(path)
    }

    fn apply(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.predict(data)
    }

    fn numbers(&self, values: Vec<f64>) -> Answer {
        Ok(values)
    }
}

impl Supervised for BoxedRegressorModel {
    fn time_rows(&self, job: &Job) -> Answer {
        Ok(time_scorer!(self, job))
    }
}

impl Fitted for BoxedClusterModel {
    type Output = Assignments;

    fn load(path: &Path) -> Result<Self> {
        woodhen::load_clusterer(path)
    }

    fn apply(&self, data: &Dataset) -> Result<Assignments> {
        self.assign(data)
    }

    fn numbers(&self, assignments: Assignments) -> Answer {
        Ok(cluster_numbers(&assignments))
    }
}

/// A step may return a view of its input, so the timed call goes on to one matrix, as the peers give.
fn with_matrix(data: Dataset) -> Result<(Matrix, Dataset)> {
    Ok((data.coded_matrix()?, data))
}

impl Fitted for BoxedTransformerModel {
    type Output = (Matrix, Dataset);

    fn load(path: &Path) -> Result<Self> {
        woodhen::load_transformer(path)
    }

    fn apply(&self, data: &Dataset) -> Result<Self::Output> {
        with_matrix(self.transform(data)?)
    }

    fn numbers(&self, (matrix, data): Self::Output) -> Answer {
        // A factorisation is not unique, so it is judged by the rows that it rebuilds.
        let Some(nmf) = self.find::<NmfModel>() else { return Ok(fingerprint(&matrix)) };
        let rebuilt = nmf.inverse_transform(&data.select_rows(sampled_rows(data.n_rows()))?)?;
        Ok(rebuilt.into_array()?.into_iter().collect())
    }
}

type Call<'a, T> = &'a dyn Fn(&Dataset) -> Result<T>;

fn time_direct(job: &Job, fit: Call<impl Supervised>) -> Outcome {
    let model = Table::training(job).time(job, "fit", fit)?;
    job.answer("fit", &model.time_queries(job)?)?;
    if job.wants("row") { job.answer("row", &model.time_rows(job)?) } else { Ok(()) }
}

/// Times fitting a pipeline and predicting the queries with it.
fn time_pipeline<M: Fitted>(job: &Job, fit: Call<M>) -> Outcome<M> {
    let (training, queries) = (Table::training(job), Table::read(job, "q"));
    let run = |(training, queries): (Table, Table)| {
        let model = fit(&training.dataset()?)?;
        Ok((model.apply(&queries.dataset()?)?, model))
    };
    let (output, model) = job.time("pipeline", || (training.fresh(), queries.fresh()), run)?;
    job.answer("pipeline", &model.numbers(output)?)?;
    Ok(model)
}

fn time_validation(job: &Job, classifier: &BoxedClassifier) -> Outcome {
    let report = Table::training(job).time(job, "cv", &|data| cross_validate(classifier, data, folds()))?;
    job.answer("cv", &class_numbers(report.classes(), report.evidence().predicted()))
}

fn first_step(job: &Job) -> Outcome<Pipeline<BoxedTransformer>> {
    estimators::transformer(job, job.word("first")).map(Pipeline::new)
}

fn wants_direct(job: &Job) -> bool {
    ["fit", "predict", "row", "load"].iter().any(|cell| job.wants(cell))
}

pub fn classifier(job: &Job) -> Outcome {
    let classifier = estimators::classifier(job, job.word("task"))?;
    if wants_direct(job) {
        time_direct(job, &|data| classifier.fit(data))?;
    }
    if job.wants("pipeline") {
        let pipeline = first_step(job)?.then(classifier.clone()).boxed();
        time_pipeline(job, &|data| pipeline.fit(data))?;
    }
    if job.wants("cv") { time_validation(job, &classifier) } else { Ok(()) }
}

pub fn regressor(job: &Job) -> Outcome {
    let regressor = estimators::regressor(job, job.word("task"))?;
    if wants_direct(job) {
        time_direct(job, &|data| regressor.fit(data))?;
    }
    if job.wants("pipeline") {
        let pipeline = first_step(job)?.then(regressor.clone()).boxed();
        time_pipeline(job, &|data| pipeline.fit(data))?;
    }
    if job.wants("cv") {
        let report =
            Table::training(job).time(job, "cv", &|data| cross_validate(&regressor, data, folds()))?;
        job.answer("cv", report.evidence().predicted())?;
    }
    Ok(())
}

pub fn transformer(job: &Job) -> Outcome {
    let step = estimators::transformer(job, job.word("task"))?;
    if wants_direct(job) {
        let training = if job.flag("labelled") { Table::training(job) } else { Table::read(job, "x") };
        let (model, output) = training.time(job, "fit", &|data| {
            let (model, output) = step.fit_and_transform(data)?;
            Ok((model, with_matrix(output)?))
        })?;
        job.answer("fit", &model.numbers(output)?)?;
        model.time_queries(job)?;
    }
    let pipeline = Pipeline::new(step).then(estimators::classifier(job, job.word("then"))?).boxed();
    if job.wants("pipeline") || job.wants("row") {
        let model = time_pipeline(job, &|data| pipeline.fit(data))?;
        job.answer("row", &model.time_rows(job)?)?;
    }
    if job.wants("cv") { time_validation(job, &pipeline) } else { Ok(()) }
}

/// A dendrogram's sorted heights, or else the clusters.
pub fn clustering(model: &BoxedClusterModel) -> Vec<f64> {
    let Some(hierarchy) = model.find::<HierarchicalModel>() else {
        return cluster_numbers(model.assignments());
    };
    let mut heights = hierarchy.dendrogram().to_linkage_matrix().column(2).to_vec();
    heights.sort_by(f64::total_cmp);
    heights
}

pub fn clusterer(job: &Job) -> Outcome {
    let (clusterer, table) = (estimators::clusterer(job, job.word("task"))?, Table::read(job, "x"));
    if wants_direct(job) {
        let model = table.time(job, "fit", &|data| clusterer.fit(data))?;
        job.answer("fit", &clustering(&model))?;
        if job.wants("predict") || job.wants("load") {
            model.time_queries(job)?;
        }
        if job.wants("row") {
            let (rows, mut scorer) = (SingleRows::read(job)?, model.scorer());
            let assign = |()| {
                let clusters: Result<Vec<_>> = match &rows {
                    SingleRows::Dense(rows) => rows.iter().map(|row| scorer.assign(row)).collect(),
                    SingleRows::Texts(rows) => rows.iter().map(|&row| scorer.assign(&[row])).collect(),
                    SingleRows::Sparse(rows) => rows.iter().map(|row| scorer.assign_sparse(row)).collect(),
                };
                Ok(clusters?)
            };
            job.answer("row", &cluster_numbers(&job.time("row", || (), assign)?.into_iter().collect()))?;
        }
    }
    if job.wants("pipeline") {
        let pipeline = first_step(job)?.then(clusterer).boxed();
        job.answer("pipeline", &clustering(&table.time(job, "pipeline", &|data| pipeline.fit(data))?))?;
    }
    Ok(())
}
