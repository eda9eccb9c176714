use std::io::{Read, repeat};

use woodhen_core::{Dataset, ErrorKind, Result};
use woodhen_io::{Arff, Counted, Csv, LibSvm, limits};

use crate::{gzip, read};

#[track_caller]
fn assert_over_limit(result: Result<Dataset>) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
}

#[test]
fn an_endless_row_is_refused() {
    assert_over_limit(woodhen_io::read_from(repeat(b'a')));
    assert_over_limit(
        Arff::new().read_from("@attribute s string\n@data\nb\n".as_bytes().chain(repeat(b'a'))),
    );
    assert_over_limit(LibSvm::new().read_from(repeat(b'1')));
}

#[test]
fn too_many_columns_are_refused() {
    assert_over_limit(Csv::new().read_from("1,".repeat(limits::COLUMNS + 1).as_bytes()));
}

#[test]
fn indices_and_counts_allocate_nothing() {
    assert_eq!(read(&format!("1 {}:1", limits::SPARSE_INDEX)).n_columns(), limits::SPARSE_INDEX);
    assert_over_limit(LibSvm::new().read_from(format!("1 {}:1", limits::SPARSE_INDEX + 1).as_bytes()));
    assert_over_limit(LibSvm::new().read_from("1 99999999999999999999999:1".as_bytes()));
    assert_over_limit(Counted::new().read_from("1\n4000000000\na 1\n".as_bytes()));
    assert_over_limit(Counted::new().read_from("99999999999999999999\n1\na 1\n".as_bytes()));
    let error = Counted::new().read_from("999999999999\n1\na 1\n".as_bytes()).unwrap_err();
    assert!(error.message().contains("but has 1"), "{error}");
}

#[test]
fn a_file_that_unpacks_without_end_is_refused() {
    let line = format!("#{}\n", " ".repeat((1 << 20) - 2));
    assert_over_limit(LibSvm::new().read_from(&gzip(line.as_bytes()).repeat(100)[..]));
    let small = gzip(b"a,b\n1,2\n3,4\n");
    assert_over_limit(Csv::new().max_unpacked(11).read_from(&small[..]));
    assert_eq!(Csv::new().max_unpacked(12).read_from(&small[..]).unwrap().n_rows(), 2);
}

#[test]
fn empty_sparse_rows_cannot_fill_memory() {
    let attributes: String = (0..5000).map(|at| format!("@attribute c{at} {{a,b}}\n")).collect();
    assert_over_limit(
        Arff::new().read_from(format!("{attributes}@data\n{}", "{}\n".repeat(50_000)).as_bytes()),
    );
}
