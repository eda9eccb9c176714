//! Packing pages, and unpacking those of zstd. The `parquet` crate keeps its codecs to itself.

use std::{
    cell::RefCell,
    io::{self, Cursor, Write},
};

use flate2::write::GzEncoder;
use parquet::basic::Compression;
use zstd::bulk::{Compressor, Decompressor};

/// One thread's state for packing pages.
pub(super) struct Packer {
    compression: Compression,
    snappy: snap::raw::Encoder,
    zstd: Option<Compressor<'static>>,
    packed: Vec<u8>,
}

impl Packer {
    pub fn new(compression: Compression) -> Self {
        Self { compression, snappy: snap::raw::Encoder::new(), zstd: None, packed: Vec::new() }
    }

    pub fn pack<'a>(&'a mut self, page: &'a [u8]) -> io::Result<&'a [u8]> {
        self.packed = match self.compression {
            Compression::UNCOMPRESSED => return Ok(page),
            Compression::SNAPPY => {
                self.packed.resize(snap::raw::max_compress_len(page.len()).max(self.packed.len()), 0);
                let length = self.snappy.compress(page, &mut self.packed)?;
                return Ok(&self.packed[..length]);
            }
            Compression::ZSTD(level) => match &mut self.zstd {
                Some(known) => known.compress(page)?,
                none => none.insert(Compressor::new(level.compression_level())?).compress(page)?,
            },
            Compression::GZIP(level) => {
                let mut out = GzEncoder::new(Vec::new(), flate2::Compression::new(level.compression_level()));
                out.write_all(page)?;
                out.finish()?
            }
            Compression::BROTLI(level) => {
                let mut out = brotli::CompressorWriter::new(Vec::new(), 4096, level.compression_level(), 22);
                out.write_all(page)?;
                out.into_inner()
            }
            Compression::LZ4_RAW => lz4_flex::block::compress(page),
            // Hadoop's framing puts both sizes first.
            Compression::LZ4 => {
                let block = lz4_flex::block::compress(page);
                [&(page.len() as u32).to_be_bytes()[..], &(block.len() as u32).to_be_bytes(), &block].concat()
            }
            Compression::LZO => {
                return Err(io::Error::other("there is no LZO; choose another `compression`"));
            }
        };
        Ok(&self.packed)
    }
}

/// A page of zstd whose first `kept` bytes are not packed, if it comes to `size` bytes.
///
/// The `parquet` crate would make two contexts for each column, which takes longer than reading a small one.
pub(super) fn unpack_zstd(page: &[u8], kept: usize, size: usize) -> Option<Vec<u8>> {
    thread_local!(static CONTEXT: RefCell<Decompressor<'static>> = RefCell::default());
    let ((levels, packed), mut out) = (page.split_at_checked(kept)?, Cursor::new(Vec::with_capacity(size)));
    out.write_all(levels).ok()?;
    if kept < size {
        CONTEXT.with_borrow_mut(|context| context.decompress_to_buffer(packed, &mut out)).ok()?;
    }
    Some(out.into_inner()).filter(|out| out.len() == size)
}
