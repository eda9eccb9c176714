//! Comparing numbers with those of an oracle.

use std::borrow::Borrow;

/// Requires as many numbers as `expected`, each within `tolerance` times the larger of 1 and its expected size.
///
/// ```
/// woodhen_check::assert_close(&[0.1 + 0.2, 1e9 + 0.5], &[0.3, 1e9], 1e-9);
/// ```
///
/// # Panics
/// If they differ by more, or one is NaN.
#[track_caller]
pub fn assert_close<'a, 'b>(
    found: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'b f64>,
    tolerance: f64,
) {
    compare(found, expected, |expected| tolerance * expected.abs().max(1.0));
}

/// As [`assert_close`], with the same `margin` for numbers of any size.
#[track_caller]
pub fn assert_within<'a>(
    found: impl IntoIterator<Item: Borrow<f64>>,
    expected: impl IntoIterator<Item = &'a f64>,
    margin: f64,
) {
    compare(found, expected, |_| margin);
}

#[track_caller]
fn compare<'a>(
    found: impl IntoIterator<Item: Borrow<f64>>,
    expected: impl IntoIterator<Item = &'a f64>,
    margin: impl Fn(f64) -> f64,
) {
    let found: Vec<f64> = found.into_iter().map(|number| *number.borrow()).collect();
    let expected: Vec<f64> = expected.into_iter().copied().collect();
    assert!(found.len() == expected.len(), "there are {} numbers, not {}", found.len(), expected.len());
    for (at, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        // An infinity would have an infinite margin.
        let is_near = expected.is_finite() && (found - expected).abs() <= margin(expected);
        assert!(found == expected || is_near, "number {at} is {found}, not {expected}");
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn distant_missing_and_undefined_numbers_fail() {
        assert_close(&[100.5, f64::INFINITY], &[100.0, f64::INFINITY], 0.01);
        assert!(catch_unwind(|| assert_within([100.5], &[100.0], 0.01)).is_err());
        let unequal: [(&[f64], f64); 4] =
            [(&[0.02], 0.0), (&[], 0.0), (&[f64::NAN], 0.0), (&[1.0], f64::INFINITY)];
        for (found, expected) in unequal {
            assert!(catch_unwind(|| assert_close(found, &[expected], 0.01)).is_err());
        }
    }
}
