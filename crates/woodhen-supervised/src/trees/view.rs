//! A read-only look inside a tree, in the user's own names.

use woodhen_core::{ClassScores, Dataset, Kind, Result};
use woodhen_kernels::trees::{Split, Test, Tree};

use super::ensemble::{Blend, Ensemble};

/// One tree of a fitted model. It prints as indented rules.
///
/// ```
/// use woodhen_core::{Classifier, Column, Dataset};
/// use woodhen_supervised::trees::{DecisionTree, Outcome};
///
/// let birds = Dataset::from_columns([("mass", Column::numeric([0.9, 1.0, 3.0, 3.1]))])?
///     .with_labels(["weka", "weka", "kiwi", "kiwi"])?;
/// let model = DecisionTree::new().fit(&birds)?;
/// let [(condition, light), _] = model.tree().root().children().unwrap();
/// assert_eq!(condition.to_string(), "mass <= 2");
/// assert_eq!(light.outcome(), Outcome::Class { name: "weka", shares: vec![0.0, 1.0] });
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct TreeView<'a> {
    pub(super) ensemble: &'a Ensemble,
    pub(super) tree: &'a Tree,
}

/// A split or a leaf.
#[derive(Clone, Copy, Debug)]
pub struct NodeView<'a> {
    pub(super) view: TreeView<'a>,
    id: usize,
}

/// What a node predicts.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome<'a> {
    /// A class.
    Class {
        /// The class with the greatest share, the first if several tie.
        name: &'a str,
        /// Each of the model's classes' share of the node's training weight.
        shares: Vec<f64>,
    },
    /// A number. In a boosted tree it is what the node adds to the score.
    Value(f64),
}

/// What a row must meet to take one branch.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition<'a> {
    /// The column's position among the model's inputs.
    pub column: usize,
    /// The column's name.
    pub name: String,
    /// What a cell that is not missing must be.
    pub comparison: Comparison<'a>,
    /// Whether a missing cell takes this branch.
    pub takes_missing: bool,
    /// Whether this branch had more training weight than the other, or is the first of two equals. Printed
    /// rules say "or missing" only of the other, since this is where missing cells go by default.
    pub is_heavier: bool,
}

/// A test of one cell.
#[derive(Clone, Debug, PartialEq)]
pub enum Comparison<'a> {
    /// A number up to this.
    AtMost(f64),
    /// A number above this.
    Above(f64),
    /// An ordinal level up to this.
    UpToLevel(&'a str),
    /// An ordinal level after this.
    AfterLevel(&'a str),
    /// One of these categories.
    OneOf(Vec<&'a str>),
    /// Any category but these, even one that training never showed.
    NoneOf(Vec<&'a str>),
    /// Any value.
    Present,
    /// No value: only missing cells come this way.
    Missing,
}

/// One step on a row's way to its leaf.
#[derive(Clone, Debug)]
pub struct Decision<'a> {
    /// The node that asked.
    pub node: NodeView<'a>,
    /// The branch that the row took.
    pub condition: Condition<'a>,
    /// The row's cell as text, or `None` if it is missing.
    pub value: Option<String>,
}

/// The questions that decided one row. It prints a line for each, and then the answer.
#[derive(Clone, Debug)]
pub struct DecisionPath<'a> {
    /// The steps from the root down.
    pub decisions: Vec<Decision<'a>>,
    /// Where the row ended.
    pub leaf: NodeView<'a>,
}

impl Ensemble {
    pub(super) fn views(&self) -> impl ExactSizeIterator<Item = TreeView<'_>> {
        self.trees.iter().map(|tree| TreeView::new(self, tree))
    }
}

impl<'a> TreeView<'a> {
    pub(super) fn new(ensemble: &'a Ensemble, tree: &'a Tree) -> Self {
        Self { ensemble, tree }
    }

    /// The node that every row starts from.
    pub fn root(self) -> NodeView<'a> {
        NodeView { view: self, id: 0 }
    }

    /// Every node in the order of their ids, so each before its children.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = NodeView<'a>> + DoubleEndedIterator {
        (0..self.tree.n_nodes()).map(move |id| NodeView { view: self, id })
    }

    /// The number of leaves.
    pub fn n_leaves(self) -> usize {
        self.tree.n_nodes().div_ceil(2)
    }

    /// The most splits between the root and a leaf.
    pub fn depth(self) -> usize {
        self.tree.depths().into_iter().max().unwrap_or(0)
    }

    /// The model's classes, or none if it is a regressor.
    pub fn classes(self) -> &'a [String] {
        &self.ensemble.classes
    }

    /// For a tree of a boosted classifier, the class whose score it adds to.
    pub fn boosted_class(self) -> Option<&'a str> {
        let class = self.tree.output_range().start + usize::from(self.ensemble.is_logistic());
        self.classes().get(class).filter(|_| self.ensemble.blend == Blend::Sum).map(String::as_str)
    }

    /// The questions that decide one row of `data`.
    pub fn decision_path(self, data: &Dataset, row: usize) -> Result<DecisionPath<'a>> {
        let data = self.ensemble.inputs.align(&data.select_rows([row])?)?;
        let mut cells = vec![0.0; data.n_columns()];
        data.coded_matrix()?.read_row(0, &mut cells);
        let (mut node, mut decisions) = (self.root(), vec![]);
        while let Some((next, [left, right])) = self.tree.next(node.id, &cells).zip(node.children()) {
            let (condition, child) = if next == left.1.id { left } else { right };
            let missing = cells[condition.column].is_nan();
            let value =
                (!missing).then(|| data.column(condition.column).map(|cells| cells.get(0).to_string()));
            decisions.push(Decision { node, condition, value: value.transpose()? });
            node = child;
        }
        Ok(DecisionPath { decisions, leaf: node })
    }
}

impl<'a> NodeView<'a> {
    /// Its position in [`TreeView::nodes`].
    pub fn id(self) -> usize {
        self.id
    }

    /// The distinct training rows that reached it.
    pub fn n_rows(self) -> usize {
        self.view.tree.cover(self.id).rows as usize
    }

    /// The training weight that reached it, counting class weights and a bootstrap sample's repeats.
    pub fn weight(self) -> f64 {
        self.view.tree.cover(self.id).weight
    }

    /// Whether it has no children.
    pub fn is_leaf(self) -> bool {
        self.view.tree.left(self.id).is_none()
    }

    /// The two branches, each with the condition for taking it, or `None` for a leaf.
    pub fn children(self) -> Option<[(Condition<'a>, NodeView<'a>); 2]> {
        let TreeView { ensemble, tree } = self.view;
        let (left, Split { column, test, missing_right }) = tree.left(self.id).zip(tree.split(self.id))?;
        let kind = ensemble.inputs.kind(column);
        let level = |code: usize| kind.levels().and_then(|levels| levels.get(code)).map(String::as_str);
        let [on_left, on_right] = match test {
            Test::Above(f64::INFINITY) => [Comparison::Present, Comparison::Missing],
            Test::Among(codes) if codes.is_empty() => [Comparison::Present, Comparison::Missing],
            Test::Above(threshold) => match (kind, level(threshold as usize)) {
                (Kind::Ordinal(_), Some(level)) => {
                    [Comparison::UpToLevel(level), Comparison::AfterLevel(level)]
                }
                _ => [Comparison::AtMost(threshold), Comparison::Above(threshold)],
            },
            Test::Among(codes) => {
                let names: Vec<_> = codes.into_iter().filter_map(|code| level(code as usize)).collect();
                [Comparison::NoneOf(names.clone()), Comparison::OneOf(names)]
            }
        };
        let heavier_right = tree.cover(left + 1).weight > tree.cover(left).weight;
        Some([(on_left, false), (on_right, true)].map(|(comparison, right)| {
            let (takes_missing, is_heavier) = (missing_right == right, heavier_right == right);
            let name = ensemble.inputs.names().get(column).into_owned();
            (
                Condition { column, name, comparison, takes_missing, is_heavier },
                Self { id: left + usize::from(right), ..self },
            )
        }))
    }

    /// What a leaf predicts. For a split it is the weighted mean of the leaves below, which are all visited.
    pub fn outcome(self) -> Outcome<'a> {
        let TreeView { ensemble, tree } = self.view;
        let (mut sums, mut pending) = (vec![0.0; ensemble.base.len()], vec![self.id]);
        while let Some(node) = pending.pop() {
            let share = tree.cover(node).weight / self.weight();
            match tree.left(node) {
                Some(left) => pending.extend([left, left + 1]),
                None => tree.for_outputs(node, |index, amount| sums[index] += share * amount),
            }
        }
        match ensemble.classes.get(ClassScores::top(&sums)) {
            Some(name) if ensemble.blend == Blend::Mean => Outcome::Class { name, shares: sums },
            _ => Outcome::Value(sums.iter().sum()),
        }
    }
}
