//! From tags back to models.

use std::{collections::BTreeMap, fmt, fs::File, io::Read, path::Path};

use super::{Saved, format};
use crate::{
    BoxedClassifierModel, BoxedClusterModel, BoxedRegressorModel, BoxedTransformerModel, ClassifierModel,
    ClusterModel, Error, ErrorKind, Model, OnColumnsModel, PipelineModel, RegressorModel, Result,
    TransformerModel, display::quoted,
};

/// A model type that a [`Registry`] can read back from what [`Model::saved`] gave.
pub trait Loadable {
    /// Names the type in model files for ever. Tags that start with `woodhen.` are the library's.
    const TAG: &'static str;

    /// Rebuilds the model, checking every shape and index, since the file may be damaged.
    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel>;
}

/// A loaded model in whichever role it has.
#[derive(Clone, Debug)]
pub enum AnyModel {
    /// A classifier.
    Classifier(BoxedClassifierModel),
    /// A regressor.
    Regressor(BoxedRegressorModel),
    /// A clustering.
    Clusterer(BoxedClusterModel),
    /// A transformer.
    Transformer(BoxedTransformerModel),
}

macro_rules! impl_roles {
    ($(($variant:ident, $role:ident, $boxed:ty, $word:ident, $into:ident)),*) => {
        impl AnyModel {
            $(
                #[doc = concat!("Wraps a ", stringify!($word), ".")]
                pub fn $word(model: impl $role) -> Self {
                    Self::$variant(<$boxed>::new(model))
                }

                #[doc = concat!("The ", stringify!($word), ", or an error that says what the model is instead.")]
                pub fn $into(self) -> Result<$boxed> {
                    match self {
                        Self::$variant(model) => Ok(model),
                        other => {
                            let (held, wanted) = (other.role(), stringify!($word));
                            let message = format!("the file holds a {held}, not a {wanted}; use `load_{held}`");
                            Err(Error::new(ErrorKind::ModelFile, message))
                        }
                    }
                }
            )*

            /// What the model can do in any role.
            pub fn as_model(&self) -> &dyn Model {
                match self {
                    $(Self::$variant(model) => model,)*
                }
            }

            fn role(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($word),)*
                }
            }
        }
    };
}
impl_roles!(
    (Classifier, ClassifierModel, BoxedClassifierModel, classifier, into_classifier),
    (Regressor, RegressorModel, BoxedRegressorModel, regressor, into_regressor),
    (Clusterer, ClusterModel, BoxedClusterModel, clusterer, into_clusterer),
    (Transformer, TransformerModel, BoxedTransformerModel, transformer, into_transformer)
);

impl fmt::Display for AnyModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_model(), f)
    }
}

type Load = fn(&Saved, &Registry) -> Result<AnyModel>;

/// Reads model files whose steps are of the types registered with it. Loading runs no code from the file.
///
/// Programs use `woodhen::Loader`, which is a registry of every built-in model.
#[derive(Clone, Debug)]
pub struct Registry(BTreeMap<&'static str, Load>);

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl Registry {
    /// A registry that knows only pipelines and steps limited to columns.
    pub fn new() -> Self {
        Self(BTreeMap::new())
            .register::<PipelineModel<AnyModel>>()
            .register::<OnColumnsModel<BoxedTransformerModel>>()
    }

    /// Teaches it one more type.
    pub fn register<T: Loadable>(mut self) -> Self {
        self.0.insert(T::TAG, T::load);
        self
    }

    /// The tags that it knows, in order.
    pub fn tags(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }

    /// Reads a model file.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<AnyModel> {
        let read = || {
            let (mut file, mut bytes) = (File::open(&path)?, Vec::new());
            // A large file of something else is refused without reading it.
            file.by_ref().take(16).read_to_end(&mut bytes)?;
            format::check_magic(&bytes)?;
            file.read_to_end(&mut bytes)?;
            Saved::parse(&bytes)
        };
        read().and_then(|saved| self.restore_apart(&saved)).map_err(|error| error.in_file(&path))
    }

    /// Reads what [`Model::to_bytes`] gave.
    pub fn load_bytes(&self, bytes: &[u8]) -> Result<AnyModel> {
        self.restore_apart(&Saved::parse(bytes)?)
    }

    /// Programs load a model on first use, under a lock or `OnceLock`. A rayon thread that waited there for
    /// parallel work would take up another of its caller's tasks, which would ask for the same lock and never
    /// end. So such a thread sleeps while threads of a new pool do the work.
    fn restore_apart(&self, saved: &Saved) -> Result<AnyModel> {
        if rayon::current_thread_index().is_none() {
            return self.restore(saved);
        }
        let threads = rayon::current_num_threads().min(1 + (saved.bytes() >> 20));
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(std::io::Error::other)?;
        let restored =
            std::thread::scope(|scope| scope.spawn(|| pool.install(|| self.restore(saved))).join());
        restored.unwrap_or_else(|cause| std::panic::resume_unwind(cause))
    }

    /// Rebuilds the models inside `saved`, for a [`Loadable`] that wraps others.
    pub fn restore_parts(&self, saved: &Saved) -> Result<Vec<AnyModel>> {
        saved.parts.iter().map(|part| self.restore(part)).collect()
    }

    /// Rebuilds the one model inside `saved`.
    pub fn restore_only_part(&self, saved: &Saved) -> Result<AnyModel> {
        saved.require(saved.parts.len() == 1, "one model inside")?;
        self.restore(&saved.parts[0])
    }

    fn restore(&self, saved: &Saved) -> Result<AnyModel> {
        let Some(load) = self.0.get(saved.tag()) else {
            let cure = match saved.tag().starts_with("woodhen.") {
                true => "upgrade woodhen, and load with `woodhen::load_*` or `woodhen::Loader`",
                false => "add its type with `Loader::register`",
            };
            let message = format!("the file holds an unknown step, {}; {cure}", quoted(saved.tag()));
            return Err(Error::new(ErrorKind::ModelFile, message).with_value(saved.tag()));
        };
        load(saved, self)
    }
}
