//! The directions along which a table's rows reach furthest, from their mean or from the origin.

use std::borrow::Cow;

use woodhen_core::{Dataset, Error, Matrix, Monitor, Result};
use woodhen_kernels::{
    linalg::{Eigen, axpy, symmetric_eigen, unit_scale},
    moments::{CoMoments, Moment, Moments, Products, Rows},
};

use super::{
    lanczos::{self, Basis, Operator},
    products::symmetric_times,
    scaled::Scaled,
    transposed,
};

/// How many axes to find.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Count(usize),
    /// The fewest that hold this share of the sum of squares.
    Share(f64),
}

/// Where lengths are measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Mean,
    Zero,
}

pub struct Axes {
    /// The weighted sum of squares along each axis, greatest first.
    pub squares: Vec<f64>,
    /// One unit vector a row, whose entry of greatest size is positive.
    pub vectors: Vec<f64>,
    /// The weighted sum of squares in all directions.
    pub total: f64,
    pub columns: Moments,
}

impl Axes {
    /// The axes of `table`, which holds the features of `data`. Missing and infinite cells are refused.
    pub fn of(
        data: &Dataset,
        table: &Matrix,
        origin: Origin,
        wanted: Wanted,
        products: Products,
    ) -> Result<Self> {
        let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
        let rows = Rows::all().weighted(data.weights());
        // The scatter matrix costs rows times columns squared, but in one pass at the CPU's full speed.
        let has_small_scatter = match table {
            Matrix::Dense(_) => n_columns <= n_rows.clamp(256, 4096),
            Matrix::Sparse(_) => n_columns <= 256,
        };
        if !has_small_scatter {
            data.check_finite(table)?;
            return Self::of_wide(
                data,
                table,
                Moments::watched(table, rows, data.monitor())?,
                origin,
                wanted,
            );
        }
        // On few columns, reading the table takes longer than multiplying it at either precision.
        let products = if n_columns > 64 { products } else { Products::Double };
        let task = data.monitor().task("measuring covariance", n_rows);
        let moments = CoMoments::of(std::slice::from_ref(table), rows, products, &task)?;
        if !moments.columns().iter().all(|column| column.count() == n_rows && column.scatter().is_finite()) {
            data.check_finite(table)?;
        }
        Self::of_moments(&moments, origin, wanted, data.monitor())
    }

    pub fn of_moments(
        moments: &CoMoments,
        origin: Origin,
        wanted: Wanted,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (columns, mut scatter) = (moments.columns().clone(), Cow::Borrowed(moments.scatter()));
        let (size, total) = (columns.len(), total(&columns, origin)?);
        if origin == Origin::Zero {
            let means = columns.means();
            for (row, mean) in scatter.to_mut().chunks_exact_mut(size).zip(&means) {
                axpy(row, moments.weight() * mean, &means);
            }
        }
        let eigen = match wanted {
            Wanted::Count(count) if lanczos::pays(size, count) => {
                let operator = |vectors: &[f64]| {
                    let mut images = symmetric_times(&scatter, size, vectors, monitor)?;
                    images.iter_mut().for_each(|entry| *entry *= unit_scale(total));
                    Ok(images)
                };
                search(&operator, size, wanted, total, monitor)?
            }
            _ => {
                let all = symmetric_eigen(&scatter, size, monitor)?.ok_or_else(Error::unsquarable)?;
                let count = wanted.among(&all.values, total).unwrap_or(size);
                lanczos::truncated(all, count)
            }
        };
        Ok(Self::finished(eigen, total, columns))
    }

    /// Works on the shorter side of the table, through products alone.
    fn of_wide(
        data: &Dataset,
        table: &Matrix,
        columns: Moments,
        origin: Origin,
        wanted: Wanted,
    ) -> Result<Self> {
        let (n_rows, n_columns, total) = (table.n_rows(), table.n_columns(), total(&columns, origin)?);
        let centre = (origin == Origin::Mean).then_some(&columns);
        let table = Scaled::new(table, data.weights(), centre, unit_scale(total).sqrt(), data.monitor())?;
        let (size, monitor) = (n_rows.min(n_columns), data.monitor());
        let mut eigen =
            search(&|vectors| table.gram_times(vectors, size, monitor), size, wanted, total, monitor)?;
        if n_columns > n_rows {
            let width = eigen.values.len();
            woodhen_core::check_dense_budget(width, n_columns, "ask for fewer components")?;
            let images =
                transposed(&table.transposed_times(transposed(&eigen.vectors, size), width, monitor)?, width);
            let mut basis = Basis::new(n_columns, width);
            for block in images.chunks(16 * n_columns) {
                let mut block = block.to_vec();
                basis.orthonormalise(&mut block, monitor)?;
                basis.vectors.extend(block);
            }
            eigen.vectors = basis.vectors;
        }
        Ok(Self::finished(eigen, total, columns))
    }

    fn finished(Eigen { values, mut vectors }: Eigen, total: f64, columns: Moments) -> Self {
        for vector in vectors.chunks_exact_mut(columns.len()) {
            // Entries of equal size must not be told apart by their rounding errors.
            let greatest = vector.iter().fold(0.0, |greatest, entry| entry.abs().max(greatest));
            if vector
                .iter()
                .find(|entry| entry.abs() >= greatest * (1.0 - 1e-7))
                .is_some_and(|entry| *entry < 0.0)
            {
                vector.iter_mut().for_each(|entry| *entry = -*entry);
            }
        }
        Self { squares: values.into_iter().map(|value| value.max(0.0)).collect(), vectors, total, columns }
    }
}

impl Wanted {
    /// How many of these leading sums of squares are wanted, if they are enough.
    fn among(self, squares: &[f64], total: f64) -> Option<usize> {
        let share = match self {
            Self::Count(count) => return Some(count),
            Self::Share(share) => share,
        };
        let mut held = 0.0;
        let enough = |square: &f64| {
            held += square;
            held >= share * total * (1.0 - 1e-12)
        };
        squares.iter().position(enough).map(|last| last + 1)
    }
}

/// The sum of the squares of every cell's distance from the origin.
pub fn total(columns: &Moments, origin: Origin) -> Result<f64> {
    let (shift, is_flat, flat): (f64, fn(&Moment) -> bool, _) = match origin {
        Origin::Mean => (0.0, Moment::is_constant, "every row is the same"),
        Origin::Zero => (1.0, |column| column.min() >= 0.0 && column.max() <= 0.0, "every cell is zero"),
    };
    if columns.iter().all(is_flat) {
        return Err(Error::data(format!("{flat}, so there are no components to find")));
    }
    let held = columns.iter().filter(|column| column.count() > 0);
    let total: f64 = held.map(|one| one.scatter() + shift * one.weight() * one.mean() * one.mean()).sum();
    if total.is_normal() { Ok(total) } else { Err(Error::unsquarable()) }
}

/// The wanted eigenvectors of a matrix whose trace is `total`, given its products times `unit_scale(total)`.
fn search(
    operator: Operator<'_>,
    size: usize,
    wanted: Wanted,
    total: f64,
    monitor: &Monitor,
) -> Result<Eigen> {
    let mut count = if let Wanted::Count(count) = wanted { count } else { 16 };
    loop {
        if matches!(wanted, Wanted::Share(_)) && !lanczos::pays(size, count) {
            count = size;
        }
        let mut eigen = lanczos::leading(operator, size, count, monitor)?;
        eigen.values.iter_mut().for_each(|value| *value /= unit_scale(total));
        match wanted.among(&eigen.values, total) {
            None if count < size => count *= 2,
            found => return Ok(lanczos::truncated(eigen, found.unwrap_or(size))),
        }
    }
}
