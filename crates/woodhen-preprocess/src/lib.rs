//! Steps that prepare a table for [woodhen](https://docs.rs/woodhen).

use woodhen_core::Registry;

/// What most programs need from this crate.
pub mod prelude {}

/// Adds this crate's models to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
}
