//! Laws about what each role promises.

use std::sync::Mutex;

use woodhen_core::{
    AnyModel, Assigner, Classification, ClassifierModel, ClusterModel, Column, Dataset, KFold, LeaveOneOut,
    Model, Probabilities, RegressorModel, Result, Row, Schema, Splitter, Transformer, TransformerModel,
    Value,
    role::{Classify, Learner, Predictor, Regress, Role},
};

use crate::{
    Breach, Verdict, during, ensure,
    outcome::{Outcome, answers_new_rows},
    sample::CLASSES,
    subject::{Settings, Subject, TRAINING_ROWS},
};

pub fn learns(subject: &Subject<'_>) -> Verdict {
    let (test, queries) = (subject.test()?, &subject.queries);
    let skill = match subject.model()? {
        AnyModel::Classifier(model) => {
            let predicted = model.predict(&test)?;
            let right =
                predicted.iter().zip(&queries.classes).filter(|(name, class)| *name == CLASSES[**class]);
            right.count() as f64 / queries.n_rows() as f64
        }
        AnyModel::Regressor(model) => {
            let error = |guesses: Vec<f64>| {
                guesses.iter().zip(&queries.values).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
            };
            let mean = queries.values.iter().sum::<f64>() / queries.n_rows() as f64;
            1.0 - error(model.predict(&test)?) / error(vec![mean; queries.n_rows()])
        }
        AnyModel::Clusterer(model) => {
            let (clusters, classes) = (model.assignments().as_slice(), &subject.training.classes);
            ensure(clusters.len() == TRAINING_ROWS, "it did not assign every row")?;
            let pairs = (0..TRAINING_ROWS).flat_map(|a| (0..TRAINING_ROWS).map(move |b| (a, b)));
            let agreeing = pairs.filter(|&(a, b)| (clusters[a] == clusters[b]) == (classes[a] == classes[b]));
            agreeing.count() as f64 / TRAINING_ROWS.pow(2) as f64
        }
        AnyModel::Transformer(_) => return Ok(()),
    };
    ensure(skill >= 0.75, format_args!("it scored {skill:.2} where 1 is easy"))
}

pub fn predict_matches_probabilities(subject: &Subject<'_>) -> Verdict {
    let (AnyModel::Classifier(model), test) = (subject.model()?, subject.test()?) else { return Ok(()) };
    let (answer, labels, probabilities) =
        (model.classify(&test)?, model.predict(&test)?, model.predict_proba(&test)?);
    ensure(
        model.classes() == CLASSES && probabilities.classes() == CLASSES,
        "its classes are not the target's",
    )?;
    ensure(labels == *answer.labels() && probabilities == *answer.probabilities(), "`classify` disagrees")?;
    ensure(model.scores(&test)?.iter().all(|score| !score.is_nan()), "a ranking score is NaN")?;
    for (row, &class) in probabilities.iter_rows().zip(labels.indices()) {
        let total: f64 = row.iter().sum();
        let proper = row.iter().all(|share| (0.0..=1.0).contains(share)) && (total - 1.0).abs() < 1e-9;
        ensure(proper, format_args!("{row:?} are not probabilities"))?;
        ensure(
            row.iter().all(|&share| share <= row[class as usize]),
            format_args!("it chose class {class} of {row:?}"),
        )?;
    }
    Ok(())
}

pub fn carries_rows(subject: &Subject<'_>) -> Verdict {
    let Settings::Transformer(transformer) = &subject.settings else { return Ok(()) };
    let rows = 0..TRAINING_ROWS;
    let train = subject.train()?.with_weights(rows.clone().map(|row| (row % 4) as f64))?;
    let train = train
        .with_groups(rows.clone().map(|row| row / 2))?
        .with_row_names(rows.map(|row| row.to_string()))?;
    let (model, fitted) = transformer.fit_and_transform(&train)?;
    let later = model.transform(&train)?;
    ensure(fitted.names() == later.names(), "it made other columns when fitting")?;
    [fitted, later].iter().try_for_each(|output| {
        ensure(output.target() == train.target(), "it changed the target")?;
        ensure(output.weights() == train.weights(), "it changed the weights")?;
        ensure(output.groups() == train.groups(), "it changed the groups")?;
        ensure(output.row_names() == train.row_names(), "it changed the row names")
    })
}

pub fn ignores_target(subject: &Subject<'_>) -> Verdict {
    let AnyModel::Clusterer(model) = subject.model()? else { return Ok(()) };
    let unlabelled = subject.fit(&subject.train()?.without_target())?.into_clusterer()?;
    ensure(unlabelled.assignments() == model.assignments(), "the target changed the clusters")
}

pub fn shared_work(subject: &Subject<'_>) -> Verdict {
    match &subject.settings {
        Settings::Classifier(classifier) => {
            shared_work_of::<Classify, _>(subject, classifier, |answer| answer.into())
        }
        Settings::Regressor(regressor) => {
            shared_work_of::<Regress, _>(subject, regressor, |answer| answer.into())
        }
        _ => Ok(()),
    }
}

fn shared_work_of<R: Role, L: Learner<R>>(
    subject: &Subject<'_>,
    learner: &L,
    outcome: fn(&R::Prediction) -> Outcome,
) -> Verdict {
    let train = subject.train()?;
    let weighted = train.clone().with_weights((0..TRAINING_ROWS).map(|row| 1.0 + (row % 2) as f64))?;
    let cases = [(KFold::new(3).split(&weighted)?, 2), (LeaveOneOut.split(&train.select_rows(0..21)?)?, 1)];
    for (folds, copies) in cases {
        let results = Mutex::new(Vec::new());
        L::learn_folds(&vec![learner; copies], &folds, &|split, candidate, result| {
            results.lock().expect("pushing cannot panic").push((split, candidate, result));
        });
        let mut results = results.into_inner().expect("pushing cannot panic");
        results.sort_by_key(|result| (result.0, result.1));
        let expected =
            (0..folds.len()).flat_map(|split| (0..copies).map(move |candidate| (split, candidate)));
        ensure(
            results.iter().map(|result| (result.0, result.1)).eq(expected),
            "it did not report each trial once",
        )?;
        // A few splits are enough to compare, and the plain loop is slow.
        for (split, _, shared) in results.into_iter().take(6) {
            let (train, test) = folds.tables(split)?;
            match (shared, learner.learn(&train).and_then(|model| model.prediction(&test))) {
                (Ok(shared), Ok(plain)) => {
                    outcome(&shared.prediction).matches(&outcome(&plain), subject.laws.tolerance)?
                }
                (Err(_), Err(_)) => {}
                (Err(error), _) | (_, Err(error)) => {
                    return Err(Breach(format!("only one of them failed: {error}")));
                }
            }
        }
    }
    Ok(())
}

pub fn one_row(subject: &Subject<'_>) -> Verdict {
    let (model, test, batch) = (subject.model()?, subject.test()?, subject.reference()?);
    if let AnyModel::Clusterer(model) = &model {
        let Ok(batch) = model.try_assign(&test) else { return Ok(()) };
        let (mut routine, mut input) = (model.row_assigner(), Row::new(model.inputs()));
        let aligned = model.inputs().align(&test)?;
        return batch.iter().enumerate().try_for_each(|(row, cluster)| {
            input.read(&aligned, row)?;
            ensure(routine(&input)? == cluster, "one row went elsewhere through the scorer")?;
            ensure(
                model.try_assign(&test.select_rows([row])?)?.as_slice() == [cluster],
                "one row went elsewhere",
            )
        });
    }
    let scored = through_scorer(&model, &test)?;
    (0..test.n_rows()).try_for_each(|row| {
        let (expected, tolerance) = (batch.row(row), subject.laws.tolerance);
        during("as a table", || {
            Outcome::of(&model, &test.select_rows([row])?)?.matches(&expected, tolerance)
        })?;
        during("through the scorer", || scored[row].matches(&expected, tolerance))
    })
}

/// The answer for each row in turn, from one scorer.
pub fn through_scorer(model: &AnyModel, data: &Dataset) -> Result<Vec<Outcome>> {
    if !answers_new_rows(model, data) {
        return Ok(vec![]);
    }
    let columns = model.as_model().inputs().names().iter().map(|name| data.column(&name));
    let columns: Vec<Column> = columns.collect::<Result<_>>()?;
    let rows =
        (0..data.n_rows()).map(|row| columns.iter().map(|cells| cells.get(row)).collect::<Vec<Value<'_>>>());
    match model {
        AnyModel::Classifier(model) => {
            let (mut scorer, classes) = (model.scorer(), woodhen_core::Levels::new(model.classes())?);
            let classify = |row: Vec<Value<'_>>| {
                let class = scorer.predict(&row)?;
                let (with_shares, shares) = scorer.classify(&row)?;
                if class != with_shares {
                    return Err(woodhen_core::Error::data("the scorer's `predict` and `classify` disagree"));
                }
                let probabilities = Probabilities::from_rows(classes.clone(), shares.to_vec())?;
                let index = classes.find(class).unwrap_or(0) as u32;
                Ok(Outcome::from(&Classification::with_labels(probabilities, vec![index])?))
            };
            rows.map(classify).collect()
        }
        AnyModel::Regressor(model) => {
            let mut scorer = model.scorer();
            rows.map(|row| Ok(Outcome::from(&vec![scorer.predict(&row)?]))).collect()
        }
        AnyModel::Transformer(model) => {
            let outputs = Schema::of(&model.transform(&data.select_rows(0..0)?)?);
            let (mut routine, mut input, mut output) =
                (model.row_transformer(), Row::new(model.inputs()), Row::new(&outputs));
            let transform = |row: usize| {
                input.read(&model.inputs().align(data)?, row)?;
                output.clear();
                routine(&input, &mut output)?;
                Ok(Outcome::of_table(&output.to_dataset()?)?.row(0))
            };
            (0..data.n_rows()).map(transform).collect()
        }
        AnyModel::Clusterer(model) => {
            let mut scorer = model.scorer();
            rows.map(|row| Ok(Outcome::partition(&[scorer.assign(&row)?].into_iter().collect()))).collect()
        }
    }
}
