//! A column of categories while it is being read.

use std::{hash::BuildHasher, ops::Range};

use hashbrown::HashTable;
use rayon::prelude::*;
use woodhen_core::{Categorical, Levels, Result};

/// A column of categories while it is being read.
#[derive(Default)]
pub struct Coded {
    /// Each row's [`code`](Self::code). With no names, they refer to levels that the file declared.
    pub codes: Vec<u32>,
    /// The names end to end, since a column of IDs has one for each row.
    text: String,
    ends: Vec<usize>,
    /// Each name's hash and code. Keeping the hash lets the table grow without visiting the names.
    table: HashTable<(u32, u32)>,
    hasher: foldhash::fast::RandomState,
}

impl Coded {
    pub(crate) fn clear(&mut self) {
        self.codes.clear();
        self.text.clear();
        self.ends.clear();
        self.table.clear();
    }

    fn name(&self, code: u32) -> &str {
        let code = code as usize;
        &self.text[code.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[code]]
    }

    /// The code of a name, in order of first appearance.
    pub fn code(&mut self, name: &str) -> u32 {
        let hash = self.hasher.hash_one(name) as u32;
        let widened = |hash: u32| u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let is_it = |&(other, code): &(u32, u32)| other == hash && self.name(code) == name;
        if let Some(&(_, code)) = self.table.find(widened(hash), is_it) {
            return code;
        }
        let code = self.ends.len() as u32;
        self.text.push_str(name);
        self.ends.push(self.text.len());
        self.table.insert_unique(widened(hash), (hash, code), |entry| widened(entry.0));
        code
    }

    /// Adds some of another's rows.
    pub fn append(&mut self, other: &Self, rows: Range<usize>) {
        let codes = &other.codes[rows];
        if other.ends.is_empty() {
            self.codes.extend_from_slice(codes);
        } else if other.ends.len() <= 8 * codes.len() {
            // Each name is looked up once, and only if one of these rows holds it.
            let mut unmet = other.ends.len();
            let mut mapping = vec![Categorical::MISSING; unmet + 1];
            for &code in codes {
                if let Some(new @ &mut Categorical::MISSING) = mapping.get_mut(code as usize) {
                    (*new, unmet) = (self.code(other.name(code)), unmet - 1);
                    if unmet == 0 {
                        break;
                    }
                }
            }
            self.codes.extend(codes.iter().map(|&code| mapped(&mapping, code)));
        } else {
            for &code in codes {
                let code = if code == Categorical::MISSING { code } else { self.code(other.name(code)) };
                self.codes.push(code);
            }
        }
    }

    /// The cells, with their levels in numeric order if all are numbers, else in text order.
    pub fn finish(mut self) -> Result<Categorical> {
        self.table = HashTable::new();
        // Putting the names in text order here, on every thread, usually leaves `sorted` nothing to move.
        let mut order = Vec::from_iter(0..self.ends.len() as u32);
        order.par_sort_unstable_by_key(|&code| self.name(code));
        let mut mapping = vec![Categorical::MISSING; order.len() + 1];
        order.iter().zip(0..).for_each(|(&old, new)| mapping[old as usize] = new);
        let names: Vec<String> = order.into_iter().map(|code| self.name(code).to_owned()).collect();
        let mut codes = std::mem::take(&mut self.codes);
        drop(self);
        codes.shrink_to_fit();
        codes.iter_mut().for_each(|code| *code = mapped(&mapping, *code));
        Ok(Categorical::new(codes, Levels::new(names)?)?.sorted())
    }
}

/// The last of `mapping` is for a missing cell, so that gaps at random mislead no branch.
#[inline]
fn mapped(mapping: &[u32], code: u32) -> u32 {
    mapping[(code as usize).min(mapping.len() - 1)]
}
