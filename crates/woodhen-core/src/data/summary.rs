//! A description of each column that a person can read.

use std::fmt;

use foldhash::HashSet;
use rayon::prelude::*;

use super::{Column, Dataset, Kind, Notation};
use crate::display::{Table, counted, day, number, one_line};

/// What a column's cells are like. Weights are ignored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Contents {
    /// Every cell is missing.
    Empty,
    /// Numbers.
    Numbers {
        /// The lowest.
        min: f64,
        /// The highest.
        max: f64,
        /// Their mean.
        mean: f64,
        /// Their standard deviation, dividing by the count.
        deviation: f64,
    },
    /// Dates, as seconds since 1970.
    Dates {
        /// The earliest.
        first: f64,
        /// The latest.
        last: f64,
    },
    /// Each category that occurs and its count: in order if ordinal, else the commonest first.
    Categories(Vec<(String, usize)>),
    /// Free text.
    Text {
        /// The mean number of characters.
        mean_length: f64,
    },
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Empty => "empty".to_owned(),
            Self::Numbers { min, max, mean, deviation } => {
                let [min, max, mean, deviation] = [min, max, mean, deviation].map(|&value| number(value));
                format!("{min} to {max}, mean {mean}, sd {deviation}")
            }
            Self::Dates { first, last } => format!("{} to {}", day(*first), day(*last)),
            Self::Categories(counts) => {
                let short = |name: &str| one_line(name).chars().take(24).collect::<String>();
                let shown = counts.iter().take(4).map(|(name, count)| format!("{} ({count})", short(name)));
                shown.chain((counts.len() > 4).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
            }
            Self::Text { mean_length } => format!("{mean_length:.0} characters on average"),
        };
        f.write_str(&text)
    }
}

/// A description of one column.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
    /// How many cells are missing.
    pub missing: usize,
    /// How many different values there are.
    pub distinct: usize,
    /// Whether it is short text, categories or whole numbers, different in each of at least 20 rows.
    pub likely_id: bool,
    /// What the cells are like.
    pub contents: Contents,
}

impl ColumnSummary {
    fn new(name: &str, cells: &Column) -> Self {
        let missing = cells.n_missing();
        let present = (cells.len() - missing) as f64;
        let (distinct, could_be_id, contents) = match cells {
            _ if missing == cells.len() => (0, false, Contents::Empty),
            Column::Numeric(cells) => {
                let mut numbers: Vec<f64> = cells.iter().copied().filter(|cell| !cell.is_nan()).collect();
                numbers.sort_unstable_by(f64::total_cmp);
                let (min, max) = (numbers[0], numbers[numbers.len() - 1]);
                let mean = numbers.iter().sum::<f64>() / present;
                let mean = if min == max { min } else { mean };
                let deviation = (numbers.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / present).sqrt();
                numbers.dedup();
                let whole = numbers.iter().all(|number| number.fract() == 0.0);
                (numbers.len(), whole, Contents::Numbers { min, max, mean, deviation })
            }
            Column::Categorical(cells) => {
                let counts = cells.levels().iter().cloned().zip(cells.counts());
                let mut counts: Vec<_> = counts.filter(|(_, count)| *count > 0).collect();
                if !cells.is_ordered() {
                    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
                }
                (counts.len(), true, Contents::Categories(counts))
            }
            Column::Text(cells) => {
                let mean_length =
                    cells.iter().flatten().map(|text| text.chars().count()).sum::<usize>() as f64 / present;
                let distinct = cells.iter().flatten().collect::<HashSet<_>>().len();
                (distinct, mean_length <= 40.0, Contents::Text { mean_length })
            }
        };
        let likely_id = could_be_id && distinct == cells.len() && distinct >= 20;
        Self { name: name.to_owned(), kind: cells.kind(), missing, distinct, likely_id, contents }
    }

    fn cells(&self, suffix: &str) -> [String; 5] {
        let mut values = self.contents.to_string();
        if self.likely_id {
            values.insert_str(0, "likely an ID; ");
        }
        let name = format!("{}{suffix}", self.name);
        let is_date = matches!(self.contents, Contents::Dates { .. });
        let kind = if is_date { "date".to_owned() } else { self.kind.to_string() };
        [name, kind, self.missing.to_string(), self.distinct.to_string(), values]
    }
}

/// A description of a table, column by column. It prints the first 60 columns.
///
/// Each column is described when it is asked for, so a summary of a million columns is free.
#[derive(Clone, Debug)]
pub struct Summary(Dataset);

impl Dataset {
    /// A description of each column.
    pub fn summary(&self) -> Summary {
        Summary(self.clone())
    }
}

impl Summary {
    /// The description of each feature column in order.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = ColumnSummary> {
        (0..self.0.n_columns()).map(|column| self.describe(column))
    }

    /// The description of the target.
    pub fn target(&self) -> Option<ColumnSummary> {
        Some(ColumnSummary::new(self.0.target_name()?, self.0.target()?))
    }

    fn describe(&self, column: usize) -> ColumnSummary {
        let (part, within) = self.0.table.locate(column);
        let part = &self.0.table.parts[part];
        let mut summary = ColumnSummary::new(&self.0.names().get(column), &part.column(within));
        if let (Notation::Date, &Contents::Numbers { min, max, .. }) = (part.notation, &summary.contents) {
            (summary.contents, summary.likely_id) = (Contents::Dates { first: min, last: max }, false);
        }
        summary
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let data = &self.0;
        write!(f, "{}, {}", counted(data.n_rows(), "row"), counted(data.n_columns(), "feature"))?;
        let traits = [
            (data.is_sparse(), "sparse"),
            (data.weights().is_some(), "weighted"),
            (data.groups().is_some(), "grouped"),
        ];
        traits.iter().filter(|(holds, _)| *holds).try_for_each(|(_, word)| write!(f, ", {word}"))?;
        let mut table = Table::new(["column", "kind", "missing", "distinct", "values"]).left(1).left(4);
        if let Some(target) = self.target() {
            table.row(target.cells(" (target)"));
        }
        let shown = (0..data.n_columns().min(Table::MAX_ROWS)).into_par_iter();
        let shown: Vec<_> = shown.map(|column| self.describe(column).cells("")).collect();
        table.rows((0..data.n_columns()).map(|column| &shown[column]));
        write!(f, "\n{table}")
    }
}
