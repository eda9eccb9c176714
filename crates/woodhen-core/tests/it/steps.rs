//! Tiny estimators, written as a user would write them.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde::{Deserialize, Serialize};
use woodhen_core::*;

/// Adds a number to every cell, and counts its fits.
#[derive(Clone, Debug)]
pub struct Add(pub f64, pub Arc<AtomicUsize>);

pub fn add(amount: f64) -> Add {
    Add(amount, Arc::default())
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AddModel {
    inputs: Schema,
    pub amount: f64,
}

impl Transformer for Add {
    type Model = AddModel;

    fn fit(&self, data: &Dataset) -> Result<AddModel> {
        self.1.fetch_add(1, Ordering::Relaxed);
        Ok(AddModel { inputs: Training::unsupervised(data)?.inputs, amount: self.0 })
    }

    fn same_as(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl TransformerModel for AddModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let sums = Dataset::from(self.inputs.align(data)?.to_array()? + self.amount).matrix()?;
        let mut features = Features::new();
        features.push_block(self.inputs.names().clone(), sums);
        data.with_features(features)
    }
}

impl Model for AddModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for AddModel {
    const TAG: &'static str = "test.add";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        saved.state::<Self>().map(AnyModel::transformer)
    }
}

impl fmt::Display for AddModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Add {}", self.amount)
    }
}

/// Predicts the value of one column. It cannot be saved.
#[derive(Clone, Debug)]
pub struct Repeat(pub &'static str);

#[derive(Debug)]
pub struct RepeatModel(Schema, pub &'static str);

impl Regressor for Repeat {
    type Model = RepeatModel;

    fn fit(&self, data: &Dataset) -> Result<RepeatModel> {
        Ok(RepeatModel(Training::numeric(&data.select_columns([self.0])?)?.inputs, self.0))
    }
}

impl RegressorModel for RepeatModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.0.align(data)?.column(0)?.into_numbers()
    }
}

impl Model for RepeatModel {
    fn inputs(&self) -> &Schema {
        &self.0
    }
}

impl fmt::Display for RepeatModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Repeat {}", self.1)
    }
}

pub fn table() -> Dataset {
    let data = Dataset::from_rows([[1.0, 10.0], [2.0, 20.0]]).unwrap();
    data.with_names(["a", "b"]).unwrap().with_target_values([0.0, 1.0]).unwrap()
}
