//! Documents as bags of term numbers, and those as sparse rows.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{Monitor, Result, Sparse, Task, Texts};
use woodhen_kernels::{memory, simd, watch::pace};

use super::{
    dictionary::{Dictionary, Terms},
    tokens::{Rules, Tokenizer},
};
use crate::Norm;

/// Less text than this is not worth a thread.
const SHARE_BYTES: usize = 1 << 16;
/// Progress is reported after about this much text.
const REPORT_BYTES: usize = 1 << 18;

/// One run of rows for each thread, with about equal amounts of text. No result depends on the cuts.
pub fn shares(texts: &Texts) -> Vec<Range<usize>> {
    let size = |row: usize| texts.get(row).map_or(0, str::len) + 1;
    let total: usize = (0..texts.len()).map(size).sum();
    let share = total.div_ceil(rayon::current_num_threads()).max(SHARE_BYTES);
    let (mut shares, mut start, mut held) = (Vec::new(), 0, 0);
    for row in 0..texts.len() {
        held += size(row);
        if held >= share || row + 1 == texts.len() {
            shares.push(start..row + 1);
            (start, held) = (row + 1, 0);
        }
    }
    shares
}

/// The numbers of the terms of neighbouring documents, a repeated term as often as it occurs.
pub struct Bags {
    numbers: Vec<u32>,
    ends: Vec<usize>,
    /// The sum of each bag's different numbers, once sorted.
    n_cells: usize,
}

impl Bags {
    /// Reads some rows. `number` appends the numbers of one document's terms.
    pub fn read(
        texts: &Texts,
        rows: Range<usize>,
        rules: &Rules,
        task: &Task,
        mut number: impl FnMut(&Terms, &mut Vec<u32>),
    ) -> Result<Self> {
        let documents = rows.map(|row| texts.get(row).unwrap_or_default());
        let bytes: usize = documents.clone().map(str::len).sum();
        let (mut tokenizer, mut ends) = (Tokenizer::new(rules, 0), Vec::with_capacity(documents.len()));
        let mut numbers = memory::with_capacity(bytes / 5 * (rules.longest - rules.shortest + 1));
        let (mut unreported_rows, mut unreported_bytes) = (0, 0);
        for text in documents {
            number(tokenizer.terms(text), &mut numbers);
            ends.push(numbers.len());
            (unreported_rows, unreported_bytes) = (unreported_rows + 1, unreported_bytes + text.len());
            if unreported_bytes >= REPORT_BYTES {
                task.advance(unreported_rows)?;
                (unreported_rows, unreported_bytes) = (0, 0);
            }
        }
        task.advance(unreported_rows)?;
        Ok(Self { numbers, ends, n_cells: 0 })
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.numbers[std::mem::replace(start, end)..end]))
    }

    /// Replaces each number by its entry in `columns`.
    pub fn renumber(&mut self, columns: &[u32]) {
        self.numbers.iter_mut().for_each(|number| *number = columns[*number as usize]);
    }

    /// Sorts each bag, and drops absent terms.
    fn sort(&mut self, monitor: &Monitor) -> Result<()> {
        let (mut start, mut kept) = (0, 0);
        for (row, end) in self.ends.iter_mut().enumerate() {
            pace(monitor, row)?;
            let bag = sorted(&mut self.numbers[start..*end]);
            let length = bag.len();
            self.n_cells += length - bag.iter().zip(bag.iter().skip(1)).filter(|(a, b)| a == b).count();
            self.numbers.copy_within(start..start + length, kept);
            kept += length;
            start = std::mem::replace(end, kept);
        }
        Ok(())
    }
}

/// Sorts a bag, and gives the part before its absent terms.
pub fn sorted(bag: &mut [u32]) -> &[u32] {
    if bag.len() <= MOST_RANKED {
        simd::vectorize(
            #[inline(always)]
            |_| sort_by_rank(bag),
        );
    } else {
        bag.sort_unstable();
    }
    &bag[..bag.partition_point(|&number| number != Dictionary::ABSENT)]
}

const MOST_RANKED: usize = 128;

/// Counts the lesser numbers for a vector of numbers at once, which for a short bag beats a sort that
/// branches.
#[inline(always)]
fn sort_by_rank(bag: &mut [u32]) {
    const LANES: usize = 32;
    let mut padded = [0; MOST_RANKED];
    padded[..bag.len()].copy_from_slice(bag);
    bag.fill(0);
    let given = &padded[..bag.len()];
    for (numbers, real) in padded.as_chunks::<LANES>().0.iter().zip(given.chunks(LANES)) {
        let mut ranks = [0_u32; LANES];
        for &other in given {
            for lane in 0..LANES {
                ranks[lane] += u32::from(other < numbers[lane]);
            }
        }
        real.iter().zip(ranks).for_each(|(&number, rank)| bag[rank as usize] = number);
    }
    // Equal numbers share a rank, and leave zeros after it.
    let mut last = 0;
    for number in bag {
        last = last.max(*number);
        *number = last;
    }
}

/// What a term's count in a document becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frequency {
    Count,
    Presence,
    Logarithm,
}

/// How a bag becomes a row.
#[derive(Clone, Copy)]
pub struct Weighting<'a> {
    pub frequency: Frequency,
    /// One for each column, or none.
    pub idf: &'a [f64],
    pub norm: Option<Norm>,
}

impl Weighting<'_> {
    /// Writes the cells of a sorted bag at the start of `columns` and `values`, and gives their number.
    #[inline]
    pub fn write(&self, bag: &[u32], columns: &mut [u32], values: &mut [f64]) -> usize {
        let (mut length, mut count, mut last) = (0, 0_u32, Dictionary::ABSENT);
        for &column in bag {
            let is_new = column != last;
            length += usize::from(is_new);
            count = std::hint::select_unpredictable(is_new, 0, count).saturating_add(1);
            (columns[length - 1], values[length - 1], last) = (column, f64::from(count), column);
        }
        let values = &mut values[..length];
        match self.frequency {
            Frequency::Count => {}
            Frequency::Presence => values.fill(1.0),
            Frequency::Logarithm => {
                values.iter_mut().filter(|count| **count > 1.0).for_each(|count| *count = 1.0 + count.ln());
            }
        }
        if !self.idf.is_empty() {
            values.iter_mut().zip(&*columns).for_each(|(value, &column)| *value *= self.idf[column as usize]);
        }
        if let Some(norm) = self.norm {
            let length = norm.of(values.iter().copied());
            values.iter_mut().for_each(|value| *value /= length);
        }
        length
    }

    /// The rows of all the shares of a column, whose numbers are columns already.
    pub fn matrix(&self, mut shares: Vec<Bags>, width: usize, monitor: &Monitor) -> Result<Sparse> {
        shares.par_iter_mut().try_for_each(|bags| bags.sort(monitor))?;
        let n_cells = shares.iter().map(|bags| bags.n_cells).sum();
        let (mut columns, mut values) = (memory::zeroed(n_cells), memory::zeroed(n_cells));
        let mut rest = (&mut columns[..], &mut values[..]);
        let outputs: Vec<_> = (shares.iter())
            .filter_map(|bags| rest.0.split_off_mut(..bags.n_cells).zip(rest.1.split_off_mut(..bags.n_cells)))
            .collect();
        let write_share = |(bags, (columns, values)): (Bags, (&mut [u32], &mut [f64]))| {
            let mut written = 0;
            let write = |(row, bag)| {
                pace(monitor, row)?;
                let length = self.write(bag, &mut columns[written..], &mut values[written..]);
                written += length;
                Ok(length)
            };
            bags.iter().enumerate().map(write).collect()
        };
        let lengths: Vec<Vec<usize>> =
            shares.into_par_iter().zip(outputs).map(write_share).collect::<Result<_>>()?;
        let mut starts = vec![0];
        lengths.iter().flatten().for_each(|length| starts.push(starts[starts.len() - 1] + length));
        Ok(Sparse::new(width, starts, columns, values).expect("ascending columns within the width"))
    }
}
