//! Small learners whose answers can be worked out by hand, written as a user would write them.

use std::fmt;

use rand::Rng;
use serde::{Deserialize, Serialize};
use woodhen_core::{ndarray::Array2, *};

/// Votes or averages over the `k` nearest training rows, by weight.
#[derive(Clone, Debug)]
pub struct Nearest {
    pub k: usize,
}

#[derive(Clone, Debug)]
pub struct NearestMean {
    pub k: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NearestModel {
    inputs: Schema,
    k: usize,
    x: Dense,
    targets: Vec<(f64, f64)>,
    classes: Option<Levels>,
}

impl NearestModel {
    fn new(
        k: usize,
        data: &Dataset,
        inputs: Schema,
        targets: Vec<f64>,
        classes: Option<Levels>,
    ) -> Result<Self> {
        settings::at_least("k", k, 1)?;
        let weight = |row: usize| data.weight(row);
        let targets = targets.into_iter().zip((0..).map(weight)).collect();
        Ok(Self { inputs, k, x: data.finite_dense("use fewer columns")?, targets, classes })
    }

    /// Each query's neighbours, as target and share of the vote.
    fn neighbours(&self, data: &Dataset) -> Result<Vec<Vec<(f64, f64)>>> {
        let queries = self.inputs.align(data)?.finite_dense("use fewer columns")?;
        let nearest = |query: usize| {
            let gap = |row, column| (self.x.get(row, column) - queries.get(query, column)).abs();
            let distance = |row: usize| (0..queries.n_columns()).map(|column| gap(row, column)).sum::<f64>();
            let mut rows: Vec<_> =
                self.targets.iter().enumerate().map(|(row, &target)| (distance(row), target)).collect();
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            rows.truncate(self.k);
            let total: f64 = rows.iter().map(|(_, (_, weight))| weight).sum();
            rows.into_iter().map(|(_, (target, weight))| (target, weight / total)).collect()
        };
        Ok((0..queries.n_rows()).map(nearest).collect())
    }
}

impl Classifier for Nearest {
    type Model = NearestModel;

    fn fit(&self, data: &Dataset) -> Result<NearestModel> {
        let Training { data, inputs, target } = Training::labelled(data)?;
        let codes = target.indices().iter().map(|&class| class.into()).collect();
        NearestModel::new(self.k, &data, inputs, codes, Some(target.levels().clone()))
    }
}

impl ClassifierModel for NearestModel {
    fn classes(&self) -> &[String] {
        self.classes.as_ref().unwrap()
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        let width = self.classes().len();
        let shares = self.neighbours(data)?.into_iter().flat_map(|votes| {
            (0..width).map(move |class| {
                votes
                    .iter()
                    .filter(|vote| vote.0 == class as f64)
                    .fold(0.0, |sum, vote| sum + vote.1)
                    .min(1.0)
            })
        });
        Ok(Classification::new(Probabilities::from_rows(self.classes.clone().unwrap(), shares.collect())?))
    }
}

#[derive(Debug)]
pub struct NearestMeanModel(NearestModel);

impl Regressor for NearestMean {
    type Model = NearestMeanModel;

    fn fit(&self, data: &Dataset) -> Result<NearestMeanModel> {
        let Training { data, inputs, target } = Training::numeric(data)?;
        NearestModel::new(self.k, &data, inputs, target, None).map(NearestMeanModel)
    }
}

impl RegressorModel for NearestMeanModel {
    fn predict(&self, data: &Dataset) -> Result<Vec<f64>> {
        Ok(self
            .0
            .neighbours(data)?
            .iter()
            .map(|votes| votes.iter().map(|vote| vote.0 * vote.1).sum())
            .collect())
    }
}

impl Model for NearestModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Model for NearestMeanModel {
    fn inputs(&self) -> &Schema {
        &self.0.inputs
    }

    fn saved(&self) -> Result<Saved> {
        self.0.saved()
    }
}

impl Loadable for NearestModel {
    const TAG: &'static str = "test.nearest";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        saved.require(
            (model.x.n_rows(), model.x.n_columns()) == (model.targets.len(), model.inputs.n_columns()),
            "one shape",
        )?;
        Ok(if model.classes.is_some() {
            AnyModel::classifier(model)
        } else {
            AnyModel::regressor(NearestMeanModel(model))
        })
    }
}

impl fmt::Display for NearestModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} nearest", self.k)
    }
}

impl fmt::Display for NearestMeanModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Takes its columns to be the probabilities of the classes.
#[derive(Clone, Debug)]
pub struct Echo;

#[derive(Debug)]
pub struct EchoModel(Schema, Levels);

impl Classifier for Echo {
    type Model = EchoModel;

    fn fit(&self, data: &Dataset) -> Result<EchoModel> {
        let Training { inputs, target, .. } = Training::labelled(data)?;
        Ok(EchoModel(inputs, target.levels().clone()))
    }
}

impl ClassifierModel for EchoModel {
    fn classes(&self) -> &[String] {
        &self.1
    }

    fn classify(&self, data: &Dataset) -> Result<Classification> {
        Ok(Classification::new(Probabilities::new(self.1.clone(), self.0.align(data)?.to_array()?)?))
    }
}

impl Model for EchoModel {
    fn inputs(&self) -> &Schema {
        &self.0
    }
}

impl fmt::Display for EchoModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Echo")
    }
}

pub fn line(x: &[f64]) -> Dataset {
    Dataset::from_row_major(1, x).unwrap()
}

/// Rows for [`Echo`], given each one's probability of the second of two classes.
pub fn echoed(second: &[f64]) -> Dataset {
    Dataset::from_rows(second.iter().map(|&share| [1.0 - share, share])).unwrap()
}

/// Two columns, of which only the first says anything about the target, and that with noise.
pub fn noisy(n_rows: usize, seed: u64) -> (Dataset, Dataset) {
    let mut stream = random::stream(seed, 0);
    let x = Array2::from_shape_simple_fn((n_rows, 2), || stream.random::<f64>());
    let y: Vec<f64> = x.column(0).iter().map(|x| x + 0.6 * (stream.random::<f64>() - 0.5)).collect();
    let data = Dataset::from(x).with_names(["signal", "noise"]).unwrap();
    let classes = data.clone().with_labels(y.iter().map(|&y| if y > 0.5 { "yes" } else { "no" })).unwrap();
    (classes, data.with_target_values(y).unwrap())
}

pub fn laws() -> woodhen_check::Laws {
    let registry = woodhen_eval::register(Registry::new()).register::<NearestModel>();
    let laws = woodhen_check::Laws::new().registry(registry).large_rows(100);
    laws.except(woodhen_check::Law::WeightsAsRepetition, "folds count rows, not weight")
}
