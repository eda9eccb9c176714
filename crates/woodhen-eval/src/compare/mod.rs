//! Comparing learners, with tests of significance.

mod experiment;
mod significance;
mod table;

pub use experiment::{Comparison, Experiment, ExperimentResults, Verdict};
pub use significance::{Difference, Friedman, McNemar, corrected_t_test, friedman, mcnemar};
