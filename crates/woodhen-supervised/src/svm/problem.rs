//! The one problem behind classification and regression, with or without a kernel.
//!
//! Maximise `t·β - ε |β|₁ - ½ βᵀKβ` with `Σ β = 0` and each `β` within its limits. To classify, a target
//! `t` is ±1, `ε` is 0, and `β` lies between 0 and `t` times the row's cost. To regress, `β` lies within
//! the row's cost on either side of 0. A row's cost is `C` times its weight.

use woodhen_core::{Result, Task};
use woodhen_kernels::{
    moments::{Moment, Rows},
    svm::Limits,
    weights::RowWeights,
};

pub(super) struct Problem {
    /// The rows of the training matrix that take part.
    pub rows: Vec<usize>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
    pub epsilon: f64,
    /// What was taken from each target.
    pub offset: f64,
    /// The typical size of a target.
    pub scale: f64,
    pub classifies: bool,
}

impl Problem {
    pub fn classification(
        rows: Vec<usize>,
        weights: Option<&[f64]>,
        is_positive: impl Fn(usize) -> bool,
    ) -> Self {
        let targets = rows.iter().map(|&row| if is_positive(row) { 1.0 } else { -1.0 }).collect();
        let weights = rows.iter().map(|&row| weights.of_row(row)).collect();
        Self { rows, targets, weights, epsilon: 0.0, offset: 0.0, scale: 1.0, classifies: true }
    }

    pub fn regression(targets: &[f64], weights: Option<&[f64]>, epsilon: f64) -> Self {
        let moment = Moment::of(targets, Rows::all().weighted(weights));
        Self {
            rows: (0..targets.len()).collect(),
            targets: targets.iter().map(|target| target - moment.mean()).collect(),
            weights: weights.written_out(targets.len()),
            epsilon,
            offset: moment.mean(),
            scale: Self::unit(&moment),
            classifies: false,
        }
    }

    /// The typical size of a numeric target.
    pub fn unit(target: &Moment) -> f64 {
        if target.variance() == 0.0 { 1.0 } else { target.variance().sqrt() }
    }

    /// The starting point, where every multiplier is zero.
    pub fn start(&self, c: f64) -> Dual {
        let limits = |(&target, weight): (&f64, &f64)| Limits {
            lower: if self.classifies && target > 0.0 { 0.0 } else { -c * weight },
            upper: if self.classifies && target < 0.0 { 0.0 } else { c * weight },
        };
        Dual {
            limits: self.targets.iter().zip(&self.weights).map(limits).collect(),
            multipliers: vec![0.0; self.rows.len()],
            residuals: self.targets.clone(),
            epsilon: self.epsilon,
        }
    }

    /// Each row whose multiplier is not zero, with that multiplier.
    pub fn support(&self, dual: &Dual) -> Vec<(usize, f64)> {
        self.rows.iter().copied().zip(dual.multipliers.iter().copied()).filter(|term| term.1 != 0.0).collect()
    }
}

/// A solver's position. A residual is a target less the decision function, without the bias.
pub(super) struct Dual {
    pub limits: Vec<Limits>,
    pub multipliers: Vec<f64>,
    pub residuals: Vec<f64>,
    pub epsilon: f64,
}

impl Dual {
    pub fn len(&self) -> usize {
        self.multipliers.len()
    }

    pub fn is_free(&self, at: usize) -> bool {
        self.limits[at].is_free(self.multipliers[at])
    }

    /// The objective's slopes just above and just below one multiplier, infinite at its limits.
    #[inline]
    pub fn slopes(&self, at: usize) -> (f64, f64) {
        let (limits, multiplier, residual) = (self.limits[at], self.multipliers[at], self.residuals[at]);
        (residual + limits.above(multiplier, self.epsilon), residual + limits.below(multiplier, self.epsilon))
    }

    /// The greatest slope above a multiplier and the least below one. At the optimum the first is no
    /// greater than the second, and the bias lies between them.
    pub fn extremes(&self) -> (f64, f64) {
        (0..self.len()).map(|at| self.slopes(at)).fold(
            (f64::NEG_INFINITY, f64::INFINITY),
            |(top, bottom), (above, below)| {
                (if above > top { above } else { top }, if below < bottom { below } else { bottom })
            },
        )
    }

    /// The bias that puts the free rows on the margin. With none, the middle of the optimal interval.
    pub fn bias(&self) -> f64 {
        let free = (0..self.len()).filter(|&at| self.is_free(at));
        match free.fold((0.0, 0_usize), |(sum, count), at| (sum + self.slopes(at).0, count + 1)) {
            (_, 0) => {
                let (top, bottom) = self.extremes();
                top.midpoint(bottom)
            }
            (sum, count) => sum / count as f64,
        }
    }

    pub fn select(&self, positions: &[usize]) -> Self {
        Self {
            limits: positions.iter().map(|&at| self.limits[at]).collect(),
            multipliers: positions.iter().map(|&at| self.multipliers[at]).collect(),
            residuals: positions.iter().map(|&at| self.residuals[at]).collect(),
            epsilon: self.epsilon,
        }
    }
}

/// One fitted decision function.
pub(super) struct Solution {
    /// The support vectors' rows in the training matrix, with their multipliers.
    pub support: Vec<(usize, f64)>,
    /// Empty with a kernel.
    pub weights: Vec<f64>,
    pub bias: f64,
    pub objective: f64,
    /// What turns a decision value into log odds, when classifying.
    pub slope: f64,
    /// The iterations that the solver ran, if it did not converge.
    pub gave_up_after: Option<usize>,
}

/// Reports one solver's progress, by how many of the digits that it needs it has.
pub(super) struct Meter<'a> {
    task: &'a Task,
    reported: usize,
}

impl<'a> Meter<'a> {
    /// The units of one solve.
    pub const UNITS: usize = 100;

    pub fn new(task: &'a Task) -> Self {
        Self { task, reported: 0 }
    }

    /// Both arguments are shares of the error at the start. It fails if the fit was cancelled.
    pub fn report(&mut self, error: f64, aim: f64) -> Result<()> {
        let done = ((error.ln() / aim.ln() * Self::UNITS as f64) as usize).clamp(self.reported, Self::UNITS);
        self.task.advance(done - std::mem::replace(&mut self.reported, done))
    }

    pub fn finish(self) -> Result<()> {
        self.task.advance(Self::UNITS - self.reported)
    }
}
