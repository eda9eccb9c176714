use woodhen_core::{Dataset, Matching, Schema};
use woodhen_io::Counted;

use crate::{assert_fault, read, refusal, shown};

#[test]
fn a_test_file_has_the_columns_of_its_training_file_and_no_target() {
    let train = read("2\n2\n007 1.5 T yes\n\n008\t2  F no\n");
    assert_eq!((shown(&train).as_str(), train.matching()), ("x0|x1 / 1.5|T / 2|F", Matching::ByPosition));
    assert_eq!(train.labels().unwrap(), ["yes", "no"]);
    assert!(train.row_names().unwrap().iter().flatten().eq(["007", "008"]));
    let test = read("1 2\r\nq ? F\r\n");
    assert!(test.target().is_none());
    assert_eq!(shown(&Schema::of(&train).align(&test).unwrap()), "x0|x1 / ?|F");
}

#[test]
fn counts_that_the_rows_belie_are_refused() {
    assert_fault(&refusal("3\n1\na 1 x\nb 2 y\n"), 1, None, "declares 3 rows but has 2");
    assert_fault(&refusal("1\n1\na 1 x\nb 2 y\n"), 1, None, "declares 1 row but has 2");
    assert_fault(&refusal("1\n5\na 1 x\n"), 3, None, "5 features");
    assert_fault(&refusal("2\n1\na 1 x\nb 2\n"), 4, None, "2 fields");
    assert_fault(&refusal("3\n2\na 1 1.5 x\nb 1 oops x\nc 1 2.5 y\n"), 4, Some("x1"), "among numbers");
    assert_fault(&Counted::new().read_from(&b"2\nmany\n"[..]).unwrap_err(), 2, None, "number of features");
}

#[test]
fn plain_columns_of_whole_numbers_are_not_taken_for_counts() {
    assert_eq!(shown(&read("2 1\n3 4\n5 6\n")), "x0|x1 / 2|1 / 3|4 / 5|6");
    assert_eq!(shown(&read("2\n1\n3\n")), "x0 / 2 / 1 / 3");
}

#[test]
fn a_row_may_be_named_like_a_missing_cell() {
    let text = "4\n2\nNA 1 a x\n\n  ?\t2 NA y\nNULL NA b x\nEU 4 a y\n";
    let names =
        |data: &Dataset| Vec::from_iter(data.row_names().unwrap().iter().flatten().map(str::to_owned));
    assert_eq!(names(&read(text)), ["NA", "?", "NULL", "EU"]);
    assert_eq!(shown(&read(text)), "x0|x1 / 1|a / 2|? / ?|b / 4|a");
    let batches = Counted::new().batches_from(text.as_bytes(), 3).unwrap();
    assert_eq!(Vec::from_iter(batches.flat_map(|batch| names(&batch.unwrap()))), names(&read(text)));
}
