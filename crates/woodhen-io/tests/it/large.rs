//! Files of many blocks, whose first rows do not tell the whole story.

use std::fmt::Write;

use woodhen_core::{Dataset, Value};

use crate::{assert_fault, file, numbers, read, refusal};

const ROWS: usize = 3000;

/// Rows that are padded so that a few thousand fill several blocks, and then one more.
fn ending_with(delimiter: char, cell: impl Fn(usize) -> String, last: &str) -> String {
    let mut text = format!("pad{delimiter}v\n");
    (0..ROWS).for_each(|row| writeln!(text, "{}{delimiter}{}", "p".repeat(150), cell(row)).unwrap());
    text + &format!("p{delimiter}{last}\n")
}

fn cell(data: &Dataset, row: usize) -> String {
    data.column("v").unwrap().get(row).to_string()
}

#[test]
fn rows_keep_their_order_and_quoted_line_ends_on_any_number_of_threads() {
    let note = |row: usize| format!("{}\n{row},\"{}", "x".repeat(row % 300), row % 7);
    let mut text = "row,note,height\r\n".to_owned();
    (0..ROWS).for_each(|row| {
        write!(text, "{row}.25,\"{}\",{}'{}\"\r\n", note(row).replace('"', "\"\""), row % 3, row % 5).unwrap()
    });
    let file = file(text);
    for threads in [1, 2, 7] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let data = pool.install(|| woodhen_io::read(&file)).unwrap();
        assert!(numbers(&data, "row").into_iter().eq((0..ROWS).map(|row| row as f64 + 0.25)));
        let notes = data.column("note").unwrap();
        assert!((0..ROWS).all(|row| notes.get(row) == Value::Text(&note(row))));
    }
}

#[test]
fn a_late_cell_revises_its_whole_column() {
    let codes = read(&ending_with(',', |row| format!("+{row}"), "007"));
    assert_eq!((cell(&codes, 5), cell(&codes, ROWS)), ("+5".into(), "007".into()));
    assert_eq!(cell(&read(&ending_with('\t', |_| "1.234".into(), "1.234,5")), 0), "1234");
    assert_eq!(cell(&read(&ending_with(';', |_| "1,234".into(), "0,5")), 0), "1.234");
    assert_eq!(cell(&read(&ending_with(',', |_| "02/01/1970".into(), "13/01/1970")), 0), "86400");
    assert_eq!(cell(&read(&ending_with(',', |_| String::new(), "red")), ROWS), "red");
    assert_eq!(cell(&read(&ending_with(',', |_| "true".into(), "maybe")), ROWS), "maybe");
    assert_eq!(cell(&read(&ending_with('\t', |_| "a".into(), "\"b\nc\"")), ROWS), "b\nc");
    assert_eq!(read(&ending_with(',', |_| String::new(), "1").replacen(",v", ",", 1)).names(), ["pad", "x1"]);
}

#[test]
fn a_late_fault_is_reported_at_its_line() {
    let (whole, line) = (|row: usize| row.to_string(), ROWS as u64 + 2);
    assert_fault(&refusal(&ending_with(',', whole, "tall")), line, Some("v"), "among numbers");
    assert_fault(&refusal(&ending_with(',', whole, "1,2")), line, None, "3 fields");
    assert_fault(&refusal(&ending_with(',', whole, "\"1")), line, None, "never closed");
    assert_fault(&refusal(&ending_with('\t', whole, "1,234")), line, Some("v"), "`decimal_comma`");
    assert_fault(&refusal(&ending_with(';', whole, "1.234")), line, Some("v"), "`decimal_comma`");
    assert_fault(&refusal(&ending_with(',', |_| "unknown".into(), "1.5")), 2, Some("v"), "among numbers");
    let bytes = [ending_with(',', whole, "1").as_bytes(), b"\xff,1\n"].concat();
    assert_fault(&woodhen_io::read_from(&bytes[..]).unwrap_err(), line + 1, None, "UTF-8");
}

#[test]
fn rows_longer_than_a_block_are_read() {
    let long = "word ".repeat(60_000);
    let data = read(&format!("v,n\n\"{long}\n\",1\nshort,2\n"));
    assert_eq!((data.n_rows(), cell(&data, 0).len()), (2, long.len() + 1));
}
