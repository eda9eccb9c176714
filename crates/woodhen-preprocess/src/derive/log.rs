//! Logarithms.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Block, Dataset, Error, Kind, Loadable, Matrix, Model, Monitor, Registry, Result,
    RowTransformer, Saved, Schema, Training, Transformer, TransformerModel, display::counted,
};
use woodhen_kernels::{
    elementwise::{ln, ln_1p},
    simd::{self, Cpu},
};

use crate::numeric::rewrite_blocks;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Curve {
    Natural,
    OnePlus,
    Signed,
}

impl Curve {
    #[inline(always)]
    fn of(self, cpu: Cpu, value: f64) -> f64 {
        match self {
            Self::Natural => ln(cpu, value),
            Self::OnePlus => ln_1p(cpu, value),
            Self::Signed => ln_1p(cpu, value.abs()).copysign(value),
        }
    }

    #[inline(always)]
    fn refuses(self, value: f64) -> bool {
        self == Self::Natural && value <= 0.0 || self == Self::OnePlus && value <= -1.0
    }

    /// The curve of every stored cell, and whether a cell may have been refused.
    fn of_matrix(self, matrix: &Matrix, monitor: &Monitor) -> Result<(Block, bool)> {
        // A loop for each curve, since one that chooses among them would not vectorise.
        macro_rules! map {
            ($curve:expr) => {
                match matrix {
                    Matrix::Dense(matrix) => {
                        let (mapped, refused) = matrix.mapped_watching(
                            [],
                            monitor,
                            #[inline(always)]
                            |cpu, value, []| $curve.of(cpu, value),
                            |value| $curve.refuses(value),
                        )?;
                        (mapped.into(), refused)
                    }
                    Matrix::Sparse(matrix) => (
                        matrix
                            .mapped(
                                monitor,
                                #[inline(always)]
                                |cpu, _, value| $curve.of(cpu, value),
                            )?
                            .into(),
                        true,
                    ),
                }
            };
        }
        Ok(match self {
            Self::Natural => map!(Self::Natural),
            Self::OnePlus => map!(Self::OnePlus),
            Self::Signed => map!(Self::Signed),
        })
    }

    fn formula(self) -> &'static str {
        match self {
            Self::Natural => "ln(x)",
            Self::OnePlus => "ln(1 + x)",
            Self::Signed => "sign(x) ln(1 + |x|)",
        }
    }

    #[cold]
    fn refusal(self, row: &str, value: f64) -> Error {
        let cure = if value == 0.0 { "use `Log::one_plus`" } else { "use `Log::signed`" };
        let message = format!("{row} holds {value}, where {} has no value; {cure}", self.formula());
        Error::data(message).with_value(value)
    }
}

/// Replaces each numeric column by its logarithm, under the same name, which tames a long tail.
///
/// A cell that has no logarithm is an error that names it. Missing cells and other columns pass through.
/// It learns nothing, and takes one pass over the stored cells.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::Log;
///
/// let fares = Dataset::from_columns([("fare", Column::numeric([0.0, 7.0]))])?;
/// assert_eq!(Log::one_plus().fit_transform(&fares)?.column("fare")?, Column::numeric([0.0, 7_f64.ln_1p()]));
/// assert!(Log::natural().fit_transform(&fares).is_err());
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "log1p")]
pub struct Log(Curve);

impl Log {
    /// `ln(x)`, for numbers above 0.
    pub fn natural() -> Self {
        Self(Curve::Natural)
    }

    /// `ln(1 + x)`, for numbers above -1, such as counts. Sparse data stays sparse.
    pub fn one_plus() -> Self {
        Self(Curve::OnePlus)
    }

    /// `ln(1 + |x|)` with the sign of `x`, for any number. Sparse data stays sparse.
    pub fn signed() -> Self {
        Self(Curve::Signed)
    }
}

impl Transformer for Log {
    type Model = LogModel;

    fn fit(&self, data: &Dataset) -> Result<LogModel> {
        Ok(LogModel { inputs: Training::unsupervised(data)?.inputs, curve: self.0 })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

/// A fitted [`Log`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogModel {
    inputs: Schema,
    curve: Curve,
}

impl LogModel {
    /// The row, column and value of a cell that has no logarithm.
    fn refused(&self, matrix: &Matrix) -> Option<(usize, usize, f64)> {
        let stored = matrix.find(|value| self.curve.refuses(value));
        let (None, Matrix::Sparse(matrix), true) = (stored, matrix, self.curve.refuses(0.0)) else {
            return stored;
        };
        let row = (0..matrix.n_rows()).find(|&row| matrix.row(row).0.len() < matrix.n_columns())?;
        let column = matrix.row(row).0.iter().zip(0..).take_while(|(column, at)| **column == *at).count();
        Some((row, column, 0.0))
    }
}

impl Model for LogModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for LogModel {
    const TAG: &'static str = "woodhen.log";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        Ok(AnyModel::transformer(saved.state::<Self>()?))
    }
}

impl TransformerModel for LogModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let (data, curve) = (self.inputs.align(data)?, self.curve);
        let features = rewrite_blocks(&data, data.watched_blocks()?, |columns, block| {
            let matrix: Matrix = match block {
                Block::Dense(matrix) => matrix.into(),
                Block::Sparse(matrix) => matrix.into(),
                other => return Ok(other),
            };
            let (mapped, doubtful) = curve.of_matrix(&matrix, data.monitor())?;
            if doubtful && let Some((row, at, value)) = self.refused(&matrix) {
                return Err(curve
                    .refusal(&data.describe_row(row), value)
                    .in_column(data.names().get(columns.start + at)));
            }
            Ok(mapped)
        })?;
        data.with_features(features)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        Box::new(|row, output| {
            let mut write = |(column, number): (usize, f64)| match self.inputs.kind(column) {
                Kind::Numeric if self.curve.refuses(number) => {
                    Err(self.curve.refusal("the row", number).in_column(self.inputs.names().get(column)))
                }
                Kind::Numeric => output.set(
                    column,
                    simd::vectorize(
                        #[inline(always)]
                        |cpu| self.curve.of(cpu, number),
                    ),
                ),
                _ => output.set(column, row.get(column)),
            };
            match self.inputs.non_numeric().is_empty() && !self.curve.refuses(0.0) {
                true => row.non_zero().try_for_each(&mut write),
                false => row.numbers().iter().copied().enumerate().try_for_each(write),
            }
        })
    }
}

impl fmt::Display for LogModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numeric = self.inputs.n_columns() - self.inputs.non_numeric().len();
        write!(f, "Log: {} of {}", self.curve.formula(), counted(numeric, "numeric column"))
    }
}
