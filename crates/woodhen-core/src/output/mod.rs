//! What models return: labels, probabilities and cluster assignments.

mod assignments;
mod labels;
mod scores;

pub use assignments::Assignments;
pub use labels::Labels;
pub use scores::{ClassScores, Classification, Probabilities};
