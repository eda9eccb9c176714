//! The kernels against plain algorithms.

mod allocations;
mod cancelling;
mod distance;
mod elementwise;
mod linalg;
mod moments;
mod neighbors;
mod scoring;
mod sort;
mod svm;
mod trees;
