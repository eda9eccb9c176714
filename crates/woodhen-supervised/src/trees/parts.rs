//! A forest of a source: each part of the rows grows its share of the trees.

use rand::Rng;
use serde::{Deserialize, Serialize};
use woodhen_core::{
    ClassWeights, Dataset, Error, Levels, Result, Schema, Source, Training,
    display::quoted,
    passes::{Catalog, Census, Pass},
    random,
};
use woodhen_kernels::{
    moments::{Moment, Rows},
    trees::Tree,
};

use super::{
    ensemble::{Blend, Ensemble},
    exact::Measure,
    examples::Examples,
    forest::Common,
};
use crate::statistics::{ClassTotals, passes::labels_among};

pub(crate) fn register_passes(catalog: Catalog) -> Catalog {
    catalog.register::<OutlineTarget>().register::<GrowPart>()
}

pub(super) fn grow(
    source: &Source,
    common: &Common,
    measure: Measure,
    class_weights: &ClassWeights,
) -> Result<Ensemble> {
    if common.out_of_bag {
        return Err(Error::setting(
            "a forest that is fitted in passes has no out-of-bag score; cross-validate it instead",
        ));
    }
    let (mut ensemble, missing_targets) = source.labelled(|rows| {
        let classifies = matches!(measure, Measure::Classes(_));
        let Outline { census, weight, target } = rows.ask(OutlineTarget { classifies })?;
        let (classes, factors) = match &target {
            Target::Classes { weights, .. } => {
                (weights.names.clone(), weights.factors_and_priors(class_weights)?.0)
            }
            Target::Numbers(_) => (Levels::new::<String>([])?, Vec::new()),
        };
        let (inputs, n_rows, base) = (census.inputs(), census.n_rows(), vec![0.0; classes.len().max(1)]);
        let part = GrowPart {
            common: common.clone(),
            measure,
            inputs: inputs.clone(),
            n_rows,
            weight,
            target,
            factors,
        };
        Ok(Ensemble {
            inputs,
            classes,
            blend: Blend::Mean,
            base,
            trees: rows.ask(part)?.into_iter().map(|ranked| ranked.1).collect(),
        })
    })?;
    ensemble.inputs = ensemble.inputs.with_missing_targets(missing_targets);
    Ok(ensemble)
}

#[derive(Serialize, Deserialize)]
enum Target {
    Classes {
        weights: ClassTotals,
        rows: Vec<f64>,
    },
    /// Unweighted.
    Numbers(Moment),
}

#[derive(Serialize, Deserialize)]
struct Outline {
    census: Census,
    weight: f64,
    target: Target,
}

/// Finds the classes and categories, which all trees must number alike.
#[derive(Serialize, Deserialize)]
struct OutlineTarget {
    classifies: bool,
}

impl Pass for OutlineTarget {
    const TAG: &'static str = "woodhen.forest_outline";
    type Answer = Outline;

    fn answer(&self, batch: &Dataset) -> Result<Outline> {
        let target = if self.classifies {
            let training = Training::labelled(batch)?;
            Target::Classes { weights: ClassTotals::of(&training), rows: training.target.totals(None) }
        } else {
            Target::Numbers(Moment::of(&batch.target_values()?, Rows::all()))
        };
        Ok(Outline { census: Census::of(batch)?, weight: batch.total_weight(), target })
    }

    fn merge(&self, ours: &mut Outline, theirs: Outline) -> Result<()> {
        ours.weight += theirs.weight;
        match (&mut ours.target, theirs.target) {
            (Target::Classes { weights, rows }, Target::Classes { weights: others, rows: more }) => {
                let (both, placement) = weights.union(&others)?;
                (*weights, *rows) =
                    (both, placement.merge(std::mem::take(rows), &more, || 0.0, |a, b| *a += b));
            }
            (Target::Numbers(ours), Target::Numbers(theirs)) => ours.merge(&theirs),
            _ => crate::statistics::require_fit(false)?,
        }
        ours.census.merge(&theirs.census)
    }
}

#[derive(Serialize, Deserialize)]
struct GrowPart {
    common: Common,
    measure: Measure,
    inputs: Schema,
    n_rows: usize,
    weight: f64,
    target: Target,
    /// What multiplies the weights of each class's rows.
    factors: Vec<f64>,
}

/// Trees know only their own part, so on rows that are sorted by the target their mean would be worthless.
fn unlike_the_whole(how: &str) -> Error {
    let problem = format!("one part of the rows {how}, and a forest grows each tree on one part");
    Error::data(format!("{problem}; store the rows in a random order"))
}

impl GrowPart {
    fn of_classes(&self, data: Dataset, classes: &Levels, rows: &[f64]) -> Result<Examples> {
        let labels = labels_among(&data, classes)?;
        for ((class, held), all) in classes.iter().zip(labels.totals(None)).zip(rows) {
            // By chance, that happens less than once in a million parts.
            let expected = all * data.n_rows() as f64 / self.n_rows as f64;
            if expected >= 30.0 && held < expected / 4.0 {
                return Err(unlike_the_whole(&format!(
                    "has under a quarter of its share of class {}",
                    quoted(class)
                )));
            }
        }
        let weights = labels.scaled_weights(data.weights(), &self.factors);
        let data = if weights.iter().all(|&weight| weight == 1.0) {
            data.without_weights()
        } else {
            data.with_weights(weights)?
        };
        Examples::of_classes(data, self.inputs.clone(), classes.clone(), labels.into_parts().1)
    }

    fn of_numbers(&self, data: Dataset, whole: &Moment) -> Result<Examples> {
        let values = data.target_values()?;
        let gap = Moment::of(&values, Rows::all()).mean_minus(whole).abs();
        if gap > whole.variance().sqrt() * (0.5 + 5.0 / (values.len() as f64).sqrt()) {
            return Err(unlike_the_whole("has a mean target over half a deviation from that of all"));
        }
        Examples::of_numbers(data, self.inputs.clone(), values)
    }
}

impl Pass for GrowPart {
    const TAG: &'static str = "woodhen.forest_part";
    const BATCH_CELLS: usize = 1 << 24;
    /// Each tree has a rank, and those of least rank are kept. A part's ranks are spaced by the inverse of its
    /// share of the trees, from a random start, so on average it keeps exactly that share.
    type Answer = Vec<(f64, Tree)>;

    fn answer(&self, batch: &Dataset) -> Result<Self::Answer> {
        let data = self.inputs.align(batch)?;
        let examples = match &self.target {
            Target::Classes { weights, rows } => self.of_classes(data, &weights.names, rows)?,
            Target::Numbers(whole) => self.of_numbers(data, whole)?,
        };
        let mut common = self.common.clone();
        let share = common.trees as f64 * batch.total_weight() / self.weight;
        if batch.n_rows() < self.n_rows {
            common.trees = (share.ceil() as usize).clamp(1, common.trees);
            // A part has no number of its own, and must grow the same trees if it is asked again.
            let first_rows = 0..batch.n_rows().min(64);
            common.seed =
                first_rows.fold(common.seed, |seed, row| random::of_row(seed, &examples.matrix, row));
        }
        let start: f64 = random::stream(common.seed, u64::MAX).random();
        let trees = common.grow(&examples, self.measure)?.0.trees;
        // Growing judged only this part's share of the forest.
        examples.check_trees(self.common.trees, trees[0].bytes() as f64)?;
        Ok((0..).map(|at| (start + f64::from(at)) / share).zip(trees).collect())
    }

    fn merge(&self, ours: &mut Self::Answer, theirs: Self::Answer) -> Result<()> {
        ours.extend(theirs);
        ours.sort_by(|a, b| a.0.total_cmp(&b.0));
        ours.truncate(self.common.trees);
        Ok(())
    }
}
