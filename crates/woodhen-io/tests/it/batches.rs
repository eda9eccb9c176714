use std::io::Read;

use woodhen_core::{Column, Dataset, ErrorKind, Result, Schema};
use woodhen_io::{Batches, Csv, LibSvm};

use crate::{assert_fault, file, shown};

fn all(batches: Result<Batches<'_>>) -> Vec<Dataset> {
    batches.unwrap().collect::<Result<_>>().unwrap()
}

#[test]
fn batches_of_every_format_are_the_rows_of_the_whole_file() {
    let rows =
        |row: fn(usize) -> String| (0..2500).map(|at| row(at) + &" ".repeat(150) + "\n").collect::<String>();
    let arff = "@relation r\n@attribute n numeric\n@attribute c {a,b}\n@attribute s string\n@data\n";
    for text in [
        "n,c\n".to_owned() + &rows(|row| format!("{row},k{}", row / 700)),
        arff.to_owned() + &rows(|row| format!("{row},b,s{row},{{{}}}", row % 3 + 2)),
        arff.to_owned() + &rows(|row| format!("{{0 {row},2 s{row}}}")),
        rows(|row| format!("{} {}:{row}", row % 2, row / 900 + 1)),
        "2500\n1\n".to_owned() + &rows(|row| format!("r{row} {row} k{}", row % 3)),
    ] {
        let file = file(text);
        let (whole, batches) = (woodhen_io::read(&file).unwrap(), all(woodhen_io::batches(&file, 1000)));
        assert_eq!(batches.iter().map(Dataset::n_rows).collect::<Vec<_>>(), [1000, 1000, 500]);
        let cells = |target: &Column| target.iter().map(|cell| cell.to_string()).collect::<Vec<_>>();
        for (batch, first) in batches.iter().zip((0..).step_by(1000)) {
            let rows = whole.select_rows(first..first + batch.n_rows()).unwrap();
            assert_eq!(shown(&Schema::of(&whole).align(batch).unwrap()), shown(&rows));
            assert_eq!((batch.weights(), batch.row_names()), (rows.weights(), rows.row_names()));
            assert_eq!(batch.target().map(cells), rows.target().map(cells));
        }
    }
}

#[test]
fn kinds_do_not_drift_between_batches() {
    let text = format!(
        "code,day,pad\n{}007,13/01/1970,p\n",
        format!("7,02/01/1970,{}\n", "p".repeat(100)).repeat(1000)
    );
    let batches = all(woodhen_io::batches(file(text), 400));
    assert!(batches.iter().all(|batch| batch.kind("code").unwrap().levels().is_some()));
    assert_eq!(crate::numbers(&batches[0], "day")[0], 86_400.0);
}

#[test]
fn a_stream_that_breaks_its_first_rows_kinds_is_refused() {
    let text = format!("n,pad\n{}tall,p\n", format!("1,{}\n", " ".repeat(50_000)).repeat(100));
    let last = Csv::new().batches_from(text.as_bytes(), 10).unwrap().last().unwrap();
    assert_fault(&last.unwrap_err(), 102, Some("n"), "`kind`");
}

#[test]
fn an_endless_stream_yields_batches() {
    let endless = "1 1:2\n-1 2:3\n".as_bytes().chain(std::io::repeat(b'\n'));
    let first = LibSvm::new().batches_from(endless, 2).unwrap().next().unwrap().unwrap();
    assert_eq!(shown(&first), "1|2 / 2|0 / 0|3");
}

#[test]
fn totals_and_empty_batches_are_left_out() {
    let reader = Csv::new().totals_row(true);
    let batches = all(reader.batches_from("k,n\na,1\nb,2\nTotal,3\n".as_bytes(), 2));
    assert_eq!(batches.iter().map(shown).collect::<Vec<_>>(), ["k|n / a|1 / b|2"]);
    assert_eq!(reader.batches_from("k\n".as_bytes(), 0).unwrap_err().kind(), ErrorKind::Setting);
}

#[test]
fn batches_before_a_fault_are_whole_on_any_number_of_threads() {
    let row = |row: usize| format!("{} 1:{row}{}\n", row % 2, " ".repeat(400));
    let file = file((0..5_000).map(row).collect::<String>() + "1 1:tall\n" + &row(0).repeat(2_000));
    let read = |threads: usize, size: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut batches: Vec<_> = pool.install(|| LibSvm::new().batches(&file, size).unwrap().collect());
        assert_eq!(batches.pop().unwrap().unwrap_err().line(), Some(5_001));
        let batches = Vec::from_iter(batches.into_iter().map(Result::unwrap));
        assert!(batches.iter().all(|batch| batch.n_rows() == size));
        Vec::from_iter(batches.iter().flat_map(|batch| crate::numbers(batch, "1")))
    };
    for size in [70, 1_500] {
        let alone = read(1, size);
        assert!(alone.len() >= 4_500 && alone.iter().zip(0..).all(|(&cell, row)| cell == f64::from(row)));
        assert_eq!(read(4, size), alone);
    }
}

/// A stream that is read on any other thread could keep the pool from whatever feeds it.
#[test]
fn a_stream_is_read_only_on_the_calling_thread() {
    struct Here<'a>(&'a [u8], std::thread::ThreadId);
    impl Read for Here<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            assert_eq!(std::thread::current().id(), self.1);
            self.0.read(buffer)
        }
    }
    let text = String::from_iter((0..8_000).map(|row| format!("1 1:{row}{}\n", " ".repeat(400))));
    let stream = || Here(text.as_bytes(), std::thread::current().id());
    let whole = crate::numbers(&LibSvm::new().read_from(stream()).unwrap(), "1");
    assert!(whole.iter().copied().eq((0..8_000).map(f64::from)));
    let batches = all(LibSvm::new().batches_from(stream(), 3_000));
    assert_eq!(Vec::from_iter(batches.iter().flat_map(|batch| crate::numbers(batch, "1"))), whole);
}
