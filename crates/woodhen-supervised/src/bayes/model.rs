//! The fitted naive Bayes model.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};
use woodhen_core::{
    ColumnRef, Dataset, Levels, Matrix, Model, Monitor, Note, Result, Row, Schema,
    display::{Table, counted, number, write_notes},
    ndarray::{Array2, ArrayView2},
};
use woodhen_kernels::{
    packed,
    scoring::{Gaussians, add_weighted_terms},
    watch::pace,
};

use super::{
    Variant,
    columns::{self, Columns, count, presence},
};
use crate::{
    saving::saved_whole,
    scoring::{self, Kept, classify_by_log_scores},
};

/// A row of log-probabilities, one for each class, for each column or category.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LogTable(#[serde(with = "packed")] pub Vec<f64>);

impl LogTable {
    pub fn from_fn(
        n_entries: usize,
        n_classes: usize,
        monitor: &Monitor,
        probability: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let mut logs = Vec::with_capacity(n_entries * n_classes);
        for entry in 0..n_entries {
            pace(monitor, entry)?;
            logs.extend((0..n_classes).map(|class| probability(entry, class).ln()));
        }
        Ok(Self(logs))
    }

    /// Adds an entry's row `times` over, or nothing if there is no such entry.
    #[inline]
    fn add(&self, entry: usize, times: f64, scores: &mut [f64]) {
        let row = self.0.get(entry.saturating_mul(scores.len())..).unwrap_or_default();
        scores.iter_mut().zip(row).for_each(|(score, term)| *score += times * term);
    }
}

/// The distributions of the numeric columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Likelihoods {
    Gaussian(Gaussians),
    Counts(LogTable),
    Flags { present: LogTable, absent: LogTable },
}

impl Likelihoods {
    /// Adds what the cells of some rows say, beyond the model's offsets.
    fn add_rows(&self, matrix: &Matrix, rows: Range<usize>, scores: &mut [f64]) {
        match self {
            Self::Gaussian(gaussians) => gaussians.add_rows(matrix, rows, scores),
            Self::Counts(table) => add_weighted_terms(matrix, rows, count_or_nan, &table.0, scores),
            Self::Flags { present, absent } => {
                add_weighted_terms(matrix, rows.clone(), presence_or_nan, &present.0, scores);
                add_weighted_terms(matrix, rows, lost_absence, &absent.0, scores);
            }
        }
    }

    /// [`add_rows`](Self::add_rows) for one row, given its cells that are not zero.
    fn add_cells(&self, cells: impl Iterator<Item = (usize, f64)>, scores: &mut [f64]) {
        match self {
            Self::Gaussian(gaussians) => gaussians.add_cells(cells, scores),
            Self::Counts(table) => cells.for_each(|(column, cell)| table.add(column, count(cell), scores)),
            Self::Flags { present, absent } => cells.for_each(|(column, cell)| {
                present.add(column, presence(cell), scores);
                absent.add(column, lost_absence(cell), scores);
            }),
        }
    }
}

#[inline(always)]
fn count_or_nan(cell: f64) -> f64 {
    if cell < 0.0 { f64::NAN } else { count(cell) }
}

#[inline(always)]
fn presence_or_nan(cell: f64) -> f64 {
    if cell.is_infinite() { f64::NAN } else { presence(cell) }
}

/// The offsets count every flag as absent, which a present or missing cell takes back.
#[inline(always)]
fn lost_absence(cell: f64) -> f64 {
    if cell <= 0.0 { 0.0 } else { -1.0 }
}

/// A fitted [`NaiveBayes`](super::NaiveBayes). Its ranking scores are log-odds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct NaiveBayesModel {
    pub(super) inputs: Schema,
    pub(super) classes: Levels,
    pub(super) variant: Variant,
    pub(super) priors: Vec<f64>,
    /// Each class's score before any cell is counted.
    pub(super) offsets: Vec<f64>,
    pub(super) numbers: Likelihoods,
    pub(super) categories: Vec<LogTable>,
    pub(super) notes: Vec<Note>,
}

impl NaiveBayesModel {
    /// Each class's share of the training weight.
    pub fn priors(&self) -> &[f64] {
        &self.priors
    }

    /// For a Gaussian model, the mean of each class (rows) in each numeric column.
    pub fn means(&self) -> Option<ArrayView2<'_, f64>> {
        let Likelihoods::Gaussian(gaussians) = &self.numbers else { return None };
        Some(scoring::by_output(gaussians.means(), self.classes.len()))
    }

    /// For a Gaussian model, the variance of each class (rows) in each numeric column. A column that was
    /// constant or empty has variance 0, and is skipped.
    pub fn variances(&self) -> Option<ArrayView2<'_, f64>> {
        let Likelihoods::Gaussian(gaussians) = &self.numbers else { return None };
        Some(scoring::by_output(gaussians.variances(), self.classes.len()))
    }

    /// For a model of counts or flags, each class's (rows) log-probability of each numeric column. For a
    /// complement model, it is minus the log-probability in all the other classes.
    pub fn log_probabilities(&self) -> Option<ArrayView2<'_, f64>> {
        match &self.numbers {
            Likelihoods::Gaussian(_) => None,
            Likelihoods::Counts(table) | Likelihoods::Flags { present: table, .. } => {
                Some(scoring::by_output(&table.0, self.classes.len()))
            }
        }
    }

    /// Each class's (rows) probability of each category of a column, in the order of its levels in
    /// [`inputs`](Model::inputs).
    pub fn category_probabilities(&self, column: impl Into<ColumnRef>) -> Result<Array2<f64>> {
        let column = self.inputs.names().position(column)?;
        let slot = columns::categorical(&self.inputs).position(|entry| entry.0 == column);
        let slot = slot.ok_or_else(|| self.inputs.wrong_kind(column, "it has no categories"))?;
        Ok(scoring::by_output(&self.categories[slot].0, self.classes.len()).exp())
    }

    fn is_consistent(&self) -> bool {
        let (n_classes, width) = (self.classes.len(), columns::n_numeric(&self.inputs));
        let fits = |table: &LogTable, entries: usize| table.0.len() == entries * n_classes;
        let numbers_fit = match &self.numbers {
            Likelihoods::Gaussian(gaussians) => gaussians.shape() == (width, n_classes),
            Likelihoods::Counts(table) => fits(table, width),
            Likelihoods::Flags { present, absent } => fits(present, width) && fits(absent, width),
        };
        n_classes > 0
            && [self.priors.len(), self.offsets.len()] == [n_classes; 2]
            && numbers_fit
            && columns::tables_fit(&self.inputs, &self.categories, fits)
    }

    fn log_scores<K: Kept>(&self, data: &Dataset) -> Result<Vec<K>> {
        let (columns, n_classes) = (Columns::of(&self.inputs.align(data)?)?, self.classes.len());
        let row_work = n_classes * (scoring::cells_per_row(&columns.numbers) + self.categories.len());
        let scores = scoring::by_tiles(data, n_classes, row_work, |rows, scores| {
            for (row, scores) in rows.clone().zip(scores.chunks_exact_mut(n_classes)) {
                scores.iter_mut().zip(&self.offsets).for_each(|(score, offset)| *score = *offset);
                for (table, cells) in self.categories.iter().zip(&columns.categories) {
                    table.add(cells.codes()[row] as usize, 1.0, scores);
                }
            }
            self.numbers.add_rows(&columns.numbers, rows, scores);
        });
        // A cell that must be refused always spoils its scores, so it is looked for only then.
        scores.or_else(|error| columns.check(self.variant).and(Err(error)))
    }

    fn row_scorer(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        move |row, scores| {
            let others = self.inputs.non_numeric();
            scores.copy_from_slice(&self.offsets);
            for (table, (column, _)) in self.categories.iter().zip(others) {
                let code = row.numbers()[*column];
                table.add(if code.is_nan() { usize::MAX } else { code as usize }, 1.0, scores);
            }
            match row.non_zero().find(|cell| cell.1 < self.variant.least() || cell.1 == f64::INFINITY) {
                Some((column, value)) if value.is_infinite() => return Err(row.not_finite(column)),
                Some((at, value)) => {
                    return Err(columns::negative("the row", &self.inputs.names().get(at), value));
                }
                None => {}
            }
            let cells = row.non_zero().filter_map(|(column, value)| {
                let before = others.binary_search_by_key(&column, |entry| entry.0).err()?;
                Some((column - before, value))
            });
            self.numbers.add_cells(cells, scores);
            Ok(())
        }
    }
}

classify_by_log_scores!(NaiveBayesModel);
saved_whole!(NaiveBayesModel, classifier, "woodhen.naive_bayes");

impl fmt::Display for NaiveBayesModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (names, n_classes) = (self.inputs.names(), self.classes.len());
        let (title, legend) = match self.variant {
            Variant::Gaussian => ("Naive Bayes", "mean ± standard deviation"),
            Variant::Multinomial => ("Multinomial naive Bayes", "share of the class's counts"),
            Variant::Complement => ("Complement naive Bayes", "share of the other classes' counts"),
            Variant::Bernoulli => ("Bernoulli naive Bayes", "probability of being present"),
        };
        let line = |name: String, entry: usize, cell: &dyn Fn(usize) -> String| -> Vec<String> {
            [name].into_iter().chain((0..n_classes).map(|class| cell(entry * n_classes + class))).collect()
        };
        let numeric = |at: usize| match &self.numbers {
            Likelihoods::Gaussian(all) => {
                format!("{} ± {}", number(all.means()[at]), number(all.variances()[at].sqrt()))
            }
            Likelihoods::Counts(table) | Likelihoods::Flags { present: table, .. } => {
                number((-table.0[at].abs()).exp())
            }
        };
        let mut table = Table::new([""].into_iter().chain(self.classes.iter().map(String::as_str)));
        table.row(line("(prior)".into(), 0, &|class| number(self.priors[class])));
        let measured: Vec<usize> = columns::numeric(&self.inputs).collect();
        table.rows(
            measured.iter().enumerate().map(|(at, &column)| line(names.get(column).into(), at, &numeric)),
        );
        let mut levels = Vec::new();
        for ((column, known), table) in columns::categorical(&self.inputs).zip(&self.categories) {
            levels.extend(known.iter().enumerate().map(|(code, level)| (column, level, code, table)));
        }
        table.rows(levels.into_iter().map(|(column, level, code, table)| {
            line(format!("{} = {level}", names.get(column)), code, &|at| number(table.0[at].exp()))
        }));
        write!(f, "{title} on {}", counted(names.len(), "column"))?;
        if !measured.is_empty() {
            write!(f, " (for numeric ones: {legend})")?;
        }
        write!(f, "\n{table}")?;
        write_notes(f, &self.notes())
    }
}
