//! Laws about data that is empty, degenerate or broken.

use woodhen_core::{AnyModel, Column, Dataset, ErrorKind, Matching, Monitor};

use crate::{
    Verdict, during, ensure,
    outcome::{Outcome, answers_new_rows},
    roles::through_scorer,
    sample::{Sample, Storage},
    subject::{Subject, TRAINING_ROWS},
};

pub fn no_rows(subject: &Subject<'_>) -> Verdict {
    ensure(subject.fit(&subject.train()?.select_rows(0..0)?).is_err(), "it fitted on no rows")?;
    let weightless = subject.train()?.with_weights([0.0; TRAINING_ROWS])?;
    ensure(subject.fit(&weightless).is_err(), "it fitted on rows that all have weight 0")?;
    let (model, none) = (subject.model()?, subject.test()?.select_rows(0..0)?);
    let answers = Outcome::of(&model, &none)?.n_rows().unwrap_or(0);
    ensure(answers == 0 || !answers_new_rows(&model, &none), "it answered for rows that were not there")
}

/// Requires an error or answers that are numbers, in a batch and through the scorer alike.
fn sound_answers(model: &AnyModel, test: &Dataset) -> Verdict {
    // A transformer may pass missing and infinite cells on.
    let passes_cells = matches!(model, AnyModel::Transformer(_));
    let batch = Outcome::of(model, test).into_iter();
    let mut outcomes = batch.chain(through_scorer(model, test).into_iter().flatten());
    ensure(passes_cells || outcomes.all(|outcome| outcome.is_finite()), "it answered NaN or infinity")
}

fn sound_fit(subject: &Subject<'_>, case: &str, train: &Dataset) -> Verdict {
    during(case, || {
        let Ok(model) = subject.fit(train) else { return Ok(()) };
        ensure(!model.to_string().is_empty(), "it prints nothing")?;
        if let Ok(bytes) = model.as_model().to_bytes() {
            subject.laws.registry.load_bytes(&bytes)?;
        }
        sound_answers(&model, &subject.test()?)
    })
}

pub fn degenerate_data(subject: &Subject<'_>) -> Verdict {
    let (train, training) = (subject.train()?, &subject.training);
    let changed = |sample: Sample| subject.table(&sample, Storage::Double);
    let one_class =
        Sample { classes: vec![1; TRAINING_ROWS], values: vec![5.0; TRAINING_ROWS], ..training.clone() };
    let cases = [
        ("one row", train.select_rows([0])?),
        ("one row of each class", train.select_rows(0..3)?),
        ("one row repeated", train.select_rows([0; 12])?),
        ("one column", train.select_columns([0])?),
        ("one class", changed(one_class)?),
        (
            "a constant column",
            changed(training.map(|_, column, number| if column == 1 { 7.0 } else { number }))?,
        ),
        ("constant columns", changed(training.map(|_, _, _| 3.0).map_names(|_, _| Some("same".into())))?),
        ("all zeros, sparse", subject.table(&training.map(|_, _, _| 0.0), Storage::Sparse)?),
        ("huge numbers", changed(training.map(|_, _, number| number * 1e300))?),
    ];
    cases.iter().try_for_each(|(case, train)| sound_fit(subject, case, train))
}

pub fn unusual_cells(subject: &Subject<'_>) -> Verdict {
    type Spoil = fn(&Sample) -> Sample;
    fn one_cell(sample: &Sample, cell: f64) -> Sample {
        sample.map(|row, column, number| if (row, column) == (0, 0) { cell } else { number })
    }
    let cases: [(&str, Spoil); 6] = [
        ("NaN", |sample| one_cell(sample, f64::NAN)),
        ("infinity", |sample| one_cell(sample, f64::INFINITY)),
        ("minus infinity", |sample| one_cell(sample, f64::NEG_INFINITY)),
        ("the largest number", |sample| one_cell(sample, f64::MAX)),
        ("empty columns", |sample| {
            sample.map(|_, column, number| if column == 0 { f64::NAN } else { number }).map_names(|_, _| None)
        }),
        ("rare names", |sample| {
            sample.map_names(|row, name| if row == 0 { Some("rare".into()) } else { name.map(Into::into) })
        }),
    ];
    for (case, spoil) in cases {
        for storage in [Storage::Double, Storage::Sparse] {
            sound_fit(
                subject,
                &format!("{case} in fitting"),
                &subject.table(&spoil(&subject.training), storage)?,
            )?;
            let test = spoil(&subject.queries).features(storage)?;
            during(&format!("{case} in predicting"), || sound_answers(&subject.model()?, &test))?;
        }
    }
    Ok(())
}

pub fn wrong_width(subject: &Subject<'_>) -> Verdict {
    let unnamed = |data: Dataset| data.with_matching(Matching::ByPosition);
    let (model, test) = (subject.fit(&unnamed(subject.train()?))?, unnamed(subject.test()?));
    let wider = test.with_column("extra", Column::numeric(vec![0.0; test.n_rows()]))?;
    let refused =
        |data: &Dataset| Outcome::of(&model, data).is_err_and(|error| error.kind() == ErrorKind::Columns);
    let holds = !answers_new_rows(&model, &test) || refused(&wider) && refused(&test.drop_columns([0])?);
    ensure(holds, "it did not refuse the columns")
}

pub fn cancellation(subject: &Subject<'_>) -> Verdict {
    let monitor = Monitor::new();
    monitor.cancel();
    let result = subject.fit(&subject.train()?.with_monitor(monitor));
    ensure(result.is_err_and(|error| error.kind() == ErrorKind::Cancelled), "it did not fail as cancelled")
}
