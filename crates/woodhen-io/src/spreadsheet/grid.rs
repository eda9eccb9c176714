//! A worksheet as delimited text.

use std::{fmt::Write, iter};

use calamine::{Data, Reader, Sheets};
use woodhen_core::{Monitor, Result};

use super::{Workbook, damaged, digest::Digest, room::Room};
use crate::{csv::write::push_quoted, limits, number};

/// A worksheet as comma-separated text with a line for each row.
pub(super) struct Grid {
    pub text: String,
    /// The number, the end in the text and the number of fields of each row that has cells.
    rows: Vec<(u32, usize, u32)>,
    /// The columns from the first that has cells to the last.
    pub width: u32,
    /// The lines that end inside a cell.
    pub breaks: Vec<u64>,
    room: Room,
    decimal_comma: bool,
}

impl Grid {
    pub fn new(room: Room, decimal_comma: bool) -> Self {
        Self { text: String::new(), rows: Vec::new(), width: 0, breaks: Vec::new(), room, decimal_comma }
    }

    pub fn read(
        mut self,
        book: &mut Workbook<'_>,
        digests: &[Digest],
        name: &str,
        monitor: &Monitor,
    ) -> Result<Self> {
        if let Sheets::Xlsx(book) = book {
            let is_1904 = book.has_1904_epoch();
            let mut reader = book.worksheet_cells_reader(name).map_err(damaged)?;
            let mut cells = iter::from_fn(|| {
                let cell = monitor.check().and_then(|()| reader.next_cell().map_err(damaged)).transpose()?;
                Some(cell.map(|cell| (cell.get_position(), Data::from(cell.get_value().clone()))))
            });
            let first = cells.next().transpose()?;
            match first.as_ref().and_then(|(_, cell)| Digest::named_by(cell, digests)) {
                Some(digest) => {
                    let meanings = cells.map(|cell| Ok(cell?.1)).collect::<Result<Vec<_>>>()?;
                    digest.replay(&meanings, is_1904, monitor, |place, cell| self.push(place, cell))?
                }
                None => first
                    .map(Ok)
                    .into_iter()
                    .chain(cells)
                    .try_for_each(|cell| cell.and_then(|(place, cell)| self.push(place, &cell)))?,
            }
        } else {
            let range = book.worksheet_range(name).map_err(damaged)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, cell) in range.used_cells() {
                monitor.check()?;
                self.push((top + row as u32, left + column as u32), cell)?;
            }
        }
        Ok(self.squared())
    }

    /// Checks that there is room for the text, its squared copy and the table, with a cell in this place.
    fn check_room(&self, row: u32, column: u32) -> Result<()> {
        let (lines, width) = (f64::from(row) + 1.0, f64::from(self.width.max(column + 1)));
        let cells = (self.rows.len() + 1) as f64 * width;
        self.room.check(3.0 * self.text.len() as f64 + lines + 8.0 * cells, [lines, width])
    }

    fn push(&mut self, (row, column): (u32, u32), cell: &Data) -> Result<()> {
        if matches!(cell, Data::Empty) || matches!(cell, Data::String(text) if text.trim().is_empty()) {
            return Ok(());
        }
        limits::check_columns(column as usize + 1)?;
        self.check_room(row, column)?;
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
        push_cell(&mut self.text, cell, self.decimal_comma);
        if self.text.ends_with('"') || matches!(cell, Data::Error(_)) {
            let line = u64::from(row) + 1 + self.breaks.len() as u64;
            self.breaks.extend((line..).take(self.text[start..].matches('\n').count()));
        }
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
    fn squared(mut self) -> Self {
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
            return Self { rows: Vec::new(), ..self };
        }
        let (mut text, mut next) = (String::with_capacity(self.text.len() + self.rows.len()), 0);
        for (row, line, fields) in lines() {
            text.extend((next..row).map(|_| '\n'));
            text.push_str(&line[margin..]);
            text.extend((fields..end).map(|_| ',').chain(['\n']));
            next = row + 1;
        }
        Self { text, rows: Vec::new(), width: end - margin as u32, ..self }
    }
}

/// Appends a number so that it cannot be read as another, whichever decimal mark its column has.
fn push_number(out: &mut String, number: f64, decimal_comma: bool) {
    let start = out.len();
    number::write(out, number);
    if decimal_comma && let Some(point) = out[start..].find('.').map(|at| start + at) {
        out.replace_range(point..=point, ",");
        out.insert(start, '"');
        out.push('"');
    } else if let [.., b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] = out.as_bytes()[start..] {
        // Three digits after a point could be thousands.
        out.push('0');
    }
}

fn push_cell(out: &mut String, cell: &Data, decimal_comma: bool) {
    // Writing to a string cannot fail.
    _ = match cell {
        Data::String(text) if text.contains([',', '"', '\n', '\r']) => {
            return push_quoted(out, &text.trim().replace("\r\n", "\n").replace('\r', "\n"), true);
        }
        Data::Float(number) => return push_number(out, *number, decimal_comma),
        // A time with no day, like a duration, is a number of seconds.
        Data::DateTime(moment) if moment.is_duration() || moment.as_f64() < 1.0 => {
            return push_number(out, (moment.as_f64() * 86_400e3).round() / 1e3, decimal_comma);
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
            Ok(duration) => return push_number(out, duration.as_secs_f64(), decimal_comma),
            Err(_) => return push_quoted(out, text, true),
        },
        Data::DateTimeIso(text) => return push_quoted(out, text, true),
        other => write!(out, "{other}"),
    };
}
