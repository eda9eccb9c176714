//! Statistics of the table that counts one column's categories or bins against another's.

use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};
use woodhen_core::{Categorical, Dataset, Result};
use woodhen_kernels::sort::{self, Pair};

use super::ranking::Measure;
use crate::{
    discretize::{equal_frequency_cuts, find_bins},
    numeric::{Cells, NumericColumns},
    target::{Groups, Target},
};

/// A column as codes. Code `n_levels` is a missing cell.
pub(super) struct Coded {
    codes: Vec<u32>,
    /// For a sparse column, the row of each code, and the code of the other rows.
    stored: Option<(Vec<u32>, u32)>,
    n_levels: usize,
}

impl Coded {
    fn new(mut codes: Vec<u32>, n_levels: usize) -> Self {
        codes.iter_mut().for_each(|code| *code = (*code).min(n_levels as u32));
        Self { codes, stored: None, n_levels }
    }

    fn binned(cells: Cells<'_>, rows: &Groups<'_>, bins: usize) -> Result<Self> {
        let (cuts, mut codes) = (equal_frequency_cuts(cells, rows, bins)?, vec![0; cells.values.len()]);
        find_bins(&cuts, cells.values, &mut codes);
        let stored = cells.rows.map(|rows| (rows.to_vec(), cuts.partition_point(|&cut| cut <= 0.0) as u32));
        Ok(Self { stored, ..Self::new(codes, cuts.len() + 1) })
    }

    pub fn target(data: &Dataset, target: Target, bins: usize) -> Result<Self> {
        match target {
            Target::Numbers(values) => Self::binned(
                Cells { values: &values, rows: None, monitor: data.monitor() },
                &Groups::one(data),
                bins,
            ),
            Target::Classes(labels) => Ok(Self::new(labels.indices().to_vec(), labels.classes().len())),
        }
    }

    /// The same column with a code for every row.
    pub fn filled(self, n_rows: usize) -> Self {
        let Some((rows, zero)) = self.stored else { return self };
        let mut codes = vec![zero; n_rows];
        rows.iter().zip(self.codes).for_each(|(&row, code)| codes[row as usize] = code);
        Self { codes, stored: None, n_levels: self.n_levels }
    }

    /// Readies a column that has a code for every row to be counted against many others.
    pub fn partner<'a>(&'a self, data: &'a Dataset) -> Partner<'a> {
        Partner(Groups::new(&self.codes, self.n_levels + 1, data.weights()))
    }
}

/// Calls `visit` in parallel with each column of a table that has no text. An infinite cell is refused.
pub(super) fn each_coded<R: Send>(
    data: &Dataset,
    bins: usize,
    visit: impl Fn(Coded) -> R + Sync,
) -> Result<Vec<R>> {
    let (numeric, rows) = (NumericColumns::of(data)?, Groups::one(data));
    numeric.moments()?;
    let binned =
        numeric.each("scoring features", |_, cells| Ok(Some(visit(Coded::binned(cells, &rows, bins)?))))?;
    let categories = |column: usize| {
        data.monitor().check()?;
        let cells: Categorical = data.column(column)?.into_categories();
        Ok(visit(Coded::new(cells.codes().to_vec(), cells.levels().len())))
    };
    binned
        .into_par_iter()
        .enumerate()
        .map(|(column, found)| found.map_or_else(|| categories(column), Ok))
        .collect()
}

/// A column whose last group is its missing cells.
pub(super) struct Partner<'a>(Groups<'a>);

impl Partner<'_> {
    pub fn crosstab(&self, column: &Coded) -> Crosstab {
        let (groups, width) = (&self.0, self.0.count());
        let size = (column.n_levels + 1).saturating_mul(width);
        let cell = |code: u32, (group, weight): (usize, f64)| {
            (u64::from(code) * width as u64 + group as u64, weight)
        };
        let cells = match &column.stored {
            None => sum_cells(
                column.codes.iter().enumerate().map(|(row, &code)| cell(code, groups.get(row))),
                size,
            ),
            Some((rows, zero)) => {
                let stored =
                    column.codes.iter().zip(rows).map(|(&code, &row)| cell(code, groups.get(row as usize)));
                let others = groups.outside(rows).into_iter().enumerate().map(|group| cell(*zero, group));
                sum_cells(stored.chain(others), size)
            }
        };
        let mut table = Crosstab {
            rows: vec![0.0; column.n_levels],
            columns: vec![0.0; width - 1],
            ..Default::default()
        };
        for (place, weight) in cells {
            let (row, column) = ((place / width as u64) as usize, (place % width as u64) as usize);
            if let (Some(across), Some(down)) = (table.rows.get_mut(row), table.columns.get_mut(column)) {
                (*across, *down, table.total) = (*across + weight, *down + weight, table.total + weight);
                table.cells.push((row, column, weight));
            } else {
                table.missing += weight;
            }
        }
        table
    }
}

/// Each place below `size` that has any weight, ascending, with its total.
fn sum_cells(cells: impl Iterator<Item = (u64, f64)>, size: usize) -> Vec<(u64, f64)> {
    if size <= (4 * cells.size_hint().0).max(256) {
        let mut sums = vec![0.0; size];
        cells.for_each(|(place, weight)| sums[place as usize] += weight);
        return (0..).zip(sums).filter(|cell| cell.1 > 0.0).collect();
    }
    // Two columns of many categories would make a huge table, nearly all of it empty.
    let numbered = cells
        .filter(|cell| cell.1 > 0.0)
        .zip(0..)
        .map(|((place, weight), at)| (Pair::new(place, at), weight));
    let (mut pairs, weights): (Vec<Pair>, Vec<f64>) = numbered.unzip();
    sort::pairs(&mut pairs);
    let sum = |run: &[Pair]| (run[0].key(), run.iter().map(|pair| weights[pair.index as usize]).sum());
    pairs.chunk_by(|a, b| a.key() == b.key()).map(sum).collect()
}

/// The weight of the rows in which both columns are present, by their codes.
#[derive(Default)]
pub(super) struct Crosstab {
    /// The row, column and weight of each cell that has any.
    cells: Vec<(usize, usize, f64)>,
    rows: Vec<f64>,
    columns: Vec<f64>,
    total: f64,
    missing: f64,
}

impl Crosstab {
    /// The numbers of rows and columns that hold any weight, each less one.
    fn freedom(&self) -> [usize; 2] {
        [&self.rows, &self.columns]
            .map(|sums| sums.iter().filter(|&&sum| sum > 0.0).count().saturating_sub(1))
    }

    /// Each cell's weight, and what it would be if the columns were independent.
    fn observed_and_expected(&self) -> impl Iterator<Item = (f64, f64)> {
        self.cells
            .iter()
            .map(|&(row, column, weight)| (weight, self.rows[row] * (self.columns[column] / self.total)))
    }

    pub fn chi_squared(&self) -> Measure {
        let [across, down] = self.freedom();
        let Ok(distribution) = ChiSquared::new(across as f64 * down as f64) else {
            return Measure::NO_EVIDENCE;
        };
        let (mut score, mut elsewhere) = (0.0, self.total);
        for (observed, expected) in self.observed_and_expected() {
            score += (observed - expected) * ((observed - expected) / expected);
            elsewhere -= expected;
        }
        // Each empty cell adds its expected weight.
        if self.cells.len() < (across + 1).saturating_mul(down + 1) {
            score += elsewhere;
        }
        let score = score.max(0.0);
        Measure { score, p_value: Some(distribution.sf(score)) }
    }

    /// The mutual information in bits, times the share of the weight that the table holds.
    pub fn information(&self) -> f64 {
        if self.freedom().contains(&0) {
            return 0.0;
        }
        let bits =
            self.observed_and_expected().map(|(observed, expected)| observed * (observed / expected).log2());
        (bits.sum::<f64>() / (self.total + self.missing)).max(0.0)
    }

    /// As in C4.5, missing cells are one more category in the column's own entropy.
    pub fn gain_ratio(&self) -> f64 {
        let shares =
            self.rows.iter().chain([&self.missing]).map(|weight| weight / (self.total + self.missing));
        let entropy: f64 = shares.filter(|&share| share > 0.0).map(|share| -share * share.log2()).sum();
        if entropy > 0.0 { (self.information() / entropy).min(1.0) } else { 0.0 }
    }
}
