//! Making a classifier's probabilities mean what they say.

use std::{fmt, sync::Arc};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, BoxedClassifierModel, Classifier, ClassifierModel, Dataset, Loadable, Monitor, Note, Registry,
    Result, Saved, Splitter,
    display::{Table, counted, number},
    role::Classify,
};

use super::{HeldOut, held_out, isotonic::Staircase, normalize, platt::Sigmoid};
use crate::{ClassEvidence, Evidence, Scored};

const TAG: &str = "woodhen.calibrated";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Platt,
    Isotonic,
}

/// Wraps a classifier so that of the rows given probability 0.8, about 80% are of that class.
///
/// A map from each class's log odds to its true frequency is learned on out-of-fold predictions, and the
/// classifier is then refitted on all the rows. With more than two classes each is mapped against the
/// rest, and the results are scaled to add up to 1. Predictions may change. It costs one fit more than
/// cross-validation (Platt, 1999; Zadrozny and Elkan, 2002).
#[derive(Clone, Debug)]
pub struct Calibrated<C> {
    classifier: C,
    method: Method,
    splitter: Arc<dyn Splitter>,
}

impl<C: Classifier> Calibrated<C> {
    /// Fits a sigmoid, which needs few rows.
    pub fn platt(classifier: C) -> Self {
        Self { classifier, method: Method::Platt, splitter: Classify::default_splitter() }
    }

    /// Fits any rising function, which is better from about a thousand rows on.
    pub fn isotonic(classifier: C) -> Self {
        Self { method: Method::Isotonic, ..Self::platt(classifier) }
    }

    /// Sets the folds. The default is five, stratified.
    pub fn folds(self, splitter: impl Splitter + 'static) -> Self {
        Self { splitter: Arc::new(splitter), ..self }
    }
}

impl<C: Classifier> Classifier for Calibrated<C> {
    type Model = CalibratedModel<C::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        let HeldOut { model, evidence, notes } = held_out(&self.classifier, data, &self.splitter)?;
        let classes = mapped_classes(evidence.classes().len()).into_par_iter();
        let maps = classes
            .map(|class| ClassMap::fit(self.method, &evidence, class, data.monitor()))
            .collect::<Result<_>>()?;
        Ok(CalibratedModel { state: State { maps, notes }, inner: model })
    }
}

/// Of two classes only the second has a map, and the first takes what is left.
fn mapped_classes(n_classes: usize) -> std::ops::Range<usize> {
    usize::from(n_classes <= 2)..n_classes
}

/// Taken from the other classes' shares, which keep their precision where this one rounds to 1.
fn log_odds(shares: &[f64], class: usize) -> f64 {
    let others = || shares[..class].iter().chain(&shares[class + 1..]).sum::<f64>();
    shares[class].ln() - if shares[class] > 0.5 { others().ln() } else { (-shares[class]).ln_1p() }
}

pub(super) struct Example {
    pub score: f64,
    pub positive: bool,
    pub weight: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Shape {
    Sigmoid(Sigmoid),
    Staircase(Staircase),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ClassMap {
    /// Probabilities of 0 and 1 have infinite log odds, and are placed just outside all the others.
    lowest: f64,
    highest: f64,
    shape: Shape,
}

impl ClassMap {
    fn fit(method: Method, evidence: &ClassEvidence, class: usize, monitor: &Monitor) -> Result<Self> {
        monitor.check()?;
        let scores: Vec<f64> = evidence.probabilities()?.map(|shares| log_odds(shares, class)).collect();
        let finite = scores.iter().filter(|score| score.is_finite());
        let (lowest, highest) = finite
            .fold((-1.0_f64, 1.0_f64), |(low, high), score| (low.min(score - 1.0), high.max(score + 1.0)));
        let example = |(row, score): (usize, &f64)| Example {
            score: score.max(lowest).min(highest),
            positive: evidence.truth()[row] as usize == class,
            weight: evidence.weight(row),
        };
        monitor.check()?;
        let examples: Vec<Example> = scores.iter().enumerate().map(example).collect();
        let shape = match method {
            Method::Platt => Shape::Sigmoid(Sigmoid::fit(&examples, monitor)?),
            Method::Isotonic => Shape::Staircase(Staircase::fit(examples, monitor)?),
        };
        Ok(Self { lowest, highest, shape })
    }

    fn probability(&self, log_odds: f64) -> f64 {
        let score = log_odds.max(self.lowest).min(self.highest);
        match &self.shape {
            Shape::Sigmoid(sigmoid) => sigmoid.probability(score),
            Shape::Staircase(staircase) => staircase.probability(score),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    maps: Vec<ClassMap>,
    notes: Vec<Note>,
}

/// A fitted [`Calibrated`] classifier. Its ranking scores are the wrapped model's.
#[derive(Clone, Debug)]
pub struct CalibratedModel<M> {
    state: State,
    inner: M,
}

impl<M> CalibratedModel<M> {
    /// The wrapped model, with its own probabilities.
    pub fn inner(&self) -> &M {
        &self.inner
    }

    fn calibrate(&self, shares: &mut [f64]) {
        if let ([only], 2) = (&self.state.maps[..], shares.len()) {
            shares[1] = only.probability(log_odds(shares, 1));
            shares[0] = 1.0 - shares[1];
            return;
        }
        // Only the top class can be above a half and so read the others, and it does so before they change.
        let top = woodhen_core::Probabilities::top(shares);
        let top_odds = log_odds(shares, top);
        for (class, (map, share)) in self.state.maps.iter().zip(shares.iter_mut()).enumerate() {
            *share = map.probability(if class == top { top_odds } else { log_odds(&[*share], 0) });
        }
        normalize(shares);
    }
}

super::adjust_probabilities!(CalibratedModel, calibrate);
super::wrap_model!(CalibratedModel, ClassifierModel);

impl Loadable for CalibratedModel<BoxedClassifierModel> {
    const TAG: &'static str = TAG;

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        let (state, inner): (State, _) =
            (saved.state()?, registry.restore_only_part(saved)?.into_classifier()?);
        let drawn =
            |map: &ClassMap| !matches!(&map.shape, Shape::Staircase(staircase) if staircase.n_corners() == 0);
        let valid =
            state.maps.len() == mapped_classes(inner.classes().len()).len() && state.maps.iter().all(drawn);
        saved.require(valid, "a map for each class")?;
        Ok(AnyModel::classifier(Self { state, inner }))
    }
}

impl<M: ClassifierModel> fmt::Display for CalibratedModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let classes = &self.classes()[mapped_classes(self.classes().len())];
        let rows = classes.iter().zip(&self.state.maps).map(|(class, map)| match &map.shape {
            Shape::Sigmoid(Sigmoid { slope, intercept }) => [
                class.clone(),
                format!("sigmoid of slope {} and intercept {}", number(*slope), number(*intercept)),
            ],
            Shape::Staircase(staircase) => {
                [class.clone(), format!("isotonic, {}", counted(staircase.n_corners(), "corner"))]
            }
        });
        let mut table = Table::new(["class", "map from log odds"]).left(1);
        write!(f, "Calibrated probabilities\n{}", table.rows(rows))?;
        woodhen_core::display::write_notes(f, &self.state.notes)?;
        write!(f, "\n\n{}", self.inner)
    }
}
