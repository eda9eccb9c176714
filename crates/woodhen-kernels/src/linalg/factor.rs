use faer::{
    ColMut, Conj, Mat, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch},
        evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch},
        householder::{
            apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
            apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
        },
        qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size},
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
};

use super::{View, unit_scale};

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
        let matrix = MatRef::from_row_major_slice(matrix, size, size);
        let mut factor =
            Mat::from_fn(size, size, |row, column| if column <= row { matrix[(row, column)] } else { 0.0 });
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .map_err(|LltError::NonPositivePivot { index }| NotPositiveDefinite { column: index })?;
        let lower =
            row_major(size, size, |row, column| if column <= row { factor[(row, column)] } else { 0.0 });
        Ok(Self { size, lower })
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
        self.solve_lower(vectors);
        self.solve_upper(vectors);
    }

    /// Replaces each of `vectors` by `L⁻¹` times it, which whitens them.
    pub fn solve_lower(&self, vectors: &mut [f64]) {
        solve_lower_triangular_in_place(self.view(), self.as_columns(vectors), Par::Seq);
    }

    /// Replaces each of `vectors` by `L⁻ᵀ` times it.
    pub fn solve_upper(&self, vectors: &mut [f64]) {
        solve_upper_triangular_in_place(self.view().transpose(), self.as_columns(vectors), Par::Seq);
    }

    /// `L⁻¹`, which is lower triangular too.
    pub fn inverse_lower(&self) -> Vec<f64> {
        let mut inverse = row_major(self.size, self.size, |row, column| f64::from(row == column));
        self.solve_upper(&mut inverse);
        inverse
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
pub fn symmetric_eigen(matrix: &[f64], size: usize) -> Option<Eigen> {
    let matrix = MatRef::from_row_major_slice(matrix, size, size);
    let mut lower = row_major(size, size, |row, column| matrix[(row.max(column), row.min(column))]);
    if !lower.iter().all(|entry| entry.is_finite()) {
        return None;
    }
    let (mut values, mut vectors) = (vec![0.0; size], vec![0.0; size * size]);
    if size == 0 {
        return Some(Eigen { values, vectors });
    }
    // At unit size, no threshold inside the solver can depend on the caller's units.
    let scale = unit_scale(greatest(&lower));
    lower.iter_mut().for_each(|entry| *entry *= scale);
    let needed =
        self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    self_adjoint_evd(
        MatRef::from_column_major_slice(&lower, size, size),
        ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
        Some(MatMut::from_column_major_slice_mut(&mut vectors, size, size)),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(needed)),
        Default::default(),
    )
    .ok()?;
    for (out, vector) in lower.chunks_exact_mut(size).zip(vectors.chunks_exact(size).rev()) {
        let sign = greatest(vector).signum();
        out.iter_mut().zip(vector).for_each(|(out, entry)| *out = sign * entry);
    }
    Some(Eigen { values: values.iter().rev().map(|value| value / scale).collect(), vectors: lower })
}

/// The result of [`thin_qr`] on `m` rows and `n` columns, with `k` the lesser of those.
#[derive(Clone, Debug)]
pub struct Qr {
    /// `m` by `k`, with orthonormal columns whatever the rank.
    pub q: Vec<f64>,
    /// `k` by `n`, upper triangular.
    pub r: Vec<f64>,
}

/// Factors a matrix as `Q R` by Householder reflections, without pivoting.
pub fn thin_qr(matrix: View<'_, f64>) -> Qr {
    let (m, n) = (matrix.n_rows(), matrix.n_columns());
    let (k, block) = (m.min(n), recommended_block_size::<f64>(m, n));
    if k == 0 {
        return Qr { q: vec![], r: vec![] };
    }
    let (mut packed, mut factors) = (matrix.0.to_owned(), Mat::zeros(block, k));
    let needed = qr_in_place_scratch::<f64>(m, n, block, Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(needed.or(reflect_scratch::<f64>(m, block, k)));
    let stack = MemStack::new(&mut scratch);
    qr_in_place(packed.as_mut(), factors.as_mut(), Par::Seq, stack, Default::default());
    let mut q = Mat::<f64>::identity(m, k);
    reflect(packed.subcols(0, k), factors.as_ref(), Conj::No, q.as_mut(), Par::Seq, stack);
    Qr {
        q: row_major(m, k, |row, column| q[(row, column)]),
        r: row_major(k, n, |row, column| if row <= column { packed[(row, column)] } else { 0.0 }),
    }
}

fn row_major(n_rows: usize, n_columns: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let mut values = crate::memory::with_capacity(n_rows * n_columns);
    (0..n_rows).for_each(|row| values.extend((0..n_columns).map(|column| entry(row, column))));
    values
}

/// The first entry of greatest size.
fn greatest(entries: &[f64]) -> f64 {
    entries.iter().fold(0.0, |best: f64, &entry| if entry.abs() > best.abs() { entry } else { best })
}
