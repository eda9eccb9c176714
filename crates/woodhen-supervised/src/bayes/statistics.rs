//! What naive Bayes gathers from rows.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{Categorical, Dataset, Labels, Matrix, Result, Schema, Training, check_dense_copies};
use woodhen_kernels::{
    moments::{Moment, Moments, Rows},
    reduce,
    scoring::add_non_zero,
    simd,
    watch::pace,
    weights::RowWeights,
};

use super::{
    Variant,
    columns::{self, Columns},
};
use crate::statistics::{ClassTotals, Placement, Statistics, require_fit, statistics_pass};

statistics_pass!(GatherCounts { variant: Variant }, "woodhen.bayes_statistics", BayesStatistics);

/// A row of sums for each class.
pub(super) type ByClass = Vec<Vec<f64>>;

/// The counts and moments of each class, from which [`NaiveBayes`](super::NaiveBayes) is fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BayesStatistics {
    pub(super) inputs: Schema,
    pub(super) classes: ClassTotals,
    pub(super) numbers: Numbers,
    /// For each categorical column, the weight of each category.
    pub(super) categories: Vec<ByClass>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Numbers {
    Moments(Vec<Moments>),
    Counts(ByClass),
    Flags { present: ByClass, missing: ByClass },
}

impl BayesStatistics {
    pub(super) fn of(batch: &Dataset, variant: Variant) -> Result<Self> {
        let training = Training::labelled(batch)?;
        let (columns, classes) = (Columns::of(&training.data)?, ClassTotals::of(&training));
        check_size(&training.inputs, classes.len(), variant == Variant::Gaussian)?;
        let numbers = Numbers::of(&training, &columns, variant)?;
        let weigh = |cells| batch.monitor().check().map(|()| category_weights(&training, cells));
        let categories = columns.categories.par_iter().map(weigh).collect::<Result<_>>()?;
        Ok(Self { inputs: training.inputs, classes, numbers, categories })
    }

    pub(super) fn is_consistent(&self) -> bool {
        let (n_classes, width) = (self.classes.len(), columns::n_numeric(&self.inputs));
        let fits =
            |sums: &ByClass, width| sums.len() == n_classes && sums.iter().all(|row| row.len() == width);
        let numbers_fit = match &self.numbers {
            Numbers::Moments(all) => all.len() == n_classes && all.iter().all(|class| class.len() == width),
            Numbers::Counts(counts) => fits(counts, width),
            Numbers::Flags { present, missing } => fits(present, width) && fits(missing, width),
        };
        self.classes.is_consistent()
            && numbers_fit
            && columns::tables_fit(&self.inputs, &self.categories, fits)
    }
}

fn check_size(inputs: &Schema, n_classes: usize, has_moments: bool) -> Result<()> {
    let levels: usize = columns::categorical(inputs).map(|(_, levels)| levels.len()).sum();
    let figures = if has_moments { size_of::<Moment>() / 8 } else { 1 };
    check_dense_copies(
        figures,
        n_classes,
        columns::n_numeric(inputs) + levels,
        "use fewer columns, categories or classes",
    )
}

impl Numbers {
    fn of(training: &Training<Labels>, columns: &Columns, variant: Variant) -> Result<Self> {
        let (matrix, labels) = (&columns.numbers, &training.target);
        if variant == Variant::Gaussian {
            let rows = Rows::all().weighted(training.data.weights());
            let moments = Moments::by_class(
                matrix,
                rows,
                labels.indices(),
                labels.classes().len(),
                training.data.monitor(),
            )?;
            // The ranges show an infinite cell, which saves a pass over the rows.
            let infinite =
                |column: &Moment| column.min() == f64::NEG_INFINITY || column.max() == f64::INFINITY;
            if moments.iter().any(|class| class.iter().any(infinite)) {
                columns.check(variant)?;
            }
            return Ok(Self::Moments(moments));
        }
        columns.check(variant)?;
        Ok(match variant {
            Variant::Bernoulli => Self::Flags {
                present: sums(training, matrix, columns::presence)?,
                missing: match matrix.first_non_finite() {
                    Some(_) => sums(training, matrix, |cell| f64::from(cell.is_nan()))?,
                    None => vec![vec![0.0; matrix.n_columns()]; labels.classes().len()],
                },
            },
            _ => Self::Counts(sums(training, matrix, columns::count)?),
        })
    }
}

/// Each class's weighted sums of `term` of the cells, which must be zero at zero.
fn sums(
    training: &Training<Labels>,
    matrix: &Matrix,
    term: impl Fn(f64) -> f64 + Copy + Sync,
) -> Result<ByClass> {
    let (classes, weights) = (training.target.indices(), training.data.weights());
    let (n_classes, width) = (training.target.classes().len(), matrix.n_columns());
    let per_row = match matrix {
        Matrix::Sparse(matrix) => matrix.values().len() / matrix.n_rows(),
        Matrix::Dense(_) => width,
    };
    let task = |rows: std::ops::Range<usize>| {
        training.data.monitor().check()?;
        let mut sums: ByClass = (0..n_classes).map(|_| vec![0.0; width]).collect();
        simd::vectorize(
            #[inline(always)]
            |_| {
                for row in rows {
                    pace(training.data.monitor(), row)?;
                    let weight = weights.of_row(row);
                    add_non_zero(matrix, row, weight, term, &mut sums[classes[row] as usize]);
                }
                Ok(sums)
            },
        )
    };
    let merge = |mut ours: ByClass, theirs: ByClass| {
        ours.iter_mut().flatten().zip(theirs.iter().flatten()).for_each(|(ours, theirs)| *ours += theirs);
        ours
    };
    // A task has its own table, so it must have several cells for each entry.
    reduce::try_in_order(matrix.n_rows(), (8 * n_classes * width).max(1 << 18) / per_row.max(1), task, merge)
}

fn category_weights(training: &Training<Labels>, cells: &Categorical) -> ByClass {
    let mut table = vec![vec![0.0; cells.levels().len()]; training.target.classes().len()];
    let weights = training.data.weights();
    for (row, (&code, &class)) in cells.codes().iter().zip(training.target.indices()).enumerate() {
        if let Some(sum) = table[class as usize].get_mut(code as usize) {
            *sum += weights.of_row(row);
        }
    }
    table
}

impl Statistics for BayesStatistics {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        require_fit(self.is_consistent() && other.is_consistent())?;
        let (inputs, (classes, by_class)) =
            (self.inputs.union(&other.inputs)?, self.classes.union(&other.classes)?);
        check_size(&inputs, classes.len(), matches!(self.numbers, Numbers::Moments(_)))?;
        let mut categories = Vec::new();
        for ((column, union), (ours, theirs)) in
            columns::categorical(&inputs).zip(self.categories.iter().zip(&other.categories))
        {
            let levels = |inputs: &Schema| inputs.kind(column).levels().unwrap_or(union).clone();
            let by_level = Placement::new(&levels(&self.inputs), &levels(&other.inputs), union)?;
            let widen =
                |ours: &[f64], theirs: &[f64]| by_level.merge(ours.to_vec(), theirs, || 0.0, |a, b| *a += b);
            let mut table: ByClass = ours.iter().map(|class| widen(class, &[])).collect();
            let theirs: ByClass = theirs.iter().map(|class| widen(&[], class)).collect();
            by_class.merge_sums(&mut table, &theirs, union.len());
            categories.push(table);
        }
        let width = columns::n_numeric(&inputs);
        match (&mut self.numbers, &other.numbers) {
            (Numbers::Moments(ours), Numbers::Moments(theirs)) => {
                *ours =
                    by_class.merge(std::mem::take(ours), theirs, || Moments::empty(width), Moments::merge);
            }
            (Numbers::Counts(ours), Numbers::Counts(theirs)) => by_class.merge_sums(ours, theirs, width),
            (Numbers::Flags { present, missing }, Numbers::Flags { present: more, missing: gaps }) => {
                by_class.merge_sums(present, more, width);
                by_class.merge_sums(missing, gaps, width);
            }
            _ => require_fit(false)?,
        }
        (self.inputs, self.classes, self.categories) = (inputs, classes, categories);
        Ok(())
    }

    fn skip(&mut self, missing_targets: usize) {
        self.inputs = self.inputs.clone().with_missing_targets(missing_targets);
    }

    fn size(&self) -> usize {
        let cell = if matches!(self.numbers, Numbers::Moments(_)) { size_of::<Moment>() } else { 16 };
        let levels: usize = columns::categorical(&self.inputs).map(|(_, levels)| levels.len()).sum();
        self.classes.len() * (cell * columns::n_numeric(&self.inputs) + 8 * levels)
    }
}
