//! Moving a classifier's decision threshold to suit a metric.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, BoxedClassifierModel, Classifier, ClassifierModel, Dataset, ErrorKind, Loadable, Note,
    Registry, Result, Saved, Splitter,
    display::{quoted, write_notes},
    role::Classify,
};
use woodhen_kernels::{sort, watch::pace};

use super::{HeldOut, held_out, normalize};
use crate::{ClassEvidence, Evidence, Validation, metrics::Metric, score::figure};

const TAG: &str = "woodhen.tuned_threshold";

/// Bounds the thresholds tried times the cells of the confusion matrix. Below it, every one is tried.
const MOST_WORK: usize = 1 << 24;

/// Wraps a classifier so that it predicts one class from the probability that is best for a metric or a
/// [`CostMatrix`](crate::metrics::CostMatrix), instead of from a half.
///
/// The threshold is chosen on out-of-fold predictions, and the classifier is then refitted on all the
/// rows. With more than two classes it applies to the positive class's share against its strongest rival.
/// The model's probabilities have their odds shifted so that the threshold lies at a half, which keeps the
/// predicted class the most probable; [`inner`](TunedThresholdModel::inner) has the unshifted ones.
#[derive(Clone, Debug)]
pub struct TunedThreshold<C> {
    classifier: C,
    positive: String,
    validation: Validation<Classify>,
}

impl<C: Classifier> TunedThreshold<C> {
    /// Tunes the threshold of the `positive` class for a metric of predicted labels.
    pub fn new(classifier: C, positive: impl ToString, metric: impl Metric<Classify> + 'static) -> Self {
        let validation = Validation { metric: Arc::new(metric), ..Validation::default() };
        Self { classifier, positive: positive.to_string(), validation }
    }

    /// Sets the folds. The default is five, stratified.
    pub fn folds(mut self, splitter: impl Splitter + 'static) -> Self {
        self.validation.splitter = Arc::new(splitter);
        self
    }
}

impl<C: Classifier> Classifier for TunedThreshold<C> {
    type Model = TunedThresholdModel<C::Model>;

    fn fit(&self, data: &Dataset) -> Result<Self::Model> {
        let HeldOut { model, evidence, notes } = held_out(&self.classifier, data, &self.validation.splitter)?;
        let (positive, metric) = (evidence.class(&self.positive)?, &self.validation.metric);
        let (threshold, score) = best_threshold(&evidence, positive, metric, data)?;
        Ok(TunedThresholdModel {
            state: State { positive, threshold, metric: metric.name(), score, notes },
            inner: model,
        })
    }
}

/// One row: the positive class's share against its strongest rival, and who that is.
struct Duel {
    share: f64,
    rival: u32,
    actual: u32,
    weight: f64,
}

/// Lowers the threshold past each share in turn, moving those rows within the confusion matrix. Of equally
/// good thresholds, the one nearest a half wins.
fn best_threshold(
    evidence: &ClassEvidence,
    positive: usize,
    metric: &dyn Metric<Classify>,
    data: &Dataset,
) -> Result<(f64, f64)> {
    let duel = |(row, shares): (usize, &[f64])| {
        let rivals = (0..shares.len()).filter(|&class| class != positive);
        let rival = rivals
            .reduce(|best, class| if shares[class] > shares[best] { class } else { best })
            .unwrap_or(positive);
        let share = shares[positive] / (shares[positive] + shares[rival]);
        Duel { share, rival: rival as u32, actual: evidence.truth()[row], weight: evidence.weight(row) }
    };
    let mut duels: Vec<Duel> = evidence.probabilities()?.enumerate().map(duel).collect();
    sort::by(&mut duels, &|a, b| b.share.total_cmp(&a.share), data.monitor())?;
    // Rows are counted beside their weight, so that an emptied cell is exactly empty.
    let mut cells: BTreeMap<(u32, u32), (usize, f64)> = BTreeMap::new();
    let shift = |cells: &mut BTreeMap<_, (usize, f64)>, cell: (u32, u32), rows: isize, weight: f64| {
        let held = cells.entry(cell).or_default();
        *held = (held.0.wrapping_add_signed(rows), held.1 + rows as f64 * weight);
    };
    for (step, duel) in duels.iter().enumerate() {
        pace(data.monitor(), step)?;
        shift(&mut cells, (duel.actual, duel.rival), 1, duel.weight);
    }
    let runs: Vec<&[Duel]> = duels.chunk_by(|a, b| a.share == b.share).collect();
    let stride = (runs.len() * (cells.len() + evidence.classes().len())).div_ceil(MOST_WORK);

    let (mut best, mut failure) = (None::<(f64, f64, f64)>, None);
    for called in 0..=runs.len() {
        let above = called.checked_sub(1).map(|last| runs[last]);
        for duel in above.unwrap_or_default() {
            shift(&mut cells, (duel.actual, duel.rival), -1, duel.weight);
            shift(&mut cells, (duel.actual, positive as u32), 1, duel.weight);
        }
        let (high, low) =
            (above.map_or(1.0, |run| run[0].share), runs.get(called).map_or(0.0, |run| run[0].share));
        let threshold = if low < 0.5 && 0.5 < high { 0.5 } else { low.midpoint(high) };
        if !(low < threshold && threshold < high) || called % stride != 0 && threshold != 0.5 {
            continue;
        }
        data.monitor().check()?;
        let filled = cells.iter().filter(|(_, held)| held.0 > 0).map(|(&cell, held)| (cell, held.1.max(0.0)));
        match ClassEvidence::from_cells(evidence.classes(), filled).score(metric) {
            Ok(score) => {
                let merit = if metric.higher_is_better() { score } else { -score };
                let rank = |merit: f64, threshold: f64| (merit, -(threshold - 0.5).abs());
                if best.is_none_or(|best| rank(merit, threshold) > rank(best.0, best.1)) {
                    best = Some((merit, threshold, score));
                }
            }
            Err(error) if error.kind() == ErrorKind::Undefined => failure = Some(error),
            Err(error) => return Err(error),
        }
    }
    let no_choice =
        || failure.unwrap_or_else(|| crate::metrics::undefined("the threshold", "no row has a probability"));
    best.map(|(_, threshold, score)| (threshold, score)).ok_or_else(no_choice)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State {
    positive: usize,
    threshold: f64,
    metric: String,
    score: f64,
    notes: Vec<Note>,
}

/// A fitted [`TunedThreshold`]. Its ranking scores are the wrapped model's.
#[derive(Clone, Debug)]
pub struct TunedThresholdModel<M> {
    state: State,
    inner: M,
}

impl<M> TunedThresholdModel<M> {
    /// The positive class is predicted where the wrapped model's probability of it is above this.
    pub fn threshold(&self) -> f64 {
        self.state.threshold
    }

    /// The wrapped model, with its own probabilities.
    pub fn inner(&self) -> &M {
        &self.inner
    }

    fn shift(&self, shares: &mut [f64]) {
        let State { positive, threshold, .. } = self.state;
        for (class, share) in shares.iter_mut().enumerate() {
            *share *= if class == positive { 1.0 - threshold } else { threshold };
        }
        normalize(shares);
    }
}

super::adjust_probabilities!(TunedThresholdModel, shift);
super::wrap_model!(TunedThresholdModel, ClassifierModel);

impl Loadable for TunedThresholdModel<BoxedClassifierModel> {
    const TAG: &'static str = TAG;

    fn load(saved: &Saved, registry: &Registry) -> Result<AnyModel> {
        let (state, inner): (State, _) =
            (saved.state()?, registry.restore_only_part(saved)?.into_classifier()?);
        let valid = state.positive < inner.classes().len() && state.threshold > 0.0 && state.threshold < 1.0;
        saved.require(valid, "a threshold between 0 and 1 for one of the classes")?;
        Ok(AnyModel::classifier(Self { state, inner }))
    }
}

impl<M: ClassifierModel> fmt::Display for TunedThresholdModel<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { positive, threshold, metric, score, notes } = &self.state;
        let (class, threshold) = (quoted(&self.classes()[*positive]), figure(*threshold));
        write!(
            f,
            "Predicts {class} above probability {threshold}, chosen for {metric} ({} out of fold)",
            figure(*score)
        )?;
        write_notes(f, notes)?;
        write!(f, "\n\n{}", self.inner)
    }
}
