//! The pages of one column of one row group, read and checked one at a time.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use parquet::{
    basic::Compression,
    column::page::{Page, PageMetadata, PageReader},
    errors::{ParquetError, Result as ParquetResult},
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
    schema::types::ColumnDescPtr,
};
use woodhen::{Error, Result, io::limits::UNPACKED_BYTES};

use super::{
    codec::unpack_zstd,
    contents::is_sound,
    damaged,
    framing::Header,
    guarded,
    part::{Location, Part},
};

/// The fewest bytes that are read at once, and how many are read beyond a page for the next one's header.
const LEAST_READ: usize = 16 << 10;
const LOOK_AHEAD: usize = 256;

/// Where an error waits while the `parquet` crate passes on only its words.
pub(super) type Fault = Arc<OnceLock<Error>>;

pub(super) struct Pages {
    location: Location,
    /// The bytes of the file that are still to be decoded, and the first few of them.
    rest: Range<u64>,
    window: Bytes,
    column: ColumnDescPtr,
    compression: Compression,
    /// The most that a page may unpack to.
    largest: u64,
    rows_left: u64,
    entries: Option<u32>,
    fault: Fault,
}

impl Pages {
    /// No page may unpack to more than the footer bears out, up to `limit`.
    pub fn new(part: &Part, group: usize, leaf: usize, limit: u64, fault: Fault) -> Self {
        let chunk = part.metadata.row_group(group).column(leaf);
        // Some versions of parquet-mr give an offset of 0 for no dictionary.
        let start =
            chunk.dictionary_page_offset().filter(|&at| at > 0).unwrap_or(chunk.data_page_offset()) as u64;
        Self {
            location: part.location.clone(),
            rest: start..start.saturating_add(chunk.compressed_size() as u64),
            window: Bytes::new(),
            column: chunk.column_descr_ptr(),
            compression: chunk.compression(),
            largest: (chunk.uncompressed_size() as u64).min(limit).max(UNPACKED_BYTES),
            rows_left: part.sizes[group] as u64,
            entries: None,
            fault,
        }
    }

    /// Makes the window at least this long.
    fn widen(&mut self, length: usize) -> Result<()> {
        let left = self.rest.end - self.rest.start;
        if length as u64 > left {
            return Err(damaged("a page is cut short"));
        }
        if self.window.len() < length {
            let length = length.saturating_add(LOOK_AHEAD).max(LEAST_READ) as u64;
            self.window = self.location.read(self.rest.start, length.min(left))?;
        }
        Ok(())
    }

    /// The next page's header, and its bytes with those of the header.
    fn next_packed(&mut self) -> Result<(Header, Bytes)> {
        let header = loop {
            match Header::read(&self.window) {
                Some(header) => break header,
                None => {
                    let (seen, left) = (self.window.len(), (self.rest.end - self.rest.start) as usize);
                    self.widen((4 * seen).min(left).max(seen + 1))?
                }
            }
        };
        let length = header.length.saturating_add(header.packed);
        self.widen(length)?;
        let bytes = self.window.split_to(length);
        // A copy lets go of the page.
        if self.window.len() <= LOOK_AHEAD {
            self.window = Bytes::copy_from_slice(&self.window);
        }
        self.rest.start += length as u64;

        let size =
            if self.compression == Compression::UNCOMPRESSED { header.packed } else { header.unpacked };
        if size as u64 > self.largest.max(header.packed as u64)
            || header.entries > size
            || header.levels > size.min(header.packed)
        {
            return Err(damaged("a page claims more than it can hold"));
        }
        if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(&bytes[header.length..])) {
            return Err(damaged("a page does not match its checksum"));
        }
        let left = self.rows_left.checked_sub(header.values as u64);
        let left = left.filter(|&left| left == 0 || !self.rest.is_empty());
        self.rows_left = left.ok_or_else(|| damaged("its pages and its footer count different rows"))?;
        Ok((header, bytes))
    }

    /// `None` for a page that holds neither cells nor a dictionary.
    fn unpack(&self, header: &Header, bytes: Bytes) -> Result<Option<Page>> {
        let own = matches!(self.compression, Compression::ZSTD(_));
        let mut page = guarded(|| {
            let alone = ColumnChunkMetaData::builder(self.column.clone())
                .set_compression(if own { Compression::UNCOMPRESSED } else { self.compression })
                .set_total_compressed_size(bytes.len() as i64);
            SerializedPageReader::new(Arc::new(bytes), &alone.build()?, header.values, None)?.get_next_page()
        })?;
        if let Some(
            Page::DictionaryPage { buf, .. }
            | Page::DataPage { buf, .. }
            | Page::DataPageV2 { buf, is_compressed: true, .. },
        ) = &mut page
            && own
        {
            let unpacked = unpack_zstd(buf, header.levels, header.unpacked);
            *buf = unpacked.ok_or_else(|| damaged("a page cannot be unpacked"))?.into();
        }
        Ok(page)
    }

    fn next_checked(&mut self) -> Result<Option<Page>> {
        while !self.rest.is_empty() {
            let (header, bytes) = self.next_packed()?;
            if let Some(page) = self.unpack(&header, bytes)? {
                let sound = is_sound(&page, &self.column, &mut self.entries);
                return if sound { Ok(Some(page)) } else { Err(damaged("a page's cells are malformed")) };
            }
        }
        Ok(None)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.next_checked().map_err(|error| {
            ParquetError::General(self.fault.get_or_init(|| error.in_column(self.column.name())).to_string())
        })
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Err(ParquetError::General("a column is nested".into()))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
