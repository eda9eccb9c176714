//! Delimited text, with every guess about its layout, numbers and dates. The last byte picks the settings.
#![no_main]

use woodhen::io::{ColumnKind, Csv, CsvWriter, DateOrder};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, text)) = input.split_last() else { return };
    let csv = Csv::new();
    let csv = match choice % 16 {
        0 => csv.header(false),
        1 => csv.delimiter(b';').decimal_comma(true),
        2 => csv.delimiter(b' ').quote(b'\''),
        3 => csv.quoting(false).skip_lines(1),
        4 => csv.totals_row(true),
        5 => csv.kind(0, ColumnKind::Numeric),
        6 => csv.kind(0, ColumnKind::Date),
        7 => csv.kind(0, ColumnKind::Date).date_order(DateOrder::DayFirst),
        8 => csv.date_format(0, "%d %b %y %H:%M"),
        9 => csv.encoding("utf-16le"),
        _ => csv,
    };
    match csv.inspect_from(text) {
        Ok((data, inferred)) => {
            let _ = (data.to_string(), inferred.to_string(), CsvWriter::new().write_to(Vec::new(), &data));
            let _ = Csv::new().like(&inferred).read_from(text);
        }
        Err(error) => _ = error.to_string(),
    }
    let _ = csv.batches_from(text, 2).map(Iterator::count);
});
