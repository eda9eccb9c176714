//! The bytes of a model file, as docs/model-files.md lays them out.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::Saved;
use crate::{Error, ErrorKind, Result};

/// The version of the model file format that this release writes.
pub const FORMAT_VERSION: u32 = 1;

/// The high byte and the line ending show up a file that was transferred as text.
const MAGIC: &[u8; 12] = b"\x89woodhen\r\n\x1a\n";
const HEADER_BYTES: usize = MAGIC.len() + 4 + 8 + 8;
const CHECKSUM_BYTES: usize = 4;
/// Bounds the recursion of loading, predicting and printing.
const MAX_NESTING: usize = 32;

/// One model in the manifest, which lists each model before its parts.
#[derive(Serialize, Deserialize)]
struct Entry {
    tag: String,
    state_bytes: u64,
    parts: u64,
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::ModelFile, message)
}

fn check_nesting(depth: usize) -> Result<()> {
    match depth < MAX_NESTING {
        true => Ok(()),
        false => {
            Err(Error::new(ErrorKind::Limit, format!("models nest deeper than the limit of {MAX_NESTING}")))
        }
    }
}

/// Refuses the start of a file unless it could be a model file's.
pub(super) fn check_magic(start: &[u8]) -> Result<()> {
    match !start.is_empty() && start.iter().zip(MAGIC).all(|(a, b)| a == b) {
        true => Ok(()),
        false => Err(refusal("this is not a woodhen model file; give a file that `save` wrote")),
    }
}

impl Saved {
    fn flatten<'a>(&'a self, depth: usize, all: &mut Vec<&'a Saved>) -> Result<()> {
        check_nesting(depth)?;
        all.push(self);
        self.parts.iter().try_for_each(|part| part.flatten(depth + 1, all))
    }

    pub(crate) fn write_to(&self, out: &mut dyn Write) -> Result<()> {
        let mut models = Vec::new();
        self.flatten(0, &mut models)?;
        let entry = |model: &&Saved| Entry {
            tag: model.tag.clone(),
            state_bytes: model.state.len() as u64,
            parts: model.parts.len() as u64,
        };
        let manifest = Saved::new("manifest", &models.iter().map(entry).collect::<Vec<_>>())?.state;
        let state_bytes: usize = models.iter().map(|model| model.state.len()).sum();
        let file_bytes = (HEADER_BYTES + manifest.len() + state_bytes + CHECKSUM_BYTES) as u64;
        let (version, lengths) =
            (FORMAT_VERSION.to_le_bytes(), [file_bytes, manifest.len() as u64].map(u64::to_le_bytes));
        let mut checksum = crc32fast::Hasher::new();
        let head = [&MAGIC[..], &version, &lengths[0], &lengths[1], &manifest];
        for piece in head.into_iter().chain(models.iter().map(|model| &model.state[..])) {
            checksum.update(piece);
            out.write_all(piece)?;
        }
        Ok(out.write_all(&checksum.finalize().to_le_bytes())?)
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        check_magic(bytes)?;
        let truncated = || refusal("the model file is cut short; copy or save it again");
        let (body, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>().ok_or_else(truncated)?;
        let (version, rest) =
            body.get(MAGIC.len()..).and_then(<[u8]>::split_first_chunk).ok_or_else(truncated)?;
        let version = u32::from_le_bytes(*version);
        if version > FORMAT_VERSION {
            let versions = format!("has format {version}, but this release reads up to {FORMAT_VERSION}");
            return Err(refusal(format!("the model file {versions}; upgrade woodhen")));
        }
        let (file_bytes, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        let (manifest_bytes, mut rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        if (bytes.len() as u64) < u64::from_le_bytes(*file_bytes) {
            return Err(truncated());
        }
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(Error::damaged("its checksum does not match"));
        }
        let state = take(&mut rest, u64::from_le_bytes(*manifest_bytes))?;
        let mut entries =
            Saved { tag: "manifest".into(), state, parts: vec![] }.state::<Vec<Entry>>()?.into_iter();
        let root = Self::assemble(&mut entries, &mut rest, 0)?;
        if version == 0 || entries.len() > 0 || !rest.is_empty() {
            return Err(Error::damaged("its header does not match its contents"));
        }
        Ok(root)
    }

    fn assemble(entries: &mut impl Iterator<Item = Entry>, states: &mut &[u8], depth: usize) -> Result<Self> {
        check_nesting(depth)?;
        let Entry { tag, state_bytes, parts } =
            entries.next().ok_or_else(|| Error::damaged("a step is absent"))?;
        let state = take(states, state_bytes)?;
        let parts = (0..parts).map(|_| Self::assemble(entries, states, depth + 1)).collect::<Result<_>>()?;
        Ok(Self { tag, state, parts })
    }
}

fn take(bytes: &mut &[u8], count: u64) -> Result<Vec<u8>> {
    let taken = usize::try_from(count).ok().and_then(|count| bytes.split_off(..count));
    taken.map(<[u8]>::to_vec).ok_or_else(|| Error::damaged("a length runs past its end"))
}
