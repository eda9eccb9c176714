//! Reading saved models.

use std::path::Path;

use woodhen_core::{
    AnyModel, BoxedClassifierModel, BoxedClusterModel, BoxedRegressorModel, BoxedTransformerModel, Loadable,
    Registry, Result, passes::Catalog,
};

/// Reads model files that hold any built-in model, and your own types once they are registered.
#[derive(Clone, Debug)]
pub struct Loader(Registry);

impl Default for Loader {
    fn default() -> Self {
        Self::new()
    }
}

impl Loader {
    /// A loader that knows every built-in model.
    pub fn new() -> Self {
        let crates = [
            woodhen_cluster::register,
            woodhen_eval::register,
            woodhen_preprocess::register,
            woodhen_supervised::register,
        ];
        Self(crates.into_iter().fold(Registry::new(), |registry, register| register(registry)))
    }

    /// Teaches it one more type.
    pub fn register<T: Loadable>(self) -> Self {
        Self(self.0.register::<T>())
    }

    /// Reads a model file, whatever its role.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<AnyModel> {
        self.0.load(path)
    }

    /// Reads what [`Model::to_bytes`](crate::Model::to_bytes) gave.
    pub fn load_bytes(&self, bytes: &[u8]) -> Result<AnyModel> {
        self.0.load_bytes(bytes)
    }

    /// These models and every built-in pass, for a machine that is sent jobs.
    pub fn catalog(self) -> Catalog {
        let crates = [
            woodhen_cluster::register_passes,
            woodhen_eval::register_passes,
            woodhen_preprocess::register_passes,
            woodhen_supervised::register_passes,
        ];
        crates.into_iter().fold(Catalog::new(self.0), |catalog, register| register(catalog))
    }
}

impl From<Loader> for Registry {
    fn from(loader: Loader) -> Self {
        loader.0
    }
}

/// Reads a model file of built-in steps, whatever its role.
pub fn load(path: impl AsRef<Path>) -> Result<AnyModel> {
    Loader::new().load(path)
}

fn load_as<M>(path: &Path, role: fn(AnyModel) -> Result<M>) -> Result<M> {
    load(path).and_then(role).map_err(|error| error.in_file(path))
}

/// Reads a saved classifier, or a pipeline that ends in one.
pub fn load_classifier(path: impl AsRef<Path>) -> Result<BoxedClassifierModel> {
    load_as(path.as_ref(), AnyModel::into_classifier)
}

/// Reads a saved regressor, or a pipeline that ends in one.
pub fn load_regressor(path: impl AsRef<Path>) -> Result<BoxedRegressorModel> {
    load_as(path.as_ref(), AnyModel::into_regressor)
}

/// Reads a saved clustering, or a pipeline that ends in one.
pub fn load_clusterer(path: impl AsRef<Path>) -> Result<BoxedClusterModel> {
    load_as(path.as_ref(), AnyModel::into_clusterer)
}

/// Reads a saved transformer, or a pipeline of them.
pub fn load_transformer(path: impl AsRef<Path>) -> Result<BoxedTransformerModel> {
    load_as(path.as_ref(), AnyModel::into_transformer)
}
