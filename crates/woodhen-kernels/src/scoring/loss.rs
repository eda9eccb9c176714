//! The loss of an [`Affine`] model and its gradient, in one pass over the rows.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Affine;
use crate::{
    elementwise::exp_down_lanes,
    linalg::{
        axpy,
        panel::{Left, Multiply, Panel},
    },
    matrix::{Dense, Matrix, Sparse},
    memory, packed, reduce,
    simd::{self, Cpu},
    watch::{Cancelled, Watch},
    with_floats,
};

/// Rows whose outputs lie side by side, so that the loss is vectorised however few the classes.
const TILE: usize = 48;
type Lanes = [f64; TILE];

/// What the outputs should be, which chooses the loss.
#[derive(Clone, Copy, Debug)]
pub enum Targets<'a> {
    /// Log loss of a softmax. A lone output is the log-odds of class 1.
    Classes(&'a [u32]),
    /// Half the squared error of a lone output.
    Values(&'a [f64]),
}

/// A weighted sum of losses, and its derivatives. The results for disjoint rows add up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    /// The sum.
    pub value: f64,
    /// Its slope along each weight, in their order, and then along each offset.
    #[serde(with = "packed")]
    pub gradient: Vec<f64>,
    /// Its second derivative along each offset.
    pub curvatures: Vec<f64>,
}

impl Loss {
    /// The loss of `model` on the rows of `matrix`.
    pub fn of(
        model: &Affine,
        matrix: &Matrix,
        targets: Targets<'_>,
        weights: Option<&[f64]>,
        watch: &dyn Watch,
    ) -> Result<Self, Cancelled> {
        let (width, n_rows) = (model.shape().0, matrix.n_rows());
        assert_eq!(matrix.n_columns(), width);
        let per_row = match matrix {
            Matrix::Dense(_) => width,
            Matrix::Sparse(matrix) => matrix.values().len() / n_rows.max(1),
        };
        let pass = Pass { model, targets, weights, watch };
        let task = |rows: Range<usize>| match matrix {
            Matrix::Dense(matrix) => pass.dense(matrix, rows),
            Matrix::Sparse(matrix) => pass.sparse(matrix, rows),
        };
        // A task has its own gradient, so it must have many cells for each column.
        let cells = if per_row < width { 16 * width } else { 256 * width };
        let task_rows = (cells.max(1 << 17) / (per_row + 32)).next_multiple_of(TILE);
        reduce::in_order(n_rows, task_rows, task, |left: Result<Self, _>, right| {
            let mut left = left?;
            left.merge(&right?);
            Ok(left)
        })
    }

    /// Adds the loss of the same model on other rows.
    pub fn merge(&mut self, other: &Self) {
        self.value += other.value;
        axpy(&mut self.gradient, 1.0, &other.gradient);
        axpy(&mut self.curvatures, 1.0, &other.curvatures);
    }
}

struct Pass<'a> {
    model: &'a Affine,
    targets: Targets<'a>,
    weights: Option<&'a [f64]>,
    watch: &'a dyn Watch,
}

/// One tile's outputs, and the sums over the tiles so far.
struct Tile {
    /// For each class, its scores and then the loss's slopes along them. A binary model's first has none.
    classes: Vec<Lanes>,
    first_output: usize,
    loss: f64,
    slopes: Vec<Lanes>,
    curvatures: Vec<Lanes>,
}

impl Tile {
    fn outputs(&mut self) -> &mut [Lanes] {
        &mut self.classes[self.first_output..]
    }

    fn finish(self, mut gradient: Vec<f64>) -> Loss {
        let total = |lanes: &Lanes| lanes.iter().sum::<f64>();
        gradient.extend(self.slopes[self.first_output..].iter().map(total));
        Loss {
            value: self.loss,
            gradient,
            curvatures: self.curvatures[self.first_output..].iter().map(total).collect(),
        }
    }
}

impl Pass<'_> {
    fn tile(&self) -> Tile {
        let n_outputs = self.model.shape().1;
        let first_output = usize::from(n_outputs == 1 && matches!(self.targets, Targets::Classes(_)));
        let zeros = vec![[0.0; TILE]; first_output + n_outputs];
        Tile { classes: zeros.clone(), first_output, loss: 0.0, slopes: zeros.clone(), curvatures: zeros }
    }

    fn dense(&self, matrix: &Dense, span: Range<usize>) -> Result<Loss, Cancelled> {
        self.watch.advance(0)?;
        let ((width, n_outputs), mut tile) = (self.model.shape(), self.tile());
        // A panel pads its outputs to whole vectors, which on long rows is most of the work.
        let dots = self.model.dots().filter(|_| width >= 32);
        let mut weights = Panel::new(if dots.is_some() { 0 } else { width }, n_outputs);
        let mut scores = Panel::new(TILE, n_outputs);
        for (padded, row) in weights.rows_mut().zip(self.model.weights.chunks_exact(n_outputs)) {
            padded[..n_outputs].copy_from_slice(row);
        }
        let (mut cells, mut gradient) = (Panel::new(TILE, width), Panel::new(n_outputs, width));
        let (stride, score_stride) =
            (cells.stride(), if dots.is_some() { n_outputs } else { scores.stride() });
        for first in span.clone().step_by(TILE) {
            let rows = first..span.end.min(first + TILE);
            self.model.centre_rows(matrix, rows.clone(), cells.values_mut(), stride);
            if let Some(dots) = dots {
                let (span, out) = (
                    rows.start * width..rows.end * width,
                    &mut scores.values_mut()[..rows.len() * n_outputs],
                );
                with_floats!(matrix.values(), values => dots.write(&values[span], out));
            } else {
                f64::panels(
                    Left::rows(cells.values(), stride, rows.len(), width),
                    &weights,
                    &mut scores,
                    false,
                );
            }
            for (output, (lanes, offset)) in tile.outputs().iter_mut().zip(&self.model.offsets).enumerate() {
                let offset = if dots.is_some() { 0.0 } else { *offset };
                let column = scores.values()[output..].iter().step_by(score_stride);
                lanes.iter_mut().zip(column).for_each(|(lane, score)| *lane = score + offset);
            }
            self.differentiate(&mut tile, rows.clone());
            let slopes = Left::rows(tile.outputs().as_flattened(), TILE, n_outputs, rows.len());
            f64::panels(slopes, &cells, &mut gradient, true);
            self.watch.advance(0)?;
        }
        let mut by_column = Vec::with_capacity((width + 1) * n_outputs);
        (0..width).for_each(|column| by_column.extend(gradient.rows().map(|row| row[column])));
        Ok(tile.finish(by_column))
    }

    fn sparse(&self, matrix: &Sparse, span: Range<usize>) -> Result<Loss, Cancelled> {
        self.watch.advance(0)?;
        let ((width, n_outputs), mut tile) = (self.model.shape(), self.tile());
        let (mut gradient, mut one_row) =
            (memory::zeroed::<f64>((width + 1) * n_outputs), vec![0.0; n_outputs]);
        for first in span.clone().step_by(TILE) {
            let rows = first..span.end.min(first + TILE);
            for (lane, row) in rows.clone().enumerate() {
                self.model.write_sparse(matrix, row, &mut one_row);
                tile.outputs().iter_mut().zip(&one_row).for_each(|(lanes, score)| lanes[lane] = *score);
            }
            self.differentiate(&mut tile, rows.clone());
            for (lane, row) in rows.enumerate() {
                one_row.iter_mut().zip(tile.outputs()).for_each(|(slope, lanes)| *slope = lanes[lane]);
                self.model.add_sparse(matrix, row, &one_row, &mut gradient);
            }
            self.watch.advance(0)?;
        }
        gradient.truncate(width * n_outputs);
        Ok(tile.finish(gradient))
    }

    /// Replaces the tile's scores by slopes. Lanes past its rows weigh nothing.
    fn differentiate(&self, tile: &mut Tile, rows: Range<usize>) {
        let mut weights = [0.0; TILE];
        match self.weights {
            Some(given) => weights[..rows.len()].copy_from_slice(&given[rows.clone()]),
            None => weights[..rows.len()].fill(1.0),
        }
        match self.targets {
            Targets::Classes(classes) => {
                tile.classes[..tile.first_output].fill([0.0; TILE]);
                simd::vectorize(
                    #[inline(always)]
                    |cpu| log_loss(cpu, tile, &classes[rows], &weights),
                );
            }
            Targets::Values(values) => {
                for (lane, value) in values[rows].iter().enumerate() {
                    let error = tile.classes[0][lane] - value;
                    tile.classes[0][lane] = weights[lane] * error;
                    tile.loss += 0.5 * weights[lane] * error * error;
                    tile.slopes[0][lane] += weights[lane] * error;
                    tile.curvatures[0][lane] += weights[lane];
                }
            }
        }
    }
}

#[inline(always)]
fn log_loss(cpu: Cpu, tile: &mut Tile, classes: &[u32], weights: &Lanes) {
    let (mut truths, mut own) = ([0.0; TILE], [0.0; TILE]);
    for (lane, &class) in classes.iter().enumerate() {
        (truths[lane], own[lane]) = (f64::from(class), tile.classes[class as usize][lane]);
    }
    let (tops, sums) = exp_down_lanes(cpu, &mut tile.classes, |scores| scores);
    let shares: Lanes = std::array::from_fn(|lane| sums[lane].recip());
    let by_class = tile.classes.iter_mut().zip(&mut tile.slopes).zip(&mut tile.curvatures);
    for (class, ((terms, slopes), curvatures)) in by_class.enumerate() {
        differentiate_class(class as f64, terms, slopes, curvatures, [&shares, &truths, weights]);
    }
    // Rows of equal weight share one logarithm. Each sum is from 1 to the number of classes.
    let mut loss = 0.0;
    for first in (0..classes.len()).step_by(16) {
        let lanes = first..classes.len().min(first + 16);
        let (sums, weights) = (&sums[lanes.clone()], &weights[lanes.clone()]);
        loss += lanes.zip(weights).map(|(lane, weight)| weight * (tops[lane] - own[lane])).sum::<f64>();
        loss += match weights.iter().all(|&weight| weight == weights[0]) {
            true => weights[0] * sums.iter().product::<f64>().ln(),
            false => sums.iter().zip(weights).map(|(sum, weight)| weight * sum.ln()).sum(),
        };
    }
    tile.loss += loss;
}

#[inline(always)]
fn differentiate_class(
    class: f64,
    terms: &mut Lanes,
    slopes: &mut Lanes,
    curvatures: &mut Lanes,
    [shares, truths, weights]: [&Lanes; 3],
) {
    for lane in 0..TILE {
        let probability = terms[lane] * shares[lane];
        terms[lane] = weights[lane] * (probability - if truths[lane] == class { 1.0 } else { 0.0 });
        slopes[lane] += terms[lane];
        curvatures[lane] += weights[lane] * probability * (1.0 - probability);
    }
}
