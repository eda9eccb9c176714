//! Settings whose type is erased.

use std::{any::Any, fmt, sync::Arc};

use super::trial::{self, Sink, Trial};
use crate::{
    BoxedClassifierModel, BoxedClusterModel, BoxedRegressorModel, BoxedTransformerModel, Classification,
    Classifier, Clusterer, Dataset, Folds, Regressor, Result, Source, Transformer,
};

macro_rules! boxed_settings {
    ($(#[$doc:meta])* $name:ident, $erased:ident, $role:ident) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name(Arc<dyn $erased>);

        impl $name {
            pub(super) fn new(settings: impl $role) -> Self {
                let boxed_already = (&settings as &dyn Any).downcast_ref::<Self>().cloned();
                boxed_already.unwrap_or_else(|| Self(Arc::new(settings)))
            }

            /// The settings, if their type is `T`.
            pub fn downcast_ref<T: $role>(&self) -> Option<&T> {
                self.as_any().downcast_ref()
            }

            fn as_any(&self) -> &dyn Any {
                &*self.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

/// Boxed candidates of one type still share work: they are grouped and handed to that type's hooks.
macro_rules! boxed_learner {
    ($(#[$doc:meta])* $name:ident, $erased:ident, $role:ident, $model:ty, $prediction:ty) => {
        boxed_settings!($(#[$doc])* $name, $erased, $role);

        trait $erased: Any + fmt::Debug + Send + Sync {
            fn fit_erased(&self, data: &Dataset) -> Result<$model>;
            fn fit_in_passes_erased(&self, source: &Source) -> Result<$model>;
            fn each(&self, alike: &[&$name], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<$prediction>>>;
            fn folds(&self, alike: &[&$name], folds: &Folds, sink: &Sink<'_, $prediction>);
        }

        impl<L: $role> $erased for L {
            fn fit_erased(&self, data: &Dataset) -> Result<$model> {
                self.fit(data).map(<$model>::new)
            }

            fn fit_in_passes_erased(&self, source: &Source) -> Result<$model> {
                self.fit_in_passes(source).map(<$model>::new)
            }

            fn each(&self, alike: &[&$name], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<$prediction>>> {
                L::try_each(&$name::unboxed(alike), train, test)
            }

            fn folds(&self, alike: &[&$name], folds: &Folds, sink: &Sink<'_, $prediction>) {
                L::try_folds(&$name::unboxed(alike), folds, sink);
            }
        }

        impl $name {
            fn same_type(a: &&Self, b: &&Self) -> bool {
                a.as_any().type_id() == b.as_any().type_id()
            }

            fn unboxed<'a, L: $role>(alike: &[&'a Self]) -> Vec<&'a L> {
                alike.iter().filter_map(|boxed| boxed.downcast_ref()).collect()
            }
        }

        impl $role for $name {
            type Model = $model;

            fn fit(&self, data: &Dataset) -> Result<$model> {
                self.0.fit_erased(data)
            }

            fn fit_in_passes(&self, source: &Source) -> Result<$model> {
                self.0.fit_in_passes_erased(source)
            }

            fn try_each(candidates: &[&Self], train: &Dataset, test: &Dataset) -> Vec<Result<Trial<$prediction>>> {
                trial::by_group(candidates, Self::same_type, |alike| alike[0].0.each(alike, train, test))
            }

            fn try_folds(candidates: &[&Self], folds: &Folds, sink: &Sink<'_, $prediction>) {
                for group in trial::groups(candidates, Self::same_type) {
                    let alike: Vec<&Self> = group.iter().map(|&index| candidates[index]).collect();
                    alike[0].0.folds(&alike, folds, &|split, member, result| sink(split, group[member], result));
                }
            }
        }
    };
}

boxed_learner!(
    /// Any classifier's settings, from [`Classifier::boxed`]. Cheap to clone.
    BoxedClassifier, ErasedClassifier, Classifier, BoxedClassifierModel, Classification
);
boxed_learner!(
    /// Any regressor's settings, from [`Regressor::boxed`]. Cheap to clone.
    BoxedRegressor, ErasedRegressor, Regressor, BoxedRegressorModel, Vec<f64>
);
boxed_settings!(
    /// Any clusterer's settings, from [`Clusterer::boxed`]. Cheap to clone.
    BoxedClusterer, ErasedClusterer, Clusterer
);
boxed_settings!(
    /// Any transformer's settings, from [`Transformer::boxed`]. Cheap to clone.
    BoxedTransformer, ErasedTransformer, Transformer
);

trait ErasedClusterer: Any + fmt::Debug + Send + Sync {
    fn fit_erased(&self, data: &Dataset) -> Result<BoxedClusterModel>;
    fn fit_after_erased(
        &self,
        earlier: &BoxedClusterer,
        model: &BoxedClusterModel,
        data: &Dataset,
    ) -> Result<BoxedClusterModel>;
    fn fit_in_passes_erased(&self, source: &Source) -> Result<BoxedClusterModel>;
}

impl<C: Clusterer> ErasedClusterer for C {
    fn fit_erased(&self, data: &Dataset) -> Result<BoxedClusterModel> {
        self.fit(data).map(BoxedClusterModel::new)
    }

    fn fit_after_erased(
        &self,
        earlier: &BoxedClusterer,
        model: &BoxedClusterModel,
        data: &Dataset,
    ) -> Result<BoxedClusterModel> {
        match earlier.downcast_ref().zip(model.downcast_ref()) {
            Some((earlier, model)) => self.fit_after(earlier, model, data).map(BoxedClusterModel::new),
            None => self.fit_erased(data),
        }
    }

    fn fit_in_passes_erased(&self, source: &Source) -> Result<BoxedClusterModel> {
        self.fit_in_passes(source).map(BoxedClusterModel::new)
    }
}

impl Clusterer for BoxedClusterer {
    type Model = BoxedClusterModel;

    fn fit(&self, data: &Dataset) -> Result<BoxedClusterModel> {
        self.0.fit_erased(data)
    }

    fn fit_after(
        &self,
        earlier: &Self,
        model: &BoxedClusterModel,
        data: &Dataset,
    ) -> Result<BoxedClusterModel> {
        self.0.fit_after_erased(earlier, model, data)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<BoxedClusterModel> {
        self.0.fit_in_passes_erased(source)
    }
}

trait ErasedTransformer: Any + fmt::Debug + Send + Sync {
    fn fit_erased(&self, data: &Dataset) -> Result<BoxedTransformerModel>;
    fn fit_in_passes_erased(&self, source: &Source) -> Result<BoxedTransformerModel>;
    fn fit_and_transform_erased(&self, data: &Dataset) -> Result<(BoxedTransformerModel, Dataset)>;
    fn same_as_erased(&self, other: &BoxedTransformer) -> bool;
}

impl<T: Transformer> ErasedTransformer for T {
    fn fit_erased(&self, data: &Dataset) -> Result<BoxedTransformerModel> {
        self.fit(data).map(BoxedTransformerModel::new)
    }

    fn fit_in_passes_erased(&self, source: &Source) -> Result<BoxedTransformerModel> {
        self.fit_in_passes(source).map(BoxedTransformerModel::new)
    }

    fn fit_and_transform_erased(&self, data: &Dataset) -> Result<(BoxedTransformerModel, Dataset)> {
        self.fit_and_transform(data).map(|(model, data)| (BoxedTransformerModel::new(model), data))
    }

    fn same_as_erased(&self, other: &BoxedTransformer) -> bool {
        other.downcast_ref().is_some_and(|other| self.same_as(other))
    }
}

impl Transformer for BoxedTransformer {
    type Model = BoxedTransformerModel;

    fn fit(&self, data: &Dataset) -> Result<BoxedTransformerModel> {
        self.0.fit_erased(data)
    }

    fn fit_in_passes(&self, source: &Source) -> Result<BoxedTransformerModel> {
        self.0.fit_in_passes_erased(source)
    }

    fn fit_and_transform(&self, data: &Dataset) -> Result<(BoxedTransformerModel, Dataset)> {
        self.0.fit_and_transform_erased(data)
    }

    fn same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.same_as_erased(other)
    }
}
