//! The supervised models against the laws, independent answers and awkward inputs.

mod bayes;
mod discriminant;
mod knn;
mod linear;
mod mlp;
mod reference;
mod trees;
