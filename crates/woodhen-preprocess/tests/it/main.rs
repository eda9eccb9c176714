//! The preparing steps against the laws, scikit-learn and small worked examples.

mod decompose;
mod derive;
mod discretize;
mod feature_fixtures;
mod feature_laws;
mod impute;
mod laws;
mod one_hot;
mod prepare;
mod scale;
mod scikit_learn;
mod select;
mod text;
