//! Metrics of how well scores put one class's rows ahead of the others.

use std::hint::select_unpredictable;

use rayon::prelude::*;
use woodhen_core::{Error, Result, check_length, display::quoted, role::Classify};
use woodhen_kernels::{memory, sort, weights::RowWeights};

use super::{
    Failure, Scale, impl_metric,
    per_class::{Over, occurs, over_classes},
    ratio,
};
use crate::{ClassEvidence, Evidence};

/// The weight of the positive and of the negative rows that score at least `threshold`.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub threshold: f64,
    pub positives: f64,
    pub negatives: f64,
}

/// A two-class problem: which rows are positive, and how they were scored.
pub(super) struct Contest {
    positive: Vec<bool>,
    scores: Vec<f64>,
    weights: Option<Vec<f64>>,
    name: String,
}

impl Contest {
    pub fn against_rest(evidence: &ClassEvidence, class: usize) -> Result<Self> {
        Ok(Self {
            positive: evidence.truth().iter().map(|&actual| actual == class as u32).collect(),
            scores: memory::collected(evidence.scores()?.map(|scores| scores[class])),
            weights: evidence.weights().map(<[f64]>::to_vec),
            name: format!("class {}", quoted(&evidence.classes()[class])),
        })
    }

    fn pooled(evidence: &ClassEvidence) -> Result<Self> {
        let width = evidence.classes().len();
        Ok(Self {
            scores: evidence.scores()?.flatten().copied().collect(),
            positive: evidence
                .truth()
                .iter()
                .flat_map(|&actual| (0..width as u32).map(move |class| class == actual))
                .collect(),
            weights: evidence
                .weights()
                .map(|all| all.iter().flat_map(|&weight| std::iter::repeat_n(weight, width)).collect()),
            name: "the true class".into(),
        })
    }

    /// One step for each distinct score, from the highest down. Some row is positive.
    pub fn steps(&self) -> Result<Vec<Step>, Failure> {
        let order = sort::order(&self.scores);
        if order.last().is_some_and(|last| last.key() == sort::NAN_KEY) {
            return Err(nan_score().into());
        }
        let (mut steps, mut positives, mut negatives) = (memory::with_capacity(order.len()), 0.0, 0.0);
        for tied in order.chunk_by(|a, b| a.key() == b.key()).rev() {
            let before = (positives, negatives);
            for row in tied.iter().map(|pair| pair.index as usize) {
                let weight = self.weights.as_deref().of_row(row);
                // The side is a coin toss, so nothing branches on it.
                let positive = weight * f64::from(self.positive[row]);
                (positives, negatives) = (positives + positive, negatives + (weight - positive));
            }
            if (positives, negatives) != before {
                steps.push(Step { threshold: tied[0].value(), positives, negatives });
            }
        }
        if positives > 0.0 {
            Ok(steps)
        } else {
            Err(Failure::Undefined(format!("{} has no rows", self.name)))
        }
    }

    fn roc_area(&self) -> Result<f64, Failure> {
        match self.weights {
            None => self.share_won(count_wins(&self.positive, &self.scores)?),
            Some(_) => self.roc_area_of(&self.steps()?),
        }
    }

    pub fn roc_area_of(&self, steps: &[Step]) -> Result<f64, Failure> {
        // Losses are counted too, so that rounding cannot move a perfect ranking from 1.
        let positives = steps.last().map_or(0.0, |step| step.positives);
        let (mut wins, mut losses, mut last) = (0.0, 0.0, (0.0, 0.0));
        for step in steps {
            let (negatives, ahead) = (step.negatives - last.1, (step.positives + last.0) / 2.0);
            (wins, losses) = (wins + negatives * ahead, losses + negatives * (positives - ahead));
            last = (step.positives, step.negatives);
        }
        self.share_won((wins, wins + losses))
    }

    fn share_won(&self, (wins, pairs): (f64, f64)) -> Result<f64, Failure> {
        ratio(wins, pairs, &format!("{} has all of the rows or none", self.name))
    }

    fn average_precision(&self) -> Result<f64, Failure> {
        self.average_precision_of(&self.steps()?)
    }

    pub fn average_precision_of(&self, steps: &[Step]) -> Result<f64, Failure> {
        let (mut sum, mut found) = (0.0, 0.0);
        // With nothing to rank below them, any scores would be perfect.
        if steps[steps.len() - 1].negatives == 0.0 {
            return Err(Failure::Undefined(format!("{} has every row", self.name)));
        }
        for step in steps {
            sum += (step.positives - found) * step.positives / (step.positives + step.negatives);
            found = step.positives;
        }
        Ok(sum / found)
    }
}

fn nan_score() -> Error {
    Error::data("a score is NaN, so the rows have no order")
}

/// How many pairs of a positive and a negative row the positive one wins, a tie counting a half, and how
/// many such pairs there are. Sorting bare keys for each side moves far less than sorting rows.
fn count_wins(positive: &[bool], scores: &[f64]) -> Result<(f64, f64)> {
    const PIECE: usize = 1 << 16;
    // Positive rows fill the keys from the front and the others from the back, with no branch.
    let (mut keys, mut n_positives) = (memory::zeroed::<u64>(scores.len()), 0);
    for (at, (&flag, &score)) in positive.iter().zip(scores).enumerate() {
        keys[select_unpredictable(flag, n_positives, scores.len() - 1 - (at - n_positives))] =
            sort::key(score);
        n_positives += usize::from(flag);
    }
    let (positives, negatives) = keys.split_at_mut(n_positives);
    if scores.len() < PIECE {
        sort::keys(positives);
        sort::keys(negatives);
    } else {
        rayon::join(|| sort::keys(positives), || sort::keys(negatives));
    }
    if [positives.last(), negatives.last()].contains(&Some(&sort::NAN_KEY)) {
        return Err(nan_score());
    }
    let half_wins = |piece: &[u64]| {
        let (below, has_ties) = count_below(negatives, piece, 0);
        u128::from(below) + u128::from(if has_ties { count_below(negatives, piece, 1).0 } else { below })
    };
    let half_wins: u128 = positives.par_chunks(PIECE).map(half_wins).sum();
    Ok((half_wins as f64 / 2.0, positives.len() as f64 * negatives.len() as f64))
}

/// The sum, over ascending `keys`, of how many of `sorted` are below the key plus `raise`, and whether any equals it.
fn count_below(sorted: &[u64], keys: &[u64], raise: u64) -> (u64, bool) {
    let mut has_ties = false;
    let (mut below, mut next, mut sum) = (sorted.partition_point(|&other| other < keys[0] + raise), 0, 0);
    while next < keys.len() && below < sorted.len() {
        // The comparison is a coin toss, so the merge does not branch on it.
        let passed = usize::from(sorted[below] < keys[next] + raise);
        has_ties |= sorted[below] == keys[next] + raise;
        sum += (below * (1 - passed)) as u64;
        below += passed;
        next += 1 - passed;
    }
    (sum + ((keys.len() - next) * below) as u64, has_ties)
}

/// The area under the ROC curve of `scores`, given which rows are positive.
///
/// ```
/// let area = woodhen_eval::metrics::roc_auc(&[false, false, true, true], &[0.1, 0.4, 0.35, 0.8])?;
/// assert_eq!(area, 0.75);
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn roc_auc(positive: &[bool], scores: &[f64]) -> Result<f64> {
    check_length("score", scores.len(), positive.len())?;
    let (wins, pairs) = count_wins(positive, scores)?;
    ratio(wins, pairs, "all of the rows are positive, or none")
        .map_err(|failure| failure.into_error("ROC AUC"))
}

fn over_contests(
    over: &Over,
    evidence: &ClassEvidence,
    area: fn(&Contest) -> Result<f64, Failure>,
) -> Result<f64, Failure> {
    // One class needs no counts.
    if let Over::Class(name) = over {
        return area(&Contest::against_rest(evidence, evidence.class(name)?)?);
    }
    over.apply(
        evidence,
        occurs,
        |class, _| area(&Contest::against_rest(evidence, class)?),
        |_| area(&Contest::pooled(evidence)?),
    )
}

/// The area under the ROC curve: the chance that a row of a class outscores a row outside it.
///
/// Averages are of each class that occurs against the rest.
#[derive(Clone, Debug)]
pub struct RocAuc {
    over: Over,
}
over_classes!(RocAuc);
impl_metric!(
    RocAuc,
    Classify,
    |this, evidence| this.over.name("ROC AUC"),
    higher = true,
    Ranking,
    Scale::UNIT,
    over_contests(&this.over, evidence, Contest::roc_area)
);

impl RocAuc {
    /// The mean over every pair of classes that occur (Hand and Till, 2001), which their sizes do not sway.
    pub fn one_vs_one() -> OneVsOneRocAuc {
        OneVsOneRocAuc
    }
}

/// Once every class weighs the same, a class's area against the rest is the mean of its areas against each other.
fn one_vs_one_area(evidence: &ClassEvidence) -> Result<f64, Failure> {
    let counts = evidence.class_counts();
    let classes = Vec::from_iter((0..counts.len()).filter(|&class| occurs(&counts[class])));
    if classes.len() < 2 {
        return Err(Failure::Undefined("fewer than two classes occur".into()));
    }
    let share = |(row, &class): (usize, &u32)| match &counts[class as usize] {
        own if occurs(own) => evidence.weight(row) / own.actual(),
        _ => 0.0,
    };
    // With one rival there is nothing to balance, and rows with no weights are ranked faster.
    let shares = (classes.len() > 2).then(|| Vec::from_iter(evidence.truth().iter().enumerate().map(share)));
    let area = |&class: &usize| {
        let contest = Contest::against_rest(evidence, class)?;
        Contest { weights: shares.clone().or(contest.weights), ..contest }.roc_area()
    };
    Ok(classes.iter().map(area).sum::<Result<f64, _>>()? / classes.len() as f64)
}

/// The multiclass area of [`RocAuc::one_vs_one`]. For `n` rows and `k` classes it takes `k n log n` time.
#[derive(Clone, Copy, Debug)]
pub struct OneVsOneRocAuc;
impl_metric!(
    OneVsOneRocAuc,
    Classify,
    |_this, evidence| "one-vs-one ROC AUC",
    higher = true,
    Ranking,
    Scale::UNIT,
    one_vs_one_area(evidence)
);

/// The area under the precision-recall curve, as a sum of steps with no interpolation.
///
/// Averages are of each class that occurs against the rest.
#[derive(Clone, Debug)]
pub struct AveragePrecision {
    over: Over,
}
over_classes!(AveragePrecision);
impl_metric!(
    AveragePrecision,
    Classify,
    |this, evidence| this.over.name("average precision"),
    higher = true,
    Ranking,
    Scale::UNIT,
    over_contests(&this.over, evidence, Contest::average_precision)
);
