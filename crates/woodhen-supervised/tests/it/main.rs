//! The supervised models against the laws, independent answers and awkward inputs.

mod bayes;
mod discriminant;
mod ensemble;
mod knn;
mod linear;
mod mlp;
mod reference;
mod svm;
mod trees;
