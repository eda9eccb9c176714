use fearless_simd::prelude::*;

use super::Real;
use crate::{
    dispatch,
    simd::{self, Cpu},
};

/// The inner product of two slices of equal length.
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    dispatch!(simd => dot_with(simd, a, b))
}

/// Adds `scale * values` to `sums`.
pub fn axpy<T: Real>(sums: &mut [T], scale: T, values: &[T]) {
    simd::vectorize(
        #[inline(always)]
        |cpu| axpy_with(cpu, sums, scale, values),
    );
}

/// [`dot`] for use inside a kernel that is already dispatched.
#[inline(always)]
pub fn dot_with<S: Simd, T: Real>(simd: S, a: &[T], b: &[T]) -> T {
    // The vectors are explicit, since the compiler narrows a plain loop's to suit the last few additions.
    const WAYS: usize = 4;
    assert_eq!(a.len(), b.len());
    let (lanes, load) = (T::Native::<S>::LEN, T::Native::<S>::from_slice);
    let (mut sum, whole) = (T::zeroed(), a.len() / lanes * lanes);
    if whole > 0 {
        let mut sums = [T::Native::<S>::splat(simd, T::zeroed()); WAYS];
        let (long_a, long_b) = (a.chunks_exact(WAYS * lanes), b[..a.len()].chunks_exact(WAYS * lanes));
        let (short_a, short_b) =
            (long_a.remainder().chunks_exact(lanes), long_b.remainder().chunks_exact(lanes));
        for (a, b) in long_a.zip(long_b) {
            for way in 0..WAYS {
                sums[way] = load(simd, &a[way * lanes..][..lanes])
                    .mul_add(load(simd, &b[way * lanes..][..lanes]), sums[way]);
            }
        }
        let mut sums = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        for (a, b) in short_a.zip(short_b) {
            sums = load(simd, a).mul_add(load(simd, b), sums);
        }
        sum = sums.reduce_sum();
    }
    for (&a, &b) in a[whole..].iter().zip(&b[whole..]) {
        sum = Cpu::of(simd).mul_add(a, b, sum);
    }
    sum
}

/// [`axpy`] for use inside a kernel that is already dispatched.
#[inline(always)]
pub fn axpy_with<T: Real>(cpu: Cpu, sums: &mut [T], scale: T, values: &[T]) {
    assert_eq!(sums.len(), values.len());
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum = cpu.mul_add(scale, value, *sum);
    }
}
