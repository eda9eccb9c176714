//! True classes paired with predicted ones.

use std::sync::Arc;

use serde::Serialize;
use woodhen_core::{
    ClassScores, Classification, Dataset, Error, KFold, Label, Labels, Levels, Note, Probabilities, Result,
    Splitter,
    display::{listed, quoted},
    role::Classify,
};
use woodhen_kernels::{memory, reduce};

use super::{Evidence, Scored, Truth, append_weights, pick};
use crate::metrics::{Accuracy, Metric, Needs};

impl Truth<Labels> {
    /// Each row's true class: text, numbers or booleans.
    pub fn labels<L: Label>(labels: impl IntoIterator<Item = L>) -> Result<Self> {
        let targets = Labels::from_names(labels)?;
        Ok(Self { n_rows: targets.len(), targets, weights: None })
    }

    /// Pairs the truth with each row's predicted class.
    pub fn predicted<L: Label>(self, labels: impl IntoIterator<Item = L>) -> Result<ClassEvidence> {
        Ok(self.with_predicted(Labels::from_names(labels)?)?.0)
    }

    /// Pairs the truth with each row's probabilities, taking the most probable class as predicted.
    pub fn probabilities(self, probabilities: &Probabilities) -> Result<ClassEvidence> {
        let shares = probabilities.as_slice().unwrap_or_default();
        if let Some(at) = reduce::position(shares, |share| !(0.0..=1.0).contains(&share)) {
            return Err(Error::data(format!("{} is not a probability", shares[at])).with_value(shares[at]));
        }
        let shares = memory::collected(shares.iter().copied());
        let answer = Classification::new(Probabilities::from_rows(probabilities.levels().clone(), shares)?);
        Ok(self.with_answer(answer, Needs::Ranking)?.0)
    }

    /// Pairs the truth with all that a classifier said. Classes are matched by name.
    pub fn classified(self, answer: &Classification) -> Result<ClassEvidence> {
        Ok(self.with_answer(answer.clone(), Needs::Ranking)?.0)
    }

    /// Also gives the place of each predicted class among the evidence's classes.
    fn with_predicted(self, predicted: Labels) -> Result<(ClassEvidence, Vec<u32>)> {
        self.check_length("prediction", predicted.len())?;
        let classes = union(self.targets.levels(), predicted.levels())?;
        let places = places(predicted.levels(), &classes);
        let recode = |labels: Labels| labels.recoded(&classes).map(|labels| labels.into_parts().1);
        let (truth, predicted) = (recode(self.targets)?, recode(predicted)?);
        let weights = self.weights;
        Ok((ClassEvidence { classes, truth, predicted, probabilities: None, scores: None, weights }, places))
    }

    fn with_answer(self, answer: Classification, needs: Needs) -> Result<(ClassEvidence, Vec<Note>)> {
        let (labels, probabilities, scores) = answer.into_parts();
        let (mut evidence, places) = self.with_predicted(labels)?;
        let width = evidence.classes.len();
        let spread = |scores: ClassScores, absent: f64| {
            if places.len() == width && are_unmoved(&places) {
                return scores.into_rows();
            }
            let mut all = vec![absent; scores.nrows() * width];
            for (out, row) in all.chunks_exact_mut(width).zip(scores.iter_rows()) {
                places.iter().zip(row).for_each(|(&place, &score)| out[place as usize] = score);
            }
            all
        };
        if needs != Needs::Labels {
            evidence.probabilities = Some(spread(probabilities, 0.0));
            // A class that the model lacks has probability 0, which is only the lowest score among probabilities.
            evidence.scores = scores.map(|scores| spread(scores, f64::NEG_INFINITY));
        }
        let mut known = vec![false; width];
        places.iter().for_each(|&place| known[place as usize] = true);
        let doubtful = if known.contains(&false) { &evidence.truth[..] } else { &[] };
        let unseen = doubtful.iter().filter(|&&class| !std::mem::replace(&mut known[class as usize], true));
        let notes = unseen
            .map(|&class| Note::UnseenClass { class: evidence.classes[class as usize].clone() })
            .collect();
        Ok((evidence, notes))
    }
}

fn are_unmoved(places: &[u32]) -> bool {
    places.iter().copied().eq(0..places.len() as u32)
}

/// Refuses a model and data that share no class.
fn check_spelling(known: &Levels, wanted: &Levels) -> Result<()> {
    if wanted.len() > 1 && known != wanted && wanted.iter().all(|class| known.find(class).is_none()) {
        let (known, wanted) = (listed(known.iter()), listed(wanted.iter()));
        return Err(Error::data(format!(
            "the model knows the classes {known} but the data has {wanted}; spell them alike"
        )));
    }
    Ok(())
}

/// The true classes if they cover the predicted ones, else the predicted ones and then the rest.
fn union(truth: &Levels, predicted: &Levels) -> Result<Levels> {
    if truth == predicted || predicted.iter().all(|class| truth.find(class).is_some()) {
        return Ok(truth.clone());
    }
    Levels::new(predicted.iter().chain(truth.iter().filter(|class| predicted.find(class).is_none())))
}

fn places(classes: &Levels, among: &Levels) -> Vec<u32> {
    match classes == among {
        true => (0..classes.len() as u32).collect(),
        false => classes.iter().map(|class| among.find(class).unwrap_or(0) as u32).collect(),
    }
}

/// Each row's true and predicted class, and perhaps probabilities, from [`Truth::labels`] or a report.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassEvidence {
    classes: Levels,
    truth: Vec<u32>,
    predicted: Vec<u32>,
    /// Row after row.
    probabilities: Option<Vec<f64>>,
    /// Row after row, if they are not the probabilities.
    scores: Option<Vec<f64>>,
    weights: Option<Vec<f64>>,
}

impl ClassEvidence {
    /// Evidence whose rows are the cells of a confusion matrix, weighted by their counts.
    pub(crate) fn from_cells(classes: &Levels, cells: impl Iterator<Item = ((u32, u32), f64)>) -> Self {
        let ((truth, predicted), weights) = cells.unzip();
        Self {
            classes: classes.clone(),
            truth,
            predicted,
            probabilities: None,
            scores: None,
            weights: Some(weights),
        }
    }

    /// Every class that is true of a row or known to the model.
    pub fn classes(&self) -> &Levels {
        &self.classes
    }

    /// Each row's true class, as a position among the [`classes`](Self::classes).
    pub fn truth(&self) -> &[u32] {
        &self.truth
    }

    /// Each row's predicted class, as a position among the [`classes`](Self::classes).
    pub fn predicted(&self) -> &[u32] {
        &self.predicted
    }

    /// Whether a row's class was predicted.
    pub fn is_right(&self, row: usize) -> bool {
        self.truth[row] == self.predicted[row]
    }

    /// Each row's probability of each of the [`classes`](Self::classes), if there were any.
    pub fn probabilities(&self) -> Result<std::slice::ChunksExact<'_, f64>> {
        self.rows_of(self.probabilities.as_ref())
    }

    /// Each row's ranking score for each of the [`classes`](Self::classes), if there were any.
    pub fn scores(&self) -> Result<std::slice::ChunksExact<'_, f64>> {
        self.rows_of(self.scores.as_ref().or(self.probabilities.as_ref()))
    }

    fn rows_of<'a>(&self, table: Option<&'a Vec<f64>>) -> Result<std::slice::ChunksExact<'a, f64>> {
        let absent =
            || Error::setting("this needs probabilities, but there are only labels; use a metric of labels");
        Ok(table.ok_or_else(absent)?.chunks_exact(self.classes.len()))
    }

    /// The position of a class. The error lists the classes that there are.
    pub fn class(&self, name: &str) -> Result<usize> {
        self.classes.find(name).ok_or_else(|| {
            let message = format!(
                "there is no class {}; the classes are {}",
                quoted(name),
                listed(self.classes.iter())
            );
            Error::setting(message).with_value(name)
        })
    }
}

impl Evidence for ClassEvidence {
    type Role = Classify;

    fn n_rows(&self) -> usize {
        self.truth.len()
    }

    fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    fn select(&self, rows: &[usize]) -> Self {
        let width = self.classes.len();
        let pick_rows =
            |table: &Vec<f64>| rows.iter().flat_map(|row| &table[row * width..][..width]).copied().collect();
        Self {
            classes: self.classes.clone(),
            truth: pick(&self.truth, rows),
            predicted: pick(&self.predicted, rows),
            probabilities: self.probabilities.as_ref().map(pick_rows),
            scores: self.scores.as_ref().map(pick_rows),
            weights: self.weights().map(|weights| pick(weights, rows)),
        }
    }

    fn same_truth(&self, other: &Self) -> bool {
        let alike =
            |(&a, &b): (&u32, &u32)| other.classes.find(&self.classes[a as usize]) == Some(b as usize);
        self.truth.len() == other.truth.len() && self.truth.iter().zip(&other.truth).all(alike)
    }

    fn append(&mut self, other: Self) -> Result<()> {
        if self.classes != other.classes || self.probabilities.is_some() != other.probabilities.is_some() {
            return Err(Error::data(
                "predictions can be pooled only if they are alike and of the same classes",
            ));
        }
        // A search may pick a model with scores of its own in one fold and one without in another.
        if self.scores.is_some() || other.scores.is_some() {
            let more = other.scores.as_ref().or(other.probabilities.as_ref()).into_iter().flatten();
            self.scores.get_or_insert_with(|| self.probabilities.clone().unwrap_or_default()).extend(more);
        }
        self.probabilities.iter_mut().zip(other.probabilities).for_each(|(all, more)| all.extend(more));
        append_weights(&mut self.weights, self.truth.len(), other.weights, other.truth.len());
        self.truth.extend(other.truth);
        self.predicted.extend(other.predicted);
        Ok(())
    }
}

impl Scored for Classify {
    type Evidence = ClassEvidence;
    type Totals = crate::metrics::ConfusionMatrix;

    fn default_metric() -> Arc<dyn Metric<Self>> {
        Arc::new(Accuracy)
    }

    fn default_splitter() -> Arc<dyn Splitter> {
        Arc::new(KFold::stratified(5))
    }

    fn truth(data: &Dataset) -> Result<Truth<Labels>> {
        Ok(Truth::of(data.labels()?, data))
    }

    fn strata(truth: &Truth<Labels>) -> Option<&[u32]> {
        Some(truth.targets.indices())
    }

    fn pair(
        truth: &Truth<Labels>,
        rows: &[usize],
        answer: Classification,
        needs: Needs,
    ) -> Result<(ClassEvidence, Vec<Note>)> {
        check_spelling(answer.labels().levels(), truth.targets.levels())?;
        let targets = Labels::new(truth.targets.levels().clone(), pick(truth.targets.indices(), rows))?;
        let weights = truth.weights.as_ref().map(|weights| pick(weights, rows));
        Truth { targets, n_rows: rows.len(), weights }.with_answer(answer, needs)
    }

    fn pair_targets(truth: Truth<Labels>, predicted: Labels) -> Result<ClassEvidence> {
        check_spelling(predicted.levels(), truth.targets.levels())?;
        Ok(truth.with_predicted(predicted)?.0)
    }

    fn loss(evidence: &ClassEvidence, row: usize) -> f64 {
        f64::from(!evidence.is_right(row))
    }

    fn bias_and_variance(rounds: &[ClassEvidence], row: usize) -> (f64, f64) {
        let mut votes = vec![0.0; rounds[0].classes.len()];
        rounds.iter().for_each(|round| votes[round.predicted[row] as usize] += 1.0);
        let mode = ClassScores::top(&votes);
        (f64::from(mode != rounds[0].truth[row] as usize), 1.0 - votes[mode] / rounds.len() as f64)
    }
}
