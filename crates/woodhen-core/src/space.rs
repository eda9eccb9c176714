//! How far apart two rows are, for every estimator that goes by distance.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_kernels::{
    distance::{GowerColumn, Metric},
    matrix::Matrix,
    moments::{Moments, Rows},
    packed,
};

use crate::{Dataset, Error, Kind, Result, Row, Schema, settings};

/// Squares of numbers between these, and sums of them, stay in the range of `f64`.
const LARGEST: f64 = 1e145;
const SMALLEST: f64 = 1e-135;

/// A way to measure how far apart two rows are.
///
/// Only Hamming and Gower take categorical columns, and only Gower takes missing cells. The others
/// depend on each column's unit, so columns in different units should be scaled first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Distance {
    /// The root of the sum of squared differences.
    #[default]
    Euclidean,
    /// The sum of absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// The `p`-th root of the sum of `p`-th powers of absolute differences, for `p` from 0.1 to infinity.
    Minkowski(f64),
    /// One minus the cosine of the angle between the rows. A row of zeros is at 1 from every row.
    Cosine,
    /// The share of columns that differ.
    Hamming,
    /// The mean, over the columns present in both rows, of the difference divided by the column's
    /// training range, or for categories 0 if they agree and 1 if not (Gower, 1971). Rows with no
    /// column in common are at 1.
    Gower,
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Minkowski(p) => write!(f, "Minkowski distance (p = {p})"),
            Self::Cosine => f.write_str("cosine distance"),
            named => write!(f, "{named:?} distance"),
        }
    }
}

/// A [`Distance`] fitted to training rows. It turns tables into what the kernels' distance engine takes.
///
/// ```
/// use woodhen_core::{Column, Dataset, Distance, Schema, Space};
///
/// let birds = Dataset::from_columns([
///     ("mass", Column::numeric([3000.0, 4000.0, 5000.0])),
///     ("island", Column::categorical(["Dream", "Biscoe", "Dream"])),
/// ])?;
/// let (space, matrix) = Space::fit(Distance::Gower, &birds)?;
/// assert_eq!(space.metric(&Schema::of(&birds)).key_within(&matrix, 0, 1), 0.75);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Space {
    distance: Distance,
    /// For Gower's distance, each column's range.
    #[serde(with = "packed")]
    ranges: Vec<f64>,
}

impl Space {
    /// Checks the setting and the training rows, and returns those as a matrix.
    pub fn fit(distance: Distance, data: &Dataset) -> Result<(Self, Matrix)> {
        let mut space = Self { distance, ranges: Vec::new() };
        space.check_setting()?;
        let matrix = space.matrix(data)?;
        if distance == Distance::Gower {
            let moments = Moments::watched(&matrix, Rows::all(), data.monitor())?;
            space.ranges = moments.iter().map(|column| (column.max() - column.min()).max(0.0)).collect();
        }
        let squares = matches!(distance, Distance::Euclidean | Distance::Minkowski(2.0) | Distance::Cosine);
        if squares
            && matrix.find(|value| value.abs() >= SMALLEST).is_none()
            && matrix.find(|value| value != 0.0).is_some()
        {
            let problem = format!("every number is below {SMALLEST:e}, too small for {distance}");
            return Err(Error::data(format!("{problem}; give the columns in other units")));
        }
        Ok((space, matrix))
    }

    /// The setting.
    pub fn distance(&self) -> Distance {
        self.distance
    }

    /// The kernels' metric, for the columns that this was fitted on.
    pub fn metric(&self, inputs: &Schema) -> Metric {
        let gower_column = |(column, &range): (usize, &f64)| match inputs.kind(column) {
            Kind::Categorical(_) => GowerColumn::Category,
            _ => GowerColumn::Range(range),
        };
        match self.distance {
            Distance::Euclidean => Metric::Euclidean,
            Distance::Manhattan => Metric::Manhattan,
            Distance::Chebyshev => Metric::Chebyshev,
            Distance::Minkowski(p) => Metric::minkowski(p),
            Distance::Cosine => Metric::Cosine,
            Distance::Hamming => Metric::Hamming,
            Distance::Gower => Metric::Gower(self.ranges.iter().enumerate().map(gower_column).collect()),
        }
    }

    /// The rows of an [aligned](Schema::align) table, refusing what this distance cannot measure.
    pub fn matrix(&self, data: &Dataset) -> Result<Matrix> {
        let takes_categories = matches!(self.distance, Distance::Hamming | Distance::Gower);
        let matrix = if takes_categories { data.coded_matrix() } else { data.matrix() }?;
        match self.first_refused(&matrix) {
            None => Ok(matrix),
            Some((row, column, value)) if !value.is_finite() => Err(data.not_finite(row, column, value)),
            Some((row, column, value)) => {
                Err(too_large(&data.describe_row(row), value).in_column(data.names().get(column)))
            }
        }
    }

    /// Refuses a row that this distance cannot measure.
    pub fn check_row(&self, row: &Row) -> Result<()> {
        let (refuses, numbers) = (self.refusal(), row.numbers());
        // A fold without an early exit vectorises.
        if numbers.len() <= 256 && !numbers.iter().fold(false, |any, &value| any | refuses(value)) {
            return Ok(());
        }
        match row.non_zero().find(|&(_, value)| refuses(value)) {
            None => Ok(()),
            Some((column, value)) if !value.is_finite() => Err(row.not_finite(column)),
            Some((column, value)) => {
                Err(too_large("the row", value).in_column(row.schema().names().get(column)))
            }
        }
    }

    /// Whether a loaded space is sound, and could have been fitted on this matrix of these columns.
    pub fn suits(&self, inputs: &Schema, matrix: &Matrix) -> bool {
        let n_ranges = if self.distance == Distance::Gower { inputs.n_columns() } else { 0 };
        self.check_setting().is_ok()
            && matrix.n_columns() == inputs.n_columns()
            && self.ranges.len() == n_ranges
            && self.ranges.iter().all(|range| (0.0..=2.0 * LARGEST).contains(range))
            && self.first_refused(matrix).is_none()
    }

    fn check_setting(&self) -> Result<()> {
        let Distance::Minkowski(p) = self.distance else { return Ok(()) };
        settings::require(p >= 0.1, "the p of Distance::Minkowski", "at least 0.1", p)
    }

    fn refusal(&self) -> impl Fn(f64) -> bool + Sync {
        let largest = if self.distance == Distance::Hamming { f64::MAX } else { LARGEST };
        let refuses_missing = self.distance != Distance::Gower;
        move |value| (value.abs() > largest) | (value.is_nan() & refuses_missing)
    }

    fn first_refused(&self, matrix: &Matrix) -> Option<(usize, usize, f64)> {
        match matrix {
            // No `f32` is too large, and the matrix remembers this answer.
            Matrix::Dense(dense) if dense.is_f32() && self.distance != Distance::Gower => {
                dense.first_non_finite()
            }
            _ => matrix.find(self.refusal()),
        }
    }
}

fn too_large(row: &str, value: f64) -> Error {
    let problem = format!("{row} holds {value:e}, and distances take numbers up to {LARGEST:e}");
    Error::data(format!("{problem}; correct it or give the column in other units"))
        .with_value(format!("{value:e}"))
}
