//! Reading a file a few rows at a time.

use std::{
    fmt, iter,
    ops::ControlFlow::{Break, Continue},
    path::Path,
};

use woodhen_core::{Dataset, Error, Result};

use crate::{
    pipeline::{Body, Feed, Parser},
    rows::Rows,
};

/// The rows of a file as tables of a fixed number of rows, of which only the last may have fewer.
///
/// Every batch has the same columns and kinds, except that a LibSVM batch ends at its own highest index.
/// Memory does not grow with the file. Nothing follows an error.
///
/// ```
/// let text = "mass\n3750\n3800\n3250\n";
/// let batches = woodhen_io::Csv::new().batches_from(text.as_bytes(), 2)?;
/// let sizes: Vec<usize> = batches.map(|batch| Ok(batch?.n_rows())).collect::<woodhen_core::Result<_>>()?;
/// assert_eq!(sizes, [2, 1]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub struct Batches<'a>(Option<Box<dyn Iterator<Item = Result<Dataset>> + Send + 'a>>);

impl<'a> Batches<'a> {
    /// The batches of another reader, which end at its first error.
    pub fn new(batches: impl Iterator<Item = Result<Dataset>> + Send + 'a) -> Self {
        Self(Some(Box::new(batches)))
    }

    pub(crate) fn parsed<P: Parser + 'a>(parser: P, body: Body<'a>, size: usize) -> Self {
        Self::cut(Cutter {
            ahead: parser.no_rows(),
            used: 0,
            last_bytes: 0,
            feed: Some(Feed::new(body)),
            size,
            parser,
        })
    }

    /// The batches of rows that have all been parsed.
    pub(crate) fn held<P: Parser + 'a>(parser: P, rows: Rows, size: usize) -> Self {
        Self::cut(Cutter { ahead: rows, used: 0, last_bytes: 0, feed: None, size, parser })
    }

    fn cut<P: Parser + 'a>(mut cutter: Cutter<'a, P>) -> Self {
        Self::new(iter::from_fn(move || cutter.next_batch().transpose()))
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        let path = path.to_owned();
        Self::new(self.map(move |batch| batch.map_err(|error| error.in_file(&path))))
    }
}

struct Cutter<'a, P: Parser> {
    parser: P,
    feed: Option<Feed<'a, P>>,
    size: usize,
    /// Rows that were parsed beyond an earlier batch, and how many of them later ones have taken.
    ahead: Rows,
    used: usize,
    /// The bytes of text that were read for the last batch.
    last_bytes: usize,
}

impl<P: Parser> Cutter<'_, P> {
    fn next_batch(&mut self) -> Result<Option<Dataset>> {
        let Self { parser, feed, size, ahead, used, last_bytes } = self;
        let (mut batch, size) = (parser.no_rows(), *size);
        let left = ahead.len - *used;
        batch.append(ahead, *used..*used + left.min(size));
        *used += batch.len;
        if let Some(feed) = feed.as_mut().filter(|_| batch.len < size) {
            ahead.reset(parser.shape());
            *used = 0;
            let mut expected = std::mem::take(last_bytes);
            let read = feed.run(parser, |rows, bytes| {
                // A batch is likely to be as large as the one before.
                if expected > 0 && rows.len > 0 {
                    let by_bytes = std::mem::take(&mut expected) as f64 / bytes as f64;
                    let begun = std::mem::replace(&mut batch, parser.no_rows());
                    batch.reserve_like(rows, by_bytes.min(size as f64 / rows.len as f64));
                    batch.append(&begun, 0..begun.len);
                }
                *last_bytes += bytes;
                let count = rows.len.min(size - batch.len);
                batch.append(rows, 0..count);
                ahead.append(rows, count..rows.len);
                if batch.len == size { Break(()) } else { Continue(()) }
            });
            // A fault beyond a whole batch waits for its own.
            if batch.len < size {
                read?;
            }
        }
        (batch.len > 0).then(|| parser.finish(batch)).transpose()
    }
}

pub(crate) fn check_size(rows: usize) -> Result<()> {
    if rows == 0 { Err(Error::setting("a batch of 0 rows holds nothing; ask for 1 or more")) } else { Ok(()) }
}

impl Iterator for Batches<'_> {
    type Item = Result<Dataset>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.0.as_mut()?.next();
        if !matches!(batch, Some(Ok(_))) {
            self.0 = None;
        }
        batch
    }
}

impl fmt::Debug for Batches<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").finish_non_exhaustive()
    }
}
