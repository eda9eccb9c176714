//! Support vector machines, to classify ([`Svm`]) and to regress ([`Svr`]).

mod classifier;
mod decision;
mod kernel;
mod linear;
mod machines;
mod options;
mod problem;
mod regressor;
mod sharing;

pub use classifier::{Svm, SvmModel};
pub use regressor::{Svr, SvrModel};
pub use woodhen_kernels::svm::Kernel;
