//! Many classifiers as one: different ones ([`Voting`]), or one on different samples ([`Bagging`]).

mod bagging;
mod committee;
mod voting;

pub use bagging::Bagging;
pub use committee::{Ballot, EnsembleModel};
pub use voting::Voting;
