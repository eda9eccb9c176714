//! Model files whose lengths and checksum are repaired. What loads is printed, saved, and asked about a row.
#![no_main]

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use woodhen::{AnyModel, Kind, Loader, Result, Row, prelude::*};

/// A model's line in a file's manifest.
#[derive(Deserialize, Serialize)]
struct Entry {
    tag: String,
    state_bytes: u64,
    parts: u64,
}

/// The file with its last model stretched to the end, so that insertions and deletions get past the header.
fn repaired(file: &[u8]) -> Option<Vec<u8>> {
    let (header, rest) = file.get(..file.len().checked_sub(4)?)?.split_at_checked(32)?;
    let (manifest, states) = rest.split_at_checked(usize::from_le_bytes(*header.last_chunk()?))?;
    let mut entries: Vec<Entry> = rmp_serde::from_slice(manifest).ok()?;
    let (last, others) = entries.split_last_mut()?;
    last.state_bytes =
        others.iter().try_fold(states.len() as u64, |left, other| left.checked_sub(other.state_bytes))?;
    let manifest = rmp_serde::to_vec_named(&entries).ok()?;
    let lengths =
        [36 + manifest.len() + states.len(), manifest.len()].map(|length| (length as u64).to_le_bytes());
    let mut file = [&header[..16], lengths.as_flattened(), &manifest, states].concat();
    file.extend(crc32fast::hash(&file).to_le_bytes());
    Some(file)
}

fn ask(model: &AnyModel, number: f64) -> Result<()> {
    let inputs = model.as_model().inputs();
    let cell = |column: usize| match inputs.kind(column) {
        Kind::Numeric => Value::Number(number),
        kind => Value::Text(
            kind.levels().and_then(|levels| levels.last()).map_or("Seen on Dream", String::as_str),
        ),
    };
    let (cells, mut row) = (Vec::from_iter((0..inputs.n_columns()).map(cell)), Row::new(inputs));
    cells.iter().enumerate().try_for_each(|(column, &cell)| row.set(column, cell))?;
    let data = row.to_dataset()?;
    match model {
        AnyModel::Classifier(model) => {
            _ = (model.classify(&data), model.predict(&data), model.scorer().predict(&cells))
        }
        AnyModel::Regressor(model) => _ = (model.predict(&data), model.scorer().predict(&cells)),
        AnyModel::Clusterer(model) => _ = (model.assign(&data), model.assignments().sizes()),
        AnyModel::Transformer(model) => {
            let mut output = Row::new(&woodhen::Schema::of(&model.transform(&data)?));
            model.row_transformer()(&row, &mut output)?;
        }
    }
    Ok(())
}

static LOADER: LazyLock<Loader> = LazyLock::new(Loader::new);

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(model) = LOADER.load_bytes(&repaired(file).unwrap_or_else(|| file.to_vec())) else { return };
    let _ = (model.to_string(), model.as_model().notes(), model.as_model().to_bytes());
    // A row of a very wide model is large by right.
    if model.as_model().inputs().n_columns() <= 1000 {
        let _ = (ask(&model, 2.5), ask(&model, f64::NAN));
    }
});
