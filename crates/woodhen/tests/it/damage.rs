//! Damaged files of every saveable type are refused or load validly, and never panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::Rng;
use woodhen::{ErrorKind, Loader};

use crate::catalogue::{ENTRIES, Entry, answers};

/// Where the header holds the length of the file.
const LENGTH: std::ops::Range<usize> = 16..24;

/// A file of these contents, with a length and a checksum that agree with them.
fn sealed(mut body: Vec<u8>) -> Vec<u8> {
    let length = body.len() as u64 + 4;
    if let Some(field) = body.get_mut(LENGTH) {
        field.copy_from_slice(&length.to_le_bytes());
    }
    body.extend(crc32fast::hash(&body).to_le_bytes());
    body
}

#[test]
fn a_file_cut_anywhere_is_refused_even_if_it_is_sealed_again() {
    let loader = Loader::new();
    for Entry { name, model, .. } in ENTRIES.iter() {
        let bytes = model.as_model().to_bytes().unwrap();
        assert_eq!(sealed(bytes[..bytes.len() - 4].to_vec()), bytes);
        for length in (0..bytes.len() - 4).filter(|length| *length < 128 || length % 7 == 0) {
            for file in [&bytes[..length], &sealed(bytes[..length].to_vec())] {
                let kind = loader.load_bytes(file).err().map(|error| error.kind());
                assert_eq!(kind, Some(ErrorKind::ModelFile), "{name} cut at {length}");
            }
        }
    }
}

#[test]
fn a_flipped_bit_is_refused_and_harms_nothing_if_the_checksum_is_repaired() {
    let (loader, mut stream) = (Loader::new(), woodhen::random::stream(0, 0));
    for Entry { name, model, queries } in ENTRIES.iter() {
        let bytes = model.as_model().to_bytes().unwrap();
        for _ in 0..60 {
            let (at, mut file) = (stream.random_range(0..bytes.len()), bytes.clone());
            file[at] ^= 1 << stream.random_range(0..8);
            assert!(loader.load_bytes(&file).is_err(), "{name} with byte {at} changed");
            let file = sealed(file[..file.len() - 4].to_vec());
            let used = || loader.load_bytes(&file).map(|model| (model.to_string(), answers(&model, queries)));
            assert!(
                catch_unwind(AssertUnwindSafe(used)).is_ok(),
                "{name} with byte {at} set to {}",
                file[at]
            );
        }
    }
}
