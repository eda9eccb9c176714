//! From a table to a tuned classifier, an honest estimate of it, and a page to send to a colleague.

use std::path::PathBuf;

use clap::Parser;
use woodhen::{BoxedClassifierModel, Kind, Result, eval::GridSearchModel, io, prelude::*};

/// Compares the main classifiers on a table, tunes the best, and writes a report.
#[derive(Parser)]
struct Options {
    /// A table. Without one, the bundled penguins are used.
    file: Option<PathBuf>,
    /// The column to predict: its name, or its position counting from 0.
    #[arg(long)]
    target: Option<String>,
    /// Columns to leave out, separated by commas.
    #[arg(long, value_delimiter = ',')]
    drop: Vec<String>,
    /// Learn from columns that look like IDs too.
    #[arg(long)]
    keep_ids: bool,
    /// Where to write the report.
    #[arg(long, default_value = "woodhen-classify.html")]
    report: PathBuf,
    /// Where to save the model, for the `predict` example.
    #[arg(long)]
    save: Option<PathBuf>,
}

type Search = GridSearchModel<BoxedClassifierModel>;

/// Each kind of learner with the settings worth trying, its default first.
fn families(data: &Dataset) -> Vec<(&'static str, Vec<BoxedClassifier>)> {
    fn after(step: Option<impl Transformer>, learner: impl Classifier) -> BoxedClassifier {
        match step {
            Some(step) => Pipeline::new(step).then(learner).boxed(),
            None => learner.boxed(),
        }
    }
    let has_text = data.non_numeric().any(|(_, kind)| kind == Kind::Text);
    let bayes = if has_text { NaiveBayes::complement() } else { NaiveBayes::new() };
    // Trees take categories and missing cells as they are, and need only their text turned into terms.
    let (terms, numbers) = (|| has_text.then(|| TfIdf::new().min_documents(2)), || Some(Prepare::new()));
    let mut families = vec![
        ("Naive Bayes", vec![after(terms(), bayes)]),
        (
            "Logistic regression",
            grid!(c in [1.0, 0.1, 10.0, 100.0] => after(numbers(), LogisticRegression::new().c(c))),
        ),
        ("Nearest neighbours", grid!(k in [5, 1, 3, 11, 25] => after(numbers(), Knn::new(k)))),
        ("Decision tree", grid!(rows in [1, 5, 20] => after(terms(), DecisionTree::new().min_leaf(rows)))),
        ("Random forest", grid!(rows in [1, 3] => after(terms(), RandomForest::new().min_leaf(rows)))),
        (
            "Gradient boosting",
            grid!(leaves in [31, 7] => after(terms(), GradientBoosting::new().max_leaves(leaves))),
        ),
    ];
    if data.n_rows() <= 10_000 {
        families.push((
            "Support vector machine",
            grid!(c in [1.0, 10.0, 100.0] => after(numbers(), Svm::rbf().c(c))),
        ));
    }
    families
}

/// Small tables need every row tested. Large ones have rows to spare.
fn folds(data: &Dataset) -> std::sync::Arc<dyn Splitter> {
    match data.n_rows() {
        0..2_000 => std::sync::Arc::new(KFold::stratified(5.min(data.n_rows()).max(2))),
        _ => std::sync::Arc::new(HoldOut::stratified(0.25)),
    }
}

fn compare_and_tune(data: &Dataset) -> Result<(Search, Search)> {
    let families = families(data);
    let defaults = families.iter().map(|(name, settings)| (*name, settings[0].clone()));
    let comparison = GridSearch::named(defaults).folds(folds(data)).fit(data)?;
    let tuning = GridSearch::new(families[comparison.best_index()].1.clone()).folds(folds(data)).fit(data)?;
    Ok((comparison, tuning))
}

/// All the choosing as one classifier, so that it can be tested on rows that had no say in it.
#[derive(Clone, Debug)]
struct CompareAndTune;

impl Classifier for CompareAndTune {
    type Model = Search;

    fn fit(&self, data: &Dataset) -> Result<Search> {
        Ok(compare_and_tune(data)?.1)
    }
}

/// Columns that predict the target almost perfectly on their own were often recorded after it.
fn giveaways(data: &Dataset) -> Result<Vec<String>> {
    let texts = data.non_numeric().filter(|(_, kind)| *kind == Kind::Text).map(|(column, _)| column);
    let Ok(ranking) = FeatureFilter::mutual_information().rank(&data.drop_columns(texts)?) else {
        return Ok(vec![]);
    };
    let mut warnings = Vec::new();
    for name in ranking.iter().take(5).map(|feature| feature.name) {
        let alone = cross_validate(&DecisionTree::new(), &data.select_columns([&name])?, folds(data))?;
        if alone.score(Kappa).is_ok_and(|kappa| kappa.value >= 0.95) {
            let accuracy = 100.0 * alone.accuracy();
            warnings.push(format!("{name:?} alone is right about {accuracy:.1}% of the rows. If it gives the answer away, leave it out with --drop."));
        }
    }
    Ok(warnings)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let data = options.file.as_ref().map_or_else(|| Ok(io::datasets::penguins()), io::read)?;
    let data = match options.target.map(|target| (target.parse::<usize>(), target)) {
        Some((Ok(position), name)) if data.names().position(&name).is_err() => data.with_target(position)?,
        Some((_, name)) => data.with_target(name)?,
        None if data.target().is_some() => data,
        None => {
            return Err(woodhen::Error::data(format!(
                "choose a column with --target; there are {:?}",
                data.names()
            )));
        }
    };
    let data = data.drop_columns(&options.drop)?.with_monitor(woodhen::progress_bars());

    let looks_for_ids = !options.keep_ids && !data.is_sparse();
    let summary = data.summary();
    let ids = Vec::from_iter(
        summary
            .columns()
            .take_while(|_| looks_for_ids)
            .filter(|column| column.likely_id)
            .map(|column| column.name),
    );
    let mut warnings = Vec::from_iter(ids.iter().map(|id| {
        format!("{id:?} differs in every row, like an ID, so it was left out. To use it, add --keep-ids.")
    }));
    let data = data.drop_columns(&ids)?;
    warnings.extend(giveaways(&data)?);
    warnings.iter().for_each(|warning| eprintln!("Warning: {warning}"));

    let (comparison, model) = compare_and_tune(&data)?;
    let estimate = cross_validate(&CompareAndTune, &data, folds(&data))?;
    let winner = &comparison.results()[comparison.best_index()].name;
    let verdict = format!(
        "{winner} did best. The scores below are from rows that had no part in choosing or tuning it."
    );
    println!("{data}\n\n{comparison}\n\n{verdict}\n\n{estimate}\n");

    let mut page = Page::new(format!("Predicting {}", estimate.target_name()))
        .text(verdict)
        .warnings(warnings)
        .section(Section::evaluation(&estimate))
        .section(Section::search(&comparison).title("The learners compared"))
        .section(Section::search(&model).title("Tuning the best"));
    if data.n_columns() <= 100 {
        let (train, test) = HoldOut::stratified(0.25).train_test(&data)?;
        let refitted = families(&data)[comparison.best_index()].1[model.best_index()].fit(&train)?;
        page = page.section(Section::importances(&permutation_importance(&refitted, &test, Accuracy, 5, 0)?));
    }
    page.section(Section::data(&data)).save(&options.report)?;
    println!("Wrote {}", options.report.display());
    if let Some(path) = options.save {
        model.save(&path)?;
        println!("Wrote {}", path.display());
    }
    Ok(())
}
