//! Exact Shapley values of a tree's prediction.
//!
//! A column that is "unknown" sends a row down both branches, in proportion to their training weight. On
//! the way to one leaf, let `z` be the product of those proportions for a column, and `o` be 1 if the row
//! meets all of that column's conditions and else 0. The leaf then gives the column its value times
//!
//! ```text
//! (o - z) * integral from 0 to 1 of the product, over the other columns, of (z (1 - t) + o t) dt
//! ```
//!
//! The integrand is a polynomial, which Gauss-Legendre quadrature integrates exactly. So one pass over the
//! tree carries the product at a few points down, and the leaves' sums up. No step subtracts one
//! polynomial from another, so deep trees lose no precision.

use std::fmt;

use rayon::prelude::*;
use woodhen_core::{
    Dataset, Levels, Matrix, Names, Result, Task, check_dense_budget,
    display::{Table, number},
    ndarray::{Array3, ArrayView3},
};
use woodhen_kernels::{simd, trees::Tree};

use super::ensemble::Ensemble;

/// The rows that go through a tree together. Each has a bit in a `u32`.
const TOGETHER: usize = 32;

/// What each column contributes to each row's prediction: its Shapley value.
///
/// For every row and output, the [`base`](Self::base) and the columns' [`values`](Self::values) add up to
/// the model's number. A regressor has one output, its prediction. A classifier has one for each class:
/// the probability for a tree or forest, and the score before the link for boosting.
///
/// ```
/// use woodhen_core::{Dataset, Regressor, ndarray::array};
/// use woodhen_supervised::trees::DecisionTreeRegressor;
///
/// let both = Dataset::from(array![[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
///     .with_target_values([0.0, 0.0, 0.0, 80.0])?;
/// let explanation = DecisionTreeRegressor::new().unpruned().fit(&both)?.explain(&both)?;
/// assert_eq!(explanation.base(), [20.0]);
/// assert!((explanation.values()[[3, 0, 0]] - 30.0).abs() < 1e-12);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Lundberg et al., *From local explanations to global understanding with explainable AI for trees*, 2020.
#[derive(Clone, Debug)]
pub struct Explanation {
    names: Names,
    classes: Levels,
    base: Vec<f64>,
    values: Array3<f64>,
}

impl Explanation {
    /// The columns' names.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// The class of each output, or none for a regressor.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Each output when no column is known: its mean over the training rows.
    pub fn base(&self) -> &[f64] {
        &self.base
    }

    /// The contributions, by row, column and output.
    pub fn values(&self) -> ArrayView3<'_, f64> {
        self.values.view()
    }

    /// Each column's absolute contribution, averaged over rows and outputs.
    pub fn mean_sizes(&self) -> Vec<f64> {
        let (n_rows, width, n_outputs) = self.values.dim();
        let mut sizes = vec![0.0; width];
        self.values
            .indexed_iter()
            .for_each(|((_, column, _), value)| sizes[column] += value.abs() / (n_rows * n_outputs) as f64);
        sizes
    }
}

/// For one row, each column's contributions. For several, their mean size. The largest come first.
impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.mean_sizes();
        let mut columns: Vec<usize> = (0..sizes.len()).filter(|&column| sizes[column] > 0.0).collect();
        columns.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        let line = |name: &str, values: Vec<f64>| {
            [name.to_owned()].into_iter().chain(values.into_iter().map(number))
        };
        if self.values.dim().0 != 1 {
            let lines = columns.iter().map(|&column| line(&self.names.get(column), vec![sizes[column]]));
            return Table::new(["column", "mean size"]).rows(lines).fmt(f);
        }
        let outputs =
            self.classes.iter().map(String::as_str).chain(self.classes.is_empty().then_some("contribution"));
        let values =
            |column: usize| (0..self.base.len()).map(|output| self.values[[0, column, output]]).collect();
        let lines = columns.iter().map(|&column| line(&self.names.get(column), values(column)));
        Table::new(["column"].into_iter().chain(outputs))
            .row(line("(base)", self.base.clone()))
            .rows(lines)
            .fmt(f)
    }
}

impl Ensemble {
    pub(super) fn explain(&self, data: &Dataset) -> Result<Explanation> {
        let (matrix, width, n_outputs) =
            (self.matrix(data)?, self.inputs.n_columns(), self.classes.len().max(1));
        check_dense_budget(data.n_rows(), width * n_outputs, "explain fewer rows at a time")?;
        let guides: Vec<Guide<'_>> = self.trees.par_iter().map(Guide::new).collect();
        // Log-odds are the second class's score, and their negative the first's.
        let (shift, divisor) = (usize::from(self.is_logistic()), self.divisor());
        let finish = |outputs: &mut [f64]| {
            outputs.iter_mut().for_each(|output| *output /= divisor);
            if shift == 1 {
                outputs[0] = -outputs[1];
            }
        };

        let mut base = [&vec![0.0; shift][..], &self.base].concat();
        for tree in &self.trees {
            for leaf in (0..tree.n_nodes()).filter(|&node| tree.left(node).is_none()) {
                let share = tree.cover(leaf).weight / tree.cover(0).weight;
                tree.for_outputs(leaf, |index, amount| base[shift + index] += share * amount);
            }
        }
        finish(&mut base);

        let task = data.monitor().task("explaining", data.n_rows());
        let mut values = vec![0.0; data.n_rows() * width * n_outputs];
        let job = Job { guides: &guides, matrix: &matrix, n_outputs, shift, task: &task };
        // Rows share the work on each node, unless they are few or a path's sums would not stay in cache.
        if data.n_rows() >= TOGETHER / 4 && guides.iter().all(|guide| guide.path_size <= 1 << 14) {
            job.run::<TOGETHER>(&mut values)?;
        } else {
            job.run::<1>(&mut values)?;
        }
        values.chunks_mut(n_outputs).for_each(finish);
        let values = Array3::from_shape_vec((data.n_rows(), width, n_outputs), values)
            .expect("a value for each place");
        Ok(Explanation { names: self.inputs.names().clone(), classes: self.classes.clone(), base, values })
    }
}

struct Job<'a> {
    guides: &'a [Guide<'a>],
    matrix: &'a Matrix,
    n_outputs: usize,
    /// How far the trees' outputs are from their places among the explanation's.
    shift: usize,
    task: &'a Task,
}

impl Job<'_> {
    /// Adds every tree's contributions to `values`, `R` rows at a time.
    fn run<const R: usize>(&self, values: &mut [f64]) -> Result<()> {
        let (width, per_row) = (self.matrix.n_columns(), self.matrix.n_columns() * self.n_outputs);
        let buffers = || (vec![], Descent::<R> { known: vec![Known::UNASKED; width], ..Descent::default() });
        values.par_chunks_mut(R * per_row).enumerate().try_for_each_init(
            buffers,
            |(cells, descent), (nth, out)| {
                cells.resize(out.len() / self.n_outputs, 0.0);
                cells
                    .chunks_mut(width)
                    .zip(nth * R..)
                    .for_each(|(cells, row)| self.matrix.read_row(row, cells));
                for guide in self.guides {
                    let credit = |column: usize, output: usize, amounts: &[f64; R]| {
                        let at = column * self.n_outputs + self.shift + output;
                        out.chunks_mut(per_row).zip(amounts).for_each(|(out, amount)| out[at] += amount);
                    };
                    simd::vectorize(
                        #[inline(always)]
                        |_| descent.explain(guide, cells, credit),
                    );
                    self.task.advance(0)?;
                }
                self.task.advance(cells.len() / width)
            },
        )
    }
}

/// A tree, with enough points to integrate its longest path exactly.
struct Guide<'a> {
    tree: &'a Tree,
    outputs: std::ops::Range<usize>,
    points: Vec<f64>,
    weights: Vec<f64>,
    /// The numbers that one row keeps along the longest path.
    path_size: usize,
}

impl<'a> Guide<'a> {
    fn new(tree: &'a Tree) -> Self {
        let mut columns: Vec<usize> = (0..tree.n_nodes())
            .filter(|&node| tree.left(node).is_some())
            .map(|node| tree.column(node))
            .collect();
        columns.sort_unstable();
        columns.dedup();
        let depth = tree.depths().into_iter().max().unwrap_or(0);
        let (points, weights) = gauss_legendre(depth.min(columns.len()).div_ceil(2).max(1));
        let outputs = tree.output_range();
        let path_size = (depth + 1).saturating_mul(points.len()).saturating_mul(1 + outputs.len());
        Self { tree, outputs, points, weights, path_size }
    }
}

/// The points and weights on 0 to 1, by Newton's method on the Legendre polynomial.
fn gauss_legendre(count: usize) -> (Vec<f64>, Vec<f64>) {
    let n = count as f64;
    let point = |index: usize| {
        let (mut x, mut slope) = ((std::f64::consts::PI * (index as f64 + 0.75) / (n + 0.5)).cos(), 1.0);
        for _ in 0..8 {
            let next = |(before, value): (f64, f64), k: f64| {
                (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * before) / k)
            };
            let (before, value) = (2..=count).map(|degree| degree as f64).fold((1.0, x), next);
            slope = n * (x * value - before) / (x * x - 1.0);
            x -= value / slope;
        }
        (0.5 * (1.0 - x), 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..count).map(point).unzip()
}

/// What the path so far says about one column: the `z` of the formula, and a bit for each row's `o`.
#[derive(Clone, Copy)]
struct Known {
    share: f64,
    met: u32,
}

impl Known {
    const UNASKED: Self = Self { share: 1.0, met: u32::MAX };

    /// The column's factor, for a row that meets its conditions.
    #[inline(always)]
    fn factor(self, t: f64) -> f64 {
        self.share * (1.0 - t) + t
    }

    /// For such a row, `o - z` over that factor, which takes it out of the product.
    #[inline(always)]
    fn lever(self, t: f64) -> f64 {
        (1.0 - self.share) / self.factor(t)
    }
}

/// For each row, the first value if it had failed a condition `before`, the second if it has only `after`,
/// and else the third.
#[inline(always)]
fn by_row<const R: usize>(before: Known, after: Known, [earlier, now, never]: [f64; 3]) -> [f64; R] {
    let mut values = [0.0; R];
    for (row, value) in values.iter_mut().enumerate() {
        let failed = if before.met & 1 << row == 0 { earlier } else { now };
        *value = if after.met & 1 << row == 0 { failed } else { never };
    }
    values
}

enum Move {
    Down { parent: usize, node: usize, taken: u32 },
    Up { column: usize, before: Known },
}

#[derive(Default)]
struct Descent<const R: usize> {
    known: Vec<Known>,
    moves: Vec<Move>,
    /// For each level of the path, the product at each point, and then for each output the sum at each
    /// point of the products of the leaves below. Each is a number for each row.
    levels: Vec<[f64; R]>,
    levers: Vec<[f64; R]>,
}

impl<const R: usize> Descent<R> {
    /// `cells` holds up to `R` rows.
    #[inline(always)]
    fn explain(&mut self, guide: &Guide<'_>, cells: &[f64], mut credit: impl FnMut(usize, usize, &[f64; R])) {
        let Guide { tree, outputs, points, weights, .. } = guide;
        let (n_points, size) = (points.len(), points.len() * (1 + outputs.len()));
        let Self { known, moves, levels, levers } = self;
        let width = known.len();
        let descend = |moves: &mut Vec<Move>, parent: usize| {
            let left = tree.left(parent)?;
            let goes_left = |(row, cells)| u32::from(tree.next(parent, cells) == Some(left)) << row;
            let taken: u32 = cells.chunks(width).enumerate().map(goes_left).sum();
            moves.extend([(left, taken), (left + 1, !taken)].map(|(node, taken)| Move::Down {
                parent,
                node,
                taken,
            }));
            Some(())
        };
        levels.clear();
        levels.extend(weights.iter().map(|&weight| [weight; R]));
        levels.resize(size, [0.0; R]);
        levers.resize(n_points, [0.0; R]);
        descend(moves, 0);
        let mut top = 0;
        while let Some(step) = moves.pop() {
            match step {
                Move::Down { parent, node, taken } => {
                    let (column, share) =
                        (tree.column(parent), tree.cover(node).weight / tree.cover(parent).weight);
                    let before = known[column];
                    let after = Known { share: before.share * share, met: before.met & taken };
                    known[column] = after;
                    moves.push(Move::Up { column, before });
                    levels.resize(levels.len().max(top + 2 * size), [0.0; R]);
                    let (above, level) = levels[top..top + 2 * size].split_at_mut(size);
                    let (products, sums) = level.split_at_mut(n_points);
                    for ((products, above), &t) in products.iter_mut().zip(&*above).zip(points) {
                        let factors =
                            [after.share * (1.0 - t), after.factor(t)].map(|new| new / before.factor(t));
                        let mut factors: [f64; R] = by_row(before, after, [share, factors[0], factors[1]]);
                        factors.iter_mut().zip(above).for_each(|(factor, above)| *factor *= above);
                        *products = factors;
                    }
                    sums.fill([0.0; R]);
                    if descend(moves, node).is_none() {
                        tree.for_outputs(
                            node,
                            #[inline(always)]
                            |index, amount| {
                                let sums = sums[(index - outputs.start) * n_points..].as_flattened_mut();
                                for (sum, product) in sums.iter_mut().zip(products.as_flattened()) {
                                    *sum += amount * product;
                                }
                            },
                        );
                    }
                    top += size;
                }
                Move::Up { column, before } => {
                    let after = std::mem::replace(&mut known[column], before);
                    let (above, level) = levels[top - size..top + size].split_at_mut(size);
                    // The edge replaces the lever that the column had for every leaf below it.
                    if before.met & (u32::MAX >> (32 - R)) != 0 {
                        for (levers, &t) in levers.iter_mut().zip(points) {
                            let old = before.lever(t);
                            *levers =
                                by_row(before, after, [0.0, -1.0 / (1.0 - t) - old, after.lever(t) - old]);
                        }
                        for (output, sums) in outputs.clone().zip(level[n_points..].chunks(n_points)) {
                            let mut amounts = [0.0; R];
                            for (sums, levers) in sums.iter().zip(&*levers) {
                                for row in 0..R {
                                    amounts[row] += sums[row] * levers[row];
                                }
                            }
                            credit(column, output, &amounts);
                        }
                    }
                    let sums = level[n_points..].as_flattened();
                    for (above, sum) in above[n_points..].as_flattened_mut().iter_mut().zip(sums) {
                        *above += sum;
                    }
                    top -= size;
                }
            }
        }
    }
}
