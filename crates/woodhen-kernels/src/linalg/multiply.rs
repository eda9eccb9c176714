use faer::{
    Accum, MatMut, MatRef, Par,
    linalg::matmul::{
        matmul,
        triangular::{self, BlockStructure},
    },
    reborrow::ReborrowMut,
    traits::RealField,
};

use fearless_simd::SimdFloatElement;

use super::View;
use crate::{
    memory,
    simd::MulAdd,
    watch::{Cancelled, Unwatched, Watch},
};

/// Products with fewer multiplications than this are not split between threads.
const TASK_WORK: usize = 1 << 22;
/// Nor are those with no side longer than this, since each piece packs its operands anew.
const TASK_SIDE: usize = 512;
/// The most multiplications between two calls of a watch: about a tenth of a second.
pub(crate) const WATCHED_WORK: usize = 1 << 31;

/// `f32` or `f64`. Its methods are not generic, so a caller's crate compiles no part of faer.
pub trait Real: MulAdd + SimdFloatElement {
    #[doc(hidden)]
    fn multiply(
        product: Product<'_, Self>,
        out: &mut [Self],
        adds: bool,
        watch: &dyn Watch,
    ) -> Result<(), Cancelled>;

    /// Writes the lower triangle of `aᵀa` into the square matrix `out`, at half the cost of the
    /// whole product. It uses several threads if `a` has more than 512 columns.
    fn lower_gram(a: View<'_, Self>, out: &mut [Self], watch: &dyn Watch) -> Result<(), Cancelled>;
}

macro_rules! impl_real {
    ($float:ty) => {
        impl Real for $float {
            #[inline(never)]
            fn multiply(
                product: Product<'_, Self>,
                out: &mut [Self],
                adds: bool,
                watch: &dyn Watch,
            ) -> Result<(), Cancelled> {
                let Product { left, right, scale, stride, parallel } = product;
                // Column-major and then transposed: faer 0.24's row-major constructor swaps the strides.
                let out = MatMut::from_column_major_slice_with_stride_mut(
                    out,
                    right.n_columns(),
                    left.n_rows(),
                    stride,
                );
                let accum = if adds { Accum::Add } else { Accum::Replace };
                tiled(out.transpose_mut(), accum, left.0, right.0, scale, parallel, watch)
            }

            #[inline(never)]
            fn lower_gram(a: View<'_, Self>, out: &mut [Self], watch: &dyn Watch) -> Result<(), Cancelled> {
                lower_gram(MatMut::from_row_major_slice_mut(out, a.n_columns(), a.n_columns()), a.0, watch)
            }
        }
    };
}
impl_real!(f32);
impl_real!(f64);

/// A matrix product that has not been computed yet.
#[derive(Clone, Copy)]
#[must_use]
pub struct Product<'a, T> {
    left: View<'a, T>,
    right: View<'a, T>,
    scale: T,
    stride: usize,
    parallel: bool,
}

/// The product of two matrices, on the calling thread unless made [`parallel`](Product::parallel).
#[inline]
pub fn product<'a, T: Real>(left: View<'a, T>, right: View<'a, T>) -> Product<'a, T> {
    assert_eq!(left.n_columns(), right.n_rows(), "the inner sizes of a product");
    Product { left, right, scale: T::from_f64(1.0), stride: right.n_columns(), parallel: false }
}

impl<T: Real> Product<'_, T> {
    /// Multiplies the result by `scale`.
    pub fn scaled(self, scale: T) -> Self {
        Self { scale, ..self }
    }

    /// Starts the rows of the result `stride` values apart, leaving the values between them alone.
    pub fn strided(self, stride: usize) -> Self {
        assert!(stride >= self.right.n_columns(), "rows that do not overlap");
        Self { stride, ..self }
    }

    /// Splits a large product between threads, in tiles that depend only on its shape.
    pub fn parallel(self) -> Self {
        Self { parallel: true, ..self }
    }

    /// Overwrites the row-major matrix `out`.
    pub fn write(self, out: &mut [T]) {
        T::multiply(self, out, false, &Unwatched).expect("nobody can cancel");
    }

    /// Adds to the row-major matrix `out`.
    pub fn add_to(self, out: &mut [T]) {
        T::multiply(self, out, true, &Unwatched).expect("nobody can cancel");
    }

    /// A new row-major matrix.
    pub fn to_vec(self) -> Vec<T> {
        self.to_vec_watched(&Unwatched).expect("nobody can cancel")
    }

    /// As [`to_vec`](Self::to_vec), for a product that may take long.
    pub fn to_vec_watched(self, watch: &dyn Watch) -> Result<Vec<T>, Cancelled> {
        let mut out = memory::zeroed(self.left.n_rows() * self.stride);
        T::multiply(self, &mut out, false, watch).map(|()| out)
    }
}

fn both(
    parallel: bool,
    first: impl FnOnce() -> Result<(), Cancelled> + Send,
    second: impl FnOnce() -> Result<(), Cancelled> + Send,
) -> Result<(), Cancelled> {
    let (first, second) = if parallel { rayon::join(first, second) } else { (first(), second()) };
    first.and(second)
}

fn tiled<T: Real + RealField>(
    mut out: MatMut<'_, T>,
    accum: Accum,
    left: MatRef<'_, T>,
    right: MatRef<'_, T>,
    scale: T,
    parallel: bool,
    watch: &dyn Watch,
) -> Result<(), Cancelled> {
    watch.advance(0)?;
    let (m, n, k) = (out.nrows(), out.ncols(), left.ncols());
    let half = |side: usize| (side / 2).next_multiple_of(32);
    let run = |out: MatMut<'_, T>, accum, left: MatRef<'_, T>, right: MatRef<'_, T>| {
        tiled(out, accum, left, right, scale, parallel, watch)
    };
    let most_work = if parallel { TASK_WORK } else { WATCHED_WORK };
    if m.max(n).max(k) <= TASK_SIDE || (m * n).saturating_mul(k) <= most_work {
        matmul(out, accum, left, right, scale, Par::Seq);
        Ok(())
    } else if k > 4 * m.max(n) || m.max(n) <= 64 {
        let (left, right) = (left.split_at_col(half(k)), right.split_at_row(half(k)));
        let mut rest = memory::zeroed::<T>(m * n);
        both(
            parallel,
            || run(out.rb_mut(), accum, left.0, right.0),
            || run(MatMut::from_row_major_slice_mut(&mut rest, m, n), Accum::Replace, left.1, right.1),
        )?;
        for (row, rest) in out.row_iter_mut().zip(rest.chunks_exact(n)) {
            row.iter_mut().zip(rest).for_each(|(sum, &rest)| *sum += rest);
        }
        Ok(())
    } else if m >= n {
        let (out, left) = (out.split_at_row_mut(half(m)), left.split_at_row(half(m)));
        both(parallel, || run(out.0, accum, left.0, right), || run(out.1, accum, left.1, right))
    } else {
        let (out, right) = (out.split_at_col_mut(half(n)), right.split_at_col(half(n)));
        both(parallel, || run(out.0, accum, left, right.0), || run(out.1, accum, left, right.1))
    }
}

fn lower_gram<T: Real + RealField>(
    out: MatMut<'_, T>,
    a: MatRef<'_, T>,
    watch: &dyn Watch,
) -> Result<(), Cancelled> {
    watch.advance(0)?;
    let one = <T as crate::matrix::Float>::from_f64(1.0);
    if a.ncols() <= TASK_SIDE {
        // Transposed, because faer is fastest on a column-major result.
        let (out, upper, full) =
            (out.transpose_mut(), BlockStructure::TriangularUpper, BlockStructure::Rectangular);
        triangular::matmul(out, upper, Accum::Replace, a.transpose(), full, a, full, one, Par::Seq);
        return Ok(());
    }
    let half = a.ncols() / 2;
    let ((first, _, between, second), a) = (out.split_at_mut(half, half), a.split_at_col(half));
    both(
        true,
        || both(true, || lower_gram(first, a.0, watch), || lower_gram(second, a.1, watch)),
        || tiled(between, Accum::Replace, a.1.transpose(), a.0, one, half > TASK_SIDE, watch),
    )
}
