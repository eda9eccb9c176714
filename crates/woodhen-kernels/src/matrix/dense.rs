use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::packed::{self, Packable};

/// `f32` or `f64`.
pub trait Float: Packable + PartialOrd + fmt::Debug + Send + Sync {
    /// The same value, exactly.
    fn to_f64(self) -> f64;
    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
    /// Wraps row-major values; see [`Dense::new`].
    fn into_dense(values: Vec<Self>, n_rows: usize, n_columns: usize) -> Dense;
}

macro_rules! impl_float {
    ($float:ty, $variant:ident) => {
        impl Float for $float {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $float
            }

            fn into_dense(values: Vec<Self>, n_rows: usize, n_columns: usize) -> Dense {
                Dense::checked(Cells { n_rows, n_columns, values: Buffer::$variant(values) })
                    .expect("as many values as cells")
            }
        }
    };
}
impl_float!(f32, F32);
impl_float!(f64, F64);

/// A slice of either float. [`with_floats!`](crate::with_floats) runs generic code on it.
#[derive(Clone, Copy, Debug)]
pub enum Floats<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

/// Evaluates an expression with a name bound to the slice inside a [`Floats`], whichever its type.
///
/// ```
/// use woodhen_kernels::{matrix::{Dense, Float}, with_floats};
///
/// let matrix = Dense::new(vec![1.0_f32, 2.0], 1, 2);
/// let sum: f64 = with_floats!(matrix.values(), values => values.iter().map(|v| v.to_f64()).sum());
/// assert_eq!(sum, 3.0);
/// ```
#[macro_export]
macro_rules! with_floats {
    ($floats:expr, $values:ident => $body:expr) => {
        match $floats {
            $crate::matrix::Floats::F32($values) => $body,
            $crate::matrix::Floats::F64($values) => $body,
        }
    };
}

#[derive(Serialize, Deserialize)]
enum Buffer {
    F32(#[serde(with = "packed")] Vec<f32>),
    F64(#[serde(with = "packed")] Vec<f64>),
}

#[derive(Serialize, Deserialize)]
struct Cells {
    n_rows: usize,
    n_columns: usize,
    values: Buffer,
}

struct Shared {
    cells: Cells,
    /// Remembered because every fold and candidate asks again.
    first_non_finite: OnceLock<Option<(usize, usize, f64)>>,
}

/// A row-major matrix of `f32` or `f64`.
#[derive(Clone)]
pub struct Dense(Arc<Shared>);

impl Dense {
    /// Takes row-major values without copying them.
    ///
    /// # Panics
    /// If there are not `n_rows * n_columns` of them.
    pub fn new<T: Float>(values: Vec<T>, n_rows: usize, n_columns: usize) -> Self {
        T::into_dense(values, n_rows, n_columns)
    }

    fn checked(cells: Cells) -> Option<Self> {
        let size = cells.n_rows.checked_mul(cells.n_columns)?;
        let matrix = Self(Arc::new(Shared { cells, first_non_finite: OnceLock::new() }));
        (with_floats!(matrix.values(), values => values.len()) == size).then_some(matrix)
    }

    /// The number of rows.
    #[inline]
    pub fn n_rows(&self) -> usize {
        self.0.cells.n_rows
    }

    /// The number of columns.
    #[inline]
    pub fn n_columns(&self) -> usize {
        self.0.cells.n_columns
    }

    /// Every cell, row after row.
    #[inline]
    pub fn values(&self) -> Floats<'_> {
        match &self.0.cells.values {
            Buffer::F32(values) => Floats::F32(values),
            Buffer::F64(values) => Floats::F64(values),
        }
    }

    /// Whether the cells are stored as `f32`.
    pub fn is_f32(&self) -> bool {
        matches!(self.values(), Floats::F32(_))
    }

    /// One cell.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        with_floats!(self.values(), values => values[row * self.n_columns() + column].to_f64())
    }

    /// The cells of one row.
    #[inline]
    pub fn row(&self, row: usize) -> Floats<'_> {
        let span = row * self.n_columns()..(row + 1) * self.n_columns();
        match self.values() {
            Floats::F32(values) => Floats::F32(&values[span]),
            Floats::F64(values) => Floats::F64(&values[span]),
        }
    }

    /// Writes one row into `out`, which has a place for every column.
    #[inline]
    pub fn read_row(&self, row: usize, out: &mut [f64]) {
        let width = self.n_columns();
        with_floats!(self.values(), values => {
            out.iter_mut().zip(&values[row * width..][..width]).for_each(|(out, value)| *out = value.to_f64())
        })
    }

    /// Every cell as `f64`, without a copy if they are stored so and this is the only owner.
    pub fn into_vec(self) -> Vec<f64> {
        let copy = |buffer: &Buffer| {
            fn widen<T: Float>(values: &[T]) -> Vec<f64> {
                use rayon::prelude::*;
                let mut out = crate::memory::with_capacity(values.len());
                values.par_iter().with_min_len(1 << 16).map(|v| v.to_f64()).collect_into_vec(&mut out);
                out
            }
            match buffer {
                Buffer::F32(values) => widen(values),
                Buffer::F64(values) => widen(values),
            }
        };
        match Arc::try_unwrap(self.0) {
            Ok(Shared { cells: Cells { values: Buffer::F64(values), .. }, .. }) => values,
            Ok(only) => copy(&only.cells.values),
            Err(shared) => copy(&shared.cells.values),
        }
    }

    /// The row, column and value of the first cell that is NaN or infinite.
    pub fn first_non_finite(&self) -> Option<(usize, usize, f64)> {
        // Not `get_or_init`: while it waits, rayon may run a task on this thread that asks again.
        if let Some(known) = self.0.first_non_finite.get() {
            return *known;
        }
        let found = self.find(|value| !value.is_finite());
        *self.0.first_non_finite.get_or_init(|| found)
    }

    /// The row, column and value of the first cell that passes `test`.
    pub fn find(&self, test: impl Fn(f64) -> bool + Sync) -> Option<(usize, usize, f64)> {
        let at = with_floats!(self.values(), values => super::position(values, &test))?;
        let (row, column) = (at / self.n_columns(), at % self.n_columns());
        Some((row, column, self.get(row, column)))
    }
}

impl fmt::Debug for Dense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let float = if self.is_f32() { "f32" } else { "f64" };
        write!(f, "Dense({} x {} {float})", self.n_rows(), self.n_columns())
    }
}

impl Serialize for Dense {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.cells.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Dense {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::checked(Cells::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("a matrix's values do not fill its shape"))
    }
}
