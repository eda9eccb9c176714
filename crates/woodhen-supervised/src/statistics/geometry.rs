//! The centre and shape of a cloud of rows.

use woodhen_core::{Dataset, Error, Matrix, Monitor, Result};
use woodhen_kernels::{
    linalg::{Cholesky, View, axpy, dot, product, symmetric_eigen},
    matrix::transposed_watched,
    moments::{Moment, Moments},
    scoring::Affine,
};

use super::unsquarable;

/// Refuses the cell that made `moments`, of `n_rows` rows of `matrix`, incomplete or infinite. Looking
/// only then saves a pass over the rows.
pub(crate) fn check_cells<'a>(
    data: &Dataset,
    matrix: &Matrix,
    moments: impl IntoIterator<Item = &'a Moments>,
) -> Result<()> {
    let (mut cells, mut finite) = (0, true);
    for moment in moments.into_iter().flat_map(|columns| &columns[..matrix.n_columns()]) {
        cells += moment.count();
        finite &= moment.min().is_finite() && moment.max().is_finite();
    }
    if finite && cells == matrix.n_rows() * matrix.n_columns() { Ok(()) } else { data.check_finite(matrix) }
}

/// Refuses a column whose variance is outside the range of `f64`.
pub(crate) fn check_spread(moment: &Moment, name: impl FnOnce() -> String) -> Result<()> {
    let usable = moment.is_constant() || (moment.variance() * f64::EPSILON).is_normal();
    if usable { Ok(()) } else { Err(unsquarable(name())) }
}

/// The columns' means, each split into a part that is subtracted from the cells and a part that is
/// folded into the offsets. Only a mean far from zero is subtracted, which keeps sparse rows sparse.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub subtracted: Vec<f64>,
    pub folded: Vec<f64>,
}

impl Origin {
    /// Takes each column's mean, what was lost in rounding that, and its variance.
    pub fn new(columns: impl Iterator<Item = (f64, f64, f64)>) -> Self {
        let split = |(mean, remainder, variance): (f64, f64, f64)| match mean.abs() > 16.0 * variance.sqrt() {
            true => (mean, remainder),
            false => (0.0, mean),
        };
        let (subtracted, folded) = columns.map(split).unzip();
        Self { subtracted, folded }
    }

    pub fn of(moments: &[Moment]) -> Self {
        Self::new(moments.iter().map(|moment| (moment.mean(), moment.mean_remainder(), moment.variance())))
    }

    /// How far the mean of some rows lies from here, in one column.
    pub fn offset(&self, column: usize, rows: &Moment) -> f64 {
        -rows.deviation(self.subtracted[column]) - self.folded[column]
    }

    /// The function with these weights whose outputs at the means are `at_means`.
    pub fn affine(&self, weights: Vec<f64>, mut at_means: Vec<f64>) -> Affine {
        let (width, n_outputs) = (self.folded.len(), at_means.len());
        let mut shifts = vec![0.0; n_outputs];
        product(View::new(&self.folded, 1, width), View::new(&weights, width, n_outputs)).write(&mut shifts);
        axpy(&mut at_means, -1.0, &shifts);
        Affine::new(self.subtracted.clone(), weights, at_means)
    }
}

/// A basis in which a covariance matrix is the identity, without the directions in which it is zero.
/// What counts as zero does not depend on the columns' units.
pub(crate) struct Whitening {
    /// A row for each column, with an entry for each direction.
    pub basis: Vec<f64>,
    pub width: usize,
    pub rank: usize,
    /// The directions that were lost, other than those of constant columns.
    pub dependent: usize,
}

impl Whitening {
    pub fn of(matrix: &[f64], width: usize, monitor: &Monitor) -> Result<Self> {
        let varying: Vec<usize> = (0..width).filter(|&at| matrix[at * (width + 1)] > 0.0).collect();
        let scales: Vec<f64> = varying.iter().map(|&at| matrix[at * (width + 1)].sqrt().recip()).collect();
        let size = varying.len();
        let mut correlations = Vec::with_capacity(size * size);
        for (&row, scale) in varying.iter().zip(&scales) {
            monitor.check()?;
            correlations.extend(
                varying.iter().zip(&scales).map(|(at, other)| matrix[row * width + at] * scale * other),
            );
        }
        let directions = if size == 0 { Vec::new() } else { unit_directions(&correlations, size, monitor)? };
        drop(correlations);
        let rank = directions.len() / size.max(1);
        let (mut basis, by_column) =
            (vec![0.0; width * rank], transposed_watched(&directions, size, monitor)?);
        for (at, (&column, scale)) in varying.iter().zip(&scales).enumerate() {
            monitor.check()?;
            let entries = &by_column[at * rank..];
            basis[column * rank..][..rank]
                .iter_mut()
                .zip(entries)
                .for_each(|(out, entry)| *out = entry * scale);
        }
        Ok(Self { basis, width, rank, dependent: size - rank })
    }

    pub fn view(&self) -> View<'_, f64> {
        View::new(&self.basis, self.width, self.rank)
    }

    /// The coordinates of `count` vectors, which lie one after another.
    pub fn coordinates(&self, vectors: &[f64], count: usize, monitor: &Monitor) -> Result<Vec<f64>> {
        Ok(product(View::new(vectors, count, self.width), self.view()).to_vec_watched(monitor)?)
    }

    /// The weights of the columns, a row for each, that measure along each of `count` whitened vectors.
    pub fn weights(&self, coordinates: &[f64], count: usize, monitor: &Monitor) -> Result<Vec<f64>> {
        Ok(product(self.view(), View::new(coordinates, count, self.rank).t()).to_vec_watched(monitor)?)
    }
}

/// Directions of unit variance and no covariance, one after another.
fn unit_directions(correlations: &[f64], size: usize, monitor: &Monitor) -> Result<Vec<f64>> {
    let negligible = 32.0 * size as f64 * f64::EPSILON;
    if let Some(factor) = Cholesky::watched(correlations, size, monitor)? {
        let inverse = factor.inverse_lower(monitor)?;
        // The sum is the trace of the inverse, which bounds the least eigenvalue. None exceeds `size`.
        if dot(&inverse, &inverse) * negligible * (size as f64) < 1.0 {
            return Ok(inverse);
        }
    }
    let decompose = |matrix: &[f64], size: usize| {
        let failed = || Error::data("the covariances of the columns are out of range; rescale the columns");
        let mut eigen = symmetric_eigen(matrix, size, monitor)?.ok_or_else(failed)?;
        let greatest = eigen.values[0];
        eigen.values.retain(|&value| value > negligible * greatest);
        eigen.vectors.truncate(eigen.values.len() * size);
        Ok::<_, Error>(eigen)
    };
    let divide = |vectors: &mut [f64], by: &mut dyn Iterator<Item = f64>| {
        vectors
            .chunks_exact_mut(size)
            .zip(by)
            .for_each(|(vector, by)| vector.iter_mut().for_each(|x| *x /= by));
    };
    // With far fewer rows than columns, a thin factor has the same eigenvalues at a fraction of the cost.
    if let Some(factor) = thin_factor(correlations, size, negligible, monitor)? {
        let rank = factor.len() / size;
        let factor = View::new(&factor, rank, size);
        let eigen = decompose(&product(factor, factor.t()).to_vec_watched(monitor)?, rank)?;
        let mut directions =
            product(View::new(&eigen.vectors, eigen.values.len(), rank), factor).to_vec_watched(monitor)?;
        divide(&mut directions, &mut eigen.values.into_iter());
        return Ok(directions);
    }
    let mut eigen = decompose(correlations, size)?;
    divide(&mut eigen.vectors, &mut eigen.values.into_iter().map(f64::sqrt));
    Ok(eigen.vectors)
}

/// The rows of `F` in `correlations = FᵀF`, by pivoted Cholesky, unless it takes over half as many as
/// there are columns.
fn thin_factor(
    correlations: &[f64],
    size: usize,
    negligible: f64,
    monitor: &Monitor,
) -> Result<Option<Vec<f64>>> {
    let (mut factor, mut unexplained) = (Vec::<f64>::new(), vec![1.0_f64; size]);
    for _ in 0..=size / 2 {
        monitor.check()?;
        let pivot = (0..size).max_by(|&a, &b| unexplained[a].total_cmp(&unexplained[b])).unwrap_or(0);
        if unexplained[pivot] <= negligible {
            return Ok(Some(factor));
        }
        let (mut row, root) = (correlations[pivot * size..][..size].to_vec(), unexplained[pivot].sqrt());
        factor.chunks_exact(size).for_each(|earlier| axpy(&mut row, -earlier[pivot], earlier));
        for (entry, unexplained) in row.iter_mut().zip(&mut unexplained) {
            *entry /= root;
            *unexplained -= *entry * *entry;
        }
        factor.extend(row);
    }
    Ok(None)
}
