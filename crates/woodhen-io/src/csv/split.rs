//! Finding the fields and rows of delimited text.

use std::{borrow::Cow, ops::Range};

use memchr::{memchr, memchr_iter, memrchr};
use woodhen_core::{
    Error,
    display::{is_formula, quoted},
};
use woodhen_kernels::{
    dispatch,
    simd::fearless_simd::{prelude::*, u8x64},
};

use crate::{
    blocks::{Block, last_line_end},
    malformed,
};

/// What a quote at the start of a field does. Anywhere else it is an ordinary character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quoting {
    Off,
    /// It hides delimiters and line ends until it is closed.
    On,
    /// It hides nothing, and is removed only from around a whole field.
    Loose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    /// A space stands for any run of spaces and tabs.
    pub delimiter: u8,
    pub quote: u8,
    pub quoting: Quoting,
}

/// A field without its padding and quotes.
pub(crate) struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub quoted: bool,
}

/// As [`str::trim`], which decodes characters even where a glance at each end would do.
#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

impl Dialect {
    /// `None` if text follows the closing quote.
    #[inline]
    pub fn cell<'a>(&self, field: &'a str) -> Option<Cell<'a>> {
        let field = trimmed(field);
        let bare = Cell { text: Cow::Borrowed(field), quoted: false };
        if self.quoting == Quoting::Off || field.as_bytes().first() != Some(&self.quote) {
            return Some(bare);
        }
        self.unquoted(field).or((self.quoting == Quoting::Loose).then_some(bare))
    }

    fn unquoted<'a>(&self, field: &'a str) -> Option<Cell<'a>> {
        let inside = self.inside_quotes(field)?;
        let mut quotes = memchr_iter(self.quote, inside.as_bytes()).peekable();
        if quotes.peek().is_none() {
            return Some(Cell { text: inside.into(), quoted: true });
        }
        let mut text = String::with_capacity(inside.len());
        undouble(inside, quotes, &mut text).map(|()| Cell { text: text.into(), quoted: true })
    }

    /// The text of a field that starts and ends with a quote, in which quotes are still doubled.
    #[inline]
    pub fn inside_quotes<'a>(&self, field: &'a str) -> Option<&'a str> {
        let &[first, .., last] = field.as_bytes() else { return None };
        (self.quoting != Quoting::Off && first == self.quote && last == self.quote).then_some(())?;
        let inside = &field[1..field.len() - 1];
        // An apostrophe keeps a formula from running, and is no part of the text.
        if inside.as_bytes().first() == Some(&b'\'') {
            let guard = if self.quote == b'\'' { "''" } else { "'" };
            return Some(inside.strip_prefix(guard).filter(|rest| is_formula(rest)).unwrap_or(inside));
        }
        Some(inside)
    }

    fn closing_quote(&self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            at += memchr(self.quote, &bytes[at..])?;
            if bytes.get(at + 1) != Some(&self.quote) {
                return Some(at);
            }
            at += 2;
        }
    }

    #[inline]
    fn ends_field(&self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r' || self.delimiter == b' ' && byte == b'\t'
    }

    #[inline]
    fn after_padding(&self, bytes: &[u8], at: usize) -> usize {
        let pads = |&&byte: &&u8| byte == b' ' || byte == b'\t' && self.delimiter != b'\t';
        at + bytes[at..].iter().take_while(pads).count()
    }

    /// The delimiter or line end after `at`, taking no notice of quotes.
    #[inline]
    fn next_end(&self, bytes: &[u8], at: usize) -> Option<usize> {
        Some(at + bytes[at..].iter().position(|&byte| self.ends_field(byte))?)
    }

    /// The delimiter or line end of the field that starts at `at`.
    #[inline]
    fn field_end(&self, bytes: &[u8], at: usize) -> Option<usize> {
        let mut at = self.after_padding(bytes, at);
        if self.quoting == Quoting::On && bytes.get(at) == Some(&self.quote) {
            at = self.closing_quote(bytes, at + 1)? + 1;
        }
        self.next_end(bytes, at)
    }

    /// The first quote that starts a field and is not closed before the next delimiter or line end.
    pub fn first_open_quote(&self, bytes: &[u8]) -> Option<usize> {
        let mut end = 0;
        loop {
            let at = end + memchr(self.quote, &bytes[end..])?;
            end = self.next_end(bytes, at)?;
            let starts =
                bytes[..at].iter().rfind(|&&byte| byte != b' ').is_none_or(|&byte| self.ends_field(byte));
            if starts && self.closing_quote(&bytes[..end], at + 1).is_none() {
                return Some(at);
            }
        }
    }

    /// The position after the last whole row, found from the back so that threads do not wait for it.
    pub fn cut(&self, bytes: &[u8]) -> Option<usize> {
        let bytes = &bytes[..last_line_end(bytes)?];
        let last_quote = if self.quoting == Quoting::On { memrchr(self.quote, bytes) } else { None };
        let Some(last_quote) = last_quote else { return Some(bytes.len()) };
        let walk = |mut end: Option<usize>| {
            let mut cut = None;
            while let Some(at) = end {
                if at > last_quote {
                    return Some(bytes.len());
                }
                if matches!(bytes[at], b'\n' | b'\r') {
                    cut = Some(at + 1);
                }
                end = self.field_end(bytes, at + 1);
            }
            cut
        };
        let from_back = self.last_known_outside(bytes).and_then(|at| walk(self.next_end(bytes, at)));
        from_back.or_else(|| walk(self.field_end(bytes, 0)))
    }

    /// A position that is outside quotes whatever came before it. An odd run of quotes after an ordinary
    /// character either closes a quoted field or is a stray in a bare one.
    fn last_known_outside(&self, mut bytes: &[u8]) -> Option<usize> {
        loop {
            let end = memrchr(self.quote, bytes)? + 1;
            let before = bytes[..end].iter().rposition(|&byte| byte != self.quote)?;
            let ordinary = !self.ends_field(bytes[before]) && !matches!(bytes[before], b' ' | b'\t');
            if ordinary && (end - before) % 2 == 0 {
                return Some(end);
            }
            bytes = &bytes[..before];
        }
    }
}

/// Appends `text`, which has quotes at these positions, with one for each pair. `None` if one stands alone.
#[inline(always)]
pub(crate) fn undouble(text: &str, mut quotes: impl Iterator<Item = usize>, out: &mut String) -> Option<()> {
    let mut start = 0;
    while let Some(at) = quotes.next() {
        (quotes.next() == Some(at + 1)).then_some(())?;
        out.push_str(&text[start..=at]);
        start = at + 2;
    }
    out.push_str(&text[start..]);
    Some(())
}

/// The positions of a byte within a part of a block, counted from the start of that part.
pub(crate) struct Positions<'a, S> {
    simd: S,
    byte: u8,
    /// From the start of the part to the end of the block's padding.
    padded: &'a [u8],
    len: usize,
    /// How many bytes have been searched, and which of the last 64 are still to be given.
    searched: usize,
    found: u64,
}

impl<'a, S: Simd> Positions<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, byte: u8, block: Block<'a>, part: Range<usize>) -> Self {
        Self { simd, byte, padded: &block.padded[part.start..], len: part.len(), searched: 0, found: 0 }
    }
}

impl<S: Simd> Iterator for Positions<'_, S> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.found == 0 {
            let left = self.len.checked_sub(self.searched + 1)?;
            let bytes = u8x64::from_slice(self.simd, &self.padded[self.searched..][..64]);
            self.found = bytes.simd_eq(self.byte).to_bitmask() & u64::MAX >> (63 - left.min(63));
            self.searched += 64;
        }
        let at = self.searched - 64 + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        Some(at)
    }
}

#[cold]
pub(crate) fn text_after_quote(field: &str) -> Error {
    let cure = "double each quote inside it, or read with `quoting(false)`";
    malformed(format!("text follows the closing quote in {}; {cure}", quoted(field))).with_value(field)
}

/// Where each field of a block starts.
#[derive(Default)]
pub(crate) struct Fields {
    /// One for each field and then the end of the last row, followed by spare room.
    starts: Vec<u32>,
    len: usize,
    pub n_rows: usize,
    /// Where a quote opens that the block does not close. The rows before it are whole.
    pub unclosed: Option<usize>,
}

impl Fields {
    pub fn find(&mut self, block: Block<'_>, dialect: Dialect) {
        // The last block tells whether fields are long, and so few end in any 64 bytes.
        let long = self.len > 0 && self.start(self.len) > 32 * self.len;
        (self.len, self.n_rows, self.unclosed) = (0, 0, None);
        self.starts.resize(self.starts.len().max(1024), 0);
        let found = dialect.delimiter != b' '
            && match long {
                true => dispatch!(simd => self.find_by_masks::<_, 3>(simd, block, dialect)),
                false => dispatch!(simd => self.find_by_masks::<_, 12>(simd, block, dialect)),
            };
        if !found {
            self.find_one_by_one(block.text.as_bytes(), dialect);
        }
    }

    /// Takes quotes to open and close in turn. False if one that would open is not at the start of a field.
    #[inline(always)]
    fn find_by_masks<S: Simd, const GROUP: usize>(
        &mut self,
        simd: S,
        block: Block<'_>,
        dialect: Dialect,
    ) -> bool {
        let (mut len, mut n_rows, mut inside, mut may_open, mut strays) = (0, 0, 0_u64, 1_u64, 0);
        let quoting = dialect.quoting == Quoting::On;
        let chunks = &block.padded.as_chunks::<64>().0[..block.text.len().div_ceil(64)];
        for (chunk, base) in chunks.iter().zip((1_u32..).step_by(64)) {
            let bytes = u8x64::from_slice(simd, chunk);
            let mut line_ends = bytes.simd_eq(b'\n').to_bitmask();
            let mut ends = bytes.simd_eq(dialect.delimiter).to_bitmask() | line_ends;
            if quoting {
                let quotes = bytes.simd_eq(dialect.quote).to_bitmask();
                let hidden =
                    [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ odd << shift) ^ inside;
                strays |= quotes & hidden & !((ends | quotes) << 1 | may_open);
                (inside, may_open) = ((hidden as i64 >> 63) as u64, (ends | quotes) >> 63);
                (ends, line_ends) = (ends & !hidden, line_ends & !hidden);
            }
            if self.starts.len() < len + 128 {
                self.starts.resize(2 * self.starts.len(), 0);
            }
            let (count, out) = (ends.count_ones() as usize, &mut self.starts[len + 1..len + 73]);
            // Writing a fixed number, wanted or not, spares a branch that would be mispredicted.
            for (group, out) in out.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                if group > 0 && ends == 0 {
                    break;
                }
                for out in out {
                    *out = base + ends.trailing_zeros();
                    ends &= ends.wrapping_sub(1);
                }
            }
            len += count;
            n_rows += line_ends.count_ones() as usize;
        }
        (self.len, self.n_rows) = (len, n_rows);
        strays == 0 && inside == 0
    }

    fn find_one_by_one(&mut self, bytes: &[u8], dialect: Dialect) {
        self.starts.truncate(1);
        let (mut at, mut whole) = (0, 0);
        self.n_rows = 0;
        while at < bytes.len() {
            let Some(mut end) = dialect.field_end(bytes, at) else {
                self.unclosed = Some(at);
                break;
            };
            if dialect.delimiter == b' ' {
                let next = dialect.after_padding(bytes, end);
                end = if bytes[next] == b'\n' { next } else { next - 1 };
            }
            at = end + 1;
            self.starts.push(at as u32);
            if bytes[end] == b'\n' {
                (self.n_rows, whole) = (self.n_rows + 1, self.starts.len() - 1);
            }
        }
        self.len = whole;
    }

    /// One for each field, and then the end of the last row.
    #[inline]
    pub fn starts(&self) -> &[u32] {
        &self.starts[..=self.len]
    }

    #[inline]
    pub fn start(&self, field: usize) -> usize {
        self.starts[field] as usize
    }

    #[inline]
    pub fn text<'a>(&self, block: Block<'a>, field: usize) -> &'a str {
        &block.text[self.start(field)..self.start(field + 1) - 1]
    }

    #[inline]
    pub fn ends_row(&self, block: Block<'_>, field: usize) -> bool {
        block.padded[self.start(field + 1) - 1] == b'\n'
    }

    /// The fields of each row.
    pub fn rows(&self, block: Block<'_>) -> impl Iterator<Item = Range<usize>> {
        let lasts = (0..self.len).filter(move |&field| self.ends_row(block, field));
        lasts.scan(0, |first, last| Some(std::mem::replace(first, last + 1)..last + 1))
    }

    /// Whether a row has nothing in it. A lone `""` is how programs write a missing cell of one column.
    #[inline]
    pub fn is_blank(&self, block: Block<'_>, dialect: Dialect, row: Range<usize>) -> bool {
        let first = block.padded[self.start(row.start)];
        let empty = |cell: Cell<'_>| cell.text.is_empty() && !(cell.quoted && row.len() == 1);
        !(first.is_ascii_alphanumeric() || first == b'-')
            && row.clone().all(|field| dialect.cell(self.text(block, field)).is_some_and(empty))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use woodhen_kernels::simd::Level;

    use super::*;

    const COMMAS: Dialect = Dialect { delimiter: b',', quote: b'"', quoting: Quoting::On };

    fn one_by_one(bytes: &[u8]) -> Fields {
        let mut fields = Fields { starts: vec![0], ..Fields::default() };
        fields.find_one_by_one(bytes, COMMAS);
        fields
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_level_finds_the_fields_of_the_plain_loop(text in "(a{0,3}[,\n]|\"(a|,|\n|\"\"){0,9}\"[,\n]){0,60}[a \",\n]{0,6}\n") {
            let (plain, mut buffer) = (one_by_one(text.as_bytes()), text.into_bytes());
            let block = Block::new(&mut buffer, encoding_rs::UTF_8).unwrap();
            for level in Level::available() {
                // After a block of long fields, and after none.
                for mut fields in [one_by_one(format!("{:99}\n", "a").as_bytes()), Fields::default()] {
                    level.install(|| fields.find(block, COMMAS));
                    prop_assert_eq!((fields.starts(), fields.n_rows), (plain.starts(), plain.n_rows));
                }
            }
        }

        #[test]
        fn cutting_from_the_back_finds_the_last_row_end(text in "[a \",\n]{0,40}\n") {
            let end = one_by_one(text.as_bytes()).starts().last().map(|&end| end as usize).filter(|&end| end > 0);
            prop_assert_eq!(COMMAS.cut(text.as_bytes()), end);
        }
    }
}
