//! Chooses at run time the instructions that kernels use.
//!
//! A kernel is written once and compiled for every [`Level`]:
//!
//! - [`vectorize`] takes plain loops, and leaves the rest to the compiler;
//! - [`dispatch!`](crate::dispatch) takes code that is generic over [`fearless_simd::Simd`].
//!
//! Only code that is inlined into the kernel gets the wider instructions, so mark every function
//! that it calls `#[inline(always)]`. A rayon task is never inlined: dispatch inside each task.
//!
//! The environment variable `WOODHEN_SIMD`, read once, caps the level: `avx512`, `avx2`, `neon` or
//! `portable`. Any other value, or a level that this CPU lacks, caps nothing.

use std::{cell::Cell, fmt, sync::LazyLock};

pub use fearless_simd;

use crate::matrix::Float;

/// A set of instructions that this CPU has. Each variant holds the proof of that.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    /// What every CPU of this architecture can run.
    Portable(fearless_simd::Fallback),
    /// 128-bit Arm vectors.
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    /// AVX2 with fused multiply-add.
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// AVX-512 with VNNI, as on Ice Lake, Zen 4 and their successors.
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

static DEFAULT: LazyLock<Level> =
    LazyLock::new(|| Level::capped(&std::env::var("WOODHEN_SIMD").unwrap_or_default()));

thread_local! {
    static INSTALLED: Cell<Option<Level>> = const { Cell::new(None) };
}

impl Level {
    /// Every level that this CPU has, the slowest first.
    pub fn available() -> Vec<Self> {
        let levels = [
            Some(Self::Portable(fearless_simd::Fallback::new())),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::new().as_neon().map(Self::Neon),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx512().map(Self::Avx512),
        ];
        levels.into_iter().flatten().collect()
    }

    /// The level that kernels on this thread use.
    #[inline]
    pub fn active() -> Self {
        INSTALLED.get().unwrap_or_else(|| *DEFAULT)
    }

    fn capped(cap: &str) -> Self {
        let levels = Self::available();
        let named = levels.iter().position(|level| level.name().eq_ignore_ascii_case(cap));
        levels[named.unwrap_or(levels.len() - 1)]
    }

    /// The name that `WOODHEN_SIMD` knows this level by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable(_) => "portable",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
        }
    }

    /// Runs `work`, and the rayon tasks it starts, at this level. It starts a thread pool as large
    /// as the current one, so it is for tests and benchmarks.
    ///
    /// ```
    /// use woodhen_kernels::simd::Level;
    ///
    /// for level in Level::available() {
    ///     assert_eq!(level.install(|| Level::active().name()), level.name());
    /// }
    /// ```
    ///
    /// # Panics
    /// If the system refuses to start the threads.
    pub fn install<R: Send>(self, work: impl FnOnce() -> R + Send) -> R {
        rayon::ThreadPoolBuilder::new()
            .num_threads(rayon::current_num_threads())
            .start_handler(move |_| INSTALLED.set(Some(self)))
            .build()
            .expect("threads can be started")
            .install(work)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Evaluates an expression, compiled for the active [`Level`], with a name bound to that level's
/// [`fearless_simd::Simd`] token. The expression is the body of a closure.
///
/// ```
/// use woodhen_kernels::{dispatch, simd::fearless_simd::{f32x4, prelude::*}};
///
/// #[inline(always)]
/// fn squares<S: Simd>(simd: S, values: [f32; 4]) -> [f32; 4] {
///     let values: f32x4<S> = values.simd_into(simd);
///     (values * values).into()
/// }
/// assert_eq!(dispatch!(simd => squares(simd, [1.0, 2.0, 3.0, 4.0])), [1.0, 4.0, 9.0, 16.0]);
/// ```
#[macro_export]
macro_rules! dispatch {
    (@with $token:ident, $simd:pat => $body:expr) => {
        $crate::simd::fearless_simd::Simd::vectorize(
            $token,
            #[inline(always)]
            || {
                let $simd = $token;
                $body
            },
        )
    };
    ($simd:pat => $body:expr) => {
        match $crate::simd::Level::active() {
            $crate::simd::Level::Portable(token) => $crate::dispatch!(@with token, $simd => $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon(token) => $crate::dispatch!(@with token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(token) => $crate::dispatch!(@with token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(token) => $crate::dispatch!(@with token, $simd => $body),
        }
    };
}

/// What a kernel knows about the level it is compiled for. Pass it by value to inlined functions,
/// where it is a constant.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    fuses: bool,
    vector_bytes: usize,
}

impl Cpu {
    /// The facts about a token's level.
    #[inline(always)]
    pub fn of<S: fearless_simd::Simd>(simd: S) -> Self {
        let fuses = match simd.level() {
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::Neon(_) => true,
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx2(_) | fearless_simd::Level::Avx512(_) => true,
            _ => false,
        };
        Self { fuses, vector_bytes: size_of::<S::f32s>() }
    }

    /// `a * b + c`: one instruction and one rounding where the level has that, otherwise two of
    /// each. Unlike [`f64::mul_add`] it never calls a library, but its last bit depends on the level.
    #[inline(always)]
    pub fn mul_add<T: MulAdd>(self, a: T, b: T, c: T) -> T {
        if self.fuses { a.fused(b, c) } else { a * b + c }
    }

    /// The size of a vector register: 16, 32 or 64.
    #[inline(always)]
    pub fn vector_bytes(self) -> usize {
        self.vector_bytes
    }
}

/// A float that [`Cpu::mul_add`] takes.
pub trait MulAdd: Float + std::ops::Mul<Output = Self> + std::ops::Add<Output = Self> {
    /// `self * b + c`, rounded once.
    fn fused(self, b: Self, c: Self) -> Self;
}

impl MulAdd for f32 {
    #[inline(always)]
    fn fused(self, b: Self, c: Self) -> Self {
        self.mul_add(b, c)
    }
}

impl MulAdd for f64 {
    #[inline(always)]
    fn fused(self, b: Self, c: Self) -> Self {
        self.mul_add(b, c)
    }
}

/// Runs an `#[inline(always)]` closure compiled for the active [`Level`], so that its plain loops
/// use that level's vectors. A call costs a few nanoseconds.
///
/// The compiler never reorders a floating-point sum: keep an array of 8 or 16 partial sums. A
/// reference that the closure captures may alias another as far as the compiler knows, so let the
/// closure call an inlined function that takes the slices as arguments.
///
/// ```
/// use woodhen_kernels::simd::{self, Cpu};
///
/// #[inline(always)]
/// fn add_scaled(cpu: Cpu, sums: &mut [f64], scale: f64, values: &[f64]) {
///     for (sum, &value) in sums.iter_mut().zip(values) {
///         *sum = cpu.mul_add(scale, value, *sum);
///     }
/// }
/// let mut sums = [1.0, 2.0];
/// simd::vectorize(#[inline(always)] |cpu| add_scaled(cpu, &mut sums, 10.0, &[3.0, 4.0]));
/// assert_eq!(sums, [31.0, 42.0]);
/// ```
#[inline]
pub fn vectorize<R>(kernel: impl FnOnce(Cpu) -> R) -> R {
    dispatch!(simd => kernel(Cpu::of(simd)))
}

/// The positions of the bits that are set, from the lowest.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Asks for the cache line that holds `items[index]`. An index out of range is harmless.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    prefetch_address(items.as_ptr().wrapping_add(index));
}

/// Asks for the first cache lines of `items`. The CPU guesses the rest.
#[inline(always)]
pub(crate) fn prefetch_lines<T>(items: &[T]) {
    let per_line = crate::memory::LINE / size_of::<T>();
    (0..=(items.len() / per_line).min(24)).for_each(|line| prefetch(items, line * per_line));
}

/// Asks for the cache line at any address.
#[inline(always)]
pub(crate) fn prefetch_address<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch of any address neither faults nor changes memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch of any address neither faults nor changes memory, flags or the stack.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn a_cap_names_a_level_or_caps_nothing() {
        let levels = Level::available();
        for level in &levels {
            assert_eq!(Level::capped(&level.name().to_uppercase()).name(), level.name());
        }
        assert_eq!(Level::capped("").name(), levels[levels.len() - 1].name());
    }

    #[test]
    fn an_installed_level_reaches_every_task() {
        for level in Level::available() {
            let agrees = |_| Level::active().name() == level.name();
            assert!(level.install(|| (0..1000).into_par_iter().all(agrees)));
        }
    }

    #[test]
    fn only_the_portable_level_rounds_twice() {
        let near_one = 1.0 + f64::EPSILON;
        for level in Level::available() {
            let lost =
                level.install(|| vectorize(|cpu| cpu.mul_add(near_one, near_one, -near_one * near_one)));
            assert_eq!(lost == 0.0, level.name() == "portable");
        }
    }
}
