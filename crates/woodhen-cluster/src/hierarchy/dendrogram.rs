//! The tree of merges.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use woodhen_core::{
    Assignments, Result,
    display::{Table, number, one_line},
    ndarray::Array2,
    settings,
};
use woodhen_kernels::{cluster::DisjointSets, memory, packed, simd::prefetch};

use crate::rows::{Skipped, check_count, number_by_first_row};

/// Two clusters that became one, each named by any of its rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub rows: [u32; 2],
    pub height: f64,
}

/// One step of a [`Dendrogram`]. With `n` leaves, a node below `n` is a leaf and merge `i` makes node `n + i`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Merge {
    /// The two nodes that were joined, the lesser first.
    pub children: [usize; 2],
    /// The linkage's distance between them.
    pub height: f64,
    /// The number of leaves under the new node.
    pub size: usize,
}

/// Every merge of a hierarchical clustering, from single rows to one cluster.
///
/// Its leaves are the training rows in order, less any of weight 0. Heights never fall, except under
/// centroid and median linkage. Cuts number their clusters in order of their first rows.
///
/// ```
/// use woodhen_cluster::{Hierarchical, Linkage};
/// use woodhen_core::{Clusterer, Dataset};
///
/// let data = Dataset::from_rows([[0.0], [1.0], [5.0]])?.with_row_names(["kiwi", "weka", "tui"])?;
/// let model = Hierarchical::new(Linkage::Single).fit(&data)?;
/// assert_eq!(model.dendrogram().cut(2)?.sizes()?, [2, 1]);
/// assert_eq!(model.dendrogram().to_newick(), "(tui:4,(kiwi:1,weka:1):3);");
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Dendrogram {
    /// Two for each merge.
    #[serde(with = "packed")]
    children: Vec<u32>,
    #[serde(with = "packed")]
    heights: Vec<f64>,
    #[serde(skip)]
    sizes: Vec<u32>,
    skipped: Skipped,
    names: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Unchecked {
    #[serde(with = "packed")]
    children: Vec<u32>,
    #[serde(with = "packed")]
    heights: Vec<f64>,
    skipped: Skipped,
    names: Option<Vec<String>>,
}

impl TryFrom<Unchecked> for Dendrogram {
    type Error = &'static str;

    fn try_from(Unchecked { children, heights, skipped, names }: Unchecked) -> Result<Self, Self::Error> {
        const FAULT: &str = "the merges do not make a tree";
        let n_leaves = heights.len() + 1;
        if children.len() != 2 * heights.len() || names.as_ref().is_some_and(|names| names.len() != n_leaves)
        {
            return Err(FAULT);
        }
        // The size of each node that has no parent yet.
        let (mut open, mut sizes) = (vec![1_u32; n_leaves], Vec::with_capacity(heights.len()));
        for pair in children.as_chunks::<2>().0 {
            let mut take =
                |child: u32| open.get_mut(child as usize).map(std::mem::take).filter(|&size| size > 0);
            let size = take(pair[0]).ok_or(FAULT)? + take(pair[1]).ok_or(FAULT)?;
            open.push(size);
            sizes.push(size);
        }
        Ok(Self { children, heights, sizes, skipped, names })
    }
}

impl Dendrogram {
    pub(super) fn new(links: &[Link], skipped: Skipped, names: Option<Vec<String>>) -> Self {
        let n_leaves = links.len() as u32 + 1;
        let sets = DisjointSets::new(n_leaves as usize);
        // The node and size of the cluster that each row is the first of.
        let mut nodes = memory::with_capacity(n_leaves as usize);
        nodes.extend((0..n_leaves).map(|leaf| (leaf, 1)));
        let (mut children, mut sizes) =
            (memory::with_capacity(2 * links.len()), memory::with_capacity(links.len()));
        for (at, link) in links.iter().enumerate() {
            for &row in links.get(at + 8).map_or(&[][..], |later| &later.rows) {
                prefetch(&nodes, sets.find(row) as usize);
            }
            let [first, second] = sets.join(link.rows[0], link.rows[1]).expect("links make no cycle");
            let (a, b) = (nodes[first as usize], nodes[second as usize]);
            children.extend([a.0.min(b.0), a.0.max(b.0)]);
            sizes.push(a.1 + b.1);
            nodes[first as usize] = (n_leaves + at as u32, a.1 + b.1);
        }
        Self { children, heights: links.iter().map(|link| link.height).collect(), sizes, skipped, names }
    }

    /// The number of rows that were clustered.
    pub fn n_leaves(&self) -> usize {
        self.heights.len() + 1
    }

    /// The merges, in the order that they were made.
    pub fn merges(&self) -> impl DoubleEndedIterator<Item = Merge> + ExactSizeIterator {
        (0..self.heights.len()).map(|at| self.merge(at))
    }

    fn merge(&self, at: usize) -> Merge {
        let children = [2 * at, 2 * at + 1].map(|child| self.children[child] as usize);
        Merge { children, height: self.heights[at], size: self.sizes[at] as usize }
    }

    /// The merge that made a node, unless it is a leaf.
    fn maker(&self, node: usize) -> Option<Merge> {
        node.checked_sub(self.n_leaves()).map(|at| self.merge(at))
    }

    /// Exactly `clusters` clusters, by undoing the last merges, however their heights tie or fall.
    pub fn cut(&self, clusters: usize) -> Result<Assignments> {
        Ok(self.skipped.spread(&self.leaves_by_count(clusters)?))
    }

    /// The largest clusters that hold no merge above `height`.
    pub fn cut_at_height(&self, height: f64) -> Result<Assignments> {
        Ok(self.skipped.spread(&self.leaves_by_height(height)?))
    }

    pub(super) fn leaves_by_count(&self, clusters: usize) -> Result<Vec<u32>> {
        check_count("the number of clusters", clusters, self.n_leaves())?;
        Ok(if clusters == 1 {
            vec![0; self.n_leaves()]
        } else {
            self.leaves(|at| at < self.n_leaves() - clusters)
        })
    }

    pub(super) fn leaves_by_height(&self, height: f64) -> Result<Vec<u32>> {
        settings::non_negative("the height of a cut", height)?;
        let mut whole = vec![true; self.n_leaves()];
        for merge in self.merges() {
            whole.push(merge.height <= height && merge.children.iter().all(|&child| whole[child]));
        }
        Ok(self.leaves(|at| whole[self.n_leaves() + at]))
    }

    /// Each leaf's cluster when only the merges that pass `stands` do.
    fn leaves(&self, stands: impl Fn(usize) -> bool) -> Vec<u32> {
        let n_nodes = 2 * self.n_leaves() - 1;
        let mut tops: Vec<u32> = (0..n_nodes as u32).collect();
        for (at, merge) in self.merges().enumerate().rev().filter(|(at, _)| stands(*at)) {
            merge.children.into_iter().for_each(|child| tops[child] = tops[self.n_leaves() + at]);
        }
        tops.truncate(self.n_leaves());
        number_by_first_row(&mut tops, n_nodes);
        tops
    }

    /// The leaves from left to right, as in a drawing in which no lines cross.
    pub fn leaf_order(&self) -> Vec<usize> {
        let (mut order, mut waiting) = (Vec::with_capacity(self.n_leaves()), vec![2 * self.heights.len()]);
        while let Some(node) = waiting.pop() {
            match self.maker(node) {
                Some(merge) => waiting.extend(merge.children.into_iter().rev()),
                None => order.push(node),
            }
        }
        order
    }

    /// Each leaf's row name, or else its place in the training data, counting from 0.
    pub fn leaf_names(&self) -> Vec<String> {
        self.names
            .clone()
            .unwrap_or_else(|| self.skipped.kept(self.n_leaves()).map(|row| row.to_string()).collect())
    }

    /// SciPy's linkage matrix: for each merge, its two children, its height and its size.
    pub fn to_linkage_matrix(&self) -> Array2<f64> {
        let row = |Merge { children: [a, b], height, size }| [a as f64, b as f64, height, size as f64];
        Array2::from(self.merges().map(row).collect::<Vec<_>>())
    }

    /// The tree in Newick's format. A branch is as long as the difference in height of its ends.
    pub fn to_newick(&self) -> String {
        enum Next {
            Node(usize),
            Text(char),
            Length(f64),
        }
        let (names, mut text) = (self.leaf_names(), String::new());
        let mut waiting = vec![Next::Text(';'), Next::Node(2 * self.heights.len())];
        while let Some(next) = waiting.pop() {
            match next {
                Next::Text(character) => text.push(character),
                Next::Length(length) => write!(text, ":{length}").expect("a string takes any text"),
                Next::Node(node) => match self.maker(node) {
                    None => text.push_str(&newick_label(&names[node])),
                    Some(Merge { children: [a, b], height, .. }) => {
                        let length = |child| {
                            Next::Length(height - self.maker(child).map_or(0.0, |merge| merge.height))
                        };
                        text.push('(');
                        waiting.extend([
                            Next::Text(')'),
                            length(b),
                            Next::Node(b),
                            Next::Text(','),
                            length(a),
                            Next::Node(a),
                        ]);
                    }
                },
            }
        }
        text
    }
}

/// Outside quotes, punctuation is syntax and an underscore stands for a space.
fn newick_label(name: &str) -> String {
    if !name.is_empty()
        && name.chars().all(|character| character.is_alphanumeric() || ".-".contains(character))
    {
        name.to_owned()
    } else {
        format!("'{}'", one_line(name).replace('\'', "''"))
    }
}

/// The last few merges, where a large step in height suggests a cut.
impl fmt::Display for Dendrogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["clusters", "merge at", "rows joined"]);
        for (clusters, merge) in (2..=9).zip(self.merges().rev()) {
            let [a, b] = merge.children.map(|child| self.maker(child).map_or(1, |merge| merge.size));
            table.row([
                format!("{clusters} to {}", clusters - 1),
                number(merge.height),
                format!("{a} + {b}"),
            ]);
        }
        table.fmt(f)
    }
}
