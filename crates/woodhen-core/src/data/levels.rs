//! The names of a column's categories or a target's classes.

use std::{
    fmt,
    hash::BuildHasher,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use foldhash::{HashMap, HashSet, fast::RandomState};
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result, display::quoted};

/// What a name stands for when files may spell it differently: `1`, `1.0` and `+1`; `TRUE` and `true`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Meaning {
    Number(u64),
    Flag(bool),
}

impl Meaning {
    fn number(number: f64) -> Self {
        Self::Number((number + 0.0).to_bits())
    }

    fn of(name: &str) -> Option<Self> {
        if let Some(flag) = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(name)) {
            return Some(Self::Flag(flag == 1));
        }
        // `007` is a code and not the number 7, and two long IDs may round to one number.
        let zero_padded = matches!(name.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let exact = |number: &f64| number.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
        name.parse().ok().filter(|number| exact(number) && !zero_padded).map(Self::number)
    }
}

/// Each index is built when it is first asked for, since a column of IDs has a level for each row.
#[derive(Default)]
struct Shared {
    names: Vec<String>,
    by_name: OnceLock<(RandomState, HashTable<u32>)>,
    /// `None` where several levels mean the same.
    by_meaning: OnceLock<HashMap<Meaning, Option<u32>>>,
}

/// Distinct names in a fixed order, cheap to clone. A name's position is its code.
///
/// ```
/// use woodhen_core::Levels;
///
/// let classes = Levels::new(["-1", "+1"])?;
/// assert_eq!(classes[1], "+1");
/// assert_eq!(classes.find("1.0"), Some(1));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Levels(Arc<Shared>);

impl Levels {
    /// Levels in the given order. A repeated name is an error.
    pub fn new<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        if let Some(name) = first_repeat(&names) {
            let message = format!("the category {} is listed twice; list each once", quoted(name));
            return Err(Error::data(message).with_value(name));
        }
        Ok(Self::distinct(names))
    }

    pub(crate) fn distinct(names: Vec<String>) -> Self {
        Self(Arc::new(Shared { names, ..Shared::default() }))
    }

    /// The code of the level with this name or, failing that, of the only level that is the same
    /// number or boolean in another spelling.
    pub fn find(&self, name: &str) -> Option<usize> {
        let respelled = || self.by_meaning(Meaning::of(name)?)?;
        self.by_name(name).or_else(respelled).map(|code| code as usize)
    }

    /// The levels of both, matched by exact name, since `1.1` and `1.10` may be two categories of one table. A
    /// list that holds the other keeps its order, two sorted lists give a sorted one, and otherwise new names
    /// go last.
    pub fn union(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        let lacked = |ours: &Self, theirs: &Self| -> Vec<String> {
            theirs.iter().filter(|name| ours.by_name(name).is_none()).cloned().collect()
        };
        let new = lacked(self, other);
        if new.is_empty() {
            return self.clone();
        }
        if lacked(other, self).is_empty() {
            return other.clone();
        }
        let sorted = |names: &[String]| names.is_sorted() || natural_order(names).is_sorted();
        let names = [&self[..], &new].concat();
        Self::distinct(match sorted(self) && sorted(other) {
            true => natural_order(&names).into_iter().map(|at| names[at].clone()).collect(),
            false => names,
        })
    }

    /// The code of the level that spells this number. It is an error if several do.
    pub(crate) fn find_number(&self, number: f64) -> Result<Option<usize>> {
        match self.by_meaning(Meaning::number(number)) {
            Some(None) => Err(Error::data(format!(
                "the number {number} could be any of several categories; read this column as categorical"
            ))
            .with_value(number)),
            found => Ok(found.flatten().map(|code| code as usize)),
        }
    }

    fn by_name(&self, name: &str) -> Option<u32> {
        let (hasher, codes) = self.0.by_name.get_or_init(|| {
            let (hasher, mut codes) = (RandomState::default(), HashTable::with_capacity(self.len()));
            let hash = |&code: &u32| hasher.hash_one(self[code as usize].as_str());
            for code in 0..self.len() as u32 {
                codes.insert_unique(hash(&code), code, hash);
            }
            (hasher, codes)
        });
        codes.find(hasher.hash_one(name), |&code| self[code as usize] == name).copied()
    }

    fn by_meaning(&self, meaning: Meaning) -> Option<Option<u32>> {
        let codes = self.0.by_meaning.get_or_init(|| {
            let mut codes = HashMap::default();
            for (name, code) in self.iter().zip(0..) {
                if let Some(meaning) = Meaning::of(name) {
                    codes.entry(meaning).and_modify(|only| *only = None).or_insert(Some(code));
                }
            }
            codes
        });
        codes.get(&meaning).copied()
    }
}

pub(crate) fn first_repeat(names: &[String]) -> Option<&str> {
    let mut seen = HashSet::default();
    names.iter().map(String::as_str).find(|name| !seen.insert(*name))
}

/// The positions of `names` in numeric order if all are numbers, else in text order.
pub(crate) fn natural_order(names: &[String]) -> Vec<usize> {
    let numbers: Option<Vec<f64>> =
        names.iter().map(|name| name.parse().ok().filter(|number: &f64| !number.is_nan())).collect();
    let mut order: Vec<usize> = (0..names.len()).collect();
    order.sort_unstable_by(|&a, &b| {
        let by_number = numbers.as_ref().map(|numbers| numbers[a].total_cmp(&numbers[b]));
        by_number.unwrap_or(std::cmp::Ordering::Equal).then_with(|| names[a].cmp(&names[b]))
    });
    order
}

impl Deref for Levels {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0.names
    }
}

impl PartialEq for Levels {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Levels {}

impl fmt::Debug for Levels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Serialize for Levels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Levels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::<String>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
