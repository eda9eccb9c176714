//! The preparing steps against the laws, scikit-learn and small worked examples.

mod decompose;
mod impute;
mod laws;
mod one_hot;
mod prepare;
mod scale;
mod scikit_learn;
mod text;
