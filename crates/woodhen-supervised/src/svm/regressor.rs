//! Support vector regression.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Matrix, Model, Note, Regressor, RegressorModel, Result, RowRegressor, Schema, Training,
    display::{number, write_notes},
    ndarray::ArrayView1,
    settings,
    trial::{self, Trial},
};
use woodhen_kernels::svm::Kernel;

use woodhen_kernels::moments::{Moment, Rows};

use super::{
    machines::Machines,
    options::{Options, Shape, Solved, shared_settings},
    problem::Problem,
    sharing,
};
use crate::saving::saved_whole;

/// Support vector regression: the flattest function that keeps most targets within a tube around it.
///
/// It minimises `½ |w|² + C Σ weight × max(0, |y - w·φ(x) - b| - ε)`, with the bias `b` unpenalised.
///
/// The setting that matters most is [`c`](Self::c). Like [`epsilon`](Self::epsilon) it is in the target's
/// units, so by default both follow the target's standard deviation. Standardise the columns first.
///
/// Time and memory are as for [`Svm`](super::Svm).
///
/// ```
/// use woodhen_core::{Dataset, Regressor, RegressorModel};
/// use woodhen_supervised::svm::Svr;
///
/// let data = Dataset::from_rows([[0.0], [1.0], [2.0]])?.with_target_values([1.0, 3.0, 5.0])?;
/// let model = Svr::linear().c(10.0).epsilon(0.5).fit(&data)?;
/// assert!((model.predict(&Dataset::from_rows([[3.0]])?)?[0] - 6.0).abs() < 1e-4);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
///
/// Smola and Schölkopf, "A tutorial on support vector regression", 2004.
#[derive(Clone, Debug, PartialEq)]
pub struct Svr {
    options: Options,
    epsilon: Option<f64>,
}

impl Svr {
    fn with(shape: Shape) -> Self {
        Self { options: Options::new(shape), epsilon: None }
    }

    shared_settings!();

    /// The size of error that costs nothing. The default is a tenth of the target's standard deviation.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// A model with a machine for each of `costs`.
    fn fit_costs(&self, costs: &[Option<f64>], data: &Dataset) -> Result<(SvrModel, Solved)> {
        self.options.check("Svr")?;
        settings::non_negative("Svr::epsilon", self.epsilon.unwrap_or(0.0))?;
        let Training { data: kept, inputs, target } = Training::numeric(data)?;
        let unit = Problem::unit(&Moment::of(&target, Rows::all().weighted(kept.weights())));
        let (costs, epsilon) =
            (Vec::from_iter(costs.iter().map(|c| c.unwrap_or(unit))), self.epsilon.unwrap_or(0.1 * unit));
        let solved = self
            .options
            .solve(&costs, &kept, 1, |_| Problem::regression(&target, kept.weights(), epsilon))?;
        let notes = sharing::notes(&solved.solutions);
        Ok((SvrModel { inputs, c: costs[0], epsilon, machines: Machines::new(&solved, data), notes }, solved))
    }

    /// Tries candidates that differ only in `C`, with one kernel for training and one for testing.
    fn try_costs(alike: &[&Self], train: &Dataset, test: &Dataset) -> Result<Vec<Trial<Vec<f64>>>> {
        let costs: Vec<Option<f64>> = alike.iter().map(|candidate| candidate.options.c).collect();
        let (stacked, solved) = alike[0].fit_costs(&costs, train)?;
        let values = stacked.predict(test)?;
        let prediction = |at: usize| values.iter().copied().skip(at).step_by(costs.len()).collect();
        sharing::trials(&stacked, &solved.solutions, test, (0..costs.len()).map(prediction).collect())
    }
}

impl Default for Svr {
    /// The RBF kernel.
    fn default() -> Self {
        Self::rbf()
    }
}

impl Regressor for Svr {
    type Model = SvrModel;

    fn fit(&self, data: &Dataset) -> Result<SvrModel> {
        self.fit_costs(&[self.options.c], data).map(|fitted| fitted.0)
    }

    fn try_each(candidates: &[&Self], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<Vec<f64>>>> {
        let alike = |a: &&Self, b: &&Self| a.options.shares_kernel(&b.options) && a.epsilon == b.epsilon;
        trial::by_group(candidates, alike, |alike| {
            sharing::together_or_apart(alike, |alike| Self::try_costs(alike, train, test))
        })
    }
}

/// A fitted [`Svr`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct SvrModel {
    inputs: Schema,
    c: f64,
    epsilon: f64,
    machines: Machines,
    notes: Vec<Note>,
}

impl SvrModel {
    /// The kernel, with the gamma that was used, or `None` if the model is linear.
    pub fn kernel(&self) -> Option<Kernel> {
        self.machines.kernel()
    }

    /// The ascending positions, in the table given to `fit`, of the rows on or outside the tube.
    pub fn support_rows(&self) -> &[usize] {
        &self.machines.support_rows
    }

    /// The cells of the [`support_rows`](Self::support_rows). A linear model keeps no copy of them.
    pub fn support_vectors(&self) -> Option<&Matrix> {
        self.machines.expansion().map(|expansion| expansion.1)
    }

    /// The signed multiplier of each of the [`support_vectors`](Self::support_vectors).
    pub fn dual_coefficients(&self) -> Option<&[f64]> {
        self.machines.expansion().map(|expansion| expansion.2.values())
    }

    /// If the model is linear, the weight of each input.
    pub fn coefficients(&self) -> Option<ArrayView1<'_, f64>> {
        self.machines.weights()?.to_slice().map(Into::into)
    }

    /// The constant term. LIBSVM's `rho` is its negative.
    #[doc(alias = "bias")]
    pub fn intercept(&self) -> f64 {
        self.machines.biases[0]
    }

    /// The optimal objective. LIBSVM prints its negative.
    pub fn objective(&self) -> f64 {
        self.machines.objectives[0]
    }

    fn is_consistent(&self) -> bool {
        self.machines.is_consistent(1, self.inputs.n_columns())
    }
}

impl RegressorModel for SvrModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.machines.values(&self.inputs, data)
    }

    fn row_regressor(&self) -> RowRegressor<'_> {
        let (mut routine, mut value) = (self.machines.row_routine(), [0.0]);
        Box::new(move |row| routine(row, &mut value).map(|()| value[0]))
    }
}

saved_whole!(SvrModel, regressor, "woodhen.svr");

impl fmt::Display for SvrModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Support vector regression: C {}, epsilon {}, ", number(self.c), number(self.epsilon))?;
        self.machines.describe(
            f,
            &self.inputs,
            &[self.inputs.target_name().unwrap_or("target").to_owned()],
        )?;
        write_notes(f, &self.notes())
    }
}
