//! A classifier of your own, which then works in pipelines, cross-validation and search.

use std::fmt;

use woodhen::{Classification, Levels, Result, Schema, Training, ndarray::Array2, prelude::*};

/// Predicts the class whose mean is nearest.
#[derive(Clone, Debug)]
struct NearestMean;

#[derive(Debug)]
struct NearestMeanModel {
    inputs: Schema,
    classes: Levels,
    means: Array2<f64>,
}

impl Classifier for NearestMean {
    type Model = NearestMeanModel;

    fn fit(&self, data: &Dataset) -> Result<NearestMeanModel> {
        let training = Training::labelled(data)?;
        let (totals, Training { data, inputs, target }) = (training.class_totals(), training);
        data.finite_matrix()?;
        let mut means = Array2::zeros((totals.len(), data.n_columns()));
        for (row, cells) in data.to_array()?.rows().into_iter().enumerate() {
            let (class, weight) = (target.indices()[row] as usize, data.weight(row));
            means.row_mut(class).scaled_add(weight / totals[class], &cells);
        }
        Ok(NearestMeanModel { inputs, classes: target.levels().clone(), means })
    }
}

impl ClassifierModel for NearestMeanModel {
    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        let data = self.inputs.align(data)?;
        data.finite_matrix()?;
        let mut shares = Array2::zeros((data.n_rows(), self.classes.len()));
        for (row, cells) in data.to_array()?.rows().into_iter().enumerate() {
            let nearness: Vec<f64> =
                self.means.rows().into_iter().map(|mean| -(&mean - &cells).pow2().sum()).collect();
            shares[(row, Probabilities::top(&nearness))] = 1.0;
        }
        Ok(Classification::new(Probabilities::new(self.classes.clone(), shares)?))
    }
}

impl Model for NearestMeanModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }
}

impl fmt::Display for NearestMeanModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Means of {:?}\n{:.2}", self.classes, self.means)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let recipe = Pipeline::new(Prepare::new()).then(NearestMean);
    println!("{}", cross_validate(&recipe, &woodhen::io::datasets::penguins(), KFold::stratified(10))?);

    let laws = woodhen_check::Laws::new().except(woodhen_check::Law::SaveAndLoad, "saving is opt-in");
    laws.check_classifier(&NearestMean)?;
    println!("\nIt obeys the laws of woodhen-check.");
    Ok(())
}
