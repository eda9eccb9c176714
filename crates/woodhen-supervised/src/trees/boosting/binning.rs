//! Chooses each column's bins.

use rand::seq::index;
use rayon::prelude::*;
use woodhen_core::{Matrix, Result, random};
use woodhen_kernels::{
    sort::{self, NAN_KEY, Pair},
    trees::{Coding, MOST_BINS},
};

use crate::trees::{
    examples::{Examples, SortedColumns},
    splits::between,
};

/// A larger dense table chooses its bins from this many random rows.
const SAMPLE: usize = 1 << 17;
/// A column that is mostly zero gets no bin lighter than this share, which keeps a vocabulary's
/// histograms small.
const LIGHTEST_SPARSE_BIN: f64 = 1.0 / 2048.0;

pub(super) fn codings(examples: &Examples, seed: u64) -> Result<Vec<Coding>> {
    let n_rows = examples.n_rows();
    let (mut sorted, mut rows) = (None, vec![]);
    match &examples.matrix {
        Matrix::Sparse(matrix) => sorted = Some(SortedColumns::new(matrix, examples.data.monitor())?),
        Matrix::Dense(_) if n_rows <= SAMPLE => rows.extend(0..n_rows as u32),
        Matrix::Dense(_) => {
            let drawn = index::sample(&mut random::stream(seed, u64::MAX), n_rows, SAMPLE);
            rows.extend(drawn.into_iter().map(|row| row as u32));
            rows.sort_unstable();
        }
    }
    let coding = |column: usize| {
        examples.data.monitor().check()?;
        let values = match &sorted {
            Some(sorted) => distinct(examples, sorted.column(column), n_rows),
            None => {
                let cell = |&row: &u32| Pair::new(sort::key(examples.cell(row as usize, column)), row);
                let mut cells: Vec<Pair> = rows.iter().map(cell).collect();
                sort::pairs(&mut cells);
                distinct(examples, &cells, cells.len())
            }
        };
        Ok(examples.categories(column).map_or_else(|| cuts(&values), |count| table(&values, count)))
    };
    (0..examples.n_columns()).into_par_iter().with_min_len(1 + 2048 / n_rows).map(coding).collect()
}

/// Each value with its weight, ascending, from sorted cells. Those of `n_rows` that are left out are zero.
fn distinct(examples: &Examples, cells: &[Pair], n_rows: usize) -> Vec<(f64, f64)> {
    let weight = |cells: &[Pair]| cells.iter().map(|cell| examples.weight(cell.index as usize)).sum::<f64>();
    let runs = cells.chunk_by(|a, b| a.key() == b.key()).filter(|run| run[0].key() != NAN_KEY);
    let mut values = Vec::with_capacity(cells.len() + 1);
    values.extend(runs.map(|run| (run[0].value(), weight(run))));
    if cells.len() < n_rows {
        let zeros = (0.0, (examples.total_weight - weight(cells)).max(0.0));
        values.insert(values.partition_point(|value| value.0 < 0.0), zeros);
    }
    values
}

/// A bin for each value if they are few, and else bins of about equal weight, in which a heavy value
/// stands alone.
fn cuts(values: &[(f64, f64)]) -> Coding {
    let add = |sum: &mut f64, value: &(f64, f64)| {
        *sum += value.1;
        Some(*sum)
    };
    let running: Vec<f64> = values.iter().scan(0.0, add).collect();
    let total = running.last().copied().unwrap_or(0.0);
    // Where each bin but the first starts, when a bin closes at `full`, unless that makes too many.
    let starts = |full: f64| {
        let (mut starts, mut start) = (vec![], 0);
        while start < values.len() && starts.len() < MOST_BINS {
            let before = if start == 0 { 0.0 } else { running[start - 1] };
            // A bin is a small part of what is left, so the search starts near and widens.
            let (rest, mut reach) = (&running[start..], 4);
            while reach < rest.len() && rest[reach] - before < full {
                reach *= 4;
            }
            let last = start + rest[..reach.min(rest.len())].partition_point(|&sum| sum - before < full);
            let stands_alone = last > start && values.get(last).is_some_and(|value| value.1 >= full);
            start = last + usize::from(!stands_alone);
            starts.push(start);
        }
        starts.pop();
        (start >= values.len()).then_some(starts)
    };
    let mostly_zero = values.iter().any(|&(value, weight)| value == 0.0 && weight >= 0.9 * total);
    let finest = if mostly_zero { total * LIGHTEST_SPARSE_BIN } else { 0.0 };
    let starts = starts(finest).unwrap_or_else(|| {
        // Any two neighbouring bins are full between them, so the upper end always fits.
        let (mut low, mut high, mut best) = (finest, total / 64.0, None);
        for _ in 0..10 {
            let middle = low.midpoint(high);
            match starts(middle) {
                Some(fitting) => (high, best) = (middle, Some(fitting)),
                None => low = middle,
            }
        }
        best.or_else(|| starts(high)).unwrap_or_default()
    });
    Coding::Cuts(starts.into_iter().map(|start| between(values[start - 1].0, values[start].0)).collect())
}

/// A bin for each category, except that past the limit the lightest share the last.
fn table(values: &[(f64, f64)], count: usize) -> Coding {
    if count <= MOST_BINS {
        return Coding::Table((0..count as u8).collect());
    }
    let (mut heaviest, mut bins) = (values.to_vec(), vec![MOST_BINS as u8 - 1; count]);
    heaviest.sort_by(|a, b| b.1.total_cmp(&a.1));
    heaviest.iter().zip(0..MOST_BINS as u8 - 1).for_each(|(value, bin)| bins[value.0 as usize] = bin);
    Coding::Table(bins)
}
