//! A selection of rows or columns.

use std::{ops::Range, sync::Arc};

/// Positions chosen from something larger, in order, perhaps with repeats.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Picks {
    Range(Range<usize>),
    List(Arc<[usize]>),
}

impl Picks {
    pub fn all(len: usize) -> Self {
        Self::Range(0..len)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::List(list) => list.len(),
        }
    }

    #[inline]
    pub fn get(&self, at: usize) -> usize {
        match self {
            Self::Range(range) => range.start + at,
            Self::List(list) => list[at],
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.len()).map(|at| self.get(at))
    }

    pub fn is_all(&self, len: usize) -> bool {
        matches!(self, Self::Range(range) if *range == (0..len))
    }

    /// Whether the two are known to be equal without comparing lists.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => Arc::ptr_eq(a, b),
            _ => self == other,
        }
    }

    /// The picks that `inner` makes among these.
    pub fn then(&self, inner: &Self) -> Self {
        match (self, inner) {
            (Self::Range(outer), _) if outer.start == 0 => inner.clone(),
            (_, inner) if inner.is_all(self.len()) => self.clone(),
            (Self::Range(outer), Self::Range(inner)) => {
                Self::Range(outer.start + inner.start..outer.start + inner.end)
            }
            _ => Self::List(inner.iter().map(|at| self.get(at)).collect()),
        }
    }
}

impl FromIterator<usize> for Picks {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        let list: Vec<usize> = positions.into_iter().collect();
        let start = list.first().copied().unwrap_or(0);
        let consecutive = list.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
        match start.checked_add(list.len()) {
            Some(end) if consecutive => Self::Range(start..end),
            _ => Self::List(list.into()),
        }
    }
}
