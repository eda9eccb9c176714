//! Spelling many numbers at once.
//!
//! Each is worked out without a branch, so that the compiler puts a number in each SIMD lane. The spelling
//! is that of [`number::write`](crate::number::write), to which a number is left if it is not from 1e-5 to 1e8 in
//! size, or if a rounding error here could change a digit.

use woodhen_kernels::{matrix::Float, simd};

use crate::output::Text;

const GROUP: usize = 32;
const ZEROS: u64 = 0x3030_3030_3030_3030;

/// The most bytes that writing one number and its delimiter touches.
const ROOM: usize = 48;

/// Adding this leaves a small number's nearest integer in the lowest bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// The spellings of a run of numbers.
#[derive(Default)]
pub(super) struct Numerals(Vec<Group>);

#[derive(Clone, Default)]
struct Group {
    /// The whole part, and then three words from the decimal point on. Each holds eight characters, the first in
    /// the lowest place.
    words: [[u64; GROUP]; 4],
    /// A byte each for the lengths of the sign, the whole part and the fraction, and then [`SPELLED`]. Or 0.
    shapes: [u64; GROUP],
}

const SPELLED: u64 = 1 << 24;
const LENGTHS: u64 = SPELLED - 1;

impl Numerals {
    /// Replaces the spellings. That of NaN is empty.
    pub fn spell<T: Float>(&mut self, numbers: &[T]) {
        self.0.resize(numbers.len().div_ceil(GROUP), Group::default());
        simd::vectorize(
            #[inline(always)]
            |_| {
                for (group, numbers) in self.0.iter_mut().zip(numbers.chunks(GROUP)) {
                    let mut lanes = [0.0; GROUP];
                    lanes.iter_mut().zip(numbers).for_each(|(lane, number)| *lane = number.to_f64());
                    group.spell(&lanes);
                }
            },
        )
    }

    /// Leaves a number to the caller of [`push`](Self::push).
    pub fn forget(&mut self, at: usize) {
        self.0[at / GROUP].shapes[at % GROUP] = 0;
    }

    /// Appends numbers with a delimiter after each, as far as they were spelled. Returns how many that was.
    #[inline]
    pub fn push(&self, first: usize, count: usize, delimiter: u8, out: &mut Text) -> usize {
        let (room, mut length, mut at) = (out.room(count * ROOM), 0, first);
        while at < first + count {
            let (group, lane) = (&self.0[at / GROUP], at % GROUP);
            let shape = group.shapes[lane] as usize;
            if shape == 0 {
                break;
            }
            // Each word is written whole, and what follows covers the excess.
            let room: &mut [u8; ROOM] = room[length..].first_chunk_mut().expect("room for each");
            let (whole, point) = (shape & 1, (shape & 1) + (shape >> 8 & 15));
            let end = point + (shape >> 16 & 31);
            room[0] = b'-';
            room[whole..][..8].copy_from_slice(&group.words[0][lane].to_le_bytes());
            for (word, words) in group.words[1..].iter().enumerate() {
                room[point + 8 * word..][..8].copy_from_slice(&words[lane].to_le_bytes());
            }
            room[end] = delimiter;
            (length, at) = (length + end + 1, at + 1);
        }
        out.advance(length);
        at - first
    }
}

impl Group {
    /// In three loops, since the processor cannot overlap the rounds of one long one.
    #[inline(always)]
    fn spell(&mut self, numbers: &[f64; GROUP]) {
        let mut parts = [[0.0; GROUP]; 4];
        for (at, &number) in numbers.iter().enumerate() {
            let (size, whole) = (number.abs(), floor(number.abs()));
            let (first, rest, sure) = shortest_fraction(size, size - whole);
            let second = quotient(rest, 1e6);
            let spelled = sure & (size < 1e8) & ((size >= 1e-5) | (size == 0.0));
            self.shapes[at] = if spelled { SPELLED | LENGTHS } else { u64::from(number.is_nan()) * SPELLED };
            [parts[0][at], parts[1][at], parts[2][at], parts[3][at]] =
                [whole, first, second, (rest - second * 1e6) * 100.0];
        }
        for (word, &part) in self.words.as_flattened_mut().iter_mut().zip(parts.as_flattened()) {
            *word = digits(part);
        }
        let [wholes, firsts, seconds, thirds] = &mut self.words;
        for (at, &number) in numbers.iter().enumerate() {
            let (last, before) = if seconds[at] == 0 { (firsts[at], 0) } else { (seconds[at], 8) };
            let (last, before) = if thirds[at] == 0 { (last, before) } else { (thirds[at], 16) };
            let fraction_length = before + 8 - u64::from(last.leading_zeros() / 8);
            let zeros = u64::from((wholes[at] | 1 << 56).trailing_zeros() / 8);
            self.shapes[at] &= u64::from(number < 0.0) | (8 - zeros) << 8 | fraction_length << 16 | SPELLED;
            wholes[at] = (wholes[at] | ZEROS) >> (8 * zeros);
            // The first seven digits leave a leading zero, which becomes the point.
            firsts[at] ^= ZEROS ^ u64::from(b'0' ^ b'.');
            (seconds[at], thirds[at]) = (seconds[at] | ZEROS, thirds[at] | ZEROS);
        }
    }
}

/// The first 7 and the next 14 digits of the shortest fraction that reads back as that of `size`, and whether
/// they are certain.
///
/// As in Giulietti's Schubfach, the last place is the one in which neighbouring floats are 1 to 10 apart. At
/// most one multiple of ten then reads back. It is the shortest, and failing it the nearest integer is.
#[inline(always)]
fn shortest_fraction(size: f64, fraction: f64) -> (f64, f64, bool) {
    let exponent = (if size > 1e-5 { size } else { 1e-5 }).to_bits() >> 52;
    // 1233 / 4096 is the logarithm of 2.
    let places = (1075_u64.wrapping_sub(exponent).wrapping_mul(1233) >> 12).wrapping_sub(6);
    let factor = |bit: u64, factor: f64| if places & bit != 0 { factor } else { 1.0 };
    let scale = factor(1, 1e1) * factor(2, 1e2) * (factor(4, 1e4) * factor(8, 1e8));
    let half_gap = f64::from_bits(exponent << 52) * (1e7 * f64::EPSILON / 2.0) * scale;

    // Each half of the fraction times 1e7 is exact, so `rest` is rounded only twice.
    let upper = f64::from_bits(fraction.to_bits() & !0 << 27);
    let (high, low) = (upper * 1e7, (fraction - upper) * 1e7);
    let first = floor(high + low);
    let (rest, error) = ((high - first + low) * scale, 2.0 * f64::EPSILON * scale);

    let (tens, ones) = (round(rest * 0.1) * 10.0, round(rest));
    let slack = half_gap - (rest - tens).abs();
    let chosen = if slack > 0.0 { tens } else { ones };
    let sure = (slack > error) | (slack < -error) & ((rest - ones).abs() < 0.5 - error);
    let (first, rest) = if chosen == scale { (first + 1.0, 0.0) } else { (first, chosen * (1e14 / scale)) };
    (first, rest, sure & (chosen >= 0.0))
}

#[inline(always)]
fn round(number: f64) -> f64 {
    number + ROUNDER - ROUNDER
}

#[inline(always)]
fn floor(number: f64) -> f64 {
    round(number) - if round(number) > number { 1.0 } else { 0.0 }
}

/// Of a whole number below 1e14, rounded down.
#[inline(always)]
fn quotient(number: f64, divisor: f64) -> f64 {
    round(number * (1.0 / divisor) - (0.5 - 0.5 / divisor))
}

/// The eight digits of a whole number below 1e8, a byte each.
#[inline(always)]
fn digits(number: f64) -> u64 {
    let high = quotient(number, 1e4);
    let fours = (high + (number - high * 1e4) * (1_u64 << 32) as f64 + ROUNDER).to_bits() & 0x3fff_0000_3fff;
    let hundreds = (fours.wrapping_mul(5243) >> 19) & 0x007f_0000_007f;
    let pairs = hundreds | fours.wrapping_sub(hundreds.wrapping_mul(100)) << 16;
    let tens = (pairs.wrapping_mul(103) >> 10) & 0x000f_000f_000f_000f;
    tens | pairs.wrapping_sub(tens.wrapping_mul(10)) << 8
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use woodhen_kernels::simd::Level;

    use super::*;

    fn spellings(numbers: &[f64]) -> Vec<Option<String>> {
        let mut numerals = Numerals::default();
        numerals.spell(numbers);
        let spelling = |at| {
            let mut text = Text::default();
            (numerals.push(at, 1, b',', &mut text) == 1).then(|| String::from_utf8(text.to_vec()).unwrap())
        };
        (0..numbers.len()).map(spelling).collect()
    }

    fn assert_spelled_alike(numbers: &[f64]) {
        for level in Level::available() {
            for (&number, spelling) in numbers.iter().zip(level.install(|| spellings(numbers))) {
                let mut expected = String::new();
                if !number.is_nan() {
                    crate::number::write(&mut expected, number);
                }
                assert!(
                    spelling.as_ref().is_none_or(|text| *text == expected + ","),
                    "{number}: {spelling:?}"
                );
            }
        }
    }

    fn with_neighbours(number: f64) -> [f64; 4] {
        [number.next_down(), number, number.next_up(), -number]
    }

    #[test]
    fn powers_and_their_neighbours_have_the_shortest_spelling() {
        let twos = (-20..30).map(|power| 2_f64.powi(power));
        let tens = (-7..10).map(|power| format!("1e{power}").parse().unwrap());
        let odd = [0.0, f64::NAN, f64::INFINITY, f64::MAX];
        assert_spelled_alike(&Vec::from_iter(twos.chain(tens).chain(odd).flat_map(with_neighbours)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_number_has_the_shortest_spelling_at_every_level(
            seeds in vec((1e-6_f64.to_bits()..1e9_f64.to_bits(), 0..17_usize), 200),
        ) {
            let variants = |&(bits, places): &(u64, usize)| {
                let number = f64::from_bits(bits);
                [number, (number as f32).into(), format!("{number:.places$e}").parse().unwrap()]
            };
            assert_spelled_alike(&Vec::from_iter(seeds.iter().flat_map(variants).flat_map(with_neighbours)));
        }

        #[test]
        fn ordinary_numbers_are_not_left_to_the_caller(numbers in vec(-1e3..1e3, 200)) {
            let short = numbers.iter().map(|number: &f64| (number * 100.0).round() / 100.0);
            let numbers = Vec::from_iter(short.chain(numbers.iter().copied()).chain([0.0, f64::NAN]));
            prop_assert!(spellings(&numbers).iter().all(Option::is_some));
        }
    }
}
