//! The words, quoted values and braces of one line.

use std::borrow::Cow;

use woodhen_core::{Error, Result, display::quoted};

use crate::malformed;

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Quoted(Cow<'a, str>),
    Open,
    Close,
    /// The end of the line, or the start of a comment.
    End,
}

impl Token<'_> {
    #[inline]
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            Self::Quoted(text) => Some(text),
            _ => None,
        }
    }

    #[cold]
    pub fn instead_of(&self, expected: &str) -> Error {
        let found = match self {
            Self::Open => "\"{\"".to_owned(),
            Self::Close => "\"}\"".to_owned(),
            other => other.text().map_or("the end of the line".to_owned(), quoted),
        };
        malformed(format!("expected {expected} but found {found}; correct the line"))
    }
}

/// As in Weka, commas and white space both separate values.
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Tokens<'a> {
    #[inline]
    pub fn next(&mut self) -> Result<Token<'a>> {
        let (bytes, mut start, mut commas) = (self.0.as_bytes(), 0, 0);
        while let Some(&byte) = bytes.get(start).filter(|&&byte| byte <= b' ' || byte == b',') {
            (start, commas) = (start + 1, commas + usize::from(byte == b','));
        }
        let rest = &self.0[start..];
        let (token, length) = match rest.as_bytes().first() {
            None | Some(b'%') => (Token::End, rest.len()),
            _ if commas > 1 => {
                return Err(malformed("there is no value between two commas; write ? for a missing one"));
            }
            Some(b'{') => (Token::Open, 1),
            Some(b'}') => (Token::Close, 1),
            Some(b'\'' | b'"') => unquote(rest)?,
            Some(_) => {
                let ends = |byte: u8| byte <= b' ' || matches!(byte, b',' | b'{' | b'}' | b'%');
                let length = rest.bytes().position(ends).unwrap_or(rest.len());
                (Token::Word(&rest[..length]), length)
            }
        };
        self.0 = &rest[length..];
        Ok(token)
    }

    pub fn text(&mut self, expected: &str) -> Result<String> {
        let token = self.next()?;
        token.text().map(str::to_owned).ok_or_else(|| token.instead_of(expected))
    }

    pub fn expect(&mut self, wanted: Token<'_>, expected: &str) -> Result<()> {
        let token = self.next()?;
        if token == wanted { Ok(()) } else { Err(token.instead_of(expected)) }
    }
}

/// The quoted value at the start of `text`, and its length with the quotes.
fn unquote(text: &str) -> Result<(Token<'_>, usize)> {
    let (quote, mut rest, mut value) = (text.as_bytes()[0], &text[1..], String::new());
    let unclosed = || malformed("a quote is not closed on this line; close it, and write a line end as \\n");
    loop {
        let (plain, after) =
            rest.split_at(memchr::memchr2(quote, b'\\', rest.as_bytes()).ok_or_else(unclosed)?);
        if !after.starts_with('\\') {
            let value = if value.is_empty() { Cow::Borrowed(plain) } else { Cow::Owned(value + plain) };
            return Ok((Token::Quoted(value), text.len() - after.len() + 1));
        }
        let (character, length) = escape(&after[1..]).ok_or_else(unclosed)?;
        value.push_str(plain);
        value.push(character);
        rest = &after[1 + length..];
    }
}

/// The character that follows a backslash, and its length.
fn escape(text: &str) -> Option<(char, usize)> {
    let first = text.chars().next()?;
    let character = match first {
        '0'..='7' => {
            let longest = if first <= '3' { 3 } else { 2 };
            let length = text.bytes().take(longest).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
            return Some((u8::from_str_radix(&text[..length], 8).ok()?.into(), length));
        }
        // Weka writes this one character in this way.
        'u' if text.starts_with("u001E") => return Some(('\u{1e}', 5)),
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'a' => '\x07',
        'b' => '\x08',
        'v' => '\x0b',
        'f' => '\x0c',
        other => other,
    };
    Some((character, first.len_utf8()))
}

/// Appends a name or value, in quotes if it needs them.
pub(super) fn push_value(out: &mut String, text: &str) {
    let special = |c: char| c <= ' ' || !c.is_ascii() || ",{}%'\"\\".contains(c);
    if !(text.is_empty() || text == "?" || text.contains(special)) {
        return out.push_str(text);
    }
    out.push('\'');
    for character in text.chars() {
        match character {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\\' | '\'' | '"' | '%' => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    out.push('\'');
}
