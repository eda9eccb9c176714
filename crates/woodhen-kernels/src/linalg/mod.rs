//! Products and factorisations of row-major slices.
//!
//! The work is done by faer, which is compiled here once and appears in no signature. Results repeat
//! bit for bit, on any number of threads.
//!
//! ```
//! use woodhen_kernels::linalg::{View, product};
//!
//! let a = View::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2, 3);
//! let mut out = [0.0; 4];
//! product(a, a.t()).write(&mut out);
//! assert_eq!(out, [14.0, 32.0, 32.0, 77.0]);
//! product(a, a.t()).scaled(-1.0).parallel().add_to(&mut out);
//! assert_eq!(out, [0.0; 4]);
//! ```

mod factor;
mod multiply;
pub(crate) mod panel;
mod vector;
mod view;

pub use factor::{Cholesky, Eigen, NotPositiveDefinite, symmetric_eigen};
pub(crate) use multiply::WATCHED_WORK;
pub use multiply::{Product, Real, product};
pub use vector::{axpy, axpy_with, dot, dot_with};
pub use view::View;

/// Copies the lower triangle of a square matrix onto the upper one.
pub fn mirror_lower<T: Copy>(matrix: &mut [T], size: usize) {
    visit_lower(size, |row, column| matrix[column * size + row] = matrix[row * size + column]);
}

/// Visits each row and column on or below the diagonal, in an order that keeps both them and their
/// mirror images in cache.
#[inline(always)]
fn visit_lower(size: usize, mut visit: impl FnMut(usize, usize)) {
    const BAND: usize = 8;
    for first in (0..size).step_by(BAND) {
        let end = size.min(first + BAND);
        for column in 0..end {
            (first.max(column)..end).for_each(|row| visit(row, column));
        }
    }
}

/// The power of two that brings `size` into `1..2`, or 1 if `size` is zero, subnormal or not finite.
/// Multiplying by it is exact.
#[inline]
pub fn unit_scale(size: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    if size.is_normal() { f64::from_bits(size.to_bits() & EXPONENT).recip() } else { 1.0 }
}
