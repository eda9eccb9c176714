//! Text in blocks of whole rows, small enough to stay in a core's cache.

use std::io;

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr_iter, memmem, memrchr2};
use woodhen_core::{Error, Result};

use crate::{
    limits, malformed,
    source::{Decoded, read_error},
};

/// When fuzzing, blocks are tiny so that short inputs cross their edges, and no buffer is slow to clear.
#[allow(unexpected_cfgs, reason = "cargo-fuzz sets it")]
const FUZZING: bool = cfg!(fuzzing);
const BLOCK_BYTES: usize = if FUZZING { 64 } else { 192 << 10 };

/// The zeros after a block's text, so that a wide load at any position in the text is in bounds.
pub(crate) const PADDING: usize = 64;

/// Whole rows of valid text in which every line ends with `\n`.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub text: &'a str,
    /// The text and its [`PADDING`].
    pub padded: &'a [u8],
}

impl<'a> Block<'a> {
    /// Readies raw rows. An error's line counts from the start of the block.
    pub fn new(buffer: &'a mut Vec<u8>, encoding: &'static Encoding) -> Result<Self> {
        unify_line_ends(buffer);
        if buffer.last().is_some_and(|&last| last != b'\n') {
            buffer.push(b'\n');
        }
        let length = buffer.len();
        buffer.resize(length + PADDING, 0);
        let undecodable = |at: usize| {
            let cure = "save it as UTF-8, or name its `encoding`, such as \"windows-1252\"";
            malformed(format!("this is not {} text; {cure}", encoding.name())).at_line(line_at(buffer, at))
        };
        let text =
            simdutf8::compat::from_utf8(&buffer[..length]).map_err(|bad| undecodable(bad.valid_up_to()))?;
        // The decoder leaves this character wherever its input was malformed.
        let replaced = (encoding != UTF_8).then(|| memmem::find(text.as_bytes(), "\u{fffd}".as_bytes()));
        match replaced.flatten() {
            Some(at) => Err(undecodable(at)),
            None => Ok(Self { text, padded: buffer }),
        }
    }

    /// The line, counting from 1, that holds a byte.
    pub fn line_at(&self, at: usize) -> u64 {
        line_at(self.padded, at)
    }

    pub fn n_lines(&self) -> u64 {
        self.line_at(self.text.len()) - 1
    }

    /// Calls `visit` on each line, and says in an error which line it was.
    pub fn each_line(&self, mut visit: impl FnMut(&'a str) -> Result<()>) -> Result<()> {
        let mut start = 0;
        for (end, line) in memchr_iter(b'\n', self.text.as_bytes()).zip(1..) {
            visit(&self.text[start..end]).map_err(|error| error.at_line(line))?;
            start = end + 1;
        }
        Ok(())
    }
}

fn line_at(bytes: &[u8], at: usize) -> u64 {
    memchr_iter(b'\n', &bytes[..at]).count() as u64 + 1
}

/// Turns an error's line within a block into its line within the file.
pub(crate) fn after_lines(error: Error, lines: u64) -> Error {
    match error.line() {
        Some(line) => error.at_line(line + lines),
        None => error,
    }
}

fn unify_line_ends(buffer: &mut Vec<u8>) {
    let Some(mut read) = memchr(b'\r', buffer) else { return };
    let mut write = read;
    while read < buffer.len() {
        match buffer.get(read + 1) {
            Some(b'\n') => read += 1,
            _ => buffer[read] = b'\n',
        }
        let next = memchr(b'\r', &buffer[read..]).map_or(buffer.len(), |distance| read + distance);
        buffer.copy_within(read..next, write);
        write += next - read;
        read = next;
    }
    buffer.truncate(write);
}

/// The position after the last line end. A final `\r` does not count, as its `\n` may follow.
pub(crate) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map(|at| at + 1)
}

/// Finds where the last of some whole rows starts.
type FindLastRow = Box<dyn Fn(&[u8]) -> usize + Send>;

/// Cuts decoded text into blocks.
pub(crate) struct Blocks<'a> {
    text: Decoded<'a>,
    /// What was read but not yet handed out.
    carry: Vec<u8>,
    drained: bool,
    last_row: Option<FindLastRow>,
}

impl<'a> Blocks<'a> {
    pub fn new(text: Decoded<'a>) -> Self {
        Self { text, carry: Vec::new(), drained: false, last_row: None }
    }

    /// Leaves out the last row of the text, by holding back that of each block until another follows.
    pub fn without_last_row(self, find: impl Fn(&[u8]) -> usize + Send + 'static) -> Self {
        Self { last_row: Some(Box::new(find)), ..self }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.text.encoding
    }

    pub fn size(&self) -> Option<u64> {
        self.text.size
    }

    /// Whether everything has been handed out.
    pub fn is_finished(&self) -> bool {
        self.drained && self.carry.is_empty()
    }

    /// Replaces `buffer` with the next rows, which end where `cut` says. False at the end of the text.
    pub fn next(&mut self, buffer: &mut Vec<u8>, cut: impl Fn(&[u8]) -> Option<usize>) -> Result<bool> {
        // A small file is not worth clearing a whole block for.
        let whole = self.size().map_or(u64::MAX, |size| size.saturating_add(4096));
        self.next_sized(buffer, whole.min(BLOCK_BYTES as u64) as usize, cut)
    }

    /// Like [`next`](Self::next), aiming at `size` bytes.
    pub fn next_sized(
        &mut self,
        buffer: &mut Vec<u8>,
        size: usize,
        cut: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<bool> {
        let mut filled = self.carry.len();
        let size = if FUZZING { size.min(8 << 10) } else { size };
        buffer.resize(size.max(filled), 0);
        buffer[..filled].copy_from_slice(&self.carry);
        self.carry.clear();
        loop {
            filled += self.fill(&mut buffer[filled..])?;
            let end = if self.drained { Some(filled) } else { cut(buffer) };
            let end = end.map(|end| self.last_row.as_ref().map_or(end, |find| find(&buffer[..end])));
            if let Some(end) = end.filter(|&end| end > 0 || self.drained) {
                if !self.drained {
                    self.carry.extend_from_slice(&buffer[end..filled]);
                }
                buffer.truncate(end);
                return Ok(end > 0);
            }
            if filled > limits::ROW_BYTES {
                return Err(limits::row_too_long().at_line(1));
            }
            buffer.resize((2 * filled).min(limits::ROW_BYTES + 2), 0);
        }
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() && !self.drained {
            match self.text.bytes.read(&mut buffer[filled..]) {
                Ok(0) => self.drained = true,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(read_error(error)),
            }
        }
        Ok(filled)
    }

    /// Hands lines to `visit` until it returns false, and leaves the rest to be read. Returns how many it
    /// took, the last included.
    pub fn take_lines(&mut self, mut visit: impl FnMut(&str) -> Result<bool>) -> Result<u64> {
        let (mut buffer, mut taken) = (Vec::new(), 0);
        while self
            .next_sized(&mut buffer, 16 << 10, last_line_end)
            .map_err(|error| after_lines(error, taken))?
        {
            let block =
                Block::new(&mut buffer, self.encoding()).map_err(|error| after_lines(error, taken))?;
            let mut rest = block.text;
            while let Some((line, after)) = rest.split_once('\n') {
                (rest, taken) = (after, taken + 1);
                if !visit(line).map_err(|error| error.at_line(taken))? {
                    self.carry = [rest.as_bytes(), &self.carry].concat();
                    return Ok(taken);
                }
            }
        }
        Ok(taken)
    }

    /// Passes over some lines, and returns how many there were.
    pub fn skip_lines(&mut self, count: u64) -> Result<u64> {
        let mut left = count;
        let more = |_: &str| {
            left -= 1;
            Ok(left > 0)
        };
        if count == 0 { Ok(0) } else { self.take_lines(more) }
    }
}
