use woodhen_core::ErrorKind;
use woodhen_io::{ColumnKind, Csv, Spreadsheet};

use crate::{assert_fault, shown};

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn three_formats_of_workbook_read_the_same() {
    for name in ["orders.xlsx", "orders.xls", "orders.ods"] {
        let (data, inferred) = woodhen_io::inspect(fixture(name)).unwrap();
        assert_eq!(
            shown(&data),
            "code|price|sent|paid|note / 007|1.234|1617408000|true|big, \"red\" / 012|?|946598400|false|=1+1 / \
             100|-0.00000025|?|true|?",
            "{name}"
        );
        assert_eq!((inferred.title_lines(), inferred.kind("sent")), (2, Some(ColumnKind::Date)));
    }
}

#[test]
fn an_error_cell_is_reported_at_its_row_of_the_sheet() {
    let broken = Spreadsheet::new().sheet("Broken");
    assert_fault(&broken.read(fixture("orders.xlsx")).unwrap_err(), 4, Some("ratio"), "#DIV/0!");
    let data = broken.cells(Csv::new().missing(["#DIV/0!"])).read(fixture("orders.xlsx")).unwrap();
    assert_eq!(shown(&data), "note|ratio / two\nlines|0.5 / b|1.5 / c|?");
}

#[test]
fn absent_sheets_damage_and_oversize_are_refused() {
    let (path, reader) = (fixture("orders.xlsx"), Spreadsheet::new());
    assert!(
        reader.clone().sheet("Sales").read(&path).unwrap_err().message().contains("\"Orders\", \"Broken\"")
    );
    assert_eq!(reader.clone().sheet("Far").read(&path).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(
        reader.clone().cells(Csv::new().max_unpacked(1000)).read(&path).unwrap_err().kind(),
        ErrorKind::Limit
    );
    for name in ["orders.xlsx", "orders.xls", "orders.ods"] {
        let bytes = std::fs::read(fixture(name)).unwrap();
        assert_eq!(reader.read_from(&bytes[..bytes.len() / 2]).unwrap_err().kind(), ErrorKind::Parse);
    }
}
