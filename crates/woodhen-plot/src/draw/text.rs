//! Measuring and fitting text without a font. Widths are in ems.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;
use woodhen_core::display::{counted, number, one_line};

/// No label has room for more characters, so the middle of a longer text is never looked at.
const MOST_CHARACTERS: usize = 400;

/// A user's text on one line, without the characters that XML forbids.
pub fn printable(text: &str) -> String {
    one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// About how wide the text is in Arial, erring on the wide side.
pub fn width(text: &str) -> f64 {
    text.graphemes(true).take(MOST_CHARACTERS).map(grapheme_width).sum()
}

fn grapheme_width(grapheme: &str) -> f64 {
    match grapheme.chars().next().unwrap_or(' ') {
        'i' | 'j' | 'l' | '\'' | '|' => 0.24,
        ' ' | '.' | ',' | ':' | ';' | '!' | '/' | 'f' | 't' | 'I' | '[' | ']' | '\\' => 0.28,
        'r' | '(' | ')' | '-' | '{' | '}' | '"' => 0.35,
        'c' | 'k' | 's' | 'v' | 'x' | 'y' | 'z' | 'J' => 0.5,
        'm' | 'M' | '%' => 0.88,
        'W' | '@' | '…' => 1.0,
        'w' | '&' | 'A'..='Z' => 0.73,
        '<' | '>' | '=' | '+' | '−' | '≤' | '≠' => 0.59,
        ' '..='~' => 0.56,
        _ if grapheme.width() > 1 => 1.1,
        _ => 0.7,
    }
}

/// Cuts out the middle if need be, since long names often differ only at their ends.
pub fn shorten(text: &str, room: f64) -> String {
    let text = printable(text);
    // The slack forgives the rounding of a room that was made to measure.
    if width(&text) <= room + 0.01 {
        return text;
    }
    let fitting = |graphemes: &mut dyn Iterator<Item = &str>, mut room: f64| -> usize {
        let fits = |grapheme: &&str| {
            room -= grapheme_width(grapheme);
            room >= 0.0
        };
        graphemes.take(MOST_CHARACTERS).take_while(fits).map(str::len).sum()
    };
    let (head, rest) = text.split_at(fitting(&mut text.graphemes(true), (room - 1.0) * 0.62));
    let tail = fitting(&mut rest.graphemes(true).rev(), room - 1.0 - width(head));
    format!("{}…{}", head.trim_end(), rest[rest.len() - tail..].trim_start())
}

/// Breaks between words. A word that is wider than `room` gets a line to itself.
pub fn wrap(text: &str, room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ').filter(|word| !word.is_empty()) {
        match lines.last_mut() {
            Some(line) if width(line) + width(" ") + width(word) <= room => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// A number to about four digits, with commas between thousands once it has five.
pub fn amount(value: f64) -> String {
    grouped(&number(value))
}

/// A count and its noun, with commas between thousands.
pub fn count(count: usize, noun: &str) -> String {
    grouped(&counted(count, noun))
}

/// With the decimals that give a `typical` value three digits, so that a column of them lines up.
pub fn aligned(value: f64, typical: f64) -> String {
    let decimals = (2.0 - typical.abs().log10().floor()).max(0.0);
    match decimals <= 8.0 && value.abs() < 1e15 {
        true => grouped(&format!("{:.*}", decimals as usize, value + 0.0)),
        false => amount(value),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Puts commas in the leading digits of `text` if there are more than four.
pub fn grouped(text: &str) -> String {
    let start = usize::from(text.starts_with('-'));
    let digits = text[start..].bytes().take_while(u8::is_ascii_digit).count();
    let mut text = text.to_owned();
    if digits > 4 {
        (1..=(digits - 1) / 3).for_each(|group| text.insert(start + digits - 3 * group, ','));
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(shorten("diaporthe-stem-canker-7", 30.0), "diaporthe-stem-canker-7");
        let short = shorten("diaporthe-stem-canker-7", 6.0);
        assert!(short.starts_with("diapo") && short.contains('…') && short.ends_with("-7"), "{short}");
    }

    #[test]
    fn thousands_are_marked_from_five_digits() {
        let amounts = [2024.0, 12_345.0, -1_234_567.0, 0.12345].map(amount);
        assert_eq!(amounts, ["2024", "12,345", "-1,234,567", "0.1235"]);
    }

    proptest! {
        #[test]
        fn shortened_text_fits(text in "[a-zA-Z0-9 é鳥\n]{0,60}", room in 1.0..20.0) {
            prop_assert!(width(&shorten(&text, room)) <= room + 0.02);
        }
    }
}
