//! ROC, precision-recall and calibration curves.

use woodhen_core::{Error, Levels, Probabilities, Result};
use woodhen_eval::{
    ClassEvidence, ClassificationReport, Evidence, Truth,
    metrics::{CalibrationCurve, PrecisionRecallCurve, RocCurve},
};

use super::shown_of;
use crate::{
    Figure, Plot,
    draw::{
        axis::Axis,
        canvas::Point,
        legend::{Glyph, Key},
        lines::{Guide, Lines, Series, thinned},
        matrix::MOST_NAMES,
        palette::{COLOURS, Look},
    },
};

/// With more classes than colours, this many of the weakest are named.
const NAMED: usize = 5;
const FEWEST_BINNED_ROWS: f64 = 15.0;
const PREDICTED: &str = "the predicted class";

/// The ROC curve of each class against the rest, or of the second of two classes.
///
/// With more than seven classes the five weakest are named and the others are grey. For one class,
/// plot `report.evidence().roc_curve(class)?`.
pub fn roc(report: &ClassificationReport) -> Result<Figure> {
    let (traces, remark) =
        each_class(report.evidence(), |class| Ok(Trace::roc(&report.evidence().roc_curve(class)?)))?;
    // A report averages the folds' areas, which gives a slightly different figure.
    let pooled = (report.n_folds() > 1).then(|| "Folds are pooled.".to_owned());
    Ok(roc_figure(traces).remark(pooled).remark(remark))
}

/// The precision-recall curve of each class, as for [`roc`], or of the rarer of two classes.
pub fn precision_recall(report: &ClassificationReport) -> Result<Figure> {
    let evidence = report.evidence();
    let trace = |class: &str| Ok(Trace::precision_recall(&evidence.precision_recall_curve(class)?));
    if let [first, second] = &evidence.class_counts()[..] {
        let rarer = usize::from(second.actual() <= first.actual() || first.actual() == 0.0);
        return Ok(evidence.precision_recall_curve(&report.classes()[rarer])?.plot());
    }
    let (traces, remark) = each_class(evidence, trace)?;
    Ok(precision_recall_figure(traces, None).remark(remark))
}

/// How often a class is true, by the probability given to it, for the classes of [`roc`].
///
/// With more than three classes it is one curve: how often the predicted class is right, by its probability.
/// Each point is a tenth of the range, joined to a neighbour if it has fewer than 15 rows.
pub fn calibration(report: &ClassificationReport) -> Result<Figure> {
    let evidence = report.evidence();
    let least = FEWEST_BINNED_ROWS * evidence.total_weight() / evidence.n_rows() as f64;
    let trace = |evidence: &ClassEvidence, class: &str| {
        Ok(Trace::calibration(&pooled(evidence.calibration_curve(class, 10)?, least)))
    };
    let traces = match report.classes().len() {
        ..=3 => each_class(evidence, |class| trace(evidence, class))?.0,
        _ => vec![trace(&predicted_against_rest(evidence)?, PREDICTED)?],
    };
    Ok(calibration_figure(traces))
}

/// Whether each row is of its predicted class, with the probability given to that.
fn predicted_against_rest(evidence: &ClassEvidence) -> Result<ClassEvidence> {
    let confidence =
        evidence.probabilities()?.zip(evidence.predicted()).map(|(shares, &class)| shares[class as usize]);
    let shares = confidence.flat_map(|share| [share, 1.0 - share]).collect();
    let shares = Probabilities::from_rows(Levels::new([PREDICTED, "other"])?, shares)?;
    let rows = 0..evidence.n_rows();
    let truth =
        Truth::labels(rows.clone().map(|row| if evidence.is_right(row) { PREDICTED } else { "other" }))?;
    truth.weights(rows.map(|row| evidence.weight(row)))?.probabilities(&shares)
}

/// Joins each bin of less than the `least` weight to a neighbour, since a few rows' share is only noise.
fn pooled(mut curve: CalibrationCurve, least: f64) -> CalibrationCurve {
    let bins = &mut curve.bins;
    while let Some(thin) = bins.iter().position(|bin| bin.weight < least).filter(|_| bins.len() > 2) {
        let gone = bins.remove(thin);
        let neighbour = thin.min(bins.len() - 1);
        let kept = &mut bins[neighbour];
        kept.weight += gone.weight;
        kept.predicted += (gone.predicted - kept.predicted) * gone.weight / kept.weight;
        kept.observed += (gone.observed - kept.observed) * gone.weight / kept.weight;
    }
    curve
}

impl Plot for RocCurve {
    fn plot(&self) -> Figure {
        roc_figure(vec![Trace::roc(self)])
    }
}

impl Plot for PrecisionRecallCurve {
    fn plot(&self) -> Figure {
        // At the lowest threshold every row is called positive, so precision is the class's share.
        precision_recall_figure(
            vec![Trace::precision_recall(self)],
            self.points.last().map(|point| point.precision),
        )
    }
}

impl Plot for CalibrationCurve {
    fn plot(&self) -> Figure {
        calibration_figure(vec![Trace::calibration(self)])
    }
}

/// One class's curve.
struct Trace {
    class: String,
    look: Look,
    points: Vec<Point>,
    /// The name and value of its area.
    area: Option<(&'static str, f64)>,
}

impl Trace {
    fn new(class: &str, points: Vec<Point>, area: Option<(&'static str, f64)>) -> Self {
        // A bare number in a legend would not read as a name.
        let class = if class.parse::<f64>().is_ok() { format!("class {class}") } else { class.to_owned() };
        Self { class, look: Look::nth(0), points, area }
    }

    fn roc(curve: &RocCurve) -> Self {
        let points = curve.points.iter().map(|point| (point.false_positive_rate, point.true_positive_rate));
        Self::new(&curve.class, thinned(points), Some(("AUC", curve.area)))
    }

    /// In steps, whose area is the average precision. Straight lines between the points would overstate it.
    fn precision_recall(curve: &PrecisionRecallCurve) -> Self {
        let starts = [0.0].into_iter().chain(curve.points.iter().map(|point| point.recall));
        let steps = starts.zip(&curve.points).filter(|(start, point)| point.recall > *start);
        let corners =
            steps.flat_map(|(start, point)| [(start, point.precision), (point.recall, point.precision)]);
        Self::new(&curve.class, thinned(corners), Some(("AP", curve.area)))
    }

    fn calibration(curve: &CalibrationCurve) -> Self {
        Self::new(&curve.class, curve.bins.iter().map(|bin| (bin.predicted, bin.observed)).collect(), None)
    }
}

/// The curves of the classes that have rows, and a sentence if only the commonest are drawn.
fn each_class(
    evidence: &ClassEvidence,
    trace: impl Fn(&str) -> Result<Trace>,
) -> Result<(Vec<Trace>, Option<String>)> {
    let (names, counts) = (evidence.classes(), evidence.class_counts());
    if let [_, second] = &names[..] {
        return Ok((vec![trace(second)?], None));
    }
    let mut classes: Vec<usize> = (0..names.len()).filter(|&class| counts[class].actual() > 0.0).collect();
    let total = classes.len();
    classes.sort_by(|&a, &b| counts[b].actual().total_cmp(&counts[a].actual()));
    classes.truncate(MOST_NAMES);
    classes.sort_unstable();
    let styled = |&class: &usize| Ok::<_, Error>(Trace { look: Look::nth(class), ..trace(&names[class])? });
    let mut traces = classes.iter().map(styled).collect::<Result<Vec<_>>>()?;
    if names.len() > COLOURS.len() {
        let area = |trace: &Trace| trace.area.map_or(0.0, |area| area.1);
        traces.sort_by(|a, b| area(a).total_cmp(&area(b)));
        for (rank, trace) in traces.iter_mut().enumerate() {
            trace.look = if rank < NAMED { Look::nth(rank) } else { Look::REST };
        }
    }
    Ok((traces, shown_of("commonest", classes.len(), total, "class")))
}

fn roc_figure(traces: Vec<Trace>) -> Figure {
    let chart =
        lines(["False positive rate", "True positive rate"], traces, Some((Guide::Diagonal, "chance")));
    Figure::new("ROC curve", chart).caption("A class against the rest. Top left is best.")
}

fn precision_recall_figure(traces: Vec<Trace>, share: Option<f64>) -> Figure {
    let chart =
        lines(["Recall", "Precision"], traces, share.map(|share| (Guide::Horizontal(share), "chance")));
    Figure::new("Precision and recall", chart).caption("A class against the rest. Top right is best.")
}

fn calibration_figure(traces: Vec<Trace>) -> Figure {
    let chart =
        lines(["Probability given", "Share that are true"], traces, Some((Guide::Diagonal, "perfect")));
    Figure::new("Calibration", chart).caption("Near the diagonal, probabilities mean what they say.")
}

fn lines([x, y]: [&str; 2], traces: Vec<Trace>, guide: Option<(Guide, &str)>) -> Lines {
    let key = |trace: &Trace| match trace.area {
        Some((name, area)) => {
            Key::new(Glyph::Line(trace.look.colour), &trace.class).detail(format!("{name} {area:.3}"))
        }
        None => Key::new(Glyph::MarkedLine(trace.look), &trace.class),
    };
    let mut keys: Vec<Key> = traces.iter().filter(|trace| trace.look != Look::REST).map(key).collect();
    let unnamed = traces.len() - keys.len();
    keys.extend(
        (unnamed > 0)
            .then(|| Key::new(Glyph::Line(Look::REST.colour), format!("{unnamed} others, no weaker"))),
    );
    let series = |Trace { look, points, area, .. }| Series {
        look,
        points,
        spreads: Vec::new(),
        marked: area.is_none(),
    };
    let guide = guide.map(|(guide, label)| (guide, label.to_owned()));
    Lines {
        x: Axis::unit(x),
        y: Axis::unit(y),
        series: traces.into_iter().map(series).collect(),
        guide,
        keys,
    }
}
