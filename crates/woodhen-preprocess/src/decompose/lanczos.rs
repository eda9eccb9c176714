//! The leading eigenvectors of a positive semidefinite matrix that is known only by its products.
//!
//! This is block Lanczos with full reorthogonalisation and thick restarts (Wu and Simon, 2000).

use rand::Rng;
use woodhen_core::{Error, Monitor, Result, check_dense_budget, check_dense_copies, random};
use woodhen_kernels::linalg::{Eigen, View, axpy, dot, product, symmetric_eigen, unit_scale};

/// Multiplies each of some vectors, which lie one after another, by the matrix.
pub type Operator<'a> = &'a dyn Fn(&[f64]) -> Result<Vec<f64>>;

/// The vectors that are multiplied together.
const BLOCK: usize = 4;
/// The residual allowed, as a share of the eigenvalue.
const TOLERANCE: f64 = 1e-10;
const MOST_RESTARTS: usize = 500;

fn basis_size(wanted: usize, block: usize) -> usize {
    (3 * wanted).max(wanted + 8 * block).next_multiple_of(block)
}

/// Whether so few eigenvectors are wanted that iterating beats finding them all.
pub fn pays(size: usize, wanted: usize) -> bool {
    2 * basis_size(wanted, BLOCK) < size
}

/// The `wanted` greatest eigenvalues and their vectors, of a matrix whose greatest is near 1 or below.
pub fn leading(operator: Operator<'_>, size: usize, wanted: usize, monitor: &Monitor) -> Result<Eigen> {
    let mut block = BLOCK;
    while 2 * basis_size(wanted, block) < size {
        let found = iterate(operator, size, wanted, block, monitor)?;
        // A block finds only as many copies of a repeated eigenvalue as it has vectors.
        let values = &found.values;
        let alike = |high: f64, low: f64| high - low <= 1e-8 * high.abs() + 1e-14 * values[0];
        let may_hide_more = |run: &[f64]| alike(run[0], run[block - 1]) && !alike(run[0], values[wanted - 1]);
        if !values.windows(block).any(may_hide_more) {
            return Ok(found);
        }
        block *= 4;
    }
    check_dense_copies(4, size, size, "ask for fewer components")?;
    let mut matrix = Vec::with_capacity(size * size);
    for first in (0..size).step_by(64) {
        let mut identity = vec![0.0; (size - first).min(64) * size];
        identity[first..].iter_mut().step_by(size + 1).for_each(|cell| *cell = 1.0);
        matrix.extend(operator(&identity)?);
    }
    Ok(truncated(symmetric_eigen(&matrix, size, monitor)?.ok_or_else(Error::unsquarable)?, wanted))
}

pub fn truncated(mut eigen: Eigen, kept: usize) -> Eigen {
    eigen.vectors.truncate(eigen.vectors.len() / eigen.values.len() * kept);
    eigen.values.truncate(kept);
    eigen
}

fn iterate(
    operator: Operator<'_>,
    size: usize,
    wanted: usize,
    block: usize,
    monitor: &Monitor,
) -> Result<Eigen> {
    let most = basis_size(wanted, block);
    check_dense_budget(most, size, "ask for fewer components")?;
    let kept = (wanted + (most - wanted) / 4).next_multiple_of(block);
    let task = monitor.task("finding components", MOST_RESTARTS);
    let mut basis = Basis::new(size, most);
    // The lower triangle of the matrix in that basis.
    let mut small = vec![0.0; most * most];
    let mut next = vec![0.0; block * size];
    basis.orthonormalise(&mut next, monitor)?;
    for _ in 0..MOST_RESTARTS {
        let mut remainder = Vec::new();
        while basis.len() < most {
            let first = basis.len();
            basis.vectors.extend_from_slice(&next);
            next = operator(&next)?;
            let parts = basis.remove_from(
                &mut next,
                first.saturating_sub(if first == kept { kept } else { block }),
                monitor,
            )?;
            for (row, parts) in
                small[first * most..].chunks_exact_mut(most).zip(parts.chunks(parts.len() / block))
            {
                row[basis.len() - parts.len()..basis.len()].copy_from_slice(parts);
            }
            remainder.clone_from(&next);
            basis.orthonormalise(&mut next, monitor)?;
        }
        let Eigen { mut values, vectors } =
            symmetric_eigen(&small, most, monitor)?.ok_or_else(Error::unsquarable)?;
        let coupling = product(basis.view(&remainder), basis.view(&next).t()).to_vec();
        let last_block = View::new(&vectors, most, most).columns(most - block..most);
        let residuals = product(last_block, View::new(&coupling, block, block)).to_vec();
        let converged = residuals.chunks_exact(block).zip(&values[..wanted]).all(|(residual, value)| {
            dot(residual, residual).sqrt() <= TOLERANCE * value.abs() + f64::EPSILON * values[0]
        });
        let rotation = View::new(&vectors, most, most).rows(0..if converged { wanted } else { kept });
        let rotated = product(rotation, basis.view(&basis.vectors)).parallel().to_vec_watched(monitor)?;
        if converged {
            values.truncate(wanted);
            return Ok(Eigen { values, vectors: rotated });
        }
        basis.vectors.clear();
        basis.vectors.extend(rotated);
        small.fill(0.0);
        small.iter_mut().step_by(most + 1).zip(&values[..kept]).for_each(|(cell, value)| *cell = *value);
        task.advance(1)?;
    }
    Err(Error::data("the components cannot be told apart at this precision; ask for more or fewer of them"))
}

/// Orthonormal vectors, one after another.
pub struct Basis {
    size: usize,
    pub vectors: Vec<f64>,
    stream: random::Stream,
}

impl Basis {
    pub fn new(size: usize, room: usize) -> Self {
        Self {
            size,
            vectors: woodhen_kernels::memory::with_capacity(room * size),
            stream: random::stream(0, 0),
        }
    }

    fn len(&self) -> usize {
        self.vectors.len() / self.size
    }

    fn view<'a>(&self, vectors: &'a [f64]) -> View<'a, f64> {
        View::new(vectors, vectors.len() / self.size, self.size)
    }

    /// Subtracts from each of `vectors` its parts along the basis from `first` on, and gives those parts.
    fn remove_from(&self, vectors: &mut [f64], first: usize, monitor: &Monitor) -> Result<Vec<f64>> {
        let (basis, count) = (self.view(&self.vectors[first * self.size..]), vectors.len() / self.size);
        if basis.n_rows() == 0 {
            return Ok(Vec::new());
        }
        let parts = product(self.view(vectors), basis.t()).parallel().to_vec_watched(monitor)?;
        product(View::new(&parts, count, basis.n_rows()), basis).scaled(-1.0).parallel().add_to(vectors);
        Ok(parts)
    }

    /// Makes `vectors` orthonormal, to each other and to the basis. One that lies in the span of those
    /// before it is replaced at random.
    pub fn orthonormalise(&mut self, vectors: &mut [f64], monitor: &Monitor) -> Result<()> {
        vectors.chunks_exact_mut(self.size).for_each(normalise);
        // A pass that shortens a vector much leaves rounding errors behind, which the next one removes.
        for _ in 0..6 {
            self.remove_from(vectors, 0, monitor)?;
            let mut sound = true;
            for at in (0..vectors.len()).step_by(self.size) {
                let (earlier, rest) = vectors.split_at_mut(at);
                let vector = &mut rest[..self.size];
                earlier.chunks_exact(self.size).for_each(|other| axpy(vector, -dot(vector, other), other));
                let squared_length = dot(vector, vector);
                sound &= squared_length > 0.01;
                if squared_length < 1e-26 {
                    vector.fill_with(|| self.stream.random_range(-1.0..1.0));
                }
                normalise(vector);
            }
            if sound {
                break;
            }
        }
        Ok(())
    }
}

fn normalise(vector: &mut [f64]) {
    let scale = match dot(vector, vector) {
        squared_length if squared_length > 1e-200 => squared_length.sqrt().recip(),
        // The squares of a tiny vector vanish, so it is only brought near to unit size.
        _ => unit_scale(vector.iter().fold(0.0, |greatest, entry| entry.abs().max(greatest))),
    };
    vector.iter_mut().for_each(|entry| *entry *= scale);
}
