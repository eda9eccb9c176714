//! What a column's cells are like, and the kind that this shows it to be.

use std::hash::BuildHasher;

use woodhen_core::{Error, Result, display::quoted};

use super::reading::{NumberStyle, Reading, is_boolean};
use crate::{
    date::{self, DateOrder},
    malformed, number,
};

/// More different numbers than this are quantities and not the names of categories.
const FEW_NUMBERS: usize = 10;

/// Up to this many different words among quantities are stand-ins for missing cells.
const FEW_WORDS: usize = 3;

/// A cell of more bytes than this may be a sentence in a script that has no spaces.
const LONG_WORD: usize = 40;

/// Whether a cell is like a sentence. A column with none is not free text.
pub(crate) fn is_wordy(text: &str) -> bool {
    text.len() > LONG_WORD || text.bytes().filter(|&byte| byte == b' ').count() >= 2
}

/// What one cell looks like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Look {
    /// Its value with a decimal point and with a decimal comma.
    Number(Option<f64>, Option<f64>),
    /// A zero-padded or overlong integer.
    Code,
    /// Its value in each of [`DateOrder::ALL`].
    Date([Option<f64>; 3]),
    Word,
}

impl Look {
    pub fn of(text: &str) -> Self {
        match number::plain(text) {
            Some(number) if number::is_code(text, number) => return Self::Code,
            Some(number) if !text.bytes().any(|byte| byte == b'.') => {
                return Self::Number(Some(number), Some(number));
            }
            Some(number) if text.as_bytes().iter().nth_back(3) != Some(&b'.') => {
                return Self::Number(Some(number), None);
            }
            _ => {}
        }
        // A date starts with a digit or the name of a month.
        if text.starts_with(|c: char| c.is_ascii_alphabetic()) && date::month_name(&mut &*text).is_none() {
            return Self::Word;
        }
        match [b'.', b','].map(|mark| number::formatted(text, mark, true)) {
            [None, None] => match DateOrder::ALL.map(|order| date::parse(text, order)) {
                [None, None, None] => Self::Word,
                values => Self::Date(values),
            },
            [point, comma] => Self::Number(point, comma),
        }
    }
}

/// How many cells were of some sort, and the first of them.
#[derive(Clone, Default)]
struct Seen {
    count: usize,
    first: Option<Box<(u64, String)>>,
}

impl Seen {
    fn add(&mut self, text: &str, line: &mut impl FnMut() -> u64) {
        self.count += 1;
        self.first.get_or_insert_with(|| Box::new((line(), text.to_owned())));
    }

    fn any(&self) -> bool {
        self.count > 0
    }

    fn place(&self) -> (u64, &str) {
        self.first.as_deref().map_or((0, ""), |(line, text)| (*line, text))
    }

    fn refuse(&self, problem: impl AsRef<str>) -> Error {
        let (line, text) = self.place();
        malformed(format!("{} {}", quoted(text), problem.as_ref())).at_line(line).with_value(text)
    }

    fn describe(&self) -> String {
        format!("{} on line {}", quoted(self.place().1), self.place().0)
    }
}

/// Counts different values until it has `CAP` of them.
#[derive(Clone, Default)]
struct Distinct<const CAP: usize> {
    hashes: Vec<u64>,
    examined: usize,
}

impl<const CAP: usize> Distinct<CAP> {
    fn add(&mut self, text: &str) {
        if self.hashes.len() < CAP {
            let hash = foldhash::quality::FixedState::default().hash_one(text);
            self.examined += 1;
            if !self.hashes.contains(&hash) {
                self.hashes.push(hash);
            }
        }
    }

    fn len(&self) -> usize {
        self.hashes.len()
    }
}

/// The cells of one column, summed up in constant memory.
#[derive(Clone, Default)]
pub(crate) struct Evidence {
    /// What the user said goes with each number.
    pub unit: Option<String>,
    /// Cells that are missing among numbers but words among words.
    pub doubtful: usize,
    /// Whether any cell has anything in it, if only a marker.
    pub filled: bool,
    numbers: usize,
    fractional: bool,
    formatted: bool,
    distinct_numbers: Distinct<{ FEW_NUMBERS + 1 }>,
    /// Numbers that can only have a decimal point, or only a decimal comma.
    point: Seen,
    comma: Seen,
    /// Numbers such as `1.234`, and such as `1,234`.
    open_point: Seen,
    open_comma: Seen,
    codes: Seen,
    dates: Seen,
    /// For each order, the dates that it cannot read.
    against: [Seen; 3],
    /// For each order, the dates on which the other two differ.
    disputed: [Seen; 3],
    words: Seen,
    booleans: usize,
    amounts: Seen,
    distinct_words: Distinct<64>,
    spaces: usize,
    bytes: usize,
}

/// What the user and the rest of the file say about numbers and dates.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context {
    pub mark: Option<u8>,
    pub order: Option<DateOrder>,
    pub semicolons: bool,
    /// Whether any column can only have decimal points, or only decimal commas.
    pub points: bool,
    pub commas: bool,
}

impl Evidence {
    pub fn new(unit: Option<String>) -> Self {
        Self { unit, ..Self::default() }
    }

    /// Counts a field as a number if it is a plain one that would add nothing else to what is known.
    #[inline]
    pub fn add_if_familiar(&mut self, field: &str) -> bool {
        if self.distinct_numbers.len() <= FEW_NUMBERS || self.unit.is_some() {
            return false;
        }
        let digits = &field.as_bytes()[usize::from(field.starts_with('-'))..];
        let whole = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let familiar = (1..16).contains(&whole)
            && match &digits[whole..] {
                [] => digits[0] != b'0',
                // Three digits after a point could be thousands.
                [b'.', fraction @ ..] => {
                    (self.fractional && self.point.any() && (fraction.len() != 3 || self.open_point.any()))
                        && fraction.iter().all(u8::is_ascii_digit)
                }
                _ => false,
            };
        self.numbers += usize::from(familiar);
        familiar
    }

    /// Adds a cell that is not missing.
    pub fn add(&mut self, text: &str, mut line: impl FnMut() -> u64) {
        let line = &mut line;
        let bare = self.unit.as_ref().and_then(|unit| number::without_unit(text, unit));
        let text = bare.as_deref().unwrap_or(text);
        match Look::of(text) {
            Look::Number(point, comma) => {
                self.numbers += 1;
                self.distinct_numbers.add(text);
                let is_fraction = |number: f64| number.is_finite() && number as i64 as f64 != number;
                self.fractional |= point.or(comma).is_some_and(is_fraction);
                self.formatted |=
                    point.is_none() || text.bytes().any(|byte| matches!(byte, b',' | b'\'' | b' ' | 0x80..));
                match (point, comma) {
                    (Some(_), None) => self.point.add(text, line),
                    (None, _) => self.comma.add(text, line),
                    (Some(a), Some(b)) if a.to_bits() == b.to_bits() => {}
                    _ if text.contains('.') => self.open_point.add(text, line),
                    _ => self.open_comma.add(text, line),
                }
            }
            Look::Code => self.codes.add(text, line),
            Look::Date(values) => {
                self.dates.add(text, line);
                let needs_order = values[0].is_none() || values[0] != values[1];
                for order in (0..3).filter(|_| needs_order) {
                    if values[order].is_none() {
                        self.against[order].add(text, line);
                    }
                    if values[(order + 1) % 3] != values[(order + 2) % 3] {
                        self.disputed[order].add(text, line);
                    }
                }
            }
            Look::Word => {
                self.words.add(text, line);
                self.distinct_words.add(text);
                self.booleans += usize::from(is_boolean(text));
                self.spaces += memchr::memchr_iter(b' ', text.as_bytes()).count();
                self.bytes += text.len();
                if number::unit_of(text).is_some() {
                    self.amounts.add(text, line);
                }
            }
        }
    }

    /// Whether it shows a decimal point, and whether a decimal comma.
    pub fn marks(&self) -> (bool, bool) {
        let numeric = !self.words.any();
        (numeric && self.point.any(), numeric && self.comma.any())
    }

    /// Whether the cells so far could all be stand-ins for missing numbers.
    pub fn could_be_markers(&self) -> bool {
        self.numbers + self.dates.count + self.codes.count == 0 && self.distinct_words.len() <= FEW_WORDS
    }

    pub fn reading(&self, context: Context) -> Result<Reading> {
        const DECLARE: &str = "or give the column's `kind`";
        let (numbers, dates, words) = (self.numbers + self.codes.count, self.dates.count, self.words.count);
        let present = numbers + dates + words;
        let stray = |among: &str| format!("is among {among}; correct it, list it in `missing`, {DECLARE}");
        if self.are_amounts() {
            return Err(self
                .amounts
                .refuse(format!("is a number with a unit; name the column's `unit`, {DECLARE}")));
        }
        if words > 0 && self.words_are_strays() {
            return Err(self.words.refuse(stray(if dates > numbers { "dates" } else { "numbers" })));
        }
        match () {
            _ if words > 0 && self.booleans == present && self.doubtful == 0 => Ok(Reading::Boolean),
            _ if words > 0 && self.is_free_text() => Ok(Reading::Text),
            _ if words > 0 || present == 0 && self.doubtful > 0 => Ok(Reading::Categories),
            _ if dates == 0 && self.codes.any() && self.fractional => Err(self
                .codes
                .refuse(format!("looks like a code but is among fractions; correct it, {DECLARE}"))),
            _ if dates == 0 && self.codes.any() => Ok(Reading::Categories),
            _ if dates == 0 => self.number_style(context).map(Reading::Number),
            _ if numbers == 0 => self.date_order(context).map(Reading::Date),
            _ => Err(self
                .dates
                .refuse(format!("is a date, but other cells are numbers; correct them, {DECLARE}"))),
        }
    }

    fn are_amounts(&self) -> bool {
        let varied = self.distinct_words.len() > FEW_NUMBERS || self.amounts.place().1.contains(['.', ',']);
        self.amounts.count * 10 > self.words.count * 9 && varied
    }

    /// Whether the words are accidents in a column of numbers or dates, and not categories beside them.
    fn words_are_strays(&self) -> bool {
        let (numbers, words) = (self.numbers, self.words.count);
        let present = numbers + self.codes.count + self.dates.count + words;
        let few_words = self.distinct_words.len() <= FEW_WORDS;
        let quantities = self.fractional && (numbers * 4 >= present || few_words)
            || self.distinct_numbers.len() > FEW_NUMBERS && few_words
            || numbers > words && (words == 1 || words * 20 <= present);
        quantities && (!self.codes.any() || self.fractional)
            || self.dates.count >= words
            || self.dates.count > FEW_NUMBERS && few_words
    }

    fn is_free_text(&self) -> bool {
        let (words, distinct) = (self.words.count, &self.distinct_words);
        // A few rows say little, so they must read more like sentences.
        let wordy = self.spaces >= words * if words < 20 { 3 } else { 2 } || self.bytes > LONG_WORD * words;
        wordy && distinct.len() * 2 > distinct.examined
    }

    pub fn number_style(&self, context: Context) -> Result<NumberStyle> {
        let style = |mark: Option<u8>, settled: bool| {
            let formatted = self.formatted || mark == Some(b',') && self.open_point.any();
            Ok(NumberStyle { mark, settled, formatted, ..NumberStyle::default() })
        };
        let open = |seen: &Seen| {
            Err(seen.refuse(
                "could have a decimal mark or a mark between thousands; say which with `decimal_comma`",
            ))
        };
        let Context { semicolons, points, commas, .. } = context;
        match (self.point.any(), self.comma.any(), self.open_point.any(), self.open_comma.any()) {
            _ if context.mark.is_some() => style(context.mark, true),
            (true, true, ..) => {
                let (early, late) = match self.point.place() < self.comma.place() {
                    true => (&self.point, &self.comma),
                    false => (&self.comma, &self.point),
                };
                Err(late.refuse(format!("has another decimal mark than {}; correct one", early.describe())))
            }
            (true, ..) => style(Some(b'.'), true),
            (_, true, ..) => style(Some(b','), true),
            // Otherwise the other columns decide, if they agree and the delimiter does not gainsay them.
            (.., true, _) | (.., true) if commas && !points && semicolons => style(Some(b','), true),
            (.., true, _) | (.., true) if points && !commas && !semicolons => style(Some(b'.'), true),
            (.., false, true) if commas && !points => style(Some(b','), false),
            (.., true) => open(&self.open_comma),
            (.., true, _) if commas || semicolons && !points => open(&self.open_point),
            _ if commas => style((!points).then_some(b','), false),
            _ => style((points || !semicolons).then_some(b'.'), false),
        }
    }

    pub fn date_order(&self, context: Context) -> Result<Option<DateOrder>> {
        if context.order.is_some() {
            return Ok(context.order);
        }
        let fitting: Vec<usize> = (0..3).filter(|&order| !self.against[order].any()).collect();
        let disputed = match fitting[..] {
            [] => {
                let [_, day, month] = &self.against;
                let (early, late) = if day.place() < month.place() { (day, month) } else { (month, day) };
                let problem =
                    format!("has its day and month in another order than {}; correct one", early.describe());
                return Err(late.refuse(problem));
            }
            [only] => return Ok(Some(DateOrder::ALL[only])),
            [a, b] => Some(&self.disputed[3 - a - b]).filter(|seen| seen.any()),
            _ => self.disputed.iter().find(|seen| seen.any()),
        };
        disputed
            .map_or(Ok(None), |seen| Err(seen.refuse("could be more than one date; give the `date_order`")))
    }
}
