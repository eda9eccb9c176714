use faer::{
    ColMut, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch},
        evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch},
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
};

use super::{multiply::WATCHED_WORK, unit_scale, visit_lower};
use crate::watch::{Cancelled, Watch, detached};

/// The largest matrices that are factored and decomposed on the calling thread, in about a tenth of a second.
const QUICK_CHOLESKY: usize = 2048;
const QUICK_EIGEN: usize = 768;

/// Applies `factorise`, which cannot be interrupted, so that a matrix past the `quick` size can be cancelled.
fn watched<R: Send + 'static>(
    matrix: &[f64],
    size: usize,
    quick: usize,
    watch: &dyn Watch,
    factorise: fn(&[f64], usize) -> R,
) -> Result<R, Cancelled> {
    watch.advance(0)?;
    if size <= quick {
        return Ok(factorise(matrix, size));
    }
    let matrix = crate::memory::repeated(matrix, 1, watch)?;
    detached(watch, move || factorise(&matrix, size))
}

/// A matrix has no Cholesky factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotPositiveDefinite {
    /// The first column whose pivot is not positive and finite.
    pub column: usize,
}

/// The factor `L` of a positive definite matrix `A = L Lᵀ`.
///
/// ```
/// let factor = woodhen_kernels::linalg::Cholesky::new(&[4.0, 2.0, 2.0, 10.0], 2).unwrap();
/// let mut vector = [8.0, 22.0];
/// factor.solve(&mut vector);
/// assert_eq!(vector, [1.0, 2.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Cholesky {
    size: usize,
    lower: Vec<f64>,
}

impl Cholesky {
    /// Factors a symmetric matrix, reading only its lower triangle. Rounding can give a singular matrix
    /// a tiny positive pivot: compare the factor's diagonal with the matrix's to notice that.
    pub fn new(matrix: &[f64], size: usize) -> Result<Self, NotPositiveDefinite> {
        assert_eq!(matrix.len(), size * size);
        // faer is fastest by columns, so the triangle is turned over before and after.
        let mut lower = crate::memory::zeroed(size * size);
        visit_lower(size, |row, column| lower[column * size + row] = matrix[row * size + column]);
        let factor = MatMut::from_column_major_slice_mut(&mut lower, size, size);
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(factor, Default::default(), Par::Seq, stack, Default::default())
            .map_err(|LltError::NonPositivePivot { index }| NotPositiveDefinite { column: index })?;
        visit_lower(size, |row, column| {
            lower[row * size + column] = std::mem::take(&mut lower[column * size + row]);
        });
        Ok(Self { size, lower })
    }

    /// As [`new`](Self::new), for a matrix that may be large, and with `None` if it has no factor.
    pub fn watched(matrix: &[f64], size: usize, watch: &dyn Watch) -> Result<Option<Self>, Cancelled> {
        watched(matrix, size, QUICK_CHOLESKY, watch, |matrix, size| Self::new(matrix, size).ok())
    }

    /// `L`, with zeros above the diagonal.
    pub fn lower(&self) -> &[f64] {
        &self.lower
    }

    /// The natural logarithm of the determinant of `A`.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.lower.iter().step_by(self.size + 1).map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// Replaces each of `vectors`, which lie one after another, by `A⁻¹` times it.
    pub fn solve(&self, vectors: &mut [f64]) {
        solve_lower_triangular_in_place(self.view(), self.as_columns(vectors), Par::Seq);
        solve_upper_triangular_in_place(self.view().transpose(), self.as_columns(vectors), Par::Seq);
    }

    /// Replaces each of `vectors` by `L⁻¹` times it, which whitens them.
    pub fn solve_lower(&self, vectors: &mut [f64], watch: &dyn Watch) -> Result<(), Cancelled> {
        for batch in vectors.chunks_mut(self.batch_len() * self.size.max(1)) {
            watch.advance(0)?;
            solve_lower_triangular_in_place(self.view(), self.as_columns(batch), Par::Seq);
        }
        Ok(())
    }

    /// `L⁻¹`, which is lower triangular too.
    pub fn inverse_lower(&self, watch: &dyn Watch) -> Result<Vec<f64>, Cancelled> {
        let (mut inverse, upper) = (crate::memory::zeroed(self.size * self.size), self.view().transpose());
        inverse.iter_mut().step_by(self.size + 1).for_each(|entry| *entry = 1.0);
        let (count, mut end) = (self.batch_len().min((self.size / 8).next_multiple_of(32).max(64)), 0);
        for batch in inverse.chunks_mut(count * self.size.max(1)) {
            watch.advance(0)?;
            // These rows are zero from `end` on.
            end = self.size.min(end + count);
            let (corner, batch) =
                (upper.submatrix(0, 0, end, end), self.as_columns(batch).subrows_mut(0, end));
            solve_upper_triangular_in_place(corner, batch, Par::Seq);
        }
        Ok(inverse)
    }

    /// How many vectors to solve for between two chances to cancel.
    fn batch_len(&self) -> usize {
        (WATCHED_WORK / self.size.max(1).pow(2) * 2).clamp(64, 4096)
    }

    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.lower, self.size, self.size)
    }

    fn as_columns<'a>(&self, vectors: &'a mut [f64]) -> MatMut<'a, f64> {
        let count = vectors.len() / self.size.max(1);
        MatMut::from_column_major_slice_mut(vectors, self.size, count)
    }
}

/// The result of [`symmetric_eigen`].
#[derive(Clone, Debug)]
pub struct Eigen {
    /// The eigenvalues, greatest first.
    pub values: Vec<f64>,
    /// One unit eigenvector a row, in the same order. The entry of greatest size in each is positive.
    pub vectors: Vec<f64>,
}

/// Decomposes a symmetric matrix, reading only its lower triangle. It gives `None` if an entry is not
/// finite or the iteration fails.
pub fn symmetric_eigen(matrix: &[f64], size: usize, watch: &dyn Watch) -> Result<Option<Eigen>, Cancelled> {
    watched(matrix, size, QUICK_EIGEN, watch, eigen)
}

fn eigen(matrix: &[f64], size: usize) -> Option<Eigen> {
    let mut lower = crate::memory::zeroed(size * size);
    (0..size).for_each(|row| lower[row * size..][..=row].copy_from_slice(&matrix[row * size..][..=row]));
    let greatest = greatest_size(&lower);
    if !greatest.is_finite() {
        return None;
    }
    let (mut values, mut vectors) = (vec![0.0; size], vec![0.0; size * size]);
    if size == 0 {
        return Some(Eigen { values, vectors });
    }
    // At unit size, no threshold inside the solver can depend on the caller's units.
    let scale = unit_scale(greatest);
    lower.iter_mut().for_each(|entry| *entry *= scale);
    let needed =
        self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    self_adjoint_evd(
        MatRef::from_row_major_slice(&lower, size, size),
        ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
        Some(MatMut::from_column_major_slice_mut(&mut vectors, size, size)),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(needed)),
        Default::default(),
    )
    .ok()?;
    for (out, vector) in lower.chunks_exact_mut(size).zip(vectors.chunks_exact(size).rev()) {
        let greatest = greatest_size(vector);
        let sign = vector.iter().find(|entry| entry.abs() == greatest).map_or(1.0, |entry| entry.signum());
        out.iter_mut().zip(vector).for_each(|(out, entry)| *out = sign * entry);
    }
    Some(Eigen { values: values.iter().rev().map(|value| value / scale).collect(), vectors: lower })
}

/// NaN if any entry is. Sizes order as their bits do, and integers vectorise.
fn greatest_size(entries: &[f64]) -> f64 {
    f64::from_bits(
        crate::dispatch!(_ => entries.iter().fold(0, |most, entry| entry.abs().to_bits().max(most))),
    )
}
