//! The dendrogram, and clusters against classes.

use woodhen_cluster::{Dendrogram, HierarchicalModel, Merge};
use woodhen_core::ClusterModel;
use woodhen_eval::metrics::ClassesToClusters;

use super::shown_of;
use crate::{
    Figure, Plot,
    draw::{
        dendrogram::{self, Join, Tip},
        legend::{Glyph, Key},
        matrix::{Cell, MOST_NAMES, Matrix},
        palette::{BLUE, COLOURS, Look, MUTED},
        text::count,
    },
};

/// A dendrogram with more leaves than this is drawn down to [`FOLDED_TIPS`] subtrees.
const MOST_LEAVES: usize = 60;
const FOLDED_TIPS: usize = 30;

impl Plot for Dendrogram {
    fn plot(&self) -> Figure {
        draw_dendrogram(self, vec![0; self.n_leaves()])
    }
}

/// Each cluster has its colour, and a dashed line marks the cut if one height makes it.
impl Plot for HierarchicalModel {
    fn plot(&self) -> Figure {
        draw_dendrogram(self.dendrogram(), self.assignments().iter().flatten().collect())
    }
}

fn draw_dendrogram(tree: &Dendrogram, leaf_clusters: Vec<usize>) -> Figure {
    let (n_leaves, merges) = (tree.n_leaves(), Vec::<Merge>::from_iter(tree.merges()));
    let n_clusters = leaf_clusters.iter().max().map_or(1, |last| last + 1);
    let mut clusters: Vec<Option<usize>> = leaf_clusters.into_iter().map(Some).collect();
    let (mut below, mut above) = (0.0_f64, f64::INFINITY);
    for merge in &merges {
        let [first, second] = merge.children.map(|child| clusters[child]);
        let shared = first.filter(|_| first == second);
        if shared.is_some() {
            below = below.max(merge.height)
        } else {
            above = above.min(merge.height)
        }
        clusters.push(shared);
    }
    let colour = |node: usize| match clusters[node] {
        _ if n_clusters == 1 => BLUE,
        cluster => cluster.map_or(MUTED, |cluster| Look::nth(cluster).colour),
    };

    // The last merges are the top of the tree, so the nodes from `first_join` on are drawn as joins.
    let n_tips =
        if n_leaves <= MOST_LEAVES { n_leaves } else { (n_clusters + 1).clamp(FOLDED_TIPS, MOST_LEAVES) };
    let first_join = clusters.len() + 1 - n_tips;
    let (mut tips, mut waiting) = (Vec::new(), vec![clusters.len() - 1]);
    while let Some(node) = waiting.pop() {
        if node < first_join {
            tips.push(node)
        } else {
            waiting.extend(merges[node - n_leaves].children.iter().rev())
        }
    }
    let place =
        |node: usize| tips.iter().position(|&tip| tip == node).unwrap_or_else(|| n_tips + node - first_join);
    let joins = (first_join..clusters.len()).map(|node| {
        let merge = merges[node - n_leaves];
        Join { children: merge.children.map(place), height: merge.height, colour: colour(node) }
    });
    let names = tree.leaf_names();
    let tip = |&node: &usize| match node.checked_sub(n_leaves).map(|merge| merges[merge]) {
        Some(merge) => {
            Tip { name: count(merge.size, "row"), height: Some(merge.height), colour: colour(node) }
        }
        None if names[node].parse::<usize>().is_ok() && n_tips < n_leaves => {
            Tip { name: format!("row {}", names[node]), height: None, colour: colour(node) }
        }
        None => Tip { name: names[node].clone(), height: None, colour: colour(node) },
    };
    let named = if (2..=COLOURS.len()).contains(&n_clusters) { n_clusters } else { 0 };
    let keys = (0..named)
        .map(|cluster| Key::new(Glyph::Line(Look::nth(cluster).colour), format!("cluster {cluster}")));
    let chart = dendrogram::Dendrogram {
        joins: joins.collect(),
        tips: tips.iter().map(tip).collect(),
        cut: (n_clusters > 1 && below < above).then_some(below / 2.0 + above / 2.0),
        keys: keys.collect(),
    };
    let cut =
        if n_clusters > 1 { format!(", cut into {}", count(n_clusters, "cluster")) } else { String::new() };
    Figure::new("Dendrogram", chart)
        .caption(format!("{}{cut}.", count(n_leaves, "row")))
        .remark((n_tips < n_leaves).then(|| "A wedge is a branch that is too fine to draw.".to_owned()))
}

impl Plot for ClassesToClusters {
    fn plot(&self) -> Figure {
        let (counts, classes, clusters) = (self.counts(), self.classes(), self.clusters());
        let (rows, columns) = (clusters.len().min(MOST_NAMES), classes.len().min(MOST_NAMES));
        let cells = (0..rows).flat_map(|row| {
            let (total, matched) = (counts.row(row).sum(), self.class_of(clusters[row]));
            (0..columns).filter(move |&column| counts[[row, column]] > 0.0).map(move |column| {
                let count = counts[[row, column]];
                Cell { row, column, count, share: count / total, is_right: matched == Some(&classes[column]) }
            })
        });
        let chart = Matrix {
            cells: cells.collect(),
            row_title: "Cluster".into(),
            rows: clusters[..rows].iter().map(usize::to_string).collect(),
            column_title: "Class".into(),
            columns: classes[..columns].to_vec(),
            right_and_wrong: ["the cluster's class", "another class"],
        };
        Figure::new("Classes in each cluster", chart)
            .caption("Darker cells hold more of their cluster.")
            .remark(shown_of("first", rows, clusters.len(), "cluster"))
            .remark(shown_of("first", columns, classes.len(), "class"))
    }
}
