//! Logistic regression.

mod batch;
mod model;

use batch::LogisticSummary;
pub(crate) use batch::{GatherSummary, LogisticPoint};
pub use model::LogisticRegressionModel;
use woodhen_core::{
    ClassWeights, Classification, Classifier, ClassifierModel, Dataset, Monitor, Result, Source,
    check_dense_budget, settings,
    trial::{self, Trial},
};
use woodhen_kernels::scoring::Loss;

use super::{
    descent::{Descent, Solution},
    quasi_newton::Limits,
};
use crate::statistics::{check_spread, gather_from, require_fit};

/// What [`LogisticRegression`] charges for its weights `w`. Intercepts are always free.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Penalty {
    /// `|w|² / 2`, which keeps weights small.
    #[default]
    L2,
    /// The sum of their sizes, which makes many of them exactly zero.
    L1,
    /// This share, from 0 to 1, of the L1 penalty and the rest of the L2 penalty.
    ElasticNet(f64),
    /// Nothing, which gives the maximum-likelihood fit.
    None,
}

/// Multinomial logistic regression, on dense or sparse columns: it minimises `C` times the weighted sum
/// of the log losses, plus a [`Penalty`].
///
/// [`c`](Self::c) matters most. The solver needs no scaling, but the penalty treats all columns alike,
/// so standardise those in unrelated units.
///
/// Each iteration is one pass over the stored cells for each class, and a few dozen usually suffice.
/// Memory is a few dozen times the weights, and the columns' covariances if there are at most 2,048.
///
/// ```
/// use woodhen_core::{Classifier, ClassifierModel, Dataset};
/// use woodhen_supervised::linear::LogisticRegression;
///
/// let hours = Dataset::from_rows([[0.5], [1.0], [2.0], [3.0], [4.0], [5.0]])?;
/// let exams = hours.with_labels(["fail", "fail", "pass", "fail", "pass", "pass"])?;
/// let model = LogisticRegression::new().c(10.0).fit(&exams)?;
/// assert!(model.coefficients()[[0, 0]] > 0.0);
/// assert_eq!(model.predict(&Dataset::from_rows([[6.0]])?)?, ["pass"]);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Cox, "The regression analysis of binary sequences", 1958; Andrew and Gao, "Scalable training of
/// L1-regularized log-linear models", 2007.
#[derive(Clone, Debug, PartialEq)]
pub struct LogisticRegression {
    c: f64,
    penalty: Penalty,
    limits: Limits,
    class_weights: ClassWeights,
}

impl Default for LogisticRegression {
    fn default() -> Self {
        Self::new()
    }
}

impl LogisticRegression {
    /// With an L2 penalty and a `C` of 1.
    pub fn new() -> Self {
        let limits = Limits { tolerance: 1e-8, max_iter: 1000 };
        Self { c: 1.0, penalty: Penalty::L2, limits, class_weights: ClassWeights::Equal }
    }

    /// How much the loss counts against the penalty. A smaller `C` gives a simpler model.
    pub fn c(self, c: f64) -> Self {
        Self { c, ..self }
    }

    /// What the weights cost.
    pub fn penalty(self, penalty: Penalty) -> Self {
        Self { penalty, ..self }
    }

    /// Stops once the objective is estimated to be within this share of its least. The default is 1e-8.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { limits: Limits { tolerance, ..self.limits }, ..self }
    }

    /// Stops after this many iterations, with a note. The default is 1,000.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { limits: Limits { max_iter, ..self.limits }, ..self }
    }

    /// How much each class counts.
    pub fn class_weights(self, class_weights: impl Into<ClassWeights>) -> Self {
        Self { class_weights: class_weights.into(), ..self }
    }

    /// The strengths of the L1 and L2 terms against a loss of weight 1.
    fn strengths(&self) -> Result<(f64, f64)> {
        settings::positive("LogisticRegression::c", self.c)?;
        settings::require(self.c.is_normal(), "LogisticRegression::c", "at least 1e-307", self.c)?;
        settings::non_negative("LogisticRegression::tolerance", self.limits.tolerance)?;
        settings::at_least("LogisticRegression::max_iter", self.limits.max_iter, 1)?;
        let share = match self.penalty {
            Penalty::None => return Ok((0.0, 0.0)),
            Penalty::L2 => 0.0,
            Penalty::L1 => 1.0,
            Penalty::ElasticNet(share) => share,
        };
        settings::unit_interval("the share in Penalty::ElasticNet", share)?;
        Ok((share / self.c, (1.0 - share) / self.c))
    }

    /// Starts from `warm` if it holds a point, and leaves the solution there.
    fn solve(
        &self,
        summary: &LogisticSummary,
        warm: &mut Option<Vec<f64>>,
        monitor: &Monitor,
        mut loss: impl FnMut(LogisticPoint) -> Result<Loss>,
    ) -> Result<LogisticRegressionModel> {
        let ((l1, l2), LogisticSummary { inputs, classes, columns, sample }) = (self.strengths()?, summary);
        require_fit(summary.is_consistent())?;
        for (column, moment) in columns.iter().enumerate() {
            check_spread(moment, || inputs.names().get(column).into())?;
        }
        let (factors, priors) = classes.factors_and_priors(&self.class_weights)?;
        let n_outputs = model::n_outputs(classes.len());
        check_dense_budget(columns.len(), 4 * n_outputs, "use fewer columns or classes")?;
        let start = warm.take().unwrap_or_else(|| {
            let logs: Vec<f64> = priors.iter().map(|prior| prior.ln()).collect();
            let base = if n_outputs == 1 { logs[0] } else { logs.iter().sum::<f64>() / logs.len() as f64 };
            let offsets = logs[logs.len() - n_outputs..].iter().map(|log| log - base);
            std::iter::repeat_n(0.0, columns.len() * n_outputs).chain(offsets).collect()
        });
        // With one class there is nothing to learn.
        let tolerance = if classes.len() == 1 { f64::INFINITY } else { self.limits.tolerance };
        let limits =
            Limits { tolerance, max_iter: if classes.len() == 1 { 0 } else { self.limits.max_iter } };
        let descent = Descent {
            name: "logistic regression",
            columns,
            sample: sample.as_ref(),
            n_outputs,
            l1,
            l2,
            limits,
        };
        let Solution { model, point, iterations, notes } = descent.solve(start, monitor, |scores| {
            let (inputs, classes, factors) = (inputs.clone(), classes.names.clone(), factors.clone());
            let loss = loss(LogisticPoint { inputs, classes, factors, scores })?;
            require_fit(
                (loss.gradient.len(), loss.curvatures.len()) == ((columns.len() + 1) * n_outputs, n_outputs),
            )?;
            Ok(loss)
        })?;
        *warm = Some(point);
        Ok(LogisticRegressionModel {
            inputs: inputs.clone(),
            classes: classes.names.clone(),
            scores: model,
            iterations,
            notes,
        })
    }

    /// Fits candidates that differ only in `C`, each from the solution of the next smaller.
    fn path(candidates: &[&Self], data: &Dataset) -> Result<Vec<Result<LogisticRegressionModel>>> {
        let (summary, batch) = LogisticSummary::with_batch(data)?;
        let batch = batch.weighted(&summary.classes.factors_and_priors(&candidates[0].class_weights)?.0);
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        order.sort_by(|&a, &b| candidates[a].c.total_cmp(&candidates[b].c));
        let mut warm = None;
        let fit = |at: usize| {
            (at, candidates[at].solve(&summary, &mut warm, data.monitor(), |point| batch.loss(&point)))
        };
        let mut models: Vec<_> = order.into_iter().map(fit).collect();
        models.sort_by_key(|model| model.0);
        Ok(models.into_iter().map(|model| model.1).collect())
    }
}

impl Classifier for LogisticRegression {
    type Model = LogisticRegressionModel;

    fn fit(&self, data: &Dataset) -> Result<LogisticRegressionModel> {
        self.strengths()?;
        Self::path(&[self], data)?.remove(0)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<LogisticRegressionModel> {
        self.strengths()?;
        let summary = gather_from(source, GatherSummary {})?;
        let fit = |rows: &Source| self.solve(&summary, &mut None, source.monitor(), |point| rows.ask(point));
        Ok(source.labelled(fit)?.0)
    }

    fn try_each(candidates: &[&Self], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<Classification>>> {
        let judge = |model: Result<LogisticRegressionModel>| {
            model.and_then(|model| Trial::new(&model, test, model.classify(test)?))
        };
        let run = |group: &[&Self]| match Self::path(group, train) {
            Ok(models) => models.into_iter().map(judge).collect(),
            Err(error) => trial::all_failed(&error, group.len()),
        };
        trial::by_group(candidates, |a, b| (*a).clone().c(b.c) == **b, run)
    }
}
