//! Arithmetic on slices for [woodhen](https://docs.rs/woodhen): matrices, SIMD dispatch, distances,
//! neighbour search, products, sorting and moments.
//!
//! This is the only woodhen crate with `unsafe` code. Its functions trust their callers: a shape
//! that does not fit is a bug and panics. The crates above it check users' input first.
#![allow(unsafe_code)]

pub mod cluster;
pub mod distance;
pub mod elementwise;
pub mod linalg;
pub mod matrix;
pub mod memory;
pub mod moments;
pub mod neighbors;
pub mod network;
mod number;
pub mod packed;
pub mod reduce;
pub mod scoring;
pub mod simd;
pub mod sort;
pub mod svm;
pub mod tasks;
pub mod trees;
pub mod watch;
pub mod weights;
