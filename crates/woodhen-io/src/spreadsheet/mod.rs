//! Workbooks of Excel and LibreOffice.
//!
//! A worksheet is turned into delimited text, so that titles, headers and kinds are found in one way.

mod digest;
mod grid;
mod markup;
mod room;

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, BufReader, Cursor, Read, Seek, SeekFrom},
    path::Path,
};

use calamine::{Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx};
use digest::Digest;
use grid::Grid;
use room::Room;
use woodhen_core::{
    Dataset, Error, Monitor, Result, Task,
    display::{listed, quoted},
};
use zip::ZipArchive;

use crate::{Csv, Inferred, malformed, source::Source};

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
        let checked = Checked::new(bytes, max_unpacked, room, monitor)?;
        let (mut book, digests) = checked.open(monitor)?;
        let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible || self.sheet.is_some());
        let names: Vec<String> = shown.map(|sheet| sheet.name.clone()).collect();
        let choices = || format!("choose one of {} with `Spreadsheet::sheet`", listed(&names));
        let mut read = |name| {
            Grid::new(room, self.cells.decimal_comma == Some(true)).read(&mut book, digests, name, monitor)
        };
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

/// A workbook that is within the limits.
enum Checked<'a> {
    Xls(&'a [u8]),
    Ods(&'a [u8]),
    /// With a stand-in for each sheet that has a digest.
    Xlsx(Cow<'a, [u8]>, Vec<Digest>),
}

impl<'a> Checked<'a> {
    fn new(bytes: &'a [u8], max_unpacked: Option<u64>, room: Room, monitor: &Monitor) -> Result<Self> {
        if !bytes.starts_with(b"PK") {
            return room::check_xls(bytes, room).map(|()| Self::Xls(bytes));
        }
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let digests = digest::unpack(&archive, bytes.len(), max_unpacked, monitor)?;
        if let Some(index) = archive.index_for_name("content.xml") {
            room::check_ods(BufReader::new(archive.by_index(index).map_err(damaged)?), room, monitor)?;
            return Ok(Self::Ods(bytes));
        }
        Ok(match digest::with_stand_ins(&mut archive, &digests) {
            Ok(thinned) => Self::Xlsx(thinned.into(), digests),
            Err(_) => Self::Xlsx(bytes.into(), Vec::new()),
        })
    }

    fn open(&self, monitor: &Monitor) -> Result<(Workbook<'_>, &[Digest])> {
        let watched = |bytes| Watched {
            bytes: Cursor::new(bytes),
            task: monitor.task("unpacking", <[u8]>::len(bytes)),
            left: <[u8]>::len(bytes),
        };
        Ok(match self {
            Self::Xls(bytes) => (Sheets::Xls(Xls::new(watched(*bytes)).map_err(damaged)?), &[]),
            Self::Ods(bytes) => (Sheets::Ods(Ods::new(watched(*bytes)).map_err(damaged)?), &[]),
            Self::Xlsx(bytes, digests) => {
                (Sheets::Xlsx(Xlsx::new(watched(&bytes[..])).map_err(damaged)?), digests)
            }
        })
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
