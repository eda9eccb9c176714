//! The memory that a workbook's cells would take, found before any is allocated.
//!
//! calamine holds each sheet of an ods or xls workbook as one rectangle of cells from the moment it opens it.

use std::io::{BufRead, Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use woodhen_core::{Monitor, Result};

use super::damaged;
use crate::limits;

/// What calamine takes for each cell of a rectangle, which it copies once, and for each formula.
const CELL_BYTES: f64 = 2.0 * size_of::<calamine::Data>() as f64;
const FORMULA_BYTES: f64 = size_of::<String>() as f64;

/// The rows and columns of an ods sheet past which calamine drops cells.
const ODS_SHAPE: [f64; 2] = [1_048_576.0, 16_384.0];

/// The most bytes that the cells may take.
#[derive(Clone, Copy)]
pub(super) struct Room(f64);

impl Room {
    pub fn new(file_bytes: usize, max_unpacked: Option<u64>) -> Self {
        let usual =
            limits::WORKBOOK_BYTES.saturating_add(limits::WORKBOOK_RATIO.saturating_mul(file_bytes as u64));
        Self(max_unpacked.unwrap_or(usual) as f64)
    }

    /// Refuses cells that reach this row and column, counting from 1, if their `bytes` are too many.
    #[inline]
    pub fn check(self, bytes: f64, [row, column]: [f64; 2]) -> Result<()> {
        if bytes <= self.0 {
            return Ok(());
        }
        let [needed, limit] = [bytes, self.0].map(|bytes| bytes / f64::from(1 << 20));
        Err(limits::exceeded(format!(
            "the cells up to row {row} and column {column} would take {needed:.1} MiB, over the limit of {limit:.1} MiB; \
             delete any that lie far from the table, or raise `max_unpacked`"
        )))
    }
}

/// The sheets so far. Sizes are floats, since a file may claim any.
#[derive(Default)]
struct Extent {
    bytes: f64,
    /// The last row and the last column that any sheet fills.
    reach: [f64; 2],
    /// The first and the past-the-last row and column of the present sheet.
    rectangle: Option<([f64; 2], [f64; 2])>,
    formulas: bool,
}

impl Extent {
    fn fill(&mut self, start: [f64; 2], end: [f64; 2], formula: bool) {
        let (low, high) = self.rectangle.unwrap_or((start, end));
        self.rectangle =
            Some(([0, 1].map(|at| low[at].min(start[at])), [0, 1].map(|at| high[at].max(end[at]))));
        self.reach = [0, 1].map(|at| self.reach[at].max(end[at]));
        self.formulas |= formula;
    }

    fn end_sheet(&mut self) {
        let each = CELL_BYTES + if std::mem::take(&mut self.formulas) { FORMULA_BYTES } else { 0.0 };
        if let Some((low, high)) = self.rectangle.take() {
            self.bytes += (high[0] - low[0]) * (high[1] - low[1]) * each;
        }
    }

    fn check(mut self, room: Room) -> Result<[f64; 2]> {
        self.end_sheet();
        room.check(self.bytes, self.reach).map(|()| self.reach)
    }
}

/// Checks the `content.xml` of an ods workbook, in which rows, cells and spaces may have repeat counts.
pub(super) fn check_ods(content: impl BufRead, room: Room, monitor: &Monitor) -> Result<()> {
    let (mut xml, mut buffer, mut extent) =
        (quick_xml::Reader::from_reader(content), Vec::new(), Extent::default());
    xml.config_mut().expand_empty_elements = true;
    // The present cell's rows and columns, the column after its row's last filled one, and the copies of its text.
    let (mut start, mut end, mut filled_to, mut copies) = ([0.0; 2], [0.0; 2], 0.0, 0.0);
    let mut tables = 0;
    loop {
        buffer.clear();
        match xml.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(tag) => match tag.name().0 {
                "table:table" => tables += 1,
                "table:table-row" if tables == 1 => {
                    monitor.check()?;
                    (start, filled_to) = ([end[0], 0.0], 0.0);
                    end = [start[0] + count(&tag, "table:number-rows-repeated")?, 0.0];
                }
                "table:table-cell" | "table:covered-table-cell" if tables == 1 => {
                    start[1] = end[1];
                    end[1] += count(&tag, "table:number-columns-repeated")?;
                    copies = 0.0;
                    if let Some((text, formula)) = contents(&tag)? {
                        extent.fill(start, end, formula);
                        copies = (end[1] - start[1]) * (1.0 + 2.0 * (end[0] - start[0]));
                        // Each row is first read from its first column to its last filled one.
                        extent.bytes +=
                            (end[1] - filled_to) * (CELL_BYTES / 2.0 + FORMULA_BYTES) + copies * text;
                        filled_to = end[1];
                    }
                }
                "text:s" => extent.bytes += copies * count(&tag, "text:c")?,
                _ => extent.bytes += copies,
            },
            Event::End(tag) if tag.name().0 == "table:table" => {
                tables -= 1;
                if tables == 0 {
                    extent.end_sheet();
                    (end, copies) = ([0.0; 2], 0.0);
                }
            }
            Event::Text(text) => extent.bytes += copies * text.len() as f64,
            Event::GeneralRef(_) => extent.bytes += copies,
            Event::Eof => break,
            _ => {}
        }
    }
    let ([row, column], [rows, columns]) = (extent.check(room)?, ODS_SHAPE);
    match row > rows || column > columns {
        true => Err(limits::exceeded(format!(
            "a sheet has over {rows} rows or {columns} columns; save it as CSV"
        ))),
        false => Ok(()),
    }
}

fn count(tag: &BytesStart<'_>, name: &str) -> Result<f64> {
    let Some(count) = tag.try_get_attribute(name).map_err(damaged)? else { return Ok(1.0) };
    count.value.parse::<u64>().map(|count| count as f64).map_err(damaged)
}

/// The bytes of text in a cell's attributes and whether it has a formula, unless it is empty.
fn contents(cell: &BytesStart<'_>) -> Result<Option<(f64, bool)>> {
    let (mut filled, mut text, mut formula) = (false, 0, false);
    for attribute in cell.attributes().with_checks(false) {
        let attribute = attribute.map_err(damaged)?;
        match attribute.key.0 {
            "office:value" | "office:boolean-value" => {}
            "office:value-type" | "calcext:value-type" if matches!(&*attribute.value, "string" | "error") => {
            }
            "office:string-value" | "office:date-value" | "office:time-value" => {
                text += attribute.value.len()
            }
            "table:formula" => (text, formula) = (text + attribute.value.len(), true),
            _ => continue,
        }
        filled = true;
    }
    Ok(filled.then_some((text as f64, formula)))
}

/// Checks an xls workbook, whose records are numbered as in the specification MS-XLS.
pub(super) fn check_xls(bytes: &[u8], room: Room) -> Result<()> {
    const END: u16 = 0x000a;
    const FORMULA: u16 = 0x0006;
    const RUN_OF_NUMBERS: u16 = 0x00bd;
    const CELLS: [u16; 8] = [FORMULA, RUN_OF_NUMBERS, 0x00d6, 0x00fd, 0x0203, 0x0204, 0x0205, 0x027e];
    let (mut file, mut stream) = (cfb::CompoundFile::open(Cursor::new(bytes)).map_err(damaged)?, Vec::new());
    let book = file.open_stream("Workbook").or_else(|_| file.open_stream("Book"));
    book.and_then(|mut book| book.read_to_end(&mut stream)).map_err(damaged)?;
    let word = |bytes: &[u8], at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let (mut rest, mut extent) = (&stream[..], Extent::default());
    while let Some((kind, length)) = word(rest, 0).zip(word(rest, 2)) {
        let Some((record, after)) = rest[4..].split_at_checked(length.into()) else { break };
        if let Some((row, column)) = word(record, 0).zip(word(record, 2)).filter(|_| CELLS.contains(&kind)) {
            let (row, column) = (f64::from(row), f64::from(column));
            let width = if kind == RUN_OF_NUMBERS { (length / 6).saturating_sub(1) } else { 1 };
            extent.fill([row, column], [row + 1.0, column + f64::from(width)], kind == FORMULA);
        } else if kind == END {
            extent.end_sheet();
        }
        rest = after;
    }
    extent.check(room).map(drop)
}
