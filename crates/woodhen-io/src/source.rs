//! Where bytes come from, and how they are unpacked and decoded.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek},
    path::Path,
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use woodhen_core::{Dataset, Error, Monitor, Result, Task, display::quoted};

use crate::{Batches, Inferred, limits};

pub(crate) type Bytes<'a> = Box<dyn Read + Send + 'a>;

/// The settings that every reader has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Decoding {
    pub encoding: Option<String>,
    pub max_unpacked: Option<u64>,
    pub watcher: Watcher,
}

/// A reader's monitor. It has no say in what is read, and so none in whether two readers are equal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Watcher(pub Option<Monitor>);

impl PartialEq for Watcher {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Bytes that can be read again from the start: a file is sought, and a stream is remembered.
pub(crate) struct Source<'a> {
    origin: Origin<'a>,
    /// The lower-case extension of the file's name.
    pub extension: String,
    pub monitor: Monitor,
    /// The pass that is being reported. A look at the first rows is part of the pass that follows it.
    task: Option<Task>,
    total: usize,
    position: usize,
    reported: usize,
}

enum Origin<'a> {
    File(File),
    Stream { reader: Bytes<'a>, seen: Cursor<Vec<u8>>, remembering: bool },
}

impl<'a> Source<'a> {
    fn new(origin: Origin<'a>, total: usize, watcher: &Watcher) -> Self {
        let monitor = watcher.0.clone().unwrap_or_default();
        Self { origin, extension: String::new(), monitor, task: None, total, position: 0, reported: 0 }
    }

    pub fn open(path: &Path, watcher: &Watcher) -> Result<Self> {
        let file = File::open(path)?;
        let found = file.metadata()?;
        let source = match found.is_file() {
            true => Self::new(Origin::File(file), found.len() as usize, watcher),
            false => Self::stream(file, watcher),
        };
        Ok(Self { extension: crate::format::extension(path), ..source })
    }

    pub fn stream(reader: impl Read + Send + 'a, watcher: &Watcher) -> Self {
        let origin = Origin::Stream { reader: Box::new(reader), seen: Cursor::default(), remembering: true };
        Self::new(origin, usize::MAX, watcher)
    }

    #[cfg(feature = "spreadsheets")]
    pub fn held(bytes: Vec<u8>, monitor: Monitor) -> Self {
        let (total, seen) = (bytes.len(), Cursor::new(bytes));
        let origin = Origin::Stream { reader: Box::new(io::empty()), seen, remembering: true };
        Self::new(origin, total, &Watcher(Some(monitor)))
    }

    /// What `load` makes of these bytes, under their monitor.
    pub fn table(
        self,
        load: impl FnOnce(Self) -> Result<(Dataset, Inferred)>,
    ) -> Result<(Dataset, Inferred)> {
        let monitor = self.monitor.clone();
        let loaded = load(self);
        // Other libraries report a cancelled read as damage.
        monitor.check()?;
        loaded.map(|(data, inferred)| (data.with_monitor(monitor), inferred))
    }

    /// The batches that `load` makes of these bytes, under their monitor.
    pub fn batches(self, load: impl FnOnce(Self) -> Result<Batches<'a>>) -> Result<Batches<'a>> {
        let monitor = self.monitor.clone();
        let watched =
            move |batch: Result<Dataset>| Ok(monitor.check().and(batch)?.with_monitor(monitor.clone()));
        Ok(Batches::new(load(self)?.map(watched)))
    }

    /// All the bytes, as stored.
    #[cfg(feature = "spreadsheets")]
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.for_last_reading()?.read_to_end(&mut bytes).map_err(read_error)?;
        Ok(bytes)
    }

    pub fn size(&self) -> Option<u64> {
        matches!(self.origin, Origin::File(_)).then_some(self.total as u64)
    }

    fn rewind(&mut self) -> Result<()> {
        self.position = 0;
        if self.reported == self.total {
            (self.task, self.reported) = (None, 0);
        }
        match &mut self.origin {
            Origin::File(file) => Ok(file.rewind()?),
            Origin::Stream { seen, .. } => Ok(seen.rewind()?),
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
        if let Origin::Stream { remembering, .. } = &mut self.origin {
            *remembering = false;
        }
        Ok(self)
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.origin.read(buffer)?;
        self.position = self.position.saturating_add(count).min(self.total);
        let fresh = self.position.saturating_sub(self.reported);
        self.reported += fresh;
        let task = self.task.get_or_insert_with(|| self.monitor.task("reading", self.total));
        task.advance(fresh).map(|()| count).map_err(io::Error::other)
    }
}

impl Read for Origin<'_> {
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

        /// Reports the bytes read to `monitor`, which can cancel the reading and stays with the table.
        pub fn monitor(mut self, monitor: woodhen_core::Monitor) -> Self {
            self.decoding.watcher.0 = Some(monitor);
            self
        }

        /// Reads a file.
        pub fn read(&self, path: impl AsRef<std::path::Path>) -> Result<Dataset> {
            self.inspect(path).map(|(data, _)| data)
        }

        /// Reads from any source of bytes.
        pub fn read_from(&self, reader: impl std::io::Read + Send) -> Result<Dataset> {
            self.inspect_from(reader).map(|(data, _)| data)
        }

        /// Reads a file, and says what was inferred about it.
        pub fn inspect(&self, path: impl AsRef<std::path::Path>) -> Result<(Dataset, Inferred)> {
            crate::with_file(path.as_ref(), &self.decoding.watcher, |source| {
                source.table(|source| self.load(source))
            })
        }

        /// Reads from any source of bytes, and says what was inferred about it.
        pub fn inspect_from(&self, reader: impl std::io::Read + Send) -> Result<(Dataset, Inferred)> {
            Source::stream(reader, &self.decoding.watcher).table(|source| self.load(source))
        }

        /// Reads a file in constant memory, `rows` rows at a time.
        pub fn batches(&self, path: impl AsRef<std::path::Path>, rows: usize) -> Result<Batches<'static>> {
            let path = path.as_ref();
            crate::with_file(path, &self.decoding.watcher, |source| {
                Ok(source.batches(|source| self.load_batches(source, rows))?.in_file(path))
            })
        }

        /// Reads from any source of bytes in constant memory, `rows` rows at a time.
        pub fn batches_from<'a>(
            &self,
            reader: impl std::io::Read + Send + 'a,
            rows: usize,
        ) -> Result<Batches<'a>> {
            Source::stream(reader, &self.decoding.watcher).batches(|source| self.load_batches(source, rows))
        }
    };
}
pub(crate) use reader_methods;
