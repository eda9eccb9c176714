//! Reading many decimal numbers at once.
//!
//! Each field is loaded as up to three 64-bit words and decoded without a branch, so that the compiler puts
//! a field in each SIMD lane. In a field of two words the digits and the power of ten are both exact, so the one
//! division between them rounds as a full parser does. In a longer one the quotient is corrected by its
//! remainder. Any other field comes out as NaN, for the caller to read in full.

use woodhen_kernels::simd;

use crate::number::EXACT;

const ONES: u64 = 0x0101_0101_0101_0101;

/// The fields that wait to be decoded.
#[derive(Default)]
pub(crate) struct Words {
    /// The first eight bytes, the first in the lowest place.
    heads: Vec<u64>,
    /// The eight bytes before the tail.
    middles: Vec<u64>,
    /// The last eight bytes of a longer field.
    tails: Vec<u64>,
    lengths: Vec<u32>,
    /// How many words beyond the first the last fields were worth, and so the next are given.
    extra: usize,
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
        for words in [&mut self.heads, &mut self.middles, &mut self.tails] {
            words.resize(out.len(), 0);
        }
        self.lengths.resize(out.len(), 0);
        match self.extra {
            0 => self.run::<1>(tile, out),
            1 => self.run::<2>(tile, out),
            _ => self.run::<3>(tile, out),
        }
    }

    fn run<const WORDS: u64>(&mut self, tile: Tile<'_>, out: &mut [f64]) {
        match tile.quote {
            Some(_) => self.load::<WORDS, true>(tile),
            None => self.load::<WORDS, false>(tile),
        }
        let (marks, count) = (u64::from(tile.mark ^ b'0') * ONES, out.len());
        let [heads, middles, tails] = [&self.heads, &self.middles, &self.tails].map(|words| &words[..count]);
        let lengths = &self.lengths[..count];
        let (twos, threes) = simd::vectorize(
            #[inline(always)]
            |_| {
                let (mut twos, mut threes) = (0_u64, 0_u64);
                let fields = heads.iter().zip(middles).zip(tails).zip(lengths);
                for (out, (((&head, &middle), &tail), &length)) in out.iter_mut().zip(fields) {
                    *out = number::<WORDS>([head, middle, tail], length.into(), marks);
                    twos += u64::from((9..=16).contains(&length));
                    threes += u64::from((17..=24).contains(&length));
                }
                (twos as usize, threes as usize)
            },
        );
        self.extra = if threes > count / 16 { 2 } else { usize::from(twos > count / 32) };
    }

    fn load<const WORDS: u64, const QUOTED: bool>(&mut self, tile: Tile<'_>) {
        let Tile { text, starts, rows, columns, quote, .. } = tile;
        let word = |at: usize| u64::from_le_bytes(text[at..at + 8].try_into().expect("eight bytes"));
        let width = columns.len();
        let slots = (self.heads.chunks_exact_mut(width).zip(self.middles.chunks_exact_mut(width)))
            .zip(self.tails.chunks_exact_mut(width))
            .zip(self.lengths.chunks_exact_mut(width));
        for ((((heads, middles), tails), lengths), &row) in slots.zip(rows) {
            let starts = &starts[row as usize..];
            let slots = heads.iter_mut().zip(middles).zip(tails).zip(lengths);
            for ((((head, middle), tail), length), &column) in slots.zip(columns) {
                let (mut next, mut start) = (starts[column as usize + 1], starts[column as usize]);
                let is_quote = |at: u32| Some(text[at as usize]) == quote;
                if QUOTED && next - start > 2 && is_quote(start) && is_quote(next - 2) {
                    (start, next) = (start + 1, next - 1);
                }
                (*head, *length) = (word(start as usize), next - start - 1);
                if WORDS > 1 {
                    *tail = word((next as usize).saturating_sub(9));
                }
                if WORDS > 2 {
                    *middle = word((next as usize).saturating_sub(17));
                }
            }
        }
    }
}

#[inline(always)]
fn number<const WORDS: u64>([head, middle, tail]: [u64; 3], length: u64, marks: u64) -> f64 {
    let (two, three) = ((WORDS > 1) & (length > 8), (WORDS > 2) & (length > 16));
    let space = u64::from(head & 0xff == u64::from(b' '));
    let head = head >> (8 * space);
    let negative = u64::from(head & 0xff == u64::from(b'-'));
    let head = head >> (8 * negative);
    let characters = length.wrapping_sub(space + negative);
    let in_head = characters.wrapping_sub(8 * (u64::from(two) + u64::from(three)));
    // Shifting the characters to the top leaves leading zeros, and drops what followed them.
    let shifted = (head ^ (0x30 * ONES)).wrapping_shl(64_u64.wrapping_sub(in_head.wrapping_mul(8)) as u32);
    let mut all = Digits::new(if two & (in_head == 0) { 0 } else { shifted }, marks);
    if WORDS > 2 {
        all = all.then(Digits::new(middle ^ (0x30 * ONES), marks), three);
    }
    // Below this, the digits before the last word are exact even with eight zeros after them.
    let within_reach = all.value < (1_u64 << 34) as f64;
    if WORDS > 1 {
        all = all.then(Digits::new(tail ^ (0x30 * ONES), marks), two);
    }
    let sized = (length <= 8 * WORDS) & (in_head <= 8) & (characters as i64 > i64::from(all.marked));
    let padded = (head & 0xff == u64::from(b'0')) & (characters > 1) & !all.marked;
    let (size, exact) = match WORDS {
        1 => (all.value / all.scale, true),
        2 => (all.value / all.scale, all.value < EXACT),
        _ => {
            let (size, sure) = all.corrected_quotient();
            (size, sure & within_reach & (all.scale <= 1e22) & (size < EXACT))
        }
    };
    let number = f64::from_bits(size.to_bits() | negative << 63);
    if all.valid & sized & !padded & exact { number } else { f64::NAN }
}

/// Characters that should be digits, with at most one decimal mark.
struct Digits {
    value: f64,
    /// What rounding took from `value`.
    lost: f64,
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
        Self { value: f64::from_bits(value | power.to_bits()) - power, lost: 0.0, scale, marked, valid }
    }

    /// These followed by eight more, if the field `has` them.
    #[inline(always)]
    fn then(self, low: Self, has: bool) -> Self {
        let high = self.value * (if low.marked { 1e7 } else { 1e8 });
        let value = high + low.value;
        Self {
            value: if has { value } else { self.value },
            lost: if has { low.value - (value - high) } else { 0.0 },
            scale: if has {
                low.scale * (if self.marked { self.scale * 1e8 } else { 1.0 })
            } else {
                self.scale
            },
            marked: self.marked | has & low.marked,
            valid: self.valid & (!has | low.valid & !(low.marked & self.marked)),
        }
    }

    /// The nearest float, and whether it is certain: not if the number is almost halfway between two.
    #[inline(always)]
    fn corrected_quotient(&self) -> (f64, bool) {
        let halves = |number: f64| {
            let high = f64::from_bits(number.to_bits() & !0 << 27);
            (high, number - high)
        };
        let quotient = self.value / self.scale;
        let ((a, b), (c, d)) = (halves(quotient), halves(self.scale));
        // The first difference is exact. The rest are below 2^-23 of the value, and so err by under 2^-73 of it.
        let correction = (self.value - a * c - a * d - b * c - b * d + self.lost) / self.scale;
        let error = quotient * (f64::EPSILON / f64::from(1 << 18));
        let (low, high) = (quotient + (correction - error), quotient + (correction + error));
        (low, low == high)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use woodhen_kernels::simd::Level;

    use super::*;

    fn decoded(fields: &[String], extra: usize) -> Vec<f64> {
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
        Words { extra, ..Words::default() }.decode(tile, &mut out);
        out
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_number_has_the_bits_of_the_standard_parser_at_every_level(
            fields in vec(" ?-?[0-9]{0,9}\\.?[0-9]{0,9}|[0-9 .,:/eé+-]{0,17}|9[0-9]{15}| ?-?0?\\.0{0,7}[0-9]{12,20}|-?[0-9]{0,17}\\.[0-9]{0,17}|[0-9.]{15,25}", 200),
            extra in 0..3_usize,
        ) {
            for level in Level::available() {
                for (field, number) in fields.iter().zip(level.install(|| decoded(&fields, extra))) {
                    let expected = field.trim().parse::<f64>().ok().filter(|&number| !crate::number::is_code(field.trim(), number));
                    prop_assert!(number.is_nan() || expected.map(f64::to_bits) == Some(number.to_bits()), "{field:?}");
                }
            }
        }

        #[test]
        fn numbers_with_all_their_digits_read_back(numbers in vec(-1e3..1e3_f64, 50)) {
            prop_assert_eq!(decoded(&Vec::from_iter(numbers.iter().map(f64::to_string)), 2), numbers);
        }

        #[test]
        fn a_number_halfway_between_two_floats_is_never_misread(whole in 1_u64 << 50..1 << 53) {
            let fields = [".5", ".25", ".75", ".125", ".49", ".51"].map(|fraction| format!("{whole}{fraction}"));
            for (field, number) in fields.iter().zip(decoded(&fields, 2)) {
                prop_assert!(number.is_nan() || Ok(number) == field.parse(), "{field}");
            }
        }

        #[test]
        fn ordinary_numbers_are_not_left_to_the_caller(fields in vec("-?[1-9][0-9]{0,6}(\\.[0-9]{1,7})?", 50)) {
            for (extra, longest) in [(0, 8), (1, 16), (2, 24)] {
                for (field, number) in fields.iter().zip(decoded(&fields, extra)) {
                    prop_assert_eq!(number.is_nan(), field.len() > longest, "{}", field);
                }
            }
        }
    }
}
