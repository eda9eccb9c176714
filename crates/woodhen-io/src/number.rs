//! Numbers as files spell them.

use woodhen_core::{Result, display::quoted};

use crate::malformed;

/// Every whole number below this is an `f64`.
pub(crate) const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A number as programs write it. One too large for `f64`, such as the code `12e456`, is not a number.
#[inline]
pub(crate) fn plain(text: &str) -> Option<f64> {
    let number: f64 = fast_float2::parse(text).ok()?;
    (!number.is_infinite() || !text.ends_with(|c: char| c.is_ascii_digit())).then_some(number)
}

/// Whether these are digits that name something and would lose their meaning as `number`: `007`, or an
/// ID too long for `f64`.
#[inline]
pub(crate) fn is_code(text: &str, number: f64) -> bool {
    (text.len() > 1 && text.starts_with('0') || number.abs() >= EXACT)
        && text.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit())
}

/// A cell that a format says is a number. A long integer is refused if it would be rounded.
#[inline]
pub(crate) fn declared(text: &str) -> Result<f64> {
    let refuse = |problem: &str| Err(malformed(format!("{} {problem}", quoted(text))).with_value(text));
    let Some(number) = plain(text) else { return refuse("is not a number; correct it") };
    if number.abs() >= EXACT && is_code(text, number) {
        let (digits, size) = (text.trim_start_matches(['-', '+', '0']), number.abs());
        if digits != size.to_string() && digits != format!("{size:.0}") {
            return refuse(
                "has more digits than a number can hold; store it as text, or add \".0\" to round it",
            );
        }
    }
    Ok(number)
}

/// A number as people write it, with this decimal mark, and with marks between thousands if `grouped`.
pub(crate) fn formatted(text: &str, mark: u8, grouped: bool) -> Option<f64> {
    let digits = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == char::from(mark)) {
        return None;
    }
    let (whole, fraction) = digits.split_once(char::from(mark)).map_or((digits, None), |(a, b)| (a, Some(b)));
    let other = if mark == b'.' { ',' } else { '.' };
    // Without a fraction, digits in spaced groups are as likely to be a telephone number.
    let separates = |c: char| {
        [other, '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'].contains(&c) || c == ' ' && fraction.is_some()
    };
    let mut respelled = String::with_capacity(text.len());
    if text.starts_with(['-', '\u{2212}']) {
        respelled.push('-');
    }
    match whole.chars().find(|&c| separates(c)) {
        Some(separator) if grouped && is_grouped(whole, separator) => {
            respelled.extend(whole.split(separator))
        }
        Some(_) => return None,
        None => respelled.push_str(whole),
    }
    if let Some(fraction) = fraction {
        respelled.extend([".", fraction]);
    }
    plain(&respelled)
}

/// Whether these are digits in threes, or in twos before a last three as in India.
fn is_grouped(whole: &str, separator: char) -> bool {
    let groups = || whole.split(separator);
    let last = groups().count() - 1;
    let sized = |middle: usize| {
        groups().enumerate().all(|(at, group)| match at {
            0 => (1..=middle).contains(&group.len()) && !group.starts_with('0'),
            _ => group.len() == if at == last { 3 } else { middle },
        })
    };
    let address = separator == '.' && last == 3 && groups().all(|group| group.parse::<u8>().is_ok());
    (sized(3) || separator == ',' && sized(2))
        && groups().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && !address
}

/// The number in `$12`, `-$12` or `12 kg` without its unit, if it has this one.
pub(crate) fn without_unit(text: &str, unit: &str) -> Option<String> {
    let (sign, rest) = text.split_at(usize::from(text.starts_with('-')));
    Some([sign, rest.strip_prefix(unit).or_else(|| rest.strip_suffix(unit))?.trim()].concat())
}

/// The currency sign, percent sign or short word that goes with a number.
pub(crate) fn unit_of(text: &str) -> Option<&str> {
    const SIGNS: [char; 7] = ['$', '€', '£', '¥', '₹', '₩', '%'];
    if text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return None;
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_word =
        |word: &&str| word.len() <= 4 && word.chars().all(|c| c.is_alphabetic() || "°/".contains(c));
    let unit = match unsigned.matches(SIGNS).next() {
        Some(sign) => sign,
        None => unsigned.rsplit_once(' ').map(|(_, word)| word).filter(is_word)?,
    };
    let number = without_unit(text, unit)?;
    formatted(&number, b'.', true).or_else(|| formatted(&number, b',', true)).map(|_| unit)
}

/// Appends the shortest spelling that reads back as the same number.
pub(crate) fn write(out: &mut String, number: f64) {
    match number as i64 as f64 == number && number.abs() < EXACT {
        true => out.push_str(itoa::Buffer::new().format(number as i64)),
        false => out.push_str(zmij::Buffer::new().format(number)),
    }
}
