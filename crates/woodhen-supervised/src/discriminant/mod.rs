//! Discriminant analysis: a normal distribution for each class.

mod lda;
mod pooled;
mod projection;
mod qda;
mod scatter;
mod share;

pub use lda::{Lda, LdaModel};
pub use pooled::Shrinkage;
pub use projection::{LdaProjection, LdaProjectionModel};
pub use qda::{Qda, QdaModel};
pub use scatter::ClassScatter;
pub(crate) use scatter::GatherScatter;
