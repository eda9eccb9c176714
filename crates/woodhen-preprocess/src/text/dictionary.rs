//! Terms by number, and numbers by term.
//!
//! Looking terms up is most of the work of reading text. So the table keeps the start of each term in its
//! slot, where one comparison settles nearly every word, and fetches a document's slots ahead of use.

use std::{hash::BuildHasher, ops::Range};

use foldhash::fast::RandomState;
use woodhen_kernels::{memory, simd};

/// The bytes of a term that a slot holds.
const HEAD_BYTES: usize = 12;
const HEAD: u128 = (1 << (8 * HEAD_BYTES)) - 1;

/// Strings in one buffer, which may overlap.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub text: String,
    pub spans: Vec<Range<usize>>,
}

impl Terms {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
    }

    /// Appends a term and a space.
    pub fn push(&mut self, term: &str) {
        self.spans.push(self.text.len()..self.text.len() + term.len());
        self.text.push_str(term);
        self.text.push(' ');
    }

    #[inline]
    pub fn get(&self, at: usize) -> &str {
        &self.text[self.spans[at].clone()]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|at| self.get(at))
    }

    /// A term's first bytes, little-endian, padded with zeros. No term holds a zero byte, so this tells a
    /// term that is shorter than a head from all others.
    #[inline(always)]
    fn head(&self, at: usize) -> u128 {
        const MASKS: [u128; HEAD_BYTES + 1] = {
            let (mut masks, mut length) = ([0; HEAD_BYTES + 1], 1);
            while length <= HEAD_BYTES {
                masks[length] = masks[length - 1] << 8 | 0xff;
                length += 1;
            }
            masks
        };
        let Range { start, end } = self.spans[at];
        let rest = &self.text.as_bytes()[start..];
        let bytes = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        u128::from_le_bytes(bytes) & MASKS[(end - start).min(HEAD_BYTES)]
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

impl<'a> FromIterator<&'a str> for Terms {
    fn from_iter<I: IntoIterator<Item = &'a str>>(terms: I) -> Self {
        let mut all = Self::default();
        terms.into_iter().for_each(|term| all.push(term));
        all
    }
}

/// Numbers distinct terms in order of first appearance.
#[derive(Clone, Debug)]
pub struct Dictionary {
    terms: Terms,
    /// A head with its term's number above it, or 0 if free. At most half are taken.
    slots: Vec<u128>,
    hasher: RandomState,
}

/// The terms whose slots are fetched together.
const BATCH: usize = 32;

impl Dictionary {
    /// The number of a term that is not there.
    pub const ABSENT: u32 = u32::MAX;

    /// Starts with these terms.
    pub fn of(terms: &Terms) -> Self {
        let slots = memory::zeroed((2 * terms.len()).next_power_of_two());
        let mut dictionary = Self { terms: Terms::default(), slots, hasher: RandomState::default() };
        dictionary.add(terms, &mut Vec::new());
        dictionary
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub fn into_terms(self) -> Terms {
        self.terms
    }

    /// Appends each term's number to `numbers`, giving the next number to a new term.
    pub fn add(&mut self, terms: &Terms, numbers: &mut Vec<u32>) {
        for batch in batches(terms.len()) {
            while 2 * (self.terms.len() + batch.len()) > self.slots.len() {
                self.grow();
            }
            let homes = self.homes(terms, batch.clone());
            numbers.extend(batch.zip(homes).map(|(at, home)| {
                self.probe(terms, at, home).unwrap_or_else(|free| {
                    let number = self.terms.len() as u32;
                    self.slots[free] = slot(terms.head(at), number);
                    self.terms.push(terms.get(at));
                    number
                })
            }));
        }
    }

    /// Appends each term's number to `numbers`, or [`ABSENT`](Self::ABSENT).
    pub fn find(&self, terms: &Terms, numbers: &mut Vec<u32>) {
        for batch in batches(terms.len()) {
            let homes = self.homes(terms, batch.clone());
            numbers.extend(
                batch.zip(homes).map(|(at, home)| self.probe(terms, at, home).unwrap_or(Self::ABSENT)),
            );
        }
    }

    /// The slot at which the search for each of some terms starts.
    #[inline(always)]
    fn homes(&self, terms: &Terms, batch: Range<usize>) -> [usize; BATCH] {
        let mut homes = [0; BATCH];
        for (home, at) in homes.iter_mut().zip(batch) {
            let hash = match terms.spans[at].len() {
                ..HEAD_BYTES => self.hasher.hash_one(terms.head(at)),
                _ => self.hasher.hash_one(terms.get(at)),
            };
            *home = hash as usize & (self.slots.len() - 1);
            simd::prefetch(&self.slots, *home);
        }
        homes
    }

    /// A term's number, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, terms: &Terms, at: usize, mut place: usize) -> Result<u32, usize> {
        let (head, short) = (terms.head(at), terms.spans[at].len() < HEAD_BYTES);
        loop {
            let slot = self.slots[place];
            let number = (slot >> (8 * HEAD_BYTES)) as u32;
            if slot & HEAD == head && (short || self.terms.get(number as usize) == terms.get(at)) {
                return Ok(number);
            }
            if slot == 0 {
                return Err(place);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    /// Early terms are the common ones, so they are placed first, and are then found at the first try.
    #[cold]
    fn grow(&mut self) {
        self.slots = memory::zeroed((2 * self.slots.len()).max(256));
        for batch in batches(self.terms.len()) {
            for (at, mut place) in batch.clone().zip(self.homes(&self.terms, batch)) {
                while self.slots[place] != 0 {
                    place = (place + 1) & (self.slots.len() - 1);
                }
                self.slots[place] = slot(self.terms.head(at), at as u32);
            }
        }
    }
}

fn slot(head: u128, number: u32) -> u128 {
    head | u128::from(number) << (8 * HEAD_BYTES)
}

fn batches(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(BATCH).map(move |start| start..len.min(start + BATCH))
}
