//! A column of categories.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Label, LabelKey, Levels, Value, levels::natural_order};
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
        let highest = codes.iter().map(|code| code.wrapping_add(1)).max().unwrap_or(0) as usize;
        if highest > levels.len() {
            let (code, count) = (highest - 1, levels.len());
            return Err(Error::data(format!("the code {code} is past the last of {count} categories")));
        }
        Ok(Self { codes: Arc::new(codes), levels, ordered: false })
    }

    /// One cell for each label, with the levels in numeric order if all are numbers, else in text order.
    pub fn from_labels<L: Label>(labels: impl IntoIterator<Item = L>) -> Self {
        let mut coder = Coder::default();
        let codes = labels.into_iter().map(|label| coder.code(label.key())).collect();
        Self { codes: Arc::new(codes), levels: Levels::distinct(coder.names), ordered: false }.sorted()
    }

    /// The same cells with the levels in numeric order if all are numbers, else in text order.
    pub fn sorted(self) -> Self {
        let order = natural_order(&self.levels);
        if order.is_sorted() { self } else { self.keeping(&order) }
    }

    /// The same cells without the levels that none of them holds.
    pub fn compacted(self) -> Self {
        let counts = self.counts();
        let held: Vec<usize> = (0..counts.len()).filter(|&level| counts[level] > 0).collect();
        if held.len() == counts.len() { self } else { self.keeping(&held) }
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
        let mut counts = vec![0; self.levels.len()];
        self.codes.iter().filter(|&&code| code != Self::MISSING).for_each(|&code| counts[code as usize] += 1);
        counts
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

/// Numbers labels in order of first appearance.
#[derive(Default)]
struct Coder {
    names: Vec<String>,
    by_name: HashMap<String, u32>,
    by_bits: HashMap<u64, u32>,
    /// Class numbers are nearly always small, and a table beats hashing.
    small: Vec<Option<u32>>,
}

impl Coder {
    const SMALL: i128 = 1 << 12;

    #[inline]
    fn code(&mut self, key: LabelKey<'_>) -> u32 {
        if let LabelKey::Whole(whole @ 0..Self::SMALL) = key
            && let Some(&Some(code)) = self.small.get(whole as usize)
        {
            return code;
        }
        self.hashed(key)
    }

    fn hashed(&mut self, key: LabelKey<'_>) -> u32 {
        match key {
            LabelKey::Value(Value::Missing) => Categorical::MISSING,
            LabelKey::Value(Value::Number(number)) if number.is_nan() => Categorical::MISSING,
            LabelKey::Value(Value::Text(name)) => self.named(name),
            LabelKey::Whole(whole @ 0..Self::SMALL) => {
                let (code, at) = (self.named(&whole.to_string()), whole as usize);
                self.small.resize(self.small.len().max(at + 1), None);
                *self.small[at].insert(code)
            }
            LabelKey::Whole(whole) if whole.abs() < 1 << f64::MANTISSA_DIGITS => self.numbered(whole as f64),
            LabelKey::Whole(whole) => self.named(&whole.to_string()),
            LabelKey::Value(Value::Number(number)) => self.numbered(number),
        }
    }

    fn numbered(&mut self, number: f64) -> u32 {
        if let Some(&code) = self.by_bits.get(&number.to_bits()) {
            return code;
        }
        let code = self.named(&Value::Number(number).to_string());
        self.by_bits.insert(number.to_bits(), code);
        code
    }

    fn named(&mut self, name: &str) -> u32 {
        if let Some(&code) = self.by_name.get(name) {
            return code;
        }
        let code = self.names.len() as u32;
        self.names.push(name.to_owned());
        self.by_name.insert(name.to_owned(), code);
        code
    }
}
