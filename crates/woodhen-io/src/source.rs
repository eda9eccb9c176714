//! Where bytes come from, and how they are unpacked and decoded.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek},
    path::Path,
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use woodhen_core::{Error, Result, display::quoted};

use crate::limits;

pub(crate) type Bytes<'a> = Box<dyn Read + Send + 'a>;

/// The settings that every reader has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Decoding {
    pub encoding: Option<String>,
    pub max_unpacked: Option<u64>,
}

/// Bytes that can be read again from the start: a file is sought, and a stream is remembered.
pub(crate) enum Source<'a> {
    File(File),
    Stream { reader: Bytes<'a>, seen: Cursor<Vec<u8>>, remembering: bool },
}

impl<'a> Source<'a> {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        Ok(if file.metadata()?.is_file() { Self::File(file) } else { Self::stream(file) })
    }

    pub fn stream(reader: impl Read + Send + 'a) -> Self {
        Self::Stream { reader: Box::new(reader), seen: Cursor::default(), remembering: true }
    }

    #[cfg(feature = "spreadsheets")]
    pub fn held(bytes: Vec<u8>) -> Self {
        Self::Stream { reader: Box::new(io::empty()), seen: Cursor::new(bytes), remembering: true }
    }

    /// All the bytes, as stored.
    #[cfg(feature = "spreadsheets")]
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.for_last_reading()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::File(file) => file.metadata().ok().map(|metadata| metadata.len()),
            Self::Stream { .. } => None,
        }
    }

    pub fn rewind(&mut self) -> Result<()> {
        match self {
            Self::File(file) => Ok(file.rewind()?),
            Self::Stream { seen, .. } => Ok(seen.rewind()?),
        }
    }

    /// The first bytes, as stored.
    pub fn magic(&mut self) -> Result<Vec<u8>> {
        self.rewind()?;
        first_bytes(self)
    }

    /// The text from its start, leaving the source to be read again.
    pub fn text(&mut self, decoding: &Decoding) -> Result<Decoded<'_>> {
        self.rewind()?;
        Decoded::new(self.size(), Box::new(self), decoding)
    }

    /// The text from its start, for the last time.
    pub fn into_text(self, decoding: &Decoding) -> Result<Decoded<'a>> {
        Decoded::new(self.size(), Box::new(self.for_last_reading()?), decoding)
    }

    fn for_last_reading(mut self) -> Result<Self> {
        self.rewind()?;
        if let Self::Stream { remembering, .. } = &mut self {
            *remembering = false;
        }
        Ok(self)
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Stream { seen, .. } if seen.position() < seen.get_ref().len() as u64 => seen.read(buffer),
            Self::Stream { reader, seen, remembering } => {
                let count = reader.read(buffer)?;
                if *remembering {
                    io::Write::write_all(seen, &buffer[..count])?;
                }
                Ok(count)
            }
        }
    }
}

/// Bytes that should be UTF-8.
pub(crate) struct Decoded<'a> {
    pub bytes: Bytes<'a>,
    /// What they were stored as.
    pub encoding: &'static Encoding,
    /// About how many there are, if that is known.
    pub size: Option<u64>,
}

impl<'a> Decoded<'a> {
    fn new(mut size: Option<u64>, bytes: Bytes<'a>, decoding: &Decoding) -> Result<Self> {
        let (mut head, mut bytes) = peek(bytes)?;
        if head.starts_with(&[0x1f, 0x8b]) {
            size = None;
            let decoder = MultiGzDecoder::new(BufReader::new(Counting { bytes, count: 0 }));
            (head, bytes) = peek(Box::new(Unpacking { decoder, count: 0, limit: decoding.max_unpacked }))?;
        }
        let (encoding, mark) = Encoding::for_bom(&head).unwrap_or((decoding.named_encoding()?, 0));
        bytes.read_exact(&mut head[..mark])?;
        if encoding != UTF_8 {
            bytes = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes));
        }
        Ok(Self { bytes, encoding, size })
    }
}

impl Decoding {
    fn named_encoding(&self) -> Result<&'static Encoding> {
        let Some(label) = &self.encoding else { return Ok(UTF_8) };
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::setting(format!("there is no `encoding` {}; try \"windows-1252\"", quoted(label)))
        })
    }
}

fn first_bytes(bytes: &mut dyn Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    bytes.take(8).read_to_end(&mut head).map_err(read_error)?;
    Ok(head)
}

fn peek(mut bytes: Bytes<'_>) -> Result<(Vec<u8>, Bytes<'_>)> {
    let head = first_bytes(&mut bytes)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

/// Our own errors travel through `Read` inside an `io::Error`.
pub(crate) fn read_error(error: io::Error) -> Error {
    error.downcast::<Error>().unwrap_or_else(Error::from)
}

struct Counting<'a> {
    bytes: Bytes<'a>,
    count: u64,
}

impl Read for Counting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&count| self.count += count as u64)
    }
}

struct Unpacking<'a> {
    decoder: MultiGzDecoder<BufReader<Counting<'a>>>,
    count: u64,
    limit: Option<u64>,
}

impl Read for Unpacking<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof => io::Error::other(crate::malformed(
                format!("the gzip file is damaged ({error}); fetch it again"),
            )),
            _ => error,
        })?;
        self.count += count as u64;
        let packed = self.decoder.get_ref().get_ref().count;
        limits::check_unpacked(self.count, packed, self.limit).map_err(io::Error::other)?;
        Ok(count)
    }
}

/// Adds the methods that every reader of text has to a type with a `decoding` field, a `load` method and
/// a `load_batches` method.
macro_rules! reader_methods {
    () => {
        /// The encoding of text that has no byte-order mark, such as `"windows-1252"`. The default is UTF-8.
        pub fn encoding(mut self, label: impl Into<String>) -> Self {
            self.decoding.encoding = Some(label.into());
            self
        }

        /// The most bytes that a compressed file may unpack to, in place of the default in
        /// [`limits`](crate::limits).
        pub fn max_unpacked(mut self, bytes: u64) -> Self {
            self.decoding.max_unpacked = Some(bytes);
            self
        }

        /// Reads a file.
        pub fn read(&self, path: impl AsRef<std::path::Path>) -> Result<Dataset> {
            crate::with_file(path.as_ref(), |source| self.load(source)).map(|(data, _)| data)
        }

        /// Reads from any source of bytes.
        pub fn read_from(&self, reader: impl std::io::Read + Send) -> Result<Dataset> {
            self.load(Source::stream(reader)).map(|(data, _)| data)
        }

        /// Reads a file in constant memory, `rows` rows at a time.
        pub fn batches(&self, path: impl AsRef<std::path::Path>, rows: usize) -> Result<Batches<'static>> {
            let path = path.as_ref();
            crate::with_file(path, |source| Ok(self.load_batches(source, rows)?.in_file(path)))
        }

        /// Reads from any source of bytes in constant memory, `rows` rows at a time.
        pub fn batches_from<'a>(
            &self,
            reader: impl std::io::Read + Send + 'a,
            rows: usize,
        ) -> Result<Batches<'a>> {
            self.load_batches(Source::stream(reader), rows)
        }
    };
}
pub(crate) use reader_methods;
