//! Trees as indented rules and as Graphviz, and summaries of ensembles.

use std::fmt::{self, Write};

use woodhen_core::display::{Table, counted, number, one_line};

use super::{Comparison, Condition, DecisionPath, NodeView, Outcome, TreeView, ensemble::Ensemble};

/// Deeper rules show their depth as a number, so that a long chain does not print a vast margin.
const MOST_INDENTS: usize = 32;
const MOST_IMPORTANCES: usize = 10;

/// A threshold with the digits that tell its neighbours apart, but not those of a midpoint's rounding.
fn threshold(value: f64) -> String {
    let between_singles = value.to_bits().trailing_zeros() >= 28 && value.abs() < 1e6;
    let decimals = if between_singles { 6 } else { 14 };
    let rounded: f64 = format!("{value:.decimals$e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-5..1e15).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// A category as it is if it is a plain word, and else in quotes.
fn category(name: &str) -> String {
    let plain = !name.is_empty() && !name.contains([',', '{', '}', '"', ':']) && name.trim() == name;
    if plain { one_line(name) } else { format!("{name:?}") }
}

/// The condition without the column's name.
impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut set = |names: &[&str], one: &str, several: &str| match names {
            [name] => write!(f, "{one} {}", category(name)),
            _ => write!(
                f,
                "{several} {{{}}}",
                names.iter().map(|name| category(name)).collect::<Vec<_>>().join(", ")
            ),
        };
        match self {
            Self::OneOf(names) => set(names, "=", "in"),
            Self::NoneOf(names) => set(names, "!=", "not in"),
            Self::AtMost(value) => write!(f, "<= {}", threshold(*value)),
            Self::Above(value) => write!(f, "> {}", threshold(*value)),
            Self::UpToLevel(level) => write!(f, "<= {}", category(level)),
            Self::AfterLevel(level) => write!(f, "> {}", category(level)),
            Self::Present => f.write_str("is present"),
            Self::Missing => f.write_str("is missing"),
        }
    }
}

impl Condition<'_> {
    /// The condition without the column's name, to label a branch with.
    pub fn branch_label(&self) -> String {
        let unexpected = self.takes_missing && !self.is_heavier && self.comparison != Comparison::Missing;
        format!("{}{}", self.comparison, if unexpected { " or missing" } else { "" })
    }
}

impl fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", one_line(&self.name), self.branch_label())
    }
}

/// The node's prediction, its rows, and the winning class's share unless that is all.
impl fmt::Display for NodeView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = counted(self.n_rows(), "row");
        match self.outcome() {
            Outcome::Value(value) => write!(f, "{} ({rows})", number(value)),
            Outcome::Class { name, shares } => match shares.into_iter().fold(0.0, f64::max) {
                1.0 => write!(f, "{} ({rows})", one_line(name)),
                share => write!(f, "{} ({rows}, {:.1}%)", one_line(name), 100.0 * share),
            },
        }
    }
}

impl fmt::Display for TreeView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some([left, right]) = self.root().children() else { return write!(f, "always: {}", self.root()) };
        let (mut pending, mut separator) = (vec![(0, right), (0, left)], "");
        while let Some((depth, (condition, node))) = pending.pop() {
            write!(
                f,
                "{}{}",
                std::mem::replace(&mut separator, "\n"),
                "|   ".repeat(MOST_INDENTS.min(depth))
            )?;
            if depth > MOST_INDENTS {
                write!(f, "[{depth}] ")?;
            }
            write!(f, "{condition}")?;
            match node.children() {
                Some([left, right]) => pending.extend([(depth + 1, right), (depth + 1, left)]),
                None => write!(f, ": {node}")?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for TreeView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TreeView").field("leaves", &self.n_leaves()).finish_non_exhaustive()
    }
}

impl fmt::Display for DecisionPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for decision in &self.decisions {
            let value = decision.value.as_deref().map_or("missing".into(), category);
            writeln!(f, "{} (it is {value})", decision.condition)?;
        }
        write!(f, "so: {}", self.leaf)
    }
}

/// Text for a quoted DOT label, in which backslashes start escapes and ampersands start entities.
fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

impl TreeView<'_> {
    /// The tree in Graphviz's DOT language, for `dot -Tsvg`.
    pub fn to_graphviz(self) -> String {
        let mut dot = String::from("digraph tree {\n    node [shape=box];\n");
        self.nodes().try_for_each(|node| write_node(&mut dot, node)).expect("a string takes any text");
        dot + "}\n"
    }
}

fn write_node(dot: &mut String, node: NodeView<'_>) -> fmt::Result {
    let id = node.id();
    let Some(children) = node.children() else {
        return writeln!(dot, "    {id} [label=\"{}\", style=rounded];", dot_text(&node.to_string()));
    };
    let name = dot_text(&one_line(&children[0].0.name));
    writeln!(dot, "    {id} [label=\"{name}\\n{}\"];", counted(node.n_rows(), "row"))?;
    children.iter().try_for_each(|(condition, child)| {
        writeln!(dot, "    {id} -> {} [label=\"{}\"];", child.id(), dot_text(&condition.branch_label()))
    })
}

impl Ensemble {
    pub(super) fn write_size(&self, f: &mut fmt::Formatter<'_>, title: &str) -> fmt::Result {
        write!(f, "{title}: {}", counted(self.trees.len(), "tree"))?;
        let Some(depth) = self.views().map(TreeView::depth).max() else { return Ok(()) };
        let leaves = self.views().map(TreeView::n_leaves).sum::<usize>() as f64 / self.trees.len() as f64;
        write!(f, " of {} leaves on average, depth at most {depth}", number(leaves))
    }

    pub(super) fn write_importances(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut gains, mut table) = (self.gains(), Table::new(["column", "importance"]));
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        for &(column, share) in gains.iter().take(MOST_IMPORTANCES) {
            table.row([&*self.inputs.names().get(column), &format!("{share:.4}")]);
        }
        match gains.len() {
            0 => Ok(()),
            1..=MOST_IMPORTANCES => write!(f, "\n{table}"),
            count => write!(f, "\n{table}\n... and {} more", count - MOST_IMPORTANCES),
        }
    }
}
