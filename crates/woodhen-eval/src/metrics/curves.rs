//! ROC, precision-recall and calibration curves of one class against the rest.

use serde::Serialize;
use woodhen_core::{Result, settings};
use woodhen_kernels::memory;

use super::{Failure, ranking::Contest};
use crate::{ClassEvidence, Evidence};

/// What happens if rows that score at least `threshold` are called positive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RocPoint {
    /// The lowest score that is called positive.
    pub threshold: f64,
    /// The share of negative rows that are called positive.
    pub false_positive_rate: f64,
    /// The share of positive rows that are called positive.
    pub true_positive_rate: f64,
}

/// The ROC curve of one class, from (0, 0) to (1, 1).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RocCurve {
    /// The positive class.
    pub class: String,
    /// The origin, then one point for each distinct score from the highest down.
    pub points: Vec<RocPoint>,
    /// The area under it.
    pub area: f64,
}

/// What happens if rows that score at least `threshold` are called positive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PrecisionRecallPoint {
    /// The lowest score that is called positive.
    pub threshold: f64,
    /// The share of the rows called positive that are.
    pub precision: f64,
    /// The share of positive rows that are called positive.
    pub recall: f64,
}

/// The precision-recall curve of one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PrecisionRecallCurve {
    /// The positive class.
    pub class: String,
    /// One point for each distinct score from the highest down.
    pub points: Vec<PrecisionRecallPoint>,
    /// The average precision.
    pub area: f64,
}

/// The rows whose probability fell in one range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct CalibrationBin {
    /// Their mean probability of the class.
    pub predicted: f64,
    /// The share of them that are of the class.
    pub observed: f64,
    /// Their number, or total weight.
    pub weight: f64,
}

/// How often a class was true, by the probability given to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CalibrationCurve {
    /// The positive class.
    pub class: String,
    /// The ranges that any row fell in, from the lowest up.
    pub bins: Vec<CalibrationBin>,
}

impl ClassEvidence {
    /// The ROC curve of the named class against the rest.
    pub fn roc_curve(&self, positive: &str) -> Result<RocCurve> {
        let contest = Contest::against_rest(self, self.class(positive)?)?;
        let explain = |failure: Failure| failure.into_error("the ROC curve");
        let steps = contest.steps().map_err(explain)?;
        let area = contest.roc_area_of(&steps).map_err(explain)?;
        let all = steps[steps.len() - 1];
        let origin = RocPoint { threshold: f64::INFINITY, false_positive_rate: 0.0, true_positive_rate: 0.0 };
        let points = steps.iter().map(|step| RocPoint {
            threshold: step.threshold,
            false_positive_rate: step.negatives / all.negatives,
            true_positive_rate: step.positives / all.positives,
        });
        Ok(RocCurve {
            class: positive.to_owned(),
            points: memory::collected([origin].into_iter().chain(points)),
            area,
        })
    }

    /// The precision-recall curve of the named class against the rest.
    pub fn precision_recall_curve(&self, positive: &str) -> Result<PrecisionRecallCurve> {
        let contest = Contest::against_rest(self, self.class(positive)?)?;
        let explain = |failure: Failure| failure.into_error("the precision-recall curve");
        let steps = contest.steps().map_err(explain)?;
        let area = contest.average_precision_of(&steps).map_err(explain)?;
        let points = steps.iter().map(|step| PrecisionRecallPoint {
            threshold: step.threshold,
            precision: step.positives / (step.positives + step.negatives),
            recall: step.positives / steps[steps.len() - 1].positives,
        });
        Ok(PrecisionRecallCurve { class: positive.to_owned(), points: memory::collected(points), area })
    }

    /// The calibration curve of the named class, over `bins` equal ranges of probability. A range
    /// includes its upper end.
    pub fn calibration_curve(&self, positive: &str, bins: usize) -> Result<CalibrationCurve> {
        settings::between("the number of bins", bins, 1, 10_000)?;
        let (class, mut sums) = (self.class(positive)?, vec![CalibrationBin::default(); bins]);
        for (row, (shares, &actual)) in self.probabilities()?.zip(self.truth()).enumerate() {
            // Rounding up by a cast, since `ceil` calls a library on the baseline of x86-64.
            let place = shares[class] * bins as f64;
            let above = (place as u32).saturating_add(u32::from(f64::from(place as u32) < place));
            let bin = &mut sums[(above as usize).clamp(1, bins) - 1];
            bin.predicted += self.weight(row) * shares[class];
            bin.observed += self.weight(row) * f64::from(actual as usize == class);
            bin.weight += self.weight(row);
        }
        let means = sums.into_iter().filter(|bin| bin.weight > 0.0).map(
            |CalibrationBin { predicted, observed, weight }| CalibrationBin {
                predicted: predicted / weight,
                observed: observed / weight,
                weight,
            },
        );
        Ok(CalibrationCurve { class: positive.to_owned(), bins: means.collect() })
    }
}
