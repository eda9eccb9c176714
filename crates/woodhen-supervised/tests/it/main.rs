//! The supervised models against the laws, independent answers and awkward inputs.

mod bayes;
mod knn;
mod reference;
