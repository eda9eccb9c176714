//! The hash that places a term when there is no vocabulary. Saved models depend on it for ever.

use super::dictionary::Terms;

/// The most columns that terms can be hashed to.
pub const MOST_BUCKETS: usize = 1 << 24;

/// Appends each term's column among `buckets`, as scikit-learn's `HashingVectorizer` places it.
pub fn place(terms: &Terms, buckets: usize, columns: &mut Vec<u32>) {
    columns.extend(
        terms.iter().map(|term| murmur3(term.as_bytes()).cast_signed().unsigned_abs() % buckets as u32),
    );
}

/// Appleby's 32-bit MurmurHash3, with seed 0.
#[inline]
fn murmur3(bytes: &[u8]) -> u32 {
    let scramble = |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (words, tail) = bytes.as_chunks::<4>();
    let body = words.iter().fold(0, |hash: u32, word| {
        (hash ^ scramble(u32::from_le_bytes(*word))).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let tail = tail.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    let hash = body ^ scramble(tail) ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
