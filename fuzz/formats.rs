//! ARFF, LibSVM and counted tables, and the guess at which of them a file is. The last byte picks one.
#![no_main]

use woodhen::io::{Arff, Counted, LibSvm, read_from};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, text)) = input.split_last() else { return };
    let (whole, batches) = match choice % 4 {
        0 => (Arff::new().read_from(text), Arff::new().batches_from(text, 2)),
        1 => (LibSvm::new().read_from(text), LibSvm::new().batches_from(text, 2)),
        2 => (Counted::new().read_from(text), Counted::new().batches_from(text, 2)),
        _ => (read_from(text), LibSvm::new().indices(1..=9).batches_from(text, 2)),
    };
    let _ =
        (whole.map(|data| data.to_string()).map_err(|error| error.to_string()), batches.map(Iterator::count));
});
