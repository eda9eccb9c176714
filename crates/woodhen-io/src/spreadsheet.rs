//! Workbooks of Excel and LibreOffice.
//!
//! A worksheet is turned into delimited text, so that titles, headers and kinds are found in one way.

use std::{
    fmt::{Display, Write},
    io::{self, Cursor, Read},
    path::Path,
};

use calamine::{Data, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx};
use woodhen_core::{
    Dataset, Error, Result,
    display::{listed, quoted},
};

use crate::{Csv, Inferred, csv::write::push_quoted, limits, malformed, number, source::Source};

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// Reads one worksheet of an xlsx, xls or ods workbook.
///
/// Titles, the header and the columns' kinds are found as by [`Csv`], and a line in a message is a row of
/// the sheet. A formula gives the value that was saved with it. The workbook is held in memory.
///
/// ```no_run
/// use woodhen_io::{ColumnKind, Csv, Spreadsheet};
///
/// let cells = Csv::new().kind("postcode", ColumnKind::Categorical);
/// let orders = Spreadsheet::new().sheet("Orders").cells(cells).read("shop.xlsx")?;
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spreadsheet {
    sheet: Option<String>,
    cells: Csv,
}

impl Spreadsheet {
    /// A reader of the first visible sheet that has anything in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The name of the sheet to read.
    pub fn sheet(self, name: impl Into<String>) -> Self {
        Self { sheet: Some(name.into()), ..self }
    }

    /// Overrides for the header, the lines above it, the columns' kinds and the unpacked size.
    pub fn cells(self, cells: Csv) -> Self {
        Self { cells, ..self }
    }

    /// Reads a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        self.inspect(path).map(|(data, _)| data)
    }

    /// Reads from any source of bytes.
    pub fn read_from(&self, reader: impl Read + Send) -> Result<Dataset> {
        self.load(Source::stream(reader)).map(|(data, _)| data)
    }

    /// Reads a file, and says what was inferred about it.
    pub fn inspect(&self, path: impl AsRef<Path>) -> Result<(Dataset, Inferred)> {
        crate::with_file(path.as_ref(), |source| self.load(source))
    }

    pub(crate) fn load(&self, source: Source<'_>) -> Result<(Dataset, Inferred)> {
        let (name, grid) = self.choose(&source.into_bytes()?)?;
        let Grid { text, breaks, .. } = grid;
        let row_of = |line: u64| line - breaks.partition_point(|&broken| broken < line) as u64;
        let mut cells = self.cells.clone().delimiter(b',').quote(b'"').quoting(true).encoding("utf-8");
        cells.worksheet = true;
        let loaded = cells.load(Source::held(text.into_bytes()));
        let (data, inferred) = loaded.map_err(|error| match error.line() {
            Some(line) => error.at_line(row_of(line)),
            None => error,
        })?;
        Ok((data, inferred.of_format(format!("Worksheet {}", quoted(&name)))))
    }

    fn choose(&self, bytes: &[u8]) -> Result<(String, Grid)> {
        let mut book = open(bytes, self.cells.decoding.max_unpacked)?;
        let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible || self.sheet.is_some());
        let names: Vec<String> = shown.map(|sheet| sheet.name.clone()).collect();
        let choices = || format!("choose one of {} with `Spreadsheet::sheet`", listed(&names));
        if let Some(name) = &self.sheet {
            return match names.contains(name) {
                true => Ok((name.clone(), Grid::read(&mut book, name, bytes.len())?)),
                false => Err(Error::setting(format!("there is no sheet {}; {}", quoted(name), choices()))),
            };
        }
        let mut narrow = None;
        for name in &names {
            let grid = Grid::read(&mut book, name, bytes.len())?;
            match (grid.width, &narrow) {
                (0, _) | (1, Some(_)) => {}
                (1, None) => narrow = Some((name.clone(), grid)),
                (_, None) => return Ok((name.clone(), grid)),
                (_, Some(_)) => {
                    return Err(malformed(format!(
                        "the first sheet could be the data or only notes; {}",
                        choices()
                    )));
                }
            }
        }
        narrow.ok_or_else(crate::no_rows)
    }
}

fn damaged(error: impl Display) -> Error {
    malformed(format!(
        "this is no xlsx, xls or ods workbook that can be read ({error}); unpack it or save it again"
    ))
}

fn open(bytes: &[u8], max_unpacked: Option<u64>) -> Result<Workbook<'_>> {
    if !bytes.starts_with(b"PK") {
        return Xls::new(Cursor::new(bytes)).map(Sheets::Xls).map_err(damaged);
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    // An archive's own word for its sizes cannot be trusted, so its parts are unpacked and counted.
    let mut unpacked = 0;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?;
        while let count @ 1.. = io::copy(&mut (&mut part).take(1 << 20), &mut io::sink()).map_err(damaged)? {
            unpacked += count;
            limits::check_unpacked(unpacked, bytes.len() as u64, max_unpacked)?;
        }
    }
    match archive.index_for_name("content.xml") {
        Some(_) => Ods::new(Cursor::new(bytes)).map(Sheets::Ods).map_err(damaged),
        None => Xlsx::new(Cursor::new(bytes)).map(Sheets::Xlsx).map_err(damaged),
    }
}

/// A worksheet as comma-separated text with a line for each row.
#[derive(Default)]
struct Grid {
    text: String,
    /// The number, the end in the text and the number of fields of each row that has cells.
    rows: Vec<(u32, usize, u32)>,
    /// The columns from the first that has cells to the last.
    width: u32,
    /// The lines that end inside a cell.
    breaks: Vec<u64>,
}

impl Grid {
    fn read(book: &mut Workbook<'_>, name: &str, file_bytes: usize) -> Result<Self> {
        let mut grid = Self::default();
        if let Sheets::Xlsx(book) = book {
            let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;
            while let Some(cell) = cells.next_cell().map_err(damaged)? {
                grid.push(cell.get_position(), &cell.get_value().clone().into(), file_bytes)?;
            }
        } else {
            let range = book.worksheet_range(name).map_err(damaged)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, cell) in range.used_cells() {
                grid.push((top + row as u32, left + column as u32), cell, file_bytes)?;
            }
        }
        grid.squared(file_bytes)
    }

    fn check_size(cells: usize, file_bytes: usize) -> Result<()> {
        match cells > limits::OMITTED_CELLS + limits::OMITTED_RATIO * file_bytes {
            true => Err(limits::exceeded(
                "the sheet is far larger than its contents; delete any cells that lie far from the table",
            )),
            false => Ok(()),
        }
    }

    fn push(&mut self, (row, column): (u32, u32), cell: &Data, file_bytes: usize) -> Result<()> {
        if matches!(cell, Data::Empty) || matches!(cell, Data::String(text) if text.trim().is_empty()) {
            return Ok(());
        }
        limits::check_columns(column as usize + 1)?;
        Self::check_size(self.text.len(), file_bytes)?;
        let commas = match self.rows.last() {
            Some(&(last, _, fields)) if last == row && fields <= column => column + 1 - fields,
            Some(&(last, ..)) if last >= row => return Err(damaged("its cells are out of order")),
            _ => {
                self.end_row();
                self.rows.push((row, 0, 0));
                column
            }
        };
        self.text.extend((0..commas).map(|_| ','));
        let start = self.text.len();
        push_cell(&mut self.text, cell);
        let line = u64::from(row) + 1 + self.breaks.len() as u64;
        self.breaks.extend((line..).take(self.text[start..].matches('\n').count()));
        self.rows.last_mut().expect("just pushed").2 = column + 1;
        Ok(())
    }

    /// Makes the last row as wide as any before it, so that most sheets need no squaring.
    fn end_row(&mut self) {
        if let Some((_, end, fields)) = self.rows.last_mut() {
            self.width = self.width.max(*fields);
            self.text.extend((*fields..self.width).map(|_| ',').chain(['\n']));
            (*end, *fields) = (self.text.len(), self.width);
        }
    }

    /// Gives every row the same columns, and each empty row its line.
    fn squared(mut self, file_bytes: usize) -> Result<Self> {
        self.end_row();
        let starts = || [0].into_iter().chain(self.rows.iter().map(|row| row.1));
        let lines = || {
            self.rows
                .iter()
                .zip(starts())
                .map(|(&(row, end, fields), start)| (row, &self.text[start..end - 1], fields))
        };
        let margin =
            lines().map(|(_, line, _)| line.len() - line.trim_start_matches(',').len()).min().unwrap_or(0);
        let end = self.width;
        if margin == 0 && self.rows.iter().zip(0..).all(|(&(row, _, fields), at)| (row, fields) == (at, end))
        {
            return Ok(Self { rows: Vec::new(), ..self });
        }
        let size = self.rows.last().map_or(0, |last| last.0 as usize + self.rows.len() * end as usize);
        Self::check_size(size, file_bytes)?;
        let (mut text, mut next) = (String::with_capacity(self.text.len() + self.rows.len()), 0);
        for (row, line, fields) in lines() {
            text.extend((next..row).map(|_| '\n'));
            text.push_str(&line[margin..]);
            text.extend((fields..end).map(|_| ',').chain(['\n']));
            next = row + 1;
        }
        Ok(Self { text, rows: Vec::new(), width: end - margin as u32, breaks: self.breaks })
    }
}

fn push_cell(out: &mut String, cell: &Data) {
    // Writing to a string cannot fail.
    _ = match cell {
        Data::String(text) if text.contains([',', '"', '\n', '\r']) => {
            return push_quoted(out, &text.trim().replace("\r\n", "\n").replace('\r', "\n"), true);
        }
        Data::Float(number) => return number::write(out, *number),
        // A time with no day, like a duration, is a number of seconds.
        Data::DateTime(moment) if moment.is_duration() || moment.as_f64() < 1.0 => {
            return number::write(out, (moment.as_f64() * 86_400e3).round() / 1e3);
        }
        Data::DateTime(moment) => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            _ = write!(out, "{year:04}-{month:02}-{day:02}");
            if (hour, minute, second, milli) == (0, 0, 0, 0) {
                return;
            }
            write!(out, "T{hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
        Data::DurationIso(text) => match text.parse::<jiff::SignedDuration>() {
            Ok(duration) => return number::write(out, duration.as_secs_f64()),
            Err(_) => return push_quoted(out, text, true),
        },
        Data::DateTimeIso(text) => return push_quoted(out, text, true),
        other => write!(out, "{other}"),
    };
}
