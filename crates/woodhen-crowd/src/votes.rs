//! Answers as a sparse matrix of items by choices, and the two products that every method is made of.
//!
//! A *choice* is a worker and a label that the worker gave at least once. Tables have a row for each
//! choice, so a worker who used 3 labels of 1,000 costs 3 rows.

use std::ops::Range;

use rayon::prelude::*;
use woodhen_core::Result;
use woodhen_kernels::{elementwise, memory};

/// The items or choices of one parallel task hold about this many answers.
const TASK_ANSWERS: usize = 1 << 14;

/// A list for each of several keys, in one buffer.
pub struct Runs<T> {
    starts: Vec<usize>,
    entries: Vec<T>,
}

impl<T: Copy + Default> Runs<T> {
    /// Groups entries by key, keeping their order.
    pub fn grouped(n_keys: usize, keyed: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; n_keys + 1];
        keyed.clone().for_each(|(key, _)| starts[key as usize + 1] += 1);
        (0..n_keys).for_each(|key| starts[key + 1] += starts[key]);
        let (mut next, mut entries) = (starts.clone(), vec![T::default(); starts[n_keys]]);
        keyed.for_each(|(key, entry)| {
            entries[next[key as usize]] = entry;
            next[key as usize] += 1;
        });
        Self { starts, entries }
    }

    /// Replaces each list by what `change` appends to its last argument.
    pub fn rewrite(
        &mut self,
        mut change: impl FnMut(usize, &mut [T], &mut Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let (mut kept, mut start) = (Vec::with_capacity(self.entries.len()), 0);
        for (key, end) in self.starts[1..].iter_mut().enumerate() {
            change(key, &mut self.entries[start..*end], &mut kept)?;
            start = std::mem::replace(end, kept.len());
        }
        self.entries = kept;
        Ok(())
    }

    fn n_keys(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    fn get(&self, key: usize) -> &[T] {
        &self.entries[self.starts[key]..self.starts[key + 1]]
    }

    fn keyed(&self) -> impl Iterator<Item = (u32, T)> + Clone {
        (0..self.n_keys()).flat_map(|key| self.get(key).iter().map(move |&entry| (key as u32, entry)))
    }
}

impl Runs<u32> {
    /// Sets each row of `out` to `start` plus the rows of `table` that its list names, and then hands
    /// blocks of rows to `finish`.
    fn sum_rows(&self, table: &[f64], start: &[f64], out: &mut [f64], finish: impl Fn(&mut [f64]) + Sync) {
        let width = start.len();
        let task_keys = (TASK_ANSWERS * self.n_keys()).div_ceil(self.entries.len());
        out.par_chunks_mut(task_keys * width).enumerate().for_each(|(task, out)| {
            let first = task * task_keys;
            match width {
                2 => self.sum_narrow::<2>(first, table, start, out),
                3 => self.sum_narrow::<3>(first, table, start, out),
                4 => self.sum_narrow::<4>(first, table, start, out),
                5 => self.sum_narrow::<5>(first, table, start, out),
                _ => self.sum_wide(first, table, start, out),
            }
            finish(out);
        });
    }

    /// With the width known, the sums stay in registers.
    fn sum_narrow<const N: usize>(&self, first: usize, table: &[f64], start: &[f64], out: &mut [f64]) {
        let (table, start) = (table.as_chunks::<N>().0, start.as_chunks::<N>().0[0]);
        for (key, out) in (first..).zip(out.as_chunks_mut::<N>().0) {
            let add =
                |sums: [f64; N], &row: &u32| std::array::from_fn(|at| sums[at] + table[row as usize][at]);
            *out = self.get(key).iter().fold(start, add);
        }
    }

    fn sum_wide(&self, first: usize, table: &[f64], start: &[f64], out: &mut [f64]) {
        for (key, out) in (first..).zip(out.chunks_exact_mut(start.len())) {
            out.copy_from_slice(start);
            for &row in self.get(key) {
                let row = &table[row as usize * start.len()..];
                out.iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
            }
        }
    }
}

/// Coded answers. Choices are numbered by worker and then by label, and every list ascends, so nothing
/// depends on the order in which the answers came.
pub struct Votes {
    n_classes: usize,
    /// The worker and label of each choice.
    choices: Vec<(u32, u32)>,
    /// Where each worker's choices start.
    worker_starts: Vec<usize>,
    choices_by_item: Runs<u32>,
    items_by_choice: Runs<u32>,
}

impl Votes {
    /// From each item's `(worker, label)` pairs.
    pub fn new(by_item: &Runs<(u32, u32)>, n_workers: usize, n_classes: usize) -> Self {
        let by_class =
            Runs::grouped(n_classes, by_item.keyed().map(|(item, (worker, class))| (class, (worker, item))));
        let by_worker =
            Runs::grouped(n_workers, by_class.keyed().map(|(class, (worker, item))| (worker, (class, item))));
        let (mut choices, mut worker_starts, mut starts) = (Vec::new(), vec![0], vec![0]);
        for worker in 0..n_workers {
            for same_label in by_worker.get(worker).chunk_by(|a, b| a.0 == b.0) {
                starts.push(starts[choices.len()] + same_label.len());
                choices.push((worker as u32, same_label[0].0));
            }
            worker_starts.push(choices.len());
        }
        let items_by_choice =
            Runs { starts, entries: by_worker.entries.iter().map(|entry| entry.1).collect() };
        let choices_by_item =
            Runs::grouped(by_item.n_keys(), items_by_choice.keyed().map(|(choice, item)| (item, choice)));
        Self { n_classes, choices, worker_starts, choices_by_item, items_by_choice }
    }

    pub fn len(&self) -> usize {
        self.choices_by_item.entries.len()
    }

    pub fn n_items(&self) -> usize {
        self.choices_by_item.n_keys()
    }

    pub fn n_workers(&self) -> usize {
        self.worker_starts.len() - 1
    }

    pub fn n_classes(&self) -> usize {
        self.n_classes
    }

    pub fn n_choices(&self) -> usize {
        self.choices.len()
    }

    /// The worker and label of each of an item's answers, by worker.
    pub fn of_item(&self, item: usize) -> impl ExactSizeIterator<Item = (usize, usize)> + Clone {
        self.choices_by_item.get(item).iter().map(|&choice| {
            let (worker, class) = self.choices[choice as usize];
            (worker as usize, class as usize)
        })
    }

    pub fn choices_of(&self, worker: usize) -> Range<usize> {
        self.worker_starts[worker]..self.worker_starts[worker + 1]
    }

    pub fn label(&self, choice: usize) -> usize {
        self.choices[choice].1 as usize
    }

    pub fn n_answers_of(&self, worker: usize) -> usize {
        let (choices, starts) = (self.choices_of(worker), &self.items_by_choice.starts);
        starts[choices.end] - starts[choices.start]
    }

    /// Each item's share of answers for each class.
    pub fn shares(&self) -> Vec<f64> {
        let mut shares = memory::zeroed::<f64>(self.n_items() * self.n_classes);
        shares.par_chunks_mut(self.n_classes).enumerate().with_min_len(4096).for_each(|(item, shares)| {
            let answers = self.of_item(item);
            let total = answers.len() as f64;
            answers.for_each(|(_, class)| shares[class] += 1.0);
            shares.iter_mut().for_each(|share| *share /= total);
        });
        shares
    }

    /// For each choice and class, how often the choice was made on that class, given each item's
    /// probabilities.
    pub fn counts(&self, probabilities: &[f64]) -> Vec<f64> {
        let mut counts = memory::zeroed(self.n_choices() * self.n_classes);
        self.items_by_choice.sum_rows(probabilities, &vec![0.0; self.n_classes], &mut counts, |_| {});
        counts
    }

    /// Each item's probabilities by Bayes' rule, given the logarithms of the classes' shares and of the
    /// chance of each choice on each class.
    pub fn infer(&self, log_priors: &[f64], log_chances: &[f64], probabilities: &mut [f64]) {
        let normalise = |scores: &mut [f64]| elementwise::softmax(scores, self.n_classes);
        self.choices_by_item.sum_rows(log_chances, log_priors, probabilities, normalise);
    }

    /// Turns [`counts`](Self::counts) into log chances for workers who are right with one probability
    /// each, and spread their errors evenly. Each starts with `smoothing` answers as good as the crowd's.
    pub fn one_coin_chances(&self, counts: &mut [f64], smoothing: f64) {
        let width = self.n_classes;
        let record = |worker: usize| {
            self.choices_of(worker).fold((0.0, 0.0), |(right, wrong), choice| {
                let (before, rest) = counts[choice * width..][..width].split_at(self.label(choice));
                (right + rest[0], wrong + before.iter().chain(&rest[1..]).sum::<f64>())
            })
        };
        let records: Vec<(f64, f64)> = (0..self.n_workers()).map(record).collect();
        let (all_right, all_wrong) =
            records.iter().fold((1.0, 1.0), |all, one| (all.0 + one.0, all.1 + one.1));
        let start = |part: f64| smoothing * (part / (all_right + all_wrong));
        for (worker, (right, wrong)) in records.into_iter().enumerate() {
            // What is common to all classes cancels, so these need no denominator.
            let right = log_of_count(right + start(all_right));
            let wrong = log_of_count((wrong + start(all_wrong)) / (width - 1).max(1) as f64);
            for choice in self.choices_of(worker) {
                counts[choice * width..][..width].fill(wrong);
                counts[choice * width + self.label(choice)] = right;
            }
        }
    }
}

/// The logarithm, kept finite so that no answer rules out every class.
pub fn log_of_count(count: f64) -> f64 {
    count.max(f64::MIN_POSITIVE).ln()
}

/// The sum of each column of a row-major table.
pub fn column_sums(table: &[f64], width: usize) -> Vec<f64> {
    let mut sums = vec![0.0; width];
    for row in table.chunks_exact(width) {
        sums.iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
    }
    sums
}
