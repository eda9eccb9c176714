//! The kernels against plain algorithms.

mod elementwise;
mod linalg;
mod moments;
mod sort;
