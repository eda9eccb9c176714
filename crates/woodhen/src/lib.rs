//! Classical machine learning, from a raw table to an honestly evaluated, saved model.
//!
//! `use woodhen::prelude::*` brings in the data set, the traits and every estimator's settings.
//!
//! ```
//! use woodhen::prelude::*;
//!
//! let birds = Dataset::from_columns([
//!     ("island", Column::categorical(["Dream", "Dream", "Dream", "Biscoe", "Biscoe", "Biscoe"])),
//!     ("mass", Column::numeric([Some(3700.0), None, Some(3400.0), Some(5200.0), Some(4900.0), None])),
//!     ("species", Column::categorical(["Adelie", "Adelie", "Adelie", "Gentoo", "Gentoo", "Gentoo"])),
//! ])?
//! .with_target("species")?;
//! let recipe = Pipeline::new(Prepare::new()).then(LogisticRegression::new());
//!
//! println!("{}", cross_validate(&recipe, &birds, KFold::stratified(3))?);
//! assert_eq!(&recipe.fit(&birds)?.predict(&birds)?[3], "Gentoo");
//! # Ok::<(), woodhen::Error>(())
//! ```

#[cfg(feature = "progress")]
mod bars;
mod load;

#[cfg(feature = "progress")]
pub use bars::progress_bars;
pub use load::{Loader, load, load_classifier, load_clusterer, load_regressor, load_transformer};
pub use woodhen_cluster as cluster;
pub use woodhen_core::*;
pub use woodhen_crowd as crowd;
pub use woodhen_eval::{self as eval, metrics};
#[cfg(feature = "io")]
pub use woodhen_io as io;
#[cfg(feature = "plot")]
pub use woodhen_plot as plot;
pub use woodhen_preprocess as preprocess;
pub use woodhen_supervised as supervised;

/// What most programs need: the data set, the traits, the splitters and every estimator's settings.
pub mod prelude {
    pub use woodhen_cluster::prelude::*;
    pub use woodhen_core::{
        Assigner, Assignments, BoxedClassifier, BoxedClusterer, BoxedRegressor, BoxedTransformer,
        ClassWeights, Classifier, ClassifierModel, ClusterModel, Clusterer, Column, Dataset, Distance,
        FoldColumn, HoldOut, KFold, Labels, LeaveOneOut, Model, Monitor, Pipeline, Probabilities, Regressor,
        RegressorModel, Source, Splitter, TimeOrdered, Transformer, TransformerModel, Value,
    };
    pub use woodhen_crowd::prelude::*;
    pub use woodhen_eval::prelude::*;
    #[cfg(feature = "plot")]
    pub use woodhen_plot::prelude::*;
    pub use woodhen_preprocess::prelude::*;
    pub use woodhen_supervised::prelude::*;
}
