//! Whether the quotes of tab-separated text hide tabs and line ends, where its first rows do not say.

use woodhen_core::{Error, ErrorKind, Result};

use super::{
    layout::Layout,
    split::{Quoting, text_after_quote},
};
use crate::{
    malformed,
    source::{Decoding, Source},
};

pub(super) enum Verdict {
    /// The rows line up only if quotes hide.
    Hide,
    /// The text is malformed if they do.
    Stray,
    /// No quote would hide anything.
    Idle,
}

/// Reads about `limit` bytes in both ways. It is an error if both are well formed and differ.
pub(super) fn judge(
    layout: &Layout,
    source: &mut Source<'_>,
    decoding: &Decoding,
    limit: usize,
) -> Result<Verdict> {
    let mut read = |quoting: Quoting| {
        let mut layout = layout.clone();
        layout.dialect.quoting = quoting;
        let (mut hiding, mut left) = (None, limit);
        let read = layout.each_block(source.text(decoding)?, |block, fields, lines| {
            for row in fields.rows(block) {
                layout.is_data(block, fields, row.clone())?;
                for field in row {
                    let raw = fields.text(block, field);
                    layout.dialect.cell(raw).ok_or_else(|| text_after_quote(raw))?;
                    if hiding.is_none() && raw.contains(['\t', '\n']) {
                        hiding = Some(lines + block.line_at(fields.start(field)));
                    }
                }
            }
            left = left.saturating_sub(block.text.len());
            Ok(left > 0)
        });
        match read {
            Err(error) if matches!(error.kind(), ErrorKind::Parse | ErrorKind::Limit) => Ok(None),
            read => read.map(|()| Some(hiding)),
        }
    };
    match read(Quoting::On)? {
        None => Ok(Verdict::Stray),
        Some(None) => Ok(Verdict::Idle),
        Some(Some(line)) if read(Quoting::Loose)?.is_some() => Err(doubtful_quote().at_line(line)),
        Some(Some(_)) => Ok(Verdict::Hide),
    }
}

#[cold]
pub(super) fn doubtful_quote() -> Error {
    malformed(
        "a quote here could be text, or could hide the tabs and line ends after it; say which with `quoting`",
    )
}
