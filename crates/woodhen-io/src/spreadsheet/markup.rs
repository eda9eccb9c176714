//! The rows of an xlsx sheet as Excel, LibreOffice and the usual libraries spell them.
//!
//! This is no XML parser. It gives `None` for whatever it does not know, and the sheet is then left to one.

use memchr::{memchr, memmem};

/// The last row and column of a sheet, counting from 1.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;

pub(super) enum Item<'a> {
    /// With its row and column, counting from 0.
    Cell((u32, u32), Content<'a>),
    /// A row's own tags, an empty cell or a space.
    Nothing,
    End,
}

pub(super) enum Content<'a> {
    Number {
        style: Option<u16>,
        number: f64,
    },
    /// The rest of the element, after its name and place.
    Other(&'a str),
}

/// Where the rows start, if these are the first bytes of a worksheet in UTF-8.
pub(super) fn first_row(head: &[u8]) -> Option<usize> {
    let start = memmem::find(head, b"<sheetData>")?;
    let before = str::from_utf8(&head[..start]).ok()?.trim_start_matches('\u{feff}');
    let (declaration, root) = before.split_once("?>").unwrap_or(("", before));
    let declaration = declaration.to_ascii_lowercase();
    let is_utf8 = !declaration.contains("encoding") || declaration.contains("utf-8");
    let is_plain = !before.contains("<!") && !root.contains("<?");
    (is_utf8 && is_plain && root.trim_start().starts_with("<worksheet"))
        .then_some(start + "<sheetData>".len())
}

/// Takes the next item off the front.
#[inline]
pub(super) fn next_item<'a>(rest: &mut &'a str) -> Option<Item<'a>> {
    if eat(rest, "<c r=\"") {
        let place = place(rest)?;
        let mut after = *rest;
        if let Some(number) = plain_number(&mut after) {
            *rest = after;
            return Some(Item::Cell(place, number));
        }
        return Some(
            other_cell(rest)?.map_or(Item::Nothing, |markup| Item::Cell(place, Content::Other(markup))),
        );
    }
    if eat(rest, "<row ") || eat(rest, "</row") {
        return through(rest, b'>').map(|_| Item::Nothing);
    }
    if eat(rest, "</sheetData>") {
        return Some(Item::End);
    }
    *rest = rest.strip_prefix([' ', '\t', '\r', '\n'])?;
    Some(Item::Nothing)
}

#[inline(always)]
fn eat(rest: &mut &str, start: &str) -> bool {
    rest.strip_prefix(start).map(|after| *rest = after).is_some()
}

/// Takes everything up to and including an ASCII character.
#[inline]
fn through<'a>(rest: &mut &'a str, end: u8) -> Option<&'a str> {
    let (taken, after) = rest.split_at(memchr(end, rest.as_bytes())? + 1);
    *rest = after;
    Some(taken)
}

/// Takes a number up to `most`, in which the character `zero` and those after it are the `digits`.
#[inline(always)]
fn whole_number(rest: &mut &str, zero: u8, digits: std::ops::RangeInclusive<u8>, most: u32) -> Option<u32> {
    let (mut number, mut length) = (0, 0);
    while let Some(digit) = rest.as_bytes().get(length).filter(|byte| digits.contains(byte)) {
        number = number * digits.len() as u32 + u32::from(digit - zero);
        length += 1;
        (number <= most).then_some(())?;
    }
    *rest = &rest[length..];
    (length > 0).then_some(number)
}

/// Takes such as `AB12"`.
#[inline(always)]
fn place(rest: &mut &str) -> Option<(u32, u32)> {
    let column = whole_number(rest, b'A' - 1, b'A'..=b'Z', COLUMNS)?;
    let row = whole_number(rest, b'0', b'0'..=b'9', ROWS)?;
    eat(rest, "\"").then_some((row.checked_sub(1)?, column - 1))
}

/// Takes the rest of a cell that holds a number, perhaps from a formula.
#[inline(always)]
fn plain_number(rest: &mut &str) -> Option<Content<'static>> {
    let mut style = None;
    if eat(rest, " s=\"") {
        style = Some(whole_number(rest, b'0', b'0'..=b'9', u16::MAX.into())? as u16);
        eat(rest, "\"").then_some(())?;
    }
    (eat(rest, ">") || eat(rest, " t=\"n\">")).then_some(())?;
    if (rest.starts_with("<f>") || rest.starts_with("<f ")) && !through(rest, b'>')?.ends_with("/>") {
        through(rest, b'<').filter(|_| eat(rest, "/f>"))?;
    }
    eat(rest, "<v>").then_some(())?;
    let (number, length): (f64, _) = fast_float2::parse_partial(*rest).ok()?;
    *rest = rest.get(length..)?;
    (eat(rest, "</v></c>") && !number.is_nan()).then_some(Content::Number { style, number })
}

/// Takes the rest of any cell, and gives it unless it is empty.
fn other_cell<'a>(rest: &mut &'a str) -> Option<Option<&'a str>> {
    let (bytes, mut last_tag, mut opening) = (rest.as_bytes(), 0, true);
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            // A comment, CDATA or an instruction could hide tags, and only a misread `>` leads to another cell.
            b'<' if matches!(bytes.get(at + 1..at + 3)?, [b'!' | b'?', _] | b"c " | b"c>") => return None,
            b'<' => last_tag = at,
            b'>' if opening && bytes[..at].ends_with(b"/") || bytes[last_tag..at] == *b"</c" => {
                let (markup, after) = rest.split_at(at + 1);
                *rest = after;
                return Some((!opening).then_some(markup));
            }
            b'>' => opening = false,
            _ => {}
        }
    }
    None
}
