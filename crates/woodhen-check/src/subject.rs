//! An estimator of any role under test.

use std::fmt;

use woodhen_core::{
    AnyModel, BoxedClassifier, BoxedClusterer, BoxedRegressor, BoxedTransformer, Classifier, Clusterer,
    Dataset, Regressor, Result, Source, Transformer,
};

use crate::{
    Laws,
    outcome::Outcome,
    sample::{CLASSES, Sample, Storage},
};

pub const TRAINING_ROWS: usize = 84;
const QUERY_ROWS: usize = 21;

pub enum Settings {
    Classifier(BoxedClassifier),
    Regressor(BoxedRegressor),
    Clusterer(BoxedClusterer),
    Transformer(BoxedTransformer),
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Classifier(settings) => settings.fmt(f),
            Self::Regressor(settings) => settings.fmt(f),
            Self::Clusterer(settings) => settings.fmt(f),
            Self::Transformer(settings) => settings.fmt(f),
        }
    }
}

pub struct Subject<'a> {
    pub laws: &'a Laws,
    pub settings: Settings,
    pub training: Sample,
    pub queries: Sample,
    model: Result<AnyModel>,
}

impl<'a> Subject<'a> {
    pub fn new(laws: &'a Laws, settings: Settings) -> Self {
        let (training, queries) =
            (Sample::new(laws.inputs, TRAINING_ROWS, 1), Sample::new(laws.inputs, QUERY_ROWS, 2));
        let model = table(&settings, &training, Storage::Double).and_then(|data| fit(&settings, &data));
        Self { laws, settings, training, queries, model }
    }

    pub fn is_supervised(&self) -> bool {
        matches!(self.settings, Settings::Classifier(_) | Settings::Regressor(_))
    }

    /// A sample with the target that suits the role.
    pub fn table(&self, sample: &Sample, storage: Storage) -> Result<Dataset> {
        table(&self.settings, sample, storage)
    }

    pub fn train(&self) -> Result<Dataset> {
        self.table(&self.training, Storage::Double)
    }

    pub fn test(&self) -> Result<Dataset> {
        self.queries.features(Storage::Double)
    }

    pub fn fit(&self, data: &Dataset) -> Result<AnyModel> {
        fit(&self.settings, data)
    }

    pub fn fit_in_passes(&self, source: &Source) -> Result<AnyModel> {
        match &self.settings {
            Settings::Classifier(settings) => settings.fit_in_passes(source).map(AnyModel::Classifier),
            Settings::Regressor(settings) => settings.fit_in_passes(source).map(AnyModel::Regressor),
            Settings::Clusterer(settings) => settings.fit_in_passes(source).map(AnyModel::Clusterer),
            Settings::Transformer(settings) => settings.fit_in_passes(source).map(AnyModel::Transformer),
        }
    }

    /// The model of the plain training table.
    pub fn model(&self) -> Result<AnyModel> {
        self.model.clone()
    }

    /// What that model says about the plain queries.
    pub fn reference(&self) -> Result<Outcome> {
        Outcome::of(&self.model()?, &self.test()?)
    }

    pub fn outcome(&self, train: &Dataset, test: &Dataset) -> Result<Outcome> {
        Outcome::of(&self.fit(train)?, test)
    }
}

fn table(settings: &Settings, sample: &Sample, storage: Storage) -> Result<Dataset> {
    let features = sample.features(storage)?;
    match settings {
        Settings::Regressor(_) => features.with_target_values(sample.values.iter().copied()),
        _ => features.with_labels(sample.classes.iter().map(|&class| CLASSES[class])),
    }
}

fn fit(settings: &Settings, data: &Dataset) -> Result<AnyModel> {
    match settings {
        Settings::Classifier(settings) => settings.fit(data).map(AnyModel::Classifier),
        Settings::Regressor(settings) => settings.fit(data).map(AnyModel::Regressor),
        Settings::Clusterer(settings) => settings.fit(data).map(AnyModel::Clusterer),
        Settings::Transformer(settings) => settings.fit(data).map(AnyModel::Transformer),
    }
}
