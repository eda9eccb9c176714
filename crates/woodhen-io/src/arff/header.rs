//! The declarations above `@data`.

use foldhash::{HashMap, HashSet};
use woodhen_core::{Error, ErrorKind, Levels, Result, display::quoted};

use super::tokens::{Token, Tokens};
use crate::{blocks::Blocks, date::Pattern, limits, malformed};

pub(super) enum Type {
    Numeric,
    /// The pattern as the file gives it, and as we read it.
    Date(String, Pattern),
    Nominal(Levels, HashMap<String, u32>),
    String,
}

pub(super) struct Attribute {
    pub name: String,
    pub kind: Type,
}

pub(super) struct Header {
    pub relation: String,
    pub attributes: Vec<Attribute>,
    pub lines: u64,
}

impl Header {
    /// Reads up to and including the line `@data`.
    pub fn read(blocks: &mut Blocks<'_>) -> Result<Self> {
        let (mut relation, mut attributes, mut ended) = (String::new(), Vec::new(), false);
        let mut names = HashSet::default();
        let lines = blocks.take_lines(|line| {
            let mut tokens = Tokens(line);
            let is = |word: &str, keyword: &str| word.eq_ignore_ascii_case(keyword);
            match tokens.next()? {
                Token::End => {}
                Token::Word(word) if is(word, "@relation") => {
                    relation = tokens.next()?.text().unwrap_or_default().to_owned()
                }
                Token::Word(word) if is(word, "@attribute") => {
                    limits::check_columns(attributes.len() + 1)?;
                    let name = tokens.text("the attribute's name")?;
                    let kind = match names.insert(name.clone()) {
                        true => Type::read(&mut tokens),
                        false => Err(malformed("two attributes have this name; rename one")),
                    };
                    attributes.push(Attribute { kind: kind.map_err(|error| error.in_column(&name))?, name });
                }
                Token::Word(word) if is(word, "@data") && !attributes.is_empty() => {
                    tokens.expect(Token::End, "the rows to start on a new line")?;
                    ended = true;
                }
                other => {
                    return Err(other.instead_of(if attributes.is_empty() {
                        "@attribute"
                    } else {
                        "@attribute or @data"
                    }));
                }
            }
            Ok(!ended)
        })?;
        match ended {
            true => Ok(Self { relation, attributes, lines }),
            false => Err(malformed("the file ends before the line @data; check that it is whole")),
        }
    }
}

impl Type {
    fn read(tokens: &mut Tokens<'_>) -> Result<Self> {
        const TYPES: &str = "numeric, string, date or a list of values in braces";
        let unsupported = |message: &str| Err(Error::new(ErrorKind::Unsupported, message));
        let token = tokens.next()?;
        let kind = match token.text().map(str::to_ascii_lowercase).as_deref() {
            None if token == Token::Open => Self::nominal(tokens)?,
            Some("numeric" | "real" | "integer") => {
                // Older files give a range, which Weka ignores.
                if let Some((_, after)) =
                    tokens.0.split_once([']', ')']).filter(|_| tokens.0.trim().starts_with(['[', '(']))
                {
                    tokens.0 = after;
                }
                Self::Numeric
            }
            Some("string") => Self::String,
            Some("date") => {
                let java = Tokens(tokens.0)
                    .next()?
                    .text()
                    .is_some()
                    .then(|| tokens.text("a pattern"))
                    .transpose()?;
                let java = java.unwrap_or_else(|| "yyyy-MM-dd'T'HH:mm:ss".to_owned());
                let pattern = translate(&java)?;
                Self::Date(java, pattern)
            }
            Some("relational") => {
                return unsupported(
                    "a relational attribute holds a table in each cell, which cannot be read; flatten it in Weka first",
                );
            }
            _ => return Err(token.instead_of(TYPES)),
        };
        match tokens.next()? {
            Token::End => Ok(kind),
            Token::Open => unsupported("attribute weights cannot be read; remove the braces after the type"),
            other => Err(other.instead_of("the end of the line")),
        }
    }

    fn nominal(tokens: &mut Tokens<'_>) -> Result<Self> {
        let mut names = Vec::new();
        loop {
            match tokens.next()? {
                Token::Close => break,
                token => {
                    names.push(token.text().ok_or_else(|| token.instead_of("a value or \"}\""))?.to_owned())
                }
            }
        }
        let codes = names.iter().cloned().zip(0..).collect();
        Ok(Self::Nominal(Levels::new(names).map_err(|error| malformed(error.message()))?, codes))
    }
}

/// A pattern of Java's `SimpleDateFormat` as one of `strftime`.
fn translate(java: &str) -> Result<Pattern> {
    let (mut strftime, mut zoned, mut literal) = (String::new(), false, false);
    let characters: Vec<char> = java.chars().collect();
    for run in characters.chunk_by(|a, b| a == b) {
        let unsupported = || {
            let message = format!(
                "the date pattern {} cannot be read at {:?}; use ISO 8601 dates",
                quoted(java),
                run[0]
            );
            Error::new(ErrorKind::Unsupported, message).with_value(java)
        };
        let piece = match (run[0], run.len()) {
            _ if zoned => return Err(unsupported()),
            ('\'', count) => {
                literal ^= count % 2 == 1;
                &"'".repeat(count / 2)
            }
            (other, _) if literal || !other.is_ascii_alphabetic() => {
                &String::from_iter(run).replace('%', "%%")
            }
            ('y', 2) => "%y",
            ('y', _) => "%Y",
            ('M', ..=2) => "%m",
            ('M', 3) => "%b",
            ('M', _) => "%B",
            ('d', _) => "%d",
            ('D', _) => "%j",
            ('E', ..=3) => "%a",
            ('E', _) => "%A",
            ('H', _) => "%H",
            ('h', _) => "%I",
            ('a', _) => "%p",
            ('m', _) => "%M",
            ('s', _) => "%S",
            ('S', 3) => "%f",
            ('z' | 'Z' | 'X', _) => {
                zoned = true;
                ""
            }
            _ => return Err(unsupported()),
        };
        strftime.push_str(piece);
    }
    Ok(Pattern { strftime, zoned })
}
