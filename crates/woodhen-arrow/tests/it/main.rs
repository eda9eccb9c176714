//! Tests of woodhen-arrow.

mod conversions;
mod damage;
mod files;
mod peers;
mod writing;

use std::path::{Path, PathBuf};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use woodhen::{Block, Categorical, Column, Dataset, Dense, Features, Levels, Names, Notation, Result};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn message<T>(result: Result<T>) -> String {
    result.err().expect("an error").to_string()
}

fn is_single(data: &Dataset, column: usize) -> bool {
    data.select_columns([column])
        .unwrap()
        .blocks()
        .all(|(_, block)| matches!(block, Block::Dense(cells) if cells.is_f32()))
}

#[track_caller]
fn assert_same(found: &Dataset, expected: &Dataset) {
    assert_eq!(found.names(), expected.names());
    assert_eq!((found.n_rows(), found.matching()), (expected.n_rows(), expected.matching()));
    for (at, name) in expected.names().iter().enumerate() {
        assert_eq!(found.column(at).unwrap(), expected.column(at).unwrap(), "{name}");
        assert_eq!(found.notation(at).unwrap(), expected.notation(at).unwrap(), "{name}");
        assert_eq!(is_single(found, at), is_single(expected, at), "{name}");
    }
    assert_eq!((found.target_name(), found.target()), (expected.target_name(), expected.target()));
    assert_eq!((found.weights(), found.groups()), (expected.weights(), expected.groups()));
    assert_eq!(found.row_names(), expected.row_names());
}

/// A table with every kind of column and every role, and gaps throughout.
fn mixed(seed: u64, n_rows: usize, width: usize) -> Dataset {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut draw = |count: usize, below: u32| {
        Vec::from_iter((0..count).map(|_| random.random_bool(0.9).then(|| random.random_range(0..below))))
    };
    let scaled = |cell: Option<u32>| cell.map_or(f64::NAN, |cell| f64::from(cell) / 7.0 - 1e3);
    let coded = |cells: Vec<Option<u32>>, levels: [&str; 3]| {
        let codes = cells.into_iter().map(|cell| cell.unwrap_or(Categorical::MISSING)).collect();
        Categorical::new(codes, Levels::new(levels).unwrap()).unwrap()
    };
    let doubles: Vec<f64> = draw(n_rows * width, 1 << 20).into_iter().map(scaled).collect();
    let singles: Vec<f32> = draw(n_rows * 2, 1 << 20).into_iter().map(|cell| scaled(cell) as f32).collect();
    let moment = |cell: u32| f64::from(cell / 8) - 1e8 + f64::from(cell % 8) / 8.0;
    let notes = draw(n_rows, 4).into_iter().map(|cell| cell.map(|cell| "é ".repeat(cell as usize)));
    let mut features = Features::new();
    features.push("note", Column::Text(notes.collect()));
    features.push_block(Names::numbered("wide", 0..width), Dense::new(doubles, n_rows, width));
    features.push_block(Names::numbered("narrow", 0..2), Dense::new(singles, n_rows, 2));
    features.push("ward", Column::categorical(draw(n_rows, 12)));
    features.push("pain", coded(draw(n_rows, 2), ["mild", "bad", "awful"]).ordered(true));
    features.push("seen", Column::numeric(draw(n_rows, u32::MAX).into_iter().map(|cell| cell.map(moment))));
    features.written(Notation::Date);
    features
        .push("price", Column::numeric(draw(n_rows, 99).into_iter().map(scaled)))
        .written(Notation::Formatted);
    features.push("weight", Column::numeric(draw(n_rows, 99).into_iter().map(scaled)));
    let classes = Column::Categorical(coded(draw(n_rows, 3), ["yes", "no", "maybe"]));
    let data = Dataset::new(n_rows, features).unwrap().with_target_column("class", classes).unwrap();
    let data = data.with_weights((0..n_rows).map(|row| row as f64 / 3.0)).unwrap();
    let data = data.with_groups((0..n_rows).map(|row| row / 4)).unwrap();
    data.with_row_names((0..n_rows).map(|row| format!("r{row}"))).unwrap()
}
