//! All that logistic regression asks of its rows: one summary, and then the loss at each point.

use serde::{Deserialize, Serialize};
use woodhen_core::{Dataset, Labels, Levels, Matrix, Monitor, Result, Schema, Training, passes::Pass};
use woodhen_kernels::{
    moments::{CoMoments, Moments, Products, Rows},
    scoring::{Affine, Loss, Targets},
};

use super::model::n_outputs;
use crate::statistics::{
    ClassTotals, Statistics, check_cells, passes::labels_among, require_fit, statistics_pass,
};

statistics_pass!(GatherSummary, "woodhen.logistic_summary", LogisticSummary);

/// The classes and the spread of the columns, which the solver needs before its first iteration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogisticSummary {
    pub(super) inputs: Schema,
    pub(super) classes: ClassTotals,
    pub(super) columns: Moments,
    /// Only speeds the solver up, so some of the rows will do.
    pub(super) sample: Option<CoMoments>,
}

impl LogisticSummary {
    fn of(batch: &Dataset) -> Result<Self> {
        Ok(Self::with_batch(batch)?.0)
    }

    pub(super) fn with_batch(data: &Dataset) -> Result<(Self, Batch)> {
        let training = Training::labelled(data)?;
        let (data, classes) = (&training.data, ClassTotals::of(&training));
        let (matrix, n_rows, width) = (data.matrix()?, data.n_rows(), data.n_columns());
        let columns = Moments::watched(&matrix, Rows::all().weighted(data.weights()), data.monitor())?;
        check_cells(data, &matrix, [&columns])?;
        let widest = if data.is_sparse() { 256 } else { 2048.min(4 * n_rows) };
        let sample = (width <= widest).then(|| {
            let size = n_rows.min((16 * width).max(1 << 14));
            // Golden-ratio steps are spread evenly, and fall in with no period of the rows.
            let mut rows: Vec<usize> = match size == n_rows {
                true => (0..n_rows).collect(),
                false => (0..size)
                    .map(|at| ((at as f64 * 0.618_033_988_749_895).fract() * n_rows as f64) as usize)
                    .collect(),
            };
            rows.sort_unstable();
            let rows = Rows::only(&rows).weighted(data.weights());
            CoMoments::of(std::slice::from_ref(&matrix), rows, Products::AsStored, data.monitor())
        });
        let batch = Batch::new(data, matrix.clone(), training.target);
        Ok((Self { inputs: training.inputs, classes, columns, sample: sample.transpose()? }, batch))
    }

    pub(super) fn is_consistent(&self) -> bool {
        let width = self.inputs.n_columns();
        self.classes.is_consistent()
            && width > 0
            && self.columns.len() == width
            && self.sample.iter().all(|sample| sample.columns().len() == width)
    }
}

impl Statistics for LogisticSummary {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        require_fit(self.is_consistent() && other.is_consistent())?;
        (self.inputs, self.classes) =
            (self.inputs.union(&other.inputs)?, self.classes.union(&other.classes)?.0);
        self.columns.merge(&other.columns);
        match (&mut self.sample, &other.sample) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (ours @ None, theirs) => ours.clone_from(theirs),
            (_, None) => {}
        }
        Ok(())
    }

    fn skip(&mut self, missing_targets: usize) {
        self.inputs = self.inputs.clone().with_missing_targets(missing_targets);
    }

    fn size(&self) -> usize {
        size_of_val(&*self.columns) + self.sample.as_ref().map_or(0, |sample| size_of_val(sample.scatter()))
    }
}

/// Weights whose loss the solver wants to know. It can be sent to wherever the rows are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogisticPoint {
    pub(super) inputs: Schema,
    pub(super) classes: Levels,
    /// What multiplies the weights of each class's rows.
    pub(super) factors: Vec<f64>,
    pub(super) scores: Affine,
}

impl Pass for LogisticPoint {
    const TAG: &'static str = "woodhen.logistic_loss";
    type Answer = Loss;

    /// The log loss and its gradient, without the penalty.
    fn answer(&self, batch: &Dataset) -> Result<Loss> {
        let shape = (self.inputs.n_columns(), n_outputs(self.classes.len()));
        require_fit(shape.0 > 0 && self.scores.shape() == shape && self.factors.len() == self.classes.len())?;
        let data = self.inputs.align(batch)?;
        let labels = labels_among(&data, &self.classes)?;
        Batch::new(&data, data.finite_matrix()?, labels).weighted(&self.factors).loss(self)
    }

    fn merge(&self, ours: &mut Loss, theirs: Loss) -> Result<()> {
        ours.merge(&theirs);
        Ok(())
    }
}

/// Rows that are ready for many evaluations.
pub(super) struct Batch {
    matrix: Matrix,
    labels: Labels,
    weights: Option<Vec<f64>>,
    monitor: Monitor,
}

impl Batch {
    fn new(data: &Dataset, matrix: Matrix, labels: Labels) -> Self {
        Self { matrix, labels, weights: data.weights().map(<[f64]>::to_vec), monitor: data.monitor().clone() }
    }

    /// Multiplies each row's weight by its class's factor.
    pub fn weighted(mut self, factors: &[f64]) -> Self {
        if factors.iter().any(|&factor| factor != 1.0) {
            self.weights = Some(self.labels.scaled_weights(self.weights.as_deref(), factors));
        }
        self
    }

    pub fn loss(&self, point: &LogisticPoint) -> Result<Loss> {
        let targets = Targets::Classes(self.labels.indices());
        Ok(Loss::of(&point.scores, &self.matrix, targets, self.weights.as_deref(), &self.monitor)?)
    }
}
