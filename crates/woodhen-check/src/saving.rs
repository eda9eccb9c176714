//! Laws about model files.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::Rng;
use woodhen_core::{AnyModel, Dataset, ErrorKind, random};

use crate::{Verdict, ensure, outcome::Outcome, roles::through_scorer, subject::Subject};

pub fn save_and_load(subject: &Subject<'_>) -> Verdict {
    let model = subject.model()?;
    let bytes = model.as_model().to_bytes()?;
    let loaded = subject.laws.registry.load_bytes(&bytes)?;
    Outcome::of(&loaded, &subject.test()?)?.matches(&subject.reference()?, 0.0)?;
    ensure(loaded.to_string() == model.to_string(), "it prints differently")?;
    ensure(loaded.as_model().notes() == model.as_model().notes(), "its notes differ")?;
    ensure(loaded.as_model().to_bytes()? == bytes, "it saves other bytes")
}

pub fn damaged_files(subject: &Subject<'_>) -> Verdict {
    const TRIES: usize = 600;
    let bytes = match subject.model()?.as_model().to_bytes() {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(()),
        saved => saved?,
    };
    let (registry, test) = (&subject.laws.registry, subject.test()?.select_rows(0..3)?);
    ensure(registry.load_bytes(&bytes[..bytes.len() / 2]).is_err(), "half a file loaded")?;
    let (mut stream, body) = (random::stream(0, 0), bytes.len() - 4);
    // Sizes, counts and indices follow their field's name, and matter more than the bulk of the numbers.
    let after_name =
        |&at: &usize| bytes[at - 3..at].iter().all(u8::is_ascii_lowercase) && !bytes[at].is_ascii_lowercase();
    let field_starts: Vec<usize> = (3..body).filter(after_name).collect();
    for attempt in 0..TRIES {
        let near_field =
            field_starts[stream.random_range(0..field_starts.len())] + [0, 0, 0, 1, 2, 3, 4][attempt % 7];
        let at = if attempt % 3 == 0 { stream.random_range(0..body) } else { near_field.min(body - 1) };
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << stream.random_range(0..8);
        let checksum = crc32fast::hash(&damaged[..body]).to_le_bytes();
        damaged[body..].copy_from_slice(&checksum);
        let survived = catch_unwind(AssertUnwindSafe(|| {
            registry.load_bytes(&damaged).map(|model| exercise(&model, &test))
        }));
        let context = bytes[at.saturating_sub(24)..at].escape_ascii();
        ensure(
            survived.is_ok(),
            format_args!("it panicked with byte {at} set to {}, after {context}", damaged[at]),
        )?;
    }
    Ok(())
}

/// Errors are fine here. Only a panic is a fault.
fn exercise(model: &AnyModel, test: &Dataset) {
    let _ =
        (model.to_string(), model.as_model().notes(), Outcome::of(model, test), through_scorer(model, test));
}
