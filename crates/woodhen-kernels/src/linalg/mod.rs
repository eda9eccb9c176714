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
    for row in 0..size {
        for column in 0..row {
            matrix[column * size + row] = matrix[row * size + column];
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
