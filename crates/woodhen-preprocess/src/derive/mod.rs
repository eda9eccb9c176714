//! New columns made from old ones.

mod custom;
mod log;
mod ordinal;
mod polynomial;
mod target;

pub use custom::{Derive, DeriveModel};
pub use log::{Log, LogModel};
pub use ordinal::{OrdinalEncode, OrdinalEncodeModel};
pub use polynomial::{Polynomial, PolynomialModel};
pub use target::{TargetEncode, TargetEncodeModel};
