//! Grows one tree on histograms, always splitting the leaf that gains most.

use std::ops::Range;

use rayon::prelude::*;
use woodhen_core::{Matrix, Result};
use woodhen_kernels::{
    memory,
    trees::{Binned, Coding, Cover, Demands, Gathered, Sum, Tree},
};

use super::choice::Choice;
use crate::trees::splits::MOST_UNDISCOUNTED;
use crate::trees::{exact::Limits, examples::Examples};

/// The cells that are worth sharing among threads.
const MUCH_WORK: usize = 1 << 16;
/// The fewest rows that a thread should own.
const SHARD_ROWS: usize = 1 << 14;
/// The memory that leaves may keep histograms in, however small the data.
const HISTOGRAM_BYTES: usize = 8 << 20;

/// What every tree of one fit grows from.
pub(super) struct Table<'a> {
    pub examples: &'a Examples,
    pub codings: Vec<Coding>,
    pub binned: Binned,
    pub limits: Limits,
    pub max_leaves: usize,
}

/// The rows that one thread partitions and sums. Integer sums make the result the same however the rows
/// are shared out.
#[derive(Default)]
struct Shard {
    rows: Vec<u32>,
    spare: Vec<u32>,
    /// Where each node's rows are.
    spans: Vec<Range<usize>>,
    histogram: Vec<Sum>,
    gathered: Gathered,
}

struct Node {
    sum: Sum,
    depth: usize,
    /// The node's best split, and what that gains.
    choice: Option<(Choice, f64)>,
    left: Option<usize>,
    /// Kept while the node may be split, if there is room, so that one child's comes by subtraction.
    histogram: Option<Vec<Sum>>,
    /// The columns of a sparse matrix that store enough of the node's rows to split it, or a child.
    live_columns: Option<Vec<u32>>,
}

pub(super) struct Grower<'a> {
    table: &'a Table<'a>,
    /// Each row's gradient and curvature, for the caller to fill.
    pub sums: Vec<Sum>,
    shards: Vec<Shard>,
    shard_rows: usize,
    nodes: Vec<Node>,
    spare_histograms: Vec<Vec<Sum>>,
    most_histograms: usize,
    /// The variance of the present tree's gradients for each unit of curvature, if a column needs it.
    noise: f64,
}

/// Visits the bins of each `live` column, or else all the bins.
fn for_live_bins(binned: &Binned, live: Option<&[u32]>, mut visit: impl FnMut(Range<usize>)) {
    match live {
        Some(columns) => columns.iter().for_each(|&column| visit(binned.bins(column as usize))),
        None => visit(0..binned.n_bins()),
    }
}

impl<'a> Grower<'a> {
    /// One of `n_growers` that work side by side.
    pub fn new(table: &'a Table<'a>, n_growers: usize) -> Self {
        let (n_rows, threads) = (table.examples.n_rows(), rayon::current_num_threads() / n_growers);
        let n_shards = if n_rows * table.examples.row_cells() < 16 * table.binned.n_bins() {
            1
        } else {
            (n_rows / SHARD_ROWS).clamp(1, threads.max(1))
        };
        let room = HISTOGRAM_BYTES.max(2 * n_rows * table.examples.row_cells()) / n_growers;
        Self {
            table,
            sums: memory::zeroed(n_rows),
            shards: (0..n_shards).map(|_| Shard::default()).collect(),
            shard_rows: n_rows.div_ceil(n_shards),
            nodes: vec![],
            spare_histograms: vec![],
            noise: 0.0,
            most_histograms: room / (size_of::<Sum>() * table.binned.n_bins()),
        }
    }

    /// Grows a tree on the rows that are `chosen`, or on all, and says whether it has a split.
    pub fn grow(
        &mut self,
        chosen: Option<&[bool]>,
        columns: &[u32],
        demands: impl FnOnce(Sum) -> Demands,
    ) -> Result<bool> {
        let Table { examples, binned, limits, max_leaves, codings } = self.table;
        self.spare_histograms.extend(self.nodes.drain(..).filter_map(|node| node.histogram));
        let (sums, shard_rows) = (&self.sums, self.shard_rows);
        let start = |(index, shard): (usize, &mut Shard)| {
            shard.rows.clear();
            shard.rows.extend((index * shard_rows) as u32..sums.len().min((index + 1) * shard_rows) as u32);
            if let Some(chosen) = chosen {
                shard.rows.retain(|&row| chosen[row as usize]);
            }
            shard.spare.resize(shard.rows.len(), 0);
            shard.spans.clear();
            shard.spans.push(0..shard.rows.len());
            shard.rows.iter().map(|&row| sums[row as usize]).sum::<Sum>()
        };
        let total: Sum = self.shards.par_iter_mut().enumerate().map(start).sum();
        let demands = demands(total);
        let rows = |sum: Sum| demands.packing.rows(sum);
        let may_split = |sum: Sum, depth: usize| {
            limits.allow_split(depth, rows(sum))
                && demands.packing.curvature(sum) >= 2.0 * demands.min_curvature
        };
        if !may_split(total, 0) {
            return Ok(false);
        }
        if codings
            .iter()
            .any(|coding| matches!(coding, Coding::Table(table) if table.len() > MOST_UNDISCOUNTED))
        {
            let rows = self.shards.iter().flat_map(|shard| &shard.rows);
            let squares: f64 =
                rows.map(|&row| demands.packing.gradient(self.sums[row as usize]).powi(2)).sum();
            self.noise = squares / demands.packing.curvature(total);
        }
        let histogram = self.pass(rows(total), |_| {}, Some(0), None);
        self.nodes.push(Node {
            sum: total,
            depth: 0,
            choice: None,
            left: None,
            histogram,
            live_columns: None,
        });
        examples.data.monitor().check()?;
        self.choose(0, columns, demands);

        while let Some(parent) = self.most_promising().filter(|_| self.nodes.len().div_ceil(2) < *max_leaves)
        {
            let first = self.nodes.len();
            let node = &mut self.nodes[parent];
            let Some((choice, _)) = &node.choice else { break };
            let (column, goes_right) = (choice.column, choice.goes_right(binned.bins(choice.column).len()));
            let (sides, depth, whole) =
                ([choice.left, node.sum - choice.left], node.depth + 1, node.histogram.take());
            node.left = Some(first);
            let live_columns = node.live_columns.take();
            let wanted = sides.map(|sum| first / 2 + 2 < *max_leaves && may_split(sum, depth));
            let small = usize::from(rows(sides[1]) < rows(sides[0]));
            let divide = |shard: &mut Shard| {
                let span = shard.spans[parent].clone();
                let middle = span.start
                    + binned.partition(&mut shard.rows[span.clone()], &mut shard.spare, column, &goes_right);
                shard.spans.extend([span.start..middle, middle..span.end]);
            };
            let summed = (wanted[small] || (wanted[1 - small] && whole.is_some())).then_some(first + small);
            let work = rows(sides[small]) + rows(sides[1 - small]) / 16;
            let live = live_columns.as_deref();
            let mut histograms = [self.pass(work, divide, summed, live), whole];
            match &mut histograms {
                _ if !wanted[1 - small] => {}
                [Some(part), Some(whole)] => {
                    for_live_bins(binned, live, |bins| {
                        Sum::subtract_bins(&mut whole[bins.clone()], &part[bins])
                    });
                }
                [_, large] => {
                    *large = self.pass(rows(sides[1 - small]), |_| {}, Some(first + 1 - small), live)
                }
            }
            examples.data.monitor().check()?;
            histograms.rotate_left(small);
            for ((sum, wanted), mut histogram) in sides.into_iter().zip(wanted).zip(histograms) {
                self.spare_histograms.extend(histogram.take_if(|_| !wanted));
                self.nodes.push(Node { sum, depth, choice: None, left: None, histogram, live_columns: None });
            }
            self.choose(first, live.unwrap_or(columns), demands);
        }
        Ok(self.nodes.len() > 1)
    }

    fn most_promising(&self) -> Option<usize> {
        let leaves = self.nodes.iter().enumerate().filter(|(_, node)| node.left.is_none());
        let gains = leaves.filter_map(|(at, node)| Some((at, node.choice.as_ref()?.1)));
        Some(gains.reduce(|best, next| if next.1 > best.1 * Demands::TIE { next } else { best })?.0)
    }

    /// Does `first` to every shard, and then makes one node's histogram. `work` is about how many rows.
    /// Given `live` columns, the bins of the others may hold anything.
    fn pass(
        &mut self,
        work: usize,
        first: impl Fn(&mut Shard) + Sync,
        node: Option<usize>,
        live: Option<&[u32]>,
    ) -> Option<Vec<Sum>> {
        let (binned, sums, alone) = (&self.table.binned, &self.sums, self.shards.len() == 1);
        let much = work * self.table.examples.row_cells() > MUCH_WORK;
        // A cancelled pass leaves rows out, so its caller checks before it chooses a split.
        let (monitor, piece) = (
            self.table.examples.data.monitor(),
            ((1 << 24) / self.table.examples.row_cells().max(1)).max(2048),
        );
        let add = |shard: &mut Shard, node: usize, histogram: &mut Vec<Sum>| {
            let rows = &shard.rows[shard.spans[node].clone()];
            for rows in rows.chunks(piece).take_while(|_| !much || monitor.check().is_ok()) {
                binned.add_rows(rows, sums, histogram, &mut shard.gathered, much && alone);
            }
        };
        let cleared = |mut histogram: Vec<Sum>| {
            histogram.resize(binned.n_bins(), Sum::default());
            for_live_bins(binned, live, |bins| histogram[bins].fill(Sum::default()));
            histogram
        };
        if alone || !much {
            self.shards.iter_mut().for_each(first);
            let (node, mut histogram) = (node?, cleared(self.spare_histograms.pop().unwrap_or_default()));
            self.shards.iter_mut().for_each(|shard| add(shard, node, &mut histogram));
            return Some(histogram);
        }
        self.shards.par_iter_mut().for_each(|shard| {
            first(shard);
            if let Some(node) = node {
                let mut histogram = cleared(std::mem::take(&mut shard.histogram));
                add(shard, node, &mut histogram);
                shard.histogram = histogram;
            }
        });
        node?;
        let mut histogram =
            std::mem::replace(&mut self.shards[0].histogram, self.spare_histograms.pop().unwrap_or_default());
        for shard in &self.shards[1..] {
            histogram.iter_mut().zip(&shard.histogram).for_each(|(whole, part)| *whole += *part);
        }
        Some(histogram)
    }

    /// Finds the best split of the nodes from `first` on, and lets go of the histograms that are not needed
    /// or have no room.
    fn choose(&mut self, first: usize, columns: &[u32], demands: Demands) {
        let (Table { examples, binned, codings, .. }, noise) = (self.table, self.noise);
        let choose = |node: &mut Node| {
            if let (Matrix::Sparse(_), Some(histogram)) = (&examples.matrix, &node.histogram) {
                // The side of a split that has no zeros is made of stored cells.
                let is_live = |&column: &u32| {
                    let stored: Sum = histogram[binned.bins(column as usize)].iter().copied().sum();
                    demands.packing.rows(stored) >= demands.min_rows
                        && demands.packing.curvature(stored) >= demands.min_curvature
                };
                node.live_columns = Some(columns.iter().copied().filter(is_live).collect());
            }
            let columns = node.live_columns.as_deref().unwrap_or(columns);
            let best = |histogram: &Vec<Sum>| {
                Choice::best(binned, codings, columns, histogram, node.sum, demands, noise)
            };
            node.choice = node.histogram.as_ref().and_then(best).map(|choice| {
                let gain = choice.score - demands.score(node.sum);
                (choice, gain)
            });
        };
        match &mut self.nodes[first..] {
            [left, right] if binned.n_bins() > 2048 => _ = rayon::join(|| choose(left), || choose(right)),
            nodes => nodes.iter_mut().for_each(choose),
        }
        let mut kept = self.nodes[..first].iter().filter(|node| node.histogram.is_some()).count();
        for node in &mut self.nodes[first..] {
            let unwanted = node.choice.is_none() || kept >= self.most_histograms;
            self.spare_histograms.extend(node.histogram.take_if(|_| unwanted));
            kept += usize::from(!unwanted);
        }
    }

    /// The tree that was just grown. `value` gives a leaf's amount for this `output`, from its sum and its
    /// rows, and the amounts are returned too, by node.
    pub fn tree(
        &self,
        output: usize,
        value: impl Fn(Sum, &mut dyn Iterator<Item = usize>) -> f64 + Sync,
    ) -> (Tree, Vec<f64>) {
        let Table { examples, binned, codings, .. } = self.table;
        let rows = |node: usize| {
            self.shards
                .iter()
                .flat_map(move |shard| &shard.rows[shard.spans[node].clone()])
                .map(|&row| row as usize)
        };
        let leaf_value = |(at, node): (usize, &Node)| {
            if node.left.is_none() { value(node.sum, &mut rows(at)) } else { 0.0 }
        };
        let serial = if self.shards.len() > 1 { 1 } else { usize::MAX };
        let values: Vec<f64> =
            self.nodes.par_iter().enumerate().with_min_len(serial).map(leaf_value).collect();
        let mut covers = vec![Cover::new(0.0, 0); self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            let count = self.shards.iter().map(|shard| shard.spans[at].len()).sum();
            let weight = match (node.left, examples.data.weights()) {
                (_, None) => count as f64,
                (Some(left), _) => covers[left].weight + covers[left + 1].weight,
                (None, Some(weights)) => rows(at).map(|row| weights[row]).sum(),
            };
            covers[at] = Cover::new(weight, count);
        }
        let (mut tree, mut pending) = (Tree::new(covers[0]), vec![(0, 0)]);
        while let Some((from, to)) = pending.pop() {
            let Some((left, (choice, gain))) = self.nodes[from].left.zip(self.nodes[from].choice.as_ref())
            else {
                tree.set_outputs(to, [(output as u32, values[from])]);
                continue;
            };
            let parting = choice.parting(&codings[choice.column], binned.bins(choice.column).len());
            let (split, swapped) =
                parting.into_split(choice.column, covers[left].weight, covers[left + 1].weight);
            let sides = [left + usize::from(swapped), left + usize::from(!swapped)];
            let first = tree.branch(to, &split, (*gain as f32).min(f32::MAX), sides.map(|side| covers[side]));
            pending.extend([(sides[1], first + 1), (sides[0], first)]);
        }
        (tree, values)
    }

    /// Adds each leaf's value to one output of the rows that it was grown on.
    pub fn add_values(&self, values: &[f64], scores: &mut [f64], output: usize) {
        let (n_outputs, shard_rows) = (scores.len() / self.sums.len(), self.shard_rows);
        scores.par_chunks_mut(shard_rows * n_outputs).zip(&self.shards).enumerate().for_each(
            |(index, (scores, shard))| {
                for ((node, span), &value) in self.nodes.iter().zip(&shard.spans).zip(values) {
                    if node.left.is_none() {
                        for &row in &shard.rows[span.clone()] {
                            scores[(row as usize - index * shard_rows) * n_outputs + output] += value;
                        }
                    }
                }
            },
        );
    }
}
