use super::Real;
use crate::simd::{self, Cpu};

/// The inner product of two slices of equal length.
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    simd::vectorize(
        #[inline(always)]
        |cpu| dot_with(cpu, a, b),
    )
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
pub fn dot_with<T: Real>(cpu: Cpu, a: &[T], b: &[T]) -> T {
    assert_eq!(a.len(), b.len());
    let (long, a, b) = partial_dot::<T, 32>(cpu, a, b);
    let (short, a, b) = partial_dot::<T, 8>(cpu, a, b);
    let mut sum = long + short;
    for (&a, &b) in a.iter().zip(b) {
        sum = cpu.mul_add(a, b, sum);
    }
    sum
}

/// The inner product of the whole groups of `N`, and what is left of each slice.
#[inline(always)]
fn partial_dot<'a, T: Real, const N: usize>(cpu: Cpu, a: &'a [T], b: &'a [T]) -> (T, &'a [T], &'a [T]) {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<N>(), b.as_chunks::<N>());
    let mut sums = [T::zeroed(); N];
    if !a.is_empty() {
        for (a, b) in a.iter().zip(b) {
            for lane in 0..N {
                sums[lane] = cpu.mul_add(a[lane], b[lane], sums[lane]);
            }
        }
        for width in [16, 8, 4, 2, 1] {
            if width < N {
                for lane in 0..width {
                    sums[lane] += sums[lane + width];
                }
            }
        }
    }
    (sums[0], a_rest, b_rest)
}

/// [`axpy`] for use inside a kernel that is already dispatched.
#[inline(always)]
pub fn axpy_with<T: Real>(cpu: Cpu, sums: &mut [T], scale: T, values: &[T]) {
    assert_eq!(sums.len(), values.len());
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum = cpu.mul_add(scale, value, *sum);
    }
}
