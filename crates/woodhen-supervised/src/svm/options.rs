//! The settings that classification and regression share, and the choice of solver.

use rayon::prelude::*;
use woodhen_core::{Dataset, Error, Matrix, Result, check_dense_budget, settings};
use woodhen_kernels::{
    moments::{Moments, Rows},
    svm::Kernel,
};

use super::{
    kernel, linear,
    problem::{Meter, Problem, Solution},
};

pub(super) const MAX_DEGREE: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Linear,
    Rbf,
    Polynomial(u32),
    Sigmoid,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Options {
    pub shape: Shape,
    pub c: Option<f64>,
    pub gamma: Option<f64>,
    pub coef0: f64,
    pub tolerance: f64,
    pub cache_megabytes: usize,
    pub max_iter: Option<usize>,
}

/// The solutions of every problem at every `C`, those of the first `C` first.
pub(super) struct Solved {
    pub matrix: Matrix,
    pub kernel: Option<Kernel>,
    pub solutions: Vec<Solution>,
}

impl Options {
    pub fn new(shape: Shape) -> Self {
        Self {
            shape,
            c: None,
            gamma: None,
            coef0: 0.0,
            tolerance: 1e-3,
            cache_megabytes: 500,
            max_iter: None,
        }
    }

    pub fn check(&self, owner: &str) -> Result<()> {
        settings::positive(&format!("{owner}::c"), self.c.unwrap_or(1.0))?;
        settings::positive(&format!("{owner}::gamma"), self.gamma.unwrap_or(1.0))?;
        settings::finite(&format!("{owner}::coef0"), self.coef0)?;
        settings::proper_share(&format!("{owner}::tolerance"), self.tolerance)?;
        settings::at_least(&format!("{owner}::max_iter"), self.max_iter.unwrap_or(1), 1)?;
        match self.shape {
            Shape::Polynomial(degree) => settings::between(
                &format!("the degree of {owner}::polynomial"),
                degree as usize,
                1,
                MAX_DEGREE as usize,
            ),
            _ => Ok(()),
        }
    }

    /// Whether both are valid and use a kernel, and only `C` tells them apart.
    pub fn shares_kernel(&self, other: &Self) -> bool {
        let is_valid = |options: &Self| options.check("").is_ok();
        self.shape != Shape::Linear
            && Self { c: other.c, ..*self } == *other
            && is_valid(self)
            && is_valid(other)
    }

    /// Solves `count` problems on the rows of `data`, for each of `costs` in place of `C`.
    pub fn solve(
        &self,
        costs: &[f64],
        data: &Dataset,
        count: usize,
        problem: impl Fn(usize) -> Problem + Sync,
    ) -> Result<Solved> {
        let matrix = data.finite_matrix()?;
        let vectors = if self.shape == Shape::Linear { count.max(8) } else { 8 };
        check_dense_budget(vectors, matrix.n_columns(), "select fewer columns")?;
        let task = data.monitor().task("support vector machine", count * costs.len() * Meter::UNITS);
        let (kernel, paths): (_, Result<Vec<Vec<Solution>>>) = if self.shape == Shape::Linear {
            let solver = linear::Solver::new(self, &matrix, &task);
            let path = |problem: Problem| costs.iter().map(|&c| solver.solve(&problem, c)).collect();
            (None, (0..count).into_par_iter().map(&problem).map(path).collect())
        } else {
            let cache = (self.cache_megabytes as f64 * 1e6).min(8.0 * (matrix.n_rows() as f64).powi(2));
            data.monitor().check_memory("the kernel's cache", cache, "lower `cache_megabytes`")?;
            let moments = Moments::watched(&matrix, Rows::all().weighted(data.weights()), data.monitor())?;
            let kernel = self.kernel(&moments)?;
            let solver = kernel::Solver::new(self, kernel, &matrix, &moments.means(), count, &task)?;
            (Some(kernel), (0..count).into_par_iter().map(|at| solver.solve(&problem(at), costs)).collect())
        };
        let (mut paths, mut solutions) =
            (paths?.into_iter().map(Vec::into_iter).collect::<Vec<_>>(), Vec::new());
        costs.iter().for_each(|_| solutions.extend(paths.iter_mut().filter_map(Iterator::next)));
        let is_finite = |solution: &Solution| {
            solution
                .weights
                .iter()
                .chain([&solution.bias, &solution.objective])
                .all(|value| value.is_finite())
        };
        match solutions.iter().all(is_finite) {
            true => Ok(Solved { matrix, kernel, solutions }),
            false => Err(overflow()),
        }
    }

    fn kernel(&self, moments: &Moments) -> Result<Kernel> {
        // The automatic gamma makes the kernel's argument about 1 for typical rows.
        let mut size: f64 = moments.iter().map(|column| column.variance()).sum();
        if self.shape != Shape::Rbf {
            size += moments.iter().map(|column| column.mean() * column.mean()).sum::<f64>();
        }
        let (gamma, coef0) = (self.gamma.unwrap_or(if size == 0.0 { 1.0 } else { size.recip() }), self.coef0);
        match self.shape {
            _ if !(gamma > 0.0 && gamma.is_finite()) => Err(overflow()),
            Shape::Polynomial(degree) => Ok(Kernel::Polynomial { gamma, coef0, degree }),
            Shape::Sigmoid => Ok(Kernel::Sigmoid { gamma, coef0 }),
            Shape::Rbf | Shape::Linear => Ok(Kernel::Rbf { gamma }),
        }
    }
}

pub(super) fn overflow() -> Error {
    Error::data(
        "the support vector machine's arithmetic overflowed; add a `Standardize` step, or lower `c` or `gamma`",
    )
}

/// The constructors and builder methods of a type with the field `options` and a function `with`.
macro_rules! shared_settings {
    () => {
        /// No kernel: a plane, fitted by a solver that scales to millions of dense or sparse rows.
        pub fn linear() -> Self {
            Self::with(Shape::Linear)
        }

        /// The Gaussian kernel, `exp(-gamma |x - z|²)`. Try this one first.
        pub fn rbf() -> Self {
            Self::with(Shape::Rbf)
        }

        /// The kernel `(gamma x·z + coef0)^degree`, for a degree from 1 to 32.
        pub fn polynomial(degree: u32) -> Self {
            Self::with(Shape::Polynomial(degree))
        }

        /// The kernel `tanh(gamma x·z + coef0)`. Its problem need not be convex, so the fit may be a
        /// local optimum.
        pub fn sigmoid() -> Self {
            Self::with(Shape::Sigmoid)
        }

        /// The cost of a unit of error on a row of weight 1. Higher fits the training rows more closely.
        /// The default is 1 to classify, and the target's standard deviation to regress.
        pub fn c(mut self, c: f64) -> Self {
            self.options.c = Some(c);
            self
        }

        /// The kernel's factor; higher makes a more wrinkled function. By default it is 1 over the sum of
        /// the columns' variances for the RBF kernel, and over the mean of `|x|²` for the others.
        pub fn gamma(mut self, gamma: f64) -> Self {
            self.options.gamma = Some(gamma);
            self
        }

        /// The constant in the polynomial and sigmoid kernels. The default is 0.
        pub fn coef0(mut self, coef0: f64) -> Self {
            self.options.coef0 = coef0;
            self
        }

        /// When to stop. With a kernel it bounds how far two rows may violate the conditions for an
        /// optimum, as in LIBSVM. Without one it bounds the duality gap as a share of the objective. The
        /// default is 0.001.
        pub fn tolerance(mut self, tolerance: f64) -> Self {
            self.options.tolerance = tolerance;
            self
        }

        /// The most memory that one fit spends on remembering kernel values, in millions of bytes. The
        /// default is 500.
        pub fn cache_megabytes(mut self, megabytes: usize) -> Self {
            self.options.cache_megabytes = megabytes;
            self
        }

        /// The limit after which a solver gives up and leaves a note. With a kernel an iteration moves two
        /// multipliers, and the default is 100 for each row and at least ten million. Without one it is
        /// a pass over the rows, and the default is 1,000.
        pub fn max_iter(mut self, iterations: usize) -> Self {
            self.options.max_iter = Some(iterations);
            self
        }
    };
}
pub(super) use shared_settings;
