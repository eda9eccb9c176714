//! Least squares, ridge and lasso.

use rayon::prelude::*;
use woodhen_core::{
    Dataset, Folds, Matrix, Monitor, Regressor, Result, Source, Training,
    role::Regress,
    settings,
    trial::{self, Sink, Trial},
};
use woodhen_kernels::{
    moments::{Moment, Moments, Rows},
    scoring::{Affine, Loss, Targets},
};

use super::{
    GatherRegression, LinearModel, RegressionStatistics, conjugate, descent::Descent, leave_one_out,
    normal_equations::check_spreads, quasi_newton::Limits, working_set,
};
use crate::statistics::{self, Incremental, Origin, check_cells};

const LIMITS: Limits = Limits { tolerance: 1e-12, max_iter: 10_000 };

/// Ordinary least squares: it minimises the weighted sum of squared errors.
///
/// It has no settings. If some columns determine others, it gives the solution of least size on
/// standardised columns, with a note.
///
/// For `n` rows and `d` columns, fitting takes `n d² + d³` time and `d²` memory, and can go batch by
/// batch through [`Incremental`]. Past 2,048 dense or 512 sparse columns, `fit` iterates over the cells
/// instead. Leave-one-out validation costs about two fits.
///
/// ```
/// use woodhen_core::{Dataset, Regressor};
/// use woodhen_supervised::linear::LeastSquares;
///
/// let data = Dataset::from_rows([[0.0], [1.0], [2.0]])?.with_target_values([1.0, 3.0, 5.0])?;
/// let line = LeastSquares::new().fit(&data)?;
/// assert!((line.coefficients()[0] - 2.0).abs() < 1e-12 && (line.intercept() - 1.0).abs() < 1e-12);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Legendre, "Nouvelles méthodes pour la détermination des orbites des comètes", 1805.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LeastSquares;

impl LeastSquares {
    /// Least squares with an intercept.
    pub fn new() -> Self {
        Self
    }

    fn problem(&self) -> Result<Problem> {
        Ok(Problem::Ridge(0.0))
    }
}

/// Ridge regression: it minimises the weighted sum of squared errors plus `alpha |w|²`.
///
/// `alpha` is the one setting, and treats all columns alike, so standardise those in unrelated units.
/// The cost is that of [`LeastSquares`], and a search over `alpha` reads the rows once.
///
/// ```
/// use woodhen_core::{Dataset, Regressor};
/// use woodhen_supervised::linear::Ridge;
///
/// let data = Dataset::from_rows([[0.0], [1.0], [2.0]])?.with_target_values([1.0, 3.0, 5.0])?;
/// assert!((Ridge::new(2.0).fit(&data)?.coefficients()[0] - 1.0).abs() < 1e-12);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Hoerl and Kennard, "Ridge regression: biased estimation for nonorthogonal problems", 1970.
#[derive(Clone, Debug, PartialEq)]
pub struct Ridge {
    alpha: f64,
}

impl Ridge {
    /// With a penalty of this strength.
    pub fn new(alpha: f64) -> Self {
        Self { alpha }
    }

    fn problem(&self) -> Result<Problem> {
        settings::non_negative("the alpha of Ridge", self.alpha).map(|()| Problem::Ridge(self.alpha))
    }
}

/// The lasso: it minimises half the weighted mean squared error plus `alpha` times the sum of the
/// weights' sizes, which makes many of them exactly zero.
///
/// `alpha` matters most, and treats all columns alike, so standardise those in unrelated units. The cost
/// is that of [`LeastSquares`], with sweeps of `d²` in place of `d³`, and a search reads the rows once.
///
/// ```
/// use woodhen_core::{Dataset, Regressor};
/// use woodhen_supervised::linear::Lasso;
///
/// let rows = Dataset::from_rows([[0.0, 1.0], [1.0, 0.0], [2.0, 1.0], [3.0, 0.0]])?;
/// let model = Lasso::new(0.5).fit(&rows.with_target_values([0.1, 2.0, 4.1, 6.0])?)?;
/// assert!(model.coefficients()[0] > 1.0 && model.coefficients()[1] == 0.0);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Tibshirani, "Regression shrinkage and selection via the lasso", 1996; Friedman, Hastie and
/// Tibshirani, "Regularization paths for generalized linear models via coordinate descent", 2010.
#[derive(Clone, Debug, PartialEq)]
pub struct Lasso {
    alpha: f64,
    l1_ratio: f64,
    limits: Limits,
}

impl Lasso {
    /// With a penalty of this strength.
    pub fn new(alpha: f64) -> Self {
        Self { alpha, l1_ratio: 1.0, limits: LIMITS }
    }

    /// Makes it the elastic net, with this share of the penalty on the sizes and the rest on `|w|² / 2`.
    pub fn l1_ratio(self, l1_ratio: f64) -> Self {
        Self { l1_ratio, ..self }
    }

    /// Stops within this share of the target's variance of the least objective. The default is 1e-12.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { limits: Limits { tolerance, ..self.limits }, ..self }
    }

    /// Stops after this many iterations, with a note. The default is 10,000.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { limits: Limits { max_iter, ..self.limits }, ..self }
    }

    fn problem(&self) -> Result<Problem> {
        settings::positive("the alpha of Lasso", self.alpha)?;
        settings::share("Lasso::l1_ratio", self.l1_ratio)?;
        settings::non_negative("Lasso::tolerance", self.limits.tolerance)?;
        settings::at_least("Lasso::max_iter", self.limits.max_iter, 1)?;
        Ok(Problem::Lasso {
            l1: self.alpha * self.l1_ratio,
            l2: self.alpha * (1.0 - self.l1_ratio),
            limits: self.limits,
        })
    }
}

#[derive(Clone, Copy)]
enum Problem {
    Ridge(f64),
    /// The strengths are for rows that weigh 1 together.
    Lasso {
        l1: f64,
        l2: f64,
        limits: Limits,
    },
}

/// Whether the covariances cost more than iterating over the cells would.
fn is_wide(data: &Dataset) -> bool {
    data.n_columns() > if data.is_sparse() { 512 } else { 2048 }
}

impl Problem {
    fn solve(self, statistics: &RegressionStatistics, monitor: &Monitor) -> Result<LinearModel> {
        statistics.check()?;
        match self {
            Self::Ridge(l2) => Ok(statistics.ridge(l2, monitor)?.0),
            Self::Lasso { l1, l2, limits } => {
                statistics.lasso(l1 * statistics.weight(), l2 * statistics.weight(), limits, monitor)
            }
        }
    }

    fn descend(self, data: &Dataset) -> Result<LinearModel> {
        let Training { data, inputs, mut target } = Training::numeric(data)?;
        let (matrix, rows) = (data.matrix()?, Rows::all().weighted(data.weights()));
        let (columns, spread) = (Moments::watched(&matrix, rows, data.monitor())?, Moment::of(&target, rows));
        check_cells(&data, &matrix, [&columns])?;
        check_spreads(&inputs, columns.iter().chain([&spread]))?;
        target.iter_mut().for_each(|value| *value = spread.deviation(*value));
        let (mut weights, notes) = match self {
            Self::Ridge(l2) => conjugate::ridge(&data, &matrix, &columns, &target, l2, LIMITS)?,
            Self::Lasso { l1, l2, limits } => {
                let (l1, l2) = (l1 * spread.weight(), l2 * spread.weight());
                let descent =
                    Descent { name: "lasso", columns: &columns, sample: None, n_outputs: 1, l1, l2, limits };
                let loss = |model: &Affine, matrix: &Matrix| {
                    Ok(Loss::of(model, matrix, Targets::Values(&target), data.weights(), data.monitor())?)
                };
                if data.is_sparse() {
                    let start = vec![0.0; columns.len() + 1];
                    let solution = descent.solve(start, data.monitor(), |model| loss(&model, &matrix))?;
                    (solution.point, solution.notes)
                } else {
                    working_set::solve(&descent, &data, &matrix, loss)?
                }
            }
        };
        weights.truncate(columns.len());
        Ok(LinearModel { inputs, function: Origin::of(&columns).affine(weights, vec![spread.mean()]), notes })
    }
}

/// Validates ridge `penalties`, one for each candidate, by the leave-one-out formula if it applies.
fn try_leaving_one_out<L: Regressor>(
    candidates: &[&L],
    penalties: &[f64],
    folds: &Folds,
    sink: &Sink<'_, Vec<f64>>,
) -> Option<()> {
    let statistics = RegressionStatistics::of(folds.data()).ok()?;
    let all: Result<Vec<_>> =
        penalties.par_iter().map(|&l2| leave_one_out::trials(folds, &statistics, l2)).collect();
    for (candidate, trials) in all.ok()?.into_iter().enumerate() {
        trials.into_par_iter().enumerate().for_each(|(split, trial)| {
            let refit = || {
                let (train, test) = folds.tables(split)?;
                L::try_each(&candidates[candidate..=candidate], &train, &test).remove(0)
            };
            sink(split, candidate, trial.map_or_else(refit, Ok));
        });
    }
    Some(())
}

macro_rules! impl_regressor {
    ($($settings:ty),*) => {$(
        impl Incremental for $settings {
            type Statistics = RegressionStatistics;
            type Finished = LinearModel;

            fn gather(&self, batch: &Dataset) -> Result<RegressionStatistics> {
                RegressionStatistics::of(batch)
            }

            fn gather_in_passes(&self, source: &Source) -> Result<RegressionStatistics> {
                statistics::gather_from(source, GatherRegression {})
            }

            fn finish(&self, statistics: &RegressionStatistics) -> Result<LinearModel> {
                self.finish_watched(statistics, &Monitor::new())
            }

            fn finish_watched(&self, statistics: &RegressionStatistics, monitor: &Monitor) -> Result<LinearModel> {
                self.problem()?.solve(statistics, monitor)
            }

            fn gathers_like(&self, _: &Self) -> bool {
                true
            }
        }

        impl Regressor for $settings {
            type Model = LinearModel;

            fn fit(&self, data: &Dataset) -> Result<LinearModel> {
                let problem = self.problem()?;
                if is_wide(data) { problem.descend(data) } else { problem.solve(&self.gather(data)?, data.monitor()) }
            }

            fn fit_in_passes(&self, source: &Source) -> Result<LinearModel> {
                self.problem()?.solve(&self.gather_in_passes(source)?, source.monitor())
            }

            fn try_each(candidates: &[&Self], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<Vec<f64>>>> {
                match is_wide(train) {
                    true => trial::fit_each::<Regress, _>(candidates, train, test),
                    false => statistics::try_each::<Regress, _>(candidates, train, test),
                }
            }

            fn try_folds(candidates: &[&Self], folds: &Folds, sink: &Sink<'_, Vec<f64>>) {
                try_folds(candidates, candidates.iter().map(|candidate| candidate.problem()), folds, sink);
            }
        }
    )*};
}
impl_regressor!(LeastSquares, Ridge, Lasso);

fn try_folds<L: Regressor + Incremental<Finished = LinearModel>>(
    candidates: &[&L],
    problems: impl Iterator<Item = Result<Problem>>,
    folds: &Folds,
    sink: &Sink<'_, Vec<f64>>,
) {
    if is_wide(folds.data()) {
        return trial::fold_by_fold::<Regress, _>(candidates, folds, sink);
    }
    let penalty = |problem| if let Ok(Problem::Ridge(l2)) = problem { Some(l2) } else { None };
    let penalties =
        problems.map(penalty).collect::<Option<Vec<_>>>().filter(|_| leave_one_out::applies(folds));
    if penalties.and_then(|penalties| try_leaving_one_out(candidates, &penalties, folds, sink)).is_none() {
        statistics::try_folds::<Regress, _>(candidates, folds, sink);
    }
}
