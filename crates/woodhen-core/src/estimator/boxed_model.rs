//! Fitted models whose type is erased.

use std::{any::Any, fmt, sync::Arc};

use crate::{
    Assigner, Assignments, ClassScores, Classification, ClassifierModel, ClusterModel, Dataset, Labels,
    Model, Probabilities, RegressorModel, Result, RowAssigner, RowClassifier, RowLabeller, RowRegressor,
    RowTransformer, Saved, Schema, TransformerModel,
};

/// A fitted model of any type in one role, as from loading or a boxed estimator. Cheap to clone.
///
/// `downcast_ref` recovers its type, and [`Model::find`] also looks inside pipelines.
pub struct BoxedModel<M: ?Sized>(Arc<M>);

/// Any fitted classifier.
pub type BoxedClassifierModel = BoxedModel<dyn ClassifierModel>;
/// Any fitted regressor.
pub type BoxedRegressorModel = BoxedModel<dyn RegressorModel>;
/// Any fitted clustering.
pub type BoxedClusterModel = BoxedModel<dyn ClusterModel>;
/// Any fitted transformer.
pub type BoxedTransformerModel = BoxedModel<dyn TransformerModel>;

impl BoxedTransformerModel {
    pub(crate) fn shared(model: Arc<dyn TransformerModel>) -> Self {
        Self(model)
    }
}

impl<M: ?Sized> Clone for BoxedModel<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Model + ?Sized> fmt::Debug for BoxedModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl<M: Model + ?Sized> fmt::Display for BoxedModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

macro_rules! impl_boxed_model {
    ($($role:ident),*) => {$(
        impl BoxedModel<dyn $role> {
            /// Erases the type of `model`.
            pub fn new(model: impl $role) -> Self {
                let boxed_already = (&model as &dyn Any).downcast_ref::<Self>().cloned();
                boxed_already.unwrap_or_else(|| Self(Arc::new(model)))
            }

            /// The model, if its type is `T`.
            pub fn downcast_ref<T: Model>(&self) -> Option<&T> {
                (&*self.0 as &dyn Any).downcast_ref()
            }
        }

        impl Model for BoxedModel<dyn $role> {
            fn inputs(&self) -> &Schema {
                self.0.inputs()
            }

            fn parts(&self) -> Vec<&dyn Model> {
                vec![&*self.0]
            }

            fn saved(&self) -> Result<Saved> {
                self.0.saved()
            }
        }
    )*};
}
impl_boxed_model!(ClassifierModel, RegressorModel, ClusterModel, TransformerModel);

impl ClassifierModel for BoxedClassifierModel {
    fn classes(&self) -> &[String] {
        self.0.classes()
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        self.0.classify(data)
    }

    fn predict(&self, data: &Dataset) -> Result<Labels> {
        self.0.predict(data)
    }

    fn predict_proba(&self, data: &Dataset) -> Result<Probabilities> {
        self.0.predict_proba(data)
    }

    fn scores(&self, data: &Dataset) -> Result<ClassScores> {
        self.0.scores(data)
    }

    fn row_classifier(&self) -> RowClassifier<'_> {
        self.0.row_classifier()
    }

    fn row_labeller(&self) -> Option<RowLabeller<'_>> {
        self.0.row_labeller()
    }
}

impl RegressorModel for BoxedRegressorModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.0.predict(data)
    }

    fn row_regressor(&self) -> RowRegressor<'_> {
        self.0.row_regressor()
    }
}

impl ClusterModel for BoxedClusterModel {
    fn assignments(&self) -> &Assignments {
        self.0.assignments()
    }

    fn try_assign(&self, data: &Dataset) -> Result<Assignments> {
        self.0.try_assign(data)
    }

    fn row_assigner(&self) -> RowAssigner<'_> {
        self.0.row_assigner()
    }
}

/// Whether the model inside has a rule is known only at run time, so `assign` may refuse.
impl Assigner for BoxedClusterModel {}

impl TransformerModel for BoxedTransformerModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.0.transform(data)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        self.0.row_transformer()
    }
}
