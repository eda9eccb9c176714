//! A fitted mixture.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Assigner, Assignments, ClassScores, ClusterModel, Dataset, Dense, Error, Loadable, Model,
    Monitor, Note, Registry, Result, RowAssigner, Saved, Schema, Training, check_dense_budget,
    display::{self, counted, number},
    ndarray::Array2,
};
use woodhen_kernels::cluster::Mixture;

use super::{Covariance, Covariances, DENSE_CURE, Parameters, Run, mixture};
use crate::{Profile, rows::Skipped};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    inputs: Schema,
    parameters: Parameters,
    assignments: Assignments,
    profile: Profile,
    log_likelihood: f64,
    total_weight: f64,
    iterations: usize,
    converged: bool,
}

/// A fitted [`GaussianMixture`](super::GaussianMixture). A row's cluster is its likeliest component.
#[derive(Clone, Debug)]
pub struct GaussianMixtureModel {
    state: State,
    mixture: Mixture,
}

/// Each row's log density and likeliest component.
fn likeliest(mixture: &Mixture, data: &Dataset, rows: &Dense) -> Result<Vec<(f64, u32)>> {
    let mut found = vec![(0.0, 0); rows.n_rows()];
    mixture.describe(rows, &mut found, 1, data.monitor(), |density, shares, out| {
        out[0] = (density, ClassScores::top(shares) as u32);
    })?;
    found
        .iter()
        .position(|(density, _)| !density.is_finite())
        .map_or(Ok(found), |row| Err(too_far(&data.describe_row(row))))
}

fn too_far(row: &str) -> Error {
    Error::data(format!("{row} is too far from every component to be placed; correct it"))
}

impl GaussianMixtureModel {
    pub(super) fn new(training: &Training, skipped: &Skipped, rows: &Dense, run: Run) -> Result<Self> {
        let (Run { parameters, iterations, converged }, data) = (run, &training.data);
        let mixture = mixture(&parameters, data.monitor())?;
        let (densities, clusters): (Vec<f64>, Vec<u32>) =
            likeliest(&mixture, data, rows)?.into_iter().unzip();
        let weight = |row: usize| data.weight(row);
        let state = State {
            inputs: training.inputs.clone(),
            assignments: skipped.spread(&clusters),
            profile: Profile::of_sizes(&clusters, data.weights())
                .with_means(&training.inputs, &means(&parameters)),
            log_likelihood: densities.iter().enumerate().map(|(row, density)| weight(row) * density).sum(),
            total_weight: (0..clusters.len()).map(weight).sum(),
            parameters,
            iterations,
            converged,
        };
        Ok(Self { state, mixture })
    }

    /// Each component's share of the whole.
    pub fn weights(&self) -> &[f64] {
        &self.state.parameters.weights
    }

    /// A row for each component.
    pub fn means(&self) -> Array2<f64> {
        let shape = (self.weights().len(), self.inputs().n_columns());
        Array2::from_shape_vec(shape, means(&self.state.parameters)).expect("a mean for each component")
    }

    /// A whole matrix for each component, whatever the [`Covariance`].
    pub fn covariances(&self) -> Covariances<'_> {
        Covariances(&self.state.parameters)
    }

    /// The variance of each column, with a row for each component.
    pub fn variances(&self) -> Array2<f64> {
        let (Parameters { covariance, spreads, .. }, width) =
            (&self.state.parameters, self.inputs().n_columns());
        Array2::from_shape_fn((self.weights().len(), width), |(component, column)| {
            spreads[component * covariance.stored(width) + column * covariance.diagonal_step(width)]
        })
    }

    /// The probability that each row came from each component.
    pub fn memberships(&self, data: &Dataset) -> Result<Array2<f64>> {
        let (data, count) = (self.inputs().align(data)?, self.weights().len());
        check_dense_budget(data.n_rows(), count, "ask for fewer rows at a time")?;
        let (rows, mut shares) = (data.finite_dense(DENSE_CURE)?, vec![0.0; data.n_rows() * count]);
        self.mixture.describe(&rows, &mut shares, count, data.monitor(), |_, shares, out| {
            out.copy_from_slice(shares);
        })?;
        match shares.iter().position(|share| share.is_nan()) {
            Some(at) => Err(too_far(&data.describe_row(at / count))),
            None => Ok(Array2::from_shape_vec((rows.n_rows(), count), shares).expect("a share for each")),
        }
    }

    /// The logarithm of the mixture's density at each row. A low value marks an unusual row.
    pub fn log_densities(&self, data: &Dataset) -> Result<Vec<f64>> {
        Ok(self.place(data)?.into_iter().map(|(density, _)| density).collect())
    }

    /// The weighted sum of the training rows' log densities.
    pub fn log_likelihood(&self) -> f64 {
        self.state.log_likelihood
    }

    /// The Bayesian information criterion, with the total weight as the number of rows. Lower is better.
    pub fn bic(&self) -> f64 {
        self.n_parameters() as f64 * self.state.total_weight.ln() - 2.0 * self.log_likelihood()
    }

    /// Akaike's information criterion. Lower is better.
    pub fn aic(&self) -> f64 {
        2.0 * (self.n_parameters() as f64 - self.log_likelihood())
    }

    /// How many numbers were free to vary.
    pub fn n_parameters(&self) -> usize {
        self.state.parameters.n_free()
    }

    /// The iterations that the best start ran.
    pub fn iterations(&self) -> usize {
        self.state.iterations
    }

    /// Whether it stopped before its limit of iterations.
    pub fn converged(&self) -> bool {
        self.state.converged
    }

    /// Each cluster's size, with its component's mean.
    pub fn profile(&self) -> &Profile {
        &self.state.profile
    }

    fn place(&self, data: &Dataset) -> Result<Vec<(f64, u32)>> {
        let data = self.inputs().align(data)?;
        likeliest(&self.mixture, &data, &data.finite_dense(DENSE_CURE)?)
    }
}

fn means(parameters: &Parameters) -> Vec<f64> {
    parameters
        .offsets
        .iter()
        .zip(parameters.origin.iter().cycle())
        .map(|(offset, origin)| origin + offset)
        .collect()
}

impl Model for GaussianMixtureModel {
    fn inputs(&self) -> &Schema {
        &self.state.inputs
    }

    fn own_notes(&self) -> Vec<Note> {
        let unfinished = (!self.converged()).then(|| Note::NotConverged {
            model: "the Gaussian mixture".into(),
            iterations: self.iterations(),
            cure: "raise `max_iter` or `tolerance`".into(),
        });
        let empty = self.weights().iter().filter(|&&weight| weight == 0.0).count();
        let empty = (empty > 0)
            .then(|| Note::Other(format!("{} had no rows; use fewer", counted(empty, "component"))));
        unfinished.into_iter().chain(empty).collect()
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, &self.state)
    }
}

impl ClusterModel for GaussianMixtureModel {
    fn assignments(&self) -> &Assignments {
        &self.state.assignments
    }

    fn try_assign(&self, data: &Dataset) -> Result<Assignments> {
        Ok(self.place(data)?.into_iter().map(|(_, cluster)| cluster as usize).collect())
    }

    fn row_assigner(&self) -> RowAssigner<'_> {
        let (mut describe, mut shares) = (self.mixture.row_describer(), vec![0.0; self.weights().len()]);
        Box::new(move |row| match describe(row.finite_numbers()?, &mut shares).is_finite() {
            true => Ok(Some(ClassScores::top(&shares))),
            false => Err(too_far("the row")),
        })
    }
}

impl Assigner for GaussianMixtureModel {}

impl Loadable for GaussianMixtureModel {
    const TAG: &'static str = "woodhen.gaussian_mixture";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let state: State = saved.state()?;
        saved.require(
            state.parameters.has_shape(state.inputs.n_columns()),
            "a mean and covariance for each weight",
        )?;
        let mixture = state
            .parameters
            .mixture(&Monitor::new())?
            .ok_or_else(|| Error::damaged("a covariance is singular"))?;
        Ok(AnyModel::clusterer(Self { state, mixture }))
    }
}

impl fmt::Display for GaussianMixtureModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = match self.state.parameters.covariance {
            Covariance::Full => "full",
            Covariance::Diagonal => "diagonal",
            Covariance::Tied => "tied",
            Covariance::Spherical => "spherical",
        };
        let (components, iterations) =
            (counted(self.weights().len(), "component"), counted(self.iterations(), "iteration"));
        writeln!(f, "Gaussian mixture: {components}, {shape} covariance, {iterations}")?;
        let [likelihood, bic, aic] = [self.log_likelihood(), self.bic(), self.aic()].map(number);
        write!(f, "Log-likelihood {likelihood}, BIC {bic}, AIC {aic}\n{}", self.profile())?;
        display::write_notes(f, &self.notes())
    }
}
