//! Trees with exact splits, alone or in a forest.

mod categories;
mod contest;
mod grow;
mod medians;
mod numbers;
mod prune;
mod scan;

pub(super) use grow::{Grower, grow_in_parallel};
pub use prune::Pruning;
pub(super) use prune::prune;
use serde::{Deserialize, Serialize};
use woodhen_core::{Dense, Matrix, Result, settings};
use woodhen_kernels::{
    matrix::transposed_watched,
    trees::{EXACT, Item, Ranks, scale_to, whole},
    with_floats,
};

use super::examples::{Examples, SortedColumns, Target};

/// What a classification tree's splits improve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Criterion {
    /// The chance that two rows of a leaf differ in class.
    #[default]
    Gini,
    /// The entropy of the classes.
    Entropy,
    /// As C4.5: each column offers its split of most information, and among those that reach the average,
    /// the one wins that has most for each bit of the split's own entropy.
    GainRatio,
}

/// What a regression tree's predictions lose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loss {
    /// The squared error, which the mean minimises.
    #[default]
    Squared,
    /// The absolute error, which the median minimises. It resists outliers.
    Absolute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Measure {
    Classes(Criterion),
    Numbers(Loss),
}

/// The limits on a tree's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Limits {
    pub max_depth: Option<usize>,
    pub min_leaf: usize,
}

impl Limits {
    pub const NONE: Self = Self { max_depth: None, min_leaf: 1 };

    pub fn check(self, owner: &str) -> Result<()> {
        settings::at_least(&format!("{owner}::max_depth"), self.max_depth.unwrap_or(1), 1)?;
        settings::at_least(&format!("{owner}::min_leaf"), self.min_leaf, 1)
    }

    pub fn allow_split(self, depth: usize, n_rows: usize) -> bool {
        self.max_depth.is_none_or(|limit| depth < limit) && n_rows / 2 >= self.min_leaf
    }
}

/// How to grow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub measure: Measure,
    pub limits: Limits,
    /// Whether each column offers one random cut, and not its best.
    pub random_cuts: bool,
}

enum Index {
    Ranks(Ranks),
    Columns(SortedColumns),
    /// A dense matrix's transpose, so that each column's cells are close together.
    Transposed(Dense),
    /// Random cuts read a dense matrix as it is.
    None,
}

/// What all the trees of one fit grow from.
pub(super) struct Ground<'a> {
    examples: &'a Examples,
    plan: Plan,
    index: Index,
}

/// The rows of one tree. Growing rearranges them so that each node's are together, left before right.
pub(super) struct Sample {
    items: Vec<Item>,
    /// The user's weight for each unit of an item's.
    unit: f64,
    weight: f64,
}

impl<'a> Ground<'a> {
    pub fn new(examples: &'a Examples, plan: Plan) -> Result<Self> {
        let categories =
            examples.inputs.non_numeric().iter().filter_map(|entry| examples.categories(entry.0));
        let (levels, classes) =
            (categories.max().unwrap_or(0), examples.classes().map_or(1, |classes| classes.len()));
        let (what, cure) = (
            format_args!("counting {classes} classes in {levels} categories"),
            "drop or merge the categories",
        );
        examples.data.monitor().check_memory(what, 16.0 * levels as f64 * classes as f64, cure)?;
        let index = match &examples.matrix {
            Matrix::Sparse(matrix) => Index::Columns(SortedColumns::new(matrix, examples.data.monitor())?),
            Matrix::Dense(_) if plan.random_cuts => Index::None,
            Matrix::Dense(matrix) if plan.measure == Measure::Numbers(Loss::Absolute) => {
                let (n_rows, width) = (matrix.n_rows(), matrix.n_columns());
                Index::Transposed(with_floats!(matrix.values(), values => {
                    Dense::new(transposed_watched(values, width, examples.data.monitor())?, width, n_rows)
                }))
            }
            Matrix::Dense(matrix) => Index::Ranks(Ranks::new(matrix, examples.data.monitor())?),
        };
        Ok(Self { examples, plan, index })
    }

    /// Every row as many times as `copies` says, with its weight on a grid of 2^-50 of the total.
    pub fn sample(&self, copies: impl Fn(usize) -> u32) -> Sample {
        let examples = self.examples;
        let (rows, first_scale) = (0..examples.n_rows(), scale_to(examples.total_weight, 1.0));
        let weight = |row: usize| examples.weight(row) * first_scale * f64::from(copies(row));
        let scale = scale_to(rows.clone().map(weight).sum(), EXACT);
        let class =
            |row: usize| if let Target::Classes(_, classes) = &examples.target { classes[row] } else { 0 };
        // Every row is written, and those with no copies are written over, which saves a branch.
        let n_items = rows.clone().filter(|&row| copies(row) > 0).count();
        let (mut items, mut next) = (vec![Item::new(0, 0, 1.0); n_items + 1], 0);
        for row in rows {
            items[next] = Item::new(row, class(row) as u16, whole(weight(row) * scale).max(1.0));
            next += usize::from(copies(row) > 0);
        }
        items.pop();
        Sample { weight: items.iter().map(|item| item.weight).sum(), items, unit: 1.0 / first_scale / scale }
    }
}
