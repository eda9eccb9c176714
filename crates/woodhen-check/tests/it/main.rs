//! A user's own estimators pass the laws, and faulty ones are caught.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_check::{Inputs, Law, Laws};
use woodhen_core::*;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Fault {
    None,
    ExpandsSquares,
    TakesColumnsByPosition,
    TrustsFiles,
}

/// Predicts the class whose mean is nearest.
#[derive(Clone, Debug)]
struct Centroids(Fault);

#[derive(Debug, Serialize, Deserialize)]
struct CentroidsModel {
    inputs: Schema,
    classes: Levels,
    means: Vec<f64>,
    width: usize,
    fault: Fault,
}

impl Classifier for Centroids {
    type Model = CentroidsModel;

    fn fit(&self, data: &Dataset) -> Result<CentroidsModel> {
        let Training { data, inputs, target } = Training::labelled(data)?;
        let (x, width) = (data.finite_dense("use fewer columns")?, data.n_columns());
        let weights = data.weights();
        let (totals, mut means) = (target.totals(weights), vec![0.0; target.classes().len() * width]);
        for (row, &class) in target.indices().iter().enumerate() {
            let weight = data.weight(row);
            (0..width)
                .for_each(|column| means[class as usize * width + column] += weight * x.get(row, column));
        }
        means.iter_mut().enumerate().for_each(|(at, sum)| *sum /= totals[at / width]);
        Ok(CentroidsModel { inputs, classes: target.levels().clone(), means, width, fault: self.0 })
    }
}

impl ClassifierModel for CentroidsModel {
    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        let data = if self.fault == Fault::TakesColumnsByPosition {
            data.clone()
        } else {
            self.inputs.align(data)?
        };
        let x = data.finite_dense("use fewer columns")?;
        let mut shares = vec![0.0; x.n_rows() * self.classes.len()];
        for (row, shares) in shares.chunks_mut(self.classes.len()).enumerate() {
            let square = |(column, mean): (usize, &f64)| match x.get(row, column) {
                cell if self.fault == Fault::ExpandsSquares => cell * cell - 2.0 * cell * mean + mean * mean,
                cell => (cell - mean).powi(2),
            };
            let nearness = |mean: &[f64]| -mean.iter().enumerate().map(square).sum::<f64>();
            shares[ClassScores::top(&self.means.chunks(self.width).map(nearness).collect::<Vec<_>>())] = 1.0;
        }
        Ok(Classification::new(Probabilities::from_rows(self.classes.clone(), shares)?))
    }
}

impl Model for CentroidsModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for CentroidsModel {
    const TAG: &'static str = "test.centroids";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let fits =
            model.width == model.inputs.n_columns() && model.means.len() == model.classes.len() * model.width;
        saved.require(fits || model.fault == Fault::TrustsFiles, "a mean for each class and column")?;
        Ok(AnyModel::classifier(model))
    }
}

impl fmt::Display for CentroidsModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Centroids {:?}", self.means)
    }
}

/// Passes its columns on unchanged.
#[derive(Clone, Debug)]
struct Same;

#[derive(Debug)]
struct SameModel(Schema);

impl Transformer for Same {
    type Model = SameModel;

    fn fit(&self, data: &Dataset) -> Result<SameModel> {
        Ok(SameModel(Training::unsupervised(data)?.inputs))
    }
}

impl TransformerModel for SameModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.0.align(data)
    }
}

impl Model for SameModel {
    fn inputs(&self) -> &Schema {
        &self.0
    }
}

impl fmt::Display for SameModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Same")
    }
}

fn laws() -> Laws {
    Laws::new().register::<CentroidsModel>()
}

#[test]
fn a_sound_classifier_passes_alone_and_in_a_pipeline() {
    laws().check_classifier(&Centroids(Fault::None)).unwrap();
    laws().check_classifier(&Pipeline::new(Centroids(Fault::None))).unwrap();
    let pipeline = Pipeline::new(Same).then(Same.on(["number 3", "number 1"])).then(Centroids(Fault::None));
    assert_eq!(laws().check_classifier(&pipeline).unwrap_err().laws(), [Law::SaveAndLoad]);
}

#[test]
fn a_sound_transformer_passes_on_every_kind_of_table() {
    let laws = Laws::new()
        .except(Law::SaveAndLoad, "it does not save")
        .except(Law::LargeOffset, "its output moves with its input")
        .except(Law::TinyScale, "its output scales with its input");
    for inputs in [Inputs::Numeric, Inputs::Counts, Inputs::Mixed, Inputs::Text] {
        laws.clone().inputs(inputs).check_transformer(&Pipeline::new(Same).then(Same.on([1]))).unwrap();
    }
}

#[test]
fn each_fault_breaks_its_law() {
    let faults = [
        (Fault::ExpandsSquares, Law::LargeOffset),
        (Fault::TakesColumnsByPosition, Law::ColumnsByName),
        (Fault::TakesColumnsByPosition, Law::WrongWidth),
        (Fault::TrustsFiles, Law::DamagedFiles),
    ];
    for (fault, law) in faults {
        let violations = laws().check_classifier(&Centroids(fault)).unwrap_err();
        assert!(violations.laws().contains(&law), "{violations}");
    }
}
