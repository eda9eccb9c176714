//! One column of one row group, as pages.
//!
//! The `parquet` crate's own writer hashes every cell, even of categories that have their codes and of numbers
//! that never recur, and gives pages no checksums.

use arrow::{array::BooleanBufferBuilder, buffer::BooleanBuffer};
use foldhash::HashMap;
use parquet::{
    basic::{Compression, Encoding, Type},
    file::{
        metadata::ColumnChunkMetaData,
        statistics::{Statistics, ValueStatistics},
    },
    schema::types::ColumnDescPtr,
};
use woodhen::{Categorical, Column, Error, ErrorKind, Levels, Result, io::conventions::Coded};

use super::{
    codec::Packer,
    framing::{PageSort, push_header},
    runs, unwritable,
};
use crate::export::{present, timestamps};

/// A page ends once it has this many rows, or this many bytes of text.
const PAGE_ROWS: usize = 1 << 13;
const PAGE_BYTES: usize = 1 << 20;

/// Numbers get a dictionary if one in [`REPEATS`] of the first [`TRIAL`] is a repeat, until it has
/// [`MAX_ENTRIES`].
const TRIAL: usize = 512;
const REPEATS: usize = 128;
const MAX_ENTRIES: usize = 1 << 15;

/// The longest category that the statistics give whole as the least or the greatest.
const BOUND_BYTES: usize = 64;

/// What a thread keeps between pages.
pub(super) struct Scratch {
    packer: Packer,
    page: Vec<u8>,
    keys: Vec<u32>,
}

impl Scratch {
    pub fn new(compression: Compression) -> Self {
        Self { packer: Packer::new(compression), page: Vec::new(), keys: Vec::new() }
    }
}

/// A finished column of a row group.
pub(super) struct Chunk {
    /// The page of its dictionary if it has one, and the pages of its cells.
    pub bytes: [Vec<u8>; 2],
    unpacked: usize,
    n_rows: usize,
    statistics: Statistics,
}

impl Chunk {
    /// Its entry in the footer, if it starts at this byte of the file.
    pub fn describe(
        &self,
        column: ColumnDescPtr,
        compression: Compression,
        start: usize,
    ) -> parquet::errors::Result<ColumnChunkMetaData> {
        let [dictionary, cells] = [0, 1].map(|at| self.bytes[at].len());
        let keyed = (dictionary > 0).then_some(Encoding::RLE_DICTIONARY);
        ColumnChunkMetaData::builder(column)
            .set_compression(compression)
            .set_encodings([Encoding::PLAIN, Encoding::RLE].into_iter().chain(keyed).collect())
            .set_num_values(self.n_rows as i64)
            .set_dictionary_page_offset(keyed.map(|_| start as i64))
            .set_data_page_offset((start + dictionary) as i64)
            .set_total_compressed_size((dictionary + cells) as i64)
            .set_total_uncompressed_size(self.unpacked as i64)
            .set_statistics(self.statistics.clone())
            .build()
    }
}

pub(super) struct Encoder {
    /// For each row of the open page, whether it has a value.
    present: BooleanBufferBuilder,
    values: Values,
    pages: Vec<u8>,
    /// Whether any page refers to the dictionary.
    keyed: bool,
    unpacked: usize,
    n_rows: usize,
    n_values: usize,
}

/// The values of the open page, and the dictionary.
enum Values {
    Numbers(Numbers),
    Categories(Categories),
    Texts(Vec<u8>),
}

impl Encoder {
    /// An encoder of cells like these, as this type. It keeps its pages in the room of `spare`.
    pub fn new(like: &Column, stored: Type, mut spare: Vec<u8>) -> Self {
        spare.clear();
        let values = match like {
            Column::Numeric(_) => Values::Numbers(Numbers::new(stored)),
            Column::Categorical(_) => Values::Categories(Categories::default()),
            Column::Text(_) => Values::Texts(Vec::new()),
        };
        let present = BooleanBufferBuilder::new(0);
        Self { present, values, pages: spare, keyed: false, unpacked: 0, n_rows: 0, n_values: 0 }
    }

    /// Adds a few rows.
    pub fn push(&mut self, cells: Column, scratch: &mut Scratch) -> Result<()> {
        match (&mut self.values, cells) {
            (Values::Numbers(values), Column::Numeric(cells)) => values.push(cells, &mut self.present),
            (Values::Categories(values), Column::Categorical(cells)) => {
                values.push(&cells, &mut self.present)
            }
            (_, cells) => {
                for cell in cells.into_texts().iter() {
                    let Values::Texts(bytes) = &mut self.values else {
                        unreachable!("a column has one kind")
                    };
                    self.present.append(cell.is_some());
                    cell.into_iter().for_each(|text| push_string(bytes, text));
                    if bytes.len() >= PAGE_BYTES {
                        self.end_page(scratch)?;
                    }
                }
            }
        }
        if self.present.len() >= PAGE_ROWS { self.end_page(scratch) } else { Ok(()) }
    }

    fn end_page(&mut self, scratch: &mut Scratch) -> Result<()> {
        let (present, Scratch { page, keys, .. }) = (self.present.finish(), &mut *scratch);
        let (n_rows, n_values) = (present.len(), present.count_set_bits());
        page.clear();
        page.extend([0; 4]);
        if n_values == 0 || n_values == n_rows {
            runs::push_repeated(page, (n_values > 0).into(), 1, n_rows);
        } else {
            runs::start_packed(page, n_rows);
            page.extend_from_slice(&present.values()[..n_rows.div_ceil(8)]);
        }
        let length = page.len() as u32 - 4;
        page[..4].copy_from_slice(&length.to_le_bytes());
        let sort = match &mut self.values {
            Values::Numbers(values) => values.end_page(keys, page)?,
            Values::Categories(values) => {
                runs::push_keys(page, &values.keys, values.n_entries);
                values.keys.clear();
                PageSort::Keys
            }
            Values::Texts(bytes) => {
                page.append(bytes);
                PageSort::Plain
            }
        };
        self.keyed |= sort == PageSort::Keys;
        (self.n_rows, self.n_values) = (self.n_rows + n_rows, self.n_values + n_values);
        self.unpacked += scratch.push_page(sort, n_rows, &mut self.pages)?;
        Ok(())
    }

    pub fn finish(mut self, scratch: &mut Scratch) -> Result<Chunk> {
        if !self.present.is_empty() {
            self.end_page(scratch)?;
        }
        let (nulls, mut dictionary) = (Some((self.n_rows - self.n_values) as u64), Vec::new());
        scratch.page.clear();
        let (n_entries, statistics) = match self.values {
            Values::Numbers(mut values) => {
                let entries = std::mem::take(&mut values.entries);
                values.push_plain(&entries, &mut scratch.page)?;
                (entries.len(), values.statistics(nulls)?)
            }
            Values::Categories(mut values) => {
                scratch.page.append(&mut values.entries);
                (values.n_entries, category_statistics(values.bounds, nulls))
            }
            Values::Texts(_) => (0, Statistics::byte_array(None, None, None, nulls, false)),
        };
        if self.keyed {
            self.unpacked += scratch.push_page(PageSort::Dictionary, n_entries, &mut dictionary)?;
        }
        Ok(Chunk {
            bytes: [dictionary, self.pages],
            unpacked: self.unpacked,
            n_rows: self.n_rows,
            statistics,
        })
    }
}

impl Scratch {
    /// Packs `page` and appends it with its header. Returns the size of the two unpacked.
    fn push_page(&mut self, sort: PageSort, count: usize, out: &mut Vec<u8>) -> Result<usize> {
        if self.page.len() > 1 << 30 {
            let message = "a cell, or the categories of a row group, take over 1 GiB; shorten it, or lower `group_rows`";
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let (packed, start) = (self.packer.pack(&self.page).map_err(unwritable)?, out.len());
        push_header(out, sort, count, self.page.len(), packed);
        let header = out.len() - start;
        out.extend_from_slice(packed);
        Ok(header + self.page.len())
    }
}

/// Long bounds are shortened outwards. Left out, a reader could take the other row groups' for the whole file's.
fn category_statistics(bounds: Option<[String; 2]>, nulls: Option<u64>) -> Statistics {
    let Some([least, greatest]) = bounds else {
        return Statistics::byte_array(None, None, None, nulls, false);
    };
    let [low, start] = [&least, &greatest].map(|name| &name[..name.floor_char_boundary(BOUND_BYTES)]);
    let raised =
        |(at, last): (usize, char)| Some(format!("{}{}", &start[..at], char::from_u32(last as u32 + 1)?));
    let high = start.char_indices().rev().find_map(raised).filter(|_| start != greatest);
    let (min, max) = (low.into(), high.as_deref().unwrap_or(&greatest).into());
    let statistics = ValueStatistics::new(Some(min), Some(max), None, nulls, false);
    Statistics::ByteArray(statistics.with_min_is_exact(low == least).with_max_is_exact(high.is_none()))
}

fn push_string(out: &mut Vec<u8>, text: &str) {
    out.extend((text.len() as u32).to_le_bytes());
    out.extend_from_slice(text.as_bytes());
}

/// Drops the items that fail a test, with no branch for gaps at random to mislead.
fn retain<T: Copy>(items: &mut Vec<T>, from: usize, keep: impl Fn(T) -> bool) {
    let (slice, mut kept) = (&mut items[from..], 0);
    for at in 0..slice.len() {
        let item = slice[at];
        slice[kept] = item;
        kept += usize::from(keep(item));
    }
    items.truncate(from + kept);
}

struct Numbers {
    stored: Type,
    waiting: Vec<f64>,
    entries: Vec<f64>,
    /// The key of each entry's bits, while the dictionary is in use.
    keys: Option<HashMap<u64, u32>>,
    bounds: [f64; 2],
}

impl Numbers {
    fn new(stored: Type) -> Self {
        let (keys, bounds) = (Some(HashMap::default()), [f64::INFINITY, f64::NEG_INFINITY]);
        Self { stored, waiting: Vec::new(), entries: Vec::new(), keys, bounds }
    }

    fn push(&mut self, mut cells: Vec<f64>, rows: &mut BooleanBufferBuilder) {
        match present(&cells) {
            None => rows.append_n(cells.len(), true),
            Some(present) => {
                rows.append_buffer(present.inner());
                retain(&mut cells, 0, |cell| !cell.is_nan());
            }
        }
        self.waiting.extend(cells);
    }

    fn end_page(&mut self, keys: &mut Vec<u32>, page: &mut Vec<u8>) -> Result<PageSort> {
        let mut numbers = std::mem::take(&mut self.waiting);
        let sort = if self.look_up(&numbers, keys).is_some() {
            runs::push_keys(page, keys, self.entries.len());
            PageSort::Keys
        } else {
            self.keys = None;
            self.push_plain(&numbers, page)?;
            PageSort::Plain
        };
        numbers.clear();
        self.waiting = numbers;
        Ok(sort)
    }

    /// Replaces `keys` with those of these numbers, if the dictionary is worth keeping.
    fn look_up(&mut self, numbers: &[f64], keys: &mut Vec<u32>) -> Option<()> {
        let (entries, known) = (&mut self.entries, self.keys.as_mut()?);
        (entries.len() < MAX_ENTRIES).then_some(())?;
        let (trial, rest) = numbers.split_at(if entries.is_empty() { TRIAL.min(numbers.len()) } else { 0 });
        let mut add = |numbers: &[f64], entries: &mut Vec<f64>, keys: &mut Vec<u32>| {
            known.reserve(numbers.len().min(TRIAL));
            keys.extend(numbers.iter().map(|&number| {
                known.get(&number.to_bits()).copied().unwrap_or_else(|| {
                    known.insert(number.to_bits(), entries.len() as u32);
                    entries.push(number);
                    entries.len() as u32 - 1
                })
            }))
        };
        keys.clear();
        add(trial, entries, keys);
        if entries.len() + trial.len().div_ceil(REPEATS) > trial.len() && !trial.is_empty() {
            entries.clear();
            return None;
        }
        add(rest, entries, keys);
        Some(())
    }

    /// Every value passes through here once at least, in a page of cells or in the dictionary.
    fn push_plain(&mut self, numbers: &[f64], page: &mut Vec<u8>) -> Result<()> {
        let ([mut least, mut greatest], (eights, rest)) =
            (self.bounds.map(|bound| [bound; 8]), numbers.as_chunks::<8>());
        let mut widen = |numbers: &[f64]| {
            for ((least, greatest), &number) in least.iter_mut().zip(&mut greatest).zip(numbers) {
                *least = if number < *least { number } else { *least };
                *greatest = if number > *greatest { number } else { *greatest };
            }
        };
        eights.iter().for_each(|eight| widen(eight));
        widen(rest);
        self.bounds =
            [least.into_iter().fold(least[0], f64::min), greatest.into_iter().fold(greatest[0], f64::max)];
        match self.stored {
            Type::FLOAT => page.extend(numbers.iter().flat_map(|&number| (number as f32).to_le_bytes())),
            Type::INT64 => {
                page.extend(timestamps(numbers)?.values().iter().flat_map(|tick| tick.to_le_bytes()))
            }
            _ => page.extend(numbers.iter().flat_map(|number| number.to_le_bytes())),
        }
        Ok(())
    }

    fn statistics(&self, nulls: Option<u64>) -> Result<Statistics> {
        // The format wants a bound of zero to cover both its signs.
        let [least, greatest] = self.bounds;
        let bounds = (least <= greatest).then_some([if least == 0.0 { -0.0 } else { least }, greatest + 0.0]);
        let bound = |at: usize| bounds.map(|bounds| bounds[at]);
        Ok(match self.stored {
            Type::FLOAT => {
                let [least, greatest] = [0, 1].map(|at| bound(at).map(|bound| bound as f32));
                Statistics::float(least, greatest, None, nulls, false)
            }
            Type::INT64 => {
                let ticks = bounds.map(|bounds| timestamps(&bounds)).transpose()?;
                let [least, greatest] = [0, 1].map(|at| ticks.as_ref().map(|ticks| ticks.value(at)));
                Statistics::int64(least, greatest, None, nulls, false)
            }
            _ => Statistics::double(bound(0), bound(1), None, nulls, false),
        })
    }
}

/// The dictionary holds the categories that occur, in order of first appearance.
#[derive(Default)]
struct Categories {
    keys: Vec<u32>,
    names: Coded,
    entries: Vec<u8>,
    n_entries: usize,
    bounds: Option<[String; 2]>,
    /// The levels of the last cells, and the key of each plus 1, or 0 until a cell holds it.
    last: Option<(Levels, Vec<u32>)>,
}

impl Categories {
    fn push(&mut self, cells: &Categorical, rows: &mut BooleanBufferBuilder) {
        let (codes, levels, start) = (cells.codes(), cells.levels(), self.keys.len());
        rows.append_buffer(&BooleanBuffer::collect_bool(codes.len(), |row| {
            codes[row] != Categorical::MISSING
        }));
        let mut keys = std::mem::take(&mut self.keys);
        keys.extend_from_slice(codes);
        retain(&mut keys, start, |code| code != Categorical::MISSING);
        let last = self.last.take().filter(|(known, _)| known == levels);
        let mut known = last.map_or_else(|| vec![0; levels.len()], |(_, keys)| keys);
        for key in &mut keys[start..] {
            let code = *key as usize;
            if known[code] == 0 {
                known[code] = self.key(&levels[code]) + 1;
            }
            *key = known[code] - 1;
        }
        (self.keys, self.last) = (keys, Some((levels.clone(), known)));
    }

    fn key(&mut self, name: &str) -> u32 {
        let key = self.names.code(name);
        if key as usize == self.n_entries {
            push_string(&mut self.entries, name);
            self.n_entries += 1;
            let [least, greatest] = self.bounds.get_or_insert_with(|| [name; 2].map(str::to_owned));
            if name < least.as_str() {
                name.clone_into(least);
            } else if name > greatest.as_str() {
                name.clone_into(greatest);
            }
        }
        key
    }
}
