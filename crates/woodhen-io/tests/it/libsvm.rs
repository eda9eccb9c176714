use woodhen_core::{Column, Dataset, Matching, Schema};
use woodhen_io::LibSvm;

use crate::{assert_fault, read, refusal, shown, written};

#[test]
fn a_test_file_lines_up_whichever_indices_it_uses() {
    let train = read("1 0:5 2:7\n");
    assert_eq!((shown(&train).as_str(), train.matching()), ("0|1|2 / 5|0|7", Matching::ByIndex));
    for (test, expected) in [("1 2:7\n", "0|0|7"), ("1 1:3\n", "0|3|0"), ("1 2:7 9:1\n", "0|0|7")] {
        assert_eq!(shown(&Schema::of(&train).align(&read(test)).unwrap()), format!("0|1|2 / {expected}"));
    }
    assert_eq!(shown(&LibSvm::new().indices(0..=3).read_from(&b"1 2:7"[..]).unwrap()), "0|1|2|3 / 0|0|7|0");
}

#[test]
fn labels_groups_comments_and_unordered_indices_are_read() {
    let data = read("# made by us\n+1 qid:3 2:1e-1\t1:-2 # first\r\n\n-1.0 qid:4\n1 qid:3 1:4#last");
    assert_eq!(shown(&data), "1|2 / -2|0.1 / 0|0 / 4|0");
    assert_eq!(data.labels().unwrap(), ["1", "-1", "1"]);
    assert!(data.groups().unwrap().iter().flatten().eq(["3", "4", "3"]));
    assert!(read("1:2 3:4\n").target().is_none());
}

#[test]
fn faults_name_their_line() {
    assert_fault(&refusal("1 1:2\n1 1:2 1:3\n"), 2, None, "twice");
    assert_fault(&refusal("1 1:2\n1 1:2 3\n"), 2, None, "index:value");
    assert_fault(&refusal("1 1:2\n1 -1:2\n"), 2, None, "index:value");
    assert_fault(&refusal("1 1:2\n1 4:2,5\n"), 2, Some("4"), "not a number");
    assert_fault(&refusal("1 1:2\nspam 1:2\n"), 2, Some("label"), "not a number");
    assert_fault(&refusal("1,2 1:2\n"), 1, None, "not one label");
    assert_fault(&LibSvm::new().indices(1..=2).read_from(&b"1 0:1"[..]).unwrap_err(), 1, None, "`indices`");
}

#[test]
fn writing_keeps_indices_and_refuses_what_the_format_cannot_hold() {
    let write = |data: &Dataset| written(|out| LibSvm::new().write_to(out, data));
    assert_eq!(write(&read("+1 qid:2 0:5 2:0.5\n-1 qid:2\n")), "1 qid:2 0:5 2:0.5\n-1 qid:2\n");
    let dense = Dataset::from_rows([[0.0, 3.0]]).unwrap();
    assert_eq!(write(&dense.clone().with_labels([2]).unwrap()), "2 2:3\n");
    for (data, words) in [
        (dense.clone().with_labels(["spam"]), "the class \"spam\""),
        (dense.clone().with_weights([2.0]), "weights"),
        (dense.with_column("c", Column::categorical(["a"])), "categories"),
        (Dataset::from_rows([[f64::NAN]]), "missing"),
    ] {
        let error = LibSvm::new().write_to(Vec::new(), &data.unwrap()).unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}
