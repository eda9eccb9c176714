//! Checks of settings at `fit`, so that every estimator words its refusals alike.
//!
//! ```
//! let error = woodhen_core::settings::positive("Svm::c", -1.0).unwrap_err();
//! assert_eq!(error.to_string(), "Svm::c must be a finite number above 0, not -1");
//! ```

use std::fmt::Display;

use crate::{Error, Result};

/// Refuses `value` unless `valid`, saying what the setting must be.
pub fn require(valid: bool, name: &str, must_be: impl Display, value: impl Display) -> Result<()> {
    if valid {
        return Ok(());
    }
    Err(Error::setting(format!("{name} must be {must_be}, not {value}")).with_value(value))
}

/// Requires a finite number.
pub fn finite(name: &str, value: f64) -> Result<()> {
    require(value.is_finite(), name, "a finite number", value)
}

/// Requires a finite number above zero.
pub fn positive(name: &str, value: f64) -> Result<()> {
    require(value.is_finite() && value > 0.0, name, "a finite number above 0", value)
}

/// Requires a finite number that is zero or more.
pub fn non_negative(name: &str, value: f64) -> Result<()> {
    require(value.is_finite() && value >= 0.0, name, "a finite number, 0 or more", value)
}

/// Requires a number from 0 to 1, both included.
pub fn unit_interval(name: &str, value: f64) -> Result<()> {
    require((0.0..=1.0).contains(&value), name, "from 0 to 1", value)
}

/// Requires a number above 0 and at most 1.
pub fn share(name: &str, value: f64) -> Result<()> {
    require(value > 0.0 && value <= 1.0, name, "above 0 and at most 1", value)
}

/// Requires a number above 0 and below 1.
pub fn proper_share(name: &str, value: f64) -> Result<()> {
    require(value > 0.0 && value < 1.0, name, "above 0 and below 1", value)
}

/// Requires a count of at least `least`.
pub fn at_least(name: &str, value: usize, least: usize) -> Result<()> {
    require(value >= least, name, format_args!("at least {least}"), value)
}

/// Requires a count from `least` to `most`.
pub fn between(name: &str, value: usize, least: usize, most: usize) -> Result<()> {
    require((least..=most).contains(&value), name, format_args!("from {least} to {most}"), value)
}
