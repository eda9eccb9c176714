//! Making candidates, and naming them.

use std::{collections::BTreeSet, fmt::Debug, ops::RangeInclusive};

use rand::Rng;
use woodhen_core::random::{self, Stream};

/// A `Vec` with one candidate for each combination of settings. The last setting varies fastest.
///
/// ```
/// let pairs = woodhen_eval::grid!(c in [1, 10], gamma in [0.1, 0.2] => (c, gamma));
/// assert_eq!(pairs, [(1, 0.1), (1, 0.2), (10, 0.1), (10, 0.2)]);
/// ```
#[macro_export]
macro_rules! grid {
    (@loops $all:ident, $candidate:expr,) => {
        $all.push($candidate)
    };
    (@loops $all:ident, $candidate:expr, $name:ident in $values:expr, $($rest:tt)*) => {
        for $name in $values {
            $crate::grid!(@loops $all, $candidate, $($rest)*);
        }
    };
    ($($name:ident in $values:expr),+ => $candidate:expr) => {{
        let mut all = ::std::vec::Vec::new();
        $crate::grid!(@loops all, $candidate, $($name in $values,)+);
        all
    }};
}

/// Random settings for one candidate of [`GridSearch::random`](crate::GridSearch::random).
#[derive(Clone, Debug)]
pub struct Draw(Stream);

impl Draw {
    pub(super) fn new(seed: u64, candidate: usize) -> Self {
        Self(random::stream(seed, candidate as u64))
    }

    /// A number between `low` and `high`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    /// A number between the positive `low` and `high`, with each factor of ten equally likely.
    pub fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        self.uniform(low.ln(), high.ln()).exp()
    }

    /// A whole number in the range, or its start if it is empty.
    pub fn integer(&mut self, range: RangeInclusive<usize>) -> usize {
        let (start, end) = range.into_inner();
        self.0.random_range(start as u64..=end.max(start) as u64) as usize
    }

    /// One of the options.
    pub fn choice<T: Clone, const N: usize>(&mut self, options: [T; N]) -> T {
        const { assert!(N > 0, "there must be something to choose") };
        options[self.integer(0..=N - 1)].clone()
    }
}

/// Each candidate's debug form, less the settings that it shares with all others of the same shape.
pub(super) fn short_names<L: Debug>(candidates: &[L]) -> Vec<String> {
    let words: Vec<Vec<String>> =
        candidates.iter().map(|candidate| words(&format!("{candidate:?}"))).collect();
    let is_setting = |word: &&String| word.contains(": ");
    let shapes: Vec<Vec<&String>> =
        words.iter().map(|words| words.iter().filter(|word| !is_setting(word)).collect()).collect();
    let mut names = vec![String::new(); candidates.len()];
    for alike in woodhen_core::trial::groups(&shapes, |a, b| a == b) {
        let settings = |index: usize| words[index].iter().filter(is_setting).collect::<BTreeSet<_>>();
        let shared = alike.iter().map(|&index| settings(index)).reduce(|a, b| &a & &b).unwrap_or_default();
        for index in alike {
            let kept = words[index].iter().filter(|word| !shared.contains(word));
            names[index] = kept.map(|word| plain(word)).collect::<Vec<_>>().join(" ");
        }
    }
    names
}

/// Writes `depth: Some(8)` as `depth=8`.
fn plain(word: &str) -> String {
    let optional = word.strip_suffix(')').and_then(|rest| rest.split_once(": Some("));
    optional.map_or_else(|| word.replace(": ", "="), |(name, value)| format!("{name}={value}"))
}

/// Splits `A { x: 1, y: B { z: [2, 3] } } -> C` into `A`, `x: 1`, `y: B`, `z: [2, 3]`, `->`, `C`.
fn words(debug: &str) -> Vec<String> {
    let (mut words, mut open) = (vec![String::new()], 0_usize);
    for character in debug.replace(" -> ", ",->,").chars() {
        // Brackets hold a setting's value together, but a tuple struct's only divide, as braces do.
        let in_value = open > 0 || words.last().is_some_and(|word| word.contains(": "));
        let divides = open == 0 && ("{},)".contains(character) || character == '(' && !in_value);
        match character {
            '(' | '[' if !divides => open += 1,
            ')' | ']' => open = open.saturating_sub(1),
            _ => {}
        }
        match words.last_mut() {
            Some(word) if !divides => word.push(character),
            _ => words.push(String::new()),
        }
    }
    words.iter().map(|word| word.trim().to_owned()).filter(|word| !word.is_empty() && word != "..").collect()
}
