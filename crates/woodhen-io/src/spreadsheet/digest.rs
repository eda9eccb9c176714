//! Sparing calamine the cells of an xlsx sheet that would tell it nothing new.
//!
//! Every part of a workbook has to be unpacked to count its size. On the way a worksheet is boiled down to the
//! place of each cell, its number if it is a plain one, and its sort: its markup apart from those. calamine is
//! then given a stand-in sheet with one cell of each sort, and says what they mean.

use std::{
    io::{Cursor, Read, Write},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use calamine::{Data, ExcelDateTime, ExcelDateTimeType};
use memchr::memmem;
use rayon::prelude::*;
use woodhen_core::{Monitor, Result};
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipResult, write::SimpleFileOptions};

use super::{
    damaged,
    markup::{self, Content, Item},
};
use crate::{coded::Coded, limits};

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

const BLOCK_BYTES: u64 = 128 << 10;

/// A sheet with a longer row than this is left to calamine.
const ROW_BYTES: usize = 4 << 20;

/// With the digest's part, the text of a stand-in's first cell. XML forbids its first character.
const STAND_IN: &str = "\u{1}part ";

/// The cells of one worksheet.
#[derive(Default)]
pub(super) struct Digest {
    /// Its position in the archive.
    part: usize,
    cells: Vec<Cell>,
    sorts: Coded,
    /// The sort of a plain number in each style that has been met, plus 1.
    styles: Vec<u32>,
    /// A `c` element of each sort.
    samples: String,
    n_sorts: usize,
}

struct Cell {
    place: (u32, u32),
    sort: u32,
    /// NaN unless it is a plain number.
    number: f64,
}

/// Unpacks every part, since an archive's own word for its sizes cannot be trusted, and digests the worksheets.
pub(super) fn unpack(
    archive: &Archive<'_>,
    packed: usize,
    max_unpacked: Option<u64>,
    monitor: &Monitor,
) -> Result<Vec<Digest>> {
    let declared =
        archive.decompressed_size().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
    let (unpacked, task) = (AtomicU64::new(0), monitor.task("unpacking", declared));
    let unpack_part = |part: usize| {
        let (mut archive, mut buffer) = (archive.clone(), Vec::new());
        let mut file = archive.by_index(part).map_err(damaged)?;
        let mut more = |buffer: &mut Vec<u8>| {
            let count = (&mut file).take(BLOCK_BYTES).read_to_end(buffer).map_err(damaged)? as u64;
            let before = unpacked.fetch_add(count, Relaxed);
            limits::check_unpacked(before + count, packed as u64, max_unpacked)?;
            task.advance(count.min((declared as u64).saturating_sub(before)) as usize)?;
            Ok(count > 0)
        };
        let digest = Digest::read(part, &mut buffer, &mut more)?;
        while more(&mut buffer)? {
            buffer.clear();
        }
        Ok(digest)
    };
    // Waking the other threads costs more than a small workbook's lesser parts.
    let together = if packed < 1 << 18 { usize::MAX } else { 1 };
    let digests: Vec<Result<_>> =
        (0..archive.len()).into_par_iter().with_min_len(together).map(unpack_part).collect();
    digests.into_iter().filter_map(Result::transpose).collect()
}

/// The archive with a stand-in for each of these sheets.
pub(super) fn with_stand_ins(archive: &mut Archive<'_>, digests: &[Digest]) -> ZipResult<Vec<u8>> {
    let (mut out, mut digests) = (ZipWriter::new(Cursor::new(Vec::new())), digests.iter().peekable());
    for part in 0..archive.len() {
        let file = archive.by_index_raw(part)?;
        let Some(digest) = digests.next_if(|digest| digest.part == part) else {
            out.raw_copy_file(file)?;
            continue;
        };
        out.start_file(
            file.name()?,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        let samples = &digest.samples;
        let row = format_args!("<row><c t=\"str\"><v>{STAND_IN}{part}</v></c>{samples}</row>");
        write!(out, "<worksheet><sheetData>{row}</sheetData></worksheet>")?;
    }
    Ok(out.finish()?.into_inner())
}

impl Digest {
    /// `None` unless the part is a worksheet in the usual markup. `more` adds to the buffer until the part ends.
    fn read(
        part: usize,
        buffer: &mut Vec<u8>,
        mut more: impl FnMut(&mut Vec<u8>) -> Result<bool>,
    ) -> Result<Option<Self>> {
        more(buffer)?;
        let Some(start) = markup::first_row(buffer) else { return Ok(None) };
        buffer.drain(..start);
        let (mut digest, mut last) = (Self { part, ..Self::default() }, false);
        loop {
            let whole_rows = memmem::rfind(buffer, b"</row>").map_or(0, |at| at + "</row>".len());
            let end = if last { buffer.len() } else { whole_rows };
            match digest.add(&buffer[..end]) {
                Some(true) => return Ok(Some(digest)),
                Some(false) if !last && buffer.len() - end < ROW_BYTES => drop(buffer.drain(..end)),
                _ => return Ok(None),
            }
            last = !more(buffer)?;
        }
    }

    /// Adds whole rows, and says whether the last was among them.
    fn add(&mut self, rows: &[u8]) -> Option<bool> {
        let mut rest = simdutf8::basic::from_utf8(rows).ok()?;
        while !rest.is_empty() {
            let (place, sort, number) = match markup::next_item(&mut rest)? {
                Item::Cell(place, Content::Number { style, number }) => {
                    (place, self.sort_of_style(style), number)
                }
                Item::Cell(place, Content::Other(markup)) => (place, self.sort(markup), f64::NAN),
                Item::Nothing => continue,
                Item::End => return Some(true),
            };
            self.cells.push(Cell { place, sort, number });
        }
        Some(false)
    }

    fn sort(&mut self, markup: &str) -> u32 {
        let sort = self.sorts.code(markup);
        if sort as usize == self.n_sorts {
            self.samples.extend(["<c", markup]);
            self.n_sorts += 1;
        }
        sort
    }

    #[inline]
    fn sort_of_style(&mut self, style: Option<u16>) -> u32 {
        let slot = style.map_or(0, |style| usize::from(style) + 1);
        if self.styles.get(slot).is_none_or(|&known| known == 0) {
            let attribute = style.map(|style| format!(" s=\"{style}\"")).unwrap_or_default();
            self.styles.resize(self.styles.len().max(slot + 1), 0);
            self.styles[slot] = self.sort(&format!("{attribute}><v>1</v></c>")) + 1;
        }
        self.styles[slot] - 1
    }

    /// The digest of a sheet that starts with this cell, if that is a stand-in.
    pub fn named_by<'a>(first: &Data, digests: &'a [Self]) -> Option<&'a Self> {
        let Data::String(text) = first else { return None };
        let part: usize = text.strip_prefix(STAND_IN)?.parse().ok()?;
        digests.iter().find(|digest| digest.part == part)
    }

    /// Shows `visit` each cell as calamine would have read it, given what it made of the stand-in's other cells.
    pub fn replay(
        &self,
        meanings: &[Data],
        is_1904: bool,
        monitor: &Monitor,
        mut visit: impl FnMut((u32, u32), &Data) -> Result<()>,
    ) -> Result<()> {
        if meanings.len() != self.n_sorts {
            return Err(damaged("a cell is malformed"));
        }
        for cells in self.cells.chunks(1 << 10) {
            monitor.check()?;
            cells.iter().try_for_each(|&Cell { place, sort, number }| match &meanings[sort as usize] {
                meaning if number.is_nan() => visit(place, meaning),
                Data::DateTime(like) => {
                    let kind = if like.is_duration() {
                        ExcelDateTimeType::TimeDelta
                    } else {
                        ExcelDateTimeType::DateTime
                    };
                    visit(place, &Data::DateTime(ExcelDateTime::new(number, kind, is_1904)))
                }
                _ => visit(place, &Data::Float(number)),
            })?;
        }
        Ok(())
    }
}
