//! A column of free text.

use std::{fmt, ops::Range, sync::Arc};

use woodhen_kernels::memory;

/// Cells of free text, any of which may be missing, in one shared buffer. Cheap to clone.
///
/// ```
/// use woodhen_core::Texts;
///
/// let reviews: Texts = [Some("Loved it"), None].into_iter().collect();
/// assert_eq!((reviews.get(0), reviews.get(1)), (Some("Loved it"), None));
/// ```
#[derive(Clone, Default)]
pub struct Texts {
    buffer: Arc<String>,
    /// A missing cell has a span that no string contains.
    spans: Arc<Vec<Range<usize>>>,
}

impl Texts {
    /// No cells, with room for `times` as many as `sample` has, and as long.
    pub fn with_room_like(sample: &Self, times: f64) -> Self {
        let room = |count: usize, most: u32| (count as f64 * times).min(most.into()) as usize;
        let buffer = String::from_utf8(memory::with_capacity(room(sample.buffer.len(), 1 << 30)));
        let spans = memory::with_capacity(room(sample.len(), 1 << 26));
        Self { buffer: Arc::new(buffer.unwrap_or_default()), spans: Arc::new(spans) }
    }

    /// Removes every cell, and keeps the room.
    pub fn clear(&mut self) {
        Arc::make_mut(&mut self.buffer).clear();
        Arc::make_mut(&mut self.spans).clear();
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// One cell, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.buffer.get(self.spans[row].clone())
    }

    /// Each cell, unless it is missing.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.len()).map(|row| self.get(row))
    }

    pub(crate) fn gathered(&self, rows: impl Iterator<Item = usize>) -> Self {
        Self {
            buffer: self.buffer.clone(),
            spans: Arc::new(rows.map(|row| self.spans[row].clone()).collect()),
        }
    }
}

impl<S: AsRef<str>> Extend<Option<S>> for Texts {
    fn extend<I: IntoIterator<Item = Option<S>>>(&mut self, cells: I) {
        let buffer = Arc::make_mut(&mut self.buffer);
        Arc::make_mut(&mut self.spans).extend(cells.into_iter().map(|cell| match cell {
            Some(text) => {
                let start = buffer.len();
                buffer.push_str(text.as_ref());
                start..buffer.len()
            }
            None => usize::MAX..usize::MAX,
        }));
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Texts {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(cells: I) -> Self {
        let mut texts = Self::default();
        texts.extend(cells);
        texts
    }
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Texts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
