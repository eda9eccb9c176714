//! Checking the sizes that a file declares, before the `parquet` crate allocates on the strength of them.
//!
//! The footer and the pages' headers are in Thrift's compact protocol. Fields are named by their numbers in
//! the format's `parquet.thrift`.

use parquet::{basic::Compression, file::metadata::ColumnChunkMetaData};
use woodhen::{Result, io::limits::UNPACKED_BYTES};

use super::damaged;

/// How deep Thrift's values, and the schema's groups, may nest.
const MAX_DEPTH: usize = 64;

const STRUCT: u8 = 12;

/// Passes over a value, and shows `visit` each integer in it with the field numbers that lead there.
struct Walk<'a, V> {
    rest: &'a [u8],
    path: Vec<i64>,
    visit: V,
}

/// What follows the struct that starts `bytes`, if it is whole.
fn walk(bytes: &[u8], visit: impl FnMut(&[i64], i64)) -> Option<&[u8]> {
    let mut walk = Walk { rest: bytes, path: Vec::new(), visit };
    walk.value(STRUCT, 0).map(|()| walk.rest)
}

impl<V: FnMut(&[i64], i64)> Walk<'_, V> {
    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn skip(&mut self, count: u64) -> Option<()> {
        self.rest.split_off(..usize::try_from(count).ok()?).map(drop)
    }

    fn unsigned(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }

    /// Every value takes a byte at least, so a list cannot claim more elements than there are bytes.
    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => None,
            1..=3 => self.skip(1),
            4..=6 => self.signed().map(|number| (self.visit)(&self.path, number)),
            7 => self.skip(8),
            8 => self.unsigned().and_then(|length| self.skip(length)),
            9 | 10 => {
                let head = self.byte()?;
                let count = if head >> 4 == 15 { self.unsigned()? } else { u64::from(head >> 4) };
                (0..count).try_for_each(|_| self.value(head & 15, depth + 1))
            }
            STRUCT => self.fields(depth),
            _ => None,
        }
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut field: i64 = 0;
        loop {
            let head = self.byte()?;
            if head == 0 {
                return Some(());
            }
            field = if head >> 4 == 0 { self.signed()? } else { field.checked_add(i64::from(head >> 4))? };
            // A boolean field's value is its type.
            if !matches!(head & 15, 1 | 2) {
                self.path.push(field);
                self.value(head & 15, depth + 1)?;
                self.path.pop();
            }
        }
    }
}

/// Checks that the footer's lists are whole, and that its schema is neither wider nor deeper than it can be.
pub(super) fn check_footer(footer: &[u8]) -> Result<()> {
    // The schema is a tree in pre-order. Each node but the root has a field 3, and each group a field 5 that
    // counts its children.
    let (mut open, mut plausible) = (Vec::<i64>::new(), true);
    let whole = walk(footer, |path, number| match path {
        [2, 3] => {
            while open.pop_if(|left| *left <= 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
        }
        [2, 5] => {
            open.push(number);
            plausible &= (0..footer.len() as i64).contains(&number) && open.len() <= MAX_DEPTH;
        }
        _ => {}
    });
    if whole.is_some() && plausible { Ok(()) } else { Err(damaged("its footer is malformed")) }
}

#[derive(Default)]
struct Page {
    unpacked: i64,
    packed: i64,
    checksum: Option<u32>,
    values: i64,
    entries: i64,
}

/// Checks that the pages of a column fill its `bytes`, hold `n_rows` rows, match their checksums and are
/// of a size that the footer bears out, up to `limit`.
pub(super) fn check_pages(
    mut bytes: &[u8],
    chunk: &ColumnChunkMetaData,
    n_rows: usize,
    limit: u64,
) -> Result<()> {
    let largest = (chunk.uncompressed_size() as u64).min(limit).max(UNPACKED_BYTES);
    let mut rows: u64 = 0;
    while !bytes.is_empty() {
        let mut page = Page::default();
        let after = walk(bytes, |path, number| match path {
            [2] => page.unpacked = number,
            [3] => page.packed = number,
            [4] => page.checksum = Some(number as u32),
            [5 | 8, 1] => page.values = number,
            [7, 1] => page.entries = number,
            _ => {}
        });
        let split = after.and_then(|after| after.split_at_checked(usize::try_from(page.packed).ok()?));
        let (contents, rest) = split.ok_or_else(|| damaged("a page is cut short"))?;
        let size =
            if chunk.compression() == Compression::UNCOMPRESSED { page.packed } else { page.unpacked } as u64;
        if size > largest.max(page.packed as u64) || page.entries as u64 > size {
            return Err(damaged("a page claims more than it can hold"));
        }
        if page.checksum.is_some_and(|checksum| checksum != crc32fast::hash(contents)) {
            return Err(damaged("a page does not match its checksum"));
        }
        (bytes, rows) = (rest, rows.saturating_add(page.values as u64));
    }
    if rows == n_rows as u64 { Ok(()) } else { Err(damaged("its pages and its footer count different rows")) }
}
