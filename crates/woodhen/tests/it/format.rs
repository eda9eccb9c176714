//! Files of each released format keep opening, and keep giving their answers.
//!
//! A fixture is never rewritten. For a new entry of the catalogue, run these tests once with
//! `WOODHEN_ADD_FIXTURES=1`.

use std::{fs, path::PathBuf};

use serde_json::Value;
use woodhen::{FORMAT_VERSION, Loader, Registry};

use crate::catalogue::{ENTRIES, Entry, answers};

fn fixture(version: u32, entry: &Entry) -> PathBuf {
    PathBuf::from(format!(
        "{}/tests/fixtures/format-{version}/{}.woodhen",
        env!("CARGO_MANIFEST_DIR"),
        entry.name
    ))
}

fn add_fixture(entry: &Entry) {
    let path = fixture(FORMAT_VERSION, entry);
    fs::write(&path, entry.model.as_model().to_bytes().unwrap()).unwrap();
    fs::write(
        path.with_extension("json"),
        format!("{}\n", Value::from(answers(&entry.model, &entry.queries).unwrap())),
    )
    .unwrap();
}

#[test]
fn every_fixture_gives_its_recorded_answers() {
    for entry in ENTRIES.iter() {
        if std::env::var_os("WOODHEN_ADD_FIXTURES").is_some() && !fixture(FORMAT_VERSION, entry).exists() {
            add_fixture(entry);
        }
        let older = (1..FORMAT_VERSION).map(|version| fixture(version, entry)).filter(|path| path.exists());
        for path in older.chain([fixture(FORMAT_VERSION, entry)]) {
            let got = answers(&woodhen::load(&path).unwrap(), &entry.queries).unwrap();
            let recorded: Vec<Value> =
                serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
            // Another CPU rounds differently, most of all in a network's `f32`.
            let tolerance = if entry.name.starts_with("mlp") { 1e-5 } else { 1e-9 };
            let agree = |(a, b): (&Value, &Value)| {
                a.as_f64().zip(b.as_f64()).map_or(a == b, |(a, b)| (a - b).abs() <= tolerance)
            };
            assert!(got.len() == recorded.len() && got.iter().zip(&recorded).all(agree), "{path:?}: {got:?}");
        }
    }
}

#[test]
fn the_catalogue_holds_every_saveable_type() {
    fn holds(model: &dyn woodhen::Model, tag: &str) -> bool {
        model.saved().unwrap().tag() == tag || model.parts().into_iter().any(|part| holds(part, tag))
    }
    for tag in Registry::from(Loader::new()).tags() {
        assert!(ENTRIES.iter().any(|entry| holds(entry.model.as_model(), tag)), "no entry holds a {tag}");
    }
}
