//! What the writers share: files, and formatting rows on every thread.

use std::{
    io::Write,
    ops::{Deref, Range},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use rayon::prelude::*;
use woodhen_core::{Block, Column, Dataset, Error, Features, Notation, Result, Value, write_atomically};

use crate::{date::Precision, limits};

/// About how many cells a thread formats at a time.
pub(crate) const CHUNK_CELLS: usize = 1 << 15;

/// Writes a file atomically, packed with gzip if its name ends in `.gz`.
pub(crate) fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    write_atomically(path, |file| {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            return write(file);
        }
        let mut packed = GzEncoder::new(file, Compression::fast());
        write(&mut packed)?;
        packed.finish().map(drop).map_err(Error::from)
    })
}

/// The features with the rows' names before them and their groups and target after, all distinctly named.
pub(crate) fn flattened(data: &Dataset, weights: bool) -> Result<Dataset> {
    limits::check_columns(data.n_columns())?;
    let before = data.row_names().map(|names| ("name", Column::Text(names.clone())));
    let weights =
        data.weights().filter(|_| weights).map(|weights| ("weight", Column::Numeric(weights.to_vec())));
    let groups = data.groups().map(|groups| ("group", Column::Categorical(groups.clone())));
    let target = data.target_name().zip(data.target().cloned());
    // The features and the target have first claim on a name.
    let claims =
        [&target, &before, &weights, &groups].map(|extra| extra.as_ref().map_or("", |(name, _)| name));
    let names: Vec<String> = data.names().to_vec().into_iter().chain(claims.map(str::to_owned)).collect();
    let names = crate::csv::distinct(&names).split_off(data.n_columns());
    let mut features = Features::new();
    if let Some((_, cells)) = before {
        features.push(&names[1], cells);
    }
    features.keep(data, 0..data.n_columns());
    for (extra, name) in [(weights, &names[2]), (groups, &names[3]), (target, &names[0])] {
        if let Some((_, cells)) = extra {
            features.push(name, cells);
        }
    }
    Dataset::new(data.n_rows(), features)
}

/// For each column of dates, how much of the time it needs.
pub(crate) fn date_columns(data: &Dataset) -> Result<Vec<Option<Precision>>> {
    let precision = |column: usize| match data.notation(column)? {
        Notation::Date => Ok(Some(Precision::of(data.column(column)?.into_numbers()?.into_iter()))),
        _ => Ok(None),
    };
    (0..data.n_columns()).map(precision).collect()
}

/// Formatted rows, followed by spare bytes that can be written a word at a time.
#[derive(Default)]
pub(crate) struct Text {
    bytes: Vec<u8>,
    len: usize,
}

impl Text {
    /// At least `count` spare bytes.
    #[inline]
    pub fn room(&mut self, count: usize) -> &mut [u8] {
        if self.bytes.len() < self.len + count {
            self.bytes.resize(self.len + count + 4096, 0);
        }
        &mut self.bytes[self.len..]
    }

    /// Takes in the first bytes of the [`room`](Self::room).
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.len += count;
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.room(bytes.len())[..bytes.len()].copy_from_slice(bytes);
        self.advance(bytes.len());
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// A few consecutive rows of a table.
pub(crate) struct Chunk {
    /// The cells of these rows alone, each with the columns that it holds.
    pub blocks: Vec<(Range<usize>, Block)>,
    pub rows: Range<usize>,
}

impl Chunk {
    /// Visits a row's cells from left to right, passing over the zeros that sparse columns do not store.
    pub fn cells(&self, row: usize, mut visit: impl FnMut(usize, Value<'_>) -> Result<()>) -> Result<()> {
        let row = row - self.rows.start;
        self.blocks.iter().try_for_each(|(columns, block)| match block {
            Block::Dense(cells) => {
                (0..columns.len()).try_for_each(|at| visit(columns.start + at, cells.get(row, at).into()))
            }
            Block::Sparse(cells) => {
                cells.cells(row).try_for_each(|(at, cell)| visit(columns.start + at, cell.into()))
            }
            Block::Categorical(cells) => visit(columns.start, cells.get(row).into()),
            Block::Text(cells) => visit(columns.start, cells.get(row).into()),
        })
    }
}

/// Writes what `format` appends for each row, in order. A row has about `row_cells` cells.
pub(crate) fn write_rows(
    out: &mut dyn Write,
    data: &Dataset,
    row_cells: usize,
    format: impl Fn(&Chunk, usize, &mut String) -> Result<()> + Sync,
) -> Result<()> {
    write_chunks(out, data, row_cells, CHUNK_CELLS / 8, |chunk, text| {
        let mut line = String::new();
        chunk.rows.clone().try_for_each(|row| {
            line.clear();
            format(chunk, row, &mut line).map(|()| text.push(line.as_bytes()))
        })
    })
}

/// Writes what `format` appends for each chunk, in order. Fewer than `least_cells` are not worth another thread.
pub(crate) fn write_chunks(
    out: &mut dyn Write,
    data: &Dataset,
    row_cells: usize,
    least_cells: usize,
    format: impl Fn(&Chunk, &mut Text) -> Result<()> + Sync,
) -> Result<()> {
    let (n_rows, threads) = (data.n_rows(), rayon::current_num_threads());
    let rows_of = |cells: usize| (cells / row_cells.max(1)).max(1);
    let size = n_rows.div_ceil(2 * threads).clamp(rows_of(least_cells), rows_of(CHUNK_CELLS));
    let format_round = |firsts: &[usize], texts: &mut Vec<Text>| -> Result<()> {
        texts.resize_with(firsts.len(), Text::default);
        let chunks = texts.par_iter_mut().zip(firsts).map(|(kept, &first)| {
            // Neighbouring texts share a cache line, so each thread grows its own elsewhere.
            let (rows, mut text) = (first..n_rows.min(first + size), std::mem::take(kept));
            let chunk = Chunk { blocks: data.select_rows(rows.clone())?.blocks().collect(), rows };
            text.truncate(0);
            format(&chunk, &mut text).map(|()| *kept = text)
        });
        chunks.collect::<Vec<Result<()>>>().into_iter().collect()
    };
    let mut write = |texts: &[Text]| texts.iter().try_for_each(|text| out.write_all(text));
    let firsts: Vec<usize> = (0..n_rows).step_by(size).collect();
    let (mut rounds, mut ready, mut next) = (firsts.chunks(4 * threads), Vec::new(), Vec::new());
    format_round(rounds.next().unwrap_or_default(), &mut ready)?;
    for round in rounds {
        // This thread writes one round while the others format the next.
        let mut formatted = Ok(());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| formatted = format_round(round, &mut next));
            write(&ready)
        })?;
        formatted?;
        std::mem::swap(&mut ready, &mut next);
    }
    Ok(write(&ready)?)
}

/// Adds `write` to a type that has `write_to`.
macro_rules! write_method {
    () => {
        /// Writes a file, packed with gzip if its name ends in `.gz`. A failure leaves any old file whole.
        pub fn write(&self, path: impl AsRef<std::path::Path>, data: &Dataset) -> Result<()> {
            crate::output::write_file(path.as_ref(), |out| self.write_to(out, data))
        }
    };
}
pub(crate) use write_method;
