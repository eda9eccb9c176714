//! Judging a forest by the rows that its trees never saw.

use serde::{Deserialize, Serialize};
use woodhen_core::{ClassScores, Result};
use woodhen_kernels::{packed, trees::Tree};

use super::{
    ensemble::for_blocks,
    examples::{Examples, Target},
};

/// How a forest does on its own training rows, when each is judged only by the trees that never saw it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutOfBag {
    /// NaN for a row that every tree saw.
    #[serde(with = "packed")]
    pub(super) predictions: Vec<f64>,
    pub(super) score: Option<f64>,
}

impl OutOfBag {
    /// `unseen` has a bit for each row that a tree did not see.
    pub(super) fn new(examples: &Examples, trees: &[Tree], unseen: &[Vec<u8>]) -> Result<Self> {
        let n_outputs = examples.classes().map_or(1, |classes| classes.len());
        let mut predictions = vec![0.0; examples.n_rows()];
        for_blocks(
            &examples.matrix,
            trees.len() * n_outputs.div_ceil(16),
            examples.data.monitor(),
            &mut predictions,
            |block, predictions| {
                let (mut sums, mut votes) =
                    (vec![0.0; predictions.len() * n_outputs], vec![0.0; predictions.len()]);
                let mut outputs = sums.clone();
                for (tree, unseen) in trees.chunks(1).zip(unseen) {
                    outputs.fill(0.0);
                    block.add_leaves(tree, &mut outputs);
                    let rows = sums.chunks_mut(n_outputs).zip(outputs.chunks(n_outputs)).zip(&mut votes);
                    for (row, ((sums, outputs), votes)) in (block.first_row..).zip(rows) {
                        let counts = f64::from(unseen[row / 8] >> (row % 8) & 1);
                        sums.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += counts * output);
                        *votes += counts;
                    }
                }
                for ((prediction, sums), votes) in
                    predictions.iter_mut().zip(sums.chunks(n_outputs)).zip(votes)
                {
                    *prediction = match examples.target {
                        _ if votes == 0.0 => f64::NAN,
                        Target::Classes(..) => ClassScores::top(sums) as f64,
                        Target::Numbers { .. } => sums[0] / votes,
                    };
                }
            },
        )?;
        let (mut sum, mut weight) = (0.0, 0.0);
        for (row, &prediction) in
            predictions.iter().enumerate().filter(|(_, prediction)| !prediction.is_nan())
        {
            let term = match &examples.target {
                Target::Classes(_, classes) => f64::from(prediction == f64::from(classes[row])),
                Target::Numbers { values, scale } => (prediction * scale - values[row]).powi(2),
            };
            (sum, weight) = (sum + examples.weight(row) * term, weight + examples.weight(row));
        }
        let score = (weight > 0.0).then(|| match examples.target {
            Target::Classes(..) => sum / weight,
            Target::Numbers { scale, .. } => (sum / weight).sqrt() / scale,
        });
        Ok(Self { predictions, score })
    }

    /// For each training row that has a target and a weight above 0, the predicted number or the index of
    /// the predicted class. A row that every tree saw has none.
    pub fn predictions(&self) -> impl ExactSizeIterator<Item = Option<f64>> {
        self.predictions.iter().map(|&prediction| (!prediction.is_nan()).then_some(prediction))
    }

    /// How many rows have a prediction. Only those are scored.
    pub fn n_scored(&self) -> usize {
        self.predictions().flatten().count()
    }
}
