//! The rows of an xlsx sheet, which must read as calamine alone reads them.
#![no_main]

use std::io::{Cursor, Read, Write};

use woodhen::io::{Csv, CsvWriter, Spreadsheet};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

const ORDERS: &[u8] = include_bytes!("../crates/woodhen-io/tests/fixtures/orders.xlsx");

/// A real workbook whose sheets hold these rows, after a `preface`.
fn workbook(preface: &str, rows: &[u8]) -> Vec<u8> {
    let (mut old, mut new) =
        (ZipArchive::new(Cursor::new(ORDERS)).unwrap(), ZipWriter::new(Cursor::new(Vec::new())));
    for part in 0..old.len() {
        let (mut file, mut bytes) = (old.by_index(part).unwrap(), Vec::new());
        file.read_to_end(&mut bytes).unwrap();
        let name = file.name().unwrap();
        if name.starts_with("xl/worksheets/") {
            bytes = [b"<worksheet>", preface.as_bytes(), b"<sheetData>", rows, b"</sheetData></worksheet>"]
                .concat();
        }
        new.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .unwrap();
        new.write_all(&bytes).unwrap();
    }
    new.finish().unwrap().into_inner()
}

libfuzzer_sys::fuzz_target!(|rows: &[u8]| {
    // A sheet that holds a comment is left to calamine.
    let [ours, theirs] = ["", "<!-- -->"].map(|preface| {
        let reader = Spreadsheet::new().cells(Csv::new().header(false).max_unpacked(1 << 20));
        let (data, mut text) = (reader.read_from(&workbook(preface, rows)[..]).ok()?, Vec::new());
        CsvWriter::new().write_to(&mut text, &data).ok()?;
        String::from_utf8(text).ok()
    });
    // Broken XML, such as a cell with two places, has no right reading. It must only not panic.
    let is_xml = |rows: &str| roxmltree::Document::parse(&format!("<sheetData>{rows}</sheetData>")).is_ok();
    if theirs.is_some() && str::from_utf8(rows).is_ok_and(is_xml) {
        assert_eq!(ours, theirs);
    }
});
