//! Steps that shift and stretch each numeric column. They all fit a [`ScalerModel`].

mod max_abs;
mod min_max;
mod model;
mod robust;
mod standardize;

pub use max_abs::MaxAbs;
pub use min_max::MinMax;
pub use model::ScalerModel;
pub use robust::RobustScale;
pub use standardize::Standardize;
