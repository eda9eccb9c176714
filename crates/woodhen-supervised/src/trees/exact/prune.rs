//! Replaces subtrees by leaves, from the bottom up.

use statrs::function::erf::erfc_inv;
use woodhen_core::{Result, settings};
use woodhen_kernels::trees::{Item, Tree};

use super::{Criterion, Ground, Grower, Loss, Measure, Sample, medians::median};
use crate::trees::examples::Target;

/// How a fully grown tree is cut back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pruning {
    /// `Pessimistic`, with C4.5's confidence of 0.25 for up to 50 rows, falling to 0.1 from 125 rows on.
    /// The higher one overfits large tables, and the lower one leaves nothing of a tiny table's tree.
    #[default]
    Automatic,
    /// Not at all.
    None,
    /// A subtree stays if it beats one leaf by more than chance would. A lower `confidence`, which is above
    /// 0 and at most 0.5, prunes more.
    ///
    /// For classes this is C4.5's rule: a leaf is charged the upper confidence limit of its errors. For
    /// numbers, each extra leaf must lower the squared error by `ln(n d² / (2 confidence))` times the
    /// variance of the subtree's `n` rows, given `d` columns. For the absolute error it is half that many
    /// mean deviations.
    ///
    /// If that leaves a share `u` under a half of the error unexplained, much of each variance is signal. The
    /// tree is then pruned afresh, with each variance times `2 u`, but not taken below the error that was left.
    Pessimistic {
        /// The chance allowed for a leaf to be worse than it is charged.
        confidence: f64,
    },
    /// Keeps the smallest subtree that minimises the mean impurity plus this much for each leaf, as CART
    /// does. It is scikit-learn's `ccp_alpha`.
    CostComplexity(f64),
}

impl Pruning {
    pub(in crate::trees) fn check(self, owner: &str) -> Result<()> {
        match self {
            Self::Automatic | Self::None => Ok(()),
            Self::Pessimistic { confidence } => {
                let (name, valid) =
                    (format!("the confidence of {owner}::pruning"), confidence > 0.0 && confidence <= 0.5);
                settings::require(valid, &name, "above 0 and at most 0.5", confidence)
            }
            Self::CostComplexity(alpha) => {
                settings::non_negative(&format!("{owner}::cost_complexity"), alpha)
            }
        }
    }
}

/// The errors that `count` observations may be expected to make if they made `errors` in training: the
/// upper limit of the binomial's confidence interval, exact for no errors and Wilson's from one on.
fn pessimistic_errors(count: f64, errors: f64, confidence: f64, z: f64) -> f64 {
    let wilson = |errors: f64| {
        let rate = ((errors + 0.5) / count).min(1.0);
        let spread = (rate * (1.0 - rate) / count + (z / (2.0 * count)).powi(2)).sqrt();
        count * ((rate + z * z / (2.0 * count) + z * spread) / (1.0 + z * z / count)).min(1.0)
    };
    if errors >= 1.0 {
        return wilson(errors);
    }
    let flawless = -count * (confidence.ln() / count).exp_m1();
    flawless + errors * (wilson(1.0) - flawless)
}

/// What a node costs as a leaf. Each further leaf under it must save `price` times `spread`.
struct Charge {
    cost: f64,
    price: f64,
    spread: f64,
}

/// The cost and the leaves of each node's pruned subtree.
fn cheapest_subtrees(tree: &Tree, charges: &[Charge]) -> Vec<(f64, u32)> {
    let mut kept: Vec<(f64, u32)> = charges.iter().map(|charge| (charge.cost, 1)).collect();
    for (node, Charge { cost, price, spread }) in charges.iter().enumerate().rev() {
        if let Some(left) = tree.left(node) {
            let (below, leaves) = (kept[left].0 + kept[left + 1].0, kept[left].1 + kept[left + 1].1);
            // A saving within the rounding of the cost is none.
            if cost * (1.0 - 1e-12) - below > price * spread * f64::from(leaves - 1) {
                kept[node] = (below, leaves);
            }
        }
    }
    kept
}

/// Prunes a tree that was grown from `sample`.
pub(in crate::trees) fn prune(
    tree: Tree,
    ground: &Ground<'_>,
    sample: &mut Sample,
    pruning: Pruning,
) -> Result<Tree> {
    if pruning == Pruning::None {
        return Ok(tree);
    }
    let mut starts = vec![0; tree.n_nodes()];
    for node in 0..tree.n_nodes() {
        if let Some(left) = tree.left(node) {
            (starts[left], starts[left + 1]) = (starts[node], starts[node] + tree.cover(left).rows);
        }
    }
    let rows = |node: usize| starts[node] as usize..(starts[node] + tree.cover(node).rows) as usize;
    let (examples, mut grower) = (ground.examples, Grower::new(ground));
    let observations = sample.unit / examples.observation();
    let pruning = match pruning {
        Pruning::Automatic => {
            Pruning::Pessimistic { confidence: (12.5 / (sample.weight * observations)).clamp(0.1, 0.25) }
        }
        chosen => chosen,
    };
    let z = match pruning {
        Pruning::Pessimistic { confidence } => std::f64::consts::SQRT_2 * erfc_inv(2.0 * confidence),
        _ => 0.0,
    };
    let power = if ground.plan.measure == Measure::Numbers(Loss::Squared) { 2 } else { 1 };

    let mut charges = Vec::with_capacity(tree.n_nodes());
    for node in 0..tree.n_nodes() {
        examples.data.monitor().check()?;
        let items = &mut sample.items[rows(node)];
        grower.tally(items);
        let count = grower.tally.weight() * observations;
        let (cost, price, spread) = match (pruning, &examples.target) {
            (Pruning::Pessimistic { confidence }, Target::Classes(..)) => {
                let totals = &grower.tally.totals()[..grower.tally.classes().len()];
                let errors = count - totals.iter().copied().fold(0.0, f64::max) * observations;
                (pessimistic_errors(count, errors, confidence, z), 0.0, 1.0)
            }
            (Pruning::Pessimistic { confidence }, Target::Numbers { .. }) => {
                let chance =
                    count.max(1.0).ln() + 2.0 * (examples.n_columns() as f64).ln() - (2.0 * confidence).ln();
                let cost = impurity(&grower, ground, items);
                (cost, chance * f64::from(power) / 2.0, cost / count)
            }
            (Pruning::CostComplexity(alpha), target) => {
                let scale = if let Target::Numbers { scale, .. } = target { *scale } else { 1.0 };
                (
                    impurity(&grower, ground, items),
                    (0..power).fold(alpha, |alpha, _| alpha * scale) * sample.weight,
                    1.0,
                )
            }
            (Pruning::Automatic | Pruning::None, _) => unreachable!("settled above"),
        };
        charges.push(Charge { cost, price, spread });
    }
    let mut kept = cheapest_subtrees(&tree, &charges);
    if matches!((pruning, &examples.target), (Pruning::Pessimistic { .. }, Target::Numbers { .. })) {
        // A node's spread stands for its noise. In a table that the tree largely explains, much of it is signal.
        let unexplained = kept[0].0 / charges[0].cost;
        if unexplained < 0.5 {
            let noise = unexplained * charges[0].spread;
            for Charge { spread, .. } in &mut charges {
                *spread = spread.min(noise.max(2.0 * unexplained * *spread));
            }
            kept = cheapest_subtrees(&tree, &charges);
        }
    }
    let mut pruned = Tree::new(woodhen_kernels::trees::Cover { gain: 0.0, ..tree.cover(0) });
    pruned.graft(0, &tree, |node| {
        (kept[node].1 == 1).then(|| {
            let items = &mut sample.items[rows(node)];
            grower.tally(items);
            grower.outputs(items).to_vec()
        })
    });
    pruned.shrink();
    Ok(pruned)
}

/// The weight times the impurity of the node that was just tallied.
fn impurity(grower: &Grower<'_>, ground: &Ground<'_>, items: &[Item]) -> f64 {
    let (tally, weight) = (&grower.tally, grower.tally.weight());
    let totals = tally.totals()[..tally.classes().len()].iter();
    let error = |values: &[f64], centre: f64, power: i32| {
        items.iter().map(|item| item.weight * (values[item.row as usize] - centre).abs().powi(power)).sum()
    };
    match (&ground.examples.target, ground.plan.measure) {
        (Target::Numbers { values, .. }, Measure::Numbers(Loss::Absolute)) => {
            error(values, median(items, values), 1)
        }
        (Target::Numbers { values, .. }, _) => error(values, tally.mean(), 2),
        (_, Measure::Classes(Criterion::Gini)) => totals.map(|total| total * (weight - total) / weight).sum(),
        _ => totals.map(|total| total * (weight / total).log2()).sum(),
    }
}
