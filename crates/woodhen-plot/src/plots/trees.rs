//! Decision trees, and the importances of ensembles of them.

use std::collections::BTreeSet;

use woodhen_core::Model;
use woodhen_supervised::trees::{
    Comparison, Condition, DecisionTreeModel, DecisionTreeRegressorModel, GradientBoostingModel,
    GradientBoostingRegressorModel, NodeView, Outcome, RandomForestModel, RandomForestRegressorModel,
    TreeView,
};

use super::importances;
use crate::{
    Figure, Plot,
    draw::{
        axis::{Axis, Scale},
        legend::{Glyph, Key},
        palette::{BLUE, COLOURS, Look},
        text::{amount, count},
        tree::{Node, Tree},
    },
};

const USUAL_LEAVES: usize = 16;
const MOST_LEAVES: usize = 500;

/// A tree with at most `leaves` branches drawn, up to 500. [`Plot::plot`] draws 16.
///
/// Of a larger tree it opens the nodes that most rows reach, and says how many leaves each other one
/// holds. A whole tree that fits the width is drawn as boxes from the top down, and any other as an outline.
/// Thresholds are rounded to six digits, or as many more as tell them apart.
///
/// ```
/// use woodhen_core::Classifier;
/// use woodhen_supervised::prelude::DecisionTree;
///
/// let model = DecisionTree::new().fit(&woodhen_io::datasets::penguins())?;
/// assert!(woodhen_plot::tree(model.tree(), 3).to_svg().contains("flipper_length_mm"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn tree(tree: TreeView<'_>, leaves: usize) -> Figure {
    let (opened, leaves_under) = (busiest_splits(tree, leaves.clamp(1, MOST_LEAVES) - 1), leaves_under(tree));
    let digits = telling_digits(tree, &opened);
    let (mut nodes, mut values) = (Vec::<Node>::new(), Vec::new());
    let mut waiting = vec![(tree.root(), None, String::new())];
    while let Some((node, parent, branch)) = waiting.pop() {
        let children = node.children().filter(|_| opened.contains(&node.id()));
        let question = children.as_ref().map(|[(condition, _), _]| condition.name.clone());
        for (condition, child) in children.into_iter().flatten().rev() {
            waiting.push((child, Some(nodes.len()), label(&condition, digits)));
        }
        let (answer, colour, shares) = match node.outcome() {
            Outcome::Class { name, shares } => {
                let class = tree.classes().iter().position(|class| class == name).unwrap_or(0);
                let pieces =
                    shares.iter().enumerate().map(|(class, share)| (Look::nth(class).colour, *share));
                match tree.classes().len() <= COLOURS.len() {
                    true => (name.to_owned(), Look::nth(class).colour, pieces.collect()),
                    false => (name.to_owned(), BLUE, vec![(BLUE, shares[class])]),
                }
            }
            Outcome::Value(value) => {
                values.push(value);
                (amount(value), BLUE, Vec::new())
            }
        };
        let (depth, leaves) =
            (parent.map_or(0, |parent: usize| nodes[parent].depth + 1), leaves_under[node.id()]);
        nodes.push(Node {
            parent,
            depth,
            branch,
            question,
            answer,
            colour,
            shares,
            rows: node.n_rows(),
            leaves,
        });
    }
    let range = Axis::tight("", Scale::Linear, values.iter().copied());
    nodes
        .iter_mut()
        .zip(&values)
        .for_each(|(node, value)| node.shares = vec![(BLUE, range.share(*value).max(0.02))]);

    let (bars, named) = match tree.classes().len() {
        _ if !values.is_empty() => ("Bars run from the lowest prediction shown to the highest.", 0),
        classes if classes > COLOURS.len() => ("Bars show the share of the commonest class.", 0),
        classes => ("Bars show the mix of classes.", classes),
    };
    let keys =
        (0..named).map(|class| Key::new(Glyph::Swatch(Look::nth(class).colour), &tree.classes()[class]));
    let size = if leaves_under[0] == 1 {
        "1 leaf".to_owned()
    } else {
        format!("{} leaves", amount(leaves_under[0] as f64))
    };
    let folded = (opened.len() + 1 < leaves_under[0])
        .then(|| "The busiest splits are shown, and + marks a branch that goes on.".to_owned());
    Figure::new("Decision tree", Tree { nodes, keys: keys.collect() })
        .caption(format!("{size}, {} deep. {bars}", count(tree.depth(), "split")))
        .remark(folded)
}

fn threshold(condition: &Condition<'_>) -> Option<f64> {
    if let Comparison::AtMost(value) | Comparison::Above(value) = condition.comparison {
        Some(value)
    } else {
        None
    }
}

/// To this many digits, and at least one decimal, which the midpoint of two whole numbers needs.
fn rounded(value: f64, digits: usize) -> f64 {
    let digits = digits.max(value.abs().log10().clamp(0.0, 20.0) as usize + 2);
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// The fewest digits, from six, that tell apart the thresholds of the opened splits.
fn telling_digits(tree: TreeView<'_>, opened: &BTreeSet<usize>) -> usize {
    let splits = tree.nodes().filter(|node| opened.contains(&node.id())).filter_map(NodeView::children);
    let thresholds =
        Vec::from_iter(splits.filter_map(|[(first, _), _]| Some((first.column, threshold(&first)?))));
    let distinct = |digits: usize| {
        BTreeSet::from_iter(
            thresholds.iter().map(|&(column, value)| (column, rounded(value, digits).to_bits())),
        )
        .len()
    };
    (6..15).find(|&digits| distinct(digits) == distinct(15)).unwrap_or(15)
}

fn label(condition: &Condition<'_>, digits: usize) -> String {
    let mut condition = condition.clone();
    if let Comparison::AtMost(value) | Comparison::Above(value) = &mut condition.comparison {
        *value = rounded(*value, digits);
    }
    let plain = condition.branch_label();
    let typeset = [("<= ", '≤'), ("!= ", '≠')]
        .into_iter()
        .find_map(|(ascii, symbol)| Some(format!("{symbol} {}", plain.strip_prefix(ascii)?)));
    typeset.unwrap_or(plain)
}

/// The ids of at most `count` splits, from the root down, taking next the one that most rows reach.
fn busiest_splits(tree: TreeView<'_>, count: usize) -> BTreeSet<usize> {
    let (mut opened, mut open_ends) = (BTreeSet::new(), vec![tree.root()]);
    while opened.len() < count {
        open_ends.retain(|node: &NodeView<'_>| !node.is_leaf());
        open_ends.sort_by_key(|node| node.n_rows());
        let Some(node) = open_ends.pop() else { break };
        opened.insert(node.id());
        open_ends.extend(node.children().into_iter().flatten().map(|(_, child)| child));
    }
    opened
}

fn leaves_under(tree: TreeView<'_>) -> Vec<usize> {
    let mut leaves = vec![1; tree.nodes().len()];
    for node in tree.nodes().rev() {
        if let Some([(_, first), (_, second)]) = node.children() {
            leaves[node.id()] = leaves[first.id()] + leaves[second.id()];
        }
    }
    leaves
}

impl Plot for TreeView<'_> {
    fn plot(&self) -> Figure {
        tree(*self, USUAL_LEAVES)
    }
}

impl Plot for DecisionTreeModel {
    fn plot(&self) -> Figure {
        self.tree().plot()
    }
}

impl Plot for DecisionTreeRegressorModel {
    fn plot(&self) -> Figure {
        self.tree().plot()
    }
}

macro_rules! plot_importances {
    ($($model:ty),*) => {$(
        impl Plot for $model {
            fn plot(&self) -> Figure {
                importances("Share of the splits' gain", self.inputs().names().iter().zip(self.importances()))
            }
        }
    )*};
}

plot_importances!(
    RandomForestModel,
    RandomForestRegressorModel,
    GradientBoostingModel,
    GradientBoostingRegressorModel
);
