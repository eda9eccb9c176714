//! Predicting as a server does.

use std::sync::Mutex;

use rayon::prelude::*;
use woodhen::{
    AnyModel, Loadable, Registry, Row, Saved, Schema, prelude::*, supervised::baseline::MajorityClassModel,
};

use crate::catalogue::{ENTRIES, Entry, answers, build};

/// The allocations in scoring each row, once the scorer has seen them all and sized any text buffers.
fn allocations(Entry { model, queries, .. }: &Entry) -> u64 {
    let columns =
        Vec::from_iter(model.as_model().inputs().names().iter().map(|name| queries.column(&name).unwrap()));
    let rows = Vec::from_iter(
        (0..queries.n_rows()).map(|row| Vec::from_iter(columns.iter().map(|cells| cells.get(row)))),
    );
    let count = |score: &mut dyn FnMut(&[Value<'_>])| {
        rows.iter().for_each(|row| score(row));
        allocation_counter::measure(|| rows.iter().for_each(|row| score(row))).count_total
    };
    match model {
        AnyModel::Classifier(model) => {
            let mut scorer = model.scorer();
            count(&mut |row| _ = scorer.predict(row).unwrap())
        }
        AnyModel::Regressor(model) => {
            let mut scorer = model.scorer();
            count(&mut |row| _ = scorer.predict(row).unwrap())
        }
        AnyModel::Transformer(model) => {
            let (mut routine, mut input) = (model.row_transformer(), Row::new(model.inputs()));
            let mut output = Row::new(&Schema::of(&model.transform(queries).unwrap()));
            count(&mut |row| {
                row.iter().enumerate().for_each(|(column, &cell)| input.set(column, cell).unwrap());
                output.clear();
                routine(&input, &mut output).unwrap();
            })
        }
        AnyModel::Clusterer(model) if model.assign(queries).is_err() => 0,
        AnyModel::Clusterer(model) => {
            let mut scorer = model.scorer();
            count(&mut |row| _ = scorer.assign(row).unwrap())
        }
    }
}

#[test]
fn one_row_allocates_nothing() {
    let allocating = Vec::from_iter(
        ENTRIES.iter().map(|entry| (entry.name, allocations(entry))).filter(|found| found.1 > 0),
    );
    assert_eq!(allocating, []);
}

#[test]
fn many_threads_predict_from_one_freshly_loaded_model() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for Entry { name, model, queries } in ENTRIES.iter() {
        let expected = answers(model, queries).unwrap();
        // Anything that a model builds on first use is then contended, by plain threads and inside a pool.
        let loaded = woodhen::Loader::new().load_bytes(&model.as_model().to_bytes().unwrap()).unwrap();
        let check = || assert_eq!(answers(&loaded, queries).unwrap(), expected, "{name}");
        std::thread::scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(check));
            pool.install(|| (0..8).into_par_iter().for_each(|_| check()));
        });
    }
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn every_model_is_fitted_and_used_inside_the_tasks_of_a_pool() {
    let all_answers = |entries: &[Entry]| {
        Vec::from_iter(entries.iter().map(|entry| answers(&entry.model, &entry.queries).unwrap()))
    };
    let expected = all_answers(&ENTRIES);
    for threads in [1, 3] {
        let task = |_| assert!(all_answers(&build().unwrap()) == expected, "on {threads} threads");
        pool(threads).install(|| (0..2).into_par_iter().for_each(task));
    }
}

/// Loads as a thread does that waits for parallel work: it takes up another task, if there is one.
struct Waiting;

impl Loadable for Waiting {
    const TAG: &'static str = MajorityClassModel::TAG;

    fn load(saved: &Saved, registry: &Registry) -> woodhen::Result<AnyModel> {
        rayon::yield_now();
        MajorityClassModel::load(saved, registry)
    }
}

#[test]
fn the_tasks_of_a_pool_may_load_a_model_under_a_lock() {
    let bytes = MajorityClass::new().fit(&woodhen::io::datasets::iris()).unwrap().to_bytes().unwrap();
    let (loader, shared) = (woodhen::Loader::new().register::<Waiting>(), Mutex::new(None));
    let task = |_: &rayon::Scope<'_>| {
        let mut model = shared.try_lock().expect("a task would wait for the one that it interrupted");
        model.get_or_insert_with(|| loader.load_bytes(&bytes).unwrap());
    };
    pool(1).scope(|scope| (0..2).for_each(|_| scope.spawn(task)));
}
