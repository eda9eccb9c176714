//! A column of categories.

use std::{ops::AddAssign, sync::Arc};

use woodhen_kernels::{simd, weights::RowWeights};

use super::{Label, Levels, coder::Coder, levels::natural_order};
use crate::{Error, Result};

/// Categories, unordered or ordinal, stored as codes into their [`Levels`]. Cheap to clone.
///
/// ```
/// use woodhen_core::Categorical;
///
/// let colours = Categorical::from_labels([Some("red"), None, Some("blue")]);
/// assert_eq!(**colours.levels(), ["blue", "red"]);
/// assert_eq!((colours.get(0), colours.get(1)), (Some("red"), None));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Categorical {
    codes: Arc<Vec<u32>>,
    levels: Levels,
    ordered: bool,
}

impl Categorical {
    /// The code of a missing cell in [`codes`](Self::codes).
    pub const MISSING: u32 = u32::MAX;

    /// Codes into levels whose order was declared.
    pub fn new(codes: Vec<u32>, levels: Levels) -> Result<Self> {
        // Wrapping sends the missing code to 0, so one maximum checks them all.
        let highest = greatest(&codes, |code| code.wrapping_add(1)) as usize;
        if highest > levels.len() {
            let (code, count) = (highest - 1, levels.len());
            return Err(Error::data(format!("the code {code} is past the last of {count} categories")));
        }
        Ok(Self { codes: Arc::new(codes), levels, ordered: false })
    }

    /// One cell for each label, with the levels in numeric order if all are numbers, else in text order.
    pub fn from_labels<L: Label>(labels: impl IntoIterator<Item = L>) -> Self {
        let labels = labels.into_iter();
        let mut coder = Coder::for_about(labels.size_hint().0);
        let limit = coder.limit();
        let mut codes: Vec<u32> = labels.map(|label| coder.code(&label, limit)).collect();
        let (names, in_order) = coder.finish(&mut codes);
        let cells = Self { codes: Arc::new(codes), levels: Levels::distinct(names), ordered: false };
        if in_order { cells } else { cells.sorted() }
    }

    /// The same cells with the levels in numeric order if all are numbers, else in text order.
    pub fn sorted(self) -> Self {
        let order = natural_order(&self.levels);
        if order.is_sorted() { self } else { self.keeping(&order) }
    }

    /// The same cells without the levels that none of them holds.
    pub fn compacted(self) -> Self {
        let held = held(&self.codes, self.levels.len());
        if held.len() == self.levels.len() { self } else { self.keeping(&held) }
    }

    /// Marks the levels as ordered from lowest to highest, or as unordered.
    pub fn ordered(self, ordered: bool) -> Self {
        Self { ordered, ..self }
    }

    /// Whether the column is ordinal.
    pub fn is_ordered(&self) -> bool {
        self.ordered
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// The names of the categories.
    pub fn levels(&self) -> &Levels {
        &self.levels
    }

    /// Each cell's position among the levels, or [`MISSING`](Self::MISSING).
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// One cell's category, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.levels.get(self.codes[row] as usize).map(String::as_str)
    }

    /// Each cell's category, unless it is missing.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// How many cells hold each level.
    pub fn counts(&self) -> Vec<usize> {
        tally(self.levels.len(), self.codes.iter().map(|&code| (code, 1)))
    }

    /// The total weight of each level among some `rows`, or its count if there are no weights.
    pub fn totals(&self, rows: impl IntoIterator<Item = usize>, weights: Option<&[f64]>) -> Vec<f64> {
        tally(self.levels.len(), rows.into_iter().map(|row| (self.codes[row], weights.of_row(row))))
    }

    /// The same cells coded by `known`, followed by any levels that occur here but not there.
    pub(crate) fn recoded(self, known: &Levels) -> Self {
        if self.levels == *known {
            return self;
        }
        let held = self.compacted();
        let mut unseen = Vec::new();
        let code_of = |name: &String| {
            known.find(name).unwrap_or_else(|| {
                unseen.push(name.clone());
                known.len() + unseen.len() - 1
            }) as u32
        };
        let mapping: Vec<u32> = held.levels.iter().map(code_of).collect();
        let levels = match unseen.is_empty() {
            true => known.clone(),
            false => Levels::distinct(known.iter().cloned().chain(unseen).collect()),
        };
        held.mapped(&mapping, levels)
    }

    /// Keeps the listed levels, in that order. Cells of other levels become missing.
    pub(crate) fn keeping(self, kept: &[usize]) -> Self {
        let mut mapping = vec![Self::MISSING; self.levels.len()];
        kept.iter().zip(0..).for_each(|(&old, new)| mapping[old] = new);
        let levels = Levels::distinct(kept.iter().map(|&old| self.levels[old].clone()).collect());
        self.mapped(&mapping, levels)
    }

    fn mapped(mut self, mapping: &[u32], levels: Levels) -> Self {
        for code in Arc::make_mut(&mut self.codes) {
            *code = mapping.get(*code as usize).copied().unwrap_or(Self::MISSING);
        }
        Self { levels, ..self }
    }

    pub(crate) fn gathered(&self, rows: impl Iterator<Item = usize>) -> Self {
        let codes = Arc::new(rows.map(|row| self.codes[row]).collect());
        Self { codes, levels: self.levels.clone(), ordered: self.ordered }
    }

    pub(crate) fn into_parts(self) -> (Vec<u32>, Levels) {
        (Arc::unwrap_or_clone(self.codes), self.levels)
    }
}

/// Adds up the amounts of each of `count` codes. Missing cells count for none.
pub(crate) fn tally<T: Copy + Default + AddAssign>(
    count: usize,
    cells: impl Iterator<Item = (u32, T)>,
) -> Vec<T> {
    let mut totals = vec![T::default(); count];
    for (code, amount) in cells {
        if let Some(total) = totals.get_mut(code as usize) {
            *total += amount;
        }
    }
    totals
}

/// The greatest of some function of the codes, or 0 if there are none.
pub(crate) fn greatest(codes: &[u32], rank: impl Fn(u32) -> u32) -> u32 {
    simd::vectorize(
        #[inline(always)]
        |_| codes.iter().fold(0, |most, &code| rank(code).max(most)),
    )
}

/// Which of the codes below `count` occur, ascending. The first few cells usually settle it.
pub(super) fn held(codes: &[u32], count: usize) -> Vec<usize> {
    let (mut seen, mut left) = (vec![false; count], count);
    for chunk in codes.chunks(256) {
        for &code in chunk {
            if let Some(seen @ false) = seen.get_mut(code as usize) {
                (*seen, left) = (true, left - 1);
            }
        }
        if left == 0 {
            break;
        }
    }
    (0..count).filter(|&code| seen[code]).collect()
}
