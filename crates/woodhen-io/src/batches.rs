//! Reading a file a few rows at a time.

use std::{fmt, iter, path::Path};

use woodhen_core::{Dataset, Error, Result};

use crate::pipeline::{Body, Parser, Worker};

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

    pub(crate) fn parsed<P: Parser + 'a>(parser: P, mut body: Body<'a>, size: usize) -> Self {
        let (mut worker, mut block, mut used) = (Worker::new(), parser.no_rows(), 0);
        let mut next = move || {
            let mut batch = parser.no_rows();
            while batch.len < size {
                if used == block.len {
                    used = 0;
                    if !worker.advance(&parser, &mut body, &mut block)? {
                        break;
                    }
                }
                let count = (block.len - used).min(size - batch.len);
                batch.append(&block, used..used + count);
                used += count;
            }
            (batch.len > 0).then(|| parser.finish(batch)).transpose()
        };
        Self::new(iter::from_fn(move || next().transpose()))
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        let path = path.to_owned();
        Self::new(self.map(move |batch| batch.map_err(|error| error.in_file(&path))))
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
