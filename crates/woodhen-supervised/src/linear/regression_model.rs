//! The fitted linear regression.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Dataset, Model, Note, RegressorModel, Result, RowRegressor, Schema, display::write_notes,
    ndarray::ArrayView1,
};
use woodhen_kernels::scoring::Affine;

use crate::{saving::saved_whole, scoring};

/// A fitted [`LeastSquares`](super::LeastSquares), [`Ridge`](super::Ridge) or [`Lasso`](super::Lasso).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct LinearModel {
    pub(super) inputs: Schema,
    pub(super) function: Affine,
    pub(super) notes: Vec<Note>,
}

impl LinearModel {
    /// The weight on each column.
    pub fn coefficients(&self) -> ArrayView1<'_, f64> {
        self.function.weights().into()
    }

    /// The prediction for a row of zeros.
    pub fn intercept(&self) -> f64 {
        self.function.intercepts()[0]
    }

    fn is_consistent(&self) -> bool {
        self.function.shape() == (self.inputs.n_columns(), 1)
    }
}

impl RegressorModel for LinearModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        scoring::affine_outputs(&self.function, &self.inputs, data)
    }

    fn row_regressor(&self) -> RowRegressor<'_> {
        Box::new(|row| {
            let mut prediction = [0.0];
            scoring::affine_row(&self.function, row, &mut prediction).map(|()| prediction[0])
        })
    }
}

saved_whole!(LinearModel, regressor, "woodhen.linear_regression");

impl fmt::Display for LinearModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.inputs.target_name().unwrap_or("target");
        write!(f, "Linear regression\n{}", scoring::weight_table(&self.function, &self.inputs, &[target]))?;
        write_notes(f, &self.notes())
    }
}
