//! The loop of boosting.

use rand::{Rng, seq::index};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use woodhen_core::{Error, HoldOut, Result, Splitter, random, settings};
use woodhen_kernels::{
    memory, packed,
    trees::{Binned, Demands, Sum, Tree},
};

use super::{
    binning::codings,
    grow::{Grower, Table},
    objective::Objective,
};
use crate::trees::{
    Loss,
    ensemble::{Blend, Ensemble, for_blocks},
    exact::Limits,
    examples::Examples,
};

const MOST_ROUNDS: usize = 1_000_000;
const MOST_LEAVES: usize = 1 << 14;
/// By default a leaf needs this many observations, or [`LEAF_SHARE`] of them if that is fewer.
const LEAF_OBSERVATIONS: f64 = 20.0;
const LEAF_SHARE: f64 = 0.05;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Schedule {
    pub rounds: usize,
    pub learning_rate: f64,
    pub max_leaves: usize,
    pub max_depth: Option<usize>,
    pub min_leaf: Option<usize>,
    pub l2: f64,
    pub row_share: f64,
    pub column_share: f64,
    pub patience: Option<usize>,
    pub validation_share: f64,
    pub seed: u64,
}

/// How the rounds went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The rounds whose trees were kept.
    pub rounds: usize,
    #[serde(with = "packed")]
    pub validation_losses: Vec<f64>,
}

impl Schedule {
    pub const DEFAULT: Self = Self {
        rounds: 100,
        learning_rate: 0.1,
        max_leaves: 31,
        max_depth: None,
        min_leaf: None,
        l2: 1.0,
        row_share: 1.0,
        column_share: 1.0,
        patience: None,
        validation_share: 0.1,
        seed: 0,
    };

    fn limits(&self) -> Limits {
        Limits { max_depth: self.max_depth, min_leaf: self.min_leaf.unwrap_or(1) }
    }

    pub fn check(&self, owner: &str) -> Result<()> {
        let name = |setting: &str| format!("{owner}::{setting}");
        settings::between(&name("rounds"), self.rounds, 1, MOST_ROUNDS)?;
        settings::share(&name("learning_rate"), self.learning_rate)?;
        settings::between(&name("max_leaves"), self.max_leaves, 2, MOST_LEAVES)?;
        settings::non_negative(&name("l2"), self.l2)?;
        settings::share(&name("row_share"), self.row_share)?;
        settings::share(&name("column_share"), self.column_share)?;
        settings::at_least(&name("early_stopping"), self.patience.unwrap_or(1), 1)?;
        settings::proper_share(&name("validation_share"), self.validation_share)?;
        self.limits().check(owner)
    }

    /// The rows that early stopping judges by, which keep groups whole.
    fn held_out(&self, examples: &Examples) -> Result<Vec<usize>> {
        if self.patience.is_none() {
            return Ok(vec![]);
        }
        let hold_out = if examples.classes().is_some() { HoldOut::stratified } else { HoldOut::new };
        let folds =
            hold_out(self.validation_share).seed(self.seed).split(&examples.data).map_err(|error| {
                Error::new(error.kind(), format!("early stopping cannot hold rows out: {}", error.message()))
            })?;
        Ok(folds.splits()[0].test().to_vec())
    }

    pub fn run(&self, examples: &Examples, loss: Loss) -> Result<(Ensemble, History)> {
        // Inside the pool, each of the many short parallel steps need not wake a thread and wait for it.
        rayon::scope(|_| self.boost(examples, loss))
    }

    fn boost(&self, examples: &Examples, loss: Loss) -> Result<(Ensemble, History)> {
        let (n_rows, width, monitor) = (examples.n_rows(), examples.n_columns(), examples.data.monitor());
        let task = monitor.task("gradient boosting", self.rounds);
        let (held_out, mut trains) = (self.held_out(examples)?, vec![true; n_rows]);
        held_out.iter().for_each(|&row| trains[row] = false);
        let codings = codings(examples, self.seed)?;
        let binned = Binned::new(&examples.matrix, &codings, monitor)?;
        let table = Table { examples, codings, binned, limits: self.limits(), max_leaves: self.max_leaves };

        let mut objective = Objective::new(examples, loss);
        let base = objective.base((0..n_rows).filter(|&row| trains[row]));
        let (what, cells) = (
            format_args!("{} scores for each of {n_rows} rows", base.len()),
            base.len() as f64 * n_rows as f64,
        );
        monitor.check_memory(what, 16.0 * cells, "use fewer classes or rows")?;
        let (mut scores, n_outputs) = (memory::repeated(&base, n_rows, monitor)?, base.len());
        // Trees of several classes grow side by side, unless their buffers would outweigh the data.
        let affordable = if n_rows <= 1 << 16 { usize::MAX } else { (examples.row_cells() / 8).max(1) };
        let n_growers = n_outputs.min(rayon::current_num_threads()).min(affordable);
        let mut growers: Vec<_> = (0..n_growers).map(|_| Grower::new(&table, n_growers)).collect();
        let observations = examples.total_weight / examples.observation();
        let leaf_share =
            if self.min_leaf.is_some() { 0.0 } else { LEAF_SHARE.min(LEAF_OBSERVATIONS / observations) };
        // Past this nothing is learned anyway, and products of penalties would overflow.
        let l2 = (self.l2 * objective.observation()).min(1e100);

        let (mut trees, mut history, mut best) = (vec![], History::default(), (f64::INFINITY, 0));
        let mut bytes = 0;
        let one_class = examples.classes().is_some_and(|classes| classes.len() == 1);
        for round in 0..if one_class { 0 } else { self.rounds } {
            let mut stream = random::stream(self.seed, round as u64 + (1 << 32));
            let sampled: Option<Vec<bool>> = (self.row_share < 1.0)
                .then(|| trains.iter().map(|&trains| trains & stream.random_bool(self.row_share)).collect());
            let chosen = sampled.as_deref().or((!held_out.is_empty()).then_some(&trains));
            let mut columns: Vec<u32> = match (self.column_share * width as f64).ceil() as usize {
                count if count < width => {
                    index::sample(&mut stream, width, count).iter().map(|at| at as u32).collect()
                }
                _ => (0..width as u32).collect(),
            };
            columns.sort_unstable();

            let (packing, before) = (objective.start_round(&scores)?, trees.len());
            let demands = Demands { packing, l2, min_rows: table.limits.min_leaf, min_curvature: 0.0 };
            let with_total = |total: Sum| Demands {
                min_curvature: packing.curvature(total) * leaf_share * (1.0 - 1e-6),
                ..demands
            };
            for first in (0..n_outputs).step_by(n_growers) {
                let grow = |(grower, output): (&mut Grower<'_>, usize)| {
                    monitor.check()?;
                    objective.fill(&scores, output, packing, &mut grower.sums);
                    let value = |sum: Sum, rows: &mut dyn Iterator<Item = usize>| {
                        self.learning_rate * objective.step(&scores, demands, sum, rows)
                    };
                    Ok(grower.grow(chosen, &columns, with_total)?.then(|| grower.tree(output, value)))
                };
                let grown: Vec<_> =
                    growers.par_iter_mut().zip(first..n_outputs).map(grow).collect::<Result<_>>()?;
                for ((grower, output), grown) in growers.iter().zip(first..).zip(grown) {
                    let Some((tree, values)) = grown else { continue };
                    if !values.iter().all(|value| value.is_finite()) {
                        return Err(Error::data(
                            "the targets are too far apart to subtract; scale them down",
                        ));
                    }
                    if chosen.is_none() {
                        grower.add_values(&values, &mut scores, output);
                    }
                    trees.push(tree);
                }
            }
            if chosen.is_some() {
                for_blocks(&examples.matrix, trees.len() - before, monitor, &mut scores, |block, scores| {
                    block.add_leaves(&trees[before..], scores)
                })?;
            }
            bytes += trees[before..].iter().map(Tree::bytes).sum::<usize>();
            // Early stopping may end the rounds at any time, so then only those done count.
            let rounds = if self.patience.is_some() { 1.0 } else { self.rounds as f64 / (round + 1) as f64 };
            examples.check_trees(
                (trees.len() as f64 * rounds) as usize,
                bytes as f64 / trees.len().max(1) as f64,
            )?;
            task.advance(1)?;
            // With nothing random, a round that changes nothing would only repeat.
            if trees.len() == before && sampled.is_none() && columns.len() == width {
                break;
            }

            let loss = self.patience.map(|_| objective.mean_loss(&scores, &held_out));
            history.validation_losses.extend(loss);
            if loss.is_none_or(|loss| loss < best.0) {
                (best, history.rounds) = ((loss.unwrap_or(0.0), trees.len()), round + 1);
            } else if self.patience.is_some_and(|patience| round + 1 - history.rounds >= patience) {
                break;
            }
        }
        trees.truncate(best.1);
        Ok((Ensemble::new(examples, Blend::Sum, base, trees)?, history))
    }
}
