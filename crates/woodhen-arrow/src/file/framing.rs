//! The sizes that a file declares, to be checked before the `parquet` crate allocates on the strength of them.
//!
//! The footer and the pages' headers are in Thrift's compact protocol. Fields are named by their numbers in
//! the format's `parquet.thrift`.

use woodhen::Result;

use super::damaged;

/// How deep Thrift's values, and the schema's groups, may nest.
const MAX_DEPTH: usize = 64;

const I32: u8 = 5;
const STRUCT: u8 = 12;

/// Takes a number that is stored seven bits to a byte.
#[inline]
pub(super) fn take_unsigned(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

pub(super) fn push_unsigned(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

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
        take_unsigned(&mut self.rest)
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

/// What a page says of itself. A negative size counts as a huge one.
#[derive(Default)]
pub(super) struct Header {
    /// The bytes of the header itself.
    pub length: usize,
    pub unpacked: usize,
    pub packed: usize,
    pub checksum: Option<u32>,
    pub values: usize,
    pub entries: usize,
    /// The bytes of levels that are kept out of the packing.
    pub levels: usize,
}

impl Header {
    /// The header that starts `bytes`, if it is whole.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut header = Self::default();
        let after = walk(bytes, |path, number| {
            let size = usize::try_from(number).unwrap_or(usize::MAX);
            match path {
                [2] => header.unpacked = size,
                [3] => header.packed = size,
                [4] => header.checksum = Some(number as u32),
                [5 | 8, 1] => header.values = size,
                [7, 1] => header.entries = size,
                [8, 5 | 6] => header.levels = header.levels.saturating_add(size),
                _ => {}
            }
        })?;
        Some(Self { length: bytes.len() - after.len(), ..header })
    }
}

/// What a page that we write holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PageSort {
    Plain,
    Keys,
    Dictionary,
}

/// Appends the header of a page of `count` rows or entries, which is `unpacked` bytes long before it is `packed`.
pub(super) fn push_header(out: &mut Vec<u8>, sort: PageSort, count: usize, unpacked: usize, packed: &[u8]) {
    const PLAIN: i32 = 0;
    const RLE: i32 = 3;
    const RLE_DICTIONARY: i32 = 8;
    let push_next_fields = |out: &mut Vec<u8>, numbers: &[i32]| {
        for &number in numbers {
            out.push(1 << 4 | I32);
            push_unsigned(out, ((number << 1 ^ number >> 31) as u32).into());
        }
    };
    let (page_type, field, inner): (_, u8, &[i32]) = match sort {
        PageSort::Plain => (0, 5, &[count as i32, PLAIN, RLE, RLE]),
        PageSort::Keys => (0, 5, &[count as i32, RLE_DICTIONARY, RLE, RLE]),
        PageSort::Dictionary => (2, 7, &[count as i32, PLAIN]),
    };
    push_next_fields(out, &[page_type, unpacked as i32, packed.len() as i32, crc32fast::hash(packed) as i32]);
    out.push((field - 4) << 4 | STRUCT);
    push_next_fields(out, inner);
    out.extend([0, 0]);
}
