//! Steps that prepare a table for [woodhen](https://docs.rs/woodhen).
//!
//! [`Prepare`] does the usual ones at once. Each step learns from the training rows alone, honours their
//! weights, and finds its columns by name.

mod columns;
mod decompose;
mod derive;
mod discretize;
mod impute;
mod numeric;
mod one_hot;
mod passes;
mod prepare;
mod quantiles;
mod scale;
mod select;
mod target;
mod text;
mod unit_length;

pub use decompose::{Nmf, NmfModel, Pca, PcaModel, TruncatedSvd, TruncatedSvdModel};
pub use derive::{
    Derive, DeriveModel, Log, LogModel, OrdinalEncode, OrdinalEncodeModel, Polynomial, PolynomialModel,
    TargetEncode, TargetEncodeModel,
};
pub use discretize::{Discretize, DiscretizeModel};
pub use impute::{Impute, ImputeModel};
pub use one_hot::{OneHot, OneHotModel};
pub use passes::register_passes;
pub use prepare::{Prepare, PrepareModel};
pub use scale::{MaxAbs, MinMax, RobustScale, ScalerModel, Standardize};
pub use select::{
    BackwardElimination, FeatureFilter, FeatureFilterModel, ForwardSelection, RankedFeature, Ranking,
    ReliefF, SelectColumns, SelectColumnsModel, SelectionModel, SelectionStep,
};
pub use target::TargetKind;
pub use text::{ENGLISH_STOP_WORDS, TextModel, TfIdf, WordCounts};
pub use unit_length::{Norm, UnitLength, UnitLengthModel};
use woodhen_core::Registry;

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::{
        BackwardElimination, Derive, Discretize, FeatureFilter, ForwardSelection, Log, OrdinalEncode,
        Polynomial, ReliefF, SelectColumns, TargetEncode, TargetKind,
    };
    pub use crate::{Impute, MaxAbs, MinMax, Norm, OneHot, Prepare, RobustScale, Standardize, UnitLength};
    pub use crate::{Nmf, Pca, TfIdf, TruncatedSvd, WordCounts};
}

/// Adds this crate's models to `registry`.
pub fn register(registry: Registry) -> Registry {
    registry
        .register::<DiscretizeModel>()
        .register::<FeatureFilterModel>()
        .register::<LogModel>()
        .register::<OrdinalEncodeModel>()
        .register::<PolynomialModel>()
        .register::<SelectColumnsModel>()
        .register::<SelectionModel>()
        .register::<TargetEncodeModel>()
        .register::<ImputeModel>()
        .register::<OneHotModel>()
        .register::<ScalerModel>()
        .register::<NmfModel>()
        .register::<PcaModel>()
        .register::<TruncatedSvdModel>()
        .register::<TextModel>()
        .register::<UnitLengthModel>()
}
