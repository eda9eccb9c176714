use std::io::{Cursor, Read, Write};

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
        assert_eq!((inferred.n_title_lines(), inferred.kind("sent")), (2, Some(ColumnKind::Date)));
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

/// An ods workbook of one sheet with these rows.
fn ods(rows: &[String]) -> Vec<u8> {
    let content = format!(
        "<office:spreadsheet><table:table table:name=\"S\">{}</table:table></office:spreadsheet>",
        rows.concat()
    );
    let mut old = zip::ZipArchive::new(std::fs::File::open(fixture("orders.ods")).unwrap()).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["mimetype", "META-INF/manifest.xml"] {
        new.raw_copy_file(old.by_name(name).unwrap()).unwrap();
    }
    new.start_file("content.xml", zip::write::SimpleFileOptions::default()).unwrap();
    new.write_all(content.as_bytes()).unwrap();
    new.finish().unwrap().into_inner()
}

fn row(times: u64, cells: &[String]) -> String {
    format!("<table:table-row table:number-rows-repeated=\"{times}\">{}</table:table-row>", cells.concat())
}

fn cell(times: u64, attributes: &str, inside: &str) -> String {
    format!(
        "<table:table-cell table:number-columns-repeated=\"{times}\" {attributes}>{inside}</table:table-cell>"
    )
}

fn number(times: u64, value: f64) -> String {
    cell(times, &format!("office:value=\"{value}\""), "")
}

fn words(times: u64, inside: &str) -> String {
    cell(times, "office:value-type=\"string\"", &format!("<text:p>{inside}</text:p>"))
}

#[test]
fn a_tiny_workbook_that_would_fill_memory_is_refused_with_its_size() {
    let complaint = |bytes: &[u8]| {
        let error = Spreadsheet::new().read_from(bytes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        error.to_string()
    };
    let one = || row(1, &[number(1, 1.0)]);
    let repeated = complaint(&ods(&[row(1 << 13, &[number(1 << 13, 1.0)])]));
    assert!(repeated.contains("up to row 8192 and column 8192 would take 4096.4 MiB"), "{repeated}");
    let far = ods(&[one(), row(5_000, &[]), row(1, &[cell(9_999, "", ""), number(1, 1.0)])]);
    assert!(complaint(&far).contains("up to row 5002 and column 10000"));
    assert!(complaint(&ods(&[row(100, &[words(100, "<text:s text:c=\"30000\"/>")])])).contains("MiB"));
    assert!(complaint(&ods(&vec![row(1, &[cell(16_000, "", ""), number(1, 1.0)]); 1_000])).contains("MiB"));
    assert!(complaint(&ods(&[one(), row(1 << 20, &[]), one()])).contains("over 1048576 rows"));

    let sheet = Spreadsheet::new().sheet("Far").read(fixture("orders.xlsx")).unwrap_err();
    assert!(sheet.message().contains("up to row 1048576 and column 16384 would take 376.0 MiB"), "{sheet}");

    // The record of one number, moved to the last row and column that the format has.
    let mut xls = std::fs::read(fixture("orders.xls")).unwrap();
    let at = xls.windows(4).position(|head| head == [3, 2, 14, 0]).unwrap();
    xls[at + 4..at + 8].copy_from_slice(&[255, 255, 255, 0]);
    assert!(complaint(&xls).contains("up to row 65536 and column 256"));
}

#[test]
fn repeats_within_the_limit_and_empty_margins_are_read() {
    let margin = || cell(16_000, "table:style-name=\"plain\"", "");
    let bytes = ods(&[row(2, &[number(3, 1.5), margin()]), row(1_048_000, &[margin()])]);
    assert_eq!(
        shown(&Spreadsheet::new().read_from(&bytes[..]).unwrap()),
        "x0|x1|x2 / 1.5|1.5|1.5 / 1.5|1.5|1.5"
    );
}

#[test]
fn a_number_among_text_with_decimal_commas_keeps_its_value() {
    let bytes = ods(&[words(1, "mass"), words(1, "2,5"), number(1, 1.234)].map(|only| row(1, &[only])));
    assert_fault(
        &Spreadsheet::new().read_from(&bytes[..]).unwrap_err(),
        3,
        Some("mass"),
        "another decimal mark",
    );
    let data = Spreadsheet::new().cells(Csv::new().decimal_comma(true)).read_from(&bytes[..]).unwrap();
    assert_eq!(shown(&data), "mass / 2.5 / 1.234");
}

/// The workbook of orders with other rows in its first sheet. A comment above them leaves them all to calamine.
fn xlsx(rows: &str, commented: bool) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(std::fs::File::open(fixture("orders.xlsx")).unwrap()).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for part in 0..old.len() {
        let (mut file, mut text) = (old.by_index(part).unwrap(), String::new());
        file.read_to_string(&mut text).unwrap();
        if text.contains("<sheetData") {
            let comment = if commented { "<!-- -->" } else { "" };
            text = format!("<worksheet>{comment}<sheetData>{rows}</sheetData></worksheet>");
        }
        let stored =
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        new.start_file(file.name().unwrap(), stored).unwrap();
        new.write_all(text.as_bytes()).unwrap();
    }
    new.finish().unwrap().into_inner()
}

#[test]
fn every_spelling_of_a_cell_reads_as_calamine_alone_reads_it() {
    let read = |rows: &str, commented| {
        let cells = Csv::new().header(false).skip_lines(0).kind(1, ColumnKind::Text);
        let data = Spreadsheet::new().cells(cells).read_from(&xlsx(rows, commented)[..]);
        data.map(|data| shown(&data)).map_err(|error| error.to_string())
    };
    let cells = [
        "><v>-1.5E-3</v></c>",
        " s=\"0\" t=\"n\"><v>12</v></c>",
        " s=\"1\"><v>44289.5</v></c>",
        " s=\"2\"><v>0.25</v></c>",
        " s=\"70000\"><v>3</v></c>",
        " t=\"n\" s=\"1\"><v>44289</v></c>",
        "><f>A1&gt;2</f><v>7</v></c>",
        "><f t=\"shared\" si=\"0\"/><v>8</v></c>",
        "><f>A1</f><v/></c>",
        "><v> 9 </v></c>",
        "><v>NaN</v></c>",
        "><v>1&#48;</v></c>",
        " t=\"s\"><v>0</v></c>",
        " t=\"s\"><v>99999</v></c>",
        " t=\"b\"><v>1</v></c>",
        " t=\"e\"><v>#REF!</v></c>",
        " t=\"str\"><f>\"a\"</f><v>a &amp; b_x000A_c</v></c>",
        " t=\"inlineStr\"><is><r><rPr><color rgb=\"0\"/></rPr><t>é, </t></r><r><t>\"x\"</t></r></is></c>",
        " t=\"inlineStr\"><is><t><![CDATA[</c></row>]]></t></is></c>",
        " note=\"/>\"><v>4</v></c>",
        " note=\">\"/>",
        " s=\"1\"/>",
        "></c><c><v>5</v></c>",
        "></c>\n  <!-- <c r=\"C9\"><v>6</v></c> -->",
    ];
    let row = |(cell, row): (&&str, usize)| {
        format!("<row r=\"{row}\"><c r=\"A{row}\"><v>{row}</v></c><c r=\"B{row}\"{cell}</row>")
    };
    for cell in cells {
        let rows: String = [cells[0], cell, cells[1], cell].iter().zip(1..).map(row).collect();
        assert_eq!(read(&rows, false), read(&rows, true), "{cell}");
    }
    let rows: String = cells[..8].iter().cycle().zip(1..3_000).map(row).collect();
    let long = read(&rows, false);
    assert!(long.as_ref().unwrap().starts_with("x0|x1 / 1|-0.0015 / 2|12 / 3|2021-04-03T12:00:00.000"));
    assert_eq!(long, read(&rows, true));
}
