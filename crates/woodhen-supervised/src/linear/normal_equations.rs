//! Least squares from the co-moments of the columns and the target.

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Dense, Monitor, Note, Result, Schema, Training, check_dense_copies, display::counted,
};
use woodhen_kernels::{
    linalg::{axpy, dot},
    moments::{CoMoments, Moment, Products, Rows},
};

use super::{LinearModel, descent::not_converged, quasi_newton::Limits};
use crate::statistics::{
    Origin, Statistics, Whitening, check_cells, check_spread, require_fit, statistics_pass,
};

statistics_pass!(GatherRegression, "woodhen.regression_statistics", RegressionStatistics);

/// The means and co-moments of the columns and the target, from which
/// [`LeastSquares`](super::LeastSquares), [`Ridge`](super::Ridge) and [`Lasso`](super::Lasso) are fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegressionStatistics {
    inputs: Schema,
    /// The target is the last column.
    moments: CoMoments,
}

/// Refuses columns, followed by a target, whose variances are outside the range of `f64`.
pub(super) fn check_spreads<'a>(
    inputs: &Schema,
    moments: impl IntoIterator<Item = &'a Moment>,
) -> Result<()> {
    let name = |column: usize| match column < inputs.n_columns() {
        true => inputs.names().get(column).into(),
        false => inputs.target_name().unwrap_or("target").into(),
    };
    moments.into_iter().enumerate().try_for_each(|(column, moment)| check_spread(moment, || name(column)))
}

impl RegressionStatistics {
    pub(super) fn of(batch: &Dataset) -> Result<Self> {
        let Training { data, inputs, target } = Training::numeric(batch)?;
        check_dense_copies(8, data.n_columns(), data.n_columns(), "use `fit`, which needs no covariances")?;
        let parts = [data.matrix()?, Dense::new(target, data.n_rows(), 1).into()];
        let task = data.monitor().task("least squares", data.n_rows());
        let moments = CoMoments::of(&parts, Rows::all().weighted(data.weights()), Products::Double, &task)?;
        check_cells(&data, &parts[0], [moments.columns()])?;
        Ok(Self { inputs, moments })
    }

    pub(super) fn weight(&self) -> f64 {
        self.moments.weight()
    }

    fn is_consistent(&self) -> bool {
        self.moments.columns().len() == self.inputs.n_columns() + 1
    }

    pub(super) fn check(&self) -> Result<()> {
        require_fit(self.is_consistent())?;
        check_spreads(&self.inputs, self.moments.columns().iter())
    }

    /// One column's products with every feature column. Past them comes the target.
    fn products(&self, column: usize) -> &[f64] {
        let width = self.inputs.n_columns();
        &self.moments.scatter()[column * (width + 1)..][..width]
    }

    pub(super) fn origin(&self) -> Origin {
        Origin::of(&self.moments.columns()[..self.inputs.n_columns()])
    }

    fn model(&self, weights: Vec<f64>, notes: Vec<Note>) -> LinearModel {
        let mean = self.moments.columns()[weights.len()].mean();
        LinearModel {
            inputs: self.inputs.clone(),
            function: self.origin().affine(weights, vec![mean]),
            notes,
        }
    }

    /// Minimises `|errors|² + l2 |w|²`, and also gives the whitening of that problem.
    pub(super) fn ridge(&self, l2: f64, monitor: &Monitor) -> Result<(LinearModel, Whitening)> {
        let width = self.inputs.n_columns();
        let mut matrix = (0..width).map(|column| self.products(column)).collect::<Vec<_>>().concat();
        matrix.iter_mut().step_by(width + 1).for_each(|diagonal| *diagonal += l2);
        let whitening = Whitening::of(&matrix, width, monitor)?;
        let weights =
            whitening.weights(&whitening.coordinates(self.products(width), 1, monitor)?, 1, monitor)?;
        let notes = Vec::from_iter((whitening.dependent > 0).then(|| {
            let columns = counted(whitening.dependent, "column");
            Note::Other(format!(
                "the others determine {columns}, so the coefficients are not unique; use `Ridge`"
            ))
        }));
        Ok((self.model(weights, notes), whitening))
    }

    /// Minimises `|errors|² / 2 + l1 |w| + l2 |w|² / 2` by coordinate descent, until the duality gap is
    /// within the tolerance of the target's scatter.
    pub(super) fn lasso(&self, l1: f64, l2: f64, limits: Limits, monitor: &Monitor) -> Result<LinearModel> {
        let width = self.inputs.n_columns();
        let (with_target, scatter) = (self.products(width), self.moments.columns()[width].scatter());
        // `slopes` is minus the gradient of the smooth terms.
        let (mut weights, mut slopes) = (vec![0.0; width], with_target.to_vec());
        let task = monitor.task("lasso", limits.max_iter);
        for _ in 0..limits.max_iter {
            task.advance(1)?;
            let mut moved: f64 = 0.0;
            for column in 0..width {
                let curvature = self.products(column)[column] + l2;
                let pull = slopes[column] + curvature * weights[column];
                let next = if pull.abs() > l1 { (pull - l1.copysign(pull)) / curvature } else { 0.0 };
                let step = next - std::mem::replace(&mut weights[column], next);
                if step != 0.0 {
                    axpy(&mut slopes, -step, self.products(column));
                    slopes[column] -= l2 * step;
                    moved = moved.max(curvature * step * step);
                }
            }
            let (explained, along) = (dot(&weights, with_target), dot(&weights, &slopes));
            let feasible = l1 / slopes.iter().fold(l1, |most, slope| most.max(slope.abs()));
            let norm: f64 = weights.iter().map(|weight| weight.abs()).sum();
            let gap =
                0.5 * (1.0 - feasible).powi(2) * (scatter - explained - along) + l1 * norm - feasible * along;
            if gap <= limits.tolerance * scatter || moved <= (16.0 * f64::EPSILON).powi(2) * scatter {
                return Ok(self.model(weights, Vec::new()));
            }
        }
        Ok(self.model(weights, vec![not_converged("lasso", limits.max_iter)]))
    }
}

impl Statistics for RegressionStatistics {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        require_fit(self.is_consistent() && other.is_consistent())?;
        self.inputs = self.inputs.union(&other.inputs)?;
        self.moments.merge(&other.moments);
        Ok(())
    }

    fn skip(&mut self, missing_targets: usize) {
        self.inputs = self.inputs.clone().with_missing_targets(missing_targets);
    }

    fn size(&self) -> usize {
        size_of_val(self.moments.scatter())
    }
}
