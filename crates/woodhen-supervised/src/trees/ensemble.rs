//! What every fitted model here is: some trees whose outputs are averaged or added.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassScores, Classification, Dataset, Labels, Levels, Matrix, Monitor, Result, Row, RowClassifier,
    RowRegressor, Saved, Schema,
};
use woodhen_kernels::{
    elementwise::softmax,
    matrix::{Float, Floats},
    scoring::top_positions,
    simd,
    trees::{Rows, Sieve, Tree, add_leaves},
    with_floats,
};

use super::examples::Examples;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Blend {
    /// The outputs are class shares or numbers, to average.
    Mean,
    /// The outputs add up to a number, to log-odds for two classes, or to a softmax's scores.
    Sum,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ensemble {
    pub inputs: Schema,
    /// Empty for a regressor.
    pub classes: Levels,
    pub blend: Blend,
    /// What each output starts from.
    pub base: Vec<f64>,
    pub trees: Vec<Tree>,
}

/// Neighbouring rows of a matrix, stored densely.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub first_row: usize,
    cells: Floats<'a>,
    width: usize,
    has_missing: bool,
}

impl Block<'_> {
    pub fn add_leaves(self, trees: &[Tree], sums: &mut [f64]) {
        let Self { width, has_missing, .. } = self;
        with_floats!(self.cells, cells => add_leaves(trees, Rows { cells, width, has_missing }, sums))
    }
}

/// Visits all of a matrix in parallel, a block at a time, along with the block's share of `out`. A sparse
/// row is spread out on its own. `row_work`, the walks for a row, keeps blocks short enough to cancel between.
pub(super) fn for_blocks(
    matrix: &Matrix,
    row_work: usize,
    monitor: &Monitor,
    out: &mut [f64],
    visit: impl Fn(Block<'_>, &mut [f64]) + Sync,
) -> Result<()> {
    /// A block of this many cells stays in the second-level cache while each tree in turn visits it.
    const BLOCK_CELLS: usize = 1 << 16;
    let Some(per_row) = out.len().checked_div(matrix.n_rows()) else { return Ok(()) };
    let width = matrix.n_columns();
    // Fewer walks than these are done before another thread wakes.
    let fewest = (4096 / (row_work + width / 16).max(1)).max(128);
    let rows =
        (BLOCK_CELLS / width).min(matrix.n_rows().div_ceil(rayon::current_num_threads())).clamp(fewest, 4096);
    let rows = rows.min((1 << 22) / row_work.max(1)).max(1);
    out.par_chunks_mut(rows * per_row).enumerate().try_for_each_init(Vec::new, |spread, (block, out)| {
        let first_row = block * rows;
        match matrix {
            Matrix::Dense(matrix) => {
                let span = first_row * width..(first_row + out.len() / per_row) * width;
                let cells = match matrix.values() {
                    Floats::F32(cells) => Floats::F32(&cells[span]),
                    Floats::F64(cells) => Floats::F64(&cells[span]),
                };
                let has_missing = with_floats!(cells, cells => any_missing(cells));
                visit(Block { first_row, cells, width, has_missing }, out);
            }
            Matrix::Sparse(matrix) => {
                if spread.is_empty() {
                    *spread = vec![0.0; width];
                }
                for (first_row, out) in (first_row..).zip(out.chunks_mut(per_row)) {
                    matrix.cells(first_row).for_each(|(column, value)| spread[column] = value);
                    let has_missing = any_missing(matrix.row(first_row).1);
                    visit(Block { first_row, cells: Floats::F64(spread), width, has_missing }, out);
                    matrix.cells(first_row).for_each(|(column, _)| spread[column] = 0.0);
                }
            }
        }
        monitor.check()
    })
}

fn any_missing<T: Float>(cells: &[T]) -> bool {
    simd::vectorize(
        #[inline(always)]
        |_| {
            let mut any = false;
            for cell in cells {
                any |= cell.to_f64().is_nan();
            }
            any
        },
    )
}

impl Ensemble {
    pub fn new(examples: &Examples, blend: Blend, base: Vec<f64>, trees: Vec<Tree>) -> Result<Self> {
        let classes = examples.classes().cloned().map_or_else(|| Levels::new::<String>([]), Ok)?;
        Ok(Self { inputs: examples.inputs.clone(), classes, blend, base, trees })
    }

    pub fn averaging(examples: &Examples, trees: Vec<Tree>) -> Result<Self> {
        Self::new(
            examples,
            Blend::Mean,
            vec![0.0; examples.classes().map_or(1, |classes| classes.len())],
            trees,
        )
    }

    /// Whether the one output is the log-odds of the second of two classes.
    pub fn is_logistic(&self) -> bool {
        self.blend == Blend::Sum && self.classes.len() == 2
    }

    /// What the sum of the trees' outputs is divided by.
    pub fn divisor(&self) -> f64 {
        if self.blend == Blend::Mean { self.trees.len() as f64 } else { 1.0 }
    }

    pub fn check(&self, saved: &Saved, blend: Blend, classifies: bool) -> Result<()> {
        let n_outputs = if self.is_logistic() { 1 } else { self.classes.len().max(1) };
        saved
            .require(self.blend == blend && self.classes.is_empty() != classifies, "another kind of model")?;
        saved.require(blend == Blend::Sum || !self.trees.is_empty(), "a tree")?;
        saved.require(self.inputs.n_columns() > 0, "a column")?;
        let sound = self.base.len() == n_outputs && self.base.iter().all(|base| base.is_finite());
        saved.require(sound, "a finite start for each output")?;
        let fits =
            |tree: &Tree| tree.width() <= self.inputs.n_columns() && tree.output_range().end <= n_outputs;
        saved.require(self.trees.iter().all(fits), "trees that fit the columns and classes")
    }

    pub fn matrix(&self, data: &Dataset) -> Result<Matrix> {
        self.inputs.align(data)?.coded_matrix()
    }

    /// Each row's outputs.
    pub fn outputs(&self, data: &Dataset) -> Result<Vec<f64>> {
        data.check_outputs(self.base.len())?;
        let mut sums = woodhen_kernels::memory::zeroed(data.n_rows() * self.base.len());
        let matrix = self.matrix(data)?;
        let repays_a_sieve = matches!(matrix, Matrix::Dense(_)) && matrix.n_rows() >= 256;
        let sieve = repays_a_sieve.then(|| Sieve::new(&self.trees)).flatten();
        for_blocks(&matrix, self.trees.len(), data.monitor(), &mut sums, |block, sums| {
            self.score(sums, |sums| match &sieve {
                Some(sieve) => with_floats!(block.cells, cells => sieve.add_leaves(cells, block.width, sums)),
                None => block.add_leaves(&self.trees, sums),
            })
        })?;
        Ok(sums)
    }

    #[inline]
    fn score(&self, sums: &mut [f64], add_leaves: impl FnOnce(&mut [f64])) {
        match self.base[..] {
            [first, ref rest @ ..] if rest.iter().all(|&base| base == first) => sums.fill(first),
            _ => sums.chunks_exact_mut(self.base.len()).for_each(|sums| sums.copy_from_slice(&self.base)),
        }
        add_leaves(sums);
        let divisor = self.divisor();
        if divisor != 1.0 {
            sums.iter_mut().for_each(|sum| *sum /= divisor);
        }
    }

    fn score_row(&self, row: &Row, sums: &mut [f64]) {
        let (cells, width) = (row.numbers(), row.numbers().len());
        self.score(sums, |sums| {
            if let [tree] = &self.trees[..] {
                return tree.for_outputs(tree.leaf_of(cells), |index, amount| sums[index] += amount);
            }
            let has_missing =
                if width <= 256 { any_missing(cells) } else { row.non_zero().any(|cell| cell.1.is_nan()) };
            add_leaves(&self.trees, Rows { cells, width, has_missing }, sums);
        });
    }

    /// The labels of [`classify`](Self::classify), without its probabilities.
    pub fn labels(&self, data: &Dataset) -> Result<Labels> {
        let outputs = self.outputs(data)?;
        if self.is_logistic() {
            return Labels::new(
                self.classes.clone(),
                outputs.iter().map(|&odds| u32::from(odds > 0.0)).collect(),
            );
        }
        const TILE_ROWS: usize = 4096;
        let (width, mut indices) = (self.classes.len(), vec![0; data.n_rows()]);
        let tiles = outputs.par_chunks(TILE_ROWS * width).zip(indices.par_chunks_mut(TILE_ROWS));
        tiles.for_each(|(outputs, indices)| top_positions(outputs, width, indices));
        Labels::new(self.classes.clone(), indices)
    }

    pub fn classify(&self, data: &Dataset) -> Result<Classification> {
        let outputs = self.outputs(data)?;
        match self.blend {
            Blend::Mean => ClassScores::from_rows(self.classes.clone(), outputs).map(Classification::new),
            Blend::Sum if self.is_logistic() => crate::scoring::classification(
                &self.classes,
                outputs.iter().flat_map(|&odds| [0.0, odds]).collect(),
                data.monitor(),
            ),
            Blend::Sum => crate::scoring::classification(&self.classes, outputs, data.monitor()),
        }
    }

    pub fn row_classifier(&self) -> RowClassifier<'_> {
        Box::new(|row, probabilities| {
            probabilities[0] = 0.0;
            self.score_row(row, &mut probabilities[usize::from(self.is_logistic())..]);
            if self.blend == Blend::Sum {
                softmax(probabilities, self.classes.len());
            }
            Ok(ClassScores::top(probabilities))
        })
    }

    pub fn row_regressor(&self) -> RowRegressor<'_> {
        Box::new(|row| {
            let mut sum = [0.0];
            self.score_row(row, &mut sum);
            Ok(sum[0])
        })
    }

    /// The share of all gain that each column's splits made, for the columns that made any, ascending.
    pub fn gains(&self) -> Vec<(usize, f64)> {
        let mut gains = std::collections::BTreeMap::new();
        for tree in &self.trees {
            for node in (0..tree.n_nodes()).filter(|&node| tree.cover(node).gain > 0.0) {
                *gains.entry(tree.column(node)).or_insert(0.0) += f64::from(tree.cover(node).gain);
            }
        }
        let total: f64 = gains.values().sum();
        gains.into_iter().map(|(column, gain)| (column, gain / total)).collect()
    }
}

/// Implements what the six models share. Each has an `ensemble` field, and its notes come from a `remarks`
/// method.
macro_rules! impl_model {
    ($model:ident, $tag:literal, $blend:ident, classifier) => {
        $crate::trees::ensemble::impl_model!(@common $model, $tag, $blend, classifier, true);

        impl woodhen_core::ClassifierModel for $model {
            fn classes(&self) -> &[String] {
                &self.ensemble.classes
            }

            fn classify(&self, data: &Dataset) -> Result<woodhen_core::Classification> {
                self.ensemble.classify(data)
            }

            fn predict(&self, data: &Dataset) -> Result<woodhen_core::Labels> {
                self.ensemble.labels(data)
            }

            fn row_classifier(&self) -> woodhen_core::RowClassifier<'_> {
                self.ensemble.row_classifier()
            }
        }
    };
    ($model:ident, $tag:literal, $blend:ident, regressor) => {
        $crate::trees::ensemble::impl_model!(@common $model, $tag, $blend, regressor, false);

        impl woodhen_core::RegressorModel for $model {
            fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
                self.ensemble.outputs(data)
            }

            fn row_regressor(&self) -> woodhen_core::RowRegressor<'_> {
                self.ensemble.row_regressor()
            }
        }
    };
    (@common $model:ident, $tag:literal, $blend:ident, $role:ident, $classifies:literal) => {
        impl $model {
            /// Each column's share of all that the splits gained in training. The shares add up to 1, or
            /// are all 0 if nothing was gained. They favour columns with many distinct values.
            pub fn importances(&self) -> Vec<f64> {
                let mut shares = vec![0.0; self.ensemble.inputs.n_columns()];
                self.ensemble.gains().into_iter().for_each(|(column, share)| shares[column] = share);
                shares
            }

            /// What each column contributes to each row's prediction, by exact TreeSHAP.
            pub fn explain(&self, data: &Dataset) -> Result<$crate::trees::Explanation> {
                self.ensemble.explain(data)
            }
        }

        impl woodhen_core::Model for $model {
            fn inputs(&self) -> &woodhen_core::Schema {
                &self.ensemble.inputs
            }

            fn own_notes(&self) -> Vec<woodhen_core::Note> {
                self.remarks()
            }

            fn saved(&self) -> Result<woodhen_core::Saved> {
                woodhen_core::Saved::new($tag, self)
            }
        }

        impl woodhen_core::Loadable for $model {
            const TAG: &'static str = $tag;

            fn load(saved: &woodhen_core::Saved, _: &woodhen_core::Registry) -> Result<woodhen_core::AnyModel> {
                let model: Self = saved.state()?;
                model.ensemble.check(saved, $crate::trees::ensemble::Blend::$blend, $classifies)?;
                Ok(woodhen_core::AnyModel::$role(model))
            }
        }
    };
}
pub(super) use impl_model;
