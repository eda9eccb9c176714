//! Laws that say that two ways of giving the same data give the same answers.

use woodhen_core::{
    Block, Column, Dataset, ErrorKind, Features, Levels, Note, Result, Source, Value,
    ndarray::{Array2, ShapeBuilder, s},
};

use crate::{
    Breach, Verdict, during, ensure,
    outcome::{Outcome, answers_new_rows},
    sample::{CLASSES, Sample, Storage},
    subject::{Settings, Subject, TRAINING_ROWS},
};

pub fn threads(subject: &Subject<'_>) -> Verdict {
    let train =
        subject.table(&Sample::new(subject.laws.inputs, subject.laws.large_rows, 3), Storage::Double)?;
    let test = Sample::new(subject.laws.inputs, subject.laws.large_rows / 4, 4).features(Storage::Double)?;
    let run = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| Breach(error.to_string()))?.install(|| {
            let model = subject.fit(&train)?;
            Verdict::Ok((Outcome::of(&model, &test)?, model.as_model().to_bytes().ok()))
        })
    };
    let (expected, expected_bytes) = run(1)?;
    [2, 7].into_iter().try_for_each(|threads| {
        during(&format!("on {threads} threads"), || {
            let (outcome, bytes) = run(threads)?;
            outcome.matches(&expected, 0.0)?;
            ensure(bytes == expected_bytes, "it saved other bytes")
        })
    })
}

pub fn in_passes(subject: &Subject<'_>) -> Verdict {
    let train = subject.train()?.with_weights((0..TRAINING_ROWS).map(|row| (row % 4) as f64 / 2.0))?;
    let batches = [0..1, 1..3, 3..3, 3..40, 40..TRAINING_ROWS].map(|rows| train.select_rows(rows));
    let model = match subject.fit_in_passes(&Source::from_batches(move || Ok(batches.clone()))) {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(()),
        model => model?,
    };
    let (whole, test) = (subject.fit(&train)?, subject.test()?);
    let (ours, theirs) = (model.as_model(), whole.as_model());
    ensure(ours.inputs().same_columns(theirs.inputs()), "it has other columns or categories")?;
    ensure(ours.notes() == theirs.notes(), "it has other notes")?;
    Outcome::of(&model, &test)?.matches(&Outcome::of(&whole, &test)?, subject.laws.tolerance)
}

pub fn columns_by_name(subject: &Subject<'_>) -> Verdict {
    let (model, test) = (subject.model()?, subject.test()?);
    if !answers_new_rows(&model, &test) {
        return Ok(());
    }
    let mut shuffled = test.with_column("extra", Column::text(vec!["ignore me"; test.n_rows()]))?;
    for (column, kind) in test.non_numeric() {
        if let Some(levels) = kind.levels() {
            let recoded = test.column(column)?.into_recoded(&Levels::new(levels.iter().rev())?)?;
            shuffled = shuffled.with_column(&test.names().get(column), Column::Categorical(recoded))?;
        }
    }
    let shuffled = shuffled.select_columns((0..shuffled.n_columns()).rev())?;
    Outcome::of(&model, &shuffled)?.matches(&subject.reference()?, 0.0)?;
    let inputs = model.as_model().inputs();
    let (needed, spare): (Vec<usize>, Vec<usize>) =
        (0..inputs.n_columns()).partition(|&column| inputs.needs(column));
    if !spare.is_empty() {
        Outcome::of(&model, &test.drop_columns(spare)?)?.matches(&subject.reference()?, 0.0)?;
    }
    let Some(&first) = needed.first() else { return Ok(()) };
    let refusal = Outcome::of(&model, &test.drop_columns([first])?).err();
    let named = refusal.is_some_and(|error| {
        error.kind() == ErrorKind::Columns && error.column() == Some(&inputs.names().get(first))
    });
    ensure(named, "an absent column was not refused by name")
}

fn with_class_names(subject: &Subject<'_>, names: [&'static str; 3]) -> Verdict {
    if !matches!(subject.settings, Settings::Classifier(_)) {
        return Ok(());
    }
    let train = subject.train()?.with_labels(subject.training.classes.iter().map(|&class| names[class]))?;
    let old_name =
        |name: &str| names.iter().position(|new| *new == name).map_or("unknown", |class| CLASSES[class]);
    let outcome = subject.outcome(&train, &subject.test()?)?.renamed(old_name);
    outcome.matches(&subject.reference()?, subject.laws.tolerance)
}

pub fn renamed_labels(subject: &Subject<'_>) -> Verdict {
    with_class_names(subject, ["-1", "2", "10"])
}

pub fn class_order(subject: &Subject<'_>) -> Verdict {
    with_class_names(subject, ["zebra", "yak", "wren"])
}

fn with_storage(subject: &Subject<'_>, storage: Storage, tolerance: f64) -> Verdict {
    let (expected, stored) = (subject.reference()?, subject.queries.features(storage)?);
    during("in predicting", || Outcome::of(&subject.model()?, &stored)?.matches(&expected, tolerance))?;
    during("in fitting", || {
        let model = subject.fit(&subject.table(&subject.training, storage)?)?;
        Outcome::of(&model, &subject.test()?)?.matches(&expected, tolerance)?;
        Outcome::of(&model, &stored)?.matches(&expected, tolerance)
    })
}

pub fn sparse(subject: &Subject<'_>) -> Verdict {
    with_storage(subject, Storage::Sparse, subject.laws.tolerance)
}

pub fn single_precision(subject: &Subject<'_>) -> Verdict {
    with_storage(subject, Storage::Single, subject.laws.tolerance.max(1e-4))
}

pub fn memory_layout(subject: &Subject<'_>) -> Verdict {
    type Layout = fn(&Array2<f64>) -> Result<Dataset>;
    let layouts: [(&str, Layout); 3] = [
        ("column-major", |x| Ok(Array2::from_shape_fn(x.dim().f(), |at| x[at]).into())),
        ("strided and reversed", |x| {
            let padded =
                Array2::from_shape_fn((2 * x.nrows(), x.ncols()), |(i, j)| x[(i / 2, x.ncols() - 1 - j)]);
            Ok(padded.slice(s![..;2, ..;-1]).into())
        }),
        ("a selection of rows", |x| Dataset::from(x.slice(s![..;-1, ..])).select_rows((0..x.nrows()).rev())),
    ];
    let width = subject.training.numbers.len();
    layouts.into_iter().try_for_each(|(name, layout)| {
        let relaid = |data: Dataset| {
            let numbers = layout(&data.select_columns(0..width)?.to_array()?)?;
            let numbers = numbers.with_names(data.names().slice(0..width).iter())?;
            let mut features = Features::new();
            features.keep(&numbers, 0..width).keep(&data, width..data.n_columns());
            data.with_features(features)
        };
        during(name, || {
            subject
                .outcome(&relaid(subject.train()?)?, &relaid(subject.test()?)?)?
                .matches(&subject.reference()?, 0.0)
        })
    })
}

/// The training rows followed by wild ones, with their own categories and the given target.
fn with_wild_rows(subject: &Subject<'_>, wild_target: Value<'_>) -> Result<Dataset> {
    let padded = subject.train()?.select_rows((0..TRAINING_ROWS).chain(0..9))?;
    let wild = |row: usize| row >= TRAINING_ROWS;
    let change = |cells: &Column, replacement: Value<'_>| {
        let changed = cells.iter().enumerate().map(|(row, cell)| if wild(row) { replacement } else { cell });
        match cells {
            Column::Numeric(_) => Column::categorical(changed).into_numbers().map(Column::Numeric),
            Column::Categorical(cells) if cells.is_ordered() => Ok(Column::Categorical(cells.clone())),
            Column::Categorical(_) => Ok(Column::categorical(changed)),
            Column::Text(_) => Ok(Column::Text(Column::categorical(changed).into_texts())),
        }
    };
    let mut features = Features::new();
    for (column, name) in padded.names().iter().enumerate() {
        let cells = padded.column(column)?;
        let replacement =
            if matches!(cells, Column::Numeric(_)) { Value::Number(1000.0) } else { "alien".into() };
        features.push(name, Block::from(change(&cells, replacement)?));
    }
    let target = change(padded.target().expect("every sample has a target"), wild_target)?;
    padded.with_features(features)?.with_target_column("target", target)
}

pub fn zero_weight(subject: &Subject<'_>) -> Verdict {
    let wild_target =
        if matches!(subject.settings, Settings::Regressor(_)) { 1e6.into() } else { "axolotl".into() };
    let train = with_wild_rows(subject, wild_target)?;
    let weights: Vec<f64> =
        (0..train.n_rows()).map(|row| if row < TRAINING_ROWS { 1.0 } else { 0.0 }).collect();
    subject
        .outcome(&train.with_weights(weights)?, &subject.test()?)?
        .matches(&subject.reference()?, subject.laws.tolerance)
}

pub fn missing_targets(subject: &Subject<'_>) -> Verdict {
    if !subject.is_supervised() {
        return Ok(());
    }
    let model = subject.fit(&with_wild_rows(subject, Value::Missing)?)?;
    Outcome::of(&model, &subject.test()?)?.matches(&subject.reference()?, subject.laws.tolerance)?;
    ensure(
        model.as_model().notes().contains(&Note::MissingTargets { rows: 9 }),
        "its notes do not count the rows",
    )
}

pub fn weights_as_repetition(subject: &Subject<'_>) -> Verdict {
    let copies = |row: usize| 1 + row * 5 % 3;
    let (train, test) = (subject.train()?, subject.test()?);
    let again = (0..TRAINING_ROWS).flat_map(|row| std::iter::repeat_n(row, copies(row) - 1));
    let repeated = subject.outcome(&train.select_rows((0..TRAINING_ROWS).chain(again))?, &test)?;
    let weighted = train.with_weights((0..TRAINING_ROWS).map(|row| copies(row) as f64))?;
    subject.outcome(&weighted, &test)?.matches(&repeated, subject.laws.tolerance)
}

fn with_numbers(subject: &Subject<'_>, change: fn(f64) -> f64, tolerance: f64) -> Verdict {
    let train = subject.table(&subject.training.map(|_, _, number| change(number)), Storage::Double)?;
    let test = subject.queries.map(|_, _, number| change(number)).features(Storage::Double)?;
    subject.outcome(&train, &test)?.matches(&subject.reference()?, tolerance)
}

const LARGE: f64 = (1 << 30) as f64;

pub fn large_offset(subject: &Subject<'_>) -> Verdict {
    // A mean near 2^30 is itself rounded to 2^-23, and a model may magnify that a little.
    with_numbers(subject, |number| number + LARGE, subject.laws.tolerance.max(1e-5))
}

pub fn tiny_scale(subject: &Subject<'_>) -> Verdict {
    with_numbers(subject, |number| number / LARGE, subject.laws.tolerance)
}
