//! Fitted decision functions, which share their support vectors.

use std::{fmt, sync::OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Dense, Error, Matrix, Result, Row, Schema, Sparse, SparseBuilder, Task,
    display::{Table, counted, number},
    ndarray::ArrayView2,
};
use woodhen_kernels::{
    linalg::{axpy, dot},
    memory::{self, Aligned},
    packed,
    scoring::{Affine, all_finite},
    svm::{Kernel, Panel, Points, STRIP, Space},
    with_floats,
};

use super::options::{MAX_DEGREE, Solved};
use crate::scoring;

/// The support vectors whose kernel values are computed at once.
const GROUP: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Machines {
    function: Function,
    #[serde(with = "packed")]
    pub biases: Vec<f64>,
    #[serde(with = "packed")]
    pub objectives: Vec<f64>,
    pub support_rows: Vec<usize>,
    /// A linear function in the form that predicts, made on first use.
    #[serde(skip)]
    planes: OnceLock<Affine>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Function {
    /// A row of weights for each machine.
    Planes(#[serde(with = "packed")] Vec<f64>),
    /// `coefficients` has a row for each of `vectors` and a column for each machine.
    Expansion { kernel: Kernel, vectors: Matrix, coefficients: Sparse },
}

impl Machines {
    /// `given` is the table before the rows that do not count were dropped.
    pub fn new(solved: &Solved, given: &Dataset) -> Self {
        let Solved { matrix, kernel, solutions } = solved;
        let mut is_support = vec![false; matrix.n_rows()];
        solutions.iter().flat_map(|solution| &solution.support).for_each(|term| is_support[term.0] = true);
        let support: Vec<usize> = (0..is_support.len()).filter(|&row| is_support[row]).collect();
        let function = match *kernel {
            None => {
                Function::Planes(solutions.iter().flat_map(|solution| &solution.weights).copied().collect())
            }
            Some(kernel) => {
                let mut position = vec![0; matrix.n_rows()];
                support.iter().enumerate().for_each(|(at, &row)| position[row] = at);
                let mut by_machine = SparseBuilder::new(support.len(), 0);
                for solution in solutions {
                    solution
                        .support
                        .iter()
                        .for_each(|&(row, multiplier)| by_machine.push(position[row], multiplier));
                    by_machine.end_row();
                }
                Function::Expansion {
                    kernel,
                    vectors: gather(matrix, &support),
                    coefficients: by_machine.finish().transposed(),
                }
            }
        };
        let support_rows = match given.n_rows() == matrix.n_rows() {
            true => support,
            false => {
                given.labelled_positions().zip(is_support).filter(|row| row.1).map(|row| row.0).collect()
            }
        };
        Self {
            function,
            biases: solutions.iter().map(|solution| solution.bias).collect(),
            objectives: solutions.iter().map(|solution| solution.objective).collect(),
            support_rows,
            planes: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.biases.len()
    }

    pub fn kernel(&self) -> Option<Kernel> {
        self.expansion().map(|expansion| expansion.0)
    }

    pub fn expansion(&self) -> Option<(Kernel, &Matrix, &Sparse)> {
        match &self.function {
            Function::Planes(_) => None,
            Function::Expansion { kernel, vectors, coefficients } => Some((*kernel, vectors, coefficients)),
        }
    }

    pub fn weights(&self) -> Option<ArrayView2<'_, f64>> {
        let Function::Planes(weights) = &self.function else { return None };
        ArrayView2::from_shape((self.len(), weights.len() / self.len()), weights).ok()
    }

    /// Whether there are `count` machines, whose shapes fit `width` columns.
    pub fn is_consistent(&self, count: usize, width: usize) -> bool {
        let fits = match &self.function {
            Function::Planes(weights) => count.checked_mul(width) == Some(weights.len()),
            Function::Expansion { kernel, vectors, coefficients } => {
                let degree = if let Kernel::Polynomial { degree, .. } = *kernel { degree } else { 1 };
                (1..=MAX_DEGREE).contains(&degree)
                    && (vectors.n_rows(), vectors.n_columns()) == (self.support_rows.len(), width)
                    && (coefficients.n_rows(), coefficients.n_columns()) == (vectors.n_rows(), count)
            }
        };
        fits && width > 0 && self.len() == count && self.objectives.len() == count
    }

    /// The decision functions, if they are linear.
    pub fn planes(&self) -> Option<&Affine> {
        let weights = self.weights()?;
        Some(self.planes.get_or_init(|| {
            Affine::new(
                vec![0.0; weights.ncols()],
                weights.t().iter().copied().collect(),
                self.biases.clone(),
            )
        }))
    }

    /// The decision values of each row of `data`.
    pub fn values(&self, inputs: &Schema, data: &Dataset) -> Result<Vec<f64>> {
        match self.planes() {
            Some(planes) => scoring::affine_outputs(planes, inputs, data),
            None => self.map_rows(inputs, data, self.len(), |values, out| out.copy_from_slice(values)),
        }
    }

    /// For each row of `data`, `width` numbers that `finish` makes of its decision values.
    pub fn map_rows(
        &self,
        inputs: &Schema,
        data: &Dataset,
        width: usize,
        finish: impl Fn(&mut [f64], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        data.check_outputs(width)?;
        let mut out = memory::zeroed(data.n_rows() * width);
        let Some((kernel, vectors, coefficients)) = self.expansion() else {
            let mut values = self.values(inputs, data)?;
            let rows = values.par_chunks_mut(self.len()).zip(out.par_chunks_mut(width));
            rows.with_min_len(1024).for_each(|(values, out)| finish(values, out));
            return Ok(out);
        };
        let data = inputs.align(data)?;
        let (matrix, task) = (data.finite_matrix()?, data.monitor().task("predicting", data.n_rows()));
        let space = Space::exact(kernel, vectors);
        let points = |first: usize| space.points(vectors, first..vectors.n_rows().min(first + GROUP));
        let groups = (0..vectors.n_rows()).step_by(GROUP).map(points).collect();
        // A block's sums should stay in cache. Each sparse cell is looked up once for each block.
        let block_rows = match self.len() {
            ..=16 if space.is_sparse() => 8 * STRIP,
            ..=64 => 2 * STRIP,
            _ => STRIP,
        };
        let evaluator = Evaluator { space, groups, coefficients };
        out.par_chunks_mut(block_rows * width).enumerate().try_for_each(|(block, out)| {
            let rows = block * block_rows..block * block_rows + out.len() / width;
            let mut sums = Aligned::zeroed(self.len() * block_rows);
            evaluator.add(&matrix, rows.clone(), &mut sums, block_rows, &task)?;
            let mut values = vec![0.0; self.len()];
            for (lane, out) in out.chunks_exact_mut(width).enumerate() {
                for ((value, bias), sum) in
                    values.iter_mut().zip(&self.biases).zip(sums[lane..].iter().step_by(block_rows))
                {
                    *value = sum + bias;
                }
                check_finite(&values, || data.describe_row(rows.start + lane))?;
                finish(&mut values, out);
            }
            task.advance(rows.len())
        })?;
        Ok(out)
    }

    /// A routine that writes one row's decision values, without allocating.
    pub fn row_routine(&self) -> impl FnMut(&Row, &mut [f64]) -> Result<()> + Send {
        const BLOCK: usize = 8 * STRIP;
        let mut packed = self.expansion().map(|(kernel, vectors, coefficients)| {
            let space = Space::exact(kernel, vectors);
            let panel = |first: usize| {
                Panel::new(&space, &space.points(vectors, first..vectors.n_rows().min(first + BLOCK)))
            };
            let panels: Vec<Panel<f64>> = (0..vectors.n_rows()).step_by(BLOCK).map(panel).collect();
            let likeness = Aligned::zeroed(panels.len() * BLOCK);
            (Points::with_room(&space), space, panels, likeness, coefficients.transposed())
        });
        let planes = self.planes();
        move |row, values| {
            if let Some(planes) = planes {
                return scoring::affine_row(planes, row, values);
            }
            row.finite_numbers()?;
            if let Some((point, space, panels, likeness, by_machine)) = &mut packed {
                point.clear();
                point.push_cells(space, row.non_zero());
                panels
                    .iter()
                    .zip(likeness.chunks_mut(BLOCK))
                    .for_each(|(panel, out)| panel.values(point, 0..1, out));
                let likeness = &likeness[..by_machine.n_columns()];
                for (machine, value) in values.iter_mut().enumerate() {
                    *value = match by_machine.row(machine).1 {
                        all if all.len() == likeness.len() => dot(all, likeness),
                        _ => by_machine
                            .cells(machine)
                            .map(|(vector, coefficient)| coefficient * likeness[vector])
                            .sum(),
                    };
                }
            }
            values.iter_mut().zip(&self.biases).for_each(|(value, bias)| *value += bias);
            check_finite(values, || "the row".into())
        }
    }

    /// Writes the kernel and the support vectors' number, and then each column's weights if there are any.
    pub fn describe(&self, f: &mut fmt::Formatter<'_>, inputs: &Schema, headings: &[String]) -> fmt::Result {
        match self.kernel() {
            None => write!(f, "linear")?,
            Some(Kernel::Rbf { gamma }) => write!(f, "RBF kernel, gamma {}", number(gamma))?,
            Some(Kernel::Polynomial { gamma, coef0, degree }) => {
                write!(
                    f,
                    "polynomial kernel of degree {degree}, gamma {}, coef0 {}",
                    number(gamma),
                    number(coef0)
                )?;
            }
            Some(Kernel::Sigmoid { gamma, coef0 }) => {
                write!(f, "sigmoid kernel, gamma {}, coef0 {}", number(gamma), number(coef0))?
            }
        }
        write!(f, ", {}", counted(self.support_rows.len(), "support vector"))?;
        let Some(weights) = self.weights() else {
            let mut counts = vec![0_usize; self.len()];
            self.expansion()
                .iter()
                .flat_map(|expansion| expansion.2.columns())
                .for_each(|&machine| counts[machine as usize] += 1);
            let line = |at: usize| {
                [
                    headings[at].clone(),
                    counts[at].to_string(),
                    number(self.biases[at]),
                    number(self.objectives[at]),
                ]
            };
            return write!(
                f,
                "\n{}",
                Table::new(["machine", "support vectors", "intercept", "objective"])
                    .rows((0..self.len()).map(line))
            );
        };
        // Only the first rows of a long table are shown, so those must be the weightiest.
        let mut columns: Vec<usize> = (0..weights.ncols()).collect();
        if columns.len() > Table::MAX_ROWS {
            let sizes: Vec<f64> = weights.columns().into_iter().map(|column| column.dot(&column)).collect();
            columns.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        }
        let line = |name: &str, values: Vec<f64>| {
            [name.to_owned()].into_iter().chain(values.into_iter().map(number))
        };
        let mut table = Table::new(["weight"].into_iter().chain(headings.iter().map(String::as_str)));
        table.row(line("(intercept)", self.biases.clone()));
        table.rows(
            columns
                .into_iter()
                .map(|column| line(&inputs.names().get(column), weights.column(column).to_vec())),
        );
        write!(f, "\n{table}")
    }
}

struct Evaluator<'a> {
    space: Space,
    groups: Vec<Points<f64>>,
    coefficients: &'a Sparse,
}

impl Evaluator<'_> {
    /// Adds the decision values of `rows`, without the bias, to a run of `stride` sums for each machine.
    fn add(
        &self,
        matrix: &Matrix,
        rows: std::ops::Range<usize>,
        sums: &mut [f64],
        stride: usize,
        task: &Task,
    ) -> Result<()> {
        let Self { space, groups, coefficients } = self;
        let panel = Panel::new(space, &space.points(matrix, rows));
        let mut values = Aligned::zeroed(GROUP * panel.stride());
        for (first, group) in (0..).step_by(GROUP).zip(groups) {
            task.advance(0)?;
            let count = GROUP.min(coefficients.n_rows() - first);
            panel.values(group, 0..count, &mut values);
            for (vector, likeness) in (first..first + count).zip(values.chunks_exact(panel.stride())) {
                for (machine, coefficient) in coefficients.cells(vector) {
                    axpy(&mut sums[machine * stride..][..likeness.len()], coefficient, likeness);
                }
            }
        }
        Ok(())
    }
}

fn check_finite(values: &[f64], row: impl Fn() -> String) -> Result<()> {
    match all_finite(values) {
        true => Ok(()),
        false => Err(Error::data(format!(
            "{} holds numbers so large that its decision value overflows; correct them",
            row()
        ))),
    }
}

fn gather(matrix: &Matrix, rows: &[usize]) -> Matrix {
    let width = matrix.n_columns();
    match matrix {
        Matrix::Dense(matrix) => with_floats!(matrix.values(), values => {
            let mut cells = Vec::with_capacity(rows.len() * width);
            rows.iter().for_each(|row| cells.extend_from_slice(&values[row * width..][..width]));
            Dense::new(cells, rows.len(), width).into()
        }),
        Matrix::Sparse(matrix) => {
            let mut out = SparseBuilder::new(width, 0);
            for &row in rows {
                matrix.cells(row).for_each(|(column, value)| out.push(column, value));
                out.end_row();
            }
            out.finish().into()
        }
    }
}
