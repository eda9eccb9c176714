//! Reading many short decimal numbers at once.
//!
//! Each field is loaded as one or two 64-bit words and decoded without a branch, so that the compiler puts
//! a field in each SIMD lane. The digits and the power of ten are both exact, so the one division between
//! them rounds as a full parser does. Any other field comes out as NaN, for the caller to read in full.

use woodhen_kernels::simd;

use crate::number::EXACT;

const ONES: u64 = 0x0101_0101_0101_0101;

/// The fields that wait to be decoded.
#[derive(Default)]
pub(crate) struct Words {
    /// The first eight bytes, the first in the lowest place.
    heads: Vec<u64>,
    /// The last eight bytes of a longer field.
    tails: Vec<u64>,
    lengths: Vec<u32>,
    /// Whether the last fields were long enough that the next are worth two words.
    long: bool,
}

/// Some numeric columns of some rows.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    pub text: &'a [u8],
    /// Where each field of the text starts.
    pub starts: &'a [u32],
    /// The position in `starts` of each row's first field.
    pub rows: &'a [u32],
    pub columns: &'a [u32],
    pub mark: u8,
    /// The quote, if numbers are likely to be in quotes.
    pub quote: Option<u8>,
}

impl Words {
    /// Fills `out` with the tile's numbers, row after row.
    pub fn decode(&mut self, tile: Tile<'_>, out: &mut [f64]) {
        self.heads.resize(out.len(), 0);
        self.tails.resize(out.len(), 0);
        self.lengths.resize(out.len(), 0);
        match (self.long, tile.quote) {
            (true, Some(_)) => self.run::<true, true>(tile, out),
            (true, None) => self.run::<true, false>(tile, out),
            (false, Some(_)) => self.run::<false, true>(tile, out),
            (false, None) => self.run::<false, false>(tile, out),
        }
    }

    fn run<const LONG: bool, const QUOTED: bool>(&mut self, tile: Tile<'_>, out: &mut [f64]) {
        let Tile { text, starts, rows, columns, mark, quote } = tile;
        let word = |at: usize| u64::from_le_bytes(text[at..at + 8].try_into().expect("eight bytes"));
        let (heads, tails, lengths) = (&mut self.heads[..], &mut self.tails[..], &mut self.lengths[..]);
        let width = columns.len();
        let slots = heads
            .chunks_exact_mut(width)
            .zip(tails.chunks_exact_mut(width))
            .zip(lengths.chunks_exact_mut(width));
        for (((heads, tails), lengths), &row) in slots.zip(rows) {
            let starts = &starts[row as usize..];
            for (((head, tail), length), &column) in heads.iter_mut().zip(tails).zip(lengths).zip(columns) {
                let (mut next, mut start) = (starts[column as usize + 1], starts[column as usize]);
                let is_quote = |at: u32| Some(text[at as usize]) == quote;
                if QUOTED && next - start > 2 && is_quote(start) && is_quote(next - 2) {
                    (start, next) = (start + 1, next - 1);
                }
                (*head, *length) = (word(start as usize), next - start - 1);
                if LONG {
                    *tail = word((next as usize).saturating_sub(9));
                }
            }
        }
        let marks = u64::from(mark ^ b'0') * ONES;
        let long = simd::vectorize(
            #[inline(always)]
            |_| {
                let mut long = 0_u64;
                for (((out, &head), &tail), &length) in
                    out.iter_mut().zip(&*heads).zip(&*tails).zip(&*lengths)
                {
                    *out = number::<LONG>(head, tail, length.into(), marks);
                    long += u64::from((9..=16).contains(&length));
                }
                long
            },
        );
        self.long = long as usize > out.len() / 32;
    }
}

#[inline(always)]
fn number<const LONG: bool>(head: u64, tail: u64, length: u64, marks: u64) -> f64 {
    let two = LONG & (length > 8);
    let space = u64::from(head & 0xff == u64::from(b' '));
    let head = head >> (8 * space);
    let negative = u64::from(head & 0xff == u64::from(b'-'));
    let head = head >> (8 * negative);
    let characters = length.wrapping_sub(space + negative);
    let in_head = characters.wrapping_sub(if two { 8 } else { 0 });
    // Shifting the characters to the top leaves leading zeros, and drops what followed them.
    let shifted = (head ^ (0x30 * ONES)).wrapping_shl(64_u64.wrapping_sub(in_head.wrapping_mul(8)) as u32);
    let mut all = Digits::new(if two & (in_head == 0) { 0 } else { shifted }, marks);
    if LONG {
        let low = Digits::new(tail ^ (0x30 * ONES), marks);
        all = Digits {
            value: if two { all.value * (if low.marked { 1e7 } else { 1e8 }) + low.value } else { all.value },
            scale: if two { low.scale * (if all.marked { all.scale * 1e8 } else { 1.0 }) } else { all.scale },
            marked: all.marked | two & low.marked,
            valid: all.valid & (!two | low.valid & !(low.marked & all.marked) & (in_head <= 8)),
        };
    }
    let sized = (length <= if LONG { 16 } else { 8 }) & (characters as i64 > i64::from(all.marked));
    let padded = (head & 0xff == u64::from(b'0')) & (characters > 1) & !all.marked;
    let number = f64::from_bits((all.value / all.scale).to_bits() | negative << 63);
    if all.valid & sized & !padded & (!LONG | (all.value < EXACT)) { number } else { f64::NAN }
}

/// Eight characters that should be digits, with at most one decimal mark.
struct Digits {
    value: f64,
    /// Ten to the number of digits after the mark.
    scale: f64,
    marked: bool,
    valid: bool,
}

impl Digits {
    /// In `word` and `marks` each byte is a character's difference from `0`.
    #[inline(always)]
    fn new(word: u64, marks: u64) -> Self {
        let others = ((word.wrapping_add(0x76 * ONES) | word) >> 7) & ONES;
        let (marked, before) = (others != 0, others.wrapping_sub(1));
        let mark = (others << 8).wrapping_sub(others);
        let valid = (others & before == 0) & ((word ^ marks) & mark == 0);
        let digits = if marked { (word & before) << 8 | word & !(before | mark) } else { word };
        let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_ffff_0000_ffff;
        let value = (fours & 0xffff) * 10_000 + (fours >> 32);
        let factor = |places: u64, factor: f64| if others & places != 0 { factor } else { 1.0 };
        let scale = factor(0x00ff_00ff_00ff_00ff, 1e1)
            * factor(0x0000_ffff_0000_ffff, 1e2)
            * factor(0xffff_ffff, 1e4);
        // Few instruction sets convert 64-bit lanes, but any can put them under an exponent of 52.
        let power = EXACT / 2.0;
        Self { value: f64::from_bits(value | power.to_bits()) - power, scale, marked, valid }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use woodhen_kernels::simd::Level;

    use super::*;

    fn decoded(fields: &[String], long: bool) -> Vec<f64> {
        let text = fields.join(";") + &";".repeat(64);
        let ends = text.match_indices(';').map(|(at, _)| at as u32 + 1);
        let starts: Vec<u32> = [0].into_iter().chain(ends).collect();
        let (columns, mut out) = (Vec::from_iter(0..fields.len() as u32), vec![0.0; fields.len()]);
        let tile = Tile {
            text: text.as_bytes(),
            starts: &starts,
            rows: &[0],
            columns: &columns,
            mark: b'.',
            quote: None,
        };
        Words { long, ..Words::default() }.decode(tile, &mut out);
        out
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_number_has_the_bits_of_the_standard_parser_at_every_level(
            fields in vec(" ?-?[0-9]{0,9}\\.?[0-9]{0,9}|[0-9 .,:/eé+-]{0,17}|9[0-9]{15}", 100),
            long: bool,
        ) {
            for level in Level::available() {
                for (field, number) in fields.iter().zip(level.install(|| decoded(&fields, long))) {
                    let expected = field.trim().parse::<f64>().ok().filter(|&number| !crate::number::is_code(field.trim(), number));
                    prop_assert!(number.is_nan() || expected.map(f64::to_bits) == Some(number.to_bits()), "{field:?}");
                }
            }
        }

        #[test]
        fn ordinary_numbers_are_not_left_to_the_caller(fields in vec("-?[1-9][0-9]{0,6}(\\.[0-9]{1,7})?", 50)) {
            for (long, longest) in [(false, 8), (true, 16)] {
                for (field, number) in fields.iter().zip(decoded(&fields, long)) {
                    prop_assert_eq!(number.is_nan(), field.len() > longest, "{}", field);
                }
            }
        }
    }
}
