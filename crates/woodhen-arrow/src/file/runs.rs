//! Parquet's hybrid of repeated and bit-packed runs, which holds a page's gaps and its keys to a dictionary.

use super::framing::{push_unsigned, take_unsigned};

/// Starts a run that repeats one number.
pub(super) fn push_repeated(out: &mut Vec<u8>, number: u32, width: u32, count: usize) {
    push_unsigned(out, (count as u64) << 1);
    out.extend_from_slice(&number.to_le_bytes()[..width.div_ceil(8) as usize]);
}

/// Starts a run of packed numbers, which must be padded to a multiple of eight.
pub(super) fn start_packed(out: &mut Vec<u8>, count: usize) {
    push_unsigned(out, (count.div_ceil(8) as u64) << 1 | 1);
}

/// Appends the number of bits in a key to this many `entries`, and then the keys.
pub(super) fn push_keys(out: &mut Vec<u8>, keys: &[u32], entries: usize) {
    let width = (entries.max(2) - 1).ilog2() + 1;
    out.push(width as u8);
    let Some(&first) = keys.first() else { return };
    if keys.iter().all(|&key| key == first) {
        return push_repeated(out, first, width, keys.len());
    }
    start_packed(out, keys.len());
    let (start, length) = (out.len(), keys.len().div_ceil(8) * width as usize);
    out.resize(start + length + 8, 0);
    // Each key is written with the bits before it that do not fill a byte.
    let (packed, mut at, mut word, mut bits) = (&mut out[start..], 0, 0_u64, 0);
    for &key in keys {
        word |= u64::from(key) << bits;
        packed[at..at + 8].copy_from_slice(&word.to_le_bytes());
        bits += width;
        (at, word, bits) = (at + bits as usize / 8, word >> (bits & !7), bits % 8);
    }
    out.truncate(start + length);
}

/// Some numbers of a known width.
pub(super) enum Run<'a> {
    Repeated(u32),
    Packed(&'a [u8]),
}

/// Shows `visit` the runs that hold the first `count` numbers, and how many each has. `None` if they are not whole.
#[inline]
pub(super) fn each_run(
    mut bytes: &[u8],
    width: u8,
    mut count: usize,
    mut visit: impl FnMut(Run<'_>, usize) -> Option<()>,
) -> Option<()> {
    let width = usize::from(width);
    (width <= 32).then_some(())?;
    while count > 0 {
        let head = u32::try_from(take_unsigned(&mut bytes)?).ok().filter(|&head| head > 1)? as usize;
        let (run, length) = if head & 1 == 1 {
            // The crate counts a run in 32 bits. Some writers leave out the padding of the last.
            let length = count.min(u32::try_from(head / 2).ok()?.checked_mul(8)? as usize);
            (Run::Packed(bytes.split_off(..length.checked_mul(width)?.div_ceil(8))?), length)
        } else {
            let number = bytes.split_off(..width.div_ceil(8))?;
            (Run::Repeated(little_endian(number) as u32), count.min(head / 2))
        };
        visit(run, length)?;
        count -= length;
    }
    Some(())
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl Run<'_> {
    /// How many of `count` numbers of one bit are 1.
    #[inline]
    pub fn ones(&self, count: usize) -> Option<usize> {
        match *self {
            Self::Repeated(bit) => (bit <= 1).then_some(bit as usize * count),
            Self::Packed(bytes) => {
                let padding =
                    bytes.last().map_or(0, |&last| u32::from(last) >> (count + 8 - 8 * bytes.len()));
                let (words, rest) = bytes.as_chunks();
                let ones = words.iter().map(|&word| u64::from_le_bytes(word).count_ones()).sum::<u32>();
                Some((ones + little_endian(rest).count_ones() - padding.count_ones()) as usize)
            }
        }
    }

    /// The greatest of `count` numbers.
    pub fn max(&self, width: u8, count: usize) -> u32 {
        match *self {
            Self::Repeated(number) => number,
            Self::Packed(bytes) => {
                let width = usize::from(width);
                let number = |bit: usize| {
                    (little_endian(&bytes[bit / 8..(bit + width).div_ceil(8)]) >> (bit % 8)) & !(!0 << width)
                };
                (0..count).map(|at| number(at * width) as u32).max().unwrap_or(0)
            }
        }
    }
}
