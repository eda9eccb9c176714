//! Workbooks of Excel and LibreOffice.
//!
//! A worksheet is turned into delimited text, so that titles, headers and kinds are found in one way.

mod grid;
mod room;

use std::{
    fmt::Display,
    io::{self, BufReader, Cursor, Read, Seek, SeekFrom},
    path::Path,
};

use calamine::{Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx};
use grid::Grid;
use room::Room;
use woodhen_core::{
    Dataset, Error, Monitor, Result, Task,
    display::{listed, quoted},
};

use crate::{Csv, Inferred, limits, malformed, source::Source};

type Workbook<'a> = Sheets<Watched<'a>>;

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
    pub fn cells(self, mut cells: Csv) -> Self {
        cells.decoding.watcher.0 = cells.decoding.watcher.0.or(self.cells.decoding.watcher.0);
        Self { cells, sheet: self.sheet }
    }

    /// Reports the bytes read to `monitor`, which can cancel the reading and stays with the table.
    pub fn monitor(self, monitor: Monitor) -> Self {
        Self { cells: self.cells.monitor(monitor), ..self }
    }

    /// Reads a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        self.inspect(path).map(|(data, _)| data)
    }

    /// Reads from any source of bytes.
    pub fn read_from(&self, reader: impl Read + Send) -> Result<Dataset> {
        Source::stream(reader, &self.cells.decoding.watcher)
            .table(|source| self.load(source))
            .map(|(data, _)| data)
    }

    /// Reads a file, and says what was inferred about it.
    pub fn inspect(&self, path: impl AsRef<Path>) -> Result<(Dataset, Inferred)> {
        crate::with_file(path.as_ref(), &self.cells.decoding.watcher, |source| {
            source.table(|source| self.load(source))
        })
    }

    pub(crate) fn load(&self, source: Source<'_>) -> Result<(Dataset, Inferred)> {
        let monitor = source.monitor.clone();
        let (name, grid) = self.choose(&source.into_bytes()?, &monitor)?;
        let Grid { text, breaks, .. } = grid;
        let row_of = |line: u64| line - breaks.partition_point(|&broken| broken < line) as u64;
        let mut cells = self.cells.clone().delimiter(b',').quote(b'"').quoting(true).encoding("utf-8");
        cells.worksheet = true;
        let loaded = cells.load(Source::held(text.into_bytes(), monitor));
        let (data, inferred) = loaded.map_err(|error| match error.line() {
            Some(line) => error.at_line(row_of(line)),
            None => error,
        })?;
        Ok((data, inferred.of_format(format!("Worksheet {}", quoted(&name)))))
    }

    fn choose(&self, bytes: &[u8], monitor: &Monitor) -> Result<(String, Grid)> {
        let max_unpacked = self.cells.decoding.max_unpacked;
        let room = Room::new(bytes.len(), max_unpacked);
        let mut book = open(bytes, max_unpacked, room, monitor)?;
        let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible || self.sheet.is_some());
        let names: Vec<String> = shown.map(|sheet| sheet.name.clone()).collect();
        let choices = || format!("choose one of {} with `Spreadsheet::sheet`", listed(&names));
        let mut read =
            |name| Grid::new(room, self.cells.decimal_comma == Some(true)).read(&mut book, name, monitor);
        if let Some(name) = &self.sheet {
            return match names.contains(name) {
                true => Ok((name.clone(), read(name)?)),
                false => Err(Error::setting(format!("there is no sheet {}; {}", quoted(name), choices()))),
            };
        }
        let mut narrow = None;
        for name in &names {
            let grid = read(name)?;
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

fn open<'a>(
    bytes: &'a [u8],
    max_unpacked: Option<u64>,
    room: Room,
    monitor: &Monitor,
) -> Result<Workbook<'a>> {
    let watched = || Watched {
        bytes: Cursor::new(bytes),
        task: monitor.task("unpacking", bytes.len()),
        left: bytes.len(),
    };
    if !bytes.starts_with(b"PK") {
        room::check_xls(bytes, room)?;
        return Xls::new(watched()).map(Sheets::Xls).map_err(damaged);
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    // An archive's own word for its sizes cannot be trusted, so its parts are unpacked and counted.
    let mut unpacked = 0;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?;
        while let count @ 1.. = io::copy(&mut (&mut part).take(1 << 20), &mut io::sink()).map_err(damaged)? {
            monitor.check()?;
            unpacked += count;
            limits::check_unpacked(unpacked, bytes.len() as u64, max_unpacked)?;
        }
    }
    match archive.index_for_name("content.xml") {
        Some(index) => {
            room::check_ods(BufReader::new(archive.by_index(index).map_err(damaged)?), room, monitor)?;
            Ods::new(watched()).map(Sheets::Ods).map_err(damaged)
        }
        None => Xlsx::new(watched()).map(Sheets::Xlsx).map_err(damaged),
    }
}

/// A workbook's bytes, through which calamine's work is seen and cancelled.
struct Watched<'a> {
    bytes: Cursor<&'a [u8]>,
    task: Task,
    /// The units of the task that are not yet done. Some bytes are read twice.
    left: usize,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        let units = count.min(self.left);
        self.left -= units;
        self.task.advance(units).map(|()| count).map_err(io::Error::other)
    }
}

impl Seek for Watched<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(to)
    }
}
