//! From a text to its words and n-grams. Saved models depend on these rules for ever.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use unicode_normalization::{IsNormalized, UnicodeNormalization, char::is_combining_mark, is_nfc_quick};
use unicode_segmentation::UnicodeSegmentation;
use woodhen_kernels::simd::set_bits;

use super::dictionary::{Dictionary, Terms};

/// The most words in an n-gram.
pub const LONGEST_NGRAM: usize = 8;

/// Which terms a text holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub lowercase: bool,
    pub stop_words: Vec<String>,
    pub shortest: usize,
    pub longest: usize,
}

impl Rules {
    pub fn has_valid_ngrams(&self) -> bool {
        1 <= self.shortest && self.shortest <= self.longest && self.longest <= LONGEST_NGRAM
    }
}

/// Finds terms, in buffers that it reuses.
#[derive(Clone, Debug)]
pub struct Tokenizer {
    rules: Rules,
    stop_words: Option<Dictionary>,
    terms: Terms,
    spare: Terms,
    normalised: String,
    numbers: Vec<u32>,
}

impl Tokenizer {
    /// With room for a text of `bytes`, before any buffer must grow.
    pub fn new(rules: &Rules, bytes: usize) -> Self {
        let terms = || Terms { text: String::with_capacity(2 * bytes), spans: Vec::with_capacity(bytes) };
        let mut tokenizer = Self {
            rules: rules.clone(),
            stop_words: None,
            terms: terms(),
            spare: terms(),
            normalised: String::with_capacity(bytes),
            numbers: Vec::with_capacity(bytes),
        };
        if !rules.stop_words.is_empty() {
            tokenizer.find_words(&rules.stop_words.join(" "));
            tokenizer.stop_words = Some(Dictionary::of(&tokenizer.terms));
        }
        tokenizer
    }

    /// The terms of a text. The words of an n-gram are joined by spaces.
    pub fn terms(&mut self, text: &str) -> &Terms {
        self.find_words(text);
        if let Some(stop_words) = &self.stop_words {
            self.numbers.clear();
            stop_words.find(&self.terms, &mut self.numbers);
            let mut numbers = self.numbers.iter();
            self.terms.spans.retain(|_| numbers.next() == Some(&Dictionary::ABSENT));
        }
        if self.rules.longest > 1 {
            self.join_words();
        }
        &self.terms
    }

    fn find_words(&mut self, text: &str) {
        self.terms.clear();
        self.terms.text.push_str(text);
        if self.rules.lowercase {
            self.terms.text.make_ascii_lowercase();
        }
        split_at_ascii_gaps(&mut self.terms);
        if text.is_ascii() {
            return;
        }
        self.spare.clear();
        for piece in self.terms.iter() {
            if piece.is_ascii() {
                self.spare.push(piece);
            } else if write_plain(piece, self.rules.lowercase, &mut self.normalised).is_some() {
                self.spare.push(&self.normalised);
            } else {
                normalise(piece, self.rules.lowercase, &mut self.normalised);
                push_words(&self.normalised, &mut self.spare);
            }
        }
        std::mem::swap(&mut self.terms, &mut self.spare);
    }

    /// With the words one space apart, each n-gram is a span of the same buffer.
    fn join_words(&mut self) {
        self.spare.clear();
        self.terms.iter().for_each(|word| self.spare.push(word));
        std::mem::swap(&mut self.terms.text, &mut self.spare.text);
        self.terms.spans.clear();
        for length in self.rules.shortest..=self.rules.longest {
            let ngrams = self.spare.spans.windows(length);
            self.terms.spans.extend(ngrams.map(|words| words[0].start..words[length - 1].end));
        }
    }
}

/// Finds the runs of ASCII letters, digits, underscores and other scripts' bytes, 64 bytes at a time.
fn split_at_ascii_gaps(Terms { text, spans }: &mut Terms) {
    // The padding closes the last run, fills the last block and lets a term's head be read whole.
    (0..4).for_each(|_| text.push_str("                "));
    let (mut inside, mut start) = (0, 0);
    for (block, offset) in text.as_bytes().as_chunks::<64>().0.iter().zip((0..).step_by(64)) {
        let mask = word_bytes(block);
        let follows_word = mask << 1 | inside;
        let (opening, closing) = (mask & !follows_word, !mask & follows_word);
        let (mut starts, mut ends) = (set_bits(opening), set_bits(closing));
        let (mut n_words, place) = (closing.count_ones(), |bit: Option<usize>| offset + bit.unwrap_or(64));
        if inside == 1 && n_words > 0 {
            spans.push(start..place(ends.next()));
            n_words -= 1;
        }
        // A counted range lets the spans be reserved at once.
        spans.extend((0..n_words).map(|_| place(starts.next())..place(ends.next())));
        start = starts.next().map_or(start, |bit| offset + bit);
        inside = mask >> 63;
    }
}

/// A bit for each byte that may belong to a word.
#[inline]
fn word_bytes(block: &[u8; 64]) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        let (letter, digit) = ((byte | 32).wrapping_sub(b'a') < 26, byte.wrapping_sub(b'0') < 10);
        *flag = u8::from(letter | digit | (byte == b'_') | (byte >= 128));
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, flags| mask << 8 | gather(flags))
}

/// The small form of each Latin, Greek, Cyrillic and Armenian letter, and of the other ASCII characters
/// of words. A run of these is composed already and is one word, so it needs none of Unicode's tables.
static PLAIN: LazyLock<[Option<char>; 0x590]> = LazyLock::new(|| {
    std::array::from_fn(|code| {
        let character = char::from_u32(code as u32)?;
        let in_range = matches!(character, '0'..='z' | 'À'..='\u{2af}' | '\u{386}'..='\u{482}' | '\u{48a}'..);
        let mut small = small_form(character);
        small.next().filter(|_| in_range && begins_word(character) && small.next().is_none())
    })
});

/// Writes a piece as its one word, if all its characters are plain.
fn write_plain(piece: &str, lowercase: bool, out: &mut String) -> Option<()> {
    let plain = &*PLAIN;
    out.clear();
    for character in piece.chars() {
        let small = (*plain.get(character as usize)?)?;
        out.push(if lowercase { small } else { character });
    }
    Some(())
}

/// A capital sigma has two small forms, so they are made one.
fn small_form(character: char) -> impl Iterator<Item = char> + Clone {
    character.to_lowercase().map(|small| if small == 'ς' { 'σ' } else { small })
}

fn begins_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn normalise(piece: &str, lowercase: bool, out: &mut String) {
    let small = piece.chars().flat_map(small_form);
    out.clear();
    if lowercase {
        out.extend(small.clone())
    } else {
        out.push_str(piece)
    }
    if is_nfc_quick(out.chars()) != IsNormalized::Yes {
        out.clear();
        if lowercase { out.extend(small.nfc()) } else { out.extend(piece.nfc()) }
    }
}

fn push_words(text: &str, words: &mut Terms) {
    // Persian and the Indic scripts spell words with the two joiners.
    let in_word =
        |one: char| is_combining_mark(one) || begins_word(one) || matches!(one, '\u{200c}' | '\u{200d}');
    let segments = text.split(|character| !in_word(character)).flat_map(str::split_word_bounds);
    segments.filter(|word| word.starts_with(begins_word)).for_each(|word| words.push(word));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_for_plain_letters_changes_nothing() {
        let (mut plain, mut normalised, mut tried) = (String::new(), String::new(), 0);
        for (character, lowercase) in ('\0'..'\u{600}').flat_map(|one| [(one, false), (one, true)]) {
            let piece = format!("{character}a{character}{character}1");
            if write_plain(&piece, lowercase, &mut plain).is_some() {
                let mut words = Terms::default();
                normalise(&piece, lowercase, &mut normalised);
                push_words(&normalised, &mut words);
                assert!(words.iter().eq([&plain]), "{character:?}");
                tried += 1;
            }
        }
        assert!(tried > 1500);
    }
}
